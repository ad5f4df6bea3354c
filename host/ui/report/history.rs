//! What happened to each item and in each iteration. `State` forgets this once an item is settled.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::error::Result;
use crate::journal::{RunFolder, Store};
use crate::record::{
    Aim, Caveats, Choice, CommitId, Event, Evidence, Failure, Listed, Record, Role, RunInfo,
    Status, TurnOutcome, Usage, Verdict, WorkSpec, renumbered,
};
use crate::ui::feed::{Feed, RunStatus, item_of, plan_path};

#[derive(Default)]
pub struct History {
    pub status: RunStatus,
    pub began: Option<Timestamp>,
    pub items: HashMap<String, Account>,
    pub attempts: Vec<Attempt>,
    pub warnings: Vec<String>,
    pub saved: Vec<Saved>,
    is_task: bool,
    listed: Vec<Listed>,
}

#[derive(Default)]
pub struct Account {
    pub title: String,
    pub done: Option<Done>,
    /// Why it is blocked, or else why its newest attempt failed.
    pub trouble: Option<String>,
    /// The newest rejection by a verifier.
    pub rejection: Option<String>,
    /// What the agent said with its newest claim.
    pub summary: String,
    /// Of its newest commit, by which that is found again after a rebase.
    pub subject: String,
    /// The commit that took its change out.
    pub reverted_by: Option<CommitId>,
    /// A person's own work is being verified, which is no attempt of an agent's.
    handover: Option<Aim>,
    /// How it came to be skipped, if that was in this run.
    pub skipped: Option<&'static str>,
    /// On its newest claim.
    pub verdicts: Vec<Verdict>,
    pub warnings: Vec<String>,
    pub saved: Vec<Saved>,
    pub usage: Usage,
    /// Places in `attempts`.
    pub attempts: Vec<usize>,
}

pub struct Done {
    pub commit: Option<CommitId>,
    pub verified: bool,
    pub by_person: bool,
    pub evidence: Option<Evidence>,
    pub caveats: Caveats,
}

pub struct Saved {
    pub reference: String,
    pub what: String,
    pub file: Option<String>,
}

/// One iteration, with the checks that followed it.
pub struct Attempt {
    pub item: String,
    /// None if it was given back, as after a rate limit.
    pub iteration: Option<u32>,
    pub time: Timestamp,
    /// In seconds of running time, which leaves out the gap before a resume.
    pub start: f64,
    pub end: f64,
    pub usage: Usage,
    pub result: Turnout,
    pub reason: String,
    pub last_words: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Turnout {
    Unfinished,
    Interrupted(TurnOutcome),
    Worked,
    Failed,
    Rejected,
    Blocked,
    Done { verified: bool, evidence: Option<Evidence> },
}

impl History {
    pub fn of(store: &Store, run: &RunFolder) -> Result<Self> {
        let mut history = Self::default();
        let mut feed = Feed::new(store, run.clone()).without_activity();
        feed.poll(|record, state| history.apply(record, state.seconds))?;
        Ok(Self { status: feed.status, ..history })
    }

    fn apply(&mut self, record: &Record, seconds: f64) {
        self.began.get_or_insert(record.time);
        if let Event::RunStarted(info) = &record.event {
            self.is_task = matches!(info.job, WorkSpec::Task { .. });
        }
        if let Event::Items { items } = &record.event
            && !self.is_task
        {
            let moves = renumbered(&self.listed, items).into_iter();
            let taken = moves.filter_map(|(was, now)| Some((now, self.items.remove(&was)?)));
            let taken: Vec<_> = taken.collect();
            self.items.extend(taken);
            self.listed.clone_from(items);
        }
        let item = match &record.event {
            Event::Reconciled { claim: Some(claim), .. } => Some(&*claim.item),
            event => item_of(event),
        };
        let Some(item) = item else {
            return note(&record.event, &mut self.warnings, &mut self.saved);
        };
        let account = self.items.entry(item.to_owned()).or_default();
        if let Event::IterationStarted { iteration, .. } = record.event {
            account.attempts.push(self.attempts.len());
            self.attempts.push(Attempt {
                item: item.to_owned(),
                iteration: Some(iteration),
                time: record.time,
                start: seconds,
                end: seconds,
                usage: Usage::default(),
                result: Turnout::Unfinished,
                reason: String::new(),
                last_words: String::new(),
            });
        }
        let is_by_hand = account.handover.is_some();
        account.apply(&record.event);
        // A turn on one todo may end in the blocking of another, or in a claim of the whole task.
        let attempt = match self.is_task {
            true => self.attempts.last_mut(),
            false => account.attempts.last().map(|&newest| &mut self.attempts[newest]),
        };
        if let Some(attempt) = attempt.filter(|_| !is_by_hand) {
            attempt.apply(&record.event, seconds);
        }
    }
}

impl Account {
    fn apply(&mut self, event: &Event) {
        let is_reverting = self.handover == Some(Aim::Revert);
        match event {
            Event::HandoverTaken { aim, .. } => {
                self.handover = *aim;
                if matches!(aim, Some(Aim::Finish | Aim::Vouch)) {
                    self.verdicts.clear();
                    self.summary = "A person finished this by hand.".into();
                }
            }
            Event::HandoverRefused { .. } => self.handover = None,
            Event::Reverted { commit, .. } => {
                self.reopen();
                self.reverted_by.clone_from(commit);
            }
            // What is found on the way to a revert says nothing about the story's own work.
            _ if is_reverting => {}
            Event::Committing { subject, .. } => self.subject.clone_from(subject),
            Event::IterationStarted { title, .. } => self.title.clone_from(title),
            Event::Stuck { choice: Choice::Skip, .. } => {
                self.skipped = Some("skipped after the same failure three times");
            }
            Event::Skipped { title, .. } => {
                self.title.clone_from(title);
                self.skipped.get_or_insert("skipped by a person");
            }
            Event::TurnEnded { usage, .. } => self.usage = self.usage + *usage,
            Event::Reconciled { claim: Some(claim), .. } => {
                self.verdicts.clear();
                self.summary.clone_from(&claim.message);
            }
            Event::Verdict { verdict, .. } => {
                self.verdicts.retain(|earlier| earlier.label != verdict.label);
                self.verdicts.push(verdict.clone());
            }
            Event::Failed { failure, .. } => {
                // A person's fix that fails is not why the story was blocked.
                if self.handover.is_none() || self.trouble.is_none() {
                    self.trouble = Some(failure.reason.clone());
                }
                if failure.verifier.is_some() {
                    self.rejection = Some(failure.reason.clone());
                }
            }
            Event::Blocked { title, reason, .. } => {
                (self.title, self.trouble) = (title.clone(), Some(reason.clone()));
            }
            Event::Done { title, commit, verified, by_person, evidence, caveats, .. } => {
                (self.title, self.trouble) = (title.clone(), None);
                self.handover = None;
                self.done = Some(Done {
                    commit: commit.clone(),
                    verified: *verified,
                    by_person: *by_person,
                    evidence: *evidence,
                    caveats: caveats.clone(),
                });
            }
            Event::Reopened { .. } => self.reopen(),
            event => note(event, &mut self.warnings, &mut self.saved),
        }
    }

