//! The user's own git program, so that hooks, signing and LFS work. Whatever ralph needs to know
//! of a repository, it asks git.

mod blobs;
mod commit;
mod exclude;
mod given_branch;
mod held;
mod history;
mod ignored;
mod index;
mod lost_stories;
mod reflog;
mod refs;
mod rehearsal;
mod repair;
mod sandboxed;
mod snapshot;
mod submodules;
mod transfer;
mod trees;
mod untracked;
mod worktrees;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use self::blobs::BlobReader;
pub use self::commit::CommitResult;
pub use self::held::Held;
pub use self::history::LoggedCommit;
pub use self::index::IndexLock;
pub use self::reflog::{AGENT_COMMITTER, Move};
pub use self::refs::PINS;
pub use self::sandboxed::{OWN_BUILD, OWN_VENV};
pub use self::submodules::Submodule;
pub use self::transfer::{Layout, Sender};
pub use self::trees::{Change, Entry, EntryKind, Merged};
use crate::error::{Error, ErrorKind, Result};
use crate::paths::ProjectPaths;
use crate::process::{self, Captured, Ending, Spec};
use crate::sandbox::Sandbox;

/// One checkout of a repository: the user's, or a worktree.
#[derive(Clone)]
pub struct Checkout {
    /// The top of the checkout. Paths in trees are relative to it.
    pub top: PathBuf,
    /// The project's folder: `top`, or one below it.
    pub root: PathBuf,
    /// `root` relative to `top`.
    pub prefix: PathBuf,
    /// This checkout's own part of the git directory.
    pub git_directory: PathBuf,
    /// The branch of a `--worktree` run, which only ever reads this checkout.
    pub given_branch: Option<String>,
    /// The variables for agents, checks and hooks that run here.
    pub env: Vec<(String, OsString)>,
    /// Where those run, if not as the user.
    pub sandbox: Option<Sandbox>,
    pub common_directory: PathBuf,
    hooks: PathBuf,
    /// Files that snapshots do not look at, and that never count as changed.
    left_out: Vec<PathBuf>,
    /// An index of ralph's own, so that nothing done to git's can hide a change.
    snapshot_index: PathBuf,
    /// The patterns that snapshots ignore, beside `.gitignore`.
    excludes: PathBuf,
    is_sparse: bool,
}

impl Checkout {
    pub fn open(root: &Path) -> Result<Self> {
        let places = "rev-parse --path-format=absolute --show-toplevel --git-dir --git-common-dir";
        let found = attempt(&command(root).args(places.split(' ')))?;
        let paths: Vec<PathBuf> = fields(&found.stdout, b'\n').collect();
        let Ok([top, git_directory, common_directory]) = <[PathBuf; 3]>::try_from(paths) else {
            let reason = String::from_utf8_lossy(&found.stderr);
            let reason = reason.trim().trim_start_matches("fatal: ");
            return Err(Error::new(format!("cannot use {}: {reason}", root.display())).hint(
                "ralph works in a git repository, with git 2.31 or later; `git init` makes one",
            ));
        };
        let setting = |kind, key| {
            answer(&crate::sandbox::outside(plain_command(&top)).args(["config", kind, key]))
        };
        let hooks = setting("--path", "core.hooksPath")?.map(|path| top.join(path));
        let is_sparse = setting("--bool", "core.sparseCheckout")?.is_some_and(|set| set == "true");
        if is_sparse {
            ensure_version(&top, 34, "a sparse checkout")?;
        }
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let git = Self {
            prefix: root.strip_prefix(&top).unwrap_or(Path::new("")).to_owned(),
            hooks: hooks.unwrap_or_else(|| common_directory.join("hooks")),
            given_branch: None,
            env: Vec::new(),
            sandbox: None,
            left_out: Vec::new(),
            snapshot_index: git_directory.join("ralph-index"),
            excludes: git_directory.join(exclude::EXCLUDES),
            is_sparse,
            top,
            root,
            git_directory,
            common_directory,
        };
        git.distrust_if_marked();
        Ok(git)
    }

    /// Makes a new repository at `root`.
    pub fn create(root: &Path) -> Result<Self> {
        text(&command(root).args(["init", "--quiet", "--initial-branch=main"]))?;
        Self::open(root)
    }

