//! Opens the stories that are marked done, though the branch lacks their verified work.
//!
//! A dropped or reverted commit usually takes its mark along, but not if git ignores the plan, if a
//! `--worktree` run keeps its own copy, or if the user resolves a conflict so that the mark stays.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::error::Result;
use crate::git::Checkout;
use crate::journal::Store;
use crate::record::{CommitId, Event, Listed, Outcome, State, Status, TreeId, WorkSpec};
use crate::work::{self, Work};

/// A story's id and title, since another plan may have the same ids.
type Key = (String, String);

/// Those whose work the user has taken off the branch. Returns a warning for each.
pub fn reopen(git: &Checkout, spec: &WorkSpec, work: &mut dyn Work) -> Result<Vec<String>> {
    let WorkSpec::Stories { .. } = spec else { return Ok(Vec::new()) };
    let head = git.tip()?;
    let Past { commits, newest, .. } = Past::of(&Store::of(git), &head.branch);
    let Some((tip, newest)) = head.commit.zip(newest) else { return Ok(Vec::new()) };
    let lost = git.stories_lost_between(&newest, &tip)?;
    let history = git.run(["rev-list", tip.as_str()])?;
    let history: HashSet<&str> = history.lines().collect();
    let reverts = git.revert_messages(&tip)?;

    let mut warnings = Vec::new();
    for item in work.backlog().items.into_iter().filter(|item| item.state == Status::Done) {
        let Some(commit) = commits.get(&(item.id.clone(), item.title)) else { continue };
        let is_doubtful = !history.contains(commit.as_str()) || reverts.contains(commit.as_str());
        let is_undone =
            lost.contains(&item.id) || (is_doubtful && lacks_change(git, &tip, commit)?);
        if is_undone && work.mark(&item.id, Status::Open, "").is_ok() {
            warnings.push(format!("the branch no longer has {}, so it is open again", item.id));
        }
    }
    Ok(warnings)
}

/// Those whose mark would pass for the user's, though an agent or ralph left it. For a run's start.
pub fn reopen_unearned(
    git: &Checkout,
    spec: &WorkSpec,
    work: &mut dyn Work,
) -> Result<Vec<String>> {
    let WorkSpec::Stories { .. } = spec else { return Ok(Vec::new()) };
    let (head, store) = (git.tip()?, Store::of(git));
    let Past { abandoned: mut unearned, began_at, newest, .. } = Past::of(&store, &head.branch);
    let known: Vec<CommitId> = began_at.into_iter().chain(newest).collect();
    if let Some(tip) = head.commit.filter(|_| !known.is_empty()) {
        unearned.extend(marked_by_agents(git, spec, &tip, &known)?);
    }
    let by_person = store.marked_since(&State::default())?;

    let mut warnings = Vec::new();
    for item in work.backlog().items.into_iter().filter(|item| item.state == Status::Done) {
        let key = (item.id.clone(), item.title);
        if unearned.contains(&key)
            && !by_person.contains(&key)
            && work.mark(&item.id, Status::Open, "").is_ok()
        {
            let id = item.id;
            warnings
                .push(format!("ralph made no commit for the mark on {id}, so it is open again"));
        }
    }
    Ok(warnings)
}

/// An agent's own commit stays on the branch if the user has committed on top of it.
fn marked_by_agents(
    git: &Checkout,
    spec: &WorkSpec,
    tip: &CommitId,
    known: &[CommitId],
) -> Result<Vec<Key>> {
    let mut marked = Vec::new();
    for commit in git.agent_commits(tip, known)? {
        let (before, after) = git.trees_around(&commit)?;
        let earlier = done_in(git, spec, &before);
        let new = done_in(git, spec, &after).into_iter().filter(|item| !earlier.contains(item));
        marked.extend(new.map(|item| (item.id, item.title)));
    }
    Ok(marked)
}

/// A tree may lack the plan, and then no story is done in it.
pub fn done_in(git: &Checkout, spec: &WorkSpec, tree: &TreeId) -> Vec<Listed> {
    let paths = git.paths();
    let read = |key: &Path| if key.is_relative() { git.file(tree, key) } else { paths.read(key) };
    let items = work::open(spec, &paths, &read, None).map(|work| work.backlog().items);
    items.into_iter().flatten().filter(|item| item.state == Status::Done).collect()
}

/// What the journals say of one branch.
#[derive(Default)]
struct Past {
    /// Of the stories that have stayed done since.
    commits: HashMap<Key, CommitId>,
    /// ralph marked these for a commit that it then gave up. The user's git may have kept the mark.
    abandoned: HashSet<Key>,
    /// Where the first run began.
    began_at: Option<CommitId>,
    /// The last commit that ralph made or verified.
    newest: Option<CommitId>,
    titles: HashMap<String, String>,
}

impl Past {
    fn of(store: &Store, branch: &Option<String>) -> Self {
        let mut past = Self::default();
        for run in store.runs() {
            let Some(info) = run.first_info().filter(|info| info.head.branch == *branch) else {
                continue;
            };
            past.began_at = past.began_at.or(info.head.commit);
            // A damaged old journal only costs what it would have told.
            let _ = run.each_record(|record| past.apply(record.event));
        }
        past
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::ItemStarted { item, title, .. } => _ = self.titles.insert(item, title),
            Event::CommitAbandoned { item } => _ = self.abandoned.insert(self.key(item)),
            Event::Committing { item, .. } => _ = self.abandoned.remove(&self.key(item)),
            // A run that ends in order leaves the true marks.
            Event::RunEnded(ending) if ending.outcome != Outcome::Error => self.abandoned.clear(),
            Event::Done { item, title, commit: Some(commit), .. } => {
                self.commits.insert((item, title), commit.clone());
                self.newest = Some(commit);
            }
            Event::Done { item, title, commit: None, .. } => {
                self.abandoned.remove(&self.key(item.clone()));
                self.commits.remove(&(item, title));
            }
            Event::Reverted { commit: Some(commit), .. } | Event::BranchVerified { commit } => {
                self.newest = Some(commit);
            }
            Event::Items { items } => {
                for item in items.into_iter().filter(|item| item.state != Status::Done) {
                    self.commits.remove(&(item.id, item.title));
                }
            }
            _ => {}
        }
    }

    fn key(&self, id: String) -> Key {
        let title = self.titles.get(&id).cloned().unwrap_or_default();
        (id, title)
    }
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
    let is_reverted =
        git.merge_cleanly(&after, &now, &git.without_change(commit)?)?.as_ref() == Some(&now);
    Ok(!changed.is_empty() && (is_dropped || is_reverted))
}
