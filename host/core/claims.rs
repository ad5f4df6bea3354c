//! From a claim to a commit. What is committed is exactly the tree that passed the checks.

use std::time::Duration;

use super::queue::{Checks, Entry, MAX_CLASHES, Step};
use super::schedule::Moved;
use super::slot::{Conflict, Running};
use super::{
    Candidate, Committed, Core, Landing, OpenItem, Stacked, Stage, Task, Verified, done_event,
};
use crate::record::{
    CommitId, Decision, Event, Evidence, Failure, Item, Phase, Role, Verdict,
    WorkInProgress,
};
use crate::text::some_of;

/// How often a commit hook may change the files before that counts as a failure.
const MAX_HOOK_ROUNDS: u32 = 3;
const MAX_CHALLENGES: usize = 8;
const RETRY_LANDING_AFTER: Duration = Duration::from_secs(1);
const UNCHANGED: &str = "the claim is rejected, since nothing in the project has changed. If the \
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
    fn later_stages(&self, slot: usize) -> Vec<Stage> {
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
                let has_worked =
                    !self.policy.work.commit_per_item || self.state().item(&item.id).changed;
                let is_unchanged = !has_worked || candidate.tree == candidate.base.tree;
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

    /// A claim that changes nothing needs a check of its own or the Oracle to confirm it.
    fn fails_as_unchanged(&mut self, position: usize, open: Option<&OpenItem>) -> bool {
        if open.is_some_and(|open| open.may_be_unchanged) {
            return false;
        }
        let failure = match &self.slots[self.queue.entries[position].slot].changed_clone {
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
            entry.checks = Checks::Failed { failure, had_company: false };
        }
        !entry.needs_review
    }

    fn verify(&mut self, position: usize, stage: Stage, candidate: Candidate) -> Moved {
        let slot = self.queue.entries[position].slot;
        let busy = self.slots.iter().filter(|slot| slot.runs_checks()).count();
        let may_check = if self.queue.is_reserved() {
            position == 0 && busy == 0
        } else if self.queue.clashes >= MAX_CLASHES {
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
        if stage != Stage::Reviews && busy > 0 {
            let all = self.slots.iter_mut().filter_map(|slot| slot.running.as_mut());
            all.for_each(|running| running.had_company |= running.runs_checks);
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

    pub(super) fn on_verified(
        &mut self,
        slot: usize,
        item: &Item,
        task: &Running,
        verified: Verified,
    ) {
        let Some(position) = self.queue.position(slot).filter(|_| !task.is_outdated) else {
            return;
        };
        let rejection = verified.verdicts.last().filter(|verdict| verdict.rejects());
        let failure =
            rejection.map(|verdict| self.rejection(verdict, verified.fingerprint.clone()));
        let is_challenge = rejection.is_some_and(|verdict| !verdict.challenges.is_empty());
        if verified.stage == Stage::Checks && !is_challenge {
            return self.on_checked(position, item, task, verified, failure);
        }
        let entry = &mut self.queue.entries[position];
        entry.later_stages.retain(|stage| *stage != verified.stage);
        let lacks_review = entry.needs_review
            && verified.stage == Stage::Reviews
            && Evidence::of(&verified.verdicts) == Evidence::None;
        match rejection.zip(failure) {
            Some((verdict, failure)) => self.challenge_or_reject(slot, item, verdict, failure),
            None if lacks_review => self.reject(slot, item, self.failure(UNCHANGED)),
            None => {}
        }
    }

    fn on_checked(
        &mut self,
        position: usize,
        item: &Item,
        task: &Running,
        verified: Verified,
        failure: Option<Failure>,
    ) {
        let Entry { slot, candidate: Some(candidate), .. } = &self.queue.entries[position] else {
            return;
        };
        let slot = *slot;
        if verified.tree != candidate.tree {
            let changed = Candidate { base: candidate.base.clone(), tree: verified.tree.clone() };
            self.replace_candidate(position, item, changed);
        }
        if let Some(failure) = failure {
            self.queue.entries[position].checks =
                Checks::Failed { failure, had_company: task.had_company };
            return;
        }
        if matches!(self.queue.entries[position].checks, Checks::DueAlone) {
            self.note_clash();
        }
        self.queue.entries[position].checks = Checks::Passed;
        self.slots[slot].passed = Some((verified.tree, verified.verdicts));
        self.slots[slot].detected_checks = verified.detected_checks;
        if verified.is_only_artifacts {
            let backlog = self.backlog.clone();
            self.fails_as_unchanged(position, backlog.as_ref().and_then(|all| all.find(&item.id)));
        }
    }

    fn note_clash(&mut self) {
        self.queue.clashes += 1;
        if self.queue.clashes == MAX_CLASHES {
            let message = "checks keep failing beside others and passing alone, so from now on they \
                run one at a time; `exclusive = true` under [[verify]] does that from the start";
            self.ledger.record(Event::warning(None, message));
        }
    }

    /// For when the checks or a hook changed the files.
    fn replace_candidate(&mut self, position: usize, item: &Item, candidate: Candidate) {
        if let Some(work) = self.state().item(&item.id).work
            && self.queue.entries[position].is_on_branch
        {
            let base = if self.policy.isolated { candidate.base.clone() } else { work.base };
            let work =
                WorkInProgress { base, tree: candidate.tree.clone(), conflicts: work.conflicts };
            self.ledger.record(Event::item_started(item, &work));
        }
        self.queue.entries[position].candidate = Some(candidate);
        self.unstack_from(position + 1);
    }

    fn rejection(&self, verdict: &Verdict, fingerprint: Option<String>) -> Failure {
        let failure = self.failure(&verdict.explanation());
        let fingerprint = fingerprint.unwrap_or(failure.fingerprint);
        Failure { fingerprint, verifier: Some(verdict.label.clone()), ..failure }
    }

    /// Each challenge is free only once for an item, or a verifier could keep a run going for ever.
    fn challenge_or_reject(
        &mut self,
        slot: usize,
        item: &Item,
        verdict: &Verdict,
        failure: Failure,
    ) {
        let known = self.state().item(&item.id).challenges;
        let new = verdict.challenges.iter().filter(|name| !known.contains(name));
        let names: Vec<String> = new.cloned().collect();
        if names.is_empty() || known.len() >= MAX_CHALLENGES {
            return self.reject(slot, item, failure);
        }
        self.leave_queue(slot);
        self.slots[slot].conflict = None;
        self.ledger.record(Event::Challenged {
            item: item.id.clone(),
            names,
            reason: failure.reason,
        });
    }

    fn reject(&mut self, slot: usize, item: &Item, failure: Failure) {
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

    pub(super) fn on_committed(&mut self, slot: usize, item: &Item, committed: Committed) {
        if !matches!(committed, Committed::Made(_)) {
            self.abandon_commit(item);
        }
        match committed {
            Committed::Made(Some(commit)) if self.policy.isolated => {
                self.queue.entries[0].commit = Some(commit);
            }
            Committed::Made(commit) => self.mark_done(slot, item, commit),
            Committed::Refused(reason) => self.reject(slot, item, self.failure(&reason)),
            Committed::BranchMoved if self.policy.isolated => self.unstack_from(0),
            Committed::BranchMoved => {
                self.leave_queue(slot);
                self.slots[slot].is_up_to_date = false;
            }
            Committed::ChangedByHook { candidate, hook_commit } => {
                self.queue.hook_changes_files = true;
                let later_stages = self.later_stages(slot);
                let entry = &mut self.queue.entries[0];
                entry.is_on_branch = true;
                entry.checks = Checks::Due;
                entry.later_stages = later_stages;
                entry.hook_commit = hook_commit;
                entry.hook_rounds += 1;
                let gives_up = entry.hook_rounds == MAX_HOOK_ROUNDS;
                self.replace_candidate(0, item, candidate);
                if gives_up {
                    let reason = "a commit hook changes files each time that it runs";
                    self.reject(slot, item, self.failure(reason));
                } else {
                    let message = "a commit hook changed files, so they are verified again";
                    self.ledger.record(Event::notice(message));
                }
            }
        }
    }

    pub(super) fn on_landed(&mut self, slot: usize, item: &Item, landing: Landing) {
        let entry = &mut self.queue.entries[0];
        match landing {
            Landing::Landed => {
                let commit = entry.commit.take();
                self.mark_done(slot, item, commit);
            }
            Landing::BranchMoved => {
                self.abandon_commit(item);
                self.unstack_from(0);
            }
            Landing::Busy(what) => {
                self.slots[slot].rests_until = Some(self.ledger.now + RETRY_LANDING_AFTER);
                if !std::mem::replace(&mut entry.has_waited_to_land, true) {
                    let message = format!("{} waits to be committed, since {what}", item.id);
                    self.ledger.record(Event::notice(message));
                }
            }
        }
    }

    /// The claim still stands.
    pub(super) fn abandon_commit(&mut self, item: &Item) {
        if let Phase::Committing(_) = self.state().item(&item.id).phase {
            self.ledger.record(Event::CommitAbandoned { item: item.id.clone() });
        }
    }

    /// Those behind it were checked on this very tree, so they stay as they are.
    fn mark_done(&mut self, slot: usize, item: &Item, commit: Option<CommitId>) {
        self.queue.entries.remove(0);
        let entry = match self.state().item(&item.id).phase {
            Phase::Committing(commit) => commit.entry,
            _ => String::new(),
        };
        let status = self.state().item(&item.id).status_once_committed();
        self.settle(item, status, entry, done_event(self.state(), item, commit));
        // Once found, the project's checks hold for the run, whatever an agent does to their files.
        let commands = std::mem::take(&mut self.slots[slot].detected_checks);
        if !commands.is_empty() && self.state().detected_checks.is_empty() {
            self.ledger.record(Event::ChecksDetected { commands });
        }
        self.slots[slot].release();
    }

    /// Without a commit. Those behind it are checked again without it, and are not blamed.
    pub(super) fn leave_queue(&mut self, slot: usize) {
        if let Some(position) = self.queue.position(slot) {
            self.queue.entries.remove(position);
            self.unstack_from(position);
        }
    }

    fn unstack_from(&mut self, position: usize) {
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
