//! Moves a claim through the queue: onto the claims ahead of it, and to each of its verifiers.

use super::queue::{Checks, Entry, MAX_CLASHES, Step};
use super::schedule::Moved;
use super::slot::Conflict;
use super::{Candidate, Core, OpenItem, Stacked, Stage, Task};
use crate::record::{Decision, Event, Failure, Item, Phase, Role, WorkInProgress};
use crate::text::some_of;

pub(super) const UNCHANGED: &str = "the claim is rejected, since nothing in the project has changed. If the \
    work was done before, say so and end with <promise>BLOCKED</promise>, and a person will confirm it";

impl Core {
    /// For an item that an agent has claimed, or that a person has called done.
    pub(super) fn advance_claim(
        &mut self,
        slot: usize,
        item: &Item,
        open: Option<&OpenItem>,
    ) -> Moved {
        self.slots[slot].prepared = None;
        let known = self.state().item(&item.id);
        let is_trusted = known.decision == Some(Decision::Done);
        if let Phase::Claimed(message) = &known.phase
            && self.policy.work.role != Role::Worker
        {
            self.start(slot, Task::TakeAnswer { message: message.clone() });
        } else if let Some(position) = self.queue.position(slot) {
            self.queue.entries[position].is_trusted = is_trusted;
            return self.advance_entry(position, item, open);
        } else if self.slots[slot].conflict.as_ref().is_some_and(|open| !open.is_being_resolved) {
            return self.merge_when_free(slot);
        } else if let Some(refusal) = open.and_then(|open| open.refusal.as_ref()) {
            self.fail(&item.id, self.failure(refusal));
        } else if let Some(work) = known.work.filter(|_| self.slots[slot].is_up_to_date) {
            self.join_queue(slot, work);
        } else {
            self.start(slot, Task::Prepare { rebase: false });
        }
        Moved::On
    }

    fn join_queue(&mut self, slot: usize, work: WorkInProgress) {
        let mut entry = Entry::new(slot, self.later_stages(slot));
        if !self.policy.isolated {
            // The todos of a task are steps of one change, which is judged as a whole.
            let origin = self.state().origin.clone().filter(|_| !self.policy.work.commit_per_item);
            entry.candidate =
                Some(Candidate { base: origin.unwrap_or(work.base), tree: work.tree });
            entry.is_on_branch = true;
        }
        self.queue.entries.push(entry);
    }

    /// A revert has nothing to prove, and no criteria to be reviewed by.
    pub(super) fn later_stages(&self, slot: usize) -> Vec<Stage> {
        let item = self.slots[slot].item.clone().unwrap_or_default();
        let is_revert = self.state().item(&item.id).handover.is_reverting();
        if is_revert { Vec::new() } else { self.policy.later_stages.clone() }
    }

    fn advance_entry(&mut self, position: usize, item: &Item, open: Option<&OpenItem>) -> Moved {
        let slot = self.queue.entries[position].slot;
        match self.queue.next_step(position) {
            Step::Wait => return Moved::No,
            Step::Stack { onto } => {
                self.queue.entries[position].is_on_branch = onto.is_none();
                if onto.is_some() {
                    let behind = self.items_in_queue(position);
                    self.ledger.record(Event::Queued { item: item.id.clone(), behind });
                }
                self.start(slot, Task::Stack { onto });
            }
            Step::Verify(stage, candidate) => {
                let is_unchanged = self.is_unchanged(item, &candidate);
                if stage == Stage::Checks && is_unchanged && self.fails_as_unchanged(position, open)
                {
                    return Moved::On;
                }
                return self.verify(position, stage, candidate);
            }
            Step::CheckAlone => self.check_alone(item),
            Step::Reject(failure) => self.reject(slot, item, failure),
            Step::Commit(candidate) => {
                let hook_commit = self.queue.entries[position].hook_commit.take();
                self.start(slot, Task::Commit { candidate, hook_commit });
            }
            Step::Land(commit) => {
                let has_waited = self.queue.entries[position].has_waited_to_land;
                if has_waited && self.slots[slot].rests_until > Some(self.ledger.now) {
                    return Moved::Later;
                }
                self.start(slot, Task::Land { commit });
            }
        }
        Moved::On
    }

