//! What stays the same for as long as a run's process lives.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Stage;
use crate::record::{Budget, OnStuck, Role, WorkSpec};

pub struct Policy {
    pub spec: WorkSpec,
    pub work: WorkPolicy,
    pub jobs: usize,
    /// Agents work in worktrees, and not in the user's checkout.
    pub isolated: bool,
    pub budget: Budget,
    /// The rest between one slot's iterations.
    pub pause: Duration,
    /// `Ask` only where a person can answer.
    pub on_stuck: OnStuck,
    /// Every agent that may work on an item. The first is the usual one.
    pub agents: Vec<AgentInfo>,
    /// The agents that stand in while another is rate-limited or out of credit.
    pub fallback: Vec<String>,
    /// The agents that take an item over when it keeps failing.
    pub escalate: Vec<String>,
    /// The stages after the checks that have a verifier.
    pub later_stages: Vec<Stage>,
    /// How many claims may run their checks at once.
    pub max_checks: usize,
    /// The run is stored, so that `ralph resume` can go on with it.
    pub can_resume: bool,
    /// The run only verifies and commits what a person has handed over.
    pub starts_no_agent: bool,
    pub temp_folder: String,
}

/// How a kind of work is treated.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct WorkPolicy {
    /// Any but a worker only reads, and its answer is the work.
    pub role: Role,
    pub commits: bool,
    /// Each item becomes exactly one commit, which takes in the agent's own. Otherwise the items
    /// are steps of one change, which is verified as a whole.
    pub commit_per_item: bool,
    /// Each iteration goes on with the conversation of the one before.
    pub resumes_session: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentInfo {
    pub name: String,
    pub model: Option<String>,
    pub can_resume: bool,
}

impl Policy {
    /// The agents that an item goes through as it keeps failing. `first` is the item's own choice.
    pub fn ladder(&self, first: Option<&str>) -> Vec<String> {
        let first = first.unwrap_or(&self.agents[0].name);
        let above = self.escalate.iter().position(|name| name == first).map_or(0, |at| at + 1);
        [&[first.to_owned()], &self.escalate[above..]].concat()
    }

    pub fn agent(&self, name: &str) -> Option<&AgentInfo> {
        self.agents.iter().find(|agent| agent.name == name)
    }
}
