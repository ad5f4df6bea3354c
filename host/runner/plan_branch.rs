//! Getting a checkout ready for a plan: no stray work, the plan's branch, and the archive.

use std::path::{Path, PathBuf};

use super::IsOwnChange;
use crate::attempt::managed_files;
use crate::error::{Error, Result};
use crate::files;
use crate::git::{Change, Checkout};
use crate::journal::{RunFolder, Store};
use crate::paths::Contents;
use crate::plan::{self, Mark, Plan, archive, progress};
use crate::record::TreeId;
use crate::text::some_of;
use crate::work::Stories;

/// The uncommitted changes in `tree`, apart from what ralph itself wrote.
pub fn stray_changes(
    git: &Checkout,
    tree: &TreeId,
    is_own_change: IsOwnChange,
) -> Result<Vec<Change>> {
    const MAX_OWN_BYTES: u64 = 1 << 20;
    let mut blobs = git.blob_reader()?;
    let mut stray = Vec::new();
    for change in git.changes(&git.head_tree()?, tree)? {
        let [old, new] = [&change.old, &change.new].map(|side| {
            side.as_ref().and_then(|entry| blobs.read(&entry.id, MAX_OWN_BYTES).ok()?)
        });
        let path = change.path.strip_prefix(&git.prefix);
        if !path.is_ok_and(|path| is_own_change(path, old.as_deref(), new.as_deref())) {
            stray.push(change);
        }
    }
    Ok(stray)
}

/// Switches to the plan's branch. If the last plan had another, that one is archived, and the
/// archive's folder is returned.
pub fn enter(git: &Checkout, store: &Store, stories: &Stories) -> Result<Option<PathBuf>> {
    let Some(branch) = &stories.plan.branch else { return Ok(None) };
    let log_path = git.top.join(&stories.log_key);
    let log = managed_files::read(&log_path);
    if git.branch()?.as_ref() != Some(branch) {
        refuse_another_plan(git, branch, stories)?;
        git.switch(branch)?;
    }
    let last = archive::last_branch(&git.root);
    if last.as_ref() == Some(branch) {
        return Ok(None);
    }
    let mut archived = None;
    if let Some(last) = &last {
        // A plan that is under way has its own log already.
        let is_new = stories.plan.stories.iter().all(|story| story.mark != Mark::Done);
        let former_log =
            log.filter(|_| is_new).or_else(|| former(git, store, last, &stories.log_key));
        archived = archive(git, last, &former(git, store, last, &stories.plan_key), &former_log)?;
        if is_new {
            files::write_atomically(&log_path, &progress::header())?;
        }
    }
    archive::note_branch(&git.root, branch)?;
    Ok(archived)
}

/// If `branch` is about to be made on top of another plan's unmerged work, notes that and returns a
/// warning.
pub fn note_if_stacked(git: &Checkout, branch: &str, base: &str) -> Result<Option<String>> {
    let Some(current) = git.branch()? else { return Ok(None) };
    let is_a_plans = |run: &RunFolder| {
        let info = run.state().ok().and_then(|state| state.info);
        info.is_some_and(|info| info.head.branch.as_ref() == Some(&current))
    };
    let is_stacked = current != branch
        && current != base
        && git.destination(branch)?.is_none()
        && git.is_unmerged(&current, base)?
        && git
            .with_each_given_branch()
            .iter()
            .any(|git| Store::of(git).runs().iter().any(is_a_plans));
    if !is_stacked {
        return Ok(None);
    }
    git.note_stacked(branch, &current)?;
    Ok(Some(format!(
        "{branch} is stacked on {current}, which {base} does not have yet, so its pull request will \
        be for {current} once that is pushed; to begin from {base}, switch to it before `ralph plan`"
    )))
}

/// Switching replaces the plan with the branch's, which must not make stories vanish.
fn refuse_another_plan(git: &Checkout, branch: &str, stories: &Stories) -> Result<()> {
    let Some(tip) = git.destination(branch)? else { return Ok(()) };
    let Some(theirs) = git.file(&git.tree_of(Some(&tip))?, &stories.plan_key)? else {
        return Ok(());
    };
    let Ok(theirs) = Plan::parse(theirs, &stories.plan_key) else { return Ok(()) };
    let ours = stories.plan.stories.iter();
    let missing =
        ours.filter(|story| theirs.story(&story.id).is_none_or(|other| other.title != story.title));
    let missing: Vec<&String> = missing.map(|story| &story.id).collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!(
        "the branch {branch} has a plan of its own, without {}",
        some_of(&missing)
    ))
    .hint("merge this branch into it, or change `branchName` to begin a new one"))
}

/// Returns the archive's folder. That is ignored, so `git clean` could remove it: a ref keeps it too.
pub fn archive(
    git: &Checkout,
    branch: &str,
    plan: &Contents,
    log: &Contents,
) -> Result<Option<PathBuf>> {
    let named = [(plan::FILE_NAME, plan), (progress::FILE_NAME, log)];
    let named: Vec<_> =
        named.iter().filter_map(|(name, contents)| Some((*name, contents.as_deref()?))).collect();
    if named.is_empty() {
        return Ok(None);
    }
    let folder = archive::store(&git.root, branch, &named)?;
    let inside = folder.strip_prefix(&git.top).unwrap_or(&folder);
    let mut tree = git.tree_of(None)?;
    for (name, contents) in named {
        tree = git.with_file(&tree, &inside.join(name), contents)?;
    }
    git.save("archive", &tree, None, &format!("the plan of {branch}"))?;
    Ok(Some(folder))
}

/// A file as the newest run on `branch` had it, or else as that branch has it.
fn former(git: &Checkout, store: &Store, branch: &str, key: &Path) -> Contents {
    let backup = store.runs().iter().rev().find_map(|run| {
        run.state().ok()?.info.filter(|info| info.head.branch.as_deref() == Some(branch))?;
        managed_files::read(&managed_files::find_copy(&run.backups(), key))
    });
    backup
        .or_else(|| git.file(&git.tree_of(Some(&git.branch_tip(branch).ok()??)).ok()?, key).ok()?)
}
