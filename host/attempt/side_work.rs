//! What an agent leaves beside its work, in a place that goes when ralph's worktree or the worker does.

use std::path::Path;

use super::Attempt;
use crate::error::Result;
use crate::git::Held;
use crate::record::{CommitId, TreeId};
use crate::text::shell_word;

/// An agent may make worktrees of its own, inside ralph's or beside it.
pub fn keep_worktrees(attempt: &Attempt) -> Result<()> {
    let git = &attempt.workspace.git;
    // Git would run the filters that a confined agent has named there.
    if attempt.workspace.worktree.is_none() || git.sandbox.is_some() {
        return Ok(());
    }
    // The numbered folders beside this one are those of the other jobs.
    let is_agents = |top: &Path| {
        let beside =
            git.top.parent().and_then(|parent| top.strip_prefix(parent).ok()?.iter().next());
        top.starts_with(&git.top)
            || beside.is_some_and(|name| name.to_string_lossy().parse::<usize>().is_err())
    };
    for other in git.other_worktrees(is_agents)? {
        if let Some((tree, commit)) = other.commit_of_files()? {
            let folder = other.top.file_name().unwrap_or_default().display();
            let what = format!("uncommitted work in the worktree {folder}");
            keep(attempt, tree.as_str(), &commit, &what, "cherry-pick --no-commit")?;
        }
    }
    Ok(())
}

/// For a worker's repository. `earlier` were there before the turn, and `work` is what it made.
pub fn keep_refs(attempt: &Attempt, earlier: &[CommitId], work: &TreeId) -> Result<()> {
    let git = &attempt.workspace.git;
    let base = attempt.work()?.base.commit.as_ref();
    for Held { branch, commit } in git.branches_and_stashes()? {
        let is_known = earlier.contains(&commit)
            || base.map_or(Ok(false), |base| git.is_ancestor(&commit, base))?;
        if is_known {
            continue;
        }
        match branch {
            None => keep(attempt, commit.as_str(), &commit, "a stash", "stash apply")?,
            Some(_) if git.changes(work, &git.tree_of(Some(&commit))?)?.is_empty() => {}
            Some(name) => {
                let command = format!("branch {}", shell_word(&name));
                keep(attempt, commit.as_str(), &commit, &format!("the branch {name}"), &command)?;
            }
        }
    }
    // A worker is sent no tags.
    for name in git.run(["tag", "--list"])?.lines() {
        if let Some(commit) = git.resolve(&format!("refs/tags/{name}"))? {
            let command = format!("tag {}", shell_word(name));
            keep(attempt, commit.as_str(), &commit, &format!("the tag {name}"), &command)?;
        }
    }
    Ok(())
}

/// Says so once for each `id`.
fn keep(attempt: &Attempt, id: &str, commit: &CommitId, what: &str, command: &str) -> Result<()> {
    let workspace = attempt.workspace;
    let name = format!("left-{id:.8}");
    let reference = format!("refs/ralph/{}/{name}", workspace.run.number);
    if workspace.git.resolve(&reference)?.is_none() {
        workspace.git.add_saved_ref(workspace.run.number, &name, commit)?;
        let advice = format!("`git {command} {reference}` brings it back");
        workspace.warn(None, format!("the agent of {} left {what}; {advice}", attempt.item.id));
    }
    Ok(())
}
