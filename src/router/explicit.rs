//! Finds the skills that a request calls by name, as `/name` or `$name`.

use crate::index::Index;

const SIGILS: [char; 4] = ['/', '$', '／', '＄'];
/// No name is longer, with its plugin's.
const LONGEST_NAME_BYTES: usize = 256;
const MOST_CALLS: usize = 8;

/// The skills called, in order. Paths, addresses and fenced code call nothing.
pub(super) fn called(request: &str, index: &Index) -> Vec<usize> {
    let mut skills = Vec::new();
    for prose in request.split("```").step_by(2) {
        for (at, sigil) in prose.match_indices(SIGILS) {
            let continues = |c: char| c.is_ascii_alphanumeric() || "/.:~_-<*\\$})]".contains(c);
            if prose[..at].ends_with(continues) {
                continue;
            }
            // `$PATH` is a variable, but a phone's keyboard may well turn `/name` into `/Name`.
            let skill = named(&prose[at + sigil.len()..], index, matches!(sigil, "/" | "／"));
            skills.extend(skill.filter(|skill| !skills.contains(skill)));
            if skills.len() == MOST_CALLS {
                return skills;
            }
        }
    }
    skills
}

fn named(text: &str, index: &Index, any_case: bool) -> Option<usize> {
    let text = &text[..text.floor_char_boundary(LONGEST_NAME_BYTES)];
    let length =
        text.find(|c: char| !c.is_alphanumeric() && !"-_:.".contains(c)).unwrap_or(text.len());
    if text[length..].starts_with(['/', '=']) {
        return None;
    }
    let word = &text[..length];
    // Japanese goes on after a name without a space.
    let ascii = &word[..word.find(|c: char| !c.is_ascii()).unwrap_or(length)];
    [word, ascii].into_iter().map(|name| name.trim_end_matches(['.', ':'])).find_map(|name| {
        index.find(name).or_else(|| any_case.then(|| index.find(&name.to_lowercase())).flatten())
    })
}
