//! What the dispatcher asks of an executor: a task of the core, with all that doing it takes.

use std::ffi::OsString;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::core::{Candidate, Stage, TaskResult, Ticket};
use crate::paths::{Files, files_as_base64};
use crate::record::{
    Base, BeforeTurn, CommitId, Handover, Head, Item, TreeId, Verdict, WorkInProgress,
};
use crate::verify::Claim;
use crate::work::Goal;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub item: Item,
    /// The item's work, as the journal has it.
    pub work: Option<WorkInProgress>,
    /// What the managed files should hold.
    #[serde(with = "files_as_base64")]
    pub files: Files,
    pub step: Step,
}

#[derive(Serialize, Deserialize)]
pub struct Response {
    pub result: TaskResult,
    /// What the managed files hold now.
    #[serde(with = "files_as_base64")]
    pub files: Files,
}

/// A `tip` is the run's branch, as it is now.
#[derive(Serialize, Deserialize)]
pub enum Step {
    OpeningChecks(OpeningStep),
    Prepare(PrepareStep),
    Turn(TurnStep),
    Stack { tip: Head, onto: Option<TreeId> },
    Verify(Box<VerifyStep>),
    Commit(CommitStep),
    SetAside(PrepareStep),
    Recheck { tip: Head, goals: Vec<Goal> },
}

#[derive(Serialize, Deserialize)]
pub struct OpeningStep {
    pub tip: Head,
    /// The checks that the run found earlier, if it did.
    pub detected_checks: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct PrepareStep {
    pub tip: Head,
    pub rebase: bool,
    /// For a task: the files that it began with, and the verdicts on them.
    pub origin: Option<(Base, Vec<Verdict>)>,
    /// When the first turn on the item began.
    #[serde(default)]
    pub began: Option<Timestamp>,
    /// What the earlier todos of a task have made.
    #[serde(default)]
    pub task_work: Option<WorkInProgress>,
    pub handover: Handover,
}

#[derive(Serialize, Deserialize)]
pub struct TurnStep {
    pub ticket: Ticket,
    pub before: BeforeTurn,
    pub prompt: String,
    pub env: Vec<(String, OsString)>,
}

#[derive(Serialize, Deserialize)]
pub struct VerifyStep {
    pub stage: Stage,
    pub candidate: Candidate,
    pub claim: Claim,
    pub detected_checks: Vec<String>,
    /// The claim's verdicts so far.
    pub earlier: Vec<Verdict>,
    /// Verdicts on this very tree, whose commands need not run again.
    pub passed: Vec<Verdict>,
    pub run_hook_first: bool,
    /// The work is a person's own uncommitted changes, from `story done --verify`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_hand_fix: bool,
}

#[derive(Serialize, Deserialize)]
pub struct CommitStep {
    pub tip: Head,
    pub candidate: Candidate,
    pub hook_commit: Option<CommitId>,
    pub message: String,
    /// The managed files that belong in the commit.
    pub committed_files: Vec<PathBuf>,
}
