//! `ralph catch-up`.

use std::time::Duration;

use super::flags::AgentFlags;
use crate::config::{self, Config, Overrides};
use crate::error::{Error, Exit, Result};
use crate::finish::Follower;
use crate::git::Checkout;
use crate::journal::{self, Found, RunFolder, Wanted};
use crate::process::{self, CancelToken};
use crate::record::{CommitId, Head, Outcome, ProofMode, State, WorkSpec};
use crate::runner::{self, CatchUp, CaughtUp, Finished, Launch};
use crate::setup;
use crate::text::{one_line, shell_word};
use crate::ui::say;
use crate::work::Stories;

const FETCH_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
pub struct Args {
    /// The branch to catch up with [default: the one that a pull request would be for]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    #[command(flatten)]
    flags: AgentFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let Found { git, store, run } = run_of_branch()?;
    let is_own_branch = git.given_branch.is_some();
    // Refuses while a run has the checkout, and again under `runner::run`.
    drop(store.lock("catch-up")?);
    if let Some(given) =
        git.given_branch.as_ref().filter(|_| git.branch().ok().flatten() != git.given_branch)
    {
        return Err(Error::new(format!("the run's branch, {given}, is not checked out"))
            .hint(format!("`git switch {given}`, catch up, and switch back"))
            .hint(
                "if your uncommitted plan is in the way, `git stash -u` puts it aside meanwhile",
            ));
    }
    let git = Checkout::open(&git.root)?;
    let Head { branch: Some(branch), commit: Some(tip) } = git.head()? else {
        return Err(Error::new("no branch with a commit is checked out")
            .hint("switch to the branch that should catch up")
            .hint("if a catch-up was killed here, `git stash -u` first puts its merge aside"));
    };
    let state = run.map(|run| run.state()).transpose()?.unwrap_or_default();
    let earlier = state.info.clone();
    let earlier = earlier.filter(|info| info.head.branch.as_ref() == Some(&branch));
    let inherited = earlier.as_ref().map(|info| info.flags.clone()).unwrap_or_default();
    // A merge adds no behaviour that a new test could prove.
    let flags = args.flags.over(Overrides { proof: Some(ProofMode::Off), ..inherited });
    let config = Config::load(&git.root, &flags)?;
    fetch(&git);
    let name = args.base.map_or_else(|| base_name(&config, &git, &branch), Ok)?;
    let (name, base) = newest_base(&git, name)?;
    if git.is_ancestor(&base, &tip)? {
        say::note(&format!("{branch} is up to date with {name}."));
        return Ok(Exit::Done);
    }

    let checks = earlier.as_ref().map(|info| super::reverify::story_checks(&git, &store, info));
    let checks = checks.transpose()?.unwrap_or_default();
    let paths = git.paths();
    let plan = match earlier.map(|info| info.job) {
        Some(WorkSpec::Stories { plan, .. }) => Some(plan),
        _ => super::run::find_plan(&git.root, None).ok(),
    };
    let stories =
        plan.and_then(|plan| Stories::open(&paths, &plan, None, &|key| paths.read(key)).ok());
    let catch_up = CatchUp::plan(
        &git,
        (branch, tip.clone()),
        (name.clone(), base),
        stories,
        setup::is_own_change,
    )?;
    let exit = merge(
        &git,
        &catch_up,
        &name,
        catch_up.launch(flags, checks, state.baseline.clone()),
        args.flags.json,
    )?;
    if exit == Exit::Done {
        super::reverify::warn_of_old_install(&git, &tip);
        say_what_comes_next(&state, is_own_branch);
    }
    Ok(exit)
}

/// The newest run. If that was a task, then the plan's run on this branch, whose stories must hold.
fn run_of_branch() -> Result<Found> {
    let newest = super::steer::open(&Wanted::default())?;
    let info = |found: &Found| found.run.as_ref().and_then(RunFolder::first_info);
    let is_plan = info(&newest).is_some_and(|info| matches!(info.job, WorkSpec::Stories { .. }));
    if is_plan || newest.store.holder().is_some() {
        return Ok(newest);
    }
    let branch = newest.git.branch()?;
    let is_here = |run: &RunFolder| {
        let info = run.first_info().filter(|info| info.head.branch == branch);
        info.is_some_and(|info| matches!(info.job, WorkSpec::Stories { .. }))
    };
    let stores = journal::newest_of_each(&Checkout::open(&newest.git.root)?).into_iter();
    let plans =
        stores.map(|found| Found { run: found.store.runs().into_iter().rfind(is_here), ..found });
    let plans = plans.filter_map(|found| Some((found.run.as_ref()?.number, found)));
    Ok(plans.max_by_key(|(number, _)| *number).map_or(newest, |(_, found)| found))
}

