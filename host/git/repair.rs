//! What an ended process can leave behind in the git directory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::time::{Duration, Instant};

use super::{Head, Worktree};
use crate::error::Result;
use crate::files;

/// How long a lock may belong to a live process, such as an editor that runs `git status`.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

/// What git keeps while an operation waits to be finished, and that operation's name.
const UNFINISHED: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
];

impl Worktree {
    /// Removes the locks that would stop a commit on `head`. Returns their names.
    pub fn clear_stale_locks(&self, head: &Head) -> Result<Vec<String>> {
        let branch = head.branch.iter().map(|branch| format!("refs/heads/{branch}.lock"));
        let mut cleared = Vec::new();
        for name in ["index.lock".to_owned(), "HEAD.lock".to_owned()].into_iter().chain(branch) {
            if self.clear_stale_lock(&name)? {
                cleared.push(name);
            }
        }
        Ok(cleared)
    }

    pub(super) fn clear_stale_lock(&self, name: &str) -> Result<bool> {
        let shared = name.starts_with("refs/");
        let path = if shared { &self.common_directory } else { &self.git_directory }.join(name);
        let started = Instant::now();
        while path.exists() {
            if started.elapsed() > LOCK_PATIENCE {
                return files::remove(&path).map(|()| true);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(false)
    }

    pub fn unfinished_operation(&self) -> Option<&'static str> {
        let waiting = UNFINISHED.iter().find(|(path, _)| self.git_directory.join(path).exists());
        waiting.map(|&(_, operation)| operation)
    }

    /// Forgets any unfinished operation, and leaves the files and HEAD as they are.
    pub fn quit_operation(&self) -> Result<()> {
        let notes = ["MERGE_MSG", "MERGE_MODE", "REBASE_HEAD", "AUTO_MERGE"];
        let mut paths = UNFINISHED.iter().map(|&(path, _)| path).chain(notes);
        paths.try_for_each(|path| files::remove(&self.git_directory.join(path)))
    }

    /// A position in HEAD's reflog, for `was_reset_since`.
    pub fn reflog_position(&self) -> u64 {
        self.git_directory.join("logs/HEAD").metadata().map_or(0, |metadata| metadata.len())
    }

    /// Whether `git reset` or `git stash` ran, which leave no other trace.
    pub fn was_reset_since(&self, position: u64) -> bool {
        let mut newer = Vec::new();
        let read = File::open(self.git_directory.join("logs/HEAD")).and_then(|mut log| {
            log.seek(SeekFrom::Start(position))?;
            log.read_to_end(&mut newer)
        });
        read.is_ok() && memchr::memmem::find(&newer, b"\treset: ").is_some()
    }
}
