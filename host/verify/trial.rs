//! Runs a command on another version of the project, in the very folder where the checks ran: a
//! second checkout would lack the ignored files, and an editable install would not look there.
//!
//! The files are swapped and put back. A note in the git directory says how, in case ralph dies.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Surroundings;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::git::{Change, Checkout, EntryKind};
use crate::record::{Event, TreeId};

const HELPER_FLAG: &str = "--restore-after-trial";
pub const EDITED: &str = "what was edited while a trial had other versions of those files in place";

/// The files of a trial.
pub struct Version {
    pub current: TreeId,
    /// From `current`.
    pub changes: Vec<Change>,
    /// Written on top, and never stored in git, where an agent could find them.
    pub writes: Vec<(PathBuf, Vec<u8>)>,
}

/// What someone changed in the files of a trial, and would otherwise lose.
pub enum Edit<'a> {
    /// To be saved.
    Tree(&'a TreeId),
    /// A message that says where a file is about to go.
    Moved(String),
}

#[derive(Serialize, Deserialize)]
struct Note {
    version: u32,
    work: TreeId,
    trial: TreeId,
    /// Each with the digest of what was written.
    written: Vec<(PathBuf, String)>,
}

pub fn run<T>(
    git: &Checkout,
    version: &Version,
    surroundings: &dyn Surroundings,
    command: impl FnOnce() -> T,
) -> Result<T> {
    let lock = lock_file(git)?;
    lock.lock().context(|| "cannot wait for another trial")?;
    let is_swappable = |change: &&Change| {
        let is_submodule = [&change.old, &change.new]
            .into_iter()
            .flatten()
            .any(|side| side.kind() == EntryKind::Submodule);
        // No tree has an ignored file, so nothing could bring it back.
        let hides_ignored =
            change.old.is_none() && git.top.join(&change.path).symlink_metadata().is_ok();
        !is_submodule && !hides_ignored
    };
    let changes: Vec<Change> = version.changes.iter().filter(is_swappable).cloned().collect();
    let paths: Vec<&Path> = changes.iter().map(|change| &*change.path).collect();

    let folder = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
    let swapper = git.clone().with_index(folder.path().join("index"));
    swapper.set_snapshot(&version.current)?;
    let work = swapper.snapshot_paths(&paths)?;
    let written =
        version.writes.iter().map(|(path, bytes)| (path.clone(), files::sha256(bytes))).collect();
    let note = Note { version: 1, trial: git.apply(&work, &changes)?, work, written };
    git.pin(&pin_name(git), &[&note.work, &note.trial])?;
    copy_originals(git, &paths)?;
    files::write_atomically(
        &note_path(git),
        &serde_json::to_vec(&note).context(|| "cannot note a trial")?,
    )?;

    let all: Vec<&Path> =
        paths.iter().copied().chain(note.written.iter().map(|(path, _)| &**path)).collect();
    let ran = with_new_times(git, &all, || {
        swapper.check_out(&note.work, &note.trial)?;
        version
            .writes
            .iter()
            .try_for_each(|(path, bytes)| files::write_atomically(&git.top.join(path), bytes))
    })
    .map(|()| command());
    let keep = |edit: Edit| match edit {
        Edit::Tree(tree) => surroundings.save(tree, EDITED),
        Edit::Moved(message) => {
            surroundings.report(Event::warning(None, message));
            Ok(())
        }
    };
    put_back(git, &note, false, &keep)?;
    ran
}

/// Ends a trial that ralph died in. An edit to a swapped file stays, or if it conflicts with the
/// work, goes to `keep`.
pub fn restore(git: &Checkout, keep: &dyn Fn(Edit) -> Result<()>) -> Result<()> {
    if !note_path(git).exists() {
        return Ok(());
    }
    let lock = lock_file(git)?;
    if lock.try_lock().is_ok()
        && let Some(note) = files::read_optional(&note_path(git))?
    {
        let unreadable = || format!("cannot read {}", note_path(git).display());
        put_back(git, &serde_json::from_slice(&note).context(unreadable)?, true, keep)?;
    }
    Ok(())
}

/// With these, this program calls `restore`. A supervisor does that if ralph dies.
pub fn restoring_arguments(git: &Checkout) -> Vec<OsString> {
    vec![HELPER_FLAG.into(), git.root.clone().into()]
}

/// If this process was started with `restoring_arguments`, does that and never returns.
pub fn serve_if_helper() {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if let [flag, root] = &arguments[..]
        && flag == HELPER_FLAG
    {
        // Nobody would hear where an edit was saved, so that is left to the next run.
        let restored = Checkout::open(root.as_ref())
            .and_then(|git| restore(&git, &|_| Err(Error::new(EDITED))));
        std::process::exit(restored.is_err().into());
    }
}

