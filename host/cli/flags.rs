//! The flags that several commands share.

use std::time::Duration;

use crate::config::{OnStuck, Overrides, parse_cost, parse_duration};
use crate::record::ProofMode;

#[derive(clap::Args)]
pub struct AgentFlags {
    /// The agent that does the work: an adapter's name, or a name under [agents]
    #[arg(long)]
    agent: Option<String>,
    /// Its model. With "default" the agent chooses
    #[arg(long)]
    model: Option<String>,
    /// Stop after this many iterations
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_iterations: Option<u32>,
    /// Stop when this many US dollars are spent
    #[arg(long, value_name = "DOLLARS", value_parser = parse_cost)]
    max_cost: Option<f64>,
    /// Stop after this long, such as 90m or 8h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    max_time: Option<Duration>,
    /// Stop when this many tokens are used
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    #[command(flatten)]
    sandbox: SandboxFlags,
    /// Print each event as one line of JSON
    #[arg(long)]
    pub json: bool,
}

impl AgentFlags {
    /// These flags, over those that a run had before.
    pub fn over(&self, earlier: Overrides) -> Overrides {
        Overrides {
            // A model belongs to its agent.
            model: self.model.clone().or(earlier.model.filter(|_| self.agent.is_none())),
            agent: self.agent.clone().or(earlier.agent),
            max_iterations: self.max_iterations.or(earlier.max_iterations),
            max_cost: self.max_cost.or(earlier.max_cost),
            max_time: self.max_time.or(earlier.max_time),
            max_tokens: self.max_tokens.or(earlier.max_tokens),
            sandbox: self.sandbox.choice().or(earlier.sandbox),
            ..earlier
        }
    }
}

#[derive(clap::Args)]
pub struct SandboxFlags {
    /// Confine agents, checks and hooks to the workspace. Needs Linux and bubblewrap
    #[arg(long, overrides_with = "no_sandbox")]
    sandbox: bool,
    /// Run them with all your rights
    #[arg(long, overrides_with = "sandbox")]
    no_sandbox: bool,
}

impl SandboxFlags {
    pub fn choice(&self) -> Option<bool> {
        either(self.sandbox, self.no_sandbox)
    }
}

#[derive(clap::Args)]
pub struct LoopFlags {
    #[command(flatten)]
    pub agent: AgentFlags,
    /// The loop's name. Its .ralph/NAME-prompt.md replaces the built-in instructions
    #[arg(long)]
    name: Option<String>,
    /// A shell command that must pass, in place of the configured ones. May be repeated
    #[arg(long = "check", value_name = "COMMAND")]
    checks: Vec<String>,
    /// Have a second, read-only agent review each claim
    #[arg(long)]
    oracle: bool,
    /// What becomes of a claim that no test proves [default: challenge]
    #[arg(long, value_name = "MODE")]
    proof: Option<ProofMode>,
    /// What to do when the same failure comes three times [default: ask at a terminal, else retry]
    #[arg(long, value_name = "CHOICE")]
    on_stuck: Option<OnStuck>,
    /// Push and open a pull request at the end
    #[arg(long, overrides_with = "no_pr")]
    pr: bool,
    /// Keep all commits local
    #[arg(long, overrides_with = "pr")]
    no_pr: bool,
}

impl LoopFlags {
    pub fn over(&self, earlier: Overrides) -> Overrides {
        let earlier = self.agent.over(earlier);
        Overrides {
            name: self.name.clone().or(earlier.name),
            checks: if self.checks.is_empty() { earlier.checks } else { self.checks.clone() },
            oracle: self.oracle || earlier.oracle,
            proof: self.proof.or(earlier.proof),
            on_stuck: self.on_stuck.or(earlier.on_stuck),
            pull_request: either(self.pr, self.no_pr).or(earlier.pull_request),
            ..earlier
        }
    }
}

#[derive(clap::Args)]
pub struct StartFlags {
    /// Print the first turn's command and prompt, and start nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Begin a new run, though the last one of the same work could go on
    #[arg(long)]
    pub reset: bool,
    /// Work in a worktree, on a branch of the run's own, and change nothing in this checkout
    #[arg(long, overrides_with = "no_worktree")]
    worktree: bool,
    /// Work in this checkout
    #[arg(long, overrides_with = "worktree")]
    no_worktree: bool,
}

impl StartFlags {
    pub fn overrides(&self) -> Overrides {
        Overrides { worktree: either(self.worktree, self.no_worktree), ..Overrides::default() }
    }
}

/// What a pair such as `--pr` and `--no-pr` says, if either is given.
pub fn either(yes: bool, no: bool) -> Option<bool> {
    (yes || no).then_some(yes)
}

pub fn parse_setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
