//! Gets the text of a file that anyone may have put there.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::{Finding, Rule};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// The content of a regular file within the size limit, and whether `path` is a link to it.
pub(super) fn read_bytes(path: &Path) -> Result<(Vec<u8>, bool), Finding> {
    let unreadable =
        |error: io::Error| Finding::new(Rule::Unreadable, None, format!("cannot be read: {error}"));
    let own = fs::symlink_metadata(path).map_err(unreadable)?;
    let linked = own.is_symlink();
    let metadata = if linked { fs::metadata(path).map_err(unreadable)? } else { own };
    if !metadata.is_file() {
        return Err(Finding::new(Rule::Unreadable, None, "not a regular file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        let message = format!(
            "the file is {} bytes, over the size limit of {} MiB; move the bulk into references/",
            metadata.len(),
            MAX_FILE_BYTES >> 20
        );
        return Err(Finding::new(Rule::Limit, None, message));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    Ok((bytes, linked))
}

/// The text of a file, with every line ending in `\n`.
pub(super) fn decode(bytes: Vec<u8>, findings: &mut Vec<Finding>) -> Result<String, Finding> {
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    let decoded = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    // UTF-16 without a byte order mark passes for UTF-8 with a NUL in every other place.
    let Some(text) = decoded.filter(|text| !text.bytes().take(8).any(|byte| byte == 0)) else {
        let sound =
            bytes[..Encoding::utf8_valid_up_to(&bytes)].iter().take_while(|&&byte| byte != 0);
        let line = 1 + sound.filter(|&&byte| byte == b'\n').count();
        return Err(Finding::new(
            Rule::Encoding,
            line,
            format!("not valid {}; save the file as UTF-8", encoding.name()),
        ));
    };
    if encoding != UTF_8 {
        findings.push(Finding::new(
            Rule::Encoding,
            1,
            "the file is UTF-16, which other agents cannot read; save it as UTF-8",
        ));
    } else if mark > 0 {
        findings.push(Finding::new(Rule::Portability, 1, "a byte order mark (BOM) hides the front matter from some agents; save the file without it"));
    }
    Ok(match memchr::memchr(b'\r', text.as_bytes()) {
        Some(_) => text.replace("\r\n", "\n").replace('\r', "\n"),
        None => text.into_owned(),
    })
}
