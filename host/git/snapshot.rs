//! The files of a checkout as a tree, and back, by way of an index of ralph's own.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::index::copy_index;
use super::{Checkout, attempt, bytes, failure, fields, path_list, text};
use crate::error::Result;
use crate::files;
use crate::process::{Ending, Spec};
use crate::record::TreeId;

const ADD_PATHS: [&str; 6] = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
const NO_COMMIT: &str = "/' does not have a commit checked out";
const NOT_ABOUT_A_FILE: [&str; 5] = [
    "No space left",
    "Out of diskspace",
    "quota exceeded",
    "index file",
    "insufficient permission",
];

pub struct Snapshot {
    pub tree: TreeId,
    /// The nested repositories that git could not record, because they have no commit, and those
    /// that a sandboxed command may have made.
    pub empty_repositories: Vec<PathBuf>,
    /// The files that git would not add, each with its reason. The tree has them as they were.
    pub refused: Vec<(PathBuf, String)>,
}

impl Checkout {
    /// Keeps snapshots in another index, out of the way of a run in this checkout.
    pub fn with_index(self, snapshot_index: PathBuf) -> Self {
        Self { snapshot_index, ..self }
    }

    /// Makes snapshots blind to these paths, so that they never count as changed or conflict.
    pub fn leaving_out(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.left_out.extend(paths.into_iter().filter(|path| path.is_relative()));
        self.left_out.sort();
        self.left_out.dedup();
        self
    }

    pub fn is_left_out(&self, path: &Path) -> bool {
        self.left_out.binary_search_by(|known| known.as_path().cmp(path)).is_ok()
    }

    /// A command on another index than git's.
    pub(super) fn command_on<S: AsRef<OsStr>>(
        &self,
        index: &Path,
        args: impl IntoIterator<Item = S>,
    ) -> Spec {
        // Git would expire the shared half of a split index that only ours still needs.
        self.command(["-c", "core.splitIndex=false"]).args(args).env("GIT_INDEX_FILE", index)
    }

