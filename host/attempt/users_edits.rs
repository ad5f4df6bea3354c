//! What changed in the user's checkout while no agent was at work is the user's. It joins the base
//! of the item's work, so that it is neither held against the agent nor set aside with its work.

use std::collections::HashSet;

use super::Workspace;
use crate::error::Result;
use crate::git::{Change, Checkout};
use crate::record::{Base, CommitId, TreeId, WorkInProgress};

impl Workspace {
    /// `work`, brought up to date with the files. Its base follows the branch to `tip`.
    pub fn with_users_edits(
        &self,
        work: &WorkInProgress,
        tip: Option<&CommitId>,
    ) -> Result<WorkInProgress> {
        let git = &self.git;
        let is_moved = tip != work.base.commit.as_ref();
        let committed = if is_moved { committed_since(git, &work.base, tip)? } else { Vec::new() };
        let found = git.snapshot(&git.apply(&work.tree, &committed)?)?;
        if found == work.tree && !is_moved {
            return Ok(work.clone());
        }
        let at_tip = git.tree_of(tip)?;
        let found = git.without_newly_ignored([&at_tip, &work.tree, &found], &HashSet::new())?;

        let (edited, mut mixed) = with_edits(git, &work.base.tree, &work.tree, &found)?;
        let uncommitted = git.changed_paths(&at_tip, &found)?;
        mixed.retain(|change| change.new.is_some() && uncommitted.contains(&change.path));
        if !mixed.is_empty() {
            let what =
                format!("your edit to {}, which the agent may change", Change::names(&mixed));
            self.save(None, &git.apply(&at_tip, &mixed)?, tip, &what)?;
        }
        let base = git.apply(&edited, &committed)?;
        // If the user committed all of the item's work with their own, it is still what gets judged.
        let tree = if git.changes(&base, &found)?.is_empty() { edited } else { base };
        Ok(WorkInProgress {
            base: Base { commit: tip.cloned(), tree },
            tree: found,
            ..work.clone()
        })
    }
}

/// `base` with the edits from `left` to `found`. Also returns those that it cannot take, since they
/// may build on the agent's work.
pub(super) fn with_edits(
    git: &Checkout,
    base: &TreeId,
    left: &TreeId,
    found: &TreeId,
) -> Result<(TreeId, Vec<Change>)> {
    if let Some(merged) = git.merge_cleanly(left, found, base)? {
        return Ok((merged, Vec::new()));
    }
    let agents = git.changed_paths(base, left)?;
    let (mixed, own): (Vec<_>, Vec<_>) =
        git.changes(left, found)?.into_iter().partition(|change| agents.contains(&change.path));
    Ok((git.apply(base, &own)?, mixed))
}

pub(super) fn committed_since(
    git: &Checkout,
    base: &Base,
    tip: Option<&CommitId>,
) -> Result<Vec<Change>> {
    git.changes(&git.tree_of(base.commit.as_ref())?, &git.tree_of(tip)?)
}
