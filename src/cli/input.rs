//! The request, from the command line or from stdin.

use std::io::{self, Read};

use anyhow::Context;

/// `words` as one request, or stdin if that is `-`. A byte more than `limit` is read, so that the
/// caller's own check refuses an endless stream.
pub fn request(words: &[String], limit: usize) -> anyhow::Result<String> {
    if words != ["-"] {
        return Ok(words.join(" "));
    }
    let mut bytes = Vec::new();
    io::stdin()
        .lock()
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .context("cannot read stdin")?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
