//! A library of a given size, with its index and requests. Only this copy is ever edited.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use skillroute::library::Sources;
use skillroute::{Skill, cases, dirs};

use crate::Args;

pub const KINDS: [&str; 3] = ["short", "Japanese", "2,000 words"];
/// Requests that are sent one by one.
const SAMPLE: usize = 300;

pub struct Fixture {
    pub folder: PathBuf,
    binary: PathBuf,
    pub size: usize,
    /// Every request of the data that expects a skill.
    pub labelled: Vec<String>,
}

/// The folder of skills and the case file.
fn data(args: &Args) -> [PathBuf; 2] {
    let starter = ["skills", "examples/starter-cases.jsonl"]
        .map(|part| Path::new(env!("CARGO_MANIFEST_DIR")).join(part));
    args.data.as_ref().map_or(starter, |data| ["skills", "cases.jsonl"].map(|part| data.join(part)))
}

fn folder(args: &Args, size: &str) -> Result<PathBuf> {
    let origin = format!("{:?} {:?}", data(args), args.fill.as_ref().filter(|_| size != "own"));
    let origin = xxhash_rust::xxh3::xxh3_64(origin.as_bytes());
    Ok(std::path::absolute(args.keep.join(format!("{origin:016x}-{size}")))?)
}

/// This benchmark again, with the same options, to do one task.
pub fn child(task: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).arg("--child").args(task);
    Ok(command)
}

impl Fixture {
    pub fn prepare(args: &Args, size: &str) -> Result<Self> {
        ensure!(
            child(&["make", size])?.status()?.success(),
            "cannot make a library of size {size}"
        );
        Self::open(args, &folder(args, size)?)
    }

    pub fn open(args: &Args, folder: &Path) -> Result<Self> {
        let mut cases = cases::read(&data(args)[1])?;
        cases.retain(|case| case.expected.as_ref().is_some_and(|skills| !skills.is_empty()));
        ensure!(!cases.is_empty(), "no case expects a skill");
        let labelled = cases.into_iter().map(|case| case.query).collect();
        let size = fs::read_to_string(folder.join("size"))?.parse()?;
        let binary = args.binary.canonicalize()?;
        let fixture = Self { folder: folder.into(), binary, size, labelled };
        let log: String =
            fixture.labelled.iter().map(|query| format!("{}\n", json!({"query": query}))).collect();
        fs::write(folder.join("log.jsonl"), log)?;
        Ok(fixture)
    }

    /// Requests of one of the [`KINDS`]. A long one is a paste with the request at its end.
    pub fn requests(&self, kind: &str) -> Vec<String> {
        let has_kana = |text: &&String| text.contains(|c| matches!(c, 'ぁ'..='ヶ'));
        let all = self.labelled.iter();
        let pasted = |(at, request)| {
            let words = all.clone().cycle().skip(at * 100).flat_map(|text| text.split(' '));
            format!("{}\n\n{request}", words.take(2000).collect::<Vec<_>>().join(" "))
        };
        match kind {
            "short" => all.take(SAMPLE).cloned().collect(),
            "Japanese" => all.filter(has_kana).take(SAMPLE).cloned().collect(),
            _ => all.clone().take(20).enumerate().map(pasted).collect(),
        }
    }

    /// The binary on the frozen index, apart from the user's settings.
    pub fn frozen(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .args(args)
            .args(["--index", "index"])
            .current_dir(&self.folder)
            .stdout(Stdio::null());
        command.envs(dirs::models().map(|models| ("SKILLROUTE_MODEL_CACHE", models)));
        command.envs(
            ["XDG_CACHE_HOME", "XDG_CONFIG_HOME"].map(|name| (name, self.folder.join("home"))),
        );
        command
    }

    /// The binary on the library, with the freshness check.
    pub fn command(&self, args: &[&str]) -> Command {
        self.frozen(&[args, &["--skills", "skills"]].concat())
    }

