//! What the core is told, and what it asks for.

use serde::{Deserialize, Serialize};

use super::Backlog;
use crate::error::Error;
use crate::record::{
    Base, BeforeTurn, Choice, CommitId, Conversation, Event, Item, Record, Request, Role,
    RunEnding, Status, TreeId, TurnOutcome, Usage, Verdict,
};

pub enum Input {
    /// All earlier actions are carried out, so new tasks may start. Also sent as time passes.
    Tick,
    /// The work as it stands: at the start, after `Action::Mark` and after an edit.
    Backlog(Backlog),
    Request {
        request: Request,
        inbox_position: u64,
    },
    Signal(Error),
    /// The dispatcher could not carry out an action.
    Error(Error),
    /// News of a task that is still running.
    Report {
        slot: usize,
        report: Report,
    },
    /// Each `Action::Start` is answered by exactly one of these.
    Finished {
        slot: usize,
        result: TaskResult,
    },
}

#[derive(Debug)]
pub enum Action {
    /// Append this to the journal, and show it.
    Record(Box<Record>),
    /// `item` is empty for a task that is about the whole project.
    Start {
        slot: usize,
        item: Item,
        task: Box<Task>,
    },
    /// Answers `Report::WantsReview`. `None` means that the task is being cancelled.
    GrantReview {
        slot: usize,
        ticket: Option<Box<Ticket>>,
    },
    Cancel {
        slot: usize,
    },
    CancelAll,
    /// Set an item's state in the plan. `entry` is for the progress log.
    Mark {
        item: String,
        status: Status,
        entry: String,
    },
    /// Write down where a task stands, for an agent that will not remember.
    Summarise {
        iteration: u32,
    },
    /// Nothing is running any more. Clean up, and record this.
    End(Box<RunEnding>),
}

#[derive(Debug)]
pub enum Task {
    /// Run the checks on the project as it was found.
    OpeningChecks,
    /// Make the workspace hold the item's work. With `rebase`, on top of the branch's newest commit.
    Prepare {
        rebase: bool,
    },
    Turn {
        ticket: Ticket,
        before: BeforeTurn,
    },
    /// Put the work on top of the tree of the claim ahead of it, or else of the branch.
    Stack {
        onto: Option<TreeId>,
    },
    /// `passed` are the verdicts on this very tree that need not be reached again.
    Verify {
        stage: Stage,
        candidate: Candidate,
        passed: Vec<Verdict>,
        run_hook_first: bool,
    },
    /// `hook_commit` is the commit to use again, if the candidate's tree is what a hook made of it.
    Commit {
        candidate: Candidate,
        hook_commit: Option<CommitId>,
    },
    /// Move the branch to a commit that was made in a worktree.
    Land {
        commit: CommitId,
    },
    /// Save the item's work under a ref, and take it out of the workspace.
    SetAside,
    /// Take the last message of an agent that only reads, such as the planner.
    TakeAnswer {
        message: String,
    },
    /// Ask how to go on after the same failure came three times.
    AskPerson {
        reason: String,
    },
    /// Run the own checks of these done stories on the newest commit.
    Recheck {
        items: Vec<String>,
    },
}

/// The verifiers run in these groups, in this order.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Stage {
    /// They judge the whole tree, so they run again whenever it changes.
    Checks,
    /// These and the reviews judge the item's own change, once for each claim.
    Proofs,
    Reviews,
}

/// A tree that may become a commit, and the same without the item's work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub base: Base,
    pub tree: TreeId,
}

