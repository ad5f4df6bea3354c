//! What is particular to `--worktree`: the run has a branch of its own, which it moves only as a
//! ref, and it writes nothing into the user's checkout.

use std::collections::HashSet;
use std::sync::Arc;

use super::landing::finish_landing;
use crate::attempt::stored_plan::StoredPlan;
use crate::attempt::{Workspace, managed_files};
use crate::config;
use crate::core::{Landing, Report};
use crate::error::{Context, Error, Result};
use crate::git::Checkout;
use crate::journal::{self, RunFolder, Store};
use crate::paths::{Contents, Files};
use crate::plan::{Mark, Story};
use crate::record::{CommitId, Event, Head};
use crate::text::{shell_word, shown_path};
use crate::work::Stories;

/// Makes the branch, or moves it forward to `start`.
pub fn enter(git: &Checkout, branch: &str, start: &CommitId) -> Result<()> {
    if let Some(top) = git.checkout_using(branch)? {
        return Err(Error::new(format!(
            "{branch} is checked out in {}, and a run in a worktree never changes a checkout",
            top.display()
        ))
        .hint("switch to another branch there; `git switch --detach` leaves the files as they are")
        .hint("or pass --no-worktree to `ralph run`, to work in place"));
    }
    let tip = git.tip()?;
    if tip.commit.as_ref() == Some(start) { Ok(()) } else { git.move_branch(&tip, Some(start)) }
}

/// A run commits the checkout's `ralph.toml`. Refuses if that would undo the user's edit on the branch.
pub fn ensure_config_has_edits(
    git: &Checkout,
    branch: &str,
    start: &CommitId,
    config: &Contents,
) -> Result<()> {
    let key = git.paths().key(config::FILE_NAME);
    let runs = Store::of(git).runs();
    let started_from = runs.iter().filter_map(|run| run.first_info()?.started_from?.commit);
    let known: Vec<CommitId> = started_from.chain(git.resolve("HEAD")?).collect();
    let Some(edit) = git.first_edit_by_hand(start, &known, &key)? else { return Ok(()) };
    let (before, after) = (git.trees_around(&edit)?.0, git.tree_of(Some(start))?);
    let [before, after] = [git.file(&before, &key)?, git.file(&after, &key)?];
    let [before, after, now] =
        [&before, &after, config].map(|contents| contents.as_deref().unwrap_or_default());
    if diffy::merge_bytes(before, now, after).is_ok_and(|merged| merged == now) {
        return Ok(());
    }
    let name = shown_path(&git.top.join(&key));
    Err(Error::new(format!(
        "you changed {name} on {branch}, but a run goes by the checkout's, which lacks that change"
    ))
    .hint(format!(
        "make the two the same; `git restore --source {} {}` takes the branch's",
        shell_word(branch),
        shell_word(&name)
    )))
}

/// A `--worktree` run keeps its marks to itself, so the plan's file may call a story done that has
/// been reopened since, or lack a mark if git ignores it. A run in place would believe the file.
pub fn refuse_outdated_plan(git: &Checkout, stories: &Stories) -> Result<()> {
    let path = git.top.join(&stories.plan_key);
    let Some(own) = journal::newest_on_own_branch(git, &path) else { return Ok(()) };
    let Ok(stored) = StoredPlan::open(&own.git, &path) else { return Ok(()) };
    let switches = match &stories.plan.branch {
        Some(branch) => git.destination(branch)?.is_some(),
        None => false,
    };
    let once_done: HashSet<String> = own.store.verified().into_iter().map(|(id, _)| id).collect();
    let is_reopened = |story: &&Arc<Story>| {
        let is_marked = stories.plan.counterpart(story).is_some_and(|own| own.mark == Mark::Done);
        story.mark == Mark::Open && once_done.contains(&story.id) && (is_marked || switches)
    };
    let is_unmarked = |story: &&Arc<Story>| {
        let is_open = stories.plan.counterpart(story).is_some_and(|own| own.mark == Mark::Open);
        story.mark == Mark::Done && is_open
    };
    if let Some(story) = stored.stories.plan.stories.iter().find(is_unmarked)
        && stories.plan.branch.clone().or(git.branch()?) == own.git.given_branch
        && git.committable(vec![stories.plan_key.clone()])?.is_empty()
    {
        let name = git.paths().name(&stories.plan_key);
        return Err(Error::new(format!(
            "a run in a worktree has done {}, and {name}, which git ignores, has no mark for that",
            story.id
        ))
        .hint("`ralph run --worktree` goes on, once the plan's branch is not checked out")
        .hint(format!("or mark in {name} what `ralph status` shows as done")));
    }
    let Some(story) = stored.stories.plan.stories.iter().find(is_reopened) else { return Ok(()) };
    Err(Error::new(format!(
        "{} was reopened after a run in a worktree, and a run in place would take it for done",
        story.id
    ))
    .hint("`ralph run --worktree` works on it, once the plan's branch is not checked out")
    .hint(format!("or close it with `ralph story done {}`", shell_word(&story.id))))
}

