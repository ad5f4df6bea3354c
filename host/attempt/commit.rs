//! Commits a verified tree in the workspace, and takes the commit back if a hook changed it.

use std::path::PathBuf;

use super::screening::Screening;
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
    workspace.wait_for_git(cancel);
    workspace.ensure_undisturbed(&step.tip)?;
    let Some(base) = base_on_tip(attempt, step)? else {
        return Ok(TaskResult::Committed(Committed::BranchMoved));
    };
    // Work that a person calls done comes here with no verification.
    let screening = Screening::of(git, &git.tree_of(step.tip.commit.as_ref())?, tree)?;
    if let Some(refusal) = screening.refusal() {
        return Ok(TaskResult::Committed(Committed::Refused(refusal)));
    }
    let mut parent = step.tip.clone();
    if workspace.worktree.is_some() {
        parent.branch = None;
        workspace.load(parent.commit.as_ref(), tree, attempt.files)?;
    } else {
        workspace.write_files(attempt.files)?;
    }

    let has_hooks = git.has_hooks()?;
    let files_before = if has_hooks { git.snapshot(tree)? } else { tree.clone() };
    let timeout = attempt.setup.tools.config.limits.check_timeout;
    let result = match &step.hook_commit {
        // A hook that stamps each commit would never leave a second one alone.
        Some(earlier) if git.changes(tree, &git.tree_of(Some(earlier))?)?.is_empty() => {
            git.move_branch(&parent, Some(earlier))?;
            workspace.unstage(&[tree]).map(|()| CommitResult::Made)
        }
        _ => workspace.stage(tree, &[]).and_then(|()| {
            git.commit(tree, &step.committed_files, &mask(&step.message), timeout, cancel)
        }),
    };
    if !matches!(result, Ok(CommitResult::Made | CommitResult::Refused(_))) {
        git.clear_stale_locks(&parent)?;
    }

    // The user may have committed or switched branch just before the commit, or just after it.
    let tip = git.newest_of(&parent)?;
    let new = git.commits_between(parent.commit.as_ref(), tip.as_ref())?;
    let is_made = matches!(result, Ok(CommitResult::Made));
    let made = match &new[..] {
        [] if !is_made => None,
        [(made, subject)] if is_made || step.message.starts_with(subject) => Some(made.clone()),
        [(made, _), ..] if is_made && git.changes(tree, &git.tree_of(Some(made))?)?.is_empty() => {
            return Ok(TaskResult::Committed(Committed::Made(Some(made.clone()))));
        }
        _ => return after_race(attempt, step),
    };
    let committed = made.as_ref().map(|made| git.tree_of(Some(made))).transpose()?;
    let known = committed.as_ref().unwrap_or(tree);
    let files = if has_hooks { git.snapshot(known)? } else { files_before.clone() };
    let is_as_verified =
        git.changes(tree, known)?.is_empty() && git.changes(&files_before, &files)?.is_empty();
    if made.is_some() && is_as_verified {
        if let Some(doubts) = screening.doubts() {
            workspace.warn(Some(&attempt.item.id), format!("the commit holds {doubts}"));
        }
        if attempt.setup.policy.commit_per_item
            && *tree != base.tree
            && git.changes(&git.tree_of(parent.commit.as_ref())?, tree)?.is_empty()
        {
            let id = &attempt.item.id;
            workspace.warn(
                None,
                format!(
                    "your commit has taken in the work on {id}, so its own holds only the mark"
                ),
            );
        }
        return Ok(TaskResult::Committed(Committed::Made(made)));
    }

    if made.is_some() {
        git.move_branch(&Head { commit: made.clone(), ..parent.clone() }, parent.commit.as_ref())?;
    }
    let files = if has_hooks { files } else { git.snapshot(known)? };
    workspace.unstage(&[tree, &files])?;
    Ok(TaskResult::Committed(match result? {
        CommitResult::Cancelled => return Ok(TaskResult::Cancelled),
        CommitResult::Refused(said) if git.refuses_message(&step.message, timeout, cancel) => {
            return Err(Error::new(format!("the commit-msg hook refuses ralph's message: {said}"))
                .hint("set `commit_subject` in ralph.toml to a form that it accepts"));
        }
        CommitResult::Refused(said) if is_as_verified => {
            let advice = if_about_the_plan(&said, &step.committed_files).unwrap_or_default();
            Committed::Refused(format!("a hook refused the commit{advice}: {}", mask(&said)))
        }
        _ => Committed::ChangedByHook {
            candidate: Candidate { base, tree: files },
            hook_commit: made,
        },
    }))
}

/// An agent cannot satisfy a hook that objects to the plan's format.
fn if_about_the_plan(said: &str, managed: &[PathBuf]) -> Option<String> {
    let name = managed.iter().filter_map(|path| path.to_str()).find(|name| said.contains(name))?;
    Some(format!(" (if it objects to {name}, a person must fix that file in their checkout)"))
}

/// Someone committed or switched branch first. Their commits stay, and ralph's goes, since it would
/// undo them or is on their branch.
fn after_race(attempt: &Attempt, step: &CommitStep) -> Result<TaskResult> {
    let git = &attempt.workspace.git;
    let head = git.head()?;
    let new = git.commits_between(step.tip.commit.as_ref(), head.commit.as_ref())?;
    if let Some((last, subject)) = new.last()
        && step.message.lines().next() == Some(subject)
    {
        git.move_branch(&head, git.resolve(&format!("{last}^"))?.as_ref())?;
        attempt.workspace.unstage(&[&step.candidate.tree])?;
    }
    Ok(TaskResult::Committed(Committed::BranchMoved))
}

/// The candidate's base, if committing it on the branch's newest commit undoes nothing.
fn base_on_tip(attempt: &Attempt, step: &CommitStep) -> Result<Option<Base>> {
    let git = &attempt.workspace.git;
    let base = &step.candidate.base;
    if attempt.workspace.worktree.is_none() {
        if git.head()? != step.tip {
            return Ok(None);
        }
        // A task's agent may commit as it goes.
        if !attempt.setup.policy.commit_per_item || base.commit == step.tip.commit {
            return Ok(Some(base.clone()));
        }
        let tree = &step.candidate.tree;
        let old = git.tree_of(base.commit.as_ref())?;
        let new = git.apply(&old, &git.changes(&old, &git.tree_of(step.tip.commit.as_ref())?)?)?;
        let Some(merged) = git.merge_cleanly(&old, tree, &new)? else { return Ok(None) };
        return Ok(git.changes(tree, &merged)?.is_empty().then(|| base.clone()));
    }
    let tree = git.tree_of(step.tip.commit.as_ref())?;
    Ok(git
        .changes(&base.tree, &tree)?
        .is_empty()
        .then(|| Base { commit: step.tip.commit.clone(), tree }))
}
