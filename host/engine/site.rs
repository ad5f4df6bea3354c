//! The files that the host owns: the work's and `ralph.toml`. Their true contents are in memory
//! and in the run's folder; a checkout only shows them, and snapshots leave them out.
//!
//! Locks are taken in this order: a checkout's `shown`, the kept copies, the work, the recorder.

use std::fs::{self, Permissions};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::error::{Context, Result};
use crate::git::Worktree;
use crate::journal::event::{Event, Status};
use crate::journal::{Recorder, RunFolder};
use crate::plan::archive;
use crate::work::{Absorbed, Contents, Files, Nature, Place, Work, bytes};
use crate::{config, files, input};

pub struct Checkout {
    pub git: Worktree,
    /// A linked checkout of ralph's own, as against the user's.
    pub is_lane: bool,
    /// What the own files held when the host last looked or wrote.
    shown: Mutex<Files>,
}

impl Checkout {
    pub fn new(git: Worktree, own: Vec<PathBuf>, is_lane: bool) -> Self {
        Self { git: git.leaving_out(own), is_lane, shown: Mutex::default() }
    }

    /// For when git has rewritten the own files.
    pub fn forget_shown(&self) {
        self.shown.lock().unwrap().clear();
    }

    pub fn show(&self, files: Files) -> Result<()> {
        self.write(&mut self.shown.lock().unwrap(), files)
    }

    fn write(&self, shown: &mut Files, files: Files) -> Result<()> {
        // A lane has no copy of its own of a file outside the repository.
        for (key, contents) in
            files.into_iter().filter(|(key, _)| !self.is_lane || key.is_relative())
        {
            update(&self.git.top.join(&key), shown.get(&key), &contents)?;
            shown.insert(key, contents);
        }
        Ok(())
    }
}

/// What an agent left at `path`. Anything but a readable file of a sane size is no file.
pub fn read(path: &Path) -> Contents {
    path.is_file().then(|| input::read_bytes(path).ok()).flatten().map(Arc::new)
}

pub fn replace(path: &Path, contents: &Contents) -> Result<()> {
    if contents.is_none() || !path.is_file() {
        files::remove(path)?;
    }
    bytes(contents).map_or(Ok(()), |contents| files::write_atomically(path, contents))
}

/// Makes a file that is `known` to hold something hold `contents`.
fn update(path: &Path, known: Option<&Contents>, contents: &Contents) -> Result<()> {
    let old = known.cloned().unwrap_or_else(|| read(path));
    // A log only grows, and is not worth writing again.
    let grow =
        |old: &[u8]| files::append(path, old.len(), bytes(contents)?.strip_prefix(old)?).ok();
    if old == *contents || bytes(&old).and_then(grow).is_some() {
        return Ok(());
    }
    replace(path, contents)
}

/// Where a run keeps its copy of an own file.
pub fn kept_path(run: &RunFolder, key: &Path) -> PathBuf {
    run.kept().join(key.file_name().unwrap_or_default())
}

pub fn own_paths(place: &Place, work: &dyn Work) -> Vec<PathBuf> {
    work.files().into_keys().chain([place.key(config::FILE_NAME)]).collect()
}

pub struct Site<'a> {
    pub recorder: Recorder<'a>,
    pub main: Checkout,
    pub nature: Nature,
    work: Mutex<Box<dyn Work>>,
    config: (PathBuf, Contents),
    kept: Mutex<Files>,
    /// Launchers and prompts, which git ignores and so could not bring back.
    keepsakes: Vec<(PathBuf, Arc<Vec<u8>>, Permissions)>,
}

impl<'a> Site<'a> {
    pub fn new(
        recorder: Recorder<'a>,
        main: Checkout,
        work: Box<dyn Work>,
        config: Contents,
    ) -> Self {
        let root = &main.git.root;
        let own: Vec<PathBuf> = work.files().keys().map(|key| main.git.top.join(key)).collect();
        let entries = fs::read_dir(root.join(".ralph")).into_iter().flatten().flatten();
        let paths = entries.map(|entry| entry.path()).chain([root.join(archive::LAST_BRANCH)]);
        let keepsake = |path: PathBuf| {
            let metadata = path.metadata().ok().filter(|it| it.len() < 1 << 20)?;
            Some((path.clone(), read(&path)?, metadata.permissions()))
        };
        Self {
            keepsakes: paths.filter(|path| !own.contains(path)).filter_map(keepsake).collect(),
            config: (Place::of(&main.git).key(config::FILE_NAME), config),
            nature: work.nature(),
            work: Mutex::new(work),
            kept: Mutex::default(),
            recorder,
            main,
        }
    }

