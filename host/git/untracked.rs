//! What is in a checkout and not in git, and so in no worktree.

use std::path::PathBuf;

use super::{Checkout, bytes, command, fields};
use crate::error::{Context, Result};
use crate::record::{CommitId, TreeId};

impl Checkout {
    /// Ignored or not, and a whole folder as one path. `pattern` is a pathspec from the project's
    /// folder; without one, the whole checkout is listed.
    pub fn untracked(&self, pattern: Option<&str>) -> Result<Vec<PathBuf>> {
        let list = ["ls-files", "-z", "--others", "--directory", "--full-name", "--"];
        let listed = bytes(&command(&self.root).args(list).args([pattern.unwrap_or(":/")]))?;
        Ok(fields(&listed, 0).map(|path| path.components().collect()).collect())
    }

    /// The same, with each file of a folder by itself.
    pub fn untracked_files(&self, patterns: &[String]) -> Result<Vec<PathBuf>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let list = ["ls-files", "-z", "--others", "--full-name", "--"];
        Ok(fields(&bytes(&command(&self.root).args(list).args(patterns))?, 0).collect())
    }

    /// The files of another checkout than ralph's own, if they differ from its HEAD, and a commit of
    /// them that is on no branch.
    pub fn commit_of_files(&self) -> Result<Option<(TreeId, CommitId)>> {
        if self.run(["--no-optional-locks", "status", "--porcelain", "-unormal"])?.is_empty() {
            return Ok(None);
        }
        let folder = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        let git = self.clone().with_index(folder.path().join("index"));
        git.reset_snapshot_index()?;
        let tree = git.snapshot(&git.head_tree()?)?;
        let commit = git.loose_commit(&tree, git.resolve("HEAD")?.as_ref(), "uncommitted work")?;
        Ok(Some((tree, commit)))
    }

    /// The changed files, and the new ones that git does not ignore.
    pub fn changed_and_new_files(&self) -> Result<Vec<PathBuf>> {
        Ok([self.changed_files()?, self.committable(self.untracked(None)?)?].concat())
    }

    /// The tracked files with changes that are not committed. The index is not written.
    pub fn changed_files(&self) -> Result<Vec<PathBuf>> {
        let status =
            "--no-optional-locks status --porcelain -z --no-renames -uno --ignore-submodules";
        let listed = bytes(&self.command(status.split(' ')))?;
        let names = listed.split(|&byte| byte == 0).filter_map(|entry| entry.get("XY ".len()..));
        Ok(names.flat_map(|name| fields(name, 0)).collect())
    }
}
