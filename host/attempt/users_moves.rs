//! What the user did in git while an agent had their checkout, and what an agent did to branches
//! that it was not given.

use super::{Repair, Workspace};
use crate::error::{Error, ErrorKind, Result};
use crate::git::{Held, Move};
use crate::record::{BeforeTurn, CommitId, Head, Role};
use crate::text::{shell_word, some_of};

impl Repair<'_> {
    /// A task's agent makes commits that stay, so it keeps the user's name, and looks like them.
    fn can_tell_user(&self) -> bool {
        self.workspace.worktree.is_none()
            && (self.policy.commit_per_item || self.policy.role != Role::Worker)
    }

    fn moves(&self) -> Vec<Move> {
        self.workspace.git.moves_since(self.before.reflog_position)
    }

    /// Whether the agent ran `git reset` or `git stash`.
    pub(super) fn was_reset(&self) -> bool {
        let is_agents = |entry: &&Move| entry.is_by_agent || !self.can_tell_user();
        self.moves().iter().filter(is_agents).any(|entry| entry.message.starts_with("reset: "))
    }

    /// Why nothing may be repaired: the user has taken the checkout off the run's branch.
    pub fn interruption(&self) -> Result<Option<Error>> {
        let head = self.workspace.git.head()?;
        if !self.can_tell_user() || head.branch == self.before.head.branch {
            return Ok(None);
        }
        let is_commit = |entry: &Move| entry.message.starts_with("commit");
        let is_reset = |entry: &Move| entry.message.starts_with("reset: ");
        let switch = self.moves().into_iter().rfind(|entry| !is_commit(entry) && !is_reset(entry));
        let is_users = switch.is_some_and(|entry| !entry.is_by_agent);
        Ok(is_users.then(|| left_branch(&head, &self.before.head)))
    }

    /// For a turn that cannot be repaired, and may have wiped what was uncommitted before it.
    pub fn keep_earlier_work(&self) -> Result<()> {
        let (git, before) = (&self.workspace.git, self.before);
        let parent = before.head.commit.as_ref();
        let earlier = git.changed_paths(&git.tree_of(parent)?, &before.tree)?;
        if earlier.is_empty() || !self.was_reset() {
            return Ok(());
        }
        let what = "the uncommitted work from before a turn that ran `git reset` or `git stash`";
        self.workspace.save(None, &before.tree, parent, what).map(drop)
    }

    /// For a turn that cannot be repaired, and may have taken earlier commits off the branch.
    /// Fails until they are back, since their stories would still count as done.
    pub fn keep_dropped_history(&self) -> Result<()> {
        let (git, branch) = (&self.workspace.git, &self.before.head);
        let Some(start) = &branch.commit else { return Ok(()) };
        if git.is_unreachable(start) {
            let what = format!("{branch} as it was before the last turn");
            self.workspace.save(None, &git.tree_of(Some(start))?, Some(start), &what)?;
        }
        if !git.is_dropped_by_agent(branch)? {
            return Ok(());
        }
        let message =
            format!("the last turn took commits off {branch}, and git has been used here since");
        Err(Error::new(message)
            .with_kind(ErrorKind::NeedsPerson)
            .hint(format!("on {branch}, `git merge {start}` brings them back; then run this again"))
            .hint("--reset begins a new run without them"))
    }

    /// The start of the turn, as if the user's commits, pulls and rebases had come before it.
    pub(super) fn with_users_commits(&self, head: &Head) -> Result<BeforeTurn> {
        let git = &self.workspace.git;
        let start = self.before.head.commit.as_ref();
        let kept = if self.can_tell_user() { self.users_commit(head)? } else { start.cloned() };
        if kept.as_ref() == start {
            return Ok(self.before.clone());
        }
        let subjects = git.commits_between(start, kept.as_ref())?.into_iter();
        let subjects: Vec<String> = subjects.map(|(_, subject)| subject).collect();
        let what = if subjects.is_empty() { "a reset".into() } else { some_of(&subjects) };
        let branch = &self.before.head;
        self.warn(format!("someone else moved {branch} during the turn, and that stands: {what}"));
        let changes = git.changes(&git.tree_of(start)?, &git.tree_of(kept.as_ref())?)?;
        Ok(BeforeTurn {
            head: Head { commit: kept, ..self.before.head.clone() },
            tree: git.apply(&self.before.tree, &changes)?,
            ..self.before.clone()
        })
    }

    /// Where the branch would be without the agent.
    fn users_commit(&self, head: &Head) -> Result<Option<CommitId>> {
        let git = &self.workspace.git;
        let start = self.before.head.commit.as_ref();
        let holds = |tip: &CommitId, commit: &Option<CommitId>| {
            commit.as_ref().map_or(Ok(true), |commit| git.is_ancestor(commit, tip))
        };
        let mut kept = start.cloned();
        let moves = self.moves();
        let users_end = moves.iter().rposition(|entry| !entry.is_by_agent).map_or(0, |at| at + 1);
        let mut agent_dropped_commits = false;
        for entry in &moves[..users_end] {
            let keeps_history = holds(&entry.to, &kept)?;
            if entry.is_by_agent {
                agent_dropped_commits = !keeps_history;
            } else if keeps_history || !agent_dropped_commits {
                kept = git.below_agent_commits(&entry.to, start)?;
            } else {
                let tree = git.tree_of(Some(&entry.to))?;
                let what = "your commits, made after the agent had dropped earlier ones";
                self.workspace.save(None, &tree, Some(&entry.to), what)?;
            }
        }
        // The reflog may be switched off, and commits that the agent pulled are not its own either.
        if let Some(tip) = &head.commit
            && head.branch == self.before.head.branch
            && kept.as_ref() != Some(tip)
            && holds(tip, &kept)?
        {
            kept = git.below_agent_commits(tip, kept.as_ref())?;
        }
        Ok(kept)
    }
}

