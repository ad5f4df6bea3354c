//! Finds the stories that the plan calls done, though they are not.
//!
//! A run opens them again, and `status` and `report` show them as open until then. A dropped or
//! reverted commit usually takes its mark along, but not if git ignores the plan, if a `--worktree`
//! run keeps its own copy, or if the user resolves a conflict so that the mark stays.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::agents_marks;
use super::history::History;
use crate::error::Result;
use crate::git::Checkout;
use crate::journal::{self, InboxEntry, Store};
use crate::record::{
    CommitId, Decision, Event, Head, Item, Listed, Outcome, Request, Status, TreeId,
};
use crate::text::shell_word;
use crate::work::{Stories, Work, managed_keys};

/// A story's id and title, since another plan may have the same ids.
pub(super) type Key = (String, String);

pub struct FalseMark {
    pub id: String,
    title: String,
    cause: Cause,
}

enum Cause {
    /// The user has taken its work off the branch.
    Dropped,
    /// An agent may have left the mark, or ralph did for a commit that it then gave up.
    Unearned,
    /// `story redo` unmarks a story without a commit, so `git stash` marks it again.
    SentBack,
}

impl FalseMark {
    pub fn warning(&self) -> String {
        let id = &self.id;
        match self.cause {
            Cause::Dropped => format!("the branch no longer has {id}, so it is open again"),
            Cause::SentBack => {
                format!("{id} still has your feedback to follow, so it is open again")
            }
            Cause::Unearned => format!(
                "ralph made no commit for the mark on {id}, so it is open again; if the mark is \
                yours, `ralph story done {}` closes it",
                shell_word(id)
            ),
        }
    }
}

/// In `work`, which is the plan at `plan`, while no run is at work on it. `branch` is where its
/// commits go, if that may be another than `git` is on.
pub fn find(
    git: &Checkout,
    branch: Option<&str>,
    plan: &Path,
    work: &dyn Work,
) -> Result<Vec<FalseMark>> {
    let head = match branch {
        Some(name) => Head { branch: Some(name.into()), commit: git.branch_tip(name)? },
        None => git.tip()?,
    };
    let past = Past::of(git, head)?;
    let dropped = past.dropped(git, work)?;
    let unearned = &(&past.abandoned | &agents_marks::doubted(git, work)) - &past.vouched;
    let sent_back = sent_back(git, plan)?;
    let false_mark = |key: Key| {
        let cause = if dropped.contains(&key) {
            Cause::Dropped
        } else if unearned.contains(&key) {
            Cause::Unearned
        } else {
            sent_back.contains(&key).then_some(Cause::SentBack)?
        };
        Some(FalseMark { id: key.0, title: key.1, cause })
    };
    Ok(done(work).filter_map(false_mark).collect())
}

/// Only those whose work the user has taken off the branch, which they can do during a run too.
pub fn find_dropped(git: &Checkout, work: &dyn Work) -> Result<Vec<FalseMark>> {
    let dropped = Past::of(git, git.tip()?)?.dropped(git, work)?.into_iter();
    Ok(dropped.map(|(id, title)| FalseMark { id, title, cause: Cause::Dropped }).collect())
}

/// For the journal, since the branch may keep a dropped story's mark and pass it on in a merge.
pub fn doubts(marks: &[FalseMark]) -> Option<Event> {
    let dropped = marks.iter().filter(|mark| matches!(mark.cause, Cause::Dropped));
    let item = |mark: &FalseMark| Item { id: mark.id.clone(), title: mark.title.clone() };
    let items: Vec<Item> = dropped.map(item).collect();
    (!items.is_empty()).then_some(Event::MarksDoubted { items })
}

/// Returns a warning for each story that it opened.
pub fn reopen(work: &mut dyn Work, mut marks: Vec<FalseMark>) -> Vec<String> {
    marks.retain(|mark| work.mark(&mark.id, Status::Open, "").is_ok());
    marks.iter().map(FalseMark::warning).collect()
}

/// The stories that are marked in `after` and not in `before`. A tree may lack the plan.
pub fn newly_marked(git: &Checkout, plan: &Path, [before, after]: [&TreeId; 2]) -> Vec<Listed> {
    let done_in = |tree| {
        let stories = Stories::in_tree(git, plan, tree).into_iter();
        stories
            .flat_map(|stories| stories.backlog().items)
            .filter(|item| item.state == Status::Done)
    };
    let earlier: HashSet<String> = done_in(before).map(|item| item.id).collect();
    done_in(after).filter(|item| !earlier.contains(&item.id)).collect()
}

fn done(work: &dyn Work) -> impl Iterator<Item = Key> {
    let done = work.backlog().items.into_iter().filter(|item| item.state == Status::Done);
    done.map(|item| (item.id, item.title))
}

