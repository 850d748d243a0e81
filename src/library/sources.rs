//! Which folders make up a library, and in what order.

use std::env;
use std::path::{Path, PathBuf};

use super::{Error, Scan, plugins, trust};
use crate::dirs;

/// Where a project keeps skills, at each level from the current folder up to its root.
const PROJECT_FOLDERS: [&str; 8] = [
    "skills",
    ".agents/skills",
    ".claude/skills",
    ".codex/skills",
    ".gemini/skills",
    ".cursor/skills",
    ".github/skills",
    ".opencode/skills",
];

/// A folder of skills.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Root {
    /// Absolute, with links resolved.
    pub path: PathBuf,
    /// The Claude Code plugin that it belongs to, whose name goes before each skill's.
    pub plugin: Option<String>,
    pub untrusted: bool,
}

/// The repository, or lone folder, in which a command runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    start: PathBuf,
    root: PathBuf,
}

impl Project {
    /// The project that `start` lies in.
    pub fn around(start: &Path) -> Result<Self, Error> {
        let start = real_folder(start)?;
        // A repository of dotfiles does not make everything in the home folder one project.
        let home = dirs::home().ok().and_then(|home| home.canonicalize().ok());
        let mut levels = start.ancestors().take_while(|folder| Some(*folder) != home.as_deref());
        let root = levels.find(|folder| folder.join(".git").exists()).unwrap_or(&start).to_owned();
        Ok(Self { start, root })
    }

    /// The repository's root or, outside a repository, the folder itself.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folders from the start up to the root, nearest first.
    pub fn levels(&self) -> impl Iterator<Item = &Path> {
        self.start.ancestors().take_while(|folder| folder.starts_with(&self.root))
    }
}

/// The user's own folder of skills, which no agent scans.
pub fn user_library() -> Result<PathBuf, dirs::NoHome> {
    Ok(dirs::data()?.join("skills"))
}

/// The folders that make up a library, in order of precedence.
#[derive(Clone, Debug, PartialEq)]
pub struct Sources {
    roots: Vec<Root>,
    /// The root of the project that discovery started in.
    project: Option<PathBuf>,
    /// Folders and lists of folders that should have been readable, each with its fault.
    faults: Vec<(PathBuf, String)>,
}

impl Sources {
    /// Exactly these folders. They count as trusted.
    pub fn named(folders: &[PathBuf]) -> Result<Self, Error> {
        let mut sources = Self { roots: Vec::new(), project: None, faults: Vec::new() };
        for folder in folders {
            sources.push(Root { path: real_folder(folder)?, plugin: None, untrusted: false });
        }
        Ok(sources)
    }

    /// The project's folders from `start` up to the repository root, the user's, then `organisation`.
    pub fn discover(start: &Path, organisation: &[PathBuf]) -> Result<Self, Error> {
        let project = Project::around(start)?;
        let mut sources =
            Self { roots: Vec::new(), project: Some(project.root.clone()), faults: Vec::new() };
        if let Ok(home) = dirs::home() {
            let claude = agent_home("CLAUDE_CONFIG_DIR", home.join(".claude"));
            user_folders(&home, &claude).for_each(|folder| sources.add(&folder, None));
            for (plugin, folder) in plugins::installed(&claude, &project.start, &mut sources.faults)
            {
                sources.add(&folder, Some(plugin));
            }
        }
        for folder in organisation {
            if !folder.exists() {
                sources.faults.push((folder.clone(), "this organisation folder does not exist; mend `organisation` in skillroute.toml".into()));
            }
            sources.add(folder, None);
        }
        sources.add(Path::new("/etc/codex/skills"), None);

        // Added last and then moved first, so that in the home folder the user's own stay the user's.
        let own = sources.roots.len();
        for level in project.levels() {
            PROJECT_FOLDERS.iter().for_each(|folder| sources.add(&level.join(folder), None));
        }
        if sources.roots.len() > own && !trust::is_trusted(&project.root) {
            sources.roots[own..].iter_mut().for_each(|root| root.untrusted = true);
        }
        sources.roots.rotate_left(own);
        Ok(sources)
    }

    /// Adds a folder that need not exist.
    fn add(&mut self, folder: &Path, plugin: Option<String>) {
        if folder.is_dir()
            && let Ok(path) = folder.canonicalize()
        {
            self.push(Root { path, plugin, untrusted: false });
        }
    }

    fn push(&mut self, root: Root) {
        if !self.roots.iter().any(|known| known.path == root.path) {
            self.roots.push(root);
        }
    }

    /// The project whose skills are among the sources without the user's trust.
    pub fn untrusted_project(&self) -> Option<&Path> {
        self.project.as_deref().filter(|_| self.roots.iter().any(|root| root.untrusted))
    }

    /// The sources less those of an untrusted project.
    pub fn trusted(&self) -> Self {
        let mut sources = self.clone();
        sources.roots.retain(|root| !root.untrusted);
        sources
    }

    /// The sources that [`trusted`](Self::trusted) leaves out.
    pub fn withheld(&self) -> Self {
        let mut sources = Self { faults: Vec::new(), ..self.clone() };
        sources.roots.retain(|root| root.untrusted);
        sources
    }

    /// The folders that exist, absolute, in order of precedence.
    pub fn folders(&self) -> Vec<&Path> {
        self.roots.iter().map(|root| root.path.as_path()).collect()
    }

    /// Where files about the library belong: its first folder that is not a plugin's.
    pub fn first_folder(&self) -> Option<&Path> {
        self.roots.iter().find(|root| root.plugin.is_none()).map(|root| root.path.as_path())
    }

    /// Finds the skill files without reading them.
    pub fn scan(&self) -> Scan {
        Scan::of(&self.roots, &self.faults)
    }
}

fn real_folder(folder: &Path) -> Result<PathBuf, Error> {
    let path = folder
        .canonicalize()
        .map_err(|source| Error::Folder { path: folder.to_owned(), source })?;
    if path.is_dir() { Ok(path) } else { Err(Error::NotAFolder(folder.to_owned())) }
}

fn agent_home(variable: &str, default: PathBuf) -> PathBuf {
    env::var_os(variable).filter(|folder| !folder.is_empty()).map_or(default, PathBuf::from)
}

fn user_folders(home: &Path, claude: &Path) -> impl Iterator<Item = PathBuf> {
    let agents = [
        home.join(".agents"),
        claude.to_owned(),
        agent_home("CODEX_HOME", home.join(".codex")),
        home.join(".gemini"),
        home.join(".cursor"),
        home.join(".copilot"),
        agent_home("XDG_CONFIG_HOME", home.join(".config")).join("opencode"),
    ];
    agents.into_iter().map(|folder| folder.join("skills")).chain(user_library())
}
