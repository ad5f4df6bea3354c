//! A worktree's submodules, cloned from the user's so that no network is needed.

use std::path::Path;

use crate::error::Result;
use crate::git::{Checkout, EntryKind};

/// Fills each empty submodule that the user has checked out at `users`.
pub fn fill(git: &Checkout, users: &Path) -> Result<()> {
    if !git.top.join(".gitmodules").exists() {
        return Ok(());
    }
    for (path, entry) in git.entries(&git.head_tree()?)? {
        let source = users.join(&path);
        let target = git.top.join(&path);
        // Git writes the index last, so a clone without one was cut short.
        let is_empty = !target.join(".git").is_file() && !target.join(".git/index").exists();
        if entry.kind() == EntryKind::Submodule && is_empty && source.join(".git").exists() {
            let hint =
                format!("run `git submodule update` for {} in your checkout", path.display());
            let clone =
                clone(git, &source, &target, &entry.id).map_err(|error| error.hint(hint))?;
            fill(&clone, &source)?;
        }
    }
    Ok(())
}

fn clone(git: &Checkout, source: &Path, target: &Path, commit: &str) -> Result<Checkout> {
    crate::files::remove(&target.join(".git"))?;
    let clone = ["clone", "--quiet", "--no-checkout", "--origin=origin", "--"].map(Path::new);
    git.run(clone.into_iter().chain([source, target]))?;
    let clone = Checkout::open(target)?;
    // The user's copy may be at a commit that none of its branches has.
    let remotes = "+refs/remotes/origin/*:refs/remotes/origin/*";
    clone.run(["fetch", "--quiet", "--update-shallow", "origin", remotes, commit])?;
    if let Ok(address) = Checkout::open(source)?.run(["remote", "get-url", "origin"]) {
        clone.run(["remote", "set-url", "origin", "--", &address])?;
    }
    clone.run(["checkout", "--quiet", "--detach", commit])?;
    Ok(clone)
}
