//! Moving an item's work: into the workspace, on top of other work, and out again.

use std::path::PathBuf;

use super::users_edits::{committed_since, with_edits};
use super::{Attempt, PrepareStep, ProcessRole, Workspace};
use crate::core::{Candidate, Prepared, Stacked, TaskResult};
use crate::error::Result;
use crate::git::{Change, Checkout, Merged};
use crate::record::{Base, BeforeTurn, CommitId, Event, Head, TreeId, WorkInProgress};
use crate::text::some_of;
use crate::verify::Uncommitted;

pub fn prepare(attempt: &Attempt, step: &PrepareStep) -> Result<TaskResult> {
    let workspace = attempt.workspace;
    workspace.wait_for_git(attempt.cancel);
    workspace.ensure_undisturbed(&step.tip)?;
    let mut work = current_work(attempt, step)?;
    if let Some(commit) = &step.handover.work {
        work = super::handover::take(attempt, &step.tip, work, &step.handover, commit)?;
    }
    let mut conflict = None;
    if workspace.worktree.is_some() && step.rebase && !is_on(&workspace.git, &work, &step.tip)? {
        let onto = base_of(&workspace.git, &step.tip)?;
        let merged = workspace.git.merge(&work.base.tree, &onto.tree, &work.tree)?;
        (work, conflict) = rebase(attempt, &work, onto, merged)?;
    }
    let before = if attempt.setup.process_role == ProcessRole::Coordinator {
        BeforeTurn {
            worktree: None,
            head: Head { branch: None, commit: work.base.commit },
            tree: work.tree,
            reflog_position: 0,
            is_on_worker: true,
        }
    } else {
        load_for_turn(attempt, work.base.commit.as_ref(), &work.tree)?
    };
    Ok(TaskResult::Prepared(Prepared { before, conflict }))
}

pub fn load_for_turn(
    attempt: &Attempt,
    commit: Option<&CommitId>,
    tree: &TreeId,
) -> Result<BeforeTurn> {
    if attempt.workspace.worktree.is_some() {
        attempt.load(commit, tree)?;
        attempt.workspace.git.unstage()?;
    }
    attempt.workspace.before_turn(tree)
}

/// Only trees are combined here. The workspace gets the result when it is verified.
pub fn stack(attempt: &Attempt, tip: &Head, onto: Option<&TreeId>) -> Result<TaskResult> {
    let git = &attempt.workspace.git;
    let work = attempt.work()?;
    let unresolved = git.with_markers(&work.tree, &work.conflicts)?;
    if !unresolved.is_empty() {
        return Ok(TaskResult::Stacked(Stacked::Unresolved(unresolved)));
    }
    if onto.is_none() && is_on(git, work, tip)? {
        let candidate = candidate(attempt, work.base.clone(), &work.tree)?;
        return Ok(TaskResult::Stacked(Stacked::Clean(candidate)));
    }
    let base = match onto {
        Some(tree) => Base { commit: tip.commit.clone(), tree: tree.clone() },
        None => base_of(git, tip)?,
    };
    let merged = git.merge(&work.base.tree, &base.tree, &work.tree)?;
    if !merged.conflicts.is_empty() {
        return Ok(TaskResult::Stacked(Stacked::Conflicts(merged.conflicts)));
    }
    let candidate = candidate(attempt, base.clone(), &merged.tree)?;
    if onto.is_none() {
        rebase(attempt, work, base, merged)?;
    }
    Ok(TaskResult::Stacked(Stacked::Clean(candidate)))
}

/// What `ralph init` wrote joins the first story that changes anything, as it does in place.
fn candidate(attempt: &Attempt, base: Base, tree: &TreeId) -> Result<Candidate> {
    let git = &attempt.workspace.git;
    let mut own = attempt.setup.own_changes.clone();
    if own.is_empty() || *tree == base.tree {
        return Ok(Candidate { base, tree: tree.clone() });
    }
    let entries = git.entries(tree)?;
    own.retain(|change| entries.get(&change.path) == change.old.as_ref());
    Ok(Candidate { base, tree: git.apply(tree, &own)? })
}