fn merge(
    git: &Checkout,
    catch_up: &CatchUp,
    base: &str,
    launch: Launch,
    json: bool,
) -> Result<Exit> {
    let mut entered = None;
    let finished =
        runner::run(&git.root, None, super::running::frontend(json), setup::is_own_change, || {
            // Ctrl-C must not end this process while HEAD is detached. The loop hears it too.
            let _ = process::on_signal(drop);
            entered = Some(catch_up.enter()?);
            Ok(launch)
        });
    let Some(entered) = entered else { return finished.map(|_| Exit::NeedsPerson) };
    if let Some(reference) = catch_up.keep_commits()? {
        say::note(&format!("{reference} keeps the commits that were made meanwhile."));
    }
    let conclude = |Finished { ending, checkout, .. }: &Finished| {
        if ending.outcome != Outcome::Complete {
            return Ok(None);
        }
        let changes = checkout.changes(&entered, &checkout.last_snapshot()?)?;
        catch_up.restore_uncommitted(&entered)?.iter().for_each(|saved| say::warning(saved));
        catch_up.finish(&changes).map(Some)
    };
    let branch = &catch_up.branch;
    let concluded = finished.as_ref().map_err(Error::clone).and_then(conclude);
    if let Ok(Some(caught_up)) = &concluded {
        let merged = |why| format!("Merged {base} into {branch}, since a rebase would {why}.");
        say::note(&match caught_up {
            CaughtUp::Rebased { former } => {
                format!("Rebased {branch} on {base}.\n{former} keeps it as it was.")
            }
            CaughtUp::Merged { is_shared: true } => merged("rewrite shared history"),
            CaughtUp::Merged { .. } => merged("put one story's work into another's commit"),
        });
        for id in catch_up.reworded() {
            say::warning(&format!(
                "{base} has reworded {id}, which was verified against its old text"
            ));
            say::hint(&format!(
                "`ralph story reopen {}` has it built as it now reads",
                shell_word(&id)
            ));
        }
        return Ok(Exit::Done);
    }
    let saved = catch_up.give_up(&entered).map_err(|error| {
        error.hint(format!("{branch} has not moved: `git switch {branch}` goes back to it"))
    })?;
    say::note(&format!("{branch} is as it was."));
    saved.iter().for_each(|saved| say::note(&format!("{saved} keeps the attempt.")));
    concluded?;
    say::hint(&format!("try `ralph catch-up` again, or `git merge {base}` yourself"));
    Ok(Exit::from_code(finished?.ending.exit_code))
}

/// Advice for a branch whose base has moved, as far as is known without a fetch.
pub fn advice(git: &Checkout) -> Option<String> {
    let Head { branch, commit } = git.tip().ok()?;
    let config = Config::load(&git.root, &Overrides::default()).ok()?;
    let branch = branch?;
    let name = base_name(&config, git, &branch).ok().filter(|name| *name != branch)?;
    let (name, base) = newest_base(git, name).ok()?;
    let tip = commit?;
    let has_drifted = !git.is_ancestor(&base, &tip).ok()? && !git.is_ancestor(&tip, &base).ok()?;
    let is_here = git.branch().ok()?.as_ref() == Some(&branch);
    let switch = if is_here {
        String::new()
    } else {
        format!("`git switch {}`, and then ", shell_word(&branch))
    };
    has_drifted.then(|| {
        format!("{name} has moved on: {switch}`ralph catch-up` brings {branch} up to date")
    })
}

fn base_name(config: &Config, git: &Checkout, branch: &str) -> Result<String> {
    let usual = config.base_branch();
    Ok(git.stacked_on(branch, &usual)?.unwrap_or(usual))
}

fn fetch(git: &Checkout) {
    if git.run(["remote", "get-url", "origin"]).is_ok() {
        let fetch = git.command(["fetch", "--quiet", "--no-recurse-submodules", "origin"]);
        let fetched =
            process::capture(&fetch.timeout(FETCH_TIMEOUT), &CancelToken::default(), 4096);
        if let Some(failed) = fetched.ok().filter(|fetched| !fetched.ending.success()) {
            let said = crate::secrets::mask(&String::from_utf8_lossy(&failed.stderr)).into_owned();
            say::warning(&format!(
                "cannot fetch, so the base may be old: {}",
                one_line(&said, 300)
            ));
        }
    }
}

/// origin's branch, unless the local one has all of that already.
fn newest_base(git: &Checkout, name: String) -> Result<(String, CommitId)> {
    match (git.resolve(&name)?, git.resolve(&format!("refs/remotes/origin/{name}"))?) {
        (Some(local), Some(remote)) if git.is_ancestor(&remote, &local)? => Ok((name, local)),
        (_, Some(remote)) => Ok((format!("origin/{name}"), remote)),
        (local, None) => local.map(|local| (name.clone(), local)).ok_or_else(|| {
            Error::new(format!("there is no branch {name}")).hint(format!(
                "name the base with --base, or as `base` under [finish] in {}",
                config::FILE_NAME
            ))
        }),
    }
}

fn say_what_comes_next(state: &State, is_own_branch: bool) {
    let job = state.info.as_ref().map(|info| &info.job);
    // The detached HEAD of the merge has used up `git switch -`.
    let home = state.info.as_ref().and_then(|info| info.started_from.as_ref()?.branch.as_deref());
    let (switch, flag) = match home {
        _ if !is_own_branch => (String::new(), ""),
        Some(home) => (format!("`git switch {}`, and then ", shell_word(home)), " --worktree"),
        None => ("`git switch --detach`, and then ".into(), " --worktree"),
    };
    say::hint(&if matches!(job, Some(WorkSpec::Stories { plan, .. }) if Follower::wrote(plan)) {
        "`git push` updates the pull request, and `ralph follow` goes on watching it".into()
    } else if state.resumable() {
        format!("{switch}`ralph resume` goes on with the plan")
    } else {
        format!(
            "{switch}`ralph run{flag} --pr` pushes the branch and opens or updates its pull request"
        )
    });
}
