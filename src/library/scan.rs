//! Finds skill files without reading them. This runs before every command, so system calls count.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::Xxh3;

use super::sources::Root;
use super::stamp::{FileId, Stamp};
use crate::skill::{
    CODEX_POLICY, Finding, RESOURCE_FOLDERS, Rule, is_private_name, is_skill_file_name,
};

const MAX_DEPTH: usize = 16;
const MAX_FOLDERS: usize = 1_000_000;
/// Fewer folders than this are listed sooner than threads can start.
const PARALLEL_FROM: usize = 128;

/// Markdown files that describe a folder or instruct an agent, in any language (`README.ja.md`).
const NOT_SKILLS: [&str; 8] = [
    "README",
    "CHANGELOG",
    "LICENSE",
    "CONTRIBUTING",
    "CODE_OF_CONDUCT",
    "AGENTS",
    "CLAUDE",
    "GEMINI",
];

/// A file that may be a skill.
#[derive(Debug)]
pub(super) struct Found {
    pub path: PathBuf,
    /// The position of its folder among the sources.
    pub root: usize,
    stamp: Stamp,
    codex_policy: Stamp,
}

/// The skill files of a library at one moment.
#[derive(Debug, Default)]
pub struct Scan {
    /// In a fixed order, each real file once.
    pub(super) files: Vec<Found>,
    pub(super) faults: Vec<(PathBuf, Finding)>,
    /// For each of the sources, the plugin that it belongs to.
    pub(super) plugins: Vec<Option<String>>,
}

impl Scan {
    pub(super) fn of(roots: &[Root], faults: &[(PathBuf, String)]) -> Self {
        let mut scan = Self::default();
        scan.faults.extend(
            faults
                .iter()
                .map(|(path, fault)| (path.clone(), Finding::new(Rule::Unreadable, None, fault))),
        );
        for (position, root) in roots.iter().enumerate() {
            let haul = Walk { root: position, listed: AtomicUsize::new(0) }.run(&root.path);
            scan.files.extend(haul.files);
            scan.faults.extend(haul.faults);
            scan.plugins.push(root.plugin.clone());
        }
        let mut seen = FxHashSet::with_capacity_and_hasher(scan.files.len(), Default::default());
        scan.files.retain(|file| seen.insert(file.stamp.id));
        scan
    }

    /// Adds one file, wherever it lies.
    pub(super) fn add_file(&mut self, file: &Path) -> io::Result<()> {
        let file = std::path::absolute(file)?;
        let folder = file.parent().unwrap_or(&file).canonicalize()?;
        let path = folder.join(file.file_name().unwrap_or_default());
        let stamp = Stamp::new(&path, &fs::metadata(&path)?);
        if !self.files.iter().any(|known| known.stamp.id == stamp.id) {
            let codex_policy = codex_policy(&folder);
            self.files.push(Found { path, root: self.plugins.len(), stamp, codex_policy });
        }
        Ok(())
    }

    /// Whether no file that may be a skill was found.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Changes when any file that loading reads is added, removed, renamed or written.
    pub fn fingerprint(&self) -> u128 {
        let mut hasher = Xxh3::new();
        let mut add = |bytes: &[u8]| {
            hasher.update(&bytes.len().to_le_bytes());
            hasher.update(bytes);
        };
        for file in &self.files {
            add(file.path.as_os_str().as_encoded_bytes());
            add(bytemuck::bytes_of(&[file.stamp, file.codex_policy]));
            add(&file.root.to_le_bytes());
        }
        for (path, fault) in &self.faults {
            add(path.as_os_str().as_encoded_bytes());
            add(fault.message.as_bytes());
        }
        self.plugins.iter().for_each(|plugin| add(plugin.as_deref().unwrap_or("").as_bytes()));
        hasher.digest128()
    }

    /// When the most recently changed of those files changed.
    pub fn last_change(&self) -> Option<SystemTime> {
        let newest = self
            .files
            .iter()
            .map(|file| file.stamp.changed_ns.max(file.codex_policy.changed_ns))
            .max()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(newest.try_into().ok()?))
    }
}

/// A path to visit.
struct Place {
    path: PathBuf,
    depth: usize,
    /// Whether it lies among a skill's own files, where no flat file is a skill.
    in_skill: bool,
}

/// What some folders hold.
#[derive(Default)]
struct Haul {
    files: Vec<Found>,
    faults: Vec<(PathBuf, Finding)>,
    /// Links to folders, not yet followed.
    links: Vec<(Place, FileId)>,
}

impl Haul {
    fn merge(mut self, other: Self) -> Self {
        self.files.extend(other.files);
        self.faults.extend(other.faults);
        self.links.extend(other.links);
        self
    }

    fn fault(&mut self, path: PathBuf, rule: Rule, message: impl Into<String>) {
        self.faults.push((path, Finding::new(rule, None, message)));
    }
}

/// The search of one of the sources.
struct Walk {
    root: usize,
    listed: AtomicUsize,
}

