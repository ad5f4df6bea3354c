//! Taking stock of a checkout after an agent had it, and putting right what it did to git.

use super::site::Site;
use crate::error::{Context, Result};
use crate::files;
use crate::git::{Difference, Head, Oid, Worktree};
use crate::journal::event::Before;
use crate::text::some_of;

/// An empty folder, which git does not show and `git clean -d` removes.
const SENTINEL: &str = ".ralph-turn";

/// What a nested repository's `.git` is renamed to.
pub const SET_ASIDE: &str = ".git-set-aside";

#[derive(Default)]
pub struct Stock {
    pub tree: Oid,
    /// The subjects of the commits that the agent made.
    pub agent_commits: Vec<String>,
    /// Why all of the turn's work had to be taken back.
    pub undone: Option<String>,
}

/// One checkout, and how it was before the turn.
pub struct Inspection<'a> {
    pub site: &'a Site<'a>,
    pub git: &'a Worktree,
    pub item: &'a str,
    pub before: &'a Before,
}

impl Inspection<'_> {
    /// Call before the turn. Where there is uncommitted work, `git clean` must leave a trace.
    pub fn prepare(&self) -> Result<()> {
        if self.before.tree != self.committed()? {
            files::create_private_folder(&self.git.root.join(SENTINEL))?;
        }
        Ok(())
    }

    /// `base` is the tree whose files count even if they are ignored.
    pub fn take_stock(&self, base: &str) -> Result<Stock> {
        let was_cleaned = std::fs::remove_dir(self.git.root.join(SENTINEL)).is_err();
        for lock in self.git.clear_stale_locks(&self.before.head)? {
            self.warn(format!("removed a stale {lock}"))?;
        }
        self.site.clear_the_way(self.git)?;
        let (head, tree) = (self.git.head()?, self.look(base)?);
        if let Some(operation) = self.git.unfinished_operation() {
            return self.undo(&head, &tree, format!("the turn left a {operation} half done"));
        }
        let holds_history = match (&self.before.head.commit, &head.commit) {
            (Some(old), Some(new)) => {
                old == new || self.git.merge_base(old, new).as_ref() == Some(old)
            }
            (old, _) => old.is_none(),
        };
        if !holds_history {
            return self.bring_back(&head, tree);
        }
        let agent_commits =
            if head == self.before.head { Vec::new() } else { self.return_from(&head)? };
        Ok(Stock { tree: self.restore_wiped(tree, was_cleaned)?, agent_commits, undone: None })
    }

    /// A snapshot in which all of the turn's files are, and none that was ignored before the run.
    fn look(&self, base: &str) -> Result<Oid> {
        let (git, mut tree) = (self.git, self.git.snapshot(base)?);
        let nested = git.new_repositories(&self.before.tree, &tree)?;
        for folder in &nested {
            let inner = git.top.join(folder).join(".git");
            files::remove(&inner.with_file_name(SET_ASIDE))?;
            std::fs::rename(&inner, inner.with_file_name(SET_ASIDE))
                .context(|| format!("cannot move {}", inner.display()))?;
            let folder = folder.display();
            self.warn(format!("{folder} was a repository of its own, whose files no commit would hold; its .git is now {SET_ASIDE}"))?;
        }
        if !nested.is_empty() {
            tree = git.snapshot(base)?;
        }
        if git.changes(&self.before.tree, &tree)?.iter().any(|it| it.path.ends_with(".gitignore")) {
            let mut exposed = git.no_longer_ignored()?;
            exposed.retain(|path| {
                git.resolve(&format!("{tree}:{}", path.display())).is_ok_and(|it| it.is_none())
            });
            if !exposed.is_empty() {
                let names =
                    some_of(&exposed.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
                self.warn(format!(".gitignore no longer covers {names}, which ralph keeps out of commits; if one belongs there, write `!NAME` in .gitignore"))?;
            }
        }
        Ok(tree)
    }

    /// For an agent that may only read: takes back any change, and says that there was one.
    pub fn take_back(&self) -> Result<Stock> {
        let (head, tree) = (self.git.head()?, self.git.snapshot(&self.before.tree)?);
        if head == self.before.head && tree == self.before.tree {
            return Ok(Stock { tree, ..Stock::default() });
        }
        self.undo(&head, &tree, "the project changed during a turn that may only read".into())
    }

    fn undo(&self, head: &Head, tree: &str, why: String) -> Result<Stock> {
        self.save(tree, head, "what the turn left")?;
        self.git.quit_operation()?;
        self.git.restore(&self.before.tree)?;
        if *head != self.before.head || self.site.nature.commits {
            self.move_head(&self.before.head)?;
        }
        let undone = Some(format!("{why}, so its changes were undone"));
        Ok(Stock { tree: self.before.tree.clone(), agent_commits: Vec::new(), undone })
    }

    /// HEAD went ahead, to another branch or both. The files stay as they are.
    fn return_from(&self, head: &Head) -> Result<Vec<String>> {
        let commits = self.git.commits_since(self.before.head.commit.as_deref())?;
        let mut target = Head { commit: head.commit.clone(), ..self.before.head.clone() };
        if head.branch != target.branch {
            self.warn(format!("the agent went to {head}; its work is brought back to {target}"))?;
        }
        if self.site.nature.separate_items && !commits.is_empty() {
            let kept = self.git.tree_of(head.commit.as_deref())?;
            let what = "the agent's own commits, which become part of the story's";
            self.site.keep_quietly(self.git, &kept, head.commit.as_deref(), what)?;
            target.commit.clone_from(&self.before.head.commit);
        }
        if target != *head {
            self.move_head(&target)?;
        }
        Ok(commits.into_iter().map(|(_, subject)| subject).collect())
    }

    /// HEAD has lost commits that it had. They come back, with the turn's work on top.
    fn bring_back(&self, head: &Head, tree: Oid) -> Result<Stock> {
        let (git, before) = (self.git, self.before);
        let was_amended = head.branch == before.head.branch
            && head.commit.is_some()
            && !git.was_reset_since(before.reflog_position);
        let mut wanted = tree.clone();
        if !was_amended {
            let commits = before.head.commit.as_ref().zip(head.commit.as_ref());
            let fork = commits.and_then(|(old, new)| git.merge_base(old, new));
            let Some(merged) =
                git.merge_cleanly(&git.tree_of(fork.as_deref())?, &before.tree, &tree)?
            else {
                let why = "the turn dropped earlier commits, and its work conflicts with them";
                return self.undo(head, &tree, why.into());
            };
            wanted = merged;
        }
        let did = match head.branch == before.head.branch {
            true => "dropped or rewrote earlier commits".into(),
            false => format!("went to {head}"),
        };
        self.warn(format!(
            "the agent {did}; {} is restored, with the new work on top",
            before.head
        ))?;
        self.save(&tree, head, "what the turn left")?;
        git.restore(&wanted)?;
        self.move_head(&before.head)?;
        Ok(Stock { tree: wanted, ..Stock::default() })
    }

    /// Uncommitted work from before the turn that is gone. Where a blunt git command ran, it is put
    /// back. Otherwise the agent may have meant it, and it is only saved.
    fn restore_wiped(&self, tree: Oid, was_cleaned: bool) -> Result<Oid> {
        let (git, before, committed) = (self.git, self.before, self.committed()?);
        if before.tree == committed || before.tree == tree {
            return Ok(tree);
        }
        let was_reset = git.was_reset_since(before.reflog_position);
        let touched = git.changed_paths(&committed, &tree)?;
        let mut gone = git.changes(&committed, &before.tree)?;
        gone.retain(|earlier| !touched.contains(&earlier.path));
        if gone.is_empty() && !was_reset {
            return Ok(tree);
        }
        self.site.keep_quietly(
            git,
            &before.tree,
            before.head.commit.as_deref(),
            "the uncommitted work from before a turn",
        )?;
        gone.retain(|earlier| was_reset || (was_cleaned && earlier.old.is_none()));
        if gone.is_empty() {
            return Ok(tree);
        }
        let names: Vec<String> = gone.iter().map(Difference::name).collect();
        self.warn(format!("the agent wiped uncommitted work, now put back: {}", some_of(&names)))?;
        let restored = git.apply(&tree, &gone)?;
        git.restore(&restored)?;
        Ok(restored)
    }

    fn committed(&self) -> Result<Oid> {
        self.git.tree_of(self.before.head.commit.as_deref())
    }

    fn move_head(&self, head: &Head) -> Result<()> {
        self.git.move_head(head)?;
        self.git.unstage()
    }

    fn save(&self, tree: &str, head: &Head, what: &str) -> Result<()> {
        self.site.save(self.git, Some(self.item), tree, head.commit.as_deref(), what).map(drop)
    }

    fn warn(&self, message: String) -> Result<()> {
        self.site.recorder.warn(Some(self.item), message)
    }
}
