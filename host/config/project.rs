//! Where the project is, and which branch its pull requests are for.

use std::path::{Path, PathBuf};

use super::FILE_NAME;
use crate::error::{Context, Result};
use crate::process::{self, Spec};
use crate::sandbox::outside;

/// The nearest folder within the repository that has a `ralph.toml`, or else the current one.
pub fn project_root() -> Result<PathBuf> {
    let here = std::env::current_dir().context(|| "cannot tell which folder this is")?;
    let configured = up_to_repository_top(&here).find(|folder| folder.join(FILE_NAME).exists());
    Ok(configured.unwrap_or(&here).to_owned())
}

/// `folder` and those above it in its repository. Outside a repository, only `folder`.
pub fn up_to_repository_top(folder: &Path) -> impl Iterator<Item = &Path> {
    let height = folder.ancestors().position(|above| above.join(".git").exists());
    folder.ancestors().take(height.unwrap_or(0) + 1)
}

/// A remote's default branch, as git last saw it.
pub fn known_default_branch(root: &Path, remote: &str) -> Option<String> {
    let prefix = format!("refs/remotes/{remote}/");
    let git = Spec::new("git", root).args(["symbolic-ref", "--quiet", &format!("{prefix}HEAD")]);
    let printed = process::output(&outside(git)).ok()?.stdout;
    Some(String::from_utf8_lossy(&printed).trim().strip_prefix(&prefix)?.into())
}

/// origin's default branch. Or else main or master, on origin or here. Asks no server.
pub fn base_branch(root: &Path) -> String {
    let exists = |(folder, branch): &(&str, &str)| {
        let reference = format!("refs/{folder}/{branch}");
        let git = Spec::new("git", root).args(["show-ref", "--verify", "--quiet", &reference]);
        process::output(&outside(git)).is_ok_and(|captured| captured.ending.success())
    };
    let usual = ["remotes/origin", "heads"].map(|folder| [(folder, "main"), (folder, "master")]);
    let usual = || usual.concat().into_iter().find(exists).map_or("main", |(_, branch)| branch);
    known_default_branch(root, "origin").unwrap_or_else(|| usual().into())
}
