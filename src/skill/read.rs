//! Reads a skill's file once, for lenient loading and strict checking alike.

use std::path::Path;

use super::document::{self, Layout};
use super::front_matter::FrontMatter;
use super::{Finding, Problem, Rule, Skill, codex, fields, spec, text};

const TRIGGER_SEPARATORS: [char; 4] = [',', '、', '，', '\n'];
/// Any of these tells a skill from other Markdown with front matter.
const TELLING_FIELDS: [&str; 4] = ["name", "description", "when_to_use", "triggers"];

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
    one_line(&name.unwrap_or_default().to_string_lossy())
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
        let folder = own_folder(path);
        let (bytes, linked) = text::read_bytes(path)?;
        // Notes that cannot be read are no loss, but a skill that cannot must be reported.
        let is_notes = folder.is_none() && !may_hold_fields(&bytes);
        let mut findings = Vec::new();
        let (text, layout, front) = split(bytes, &mut findings)
            .map_err(|fault| if is_notes { not_a_skill() } else { fault })?;
        if TELLING_FIELDS.iter().all(|key| front.get(key).is_none()) {
            if folder.is_none() {
                return Err(not_a_skill());
            }
            // Otherwise a link could pass any file off as instructions, and so hand it to a model.
            if linked {
                let message =
                    "it links to a file that has no front matter with a name or description";
                return Err(Finding::new(Rule::FrontMatter, 1, message));
            }
        }

        let place = name_by_place(path);
        spec::check(&front, folder.map(|_| &*place), &mut findings);
        findings.extend(misplacement(path, layout.as_ref(), &place));
        let (body, body_line) = document::into_body(text, layout.as_ref());

        let line_of = |key| front.get(key).map(|field| field.line);
        // A file with no front matter has been told so, and needs no word on each field.
        let mut report_missing = |rule, key, stand_in: &str| {
            let message = format!("`{key}` is missing or empty, so {stand_in} is used; add it");
            findings.extend(
                layout.as_ref().map(|_| Finding::new(rule, line_of(key).unwrap_or(1), message)),
            );
        };
        let name = front.get("name").and_then(|field| field.value.text()).map(one_line);
        let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| {
            folder.inspect(|_| report_missing(Rule::Name, "name", "the folder's name"));
            place
        });
        let when_to_use = fields::own(&front, "when_to_use").and_then(fields::text);
        let description = front.get("description").and_then(|field| fields::text(&field.value));
        let description = description.or_else(|| {
            report_missing(Rule::Description, "description", "the first paragraph");
            document::first_paragraph(&body).or_else(|| when_to_use.clone())
        });
        let Some(description) = description else {
            let message = "it has no description and its body is empty; add `description` to the front matter";
            return Err(Finding::new(Rule::Description, 1, message));
        };

        let list = |key, separators| {
            fields::own(&front, key).map(|node| fields::list(node, separators)).unwrap_or_default()
        };
        let explicit_only = fields::forbids_automatic_use(&front, &mut findings)
            || folder.is_some_and(|folder| !codex::allows_automatic_use(folder, &mut findings));
        let skill = Skill {
            name,
            description,
            when_to_use,
            triggers: list("triggers", &TRIGGER_SEPARATORS[..]),
            examples: list("examples", &['\n']),
            explicit_only,
            properties: fields::properties(&front),
            body,
            path: path.to_owned(),
        };
        findings.sort_by_key(|finding| finding.line);
        Ok(Self { skill, findings, body_line, description_line: line_of("description") })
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
}

/// A file's text, where its parts lie, and its fields.
fn split(
    bytes: Vec<u8>,
    findings: &mut Vec<Finding>,
) -> Result<(String, Option<Layout>, FrontMatter), Finding> {
    let text = text::decode(bytes, findings)?;
    let layout = document::layout(&text)?;
    let front = match &layout {
        Some(layout) => FrontMatter::parse(
            &text[layout.front_matter.clone()],
            layout.opening_line + 1,
            findings,
        )?,
        None => FrontMatter::default(),
    };
    Ok((text, layout, front))
}

fn may_hold_fields(bytes: &[u8]) -> bool {
    // In UTF-16 the keys are spelled with a NUL after each letter.
    [&b"description"[..], b"name:", b"d\0e\0s\0c\0"]
        .iter()
        .any(|key| memchr::memmem::find(bytes, key).is_some())
}

fn not_a_skill() -> Finding {
    Finding::new(
        Rule::NotASkill,
        None,
        "not a skill: it has no front matter with a name or description",
    )
}

/// What keeps other agents from finding the file or its front matter.
fn misplacement(path: &Path, layout: Option<&Layout>, place: &str) -> Vec<Finding> {
    if own_folder(path).is_none() {
        let message =
            format!("only skillroute reads a flat file; other agents need {place}/SKILL.md");
        return vec![Finding::new(Rule::Extension, 1, message)];
    }
    let mut findings = Vec::new();
    if !path.ends_with("SKILL.md") {
        // The reference validator accepts this one other spelling.
        let rule = if path.ends_with("skill.md") { Rule::Misread } else { Rule::Name };
        findings.push(Finding::new(
            rule,
            None,
            "the file should be named SKILL.md, in that letter case",
        ));
    }
    let message = match layout {
        Some(Layout { opening_line: 1, .. }) => return findings,
        Some(_) => {
            "text stands before the front matter, which hides it from other agents; start the file with ---"
        }
        None => {
            "no front matter, so the folder's name and the first paragraph are used; add `name` and `description` between --- lines"
        }
    };
    findings.push(Finding::new(Rule::FrontMatter, 1, message));
    findings
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