    pub fn paths(&self) -> ProjectPaths {
        ProjectPaths { top: self.top.clone(), prefix: self.prefix.clone() }
    }

    /// A variable as this checkout's commands get it.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.env.iter().rfind(|(own, _)| own == name);
        own.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(name))
    }

    /// `spec` with this checkout's variables, over which its own win.
    fn with_env(&self, mut spec: Spec) -> Spec {
        let own = self.env.iter().map(|(name, value)| (name.into(), Some(value.clone())));
        spec.env.splice(..0, own);
        spec
    }

    /// The same checkout, with its top as the project's folder.
    pub fn at_top(&self) -> Self {
        Self { root: self.top.clone(), prefix: PathBuf::new(), ..self.clone() }
    }

    /// A git command at the top of the checkout.
    pub fn command<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Spec {
        command(&self.top).args(args)
    }

    /// Runs git and returns what it printed, without the final newline.
    pub fn run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<String> {
        text(&self.command(args))
    }
}

/// Fails if git is older than 2.`minor`, which `what` needs.
fn ensure_version(directory: &Path, minor: u32, what: &str) -> Result<()> {
    let version = text(&command(directory).args(["--version"]))?;
    let found = version.strip_prefix("git version 2.").and_then(|rest| rest.split('.').next());
    if found.and_then(|found| found.parse().ok()).is_some_and(|found: u32| found < minor) {
        return Err(Error::new(format!(
            "{what} needs git 2.{minor} or later, and this is {version}"
        ))
        .hint("install a newer git"));
    }
    Ok(())
}

/// Variables by which a git hook or alias that started ralph would send git to other files.
const REDIRECTING_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS", "GIT_NOGLOB_PATHSPECS"];

fn command(directory: &Path) -> Spec {
    // With `core.ignoreStat`, git would flag each file that it touches, and so hide later edits.
    command_as_configured(directory).args(["-c", "core.ignoreStat=false"])
}

fn command_as_configured(directory: &Path) -> Spec {
    sandboxed::careful(plain_command(directory))
}

fn plain_command(directory: &Path) -> Spec {
    let mut spec = Spec::new("git", directory).env("GIT_TERMINAL_PROMPT", "0");
    spec.env.extend(REDIRECTING_VARIABLES.map(|name| (name.into(), None)));
    spec
}

fn attempt(spec: &Spec) -> Result<Captured> {
    process::output(spec).map_err(cannot_start)
}

fn bytes(spec: &Spec) -> Result<Vec<u8>> {
    let output = attempt(spec)?;
    if output.ending.success() { Ok(output.stdout) } else { Err(failure(spec, &output)) }
}

fn text(spec: &Spec) -> Result<String> {
    bytes(spec).map(|output| line(&output))
}

/// For a command that says "there is none" by exiting with 1.
fn answer(spec: &Spec) -> Result<Option<String>> {
    let output = attempt(spec)?;
    match output.ending {
        Ending::Exited(0) => Ok(Some(line(&output.stdout))),
        Ending::Exited(1) => Ok(None),
        _ => Err(failure(spec, &output)),
    }
}

fn line(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}

/// The paths in git's output.
fn fields(output: &[u8], separator: u8) -> impl Iterator<Item = PathBuf> {
    let fields = output.split(move |&byte| byte == separator).filter(|field| !field.is_empty());
    fields.map(|field| OsStr::from_bytes(field).into())
}

/// Paths as input for git's `-z`.
fn path_list<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Vec<u8> {
    let mut list = Vec::new();
    for path in paths {
        list.extend(path.as_ref().as_os_str().as_bytes());
        list.push(0);
    }
    list
}

fn cannot_start(error: std::io::Error) -> Error {
    let error = Error::new(format!("cannot run git: {error}")).with_kind(ErrorKind::Git);
    error.hint("install git, and put it on PATH")
}

fn failure(spec: &Spec, output: &Captured) -> Error {
    let mut words = spec.args.iter().map(|arg| arg.to_string_lossy());
    let name = words.find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default();
    let reason = crate::text::without_middle(String::from_utf8_lossy(&output.stderr).trim(), 2000);
    let reason = if reason.is_empty() { output.ending.to_string() } else { reason };
    Error::new(format!("git {name} failed: {reason}")).with_kind(ErrorKind::Git)
}
