//! Fills a skill's placeholders: `$ARGUMENTS`, `$0`, `$name` and `${CLAUDE_SKILL_DIR}`.

use std::path::Path;

use serde_json::Value;

use super::Skill;

/// Stands for arguments that are only in the user's message, so that nothing is sent twice.
const SEE_REQUEST: &str = "[see the user's request]";
const MAX_ARGUMENT_BYTES: usize = 4096;

/// The arguments, if `request` calls the skill as `/name` or `$name`: what follows that word,
/// or what precedes it where nothing does.
pub(crate) fn of_invocation<'a>(request: &'a str, name: &str) -> Option<&'a str> {
    let in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '/');
    request.match_indices(['/', '$', '／', '＄']).find_map(|(at, sigil)| {
        let (before, rest) = (&request[..at], &request[at + sigil.len()..]);
        let (word, after) = rest.split_at_checked(name.len())?;
        let is_call = word.eq_ignore_ascii_case(name)
            && !before.ends_with(in_name)
            && !after.starts_with(in_name);
        is_call.then(|| if after.trim().is_empty() { before.trim() } else { after.trim() })
    })
}

/// The skill's body with its placeholders filled in.
///
/// Without `arguments` the skill was not called by name, so a `$1` in it is left to the shell.
pub(crate) fn fill(skill: &Skill, arguments: Option<&str>, project: &Path, id: &str) -> String {
    let arguments = arguments.filter(|arguments| arguments.len() <= MAX_ARGUMENT_BYTES);
    // An apostrophe in prose is an unclosed quote to the shell.
    let words = arguments.map_or_else(Vec::new, |text| {
        shlex::split(&text.replace('#', "\u{e000}").replace('\u{3000}', " ")).map_or_else(
            || text.split_whitespace().map(str::to_owned).collect(),
            |words| words.iter().map(|word| word.replace('\u{e000}', "#")).collect(),
        )
    });
    let names = declared_names(skill);
    let argument = |key: &str| {
        let index = key.strip_prefix("ARGUMENTS[").and_then(|key| key.strip_suffix(']'));
        match (key, index.unwrap_or(key).parse::<usize>()) {
            ("ARGUMENTS", _) => Some(arguments.unwrap_or(SEE_REQUEST)),
            (_, Ok(index)) => words.get(index).map(String::as_str),
            _ => {
                let index = names.iter().position(|name| *name == key)?;
                let missing = if arguments.is_some() { "" } else { SEE_REQUEST };
                Some(words.get(index).map_or(missing, String::as_str))
            }
        }
    };
    let variable = |key: &str| {
        let is_plugin = |folder: &&Path| folder.join(".claude-plugin").is_dir();
        let folder = match key {
            "{CLAUDE_SESSION_ID}" => return Some(id.to_owned()),
            "{CLAUDE_SKILL_DIR}" => skill.path.parent()?,
            "{CLAUDE_PROJECT_DIR}" => project,
            "{CLAUDE_PLUGIN_ROOT}" => skill.path.ancestors().find(is_plugin)?,
            _ => return None,
        };
        Some(folder.display().to_string())
    };

    let mut pieces = skill.body.split('$');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    let mut used_arguments = false;
    for piece in pieces {
        let (key, rest) = piece.split_at(key_length(piece));
        let value = argument(key);
        if value.is_some() && filled.ends_with('\\') {
            filled.pop();
            filled.extend(["$", piece]);
        } else if let Some(value) = value {
            used_arguments = true;
            filled.extend([value, rest]);
        } else if let Some(value) = variable(key) {
            filled.extend([&value, rest]);
        } else {
            filled.extend(["$", piece]);
        }
    }
    if let Some(arguments) = arguments.filter(|text| !text.is_empty() && !used_arguments) {
        filled.extend(["\n\nARGUMENTS: ", arguments]);
    }
    filled
}

/// How much of the text after a `$` may name a placeholder.
fn key_length(text: &str) -> usize {
    let through = |close| text.find(close).map_or(0, |at| at + 1);
    if text.starts_with('{') {
        through('}')
    } else if text.starts_with("ARGUMENTS[") {
        through(']')
    } else {
        text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())
    }
}

fn declared_names(skill: &Skill) -> Vec<&str> {
    let names: Vec<&str> = match skill.properties.get("arguments") {
        Some(Value::String(names)) => names.split([' ', ',']).collect(),
        Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
        _ => Vec::new(),
    };
    names.into_iter().filter(|name| !name.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn filled(body: &str, arguments: Option<&str>) -> String {
        let mut skill =
            Skill { body: body.into(), path: "/lib/x/SKILL.md".into(), ..Skill::default() };
        skill.properties.insert("arguments".into(), "issue branch".into());
        fill(&skill, arguments, Path::new("/project"), "id")
    }

    #[test]
    fn fills_each_kind_of_placeholder() {
        let cases = [
            ("Fix $ARGUMENTS.", Some("12 'a b'"), "Fix 12 'a b'."),
            ("$1, $ARGUMENTS[0], $2", Some("12 'a b'"), "a b, 12, $2"),
            ("$issue on $branch, $other", Some("#12"), "#12 on , $other"),
            ("$0を$1に", Some("日本語　英語"), "日本語を英語に"),
            ("$0 $1", Some("it's here"), "it's here"),
            ("$0 \\$0 \\$HOME", Some("$1"), "$1 $0 \\$HOME"),
            ("Go.", Some("now"), "Go.\n\nARGUMENTS: now"),
            ("awk '{print $1}' $ARGUMENTS", None, "awk '{print $1}' [see the user's request]"),
            ("${CLAUDE_SKILL_DIR}/a ${CLAUDE_PROJECT_DIR} ${X}", None, "/lib/x/a /project ${X}"),
        ];
        for (body, arguments, expected) in cases {
            assert_eq!(filled(body, arguments), expected);
        }
    }

    #[test]
    fn finds_the_arguments_of_a_call() {
        assert_eq!(of_invocation("/deploy prod now", "deploy"), Some("prod now"));
        assert_eq!(of_invocation("v2 $Deploy", "deploy"), Some("v2"));
        assert_eq!(of_invocation("see bin/deploy and /deploy-all", "deploy"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn text_without_placeholders_is_unchanged(body in r"([$\\{}\[\]日 a1]|ARGUMENTS\[){0,20}") {
            prop_assert_eq!(filled(&body, None), body);
        }
    }
}
