//! Commits a verified tree in the workspace, and takes the commit back if a hook changed it.

use super::{Attempt, CommitStep};
use crate::core::{Candidate, Committed, TaskResult};
use crate::error::{Error, Result};
use crate::git::CommitResult;
use crate::record::{Base, Head};
use crate::secrets::mask;

pub fn commit(attempt: &Attempt, step: &CommitStep) -> Result<TaskResult> {
    let Attempt { workspace, cancel, .. } = attempt;
    let git = &workspace.git;
    let tree = &step.candidate.tree;
    let Some(base) = base_on_tip(attempt, step)? else {
        return Ok(TaskResult::Committed(Committed::BranchMoved));
    };
    let mut parent = step.tip.clone();
    if workspace.worktree.is_some() {
        parent.branch = None;
        workspace.load(parent.commit.as_ref(), tree, attempt.files)?;
    } else {
        workspace.save_staged(&[tree])?;
        workspace.write_files(attempt.files)?;
    }

    let timeout = attempt.setup.tools.config.limits.check_timeout;
    let result = match &step.hook_commit {
        // A hook that stamps each commit would never leave a second one alone.
        Some(earlier) if git.changes(tree, &git.tree_of(Some(earlier))?)?.is_empty() => {
            git.move_branch(&parent, Some(earlier))?;
            git.unstage().map(|()| CommitResult::Made)
        }
        _ => git.commit(tree, &step.committed_files, &step.message, timeout, cancel),
    };
    if !matches!(result, Ok(CommitResult::Made | CommitResult::Refused(_))) {
        git.clear_stale_locks(&parent)?;
    }

    let new = git.commits_between(parent.commit.as_ref(), git.resolve("HEAD")?.as_ref())?;
    let is_ours = |subject: &str| {
        matches!(result, Ok(CommitResult::Made)) || step.message.starts_with(subject)
    };
    let made = match &new[..] {
        [] => None,
        [(made, subject)] if is_ours(subject) => Some(made.clone()),
        // Someone else committed in the same moment. Their commit stays, whatever else is there.
        _ => return Ok(TaskResult::Committed(Committed::BranchMoved)),
    };
    let committed = made.as_ref().map(|made| git.tree_of(Some(made))).transpose()?;
    let known = committed.as_ref().unwrap_or(tree);
    let files = if git.has_hooks()? { git.snapshot(known)? } else { known.clone() };
    let is_as_verified =
        git.changes(tree, known)?.is_empty() && git.changes(tree, &files)?.is_empty();
    if made.is_some() && is_as_verified {
        return Ok(TaskResult::Committed(Committed::Made(made)));
    }

    if made.is_some() {
        git.move_branch(&Head { commit: made.clone(), ..parent.clone() }, parent.commit.as_ref())?;
    }
    git.unstage()?;
    Ok(TaskResult::Committed(match result? {
        CommitResult::Cancelled => return Ok(TaskResult::Cancelled),
        CommitResult::Refused(said) if git.refuses_message(&step.message, timeout, cancel) => {
            return Err(Error::new(format!("the commit-msg hook refuses ralph's message: {said}"))
                .hint("set `commit_subject` in ralph.toml to a form that it accepts"));
        }
        CommitResult::Refused(said) if is_as_verified => {
            Committed::Refused(format!("a hook refused the commit: {}", mask(&said)))
        }
        _ => Committed::ChangedByHook {
            candidate: Candidate { base, tree: files },
            hook_commit: made,
        },
    }))
}

/// The candidate's base, if the branch's newest commit is still what it was verified on.
fn base_on_tip(attempt: &Attempt, step: &CommitStep) -> Result<Option<Base>> {
    let git = &attempt.workspace.git;
    let base = &step.candidate.base;
    if attempt.workspace.worktree.is_none() {
        // A task's agent may commit as it goes.
        let has_moved = attempt.setup.policy.commit_per_item && base.commit != step.tip.commit;
        return Ok((!has_moved).then(|| base.clone()));
    }
    let tree = git.tree_of(step.tip.commit.as_ref())?;
    Ok(git
        .changes(&base.tree, &tree)?
        .is_empty()
        .then(|| Base { commit: step.tip.commit.clone(), tree }))
}
