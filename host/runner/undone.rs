//! Opens the stories whose work the user has taken off the branch.
//!
//! A dropped or reverted commit usually takes its mark along, but not if git ignores the plan, or if a
//! `--worktree` run keeps its own copy. Code that is lost in a conflict always leaves its mark behind.

use std::collections::{BTreeMap, HashSet};

use crate::error::Result;
use crate::git::Checkout;
use crate::journal::Store;
use crate::record::{CommitId, Event, Status, WorkSpec};
use crate::work::Work;

/// Returns a warning for each.
pub fn reopen(git: &Checkout, spec: &WorkSpec, work: &mut dyn Work) -> Result<Vec<String>> {
    let WorkSpec::Stories { plan, .. } = spec else { return Ok(Vec::new()) };
    let head = git.tip()?;
    let has_marks_in_commits =
        git.given_branch.is_none() && !git.committable(vec![git.paths().key(plan)])?.is_empty();
    let Some(tip) = head.commit else { return Ok(Vec::new()) };
    let Committed { stories, newest } = committed_on(&Store::of(git), &head.branch);
    let Some(newest) = newest else { return Ok(Vec::new()) };
    let lost = git.stories_lost_between(&newest, &tip)?;
    let history = git.run(["rev-list", tip.as_str()])?;
    let history: HashSet<&str> = history.lines().collect();
    let reverts = git.revert_messages(&tip)?;

    let mut warnings = Vec::new();
    for item in work.backlog().items.into_iter().filter(|item| item.state == Status::Done) {
        let Some(commit) = stories.get(&(item.id.clone(), item.title)) else { continue };
        let is_doubtful = !history.contains(commit.as_str()) || reverts.contains(commit.as_str());
        let is_undone = lost.contains(&item.id)
            || (is_doubtful && !has_marks_in_commits && lacks_change(git, &tip, commit)?);
        if is_undone && work.mark(&item.id, Status::Open, "").is_ok() {
            warnings.push(format!("the branch no longer has {}, so it is open again", item.id));
        }
    }
    Ok(warnings)
}

struct Committed {
    /// By id and title, those that have stayed done since.
    stories: BTreeMap<(String, String), CommitId>,
    /// The last commit that ralph made or verified.
    newest: Option<CommitId>,
}

fn committed_on(store: &Store, branch: &Option<String>) -> Committed {
    let (mut stories, mut newest) = (BTreeMap::new(), None);
    let mut runs = store.runs();
    runs.retain(|run| run.first_info().is_some_and(|info| info.head.branch == *branch));
    for run in runs {
        // A damaged old journal only costs what it would have told.
        let _ = run.each_record(|record| match record.event {
            Event::Done { item, title, commit: Some(commit), .. } => {
                stories.insert((item, title), commit.clone());
                newest = Some(commit);
            }
            Event::Reverted { commit: Some(commit), .. } | Event::BranchVerified { commit } => {
                newest = Some(commit);
            }
            Event::Done { item, title, commit: None, .. } => _ = stories.remove(&(item, title)),
            Event::Items { items } => {
                for item in items.into_iter().filter(|item| item.state != Status::Done) {
                    stories.remove(&(item.id, item.title));
                }
            }
            _ => {}
        });
    }
    Committed { stories, newest }
}

/// It goes by the files, since a rebase or a squash replaces a commit and keeps its change.
fn lacks_change(git: &Checkout, tip: &CommitId, commit: &CommitId) -> Result<bool> {
    if git.resolve(commit.as_str())?.is_none() {
        return Ok(false);
    }
    let (before, after) = git.trees_around(commit)?;
    let changed = git.changed_paths(&before, &after)?;
    let now = git.tree_of(Some(tip))?;
    let fork = git.merge_base(commit, tip)?;
    let is_dropped = fork.as_ref() != Some(commit)
        && git.changed_paths(&git.tree_of(fork.as_ref())?, &now)?.is_disjoint(&changed);
    let is_reverted = git.merge_cleanly(&after, &now, &before)?.as_ref() == Some(&now);
    Ok(!changed.is_empty() && (is_dropped || is_reverted))
}
