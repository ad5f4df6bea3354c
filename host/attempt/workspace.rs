//! A checkout in which ralph changes files. Whatever it removes there, it saves and says where.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::managed_files;
use super::relocate::Relocation;
use crate::core::Report;
use crate::error::Result;
use crate::git::{Change, Checkout, EntryKind};
use crate::journal::RunFolder;
use crate::paths::Files;
use crate::process::CancelToken;
use crate::record::{BeforeTurn, CommitId, Event, Head, TreeId};
use crate::text::some_of;
use crate::verify::trial::{self, Edit};
use crate::{config, files};

const DISPLACED: &str = "displaced";

pub type Reporter = Arc<dyn Fn(Report) + Send + Sync>;

#[derive(Clone)]
pub struct Workspace {
    pub git: Checkout,
    /// The number of one of ralph's own worktrees, or `None` for the user's checkout.
    pub worktree: Option<usize>,
    pub run: RunFolder,
    pub reporter: Reporter,
    /// The run's folder then goes when the worker ends.
    pub is_on_worker: bool,
    /// The tree on which the checks last ran here, if they passed.
    pub checked: Arc<Mutex<Option<TreeId>>>,
}

impl Workspace {
    pub fn in_place(git: Checkout, run: RunFolder, reporter: Reporter) -> Self {
        Self { git, worktree: None, run, reporter, is_on_worker: false, checked: Arc::default() }
    }

    pub fn is_checked(&self, tree: &TreeId) -> bool {
        self.checked.lock().unwrap_or_else(PoisonError::into_inner).as_ref() == Some(tree)
    }

    pub fn set_checked(&self, tree: Option<&TreeId>) {
        *self.checked.lock().unwrap_or_else(PoisonError::into_inner) = tree.cloned();
    }

    pub fn record(&self, event: Event) {
        (self.reporter)(Report::Event(event));
    }

    pub fn warn(&self, item: Option<&str>, message: impl Into<String>) {
        self.record(Event::warning(item, message));
    }

    /// Keeps `tree` under a ref, which it returns, and says how to get it back.
    pub fn save(
        &self,
        item: Option<&str>,
        tree: &TreeId,
        parent: Option<&CommitId>,
        what: &str,
    ) -> Result<String> {
        let reference = self.git.save(&self.ref_name(item), tree, parent, what)?;
        let (item, what) = (item.map(str::to_owned), what.to_owned());
        self.record(Event::Saved { item, reference: reference.clone(), what, file: None });
        Ok(reference)
    }

    fn ref_name(&self, item: Option<&str>) -> String {
        format!("{}/{}", self.run.number, config::slug(item.unwrap_or("run")))
    }

    pub fn save_on_head(&self, item: Option<&str>, tree: &TreeId, what: &str) -> Result<()> {
        self.save(item, tree, self.git.resolve("HEAD")?.as_ref(), what).map(drop)
    }

    /// Keeps an edit that no commit will have. A file outside the repository goes by its name alone.
    pub fn save_edited(&self, item: Option<&str>, key: &Path, contents: &[u8]) -> Result<()> {
        let git = &self.git;
        let path =
            if key.is_relative() { key } else { key.file_name().unwrap_or_default().as_ref() };
        let (committed, what) = (git.head_tree()?, format!("the edited {}", git.paths().name(key)));
        let tree = git.with_file(&committed, path, contents)?;
        let reference =
            git.save(&self.ref_name(item), &tree, git.resolve("HEAD")?.as_ref(), &what)?;
        let file = git.file(&committed, path)?.is_none().then(|| path.to_string_lossy().into());
        self.record(Event::Saved { item: item.map(str::to_owned), reference, what, file });
        Ok(())
    }

    /// For what is only a precaution, since ralph removes nothing.
    pub fn save_quietly(&self, tree: &TreeId, parent: Option<&CommitId>, what: &str) -> Result<()> {
        self.git.save(&format!("{}/kept", self.run.number), tree, parent, what).map(drop)
    }

    /// Takes the files from the last snapshot, `from`, to `to`. This is the one way in which ralph
    /// changes a project's files for good. The caller saves `from` if it is worth keeping.
    pub fn restore(&self, from: &TreeId, to: &TreeId) -> Result<()> {
        let changes = self.git.changes(from, to)?;
        if changes.is_empty() {
            return Ok(());
        }
        self.remove_submodules(from, &changes)?;
        self.move_out_of_the_way(&changes)?;
        self.git.check_out(from, to)?;
        self.move_submodules(to, &changes)
    }

