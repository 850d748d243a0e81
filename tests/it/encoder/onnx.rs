//! ONNX models. The ignored tests need ONNX Runtime, which `.ci/checks/fastembed.sh` installs.

use super::{fails, index};
use crate::support::Sandbox;

#[cfg(not(feature = "fastembed"))]
#[test]
fn without_the_feature_the_message_names_it() {
    let sandbox = Sandbox::new();
    sandbox.write("model/onnx/model.onnx", "");
    for model in ["fastembed:AllMiniLML6V2", "model", "model/onnx/model.onnx"] {
        fails(&mut index(&sandbox, model), "--features fastembed");
    }
}

#[cfg(feature = "fastembed")]
mod with_the_feature {
    use rayon::prelude::*;
    use skillroute::encoder::{Role, Window};

    use super::super::{MINILM, WHOLE, assert_matches, cosine, open, references, succeeds};
    use super::*;

    const QUANTIZED: &str = "fastembed:Xenova/all-MiniLM-L6-v2";

    /// A download of Xenova/all-MiniLM-L6-v2.
    fn folder() -> String {
        std::env::var("ONNX_MODEL").unwrap()
    }

    #[test]
    fn a_missing_runtime_and_an_unknown_name_say_what_to_do() {
        let sandbox = Sandbox::new();
        fails(
            index(&sandbox, QUANTIZED).env("ORT_DYLIB_PATH", sandbox.path("none.so")),
            "ORT_DYLIB_PATH",
        );
        fails(&mut index(&sandbox, "fastembed:none"), "AllMiniLML6V2Q");
    }

    #[test]
    #[ignore = "needs ONNX Runtime"]
    fn vectors_match_the_reference() {
        assert_matches(&open(&folder()), &references(MINILM), (0.9999, 0.9999));
        assert_matches(&open(QUANTIZED), &references(MINILM), (0.98, 0.95));
    }

    #[test]
    #[ignore = "needs ONNX Runtime"]
    fn a_vector_does_not_depend_on_its_batch_or_thread() {
        let rows = references(MINILM);
        let texts: Vec<_> = rows.iter().map(|row| row.text.as_str()).chain([""]).collect();
        for encoder in [open(&folder()), open(QUANTIZED)] {
            let embed = |texts: &[&str]| encoder.embed(texts, Role::Plain, WHOLE).unwrap();
            let alone: Vec<_> = texts.par_iter().map(|text| embed(&[text])).collect();
            for (alone, batched) in alone.iter().zip(embed(&texts).chunks(encoder.dimension())) {
                assert!(cosine(alone, batched) > 0.99999);
            }
        }
    }

    #[test]
    #[ignore = "needs ONNX Runtime"]
    fn a_long_text_keeps_both_ends() {
        let text = format!("my build log: {} why does it fail?", "error at line 7\n".repeat(9999));
        let (onnx, native) = (open(&folder()), open(MINILM));
        for window in [Window { head: 20, tail: 30 }, Window { head: 20, tail: 0 }] {
            let expected = native.token_ids(&text, Role::Plain, window).unwrap();
            assert_eq!(onnx.token_ids(&text, Role::Plain, window).unwrap(), expected);
        }
    }

    #[test]
    #[ignore = "needs ONNX Runtime"]
    fn the_command_downloads_once_and_routes() {
        let sandbox = Sandbox::new();
        sandbox.skill("book-train", "Books train tickets.", "Ask for the date.");
        succeeds(index(&sandbox, QUANTIZED).env("HF_HUB_CACHE", sandbox.path("hub")));
        succeeds(
            index(&sandbox, QUANTIZED)
                .env("HF_HUB_CACHE", sandbox.path("hub"))
                .env("HF_HUB_OFFLINE", "1"),
        );
        for model in [QUANTIZED, &folder()] {
            let decision = sandbox.json(&[
                "route",
                "a railway seat to Kyoto",
                "--skills",
                "skills",
                "--model",
                model,
            ]);
            assert_eq!(decision["candidates"][0]["name"], "book-train");
        }
        sandbox.write("model/model.onnx", "not a graph");
        for file in
            ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
        {
            sandbox.write(
                format!("model/{file}"),
                std::fs::read(format!("{}/{file}", folder())).unwrap(),
            );
        }
        fails(&mut index(&sandbox, "model"), "model.onnx");
    }
}