pub fn set_aside(attempt: &Attempt, step: &PrepareStep) -> Result<TaskResult> {
    let Attempt { workspace, item, .. } = attempt;
    let git = &workspace.git;
    workspace.wait_for_git(attempt.cancel);
    workspace.ensure_undisturbed(&step.tip)?;
    let WorkInProgress { base, tree, .. } = current_work(attempt, step)?;
    if attempt.setup.process_role != ProcessRole::Coordinator {
        displace_refused(workspace)?;
        if let Some(began) = step.began {
            Uncommitted::note_left(git, began, &tree, workspace.worktree.is_some())?;
        }
    }
    // Taking back the files of commits that stay would only leave a mess.
    let has_commits = workspace.worktree.is_none() && step.tip.commit != base.commit;
    if tree == base.tree || has_commits {
        return Ok(TaskResult::SetAside);
    }
    let mut parent = base.commit;
    if base.tree != git.tree_of(parent.as_ref())? {
        parent = Some(git.loose_commit(
            &base.tree,
            parent.as_ref(),
            "the uncommitted work before it",
        )?);
    }
    // What a person handed over must not pass for the agent's saved work.
    let what = if step.handover.aim.is_some() {
        let names = Change::names(&git.changes(&base.tree, &tree)?);
        format!("your refused change to {}, with any edit during its checks ({names})", item.id)
    } else {
        format!("the work on {}", item.id)
    };
    workspace.save(Some(&item.id), &tree, parent.as_ref(), &what)?;
    // A worktree is loaded anew for its next item.
    if workspace.worktree.is_none() {
        workspace.put_away(&tree, &base.tree)?;
        if attempt.setup.policy.commit_per_item {
            workspace.unstage(&[&tree])?;
        }
    }
    Ok(TaskResult::SetAside)
}

/// Returns the files that it moved.
pub fn displace_refused(workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let git = &workspace.git;
    let seen = git.last_snapshot()?;
    let refused = git.full_snapshot(&seen)?.refused;
    let refused: Vec<_> = refused.into_iter().map(|(path, _)| path).collect();
    if refused.is_empty() {
        return Ok(refused);
    }
    workspace.displace(&refused, "what git refuses to add")?;
    // A tracked file is missing now, and comes back as git last accepted it.
    let found = git.snapshot(&seen)?;
    let mut missing = git.changes(&found, &seen)?;
    missing.retain(|change| refused.contains(&change.path));
    workspace.restore(&found, &git.apply(&found, &missing)?)?;
    Ok(refused)
}

/// Work that began in the user's checkout may have their uncommitted edits in its base.
fn is_on(git: &Checkout, work: &WorkInProgress, tip: &Head) -> Result<bool> {
    Ok(work.base.commit == tip.commit
        && git.changes(&work.base.tree, &git.tree_of(tip.commit.as_ref())?)?.is_empty())
}

fn base_of(git: &Checkout, head: &Head) -> Result<Base> {
    Ok(Base { commit: head.commit.clone(), tree: git.tree_of(head.commit.as_ref())? })
}

/// The item's work, begun if it is new. The journal is told of any difference.
fn current_work(attempt: &Attempt, step: &PrepareStep) -> Result<WorkInProgress> {
    let workspace = attempt.workspace;
    let is_worktree = workspace.worktree.is_some();
    let work = match attempt.work.or(step.task_work.as_ref().filter(|_| is_worktree)) {
        Some(work) if is_worktree => work.clone(),
        Some(work) => with_users_edits(attempt, work, step)?,
        None => {
            let mut base = base_of(&workspace.git, &step.tip)?;
            if !is_worktree {
                base.tree = workspace.git.snapshot(&base.tree)?;
            }
            WorkInProgress { tree: base.tree.clone(), base, conflicts: Vec::new() }
        }
    };
    if attempt.work != Some(&work) {
        workspace.record(Event::item_started(attempt.item, &work));
    }
    Ok(work)
}

