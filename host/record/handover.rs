//! What a person gives a story along with a decision: work to begin with, or feedback.

use serde::{Deserialize, Serialize};

use super::{CommitId, Decision, ItemState, Phase, Status};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    /// A commit whose change the story's work begins with. `None` once it has been taken.
    pub work: Option<CommitId>,
    /// That change is among the uncommitted files of the run's checkout already.
    pub is_in_checkout: bool,
    /// The work goes to the verifiers as it is: once, and with no agent.
    pub aim: Option<Aim>,
    pub redo: Option<Redo>,
}

/// What a person's own work is meant to do.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    /// Finish the story, if it passes.
    Finish,
    /// Finish the story on the person's word.
    Vouch,
    /// Take the story's change out, if the result passes.
    Revert,
}

/// Why a story that was done is open again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Redo {
    /// Its commits, with their messages and files.
    pub built: String,
    pub feedback: String,
}

impl Handover {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The aim, once the work has been taken and is being verified.
    pub fn aim_under_way(&self) -> Option<Aim> {
        self.aim.filter(|_| self.work.is_none())
    }

    pub fn is_reverting(&self) -> bool {
        self.aim_under_way() == Some(Aim::Revert)
    }

    /// What still holds once the story has this status.
    pub(super) fn left_after(&self, status: Status) -> Self {
        let redo = self.redo.clone().filter(|_| status != Status::Done);
        let is_waiting = self.work.is_some() && (self.aim.is_some() || status != Status::Done);
        if is_waiting { Self { redo, ..self.clone() } } else { Self { redo, ..Self::default() } }
    }
}

impl ItemState {
    /// A person's own work is seen through first, and changes nothing unless it passes.
    pub(super) fn decide(&mut self, decision: Decision, handover: Handover) {
        if self.handover.aim_under_way().is_some() {
            return;
        }
        if handover.aim.is_none() {
            self.decision = Some(decision);
        }
        let redo = handover.redo.clone().or(self.handover.redo.take());
        self.handover = Handover { redo, ..handover };
    }

    pub fn status_once_committed(&self) -> Status {
        if self.handover.is_reverting() { Status::Open } else { Status::Done }
    }

    /// Keeps only what people have said of it.
    pub(super) fn begin_anew(&mut self) {
        let Self { hints, handover, .. } = std::mem::take(self);
        *self = Self { hints, handover, ..Self::default() };
    }

    pub(super) fn take_handover(&mut self, commit: &CommitId, aim: Option<Aim>) {
        self.changed = true;
        // Another may have been handed over meanwhile.
        if self.handover.work.take_if(|work| work == commit).is_none() || aim.is_none() {
            return;
        }
        self.verdicts.clear();
        self.phase = Phase::Claimed(String::new());
        if aim == Some(Aim::Vouch) {
            self.handover.aim = None;
            self.settled = None;
            self.decision = Some(Decision::Done);
        }
    }

    pub(super) fn refuse_handover(&mut self, keeps_work: bool) {
        if self.handover.is_reverting() {
            self.failures.clear();
        }
        self.handover = Handover { redo: self.handover.redo.take(), ..Handover::default() };
        self.work.take_if(|_| !keeps_work);
    }
}
