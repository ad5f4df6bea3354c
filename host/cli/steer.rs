//! `ralph cancel` and `ralph hint`: a person's word to a run.

use std::time::Duration;

use crate::config::project_root;
use crate::error::{Error, Exit, Result};
use crate::git::Checkout;
use crate::journal::{self, Found, Wanted};
use crate::record::{Request, Status};
use crate::ui::say;

pub const BETWEEN_LOOKS: Duration = Duration::from_millis(25);

#[derive(clap::Args)]
pub struct Cancel {
    /// Let the turn under way finish, and verify its claim
    #[arg(long)]
    after_iteration: bool,
    /// The run to stop, if several are going on
    #[arg(long, value_name = "N")]
    run: Option<u32>,
}

#[derive(clap::Args)]
pub struct Hint {
    /// What the agent should know
    #[arg(required = true)]
    text: Vec<String>,
    /// The run that it is for, if several are going on
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    /// The story that it is for [default: the one of the next prompt]
    #[arg(long, value_name = "ID")]
    story: Option<String>,
}

/// The run to steer. Refuses an agent that would steer its own run, and never guesses between two.
pub fn open(wanted: &Wanted) -> Result<Found> {
    let git = Checkout::open(&project_root()?)?;
    crate::runner::refuse_worker(&git)?;
    if wanted.run.is_some() || wanted.plan.is_some() {
        return journal::find(&git, wanted);
    }
    let mut live = journal::newest_of_each(&git);
    live.retain(|found| found.store.holder().is_some());
    if live.len() > 1 {
        let name = |found: &Found| {
            let place = found
                .git
                .given_branch
                .as_ref()
                .map_or("in place".into(), |branch| format!("on {branch}"));
            Some(format!("run {} {place}", found.run.as_ref()?.number))
        };
        let names: Vec<String> = live.iter().filter_map(name).collect();
        return Err(Error::new(format!("several runs are going on: {}", names.join(", ")))
            .hint("say which with --run N"));
    }
    live.pop().map_or_else(|| journal::find(&git, wanted), Ok)
}

pub fn cancel(Cancel { after_iteration, run }: Cancel) -> Result<Exit> {
    let store = open(&Wanted { run, plan: None })?.store;
    let Some(holder) = store.holder() else {
        say::note("No loop is running here.");
        return Ok(Exit::Done);
    };
    store.post(Request::Cancel { after_iteration })?;
    if after_iteration {
        say::note("The run stops once the iteration under way is over.");
        return Ok(Exit::Done);
    }
    // A run that is only starting passes over what was asked before it read its inbox.
    for look in 1.. {
        if store.holder().is_none_or(|now| now.pid != holder.pid) {
            break;
        }
        if look % 80 == 0 {
            store.post(Request::Cancel { after_iteration })?;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    match store.newest_run().map(|run| run.state()).transpose()?.and_then(|state| state.ending) {
        Some(ending) => crate::ui::print_summary(&ending),
        None => say::note("The run has stopped."),
    }
    Ok(Exit::Done)
}

pub fn hint(Hint { text, run, story }: Hint) -> Result<Exit> {
    let text = text.join(" ").trim().to_owned();
    let wanted = Wanted { run, plan: None };
    let Some(id) = story else {
        open(&wanted)?.store.post(Request::Hint { text, story: None })?;
        say::note("The next prompt will have it, and so will the rest for that story or task.");
        return Ok(Exit::Done);
    };
    let target = super::story::Target::find(&id, &wanted)?;
    if target.story.state == Status::Done {
        return Err(Error::new(format!("{id} is done, so no agent would read it"))
            .hint(format!("`ralph story redo {id} \"...\"` has it changed")));
    }
    target.store.post(Request::Hint { text, story: Some(target.story.item()) })?;
    say::note(&format!("Each prompt for {id} will have it, until that is settled."));
    Ok(Exit::Done)
}
