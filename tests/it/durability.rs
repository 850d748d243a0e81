//! Whatever happens to the index, the next command answers rightly or says what is wrong.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use skillroute::{Options, Router};

use crate::support::{Sandbox, text};

const TOPICS: [&str; 8] = [
    "Bake sourdough bread and feed the starter.",
    "Tune a guitar and replace its strings.",
    "File a yearly income tax return.",
    "Prune roses and water the garden.",
    "Book train tickets for a long trip.",
    "Repair a flat bicycle tyre.",
    "会議の議事録を要約する。",
    "Train a puppy to sit and stay.",
];
const REQUEST: &str = "my bicycle has a flat tyre";
const ROUTE: [&str; 6] = ["route", REQUEST, "--skills", "skills", "--index", "index"];
const ROUTE_FROZEN: [&str; 4] = ["route", REQUEST, "--index", "index"];
const INDEX: [&str; 5] = ["index", "--skills", "skills", "--index", "index"];

/// Five skills that stay as they are, and `moving`, which fits [`REQUEST`] or does not.
fn library(fits: bool) -> Sandbox {
    let sandbox = Sandbox::new();
    for (number, topic) in TOPICS[..5].iter().enumerate() {
        sandbox.skill(&format!("fixed-{number}"), topic, &format!("{topic}\n").repeat(50));
    }
    sandbox.skill("moving", "", "");
    set_moving(&sandbox, fits);
    sandbox
}

/// The two texts of `moving` have the same size.
fn moving_text(fits: bool) -> String {
    format!("---\nname: moving\ndescription: {:40}\n---\n", TOPICS[if fits { 5 } else { 7 }])
}

/// Replaces the file in one step, so that the library is always in one of its two states.
fn set_moving(sandbox: &Sandbox, fits: bool) {
    let draft = sandbox.write("draft", moving_text(fits));
    fs::rename(draft, sandbox.path("skills/moving/SKILL.md")).unwrap();
}

/// What a first build answers, for each state of the library.
fn right_answers() -> [Value; 2] {
    let answers = [false, true].map(|fits| library(fits).json(&ROUTE));
    assert_eq!(answers[1]["candidates"][0]["name"], "moving");
    assert_ne!(answers[0], answers[1]);
    answers
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

fn index_file(sandbox: &Sandbox) -> PathBuf {
    let files = files_under(&sandbox.path("index")).into_iter();
    files.max_by_key(|file| file.metadata().unwrap().len()).unwrap()
}

/// Stops the readers even when the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn killing_the_indexer_never_yields_a_wrong_answer() {
    const KILLS: usize = 40;
    let answers = right_answers();
    let sandbox = library(false);
    sandbox.stdout(&INDEX);
    let files = files_under(&sandbox.path("index")).len();
    set_moving(&sandbox, true);
    let started = Instant::now();
    sandbox.stdout(&INDEX);
    let mut span = started.elapsed();

    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = Stop(&stop);
        for args in [&ROUTE[..], &ROUTE_FROZEN] {
            let (stop, answers, sandbox) = (&stop, &answers, &sandbox);
            scope.spawn(move || {
                while !stop.load(Ordering::Relaxed) {
                    let answer = sandbox.json(args);
                    assert!(answers.contains(&answer), "{args:?} gave {answer}");
                }
            });
        }
        let mut random = fastrand::Rng::with_seed(4);
        let (mut kills, mut fits) = (0, true);
        while kills < KILLS {
            fits = !fits;
            set_moving(&sandbox, fits);
            let mut indexer = sandbox
                .command(&INDEX)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            std::thread::sleep(span.mul_f64(0.3 + 0.7 * random.f64()));
            indexer.kill().unwrap();
            let status = indexer.wait().unwrap();
            assert_ne!(status.code(), Some(2));
            // The span follows the indexer's pace, so that kills keep landing around its commit.
            span = span.mul_f64(if status.success() { 0.8 } else { 1.1 });
            kills += usize::from(!status.success());
            assert_eq!(sandbox.json(&ROUTE), answers[usize::from(fits)], "after {kills} kills");
        }
    });
    set_moving(&sandbox, true);
    sandbox.stdout(&INDEX);
    assert_eq!(sandbox.json(&ROUTE_FROZEN), answers[1]);
    assert_eq!(
        files_under(&sandbox.path("index")).len(),
        files,
        "killed writers leave nothing behind"
    );
}