    pub(super) fn is_unchanged(&self, item: &Item, candidate: &Candidate) -> bool {
        let has_worked = !self.policy.work.commit_per_item || self.state().item(&item.id).changed;
        !has_worked || candidate.tree == candidate.base.tree
    }

    /// A claim that changes nothing needs a check of its own or the Oracle to confirm it.
    pub(super) fn fails_as_unchanged(&mut self, position: usize, open: Option<&OpenItem>) -> bool {
        let slot = &self.slots[self.queue.entries[position].slot];
        let handover = self.state().item(&slot.item.clone().unwrap_or_default().id).handover;
        // The story's own check passed on the very work that a person has sent back.
        let is_redo = handover.redo.is_some() && handover.aim.is_none();
        if open.is_some_and(|open| open.may_be_unchanged) && !is_redo {
            return false;
        }
        let failure = match &slot.changed_clone {
            Some(folder) => {
                let reason = format!(
                    "the work is in {folder}, a repository of its own that git ignores, so ralph \
                    cannot commit it; run ralph in {folder}, or give the work a check of its own"
                );
                Failure { gave_up: true, ..self.failure(&reason) }
            }
            None => self.failure(UNCHANGED),
        };
        let entry = &mut self.queue.entries[position];
        entry.needs_review = entry.later_stages.contains(&Stage::Reviews);
        if !entry.needs_review {
            entry.checks = Checks::Failed { failure, overlapped: false };
        }
        !entry.needs_review
    }

    fn verify(&mut self, position: usize, stage: Stage, candidate: Candidate) -> Moved {
        let slot = self.queue.entries[position].slot;
        let busy = self.slots.iter().filter(|slot| slot.runs_checks()).count();
        let runs_alone = stage == Stage::Proofs && self.queue.proofs_run_alone();
        let mut running = self.slots.iter().filter_map(|slot| slot.running.as_ref());
        let may_check = if self.queue.is_reserved() {
            position == 0 && busy == 0
        } else if runs_alone
            || self.queue.clashes >= MAX_CLASHES
            || running.any(|running| running.runs_alone)
        {
            busy == 0
        } else {
            busy < self.policy.max_checks
        };
        if stage != Stage::Reviews && !may_check {
            return Moved::No;
        }
        let passed = self.slots[slot].passed.as_ref().filter(|(tree, _)| *tree == candidate.tree);
        let passed = passed.map(|(_, verdicts)| verdicts.clone()).unwrap_or_default();
        let is_first_round = self.queue.entries[position].hook_rounds == 0;
        let run_hook_first =
            stage == Stage::Checks && self.queue.hook_changes_files && is_first_round;
        self.start(slot, Task::Verify { stage, candidate, passed, run_hook_first });
        self.slots[slot].running.iter_mut().for_each(|running| running.runs_alone = runs_alone);
        if stage != Stage::Reviews && busy > 0 {
            let all = self.slots.iter_mut().filter_map(|slot| slot.running.as_mut());
            all.for_each(|running| running.overlapped |= running.runs_checks);
        }
        Moved::On
    }

    /// The checks behind the first entry stand on a tree that has just failed, so they give way.
    fn check_alone(&mut self, item: &Item) {
        self.queue.entries[0].checks = Checks::DueAlone;
        let message =
            format!("the checks of {} failed beside others, so they run again alone", item.id);
        self.ledger.record(Event::notice(message));
        for slot in 0..self.slots.len() {
            let running = self.slots[slot].running.as_ref();
            if running.is_some_and(|running| running.runs_checks && running.depends_on_queue) {
                self.cancel(slot);
            }
        }
    }

