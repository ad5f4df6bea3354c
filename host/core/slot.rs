//! One job of a run: the item that it holds, and the task that it is running.

use jiff::Timestamp;

use super::{Review, Stage, Task};
use crate::record::{BeforeTurn, Item, TreeId, Verdict};

/// Nothing here is stored. After a crash it is found out again, or costs one more check.
#[derive(Default)]
pub struct Slot {
    pub item: Option<Item>,
    pub running: Option<Running>,
    /// A verifier's question that waits for the Oracle to be free.
    pub review: Option<Review>,
    /// No turn starts before this.
    pub rests_until: Option<Timestamp>,
    /// The workspace was made ready just now, so a turn can start.
    pub prepared: Option<BeforeTurn>,
    /// The journal has the work as the workspace holds it.
    pub is_up_to_date: bool,
    /// The next turn should see the work on top of the branch's newest commit.
    pub wants_rebase: bool,
    pub is_set_aside: bool,
    /// See `TurnFacts::changed_clone`.
    pub changed_clone: Option<String>,
    pub conflict: Option<Conflict>,
    /// The item's newest tree that passed the checks, with their verdicts.
    pub passed: Option<(TreeId, Vec<Verdict>)>,
    /// The checks that the project has with the item's work, where none are configured.
    pub detected_checks: Vec<String>,
}

pub struct Running {
    /// It runs the project's checks, which may not get on with others that run meanwhile.
    pub runs_checks: bool,
    /// Another check ran at the same time.
    pub overlapped: bool,
    /// No other check may start while it runs.
    pub runs_alone: bool,
    /// Its result holds only while the claims ahead of it stay as they are.
    pub depends_on_queue: bool,
    pub is_verifying: bool,
    pub is_outdated: bool,
    pub is_cancelled: bool,
}

/// A claim that conflicts with other work, from then until it is committed.
pub struct Conflict {
    pub paths: Vec<String>,
    /// The items that were ahead of it in the queue. It is merged once they are out of the way.
    pub ahead: Vec<String>,
    /// An agent has it. Others that conflict in the same files wait, or they would conflict again.
    pub is_being_resolved: bool,
}

impl Slot {
    pub fn begin(&mut self, task: &Task) {
        let stage = if let Task::Verify { stage, .. } = task { Some(*stage) } else { None };
        self.running = Some(Running {
            runs_checks: matches!(stage, Some(Stage::Checks | Stage::Proofs)),
            overlapped: false,
            runs_alone: false,
            is_verifying: stage.is_some(),
            depends_on_queue: stage == Some(Stage::Checks) || matches!(task, Task::Stack { .. }),
            is_outdated: false,
            is_cancelled: false,
        });
    }

    pub fn runs_checks(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.runs_checks)
    }

    pub fn release(&mut self) {
        *self = Self { rests_until: self.rests_until, ..Self::default() };
    }
}
