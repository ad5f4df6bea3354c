//! `ralph watch`.

use std::io::IsTerminal;

use crate::error::{Error, Exit, Result};
use crate::git::Checkout;
use crate::journal::Store;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<Exit> {
    let root = crate::config::project_root()?;
    let git = Checkout::open(&root)?;
    crate::runner::refuse_worker(&git)?;
    let store = Store::new(&git.git_directory);
    let run = store.find_run(None)?;
    if !(std::io::stdin().is_terminal() && std::io::stdout().is_terminal()) {
        return Err(Error::new("`ralph watch` needs a terminal")
            .hint("`ralph logs -f` follows a run without one"));
    }
    crate::ui::watch::watch(&store, run)?;
    Ok(Exit::Done)
}
