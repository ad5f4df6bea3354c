//! Staging a long plan and log. Git would hash each twice and compress it whole for every commit,
//! which takes longer than all else in a story, so ralph writes these blobs itself.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha1::{Digest, Sha1};

use super::trees::{Difference, Entry, index_info};
use super::{Oid, Worktree, bytes, text};
use crate::error::{Context, Result};

/// Of all the files together. Below it, git is quicker than the processes that this takes.
const LONG_BYTES: u64 = 128 << 10;
const SHA1_DIGITS: usize = 40;
const HOW_TO_STORE: [&str; 4] = [
    "core.sharedrepository",
    "core.fsync",
    "core.fsyncobjectfiles",
    "extensions.compatobjectformat",
];

impl Worktree {
    /// Stages new versions of files that `tree` has. False, with nothing staged, if they are short
    /// or git might store them otherwise than as they are.
    pub(super) fn stage_long_files(&self, tree: &str, paths: &[PathBuf]) -> Result<bool> {
        let size = |path: &PathBuf| self.top.join(path).metadata().map_or(0, |it| it.len());
        let is_usual =
            tree.len() == SHA1_DIGITS && !HOW_TO_STORE.iter().any(|key| self.is_set(key));
        if paths.iter().map(size).sum::<u64>() < LONG_BYTES || !is_usual {
            return Ok(false);
        }
        let (are_filtered, stored) = std::thread::scope(|scope| {
            let asked = scope.spawn(|| self.are_filtered(paths));
            let stored: Result<Option<Vec<_>>> =
                paths.iter().map(|path| self.store_version(tree, path)).collect();
            (asked.join().unwrap(), stored)
        });
        let (false, Some(stored)) = (are_filtered?, stored?) else { return Ok(false) };
        *self.indexed.lock().unwrap() = None;
        let update = self.indexed_command(["update-index", "-z", "--index-info"]);
        text(&update.stdin(index_info(&stored))).map(|_| true)
    }

    fn are_filtered(&self, paths: &[PathBuf]) -> Result<bool> {
        let attributes = ["filter", "ident", "working-tree-encoding"];
        let ask = self.indexed_command(["check-attr", "-z"]).args(attributes).args(["--"]);
        let answer = bytes(&ask.args(paths))?;
        // A path, an attribute and its value in turn.
        let mut values = answer.split(|&byte| byte == 0).skip(2).step_by(3);
        Ok(values.any(|value| value != b"unspecified" && value != b"unset"))
    }

    fn store_version(&self, tree: &str, path: &Path) -> Result<Option<Difference>> {
        let file = self.top.join(path);
        let is_plain = file
            .symlink_metadata()
            .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o100 == 0);
        let old = self.entry(tree, path).filter(|old| is_plain && old.mode == "100644");
        // Git may be set to convert line ends.
        let contents = fs::read(&file).ok().filter(|it| memchr::memchr(b'\r', it).is_none());
        let (Some(old), Some(contents)) = (old, contents) else { return Ok(None) };
        let header = format!("blob {}\0", contents.len());
        let id: Oid =
            format!("{:x}", Sha1::new().chain_update(&header).chain_update(&contents).finalize());
        if id != old.id {
            let mut deflations = self.deflations.lock().unwrap();
            let deflation = deflations.entry(path.to_owned()).or_default();
            let stream = deflation.zlib(header.as_bytes(), &contents);
            let written = stream.and_then(|stream| self.write_loose(&id, &stream));
            written.context(|| format!("cannot store {} in git", path.display()))?;
        }
        let new = Some(Entry { id, ..old.clone() });
        Ok(Some(Difference { path: path.to_owned(), old: Some(old), new }))
    }

    fn write_loose(&self, id: &str, stream: &[u8]) -> io::Result<()> {
        let folder = self.objects.join(&id[..2]);
        fs::create_dir_all(&folder)?;
        // Git prunes what a crash leaves under this name.
        let partial = tempfile::Builder::new()
            .prefix("tmp_obj_")
            .permissions(Permissions::from_mode(0o444))
            .tempfile_in(&folder)?;
        partial.as_file().write_all(stream)?;
        partial.persist(folder.join(&id[2..]))?;
        Ok(())
    }
}
