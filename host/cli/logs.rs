//! `ralph logs`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::error::{Context, Error, Exit, Result};
use crate::git::Checkout;
use crate::journal::{self, RunFolder, Wanted};
use crate::ui::{replay, say};

/// A longer line is printed in parts, so that no line has to fit in memory.
const LONGEST_LINE_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Go on showing the run until it ends
    #[arg(short, long, conflicts_with = "turn")]
    follow: bool,
    /// The run to show [default: the newest]
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    /// Show one turn's command and raw output
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// Show that turn's prompt instead
    #[arg(long, requires = "turn")]
    prompt: bool,
    /// Print the events, one JSON object a line
    #[arg(long, conflicts_with = "turn")]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let git = Checkout::open(&crate::config::project_root()?)?;
    let found = journal::find(&git, &Wanted { run: args.run, plan: None })?;
    let run = found.run()?;
    match args.turn {
        Some(turn) => show_turn(&run, turn, args.prompt)?,
        None => replay::replay(&found.store, run, args.follow, args.json)?,
    }
    Ok(Exit::Done)
}

fn show_turn(run: &RunFolder, turn: u32, prompt: bool) -> Result<()> {
    let folder = run.turn(turn);
    if !folder.is_dir() {
        let (number, turns) = (run.number, run.state()?.turns);
        return Err(if (1..=turns).contains(&turn) {
            Error::new(format!("the logs of turn {turn} of run {number} are no longer kept"))
                .hint(format!("`ralph logs --run {number}` still shows what happened"))
        } else {
            let had = crate::text::count(turns as usize, "turn", "turns");
            Error::new(format!("run {number} has no turn {turn}")).hint(format!("it has had {had}"))
        });
    }
    if prompt {
        return show_file(&folder.join("prompt.md"));
    }
    for path in ["command.txt", "stdout.log", "stderr.log"].map(|name| folder.join(name)) {
        if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            say::note(&format!("==> {} <==", path.display()));
            show_file(&path)?;
        }
    }
    Ok(())
}

fn show_file(path: &Path) -> Result<()> {
    let doing = || format!("cannot read {}", path.display());
    let (mut reader, mut line) = (BufReader::new(File::open(path).context(doing)?), Vec::new());
    while (&mut reader).take(LONGEST_LINE_BYTES).read_until(b'\n', &mut line).context(doing)? > 0 {
        say::data(&String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line)));
        line.clear();
    }
    Ok(())
}
