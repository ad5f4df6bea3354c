//! Untracked files that are nobody's work, whatever happens to `.gitignore`: what was ignored when
//! the run began, such as `.env`, and the artifacts that the checks leave behind.
//!
//! They go into an excludes file that only snapshots use. It is the weakest of git's sources, so
//! `!NAME` in `.gitignore` still takes a file in.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use jiff::Timestamp;

use super::{Checkout, answer, attempt, bytes, fields, path_list};
use crate::error::Result;
use crate::files;
use crate::paths::Files;

/// This list outlives a run, or the next would refuse the artifacts as uncommitted work.
const ARTIFACTS: &str = "ralph-leavings";
/// The files that ralph's own output was sent to. It outlives a run too.
const LOGS: &str = "ralph-logs";
const FOUND_IGNORED: &str = "ralph-found-ignored";
/// The tracked files that the checks changed before any work.
const REWRITTEN: &str = "ralph-rewritten";
pub const EXCLUDES: &str = "ralph-excludes";

impl Checkout {
    /// Begins a run's list. Call it before the first snapshot.
    pub fn note_ignored(&self) -> Result<()> {
        let status = "--no-optional-locks status --porcelain -z --ignored=matching -unormal --ignore-submodules";
        let listed = bytes(&self.command(status.split(' ')))?;
        let ignored =
            listed.split(|&byte| byte == 0).filter_map(|entry| entry.strip_prefix(b"!! "));
        self.store(FOUND_IGNORED, ignored.flat_map(|name| fields(name, 0)).collect())?;
        for list in [ARTIFACTS, LOGS] {
            let mut paths = self.listed(list);
            paths.retain(|path| self.top.join(path).symlink_metadata().is_ok());
            self.store(list, paths)?;
        }
        self.write_excludes()
    }

    /// Keeps paths out of snapshots that are not ignored, and are no work either.
    pub fn exclude_artifacts(&self, paths: Vec<PathBuf>) -> Result<()> {
        self.store(ARTIFACTS, [self.listed(ARTIFACTS), paths].concat())?;
        self.write_excludes()
    }

    /// The same for ralph's own output, which never turns out to be work.
    pub fn exclude_logs(&self, paths: Vec<PathBuf>) -> Result<()> {
        self.store(LOGS, [self.listed(LOGS), paths].concat())?;
        self.write_excludes()
    }

    /// The artifacts that are text files written after `since`, each with the time of that.
    pub fn artifacts_written(&self, since: Timestamp) -> Vec<(PathBuf, Timestamp)> {
        const MAX_TEXT_BYTES: u64 = 1 << 20;
        let written = |path: PathBuf| {
            let file = self.top.join(&path);
            let found = file.symlink_metadata().ok()?;
            let time = Timestamp::new(found.mtime(), found.mtime_nsec() as i32);
            let time = time.ok().filter(|time| *time >= since)?;
            let is_small = found.is_file() && found.len() <= MAX_TEXT_BYTES;
            (is_small && !std::fs::read(file).ok()?.contains(&0)).then_some((path, time))
        };
        self.listed(ARTIFACTS).into_iter().filter_map(written).collect()
    }

    /// Lets snapshots see paths that turned out to be no artifacts.
    pub fn include_artifacts(&self, paths: &[PathBuf]) -> Result<()> {
        let mut artifacts = self.listed(ARTIFACTS);
        artifacts.retain(|path| !paths.contains(path));
        self.store(ARTIFACTS, artifacts)?;
        self.write_excludes()
    }

    pub fn note_rewritten(&self, paths: Vec<PathBuf>) -> Result<()> {
        self.store(REWRITTEN, paths)
    }

    pub fn rewritten(&self) -> Vec<PathBuf> {
        self.listed(REWRITTEN)
    }

    /// Where the uncommitted files that claims were rejected for are noted. The 1 is the format's version.
    pub fn rejections_file(&self) -> PathBuf {
        self.excludes.with_file_name("ralph-rejected-1")
    }

    /// What was ignored when the run began.
    pub fn found_ignored(&self) -> Vec<PathBuf> {
        self.listed(FOUND_IGNORED)
    }

    /// The files and folders that are nobody's work.
    pub fn kept_out(&self) -> Vec<PathBuf> {
        [FOUND_IGNORED, ARTIFACTS, LOGS].map(|list| self.listed(list)).concat()
    }

