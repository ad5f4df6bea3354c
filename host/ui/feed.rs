//! Follows a run from outside it: its journal and its agents' activity, merged in order of time.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::jobs::Jobs;
use super::line::Tone;
use super::pulse::Pulse;
use super::wording;
use crate::error::Result;
use crate::journal::{Follower, RunFolder, Store};
use crate::record::{Event, Listed, Record, RunInfo, State, WorkSpec};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Life {
    #[default]
    Running,
    Ended,
    /// Its process is gone, and it recorded no ending.
    CutOff,
}

/// Where a run stands.
#[derive(Default)]
pub struct RunStatus {
    pub state: State,
    pub pulse: Pulse,
    pub jobs: Jobs,
    pub life: Life,
}

impl RunStatus {
    pub fn apply(&mut self, record: &Record) {
        if !matches!(record.event, Event::Activity { .. }) {
            self.state.apply(record);
            self.jobs.apply(&record.event, self.state.seconds);
        }
        self.pulse.apply(record);
    }

    pub fn listing(&self) -> Vec<Listed> {
        self.state
            .ending
            .as_ref()
            .map_or_else(|| self.state.listing(), |ending| ending.items.clone())
    }

    pub fn seconds(&self, now: jiff::Timestamp) -> f64 {
        if self.life == Life::Running { self.state.seconds_at(now) } else { self.state.seconds }
    }

    pub fn headline(&self) -> (Tone, &'static str) {
        match (&self.state.ending, self.life) {
            (Some(ending), _) => wording::outcome(ending.outcome),
            (None, Life::CutOff) => (Tone::Bad, "Cut off"),
            (None, _) if self.state.paused => (Tone::Caution, "Paused"),
            (None, _) => (Tone::Accent, "Running"),
        }
    }
}

/// The plan of a run in the checkout at `top`, if it has one.
pub fn plan_path(top: &Path, info: &RunInfo) -> Option<PathBuf> {
    let WorkSpec::Stories { plan, .. } = &info.job else { return None };
    Some(top.join(&info.folder).join(plan))
}

/// The story, todo or node that an event is about.
pub fn item_of(event: &Event) -> Option<&str> {
    match event {
        Event::ItemStarted { item, .. }
        | Event::Rebased { item, .. }
        | Event::IterationStarted { item, .. }
        | Event::TurnStarted { item, .. }
        | Event::Activity { item, .. }
        | Event::TurnEnded { item, .. }
        | Event::Reconciled { item, .. }
        | Event::Verdict { item, .. }
        | Event::Failed { item, .. }
        | Event::Challenged { item, .. }
        | Event::Queued { item, .. }
        | Event::Stuck { item, .. }
        | Event::Committing { item, .. }
        | Event::Done { item, .. }
        | Event::Blocked { item, .. }
        | Event::Skipped { item, .. }
        | Event::HandoverTaken { item, .. }
        | Event::HandoverRefused { item, .. }
        | Event::Reverted { item, .. }
        | Event::Reopened { item, .. } => Some(item),
        Event::Saved { item, .. } | Event::Warning { item, .. } => item.as_deref(),
        _ => None,
    }
}

/// Only that run can be going, or be resumed.
pub fn is_newest(store: &Store, run: &RunFolder) -> bool {
    store.newest_run().is_some_and(|newest| newest.number == run.number)
}

pub const CUT_OFF: &str = "the run's process is gone, and it recorded no ending";

pub struct Feed {
    pub run: RunFolder,
    pub status: RunStatus,
    store: Store,
    journal: Follower,
    activity: Option<Follower>,
    /// Activity that may come after journal records not read yet.
    early: VecDeque<Record>,
}

impl Feed {
    pub fn new(store: &Store, run: RunFolder) -> Self {
        Self {
            journal: Follower::new(run.journal(), 0),
            activity: Some(Follower::new(run.activity(), 0)),
            early: VecDeque::new(),
            status: RunStatus::default(),
            store: store.clone(),
            run,
        }
    }

    pub fn without_activity(self) -> Self {
        Self { activity: None, ..self }
    }

    /// Hands over the records that are new, each once `status` has taken it in.
    pub fn poll(&mut self, mut take: impl FnMut(&Record, &State)) -> Result<()> {
        // Asked first: a run that ends meanwhile must not look cut off.
        let is_held = self.store.holder().is_some();
        self.read_activity();
        let mut due = self.early.len();
        let mut records = Vec::new();
        self.journal.read(|record: Record, _| records.push(record))?;
        self.read_activity();

        let mut pass = |record: Record| {
            self.status.apply(&record);
            take(&record, &self.status.state);
        };
        for record in records {
            while let Some(earlier) = self.early.pop_front_if(|early| early.time < record.time) {
                due = due.saturating_sub(1);
                pass(earlier);
            }
            pass(record);
        }
        self.early.drain(..due).for_each(pass);

        self.status.life = match self.status.state.ending {
            Some(_) => Life::Ended,
            None if is_held && is_newest(&self.store, &self.run) => Life::Running,
            None => Life::CutOff,
        };
        Ok(())
    }

    /// That file starts again when it is full, which can land a reader in the middle of a line.
    /// The follower steps past such a line, and nothing depends on activity.
    fn read_activity(&mut self) {
        if let Some(activity) = &mut self.activity {
            let _ = activity.read(|record, _| self.early.push_back(record));
        }
    }
}
