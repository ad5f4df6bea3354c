//! Reading a file as it grows, for a command that reports its errors only in a log.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(200);
/// So that a flood cannot hold up the command's own output or its limits.
const MAX_READ_BYTES: u64 = 1 << 20;

pub struct Follower<'a> {
    path: &'a Path,
    position: u64,
    pub due_at: Instant,
}

impl<'a> Follower<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, position: 0, due_at: Instant::now() + INTERVAL }
    }

    /// What was added since the last call. The file may come late, and may be truncated.
    pub fn read(&mut self) -> Vec<u8> {
        self.due_at = Instant::now() + INTERVAL;
        let mut added = Vec::new();
        // Opening a named pipe would never end, and a link may lead to what a sandbox hides.
        let Some(metadata) = self.path.symlink_metadata().ok().filter(|file| file.is_file()) else {
            return added;
        };
        if metadata.len() < self.position {
            self.position = 0;
        }
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let _ =
            File::options().read(true).custom_flags(flags).open(self.path).and_then(|mut file| {
                file.seek(SeekFrom::Start(self.position))?;
                file.take(MAX_READ_BYTES).read_to_end(&mut added)
            });
        self.position += added.len() as u64;
        added
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_read_once_though_the_file_comes_late_and_is_rotated() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let mut follower = Follower::new(&path);
        assert_eq!(follower.read(), b"");
        for (contents, added) in [("one", "one"), ("one two", " two"), ("one two", ""), ("3", "3")]
        {
            std::fs::write(&path, contents).unwrap();
            assert_eq!(follower.read(), added.as_bytes());
        }
    }
}
