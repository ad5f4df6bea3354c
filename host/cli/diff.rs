//! `ralph diff`.

use std::path::PathBuf;

use super::story::Target;
use crate::error::{Error, Exit, Result};
use crate::git::Checkout;
use crate::journal::Wanted;
use crate::record::{CommitId, Status, TreeId};
use crate::ui::say;

const MAX_DIFF_BYTES: usize = 32 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The story's id
    id: String,
    /// The plan [default: the newest run's, or else the project's]
    #[arg(long, value_name = "PATH")]
    prd: Option<PathBuf>,
    /// The run whose plan it is, if several are going on
    #[arg(long, value_name = "N", conflicts_with = "prd")]
    run: Option<u32>,
}

pub fn run(args: Args) -> Result<Exit> {
    let target = Target::find(&args.id, &Wanted { run: args.run, plan: args.prd })?;
    let actions = target.actions()?;
    let git = &actions.git;
    let id = &target.story.id;
    let is_done = target.story.state == Status::Done;
    let work = target.state.item(id).work.filter(|work| work.tree != work.base.tree);
    let commits = actions.commits()?;
    if let Some(work) = work.filter(|_| !is_done) {
        say::note(&format!("The unfinished work on {id}:"));
        show_patch(git, &work.base.tree, &work.tree)?;
    } else if let Some((reference, commit)) = actions.saved_work()?.filter(|_| !is_done) {
        say::note(&format!("The work on {id} that {reference} keeps:"));
        show_change(git, &commit)?;
        target.say_how_to_use(&reference);
    } else if commits.is_empty() {
        return Err(Error::new(format!("{id} has no commit on this branch, and no saved work"))
            .hint("`ralph status` shows where it stands"));
    } else {
        for commit in &commits {
            say::data(&git.describe(commit, "commit %H%n%n%w(0,4,4)%B")?);
            say::data("");
            show_change(git, commit)?;
        }
        if is_done {
            say::hint(&target.advice.when_done(id));
        }
    }
    Ok(Exit::Done)
}

fn show_change(git: &Checkout, commit: &CommitId) -> Result<()> {
    let (before, after) = git.trees_around(commit)?;
    show_patch(git, &before, &after)
}

fn show_patch(git: &Checkout, before: &TreeId, after: &TreeId) -> Result<()> {
    let patch = git.at_top().patch(before, after, &[], MAX_DIFF_BYTES)?.ok_or_else(|| {
        Error::new(format!("the diff is over {} MiB", MAX_DIFF_BYTES >> 20))
            .hint(format!("`git diff --stat {before} {after}` lists its files"))
    })?;
    say::patch(&patch);
    Ok(())
}
