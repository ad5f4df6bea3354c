//! What an ended process can leave behind in the git directory.

use std::path::Path;
use std::time::{Duration, Instant};

use super::{Checkout, PINS, text};
use crate::error::Result;
use crate::record::Head;
use crate::{files, process};

/// How long a lock may belong to a program that has git built in, as many editors have.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

/// The refs that git has while an operation waits to be finished, and that operation's name.
const OPERATION_REFS: [(&str, &str); 3] =
    [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];
/// The same for folders, of which no git command tells.
const OPERATION_FOLDERS: [(&str, &str); 4] = [
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("rebase-merge", "rebase"),
    ("sequencer", "cherry-pick"),
];

/// With the reftable backend, this one lock covers all refs.
const REFTABLE_LOCK: &str = "reftable/tables.list.lock";

impl Checkout {
    /// Removes the locks that would stop a commit on `head`, unless a git is running that may own
    /// them. Returns their names.
    pub fn clear_stale_locks(&self, head: &Head) -> Result<Vec<String>> {
        let own = ["index.lock", "HEAD.lock", REFTABLE_LOCK]
            .map(|name| (&self.git_directory, name.to_owned()));
        let branch = head
            .branch
            .iter()
            .flat_map(|name| [format!("refs/heads/{name}.lock"), REFTABLE_LOCK.into()]);
        let branch = branch.map(|name| (&self.common_directory, name));
        let mut cleared = Vec::new();
        for (folder, name) in own.into_iter().chain(branch) {
            if stays(&folder.join(&name)) && !self.is_git_running() && folder.join(&name).exists() {
                files::remove(&folder.join(&name))?;
                cleared.push(name);
            }
        }
        Ok(cleared)
    }

    /// Removes the locks that would stop ralph from writing its own refs, and returns their names.
    /// All checkouts share those locks, so they stay if a git is running in any of them.
    pub fn clear_stale_shared_locks(&self) -> Result<Vec<String>> {
        let pins = std::fs::read_dir(self.common_directory.join(PINS)).into_iter().flatten();
        let pins = pins.flatten().map(|pin| format!("{PINS}{}", pin.file_name().display()));
        let mut stale = vec![REFTABLE_LOCK.to_owned(), "packed-refs.lock".to_owned()];
        stale.extend(pins.filter(|name| name.ends_with(".lock")));
        stale.retain(|name| stays(&self.common_directory.join(name)));
        if stale.is_empty() {
            return Ok(stale);
        }
        let checkouts = self.checkouts()?;
        let tops = checkouts.iter().map(|(top, _)| top.as_path());
        if process::is_git_running_in(&tops.chain([&*self.common_directory]).collect::<Vec<_>>()) {
            return Ok(Vec::new());
        }
        stale.iter().try_for_each(|name| files::remove(&self.common_directory.join(name)))?;
        Ok(stale)
    }

    /// Whether a running git has the index, as `git commit -a` has while its editor is open.
    pub fn is_index_in_use(&self) -> bool {
        stays(&self.git_directory.join("index.lock")) && self.is_git_running()
    }

    fn is_git_running(&self) -> bool {
        process::is_git_running_in(&[&self.top, &self.git_directory])
    }

    pub fn unfinished_operation(&self) -> Result<Option<&'static str>> {
        let is_there = |(name, _): &&(&str, &str)| self.git_directory.join(name).exists();
        if let Some((_, operation)) = OPERATION_FOLDERS.iter().find(is_there) {
            return Ok(Some(operation));
        }
        let names: String = OPERATION_REFS.iter().map(|(name, _)| format!("{name}\n")).collect();
        let kinds = text(&self.command(["cat-file", "--batch-check=%(objecttype)"]).stdin(names))?;
        Ok(kinds.lines().position(|kind| kind == "commit").map(|found| OPERATION_REFS[found].1))
    }

    /// Forgets any unfinished operation, and leaves the files and HEAD as they are.
    pub fn quit_operation(&self) -> Result<()> {
        // One can be inside another, as a merge is in a rebase.
        for _ in OPERATION_REFS {
            if let Some(operation) = self.unfinished_operation()? {
                self.run([operation, "--quit"])?;
            }
        }
        Ok(())
    }
}

fn stays(lock: &Path) -> bool {
    let started = Instant::now();
    while lock.exists() && started.elapsed() < LOCK_PATIENCE {
        std::thread::sleep(Duration::from_millis(10));
    }
    lock.exists()
}
