//! `ralph report`.

use std::path::PathBuf;

use crate::error::{Exit, Result};
use crate::files;
use crate::git::Checkout;
use crate::journal::{self, Wanted};
use crate::text::shown_path;
use crate::ui::report::Report;
use crate::ui::{Advice, say};

#[derive(clap::Args)]
pub struct Args {
    /// Write one self-contained page instead of printing Markdown; - is standard output
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The run to report on [default: the newest]
    #[arg(long, value_name = "N")]
    run: Option<u32>,
}

pub fn run(args: Args) -> Result<Exit> {
    let checkout = Checkout::open(&crate::config::project_root()?)?;
    let found = journal::find(&checkout, &Wanted { run: args.run, plan: None })?;
    let report =
        Report::with_advice(&found.git, &found.run()?, &Advice::new(&found.git, args.run))?;
    match args.html {
        None => say::data(report.markdown().trim_end()),
        Some(path) if path.as_os_str() == "-" => say::data(&report.with_changes(&checkout).html()?),
        Some(path) => {
            files::write_atomically(&path, report.with_changes(&checkout).html()?.as_bytes())?;
            say::note(&format!("Wrote {}", shown_path(&path)));
        }
    }
    super::catch_up::advice(&found.git).iter().for_each(|advice| say::hint(advice));
    Ok(Exit::Done)
}
