//! The lines of a journal.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    ActivityKind, Aim, Base, BeforeTurn, Caveats, Choice, Claim, CommitId, Conversation, Evidence,
    Failure, Head, Item, Listed, Request, Role, RunEnding, RunInfo, Todo, TreeId, TurnOutcome,
    Usage, Verdict, WorkInProgress,
};

pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub time: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

impl Record {
    pub fn new(time: Timestamp, event: Event) -> Self {
        Self { version: VERSION, time, event }
    }
}

/// An `item` is the id of a story, a todo or a node. Turns are numbered across all roles.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted(Box<RunInfo>),
    RunResumed(Box<RunInfo>),
    /// The run was found dead. What follows, up to `RunResumed`, finishes or undoes what it left half done.
    Recovering,
    /// No check is configured, and the project has these. They hold for the rest of the run.
    ChecksDetected {
        commands: Vec<String>,
    },
    /// The whole list of work, at the start and whenever it changes.
    Items {
        items: Vec<Listed>,
    },
    Todos {
        todos: Vec<Todo>,
    },
    /// The checks have run on the project as it was found.
    Baseline {
        base: Base,
        verdicts: Vec<Verdict>,
    },
    /// Work on an item begins from `base`, or was moved onto it.
    ItemStarted {
        item: String,
        title: String,
        base: Base,
        tree: TreeId,
        conflicts: Vec<String>,
    },
    /// The work was put on top of the commits with these subjects.
    Rebased {
        item: String,
        onto: String,
    },
    /// The agent has moved on from a todo, and what it did stays in place.
    ItemLeft {
        item: String,
    },
    /// An iteration begins, and its agent may change anything until `Reconciled`.
    IterationStarted {
        item: String,
        title: String,
        iteration: u32,
        before: BeforeTurn,
        /// Which of the parallel jobs has it, from 1. Zero in a journal of 1.0.
        #[serde(default)]
        job: usize,
    },
    TurnStarted {
        turn: u32,
        item: String,
        role: Role,
        agent: String,
        model: Option<String>,
    },
    /// What an agent is doing. Shown live and kept apart from the journal.
    Activity {
        turn: u32,
        item: String,
        kind: ActivityKind,
        text: String,
    },
    /// The usage of a turn so far. Each replaces the one before.
    Usage {
        turn: u32,
        item: String,
        usage: Usage,
    },
    TurnEnded {
        turn: u32,
        item: String,
        role: Role,
        agent: String,
        outcome: TurnOutcome,
        message: String,
        seconds: f64,
        usage: Usage,
        run_usage: Usage,
    },
    /// The conversation that the next turn on `thread` goes on with, or none.
    Conversation {
        thread: String,
        conversation: Option<Conversation>,
    },
    /// The host has looked at what a turn changed. An iteration that is not `counted` is given back.
    Reconciled {
        item: String,
        tree: TreeId,
        counted: bool,
        changed: bool,
        claim: Option<Claim>,
        agent_commits: Vec<String>,
    },
    /// A claim is checked on top of the work on the items `behind` which it waits to be committed.
    Queued {
        item: String,
        behind: Vec<String>,
    },
    Verifying {
        item: Option<String>,
        label: String,
    },
    Verdict {
        item: String,
        #[serde(flatten)]
        verdict: Verdict,
    },
    Failed {
        item: String,
        #[serde(flatten)]
        failure: Failure,
    },
    /// A verifier doubts a claim. Answering that costs no iteration, and it is no failure.
    Challenged {
        item: String,
        names: Vec<String>,
        reason: String,
    },
    /// What was chosen after the same failure came three times.
    Stuck {
        item: String,
        choice: Choice,
    },
    /// `tree` has passed, and is about to be committed on `head` with this progress entry.
    Committing {
        item: String,
        head: Head,
        tree: TreeId,
        subject: String,
        entry: String,
    },
    /// The commit was not made, or was taken back. The claim still stands.
    CommitAbandoned {
        item: String,
    },
    /// These stories are not done, but are marked in a version of the plan that ralph cannot put back.
    MarksDoubted {
        items: Vec<Item>,
    },
    /// Not `verified` means that no check ran, or that a person said so.
    Done {
        item: String,
        title: String,
        commit: Option<CommitId>,
        verified: bool,
        by_person: bool,
        /// Absent in a journal of 1.0.
        #[serde(default)]
        evidence: Option<Evidence>,
        #[serde(flatten)]
        caveats: Caveats,
    },
    /// The own checks of the done stories have run again, on the newest commit.
    Rechecked,
    Blocked {
        item: String,
        title: String,
        reason: String,
    },
    Skipped {
        item: String,
        title: String,
    },
    Reopened {
        item: String,
        title: String,
    },
    /// The item's work now holds the change of `commit`, which a person handed over. With an `aim`,
    /// that is a claim.
    HandoverTaken {
        item: String,
        commit: CommitId,
        aim: Option<Aim>,
    },
    /// That claim failed, and the item stands as it did. With `keeps_work`, an agent goes on from it.
    HandoverRefused {
        item: String,
        reason: String,
        keeps_work: bool,
    },
    /// `commit` took the item's change out, so it is open again.
    Reverted {
        item: String,
        title: String,
        commit: Option<CommitId>,
        verified: bool,
    },
    /// After the run the branch was rebased or merged, and the verifiers passed on this commit.
    BranchVerified {
        commit: CommitId,
    },
    /// A request from `ralph hint`, `story`, `cancel` or `watch`, and where the inbox is read to.
    Steered {
        #[serde(flatten)]
        request: Request,
        inbox_position: u64,
    },
    Waiting {
        agent: String,
        until: Timestamp,
        reason: String,
    },
    /// Something was removed or replaced, and this ref keeps it.
    Saved {
        item: Option<String>,
        reference: String,
        what: String,
        /// The one file that it keeps, if git does not track that.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<String>,
    },
    Summary {
        iteration: u32,
        text: String,
    },
    Notice {
        message: String,
    },
    Warning {
        item: Option<String>,
        message: String,
    },
    RunEnded(Box<RunEnding>),
    /// From a later release.
    #[serde(other)]
    Unknown,
}

impl Event {
    pub fn notice(message: impl Into<String>) -> Self {
        Self::Notice { message: message.into() }
    }

    /// A warning about an item also goes into that item's next prompt.
    pub fn warning(item: Option<&str>, message: impl Into<String>) -> Self {
        Self::Warning { item: item.map(str::to_owned), message: message.into() }
    }

    pub fn item_started(item: &Item, work: &WorkInProgress) -> Self {
        let Item { id, title } = item.clone();
        let WorkInProgress { base, tree, conflicts } = work.clone();
        Self::ItemStarted { item: id, title, base, tree, conflicts }
    }
}
