//! The MCP skills extension. Hosts verify digests and front matter, so files are served unedited.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::ErrorData;
use rmcp::model::{
    ResourceContents, SKILL_MD, Skill as Manifest, SkillFrontmatter, SkillResource, SkillResources,
};

use crate::serve::describe;
use crate::{Router, Skill};

/// A host puts every listed skill in its prompt, so a library larger than this lists none.
const MOST_LISTED: usize = 100;
/// The extension's limits on one skill.
const MOST_FILES: usize = 512;
const MOST_BYTES: usize = 16 << 20;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub fn uri(skill: &str, file: &str) -> String {
    format!("skill://{}", utf8_percent_encode(&format!("{skill}/{file}"), ESCAPED))
}

pub fn list(router: &Router) -> Vec<Manifest> {
    if router.skills().len() > MOST_LISTED {
        return Vec::new();
    }
    let automatic = router.skills().filter(|entry| !entry.explicit_only);
    automatic.filter_map(|entry| get(router, &uri(entry.name, SKILL_MD)).ok()).collect()
}

pub fn get(router: &Router, uri: &str) -> Result<Manifest, ErrorData> {
    let manifest = locate(router, uri).and_then(|(skill, _)| manifest(&skill, uri));
    manifest.map_err(|cause| ErrorData::invalid_params(format!("{uri}: {cause}"), None))
}

pub fn read(router: &Router, uri: &str) -> Result<ResourceContents, ErrorData> {
    let contents = locate(router, uri)
        .and_then(|(skill, file)| Ok(contents(uri, &file, read_file(&skill, &file)?)));
    contents.map_err(|cause| ErrorData::resource_not_found(format!("{uri}: {cause}"), None))
}

/// One file of `skill`. Its own file is `SKILL.md`, whatever its name on disk.
pub fn read_file(skill: &Skill, file: &str) -> Result<Vec<u8>, String> {
    match file {
        SKILL_MD => std::fs::read(&skill.path).map_err(|error| describe(&error)),
        _ => skill.read_resource(file).map_err(|error| describe(&error)),
    }
}

pub fn contents(uri: &str, file: &str, bytes: Vec<u8>) -> ResourceContents {
    let guess = mime_guess::from_path(file).first_raw();
    match String::from_utf8(bytes) {
        Ok(text) => ResourceContents::text(text, uri).with_mime_type(guess.unwrap_or("text/plain")),
        Err(binary) => ResourceContents::blob(BASE64_STANDARD.encode(binary.as_bytes()), uri)
            .with_mime_type(guess.unwrap_or("application/octet-stream")),
    }
}

/// The skill and the file that `uri` names.
fn locate(router: &Router, uri: &str) -> Result<(Skill, String), String> {
    let parts = uri.strip_prefix("skill://").and_then(|path| path.split_once('/'));
    let (name, file) = parts.ok_or("expected skill://NAME/FILE")?;
    let decode = |part| percent_decode_str(part).decode_utf8_lossy();
    let skill = router.load(&decode(name)).map_err(|error| describe(&error))?;
    Ok((skill, decode(file).into_owned()))
}

fn manifest(skill: &Skill, own_uri: &str) -> Result<Manifest, String> {
    let text = read_file(skill, SKILL_MD)?;
    let front_matter = strict_front_matter(&String::from_utf8_lossy(&text))
        .ok_or("its front matter does not follow the specification; use the load_skill tool")?;
    let mut size = text.len();
    let mut files = vec![SkillResource::from_bytes(own_uri, &text)];
    for file in skill.resources() {
        let bytes = read_file(skill, &file)?;
        size += bytes.len();
        files.push(SkillResource::from_bytes(uri(&skill.name, &file), &bytes));
        if files.len() > MOST_FILES || size > MOST_BYTES {
            return Err("it is over 512 files or 16 MiB; use the load_skill tool".into());
        }
    }
    let manifest = Manifest::new(own_uri, front_matter, SkillResources::Files(files));
    manifest.validate().map_err(|error| describe(&error))?;
    Ok(manifest)
}

/// The front matter as the host will parse it, with none of the repairs that loading makes.
fn strict_front_matter(text: &str) -> Option<SkillFrontmatter> {
    let (yaml, _) = text.trim_start_matches('\u{feff}').strip_prefix("---")?.split_once("\n---")?;
    serde_saphyr::from_str(&format!("{yaml}\n")).ok()
}
