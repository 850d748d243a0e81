//! The starter library, built into the binary.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use include_dir::{Dir, DirEntry, include_dir};

use super::Error;

static STARTER: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/skills");

/// The starter skills by what became of them.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Written {
    /// The names of the skills that were written.
    pub written: Vec<String>,
    /// The names that the folder already had, which were left alone.
    pub kept: Vec<String>,
}

/// Writes the starter skills into `folder`. A skill that is already there, in either layout, is kept whole.
pub fn write(folder: &Path) -> Result<Written, Error> {
    let failed = |path: &Path| {
        let path = path.to_owned();
        move |source| Error::Write { path, source }
    };
    fs::create_dir_all(folder).map_err(failed(folder))?;
    let present = super::Sources::named(&[folder.to_owned()])?.scan().load().skills;
    // Each skill is put together out of sight and then moved, so a failure leaves no half of one.
    let staging = tempfile::tempdir_in(folder).map_err(failed(folder))?;
    let mut outcome = Written::default();
    for entry in STARTER.entries() {
        let name = entry.path().file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let target = folder.join(entry.path());
        if target.symlink_metadata().is_ok() || present.iter().any(|skill| skill.name == name) {
            outcome.kept.push(name);
            continue;
        }
        extract(entry, staging.path())
            .and_then(|()| fs::rename(staging.path().join(entry.path()), &target))
            .map_err(failed(&target))?;
        outcome.written.push(name);
    }
    Ok(outcome)
}

fn extract(entry: &DirEntry<'_>, root: &Path) -> io::Result<()> {
    let path = root.join(entry.path());
    match entry {
        DirEntry::Dir(folder) => {
            fs::create_dir(path)?;
            folder.entries().iter().try_for_each(|entry| extract(entry, root))
        }
        DirEntry::File(file) => {
            let mut options = OpenOptions::new();
            #[cfg(unix)]
            if file.contents().starts_with(b"#!") {
                std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o777);
            }
            options.write(true).create_new(true).open(path)?.write_all(file.contents())
        }
    }
}
