//! The managed files: the plan, its progress log, the todos and `ralph.toml`.
//!
//! Their true contents are in memory, with a backup in the run's folder. A checkout only shows them,
//! and snapshots leave them out, so they never count as work and can always be put back.

use std::fs::{self, Permissions};
use std::path::{Path, PathBuf};

use crate::attempt::{Workspace, managed_files, stored_plan};
use crate::error::{Context, Error, Result};
use crate::paths::{Contents, Files};
use crate::plan::archive;
use crate::record::{CommitId, Event, Head, Listed, Status, WorkSpec};
use crate::story_actions::false_marks;
use crate::work::{InUse, Merged, Work};
use crate::{config, files};

pub struct ManagedFiles {
    pub work: Box<dyn Work>,
    /// The user's checkout.
    pub checkout: Workspace,
    /// Nothing is written into the checkout while it is on another branch than this.
    branch: Option<String>,
    config: (PathBuf, Contents),
    /// What the files in the checkout held when ralph last looked or wrote.
    pub shown: Files,
    /// For a run with a branch of its own: where the checkout was when `shown` was first read.
    started_from: Option<Head>,
    /// For such a run: its branch, when ralph last moved it or read the plan there.
    pub known_tip: Option<CommitId>,
    /// The user's edits that could not be taken in, and of which they have been told.
    refused: Files,
    /// Launchers and prompts, which git ignores and so could not bring back.
    launcher_backups: Vec<(PathBuf, Vec<u8>, Permissions)>,
}

impl ManagedFiles {
    pub fn new(
        checkout: Workspace,
        branch: Option<String>,
        work: Box<dyn Work>,
        config: Contents,
    ) -> Self {
        let git = &checkout.git;
        let entries = fs::read_dir(git.root.join(".ralph")).into_iter().flatten().flatten();
        let paths = entries.map(|entry| entry.path()).chain([git.root.join(archive::LAST_BRANCH)]);
        let is_managed =
            |path: &PathBuf| path.strip_prefix(&git.top).is_ok_and(|key| git.is_left_out(key));
        let backup = |path: PathBuf| {
            let metadata = path.metadata().ok().filter(|found| found.len() < 1 << 20)?;
            Some((path.clone(), managed_files::read(&path)?, metadata.permissions()))
        };
        let mut managed = Self {
            launcher_backups: paths.filter(|path| !is_managed(path)).filter_map(backup).collect(),
            config: (git.paths().key(config::FILE_NAME), config),
            shown: Files::new(),
            started_from: None,
            known_tip: None,
            refused: Files::new(),
            work,
            checkout,
            branch,
        };
        managed.shown = managed.checkout.read_files(&managed.files());
        managed
    }

    /// For a run with a branch of its own, which has taken in the checkout's files as they were `seen`.
    pub fn follow(&mut self, started_from: Head, seen: Files, tip: Option<CommitId>) {
        self.known_tip = tip;
        self.started_from = Some(started_from);
        self.shown = seen;
        self.launcher_backups.clear();
    }

    /// The files as they should be.
    pub fn files(&self) -> Files {
        self.with_config(self.work.files())
    }

    pub fn with_config(&self, mut files: Files) -> Files {
        files.extend([self.config.clone()]);
        files
    }

    pub fn back_up(&self) -> Result<Files> {
        let files = self.files();
        for (key, contents) in &files {
            managed_files::write(
                &managed_files::copy_path(&self.checkout.run.backups(), key),
                contents,
            )?;
        }
        for (key, contents) in self.shown.iter().filter(|_| self.started_from.is_some()) {
            let folder = self.checkout.run.users_copies();
            managed_files::write(&managed_files::copy_path(&folder, key), contents)?;
        }
        Ok(files)
    }

    pub fn is_on_branch(&self) -> Result<bool> {
        let git = &self.checkout.git;
        Ok(git.given_branch.is_none() && git.branch()? == self.branch)
    }