fn with_users_edits(
    attempt: &Attempt,
    work: &WorkInProgress,
    step: &PrepareStep,
) -> Result<WorkInProgress> {
    let workspace = attempt.workspace;
    // The commits of a task's agent are part of its work.
    let tip =
        if attempt.setup.policy.commit_per_item { &step.tip.commit } else { &work.base.commit };
    let edited = workspace.with_users_edits(work, tip.as_ref())?;
    if let Some((origin, verdicts)) = step.origin.as_ref().filter(|_| edited != *work) {
        let (tree, _) = with_edits(&workspace.git, &origin.tree, &work.tree, &edited.tree)?;
        let base = Base { commit: origin.commit.clone(), tree };
        workspace.record(Event::Baseline { base, verdicts: verdicts.clone() });
    }
    Ok(edited)
}

/// What someone else committed during a story's turn is no work of the agent's.
pub(super) fn follow_branch(attempt: &Attempt, tip: Option<&CommitId>) -> Result<()> {
    let Attempt { workspace, item, .. } = attempt;
    let work = attempt.work()?;
    if work.base.commit.as_ref() != tip {
        let git = &workspace.git;
        let committed = committed_since(git, &work.base, tip)?;
        let base = Base { commit: tip.cloned(), tree: git.apply(&work.base.tree, &committed)? };
        let tree = git.apply(&work.tree, &committed)?;
        workspace.record(Event::item_started(item, &WorkInProgress { base, tree, ..work.clone() }));
    }
    Ok(())
}

/// Takes `merged` for the item's work. Also returns what to tell the agent of its conflicts.
fn rebase(
    attempt: &Attempt,
    old: &WorkInProgress,
    base: Base,
    merged: Merged,
) -> Result<(WorkInProgress, Option<String>)> {
    let Attempt { workspace, item, .. } = attempt;
    let landed = workspace.git.commits_between(old.base.commit.as_ref(), base.commit.as_ref())?;
    let landed = some_of(&landed.into_iter().map(|(_, subject)| subject).collect::<Vec<_>>());
    let has_conflicts = !merged.conflicts.is_empty();
    let conflict =
        has_conflicts.then(|| describe_conflicts(attempt, old, &merged, &landed)).transpose()?;
    // Markers that an agent has yet to remove are still there after a clean merge.
    let mut conflicts = workspace.git.with_markers(&merged.tree, &old.conflicts)?;
    conflicts.retain(|path| !merged.conflicts.contains(path));
    conflicts.extend(merged.conflicts);
    let work = WorkInProgress { base, tree: merged.tree, conflicts };
    workspace.record(Event::item_started(item, &work));
    workspace.record(Event::Rebased { item: item.id.clone(), onto: landed });
    Ok((work, conflict))
}

/// A binary or deleted file shows only one side, so then the item's `own` work is saved.
fn describe_conflicts(
    attempt: &Attempt,
    own: &WorkInProgress,
    merged: &Merged,
    landed: &str,
) -> Result<String> {
    let Attempt { workspace, item, .. } = attempt;
    let marked = workspace.git.with_markers(&merged.tree, &merged.conflicts)?;
    let unmarked: Vec<&String> =
        merged.conflicts.iter().filter(|path| !marked.contains(path)).collect();
    let all = some_of(&merged.conflicts);
    let mut cause =
        format!("other work reached the branch first ({landed}), and conflicts with this in {all}");
    if !marked.is_empty() {
        let names = some_of(&marked);
        cause += &format!(". Both are now in {names}, with conflict markers: keep what each meant");
    }
    if !unmarked.is_empty() {
        let names = some_of(&unmarked);
        let what = format!("the work on {} before it conflicted in {names}", item.id);
        let saved = workspace.save(Some(&item.id), &own.tree, own.base.commit.as_ref(), &what)?;
        cause += &format!(
            ". No markers can show that in {names}, where one side is binary, moved or deleted. The \
            other work's side is in HEAD and this story's in {saved}: compare them, and leave what is right"
        );
    }
    Ok(cause)
}
