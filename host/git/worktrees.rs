//! More checkouts of the same repository.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Checkout, cannot_start, failure};
use crate::error::{Context, Result};
use crate::files;
use crate::process::{self, CancelToken};
use crate::record::CommitId;

impl Checkout {
    /// The top of each of the repository's checkouts, and the ref of the branch that it is on.
    pub(super) fn checkouts(&self) -> Result<Vec<(PathBuf, Option<String>)>> {
        let checkout = |entry: &str| {
            let value = |key: &str| entry.lines().find_map(|line| line.strip_prefix(key));
            Some((value("worktree ")?.into(), value("branch ").map(str::to_owned)))
        };
        let listed = self.run(["worktree", "list", "--porcelain"])?;
        Ok(listed.split("\n\n").filter_map(checkout).collect())
    }

    /// The repository's other checkouts whose top is `wanted`.
    pub fn other_worktrees(&self, wanted: impl Fn(&Path) -> bool) -> Result<Vec<Checkout>> {
        let tops = self.checkouts()?.into_iter().map(|(top, _)| top);
        let others = tops.filter(|top| *top != self.top && wanted(top));
        let others = others.filter(|top| top.join(".git").is_file());
        Ok(others.filter_map(|top| Checkout::open(&top).ok()).collect())
    }

    /// The worktree at `top`, if there is a whole one of this repository. It has the same project
    /// folder, hooks and exclusions as this checkout.
    pub fn open_worktree(&self, top: &Path) -> Option<Checkout> {
        let found = top.join(".git").is_file().then(|| self.worktree_at(top))?.ok()?;
        // Git writes the index last, so a worktree without one was cut short.
        let is_whole = found.git_directory.join("index").exists();
        (is_whole && found.common_directory == self.common_directory).then_some(found)
    }

    /// Makes a worktree at `top`, detached at `commit`, in place of whatever is there.
    pub fn add_worktree(&self, top: &Path, commit: &CommitId) -> Result<Checkout> {
        // Git fails if it meets a worktree that is still being added.
        static ADDING: Mutex<()> = Mutex::new(());
        let _alone = ADDING.lock();
        files::remove(top)?;
        let add = "-c submodule.recurse=false worktree add --quiet --force --force --detach";
        // git-crypt looks for its keys in each checkout's own git directory, and fails without them.
        let keys = Some(self.git_directory.join("git-crypt")).filter(|keys| keys.is_dir());
        let add = self.command(add.split(' ')).args(keys.is_some().then_some("--no-checkout"));
        let add = add.args([top.as_os_str(), commit.as_ref()]);
        // It starts a second git and a hook, which must not outlive ralph.
        let output = process::capture(&add, &CancelToken::default(), 4000).map_err(cannot_start)?;
        if !output.ending.success() {
            return Err(failure(&add, &output));
        }
        let made = self.worktree_at(top)?;
        if let Some(keys) = keys {
            let linked = std::os::unix::fs::symlink(&keys, made.git_directory.join("git-crypt"));
            linked.context(|| format!("cannot link to {}", keys.display()))?;
            made.run(["reset", "--quiet", "--hard", "--no-recurse-submodules"])?;
        }
        made.reset_snapshot_index()?;
        Ok(made)
    }

    fn worktree_at(&self, top: &Path) -> Result<Checkout> {
        let root = top.join(&self.prefix);
        std::fs::create_dir_all(&root).context(|| format!("cannot create {}", root.display()))?;
        Ok(Checkout {
            hooks: self.hooks.clone(),
            sandbox: self.sandbox.clone(),
            excludes: self.excludes.clone(),
            left_out: self.left_out.clone(),
            ..Checkout::open(&root)?
        })
    }

    /// Connects the worktree that holds `path` again, if the project's folder has been moved.
    pub fn reconnect_worktree(&self, path: &Path) {
        let top = path.ancestors().find(|folder| folder.join(".git").is_file());
        // One that works belongs to the project of which this is a copy.
        if let Some(top) = top.filter(|top| Checkout::open(top).is_err()) {
            let _ = super::text(&self.command(["worktree", "repair"]).args([top]));
        }
    }

    /// The git directory of every checkout of this repository.
    pub fn git_directories(&self) -> Vec<PathBuf> {
        let linked = std::fs::read_dir(self.common_directory.join("worktrees"));
        let linked = linked.into_iter().flatten().flatten().map(|entry| entry.path());
        linked.chain([self.common_directory.clone()]).collect()
    }

    /// Git forgets a worktree that it could not remove once its folder is gone.
    pub fn remove_worktree(&self, top: &Path) {
        let _ = super::text(&self.command(["worktree", "remove", "--force"]).args([top]));
    }
}
