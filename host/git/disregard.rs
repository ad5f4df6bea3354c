//! Untracked files that are nobody's work, whatever happens to `.gitignore`: what was ignored when
//! the run began, such as `.env`, and what the checks leave behind.
//!
//! They go into an excludes file that only snapshots use. It is the weakest of git's sources, so
//! `!NAME` in `.gitignore` still takes a file in.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::{Worktree, bytes};
use crate::error::Result;
use crate::files;

/// The leavings outlive a run, or the next would refuse them as uncommitted work.
const LEAVINGS: &str = "ralph-leavings";
const FOUND_IGNORED: &str = "ralph-found-ignored";
pub const EXCLUDES: &str = "ralph-excludes";

const OUTPUT_FOLDERS: &str = "_build build coverage dist htmlcov node_modules obj out target venv \
    .cache .gradle .next .nox .nyc_output .tox .turbo .venv";

impl Worktree {
    /// Begins a run's list. Call it before the first snapshot.
    pub fn note_ignored(&self) -> Result<()> {
        let status = [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "-z",
            "--ignored=matching",
            "-unormal",
            "--ignore-submodules",
        ];
        let listed = bytes(&self.command(status))?;
        let ignored =
            listed.split(|&byte| byte == 0).filter_map(|entry| entry.strip_prefix(b"!! "));
        self.store(FOUND_IGNORED, ignored.map(|name| OsStr::from_bytes(name).into()).collect())?;
        let mut leavings = self.listed(LEAVINGS);
        leavings.retain(|path| self.top.join(path).symlink_metadata().is_ok());
        self.store(LEAVINGS, leavings)?;
        self.write_excludes()
    }

    /// Adds paths that are not ignored and are no work either.
    pub fn disregard(&self, leavings: Vec<PathBuf>) -> Result<()> {
        self.store(LEAVINGS, [self.listed(LEAVINGS), leavings].concat())?;
        self.write_excludes()
    }

    /// What was ignored when the run began, and is not any more.
    pub fn no_longer_ignored(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.listed(FOUND_IGNORED);
        paths.retain(|path| self.top.join(path).exists());
        self.committable(paths)
    }

    /// What to disregard for a file that the checks added to `tree`: its folder only if that is new
    /// and plainly holds output, since in any other an agent may put its work.
    pub fn output_around(&self, tree: &str, path: &Path) -> PathBuf {
        let holds_output = |folder: &&Path| {
            let name = folder.file_name().unwrap_or_default();
            OUTPUT_FOLDERS.split_whitespace().any(|known| name == known)
                || self.top.join(folder).join("CACHEDIR.TAG").exists()
        };
        let new = path.ancestors().take_while(|it| !self.has(tree, it));
        new.filter(|it| !it.as_os_str().is_empty())
            .filter(holds_output)
            .last()
            .unwrap_or(path)
            .into()
    }

    fn listed(&self, name: &str) -> Vec<PathBuf> {
        let list = std::fs::read(self.excludes.with_file_name(name)).unwrap_or_default();
        let names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        names.map(|name| Path::new(OsStr::from_bytes(name)).components().collect()).collect()
    }

    fn store(&self, name: &str, paths: Vec<PathBuf>) -> Result<()> {
        let names: Vec<&[u8]> = paths.iter().map(|path| path.as_os_str().as_bytes()).collect();
        files::write_atomically(&self.excludes.with_file_name(name), &names.join(&0))
    }

    fn write_excludes(&self) -> Result<()> {
        let usual = || Some(etcetera::choose_base_strategy().ok()?.config_dir().join("git/ignore"));
        let chosen =
            self.run(["config", "--path", "core.excludesFile"]).ok().map(|it| self.top.join(it));
        let mut patterns =
            chosen.or_else(usual).and_then(|it| std::fs::read(it).ok()).unwrap_or_default();
        patterns.extend(b"\n__pycache__/\n");
        for path in [self.listed(FOUND_IGNORED), self.listed(LEAVINGS)].concat() {
            patterns.push(b'/');
            for &byte in path.as_os_str().as_bytes() {
                match byte {
                    b'\n' | b'\r' => patterns.push(b'?'),
                    b'*' | b'?' | b'[' | b'\\' | b' ' => patterns.extend([b'\\', byte]),
                    _ => patterns.push(byte),
                }
            }
            patterns.push(b'\n');
        }
        files::write_atomically(&self.excludes, &patterns)
    }
}
