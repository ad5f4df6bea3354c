//! Chooses what each idle slot does next, and ends the run when none can do anything.

use super::failures::{self, Next};
use super::outcome::{self, StopReason};
use super::{Action, Backlog, Core, Grant, RunPhase, Task, done_event};
use crate::error::Error;
use crate::record::{
    Choice, Decision, Event, Item, ItemState, OnStuck, Outcome, Phase, Status, TASK,
};
use crate::text::one_line;

/// What became of an idle slot.
#[derive(PartialEq)]
pub enum Moved {
    /// It started a task, or something changed that may let it start one.
    On,
    /// It can go on once time has passed, or a person has lifted a pause.
    Later,
    /// Only another slot's result could let it go on.
    No,
}

/// Whether an item's work so far differs from where it began.
pub fn has_changes(known: &ItemState) -> bool {
    known.work.as_ref().is_some_and(|work| work.tree != work.base.tree)
}

impl Core {
    pub(super) fn schedule(&mut self) {
        if self.phase == RunPhase::Ended {
            return;
        }
        self.ledger.enforce_time_limit();
        self.grant_reviews();
        let Some(backlog) = self.backlog.clone() else { return };
        if self.phase == RunPhase::Starting {
            self.open(&backlog);
        }
        if self.carry_out_waiting_decision() {
            return;
        }
        let mut is_waiting = false;
        if self.phase == RunPhase::Working {
            // Those in the queue go first and in its order, since checks may be scarce.
            let mut order: Vec<usize> = (0..self.slots.len()).collect();
            order.sort_by_key(|&slot| self.queue.position(slot).unwrap_or(usize::MAX));
            for slot in order {
                while self.slots[slot].running.is_none() && !self.ledger.is_aborted() {
                    let moved = self.advance(slot, &backlog);
                    if self.backlog.is_none() {
                        return;
                    }
                    is_waiting |= moved == Moved::Later;
                    if moved != Moved::On {
                        break;
                    }
                }
            }
        }
        let is_running = self.slots.iter().any(|slot| slot.running.is_some());
        // A move that started no task may still have freed a slot that was looked at before it.
        if !is_running && (!is_waiting || self.ledger.is_aborted()) && !self.ledger.has_actions() {
            self.finish(&backlog);
        }
    }

    fn advance(&mut self, slot: usize, backlog: &Backlog) -> Moved {
        let Some(item) = self.slots[slot].item.clone() else {
            self.slots[slot].item = self.next_item(backlog);
            return if self.slots[slot].item.is_some() { Moved::On } else { Moved::No };
        };
        let known = self.state().item(&item.id);
        let open = backlog.find(&item.id);
        let has_work = known.work.is_some() && self.policy.work.commit_per_item;
        match known.decision {
            None if known.handover.aim.is_some() => {
                return self.advance_handover(slot, &item, &known);
            }
            _ if known.settled.is_some() => return self.release(slot),
            Some(Decision::Done) if has_work => return self.advance_claim(slot, &item, open),
            Some(Decision::Skip) => return self.skip(slot, &item, &known),
            Some(decision) => {
                self.carry_out(&item, decision);
                return Moved::On;
            }
            None => {}
        }
        if matches!(known.phase, Phase::Claimed(_) | Phase::Committing(_)) {
            return self.advance_claim(slot, &item, open);
        }
        let mut ladder = self.policy.ladder(open.and_then(|open| open.agent.as_deref()));
        // A person may have reopened what it depends on.
        let is_unwanted =
            open.is_none_or(|open| !open.waits_for.is_empty() && !has_changes(&known));
        match failures::next(&known, ladder.len()) {
            Next::Block(reason) => self.block(slot, &item, &known, reason),
            Next::Skip => self.skip(slot, &item, &known),
            _ if is_unwanted || self.should_postpone(&item, &known, backlog) => {
                self.ledger.record(Event::ItemLeft { item: item.id.clone() });
                self.release(slot)
            }
            _ if self.ledger.stop_reason().is_some() => Moved::No,
            Next::Stuck(reason) => self.choose(slot, &item, reason),
            Next::Try(0) => {
                ladder.splice(1.., self.policy.fallback.clone());
                self.iterate(slot, &item, &ladder)
            }
            // A fallback would use up the stronger agent's tries.
            Next::Try(place) => self.iterate(slot, &item, &ladder[place..=place]),
        }
    }

    /// Work that was begun comes first, since it is in the files.
    fn next_item(&self, backlog: &Backlog) -> Option<Item> {
        let is_free = |id: &str| self.slot_of(id).is_none();
        let decided = self.state().decided(true).into_iter().find(|(item, _)| is_free(&item.id));
        if let Some((listed, _)) = decided {
            return Some(listed.item());
        }
        if let Some(item) = self.next_handover() {
            return Some(item);
        }
        let may_iterate = self.ledger.stop_reason().is_none();
        let urgency = |item: &Item| match self.state().items.get(&item.id) {
            Some(known) if known.settled.is_some() || known.decision.is_some() => None,
            Some(known) if matches!(known.phase, Phase::Claimed(_)) => Some(0),
            Some(known) if known.work.is_some() => Some(1),
            _ if !may_iterate => None,
            _ if self.outage.suspects(&item.id) => Some(3),
            _ => Some(2),
        };
        let ready = backlog.ready().map(|open| &open.item);
        let ready = ready.filter_map(|item| Some((urgency(item)?, item)));
        let mut ready: Vec<_> = ready.collect();
        ready.sort_by_key(|(urgency, _)| *urgency);
        ready.into_iter().map(|(_, item)| item).find(|item| is_free(&item.id)).cloned()
    }

