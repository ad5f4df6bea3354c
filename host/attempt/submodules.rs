//! Work in other repositories inside the project, which no snapshot holds.

use std::path::PathBuf;

use super::Workspace;
use crate::error::Result;
use crate::git::{Change, Checkout, EntryKind};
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
            if let Some((reference, commit)) = submodule.unpushed()?
                && recorded.ok().as_deref() != Some(commit.as_str())
                && submodule.keep(store, &reference, &commit)?
            {
                let message = format!(
                    "the submodule {name} is at a commit that no remote has, so other clones need \
                    it pushed; it is kept at {reference} in {place}"
                );
                self.warn(None, message);
            }
        }
        Ok(())
    }

    /// A submodule that stayed behind would show in the next snapshot as a change back.
    pub(super) fn move_submodules(&self, changes: &[Change]) -> Result<()> {
        let moves = changes.iter().filter_map(|change| Some((&change.path, change.new.as_ref()?)));
        let moves: Vec<_> = moves.filter(|(_, new)| new.kind() == EntryKind::Submodule).collect();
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