    /// The backup comes first, so that a recovery can tell a file that is behind from one that the
    /// user has edited.
    pub fn write_to_checkout(&mut self) -> Result<()> {
        let mut outdated = self.back_up()?;
        outdated.retain(|key, contents| self.shown.get(key) != Some(contents));
        if !outdated.is_empty() && self.is_on_branch()? {
            self.checkout.write_files(&outdated)?;
            self.shown.extend(outdated);
        }
        Ok(())
    }

    /// Takes in the edits to the plan in the user's checkout, at a time when no agent can have made
    /// them. The items `in_use` are being worked on. Returns whether there were any.
    pub fn take_users_edits(&mut self, in_use: &[InUse]) -> Result<bool> {
        let mut is_edited = self.take_edits_on_branch(in_use)?;
        let git = &self.checkout.git;
        for (key, found) in self.checkout.read_files(&self.shown) {
            let Some(bytes) = found.as_ref().filter(|_| found != self.shown[&key]) else {
                continue;
            };
            let is_users = match &self.started_from {
                Some(head) => stored_plan::is_users_copy(git, head, &key)?,
                None => self.is_on_branch()? && !git.top.join(&key).is_symlink(),
            };
            // The user may have switched branch while the file was read.
            if key == self.config.0
                || !is_users
                || managed_files::read(&git.top.join(&key)) != found
            {
                continue;
            }
            let name = git.paths().name(&key);
            let taken = match stored_plan::other_branch(git, &*self.work, &key, bytes) {
                Some(branch) => Err(Error::new(format!("it is another plan, for {branch}"))),
                None => self.work.take_users_edit(&key, &self.shown[&key], bytes, in_use),
            };
            match taken {
                Ok(()) => {
                    self.checkout
                        .record(Event::notice(format!("going on with your edit to {name}")));
                    self.refused.remove(&key);
                    self.shown.insert(key, found);
                    is_edited = true;
                }
                Err(error) if self.refused.get(&key) != Some(&found) => {
                    self.checkout.warn(
                        None,
                        format!("the edit to {name} is not taken in: {}", error.message),
                    );
                    self.refused.insert(key, found);
                }
                Err(_) => {}
            }
        }
        if is_edited {
            self.back_up()?;
        }
        Ok(is_edited)
    }

    /// The files that were last seen with an edit of the user's that could not be taken in.
    pub fn with_refused_edits(&self) -> Vec<String> {
        let git = &self.checkout.git;
        let is_undone = |key: &PathBuf| {
            managed_files::read(&git.top.join(key)).as_ref()
                == self.shown.get(key).and_then(Option::as_ref)
        };
        self.refused.keys().filter(|key| !is_undone(key)).map(|key| git.paths().name(key)).collect()
    }

    /// The next commit would undo an edit that the user has committed on the run's own branch.
    fn take_edits_on_branch(&mut self, in_use: &[InUse]) -> Result<bool> {
        let git = &self.checkout.git;
        let Some(branch) = &git.given_branch else { return Ok(false) };
        let tip = git.branch_tip(branch)?;
        if tip.is_none() || tip == self.known_tip {
            return Ok(false);
        }
        let old = git.tree_of(self.known_tip.as_ref())?;
        let new = git.tree_of(tip.as_ref())?;
        self.known_tip = tip;
        let config = git.file(&new, &self.config.0)?;
        if config != git.file(&old, &self.config.0)? && config != self.config.1 {
            self.config.1 = config;
            let message = format!("this run does not use your change to ralph.toml on {branch}");
            self.checkout.warn(None, message);
        }
        let mut is_edited = false;
        for key in self.work.files().into_keys().filter(|key| key.is_relative()) {
            let before = git.file(&old, &key)?;
            let after = git.file(&new, &key)?.filter(|after| before.as_ref() != Some(after));
            match after.map(|after| self.work.take_users_edit(&key, &before, &after, in_use)) {
                Some(Ok(())) => is_edited = true,
                Some(Err(error)) => {
                    let name = git.paths().name(&key);
                    let cause = error.message;
                    self.checkout.warn(
                        None,
                        format!("the edit to {name} on {branch} is not taken in: {cause}"),
                    );
                }
                None => {}
            }
        }
        Ok(is_edited)
    }

