//! Git's own index, which the user shares with ralph.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::trees::{UPDATE_ENTRIES, index_info, raw_diff};
use super::{
    Change, Checkout, answer, attempt, bytes, command_as_configured, failure, fields, path_list,
    text,
};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::process::{Captured, Spec};
use crate::record::TreeId;

/// What ralph writes in `index.lock`, so that it knows its own after a crash.
const LOCK_MARK: &[u8] = b"locked by ralph\n";
const TRIES: u32 = 100;
const BETWEEN_TRIES: Duration = Duration::from_millis(100);

/// Keeps every other git command from changing the index, or committing, until it is dropped.
pub struct IndexLock<'a>(&'a Checkout);

impl Checkout {
    /// Makes the index hold `tree`. The files stay as they are.
    pub fn stage(&self, tree: &TreeId) -> Result<()> {
        let read = ["read-tree", "--reset", "--no-recurse-submodules", tree.as_str()];
        change_index(&self.command(read))
    }

    /// Makes all work show as not yet staged.
    pub fn unstage(&self) -> Result<()> {
        self.stage(&self.head_tree()?)
    }

    pub(super) fn stage_files(&self, paths: &[PathBuf]) -> Result<()> {
        let update = ["update-index", "--add", "--remove", "-z", "--stdin"];
        change_index(&self.command(update).stdin(path_list(paths)))
    }

    /// How the index differs from `tree`, apart from the files that snapshots leave out.
    pub fn staged_changes(&self, tree: &TreeId) -> Result<Vec<Change>> {
        let diff =
            self.command(["diff-index", "--cached", "--ita-invisible-in-index", "--diff-filter=u"]);
        let mut changes = raw_diff(diff, &[tree])?;
        changes.retain(|change| !self.is_left_out(&change.path));
        Ok(changes)
    }

    /// The staged versions that are in none of `trees`, and so may exist nowhere else.
    pub fn only_staged(&self, trees: &[&TreeId]) -> Result<Vec<Change>> {
        let mut only = self.staged_changes(trees[0])?;
        only.retain(|change| change.new.is_some());
        for tree in &trees[1..] {
            if !only.is_empty() {
                let differing: std::collections::HashSet<PathBuf> =
                    self.staged_changes(tree)?.into_iter().map(|change| change.path).collect();
                only.retain(|change| differing.contains(&change.path));
            }
        }
        Ok(only)
    }

    /// `None` if another git command has the lock.
    pub fn lock_index(&self) -> Result<Option<IndexLock<'_>>> {
        // Linked into place, so that the lock never exists without its mark.
        let mark = self.git_directory.join("ralph-index-lock");
        let locked = File::create(&mark)
            .and_then(|mut file| file.write_all(LOCK_MARK))
            .and_then(|()| link_or_copy(&mark, &self.git_directory.join("index.lock")));
        files::remove(&mark)?;
        match locked {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
            locked => locked.map(|()| Some(IndexLock(self))).context(|| "cannot lock git's index"),
        }
    }

    /// An editor's `git status` may have the lock for a moment.
    pub fn wait_for_index(&self) -> Result<IndexLock<'_>> {
        for _ in 0..TRIES {
            if let Some(lock) = self.lock_index()? {
                return Ok(lock);
            }
            std::thread::sleep(BETWEEN_TRIES);
        }
        let lock = self.git_directory.join("index.lock");
        Err(Error::new("a git command has locked the index")
            .hint(format!("let it finish, or if none is running, remove {}", lock.display())))
    }

    /// Removes the lock of a ralph that died while it held it.
    pub fn clear_own_index_lock(&self) -> Result<()> {
        let lock = self.git_directory.join("index.lock");
        if fs::read(&lock).is_ok_and(|found| found == LOCK_MARK) {
            files::remove(&lock)
        } else {
            Ok(())
        }
    }

    /// Takes `assume-unchanged` and `skip-worktree` off the files that snapshots leave out, and off
    /// those that git flagged by itself. Returns the other flagged files: the user chose those,
    /// perhaps to keep private edits out of commits.
    pub fn clear_index_flags(&self) -> Result<Vec<PathBuf>> {
        let ask = command_as_configured(&self.top).args(["config", "--bool", "core.ignoreStat"]);
        let git_flags_files = answer(&ask)?.is_some_and(|set| set == "true");
        let (cleared, chosen): (Vec<_>, Vec<_>) = self
            .flagged_files()?
            .into_iter()
            .partition(|(tag, path)| self.is_left_out(path) || (*tag == b'h' && git_flags_files));
        if !cleared.is_empty() {
            let paths = path_list(cleared.iter().map(|(_, path)| path));
            for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
                change_index(
                    &self.command(["update-index", flag, "-z", "--stdin"]).stdin(paths.clone()),
                )?;
            }
        }
        Ok(chosen.into_iter().map(|(_, path)| path).collect())
    }

    /// The files that exist and whose changes git is set to ignore, with their tags in `git ls-files -v`.
    fn flagged_files(&self) -> Result<Vec<(u8, PathBuf)>> {
        let listed = bytes(&self.command(["ls-files", "-v", "-z"]))?;
        let flagged = fields(&listed, 0).filter_map(|entry| match entry.as_os_str().as_bytes() {
            [tag @ (b'S' | b'a'..=b'z'), b' ', name @ ..] => {
                Some((*tag, PathBuf::from(std::ffi::OsStr::from_bytes(name))))
            }
            _ => None,
        });
        Ok(flagged.filter(|(_, path)| self.top.join(path).exists()).collect())
    }

    /// Lets snapshots see those of the changed files that are flagged in that way, until
    /// `reset_snapshot_index`. Returns whether there are any.
    pub fn reveal_flagged(&self, changes: &[Change]) -> Result<bool> {
        let mut flagged = self.flagged_files()?;
        flagged.retain(|(_, path)| changes.iter().any(|change| change.path == *path));
        if !flagged.is_empty() {
            self.reset_snapshot_index()?;
            let paths = path_list(flagged.iter().map(|(_, path)| path));
            for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
                let update = ["update-index", flag, "-z", "--stdin"];
                text(&self.command_on(&self.snapshot_index, update).stdin(paths.clone()))?;
            }
        }
        Ok(!flagged.is_empty())
    }
}

