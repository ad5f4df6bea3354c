//! The loop's decisions. There is no I/O, clock, environment or lock in this folder.
//!
//! `Core::step` takes the time and one `Input`, and returns the `Action`s that follow from it. The
//! dispatcher in `runner` carries them out, and their results come back as inputs.
//!
//! A run has a slot for each job. A slot takes an item and moves it along, one `Task` at a time:
//!
//! ```text
//! Prepare -> Turn -> no claim: again
//!                 -> claim: Stack -> Verify -> Commit -> Land -> done
//!                                      `-> failure: again, or SetAside -> blocked
//! ```
//!
//! Read `schedule.rs` first. It chooses each slot's next task, and `iteration.rs` handles turns.
//! `claims.rs`, `verdicts.rs` and `commits.rs` take a claim to its commit. The other files are
//! their rules.

mod backlog;
mod claims;
mod commits;
mod failures;
mod fingerprint;
mod handover;
mod iteration;
mod ledger;
mod limits;
mod messages;
mod outage;
mod outcome;
mod policy;
mod promise;
mod queue;
pub mod recovery;
mod schedule;
mod slot;
mod start_and_end;
mod turn;
mod verdicts;

use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::Timestamp;

pub use self::backlog::{Backlog, OpenItem};
pub use self::ledger::{Grant, Ledger};
pub use self::messages::*;
use self::outage::Outage;
use self::outcome::StopReason;
pub use self::outcome::done_event;
pub use self::policy::{AgentInfo, Policy, WorkPolicy};
use self::queue::Queue;
use self::slot::Slot;
use crate::error::Error;
use crate::record::{Decision, Event, Item, Outcome, Request, State, Status};

pub struct Core {
    policy: Policy,
    ledger: Ledger,
    /// `None` from a change to the work until the dispatcher has sent it again.
    backlog: Option<Rc<Backlog>>,
    slots: Vec<Slot>,
    queue: Queue,
    outage: Outage,
    phase: RunPhase,
    /// The done stories whose own checks a later story broke.
    broken: BTreeSet<String>,
}

#[derive(PartialEq)]
enum RunPhase {
    Starting,
    OpeningChecks,
    Working,
    Ended,
}

impl Core {
    pub fn new(policy: Policy, state: State) -> Self {
        Self {
            ledger: Ledger::new(state, policy.budget),
            backlog: None,
            slots: (0..policy.jobs).map(|_| Slot::default()).collect(),
            queue: Queue::default(),
            outage: Outage::default(),
            phase: RunPhase::Starting,
            broken: BTreeSet::new(),
            policy,
        }
    }

    pub fn state(&self) -> &State {
        &self.ledger.state
    }

    pub fn step(&mut self, now: Timestamp, input: Input) -> Vec<Action> {
        self.ledger.now = now;
        match input {
            Input::Tick => self.schedule(),
            Input::Backlog(backlog) => self.set_backlog(backlog),
            Input::Request { request, inbox_position } => self.steer(request, inbox_position),
            Input::Signal(cause) => self.ledger.abort(StopReason::new(Outcome::Cancelled, cause)),
            Input::Error(cause) => self.ledger.abort(StopReason::new(Outcome::Error, cause)),
            Input::Report { slot, report } => self.on_report(slot, report),
            Input::Finished { slot, result } => self.on_finished(slot, result),
        }
        self.ledger.take_actions()
    }

    fn on_report(&mut self, slot: usize, report: Report) {
        match report {
            Report::Event(event) => self.ledger.record(event),
            Report::Spending { turn, usage } => self.ledger.enforce_budget(turn, usage),
            Report::WantsReview(review) => self.slots[slot].review = Some(review),
            Report::TurnEnded(reply) => self.ledger.end_turn(&reply),
        }
    }

