//! `ralph watch`.

use std::io::IsTerminal;

use crate::error::{Error, Exit, Result};
use crate::git::Checkout;
use crate::journal::{self, Wanted};

#[derive(clap::Args)]
pub struct Args {
    /// The run to follow [default: the one that is going on, or else the newest]
    #[arg(long, value_name = "N")]
    run: Option<u32>,
}

pub fn run(args: Args) -> Result<Exit> {
    let root = crate::config::project_root()?;
    let git = Checkout::open(&root)?;
    crate::runner::refuse_worker(&git)?;
    let found = journal::find(&git, &Wanted { run: args.run, plan: None })?;
    let run = found.run()?;
    if !(std::io::stdin().is_terminal() && std::io::stdout().is_terminal()) {
        return Err(Error::new("`ralph watch` needs a terminal")
            .hint("`ralph logs -f` follows a run without one"));
    }
    let chosen = crate::ui::watch::watch(&found.store, run, super::story::act_from_dashboard)?;
    chosen.map_or(Ok(Exit::Done), super::story::act_after_dashboard)
}
