//! Finds where a skill says what it is not for.

/// Whether some text speaks for a skill or against it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stance {
    For,
    Against,
}

/// Phrases that come before the thing they rule out.
const BEFORE: &[&str] = &[
    "do not use",
    "don't use",
    "don’t use",
    "never use",
    "do not trigger",
    "don't trigger",
    "never trigger",
    "do not invoke",
    "do not activate",
    "do not apply",
    "do not load",
    "does not apply",
    "does not cover",
    "does not handle",
    "doesn't cover",
    "doesn't handle",
    "should not be used",
    "must not be used",
    "not to be used",
    "not for",
    "not when",
    "not intended",
    "not meant",
    "not suitable",
    "not triggered",
    "never for",
    "skip for",
    "skip when",
    "skip if",
    "avoid for",
    "avoid using",
    "out of scope",
    "nicht für",
    "nicht verwenden",
    "ne pas utiliser",
    "no usar",
    "não use",
    "не использ",
    "不适用",
    "不適用",
    "不用于",
    "不用於",
    "不要用",
    "不要使用",
];
/// Phrases that come after it.
const AFTER: &[&str] = &[
    "使わない",
    "使いません",
    "使用しない",
    "使用しません",
    "使用禁止",
    "用いない",
    "対象外",
    "発動しない",
    "起動しない",
    "扱わない",
    "対応しない",
    "사용하지",
];
/// Where a clause that ends in one of those phrases may begin.
const CLAUSE_ENDS: &[&str] = &["が、", "けど、", "、ただし", "; ", "(", "（"];
/// With less than this after it, as in "for tables, do not use it", a phrase points backward.
const SHORTEST_OBJECT_BYTES: usize = 5;

pub(super) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let ends =
            rest.match_indices(['.', '!', '?', '。', '！', '？', '\n']).find(|&(at, mark)| {
                let after = &rest[at + mark.len()..];
                match mark {
                    "\n" => after.trim_start_matches(' ').starts_with(['\n', '-', '*']),
                    "." if rest[..at].ends_with("e.g") || rest[..at].ends_with("i.e") => false,
                    "." | "!" | "?" => after.starts_with(char::is_whitespace),
                    _ => true,
                }
            });
        let (sentence, after) =
            rest.split_at(ends.map_or(rest.len(), |(at, mark)| at + mark.len()));
        rest = after;
        (!sentence.is_empty()).then_some(sentence.trim())
    })
    .filter(|sentence| !sentence.is_empty())
}

/// Cuts a sentence into what is for the skill and what is against it.
pub(super) fn split(sentence: &str) -> impl Iterator<Item = (Stance, &str)> {
    let (start, end) = excluded(sentence).unwrap_or((0, 0));
    let pieces = [
        (Stance::For, &sentence[..start]),
        (Stance::Against, &sentence[start..end]),
        (Stance::For, &sentence[end..]),
    ];
    let has_words = |(_, text): &(Stance, &str)| text.contains(char::is_alphanumeric);
    pieces.into_iter().map(|(stance, text)| (stance, text.trim())).filter(has_words)
}

fn excluded(sentence: &str) -> Option<(usize, usize)> {
    // ASCII folding keeps every offset.
    let lower = sentence.to_ascii_lowercase();
    let find = |phrase: &&str| {
        let is_letter = |c: char| c.is_ascii_alphabetic() && phrase.is_ascii();
        let mut spans = lower.match_indices(phrase).map(|(at, _)| (at, at + phrase.len()));
        spans.find(|&(from, to)| {
            !lower[..from].ends_with(is_letter) && !lower[to..].starts_with(is_letter)
        })
    };
    let first = |phrases: &[&str]| {
        phrases.iter().filter(|phrase| lower.contains(**phrase)).filter_map(find).min()
    };
    let forward = first(BEFORE);
    let (at, after) = forward.or_else(|| first(AFTER))?;
    let object = lower[after..].trim_start_matches(" this skill").trim_start_matches(" this");
    let is_label = lower[after..].starts_with([':', '：']);
    let start = if is_label || (forward.is_some() && object.len() >= SHORTEST_OBJECT_BYTES) {
        at
    } else {
        let clause_start = |end: &&str| lower[..at].rfind(end).map(|found| found + end.len());
        CLAUSE_ENDS.iter().filter_map(clause_start).max().unwrap_or(0)
    };
    let in_brackets =
        lower[..at].matches(['(', '（']).count() > lower[..at].matches([')', '）']).count();
    let resumes: &[&str] = if in_brackets {
        &[")", "）"]
    } else {
        &["; use it", "; use this", "; use only", "; only"]
    };
    let end = resumes.iter().filter_map(|mark| lower[after..].find(mark)).min();
    Some((start, end.map_or(sentence.len(), |end| after + end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_ruled_out_counts_against() {
        let cases: &[(&str, &[&str])] = &[
            (
                "Merge PDFs. Do NOT use for tables, e.g. Excel. Fast.",
                &["Do NOT use for tables, e.g. Excel."],
            ),
            ("Merge PDFs, not for tables.", &["not for tables."]),
            ("Merge PDFs (not for tables) and split them.", &["not for tables"]),
            (
                "Merge PDFs; for tables, do not use this skill.",
                &["for tables, do not use this skill."],
            ),
            ("Tables are out of scope.", &["Tables are out of scope."]),
            ("Do not use for tables; use it for PDFs.", &["Do not use for tables"]),
            ("PDF を結合する。表計算には使わない。", &["表計算には使わない。"]),
            ("PDF に使うが、表計算は対象外。", &["表計算は対象外。"]),
            ("合并 PDF，不适用于表格。", &["不适用于表格。"]),
            ("Fix code that is not formatted, or cannot for some reason build.", &[]),
        ];
        for (text, expected) in cases {
            let against =
                sentences(text).flat_map(split).filter(|(stance, _)| *stance == Stance::Against);
            assert_eq!(against.map(|(_, text)| text).collect::<Vec<_>>(), *expected, "{text}");
        }
    }
}
