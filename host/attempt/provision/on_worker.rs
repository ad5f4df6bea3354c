//! On a worker the checks never see what an agent has installed. So whenever the files name other
//! dependencies, those that ralph installed are removed, and it installs again.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::{Failure, Provision, SetupRecord, broken_install};
use crate::config::names_dependencies;
use crate::error::Result;
use crate::files;
use crate::git::Checkout;

impl Provision<'_> {
    /// Notes what the first setup has made. `ignored` were there before it.
    pub(super) fn note_setup(&self, git: &Checkout, ignored: &[PathBuf]) -> Result<()> {
        let mut record = SetupRecord::of(git).unwrap_or_default();
        record.made.extend(git.ignored()?.into_iter().filter(|path| !ignored.contains(path)));
        record.manifests = manifests(git)?;
        record.store(git)
    }

    /// If the uncommitted work is what cannot be installed, returns what to tell the agent.
    pub(super) fn reinstall(&self, git: &Checkout) -> Result<Option<String>> {
        let mut record = SetupRecord::of(git).unwrap_or_default();
        if record.manifests == manifests(git)? {
            return Ok(None);
        }
        let tracked = git.entries(&git.last_snapshot()?)?;
        for path in record.made.iter().filter(|path| !tracked.contains_key(*path)) {
            files::remove(&git.top.join(path))?;
        }
        (record.installed, record.manifests) = (BTreeSet::new(), String::new());
        record.store(git)?;

        let ignored = git.ignored()?;
        let broken = match &self.config.parallel.setup {
            Some(command) => self.repeat_setup(git, command),
            None => self.update(git, false),
        };
        self.note_setup(git, &ignored)?;
        if !matches!(broken, Ok(None)) {
            // The next claim must try again.
            let record = SetupRecord::of(git).unwrap_or_default();
            SetupRecord { manifests: String::new(), ..record }.store(git)?;
        }
        broken
    }

    fn repeat_setup(&self, git: &Checkout, command: &str) -> Result<Option<String>> {
        let Err(Failure { error, .. }) = self.install(git, command, &git.root)? else {
            return Ok(None);
        };
        let mut changed = git.changes(&git.head_tree()?, &git.last_snapshot()?)?;
        changed.retain(|change| names_dependencies(&change.path));
        if changed.is_empty() {
            return Err(error.hint("fix `setup` under [parallel]"));
        }
        Ok(Some(broken_install(&changed, &error)))
    }
}

/// A hash of all the files that say what to install.
fn manifests(git: &Checkout) -> Result<String> {
    let mut all = Vec::new();
    for path in git.entries(&git.last_snapshot()?)?.keys().filter(|path| names_dependencies(path)) {
        all.extend(path.as_os_str().as_encoded_bytes());
        all.extend(fs::read(git.top.join(path)).unwrap_or_default());
    }
    Ok(files::sha256(&all))
}