    pub fn work(&self) -> MutexGuard<'_, Box<dyn Work>> {
        self.work.lock().unwrap()
    }

    pub fn files(&self) -> Files {
        let mut files = self.work().files();
        files.extend([self.config.clone()]);
        files
    }

    /// Brings the run's copies up to date. While the guard lives they stay as they are, so a file
    /// that is written from it is never newer than its copy and yet behind it.
    pub fn keep(&self) -> Result<MutexGuard<'_, Files>> {
        let mut kept = self.kept.lock().unwrap();
        for (key, contents) in self.files() {
            let path = kept_path(&self.recorder.folder, &key);
            update(&path, kept.get(&key), &contents)?;
            kept.insert(key, contents);
        }
        Ok(kept)
    }

    pub fn lay_out(&self, checkout: &Checkout) -> Result<()> {
        let mut shown = checkout.shown.lock().unwrap();
        checkout.write(&mut shown, self.keep()?.clone())
    }

    /// Keeps what stands of the edits made to the own files in `checkout`, and undoes the rest.
    pub fn take_in(&self, checkout: &Checkout, item: Option<&str>) -> Result<Absorbed> {
        let mut shown = checkout.shown.lock().unwrap();
        self.clear_the_way(&checkout.git)?;
        let look = |(key, shown): (&PathBuf, &Contents)| {
            let path = checkout.git.top.join(key);
            let is_untouched = bytes(shown).is_some_and(|shown| files::holds(&path, shown));
            (key.clone(), if is_untouched { shown.clone() } else { read(&path) })
        };
        let found: Files = shown.iter().map(look).collect();
        let absorbed = self.absorb(checkout, item, &shown, &found)?;
        *shown = found;
        checkout.write(&mut shown, self.keep()?.clone())?;
        if absorbed.relisted {
            self.announce()?;
        }
        Ok(absorbed)
    }

    /// A key leads through no link of the user's. Through an agent's, ralph would read and overwrite
    /// some other file, and a file in place of a folder would stop it.
    pub fn clear_the_way(&self, git: &Worktree) -> Result<()> {
        for key in self.files().keys() {
            let is_own_folder = |folder: &&Path| folder.ends_with(".ralph");
            let folder = key.parent().filter(is_own_folder).map(|it| git.top.join(it));
            let file = Some(git.top.join(key)).filter(|it| it.is_symlink());
            let obstacle = folder.filter(|it| it.is_symlink() || it.is_file()).or(file);
            obstacle.map_or(Ok(()), |path| files::remove(&path))?;
        }
        Ok(())
    }

    pub fn absorb(
        &self,
        checkout: &Checkout,
        item: Option<&str>,
        shown: &Files,
        found: &Files,
    ) -> Result<Absorbed> {
        let mut all = Absorbed::default();
        for ((key, shown), found) in shown.iter().zip(found.values()).filter(|(a, b)| a.1 != *b) {
            let absorbed = match *key == self.config.0 {
                true => Absorbed { undone: vec!["edited it".into()], ..Absorbed::default() },
                false => self.work().absorb(item.unwrap_or_default(), key, shown, found),
            };
            all.ticked |= absorbed.ticked;
            all.advanced |= absorbed.advanced;
            all.relisted |= absorbed.relisted;
            if !absorbed.undone.is_empty() {
                self.report_undone(&checkout.git, item, key, found, &absorbed.undone.join("; "))?;
            }
        }
        Ok(all)
    }

    fn report_undone(
        &self,
        git: &Worktree,
        item: Option<&str>,
        key: &Path,
        found: &Contents,
        what: &str,
    ) -> Result<()> {
        let name = Place::of(git).name(key);
        let who = if item.is_some() { "the agent" } else { "someone, during the run," };
        self.recorder.warn(item, format!("{name} is put back: {who} {what}"))?;
        let Some(found) = bytes(found).filter(|found| !found.is_empty()) else { return Ok(()) };
        let path =
            if key.is_relative() { key } else { key.file_name().unwrap_or_default().as_ref() };
        let head = git.resolve("HEAD")?;
        let tree = git.with_file(&git.tree_of(head.as_deref())?, path, found)?;
        self.save(git, item, &tree, head.as_deref(), &format!("the edited {name}")).map(drop)
    }

    pub fn restore_keepsakes(&self) -> Result<()> {
        for (path, contents, permissions) in self.keepsakes.iter().filter(|it| !it.0.exists()) {
            files::write_atomically(path, contents)?;
            let restored = fs::set_permissions(path, permissions.clone());
            restored.context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// Keeps `tree` under a ref, which it returns, and says how to get it back.
    pub fn save(
        &self,
        git: &Worktree,
        item: Option<&str>,
        tree: &str,
        parent: Option<&str>,
        what: &str,
    ) -> Result<String> {
        let name =
            format!("{}/{}", self.recorder.folder.number, config::slug(item.unwrap_or("run")));
        let reference = git.save(&name, tree, parent, what)?;
        let (item, what) = (item.map(str::to_owned), what.to_owned());
        self.recorder.record(Event::Saved { item, reference: reference.clone(), what })?;
        Ok(reference)
    }

    /// For what is only a precaution, since ralph removes nothing.
    pub fn keep_quietly(
        &self,
        git: &Worktree,
        tree: &str,
        parent: Option<&str>,
        what: &str,
    ) -> Result<()> {
        git.save(&format!("{}/kept", self.recorder.folder.number), tree, parent, what).map(drop)
    }

    /// Sets an item's state in the work and in the user's checkout, and then records `event`.
    pub fn settle(&self, item: &str, status: Status, entry: &str, event: Event) -> Result<()> {
        self.work().mark(item, status, entry)?;
        self.lay_out(&self.main)?;
        self.recorder.record(event)?;
        if self.nature.separate_items { Ok(()) } else { self.announce() }
    }

    /// Tells the journal of the list of work, if that has changed.
    pub fn announce(&self) -> Result<()> {
        self.list(false)
    }

    /// For a new process, whose output has not shown the list yet.
    pub fn announce_anew(&self) -> Result<()> {
        self.list(true)
    }

    fn list(&self, anew: bool) -> Result<()> {
        let work = self.work();
        let todos = work.todos().filter(|todos| {
            (anew && !todos.is_empty()) || self.recorder.state(|state| state.todos != *todos)
        });
        if let Some(todos) = todos {
            self.recorder.record(Event::Todos { todos: todos.to_vec() })?;
        }
        let items = work.items();
        match !anew && self.recorder.state(|state| state.lists(&items)) {
            true => Ok(()),
            false => self.recorder.record(Event::Items { items }),
        }
    }
}
