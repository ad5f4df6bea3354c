//! `ralph cancel` and `ralph hint`: a person's word to a run.

use std::time::Duration;

use crate::config::project_root;
use crate::error::{Exit, Result};
use crate::git::Checkout;
use crate::journal::Store;
use crate::record::Request;
use crate::ui::say;

pub const BETWEEN_LOOKS: Duration = Duration::from_millis(25);

#[derive(clap::Args)]
pub struct Cancel {
    /// Let the turn under way finish, and verify its claim
    #[arg(long)]
    after_iteration: bool,
}

#[derive(clap::Args)]
pub struct Hint {
    /// What the agent should know
    #[arg(required = true)]
    text: Vec<String>,
}

/// Refuses an agent that would steer its own run.
pub fn open() -> Result<(Checkout, Store)> {
    let git = Checkout::open(&project_root()?)?;
    crate::runner::refuse_worker(&git)?;
    let store = Store::new(&git.git_directory);
    Ok((git, store))
}

pub fn cancel(Cancel { after_iteration }: Cancel) -> Result<Exit> {
    let (_, store) = open()?;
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

pub fn hint(Hint { text }: Hint) -> Result<Exit> {
    let text = text.join(" ").trim().to_owned();
    open()?.1.post(Request::Hint { text })?;
    say::note("The next prompt will have it.");
    Ok(Exit::Done)
}
