//! What is tried, and with whom.

mod confined;
mod forges;
mod journeys;
mod morning;
mod oracle;
mod quirks;
mod resume;
mod skills;
mod stopping;
mod stories;

use anyhow::{Context, Result};

use super::project::Project;
use super::vendors::{
    CLAUDE, CODEX, COPILOT, DROID, GEMINI, KILO, OPENCODE, PI, QWEN, VIBE, Vendor,
};

/// The first vendor is the worker.
type Trial = fn(&Project, &[Vendor]) -> Result<()>;

pub struct Suite {
    pub name: &'static str,
    pub vendors: &'static [Vendor],
    pub trials: &'static [(&'static str, Trial)],
}

const EVERY_AGENT: &[(&str, Trial)] = &[
    ("stories", stories::by_its_own_adapter),
    ("resume", resume::across_iterations),
    ("read-only", oracle::cannot_write),
    ("wrong-key", stopping::wrong_key),
    ("no-credit", stopping::no_credit),
    ("cancel", stopping::cancel_in_a_tool),
    ("sandbox", confined::works_and_resumes),
];

const BY_THE_PROTOCOL: &[(&str, Trial)] = &[("stories", stories::by_the_protocol)];

/// The slowest come first, so that the cores finish together.
pub const SUITES: &[Suite] = &[
    Suite { name: "kilo", vendors: &[KILO], trials: EVERY_AGENT },
    Suite { name: "qwen", vendors: &[QWEN], trials: EVERY_AGENT },
    Suite { name: "opencode", vendors: &[OPENCODE], trials: EVERY_AGENT },
    Suite { name: "gemini", vendors: &[GEMINI], trials: EVERY_AGENT },
    Suite { name: "vibe", vendors: &[VIBE], trials: EVERY_AGENT },
    Suite { name: "droid", vendors: &[DROID], trials: EVERY_AGENT },
    Suite { name: "copilot", vendors: &[COPILOT], trials: EVERY_AGENT },
    Suite { name: "claude", vendors: &[CLAUDE], trials: EVERY_AGENT },
    Suite { name: "codex", vendors: &[CODEX], trials: EVERY_AGENT },
    Suite { name: "pi", vendors: &[PI], trials: EVERY_AGENT },
    Suite { name: "acp-opencode", vendors: &[OPENCODE], trials: BY_THE_PROTOCOL },
    Suite { name: "acp-gemini", vendors: &[GEMINI], trials: BY_THE_PROTOCOL },
    Suite { name: "acp-copilot", vendors: &[COPILOT], trials: BY_THE_PROTOCOL },
    Suite {
        name: "claude-quirks",
        vendors: &[CLAUDE],
        trials: &[("background", quirks::background_command), ("stop-hook", quirks::stop_hook)],
    },
    Suite {
        name: "confined",
        vendors: &[CODEX],
        trials: &[
            ("sandbox-jobs", confined::two_jobs),
            ("sandbox-cancel", confined::cancel_with_grace),
            ("sandbox-oracle", confined::oracle_runs_commands),
        ],
    },
    Suite { name: "gemini-quirks", vendors: &[GEMINI], trials: &[("at-signs", quirks::at_signs)] },
    Suite { name: "codex-skill", vendors: &[CODEX], trials: &[("detach", skills::from_codex)] },
    Suite { name: "gemini-skill", vendors: &[GEMINI], trials: &[("detach", skills::from_gemini)] },
    Suite {
        name: "gitea",
        vendors: &[CLAUDE],
        trials: &[
            ("journey", forges::gitea::issue_to_merge),
            ("fork", forges::gitea::from_a_fork),
            ("actions", forges::gitea::failed_action),
        ],
    },
    Suite {
        name: "gh",
        vendors: &[],
        trials: &[("review", forges::tools::gh_review), ("fork", forges::tools::gh_fork)],
    },
    Suite {
        name: "glab",
        vendors: &[],
        trials: &[("review", forges::tools::glab_review), ("fork", forges::tools::glab_fork)],
    },
    Suite {
        name: "journeys",
        vendors: &[CLAUDE],
        trials: &[
            ("plan", journeys::idea_to_pushed_branch),
            ("decompose", journeys::site_to_code),
            ("morning", morning::from_a_plan_to_a_pushed_branch),
        ],
    },
    Suite {
        name: "oracle",
        vendors: &[CLAUDE, CODEX],
        trials: &[("second-opinion", oracle::of_another_vendor)],
    },
    Suite {
        name: "cc-compatible",
        vendors: &[CLAUDE],
        trials: &[("stories", stories::by_a_wrapper)],
    },
    Suite {
        name: "custom",
        vendors: &[CODEX],
        trials: &[("stories", stories::by_a_shell_command)],
    },
];

impl Suite {
    pub fn trial(&self, name: &str) -> Result<Trial> {
        let found = self.trials.iter().find(|(known, _)| *known == name);
        found.map(|(_, trial)| *trial).with_context(|| {
            let names: Vec<_> = self.trials.iter().map(|(name, _)| *name).collect();
            format!("the trials of {} are: {}", self.name, names.join(", "))
        })
    }
}
