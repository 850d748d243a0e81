//! A loaded ONNX model.

use std::borrow::Cow;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ops::Range;

use fastembed::{
    AutoDevicePolicy, InitOptionsUserDefined, TextEmbedding, TokenizerFiles,
    UserDefinedEmbeddingModel,
};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Onnx, SPECIAL_TOKENS, TOKENIZER_CONFIG};
use crate::encoder::hub::on_plain_thread;
use crate::encoder::source::{CONFIG, TOKENIZER};
use crate::encoder::{Cause, Error, Window};

const MAX_TOKENS: usize = 512;
const BATCH_TEXTS: usize = 32;

/// Loads ONNX Runtime, which `ort` would otherwise do later, with a panic if it is missing.
pub fn load_runtime() -> Result<(), Error> {
    let path = std::env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty());
    let path = path.unwrap_or_else(|| format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}").into());
    ort::init_from(path).map(drop).map_err(|cause| Error::NoRuntime { source: cause.into() })
}

pub struct Session {
    model: TextEmbedding,
    max_tokens: usize,
    batch_texts: usize,
    /// fastembed tokenizes on rayon. On the caller's pool, whose threads may all be waiting for
    /// this session, that would never finish.
    pool: ThreadPool,
}

impl Session {
    pub fn start(onnx: &Onnx) -> Result<Self, Error> {
        load_runtime()?;
        let (source, graph_file) = (&onnx.source, &onnx.graph_files[0]);
        let graph = source.bytes(graph_file)?;
        // Such a graph scales a whole batch at once, so one text would change another's vector.
        let scales_batches = memchr::memmem::find(&graph, b"DynamicQuantize").is_some();
        let tokenizer = TokenizerFiles {
            tokenizer_file: source.text(TOKENIZER)?.into(),
            config_file: source.text(CONFIG)?.into(),
            special_tokens_map_file: source.text(SPECIAL_TOKENS)?.into(),
            tokenizer_config_file: source.text(TOKENIZER_CONFIG)?.into(),
        };
        let mut files = UserDefinedEmbeddingModel::new(graph, tokenizer);
        (files.pooling, files.output_key) = (onnx.pooling.clone(), onnx.output.clone());
        for file in &onnx.graph_files[1..] {
            let name = file.rsplit(['/', '\\']).next().unwrap_or(file);
            files = files.with_external_initializer(name.into(), source.bytes(file)?);
        }
        let options = InitOptionsUserDefined::new()
            .with_max_length(MAX_TOKENS)
            .with_auto_device(AutoDevicePolicy::PreferGPU);
        let start = || -> Result<Self, Cause> {
            let model = TextEmbedding::try_new_from_user_defined(files, options)?;
            let max_tokens =
                model.tokenizer.get_truncation().map_or(MAX_TOKENS, |rule| rule.max_length);
            let batch_texts = if scales_batches { 1 } else { BATCH_TEXTS };
            Ok(Self {
                model,
                max_tokens,
                batch_texts,
                pool: ThreadPoolBuilder::new().num_threads(1).build()?,
            })
        };
        start().map_err(|cause| source.invalid(graph_file, cause))
    }

    pub fn token_ids(&mut self, text: &str, window: Window) -> Result<Vec<u32>, Cause> {
        let text = self.shorten(&[text.into()], window)?.concat();
        Ok(self.model.tokenizer.encode(text, true)?.get_ids().to_vec())
    }

    pub fn embed(&mut self, texts: &[Cow<str>], window: Window) -> Result<Vec<Vec<f32>>, Cause> {
        // A batch is padded to its longest text, so texts of like length go together.
        let mut texts: Vec<_> = self.shorten(texts, window)?.into_iter().zip(0..).collect();
        texts.sort_by_key(|(text, _)| text.len());
        let (texts, places): (Vec<String>, Vec<usize>) = texts.into_iter().unzip();
        let mut vectors = vec![Vec::new(); texts.len()];
        let Self { model, pool, batch_texts, .. } = self;
        let embed_all = || -> Result<(), Cause> {
            for (texts, places) in texts.chunks(*batch_texts).zip(places.chunks(*batch_texts)) {
                for (vector, &place) in model.embed(texts, None)?.into_iter().zip(places) {
                    vectors[place] = vector;
                }
            }
            Ok(())
        };
        on_plain_thread(|| pool.install(embed_all))?;
        Ok(vectors)
    }

    /// Each text without the middle that `window` leaves out. fastembed takes text, not tokens.
    fn shorten(&mut self, texts: &[Cow<str>], window: Window) -> Result<Vec<String>, Cause> {
        let (window, tokenizer) = (window.within(self.max_tokens), &mut self.model.tokenizer);
        let special = tokenizer.encode("", true)?.len();
        let truncation = tokenizer.get_truncation().cloned();
        tokenizer.with_truncation(None)?;
        let shorten = |text: &Cow<str>| {
            let spans = |part: Range<usize>| -> Result<Vec<Range<usize>>, Cause> {
                let encoding = tokenizer.encode(&text[part.clone()], false)?;
                Ok(encoding
                    .get_offsets()
                    .iter()
                    .map(|(from, to)| part.start + from..part.start + to)
                    .collect())
            };
            let (front, back) = window.select(text, special, spans)?;
            let end = text.floor_char_boundary(front.last().map_or(0, |span| span.end));
            let start =
                text.floor_char_boundary(back.first().map_or(text.len(), |span| span.start));
            Ok(match back.is_empty() || start > end {
                true => {
                    [&text[..end], if back.is_empty() { "" } else { " " }, &text[start..]].concat()
                }
                false => text.to_string(),
            })
        };
        let texts = texts.iter().map(shorten).collect();
        tokenizer.with_truncation(truncation)?;
        texts
    }
}