    pub(super) fn on_stacked(&mut self, slot: usize, item: &Item, stacked: Stacked) {
        let Some(position) = self.queue.position(slot) else { return };
        match stacked {
            Stacked::Clean(candidate) => self.queue.entries[position].candidate = Some(candidate),
            Stacked::Unresolved(paths) => {
                let reason = format!("conflict markers are left in {}", some_of(&paths));
                self.reject(slot, item, self.failure(&reason));
                self.slots[slot].wants_rebase = false;
            }
            Stacked::Conflicts(paths) => {
                let ahead = self.items_in_queue(position);
                self.leave_queue(slot);
                self.slots[slot].conflict =
                    Some(Conflict { paths, ahead, is_being_resolved: false });
            }
        }
    }

    /// A conflict is resolved outside the queue, against work that has reached the branch.
    fn merge_when_free(&mut self, slot: usize) -> Moved {
        let Some(conflict) = &self.slots[slot].conflict else { return Moved::On };
        let queued = self.items_in_queue(self.queue.entries.len());
        let mut others = self.slots.iter().filter_map(|slot| slot.conflict.as_ref());
        let overlaps = |other: &Conflict| {
            other.is_being_resolved && other.paths.iter().any(|path| conflict.paths.contains(path))
        };
        if conflict.ahead.iter().any(|id| queued.contains(id)) || others.any(overlaps) {
            return Moved::No;
        }
        self.slots[slot].conflict.iter_mut().for_each(|conflict| conflict.is_being_resolved = true);
        self.start(slot, Task::Prepare { rebase: true });
        Moved::On
    }

    pub(super) fn send_back_conflict(&mut self, slot: usize, item: &Item, cause: &str) {
        let conflict = self.slots[slot].conflict.take();
        self.reject(slot, item, Failure { is_free: true, ..self.failure(cause) });
        self.slots[slot].conflict = conflict;
        self.slots[slot].wants_rebase = false;
    }

    pub(super) fn reject(&mut self, slot: usize, item: &Item, failure: Failure) {
        self.leave_queue(slot);
        self.slots[slot].conflict = None;
        self.slots[slot].wants_rebase = self.policy.isolated;
        if self.state().item(&item.id).decision == Some(Decision::Done) {
            let message = "it is done on your word, but its work is NOT on the branch: that met a \
                conflict or a hook's refusal, and is only saved";
            self.ledger.record(Event::warning(Some(&item.id), message));
            self.start(slot, Task::SetAside);
        } else {
            self.fail(&item.id, failure);
        }
    }

    /// Without a commit. Those behind it are checked again without it, and are not blamed.
    pub(super) fn leave_queue(&mut self, slot: usize) {
        if let Some(position) = self.queue.position(slot) {
            self.queue.entries.remove(position);
            self.unstack_from(position);
            // Their proofs and reviews saw its work too, and may have passed only through that.
            for behind in position..self.queue.entries.len() {
                let slot = self.queue.entries[behind].slot;
                self.queue.entries[behind].later_stages = self.later_stages(slot);
                if let Some(running) = &mut self.slots[slot].running
                    && running.is_verifying
                {
                    running.is_outdated = true;
                    self.cancel(slot);
                }
            }
        }
    }

    pub(super) fn unstack_from(&mut self, position: usize) {
        for position in position..self.queue.entries.len() {
            let entry = &mut self.queue.entries[position];
            entry.unstack();
            let slot = entry.slot;
            if let Some(running) = &mut self.slots[slot].running
                && running.depends_on_queue
            {
                running.is_outdated = true;
                self.cancel(slot);
            }
        }
    }

    /// The items of the first `count` entries.
    fn items_in_queue(&self, count: usize) -> Vec<String> {
        let slots = self.queue.entries[..count].iter().map(|entry| &self.slots[entry.slot]);
        slots.filter_map(|slot| Some(slot.item.as_ref()?.id.clone())).collect()
    }
}