#[test]
fn a_reader_does_not_wait_for_a_writer() {
    let sandbox = library(false);
    sandbox.stdout(&INDEX);
    let lock = File::open(index_file(&sandbox).with_extension("lock")).unwrap();
    lock.lock().unwrap();
    set_moving(&sandbox, true);
    let answers = right_answers();
    assert_eq!(sandbox.json(&ROUTE), answers[1]);
    assert_eq!(sandbox.json(&ROUTE_FROZEN), answers[0], "only the lock's holder may write");
}

#[test]
fn a_damaged_index_is_rebuilt_or_named() {
    let sandbox = library(true);
    let right = sandbox.json(&ROUTE);
    let file = index_file(&sandbox);
    let whole = fs::read(&file).unwrap();
    let mut damaged = [0, 7, 100, whole.len() / 2, whole.len() - 1]
        .map(|length| whole[..length].to_vec())
        .to_vec();
    damaged.push(b"SQLite format 3\0".repeat(500));
    damaged.push(vec![0; whole.len()]);
    for bytes in damaged {
        fs::write(&file, &bytes).unwrap();
        let message = sandbox.error(&ROUTE_FROZEN);
        let name = file.file_name().unwrap().to_str().unwrap();
        assert!(message.contains(name) && message.contains("skillroute index"), "{message}");
        assert_eq!(sandbox.json(&ROUTE), right, "{} bytes", bytes.len());
        assert_eq!(sandbox.json(&ROUTE_FROZEN), right);
    }
}

#[test]
fn the_index_of_another_library_is_not_believed() {
    let (sandbox, other) = (library(true), library(false));
    let right = sandbox.json(&ROUTE);
    other.stdout(&INDEX);
    fs::copy(index_file(&other), index_file(&sandbox)).unwrap();
    assert_eq!(sandbox.json(&ROUTE), right);
}

#[test]
fn an_edit_that_keeps_size_and_time_is_noticed() {
    let answers = right_answers();
    let sandbox = library(false);
    let path = sandbox.path("skills/moving/SKILL.md");
    let before = path.metadata().unwrap();
    for fits in [false, true, false, true] {
        fs::write(&path, moving_text(fits)).unwrap();
        File::options()
            .write(true)
            .open(&path)
            .unwrap()
            .set_modified(before.modified().unwrap())
            .unwrap();
        assert_eq!(path.metadata().unwrap().len(), before.len());
        assert_eq!(sandbox.json(&ROUTE), answers[usize::from(fits)]);
    }
}

/// A limit on file size fails a write part-way, as a full disk does.
#[test]
#[cfg(unix)]
fn a_full_disk_costs_neither_the_answer_nor_the_old_index() {
    let answers = right_answers();
    let sandbox = library(false);
    sandbox.stdout(&INDEX);
    let files = files_under(&sandbox.path("index"));
    set_moving(&sandbox, true);
    let on_full_disk = |args: &[&str]| {
        let inner = sandbox.command(args);
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", "trap '' XFSZ; ulimit -f 2; exec \"$@\"", "sh"]);
        for (name, value) in inner.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        shell
            .arg(inner.get_program())
            .args(args)
            .arg("--json")
            .current_dir(sandbox.path(""))
            .output()
            .unwrap()
    };

    let indexed = on_full_disk(&INDEX);
    assert_eq!(indexed.status.code(), Some(2));
    assert!(text(&indexed.stderr).contains("cannot save the index"), "{}", text(&indexed.stderr));
    assert_eq!(serde_json::from_slice::<Value>(&on_full_disk(&ROUTE).stdout).unwrap(), answers[1]);
    assert_eq!(sandbox.json(&ROUTE_FROZEN), answers[0]);
    assert_eq!(files_under(&sandbox.path("index")).len(), files.len());
}

#[test]
#[cfg(unix)]
fn a_cache_that_cannot_be_written_does_not_stop_routing() {
    use std::os::unix::fs::PermissionsExt;

    let answers = right_answers();
    let sandbox = library(false);
    sandbox.stdout(&INDEX);
    set_moving(&sandbox, true);
    let set_mode =
        |mode| fs::set_permissions(sandbox.path("index"), PermissionsExt::from_mode(mode));
    set_mode(0o555).unwrap();
    assert_eq!(sandbox.json(&ROUTE), answers[1]);
    set_mode(0o755).unwrap();

    // Permissions do not bind root, but a file where the cache should be stops everyone.
    fs::write(sandbox.home().join(".cache"), "").unwrap();
    let routed = sandbox.run(&["route", REQUEST, "--json"]);
    assert_eq!(serde_json::from_slice::<Value>(&routed.stdout).unwrap(), answers[1]);
    assert!(text(&routed.stderr).contains("cannot save the index"), "{}", text(&routed.stderr));
    assert!(sandbox.error(&["index"]).contains(".cache"));
}

