//! What runs leave behind, for `ralph clean`: worktrees, refs, displaced files and logs.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::attempt::worktree;
use crate::error::Result;
use crate::files;
use crate::git::{Checkout, PINS};
use crate::journal::{self, Found, Lock, Store};
use crate::record::CommitId;

const SAVED: &str = "refs/ralph/";

pub struct Leftover {
    pub place: Place,
    pub bytes: u64,
    pub what: String,
    /// It holds work that exists nowhere else, or is likely to be wanted still.
    pub is_precious: bool,
}

pub enum Place {
    Worktree(PathBuf),
    /// Below one folder.
    Files(Vec<PathBuf>),
    Reference(String),
}

/// No run can start where something was found for as long as this lives.
pub struct Leftovers {
    pub all: Vec<Leftover>,
    /// The numbers of the runs that are going on, of which nothing is listed.
    pub live: Vec<u32>,
    _locks: Vec<Lock>,
}

impl Leftovers {
    pub fn find(git: &Checkout) -> Result<Self> {
        // Refs are shared by all checkouts, so every run of the repository counts.
        let stores = git.state_folders().into_iter().map(|folder| Store { folder });
        let live = stores.filter(|store| store.holder().is_some());
        let live: Vec<u32> = live.filter_map(|store| Some(store.newest_run()?.number)).collect();
        let mut stopped = journal::newest_of_each(git);
        stopped.retain(|found| found.store.holder().is_none());
        let newest = stopped.iter().filter_map(|found| Some(found.run.as_ref()?.number)).max();

        let mut all = Vec::new();
        let mut locks = Vec::new();
        for found in &stopped {
            locks.push(found.store.lock("clean")?);
            all.extend(of_store(found, newest)?);
        }
        if let Some(store) = git.sandbox_store().filter(|store| live.is_empty() && store.exists()) {
            let what = "the sandbox's caches, and its agents' conversations".into();
            let (bytes, place) = (size(&store), Place::Files(vec![store]));
            // A worktree that is kept belongs to a run that may go on with its conversation.
            let is_precious =
                all.iter().any(|it| it.is_precious && matches!(it.place, Place::Worktree(_)));
            all.push(Leftover { place, bytes, what, is_precious });
        }
        let mut owners = worktree::all_ids(git);
        owners.push(crate::verify::trial::pin_name(git));
        for (name, _) in references(git, PINS)? {
            if !owners.iter().any(|id| name.strip_prefix(PINS) == Some(id)) {
                all.push(reference(
                    git,
                    name,
                    "unfinished work of a checkout that is gone, or of a trial".into(),
                    true,
                )?);
            }
        }
        for (name, subject) in references(git, SAVED)? {
            if !live.iter().any(|number| name.starts_with(&format!("{SAVED}{number}/"))) {
                let is_precious = !is_on_a_branch(git, &name)?;
                all.push(reference(git, name, subject, is_precious)?);
            }
        }
        Ok(Self { all, live, _locks: locks })
    }
}

impl Leftover {
    pub fn remove(&self, git: &Checkout) -> Result<()> {
        match &self.place {
            Place::Worktree(top) => worktree::remove(git, top),
            Place::Files(paths) => paths.iter().try_for_each(|path| files::remove_forcibly(path)),
            Place::Reference(name) => git.run(["update-ref", "-d", name]).map(drop),
        }
    }
}

