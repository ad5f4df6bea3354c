//! Which branch a `--worktree` run gets.

use std::path::PathBuf;

use super::Launch;
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::git::Checkout;
use crate::journal::{self, Found};
use crate::record::WorkSpec;
use crate::text::some_of;
use crate::work::Stories;

/// The branch to give the run, if it is to stay out of the checkout.
pub fn branch_for(launch: &Launch) -> Result<Option<String>> {
    // An error comes again once the run has put right what a crash left of the file.
    let is_configured =
        || Config::load(&launch.root, &launch.flags).is_ok_and(|config| config.workspace.worktree);
    if !launch.flags.worktree.unwrap_or_else(is_configured) {
        return Ok(None);
    }
    let named = |name: &str| format!("ralph/{}", config::slug(name));
    Ok(match &launch.spec {
        WorkSpec::Stories { plan, .. } => {
            let paths = Checkout::open(&launch.root)?.paths();
            let stories = Stories::open(&paths, plan, None, &|key| paths.read(key))?;
            let by_path = || named(&stories.plan_key.with_extension("").to_string_lossy());
            Some(stories.plan.branch.clone().unwrap_or_else(by_path))
        }
        WorkSpec::Task { task, .. } => Some(branch_for_task(launch, task, &named(task))?),
        WorkSpec::Planning | WorkSpec::Decomposition { .. } => None,
    })
}

/// The branch of the same task's unfinished run, or else a name that would begin at HEAD. An old
/// branch may not even have the fault that the task is to fix.
fn branch_for_task(launch: &Launch, task: &str, name: &str) -> Result<String> {
    let git = Checkout::open(&launch.root)?;
    let is_unfinished = |found: &Found| {
        let state = found.run.as_ref().and_then(|run| run.state().ok()).unwrap_or_default();
        let job = state.info.as_ref().map(|info| &info.job);
        matches!(job, Some(WorkSpec::Task { task: earlier, .. }) if earlier == task)
            && state.resumable()
    };
    let others = journal::newest_of_each(&git);
    if let Some(found) =
        others.iter().find(|found| found.git.given_branch.is_some() && is_unfinished(found))
        && launch.resume != Some(false)
    {
        return Ok(found.git.given_branch.clone().unwrap_or_default());
    }
    if launch.flags.worktree.is_none() {
        refuse_uncommitted(&git)?;
    }
    let is_taken = |branch: &String| {
        let found = others.iter().find(|found| found.git.given_branch.as_ref() == Some(branch));
        let state = found.and_then(|found| found.run.as_ref()?.state().ok());
        state.is_some_and(|state| state.resumable()) && !found.is_some_and(is_unfinished)
    };
    let mut branch = name.to_owned();
    for number in 2.. {
        if git.destination(&branch)?.is_none() && !is_taken(&branch) {
            break;
        }
        branch = format!("{name}-{number}");
    }
    Ok(branch)
}

/// A task is often about the files as they are, and would be "done" at once without them.
fn refuse_uncommitted(git: &Checkout) -> Result<()> {
    let mut paths = git.changed_and_new_files()?;
    let is_no_code = |path: &PathBuf| {
        let names = [config::FILE_NAME, ".gitignore", "prd.json", "progress.txt", "nohup.out"];
        names.iter().any(|name| path.ends_with(name))
            || path.starts_with(git.prefix.join(".ralph"))
            || path.extension().is_some_and(|end| end == "log")
    };
    paths.retain(|path| !is_no_code(path));
    if paths.is_empty() {
        return Ok(());
    }
    let names = some_of(&paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
    Err(Error::new(format!("in a worktree, the task would not see your uncommitted {names}")).hint(
        "pass --no-worktree to work on the files as they are, or --worktree to leave them out",
    ))
}
