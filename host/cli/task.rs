//! `ralph loop` and `ralph ulw`.

use super::detach::DetachFlags;
use super::flags::{LoopFlags, StartFlags};
use crate::config::{Overrides, project_root};
use crate::error::{Exit, Result};
use crate::input;
use crate::record::{Strategy, WorkSpec};
use crate::runner::{self, Launch};

#[derive(clap::Args)]
pub struct Args {
    /// What to do: text, a file or @file. With - or nothing, standard input
    task: Vec<String>,
    /// Whether the agent remembers its earlier iterations
    #[arg(long, default_value = "continue")]
    strategy: Strategy,
    /// Commit all uncommitted changes once the task is verified
    #[arg(long)]
    commit: bool,
    /// Let the task remove or weaken tests
    #[arg(long)]
    allow_test_changes: bool,
    #[command(flatten)]
    flags: LoopFlags,
    #[command(flatten)]
    detach: DetachFlags,
    #[command(flatten)]
    start: StartFlags,
}

/// `is_ultra` adds the Oracle, and lifts the cap on iterations.
pub fn run(args: Args, is_ultra: bool) -> Result<Exit> {
    let (root, json) = (project_root()?, args.flags.agent.json);
    let Args { strategy, commit, allow_test_changes, .. } = args;
    let task = input::given_text(&args.task, "task")?;
    if let Some(exit) = args.detach.hand_off(&task, json)? {
        return Ok(exit);
    }
    let job = WorkSpec::Task { task, strategy, commit, capped: !is_ultra, allow_test_changes };
    let flags = args.flags.over(Overrides { oracle: is_ultra, ..args.start.overrides() });
    let mut launch =
        Launch { resume: args.start.reset.then_some(false), ..Launch::new(&root, job, flags) };
    let branch = runner::branch_for(&launch)?;
    // Nobody would see work that stayed in a worktree.
    if let WorkSpec::Task { commit, .. } = &mut launch.spec {
        *commit |= branch.is_some();
    }
    if args.start.dry_run {
        super::running::preview(launch, json)
    } else {
        super::running::run_on(&root, branch.as_deref(), json, || Ok(launch))
    }
}
