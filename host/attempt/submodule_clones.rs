//! A worktree's submodules, cloned from those on this machine so that no network is needed.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files;
use crate::git::{Checkout, EntryKind, Submodule};
use crate::record::TreeId;

/// Fills each empty submodule of `tree` that the user has checked out at `users`, or that a story
/// has moved or added.
pub fn fill(git: &Checkout, tree: &TreeId, users: &Path) -> Result<()> {
    if !git.top.join(".gitmodules").exists() {
        return Ok(());
    }
    for (path, entry) in git.entries(tree)? {
        if entry.kind() != EntryKind::Submodule {
            continue;
        }
        let target = git.top.join(&path);
        // Git writes the index last, so a clone without one was cut short.
        let is_cut_short = target.join(".git").is_dir() && !target.join(".git/index").exists();
        if !is_cut_short && !files::is_empty_folder(&target) {
            continue;
        }
        let users = users.join(&path);
        let source = if users.join(".git").exists() {
            Some(Checkout::open(&users)?.common_directory)
        } else {
            git.submodule_repositories(tree, &path)?.pop()
        };
        if let Some(source) = source {
            let hint =
                format!("run `git submodule update` for {} in your checkout", path.display());
            let clone = clone(git, &source, path, &entry.id).map_err(|error| error.hint(hint))?;
            fill(&clone, &clone.head_tree()?, &users)?;
        }
    }
    Ok(())
}

/// `source` is a git directory.
fn clone(git: &Checkout, source: &Path, path: PathBuf, commit: &str) -> Result<Checkout> {
    let target = git.top.join(&path);
    files::remove(&target)?;
    let clone = ["clone", "--quiet", "--no-checkout", "--origin=origin", "--"].map(Path::new);
    git.run(clone.into_iter().chain([source, &target]))?;
    let clone = Checkout::open(&target)?;
    let remotes = "+refs/remotes/origin/*:refs/remotes/origin/*";
    let fetch = |what| clone.run(["fetch", "--quiet", "--update-shallow", "origin", what]);
    fetch(remotes)?;
    // The commit may be on none of the source's branches. If the source lacks it, `check_out` looks on.
    let _ = fetch(commit);
    let settings = source.join("config");
    let ask = ["config".as_ref(), "--file".as_ref(), &*settings, "remote.origin.url".as_ref()];
    if let Ok(address) = git.run(ask) {
        clone.run(["remote", "set-url", "origin", "--", &address])?;
    }
    let submodule = Submodule { path, git: clone, store: git.common_directory.clone() };
    submodule.check_out(commit, true)?;
    Ok(submodule.git)
}
