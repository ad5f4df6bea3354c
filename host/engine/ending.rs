//! How a run ends.

use super::Engine;
use super::brake::Halt;
use crate::error::{Error, Exit, Result};
use crate::files;
use crate::journal::event::{Ending, Event, Job, Listed, Outcome, Role, Status};
use crate::text::count;

impl Engine<'_> {
    pub(super) fn end(&self) -> Result<Exit> {
        // A decision that came too late for the lanes.
        if self.brake.halt().is_none_or(|halt| halt.outcome != Outcome::Error) {
            self.obey_waiting(&|_| true)?;
        }
        let work = self.site.work();
        let (items, can_go_on) = (work.items(), work.next(&|_| true).is_some());
        let is_complete = work.is_complete();
        drop(work);
        let Halt { outcome, mut cause } = match self.brake.halt() {
            _ if is_complete => Halt::new(Outcome::Complete, Error::new(self.completion(&items))),
            Some(halt)
                if can_go_on || matches!(halt.outcome, Outcome::Blocked | Outcome::Error) =>
            {
                halt
            }
            _ => Halt::new(Outcome::Blocked, Error::new(standstill(&items))),
        };
        if outcome == Outcome::Blocked && self.site.nature.role == Role::Worker {
            cause =
                cause.hint("`ralph story done|skip|reopen ID` decides, and `ralph resume` goes on");
        }
        if outcome == Outcome::Complete && self.has_uncommitted_marks() {
            cause =
                cause.hint("no commit holds the newest changes to the plan; commit it yourself");
        }
        if outcome == Outcome::Error {
            cause = files::blame_disk(cause, &self.site.main.git.root);
        }
        if self.setting.isolated {
            if can_go_on { self.save_lanes()? } else { self.remove_lanes()? }
        }
        let is_kept = self.recorder.folder.number > 0;
        if !is_kept {
            cause.hints.retain(|hint| !hint.contains("ralph resume"));
        }
        self.recorder.record_from(|state| {
            let is_unverified = |id: &&String| {
                state
                    .items
                    .get(*id)
                    .is_some_and(|it| it.settled == Some(Status::Done) && !it.verified)
            };
            let cause_of = |item: &Listed| {
                let failure = state
                    .items
                    .get(&item.id)?
                    .failures
                    .last()
                    .filter(|_| item.state == Status::Blocked)?;
                Some((item.id.clone(), failure.reason.clone()))
            };
            let ending = Ending {
                causes: items.iter().filter_map(cause_of).collect(),
                outcome,
                exit_code: cause.exit as u8,
                reason: cause.message,
                hints: cause.hints,
                resumable: can_go_on && is_kept,
                unverified: items
                    .iter()
                    .map(|item| &item.id)
                    .filter(is_unverified)
                    .cloned()
                    .collect(),
                items,
                iterations: state.iterations,
                seconds: state.seconds_at(jiff::Timestamp::now()),
                usage: state.usage(),
            };
            (Event::RunEnded(Box::new(ending)), cause.exit)
        })
    }

    /// What a person marks goes into the next story's commit, and there may be none.
    fn has_uncommitted_marks(&self) -> bool {
        let (git, Job::Stories { plan, .. }) = (&self.site.main.git, &self.setting.job) else {
            return false;
        };
        let status = ["--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "--"];
        let plan = git.root.join(plan);
        git.run(status.iter().map(AsRef::as_ref).chain([plan.as_os_str()]))
            .is_ok_and(|it| !it.is_empty())
    }

    fn completion(&self, items: &[Listed]) -> String {
        let done = items.iter().filter(|item| item.state == Status::Done).count();
        match &self.setting.job {
            Job::Stories { story: Some(story), .. } => format!("{story} is done"),
            Job::Stories { .. } if done == items.len() => {
                format!("{} done", count(done, "story is", "stories are"))
            }
            Job::Stories { .. } => format!("{done} done, and the rest are cancelled"),
            Job::Task { .. } => "the task is done".into(),
            Job::Planning => "the plan is ready".into(),
            Job::Decomposition { .. } => "every leaf is atomic".into(),
        }
    }
}

fn standstill(items: &[Listed]) -> String {
    let states = [
        (Status::Blocked, "blocked"),
        (Status::Skipped, "skipped"),
        (Status::Open, "waiting on those"),
    ];
    let parts = states.iter().filter_map(|(state, words)| {
        let number = items.iter().filter(|item| item.state == *state).count();
        (number > 0).then(|| format!("{number} {words}"))
    });
    parts.collect::<Vec<_>>().join(", ")
}
