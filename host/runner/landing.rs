//! Moves the run's branch to a commit that was made in a worktree, and brings the user's checkout
//! along as a fast-forward would.

use std::collections::HashSet;
use std::path::Path;

use crate::attempt::Workspace;
use crate::core::Landing;
use crate::error::Result;
use crate::git::{Change, IndexLock};
use crate::record::{CommitId, Event, Head};

/// `parent` is the branch as it was when `commit` was made on it.
pub fn land(checkout: &Workspace, parent: &Head, commit: &CommitId) -> Result<Landing> {
    let git = &checkout.git;
    if git.given_branch.is_some() {
        return super::own_branch::land(git, parent, commit);
    }
    // With the lock, the user cannot commit an index that lacks the story's changes.
    let Some(lock) = git.lock_index()? else {
        let lock = git.git_directory.join("index.lock");
        return Ok(Landing::Busy(format!(
            "a git command has {} (if none is running, remove that)",
            lock.display()
        )));
    };
    if let Some(operation) = git.unfinished_operation()? {
        return Ok(Landing::Busy(format!("a {operation} is under way in your checkout")));
    }
    if git.head()? != *parent {
        return Ok(Landing::BranchMoved);
    }
    if let Err(error) = git.move_branch(parent, Some(commit)) {
        return if git.head()? == *parent { Err(error) } else { Ok(Landing::BranchMoved) };
    }
    update_checkout(checkout, &lock, parent, commit).map(|()| Landing::Landed)
}

/// Does the rest of `land`, after a crash that came once the branch had moved.
pub fn finish_landing(checkout: &Workspace, parent: &Head, commit: &CommitId) -> Result<()> {
    update_checkout(checkout, &checkout.git.wait_for_index()?, parent, commit)
}

/// The user's staged and unstaged changes stay. Those that conflict with the story's are saved.
fn update_checkout(
    checkout: &Workspace,
    lock: &IndexLock,
    parent: &Head,
    commit: &CommitId,
) -> Result<()> {
    let git = &checkout.git;
    let old = git.tree_of(parent.commit.as_ref())?;
    let new = git.tree_of(Some(commit))?;
    let landing = git.all_changes(&old, &new)?;
    let paths: HashSet<&Path> = landing.iter().map(|change| &*change.path).collect();
    let folders: HashSet<&Path> = paths.iter().flat_map(|path| path.ancestors()).collect();
    let overlaps = |own: &Change| {
        folders.contains(&*own.path) || own.path.ancestors().any(|above| paths.contains(above))
    };

    let has_flagged = git.reveal_flagged(&landing)?;
    let found = git.snapshot(&old)?;
    let mut staged = git.only_staged(&[&old, &new, &found])?;
    staged.retain(overlaps);
    if !staged.is_empty() {
        let what =
            format!("your staged version of {}, which a story changed too", Change::names(&staged));
        checkout.save(None, &git.apply(&old, &staged)?, parent.commit.as_ref(), &what)?;
    }
    lock.apply(&landing)?;

    let own = git.changes(&old, &found)?;
    let merged =
        if own.is_empty() { Some(new.clone()) } else { git.merge_cleanly(&old, &new, &found)? };
    let wanted = match merged {
        Some(merged) => merged,
        None => {
            let (lost, kept): (Vec<_>, Vec<_>) = own.into_iter().partition(overlaps);
            let what = format!(
                "your uncommitted changes to {}, which conflict with a story's",
                Change::names(&lost)
            );
            checkout.save(None, &git.apply(&old, &lost)?, parent.commit.as_ref(), &what)?;
            git.apply(&new, &kept)?
        }
    };
    checkout.restore(&found, &wanted)?;
    if has_flagged { git.reset_snapshot_index() } else { Ok(()) }
}

/// Nothing keeps an agent in a worktree from writing into the user's checkout.
pub fn name_uncommitted(checkout: &Workspace) -> Result<()> {
    let git = &checkout.git;
    let committed = git.head_tree()?;
    let changes = git.changes(&committed, &git.snapshot(&committed)?)?;
    if !changes.is_empty() {
        checkout.record(Event::notice(format!(
            "no commit holds the changes to {} in your checkout; if they are not yours, an agent \
            wrote outside its worktree",
            Change::names(&changes)
        )));
    }
    Ok(())
}