    fn on_finished(&mut self, slot: usize, result: TaskResult) {
        let Some(running) = self.slots[slot].running.take() else { return };
        let item = self.slots[slot].item.clone().unwrap_or_default();
        match result {
            TaskResult::Cancelled => self.abandon_commit(&item),
            TaskResult::Error(cause) => self.ledger.abort(StopReason::new(Outcome::Error, cause)),
            TaskResult::OpeningChecks(checks) => self.on_opening_checks(checks),
            TaskResult::Prepared(prepared) => self.on_prepared(slot, &item, prepared),
            TaskResult::Turn(facts) => self.on_turn(slot, &item, *facts),
            TaskResult::Stacked(_) if running.is_outdated => {}
            TaskResult::Stacked(stacked) => self.on_stacked(slot, &item, stacked),
            TaskResult::Verified(verified) => self.on_verified(slot, &item, &running, verified),
            TaskResult::Committed(committed) => self.on_committed(slot, &item, committed),
            TaskResult::Landed(landing) => self.on_landed(slot, &item, landing),
            TaskResult::SetAside => self.on_set_aside(slot, &item),
            TaskResult::Answered(answer) => self.on_answered(&item, answer),
            TaskResult::Chosen(choice) => self.on_chosen(&item, choice),
            TaskResult::Rechecked(failures) => self.on_rechecked(failures),
        }
    }

    /// Also tells the journal of any change to the list of work.
    fn set_backlog(&mut self, mut backlog: Backlog) {
        // A resumed run shows the lists again, since its output has not had them yet.
        let is_first = self.phase == RunPhase::Starting && self.backlog.is_none();
        if backlog.todos != self.state().todos || (is_first && !backlog.todos.is_empty()) {
            self.ledger.record(Event::Todos { todos: backlog.todos.clone() });
        }
        if is_first || !self.state().lists(&backlog.items) {
            self.ledger.record(Event::Items { items: backlog.items.clone() });
        }
        if self.policy.jobs > 1 {
            backlog.put_longest_chains_first();
        }
        self.backlog = Some(Rc::new(backlog));
    }

    fn steer(&mut self, request: Request, inbox_position: u64) {
        if let Request::Decide { item, title, decision, .. } = &request {
            let listing = self.state().listing();
            let listed = listing.iter().find(|listed| listed.id == *item && listed.title == *title);
            if listed.is_none_or(|known| known.state == Status::Done && *decision == Decision::Skip)
            {
                return;
            }
        }
        self.ledger.record(Event::Steered { request: request.clone(), inbox_position });
        match request {
            Request::Cancel { after_iteration } => {
                let cause = Error::new("a person asked it to stop");
                let reason = StopReason::new(Outcome::Cancelled, cause);
                if after_iteration { self.ledger.drain(reason) } else { self.ledger.abort(reason) }
            }
            Request::Decide { item, decision, handover, .. }
                if decision != Decision::Reopen || handover.aim.is_some() =>
            {
                if let Some(slot) = self.slot_of(&item) {
                    self.cancel(slot);
                }
            }
            _ => {}
        }
    }

    fn slot_of(&self, item: &str) -> Option<usize> {
        self.slots.iter().position(|slot| slot.item.as_ref().is_some_and(|held| held.id == item))
    }

    fn start(&mut self, slot: usize, task: Task) {
        self.slots[slot].begin(&task);
        let item = self.slots[slot].item.clone().unwrap_or_default();
        self.ledger.push(Action::Start { slot, item, task: Box::new(task) });
    }

    fn cancel(&mut self, slot: usize) {
        if let Some(running) = &mut self.slots[slot].running
            && !running.is_cancelled
        {
            running.is_cancelled = true;
            self.ledger.push(Action::Cancel { slot });
        }
    }

    /// Sets an item's state in the plan, and then in the journal.
    fn settle(&mut self, item: &Item, status: Status, entry: String, event: Event) {
        self.ledger.push(Action::Mark { item: item.id.clone(), status, entry });
        self.ledger.record(event);
        self.backlog = None;
    }
}

#[cfg(test)]
mod simulation;
