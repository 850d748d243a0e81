//! Finds what is being asked in a long request, most of which was pasted.

use std::borrow::Cow;

/// A request up to this many characters is read whole.
const LONG: usize = 1600;
/// How far from each end to look for what the user wrote, and how much of it to take.
const SEARCHED_BYTES: usize = 4000;
const VIEW_BYTES: usize = 400;
const SHORTEST_VIEW_BYTES: usize = 24;

/// The texts to route for `request`, the likeliest to hold the question first.
///
/// A long request gives its closing words, its opening words, and then both ends as they stand.
pub(super) fn views(request: &str) -> Vec<Cow<'_, str>> {
    let request = request.trim();
    if request.chars().nth(LONG).is_none() {
        return vec![request.into()];
    }
    let closing = written(pieces(end(request, SEARCHED_BYTES)).rev(), true);
    let opening = written(pieces(start(request, SEARCHED_BYTES)), false);
    let ends = format!("{}\n{}", start(request, VIEW_BYTES), end(request, VIEW_BYTES));
    [closing, opening, ends].into_iter().filter(|view| !view.is_empty()).map(Cow::from).collect()
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn end(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Lines, or the sentences of a line that is too long to be a view.
fn pieces(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().flat_map(|line| {
        let is_long = line.len() > VIEW_BYTES;
        let sentences = line
            .split_inclusive(move |c| is_long && matches!(c, '.' | '?' | '!' | '。' | '？' | '！'));
        sentences.chain(line.is_empty().then_some(""))
    })
}

/// Logs, code and data are dense in digits and signs.
fn is_prose(line: &str) -> bool {
    let is_plain =
        |c: &char| c.is_alphabetic() || c.is_whitespace() || !c.is_ascii() || ",'?".contains(*c);
    line.contains(char::is_alphabetic)
        && line.chars().filter(is_plain).count() * 100 >= line.chars().count() * 85
}

/// The first prose among `pieces`, and as much after it as makes enough to route.
fn written<'a>(pieces: impl Iterator<Item = &'a str>, from_the_end: bool) -> String {
    let (mut taken, mut bytes) = (Vec::new(), 0);
    for piece in pieces.map(str::trim).skip_while(|piece| !is_prose(piece)) {
        if bytes >= SHORTEST_VIEW_BYTES || !(piece.is_empty() || is_prose(piece)) {
            break;
        }
        taken.push(if from_the_end { end(piece, VIEW_BYTES) } else { start(piece, VIEW_BYTES) });
        bytes += piece.len();
    }
    if from_the_end {
        taken.reverse();
    }
    taken.join(" ").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_question_is_found_at_either_end_of_a_log() {
        let log = "2027-01-02T09:00:01Z INFO worker[17] took 31 ms\n".repeat(500);
        let question = "Why is the nightly export so slow?";
        assert_eq!(views(&format!("{log}{question}\n\nThanks"))[0], format!("{question}  Thanks"));
        assert!(views(&format!("{question}\n{log}")).contains(&question.into()));
        assert_eq!(
            views(&format!("{}{question}", "All work and no play. ".repeat(500)))[0],
            question
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn views_are_bounded(piece in "[a-zあ-ん0-9 .。\n🦀]{1,80}", times in 0usize..400) {
            let request = piece.repeat(times);
            let views = views(&request);
            prop_assert!((1..=3).contains(&views.len()));
            prop_assert!(views.iter().all(|view| view.chars().count() <= LONG));
        }
    }
}
