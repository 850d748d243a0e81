//! Follows the files that a body points to.

use std::collections::HashSet;
use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::skill::{Finding, Markup, RESOURCE_FOLDERS, Reading, Rule};

/// Reports the files that are missing, and those reached only through another reference.
pub(super) fn check(reading: &Reading) -> Vec<Finding> {
    let skill = &reading.skill;
    let Some(folder) = skill.path.parent() else { return Vec::new() };
    let direct = mentions(&skill.body);
    let file_name = |path: &str| Path::new(path).file_name().map(ToOwned::to_owned);
    let mut reached: HashSet<_> = direct.iter().map(|(_, path)| file_name(path)).collect();
    reached.insert(skill.path.file_name().map(ToOwned::to_owned));

    let mut findings = Vec::new();
    for (offset, path) in &direct {
        let line = reading.body_line + offset;
        if !folder.join(path).exists() {
            let message = format!("the reference {path} is missing; add the file or mend the path");
            findings.push(Finding::new(Rule::MissingReference, line, message));
        } else if path.ends_with(".md")
            && let Ok(bytes) = skill.read_resource(path)
        {
            let beside = folder.join(path).with_file_name("");
            for (_, next) in mentions(&String::from_utf8_lossy(&bytes)) {
                let exists = || beside.join(&next).is_file() || folder.join(&next).is_file();
                if next.ends_with(".md") && exists() && reached.insert(file_name(&next)) {
                    let message = format!(
                        "the reference {next} is nested: only {path} leads to it, and agents seldom read that far; link it from here"
                    );
                    findings.push(Finding::new(Rule::NestedReference, line, message));
                }
            }
        }
    }
    findings
}

/// Each relative path that the prose of `text` points to, once, with the index of its line.
fn mentions(text: &str) -> Vec<(usize, String)> {
    let mut markup = Markup::default();
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for (number, line) in text.lines().enumerate() {
        if markup.hides(line) || !may_mention(line) {
            continue;
        }
        for path in links(line).chain(resource_paths(line)).filter(|path| is_relative_file(path)) {
            let path =
                percent_decode_str(path.trim_start_matches("./")).decode_utf8_lossy().into_owned();
            if seen.insert(path.clone()) {
                found.push((number, path));
            }
        }
    }
    found
}

/// Rules out most lines at little cost.
fn may_mention(line: &str) -> bool {
    memchr::memchr2_iter(b'/', b'(', line.as_bytes()).any(|at| {
        line[..at].ends_with(']')
            || RESOURCE_FOLDERS.iter().any(|folder| line[..at].ends_with(folder))
    })
}

/// The targets of Markdown links, other than those shown as `code`.
fn links(line: &str) -> impl Iterator<Item = &str> {
    let after_brackets = line.split('`').step_by(2).flat_map(|prose| prose.split("](").skip(1));
    after_brackets.filter_map(|rest| {
        let target = rest.split_once(')')?.0.split(" \"").next()?;
        target.trim_matches(['<', '>', ' ']).split(['#', '?']).next()
    })
}

/// Paths such as `references/api.md`, written without a link.
fn resource_paths(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|c: char| !(c.is_ascii_alphanumeric() || "-_./*<>{}$%~".contains(c)));
    words.map(|word| word.trim_matches('*').trim_end_matches('.').trim_start_matches("./")).filter(
        |word| word.split_once('/').is_some_and(|(folder, _)| RESOURCE_FOLDERS.contains(&folder)),
    )
}

/// Whether `path` names one file, and is no address, pattern or placeholder.
fn is_relative_file(path: &str) -> bool {
    !path.starts_with(['/', '~'])
        && !path.contains([':', '*', '<', '{', '$', '[', '\\'])
        && !path.starts_with("www.")
        && Path::new(path).extension().is_some_and(|extension| !extension.is_empty())
}