impl Walk {
    /// Real folders come first and links after, so a skill is known by its most direct path.
    fn run(&self, root: &Path) -> Haul {
        let mut haul = Haul::default();
        self.visit(Place { path: root.to_owned(), depth: 0, in_skill: false }, &mut haul);
        if !haul.links.is_empty() {
            // A link to the root or above it is a loop.
            let id =
                |folder| fs::metadata(folder).ok().map(|metadata| Stamp::new(folder, &metadata).id);
            let mut followed: FxHashSet<FileId> = root.ancestors().filter_map(id).collect();
            while !haul.links.is_empty() {
                let links = std::mem::take(&mut haul.links).into_iter();
                let fresh = links.filter_map(|(place, id)| followed.insert(id).then_some(place));
                self.visit_all(fresh.collect(), &mut haul);
            }
        }
        if self.listed.load(Ordering::Relaxed) > MAX_FOLDERS {
            haul = Haul::default();
            let message = format!(
                "it holds more than the limit of {MAX_FOLDERS} folders; name a narrower one"
            );
            haul.fault(root.to_owned(), Rule::Limit, message);
        }
        haul
    }

    fn visit_all(&self, places: Vec<Place>, haul: &mut Haul) {
        if places.len() < PARALLEL_FROM {
            return places.into_iter().for_each(|place| self.visit(place, haul));
        }
        let visit = |mut haul, place| {
            self.visit(place, &mut haul);
            haul
        };
        let found =
            places.into_par_iter().with_min_len(PARALLEL_FROM / 4).fold(Haul::default, visit);
        *haul = std::mem::take(haul).merge(found.reduce(Haul::default, Haul::merge));
    }

    fn visit(&self, place: Place, haul: &mut Haul) {
        if place.depth > MAX_DEPTH {
            let message =
                format!("not scanned: it lies deeper than the depth limit of {MAX_DEPTH} folders");
            return haul.fault(place.path, Rule::Limit, message);
        }
        if self.listed.fetch_add(1, Ordering::Relaxed) >= MAX_FOLDERS {
            return;
        }
        let entries = match list(&place.path) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return,
            Err(error) => {
                return haul.fault(
                    place.path,
                    Rule::Unreadable,
                    format!("cannot be listed: {error}"),
                );
            }
        };
        // Entries are sorted, so SKILL.md comes before its other spellings.
        let own_file = entries.iter().position(|(name, _)| is_skill_file_name(name));
        // A SKILL.md at the top of `skills/` is an overview, and the flat files beside it are skills.
        let is_library = place.depth == 0 && place.path.ends_with("skills");
        let in_skill = place.in_skill || (own_file.is_some() && !is_library);
        let has_agents = entries.iter().any(|(name, _)| name == CODEX_POLICY[0]);

        let mut folders = Vec::new();
        for (position, (name, entry)) in entries.into_iter().enumerate() {
            let is_own = Some(position) == own_file;
            let is_wanted = is_own || (!in_skill && is_flat_skill_name(&name));
            let is_resources = RESOURCE_FOLDERS.iter().any(|folder| name == *folder);
            let Ok(kind) = entry.file_type() else { continue };
            if (kind.is_file() && !is_wanted) || (own_file.is_some() && is_resources) {
                continue;
            }
            let below = Place {
                path: entry.path(),
                depth: place.depth + 1,
                in_skill: in_skill || is_resources,
            };
            if kind.is_dir() && !is_own {
                folders.push(below);
                continue;
            }
            match if kind.is_symlink() { fs::metadata(&below.path) } else { entry.metadata() } {
                Ok(metadata) if metadata.is_dir() && !is_own => {
                    let id = Stamp::new(&below.path, &metadata).id;
                    haul.links.push((below, id));
                }
                Ok(metadata) if is_wanted => haul.files.push(Found {
                    stamp: Stamp::new(&below.path, &metadata),
                    codex_policy: if is_own && has_agents {
                        codex_policy(&place.path)
                    } else {
                        Stamp::default()
                    },
                    path: below.path,
                    root: self.root,
                }),
                Err(error) if kind.is_symlink() && (is_own || !in_skill) => {
                    let target = fs::read_link(&below.path).unwrap_or_default();
                    let message = format!(
                        "broken symlink to {}: {error}; mend or remove it",
                        target.display()
                    );
                    haul.fault(below.path, Rule::Unreadable, message);
                }
                Err(error) if is_wanted && error.kind() != io::ErrorKind::NotFound => {
                    haul.fault(below.path, Rule::Unreadable, format!("cannot be read: {error}"));
                }
                _ => {}
            }
        }
        self.visit_all(folders, haul);
    }
}

/// The entries of a folder that are not private, sorted by name.
fn list(folder: &Path) -> io::Result<Vec<(OsString, DirEntry)>> {
    let named = fs::read_dir(folder)?.map(|entry| entry.map(|entry| (entry.file_name(), entry)));
    let mut entries = named.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|(name, _)| !is_private_name(name));
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

fn is_flat_skill_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    let first = stem.split('.').next().unwrap_or(stem);
    // `changelog.md` may well be a skill, but a readme is none in any letter case.
    extension.eq_ignore_ascii_case("md")
        && !NOT_SKILLS.contains(&first)
        && !first.eq_ignore_ascii_case("readme")
}

fn codex_policy(folder: &Path) -> Stamp {
    let path = folder.join(CODEX_POLICY[0]).join(CODEX_POLICY[1]);
    fs::metadata(&path).map(|metadata| Stamp::new(&path, &metadata)).unwrap_or_default()
}
