//! Gives a worktree what git does not: submodules, dependencies and the files in `copy`.

mod on_worker;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::relocate::Relocation;
use super::{isolation, submodule_clones};
use crate::config::{Config, Install, detect_installs, environments};
use crate::error::{Error, Result};
use crate::git::{Change, Checkout, OWN_BUILD, OWN_VENV};
use crate::process::{CancelToken, Ending, Spec};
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
    /// The outputs of the installs that fail without any story's work, and so reject none.
    #[serde(default)]
    failing: BTreeSet<PathBuf>,
    /// What the setup has made. Only a worker counts the ignored files too.
    #[serde(default)]
    made: BTreeSet<PathBuf>,
    /// On a worker: a hash of the files for which it was made.
    #[serde(default)]
    manifests: String,
}

/// A command that did not succeed.
struct Failure {
    error: Error,
    /// It never started, so the project's files are not the cause.
    lacks_program: bool,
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
    let added = setup_files(&git);
    git.leaving_out(added)
}

pub fn setup_files(git: &Checkout) -> Vec<PathBuf> {
    SetupRecord::of(git).unwrap_or_default().added
}

pub struct Provision<'a> {
    /// The user's checkout.
    pub main: &'a Checkout,
    /// Where that is, if `main` is only a worker's copy of it.
    pub origin: Option<&'a Path>,
    pub is_on_worker: bool,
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
        // In the sandbox, `setup` could not clone them.
        if git.sandbox.is_some() || !setup.is_some_and(|command| command.contains("submodule")) {
            self.fill_submodules(&git)?;
        }
        let mut made = self.copy_files(&git, &relocation)?;
        made.extend(self.copy_link_trees(&git, &relocation)?);
        if setup.is_none() {
            made.extend(self.copy_venvs(&git, &relocation, is_new)?);
            made.extend(self.installs(&git).iter().map(|found| found.folder.join(found.output)));
        }
        // uv would point the user's own environment at the worktree.
        if env::var_os(environments::UV_VENV).is_some_and(|venv| Path::new(&venv).is_absolute()) {
            git.env.push((environments::UV_VENV.into(), ".venv".into()));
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

        let ignored = self.is_on_worker.then(|| git.ignored()).transpose()?;
        if let Some(command) = setup.filter(|command| record.command != **command) {
            let added = self.run_configured(&git, command)?;
            record.made.extend(added.clone());
            record.added.extend(added);
            record.command.clone_from(command);
        }
        record.store(&git)?;
        git = without_setup_files(git);
        self.update(&git, true)?;
        ignored.map_or(Ok(()), |ignored| self.note_setup(&git, &ignored))?;
        isolation::ensure(git, &relocation)
    }

    /// The same for a worktree from which the last setup's files may have been removed.
    pub fn set_up_anew(&self, git: Checkout) -> Result<Checkout> {
        files::remove(&SetupRecord::path(&git))?;
        self.set_up(git)
    }

    /// After the worktree has got other files, which may name other dependencies. If its
    /// uncommitted work is what cannot be installed, returns what to tell the agent.
    pub fn refresh(&self, git: &Checkout) -> Result<Option<String>> {
        self.fill_submodules(git)?;
        if self.is_on_worker { self.reinstall(git) } else { self.update(git, false) }
    }

    /// Goes by the files and not by HEAD, since a story may have removed or moved a submodule.
    fn fill_submodules(&self, git: &Checkout) -> Result<()> {
        submodule_clones::fill(git, &git.last_snapshot()?, &self.main.top)
    }

    fn update(&self, git: &Checkout, must_succeed: bool) -> Result<Option<String>> {
        if self.config.parallel.setup.is_some() {
            return Ok(None);
        }
        let mut record = SetupRecord::of(git).unwrap_or_default();
        let before = std::mem::take(&mut record.installed);
        let mut broken = None;
        for install in self.installs(git) {
            let hash = fingerprint(git, &install)?;
            if before.contains(&hash) {
                record.installed.insert(hash);
                continue;
            }
            let output = install.folder.join(install.output);
            let is_needed = self.main.top.join(&output).exists()
                && !environments::is_venv(&git.top.join(&output));
            let ran = self.install(git, install.command, &git.top.join(&install.folder))?;
            let Err(Failure { error, lacks_program }) = ran else {
                record.failing.remove(&output);
                record.installed.insert(hash);
                continue;
            };
            let mut changed = git.changes(&git.head_tree()?, &git.last_snapshot()?)?;
            changed.retain(|change| install.reads(&change.path));
            let is_by_work = !changed.is_empty() && !lacks_program;
            if (must_succeed && is_needed && !is_by_work) || self.cancel.is_requested() {
                // It may have removed what the install before it had put there.
                record.store(git)?;
                return Err(error.hint("fix that, or give a `setup` command under [parallel]"));
            }
            if is_by_work && !record.failing.contains(&output) {
                // It is not recorded, so that the next claim tries again.
                broken = Some(broken_install(&changed, &error));
                continue;
            }
            (self.report)(Event::warning(None, error.message));
            record.failing.insert(output);
            record.installed.insert(hash);
        }
        if record.installed != before {
            record.store(git)?;
        }
        Ok(broken)
    }

    fn installs(&self, git: &Checkout) -> Vec<Install> {
        let copied = &self.config.workspace.copy;
        let mut installs = detect_installs(&git.top, &self.main.top, &git.prefix);
        installs
            .retain(|install| !copied.iter().any(|path| Path::new(path).ends_with(install.output)));
        installs
    }

    /// The inner error is the command's. What it does to files that git sees is undone.
    fn install(&self, git: &Checkout, command: &str, folder: &Path) -> Result<Result<(), Failure>> {
        let before = git.snapshot(&git.last_snapshot()?)?;
        let ran = self.run(git, command, folder);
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
            .map_err(|failure| failure.error.hint("fix `setup` under [parallel]"))?;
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

    fn run(&self, git: &Checkout, command: &str, folder: &Path) -> Result<(), Failure> {
        const COMMAND_NOT_FOUND: Ending = Ending::Exited(127);
        (self.report)(Event::notice(format!("setting up a worktree: {command}")));
        let mut spec = Spec::shell(command, folder).env("RALPH_PROJECT", &self.config.root);
        spec.timeout = self.config.limits.check_timeout;
        let ran = git.capture(spec, &[], self.cancel, 2000);
        let lacks_program = !ran.as_ref().is_ok_and(|ran| ran.ending != COMMAND_NOT_FOUND);
        let how = match ran {
            Ok(ran) if ran.ending.success() => return Ok(()),
            Ok(ran) => {
                let said = [ran.stdout, ran.stderr].concat();
                format!("{}\n{}", ran.ending, secrets::mask(String::from_utf8_lossy(&said).trim()))
            }
            Err(error) => format!("cannot start: {error}"),
        };
        Err(Failure {
            error: Error::new(format!("the setup command `{command}` {how}")),
            lacks_program,
        })
    }

    /// An active virtual environment outside the checkout gets a copy too, since an agent's
    /// `pip install -e .` would otherwise point the user's own at the worktree.
    fn relocation(&self, git: &Checkout) -> Relocation {
        // Unlike a copy of the links, their source has the modules that a story adds.
        let to_source =
            |tree: PathBuf| Some((self.main.top.join(&tree), git.top.join(self.source_of(&tree)?)));
        let trees = environments::link_trees(&self.main.top, &git.prefix);
        let mut folders: Vec<_> = trees.into_iter().filter_map(to_source).collect();
        folders.push((self.main.top.clone(), git.top.clone()));
        let active = env::var_os(environments::ACTIVE_VENV).map(PathBuf::from);
        let is_outside = |venv: &PathBuf| {
            venv.canonicalize().is_ok_and(|venv| !venv.starts_with(&self.main.top))
                && environments::is_venv(venv)
                && environments::is_python_project(&git.root)
                && self.config.parallel.setup.is_none()
        };
        folders
            .extend(active.filter(is_outside).map(|venv| (venv, git.git_directory.join(OWN_VENV))));
        folders.extend(self.origin.map(|origin| (origin.to_owned(), git.top.clone())));
        Relocation(folders)
    }

    /// The folder that a link tree of the user's mirrors. Both are from the top of the checkout.
    fn source_of(&self, tree: &Path) -> Option<PathBuf> {
        let source = environments::mirrored_folder(&self.main.top.join(tree))?;
        Some(source.strip_prefix(&self.main.top).ok()?.to_owned())
    }

    /// Copies those for which no folder of the worktree can stand, and returns them.
    fn copy_link_trees(&self, git: &Checkout, relocation: &Relocation) -> Result<Vec<PathBuf>> {
        let mut trees = environments::link_trees(&self.main.top, &git.prefix);
        trees.retain(|tree| self.source_of(tree).is_none());
        for tree in &trees {
            relocation.copy(&self.main.top.join(tree), &git.top.join(tree))?;
        }
        Ok(trees)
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
        let outside = relocation.0.iter().filter(|(_, to)| to.ends_with(OWN_VENV)).cloned();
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

fn broken_install(changed: &[Change], error: &Error) -> String {
    format!(
        "after the change to {}, the dependencies cannot be installed. If the lock file is out of \
        date, update it with the package manager.\n{}",
        Change::names(changed),
        error.message
    )
}

fn fingerprint(git: &Checkout, install: &Install) -> Result<String> {
    let mut inputs: BTreeSet<PathBuf> = git.entries(&git.last_snapshot()?)?.into_keys().collect();
    inputs.retain(|path| install.reads(path));
    // Git may ignore a lock file.
    inputs.extend(install.inputs.iter().map(|name| install.folder.join(name)));
    let mut all = install.command.as_bytes().to_vec();
    for path in inputs {
        all.extend(path.as_os_str().as_encoded_bytes());
        all.extend(fs::read(git.top.join(path)).unwrap_or_default());
    }
    Ok(files::sha256(&all))
}