fn of_store(found: &Found, newest: Option<u32>) -> Result<Vec<Leftover>> {
    let Found { git, store, run } = found;
    let state = run.as_ref().and_then(|run| run.state().ok());
    let can_go_on = state.is_some_and(|state| state.resumable() || state.awaits_a_person());
    let unfinished = run.as_ref().map(|run| run.number).filter(|_| can_go_on);
    // The managed files are in every worktree, and are no work.
    let backups = run.as_ref().map(|run| files_below(&run.backups(), Path::new("")));
    let main = git.clone().leaving_out(backups.unwrap_or_default());
    let mut all = Vec::new();
    for top in worktree::folders(git) {
        let is_edited = worktree::is_edited(&main, &top);
        let what = match unfinished {
            Some(number) => format!("a worktree of run {number}, which can be resumed"),
            None if is_edited => "a worktree with changes that are saved nowhere".into(),
            None => "a worktree".into(),
        };
        let is_precious = unfinished.is_some() || is_edited;
        all.push(Leftover { bytes: size(&top), place: Place::Worktree(top), what, is_precious });
    }
    for (name, _) in references(git, &format!("{PINS}{}", worktree::checkout_id(git)))? {
        let what = unfinished.map_or("what a run that has ended was working on".into(), |number| {
            format!("the work of run {number}, which can be resumed")
        });
        all.push(reference(git, name, what, unfinished.is_some())?);
    }
    for run in store.runs() {
        let number = run.number;
        let is_recent = [newest, unfinished].contains(&Some(number));
        let kinds = [
            (vec![run.turns(), run.activity()], format!("the logs of run {number}"), is_recent),
            (
                vec![run.displaced()],
                format!("your files that run {number} moved out of the way"),
                true,
            ),
        ];
        for (paths, what, is_precious) in kinds {
            if paths.iter().any(|path| path.exists()) {
                let bytes = paths.iter().map(|path| size(path)).sum();
                all.push(Leftover { place: Place::Files(paths), bytes, what, is_precious });
            }
        }
    }
    Ok(all)
}

fn files_below(top: &Path, path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(top.join(path)) else {
        return top.join(path).is_file().then(|| path.to_owned()).into_iter().collect();
    };
    entries.flatten().flat_map(|entry| files_below(top, &path.join(entry.file_name()))).collect()
}

/// Their names and subjects.
fn references(git: &Checkout, prefix: &str) -> Result<Vec<(String, String)>> {
    let listed = git.run(["for-each-ref", "--format=%(refname) %(subject)", prefix])?;
    let pairs = listed.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs.map(|(name, subject)| (name.to_owned(), subject.to_owned())).collect())
}

fn reference(git: &Checkout, name: String, what: String, is_precious: bool) -> Result<Leftover> {
    let bytes = git.run([
        "rev-list",
        "--disk-usage",
        "--objects",
        &name,
        "--not",
        "--branches",
        "--remotes",
    ])?;
    Ok(Leftover {
        bytes: bytes.parse().unwrap_or(0),
        place: Place::Reference(name),
        what,
        is_precious,
    })
}

/// Whether a branch has the saved commit, or has its parent and all that it changes.
fn is_on_a_branch(git: &Checkout, name: &str) -> Result<bool> {
    let Some(commit) = git.resolve(name)? else { return Ok(false) };
    let tips = |commit: &CommitId| {
        git.run([
            "for-each-ref",
            "--format=%(objectname)",
            "--contains",
            commit.as_str(),
            "refs/heads/",
            "refs/remotes/",
        ])
    };
    if !tips(&commit)?.is_empty() {
        return Ok(true);
    }
    let Some(parent) = git.resolve(&format!("{commit}^"))? else { return Ok(false) };
    // A stash keeps the index and the untracked files in further parents.
    if git.resolve(&format!("{commit}^2"))?.is_some() {
        return Ok(false);
    }
    let saved = git.tree_of(Some(&commit))?;
    let changed = git.changed_paths(&git.tree_of(Some(&parent))?, &saved)?;
    for tip in tips(&parent)?.lines().collect::<HashSet<_>>() {
        let tree = git.tree_of(Some(&CommitId::new(tip)))?;
        if git.changed_paths(&saved, &tree)?.is_disjoint(&changed) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// On the disk, without following links.
fn size(path: &Path) -> u64 {
    const BLOCK_BYTES: u64 = 512;
    let Ok(metadata) = path.symlink_metadata() else { return 0 };
    let entries = metadata.is_dir().then(|| fs::read_dir(path).ok()).flatten();
    let inside: u64 =
        entries.into_iter().flatten().flatten().map(|entry| size(&entry.path())).sum();
    metadata.blocks() * BLOCK_BYTES + inside
}