    fn reopen(&mut self) {
        self.done = None;
        self.trouble = None;
        self.rejection = None;
        self.skipped = None;
        self.handover = None;
        self.verdicts.clear();
    }
}

impl Attempt {
    fn apply(&mut self, event: &Event, seconds: f64) {
        match event {
            Event::TurnEnded { role, outcome, message, usage, .. } => {
                self.usage = self.usage + *usage;
                match (role, outcome) {
                    (Role::Oracle, _) => {}
                    (_, TurnOutcome::Finished) => {
                        (self.result, self.last_words) = (Turnout::Worked, message.clone());
                    }
                    (_, TurnOutcome::Stopped) => self.result = Turnout::Interrupted(*outcome),
                    _ => {
                        (self.result, self.reason) =
                            (Turnout::Interrupted(*outcome), message.clone())
                    }
                }
            }
            Event::Reconciled { counted, claim, .. } => {
                self.iteration = self.iteration.filter(|_| *counted);
                if claim.is_some() {
                    self.result = Turnout::Unfinished;
                }
                return;
            }
            Event::Verdict { .. } => {}
            Event::Failed { failure: Failure { reason, verifier, .. }, .. } => {
                self.result = if verifier.is_some() { Turnout::Rejected } else { Turnout::Failed };
                self.reason.clone_from(reason);
            }
            Event::Blocked { reason, .. } => {
                (self.result, self.reason) = (Turnout::Blocked, reason.clone())
            }
            Event::Done { verified, by_person: false, evidence, .. } => {
                self.result = Turnout::Done { verified: *verified, evidence: *evidence };
            }
            _ => return,
        }
        self.end = seconds;
    }
}

fn note(event: &Event, warnings: &mut Vec<String>, saved: &mut Vec<Saved>) {
    match event {
        Event::Warning { message, .. } if !warnings.contains(message) => {
            warnings.push(message.clone())
        }
        Event::Saved { reference, what, file, .. } => {
            saved.push(Saved {
                reference: reference.clone(),
                what: what.clone(),
                file: file.clone(),
            });
        }
        _ => {}
    }
}

/// For the stories that were done before this run: the run of the same plan and branch that did
/// each, and its account there.
pub fn earlier_evidence(
    store: &Store,
    info: &RunInfo,
    history: &History,
    items: &[Listed],
) -> HashMap<String, (u32, Account)> {
    let done_here = |id: &str| history.items.get(id).is_some_and(|account| account.done.is_some());
    let mut wanted: Vec<&Listed> =
        items.iter().filter(|item| item.state == Status::Done && !done_here(&item.id)).collect();
    let place = |info: &RunInfo| (plan_path("".as_ref(), info), info.head.branch.clone());
    let mut found = HashMap::new();
    for run in store.runs().iter().rev().filter(|run| run.number < info.run) {
        if wanted.is_empty() || place(info).0.is_none() {
            break;
        }
        let Ok(mut earlier) = History::of(store, run) else { continue };
        if earlier.status.state.info.as_ref().map(place) != Some(place(info)) {
            continue;
        }
        let marked = store.marked_since(&earlier.status.state).unwrap_or_default();
        // The newest run that touched a story has the last word, even if that is "not done".
        wanted.retain(|item| {
            let Some(account) = earlier.items.remove(&item.id) else { return true };
            let is_marked = marked.contains(&(item.id.clone(), item.title.clone()));
            if account.done.is_some() && account.title == item.title && !is_marked {
                found.insert(item.id.clone(), (run.number, account));
            }
            false
        });
    }
    found
}
