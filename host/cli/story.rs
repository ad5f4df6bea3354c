//! `ralph story`.

use std::path::{Path, PathBuf};

use super::steer::{BETWEEN_LOOKS, open};
use crate::attempt::stored_plan::StoredPlan;
use crate::error::{Error, Exit, Result};
use crate::journal::{Found, Store, Wanted};
use crate::record::{Decision, Event, Listed, Request, Status, TODO_PREFIX, WorkSpec};
use crate::ui::{self, say};
use crate::work::Work;

#[derive(clap::Args)]
pub struct Args {
    /// What to do with it
    decision: Decision,
    /// The story's id, or during `ralph loop` a todo's
    id: String,
    /// The plan [default: the newest run's, or else the project's]
    #[arg(long, value_name = "PATH")]
    prd: Option<PathBuf>,
    /// The run whose plan it is, if several are going on
    #[arg(long, value_name = "N", conflicts_with = "prd")]
    run: Option<u32>,
}

pub fn run(args: Args) -> Result<Exit> {
    let Found { git, store, .. } = open(&Wanted { run: args.run, plan: args.prd.clone() })?;
    let state =
        store.newest_run().map(|run| store.state_with_inbox(&run)).transpose()?.unwrap_or_default();
    let job = state.info.as_ref().map(|info| (&info.job, git.top.join(&info.folder)));
    let is_live = store.holder().is_some();
    // None where the id is a todo's.
    let plan = match job {
        Some((WorkSpec::Task { .. }, _))
            if args.prd.is_none() && (is_live || state.resumable() || state.awaits_a_person()) =>
        {
            None
        }
        Some((WorkSpec::Stories { plan, .. }, root))
            if args.prd.is_none() && (root.join(plan).exists() || git.given_branch.is_some()) =>
        {
            Some(root.join(plan))
        }
        _ => Some(super::run::find_plan(&git.root, args.prd.clone())?),
    };
    let stories = |plan: &Path| StoredPlan::open(&git, plan);
    let offline = plan.as_deref().filter(|_| !is_live).map(stories).transpose()?;
    let listing =
        offline.as_ref().map_or_else(|| state.listing(), |plan| plan.stories.backlog().items);
    let Listed { id, title, .. } = find(&listing, &args)?.clone();
    let edit = |plan: StoredPlan| match args.decision {
        Decision::Skip => Ok(()),
        decision => plan.set_done(&id, decision == Decision::Done),
    };
    offline.map_or(Ok(()), edit)?;
    let position =
        store.post(Request::Decide { item: id.clone(), title, decision: args.decision })?;
    // A run owns its plan, so the file is edited here only if the run ended before it could.
    if is_live && !is_read(&store, position)? {
        plan.as_deref().map_or(Ok(()), |plan| edit(stories(plan)?))?;
    }
    if matches!(state.item(&id).settled, Some(Status::Blocked | Status::Skipped)) {
        tell_of_saved_work(&store, &id)?;
    }
    let name = ui::item_name(&id);
    say::note(&match args.decision {
        Decision::Done => format!("{name} is done on your word, unverified."),
        Decision::Skip => format!("{name} is skipped until `ralph story reopen`."),
        Decision::Reopen => format!("{name} is open again."),
    });
    Ok(Exit::Done)
}

fn tell_of_saved_work(store: &Store, id: &str) -> Result<()> {
    let mut newest = None;
    let Some(run) = store.newest_run() else { return Ok(()) };
    run.each_record(|record| {
        if let Event::Saved { item: Some(item), reference, .. } = record.event
            && item == id
        {
            newest = Some(reference);
        }
    })?;
    if let Some(reference) = newest {
        say::warning(&format!("the work on {id} is set aside, and is not among the files"));
        say::hint(&format!("to get it back: {}", ui::recovery(&reference)));
    }
    Ok(())
}

fn find<'a>(listing: &'a [Listed], args: &Args) -> Result<&'a Listed> {
    let id = &args.id;
    let named = |listed: &&Listed| listed.id.strip_prefix(TODO_PREFIX).unwrap_or(&listed.id) == id;
    let found =
        listing.iter().find(|listed| listed.id == *id).or_else(|| listing.iter().find(named));
    match found {
        Some(listed) if listed.state == Status::Done && args.decision == Decision::Skip => {
            Err(Error::new(format!("{id} is done already")).hint("reopen it first"))
        }
        Some(listed) => Ok(listed),
        None => Err(Error::new(format!("there is no story `{id}`"))
            .suggest(id, listing.iter().map(|listed| listed.id.as_str()))),
    }
}

/// Waits for the run to read its inbox up to `position`. False if it ended first.
fn is_read(store: &Store, position: u64) -> Result<bool> {
    for _ in 0..200 {
        let is_live = store.holder().is_some();
        if store
            .newest_run()
            .map(|run| run.state())
            .transpose()?
            .is_some_and(|state| state.inbox_position >= position)
        {
            break;
        } else if !is_live {
            return Ok(false);
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    Ok(true)
}
