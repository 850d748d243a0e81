//! The encoder against sentence-transformers' own token ids and vectors.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use serde::Deserialize;
use skillroute::encoder::{DEFAULT_MODEL, Encoder, Role, Window};

const WHOLE: Window = Window { head: 512, tail: 0 };

#[derive(Deserialize)]
struct Reference {
    text: String,
    ids: Vec<u32>,
    vector: Vec<f32>,
}

fn open(model: &str) -> Encoder {
    Encoder::open(model, &Default::default()).unwrap()
}

/// The rows for `model`, from `REFERENCE_VECTORS` if that names a folder with more.
fn references(model: &str) -> Vec<Reference> {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/encoder");
    let folder = std::env::var_os("REFERENCE_VECTORS").map_or(fixtures.into(), PathBuf::from);
    let rows = fs::read_to_string(folder.join(format!("{model}.jsonl"))).unwrap();
    rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn assert_matches_reference(model: &str) {
    let t = Instant::now();
    let (encoder, rows) = (open(model), references(model));
    eprintln!("open {:?}", t.elapsed());
    let texts: Vec<_> = rows.iter().map(|row| row.text.as_str()).collect();
    let t = Instant::now();
    let vectors = encoder.embed(&texts, Role::Plain, WHOLE).unwrap();
    eprintln!("embed {:?} {}", t.elapsed(), rows.iter().map(|r| r.ids.len()).sum::<usize>());
    let mut cosines = Vec::new();
    for (row, vector) in rows.iter().zip(vectors.chunks(encoder.dimension())) {
        let text = &row.text;
        assert_eq!(encoder.token_ids(text, Role::Plain, WHOLE).unwrap(), row.ids, "{text}");
        assert_eq!(encoder.embed(&[text], Role::Plain, WHOLE).unwrap(), vector, "{text}");
        cosines.push(cosine(vector, &row.vector));
    }
    let mean = cosines.iter().sum::<f32>() / cosines.len() as f32;
    let worst = cosines.iter().copied().fold(1.0, f32::min);
    eprintln!("{model}: {} texts, mean cosine {mean:.5}, worst {worst:.5}", rows.len());
    assert!(mean >= 0.998 && worst >= 0.99);
}

#[test]
fn granite_matches_the_reference() {
    assert_matches_reference(DEFAULT_MODEL);
}

#[test]
fn minilm_matches_the_reference() {
    assert_matches_reference("all-MiniLM-L6-v2");
}

#[test]
fn multilingual_minilm_matches_the_reference() {
    assert_matches_reference("paraphrase-multilingual-MiniLM-L12-v2");
}
