//! Runs ONNX models through fastembed, on an ONNX Runtime that is loaded at run time.

mod session;

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use fastembed::{OutputKey, Pooling, TextEmbedding};
use serde::Deserialize;

use super::catalogue::Prefixes;
use super::hub::Hub;
use super::source::{CONFIG, POOLING, Source, TOKENIZER, identity};
use super::store::Store;
use super::{Backend, Error, Role, Window, network};
use crate::progress::Progress;
use session::Session;

const SPECIAL_TOKENS: &str = "special_tokens_map.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const TOKENIZER_FILES: [&str; 4] = [CONFIG, TOKENIZER, SPECIAL_TOKENS, TOKENIZER_CONFIG];

const SEARCH: &str = "Represent this sentence for searching relevant passages: ";
/// By a part of the repository's name: the prefixes of a request and of a skill. fastembed adds none.
const PREFIXES: [(&str, &str, &str); 6] = [
    ("e5-", "query: ", "passage: "),
    ("nomic-embed", "search_query: ", "search_document: "),
    ("modernbert-embed", "search_query: ", "search_document: "),
    ("embeddinggemma", "task: search result | query: ", "title: none | text: "),
    ("arctic-embed", SEARCH, ""),
    ("mxbai-embed", SEARCH, ""),
];

pub struct Onnx {
    source: Source,
    /// The graph, then any files that hold its weights.
    graph_files: Vec<String>,
    dimension: usize,
    pooling: Option<Pooling>,
    output: Option<OutputKey>,
    /// Started on first use, because that takes up to seconds.
    session: Mutex<Option<Session>>,
}

impl Onnx {
    /// A model of fastembed's catalogue. Without `progress`, it is not downloaded.
    pub fn named(name: &str, progress: Option<&Progress>) -> Result<Option<Self>, Error> {
        let mut models = TextEmbedding::list_supported_models();
        // Of the models that share a repository, the plain one has the shortest name.
        models.sort_by_cached_key(|info| format!("{:?}", info.model));
        let variant = |info: &fastembed::ModelInfo<_>| format!("{:?}", info.model);
        let is_named = |info: &&fastembed::ModelInfo<_>| {
            variant(info).eq_ignore_ascii_case(name) || info.model_code.eq_ignore_ascii_case(name)
        };
        let Some(info) = models.iter().find(is_named) else {
            let known = models.iter().map(variant).collect::<Vec<_>>().join(", ");
            return Err(Error::UnknownToFastembed { name: name.into(), known });
        };
        let graph_files: Vec<_> =
            [&info.model_file].into_iter().chain(&info.additional_files).cloned().collect();
        let files: Vec<_> = graph_files.iter().map(String::as_str).chain(TOKENIZER_FILES).collect();
        let hub = Hub::from_env()?;
        let folder = match (hub.find_latest(&info.model_code, &files), progress) {
            (Some(folder), _) => folder,
            (None, Some(progress)) => {
                // Better to learn that the runtime is missing before a long download.
                session::load_runtime()?;
                hub.fetch_latest(&info.model_code, &files, progress)?
            }
            (None, None) => return Ok(None),
        };
        let revision = folder.file_name().unwrap_or_default().to_string_lossy();
        let identity = identity(&format!("fastembed-{}", variant(info)), &[&revision]);
        let mut source = Source::local(&folder, identity)?;
        let repository = info.model_code.to_lowercase();
        let prefixes = PREFIXES.iter().find(|(family, ..)| repository.contains(family));
        let (_, request, skill) = prefixes.copied().unwrap_or_default();
        source.prefixes = Prefixes { request: request.into(), skill: skill.into() };
        Ok(Some(Self {
            source,
            graph_files,
            dimension: info.dim,
            pooling: TextEmbedding::get_default_pooling_method(&info.model),
            output: info.output_key.clone(),
            session: Mutex::default(),
        }))
    }

    /// The model whose graph is `file`.
    pub fn local(file: &Path, store: &Store) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Config {
            #[serde(alias = "dim", alias = "d_model")]
            hidden_size: usize,
        }
        let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        let folder =
            file.ancestors().skip(1).take(2).find(|folder| folder.join(TOKENIZER).exists());
        let folder =
            folder.ok_or_else(|| Error::MissingFile { path: file.with_file_name(TOKENIZER) })?;
        let graph = file.strip_prefix(folder).unwrap_or(&file).to_string_lossy();
        let graph_files = ["", "_data", ".data"].map(|suffix| format!("{graph}{suffix}"));
        let graph_files: Vec<_> =
            graph_files.into_iter().filter(|file| folder.join(file).exists()).collect();
        let files = graph_files.iter().map(String::as_str).chain(TOKENIZER_FILES);
        let files: Vec<_> = files.chain(folder.join(POOLING).exists().then_some(POOLING)).collect();
        let source = Source::local(folder, store.identify(folder, &files)?)?;
        let pooling = match source.pooling()? {
            Some(network::Pooling::First) => Pooling::Cls,
            Some(network::Pooling::Mean) | None => Pooling::Mean,
        };
        let dimension = source.json::<Config>(CONFIG)?.hidden_size;
        Ok(Self {
            source,
            graph_files,
            dimension,
            pooling: Some(pooling),
            output: None,
            session: Mutex::default(),
        })
    }

    fn with_session<T>(
        &self,
        work: impl FnOnce(&mut Session) -> Result<T, super::Cause>,
    ) -> Result<T, Error> {
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        let session = match &mut *session {
            Some(session) => session,
            empty => empty.insert(Session::start(self)?),
        };
        work(session).map_err(|source| Error::Run { model: self.identity().into(), source })
    }
}

impl Backend for Onnx {
    fn identity(&self) -> &str {
        &self.source.identity
    }

    fn dimension(&self) -> usize {
        self.dimension
    }

    fn token_ids(&self, text: &str, role: Role, window: Window) -> Result<Vec<u32>, Error> {
        self.with_session(|session| {
            session.token_ids(&self.source.prefixes.apply(role, text), window)
        })
    }

    fn embed(&self, texts: &[&str], role: Role, window: Window) -> Result<Vec<f32>, Error> {
        let texts: Vec<_> =
            texts.iter().map(|text| self.source.prefixes.apply(role, text)).collect();
        self.with_session(|session| {
            let vectors = session.embed(&texts, window)?;
            match vectors.iter().find(|vector| vector.len() != self.dimension) {
                Some(odd) => {
                    Err(format!("its vectors have {} values, not {}", odd.len(), self.dimension)
                        .into())
                }
                None => Ok(vectors.concat()),
            }
        })
    }
}
