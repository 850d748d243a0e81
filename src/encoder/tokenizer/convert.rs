//! Splits a `tokenizer.json` into a small one without a vocabulary, and tables for the model file.

use std::sync::OnceLock;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::pieces::{BytePairs, Merge, Pieces, Unigram, WordPiece};
use super::vocabulary::Vocabulary;
use super::{Spaces, Tokenizer, load_splitter};
use crate::encoder::file::Writer;
use crate::encoder::source::{Source, TOKENIZER};
use crate::encoder::{Cause, Error};

/// How far below the rarest token SentencePiece scores an unknown character.
const UNKNOWN_PENALTY: f64 = 10.0;
const MAX_ID: u32 = 1 << 22;

type Fields<'a> = IndexMap<String, &'a RawValue>;
type Ids = FxHashMap<String, u32>;

/// Why a tokenizer cannot be converted.
enum Refusal {
    Invalid(Cause),
    Unsupported(&'static str),
}

impl<E: Into<Cause>> From<E> for Refusal {
    fn from(cause: E) -> Self {
        Self::Invalid(cause.into())
    }
}

pub fn convert(source: &Source, writer: &mut Writer) -> Result<Tokenizer, Error> {
    convert_json(&source.text(TOKENIZER)?, writer).map_err(|refusal| match refusal {
        Refusal::Invalid(cause) => source.invalid(TOKENIZER, cause),
        Refusal::Unsupported(what) => source.unsupported(TOKENIZER, what),
    })
}

fn convert_json(json: &str, writer: &mut Writer) -> Result<Tokenizer, Refusal> {
    // The vocabulary and merges stay unparsed: as a `Value` they would take hundreds of megabytes.
    let mut fields: Fields = serde_json::from_str(json)?;
    let mut model: Fields = parse(fields.shift_remove("model"))?;
    let (vocab, merges) = (model.shift_remove("vocab"), model.shift_remove("merges"));
    let mut rules = serde_json::to_value(fields)?;
    rules["model"] = serde_json::to_value(model)?;
    let is_list = vocab.is_some_and(|vocab| vocab.get().starts_with('['));
    rules["model"]["vocab"] = if is_list { json!([]) } else { json!({}) };
    if merges.is_some() {
        rules["model"]["merges"] = json!([]);
    }
    if rules["version"] != "2.0" {
        tokenizers::canonicalize_value(&mut rules)?;
    }

    let model = rules["model"].take();
    let (tokens, pieces) = match model["type"].as_str() {
        Some("BPE") => byte_pairs(&model, parse(vocab)?, parse(merges)?, writer)?,
        Some("WordPiece") => word_piece(&model, parse(vocab)?)?,
        Some("Unigram") => unigram(&model, parse(vocab)?, writer)?,
        _ => return Err(Refusal::Unsupported("this kind of tokenizer")),
    };
    let spaces = spaces(&rules["piece_normalizer"].take())?;
    let (opening, closing) = template(&rules["post_processor"].take())?;
    let added_ids = keep_only_added_tokens(&mut rules)?;
    let splitter_json = serde_json::to_vec(&rules)?;
    load_splitter(&splitter_json)?;
    Ok(Tokenizer {
        splitter_json: writer.array(&splitter_json),
        splitter: OnceLock::new(),
        added_ids,
        spaces,
        vocabulary: Vocabulary::write(&tokens, writer),
        pieces,
        opening,
        closing,
    })
}

fn parse<'a, T: Deserialize<'a>>(field: Option<&'a RawValue>) -> Result<T, Refusal> {
    Ok(serde_json::from_str(field.ok_or("it lacks a model, a vocabulary or merges")?.get())?)
}

/// Numbers the added tokens from zero, makes them the whole vocabulary, and returns their real ids.
fn keep_only_added_tokens(rules: &mut Value) -> Result<Vec<u32>, Refusal> {
    let (mut ids, mut vocab) = (Vec::new(), Map::new());
    for token in rules["added_tokens"].as_array_mut().into_iter().flatten() {
        vocab.insert(String::deserialize(&token["content"])?, ids.len().into());
        let id = std::mem::replace(&mut token["id"], ids.len().into());
        ids.push(u32::deserialize(id)?);
    }
    vocab.entry("[UNK]").or_insert(ids.len().into());
    rules["model"] = json!({"type": "WordLevel", "unk_token": "[UNK]", "vocab": vocab});
    for unused in ["decoder", "padding", "truncation"] {
        rules[unused] = Value::Null;
    }
    Ok(ids)
}

fn spaces(rule: &Value) -> Result<Spaces, Refusal> {
    match rule["type"].as_str() {
        None => Ok(Spaces::Kept),
        Some("PrefixSpace") => Ok(Spaces::Leading),
        Some("Metaspace") if rule["prepend"] == "always" => {
            let mark = char::deserialize(&rule["replacement"])?;
            let each = rule["whitespace_match"] == "only_space";
            Ok(if each { Spaces::MarkEach(mark) } else { Spaces::MarkWords(mark) })
        }
        _ => Err(Refusal::Unsupported("this way of marking spaces")),
    }
}

/// The special tokens that go before and after a text.
fn template(rule: &Value) -> Result<(Vec<u32>, Vec<u32>), Refusal> {
    let (mut opening, mut closing, mut after_text) = (Vec::new(), Vec::new(), false);
    for part in rule["single"].as_array().into_iter().flatten() {
        match part.get("ids") {
            Some(ids) if after_text => closing.extend(Vec::<u32>::deserialize(ids)?),
            Some(ids) => opening.extend(Vec::<u32>::deserialize(ids)?),
            None => after_text = true,
        }
    }
    if opening.is_empty() || opening.len() + closing.len() > 8 {
        return Err(Refusal::Unsupported(
            "a tokenizer that does not open a text with a special token",
        ));
    }
    Ok((opening, closing))
}

/// The tokens in order of id, each as `bytes` spells it.
fn by_id(ids: &Ids, bytes: impl Fn(&str) -> Vec<u8>) -> Result<Vec<Vec<u8>>, Refusal> {
    let last = ids.values().max().filter(|&&id| id < MAX_ID).ok_or("its ids are out of range")?;
    let mut tokens = vec![Vec::new(); *last as usize + 1];
    for (token, &id) in ids {
        tokens[id as usize] = bytes(token);
    }
    Ok(tokens)
}

#[derive(Deserialize)]
#[serde(untagged)]
enum MergeRule {
    Pair(String, String),
    Spaced(String),
}

fn byte_pairs(
    model: &Value,
    ids: Ids,
    rules: Vec<MergeRule>,
    writer: &mut Writer,
) -> Result<(Vec<Vec<u8>>, Pieces), Refusal> {
    let is_set = |affix: &str| model[affix].as_str().is_some_and(|affix| !affix.is_empty());
    if model["byte_level"] != true
        || is_set("continuing_subword_prefix")
        || is_set("end_of_word_suffix")
    {
        return Err(Refusal::Unsupported("a BPE tokenizer that is not byte-level"));
    }
    // A byte-level vocabulary spells the bytes that do not print with the letters from U+0100 on.
    let prints = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..);
    let unprinted: Vec<u8> = (0..=u8::MAX).filter(|byte| !prints(byte)).collect();
    let byte = |letter: char| match u8::try_from(letter) {
        Ok(byte) => Some(byte).filter(prints),
        Err(_) => unprinted.get(letter as usize - 0x100).copied(),
    };
    let tokens =
        by_id(&ids, |token| token.chars().map(byte).collect::<Option<_>>().unwrap_or_default())?;