    /// The user moved the branch from `old` to `new` during a turn in their checkout. A story whose
    /// commit they dropped or reverted is open again. No other edit to the plan is believed, since
    /// their commit may have swept up the agent's.
    pub fn reopen_dropped(
        &mut self,
        spec: &WorkSpec,
        old: &Option<CommitId>,
        new: &Option<CommitId>,
    ) -> Result<()> {
        let WorkSpec::Stories { plan, .. } = spec else { return Ok(()) };
        if old == new {
            return Ok(());
        }
        let git = &self.checkout.git;
        let (old, new) = (git.tree_of(old.as_ref())?, git.tree_of(new.as_ref())?);
        for Listed { id, .. } in false_marks::newly_marked(git, plan, [&new, &old]) {
            if self.work.mark(&id, Status::Open, "").is_ok() {
                self.checkout
                    .warn(None, format!("the branch no longer has {id}, so it is open again"));
                self.shown.extend(self.work.files());
            }
        }
        Ok(())
    }

    /// Keeps what stands of the edits made in the user's checkout, and undoes the rest. `item` is
    /// what an agent that had the checkout was working on.
    pub fn reconcile(&mut self, item: Option<&str>) -> Result<Merged> {
        let git = &self.checkout.git;
        let has_link = self.shown.keys().any(|key| git.top.join(key).is_symlink());
        let is_edited = has_link || self.checkout.read_files(&self.shown) != self.shown;
        let mut merged = Merged::default();
        if is_edited && self.is_on_branch()? {
            managed_files::remove_links(&git.top, self.shown.keys())?;
            let found = self.checkout.read_files(&self.shown);
            let shown = std::mem::replace(&mut self.shown, found.clone());
            merged = self.merge_edits(item, &shown, &found)?;
        }
        self.write_to_checkout()?;
        Ok(merged)
    }

    /// Takes what stands of `found`, in files that were `shown` in some checkout.
    pub fn merge_edits(
        &mut self,
        item: Option<&str>,
        shown: &Files,
        found: &Files,
    ) -> Result<Merged> {
        let mut all = Merged::default();
        for (key, found) in found {
            let Some(shown) = shown.get(key).filter(|shown| *shown != found) else { continue };
            let merged = if *key == self.config.0 {
                Merged::refused()
            } else {
                self.work.merge_edits(
                    item.unwrap_or_default(),
                    key,
                    shown,
                    &managed_files::masked(shown, found),
                )
            };
            all.ticked |= merged.ticked;
            all.advanced |= merged.advanced;
            all.dropped.extend(merged.dropped);
            if !merged.undone.is_empty() {
                self.report_undone(item, key, found, &merged.undone.join("; "))?;
            }
        }
        Ok(all)
    }

    fn report_undone(
        &self,
        item: Option<&str>,
        key: &Path,
        found: &Contents,
        what: &str,
    ) -> Result<()> {
        let name = self.checkout.git.paths().name(key);
        let who = if item.is_some() { "the agent" } else { "someone, during the run," };
        self.checkout.warn(item, format!("{name} is put back: {who} {what}"));
        let Some(found) = found.as_ref().filter(|found| !found.is_empty()) else { return Ok(()) };
        self.checkout.save_edited(item, key, found)
    }

    /// Whether a commit hook reformatted what was `written` for `item`. That format is then kept.
    pub fn adopt_format(&mut self, item: &str, written: &Files, found: &Files) -> bool {
        let mut is_adopted = false;
        for (key, found) in found.iter().filter(|(key, _)| **key != self.config.0) {
            if let Some((Some(written), Some(found))) = written.get(key).zip(Some(found))
                && written != found
            {
                is_adopted |= self.work.adopt_format(item, key, written, found);
            }
        }
        is_adopted
    }

    pub fn restore_launchers(&self) -> Result<()> {
        for (path, contents, permissions) in &self.launcher_backups {
            if !path.exists() {
                files::write_atomically(path, contents)?;
                let restored = fs::set_permissions(path, permissions.clone());
                restored.context(|| format!("cannot write {}", path.display()))?;
            }
        }
        Ok(())
    }
}
