//! `ralph resume`.

use super::flags::LoopFlags;
use crate::config::{Overrides, project_root};
use crate::engine::{self, Launch};
use crate::error::{Error, Exit, Result};
use crate::git::Worktree;
use crate::journal::Store;
use crate::journal::event::Job;

#[derive(clap::Args)]
pub struct Args {
    /// Work on up to this many stories at once
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    /// Go on though there is uncommitted work that is not the run's
    #[arg(long)]
    allow_dirty: bool,
    #[command(flatten)]
    flags: LoopFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let (root, json) = (project_root()?, args.flags.agent.json);
    let mut decomposition = None;
    let exit = engine::run(&root, json, || {
        let git = Worktree::open(&root)?;
        let state = Store::of(&git).newest_run().map(|run| run.state()).transpose()?;
        let Some(setting) = state
            .filter(|state| state.resumable() || state.awaits_a_person())
            .and_then(|state| state.setting)
        else {
            return Err(Error::new("there is nothing to resume").hint(
                "`ralph status` shows the last run; `ralph run` or `ralph loop` begins one",
            ));
        };
        if !matches!(setting.job, Job::Stories { .. }) && git.head()?.branch != setting.head.branch
        {
            return Err(Error::new(format!("run {} was on {}", setting.run, setting.head))
                .hint("switch back to it first"));
        }
        if let Job::Decomposition { name } = &setting.job {
            decomposition = Some((git.top.join(&setting.folder), name.clone()));
        }
        let jobs = args.jobs.or(setting.flags.jobs);
        let flags = args.flags.over(Overrides { jobs, ..setting.flags });
        Ok(Launch {
            allow_dirty: args.allow_dirty,
            resume: Some(true),
            ..Launch::new(&git.top.join(setting.folder), setting.job, flags, json)
        })
    })?;
    match decomposition {
        Some((root, name)) if exit == Exit::Done => super::decompose::emit(&root, &name, json),
        _ => Ok(exit),
    }
}