/// Permission to take one turn. It is in the journal before the agent starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub turn: u32,
    pub iteration: u32,
    pub item: String,
    pub role: Role,
    pub agent: String,
    /// The name under which the conversation is kept, if it is.
    pub thread: Option<String>,
    pub resume: Option<Conversation>,
    /// How many waits for this agent came right before.
    pub waits: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Event(Event),
    /// The agent is about to go on, and has used this much in its turn.
    Spending {
        turn: u32,
        usage: Usage,
    },
    /// A verifier has a question for the Oracle.
    WantsReview(Review),
    TurnEnded(Box<Reply>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Review {
    pub item: String,
    pub agent: super::AgentInfo,
    pub thread: Option<String>,
}

/// How a turn ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    pub ticket: Ticket,
    pub outcome: TurnOutcome,
    /// For `Finished` the agent's last message, and otherwise the cause.
    pub message: String,
    /// How to make an unusable agent work.
    pub hints: Vec<String>,
    /// The Unix time at which a rate limit ends, if the agent said.
    pub reset: Option<u64>,
    /// ralph ended it, for taking too long.
    pub timed_out: bool,
    pub seconds: f64,
    pub usage: Usage,
    /// The agent normally gives its cost.
    pub reports_cost: bool,
    /// What the next turn on the ticket's thread can go on with.
    pub conversation: Option<Conversation>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TaskResult {
    Cancelled,
    Error(Error),
    OpeningChecks(OpeningChecks),
    Prepared(Prepared),
    Turn(Box<TurnFacts>),
    Stacked(Stacked),
    Verified(Verified),
    Committed(Committed),
    Landed(Landing),
    SetAside,
    /// What there is to tell of an answer, or else its faults.
    Answered(Result<String, String>),
    Chosen(Choice),
    /// The stories whose own checks fail now.
    Rechecked(Vec<(String, Verdict)>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OpeningChecks {
    pub base: Base,
    pub verdicts: Vec<Verdict>,
    /// There is a verifier that could confirm work.
    pub has_checks: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Prepared {
    pub before: BeforeTurn,
    /// What to tell the agent, if moving the work onto the branch left conflicts.
    pub conflict: Option<String>,
}

/// What is known once a turn has ended and the workspace is in order again.
#[derive(Debug, Serialize, Deserialize)]
pub struct TurnFacts {
    pub reply: Reply,
    pub files: Base,
    pub changed: bool,
    /// The subjects of the commits that the agent made.
    pub agent_commits: Vec<String>,
    /// Why all of the turn's work had to be taken back.
    pub undone: Option<String>,
    /// An ignored folder that is a repository of its own, and that the turn worked in.
    pub changed_clone: Option<String>,
    pub edits: PlanEdits,
}

/// What a turn did to the plan or the todos.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PlanEdits {
    /// The agent set its own story's mark, which counts as a claim.
    pub ticked: bool,
    /// The edit is progress by itself, as finishing a todo is.
    pub advanced: bool,
    /// The todo that the agent is on now, which may be another than it began on.
    pub current: Option<String>,
    /// The todo that it has just marked as blocked.
    pub blocked: Option<String>,
    /// The open tasks that it added to the plan, and that could not be kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Stacked {
    Clean(Candidate),
    /// It conflicts in these files, and nothing was changed.
    Conflicts(Vec<String>),
    /// These files still have the markers of an earlier conflict.
    Unresolved(Vec<String>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Verified {
    pub stage: Stage,
    /// The files as the verifiers left them. The verdicts are about this tree.
    pub tree: TreeId,
    /// Only the last can be a rejection.
    pub verdicts: Vec<Verdict>,
    /// The rejecting verifier's own fingerprint of the failure.
    pub fingerprint: Option<String>,
    /// All that differs from the base is what the checks themselves write.
    pub is_only_artifacts: bool,
    /// The project's checks, where none are configured.
    pub detected_checks: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Committed {
    /// `None` where there was nothing to commit.
    Made(Option<CommitId>),
    /// A hook changed the files. Its commit, if it let one be made, is taken back.
    ChangedByHook {
        candidate: Candidate,
        hook_commit: Option<CommitId>,
    },
    Refused(String),
    /// The branch is no longer where the candidate was verified.
    BranchMoved,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Landing {
    Landed,
    BranchMoved,
    /// The user is in the middle of this in git, so nothing was changed.
    Busy(String),
}
