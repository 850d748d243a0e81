//! `skillroute.toml`, the user's and the project's.

/// One table, such as `[llm]`, of the user's own config. A project's file never counts here.
pub fn user_table<T: serde::de::DeserializeOwned + Default>(_name: &str) -> anyhow::Result<T> {
    Ok(T::default())
}
