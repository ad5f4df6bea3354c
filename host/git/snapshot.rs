//! The files of a checkout as a tree, and back, by way of ralph's own index.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Oid, Worktree, attempt, failure, text};
use crate::error::{Context, Result};
use crate::files;
use crate::process::Spec;

impl Worktree {
    /// Keeps snapshots in another index, out of the way of a run in this checkout.
    pub fn with_index(self, index: PathBuf) -> Self {
        Self { index, ..self }
    }

    pub(super) fn indexed_command<S: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = S>,
    ) -> Spec {
        self.command(args).env("GIT_INDEX_FILE", &self.index)
    }

    /// Starts ralph's index from git's, which knows the unchanged files and the user's own flags.
    pub fn adopt_index(&self) -> Result<()> {
        files::remove(&self.index)?;
        self.reuse_index()
    }

    /// Goes on with the index that an earlier run left.
    pub fn reuse_index(&self) -> Result<()> {
        *self.indexed.lock().unwrap() = None;
        files::remove(&self.index.with_extension("lock"))?;
        let theirs = self.git_directory.join("index");
        if self.index.exists() || !theirs.exists() {
            return Ok(());
        }
        duplicate(&theirs, &self.index).context(|| "cannot copy git's index")
    }

    /// Makes git's index equal to ralph's.
    pub fn publish_index(&self) -> Result<()> {
        self.clear_stale_lock("index.lock")?;
        let lock = self.git_directory.join("index.lock");
        duplicate(&self.index, &lock)
            .and_then(|()| fs::rename(&lock, self.git_directory.join("index")))
            .context(|| "cannot update git's index")?;
        // Renaming one link of a file over another leaves both.
        files::remove(&lock)
    }

    /// The tree of all files that are not ignored, and of the ignored ones that `base` tracks.
    pub fn snapshot(&self, base: &str) -> Result<Oid> {
        if self.indexed.lock().unwrap().as_deref() != Some(base) {
            text(&self.indexed_command(["read-tree", "--reset", base]))?;
            *self.indexed.lock().unwrap() = Some(base.to_owned());
        }
        self.stage()?;
        self.staged_tree()
    }

    /// Brings the index up to date with the files, and returns the paths that had changed.
    pub fn stage(&self) -> Result<Vec<PathBuf>> {
        let add = self.indexed_command(["add", "--all", "--verbose", "--ignore-errors"]);
        let add = add.env("LC_ALL", "C");
        let before = self.indexed.lock().unwrap().take();
        let output = attempt(&add)?;
        if !output.ending.success() && !only_empty_repositories(&output.stderr) {
            return Err(failure(&add, &output));
        }
        let lines = output.stdout.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let paths: Vec<PathBuf> =
            lines.map(|line| OsStr::from_bytes(quoted(line)).into()).collect();
        *self.indexed.lock().unwrap() = before.filter(|_| paths.is_empty());
        Ok(paths)
    }

    pub fn staged_tree(&self) -> Result<Oid> {
        let mut indexed = self.indexed.lock().unwrap();
        match &*indexed {
            Some(tree) => Ok(tree.clone()),
            None => Ok(indexed.insert(text(&self.indexed_command(["write-tree"]))?).clone()),
        }
    }

    /// Makes the files those of `tree`. What the last snapshot held and `tree` lacks is removed,
    /// so save that snapshot first.
    pub fn check_out(&self, tree: &str) -> Result<()> {
        *self.indexed.lock().unwrap() = None;
        text(&self.indexed_command(["read-tree", "--reset", "-u", tree]))?;
        *self.indexed.lock().unwrap() = Some(tree.to_owned());
        Ok(())
    }
}

/// The path in a line such as `add 'src/a.rs'`.
fn quoted(line: &[u8]) -> &[u8] {
    let path = line.strip_prefix(b"add '").or(line.strip_prefix(b"remove '")).unwrap_or(line);
    path.strip_suffix(b"'").unwrap_or(path)
}

/// Git cannot record a nested repository that has no commit. That is no reason to stop.
fn only_empty_repositories(stderr: &[u8]) -> bool {
    let stderr = String::from_utf8_lossy(stderr);
    let is_error = |line: &&str| line.starts_with("error:") || line.starts_with("fatal:");
    let about_one =
        |line: &str| line.ends_with("does not have a commit checked out") || line.ends_with("/'");
    let mut errors = stderr.lines().filter(is_error).peekable();
    errors.peek().is_some() && errors.all(about_one)
}

/// Git replaces an index and never edits it, so a link will do. The time must be kept: git uses
/// it to tell which files may have changed in the same instant.
fn duplicate(from: &Path, to: &Path) -> io::Result<()> {
    fs::hard_link(from, to).or_else(|_| {
        let mut copy = File::create_new(to)?;
        io::copy(&mut File::open(from)?, &mut copy)?;
        copy.set_modified(fs::metadata(from)?.modified()?)
    })
}
