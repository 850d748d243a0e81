//! Answers one prompt event within a deadline, and leaves slow work to a background process.

use std::fs::{self, File, TryLockError};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use skillroute::library::trust;
use skillroute::router::MAX_REQUEST_BYTES;
use skillroute::serve::hook::{Conversation, DEADLINE, Event, Host, Reply};
use skillroute::{Options, Router, Strategy, dirs};

use crate::cli::common::{Audience, Common};
use crate::cli::output;
use crate::cli::serve::without_llm;

/// How long a finished answer waits for the scan of a large library.
const SCAN_PATIENCE: Duration = Duration::from_millis(50);

/// What the working threads tell the one that keeps the deadline.
enum News {
    /// This project's library is in use. It gets prepared unless it proves [`News::Fresh`].
    Opening(PathBuf),
    Fresh,
    Answer(Reply, Option<Conversation>),
    Failed(anyhow::Error),
}

/// Never fails: an error goes to stderr, and the prompt goes on as it is.
pub fn answer(host: Option<Host>, patience: Duration, common: &Common) {
    if io::stdin().is_terminal() {
        return output::note(
            "hook reads an agent's event from stdin; see `skillroute hook install`",
        );
    }
    let mut deadline = Instant::now() + patience;
    let (sender, news) = mpsc::channel();
    let common = common.clone();
    let worker = thread::Builder::new().spawn(move || {
        if let Err(error) = work(host, &common, &sender) {
            let _ = sender.send(News::Failed(error));
        }
    });
    warn(worker.map(drop).context("cannot start a thread"));
    let (mut unprepared, mut answered) = (None, false);
    while !answered || unprepared.is_some() {
        match news.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(News::Opening(project)) => unprepared = Some(project),
            Ok(News::Fresh) => unprepared = None,
            Ok(News::Answer(reply, conversation)) => {
                warn(deliver(reply, conversation));
                answered = true;
                deadline = deadline.min(Instant::now() + SCAN_PATIENCE);
            }
            Ok(News::Failed(error)) => warn(Err(error)),
            Err(RecvTimeoutError::Timeout) if !answered => {
                output::note(format_args!("hook: no answer within {patience:?}; nothing added"));
                break;
            }
            Err(_) => break,
        }
    }
    if let Some(project) = unprepared {
        warn(prepare_in_background(&project).context("cannot start indexing in the background"));
    }
}

fn warn(result: anyhow::Result<()>) {
    if let Err(error) = result {
        output::note(format_args!("hook: {error:#}"));
    }
}

fn work(host: Option<Host>, common: &Common, news: &Sender<News>) -> anyhow::Result<()> {
    let mut json = Vec::new();
    io::stdin().take(MAX_REQUEST_BYTES as u64).read_to_end(&mut json)?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let mut event = Event::parse(&json).context("stdin is not a hook event of at most 16 MiB")?;
    event.sender = host;
    let conversation = event.conversation().map(Conversation::new).transpose()?;
    if let Some(conversation) = conversation.as_ref().filter(|_| event.is_compaction()) {
        conversation.forget();
    }
    let Some(request) = event.request() else { return Ok(()) };
    let project = event.cwd.clone().filter(|cwd| cwd.is_dir()).unwrap_or_else(|| ".".into());
    let options = without_llm(common.settings_in(&project, Audience::Model)?).options;
    let sources = (!options.is_frozen()).then(|| options.sources()).transpose()?;

    let _ = news.send(News::Opening(project));
    let router = open_now(options, news)?;
    let given = conversation.as_ref().map(Conversation::given).unwrap_or_default();
    let mut reply = Reply::new(&router, &router.route(request)?, &event, &given);
    reply.notice =
        sources.as_ref().and_then(trust::notice_once).map(|notice| format!("skillroute: {notice}"));
    let _ = news.send(News::Answer(reply, conversation));
    Ok(())
}

/// The index as it is on disk, checked for freshness meanwhile; or else word search, which needs no model.
fn open_now(options: Options, news: &Sender<News>) -> anyhow::Result<Router> {
    let ready = Router::open_if_ready(&options).unwrap_or_else(|error| {
        let _ = news.send(News::Failed(error.into()));
        None
    });
    let Some(router) = ready else {
        let strategy =
            if options.strategy.needs_model() { Strategy::Bm25 } else { options.strategy };
        return Ok(Router::open(&Options { strategy, ..options })?);
    };
    let (checked, news) = (router.clone(), news.clone());
    thread::Builder::new().spawn(move || {
        if checked.is_stale().is_ok_and(|stale| !stale) {
            let _ = news.send(News::Fresh);
        }
    })?;
    Ok(router)
}

/// Only what was really printed counts as given.
fn deliver(reply: Reply, conversation: Option<Conversation>) -> anyhow::Result<()> {
    if reply.is_empty() {
        return Ok(());
    }
    output::json(&reply.to_json())?;
    let recorded = conversation.map_or(Ok(()), |conversation| conversation.record(&reply.skills));
    recorded.context("cannot remember this conversation's skills in the cache folder")
}

/// Reads the event to its end, so that the host does not write to a closed pipe.
pub fn discard_event() {
    if io::stdin().is_terminal() {
        return;
    }
    let (done, finished) = mpsc::channel();
    let _ = thread::Builder::new()
        .spawn(move || done.send(io::copy(&mut io::stdin(), &mut io::sink())));
    let _ = finished.recv_timeout(DEADLINE);
}

/// Runs this command line again with `--prepare`, apart from the host, which waits for open pipes.
fn prepare_in_background(project: &Path) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).arg("--prepare").arg(std::path::absolute(project)?);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.spawn().map(drop)
}

/// Fetches the model and refreshes the index, unless another hook is at that already.
pub fn prepare(project: &Path, common: &Common) -> anyhow::Result<()> {
    let cache = dirs::cache()?;
    // With a read-only cache there is no lock, but `--index` may still name a place to write.
    let lock = fs::create_dir_all(&cache).and_then(|()| File::create(cache.join("hook.lock")));
    if let Ok(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
        return Ok(());
    }
    #[cfg(unix)]
    let _ = rustix::process::nice(10);
    Router::open(&without_llm(common.settings_in(project, Audience::Model)?).options)?;
    Ok(())
}
