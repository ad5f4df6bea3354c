//! Whether a branch still has what a story's commit changed.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::Checkout;
use crate::record::CommitId;

pub struct History<'a> {
    git: &'a Checkout,
    tip: &'a CommitId,
    /// Newest first, each with the files that it changes.
    commits: Vec<(CommitId, Vec<PathBuf>)>,
}

impl<'a> History<'a> {
    pub fn of(git: &'a Checkout, since: Option<&CommitId>, tip: &'a CommitId) -> Result<Self> {
        Ok(Self { git, tip, commits: git.commits_with_paths(since, tip)? })
    }

    /// The stories' commits whose files have all been changed again, and not only by other stories.
    pub fn reworked(&self, of_stories: HashSet<&CommitId>) -> HashSet<&CommitId> {
        let (mut by_anyone, mut by_hand) = (HashSet::new(), HashSet::new());
        let mut reworked = HashSet::new();
        for (commit, paths) in &self.commits {
            if !of_stories.contains(commit) {
                by_hand.extend(paths);
            } else if paths.iter().all(|path| by_anyone.contains(path))
                && paths.iter().any(|path| by_hand.contains(path))
            {
                reworked.insert(commit);
            }
            by_anyone.extend(paths);
        }
        reworked
    }

    /// It goes by the files, since a rebase or a squash replaces a commit and keeps its change.
    pub fn lacks_change(&self, commit: &CommitId) -> Result<bool> {
        let Self { git, tip, .. } = *self;
        if git.resolve(commit.as_str())?.is_none() {
            return Ok(false);
        }
        let (before, after) = git.trees_around(commit)?;
        let changed = git.changed_paths(&before, &after)?;
        let now = git.tree_of(Some(tip))?;
        let fork = git.merge_base(commit, tip)?;
        let is_dropped = fork.as_ref() != Some(commit)
            && git.changed_paths(&git.tree_of(fork.as_ref())?, &now)?.is_disjoint(&changed);

        // Git would take another story's similar file for one of these, renamed.
        let related = self.related_to(changed.clone());
        let mut later = git.changes(&after, &now)?;
        later.retain(|change| related.contains(&change.path));
        let now = git.apply(&after, &later)?;
        let is_reverted =
            git.merge_cleanly(&after, &now, &git.without_change(commit)?)?.as_ref() == Some(&now);
        Ok(!changed.is_empty() && (is_dropped || is_reverted))
    }

    /// `paths`, and wherever a commit may have moved one of them.
    fn related_to(&self, mut paths: HashSet<PathBuf>) -> HashSet<PathBuf> {
        for (_, changed) in self.commits.iter().rev() {
            if changed.iter().any(|path| paths.contains(path)) {
                paths.extend(changed.iter().cloned());
            }
        }
        paths
    }
}
