//! Where skillroute keeps a user's files.

use std::path::PathBuf;

use etcetera::BaseStrategy;

/// The user has no home folder, so there is no default place for files.
#[derive(Debug, thiserror::Error)]
#[error("cannot find the home folder; set HOME")]
pub struct NoHome;

fn base() -> Result<impl BaseStrategy, NoHome> {
    etcetera::choose_base_strategy().map_err(|_| NoHome)
}

/// The user's home folder.
pub fn home() -> Result<PathBuf, NoHome> {
    Ok(base()?.home_dir().to_owned())
}

/// Files that can be made again: converted models and indexes. Follows `XDG_CACHE_HOME`.
pub fn cache() -> Result<PathBuf, NoHome> {
    Ok(base()?.cache_dir().join("skillroute"))
}

/// The user's settings. Follows `XDG_CONFIG_HOME`.
pub fn config() -> Result<PathBuf, NoHome> {
    Ok(base()?.config_dir().join("skillroute"))
}

/// The user's own library and other kept files. Follows `XDG_DATA_HOME`.
pub fn data() -> Result<PathBuf, NoHome> {
    Ok(base()?.data_dir().join("skillroute"))
}

/// Converted models: `SKILLROUTE_MODEL_CACHE`, or a folder of the [`cache`].
pub fn models() -> Result<PathBuf, NoHome> {
    match std::env::var_os("SKILLROUTE_MODEL_CACHE") {
        Some(folder) if !folder.is_empty() => Ok(folder.into()),
        _ => Ok(cache()?.join("models")),
    }
}