    pub(super) fn snapshot_command<S: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = S>,
    ) -> Spec {
        self.command_on(&self.snapshot_index, args)
    }

    /// Starts ralph's index from git's, which knows the unchanged files and the user's own flags.
    pub fn reset_snapshot_index(&self) -> Result<()> {
        files::remove(&self.snapshot_index)?;
        self.reuse_snapshot_index()
    }

    /// Goes on with the index that an earlier run left.
    pub fn reuse_snapshot_index(&self) -> Result<()> {
        files::remove(&self.snapshot_index.with_extension("lock"))?;
        if self.snapshot_index.exists() {
            return Ok(());
        }
        copy_index(&self.git_directory.join("index"), &self.snapshot_index)
    }

    /// The tree of all files that are not ignored, and of the ignored ones that `known` has.
    pub fn snapshot(&self, known: &TreeId) -> Result<TreeId> {
        self.full_snapshot(known).map(|snapshot| snapshot.tree)
    }

    pub fn full_snapshot(&self, known: &TreeId) -> Result<Snapshot> {
        self.set_snapshot(known)?;
        let add = self.add_all();
        let output = attempt(&add)?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let mut refused = Vec::new();
        if !output.ending.success() && !only_empty_repositories(&errors) {
            if matches!(output.ending, Ending::Exited(_))
                && !NOT_ABOUT_A_FILE.iter().any(|part| errors.contains(part))
            {
                let changed = bytes(&self.snapshot_command(["diff-files", "--name-only", "-z"]))?;
                let changed = fields(&changed, 0).filter(|path| !self.is_left_out(path));
                let paths: Vec<PathBuf> = changed.chain(self.not_in_snapshot()?).collect();
                self.add_accepted(&paths, &mut refused)?;
            }
            if refused.is_empty() {
                return Err(failure(&add, &output));
            }
        }
        let named =
            |line: &str| Some(line.strip_prefix("error: '")?.strip_suffix(NO_COMMIT)?.into());
        let empty_repositories =
            errors.lines().filter_map(named).chain(self.drop_unknown_repositories()?).collect();
        Ok(Snapshot { tree: self.last_snapshot()?, empty_repositories, refused })
    }

    /// Git stops at the first file that it refuses, so halving finds those.
    fn add_accepted(&self, paths: &[PathBuf], refused: &mut Vec<(PathBuf, String)>) -> Result<()> {
        let add = self.snapshot_command(ADD_PATHS).stdin(path_list(paths)).env("LC_ALL", "C");
        let output = attempt(&add)?;
        // For a name that it never takes, such as `.GIT`, git only says so and succeeds.
        let is_added = output.ending.success()
            && !String::from_utf8_lossy(&output.stderr).contains("Ignoring path");
        match (if is_added { Ok(()) } else { Err(failure(&add, &output)) }, paths) {
            (Ok(()), _) => {}
            (Err(error), []) => return Err(error),
            (Err(error), [path]) => refused.push((path.clone(), error.message)),
            (Err(_), _) => {
                let (first, second) = paths.split_at(paths.len() / 2);
                self.add_accepted(first, refused)?;
                self.add_accepted(second, refused)?;
            }
        }
        Ok(())
    }

    /// The files that are neither in the last snapshot nor ignored.
    pub fn not_in_snapshot(&self) -> Result<Vec<PathBuf>> {
        let list = ["ls-files", "-z", "--others", "--exclude-standard"];
        let listed = bytes(&self.snapshot_command(self.excludes_option()).args(list))?;
        let is_seen = |path: &PathBuf| !path.ancestors().any(|part| self.is_left_out(part));
        Ok(fields(&listed, 0).filter(is_seen).collect())
    }

    /// The files in `folder` that the last snapshot lacks, ignored or not.
    pub fn unseen_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let list = ["--literal-pathspecs", "ls-files", "-z", "--others", "--"];
        Ok(fields(&bytes(&self.snapshot_command(list).args([folder]))?, 0).collect())
    }

    /// Takes `tree` for the last snapshot, without looking at the files.
    pub fn set_snapshot(&self, tree: &TreeId) -> Result<()> {
        let read = ["read-tree", "--reset", "--no-recurse-submodules", tree.as_str()];
        text(&self.snapshot_command(read)).map(drop)
    }

    /// The files as ralph last saw or wrote them.
    pub fn last_snapshot(&self) -> Result<TreeId> {
        text(&self.snapshot_command(["write-tree", "--missing-ok"])).map(TreeId::new)
    }

    /// The last snapshot, after a new look at just these files.
    pub fn snapshot_paths(&self, paths: &[&Path]) -> Result<TreeId> {
        text(&self.snapshot_command(ADD_PATHS).stdin(path_list(paths)))?;
        self.last_snapshot()
    }

    fn add_all(&self) -> Spec {
        // Each pattern is tried on every file, so there is one for a folder only where there is one.
        let folders = self.left_out.iter().filter(|path| self.top.join(path).is_dir());
        self.snapshot_command(self.excludes_option())
            .args(["add", "--all", "--ignore-errors"])
            // Without this, git refuses a new file outside the chosen folders.
            .args(self.is_sparse.then_some("--sparse"))
            .args(folders.map(|path| exclusion(path, "/*")))
            .args(self.left_out.iter().map(|path| exclusion(path, "")))
            .env("LC_ALL", "C")
    }

    pub(super) fn excludes_option(&self) -> Vec<OsString> {
        let mut setting = OsString::from("core.excludesFile=");
        setting.push(&self.excludes);
        if self.excludes.exists() { vec!["-c".into(), setting] } else { Vec::new() }
    }

    /// Takes the files from the last snapshot, `from`, to `to`. Those left out stay as they are, and
    /// so do submodules. Git overwrites an ignored file that is in the way: see `Workspace::restore`.
    pub fn check_out(&self, from: &TreeId, to: &TreeId) -> Result<()> {
        let mut left_out = self.all_changes(to, from)?;
        left_out.retain(|change| self.is_left_out(&change.path));
        let to = self.apply(to, &left_out)?;
        // Work outside the folders of a sparse checkout would otherwise look deleted.
        let read = ["read-tree", "-m", "-u", "--no-sparse-checkout", "--no-recurse-submodules"];
        text(&self.snapshot_command(read).args([from, &to])).map(drop)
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
fn only_empty_repositories(stderr: &str) -> bool {
    let is_error = |line: &&str| line.starts_with("error:") || line.starts_with("fatal:");
    let about_one = |line: &str| line.ends_with(NO_COMMIT) || line.ends_with("/'");
    let mut errors = stderr.lines().filter(is_error).peekable();
    errors.peek().is_some() && errors.all(about_one)
}
