//! Begins an item's work with a change that a person handed over.

use super::Attempt;
use crate::error::Result;
use crate::record::{Base, CommitId, Event, Handover, Head, WorkInProgress};
use crate::text::some_of;

/// `work` is the item's work so far, and `commit` is that of the `handover`.
pub fn take(
    attempt: &Attempt,
    tip: &Head,
    mut work: WorkInProgress,
    handover: &Handover,
    commit: &CommitId,
) -> Result<WorkInProgress> {
    let Attempt { workspace, item, .. } = attempt;
    let git = &workspace.git;
    let is_in_place = workspace.worktree.is_none();
    let committed = Base { commit: tip.commit.clone(), tree: git.tree_of(tip.commit.as_ref())? };
    let (before, after) = git.trees_around(commit)?;
    if is_in_place && handover.is_in_checkout {
        // A snapshot sees an ignored file only if it is told of it.
        let mut added = git.changes(&before, &after)?;
        added.retain(|change| change.old.is_none());
        let tree = git.snapshot(&git.apply(&work.tree, &added)?)?;
        work = WorkInProgress { base: committed, tree, conflicts: Vec::new() };
    } else {
        if !is_in_place {
            if work.tree != work.base.tree {
                let what = format!("what your change replaced, the agent's work on {}", item.id);
                workspace.save(Some(&item.id), &work.tree, work.base.commit.as_ref(), &what)?;
            }
            work.tree = committed.tree.clone();
            work.base = committed;
        }
        let merged = git.merge(&before, &work.tree, &after)?;
        if is_in_place {
            workspace.restore(&work.tree, &merged.tree)?;
        }
        work.tree = merged.tree;
        work.conflicts = merged.conflicts;
    }
    if !work.conflicts.is_empty() && handover.aim.is_none() {
        let message = format!(
            "the saved work ({commit}) conflicts with what has changed since, in {}: keep what \
            each side meant, and remove the conflict markers",
            some_of(&work.conflicts)
        );
        workspace.warn(Some(&item.id), message);
    }
    workspace.record(Event::item_started(item, &work));
    let taken =
        Event::HandoverTaken { item: item.id.clone(), commit: commit.clone(), aim: handover.aim };
    workspace.record(taken);
    Ok(work)
}
