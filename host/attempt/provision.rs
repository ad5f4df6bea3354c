//! Gives a worktree what git does not: submodules, dependencies and the files in `copy`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::relocate::Relocation;
use super::{isolation, submodule_clones};
use crate::config::{Config, Install, detect_installs, environments};
use crate::error::{Error, Result};
use crate::git::{Change, Checkout, OWN_BUILD, OWN_VENV};
use crate::process::{CancelToken, Spec};
use crate::record::Event;
use crate::{files, secrets};

/// A setup that leaves more than this should have them ignored.
const MAX_SETUP_FILES: usize = 100;

/// What has been done in a worktree.
#[derive(Default, Serialize, Deserialize)]
struct SetupRecord {
    version: u32,
    /// The configured command, once it has run.
    command: String,
    /// What the setup left. Those files are no story's work.
    added: Vec<PathBuf>,
    /// A hash for each detected install, of its command and its inputs when it last ran.
    #[serde(default)]
    installed: BTreeSet<String>,
}

impl SetupRecord {
    fn path(git: &Checkout) -> PathBuf {
        git.git_directory.join("ralph-setup.json")
    }

    fn of(git: &Checkout) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::path(git)).ok()?).ok()
    }

    fn store(self, git: &Checkout) -> Result<()> {
        let record = serde_json::to_vec(&Self { version: 1, ..self });
        files::write_atomically(&Self::path(git), &record.unwrap_or_default())
    }
}

/// The worktree, with its snapshots blind to what its setup left.
pub fn without_setup_files(git: Checkout) -> Checkout {
    let added = SetupRecord::of(&git).unwrap_or_default().added;
    git.leaving_out(added)
}

pub struct Provision<'a> {
    /// The user's checkout.
    pub main: &'a Checkout,
    /// Where that is, if `main` is only a worker's copy of it.
    pub origin: Option<&'a Path>,
    pub config: &'a Config,
    pub cancel: &'a CancelToken,
    pub report: &'a dyn Fn(Event),
}