    /// The same, for putting one item's work away. The files that only its `.gitignore` covered go
    /// too, or they would be taken for the next item's work.
    pub fn put_away(&self, from: &TreeId, to: &TreeId) -> Result<()> {
        let changes = self.git.changes(from, to)?;
        if !changes.iter().any(|change| change.path.ends_with(".gitignore")) {
            return self.restore(from, to);
        }
        let unseen: HashSet<PathBuf> = self.git.not_in_snapshot()?.into_iter().collect();
        self.restore(from, to)?;
        let mut exposed = self.git.not_in_snapshot()?;
        exposed.retain(|path| !unseen.contains(path));
        if self.worktree.is_some() {
            // An ignored file lasts no longer than its worktree in any case.
            return exposed.iter().try_for_each(|path| files::remove(&self.git.top.join(path)));
        }
        self.displace(&exposed, "what only the removed work had git ignore")
    }

    /// Moves files that no ref can keep into the run's folder, and says so.
    pub fn displace(&self, paths: &[PathBuf], what: &str) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        for path in paths {
            self.move_aside(path)?;
            // Only folders that are empty now go.
            let folders = path.ancestors().skip(1).take_while(|folder| *folder != self.git.prefix);
            folders
                .map_while(|folder| fs::remove_dir(self.git.top.join(folder)).ok())
                .for_each(drop);
        }
        let names = some_of(&paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
        let folder = self.run.path.join(DISPLACED);
        let fate = if self.is_on_worker {
            "is removed on the worker".into()
        } else {
            format!("is moved to {}", folder.display())
        };
        self.warn(None, format!("{what} {fate}: {names}"));
        Ok(())
    }

    /// Puts the files back, if ralph died here during a trial.
    pub fn end_trial(&self) -> Result<()> {
        trial::restore(&self.git, &|edit| match edit {
            Edit::Tree(tree) => self.save_on_head(None, tree, trial::EDITED),
            Edit::Moved(message) => {
                self.warn(None, message);
                Ok(())
            }
        })
    }

    /// Waits while a git command of the user's has the index.
    pub fn wait_for_git(&self, cancel: &CancelToken) {
        if self.worktree.is_none() && self.git.is_index_in_use() {
            self.record(Event::notice("waiting for a git command that has locked the index"));
            while !cancel.is_requested() && self.git.is_index_in_use() {}
        }
    }

    /// Git would overwrite an ignored file in silence, and no ref could bring it back.
    fn move_out_of_the_way(&self, changes: &[Change]) -> Result<()> {
        let removed = changes.iter().filter(|change| change.new.is_none());
        let removed: HashSet<&Path> = removed.flat_map(|change| change.path.ancestors()).collect();
        let is_new_file = |change: &&Change| {
            change.old.is_none()
                && change.new.as_ref().is_some_and(|new| new.kind() != EntryKind::Submodule)
        };
        for added in changes.iter().filter(is_new_file) {
            let is_in_the_way = |path: &&Path| {
                let found = self.git.top.join(path).symlink_metadata();
                found.is_ok_and(|found| *path == added.path || !found.is_dir())
                    && !removed.contains(path)
            };
            if let Some(path) = added.path.ancestors().find(is_in_the_way) {
                let moved = self.move_aside(path)?;
                let (path, moved) = (path.display(), moved.display());
                self.warn(
                    None,
                    format!("a story committed {path}; your ignored one is moved to {moved}"),
                );
            } else if self.git.top.join(&added.path).symlink_metadata().is_ok_and(|it| it.is_dir())
            {
                let ignored = self.git.unseen_in(&added.path)?;
                self.displace(&ignored, "what git ignored in a folder that a file replaces")?;
            }
        }
        Ok(())
    }

    /// Moves a file or a folder into the run's folder. Returns where it is now.
    pub fn move_aside(&self, path: &Path) -> Result<PathBuf> {
        let from = self.git.top.join(path);
        let to = self.free_place_for(path);
        let moved =
            fs::create_dir_all(to.parent().unwrap_or(&to)).and_then(|()| fs::rename(&from, &to));
        // A worktree may be on another file system.
        if moved.is_err() {
            Relocation(Vec::new()).copy(&from, &to)?;
            files::remove(&from)?;
        }
        Ok(to)
    }