impl IndexLock<'_> {
    /// Stages the new side of each change. All else that is staged stays so, and so do flags.
    pub fn apply(&self, changes: &[Change]) -> Result<()> {
        let git = self.0;
        self.edit(|draft| {
            text(&git.command_on(draft, UPDATE_ENTRIES).stdin(index_info(changes)))?;
            for (tag, path) in git.flagged_files()? {
                if changes.iter().any(|change| change.path == path && change.new.is_some()) {
                    let flag = if tag == b'h' { "--assume-unchanged" } else { "--skip-worktree" };
                    text(&git.command_on(draft, ["update-index", flag, "--"]).args([path]))?;
                }
            }
            Ok(())
        })
    }

    /// Makes the index hold `tree`. The files stay as they are.
    pub fn reset(&self, tree: &TreeId) -> Result<()> {
        let read = ["read-tree", "--reset", "--no-recurse-submodules", tree.as_str()];
        self.edit(|draft| text(&self.0.command_on(draft, read)).map(drop))
    }

    /// Git will not write the locked index, so it works on a copy.
    fn edit(&self, change: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let index = self.0.git_directory.join("index");
        let draft = self.0.git_directory.join("ralph-index-draft");
        files::remove(&draft)?;
        files::remove(&draft.with_extension("lock"))?;
        copy_index(&index, &draft)?;
        change(&draft)?;
        fs::rename(&draft, &index).context(|| "cannot update git's index")?;
        // Renaming one link of a file over another leaves both.
        files::remove(&draft)
    }
}

impl Drop for IndexLock<'_> {
    fn drop(&mut self) {
        let _ = self.0.clear_own_index_lock();
    }
}

fn change_index(spec: &Spec) -> Result<()> {
    let output = when_unlocked(|| attempt(spec))?;
    if output.ending.success() { Ok(()) } else { Err(failure(spec, &output)) }
}

/// An editor's `git status` may take the index's lock at any moment, and soon gives it back.
pub(super) fn when_unlocked(run: impl Fn() -> Result<Captured>) -> Result<Captured> {
    for _ in 1..TRIES {
        let output = run()?;
        let is_fatal = output.ending == crate::process::Ending::Exited(128);
        // The rest of the message may be in any language.
        if !is_fatal || !String::from_utf8_lossy(&output.stderr).contains("index.lock") {
            return Ok(output);
        }
        std::thread::sleep(BETWEEN_TRIES);
    }
    run()
}

/// A repository with no index yet gets none.
pub(super) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    if from.exists() {
        link_or_copy(from, to).context(|| "cannot copy git's index")
    } else {
        Ok(())
    }
}

/// Git replaces an index and never edits it, so a link will do. The time must be kept: git uses
/// it to tell which files may have changed in the same instant.
fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::hard_link(from, to).or_else(|_| {
        let mut copy = File::create_new(to)?;
        io::copy(&mut File::open(from)?, &mut copy)?;
        copy.set_modified(fs::metadata(from)?.modified()?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_locked_index_is_waited_for_in_any_language() {
        let folder = tempfile::tempdir().unwrap();
        let said = "Schwerwiegend: Konnte '.git/index.lock' nicht erstellen: Die Datei existiert";
        let script = format!("test -e tried && exit; touch tried; echo \"{said}\" >&2; exit 128");
        change_index(&Spec::shell(&script, folder.path())).unwrap();
    }
}