    /// Keeps patterns out of `git status` and of snapshots, without touching `.gitignore`.
    pub fn exclude(&self, patterns: &[String]) -> Result<()> {
        let path = self.common_directory.join("info/exclude");
        let mut contents = files::read_optional(&path)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&contents).into_owned();
        let missing = patterns.iter().filter(|&pattern| !text.lines().any(|line| line == pattern));
        let added: String = missing.map(|pattern| format!("{pattern}\n")).collect();
        if added.is_empty() {
            return Ok(());
        }
        contents.extend(if text.is_empty() || text.ends_with('\n') { "" } else { "\n" }.bytes());
        contents.extend(added.bytes());
        files::write_atomically(&path, &contents)
    }

    /// What was ignored when the run began, and is not any more.
    pub fn no_longer_ignored(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.listed(FOUND_IGNORED);
        paths.retain(|path| self.top.join(path).exists());
        self.not_ignored(paths, &["--no-index"])
    }

    /// Those of `paths` that belong in a commit: inside the checkout, and tracked or not ignored.
    pub fn committable(&self, paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        self.not_ignored(paths, &[])
    }

    fn not_ignored(&self, mut paths: Vec<PathBuf>, options: &[&str]) -> Result<Vec<PathBuf>> {
        // With "./" in front, git takes no name for a pathspec's magic.
        let literal = |path: &PathBuf| Path::new(".").join(path);
        paths.retain(|path| path.is_relative());
        let ask = self.command(["check-ignore", "-z", "--stdin"]).args(options);
        let ignored = attempt(&ask.stdin(path_list(paths.iter().map(literal))))?.stdout;
        let ignored: HashSet<PathBuf> = fields(&ignored, 0).collect();
        paths.retain(|path| !ignored.contains(&literal(path)));
        Ok(paths)
    }

    /// The files that say what is no work, for a copy of the repository to agree with this one.
    pub fn exclusions(&self) -> Result<Files> {
        let read = |(name, path): (&str, PathBuf)| Ok((name.into(), files::read_optional(&path)?));
        self.exclusion_files().map(read).collect()
    }

    pub fn set_exclusions(&self, exclusions: &Files) -> Result<()> {
        for (name, path) in self.exclusion_files() {
            let wanted = exclusions.get(Path::new(name)).cloned().flatten().unwrap_or_default();
            if files::read_optional(&path)?.unwrap_or_default() != wanted {
                files::write_atomically(&path, &wanted)?;
            }
        }
        Ok(())
    }

    /// Takes what the opening checks wrote from the `exclusions` of the copy in which they ran.
    pub fn take_artifacts_from(&self, exclusions: &Files) -> Result<()> {
        for name in [ARTIFACTS, REWRITTEN] {
            let list = exclusions.get(Path::new(name)).cloned().flatten().unwrap_or_default();
            self.store(name, fields(&list, 0).collect())?;
        }
        self.write_excludes()
    }

    fn exclusion_files(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let own = [ARTIFACTS, FOUND_IGNORED, REWRITTEN, EXCLUDES];
        let own = own.map(|name| (name, self.excludes.with_file_name(name)));
        own.into_iter().chain([("exclude", self.common_directory.join("info/exclude"))])
    }

    fn listed(&self, name: &str) -> Vec<PathBuf> {
        let list = std::fs::read(self.excludes.with_file_name(name)).unwrap_or_default();
        fields(&list, 0).map(|path| path.components().collect()).collect()
    }

    fn store(&self, name: &str, paths: Vec<PathBuf>) -> Result<()> {
        files::write_atomically(&self.excludes.with_file_name(name), &path_list(paths))
    }

    /// The file takes the place of the user's own `core.excludesFile`, so it begins with that.
    fn write_excludes(&self) -> Result<()> {
        let usual = || Some(etcetera::choose_base_strategy().ok()?.config_dir().join("git/ignore"));
        let chosen = answer(&self.command(["config", "--path", "core.excludesFile"]))?;
        let users = chosen.map(|path| self.top.join(path)).or_else(usual);
        let mut patterns = users.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
        patterns.extend(b"\n__pycache__/\n");
        for path in self.kept_out() {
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
