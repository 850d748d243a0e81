//! Runs a converted model on batches of texts.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::catalogue::Prefixes;
use super::file::Reader;
use super::network::{Network, Scratch};
use super::tokenizer::Tokenizer;
use super::{Backend, Error, Role, Window};

/// Texts are packed end to end into passes of about this many tokens, which share each read of
/// the weights.
const PASS_TOKENS: usize = 192;

/// The table of a model file.
#[derive(Serialize, Deserialize)]
pub struct Model {
    pub identity: String,
    pub prefixes: Prefixes,
    pub tokenizer: Tokenizer,
    pub network: Network,
}

pub struct Native {
    pub path: PathBuf,
    pub file: Reader,
    pub model: Model,
    idle: Mutex<Vec<Scratch>>,
}

impl Native {
    /// `None` if the file is missing or damaged.
    pub fn open(path: &Path) -> Option<Self> {
        let (file, model) = Reader::open(path)?;
        Some(Self { path: path.to_owned(), file, model, idle: Mutex::default() })
    }

    fn run(&self, texts: &[Vec<u32>], out: &mut [f32]) {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut scratch = idle().pop().unwrap_or_default();
        self.model.network.run(&self.file, texts, &mut scratch, out);
        idle().push(scratch);
    }
}

impl Backend for Native {
    fn identity(&self) -> &str {
        &self.model.identity
    }

    fn dimension(&self) -> usize {
        self.model.network.width
    }

    fn as_native(&self) -> Option<&Native> {
        Some(self)
    }

    fn token_ids(&self, text: &str, role: Role, window: Window) -> Result<Vec<u32>, Error> {
        let Model { prefixes, tokenizer, network, .. } = &self.model;
        tokenizer
            .encode(&self.file, &prefixes.apply(role, text), window.within(network.max_tokens))
            .map_err(|source| Error::Run { model: self.model.identity.clone(), source })
    }

    fn embed(&self, texts: &[&str], role: Role, window: Window) -> Result<Vec<f32>, Error> {
        let width = self.dimension();
        let mut vectors = vec![0.0; texts.len() * width];
        // A lone text does not wait for a thread pool to start or wake.
        if let [text] = texts {
            self.run(&[self.token_ids(text, role, window)?], &mut vectors);
        } else if !texts.is_empty() {
            let ids = texts.par_iter().map(|text| self.token_ids(text, role, window));
            let ids: Vec<_> = ids.collect::<Result<_, _>>()?;
            let passes = passes(&ids, &mut vectors, width);
            passes.into_par_iter().with_max_len(1).for_each(|(texts, out)| self.run(texts, out));
        }
        Ok(vectors)
    }
}

/// Divides texts and their vectors into passes, the same number for each thread where it can.
fn passes<'a>(
    mut texts: &'a [Vec<u32>],
    mut vectors: &'a mut [f32],
    width: usize,
) -> Vec<(&'a [Vec<u32>], &'a mut [f32])> {
    let total: usize = texts.iter().map(Vec::len).sum();
    let count = total.div_ceil(PASS_TOKENS).next_multiple_of(rayon::current_num_threads());
    let (mut passes, mut done) = (Vec::new(), 0);
    while !texts.is_empty() {
        let goal = total * (passes.len() + 1) / count;
        let mut len = 0;
        while len < texts.len() && (len == 0 || done + texts[len].len() / 2 < goal) {
            done += texts[len].len();
            len += 1;
        }
        passes.extend(texts.split_off(..len).zip(vectors.split_off_mut(..len * width)));
    }
    passes
}
