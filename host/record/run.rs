//! A run as a whole: what it was asked to do, what people ask of it, and how it ended.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caveats, Evidence, Handover, Head, Item, Listed, Usage};

/// What a run was asked to do, and with what.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunInfo {
    pub run: u32,
    pub job: WorkSpec,
    /// The project's folder, relative to the top of the checkout.
    pub folder: PathBuf,
    pub flags: Overrides,
    pub head: Head,
    /// For a `--worktree` run, whose `head` is a branch of its own: where the checkout was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_from: Option<Head>,
    pub agent: String,
    pub model: Option<String>,
    pub jobs: usize,
    /// Whether agents work in worktrees, and not in the user's checkout.
    pub isolated: bool,
    pub limits: Budget,
    pub inbox_position: u64,
}

/// The work of a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum WorkSpec {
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

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    Continue,
    Reset,
}

/// The flags that win over the configuration files, kept for `ralph resume`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub name: Option<String>,
    pub checks: Vec<String>,
    /// The own checks of another plan's stories, which this run's work must not break.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub standing_checks: Vec<String>,
    pub oracle: bool,
    pub max_iterations: Option<u32>,
    pub max_cost: Option<f64>,
    pub max_time: Option<Duration>,
    pub max_tokens: Option<u64>,
    pub on_stuck: Option<OnStuck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<ProofMode>,
    pub jobs: Option<usize>,
    pub worktree: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<bool>,
    pub prd: Option<PathBuf>,
    pub pull_request: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnStuck {
    Ask,
    Retry,
    Skip,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProofMode {
    Challenge,
    Strict,
    Off,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Budget {
    pub iterations: Option<u32>,
    pub cost_usd: Option<f64>,
    pub seconds: Option<f64>,
    pub tokens: Option<u64>,
}

/// What a person asks of a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// Without a `story`, it is for whatever the next prompt is about.
    Hint {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        story: Option<Item>,
    },
    Decide {
        item: String,
        title: String,
        decision: Decision,
        #[serde(default, skip_serializing_if = "Handover::is_empty")]
        handover: Handover,
    },
    Cancel {
        after_iteration: bool,
    },
    Pause,
    Continue,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Done,
    Skip,
    Reopen,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunEnding {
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
    /// For each item that this run counted as done.
    #[serde(default)]
    pub evidence: BTreeMap<String, Evidence>,
    /// For those of them that have any.
    #[serde(default)]
    pub caveats: BTreeMap<String, Caveats>,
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

impl RunEnding {
    pub const SEE_THE_REPORT: &str =
        "`ralph report` tells what was built, and `ralph diff ID` shows one story's work";
}
