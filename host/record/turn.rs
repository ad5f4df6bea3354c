//! A turn is one run of an agent's program, from its start to its exit.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Head, TreeId};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Worker,
    Oracle,
    Planner,
    Splitter,
}

/// A checkout just before a turn.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BeforeTurn {
    /// The project's folder in a worktree, or none for the user's checkout.
    #[serde(rename = "lane")]
    pub worktree: Option<PathBuf>,
    pub head: Head,
    pub tree: TreeId,
    /// How many entries HEAD's reflog had.
    pub reflog_position: u64,
    /// No checkout of this machine has the turn. The worker loads `tree` when the turn begins.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_on_worker: bool,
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
