//! The end of a claim at the head of the queue. What is committed is exactly the tree that passed.

use std::time::Duration;

use super::queue::Checks;
use super::{Committed, Core, Landing, done_event};
use crate::record::{CommitId, Event, Item, Phase, Verdict};

/// How often a commit hook may change the files before that counts as a failure.
const MAX_HOOK_ROUNDS: u32 = 3;
const RETRY_LANDING_AFTER: Duration = Duration::from_secs(1);

impl Core {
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

    /// A check that passes with a warning may excuse the tests that failed before. Once a story has
    /// fixed one of those, the claims behind it must not break it again.
    fn recheck_if_less_is_excused(&mut self, before: &[Verdict]) {
        let now = &self.state().baseline;
        let has_changed = |old: &Verdict| {
            old.tests_run.is_some()
                && !old.warnings.is_empty()
                && now.iter().any(|new| new.label == old.label && new.summary != old.summary)
        };
        if before.iter().any(has_changed) {
            self.slots.iter_mut().for_each(|slot| slot.passed = None);
            self.unstack_from(0);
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
        let baseline = self.state().baseline.clone();
        self.settle(item, status, entry, done_event(self.state(), item, commit));
        self.recheck_if_less_is_excused(&baseline);
        // Once found, the project's checks hold for the run, whatever an agent does to their files.
        let commands = std::mem::take(&mut self.slots[slot].detected_checks);
        if !commands.is_empty() && self.state().detected_checks.is_empty() {
            self.ledger.record(Event::ChecksDetected { commands });
        }
        self.slots[slot].release();
    }
}
