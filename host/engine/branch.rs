//! Getting a checkout ready for a plan: no stray work, the plan's branch, and the archive.

use std::path::Path;
use std::sync::Arc;

use super::site::{self, kept_path};
use crate::error::{Error, Result};
use crate::git::{Difference, Worktree};
use crate::journal::Store;
use crate::plan::{self, Mark, Plan, Story, archive, progress};
use crate::text::{shown_path, some_of};
use crate::ui::say;
use crate::work::{Contents, Stories, bytes};
use crate::{files, setup};

/// The uncommitted changes in `tree`, apart from ralph's own files.
pub fn stray_changes(git: &Worktree, tree: &str) -> Result<Vec<String>> {
    let committed = git.head_tree()?;
    let is_stray = |change: &&Difference| {
        let Ok(path) = change.path.strip_prefix(&git.prefix) else { return true };
        let read = |tree| git.file(tree, &change.path, 1 << 20).ok().flatten();
        !setup::is_own_change(path, read(&committed).as_deref(), read(tree).as_deref())
    };
    Ok(git.changes(&committed, tree)?.iter().filter(is_stray).map(Difference::name).collect())
}

pub fn refuse_stray(names: &[String]) -> Error {
    Error::new(format!("there is uncommitted work: {}", some_of(names)))
        .hint("commit or stash it, or have git ignore it")
        .hint("or pass --allow-dirty: it is then saved under a ref, and stays among the files")
}

/// Switches to the plan's branch. If the last plan had another, that one is archived.
pub fn enter(git: &Worktree, store: &Store, stories: &Stories) -> Result<()> {
    let Some(branch) = &stories.plan.branch else { return Ok(()) };
    let log_path = git.top.join(&stories.log_key);
    let log = site::read(&log_path);
    if git.head()?.branch.as_ref() != Some(branch) {
        refuse_another_plan(git, branch, stories)?;
        git.switch(branch)?;
    }
    let last = archive::last_branch(&git.root);
    if let Some(last) = last.as_ref().filter(|last| *last != branch) {
        // A plan that is under way has its own log already.
        let is_new = stories.plan.stories.iter().all(|story| story.mark != Mark::Done);
        let former_log =
            log.filter(|_| is_new).or_else(|| former(git, store, last, &stories.log_key));
        let former_plan = former(git, store, last, &stories.plan_key);
        archive(git, last, &former_plan, &former_log)?;
        if is_new {
            files::write_atomically(&log_path, &progress::header())?;
        }
    }
    if last.as_ref() == Some(branch) { Ok(()) } else { archive::note_branch(&git.root, branch) }
}

/// Switching replaces the plan with the branch's, which must not make stories vanish.
fn refuse_another_plan(git: &Worktree, branch: &str, stories: &Stories) -> Result<()> {
    let Some(tip) = git.destination(branch)? else { return Ok(()) };
    let Some(theirs) = git.file(&tip, &stories.plan_key, u64::MAX)? else { return Ok(()) };
    let Ok(theirs) = Plan::parse(theirs, &stories.plan_key) else { return Ok(()) };
    let is_missing =
        |story: &&Arc<Story>| theirs.story(&story.id).is_none_or(|it| it.title != story.title);
    let missing: Vec<&String> =
        stories.plan.stories.iter().filter(is_missing).map(|it| &it.id).collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!(
        "the branch {branch} has a plan of its own, without {}",
        some_of(&missing)
    ))
    .hint("merge this branch into it, or change `branchName` to begin a new one"))
}

/// The archive is ignored, so `git clean` could remove it. A ref keeps it too.
pub fn archive(git: &Worktree, branch: &str, plan: &Contents, log: &Contents) -> Result<()> {
    let named = [(plan::FILE_NAME, plan), (progress::FILE_NAME, log)];
    let named: Vec<_> = named.iter().filter_map(|(name, it)| Some((*name, bytes(it)?))).collect();
    if named.is_empty() {
        return Ok(());
    }
    let folder = archive::store(&git.root, branch, &named)?;
    let inside = folder.strip_prefix(&git.top).unwrap_or(&folder);
    let mut tree = git.tree_of(None)?;
    for (name, contents) in named {
        tree = git.with_file(&tree, &inside.join(name), contents)?;
    }
    git.save("archive", &tree, None, &format!("the plan of {branch}"))?;
    say::note(&format!("Archived the former plan in {}", shown_path(&folder)));
    Ok(())
}

/// A file as the newest run on `branch` had it, or else as that branch has it.
fn former(git: &Worktree, store: &Store, branch: &str, key: &Path) -> Contents {
    let kept = store.runs().iter().rev().find_map(|run| {
        let setting = run.state().ok()?.setting?;
        site::read(&kept_path(run, key)).filter(|_| setting.head.branch.as_deref() == Some(branch))
    });
    kept.or_else(|| Some(git.file(&format!("refs/heads/{branch}"), key, u64::MAX).ok()??.into()))
}