    /// Runs `work`, which may change one skill's description at will, and then undoes that.
    pub fn editing<T>(&self, work: impl FnOnce(&(dyn Fn() + Sync)) -> Result<T>) -> Result<T> {
        let mut entries = fs::read_dir(self.folder.join("skills"))?.flatten();
        let file = entries
            .find(|entry| entry.path().is_dir())
            .context("no skills")?
            .path()
            .join("SKILL.md");
        let (original, (skill, _)) = (fs::read(&file)?, Skill::load(&file)?);
        let result = work(&|| {
            let description = format!("Edit {}. {}", fastrand::u32(..), skill.description);
            fs::write(&file, text(&skill.name, &description, &skill.body)).unwrap();
        });
        fs::write(&file, original)?;
        result
    }
}

fn text(name: &str, description: &str, body: &str) -> String {
    format!("---\nname: {}\ndescription: {}\n---\n{body}", json!(name), json!(description))
}

/// Fetches the model, and writes the library and the cases that fit it, unless they are there.
pub fn make(args: &Args, size: &str) -> Result<()> {
    let model =
        std::env::var("SKILLROUTE_MODEL").unwrap_or(skillroute::encoder::DEFAULT_MODEL.into());
    skillroute::encoder::Encoder::open(&model, &Default::default())?;
    let (folder, [own, case_file]) = (folder(args, size)?, data(args));
    if folder.join("size").exists() {
        return Ok(());
    }
    let load = |folder: &PathBuf| {
        Sources::named(std::slice::from_ref(folder)).map(|from| from.scan().load().skills)
    };
    let mut skills = load(&own)?;
    let size = if size == "own" {
        skills.len()
    } else {
        size.parse().context("a size is a number or `own`")?
    };
    skills.extend(
        args.fill
            .iter()
            .filter(|_| size > skills.len())
            .map(load)
            .next()
            .transpose()?
            .unwrap_or_default(),
    );
    let mut names = HashSet::new();
    skills.retain(|skill| {
        names.len() < size && !skill.name.contains(['/', '.']) && names.insert(skill.name.clone())
    });
    ensure!(!skills.is_empty(), "{} has no skills", own.display());

    let mut random = fastrand::Rng::with_seed(1);
    for (number, skill) in skills.iter().cycle().take(size).enumerate() {
        let (name, content) = if number < skills.len() {
            (skill.name.clone(), fs::read(&skill.path)?)
        } else {
            let (name, donor) =
                (format!("{}-v{number}", skill.name), &skills[random.usize(..skills.len())]);
            let description = vary(&skill.description, &donor.description, &mut random);
            let content = text(&name, &description, &vary(&skill.body, &donor.body, &mut random));
            (name, content.into())
        };
        fs::create_dir_all(folder.join("skills").join(&name))?;
        fs::write(folder.join("skills").join(name).join("SKILL.md"), content)?;
    }
    let mut cases = cases::read(&case_file)?;
    cases.retain(|case| {
        case.expected.as_ref().is_some_and(|skills| skills.iter().all(|name| names.contains(name)))
    });
    let line = |case: &cases::Case| {
        format!("{}\n", json!({"query": case.query, "expected": case.expected}))
    };
    fs::write(folder.join("cases.jsonl"), cases.iter().map(line).collect::<String>())?;
    Ok(fs::write(folder.join("size"), size.to_string())?)
}

/// `text` with a third of its words swapped for words of `donor`.
fn vary(text: &str, donor: &str, random: &mut fastrand::Rng) -> String {
    const ENDS: [char; 4] = [' ', '\n', '、', '。'];
    let spare: Vec<&str> = donor.split_inclusive(ENDS).collect();
    let swap =
        |word| random.choice(&spare).filter(|_| random.u8(..3) == 0).map_or(word, |spare| *spare);
    text.split_inclusive(ENDS).map(swap).collect()
}
