//! The files that record one turn.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::process::Excerpt;

/// A log keeps this much of its start and as much of its end, with a note in between.
const KEPT_AT_EACH_END: usize = 1 << 20;

/// A file for the user alone. Its start is written as it comes, and the rest by `close`.
pub struct Log {
    path: PathBuf,
    file: File,
    head_room: usize,
    tail: Excerpt,
}

impl Log {
    pub fn create(folder: &Path, name: &str) -> Result<Self> {
        let path = folder.join(name);
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
        let file = file.context(|| format!("cannot create {}", path.display()))?;
        Ok(Self {
            path,
            file,
            head_room: KEPT_AT_EACH_END,
            tail: Excerpt::new(0, KEPT_AT_EACH_END),
        })
    }

    pub fn write_whole(folder: &Path, name: &str, text: &str) -> Result<()> {
        let mut log = Self::create(folder, name)?;
        log.push(text.as_bytes())?;
        log.close()
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_room));
        self.head_room -= head.len();
        self.tail.push(rest);
        self.write(head)
    }

    pub fn close(mut self) -> Result<()> {
        let tail = self.tail.take('\n');
        self.write(&tail)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).context(|| format!("cannot write {}", self.path.display()))
    }
}
