//! The checks before the first turn, and those before the run ends.

use super::outcome::{self, StopReason};
use super::{Action, Backlog, Core, OpeningChecks, RunPhase, Task};
use crate::error::Error;
use crate::record::{
    Decision, Event, Failure, Item, Outcome, Role, State, Status, Verdict, WorkSpec,
};
use crate::text::some_of;

impl Core {
    pub(super) fn open(&mut self, backlog: &Backlog) {
        let state = self.state();
        let is_between_stories = self.policy.work.commit_per_item && state.under_way().is_empty();
        // Checks on files that hold the work already would be no baseline for it.
        let has_work_in_files = state.items.values().any(|known| known.handover.is_in_checkout);
        let is_due = self.policy.work.role == Role::Worker
            && (backlog.ready().next().is_some() || self.next_handover().is_some())
            && !has_work_in_files
            && (state.origin.is_none() || is_between_stories);
        if self.policy.starts_no_agent {
            let cause = Error::new("the stories that are left wait for an agent");
            self.ledger.drain(StopReason::new(Outcome::Stopped, cause));
        }
        if is_due && !self.ledger.is_aborted() {
            self.phase = RunPhase::OpeningChecks;
            self.start(0, Task::OpeningChecks);
        } else {
            self.phase = RunPhase::Working;
        }
    }

    pub(super) fn on_opening_checks(&mut self, checks: OpeningChecks) {
        let OpeningChecks { base, verdicts, has_checks } = checks;
        let failing = verdicts.iter().filter(|verdict| verdict.rejects());
        let failing: Vec<String> = failing.map(|verdict| format!("`{}`", verdict.label)).collect();
        self.phase = RunPhase::Working;
        self.ledger.record(Event::Baseline { base, verdicts });
        if !failing.is_empty() && self.policy.work.commit_per_item {
            let failing = some_of(&failing);
            let message = format!("{failing} already fails, and no story is done until it passes");
            self.ledger.record(Event::warning(None, message));
        }
        if !has_checks {
            let mut message = "no check is configured or detected, so work is unverified until \
                there is one; give one with --check COMMAND"
                .to_owned();
            let folder = self.state().info.as_ref().map(|info| info.folder.display().to_string());
            if let Some(folder) = folder.filter(|folder| !folder.is_empty()) {
                message += &format!(", or start ralph further up if {folder} is not the project");
            }
            self.ledger.record(Event::warning(None, message));
        }
    }

    /// Nothing is running, and nothing can start.
    pub(super) fn finish(&mut self, backlog: &Backlog) {
        // A later story may have broken what an earlier one's own check shows.
        // The newest has just passed its own, unless the user gave it another meanwhile.
        let State { newest_commit, baseline, .. } = self.state();
        let has_passed = |check: &String| baseline.iter().any(|verdict| verdict.label == *check);
        let is_due = |(id, check): &&(String, String)| {
            newest_commit.as_ref().is_some_and(|newest| id != newest || !has_passed(check))
        };
        let due = backlog.done_with_check.iter().filter(is_due);
        let items: Vec<String> = due.map(|(id, _)| id.clone()).collect();
        if !items.is_empty() && !self.ledger.is_aborted() {
            return self.start(0, Task::Recheck { items });
        }
        let is_broken = |id: &String| self.state().item(id).settled != Some(Status::Done);
        let ending = outcome::ending(&outcome::Facts {
            state: self.state(),
            policy: &self.policy,
            backlog,
            stop_reason: self.ledger.stop_reason(),
            is_recheck_due: !items.is_empty(),
            has_broken_story: self.broken.iter().any(is_broken),
            now: self.ledger.now,
        });
        self.phase = RunPhase::Ended;
        self.ledger.push(Action::End(Box::new(ending)));
    }

    pub(super) fn on_rechecked(&mut self, failures: Vec<(String, Verdict)>) {
        for (id, verdict) in failures {
            let listed = self.state().listed.iter().find(|listed| listed.id == id);
            let item =
                Item { title: listed.map(|listed| listed.title.clone()).unwrap_or_default(), id };
            let reason = format!(
                "this story was done, and its own check now fails. Make that pass, and keep what \
                later commits did:\n{}",
                verdict.explanation()
            );
            // Two stories that keep breaking each other need a person.
            let gave_up = !self.broken.insert(item.id.clone());
            self.carry_out(&item, Decision::Reopen);
            self.fail(&item.id, Failure { gave_up, ..self.failure(&reason) });
            if let WorkSpec::Stories { story: Some(only), .. } = &self.policy.spec {
                let cause = Error::new(format!("{only} broke the own check of {}", item.id));
                self.ledger.drain(StopReason::new(Outcome::Blocked, cause));
            }
        }
        self.ledger.record(Event::Rechecked);
    }
}
