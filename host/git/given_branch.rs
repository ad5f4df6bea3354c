//! A checkout as a `--worktree` run sees it: the way into the repository, and one branch to move.

use std::path::{Path, PathBuf};

use super::{Checkout, exclude};
use crate::error::Result;
use crate::record::Head;

impl Checkout {
    /// For a run that works on `branch` without checking it out. Such a run keeps its files apart,
    /// so that several can go on at once.
    pub fn with_given_branch(self, branch: &str) -> Self {
        let git = Self { given_branch: Some(branch.to_owned()), ..self };
        let folder = git.state_folder();
        Self {
            snapshot_index: folder.join("index"),
            excludes: folder.join(exclude::EXCLUDES),
            ..git
        }
    }

    /// This checkout, and the same for each branch that a `--worktree` run has been given.
    pub fn with_each_given_branch(&self) -> Vec<Self> {
        let plain = Self {
            given_branch: None,
            snapshot_index: self.git_directory.join("ralph-index"),
            excludes: self.git_directory.join(exclude::EXCLUDES),
            ..self.clone()
        };
        let branches = given_branches(&self.git_directory);
        let mut all: Vec<Self> =
            branches.iter().map(|branch| plain.clone().with_given_branch(branch)).collect();
        all.insert(0, plain);
        all
    }

    /// Where ralph keeps the runs.
    pub fn state_folder(&self) -> PathBuf {
        state_folder(&self.git_directory, self.given_branch.as_deref())
    }

    /// The same for all runs in all checkouts of the repository.
    pub fn state_folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for directory in self.git_directories() {
            folders.push(state_folder(&directory, None));
            let branches = given_branches(&directory);
            folders.extend(branches.iter().map(|branch| state_folder(&directory, Some(branch))));
        }
        folders
    }

    /// What a run builds on: the branch that it was given, or else HEAD.
    pub fn tip(&self) -> Result<Head> {
        match &self.given_branch {
            Some(branch) => {
                Ok(Head { branch: Some(branch.clone()), commit: self.branch_tip(branch)? })
            }
            None => self.head(),
        }
    }

    /// The checkout that is on `branch`, or is rebasing or bisecting it.
    pub fn checkout_using(&self, branch: &str) -> Result<Option<PathBuf>> {
        let reference = format!("refs/heads/{branch}");
        for (top, checked_out) in self.checkouts()? {
            if checked_out.as_ref() == Some(&reference) && top.exists() {
                return Ok(Some(top));
            }
        }
        // HEAD is detached meanwhile, and no git command tells which branch it will go back to.
        let is_working_on_it = |directory: &PathBuf| {
            ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"].iter().any(
                |file| {
                    let name = std::fs::read_to_string(directory.join(file)).unwrap_or_default();
                    [branch, &reference].contains(&name.trim())
                },
            )
        };
        let top_of = |directory: PathBuf| {
            let link = std::fs::read_to_string(directory.join("gitdir"));
            let link = link.map_or(directory, |path| PathBuf::from(path.trim_end()));
            link.parent().unwrap_or(&link).to_owned()
        };
        Ok(self.git_directories().into_iter().find(is_working_on_it).map(top_of))
    }
}

/// No branch has a `~` in its name, so that can stand for a slash.
fn state_folder(git_directory: &Path, branch: Option<&str>) -> PathBuf {
    match branch {
        Some(branch) => git_directory.join("ralph/branches").join(branch.replace('/', "~")),
        None => git_directory.join("ralph"),
    }
}

fn given_branches(git_directory: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(git_directory.join("ralph/branches"));
    let folders = entries.into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
    let mut branches: Vec<String> =
        folders.filter_map(|entry| Some(entry.file_name().to_str()?.replace('~', "/"))).collect();
    branches.sort();
    branches
}
