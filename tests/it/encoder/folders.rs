//! Local model folders, and the cache of converted models.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;

use skillroute::encoder::{Encoder, Role};

use super::{FILES, MINILM, WHOLE, fails, index, open, originals, succeeds};
use crate::support::Sandbox;

fn copy_of_minilm(sandbox: &Sandbox) -> PathBuf {
    let from = originals(MINILM);
    for file in FILES {
        sandbox.write(format!("model/{file}"), fs::read(from.join(file)).unwrap());
    }
    sandbox.path("model")
}

fn converted(sandbox: &Sandbox) -> Vec<PathBuf> {
    let paths = fs::read_dir(sandbox.path("models")).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|kind| kind == "model" || kind == "partial"))
        .collect()
}

#[test]
fn a_copy_of_a_catalogue_model_is_that_model() {
    let (sandbox, named) = (Sandbox::new(), open(MINILM));
    let folder = copy_of_minilm(&sandbox);
    let copy = Encoder::open_if_ready(folder.to_str().unwrap()).unwrap().unwrap();
    assert_eq!(copy.identity(), named.identity());
    assert_eq!(
        copy.embed(&["hi"], Role::Skill, WHOLE).unwrap(),
        named.embed(&["hi"], Role::Skill, WHOLE).unwrap()
    );
}

#[test]
fn a_changed_folder_is_converted_again() {
    let sandbox = Sandbox::new();
    copy_of_minilm(&sandbox);
    succeeds(&mut index(&sandbox, "model"));
    sandbox.write("model/1_Pooling/config.json", "\u{feff}{\"pooling_mode\": \"cls\"}\r\n");
    succeeds(&mut index(&sandbox, "model"));
    sandbox.write("model/config_sentence_transformers.json", r#"{"prompts": {"query": "q: "}}"#);
    succeeds(&mut index(&sandbox, "model"));
    succeeds(&mut index(&sandbox, "model"));
    assert_eq!(converted(&sandbox).len(), 3);
}

#[test]
fn a_folder_that_cannot_be_run_says_why() {
    let sandbox = Sandbox::new();
    let folder = copy_of_minilm(&sandbox);
    let config = fs::read_to_string(folder.join("config.json")).unwrap();
    let cases = [
        ("config.json", config.replace("\"bert\"", "\"mpnet\""), "the model type \"mpnet\""),
        ("config.json", config.replace("gelu", "relu"), "the activation \"relu\""),
        ("config.json", config.replace("384", "312"), "this shape"),
        ("config.json", config.replace("1536", "1024"), "disagrees with config.json"),
        ("config.json", config.replace("layers\": 6", "layers\": 7"), "lacks encoder.layer.6"),
        ("1_Pooling/config.json", r#"{"pooling_mode_max_tokens": true}"#.into(), "max_tokens"),
        ("modules.json", r#"[{"type": "sentence_transformers.models.Dense"}]"#.into(), "Dense"),
        ("tokenizer.json", "{}".into(), "tokenizer.json"),
        (
            "model.safetensors",
            "version https://git-lfs.github.com/spec/v1".into(),
            "model.safetensors",
        ),
    ];
    for (file, content, expected) in cases {
        let (path, aside) = (folder.join(file), sandbox.path("aside"));
        let existed = fs::rename(&path, &aside).is_ok();
        fs::write(&path, content).unwrap();
        fails(&mut index(&sandbox, "model"), expected);
        if existed { fs::rename(aside, path) } else { fs::remove_file(path) }.unwrap();
    }
    fs::remove_file(folder.join("tokenizer.json")).unwrap();
    fails(&mut index(&sandbox, "model"), "tokenizer.json is missing");
    assert_eq!(converted(&sandbox), [] as [PathBuf; 0]);
}

#[test]
fn a_damaged_converted_file_is_made_again() {
    let sandbox = Sandbox::new();
    succeeds(&mut index(&sandbox, MINILM));
    let path = converted(&sandbox).remove(0);
    // All but the time at which it was made.
    let content = || fs::read(&path).map(|bytes| bytes[..bytes.len() - 8].to_vec()).unwrap();
    let whole = content();
    let overwrite = |mut file: File, at| file.seek(at).and_then(|_| file.write_all(&[0xAA; 16]));
    let damages: [&dyn Fn(File) -> std::io::Result<()>; 4] = [
        &|file| file.set_len(0),
        &|file| file.set_len(20_000_000),
        &|file| overwrite(file, SeekFrom::Start(30_000_000)),
        &|file| overwrite(file, SeekFrom::End(-200)),
    ];
    for damage in damages {
        damage(File::options().write(true).open(&path).unwrap()).unwrap();
        succeeds(&mut index(&sandbox, MINILM));
        assert!(content() == whole);
    }
}

#[test]
fn a_copied_converted_file_needs_no_download() {
    let (sandbox, encoder) = (Sandbox::new(), open(MINILM));
    let file = encoder.converted_file().unwrap();
    sandbox.write(sandbox.path("models").join(file.file_name().unwrap()), fs::read(file).unwrap());
    succeeds(
        index(&sandbox, MINILM).env("HF_HUB_CACHE", sandbox.path("hub")).env("HF_HUB_OFFLINE", "1"),
    );
}

#[test]
fn a_cache_that_cannot_be_written_names_the_fix() {
    let sandbox = Sandbox::new();
    sandbox.write("models", "a file where the folder should be");
    fails(&mut index(&sandbox, MINILM), "SKILLROUTE_MODEL_CACHE");
}

#[test]
fn an_unknown_kernel_is_refused() {
    fails(index(&Sandbox::new(), MINILM).env("SKILLROUTE_KERNEL", "fast"), "narrow");
}
