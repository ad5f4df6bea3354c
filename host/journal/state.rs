//! Where a run stands: a fold over its journal, and nothing else.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::event::{
    Base, Before, Choice, Conversation, Decision, Ending, Event, Failure, Listed, Outcome, Record,
    Request, Role, Setting, Status, Todo, TurnOutcome, Usage, Verdict,
};
use crate::git::{Head, Oid};

#[derive(Debug, Default)]
pub struct State {
    pub setting: Option<Setting>,
    pub ending: Option<Ending>,
    pub listed: Vec<Listed>,
    pub todos: Vec<Todo>,
    pub items: BTreeMap<String, Progress>,
    /// The project as the run found it.
    pub origin: Option<Base>,
    /// The verdicts on the project before the work now under way.
    pub baseline: Vec<Verdict>,
    pub detected_checks: Vec<String>,
    pub iterations: u32,
    pub turns: u32,
    /// Time spent running, up to `updated`.
    pub seconds: f64,
    pub updated: Option<Timestamp>,
    /// The iterations and seconds that had been used when the run last stopped for a limit or a person.
    pub renewed_at: (u32, f64),
    pub blocked_in_a_row: u32,
    pub hints: Vec<String>,
    pub inbox_position: u64,
    pub paused: bool,
    pub waits: BTreeMap<String, Wait>,
    pub conversations: BTreeMap<String, Conversation>,
    /// The newest loop summary, and the iteration after which it was written.
    pub summary: Option<(u32, String)>,
    ended_usage: Usage,
    running_usage: HashMap<u32, Usage>,
}

/// What has happened to one item.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub settled: Option<Status>,
    pub verified: bool,
    /// A person's decision that has not been carried out yet.
    pub decision: Option<Decision>,
    pub started: Option<Started>,
    pub phase: Phase,
    pub iteration: u32,
    pub turn: u32,
    /// Whether any of its turns changed the project.
    pub changed: bool,
    pub failures: Vec<Failure>,
    /// How many of the failures have been answered by a choice.
    pub answered: usize,
    pub choice: Option<Choice>,
    /// The hints that a turn which did not count had been given.
    pub hints: Vec<String>,
    /// What the host has had to put right since the agent was last told.
    pub repairs: Vec<String>,
    pub agent_commits: Vec<String>,
    /// Of the newest claim.
    pub verdicts: Vec<Verdict>,
}

/// The work under way on an item.
#[derive(Debug, Clone, PartialEq)]
pub struct Started {
    pub base: Base,
    pub tree: Oid,
    pub conflicts: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub enum Phase {
    #[default]
    Idle,
    Turn(Before),
    /// With the agent's last message.
    Claimed(String),
    Committing(Box<Commit>),
}

#[derive(Debug, Clone)]
pub struct Commit {
    pub head: Head,
    pub tree: Oid,
    pub subject: String,
    pub entry: String,
    claim: String,
}

#[derive(Debug, Clone, Copy)]
pub struct Wait {
    pub until: Timestamp,
    /// How many waits have followed one another with no good turn between.
    pub streak: u32,
}

impl State {
    /// The name of the worker's conversation. Every other is a verifier's.
    pub const WORKER_THREAD: &str = "worker";

    /// The run's usage, if `turn` has used `usage` by now.
    pub fn usage_with(&self, turn: u32, usage: Usage) -> Usage {
        let others = self.running_usage.iter().filter(|(other, _)| **other != turn);
        others.fold(self.ended_usage + usage, |sum, (_, &usage)| sum + usage)
    }

    /// The items that have been begun, and neither settled nor left.
    pub fn under_way(&self) -> Vec<(String, Started)> {
        let started = |(id, progress): (&String, &Progress)| {
            progress.started.clone().map(|started| (id.clone(), started))
        };
        self.items.iter().filter_map(started).collect()
    }

    /// The decisions that wait to be carried out, on the items that are or are not `under_way`.
    pub fn decided(&self, under_way: bool) -> Vec<(Listed, Decision)> {
        let decided = |(id, progress): (&String, &Progress)| {
            let decision = progress.decision.filter(|_| progress.started.is_some() == under_way)?;
            Some((self.listed.iter().find(|listed| listed.id == *id)?.clone(), decision))
        };
        self.items.iter().filter_map(decided).collect()
    }

    pub fn usage(&self) -> Usage {
        self.running_usage.values().fold(self.ended_usage, |sum, &usage| sum + usage)
    }

    /// The time spent running, for a run that is still going at `now`.
    pub fn seconds_at(&self, now: Timestamp) -> f64 {
        let since = self.updated.map_or(0.0, |updated| now.duration_since(updated).as_secs_f64());
        self.seconds + since.max(0.0)
    }