fn put_back(
    git: &Checkout,
    note: &Note,
    keeps_edits: bool,
    keep: &dyn Fn(Edit) -> Result<()>,
) -> Result<()> {
    let changes = git.all_changes(&note.trial, &note.work)?;
    let paths: Vec<&Path> = changes.iter().map(|change| &*change.path).collect();
    with_new_times(git, &paths, || {
        for (path, digest) in &note.written {
            if paths.contains(&&**path) {
                move_if_edited(git, path, digest, keep)?;
            }
            files::remove(&git.top.join(path))?;
            // Only folders that are empty now go.
            let folders = path.ancestors().skip(1).filter(|folder| *folder != git.prefix);
            folders
                .take_while(|folder| fs::remove_dir(git.top.join(folder)).is_ok())
                .for_each(drop);
        }
        let folder = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        let swapper = git.clone().with_index(folder.path().join("index"));
        swapper.set_snapshot(&note.trial)?;
        let found = swapper.snapshot_paths(&paths)?;
        let unlike_work = git.changed_paths(&note.work, &found)?;
        let mut wanted = note.work.clone();
        if git.changes(&note.trial, &found)?.iter().any(|change| unlike_work.contains(&change.path))
        {
            if keeps_edits && let Some(both) = git.merge_cleanly(&note.trial, &note.work, &found)? {
                wanted = both;
            } else {
                keep(Edit::Tree(&found))?;
            }
        }
        swapper.check_out(&found, &wanted)?;
        let edited = git.changed_paths(&note.work, &wanted)?;
        for path in unlike_work.difference(&edited) {
            if originals(git).join(path).is_file() {
                files::copy(&originals(git).join(path), &git.top.join(path))?;
            }
        }
        Ok(())
    })?;
    files::remove(&note_path(git))?;
    files::remove(&originals(git))?;
    git.unpin(&pin_name(git))
}

/// A tree lacks what a clean filter strips from a file, such as a notebook's outputs.
fn copy_originals(git: &Checkout, paths: &[&Path]) -> Result<()> {
    files::remove(&originals(git))?;
    for path in paths {
        if git.top.join(path).symlink_metadata().is_ok_and(|found| found.is_file()) {
            files::copy(&git.top.join(path), &originals(git).join(path))?;
        }
    }
    Ok(())
}

fn originals(git: &Checkout) -> PathBuf {
    git.git_directory.join("ralph-trial-originals")
}

/// Such a file may hold hidden tests, so no ref may keep it.
fn move_if_edited(
    git: &Checkout,
    path: &Path,
    digest: &str,
    keep: &dyn Fn(Edit) -> Result<()>,
) -> Result<()> {
    let Ok(found) = fs::read(git.top.join(path)) else { return Ok(()) };
    let found_digest = files::sha256(&found);
    if found_digest == digest {
        return Ok(());
    }
    let copy = git.git_directory.join("ralph-edited").join(&found_digest[..8]).join(path);
    keep(Edit::Moved(format!("{} keeps {EDITED}", copy.display())))?;
    files::write_atomically(&copy, &found)
}

/// During a trial, the work may be in no file and no commit.
pub fn pin_name(git: &Checkout) -> String {
    let id = files::sha256(git.git_directory.as_os_str().as_encoded_bytes());
    format!("trial-{}", &id[..16])
}

/// Python takes a file for unchanged if it has the same size and was written in the same second.
fn with_new_times(
    git: &Checkout,
    paths: &[&Path],
    rewrite: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let modified = |path: &Path| {
        let file = git.top.join(path).symlink_metadata().ok().filter(|found| found.is_file())?;
        file.modified().ok()
    };
    let before: Vec<Option<SystemTime>> = paths.iter().map(|path| modified(path)).collect();
    rewrite()?;
    for (path, before) in paths.iter().zip(before) {
        let earliest = before.map(|time| time + Duration::from_secs(1));
        if let Some((earliest, now)) = earliest.zip(modified(path))
            && now < earliest
        {
            let touched =
                File::open(git.top.join(path)).and_then(|file| file.set_modified(earliest));
            touched.context(|| format!("cannot set the time of {}", path.display()))?;
        }
    }
    Ok(())
}

fn note_path(git: &Checkout) -> PathBuf {
    git.git_directory.join("ralph-trial.json")
}

/// Locked for as long as a trial runs, which tells a live one from one that was cut off.
fn lock_file(git: &Checkout) -> Result<File> {
    let path = git.git_directory.join("ralph-trial-lock");
    File::create(&path).context(|| format!("cannot open {}", path.display()))
}
