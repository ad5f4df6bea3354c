//! Submodules. A tree has only a submodule's commit id, and each worktree has its own clone.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::{Checkout, EntryKind, answer, attempt, command, text};
use crate::error::Result;
use crate::record::{CommitId, TreeId};
use crate::sandbox;

/// A submodule that is checked out.
pub struct Submodule {
    pub path: PathBuf,
    pub git: Checkout,
    /// The git directory that keeps its commits when a worktree is removed: the main checkout's
    /// clone of it or, if there is none, the project's own.
    pub store: PathBuf,
}

impl Checkout {
    pub fn submodules(&self) -> Result<Vec<Submodule>> {
        if !self.top.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let known = sandbox::is_distrusting().then(|| self.known_submodules()).transpose()?;
        let open = |(path, name): (PathBuf, String)| {
            let is_trusted = known.as_ref().is_none_or(|known| known.contains(&path));
            let folder = is_trusted.then(|| self.top.join(&path))?;
            let git = folder.join(".git").exists().then(|| Checkout::open(&folder))?.ok()?;
            let clone = self.common_directory.join("modules").join(name);
            let has_clone = clone.join("objects").is_dir();
            let store = if has_clone { clone } else { self.common_directory.clone() };
            let is_inside = git.top != self.top && git.top.starts_with(&self.top);
            is_inside.then_some(Submodule { path, git, store })
        };
        Ok(self.submodule_names("--file=.gitmodules")?.into_iter().filter_map(open).collect())
    }

    /// Each submodule's name by its path. `source` is the option that gives git a `.gitmodules`.
    fn submodule_names(&self, source: &str) -> Result<BTreeMap<PathBuf, String>> {
        let list = ["config", "-z", source, "--get-regexp", r"^submodule\..*\.path$"];
        let listed = attempt(&self.command(list))?.stdout;
        let parse = |entry: &str| {
            let (key, path) = entry.split_once('\n')?;
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            // A name becomes a folder under `modules`, and must not lead out of that.
            let leaves = |part| matches!(part, Component::ParentDir | Component::RootDir);
            (!Path::new(name).components().any(leaves)).then(|| (path.into(), name.to_owned()))
        };
        Ok(String::from_utf8_lossy(&listed).split('\0').filter_map(parse).collect())
    }

    fn submodule_names_in(&self, tree: &TreeId) -> Result<BTreeMap<PathBuf, String>> {
        self.submodule_names(&format!("--blob={tree}:.gitmodules"))
    }

    /// The git directories that this repository's checkouts keep for the submodule at `path`, with
    /// the main checkout's last. They go by its name, which a move leaves as it is.
    pub fn submodule_repositories(&self, tree: &TreeId, path: &Path) -> Result<Vec<PathBuf>> {
        let Some(name) = self.submodule_names_in(tree)?.remove(path) else { return Ok(Vec::new()) };
        // `git submodule deinit` removes this setting, and leaves the directory.
        if answer(&self.command(["config", &format!("submodule.{name}.url")]))?.is_none() {
            return Ok(Vec::new());
        }
        let all = self.git_directories().into_iter().map(|own| own.join("modules").join(&name));
        Ok(all.filter(|repository| repository.join("objects").is_dir()).collect())
    }

    /// The submodules that `new` still has, though its `.gitmodules` no longer lists them.
    pub fn unlisted_submodules(&self, old: &TreeId, new: &TreeId) -> Result<Vec<PathBuf>> {
        let mut paths: Vec<PathBuf> = self.submodule_names_in(old)?.into_keys().collect();
        if !paths.is_empty() {
            let listed = self.submodule_names_in(new)?;
            let entries = self.entries(new)?;
            paths.retain(|path| {
                !listed.contains_key(path)
                    && entries.get(path).is_some_and(|entry| entry.kind() == EntryKind::Submodule)
            });
        }
        Ok(paths)
    }

    /// Runs `git submodule` for one of the last snapshot's, which git's own index may lack.
    pub fn run_on_submodule(&self, args: &[&str], path: &Path) -> Result<()> {
        let git = self.command_on(&self.snapshot_index, ["--literal-pathspecs", "submodule"]);
        text(&git.args(args).args([Path::new("--"), path])).map(drop)
    }
}

impl Submodule {
    /// Its uncommitted work, if there is any, as a commit on no branch. Also returns a name that
    /// is the same for the same work.
    pub fn uncommitted(&self) -> Result<Option<(String, CommitId)>> {
        let named = |(tree, commit): (TreeId, _)| {
            (format!("refs/ralph/uncommitted-{}", &tree.as_str()[..8]), commit)
        };
        Ok(self.git.commit_of_files()?.map(named))
    }

    /// The commit at `revision` and a name for it, unless a remote has it.
    pub fn unpushed(&self, revision: &str) -> Result<Option<(String, CommitId)>> {
        let ask = self.git.command(["rev-list", "--max-count=1", revision, "--not", "--remotes"]);
        let listed = attempt(&ask)?.stdout;
        let id = String::from_utf8_lossy(&listed).trim().to_owned();
        Ok(id.get(..8).map(|short| (format!("refs/ralph/commit-{short}"), CommitId::new(&id))))
    }

    /// Keeps `commit` under `reference` in the git directory `store`. False if it was there before.
    pub fn keep(&self, store: &Path, reference: &str, commit: &CommitId) -> Result<bool> {
        let there = || command(store).args(["--git-dir=.", "--work-tree=."]);
        if answer(&there().args(["rev-parse", "--quiet", "--verify", reference]))?.is_some() {
            return Ok(false);
        }
        self.git.run(["update-ref", reference, commit.as_str()])?;
        if store != self.git.git_directory {
            let fetch = there().args(FETCH.split(' ')).args([&self.git.git_directory]);
            text(&fetch.args([format!("{reference}:{reference}")]))?;
        }
        Ok(true)
    }

    /// Without `force`, git carries edits along, or else refuses.
    pub fn check_out(&self, commit: &str, force: bool) -> Result<()> {
        for source in [self.store.as_path(), Path::new("origin")] {
            if self.git.resolve(commit)?.is_none() {
                attempt(&self.git.command(FETCH.split(' ')).args([source]).args([commit]))?;
            }
        }
        if let Some((reference, left)) = self.unpushed("HEAD")? {
            self.keep(&self.git.git_directory, &reference, &left)?;
        }
        let care = if force { "--force" } else { "--no-overwrite-ignore" };
        let options = ["checkout", "--quiet", "--detach", "--no-recurse-submodules", care];
        self.git.run(options.into_iter().chain([commit])).map(drop)
    }
}

const FETCH: &str = "-c protocol.file.allow=always fetch --quiet --no-tags --update-shallow \
    --no-recurse-submodules --no-write-fetch-head --no-auto-gc";