/// The stories with feedback that no run has read.
fn sent_back(git: &Checkout, plan: &Path) -> Result<HashSet<Key>> {
    let position = journal::newest_state_of(git, plan).inbox_position;
    let mut sent_back = HashSet::new();
    Store::of(git).inbox(position).read(|entry: InboxEntry, _| {
        if let Request::Decide { item, title, handover, .. } = entry.request {
            match handover.redo {
                Some(_) => sent_back.insert((item, title)),
                None => sent_back.remove(&(item, title)),
            };
        }
    })?;
    Ok(sent_back)
}

/// What the journals say of the branch.
#[derive(Default)]
struct Past {
    tip: Option<CommitId>,
    /// Of the stories that have stayed done since.
    commits: HashMap<Key, CommitId>,
    /// A commit of the user's that came just before a story's own, and may have taken in its work.
    carriers: HashMap<Key, CommitId>,
    /// ralph marked these for a commit that it then gave up. The user's git may have kept the mark.
    abandoned: HashSet<Key>,
    /// A person has had the last word on these, and it was "done".
    vouched: HashSet<Key>,
    /// Where the first run began.
    began_at: Option<CommitId>,
    /// The last commit that ralph made or verified.
    newest: Option<CommitId>,
    titles: HashMap<String, String>,
    is_in_place: bool,
}

impl Past {
    fn of(git: &Checkout, head: Head) -> Result<Self> {
        let mut past = Self { tip: head.commit, ..Self::default() };
        for git in git.with_each_given_branch() {
            past.vouched.extend(Store::of(&git).last_decided(Decision::Done)?);
        }
        for run in journal::all_runs(git) {
            let Some(info) = run.first_info().filter(|info| info.head.branch == head.branch) else {
                continue;
            };
            past.began_at = past.began_at.or(info.head.commit);
            // A damaged old journal only costs what it would have told.
            let _ = run.each_record(|record| past.apply(record.event));
        }
        Ok(past)
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::RunStarted(info) | Event::RunResumed(info) => self.is_in_place = !info.isolated,
            Event::ItemStarted { item, title, .. } => _ = self.titles.insert(item, title),
            Event::CommitAbandoned { item } => _ = self.abandoned.insert(self.key(item)),
            Event::Committing { item, head, .. } => {
                let key = self.key(item);
                self.abandoned.remove(&key);
                let known = [&self.newest, &self.began_at];
                match head
                    .commit
                    .clone()
                    .filter(|_| self.is_in_place && !known.contains(&&head.commit))
                {
                    Some(commit) => self.carriers.insert(key, commit),
                    None => self.carriers.remove(&key),
                };
            }
            // A run that ends in order leaves the true marks.
            Event::RunEnded(ending) if ending.outcome != Outcome::Error => self.abandoned.clear(),
            Event::Done { item, title, commit, .. } => {
                let key = (item, title);
                self.abandoned.remove(&key);
                match commit {
                    Some(commit) => self.commits.insert(key, self.newest.insert(commit).clone()),
                    None => self.commits.remove(&key),
                };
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

    fn dropped(&self, git: &Checkout, work: &dyn Work) -> Result<Vec<Key>> {
        let Some((tip, newest)) = self.tip.as_ref().zip(self.newest.as_ref()) else {
            return Ok(Vec::new());
        };
        let git = &git.clone().leaving_out(managed_keys(&git.paths(), work));
        let lost = git.stories_lost_between(newest, tip)?;
        let commits = self.commits_with_work(git)?;
        let absent = git.not_in_history(tip, commits.values())?;
        let history = History::of(git, self.began_at.as_ref(), tip)?;
        let mut of_stories: HashSet<&CommitId> = commits.values().collect();
        // During a run, the journal may not have the newest story yet.
        if !git.describe(tip, "%(trailers:key=Ralph-Story)")?.trim().is_empty() {
            of_stories.insert(tip);
        }
        let reworked = history.reworked(of_stories);
        let mut dropped = Vec::new();
        for key in done(work).filter(|key| !self.vouched.contains(key)) {
            let Some(commit) = commits.get(&key) else { continue };
            let is_doubtful = absent.contains(commit) || reworked.contains(commit);
            if lost.contains(&key.0) || (is_doubtful && history.lacks_change(commit)?) {
                dropped.push(key);
            }
        }
        Ok(dropped)
    }

    /// Each story's commit, or the user's if that has left it nothing but the mark.
    fn commits_with_work(&self, git: &Checkout) -> Result<HashMap<Key, CommitId>> {
        let mut commits = self.commits.clone();
        for (key, carrier) in &self.carriers {
            if let Some(commit) = commits.get_mut(key)
                && let Ok((before, after)) = git.trees_around(commit)
                && git.changes(&before, &after)?.is_empty()
            {
                commit.clone_from(carrier);
            }
        }
        Ok(commits)
    }
}
