//! Runs a converted model on batches of texts.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::{Deserialize, Serialize};

use super::catalogue::Prefixes;
use super::file::Reader;
use super::network::Network;
use super::pass::{Pass, Scratch};
use super::tokenizer::Tokenizer;
use super::{Backend, Error, Role, Window};

/// Texts are packed end to end into passes of about this many tokens, which share each read of
/// the weights.
const PASS_TOKENS: usize = 192;

/// A lone text is shared among threads only if each gets this many tokens. Each reads all the
/// weights, and with fewer that is all it would wait for.
const MIN_SHARE_TOKENS: usize = 9;
const MAX_SHARES: usize = 4;

/// The threads that share a lone text. They are apart from rayon's global pool, where a request
/// would queue behind whatever else the program does.
static LONE_TEXT_POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let limit = std::env::var("RAYON_NUM_THREADS").ok().and_then(|limit| limit.parse().ok());
    let threads =
        limit.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let pool = ThreadPoolBuilder::new().num_threads(threads.min(MAX_SHARES));
    (threads > 1).then(|| pool.build().ok()).flatten()
});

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
    /// The passes that are under way.
    running: AtomicUsize,
}

impl Native {
    /// `None` if the file is missing or damaged.
    pub fn open(path: &Path) -> Option<Self> {
        let (file, model) = Reader::open(path)?;
        Some(Self {
            path: path.to_owned(),
            file,
            model,
            idle: Mutex::default(),
            running: AtomicUsize::new(0),
        })
    }

    fn run(&self, texts: &[Vec<u32>], out: &mut [f32]) {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut scratch = idle().pop().unwrap_or_default();
        let pass = Pass { network: &self.model.network, file: &self.file, texts };
        // Sharing a text shortens the wait but costs a little, so it is for cores that are idle.
        let is_alone = self.running.fetch_add(1, Ordering::Relaxed) == 0
            && rayon::current_thread_index().is_none();
        let shares = if is_alone { texts[0].len() / MIN_SHARE_TOKENS } else { 1 };
        if shares > 1
            && let Some(pool) = &*LONE_TEXT_POOL
        {
            pool.install(|| pass.run(shares.min(pool.current_num_threads()), &mut scratch, out));
        } else {
            pass.run(1, &mut scratch, out);
        }
        self.running.fetch_sub(1, Ordering::Relaxed);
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
