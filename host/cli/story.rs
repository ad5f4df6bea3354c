//! `ralph story`.

use std::path::{Path, PathBuf};

use super::steer::{BETWEEN_LOOKS, open};
use crate::error::{Error, Exit, Result};
use crate::files;
use crate::journal::Store;
use crate::record::{Decision, Event, Listed, Request, Status, TODO_PREFIX, WorkSpec};
use crate::ui::{self, say};
use crate::work::{Stories, Work};

#[derive(clap::Args)]
pub struct Args {
    /// What to do with it
    decision: Decision,
    /// The story's id, or during `ralph loop` a todo's
    id: String,
    /// The plan [default: the newest run's, or else the project's]
    #[arg(long, value_name = "PATH")]
    prd: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Exit> {
    let (git, store) = open()?;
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
            if args.prd.is_none() && root.join(plan).exists() =>
        {
            Some(root.join(plan))
        }
        _ => Some(super::run::find_plan(&git.root, args.prd.clone())?),
    };
    let stories = |plan: &Path| {
        let paths = git.paths();
        Stories::open(&paths, plan, None, &|key| paths.read(key))
    };
    let offline = plan.as_deref().filter(|_| !is_live).map(stories).transpose()?;
    let listing =
        offline.as_ref().map_or_else(|| state.listing(), |stories| stories.backlog().items);
    let Listed { id, title, .. } = find(&listing, &args)?.clone();
    let edit = |mut stories: Stories| {
        let before = stories.plan.files().clone();
        if args.decision != Decision::Skip {
            stories.plan.set_done(&id, args.decision == Decision::Done)?;
        }
        let files = stories.plan.files().iter();
        let mut changed = files.filter(|(path, bytes)| before.get(*path) != Some(bytes));
        changed.try_for_each(|(path, bytes)| files::write_atomically(path, bytes))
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
    store.find_run(None)?.each_record(|record| {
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
        if store.find_run(None)?.state()?.inbox_position >= position {
            break;
        } else if !is_live {
            return Ok(false);
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    Ok(true)
}
