//! What a run keeps in the repository for its own use, and what becomes of that when it ends.

use super::managed::ManagedFiles;
use super::{landing, own_branch};
use crate::attempt::{Setup, Workspace, worktree};
use crate::error::Result;
use crate::git::Checkout;
use crate::record::{Outcome, RunEnding, State, Status, WorkInProgress, WorkSpec};
use crate::text::some_of;
use crate::{files, work};

/// Work in progress is a tree that only the journal names, which `git gc` would remove.
pub fn pin_work(setup: &Setup, state: &State) -> Result<()> {
    if setup.run.is_temporary() {
        return Ok(());
    }
    let under_way =
        state.items.values().filter_map(|item| item.work.as_ref()).chain(&state.task_work);
    let mut trees: Vec<_> = under_way.flat_map(|work| [&work.base.tree, &work.tree]).collect();
    trees.extend(state.origin.iter().map(|origin| &origin.tree));
    setup.checkout.pin(&worktree::checkout_id(&setup.checkout), &trees)
}

/// Also adds to the ending's hints what only a look at the checkout can tell.
pub fn clean_up(
    setup: &Setup,
    managed: &ManagedFiles,
    state: &State,
    ending: &mut RunEnding,
) -> Result<()> {
    let git = &setup.checkout;
    if git.given_branch.is_some() {
        ending.hints.extend(own_branch::hints(git, &managed.files())?);
        let without =
            |name| format!("this run went without your edit to {name}, so keep your copy");
        ending.hints.extend(managed.with_refused_edits().into_iter().map(without));
    } else if ending.outcome == Outcome::Complete && has_uncommitted_marks(setup, state) {
        ending
            .hints
            .push("no commit holds the newest changes to the plan; commit it yourself".into());
    }
    if ending.outcome == Outcome::Complete {
        ending.hints.extend(name_new_stories(git, state));
    }
    if ending.outcome == Outcome::Error {
        ending.hints.splice(..0, files::full_disk_hint(&git.root));
    }
    if setup.run.is_temporary() {
        return Ok(());
    }
    if setup.isolated && git.given_branch.is_none() {
        landing::name_uncommitted(&managed.checkout)?;
    }
    if setup.isolated {
        for (item, work) in state.unfinished_work() {
            save_unfinished(&managed.checkout, &item, &work)?;
        }
    }
    if !ending.resumable && (setup.policy.commit_per_item || setup.isolated) {
        for worktree in worktree::existing(&managed.checkout)? {
            worktree.save_edits(None)?;
        }
        worktree::remove_all(git)?;
    }
    if ending.outcome == Outcome::Complete {
        git.unpin(&worktree::checkout_id(git))?;
    }
    Ok(())
}

/// Work that waits in a worktree is nowhere that the user would look.
pub fn save_unfinished(checkout: &Workspace, item: &str, work: &WorkInProgress) -> Result<()> {
    let tree = checkout.git.tree_or_that_of(&work.tree, work.base.commit.as_ref())?;
    if tree != work.base.tree {
        let what = format!("the unfinished work on {item}");
        checkout.save(Some(item), &tree, work.base.commit.as_ref(), &what)?;
    }
    Ok(())
}

/// A plan that is a folder may have gained files, which a run does not take in.
fn name_new_stories(git: &Checkout, state: &State) -> Option<String> {
    let spec = &state.info.as_ref()?.job;
    let paths = git.paths();
    if !matches!(spec, WorkSpec::Stories { plan, story: None } if git.root.join(plan).is_dir()) {
        return None;
    }
    let mut items = work::open(spec, &paths, &|key| paths.read(key), None).ok()?.backlog().items;
    items.retain(|item| {
        item.state == Status::Open && state.listed.iter().all(|known| known.id != item.id)
    });
    let ids: Vec<String> = items.into_iter().map(|item| item.id).collect();
    (!ids.is_empty())
        .then(|| format!("the plan has gained {}: run ralph again for that", some_of(&ids)))
}

/// What a person marks goes into the next story's commit, and there may be none.
fn has_uncommitted_marks(setup: &Setup, state: &State) -> bool {
    let Some(WorkSpec::Stories { plan, .. }) = state.info.as_ref().map(|info| &info.job) else {
        return false;
    };
    let status = ["--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "--"];
    let plan = setup.checkout.root.join(plan);
    let listed = setup.checkout.run(status.iter().map(AsRef::as_ref).chain([plan.as_os_str()]));
    listed.is_ok_and(|listed| !listed.is_empty())
}
