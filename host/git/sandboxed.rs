//! A checkout that sandboxed commands write. Git runs outside, so it must run nothing of theirs:
//! no hook, no file monitor, and no setting of a repository that they made.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Checkout, attempt, bytes, path_list, text};
use crate::error::{Error, Result};
use crate::files;
use crate::process::{self, CancelToken, Captured, Spec};
use crate::sandbox::{self, Area, Sandbox, Settings, Warn};

/// In the common directory from a run with the sandbox until one without, so that `ralph resume`,
/// `ralph clean` and the like are as careful before they have read any configuration.
const MARK: &str = "ralph-sandboxed";

/// The folders in a worktree's git directory that its commands write.
pub const OWN_BUILD: &str = "ralph-build";
pub const OWN_VENV: &str = "ralph-venv";

impl Checkout {
    /// A sandbox for this checkout's project. Fails unless it works.
    pub fn try_sandbox(&self, settings: &Settings, warn: Warn) -> Result<Sandbox> {
        let sandbox = Sandbox::new(settings, &self.root, &self.common_directory, warn)?;
        if self.has_configured_hooks()? {
            return Err(Error::new("the sandbox cannot confine the hooks in git's configuration")
                .hint("move them from `hook.*` to the hooks folder, or pass --no-sandbox"));
        }
        sandbox.probe(&self.area()?).map(|()| sandbox)
    }

    /// With `settings`, the commands of this checkout and of its worktrees run in the sandbox.
    pub fn with_sandbox(mut self, settings: Option<&Settings>, warn: Warn) -> Result<Self> {
        if let Some(settings) = settings {
            sandbox::distrust(Some(&self.top));
            self.sandbox = Some(self.try_sandbox(settings, warn)?);
            files::write_atomically(&self.common_directory.join(MARK), b"")?;
        }
        Ok(self)
    }

    /// For a run without the sandbox, which gets the user's hooks as they are.
    pub fn trust_again(&self) -> Result<()> {
        sandbox::distrust(None);
        files::remove(&self.common_directory.join(MARK))
    }

    pub(super) fn distrust_if_marked(&self) {
        if !sandbox::is_distrusting() && self.common_directory.join(MARK).exists() {
            sandbox::distrust(Some(&self.top));
        }
    }

    pub fn sandbox_store(&self) -> Option<PathBuf> {
        sandbox::store_of(&self.common_directory)
    }

    /// Runs a command that may run the project's code, and may also write `folders`.
    pub fn capture(
        &self,
        spec: Spec,
        folders: &[PathBuf],
        cancel: &CancelToken,
        limit_bytes: usize,
    ) -> io::Result<Captured> {
        let spec = self.with_env(spec);
        let start = |spec: &Spec| process::capture(spec, cancel, limit_bytes);
        let Some(sandbox) = &self.sandbox else { return start(&spec) };
        let mut area = self.area().map_err(|error| io::Error::other(error.message))?;
        area.writable.extend_from_slice(folders);
        sandbox.run(&area, None, &spec, start).map(|ran| ran.value)
    }

    /// What a sandboxed command gets of this checkout.
    pub fn area(&self) -> Result<Area> {
        let users_top =
            self.common_directory.parent().filter(|_| self.common_directory.ends_with(".git"));
        let mut read_only =
            Vec::from_iter(users_top.filter(|top| *top != self.top).map(Path::to_owned));
        read_only.extend(self.git_paths()?);
        let journals = self.git_directories().into_iter().map(|folder| folder.join("ralph"));
        // Git LFS writes there even for `git status`, and a hidden folder is a throw-away one.
        let large_files = self.common_directory.join("lfs");
        Ok(Area {
            top: self.top.clone(),
            root: self.root.clone(),
            is_read_only: false,
            writable: [OWN_BUILD, OWN_VENV].map(|name| self.git_directory.join(name)).into(),
            read_only,
            hidden: journals.chain([large_files]).collect(),
            managed: self.left_out.iter().map(|path| self.top.join(path)).collect(),
        })
    }

    /// Where git finds its settings, for this checkout and for each submodule.
    fn git_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths =
            vec![self.top.join(".git"), self.common_directory.clone(), self.git_directory.clone()];
        for path in self.known_submodules()? {
            let folder = self.top.join(path);
            if folder.ancestors().any(Path::is_symlink) {
                continue;
            }
            let inner =
                folder.join(".git").exists().then(|| Checkout::open(&folder).ok()).flatten();
            match inner.filter(|inner| inner.top == folder) {
                Some(inner) => paths.extend(inner.git_paths()?),
                None => {
                    // Git would enter a repository that a command made there.
                    let _ = fs::create_dir_all(&folder);
                    paths.push(folder);
                }
            }
        }
        Ok(paths)
    }

    /// The submodules in HEAD or in git's index, which no sandboxed command can have added.
    pub(super) fn known_submodules(&self) -> Result<BTreeSet<PathBuf>> {
        let committed = attempt(&self.command(["ls-tree", "-r", "-d", "-z", "HEAD"]))?.stdout;
        let staged = bytes(&self.command(["ls-files", "--stage", "-z"]))?;
        Ok(repositories(&committed).chain(repositories(&staged)).collect())
    }

    /// Takes every other repository out of the snapshot, and returns them. Once one is in an index,
    /// `git add` runs `git status` there, with that repository's filters.
    pub(super) fn drop_unknown_repositories(&self) -> Result<Vec<PathBuf>> {
        if !sandbox::is_distrusting() {
            return Ok(Vec::new());
        }
        let listed = bytes(&self.command_on(&self.snapshot_index, ["ls-files", "--stage", "-z"]))?;
        let mut found: Vec<PathBuf> = repositories(&listed).collect();
        found.retain(|path| self.top.join(path).join(".git").exists());
        if !found.is_empty() {
            let known = self.known_submodules()?;
            found.retain(|path| !known.contains(path));
            let remove = ["update-index", "--force-remove", "-z", "--stdin"];
            text(&self.command_on(&self.snapshot_index, remove).stdin(path_list(&found)))?;
        }
        Ok(found)
    }
}

/// `git`, with nothing that runs a program of the checkout's.
pub(super) fn careful(git: Spec) -> Spec {
    if !sandbox::is_distrusting() {
        return git;
    }
    sandbox::outside(git).args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="])
}

/// The gitlinks in what `ls-tree -z` or `ls-files --stage -z` printed.
fn repositories(listed: &[u8]) -> impl Iterator<Item = PathBuf> {
    let links = listed.split(|&byte| byte == 0).filter(|entry| entry.starts_with(b"160000 "));
    let paths = links.filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1));
    paths.map(|path| OsStr::from_bytes(path).into())
}
