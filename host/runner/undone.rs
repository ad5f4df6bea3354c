//! Opens the stories that are marked done, though the branch lacks their verified work.
//!
//! A dropped or reverted commit usually takes its mark along, but not if git ignores the plan, or if a
//! `--worktree` run keeps its own copy. Code that is lost in a conflict always leaves its mark behind.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::error::Result;
use crate::git::Checkout;
use crate::journal::Store;
use crate::record::{CommitId, Event, Listed, State, Status, TreeId, WorkSpec};
use crate::work::{self, Work};

/// Returns a warning for each.
pub fn reopen(git: &Checkout, spec: &WorkSpec, work: &mut dyn Work) -> Result<Vec<String>> {
    let WorkSpec::Stories { plan, .. } = spec else { return Ok(Vec::new()) };
    let head = git.tip()?;
    let has_marks_in_commits =
        git.given_branch.is_none() && !git.committable(vec![git.paths().key(plan)])?.is_empty();
    let Some(tip) = head.commit else { return Ok(Vec::new()) };
    let Committed { stories, began_at, newest } = committed_on(&Store::of(git), &head.branch);
    let known: Vec<CommitId> = began_at.into_iter().chain(newest).collect();
    let Some(newest) = known.last() else { return Ok(Vec::new()) };
    let mut warnings = reopen_agents_marks(git, spec, work, &tip, &known)?;
    let lost = git.stories_lost_between(newest, &tip)?;
    let history = git.run(["rev-list", tip.as_str()])?;
    let history: HashSet<&str> = history.lines().collect();
    let reverts = git.revert_messages(&tip)?;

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

/// An agent's own commit stays on the branch if the user has committed on top of it.
fn reopen_agents_marks(
    git: &Checkout,
    spec: &WorkSpec,
    work: &mut dyn Work,
    tip: &CommitId,
    known: &[CommitId],
) -> Result<Vec<String>> {
    let mut marked = Vec::new();
    for commit in git.agent_commits(tip, known)? {
        let (before, after) = git.trees_around(&commit)?;
        let earlier = done_in(git, spec, &before);
        marked
            .extend(done_in(git, spec, &after).into_iter().filter(|item| !earlier.contains(item)));
    }
    let by_person = Store::of(git).marked_since(&State::default())?;
    let mut warnings = Vec::new();
    for Listed { id, title, .. } in work.backlog().items.iter().filter(|item| marked.contains(item))
    {
        if !by_person.contains(&(id.clone(), title.clone()))
            && work.mark(id, Status::Open, "").is_ok()
        {
            warnings.push(format!("only an agent's commit marks {id}, so it is open again"));
        }
    }
    Ok(warnings)
}

/// A tree may lack the plan, and then no story is done in it.
pub fn done_in(git: &Checkout, spec: &WorkSpec, tree: &TreeId) -> Vec<Listed> {
    let paths = git.paths();
    let read = |key: &Path| if key.is_relative() { git.file(tree, key) } else { paths.read(key) };
    let items = work::open(spec, &paths, &read, None).map(|work| work.backlog().items);
    items.into_iter().flatten().filter(|item| item.state == Status::Done).collect()
}

struct Committed {
    /// By id and title, those that have stayed done since.
    stories: BTreeMap<(String, String), CommitId>,
    /// Where the branch's first run began.
    began_at: Option<CommitId>,
    /// The last commit that ralph made or verified.
    newest: Option<CommitId>,
}

fn committed_on(store: &Store, branch: &Option<String>) -> Committed {
    let (mut stories, mut newest) = (BTreeMap::new(), None);
    let mut runs = store.runs();
    runs.retain(|run| run.first_info().is_some_and(|info| info.head.branch == *branch));
    let began_at = runs.first().and_then(|run| run.first_info()?.head.commit);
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
    Committed { stories, began_at, newest }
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
