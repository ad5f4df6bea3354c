//! Work in other repositories inside the project, which no snapshot holds.

use std::path::{Path, PathBuf};

use super::Workspace;
use crate::error::Result;
use crate::files;
use crate::git::{Change, Checkout, Entry, EntryKind};
use crate::process::CancelToken;
use crate::record::TreeId;

impl Workspace {
    /// Saves what is only in this checkout's submodules. Each thing is reported once.
    pub fn keep_submodule_work(&self, item: Option<&str>, committed: &TreeId) -> Result<()> {
        for submodule in self.git.submodules()? {
            let name = submodule.path.display();
            let own = &submodule.git.git_directory;
            let store = if self.worktree.is_some() { &submodule.store } else { own };
            let place = store.display();
            if let Some((reference, commit)) = submodule.uncommitted()?
                && submodule.keep(store, &reference, &commit)?
            {
                let message = format!(
                    "the submodule {name} has uncommitted work, which no commit of the project \
                    holds until it is committed in {name}; a copy is at {reference} in {place}"
                );
                self.warn(item, message);
            }
            let recorded = self.git.run(["rev-parse", &format!("{committed}:{name}")]);
            let mut tips = vec!["HEAD".to_owned()];
            if self.worktree.is_some() {
                // Its branches and stashes go with the worktree.
                let held = submodule.git.branches_and_stashes()?;
                tips.extend(held.iter().map(|held| held.commit.to_string()));
            }
            for tip in tips {
                if let Some((reference, commit)) = submodule.unpushed(&tip)?
                    && recorded.as_deref().ok() != Some(commit.as_str())
                    && submodule.keep(store, &reference, &commit)?
                {
                    let message = format!(
                        "the submodule {name} has a commit that no remote has, so other clones \
                        need it pushed; it is kept at {reference} in {place}"
                    );
                    self.warn(None, message);
                }
            }
        }
        Ok(())
    }

    /// Git leaves the folder of a submodule that `changes` remove, and the next snapshot would
    /// take it for a new one.
    pub(super) fn remove_submodules(&self, from: &TreeId, changes: &[Change]) -> Result<()> {
        let is_removed = |change: &&Change| {
            is_submodule(change.old.as_ref())
                && !is_submodule(change.new.as_ref())
                && !files::is_empty_folder(&self.git.top.join(&change.path))
                && self.git.top.join(&change.path).is_dir()
        };
        for Change { path, .. } in changes.iter().filter(is_removed) {
            self.keep_submodule_work(None, from)?;
            // Its history then stays in the git directory. If git will not, it goes with the files.
            let _ = self.git.run_on_submodule(&["absorbgitdirs"], path);
            if self.worktree.is_some() {
                files::remove(&self.git.top.join(path))?;
            } else {
                let moved = self.move_aside(path)?;
                let (path, moved) = (path.display(), moved.display());
                self.warn(None, format!("{path} is no submodule now; its files are in {moved}"));
            }
        }
        Ok(())
    }

    /// A submodule that stayed behind would show in the next snapshot as a change back.
    pub(super) fn move_submodules(&self, to: &TreeId, changes: &[Change]) -> Result<()> {
        let moves = changes.iter().filter(|change| is_submodule(change.new.as_ref()));
        for added in moves.clone().filter(|change| !is_submodule(change.old.as_ref())) {
            self.add_submodule(to, &added.path)?;
        }
        let moves: Vec<_> =
            moves.filter_map(|change| Some((&change.path, change.new.as_ref()?))).collect();
        if moves.is_empty() {
            return Ok(());
        }
        for submodule in self.git.submodules()? {
            let Some((path, new)) = moves.iter().find(|(path, _)| **path == submodule.path) else {
                continue;
            };
            match submodule.check_out(&new.id, self.worktree.is_some()) {
                Err(error) if self.worktree.is_none() => {
                    let message = format!(
                        "the submodule {} stays where it was, until you run `git submodule update`: {}",
                        path.display(),
                        error.message
                    );
                    self.warn(None, message);
                }
                moved => moved?,
            }
        }
        Ok(())
    }

    /// The user's checkout gets its files back, if it has had them. A worktree's setup clones it.
    fn add_submodule(&self, tree: &TreeId, path: &Path) -> Result<()> {
        let git = &self.git;
        let folder = git.top.join(path);
        if folder.join(".git").exists() {
            return Ok(());
        }
        if self.worktree.is_some() {
            // Ignored files that are left there would keep the clone out.
            files::remove(&folder)?;
            return files::create_private_folder(&folder);
        }
        let is_own = |found: &PathBuf| found.starts_with(git.git_directory.join("modules"));
        let is_filled = files::is_empty_folder(&folder)
            && git.submodule_repositories(tree, path)?.iter().any(is_own)
            && git.run_on_submodule(&["update", "--checkout", "--no-fetch"], path).is_ok();
        if !is_filled {
            let path = path.display();
            self.warn(
                None,
                format!("to get the files of {path}, run `git submodule update --init`"),
            );
        }
        Ok(())
    }
}

fn is_submodule(entry: Option<&Entry>) -> bool {
    entry.is_some_and(|entry| entry.kind() == EntryKind::Submodule)
}

/// The repositories in ignored folders, each with a text that changes when work is done in it.
pub fn ignored_repositories(git: &Checkout) -> Vec<(PathBuf, String)> {
    let mut folders = git.found_ignored();
    let inside = folders.iter().filter_map(|path| std::fs::read_dir(git.top.join(path)).ok());
    let inside: Vec<PathBuf> = inside.flatten().flatten().map(|entry| entry.path()).collect();
    folders.extend(inside.iter().filter_map(|path| Some(path.strip_prefix(&git.top).ok()?.into())));
    let describe = |path: PathBuf| {
        let folder = git.top.join(&path);
        let inner = folder.join(".git").exists().then(|| Checkout::open(&folder))?.ok()?;
        // Its settings may be an agent's, and git would run the filters that they name.
        let ask = |words: &str| {
            let spec = inner.command(words.split(' '));
            let ran = git.capture(spec, &[], &CancelToken::default(), 1 << 20).ok()?;
            ran.ending.success().then(|| String::from_utf8_lossy(&ran.stdout).into_owned())
        };
        let status = ask("--no-optional-locks status --porcelain=2 --branch")?;
        Some((path, status + &ask("diff-files --numstat")?))
    };
    folders.into_iter().filter_map(describe).collect()
}
