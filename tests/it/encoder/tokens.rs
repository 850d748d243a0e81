//! The mapped tokenizer against the `tokenizers` crate with the whole vocabulary loaded.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use skillroute::encoder::{DEFAULT_MODEL, Role, Window};
use tokenizers::EncodeOptions;

use super::{MINILM, MULTILINGUAL_MINILM, open, originals};

fn fragment() -> impl Strategy<Value = String> {
    prop_oneof![
        "[a-zA-Z']{1,12}",
        "[ \t\r\n\u{a0}\u{3000}]{1,4}",
        "[ -~]{1,8}",
        "[ぁ-ゖァ-ヺ一-俿、。]{1,12}",
        "[à-ÿа-яا-ي\u{300}-\u{304}Ａ-Ｚ🙂-🙏▁]{1,6}",
        "\\PC{1,3}",
        "[\0-\u{1f}\u{200b}\u{feff}\u{fffd}]",
        "a{1,120}|={1,40}|[0-9]{1,9}",
        r"\[MASK\]|\[SEP\]|<mask>|</s>|<unk>|<\|return\|>|<\|reserved_200030\|>|<\|end|##",
    ]
}

fn assert_same_ids(model: &str) {
    let encoder = open(model);
    let whole = tokenizers::from_file(originals(model).join("tokenizer.json")).unwrap();
    let options = EncodeOptions::default().without_padding().without_truncation();
    let texts = prop_oneof![
        4 => prop::collection::vec(fragment(), 0..12),
        1 => prop::collection::vec(fragment(), 100..500),
    ];
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome =
        TestRunner::new(config).run(&(texts, 2..80usize, 0..80usize), |(text, head, tail)| {
            let text = text.concat();
            let mut expected = whole.encode(&text, &options).wait().unwrap()[0].ids().to_vec();
            if expected.len() > head + tail {
                expected.drain(head - 1..expected.len() - tail - 1);
            }
            prop_assert_eq!(
                encoder.token_ids(&text, Role::Plain, Window { head, tail }).unwrap(),
                expected
            );
            Ok(())
        });
    outcome.unwrap();
}

#[test]
fn byte_pairs_agree() {
    assert_same_ids(DEFAULT_MODEL);
}

#[test]
fn word_pieces_agree() {
    assert_same_ids(MINILM);
}

#[test]
fn unigrams_agree() {
    assert_same_ids(MULTILINGUAL_MINILM);
}

#[test]
fn the_end_of_a_huge_text_is_kept() {
    let encoder = open(DEFAULT_MODEL);
    let ids = |text: &str, head, tail| {
        encoder.token_ids(text, Role::Plain, Window { head, tail }).unwrap()
    };
    let question = "\nwhy does this fail?";
    let ending = &ids(question, 64, 0)[2..];
    for filler in ["error at line 7\n", "a", " ", "語"] {
        let kept = ids(&(filler.repeat(2_000_000) + question), 32, 32);
        assert!(kept.len() == 64 && kept.ends_with(ending), "{filler:?}");
    }
}

#[test]
fn any_window_fits_the_model() {
    let (encoder, text) = (open(MINILM), "word ".repeat(2000) + "end");
    let ids = |head, tail| encoder.token_ids(&text, Role::Plain, Window { head, tail }).unwrap();
    assert_eq!(ids(0, 0).len(), 2);
    assert_eq!(ids(0, 10).len(), 10);
    assert_eq!(ids(usize::MAX, usize::MAX), ids(256, 256));
    assert_eq!(
        encoder.embed(&[&text], Role::Plain, Window { head: 9999, tail: 1 }).unwrap().len(),
        384
    );
}
