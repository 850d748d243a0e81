//! Advice on a single skill's description and body.

use crate::skill::{Finding, Reading, Rule};

const ADVISED_LINES: usize = 500;
const ADVISED_TOKENS: usize = 5000;
const BYTES_PER_TOKEN: usize = 4;

/// Words with which a description says when its skill applies.
const CUE_WORDS: [&str; 17] = [
    "when",
    "whenever",
    "if",
    "before",
    "after",
    "trigger",
    "triggers",
    "triggered",
    "invoke",
    "activate",
    "wenn",
    "cuando",
    "quando",
    "quand",
    "lorsque",
    "wanneer",
    "когда",
];
/// The same for phrases, and for scripts without spaces.
const CUE_PHRASES: [&str; 19] = [
    "use for", "used for", "use to", "use this", "use it", "とき", "時", "場合", "際", "使う",
    "使用", "依頼", "たら", "时", "用于", "用於", "适用", "때", "경우",
];

pub(super) fn when_to_use(reading: &Reading) -> Option<Finding> {
    let skill = &reading.skill;
    let description = skill.description.to_lowercase();
    let says_when = skill.explicit_only
        || skill.when_to_use.is_some()
        || !skill.triggers.is_empty()
        || !skill.examples.is_empty()
        || description.split(|c: char| !c.is_alphabetic()).any(|word| CUE_WORDS.contains(&word))
        || CUE_PHRASES.iter().any(|phrase| description.contains(phrase));
    let message = "the description does not say when to use the skill; add \"Use when …\" in the words a request would have";
    (!says_when).then(|| Finding::new(Rule::WhenToUse, reading.description_line, message))
}

pub(super) fn long_body(reading: &Reading) -> Option<Finding> {
    let body = &reading.skill.body;
    let lines = 1 + memchr::memchr_iter(b'\n', body.as_bytes()).count();
    let tokens = body.len() / BYTES_PER_TOKEN;
    (lines > ADVISED_LINES || tokens > ADVISED_TOKENS).then(|| {
        let message = format!(
            "the body is long: {lines} lines and about {tokens} tokens, where {ADVISED_LINES} and {ADVISED_TOKENS} are advised; move detail into references/"
        );
        Finding::new(Rule::LongBody, reading.body_line, message)
    })
}
