//! Looks at a workspace after an agent had it, and repairs what the agent did to git.

use std::collections::HashSet;
use std::path::PathBuf;

use super::screening::Screening;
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
    /// Where there is uncommitted work, `git clean` and `git reset` must leave a trace.
    pub fn before_turn(&self) -> Result<()> {
        let committed = self.committed()?;
        self.workspace.keep_submodule_work(None, &committed)?;
        if self.policy.commits {
            self.workspace.save_staged(&[&self.before.tree])?;
        }
        if self.before.tree != committed {
            files::create_private_folder(&self.workspace.git.root.join(SENTINEL))?;
            if self.workspace.worktree.is_some() {
                self.workspace.git.run(["update-ref", "-d", "ORIG_HEAD"])?;
            }
        }
        Ok(())
    }

    /// `base` is the files without the item's work.
    pub fn after_turn(&self, base: &TreeId, managed: &Files) -> Result<Repaired> {
        let git = &self.workspace.git;
        let was_cleaned = std::fs::remove_dir(git.root.join(SENTINEL)).is_err();
        for lock in git.clear_stale_locks(&self.before.head)? {
            self.warn(format!("removed a stale {lock}"));
        }
        managed_files::remove_links(&git.top, self.workspace.keys(managed))?;
        let (before, repaired) = loop {
            let head = git.head()?;
            let before = self.with_users_commits(&head)?;
            match (Repair { before: &before, ..*self }).repair(head.clone(), was_cleaned) {
                // The user has committed in the middle of it.
                Err(_) if git.head()? != head && self.interruption()?.is_none() => {}
                repaired => break (before, repaired?),
            }
        };
        let repair = Repair { before: &before, ..*self };
        self.workspace.keep_submodule_work(Some(self.item), &repair.committed()?)?;
        self.workspace.restore_branches(Some(self.item), before.head.branch.as_deref())?;
        repair.save_overwritten_work(base, &repaired.tree)?;
        Ok(repaired)
    }

    fn repair(&self, head: Head, was_cleaned: bool) -> Result<Repaired> {
        let git = &self.workspace.git;
        let committed = self.committed()?;
        let tree = self.snapshot(&committed)?;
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
        if let Some(error) = self.interruption()? {
            return Err(error);
        }
        let head = self.workspace.git.head()?;
        let before = &self.with_users_commits(&head)?;
        let repair = Repair { before, ..*self };
        let tree = self.workspace.git.snapshot(&before.tree)?;
        if head == before.head && (tree == before.tree || tree == self.before.tree) {
            return Ok(repair.on_old_head(tree));
        }
        repair.undo(&head, &tree, "the project changed during a turn that may only read")
    }

    /// A snapshot with all of the turn's files, and none that was ignored before the run.
    fn snapshot(&self, committed: &TreeId) -> Result<TreeId> {
        let git = &self.workspace.git;
        // The index shows work that the files cannot: `git rm --cached`, `git add --force`, and a
        // change of case or mode on a file system that knows none.
        let kept_out: HashSet<PathBuf> = git.kept_out().into_iter().collect();
        let mut staged = git.staged_changes(committed)?;
        staged.retain(|change| match (&change.old, &change.new) {
            (_, None) => git.top.join(&change.path).exists(),
            (None, Some(new)) => {
                (new.kind() != EntryKind::Submodule
                    || files::is_empty_folder(&git.top.join(&change.path)))
                    && !change
                        .path
                        .ancestors()
                        .any(|part| kept_out.contains(part) || git.is_left_out(part))
            }
            (Some(old), Some(new)) => old.mode != new.mode || new.kind() == EntryKind::Submodule,
        });
        let known = git.apply(&self.before.tree, &staged)?;

        let snapshot = git.full_snapshot(&known)?;
        let mut tree = snapshot.tree;
        let changes = git.changes(&self.before.tree, &tree)?;
        if self.unnest_repositories(snapshot.empty_repositories, &changes)? {
            tree = git.snapshot(&known)?;
        }
        if changes.iter().any(|change| change.path.ends_with(".gitignore")) {
            let forced = git.changed_paths(&self.before.tree, &known)?;
            tree = git.without_newly_ignored([committed, &self.before.tree, &tree], &forced)?;
            self.warn_of_exposed(&tree)?;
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
            // A sandboxed agent cannot add a submodule.
            git.sandbox.is_some()
                || !modules.lines().any(|line| line.ends_with(&format!("= {}", path.display())))
        });
        for folder in &nested {
            let inner = git.top.join(folder).join(".git");
            if inner.is_file() {
                git.exclude_artifacts(vec![folder.clone()])?;
                self.warn(format!("{} is a worktree, so commits leave it out", folder.display()));
                continue;
            }
            let why = format!(
                "{} was a repository of its own, whose files no commit would hold",
                folder.display()
            );
            let aside = inner.with_file_name(SET_ASIDE);
            // What is set aside in a worktree would go with it.
            if self.workspace.worktree.is_some() || aside.exists() {
                self.workspace.displace(&[folder.join(".git")], &format!("{why}; its history"))?;
            } else {
                std::fs::rename(&inner, aside)
                    .context(|| format!("cannot move {}", inner.display()))?;
                self.warn(format!("{why}; its .git is now {SET_ASIDE}"));
            }
        }
        Ok(!nested.is_empty())
    }

    fn warn_of_exposed(&self, tree: &TreeId) -> Result<()> {
        let git = &self.workspace.git;
        let entries = git.entries(tree)?;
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
        Ok(())
    }

    fn undo(&self, head: &Head, tree: &TreeId, why: &str) -> Result<Repaired> {
        self.save(tree, head)?;
        self.workspace.git.quit_operation()?;
        self.workspace.put_away(tree, &self.before.tree)?;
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
        if !commits.is_empty() && (self.policy.commit_per_item || self.has_secret(&commits)?) {
            let what = "the agent's own commits, whose work stays in the files";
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

    /// Whether one of the agent's commits holds a secret's value, and so cannot stay.
    fn has_secret(&self, commits: &[(CommitId, String)]) -> Result<bool> {
        let git = &self.workspace.git;
        let committed = self.committed()?;
        for (commit, _) in commits {
            let screening = Screening::of(git, &committed, &git.tree_of(Some(commit))?)?;
            if let Some(refusal) = screening.refusal() {
                self.warn(format!("the agent's commits are taken back: {refusal}"));
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// HEAD has lost commits that it had. They come back, with the turn's work on top.
    fn restore_history(&self, head: &Head, tree: TreeId) -> Result<Repaired> {
        let git = &self.workspace.git;
        let before = self.before;
        let is_same_branch = head.branch == before.head.branch;
        let was_amended = is_same_branch && head.commit.is_some() && !self.was_reset();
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
        // On a worktree's detached HEAD, a reset that moves nothing is in no reflog.
        let was_reset = self.was_reset()
            || (self.workspace.worktree.is_some() && git.resolve("ORIG_HEAD")?.is_some());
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

    /// `base` has the user's uncommitted work, if there was any. The turn may have removed some.
    fn save_overwritten_work(&self, base: &TreeId, tree: &TreeId) -> Result<()> {
        let git = &self.workspace.git;
        let committed = self.committed()?;
        let mut touched = git.changes(&committed, base)?;
        if !touched.is_empty() {
            let changed = git.changed_paths(&self.before.tree, tree)?;
            touched.retain(|change| changed.contains(&change.path));
        }
        if touched.is_empty() {
            return Ok(());
        }
        let users = git.apply(&committed, &touched)?;
        if git.merge_cleanly(&committed, tree, &users)?.as_ref() == Some(tree) {
            return Ok(());
        }
        let what =
            format!("the uncommitted {} from before the agent's change", Change::names(&touched));
        self.workspace.save(None, &users, self.before.head.commit.as_ref(), &what).map(drop)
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
        let lock = git.wait_for_index()?;
        self.workspace.save_staged(&[files])?;
        if let Some(branch) = &to.branch {
            let is_same = from.branch == to.branch;
            let commit = if is_same { from.commit.clone() } else { git.branch_tip(branch)? };
            let now = Head { branch: to.branch.clone(), commit };
            if now.commit != to.commit {
                // The agent may have committed here before it went elsewhere.
                if let Some(left) = now.commit.as_ref().filter(|_| !is_same) {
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
        lock.reset(&git.head_tree()?)
    }

    fn save(&self, tree: &TreeId, head: &Head) -> Result<()> {
        self.workspace
            .save(Some(self.item), tree, head.commit.as_ref(), "what the turn left")
            .map(drop)
    }

    pub(super) fn warn(&self, message: String) {
        self.workspace.warn(Some(self.item), message);
    }
}