#[test]
fn indexes_of_libraries_that_are_gone_do_not_pile_up() {
    let sandbox = Sandbox::new();
    let counts = [0, 1, 2, 3].map(|number| {
        let folder = format!("library-{number}");
        sandbox.write(format!("{folder}/moving/SKILL.md"), moving_text(true));
        sandbox.stdout(&["index", "--skills", &folder, "--strategy", "bm25"]);
        fs::remove_dir_all(sandbox.path(folder)).unwrap();
        files_under(&sandbox.home().join(".cache")).len()
    });
    assert!(counts[0] > 0);
    assert_eq!(counts, [counts[0]; 4]);
}

#[derive(Clone, Debug)]
enum Change {
    /// Adds a skill, or edits it in place.
    Write {
        slot: usize,
        topic: usize,
        body: usize,
        explicit_only: bool,
    },
    Rename {
        slot: usize,
        to: usize,
    },
    Break {
        slot: usize,
    },
    Delete {
        slot: usize,
    },
}

impl Change {
    fn any() -> impl Strategy<Value = Self> {
        let (slot, topic) = (|| 0..5usize, || 0..TOPICS.len());
        prop_oneof![
            5 => (slot(), topic(), topic(), prop::bool::weighted(0.1)).prop_map(|(slot, topic, body, explicit_only)| Self::Write { slot, topic, body, explicit_only }),
            2 => (slot(), slot()).prop_map(|(slot, to)| Self::Rename { slot, to }),
            1 => slot().prop_map(|slot| Self::Break { slot }),
            2 => slot().prop_map(|slot| Self::Delete { slot }),
        ]
    }

    /// Skills take their names from their places, so a rename changes the name and nothing else.
    fn apply(&self, sandbox: &Sandbox) {
        let path = |slot: usize| {
            sandbox.path(
                [
                    "skills/a.md",
                    "skills/b.md",
                    "skills/a/SKILL.md",
                    "skills/c/SKILL.md",
                    "skills/more/d/SKILL.md",
                ][slot],
            )
        };
        match *self {
            Self::Write { slot, topic, body, explicit_only } => {
                let (topic, body) = (TOPICS[topic], TOPICS[body]);
                sandbox.write(path(slot), format!("---\ndescription: {topic}\ndisable-model-invocation: {explicit_only}\n---\n{body}"));
            }
            Self::Break { slot } => drop(sandbox.write(path(slot), "---\ndescription: Unclosed.")),
            Self::Rename { slot, to } if path(slot).exists() => {
                fs::create_dir_all(path(to).parent().unwrap()).unwrap();
                fs::rename(path(slot), path(to)).unwrap();
            }
            Self::Delete { slot } if path(slot).exists() => fs::remove_file(path(slot)).unwrap(),
            Self::Rename { .. } | Self::Delete { .. } => {}
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(4), failure_persistence: None, max_shrink_iters: 40, ..Default::default() })]

    #[test]
    fn any_history_ends_in_the_decisions_of_a_fresh_build(
        history in prop::collection::vec((Change::any(), prop::bool::weighted(0.7)), 1..14)
    ) {
        let sandbox = Sandbox::new();
        sandbox.skill("fixed", TOPICS[0], "");
        let open = |index: &str| {
            let options = Options { index: Some(sandbox.path(index)), ..Options::with_skills(sandbox.path("skills")) };
            Router::open(&options).unwrap()
        };
        let mut running = open("kept");
        for (change, refresh) in &history {
            change.apply(&sandbox);
            if *refresh && let Some(refreshed) = running.refreshed().unwrap() {
                running = refreshed;
            }
        }
        let state = |router: Router| {
            let decisions: Vec<_> = router.route_batch(&[&TOPICS[..], &[REQUEST, "/a go"]].concat()).into_iter().map(Result::unwrap).collect();
            (decisions, format!("{:?}", router.skills().collect::<Vec<_>>()), router.problems())
        };
        let fresh = state(open("fresh"));
        prop_assert_eq!(&state(open("kept")), &fresh);
        prop_assert_eq!(&state(running.refreshed().unwrap().unwrap_or(running)), &fresh);
    }
}
