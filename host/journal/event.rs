//! What a run records, and what `--json` prints. These shapes are a stored format: a release may
//! add an event or a field that has a default, and may change nothing else.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::Overrides;
use crate::git::{Head, Oid};

pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub time: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

impl Record {
    pub fn now(event: Event) -> Self {
        Self { version: VERSION, time: Timestamp::now(), event }
    }
}

/// An `item` is the id of a story, a todo or a node. Turns are numbered across all roles.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted(Box<Setting>),
    RunResumed(Box<Setting>),
    /// The run was found dead. What follows, up to `RunResumed`, mends what it left half done.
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
        tree: Oid,
        conflicts: Vec<String>,
    },
    /// A lane's work was put on top of the commits with these subjects.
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
        before: Before,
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
    /// The host has taken stock after a turn. An iteration that is not `counted` is given back.
    Reconciled {
        item: String,
        tree: Oid,
        counted: bool,
        changed: bool,
        claim: Option<Claim>,
        agent_commits: Vec<String>,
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
    /// What was chosen after the same failure came three times.
    Stuck {
        item: String,
        choice: Choice,
    },
    /// `tree` has passed, and is about to be committed on `head` with this progress entry.
    Committing {
        item: String,
        head: Head,
        tree: Oid,
        subject: String,
        entry: String,
    },
    /// The commit was not made, or was taken back. The claim still stands.
    CommitAbandoned {
        item: String,
    },
    /// Not `verified` means that no check ran, or that a person said so.
    Done {
        item: String,
        title: String,
        commit: Option<Oid>,
        verified: bool,
        by_person: bool,
    },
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
    RunEnded(Box<Ending>),
    /// From a later release.
    #[serde(other)]
    Unknown,
}

/// What a run was asked to do, and with what.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setting {
    pub run: u32,
    pub job: Job,
    /// The project's folder, relative to the top of the checkout.
    pub folder: PathBuf,
    pub flags: Overrides,
    pub head: Head,
    pub agent: String,
    pub model: Option<String>,
    pub jobs: usize,
    /// Whether agents work in checkouts of their own.
    pub isolated: bool,
    pub limits: Budget,
    pub inbox_position: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Job {
    /// `plan` is relative to the project's folder.
    Stories {
        plan: PathBuf,
        story: Option<String>,
    },
    Task {
        task: String,
        strategy: Strategy,
        commit: bool,
        capped: bool,
        allow_test_changes: bool,
    },
    Planning,
    Decomposition {
        name: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    /// Resume the agent's conversation in each iteration
    Continue,
    /// Start a new conversation in each iteration
    Reset,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Budget {
    pub iterations: Option<u32>,
    pub cost_usd: Option<f64>,
    pub seconds: Option<f64>,
    pub tokens: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub id: String,
    pub title: String,
    pub state: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Done,
    Blocked,
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Todo {
    pub id: String,
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
    Failed,
    Skipped,
    Blocked,
}

/// Where work begins: a commit, and the files as they were, committed or not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Base {
    pub commit: Option<Oid>,
    pub tree: Oid,
}

/// A checkout just before a turn.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Before {
    /// The project's folder in a linked checkout, or none for the user's own.
    pub lane: Option<PathBuf>,
    pub head: Head,
    pub tree: Oid,
    pub reflog_position: u64,
}

/// An agent's word that `item` is done.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub item: String,
    pub message: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    /// Equal for two failures that are the same.
    pub fingerprint: String,
    /// The label of the verifier that rejected a claim.
    pub verifier: Option<String>,
    /// The agent said that it is blocked.
    pub gave_up: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Worker,
    Oracle,
    Planner,
    Splitter,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    Text,
    Reasoning,
    ToolCall,
    ToolFailed,
    Notice,
}

/// `None` means unreported, which is not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub cache_read_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// Millionths of a US dollar.
    pub cost_micros: Option<u64>,
    /// Some of the tokens came with no price, as when a turn was cut off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cost_is_partial: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnOutcome {
    Finished,
    RateLimited,
    Unauthorized,
    Misconfigured,
    ContextOverflow,
    SessionLost,
    Transient,
    Failed,
    Stopped,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Conversation {
    pub agent: String,
    pub id: String,
    pub memo: Option<String>,
    pub turns: u32,
    pub context_tokens: u64,
    pub context_window: u64,
    /// The agent gave no figure for the tokens or for the window.
    pub estimated: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub plugin: String,
    /// The command that ran, or else the plugin's name.
    pub label: String,
    pub verdict: Grade,
    pub summary: String,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub assessments: Vec<Assessment>,
    pub tests_run: Option<u32>,
    pub seconds: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Pass,
    Partial,
    Fail,
    Skip,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub message: String,
    pub path: Option<String>,
    pub line: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assessment {
    pub criterion: String,
    pub met: bool,
    pub evidence: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Retry,
    Strategy(String),
    Skip,
    Stop,
}

/// What a person asks of a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    Hint { text: String },
    Decide { item: String, title: String, decision: Decision },
    Cancel { after_iteration: bool },
    Pause,
    Continue,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// Count the story as done, on your word
    Done,
    /// Leave the story out until it is reopened
    Skip,
    /// Work on a done, skipped or blocked story again
    Reopen,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub exit_code: u8,
    pub reason: String,
    pub hints: Vec<String>,
    /// Whether `ralph resume` can go on.
    pub resumable: bool,
    pub items: Vec<Listed>,
    /// The last failure of each item that is blocked.
    #[serde(default)]
    pub causes: BTreeMap<String, String>,
    /// The items that this run counted as done though no check confirmed them.
    pub unverified: Vec<String>,
    pub iterations: u32,
    pub seconds: f64,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Complete,
    Limit,
    Blocked,
    Stopped,
    AgentUnusable,
    Cancelled,
    Error,
}