    /// Returns the folder that the copies are in.
    pub fn copy_aside(&self, paths: &[&PathBuf]) -> Result<PathBuf> {
        for path in paths {
            files::copy(&self.git.top.join(path), &self.free_place_for(path))?;
        }
        Ok(self.run.path.join(DISPLACED))
    }

    fn free_place_for(&self, path: &Path) -> PathBuf {
        let mut place = self.run.path.join(DISPLACED).join(path);
        while place.symlink_metadata().is_ok() {
            place.add_extension("old");
        }
        place
    }

    /// Makes git's index hold `tree`. What is staged, and is in no tree that is `known`, is saved.
    pub fn stage(&self, tree: &TreeId, known: &[&TreeId]) -> Result<()> {
        let lock = self.git.wait_for_index()?;
        self.save_staged(&[known, &[tree]].concat())?;
        lock.reset(tree)
    }

    /// The same for HEAD's tree, so that all work shows as not yet staged.
    pub fn unstage(&self, known: &[&TreeId]) -> Result<()> {
        self.stage(&self.git.head_tree()?, known)
    }

    pub fn save_staged(&self, known: &[&TreeId]) -> Result<()> {
        if self.worktree.is_some() {
            return Ok(());
        }
        let committed = self.git.head_tree()?;
        let staged = self.git.only_staged(&[&[&committed], known].concat())?;
        if staged.is_empty() {
            return Ok(());
        }
        let what = format!("the staged version of {}", Change::names(&staged));
        self.save_on_head(None, &self.git.apply(&committed, &staged)?, &what)
    }

    /// Makes a worktree hold `tree`, with HEAD at `commit`. The user's checkout holds it already.
    pub fn load(&self, commit: Option<&CommitId>, tree: &TreeId, files: &Files) -> Result<()> {
        if self.worktree.is_none() {
            return Ok(());
        }
        let found = self.save_edits(Some(tree))?;
        self.put_away(&found, tree)?;
        let head = Head { branch: None, commit: commit.cloned() };
        self.git.clear_stale_locks(&head)?;
        self.git.point_head_at(&head)?;
        self.write_files(files)
    }

    /// Saves a worktree's files if someone has changed them since ralph last looked, and they differ
    /// from `wanted`. Returns their tree.
    pub fn save_edits(&self, wanted: Option<&TreeId>) -> Result<TreeId> {
        let known = self.git.last_snapshot()?;
        let found = self.git.snapshot(&known)?;
        if found != known && !self.git.changes(wanted.unwrap_or(&known), &found)?.is_empty() {
            let what = format!("what was changed in {} between turns", self.git.top.display());
            self.save_on_head(None, &found, &what)?;
        }
        Ok(found)
    }

    pub fn write_files(&self, files: &Files) -> Result<()> {
        managed_files::remove_links(&self.git.top, self.keys(files))?;
        self.keys(files)
            .try_for_each(|key| managed_files::write(&self.git.top.join(key), &files[key]))
    }

    pub fn read_files(&self, files: &Files) -> Files {
        // A link that a check put there may lead to what the sandbox hides.
        let is_planted = |path: &PathBuf| self.git.sandbox.is_some() && path.is_symlink();
        let read = |path| {
            Some(path).filter(|path| !is_planted(path)).and_then(|path| managed_files::read(&path))
        };
        self.keys(files).map(|key| (key.clone(), read(self.git.top.join(key)))).collect()
    }

    /// A worktree has no copy of its own of a file outside the repository.
    pub fn keys<'a>(&self, files: &'a Files) -> impl Iterator<Item = &'a PathBuf> {
        files.keys().filter(|key| self.worktree.is_none() || key.is_relative())
    }

    pub fn before_turn(&self, tree: &TreeId) -> Result<BeforeTurn> {
        Ok(BeforeTurn {
            worktree: self.worktree.map(|_| self.git.root.clone()),
            head: self.git.head()?,
            tree: tree.clone(),
            reflog_position: self.git.reflog_position(),
            is_on_worker: false,
        })
    }
}
