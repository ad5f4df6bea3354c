//! `ralph resume`.

use super::flags::LoopFlags;
use crate::config::{Overrides, project_root};
use crate::error::{Error, Exit, Result};
use crate::git::Checkout;
use crate::journal::Store;
use crate::record::WorkSpec;
use crate::runner::Launch;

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
    let exit = super::running::run(&root, json, || {
        let git = Checkout::open(&root)?;
        let state =
            Store::new(&git.git_directory).newest_run().map(|run| run.state()).transpose()?;
        let Some(info) = state
            .filter(|state| state.resumable() || state.awaits_a_person())
            .and_then(|state| state.info)
        else {
            return Err(Error::new("there is nothing to resume").hint(
                "`ralph status` shows the last run; `ralph run` or `ralph loop` begins one",
            ));
        };
        if !matches!(info.job, WorkSpec::Stories { .. }) && git.head()?.branch != info.head.branch {
            return Err(Error::new(format!("run {} was on {}", info.run, info.head))
                .hint("switch back to it first"));
        }
        if let WorkSpec::Decomposition { name } = &info.job {
            decomposition = Some((git.top.join(&info.folder), name.clone()));
        }
        let jobs = args.jobs.or(info.flags.jobs);
        let flags = args.flags.over(Overrides { jobs, ..info.flags });
        Ok(Launch {
            allow_dirty: args.allow_dirty,
            resume: Some(true),
            ..Launch::new(&git.top.join(info.folder), info.job, flags)
        })
    })?;
    match decomposition {
        Some((root, name)) if exit == Exit::Done => super::decompose::emit(&root, &name, json),
        _ => Ok(exit),
    }
}
