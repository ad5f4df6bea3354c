//! Where the project is, and which branch its pull requests are for.

use std::path::{Path, PathBuf};

use super::FILE_NAME;
use crate::error::{Context, Result};
use crate::process::{self, Spec};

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

/// origin's main, else its master, else main.
pub fn base_branch(root: &Path) -> String {
    let on_origin = |branch: &&str| {
        let reference = format!("refs/remotes/origin/{branch}");
        let git = Spec::new("git", root).args(["show-ref", "--verify", "--quiet", &reference]);
        process::output(&git).is_ok_and(|captured| captured.ending.success())
    };
    ["main", "master"].into_iter().find(on_origin).unwrap_or("main").to_owned()
}
