//! The files that git ignores, and those that a change to a `.gitignore` makes it ignore.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Checkout, bytes, fields};
use crate::error::{Context, Result};
use crate::files;
use crate::record::TreeId;

const RULES: &str = ".gitignore";

impl Checkout {
    /// What the last snapshot lacks because git or ralph ignores it, with a whole folder as one path.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        let list = "ls-files -z --others --ignored --exclude-standard --directory".split(' ');
        let listed = bytes(&self.snapshot_command(self.excludes_option()).args(list))?;
        Ok(fields(&listed, 0).map(|path| path.components().collect()).collect())
    }

    /// The last snapshot, `new`, without the uncommitted files that it ignores and `old` did not.
    /// Any other ignored file is there by force, and so are those that are `forced`.
    pub fn without_newly_ignored(
        &self,
        [committed, old, new]: [&TreeId; 3],
        forced: &HashSet<PathBuf>,
    ) -> Result<TreeId> {
        if !self.changed_paths(old, new)?.iter().any(|path| path.ends_with(RULES)) {
            return Ok(new.clone());
        }
        let folder = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        for path in self.entries(old)?.into_keys().filter(|path| path.ends_with(RULES)) {
            let rules = self.file(old, &path)?.unwrap_or_default();
            files::write_atomically(&folder.path().join(path), &rules)?;
        }
        let ignored =
            &self.ignored_by_rules_in(&self.top)? - &self.ignored_by_rules_in(folder.path())?;
        let mut dropped = self.changes(new, committed)?;
        dropped.retain(|change| {
            change.new.is_none() && ignored.contains(&change.path) && !forced.contains(&change.path)
        });
        let tree = self.apply(new, &dropped)?;
        self.set_snapshot(&tree)?;
        Ok(tree)
    }

    /// The files of the last snapshot that would be ignored if they were new in `folder`.
    fn ignored_by_rules_in(&self, folder: &Path) -> Result<HashSet<PathBuf>> {
        let list = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
        let git = self.snapshot_command(self.excludes_option()).env("GIT_WORK_TREE", folder);
        Ok(fields(&bytes(&git.args(list))?, 0).collect())
    }
}
