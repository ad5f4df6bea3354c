//! `ralph clean`.

use crate::config::project_root;
use crate::error::{Exit, Result};
use crate::git::Checkout;
use crate::runner::{self, Leftover, Leftovers, Place};
use crate::setup::Ask;
use crate::text::{count, one_line, shown_path};
use crate::ui::say;

#[derive(clap::Args)]
pub struct Args {
    /// Also remove work that exists nowhere else, without asking
    #[arg(long, short, conflicts_with = "dry_run")]
    yes: bool,
    /// Only list what there is
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let git = Checkout::open(&project_root()?)?;
    runner::refuse_worker(&git)?;
    let leftovers = Leftovers::find(&git)?;
    for number in &leftovers.live {
        say::note(&format!("Run {number} is going on, and is left alone."));
    }
    if leftovers.all.is_empty() {
        say::note("There is nothing to clean.");
        return Ok(Exit::Done);
    }
    let (precious, mut unwanted): (Vec<_>, Vec<_>) =
        leftovers.all.iter().partition(|leftover| leftover.is_precious);
    list("No longer needed:", &unwanted);
    list("Exists nowhere else:", &precious);
    if args.dry_run {
        return Ok(Exit::Done);
    }

    let ask = if say::interactive() { Ask::Person } else { Ask::Nobody };
    let question = "Also remove what exists nowhere else?";
    let is_agreed = precious.is_empty() || args.yes || ask.yes_or_no(question, false)?;
    if is_agreed {
        unwanted.extend(&precious);
    }
    unwanted.iter().try_for_each(|leftover| leftover.remove(&git))?;
    say::note(&format!("Removed {}.", total(&unwanted)));
    if !is_agreed {
        say::hint(&format!("`ralph clean --yes` also removes the other {}", total(&precious)));
    }
    Ok(Exit::Done)
}

fn list(heading: &str, leftovers: &[&Leftover]) {
    if !leftovers.is_empty() {
        say::data(heading);
    }
    for Leftover { place, bytes, what, .. } in leftovers {
        let place = match place {
            Place::Worktree(top) => shown_path(top),
            Place::Files(paths) => shown_path(&paths[0]),
            Place::Reference(name) => name.clone(),
        };
        say::data(&format!("  {:>8}  {place}: {}", size(*bytes), one_line(what, 100)));
    }
}

fn total(leftovers: &[&Leftover]) -> String {
    let bytes = leftovers.iter().map(|leftover| leftover.bytes).sum();
    format!("{} ({})", count(leftovers.len(), "item", "items"), size(bytes))
}

fn size(bytes: u64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    let unit = units.into_iter().find(|(factor, _)| bytes as f64 >= *factor);
    unit.map_or(format!("{bytes} B"), |(factor, name)| {
        format!("{:.1} {name}", bytes as f64 / factor)
    })
}