/// Moves the branch from `parent` to `commit`, but never under a checkout.
pub fn land(git: &Checkout, parent: &Head, commit: &CommitId) -> Result<Landing> {
    if let Some(top) = git.checkout_using(parent.branch.as_deref().unwrap_or_default())? {
        let place = top.display();
        return Ok(Landing::Busy(format!(
            "{parent} is checked out in {place}: switch away from it"
        )));
    }
    match git.move_branch(parent, Some(commit)) {
        Ok(()) => Ok(Landing::Landed),
        Err(error) if git.tip()? == *parent => Err(error),
        Err(_) => Ok(Landing::BranchMoved),
    }
}

/// For a person who has checked the branch out to work on it. Their checkout leaves the branch while
/// `run` moves it, and then follows as in a fast-forward.
pub fn lend_branch<T>(
    git: &Checkout,
    warn: fn(&str),
    run: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let before = git.tip()?;
    let detached = Head { branch: None, ..before.clone() };
    let own = Checkout::open(&git.root)?;
    own.point_head_at(&detached)?;
    let result = run();
    if own.head()? != detached {
        return result;
    }
    if let Some(commit) = git.tip()?.commit.filter(|tip| Some(tip) != before.commit.as_ref()) {
        let scratch = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        let own = own.clone().with_index(scratch.path().join("index"));
        own.reuse_snapshot_index()?;
        let report = move |report| match report {
            Report::Event(Event::Saved { reference, what, .. }) => {
                warn(&format!("{reference} keeps {what}"))
            }
            Report::Event(Event::Warning { message, .. }) => warn(&message),
            _ => {}
        };
        let folder =
            Store::of(git).newest_run().unwrap_or(RunFolder::temporary(&git.state_folder()));
        finish_landing(&Workspace::in_place(own, folder, Arc::new(report)), &before, &commit)?;
    }
    own.point_head_at(&before).and(result)
}

/// How to see and take the work, if the branch has any that the checkout lacks.
pub fn hints(git: &Checkout, files: &Files) -> Result<Vec<String>> {
    let Head { branch: Some(branch), commit: Some(tip) } = git.tip()? else {
        return Ok(Vec::new());
    };
    if git.resolve("HEAD")?.map_or(Ok(false), |head| git.is_ancestor(&tip, &head))? {
        return Ok(Vec::new());
    }
    let name = shell_word(&branch);
    let mut hints = vec![format!(
        "the work is on the branch {branch}: `git log -p ..{name}` shows it, and `git merge {name}` takes it"
    )];
    let head = git.head_tree()?;
    let landed = git.tree_of(Some(&tip))?;
    let mut in_the_way = Vec::new();
    for key in files.keys().filter(|key| key.is_relative()) {
        let committed = git.file(&head, key)?;
        if managed_files::read(&git.top.join(key)) != committed
            && git.file(&landed, key)? != committed
        {
            in_the_way.push(shell_word(&shown_path(&git.top.join(key))).to_string());
        }
    }
    if !in_the_way.is_empty() {
        hints.push(format!(
            "before you merge or switch to it, put your uncommitted plan aside with \
            `git stash -u -- {}`; keep that stash until you see that the branch has all of it",
            in_the_way.join(" ")
        ));
    }
    Ok(hints)
}
