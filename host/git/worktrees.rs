//! More checkouts of the same repository.

use std::path::{Path, PathBuf};

use super::Worktree;
use crate::error::{Context, Result};
use crate::files;
use crate::process::{self, Stop};

impl Worktree {
    /// The linked checkout at `top`, with the same project folder. If there is none, one is made,
    /// detached at `commit`, and the flag is true.
    pub fn linked(&self, top: &Path, commit: &str) -> Result<(Worktree, bool)> {
        let open = || {
            let root = top.join(&self.prefix);
            std::fs::create_dir_all(&root)
                .context(|| format!("cannot create {}", root.display()))?;
            Worktree::open(&root).map(|linked| linked.in_place_of(self))
        };
        // Git writes the index last, so a checkout without one was cut short.
        let whole = |found: &Worktree| {
            found.common_directory == self.common_directory
                && found.git_directory.join("index").exists()
        };
        if let Some(found) =
            top.join(".git").is_file().then(open).and_then(Result::ok).filter(whole)
        {
            found.reuse_index()?;
            return Ok((found, false));
        }
        files::remove(top)?;
        let add = ["worktree", "add", "--quiet", "--force", "--force", "--detach"];
        let add = self.command(add).args([top.as_os_str(), commit.as_ref()]);
        // It starts a second git and a hook, which must not outlive ralph.
        let output = process::capture(&add, &Stop::default(), 4000).map_err(super::cannot_start)?;
        if !output.ending.success() {
            return Err(super::failure(&add, &output));
        }
        let made = open()?;
        made.adopt_index()?;
        Ok((made, true))
    }

    /// What to tell the user if a new checkout would lack the project's submodules.
    pub fn submodule_warning(&self, setup: Option<&String>) -> Option<&'static str> {
        (setup.is_none() && self.top.join(".gitmodules").exists()).then_some(
            "submodules are empty in a new checkout; if the checks need them, put \
            setup = \"git submodule update --init --recursive\" under [parallel]",
        )
    }

    /// The git directory of every checkout of this repository.
    pub fn git_directories(&self) -> Vec<PathBuf> {
        let linked = std::fs::read_dir(self.common_directory.join("worktrees"));
        let linked = linked.into_iter().flatten().flatten().map(|entry| entry.path());
        linked.chain([self.common_directory.clone()]).collect()
    }

    /// Git forgets a checkout that it could not remove once its folder is gone.
    pub fn remove_linked(&self, top: &Path) {
        let _ = super::text(&self.command(["worktree", "remove", "--force"]).args([top]));
    }
}
