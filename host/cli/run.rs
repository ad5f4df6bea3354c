//! `ralph run`.

use std::path::{Path, PathBuf};

use super::detach::DetachFlags;
use super::flags::{LoopFlags, StartFlags};
use crate::config::{Config, Overrides, project_root};
use crate::error::{Exit, Result};
use crate::plan;
use crate::record::WorkSpec;
use crate::runner::{self, Launch};

#[derive(clap::Args)]
pub struct Args {
    /// The plan: a prd.json, a checklist, or another tool's file or folder [default: the project's]
    #[arg(long, value_name = "PATH")]
    prd: Option<PathBuf>,
    /// Do only this story
    #[arg(long, value_name = "ID")]
    story: Option<String>,
    /// Work on up to this many stories at once, each in a worktree of its own
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    /// Start though there is uncommitted work, which is saved under a ref first
    #[arg(long)]
    allow_dirty: bool,
    #[command(flatten)]
    flags: LoopFlags,
    #[command(flatten)]
    detach: DetachFlags,
    #[command(flatten)]
    start: StartFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let (root, json) = (project_root()?, args.flags.agent.json);
    if let Some(exit) = args.detach.hand_off("", json)? {
        return Ok(exit);
    }
    let launch = || {
        let flags = args.flags.over(Overrides { jobs: args.jobs, ..args.start.overrides() });
        let plan = find_plan(&root, args.prd.clone())?;
        Ok(Launch {
            allow_dirty: args.allow_dirty,
            resume: args.start.reset.then_some(false),
            ..Launch::new(&root, WorkSpec::Stories { plan, story: args.story.clone() }, flags)
        })
    };
    if args.start.dry_run {
        super::running::preview(launch()?, json)
    } else {
        // A plan that a crash left unreadable is found again once the run has recovered it.
        let branch = launch().ok().map(|launch| runner::branch_for(&launch)).transpose()?.flatten();
        if branch.is_none() && args.start.overrides().worktree == Some(true) {
            launch()?;
        }
        super::running::run_on(&root, branch.as_deref(), json, launch)
    }
}

/// From the project's folder, if it is below that.
pub fn find_plan(root: &Path, chosen: Option<PathBuf>) -> Result<PathBuf> {
    let config = Config::load(root, &Overrides { prd: chosen, ..Overrides::default() })?;
    let path = plan::find(root, config.prd.as_deref())?;
    Ok(path.strip_prefix(root).unwrap_or(&path).to_owned())
}
