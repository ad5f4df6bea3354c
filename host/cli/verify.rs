//! `ralph verify`.

use std::path::{Path, PathBuf};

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
    #[arg(long, value_name = "ID", groups = ["goal", "planned"])]
    story: Option<String>,
    /// Repeat the evidence for each story's commit in this range, such as main..HEAD
    #[arg(long, value_name = "BASE..HEAD", group = "planned")]
    #[arg(conflicts_with_all = ["clean", "base", "task", "oracle", "allow_test_changes"])]
    range: Option<String>,
    /// The plan that has the story
    #[arg(long, value_name = "PATH", requires = "planned")]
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
    #[command(flatten)]
    sandbox: super::flags::SandboxFlags,
    /// Print each event as one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let root = project_root()?;
    let flags = Overrides {
        checks: args.checks,
        oracle: args.oracle,
        sandbox: args.sandbox.choice(),
        ..Overrides::default()
    };
    if let Some(range) = &args.range {
        let is_named = args.prd.is_some();
        let stories = match super::run::find_plan(&root, args.prd) {
            Err(_) if !is_named => None,
            plan => Some(open_stories(&root, &plan?)?),
        };
        return super::verify_range::run(&root, range, stories.as_ref(), &flags, args.json);
    }
    let mut goal = Goal { task: args.task.unwrap_or_default(), ..Goal::default() };
    let mut managed = Vec::new();
    if let Some(id) = &args.story {
        let stories = open_stories(&root, &super::run::find_plan(&root, args.prd)?)?;
        goal = stories.goal(&stories.story(id)?.id);
        managed.extend(stories.files().into_keys());
    }
    goal.allow_test_changes |= args.allow_test_changes;
    let scope = Scope { clean: args.clean, base: args.base, goal, baseline: Vec::new(), managed };
    let verdicts =
        runner::verify_by_hand(&root, &flags, &scope, super::running::frontend(args.json))?;
    if verdicts.iter().any(Verdict::rejects) {
        return Ok(Exit::Incomplete);
    }
    if Evidence::of(&verdicts) == Evidence::None {
        say::warning(if verdicts.iter().any(|verdict| verdict.tests_run.is_some()) {
            "unverified: no check confirmed it"
        } else {
            "unverified: no check is configured or detected"
        });
        say::hint("give one with --check COMMAND, or under [[verify]] in ralph.toml");
    }
    Ok(Exit::Done)
}

fn open_stories(root: &Path, plan: &Path) -> Result<Stories> {
    let paths = Checkout::open(root)?.paths();
    Stories::open(&paths, plan, None, &|key| paths.read(key))
}
