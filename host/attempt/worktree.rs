//! ralph's own worktrees: one for each job, set up once and used for story after story.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::BaseStrategy;

use super::provision::{Provision, without_setup_files};
use super::{ProcessRole, Reporter, Setup, Workspace};
use crate::core::Report;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::git::Checkout;
use crate::journal::RunFolder;
use crate::process::CancelToken;
use crate::record::Event;

/// The workspace of the executor with this number. A worktree is made if there is none yet.
pub fn open(
    setup: &Setup,
    number: usize,
    reporter: &Reporter,
    cancel: &CancelToken,
) -> Result<Workspace> {
    let report = reporter.clone();
    let warn = Arc::new(move |message| report(Report::Event(Event::warning(None, message))));
    let main = &setup.checkout.clone().with_sandbox(setup.tools.sandbox.as_ref(), warn)?;
    let (job, given_folder) = match &setup.process_role {
        ProcessRole::Worker { worktrees, job, .. } => (*job, Some(worktrees.clone())),
        ProcessRole::Local | ProcessRole::Coordinator => (claim_job_number(main)?, None),
    };
    let job = ("RALPH_JOB".to_owned(), job.to_string().into());
    if !setup.isolated {
        let mut git = main.clone();
        git.env.push(job);
        return Ok(Workspace::in_place(git, setup.run.clone(), reporter.clone()));
    }
    let top = given_folder.unwrap_or_else(|| folder(main)).join(number.to_string());
    let mut git = match (main.open_worktree(&top), main.tip()?.commit) {
        (Some(found), _) => found,
        (None, Some(commit)) => main.add_worktree(&top, &commit)?,
        (None, None) => return Err(Error::new("there is no commit to make a worktree from")),
    };
    // A git that has outlived a killed run would keep `load` from removing this.
    git.clear_own_index_lock()?;
    git.reuse_snapshot_index()?;
    git.env.push(job);
    let workspace = workspace(git, number, &setup.run, reporter)?;
    // Hooks are all that a coordinator runs there.
    if setup.process_role == ProcessRole::Coordinator && !main.has_hooks()? {
        return Ok(workspace);
    }
    let report = |event| reporter(Report::Event(event));
    let origin = setup.process_role.origin();
    let is_on_worker = matches!(setup.process_role, ProcessRole::Worker { .. });
    let config = &setup.tools.config;
    let provision = Provision { main, origin, is_on_worker, config, cancel, report: &report };
    let git = provision.set_up(workspace.git.clone());
    // A worker's holds no work yet, and the next try must not find half an install.
    if git.is_err() && is_on_worker {
        remove(main, &top)?;
    }
    Ok(Workspace { git: git?, is_on_worker, ..workspace })
}

/// The lowest number that no other job has, in this run or in another of the same checkout. It
/// stays taken until this process ends.
fn claim_job_number(main: &Checkout) -> Result<usize> {
    let folder = main.git_directory.join("ralph/jobs");
    files::create_private_folder(&folder)?;
    let mut number = 1;
    loop {
        let path = folder.join(number.to_string());
        let file = File::create(&path).context(|| format!("cannot create {}", path.display()))?;
        if !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            std::mem::forget(file);
            return Ok(number);
        }
        number += 1;
    }
}

/// The worktrees that earlier runs left.
pub fn existing(checkout: &Workspace) -> Result<Vec<Workspace>> {
    folders(&checkout.git).iter().filter_map(|top| reopen(checkout, top).transpose()).collect()
}

pub fn folders(main: &Checkout) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder(main)).into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    folders.sort();
    folders
}

/// Whether a worktree has changed since ralph last looked, or there is no telling.
pub fn is_edited(main: &Checkout, top: &Path) -> bool {
    let compare = |git: Checkout| -> Result<bool> {
        let seen = git.last_snapshot()?;
        let found = git.snapshot(&seen)?;
        git.set_snapshot(&seen)?;
        Ok(!git.changes(&seen, &found)?.is_empty())
    };
    main.open_worktree(top).map(without_setup_files).is_none_or(|git| compare(git).unwrap_or(true))
}

/// The worktree that holds `path`, if it is still there.
pub fn reopen(checkout: &Workspace, path: &Path) -> Result<Option<Workspace>> {
    let top = path.ancestors().find(|folder| folder.join(".git").exists());
    let number = top.and_then(|top| top.file_name()?.to_str()?.parse().ok());
    let found = top.and_then(|top| checkout.git.open_worktree(top)).zip(number);
    let Some((git, number)) = found else { return Ok(None) };
    git.reuse_snapshot_index()?;
    workspace(git, number, &checkout.run, &checkout.reporter).map(Some)
}

fn workspace(
    git: Checkout,
    number: usize,
    run: &RunFolder,
    reporter: &Reporter,
) -> Result<Workspace> {
    let git = without_setup_files(git);
    let workspace = Workspace {
        worktree: Some(number),
        ..Workspace::in_place(git, run.clone(), reporter.clone())
    };
    workspace.end_trial()?;
    Ok(workspace)
}

pub fn remove(main: &Checkout, top: &Path) -> Result<()> {
    main.remove_worktree(top);
    files::remove(top)
}

pub fn remove_all(main: &Checkout) -> Result<()> {
    folders(main).iter().try_for_each(|top| remove(main, top))?;
    files::remove(&folder(main))
}

/// A name that no other checkout has, and no other branch that a run was given.
pub fn checkout_id(main: &Checkout) -> String {
    id(if main.given_branch.is_some() { main.state_folder() } else { main.git_directory.clone() })
}

/// Every `checkout_id` that the repository may be using.
pub fn all_ids(git: &Checkout) -> Vec<String> {
    [git.git_directories(), git.state_folders()].concat().iter().map(id).collect()
}

fn id(folder: impl AsRef<Path>) -> String {
    files::sha256(folder.as_ref().as_os_str().as_encoded_bytes())[..16].to_owned()
}

/// Away from the project if possible, since many tools search upwards or skip paths with `.git`.
fn folder(main: &Checkout) -> PathBuf {
    let cache = etcetera::choose_base_strategy().ok().map(|base| base.cache_dir());
    let folder = cache.map(|cache| cache.join("ralph/worktrees").join(checkout_id(main)));
    let is_usable =
        |folder: &PathBuf| folder.is_absolute() && files::create_private_folder(folder).is_ok();
    folder.filter(is_usable).unwrap_or_else(|| main.state_folder().join("worktrees"))
}
