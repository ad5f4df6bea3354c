//! `ralph watch`.

use std::io::IsTerminal;

use crate::error::{Error, Exit, Result};
use crate::git::Worktree;
use crate::journal::{self, Store};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<Exit> {
    let root = crate::config::project_root()?;
    let store = Store::of(&Worktree::open(&root)?);
    journal::refuse_worker(&root)?;
    let run = store.find_run(None)?;
    if !(std::io::stdin().is_terminal() && std::io::stdout().is_terminal()) {
        return Err(Error::new("`ralph watch` needs a terminal")
            .hint("`ralph logs -f` follows a run without one"));
    }
    crate::ui::watch::watch(&store, run)?;
    Ok(Exit::Done)
}