    let id = |token: &str| ids.get(token).copied().ok_or("a merge names an unknown token");
    let mut merges = Vec::with_capacity(rules.len());
    for (rank, rule) in (0..).zip(&rules) {
        let (left, right) = match rule {
            MergeRule::Pair(left, right) => (left.as_str(), right.as_str()),
            MergeRule::Spaced(pair) => pair.split_once(' ').ok_or("a merge is not a pair")?,
        };
        merges.push((
            id(left)?,
            Merge { right: id(right)?, rank, joined: id(&[left, right].concat())? },
        ));
    }
    merges.sort_unstable_by_key(|(left, merge)| (*left, merge.right));
    let start = |id| merges.partition_point(|(left, _)| *left < id) as u32;
    let model = BytePairs {
        whole_words_first: model["ignore_merges"] == true,
        starts: writer.array(&(0..=tokens.len() as u32).map(start).collect::<Vec<_>>()),
        merges: writer.array_in_parts(merges.iter().map(|(_, merge)| [*merge])),
    };
    Ok((tokens, Pieces::BytePairs(model)))
}

fn word_piece(model: &Value, ids: Ids) -> Result<(Vec<Vec<u8>>, Pieces), Refusal> {
    let unknown = model["unk_token"].as_str().and_then(|token| ids.get(token));
    let model = WordPiece {
        unknown: *unknown.ok_or("its vocabulary lacks the unknown token")?,
        continuation: String::deserialize(&model["continuing_subword_prefix"])?,
        max_word_chars: model["max_input_chars_per_word"].as_u64().unwrap_or(100) as usize,
    };
    Ok((by_id(&ids, |token| token.into())?, Pieces::WordPiece(model)))
}

fn unigram(
    model: &Value,
    vocab: Vec<(String, f64)>,
    writer: &mut Writer,
) -> Result<(Vec<Vec<u8>>, Pieces), Refusal> {
    if model["byte_fallback"] == true {
        return Err(Refusal::Unsupported("a Unigram tokenizer that falls back on bytes"));
    }
    let (tokens, scores): (Vec<Vec<u8>>, Vec<f64>) =
        vocab.into_iter().map(|(token, score)| (token.into(), score)).unzip();
    let unknown = model["unk_id"].as_u64().filter(|&id| id < tokens.len() as u64);
    let model = Unigram {
        unknown: unknown.ok_or("its vocabulary lacks the unknown token")? as u32,
        unknown_score: scores.iter().copied().fold(f64::INFINITY, f64::min) - UNKNOWN_PENALTY,
        scores: writer.array(&scores),
    };
    Ok((tokens, Pieces::Unigram(model)))
}
