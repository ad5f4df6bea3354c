//! The user's own git binary, so that hooks, signing and LFS work.

mod commit;
mod deflation;
mod disregard;
mod long_files;
mod objects;
mod overlooked;
mod repair;
mod settings;
mod snapshot;
mod trees;
mod worktrees;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

pub use self::commit::Committed;
pub use self::objects::Node;
pub use self::trees::{Difference, Merged};
use crate::error::{Error, Result};
use crate::process::{self, Captured, Spec};

/// The id of a commit, a tree or a blob.
pub type Oid = String;

/// Where HEAD points. No branch means detached; no commit means that the branch has none yet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub branch: Option<String>,
    pub commit: Option<Oid>,
}

impl std::fmt::Display for Head {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.branch.as_deref().unwrap_or("a detached HEAD"))
    }
}

/// One checkout of a repository.
pub struct Worktree {
    /// The top of the checkout. Paths in trees are relative to it.
    pub top: PathBuf,
    /// The project's folder: `top`, or one below it.
    pub root: PathBuf,
    /// `root` relative to `top`.
    pub prefix: PathBuf,
    /// This checkout's own part of the git directory.
    pub git_directory: PathBuf,
    common_directory: PathBuf,
    hooks: PathBuf,
    objects: PathBuf,
    /// Files that snapshots leave as their base has them, relative to `top`.
    left_out: Vec<PathBuf>,
    /// An index of ralph's own, so that nothing done to git's can hide a change.
    index: PathBuf,
    /// The tree that `index` holds, while that is known.
    indexed: Mutex<Option<Oid>>,
    /// See `disregard`.
    excludes: PathBuf,
    /// The nested repositories that the last snapshot could not record, for want of a commit.
    unrecorded: Mutex<Vec<PathBuf>>,
    settings: OnceLock<Vec<(String, String)>>,
    /// The last version of each file in `long_files`.
    deflations: Mutex<HashMap<PathBuf, deflation::Deflation>>,
    known: Mutex<HashMap<(String, u64), objects::Object>>,
    reader: Mutex<Option<process::Coprocess>>,
}

impl Worktree {
    pub fn open(root: &Path) -> Result<Self> {
        let places = "rev-parse --path-format=absolute --show-toplevel --git-dir \
            --git-common-dir --git-path hooks --git-path objects";
        let found = attempt(&command(root).args(places.split_whitespace()))?;
        let lines = found.stdout.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let paths: Vec<PathBuf> = lines.map(|line| OsStr::from_bytes(line).into()).collect();
        let Ok([top, git_directory, common_directory, hooks, objects]) =
            <[PathBuf; 5]>::try_from(paths)
        else {
            let reason = String::from_utf8_lossy(&found.stderr);
            let message = format!("cannot use {}: {}", root.display(), reason.trim());
            return Err(Error::new(message.replace("fatal: ", "")).hint(
                "ralph works in a git repository, with git 2.31 or later; `git init` makes one",
            ));
        };
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        Ok(Self {
            prefix: root.strip_prefix(&top).unwrap_or(Path::new("")).to_owned(),
            index: git_directory.join("ralph-index"),
            excludes: git_directory.join(disregard::EXCLUDES),
            unrecorded: Mutex::default(),
            top,
            root,
            git_directory,
            common_directory,
            hooks,
            objects,
            left_out: Vec::new(),
            indexed: Mutex::new(None),
            settings: OnceLock::new(),
            deflations: Mutex::default(),
            known: Mutex::default(),
            reader: Mutex::new(None),
        })
    }

    /// For a checkout that stands in for `main`: it disregards the same files and has its hooks,
    /// which may live in an ignored folder.
    pub fn in_place_of(self, main: &Self) -> Self {
        Self { excludes: main.excludes.clone(), hooks: main.hooks.clone(), ..self }
    }

    /// Makes a new repository at `root`.
    pub fn create(root: &Path) -> Result<Self> {
        text(&command(root).args(["init", "--quiet", "--initial-branch=main"]))?;
        Self::open(root)
    }

    /// A git command at the top of the checkout.
    pub fn command<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Spec {
        command(&self.top).args(args.into_iter().map(|arg| arg.as_ref().to_owned()))
    }

    /// Runs git and returns what it printed, without the final newline.
    pub fn run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<String> {
        text(&self.command(args))
    }

