//! The files of a checkout as a tree, and back, by way of ralph's own index.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::{Oid, Worktree, attempt, failure, text};
use crate::error::{Context, Result};
use crate::files;
use crate::process::Spec;

const NO_COMMIT: &str = "/' does not have a commit checked out";

impl Worktree {
    /// Keeps snapshots in another index, out of the way of a run in this checkout.
    pub fn with_index(self, index: PathBuf) -> Self {
        Self { index, ..self }
    }

    /// Makes snapshots blind to these paths, so that they never count as changed or conflict.
    pub fn leaving_out(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.left_out.extend(paths.into_iter().filter(|path| path.is_relative()));
        self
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

    /// As `snapshot`, and quicker where the files are likely to be `tree` still: no index is written.
    pub fn snapshot_again(&self, tree: &str) -> Result<Oid> {
        if self.indexed.lock().unwrap().as_deref() == Some(tree)
            && let said = attempt(&self.add_all().args(["--dry-run"]))?
            && said.ending.success()
            && said.stdout.is_empty()
        {
            return Ok(tree.to_owned());
        }
        self.snapshot(tree)
    }

    fn add_all(&self) -> Spec {
        let mut excludes = OsString::from("core.excludesFile=");
        excludes.push(&self.excludes);
        let options =
            self.excludes.exists().then_some(["-c".into(), excludes]).into_iter().flatten();
        let add =
            self.indexed_command(options).args(["add", "--all", "--verbose", "--ignore-errors"]);
        // Without this, git refuses a new file outside the chosen folders.
        let add = add.args(self.is_set("core.sparsecheckout").then_some("--sparse"));
        // Each pattern is tried on every file, so there is one for a folder only where there is one.
        let folders = self.left_out.iter().filter(|path| self.top.join(path).is_dir());
        let add = add.args(folders.map(|path| exclusion(path, "/*")));
        add.args(self.left_out.iter().map(|path| exclusion(path, ""))).env("LC_ALL", "C")
    }

    fn stage(&self) -> Result<()> {
        let add = self.add_all();
        let before = self.indexed.lock().unwrap().take();
        let output = attempt(&add)?;
        if !output.ending.success() && !only_empty_repositories(&output.stderr) {
            return Err(failure(&add, &output));
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        let named =
            |line: &str| Some(line.strip_prefix("error: '")?.strip_suffix(NO_COMMIT)?.into());
        *self.unrecorded.lock().unwrap() = errors.lines().filter_map(named).collect();
        // Git names each file that it adds or removes, so silence spares writing the tree.
        *self.indexed.lock().unwrap() = before.filter(|_| output.stdout.is_empty());
        Ok(())
    }

    pub fn unrecorded(&self) -> Vec<PathBuf> {
        self.unrecorded.lock().unwrap().clone()
    }

    /// The folders of the last snapshot, `tree`, that have become repositories of their own since
    /// `base` and are no submodules. Git records none of their files.
    pub fn new_repositories(&self, base: &str, tree: &str) -> Result<Vec<PathBuf>> {
        let mut found = self.unrecorded();
        let added = self.changes(base, tree)?.into_iter().filter(|change| change.old.is_none());
        found.extend(
            added
                .filter(|it| it.new.as_ref().is_some_and(|new| new.mode == "160000"))
                .map(|it| it.path),
        );
        let modules = fs::read_to_string(self.top.join(".gitmodules")).unwrap_or_default();
        found.retain(|path| {
            !modules.lines().any(|line| line.ends_with(&format!("= {}", path.display())))
        });
        Ok(found)
    }

    /// Adds files that snapshots leave out to the last snapshot, for a commit.
    pub(super) fn stage_files(&self, paths: &[PathBuf]) -> Result<()> {
        if !paths.is_empty() {
            *self.indexed.lock().unwrap() = None;
            text(&self.indexed_command(["update-index", "--add", "--remove", "--"]).args(paths))?;
        }
        Ok(())
    }

    /// Those of `paths` that belong in a commit: inside the checkout, and tracked or not ignored.
    pub fn committable(&self, mut paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        paths.retain(|path| path.is_relative());
        let names = paths.iter().flat_map(|path| [b"./", path.as_os_str().as_bytes(), b"\0"]);
        let ask = self.command(["check-ignore", "-z", "--stdin"]);
        let ignored = attempt(&ask.stdin(names.collect::<Vec<_>>().concat()))?.stdout;
        let ignored = ignored.split(|&byte| byte == 0).filter_map(|name| name.strip_prefix(b"./"));
        let ignored: Vec<&Path> = ignored.map(|name| OsStr::from_bytes(name).as_ref()).collect();
        paths.retain(|path| !ignored.contains(&path.as_path()));
        Ok(paths)
    }

    pub(super) fn staged_tree(&self) -> Result<Oid> {
        let mut indexed = self.indexed.lock().unwrap();
        match &*indexed {
            Some(tree) => Ok(tree.clone()),
            None => Ok(indexed.insert(text(&self.indexed_command(["write-tree"]))?).clone()),
        }
    }

    /// Takes the files from the last snapshot to `tree`, without touching those left out.
    pub fn restore(&self, tree: &str) -> Result<()> {
        let current = self.staged_tree()?;
        let mut theirs = self.differences(tree, &current)?;
        theirs.retain(|difference| self.left_out.contains(&difference.path));
        self.read_tree(&["-m", &current], &self.apply(tree, &theirs)?)
    }

    /// Makes all files those of `tree`. What the last snapshot held and `tree` lacks is removed,
    /// so save that snapshot first.
    pub fn check_out(&self, tree: &str) -> Result<()> {
        self.read_tree(&["--reset"], tree)
    }

    fn read_tree(&self, how: &[&str], tree: &str) -> Result<()> {
        *self.indexed.lock().unwrap() = None;
        // Work outside the folders of a sparse checkout would otherwise look deleted.
        let read = self.indexed_command(["read-tree", "-u", "--no-sparse-checkout"]);
        text(&read.args(how).args([tree]))?;
        *self.indexed.lock().unwrap() = Some(tree.to_owned());
        Ok(())
    }
}

/// A pathspec that leaves out one path. It is escaped whole, because `git add` fails on a plain
/// one that names an ignored file.
fn exclusion(path: &Path, wildcard: &str) -> OsString {
    let mut pattern = b":(exclude)".to_vec();
    for &byte in path.as_os_str().as_bytes() {
        pattern.extend([b'\\', byte]);
    }
    pattern.extend(wildcard.bytes());
    OsString::from_vec(pattern)
}

/// Git cannot record a nested repository that has no commit. That is no reason to stop.
fn only_empty_repositories(stderr: &[u8]) -> bool {
    let stderr = String::from_utf8_lossy(stderr);
    let is_error = |line: &&str| line.starts_with("error:") || line.starts_with("fatal:");
    let about_one = |line: &str| line.ends_with(NO_COMMIT) || line.ends_with("/'");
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