    pub fn resumable(&self) -> bool {
        self.setting.is_some() && self.ending.as_ref().is_none_or(|ending| ending.resumable)
    }

    /// Whether it ended for want of a person, and can go on once they have decided.
    pub fn awaits_a_person(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.outcome == Outcome::Blocked)
    }

    pub fn progress(&self, item: &str) -> Progress {
        self.items.get(item).cloned().unwrap_or_default()
    }

    /// The list of work as it stands, with what a person has decided even if the run has yet to
    /// carry it out.
    pub fn listing(&self) -> Vec<Listed> {
        let current = |listed: &Listed| {
            let state = self.status(listed);
            let state = match self.items.get(&listed.id).and_then(|progress| progress.decision) {
                Some(Decision::Done) => Status::Done,
                Some(Decision::Skip) if state != Status::Done => Status::Skipped,
                Some(Decision::Reopen) => Status::Open,
                _ => state,
            };
            Listed { state, ..listed.clone() }
        };
        self.listed.iter().map(current).collect()
    }

    /// Whether the journal already tells of this list.
    pub fn lists(&self, items: &[Listed]) -> bool {
        let same = |(ours, theirs): (&Listed, &Listed)| {
            (&ours.id, &ours.title, self.status(ours)) == (&theirs.id, &theirs.title, theirs.state)
        };
        self.listed.len() == items.len() && self.listed.iter().zip(items).all(same)
    }

    fn status(&self, listed: &Listed) -> Status {
        self.items.get(&listed.id).and_then(|progress| progress.settled).unwrap_or(listed.state)
    }

    pub fn apply(&mut self, record: &Record) {
        // The time between a stop and a resume is not the run's.
        if !matches!(record.event, Event::RunResumed(_) | Event::Recovering)
            && self.ending.is_none()
        {
            self.seconds = self.seconds_at(record.time);
        }
        self.updated = Some(record.time);
        match record.event.clone() {
            Event::RunStarted(setting) | Event::RunResumed(setting) => self.begin(*setting),
            Event::RunEnded(ending) => self.ending = Some(*ending),
            Event::Items { items } => self.list(items),
            Event::ChecksDetected { commands } => self.detected_checks = commands,
            Event::Todos { todos } => self.todos = todos,
            Event::Baseline { base, verdicts } => {
                (self.origin, self.baseline) = (Some(base), verdicts);
            }
            Event::Usage { turn, usage, .. } => _ = self.running_usage.insert(turn, usage),
            Event::TurnStarted { turn, item, role, .. } => {
                self.turns = self.turns.max(turn);
                let progress = self.item(item);
                progress.turn = turn;
                progress.repairs.retain(|_| role == Role::Oracle);
            }
            Event::TurnEnded { turn, agent, outcome, usage, .. } => {
                self.running_usage.remove(&turn);
                self.ended_usage = self.ended_usage + usage;
                let now = record.time;
                if outcome == TurnOutcome::Finished {
                    self.waits.retain(|name, wait| *name != agent || wait.until > now);
                }
            }
            Event::Conversation { thread, conversation } => match conversation {
                Some(conversation) => _ = self.conversations.insert(thread, conversation),
                None => _ = self.conversations.remove(&thread),
            },
            Event::Waiting { agent, until, .. } => {
                // Jobs that meet one limit together lengthen the backoff once.
                let next =
                    |wait: &Wait| wait.streak.saturating_add((wait.until <= record.time).into());
                let streak = self.waits.get(&agent).map_or(1, next);
                self.waits.insert(agent, Wait { until, streak });
            }
            Event::Summary { iteration, text } => self.summary = Some((iteration, text)),
            Event::Steered { request, inbox_position } => {
                self.inbox_position = inbox_position;
                self.steer(request);
            }
            event => self.advance(event),
        }
    }

    fn begin(&mut self, setting: Setting) {
        match self.ending.take().map(|ending| ending.outcome) {
            Some(Outcome::Limit) => self.renewed_at = (self.iterations, self.seconds),
            Some(Outcome::Stopped | Outcome::Blocked) => {
                (self.renewed_at, self.blocked_in_a_row) = ((self.iterations, self.seconds), 0);
            }
            _ => {}
        }
        self.paused = false;
        // The person may have changed the account or its plan meanwhile.
        self.waits.clear();
        self.inbox_position = setting.inbox_position;
        self.setting = Some(setting);
    }

    /// A plan edited between runs is the user's word on what is done.
    fn list(&mut self, items: Vec<Listed>) {
        for listed in &items {
            if let Some(progress) = self.items.get_mut(&listed.id)
                && progress.settled.is_some_and(|settled| settled != listed.state)
            {
                *progress = Progress::default();
            }
        }
        self.listed = items;
    }

