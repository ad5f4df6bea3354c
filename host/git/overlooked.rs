//! Tracked files whose changes git has been told not to see.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{Worktree, bytes, text};
use crate::error::Result;

/// Under this setting git flags every file that it touches, which would hide an agent's edits.
pub const NO_FLAGGING: [&str; 2] = ["-c", "core.ignoreStat=false"];

impl Worktree {
    /// Takes the flags off ralph's own files, and off those that git flagged of itself. Returns the
    /// others: the user chose those, perhaps to keep private edits out of commits.
    pub fn stop_overlooking(&self) -> Result<Vec<PathBuf>> {
        let listed = bytes(&self.command(["ls-files", "-v", "-z"]))?;
        let flagged = listed.split(|&byte| byte == 0).filter_map(|entry| match entry {
            [tag @ (b'S' | b'a'..=b'z'), b' ', name @ ..] => {
                Some((*tag, PathBuf::from(OsStr::from_bytes(name))))
            }
            _ => None,
        });
        let (freed, chosen): (Vec<_>, Vec<_>) =
            flagged.filter(|(_, path)| self.top.join(path).exists()).partition(|(tag, path)| {
                self.left_out.contains(path) || (*tag == b'h' && self.is_set("core.ignorestat"))
            });
        let names = freed.iter().flat_map(|(_, path)| [path.as_os_str().as_bytes(), b"\0"]);
        let names = names.collect::<Vec<_>>().concat();
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            if !names.is_empty() {
                text(&self.command(["update-index", flag, "-z", "--stdin"]).stdin(names.clone()))?;
            }
        }
        Ok(chosen.into_iter().map(|(_, path)| path).collect())
    }
}