impl Workspace {
    /// Moves back each branch, apart from `except`, that an agent was the last to move.
    pub fn restore_branches(&self, item: Option<&str>, except: Option<&str>) -> Result<()> {
        for (now, was) in self.git.branches_moved_by_agent() {
            if now.branch.as_deref() == except {
                continue;
            }
            let tree = self.git.tree_of(now.commit.as_ref())?;
            self.save(item, &tree, now.commit.as_ref(), &format!("what an agent put on {now}"))?;
            match self.git.move_branch(&now, Some(&was)) {
                Ok(()) => self.warn(item, format!("an agent moved {now}, which is moved back")),
                Err(error) => self.warn(item, format!("an agent moved {now}: {}", error.message)),
            }
        }
        Ok(())
    }

    /// Git does not record who deleted a branch or popped a stash, so it may have been the user.
    pub fn keep_dropped(&self, earlier: Vec<Held>) -> Result<()> {
        for (Held { branch, .. }, reference) in self.git.keep_dropped(self.run.number, earlier)? {
            let (what, command) = match branch {
                Some(name) => (
                    format!("the branch {name} was deleted"),
                    format!("branch {}", shell_word(&name)),
                ),
                None => ("a stash was popped or dropped".into(), "stash apply".into()),
            };
            let advice = format!("if not by you, `git {command} {reference}` brings it back");
            self.warn(None, format!("{what} during a turn; {advice}"));
        }
        Ok(())
    }

    /// Fails if the user has left `given`'s branch, or is in the middle of a merge or the like.
    pub fn ensure_undisturbed(&self, given: &Head) -> Result<()> {
        if self.worktree.is_some() {
            return Ok(());
        }
        if let Some(operation) = self.git.unfinished_operation()? {
            return Err(Error::new(format!("a {operation} is under way in this checkout"))
                .hint(format!("finish it, or give it up with `git {operation} --abort`")));
        }
        if self.git.branch()? == given.branch {
            return Ok(());
        }
        Err(left_branch(&self.git.head()?, given))
    }
}

fn left_branch(head: &Head, given: &Head) -> Error {
    Error::new(format!("the checkout is now on {head}, and this run was given {given}"))
        .with_kind(ErrorKind::NeedsPerson)
        .hint(format!("switch back to {given}"))
}