impl Provision<'_> {
    /// Once in a run for each worktree. Returns it with the variables that its commands need.
    pub fn set_up(&self, mut git: Checkout) -> Result<Checkout> {
        let earlier = SetupRecord::of(&git);
        let is_new = earlier.is_none();
        let mut record = earlier.unwrap_or_default();
        let setup = self.config.parallel.setup.as_ref();
        let relocation = self.relocation(&git);
        self.fill_submodules(&git)?;
        let mut made = self.copy_files(&git, &relocation)?;
        if setup.is_none() {
            made.extend(self.copy_venvs(&git, &relocation, is_new)?);
            made.extend(self.installs(&git).iter().map(|found| found.folder.join(found.output)));
        }
        git.env.extend(relocation.variables());
        if env::var_os(environments::SHARED_BUILD_FOLDER).is_some() {
            let own = git.git_directory.join(OWN_BUILD);
            files::create_private_folder(&own)?;
            git.env.push((environments::SHARED_BUILD_FOLDER.into(), own.into()));
        }
        let committed = git.entries(&git.head_tree()?)?;
        record.added.extend(made.into_iter().filter(|path| !committed.contains_key(path)));
        record.added.sort();
        record.added.dedup();
        git = git.leaving_out(record.added.clone());

        if let Some(command) = setup.filter(|command| record.command != **command) {
            record.added.extend(self.run_configured(&git, command)?);
            record.command.clone_from(command);
        }
        record.store(&git)?;
        git = without_setup_files(git);
        self.update(&git, true)?;
        isolation::ensure(git, &relocation, self.cancel)
    }

    /// The same for a worktree from which the last setup's files may have been removed.
    pub fn set_up_anew(&self, git: Checkout) -> Result<Checkout> {
        files::remove(&SetupRecord::path(&git))?;
        self.set_up(git)
    }

    /// After the worktree has got other files, which may name other dependencies. If
    /// an agent's work is what cannot be installed, the checks will say so.
    pub fn refresh(&self, git: &Checkout) -> Result<()> {
        self.fill_submodules(git)?;
        self.update(git, false)
    }

    fn fill_submodules(&self, git: &Checkout) -> Result<()> {
        let setup = self.config.parallel.setup.as_ref();
        // In the sandbox, `setup` could not clone them.
        if git.sandbox.is_none() && setup.is_some_and(|command| command.contains("submodule")) {
            return Ok(());
        }
        submodule_clones::fill(git, &self.main.top)
    }

    fn update(&self, git: &Checkout, must_succeed: bool) -> Result<()> {
        if self.config.parallel.setup.is_some() {
            return Ok(());
        }
        let mut record = SetupRecord::of(git).unwrap_or_default();
        let before = std::mem::take(&mut record.installed);
        for install in self.installs(git) {
            let hash = fingerprint(git, &install);
            if !before.contains(&hash) {
                let output = install.folder.join(install.output);
                let is_needed = self.main.top.join(&output).exists()
                    && !environments::is_venv(&git.top.join(&output));
                match self.install(git, &install)? {
                    Err(error) if (must_succeed && is_needed) || self.cancel.is_requested() => {
                        return Err(
                            error.hint("fix that, or give a `setup` command under [parallel]")
                        );
                    }
                    Err(error) => (self.report)(Event::warning(None, error.message)),
                    Ok(()) => {}
                }
            }
            record.installed.insert(hash);
        }
        if record.installed == before { Ok(()) } else { record.store(git) }
    }

    fn installs(&self, git: &Checkout) -> Vec<Install> {
        let copied = &self.config.workspace.copy;
        let mut installs = detect_installs(&git.top, &self.main.top, &git.prefix);
        installs
            .retain(|install| !copied.iter().any(|path| Path::new(path).ends_with(install.output)));
        installs
    }

    /// The inner error is the command's. What it does to files that git sees is undone.
    fn install(&self, git: &Checkout, install: &Install) -> Result<Result<()>> {
        let before = git.snapshot(&git.last_snapshot()?)?;
        let ran = self.run(git, install.command, &git.top.join(&install.folder));
        let after = git.snapshot(&before)?;
        let mut undone = git.changes(&after, &before)?;
        undone.retain(|change| !environments::is_dependency(&change.path));
        git.check_out(&after, &git.apply(&after, &undone)?)?;
        Ok(ran)
    }

    /// Returns the files that it added.
    fn run_configured(&self, git: &Checkout, command: &str) -> Result<Vec<PathBuf>> {
        let before = git.snapshot(&git.head_tree()?)?;
        self.run(git, command, &git.root)
            .map_err(|error| error.hint("fix `setup` under [parallel]"))?;
        let mut added = git.changes(&before, &git.snapshot(&before)?)?;
        added.retain(|change| change.old.is_none());
        if added.len() > MAX_SETUP_FILES {
            return Err(Error::new(format!("the setup command made {}", Change::names(&added)))
                .hint("add what it makes to .gitignore"));
        }
        let added: Vec<PathBuf> = added.into_iter().map(|change| change.path).collect();
        git.clone().leaving_out(added.clone()).snapshot(&before)?;
        Ok(added)
    }

    fn run(&self, git: &Checkout, command: &str, folder: &Path) -> Result<()> {
        (self.report)(Event::notice(format!("setting up a worktree: {command}")));
        let mut spec = Spec::shell(command, folder).env("RALPH_PROJECT", &self.config.root);
        spec.timeout = self.config.limits.check_timeout;
        let how = match git.capture(spec, &[], self.cancel, 2000) {
            Ok(ran) if ran.ending.success() => return Ok(()),
            Ok(ran) => {
                let said = [ran.stdout, ran.stderr].concat();
                format!("{}\n{}", ran.ending, secrets::mask(String::from_utf8_lossy(&said).trim()))
            }
            Err(error) => format!("cannot start: {error}"),
        };
        Err(Error::new(format!("the setup command `{command}` {how}")))
    }

    /// An active virtual environment outside the checkout gets a copy too, since an agent's
    /// `pip install -e .` would otherwise point the user's own at the worktree.
    fn relocation(&self, git: &Checkout) -> Relocation {
        let mut folders = vec![(self.main.top.clone(), git.top.clone())];
        let active = env::var_os(environments::ACTIVE_VENV).map(PathBuf::from);
        let is_outside = |venv: &PathBuf| {
            venv.canonicalize().is_ok_and(|venv| !venv.starts_with(&self.main.top))
                && environments::is_venv(venv)
                && !environments::pythons(&git.root).is_empty()
                && self.config.parallel.setup.is_none()
        };
        folders
            .extend(active.filter(is_outside).map(|venv| (venv, git.git_directory.join(OWN_VENV))));
        folders.extend(self.origin.map(|origin| (origin.to_owned(), git.top.clone())));
        Relocation(folders)
    }

    /// Returns those that are in the worktree.
    fn copy_venvs(
        &self,
        git: &Checkout,
        relocation: &Relocation,
        is_new: bool,
    ) -> Result<Vec<PathBuf>> {
        let committed = git.entries(&git.head_tree()?)?;
        let mut inside = environments::venvs(&self.main.top, &git.prefix);
        inside.retain(|venv| !committed.contains_key(venv));
        let pairs = inside.iter().map(|venv| (self.main.top.join(venv), git.top.join(venv)));
        let outside = relocation.0.iter().filter(|(_, to)| *to != git.top).cloned();
        for (from, to) in pairs.chain(outside) {
            if is_new || !to.exists() {
                (self.report)(Event::notice(format!(
                    "setting up a worktree: copying {}",
                    from.display()
                )));
                // Through a link, the worktree would share the user's environment.
                let real = from.canonicalize().unwrap_or(from);
                let folders = [(real.clone(), to.clone())].into_iter().chain(relocation.0.clone());
                Relocation(folders.collect()).copy(&real, &to)?;
            }
        }
        Ok(inside)
    }

    /// Copies them anew in each run. Returns those that git would not ignore there.
    fn copy_files(&self, git: &Checkout, relocation: &Relocation) -> Result<Vec<PathBuf>> {
        let mut copied = Vec::new();
        for pattern in &self.config.workspace.copy {
            let hint = "`copy` under [workspace] names untracked files of the project";
            let found = self.main.untracked(Some(pattern)).map_err(|error| error.hint(hint))?;
            if found.is_empty() {
                let message = format!("there is no untracked {pattern} to copy into the worktree");
                (self.report)(Event::warning(None, message));
            }
            copied.extend(found);
        }
        let committed = git.entries(&git.head_tree()?)?;
        copied.retain(|path| !committed.contains_key(path) && !self.main.is_left_out(path));
        for path in &copied {
            relocation.copy(&self.main.top.join(path), &git.top.join(path))?;
        }
        git.committable(copied)
    }
}

fn fingerprint(git: &Checkout, install: &Install) -> String {
    let folder = git.top.join(&install.folder);
    let mut all = format!("{} {}", install.folder.display(), install.command).into_bytes();
    all.extend(
        install.inputs.iter().flat_map(|name| fs::read(folder.join(name)).unwrap_or_default()),
    );
    files::sha256(&all)
}
