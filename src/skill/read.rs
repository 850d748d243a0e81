//! Reads a skill's file once, for lenient loading and strict checking alike.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::front_matter::FrontMatter;
use super::{Finding, Problem, Rule, Skill, document, fields, spec};

const MAX_FILE_BYTES: u64 = 4 << 20;
const TRIGGER_SEPARATORS: [char; 4] = [',', '、', '，', '\n'];

/// Where, within a skill's folder, Codex keeps its switch for automatic use.
pub(crate) const CODEX_POLICY: [&str; 2] = ["agents", "openai.yaml"];

/// Whether a file of this name makes its folder a skill.
pub(crate) fn is_skill_file_name(name: &std::ffi::OsStr) -> bool {
    name.eq_ignore_ascii_case("SKILL.md")
}

pub(super) fn own_folder(path: &Path) -> Option<&Path> {
    path.parent().filter(|_| path.file_name().is_some_and(is_skill_file_name))
}

/// The name that its place gives a skill: its folder's, or a flat file's own.
fn name_by_place(path: &Path) -> String {
    let name = own_folder(path).map_or_else(|| path.file_stem(), Path::file_name);
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// A skill and everything that is wrong with it.
#[derive(Debug)]
pub(crate) struct Reading {
    pub skill: Skill,
    pub findings: Vec<Finding>,
    /// The line of the file on which the body starts.
    pub body_line: usize,
    pub description_line: Option<usize>,
}

impl Reading {
    /// Reads the file at an absolute `path`. The error is what cost the skill.
    pub fn of(path: &Path) -> Result<Self, Finding> {
        let (bytes, linked) = read_bytes(path)?;
        let mut reading = Self::parse(path, bytes, linked)?;
        if let Some(folder) = own_folder(path) {
            reading.apply_codex_policy(&folder.join(CODEX_POLICY[0]).join(CODEX_POLICY[1]));
        }
        Ok(reading)
    }

    /// The skill, with the faults that can affect routing.
    pub fn lenient(self) -> (Skill, Vec<Problem>) {
        let findings =
            self.findings.into_iter().filter(|finding| finding.rule.matters_to_loading());
        let problems = findings.map(|finding| finding.warning(&self.skill.path)).collect();
        (self.skill, problems)
    }

    /// Whether the skill bears the name of its folder or file.
    pub fn is_named_after_its_place(&self) -> bool {
        spec::same_name(&self.skill.name, &name_by_place(&self.skill.path))
    }

    pub(super) fn parse(path: &Path, bytes: Vec<u8>, linked: bool) -> Result<Self, Finding> {
        let flat = own_folder(path).is_none();
        let not_a_skill = || {
            Finding::new(
                Rule::NotASkill,
                None,
                "not a skill: it has no front matter with a name or description",
            )
        };
        let mut findings = Vec::new();
        let may_be_skill = !flat
            || Encoding::for_bom(&bytes).is_some()
            || memchr::memmem::find(&bytes, b"description").is_some();
        let mut text = decode(bytes, &mut findings)
            .map_err(|error| if may_be_skill { error } else { not_a_skill() })?;

        let layout = match document::layout(&text) {
            Err(_) if flat && !may_be_skill => return Err(not_a_skill()),
            layout => layout?,
        };
        let front = match &layout {
            Some(layout) => FrontMatter::parse(
                &text[layout.front_matter.clone()],
                layout.opening_line + 1,
                &mut findings,
            )?,
            None if document::names_a_skill(text.split("\n\n").next().unwrap_or("")) => {
                return Err(Finding::new(
                    Rule::FrontMatter,
                    1,
                    "the front matter has no opening ---; put that line above the fields, and another below",
                ));
            }
            None => FrontMatter::default(),
        };
        let field = |key| front.get(key).map(|field| &field.value);
        if ["name", "description", "when_to_use", "triggers"].iter().all(|key| field(key).is_none())
        {
            if flat {
                return Err(not_a_skill());
            }
            // Otherwise a link could pass any file off as instructions, and so hand it to a model.
            if linked {
                return Err(Finding::new(
                    Rule::FrontMatter,
                    1,
                    "it links to a file that has no front matter with a name or description",
                ));
            }
        }

        let body_start = layout.as_ref().map_or(0, |layout| layout.body_start);
        let blank = text[body_start..].len() - text[body_start..].trim_start().len();
        let body_start =
            body_start + text[body_start..body_start + blank].rfind('\n').map_or(0, |at| at + 1);
        let body_line = 1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..body_start]).count();
        text.replace_range(
            layout.as_ref().and_then(|layout| layout.prose_above).unwrap_or(0)..body_start,
            "",
        );
        text.truncate(text.trim_end().len());

        let place = name_by_place(path);
        let name = field("name")
            .and_then(|node| node.text())
            .map(one_line)
            .filter(|name| !name.is_empty());
        let description = field("description").and_then(fields::text);
        let when_to_use = fields::own(&front, "when_to_use").and_then(fields::text);
        let line_of = |key| front.get(key).map(|field| field.line);
        let mut report = |rule, line: Option<usize>, message: &str| {
            findings.push(Finding::new(rule, line.unwrap_or(1), message))
        };
        match &layout {
            None => report(
                Rule::FrontMatter,
                None,
                "no front matter, so the folder's name and the first paragraph are used; add `name` and `description` between --- lines",
            ),
            Some(layout) => {
                if layout.opening_line > 1 && !flat {
                    report(
                        Rule::FrontMatter,
                        None,
                        "text stands before the front matter, which hides it from other agents; start the file with ---",
                    );
                }
                if name.is_none() {
                    let rule = if flat { Rule::Extension } else { Rule::Name };
                    report(
                        rule,
                        line_of("name"),
                        &format!(
                            "`name` is missing or not text, so the {} name is used; add `name: {place}`",
                            if flat { "file's" } else { "folder's" }
                        ),
                    );
                }
                if description.is_none() {
                    report(
                        Rule::Description,
                        line_of("description"),
                        "`description` is missing or empty, so the first paragraph is used; add one",
                    );
                }
            }
        }
        if flat {
            report(
                Rule::Extension,
                None,
                &format!("only skillroute reads a flat file; other agents need {place}/SKILL.md"),
            );
        } else if path.file_name().is_some_and(|name| name != "SKILL.md") {
            let rule = if path.ends_with("skill.md") { Rule::Misread } else { Rule::Name };
            report(rule, None, "the file should be named SKILL.md, in that letter case");
        }
        let switch =
            front.get("disable-model-invocation").filter(|field| field.value.text() != Some(""));
        let explicit_only = switch.is_some_and(|field| {
            fields::switch(&field.value).unwrap_or_else(|| {
                report(
                    Rule::Misread,
                    Some(field.line),
                    "`disable-model-invocation` is neither true nor false, and is taken as true",
                );
                true
            })
        });
        spec::check(&front, (!flat).then_some(&place), &mut findings);
        findings.sort_by_key(|finding| finding.line);

        let description = description
            .or_else(|| document::first_paragraph(&text))
            .or_else(|| when_to_use.clone());
        let description = description.ok_or_else(|| {
            Finding::new(Rule::Description, 1, "it has no description and its body is empty; add `description` to the front matter")
        })?;
        let list = |key, separators| {
            fields::own(&front, key).map(|node| fields::list(node, separators)).unwrap_or_default()
        };
        let skill = Skill {
            name: name.unwrap_or_else(|| one_line(&place)),
            description,
            when_to_use,
            triggers: list("triggers", &TRIGGER_SEPARATORS[..]),
            examples: list("examples", &['\n']),
            explicit_only,
            properties: front
                .fields()
                .map(|field| {
                    // These two are text, even when they look like numbers.
                    let text = field
                        .value
                        .text()
                        .filter(|_| matches!(&*field.key, "name" | "description"));
                    (field.key.clone(), text.map_or_else(|| field.value.to_json(), Into::into))
                })
                .collect(),
            body: text,
            path: path.to_owned(),
        };
        Ok(Self { skill, findings, body_line, description_line: line_of("description") })
    }

    /// Honours `policy.allow_implicit_invocation: false`. A switch that cannot be read counts as off.
    fn apply_codex_policy(&mut self, path: &Path) {
        const SWITCH: &str = "allow_implicit_invocation";
        if !path.exists() {
            return;
        }
        let allowed =
            read_bytes(path).and_then(|(bytes, _)| decode(bytes, &mut Vec::new())).ok().and_then(
                |text| {
                    if !text.lines().any(|line| {
                        line.split('#').next().is_some_and(|code| code.contains(SWITCH))
                    }) {
                        return Some(true);
                    }
                    let text = text.get(..text.len().min(document::MAX_FRONT_MATTER_BYTES))?;
                    let file = FrontMatter::parse(text, 1, &mut Vec::new()).ok()?;
                    fields::switch(fields::entry(&file.get("policy")?.value, SWITCH)?)
                },
            );
        if allowed.is_none() {
            let message = format!(
                "cannot read `policy.{SWITCH}` in agents/openai.yaml, so only /name selects the skill"
            );
            self.findings.push(Finding::new(Rule::Misread, None, message));
        }
        self.skill.explicit_only |= allowed != Some(true);
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The content of a regular file within the size limit, and whether `path` is a link to it.
fn read_bytes(path: &Path) -> Result<(Vec<u8>, bool), Finding> {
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
fn decode(bytes: Vec<u8>, findings: &mut Vec<Finding>) -> Result<String, Finding> {
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    let decoded = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    // UTF-16 without a byte order mark passes for UTF-8 with a NUL in every other place.
    let Some(text) = decoded.filter(|text| !text.bytes().take(8).any(|byte| byte == 0)) else {
        let line =
            1 + memchr::memchr_iter(b'\n', &bytes[..Encoding::utf8_valid_up_to(&bytes)]).count();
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
