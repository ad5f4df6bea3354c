//! `ralph resume`.

use super::detach::DetachFlags;
use super::flags::LoopFlags;
use crate::config::{Overrides, project_root};
use crate::error::{Error, Exit, Result};
use crate::git::Checkout;
use crate::journal::{self, Found, Wanted};
use crate::record::WorkSpec;
use crate::runner::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// The run to go on with [default: the newest that can]
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    /// Work on up to this many stories at once
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    /// Go on though there is uncommitted work that is not the run's
    #[arg(long)]
    allow_dirty: bool,
    #[command(flatten)]
    flags: LoopFlags,
    #[command(flatten)]
    detach: DetachFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let (root, json) = (project_root()?, args.flags.agent.json);
    if let Some(exit) = args.detach.hand_off("", json)? {
        return Ok(exit);
    }
    let mut decomposition = None;
    let Found { git, store, .. } = choose(&Checkout::open(&root)?, args.run)?;
    let exit = super::running::run_on(&root, git.given_branch.as_deref(), json, || {
        let state = store.newest_run().map(|run| run.state()).transpose()?;
        let Some(info) = state
            .filter(|state| state.resumable() || state.awaits_a_person())
            .and_then(|state| state.info)
        else {
            return Err(Error::new("there is nothing to resume").hint(
                "`ralph status` shows the last run; `ralph run` or `ralph loop` begins one",
            ));
        };
        if !matches!(info.job, WorkSpec::Stories { .. }) && git.tip()?.branch != info.head.branch {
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

/// Only the newest run in place can go on, and the newest on each branch of its own.
fn choose(git: &Checkout, number: Option<u32>) -> Result<Found> {
    let number_of = |found: &Found| found.run.as_ref().map(|run| run.number);
    let found = journal::find(git, &Wanted { run: number, plan: None })?;
    if let Some(number) = number {
        let newest = found.store.newest_run().map_or(number, |run| run.number);
        if newest != number {
            return Err(Error::new(format!(
                "run {number} cannot go on: run {newest} came after it"
            ))
            .hint("`ralph run` begins a new run of its plan"));
        }
        return Ok(found);
    }
    let can_go_on = |found: &Found| {
        let state = found.run.as_ref().and_then(|run| run.state().ok());
        state.is_some_and(|state| state.resumable() || state.awaits_a_person())
            && found.store.holder().is_none()
    };
    let stopped = journal::newest_of_each(git).into_iter().filter(can_go_on);
    Ok(stopped.max_by_key(number_of).unwrap_or(found))
}