    pub fn head(&self) -> Result<Head> {
        // Reading the file spares a process. With reftables it holds only a placeholder.
        let file = std::fs::read_to_string(self.git_directory.join("HEAD")).unwrap_or_default();
        let name = match file.trim_end().strip_prefix("ref: ") {
            Some("refs/heads/.invalid") => self.run(["symbolic-ref", "--quiet", "HEAD"]).ok(),
            name => name.map(str::to_owned),
        };
        let loose = name
            .as_ref()
            .and_then(|name| std::fs::read_to_string(self.common_directory.join(name)).ok());
        let loose = loose.map(|id| id.trim_end().to_owned()).filter(|id| objects::is_id(id));
        let branch = name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned()));
        Ok(Head { branch, commit: loose.map_or_else(|| self.resolve("HEAD"), |id| Ok(Some(id)))? })
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<Oid>> {
        self.resolve(&format!("refs/heads/{branch}"))
    }

    /// The commit that `switch` would check out, if the branch is not new.
    pub fn destination(&self, branch: &str) -> Result<Option<Oid>> {
        let tip =
            self.branch_tip(branch)?.or(self.resolve(&format!("refs/remotes/origin/{branch}"))?);
        let head = self.resolve("HEAD")?;
        let is_behind = |tip: &Oid| {
            head.as_ref().is_some_and(|head| self.merge_base(tip, head).as_ref() == Some(tip))
        };
        Ok(tip.filter(|tip| !is_behind(tip)))
    }

    /// Checks a branch out, making it at HEAD unless it or origin's has commits that HEAD lacks.
    pub fn switch(&self, branch: &str) -> Result<()> {
        let flag = if self.destination(branch)?.is_some() { "--guess" } else { "--force-create" };
        self.run(["switch", "--quiet", flag, branch]).map(drop).map_err(|error| {
            error.hint(format!("switch to {branch} yourself, or change `branchName` in the plan"))
        })
    }

    /// The newest commit that both have in their history.
    pub fn merge_base(&self, one: &str, other: &str) -> Option<Oid> {
        self.run(["merge-base", one, other]).ok()
    }

    /// Keeps paths out of `git status` and of snapshots, without touching `.gitignore`.
    pub fn exclude(&self, patterns: &[String]) -> Result<()> {
        let path = self.common_directory.join("info/exclude");
        let mut contents = crate::files::read_optional(&path)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&contents).into_owned();
        let missing = patterns.iter().filter(|&pattern| !text.lines().any(|line| line == pattern));
        let added: String = missing.map(|pattern| format!("{pattern}\n")).collect();
        if added.is_empty() {
            return Ok(());
        }
        contents.extend(if text.is_empty() || text.ends_with('\n') { "" } else { "\n" }.bytes());
        contents.extend(added.bytes());
        crate::files::write_atomically(&path, &contents)
    }
}

/// Variables by which a git hook or alias that started ralph would send git to other files.
const REDIRECTING_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS", "GIT_NOGLOB_PATHSPECS"];

fn command(directory: &Path) -> Spec {
    command_as_configured(directory).args(overlooked::NO_FLAGGING)
}

fn command_as_configured(directory: &Path) -> Spec {
    let mut spec = Spec::new("git", directory).env("GIT_TERMINAL_PROMPT", "0");
    spec.env.extend(REDIRECTING_VARIABLES.map(|name| (name.into(), None)));
    spec
}

fn attempt(spec: &Spec) -> Result<Captured> {
    process::output(spec).map_err(cannot_start)
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::new(format!("cannot run git: {error}")).hint("install git, and put it on PATH")
}

fn bytes(spec: &Spec) -> Result<Vec<u8>> {
    let output = attempt(spec)?;
    if output.ending.success() { Ok(output.stdout) } else { Err(failure(spec, &output)) }
}

fn text(spec: &Spec) -> Result<String> {
    Ok(String::from_utf8_lossy(&bytes(spec)?).trim_end_matches('\n').to_owned())
}

fn failure(spec: &Spec, output: &Captured) -> Error {
    let mut words = spec.args.iter().map(|arg| arg.to_string_lossy());
    let name = words.find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default();
    let reason = crate::text::without_middle(String::from_utf8_lossy(&output.stderr).trim(), 2000);
    let reason = if reason.is_empty() { output.ending.to_string() } else { reason };
    Error::new(format!("git {name} failed: {reason}"))
}
