//! What follows from the verdicts on a claim: it goes on, is challenged, or is rejected.

use super::claims::UNCHANGED;
use super::queue::{Checks, Entry, MAX_CLASHES};
use super::slot::Running;
use super::{Candidate, Core, Stage, Verified};
use crate::record::{Event, Evidence, Failure, Grade, Item, Verdict, WorkInProgress};

const MAX_CHALLENGES: usize = 8;

impl Core {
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
        let is_unchanged = verified.is_only_artifacts || self.is_unchanged(item, candidate);
        if verified.tree != candidate.tree {
            let changed = Candidate { base: candidate.base.clone(), tree: verified.tree.clone() };
            self.replace_candidate(position, item, changed);
        }
        if let Some(failure) = failure {
            self.queue.entries[position].checks =
                Checks::Failed { failure, overlapped: task.overlapped };
            return;
        }
        if matches!(self.queue.entries[position].checks, Checks::DueAlone) {
            self.note_clash();
        }
        self.queue.overlapped_passes += u32::from(task.overlapped);
        self.queue.entries[position].checks = Checks::Passed;
        let open = self.backlog.as_ref().and_then(|backlog| backlog.find(&item.id)).cloned();
        let is_unconfirmed = open.as_ref().is_some_and(|open| {
            let mut own = verified
                .verdicts
                .iter()
                .filter(|verdict| open.confirming_checks.contains(&verdict.label))
                .peekable();
            own.peek().is_some() && own.all(|verdict| verdict.verdict == Grade::Skip)
        });
        self.slots[slot].passed = Some((verified.tree, verified.verdicts));
        self.slots[slot].detected_checks = verified.detected_checks;
        if is_unchanged && is_unconfirmed {
            self.fails_as_unchanged(position, None);
        } else if verified.is_only_artifacts {
            self.fails_as_unchanged(position, open.as_ref());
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
    pub(super) fn replace_candidate(&mut self, position: usize, item: &Item, candidate: Candidate) {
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
}
