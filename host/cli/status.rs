//! `ralph status`.

use std::path::PathBuf;

use crate::error::{Exit, Result};
use crate::ui::say;
use crate::ui::status::Overview;

#[derive(clap::Args)]
pub struct Args {
    /// The plan [default: the newest run's, or else the one that `ralph run` would take]
    #[arg(long, value_name = "PATH")]
    prd: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let overview = Overview::gather(&crate::config::project_root()?, args.prd)?;
    overview.warnings.iter().for_each(|warning| say::warning(warning));
    if args.json {
        say::json(&overview.json());
    } else {
        overview.print();
    }
    Ok(Exit::Done)
}
