//! Looks at a workspace after an agent had it, and repairs what the agent did to git.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Workspace, managed_files};
use crate::core::WorkPolicy;
use crate::error::{Context, Result};
use crate::files;
use crate::git::{Change, EntryKind};
use crate::paths::Files;
use crate::record::{BeforeTurn, CommitId, Head, TreeId};
use crate::text::some_of;

/// An empty folder, which git does not show and `git clean -d` removes.
const SENTINEL: &str = ".ralph-turn";

/// What a nested repository's `.git` is renamed to.
pub const SET_ASIDE: &str = ".git-set-aside";

pub struct Repaired {
    /// Where HEAD is now.
    pub commit: Option<CommitId>,
    pub tree: TreeId,
    /// The subjects of the commits that the agent made.
    pub agent_commits: Vec<String>,
    /// Why all of the turn's work had to be taken back.
    pub undone: Option<String>,
}

/// One workspace, and how it was before the turn.
pub struct Repair<'a> {
    pub workspace: &'a Workspace,
    pub policy: WorkPolicy,
    pub item: &'a str,
    pub before: &'a BeforeTurn,
}

impl Repair<'_> {
    /// Where there is uncommitted work, `git clean` must leave a trace.
    pub fn before_turn(&self) -> Result<()> {
        if self.before.tree != self.committed()? {
            files::create_private_folder(&self.workspace.git.root.join(SENTINEL))?;
        }
        Ok(())
    }

    /// `base` is the tree whose files count even if they are ignored.
    pub fn after_turn(&self, base: &TreeId, managed: &Files) -> Result<Repaired> {
        let git = &self.workspace.git;
        let was_cleaned = std::fs::remove_dir(git.root.join(SENTINEL)).is_err();
        for lock in git.clear_stale_locks(&self.before.head)? {
            self.warn(format!("removed a stale {lock}"));
        }
        managed_files::remove_links(&git.top, self.workspace.keys(managed))?;
        let committed = self.committed()?;
        let head = git.head()?;
        let tree = self.snapshot(base, &committed)?;
        if let Some(operation) = git.unfinished_operation()? {
            return self.undo(&head, &tree, &format!("the turn left a {operation} half done"));
        }
        let keeps_history = match (&self.before.head.commit, &head.commit) {
            (Some(old), Some(new)) => old == new || git.is_ancestor(old, new)?,
            (old, _) => old.is_none(),
        };
        if !keeps_history {
            return self.restore_history(&head, tree);
        }
        let mut repaired = self.on_old_head(tree);
        if head != self.before.head {
            self.return_to_branch(&head, &mut repaired)?;
        }
        repaired.tree = self.restore_wiped_work(repaired.tree, &committed, was_cleaned)?;
        Ok(repaired)
    }

    /// For an agent that may only read: takes back any change, and says that there was one.
    pub fn undo_changes(&self) -> Result<Repaired> {
        let head = self.workspace.git.head()?;
        let tree = self.workspace.git.snapshot(&self.before.tree)?;
        if head == self.before.head && tree == self.before.tree {
            return Ok(self.on_old_head(tree));
        }
        self.undo(&head, &tree, "the project changed during a turn that may only read")
    }

    /// A snapshot with all of the turn's files, and none that was ignored before the run.
    fn snapshot(&self, base: &TreeId, committed: &TreeId) -> Result<TreeId> {
        let git = &self.workspace.git;
        // `git rm --cached` is work too, though the file stays.
        let mut untracked = git.staged_changes(committed)?;
        untracked.retain(|change| change.new.is_none() && git.top.join(&change.path).exists());
        let known = git.apply(&self.before.tree, &untracked)?;

        let snapshot = git.full_snapshot(&known)?;
        let mut tree = snapshot.tree;
        let changes = git.changes(&self.before.tree, &tree)?;
        if self.unnest_repositories(snapshot.empty_repositories, &changes)? {
            tree = git.snapshot(&known)?;
        }
        if changes.iter().any(|change| change.path.ends_with(".gitignore")) {
            tree = self.follow_gitignore(base, tree)?;
        }
        Ok(tree)
    }

    /// Git records none of the files of a nested repository. True if the turn made any.
    fn unnest_repositories(&self, mut nested: Vec<PathBuf>, changes: &[Change]) -> Result<bool> {
        let git = &self.workspace.git;
        let is_new_repository = |change: &&Change| {
            change.old.is_none()
                && change.new.as_ref().is_some_and(|new| new.kind() == EntryKind::Submodule)
        };
        nested.extend(changes.iter().filter(is_new_repository).map(|change| change.path.clone()));
        let modules = std::fs::read_to_string(git.top.join(".gitmodules")).unwrap_or_default();
        nested.retain(|path| {
            !modules.lines().any(|line| line.ends_with(&format!("= {}", path.display())))
        });
        for folder in &nested {
            let inner = git.top.join(folder).join(".git");
            files::remove(&inner.with_file_name(SET_ASIDE))?;
            std::fs::rename(&inner, inner.with_file_name(SET_ASIDE))
                .context(|| format!("cannot move {}", inner.display()))?;
            self.warn(format!(
                "{} was a repository of its own, whose files no commit would hold; its .git is now {SET_ASIDE}",
                folder.display()
            ));
        }
        Ok(!nested.is_empty())
    }

    /// Drops what earlier turns added and is ignored now, and warns of what is ignored no longer.
    fn follow_gitignore(&self, base: &TreeId, tree: TreeId) -> Result<TreeId> {
        let git = &self.workspace.git;
        let ignored: HashSet<PathBuf> = git.ignored_in_snapshot()?.into_iter().collect();
        let mut dropped = git.changes(&tree, base)?;
        dropped.retain(|change| change.new.is_none() && ignored.contains(&change.path));
        let tree = git.apply(&tree, &dropped)?;
        git.set_snapshot(&tree)?;

        let entries = git.entries(&tree)?;
        let exposed =
            git.no_longer_ignored()?.into_iter().filter(|path| !entries.contains_key(path));
        let exposed: Vec<String> = exposed.map(|path| path.display().to_string()).collect();
        if !exposed.is_empty() {
            self.warn(format!(
                ".gitignore no longer covers {}, which ralph keeps out of commits; if one belongs \
                there, write `!NAME` in .gitignore",
                some_of(&exposed)
            ));
        }
        Ok(tree)
    }

    fn undo(&self, head: &Head, tree: &TreeId, why: &str) -> Result<Repaired> {
        self.save(tree, head)?;
        self.workspace.git.quit_operation()?;
        self.workspace.restore(tree, &self.before.tree)?;
        if *head != self.before.head || self.policy.commits {
            self.move_head(head, &self.before.head, tree)?;
        }
        let undone = Some(format!("{why}, so its changes were undone"));
        Ok(Repaired { undone, ..self.on_old_head(self.before.tree.clone()) })
    }

    /// HEAD went ahead, to another branch or both. The files stay as they are.
    fn return_to_branch(&self, head: &Head, repaired: &mut Repaired) -> Result<()> {
        let git = &self.workspace.git;
        let commits =
            git.commits_between(self.before.head.commit.as_ref(), head.commit.as_ref())?;
        let mut target = Head { commit: head.commit.clone(), ..self.before.head.clone() };
        if head.branch != target.branch {
            self.warn(format!("the agent went to {head}; its work is brought back to {target}"));
        }
        if self.policy.commit_per_item && !commits.is_empty() {
            let what = "the agent's own commits, which become part of the story's";
            self.workspace.save_quietly(
                &git.tree_of(head.commit.as_ref())?,
                head.commit.as_ref(),
                what,
            )?;
            target.commit.clone_from(&self.before.head.commit);
        }
        if target != *head {
            self.move_head(head, &target, &repaired.tree)?;
        }
        repaired.commit = target.commit;
        repaired.agent_commits = commits.into_iter().map(|(_, subject)| subject).collect();
        Ok(())
    }

    /// HEAD has lost commits that it had. They come back, with the turn's work on top.
    fn restore_history(&self, head: &Head, tree: TreeId) -> Result<Repaired> {
        let git = &self.workspace.git;
        let before = self.before;
        let is_same_branch = head.branch == before.head.branch;
        let was_amended =
            is_same_branch && head.commit.is_some() && !git.was_reset_since(before.reflog_position);
        let mut wanted = tree.clone();
        if !was_amended {
            let fork = match before.head.commit.as_ref().zip(head.commit.as_ref()) {
                Some((old, new)) => git.merge_base(old, new)?,
                None => None,
            };
            let Some(merged) =
                git.merge_cleanly(&git.tree_of(fork.as_ref())?, &before.tree, &tree)?
            else {
                return self.undo(
                    head,
                    &tree,
                    "the turn dropped earlier commits, and its work conflicts with them",
                );
            };
            wanted = merged;
        }
        let did = if is_same_branch {
            "dropped or rewrote earlier commits".into()
        } else {
            format!("went to {head}")
        };
        self.warn(format!(
            "the agent {did}; {} is restored, with the new work on top",
            before.head
        ));
        self.save(&tree, head)?;
        self.workspace.restore(&tree, &wanted)?;
        self.move_head(head, &before.head, &tree)?;
        Ok(self.on_old_head(wanted))
    }

    /// Uncommitted work from before the turn that is gone. Where a blunt git command ran, it is put
    /// back. Otherwise the agent may have meant it, and it is only saved.
    fn restore_wiped_work(
        &self,
        tree: TreeId,
        committed: &TreeId,
        was_cleaned: bool,
    ) -> Result<TreeId> {
        let git = &self.workspace.git;
        let before = self.before;
        if before.tree == *committed || before.tree == tree {
            return Ok(tree);
        }
        let was_reset = git.was_reset_since(before.reflog_position);
        let still_changed = git.changed_paths(committed, &tree)?;
        let mut gone = git.changes(committed, &before.tree)?;
        gone.retain(|earlier| !still_changed.contains(&earlier.path));
        if gone.is_empty() && !was_reset {
            return Ok(tree);
        }
        let what = "the uncommitted work from before a turn";
        self.workspace.save_quietly(&before.tree, before.head.commit.as_ref(), what)?;
        gone.retain(|earlier| was_reset || (was_cleaned && earlier.old.is_none()));
        if gone.is_empty() {
            return Ok(tree);
        }
        self.warn(format!(
            "the agent wiped uncommitted work, now put back: {}",
            Change::names(&gone)
        ));
        let restored = git.apply(&tree, &gone)?;
        self.workspace.restore(&tree, &restored)?;
        Ok(restored)
    }

    fn on_old_head(&self, tree: TreeId) -> Repaired {
        Repaired {
            commit: self.before.head.commit.clone(),
            tree,
            agent_commits: Vec::new(),
            undone: None,
        }
    }

    fn committed(&self) -> Result<TreeId> {
        self.workspace.git.tree_of(self.before.head.commit.as_ref())
    }

    /// `files` is the snapshot of the turn.
    fn move_head(&self, from: &Head, to: &Head, files: &TreeId) -> Result<()> {
        let git = &self.workspace.git;
        self.workspace.save_staged(&[files])?;
        if let Some(branch) = &to.branch {
            let now = Head { branch: to.branch.clone(), commit: git.branch_tip(branch)? };
            if now.commit != to.commit {
                // The agent may have committed here before it went elsewhere.
                if let Some(left) = now.commit.as_ref().filter(|_| from.branch != to.branch) {
                    let what = format!("the commits that the turn left on {branch}");
                    self.workspace.save(
                        Some(self.item),
                        &git.tree_of(Some(left))?,
                        Some(left),
                        &what,
                    )?;
                }
                git.move_branch(&now, to.commit.as_ref())?;
            }
        }
        git.point_head_at(to)?;
        git.unstage()
    }

    fn save(&self, tree: &TreeId, head: &Head) -> Result<()> {
        self.workspace
            .save(Some(self.item), tree, head.commit.as_ref(), "what the turn left")
            .map(drop)
    }

    fn warn(&self, message: String) {
        self.workspace.warn(Some(self.item), message);
    }
}
