//! What was written during the work on an item, and is in no tree: ignored files, and files in
//! submodules. A verifier gets only their names.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;

use crate::error::Result;
use crate::git::{Checkout, EntryKind};
use crate::record::TreeId;

const MAX_PATHS: usize = 20_000;

pub struct Uncommitted<'a> {
    pub git: &'a Checkout,
    pub began: Timestamp,
    /// Anything newer is the checks' own.
    pub claimed: Timestamp,
}

impl Uncommitted<'_> {
    /// Paths from the project's folder, one a line.
    pub fn ignored_files(&self) -> Result<String> {
        let mut listed =
            self.list(Path::new(""), &["--others", "--ignored", "--exclude-standard"])?;
        // What `copy` or a setup put there is never committed either.
        let is_left_out = |name: &String| {
            self.git.prefix.join(name).ancestors().any(|part| self.git.is_left_out(part))
        };
        let untracked = self.list(Path::new(""), &["--others", "--exclude-standard"])?;
        listed.extend(untracked.into_iter().filter(is_left_out));
        Ok(listed.join("\n"))
    }

    pub fn submodule_edits(&self, tree: &TreeId) -> Result<String> {
        let mut edits = Vec::new();
        if self.git.top.join(".gitmodules").exists() {
            for (path, entry) in self.git.entries(tree)? {
                if entry.kind() == EntryKind::Submodule
                    && self.git.top.join(&path).join(".git").exists()
                    && let Ok(folder) = path.strip_prefix(&self.git.prefix)
                {
                    edits.extend(
                        self.list(folder, &["--modified", "--others", "--exclude-standard"])?,
                    );
                }
            }
        }
        Ok(edits.join("\n"))
    }

    fn list(&self, folder: &Path, options: &[&str]) -> Result<Vec<String>> {
        let directory = self.git.root.join(folder);
        let name = directory.to_string_lossy();
        let command = ["-C", &name, "ls-files", "-z"];
        let listed = self.git.run(command.iter().chain(options))?;
        let names = listed.split_terminator('\0').filter(|name| !name.contains('\n'));
        let written = names.filter(|name| self.was_written(&directory.join(name)));
        Ok(written
            .take(MAX_PATHS)
            .map(|name| folder.join(name).to_string_lossy().into_owned())
            .collect())
    }

    /// By the time of the inode's change, since an installer gives its files their packed times.
    fn was_written(&self, path: &Path) -> bool {
        let Ok(found) = path.symlink_metadata() else { return false };
        let changed = Timestamp::new(found.ctime(), found.ctime_nsec() as i32);
        changed.is_ok_and(|changed| (self.began..=self.claimed).contains(&changed))
    }
}