    pub(super) fn steer(&mut self, request: Request) {
        match request {
            Request::Hint { text } => self.hints.push(text),
            Request::Decide { item, decision, .. } => self.item(item).decision = Some(decision),
            Request::Pause => self.paused = true,
            Request::Continue | Request::Cancel { .. } => self.paused = false,
        }
    }

    /// The events that move one item along.
    fn advance(&mut self, event: Event) {
        match event {
            Event::ItemStarted { item, base, tree, conflicts, .. } => {
                self.item(item).started = Some(Started { base, tree, conflicts });
            }
            Event::ItemLeft { item } => {
                let progress = self.item(item);
                (progress.started, progress.phase) = (None, Phase::Idle);
                self.blocked_in_a_row = 0;
            }
            Event::Rebased { item, onto } => {
                let told =
                    format!("the work now stands on what reached the branch meanwhile: {onto}");
                self.item(item).repairs.push(told);
            }
            Event::Warning { item: Some(item), message } => self.item(item).repairs.push(message),
            Event::IterationStarted { item, iteration, before, .. } => {
                self.iterations = self.iterations.saturating_add(1);
                let hints = std::mem::take(&mut self.hints);
                let progress = self.item(item);
                progress.hints.extend(hints);
                (progress.iteration, progress.phase) = (iteration, Phase::Turn(before));
            }
            Event::Reconciled { item, tree, counted, changed, claim, agent_commits } => {
                self.iterations = self.iterations.saturating_sub(u32::from(!counted));
                let progress = self.item(item);
                progress.started.iter_mut().for_each(|started| started.tree = tree.clone());
                progress.changed |= changed;
                progress.agent_commits.extend(agent_commits);
                progress.hints.retain(|_| !counted);
                progress.verdicts.clear();
                progress.phase = Phase::Idle;
                if let Some(claim) = claim {
                    self.item(claim.item).phase = Phase::Claimed(claim.message);
                }
            }
            Event::Verdict { item, verdict } => {
                let verdicts = &mut self.item(item).verdicts;
                verdicts.retain(|earlier| earlier.label != verdict.label);
                verdicts.push(verdict);
            }
            Event::Failed { item, failure } => {
                let progress = self.item(item);
                progress.failures.push(failure);
                progress.phase = Phase::Idle;
            }
            Event::Stuck { item, choice } => {
                let progress = self.item(item);
                (progress.answered, progress.choice) = (progress.failures.len(), Some(choice));
            }
            Event::Committing { item, head, tree, subject, entry } => {
                let phase = &mut self.item(item).phase;
                let claim =
                    if let Phase::Claimed(claim) = phase { claim.clone() } else { String::new() };
                *phase = Phase::Committing(Box::new(Commit { head, tree, subject, entry, claim }));
            }
            Event::CommitAbandoned { item } => {
                let phase = &mut self.item(item).phase;
                if let Phase::Committing(commit) = phase {
                    *phase = Phase::Claimed(commit.claim.clone());
                }
            }
            Event::Done { item, verified, by_person, .. } => {
                let verdicts = self.settle(item.clone(), Status::Done).verdicts;
                self.item(item).verified = verified;
                if !by_person {
                    (self.baseline, self.blocked_in_a_row) = (verdicts, 0);
                }
            }
            Event::Blocked { item, .. } => {
                self.blocked_in_a_row = self.blocked_in_a_row.saturating_add(1);
                let failures = self.settle(item.clone(), Status::Blocked).failures;
                self.item(item).failures = failures;
            }
            Event::Skipped { item, .. } => _ = self.settle(item, Status::Skipped),
            Event::Reopened { item, .. } => {
                self.listed
                    .iter_mut()
                    .filter(|listed| listed.id == item)
                    .for_each(|listed| listed.state = Status::Open);
                let progress = self.item(item);
                match progress.settled {
                    Some(_) => *progress = Progress::default(),
                    None => progress.decision = None,
                }
            }
            _ => {}
        }
    }

    fn item(&mut self, id: String) -> &mut Progress {
        self.items.entry(id).or_default()
    }

    /// Forgets the work on an item, so that a long run's state stays small, and returns it.
    fn settle(&mut self, id: String, status: Status) -> Progress {
        let progress = self.item(id);
        let decision = progress.decision.filter(|&decision| {
            !matches!(
                (decision, status),
                (Decision::Done | Decision::Skip, Status::Done) | (Decision::Skip, Status::Skipped)
            )
        });
        std::mem::replace(
            progress,
            Progress { settled: Some(status), decision, ..Progress::default() },
        )
    }
}
