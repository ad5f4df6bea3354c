//! Carries an earlier run's state and work over into this one.

use super::cleanup::save_unfinished;
use crate::attempt::{Workspace, worktree};
use crate::error::{Error, Result};
use crate::journal::Store;
use crate::record::{Decision, Event, Item, Listed, State, Status, TASK, WorkInProgress};
use crate::work::Work;

/// Restores what only the journal knows: a plan has no mark for blocked or skipped, and a task has
/// no file. `state` is empty for a new run.
pub fn restore_marks(work: &mut dyn Work, state: &State, store: &Store) -> Result<()> {
    let known = |item: &Listed| {
        let is_same = |listed: &Listed| listed.id == item.id && listed.title == item.title;
        state.items.get(&item.id).filter(|_| state.listed.iter().any(is_same))
    };
    let is_plan = work.policy().commit_per_item;
    let skipped = store.last_decided(Decision::Skip)?;
    for item in work.backlog().items.into_iter().filter(|item| item.state == Status::Open) {
        let is_lost =
            |status: &Status| if is_plan { *status != Status::Done } else { item.id == TASK };
        let is_under_way = known(&item).is_some_and(|known| known.work.is_some());
        if let Some(status) = known(&item).and_then(|known| known.settled).filter(is_lost) {
            work.mark(&item.id, status, "")?;
        } else if is_plan
            && !is_under_way
            && skipped.contains(&(item.id.clone(), item.title.clone()))
        {
            work.mark(&item.id, Status::Skipped, "")?;
        }
    }
    Ok(())
}

/// Whether the id `item` has passed to another story since the plan was `listed`.
pub fn is_renumbered(listed: &[Listed], work: &dyn Work, item: &str) -> bool {
    let items = work.backlog().items;
    let [Some(was), Some(now)] =
        [listed, &items].map(|list| list.iter().find(|listed| listed.id == item))
    else {
        return false;
    };
    let has = |list: &[Listed], one: &Listed| list.iter().any(|listed| listed.title == one.title);
    work.policy().commit_per_item
        && was.title != now.title
        && (has(&items, was) || has(listed, now))
}

/// Whether the run will go on with an item that it has begun.
pub fn goes_on(state: &State, work: &dyn Work, item: &str) -> bool {
    let is_decided = state.item(item).decision.is_some_and(|decision| decision != Decision::Reopen);
    let is_handed_over = state.item(item).handover.aim.is_some();
    is_decided || is_handed_over || work.backlog().ready().any(|open| open.item.id == item)
}

/// Lets go of the items that are no longer wanted, and brings the others to where they will be
/// worked on. `earlier` is the state before this process changed it.
pub fn move_work(
    checkout: &Workspace,
    work: &dyn Work,
    earlier: &State,
    now: &State,
    isolated: bool,
) -> Result<()> {
    let was_isolated = earlier.info.as_ref().is_some_and(|info| info.isolated);
    let git = &checkout.git;
    if was_isolated && !work.policy().commit_per_item {
        for (_, begun) in now.unfinished_work() {
            // Its todos would stay done without it.
            if git.tree_or_that_of(&begun.tree, begun.base.commit.as_ref())? != begun.tree {
                return Err(Error::new("git no longer has the work that was done on this task")
                    .hint("give the task again, with --reset"));
            }
        }
    }
    // After a crash, a worktree may have been half way from one tree to another.
    let worktrees = if was_isolated && earlier.ending.is_some() {
        worktree::existing(checkout)?
    } else {
        Vec::new()
    };
    for (id, begun) in now.under_way() {
        let title =
            now.listed.iter().find(|listed| listed.id == id).map(|listed| listed.title.clone());
        let item = Item { id, title: title.unwrap_or_default() };
        let begun = without_lost_trees(checkout, &item, begun)?;
        if !goes_on(now, work, &item.id) || is_renumbered(&earlier.listed, work, &item.id) {
            if was_isolated {
                save_unfinished(checkout, &item.id, &begun)?;
            }
            checkout.record(Event::ItemLeft { item: item.id });
        } else if was_isolated {
            keep_edits_in(&worktrees, &item, &begun)?;
        } else if isolated {
            move_to_worktree(checkout, &item, &begun)?;
        }
    }
    Ok(())
}

/// What the user has edited or committed meanwhile stays in their files.
fn move_to_worktree(checkout: &Workspace, item: &Item, work: &WorkInProgress) -> Result<()> {
    let git = &checkout.git;
    let tip = git.tip()?.commit;
    let mut work = checkout.with_users_edits(work, tip.as_ref())?;
    let uncommitted = git.changed_paths(&git.head_tree()?, &work.tree)?;
    let mut taken = git.changes(&work.tree, &work.base.tree)?;
    taken.retain(|change| uncommitted.contains(&change.path));
    work.base.tree = git.apply(&work.tree, &taken)?;
    checkout.save_quietly(&work.tree, tip.as_ref(), "the work that moved to a worktree")?;
    checkout.record(Event::item_started(item, &work));
    checkout.restore(&work.tree, &work.base.tree)
}

/// ralph 1.0 did not pin its trees, so `git gc` may have removed them.
fn without_lost_trees(
    checkout: &Workspace,
    item: &Item,
    work: WorkInProgress,
) -> Result<WorkInProgress> {
    let mut kept = work.clone();
    kept.base.tree = checkout.git.tree_or_that_of(&work.base.tree, work.base.commit.as_ref())?;
    kept.tree = checkout.git.tree_or_that_of(&work.tree, work.base.commit.as_ref())?;
    if kept != work {
        checkout.warn(
            Some(&item.id),
            "git no longer has the earlier work, so it goes on from the files as they are",
        );
        checkout.record(Event::item_started(item, &kept));
    }
    Ok(kept)
}

/// What the user edited in an item's worktree between runs becomes part of its work.
fn keep_edits_in(worktrees: &[Workspace], item: &Item, work: &WorkInProgress) -> Result<()> {
    for workspace in worktrees.iter().filter(|_| work.tree != work.base.tree) {
        let git = &workspace.git;
        if git.changes(&git.last_snapshot()?, &work.tree)?.is_empty() {
            let tree = git.snapshot(&work.tree)?;
            if tree != work.tree {
                workspace
                    .record(Event::item_started(item, &WorkInProgress { tree, ..work.clone() }));
                break;
            }
        }
    }
    Ok(())
}
