//! An iteration: when it may start, and what its turn leads to.

use super::outage::Blame;
use super::schedule::Moved;
use super::turn::{self, Meaning};
use super::{Action, Core, Prepared, Task, TurnFacts, done_event, fingerprint};
use crate::record::{
    Claim, Event, Failure, Item, Role, State, Status, TurnOutcome, WorkInProgress,
};
use crate::text::without_middle;

/// How much of a worker's last message is kept as its claim.
const CLAIM_BYTES: usize = 16 * 1024;
const FAILURE_BYTES: usize = 6000;

impl Core {
    /// `agents` may take the turn, the best first.
    pub(super) fn iterate(&mut self, slot: usize, item: &Item, agents: &[String]) -> Moved {
        // After any wait the files must be looked at again, since the user may have changed them.
        let prepared = self.slots[slot].prepared.take();
        self.slots[slot].is_up_to_date = false;
        let Some(name) = self.ledger.free_agent(agents) else { return Moved::Later };
        let is_resting = self.slots[slot].rests_until.is_some_and(|until| self.ledger.now < until);
        if is_resting || self.state().paused {
            return Moved::Later;
        }
        let has_handover = self.state().item(&item.id).handover.work.is_some();
        let Some(before) = prepared.filter(|_| !has_handover) else {
            let rebase = std::mem::take(&mut self.slots[slot].wants_rebase);
            self.start(slot, Task::Prepare { rebase });
            return Moved::On;
        };
        let Some(agent) = self.policy.agent(name).cloned() else {
            let reason = format!("`runWith` names `{name}`, which this run does not have");
            self.fail(&item.id, Failure { gave_up: true, ..self.failure(&reason) });
            return Moved::On;
        };
        self.ledger.record(Event::IterationStarted {
            item: item.id.clone(),
            title: item.title.clone(),
            iteration: self.state().iterations + 1,
            before: before.clone(),
            job: slot + 1,
        });
        let work = self.policy.work;
        let thread = work.resumes_session.then(|| State::WORKER_THREAD.to_owned());
        let ticket = self.ledger.begin_turn(&item.id, work.role, &agent, thread);
        self.start(slot, Task::Turn { ticket, before });
        Moved::On
    }

    pub(super) fn on_prepared(&mut self, slot: usize, item: &Item, prepared: Prepared) {
        self.slots[slot].is_up_to_date = true;
        self.slots[slot].prepared = Some(prepared.before);
        if let Some(cause) = prepared.conflict {
            self.send_back_conflict(slot, item, &cause);
        }
    }

    pub(super) fn on_turn(&mut self, slot: usize, item: &Item, facts: TurnFacts) {
        let meaning = self.excuse_outage(item, &facts, turn::meaning(&facts));
        let TurnFacts { reply, files, changed, agent_commits, edits, changed_clone, .. } = facts;
        self.slots[slot].changed_clone = changed_clone;
        self.slots[slot].is_up_to_date = true;
        self.slots[slot].rests_until = Some(self.ledger.now + self.policy.pause);

        // In a task, the agent may have moved on to another todo during the turn.
        let blocked = edits.blocked.filter(|_| matches!(meaning, Meaning::GaveUp(_)));
        let subject = blocked.or(edits.current).unwrap_or_else(|| item.id.clone());
        if edits.advanced && !self.policy.work.commit_per_item {
            // The files may hold a finished todo's work, which must never be set aside with this one.
            let tree = files.tree.clone();
            let work = match self.state().item(&item.id).work.filter(|_| self.policy.isolated) {
                // In a worktree, the base is what the whole task is judged against and lands on.
                Some(work) => WorkInProgress { tree, ..work },
                None => WorkInProgress { base: files.clone(), tree, conflicts: Vec::new() },
            };
            self.ledger.record(Event::item_started(item, &work));
        }
        let counted = meaning != Meaning::NotCounted;
        let claim = (meaning == Meaning::Claim).then(|| {
            let max_bytes =
                if reply.ticket.role == Role::Worker { CLAIM_BYTES } else { usize::MAX };
            Claim { item: subject.clone(), message: without_middle(&reply.message, max_bytes) }
        });
        if claim.is_none() {
            self.slots[slot].conflict = None;
        }
        let (item, tree) = (item.id.clone(), files.tree);
        self.ledger.record(Event::Reconciled {
            item,
            tree,
            counted,
            changed,
            claim,
            agent_commits,
        });
        match meaning {
            Meaning::Failure(reason) => self.fail(&subject, self.failure(&reason)),
            Meaning::GaveUp(reason) => {
                self.fail(&subject, Failure { gave_up: true, ..self.failure(&reason) });
            }
            Meaning::Claim | Meaning::Progress | Meaning::NotCounted => {}
        }
        let iteration = self.state().iterations;
        if turn::summary_is_due(&reply, counted, iteration) {
            self.ledger.push(Action::Summarise { iteration });
        }
    }

    /// An unknown error does not count against an item once another item has met it too.
    fn excuse_outage(&mut self, item: &Item, facts: &TurnFacts, meaning: Meaning) -> Meaning {
        let reply = &facts.reply;
        if reply.outcome == TurnOutcome::Finished {
            self.outage.clear();
        }
        let is_unknown_error = reply.outcome == TurnOutcome::Failed && !reply.timed_out;
        if !is_unknown_error || facts.changed || !self.policy.work.commit_per_item {
            return meaning;
        }
        let agent = &reply.ticket.agent;
        let fingerprint = self.failure(&reply.message).fingerprint;
        match self.outage.blame(agent, fingerprint, &item.id, reply.ticket.waits) {
            Blame::Item => return meaning,
            Blame::AgentForNow => self.ledger.wait_for(reply),
            Blame::Agent => {
                let cause = format!("different stories fail with one error: {}", reply.message);
                let hint = "run the agent by hand to see what it needs".to_owned();
                self.ledger.give_up_on(agent, &cause, vec![hint]);
            }
        }
        Meaning::NotCounted
    }

    pub(super) fn on_answered(&mut self, item: &Item, answer: Result<String, String>) {
        match answer {
            Ok(told) => {
                self.ledger.record(Event::notice(told));
                let mut done = done_event(self.state(), item, None);
                // Taking the answer has checked it.
                if let Event::Done { verified, .. } = &mut done {
                    *verified = true;
                }
                self.settle(item, Status::Done, String::new(), done);
            }
            Err(faults) => self.fail(&item.id, self.failure(&faults)),
        }
    }

    pub(super) fn failure(&self, reason: &str) -> Failure {
        let reason = without_middle(reason.trim(), FAILURE_BYTES);
        let fingerprint = fingerprint::of(&reason, &self.policy.temp_folder);
        Failure { reason, fingerprint, ..Failure::default() }
    }

    pub(super) fn fail(&mut self, item: &str, failure: Failure) {
        self.ledger.record(Event::Failed { item: item.to_owned(), failure });
    }
}