    /// Whether to see how the agent fares with another story, before this one is blocked.
    fn should_postpone(&mut self, item: &Item, known: &ItemState, backlog: &Backlog) -> bool {
        self.outage.suspects(&item.id)
            && !has_changes(known)
            && self.next_item(backlog).is_some()
            && self.outage.postpone(&item.id)
    }

    pub(super) fn release(&mut self, slot: usize) -> Moved {
        self.leave_queue(slot);
        self.slots[slot].release();
        Moved::On
    }

    fn choose(&mut self, slot: usize, item: &Item, reason: String) -> Moved {
        match self.policy.on_stuck {
            OnStuck::Ask => self.start(slot, Task::AskPerson { reason }),
            OnStuck::Retry => self.on_chosen(item, Choice::Retry),
            OnStuck::Skip => self.on_chosen(item, Choice::Skip),
            OnStuck::Stop => self.on_chosen(item, Choice::Stop),
        }
        Moved::On
    }

    pub(super) fn on_chosen(&mut self, item: &Item, choice: Choice) {
        if choice == Choice::Stop {
            let last = self.state().item(&item.id).failures.pop().unwrap_or_default();
            let reason = one_line(&last.reason, 300);
            let cause =
                Error::new(format!("{} failed the same way three times: {reason}", item.id))
                    .hint("`ralph hint \"...\"` gives the agent advice for its next try");
            self.ledger.drain(StopReason::new(Outcome::Stopped, cause));
        }
        self.ledger.record(Event::Stuck { item: item.id.clone(), choice });
    }

    fn block(&mut self, slot: usize, item: &Item, known: &ItemState, reason: String) -> Moved {
        if self.sets_aside_first(slot, item, known) {
            return Moved::On;
        }
        let entry = format!("Blocked, and its work is set aside: {}", one_line(&reason, 500));
        let Item { id, title } = item.clone();
        self.settle(item, Status::Blocked, entry, Event::Blocked { item: id, title, reason });
        if let Some(reason) = outcome::after_block(self.state(), &item.id, &self.policy) {
            self.ledger.drain(reason);
        }
        Moved::On
    }

    fn skip(&mut self, slot: usize, item: &Item, known: &ItemState) -> Moved {
        if !self.sets_aside_first(slot, item, known) {
            self.carry_out(item, Decision::Skip);
        }
        Moved::On
    }

    /// Makes way for the next item. Nothing comes after a whole task, so its work stays in place.
    pub(super) fn sets_aside_first(&mut self, slot: usize, item: &Item, known: &ItemState) -> bool {
        self.leave_queue(slot);
        let is_whole_task = !self.policy.work.commit_per_item && item.id == TASK;
        let is_due = known.work.is_some() && !is_whole_task && !self.slots[slot].is_set_aside;
        if is_due {
            self.start(slot, Task::SetAside);
        }
        is_due
    }

    pub(super) fn on_set_aside(&mut self, slot: usize, item: &Item) {
        self.slots[slot].is_set_aside = true;
        if self.state().item(&item.id).decision == Some(Decision::Done) {
            self.carry_out(item, Decision::Done);
        }
    }

    /// For a person's decision on an item that has no work under way.
    fn carry_out_waiting_decision(&mut self) -> bool {
        // In place, the plan file is the agent's for as long as a task runs.
        let is_plan_in_use = !self.policy.isolated && self.slots[0].running.is_some();
        let has_failed =
            self.ledger.stop_reason().is_some_and(|reason| reason.outcome == Outcome::Error);
        if is_plan_in_use || has_failed {
            return false;
        }
        let is_idle =
            |id: &str| self.slot_of(id).is_none_or(|slot| self.slots[slot].running.is_none());
        let mut decided = self.state().decided(false).into_iter();
        let Some((listed, decision)) = decided.find(|(listed, _)| is_idle(&listed.id)) else {
            return false;
        };
        self.carry_out(&listed.item(), decision);
        true
    }

    pub(super) fn carry_out(&mut self, item: &Item, decision: Decision) {
        let Item { id, title } = item.clone();
        let (status, event) = match decision {
            Decision::Done => (Status::Done, done_event(self.state(), item, None)),
            Decision::Skip => (Status::Skipped, Event::Skipped { item: id, title }),
            Decision::Reopen => (Status::Open, Event::Reopened { item: id, title }),
        };
        self.settle(item, status, String::new(), event);
    }

    fn grant_reviews(&mut self) {
        for slot in 0..self.slots.len() {
            let Some(review) = self.slots[slot].review.take() else { continue };
            let is_cancelled =
                self.slots[slot].running.as_ref().is_none_or(|task| task.is_cancelled);
            let grant = if is_cancelled { Grant::Never } else { self.ledger.grant_review(&review) };
            let ticket = match grant {
                Grant::Now(ticket) => Some(Box::new(ticket)),
                Grant::Never => None,
                Grant::Later => {
                    self.slots[slot].review = Some(review);
                    continue;
                }
            };
            self.ledger.push(Action::GrantReview { slot, ticket });
        }
    }
}
