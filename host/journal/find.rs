//! Which run a command means, of those in place and those that were given a branch of their own.

use std::path::{Path, PathBuf};

use super::{RunFolder, Store};
use crate::error::{Error, Result};
use crate::git::Checkout;
use crate::record::{RunInfo, State, WorkSpec};

#[derive(Default)]
pub struct Wanted {
    pub run: Option<u32>,
    /// As it was typed.
    pub plan: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Found {
    /// The checkout as that run sees it.
    pub git: Checkout,
    pub store: Store,
    pub run: Option<RunFolder>,
}

impl Found {
    pub fn run(&self) -> Result<RunFolder> {
        self.run.clone().ok_or_else(|| {
            Error::new("nothing has run in this checkout yet")
                .hint("start with `ralph run` or `ralph loop`")
        })
    }
}

/// The run with the wanted number. Or else, of the wanted plan's runs: a live one, the newest that
/// has to do with the current branch, or the newest.
///
/// The process that holds a store's lock must not call this: see `Lock`.
pub fn find(git: &Checkout, wanted: &Wanted) -> Result<Found> {
    let newest = newest_of_each(git);
    if let Some(number) = wanted.run {
        return numbered(&newest, number);
    }
    let branch = git.branch()?;
    let mut candidates = Vec::new();
    for found in &newest {
        let live = found.run.as_ref().filter(|_| found.store.holder().is_some());
        for run in found.store.runs() {
            let info = run.first_info();
            let is_other = |plan| info.as_ref().is_none_or(|info| !is_of_plan(git, info, plan));
            if wanted.plan.as_deref().is_some_and(is_other) {
                continue;
            }
            let is_live = live.is_some_and(|live| live.number == run.number);
            // A journal that cannot be read is not passed over: whoever reads it says what is wrong.
            let is_here = info.is_none_or(|info| {
                info.started_from.iter().chain([&info.head]).any(|head| head.branch == branch)
            });
            let rank = (is_live, is_here, run.number);
            candidates.push((rank, Found { run: Some(run), ..found.clone() }));
        }
    }
    let best = candidates.into_iter().max_by_key(|(rank, _)| *rank).map(|(_, found)| found);
    Ok(best.unwrap_or_else(|| newest[0].clone()))
}

/// The newest run of `plan`, if that was given a branch of its own.
pub fn newest_on_own_branch(git: &Checkout, plan: &Path) -> Option<Found> {
    let of_plan = |found: Found| {
        let is_it =
            |run: &RunFolder| run.first_info().is_some_and(|info| is_of_plan(git, &info, plan));
        let run = found.store.runs().into_iter().rfind(is_it)?;
        Some((run.number, Found { run: Some(run), ..found }))
    };
    let (_, newest) =
        newest_of_each(git).into_iter().filter_map(of_plan).max_by_key(|(number, _)| *number)?;
    newest.git.given_branch.is_some().then_some(newest)
}

/// Where the newest run of `plan` stands, among those that see the checkout as `git` does.
pub fn newest_state_of(git: &Checkout, plan: &Path) -> State {
    let is_it = |run: &RunFolder| run.first_info().is_some_and(|info| is_of_plan(git, &info, plan));
    let mut runs = Store::of(git).runs().into_iter().rev().filter(is_it);
    runs.find_map(|run| run.state().ok()).unwrap_or_default()
}

/// The runs in place and those with a branch of their own, oldest first.
pub fn all_runs(git: &Checkout) -> Vec<RunFolder> {
    let views = git.with_each_given_branch();
    let mut runs: Vec<_> = views.iter().flat_map(|git| Store::of(git).runs()).collect();
    runs.sort_by_key(|run| run.number);
    runs
}

/// Each store of the checkout with its newest run. The store of the runs in place comes first.
pub fn newest_of_each(git: &Checkout) -> Vec<Found> {
    let found = |git: Checkout| {
        let store = Store::of(&git);
        Found { run: store.newest_run(), git, store }
    };
    git.with_each_given_branch().into_iter().map(found).collect()
}

fn numbered(newest: &[Found], number: u32) -> Result<Found> {
    for found in newest {
        if let Some(run) = found.store.runs().into_iter().find(|run| run.number == number) {
            return Ok(Found { run: Some(run), ..found.clone() });
        }
    }
    let last = newest.iter().max_by_key(|found| found.run.as_ref().map(|run| run.number));
    let last = last.unwrap_or(&newest[0]).run()?.number;
    Err(Error::new(format!("there is no run {number}")).hint(format!("the newest is run {last}")))
}

fn is_of_plan(git: &Checkout, info: &RunInfo, wanted: &Path) -> bool {
    let WorkSpec::Stories { plan, .. } = &info.job else { return false };
    let paths = git.paths();
    let wanted = std::path::absolute(wanted).unwrap_or_default();
    paths.key(git.top.join(&info.folder).join(plan)) == paths.key(wanted)
}
