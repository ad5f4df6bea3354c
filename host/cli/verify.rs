//! `ralph verify`.

use std::path::PathBuf;

use crate::config::{Overrides, project_root};
use crate::error::{Exit, Result};
use crate::git::Checkout;
use crate::record::{Evidence, Verdict};
use crate::runner::{self, Scope};
use crate::ui::say;
use crate::work::{Goal, Stories, Work};

#[derive(clap::Args)]
pub struct Args {
    /// Verify a new checkout of the commit, without uncommitted or ignored files
    #[arg(long)]
    clean: bool,
    /// The revision that the guard and the Oracle compare with [default: HEAD; with --clean, its parent]
    #[arg(long, value_name = "REVISION")]
    base: Option<String>,
    /// A shell command that must pass, in place of the configured ones. May be repeated
    #[arg(long = "check", value_name = "COMMAND")]
    checks: Vec<String>,
    /// Hold the change to this story's criteria and its own check
    #[arg(long, value_name = "ID", group = "goal")]
    story: Option<String>,
    /// The plan that has the story
    #[arg(long, value_name = "PATH", requires = "story")]
    prd: Option<PathBuf>,
    /// Hold the change to this task
    #[arg(long, value_name = "TEXT", group = "goal")]
    task: Option<String>,
    /// Have a read-only agent judge the change against the story or the task
    #[arg(long, requires = "goal")]
    oracle: bool,
    /// Let the change remove or weaken tests
    #[arg(long)]
    allow_test_changes: bool,
    /// Print each event as one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let root = project_root()?;
    let mut goal = Goal { task: args.task.unwrap_or_default(), ..Goal::default() };
    if let Some(id) = &args.story {
        let paths = Checkout::open(&root)?.paths();
        let plan = super::run::find_plan(&root, args.prd)?;
        let stories = Stories::open(&paths, &plan, None, &|key| paths.read(key))?;
        goal = stories.goal(&stories.story(id)?.id);
    }
    goal.allow_test_changes |= args.allow_test_changes;
    let flags = Overrides { checks: args.checks, oracle: args.oracle, ..Overrides::default() };
    let scope = Scope { clean: args.clean, base: args.base, goal };
    let verdicts =
        runner::verify_by_hand(&root, &flags, &scope, super::running::frontend(args.json))?;
    if verdicts.iter().any(Verdict::rejects) {
        return Ok(Exit::Incomplete);
    }
    if Evidence::of(&verdicts) == Evidence::None {
        say::warning("unverified: no check is configured or detected");
        say::hint("give one with --check COMMAND, or under [[verify]] in ralph.toml");
    }
    Ok(Exit::Done)
}
