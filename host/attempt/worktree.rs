//! ralph's own worktrees: one for each job, set up once and used for story after story.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use super::{Reporter, Setup, Workspace};
use crate::config::Config;
use crate::core::Report;
use crate::error::{Error, Result};
use crate::git::{Change, Checkout};
use crate::journal::RunFolder;
use crate::process::{self, Spec, Stop};
use crate::record::Event;
use crate::verify::trial;
use crate::{files, secrets};

/// A setup command that leaves more than this should have them ignored.
const MAX_SETUP_FILES: usize = 100;

/// What a worktree's setup command left. Those files are no story's work.
#[derive(Serialize, Deserialize)]
struct SetupRecord {
    version: u32,
    command: String,
    added: Vec<PathBuf>,
}

impl SetupRecord {
    fn path(git: &Checkout) -> PathBuf {
        git.git_directory.join("ralph-setup.json")
    }

    fn of(git: &Checkout) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(Self::path(git)).ok()?).ok()
    }
}

/// The worktree with this number, made and set up if it is new.
pub(super) fn open(
    setup: &Setup,
    number: usize,
    reporter: &Reporter,
    cancel: &Stop,
) -> Result<Workspace> {
    let main = &setup.checkout;
    let top = folder(main).join(number.to_string());
    let git = match (main.open_worktree(&top), main.tip()?.commit) {
        (Some(found), _) => found,
        (None, Some(commit)) => main.add_worktree(&top, &commit)?,
        (None, None) => return Err(Error::new("there is no commit to make a worktree from")),
    };
    git.reuse_snapshot_index()?;
    let config = &setup.tools.config;
    if let Some(command) = &config.parallel.setup
        && SetupRecord::of(&git).is_none_or(|done| done.command != *command)
    {
        reporter(Report::Event(Event::notice(format!("setting up a worktree: {command}"))));
        set_up(&git, command, config, cancel)?;
    }
    workspace(git, number, &setup.run, reporter)
}

/// The worktrees that earlier runs left.
pub fn existing(checkout: &Workspace) -> Result<Vec<Workspace>> {
    let entries = std::fs::read_dir(folder(&checkout.git)).into_iter().flatten().flatten();
    entries.filter_map(|entry| reopen(checkout, &entry.path()).transpose()).collect()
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
    let added = SetupRecord::of(&git).map(|done| done.added).unwrap_or_default();
    let git = git.leaving_out(added);
    let workspace =
        Workspace { git, worktree: Some(number), run: run.clone(), reporter: reporter.clone() };
    trial::restore(&workspace.git, &|tree| workspace.save_on_head(None, tree, trial::EDITED))?;
    Ok(workspace)
}

fn set_up(git: &Checkout, command: &str, config: &Config, cancel: &Stop) -> Result<()> {
    let before = git.snapshot(&git.head_tree()?)?;
    run_setup(command, config, git, cancel)?;
    let mut added = git.changes(&before, &git.snapshot(&before)?)?;
    added.retain(|change| change.old.is_none());
    if added.len() > MAX_SETUP_FILES {
        return Err(Error::new(format!("the setup command made {}", Change::names(&added)))
            .hint("add what it makes to .gitignore"));
    }
    let added: Vec<PathBuf> = added.into_iter().map(|change| change.path).collect();
    git.clone().leaving_out(added.clone()).snapshot(&before)?;
    let done = serde_json::to_vec(&SetupRecord { version: 1, command: command.into(), added });
    files::write_atomically(&SetupRecord::path(git), &done.unwrap_or_default())
}

/// Prepares a new checkout of the project.
pub fn run_setup(command: &str, config: &Config, git: &Checkout, cancel: &Stop) -> Result<()> {
    let mut spec = Spec::shell(command, &git.root).env("RALPH_PROJECT", &config.root);
    spec.timeout = config.limits.check_timeout;
    let how = match process::capture(&spec, cancel, 2000) {
        Ok(ran) if ran.ending.success() => return Ok(()),
        Ok(ran) => {
            let said = [ran.stdout, ran.stderr].concat();
            format!("{}\n{}", ran.ending, secrets::mask(String::from_utf8_lossy(&said).trim()))
        }
        Err(error) => format!("cannot start: {error}"),
    };
    Err(Error::new(format!("the setup command `{command}` {how}"))
        .hint("fix `setup` under [parallel]"))
}

/// What to tell the user if a new checkout would lack the project's submodules.
pub fn submodule_warning(git: &Checkout, config: &Config) -> Option<&'static str> {
    (config.parallel.setup.is_none() && git.top.join(".gitmodules").exists()).then_some(
        "submodules are empty in a new checkout; if the checks need them, put \
        setup = \"git submodule update --init --recursive\" under [parallel]",
    )
}

pub fn remove_all(main: &Checkout) -> Result<()> {
    let folder = folder(main);
    for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
        main.remove_worktree(&entry.path());
    }
    files::remove(&folder)
}

/// A name that no other checkout has, and no other branch that a run was given.
pub fn checkout_id(main: &Checkout) -> String {
    let unique =
        if main.given_branch.is_some() { &main.state_folder() } else { &main.git_directory };
    files::sha256(unique.as_os_str().as_encoded_bytes())[..16].to_owned()
}

/// Away from the project if possible, since many tools search upwards or skip paths with `.git`.
fn folder(main: &Checkout) -> PathBuf {
    let cache = etcetera::choose_base_strategy().ok().map(|base| base.cache_dir());
    let folder = cache.map(|cache| cache.join("ralph/worktrees").join(checkout_id(main)));
    let is_usable =
        |folder: &PathBuf| folder.is_absolute() && files::create_private_folder(folder).is_ok();
    folder.filter(is_usable).unwrap_or_else(|| main.state_folder().join("worktrees"))
}
