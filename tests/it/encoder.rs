//! The encoder against sentence-transformers' own token ids and vectors.

mod folders;
mod hub;
mod onnx;
mod tokens;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde::Deserialize;
use skillroute::encoder::{DEFAULT_MODEL, Encoder, Role, Window, catalogue};

use crate::support::{Sandbox, text};

const MINILM: &str = "all-MiniLM-L6-v2";
const MULTILINGUAL_MINILM: &str = "paraphrase-multilingual-MiniLM-L12-v2";
const FILES: [&str; 4] =
    ["config.json", "1_Pooling/config.json", "tokenizer.json", "model.safetensors"];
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

/// `index` on one skill, with a model cache of the sandbox's own.
fn index(sandbox: &Sandbox, model: &str) -> Command {
    sandbox.skill("merge-pdf", "Merges PDF files.", "Use qpdf.");
    let mut command = sandbox.command(&["index", "--skills", "skills", "--model", model]);
    command.env("SKILLROUTE_MODEL_CACHE", sandbox.path("models"));
    command
}

#[track_caller]
fn succeeds(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
}

#[track_caller]
fn fails(command: &mut Command, expected: &str) -> String {
    let output = command.output().unwrap();
    let message = text(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(message.contains(expected), "{message}");
    message
}

/// Where a catalogue model lies within a hub cache.
fn snapshot(model: &str) -> PathBuf {
    let model = catalogue().iter().find(|entry| entry.name() == model).unwrap();
    format!("models--{}/snapshots/{}", model.repository.replace('/', "--"), model.revision).into()
}

/// The original files of a catalogue model, downloaded if need be.
fn originals(model: &str) -> PathBuf {
    let sandbox = Sandbox::new();
    let mut command = index(&sandbox, model);
    let home = command.get_envs().find(|(name, _)| *name == "HF_HOME").and_then(|(_, home)| home);
    let cache = std::env::var_os("HF_HUB_CACHE").map(PathBuf::from);
    let folder = cache.unwrap_or(PathBuf::from(home.unwrap()).join("hub")).join(snapshot(model));
    if !FILES.iter().all(|file| folder.join(file).exists()) {
        succeeds(&mut command);
    }
    folder
}

fn assert_matches(encoder: &Encoder, rows: &[Reference], (least_mean, least): (f32, f32)) {
    let texts: Vec<_> = rows.iter().map(|row| row.text.as_str()).collect();
    let vectors = encoder.embed(&texts, Role::Plain, WHOLE).unwrap();
    let mut cosines = Vec::new();
    for (row, vector) in rows.iter().zip(vectors.chunks(encoder.dimension())) {
        assert_eq!(
            encoder.token_ids(&row.text, Role::Plain, WHOLE).unwrap(),
            row.ids,
            "{}",
            row.text
        );
        assert!((cosine(vector, vector) - 1.0).abs() < 1e-5);
        cosines.push(cosine(vector, &row.vector));
    }
    let mean = cosines.iter().sum::<f32>() / rows.len() as f32;
    let worst = cosines.iter().copied().fold(1.0, f32::min);
    eprintln!(
        "{}: {} texts, mean cosine {mean:.5}, worst {worst:.5}",
        encoder.identity(),
        rows.len()
    );
    assert!(mean >= least_mean && worst >= least);
}

#[test]
fn granite_matches_the_reference() {
    assert_matches(&open(DEFAULT_MODEL), &references(DEFAULT_MODEL), (0.998, 0.99));
}

#[test]
fn minilm_matches_the_reference() {
    assert_matches(&open(MINILM), &references(MINILM), (0.998, 0.99));
}

#[test]
fn multilingual_minilm_matches_the_reference() {
    assert_matches(&open(MULTILINGUAL_MINILM), &references(MULTILINGUAL_MINILM), (0.998, 0.99));
}

#[test]
fn a_vector_is_the_same_alone_in_any_batch_and_on_any_number_of_threads() {
    for model in [DEFAULT_MODEL, MINILM] {
        let (encoder, rows) = (open(model), references(model));
        let mut texts: Vec<_> = rows.iter().map(|row| row.text.as_str()).chain(["", " "]).collect();
        let embed = |texts: &[&str]| encoder.embed(texts, Role::Plain, WHOLE).unwrap();
        let mut alone: Vec<_> = texts.iter().map(|text| embed(&[text])).collect();
        for threads in [1, 3] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            assert!(pool.install(|| embed(&texts)) == alone.concat(), "{model}, {threads} threads");
            texts.reverse();
            alone.reverse();
        }
        assert!(embed(&[]).is_empty());
    }
}

#[test]
fn e5_agrees_with_transformers() {
    assert_matches(&open("e5-small-v2"), &references("e5-small-v2"), (0.998, 0.99));
}

#[test]
fn e5_gets_its_prefixes() {
    let encoder = open("intfloat/e5-small-v2");
    let embed = |text, role| encoder.embed(&[text], role, WHOLE).unwrap();
    let request = embed("join two PDFs", Role::Request);
    let skill = embed("Merges PDF files.", Role::Skill);
    assert_eq!(request, embed("query: join two PDFs", Role::Plain));
    assert_eq!(skill, embed("passage: Merges PDF files.", Role::Plain));
    let unrelated = embed("Books train tickets.", Role::Skill);
    assert!(cosine(&request, &skill) > cosine(&request, &unrelated) + 0.05);
}

#[test]
fn names_are_taken_with_or_without_the_organisation() {
    let named = open("Sentence-Transformers/all-minilm-l6-v2");
    assert_eq!(named.identity(), open(MINILM).identity());
    assert_ne!(named.identity(), open(DEFAULT_MODEL).identity());
    let message = Encoder::open_if_ready("no-such-model").unwrap_err().to_string();
    assert!(message.contains("no-such-model") && message.contains(MINILM), "{message}");
}
