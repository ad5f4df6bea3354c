//! A person's own changes, offered as a story: `ralph story done --verify`.

use super::StoryActions;
use crate::config::{Config, Overrides};
use crate::error::{Error, ErrorKind, Result};
use crate::git::{Change, Checkout, LoggedCommit};
use crate::record::{Aim, CommitId, Handover, Request, Status, TreeId};
use crate::text::{one_line, some_of};
use crate::work::Work;

impl StoryActions<'_> {
    /// Offers the uncommitted changes in `own`, the checkout that the person is in, as the story.
    pub fn finish(&self, own: &Checkout, aim: Aim) -> Result<Request> {
        let id = &self.story.id;
        self.ensure_open()?;
        let is_in_checkout = own.top == self.git.top && self.is_checked_out();
        if is_in_checkout && self.is_live && !self.is_isolated() && !self.is_under_way() {
            return Err(Error::new(
                "an agent is working in this checkout, so your changes cannot be told from its own",
            )
            .hint(format!(
                "take them out of here, or they join its story's commit; commit them in another \
                checkout, and run `ralph story done {id} --verify --from BRANCH`"
            )));
        }
        let (tree, changes) = self.uncommitted(own)?;
        self.ensure_changed(&changes)?;
        if is_in_checkout {
            self.ensure_separable(&tree)?;
        }
        ensure_no_copied_file(own, &changes)?;
        ensure_no_conflict(own, &tree, &changes)?;
        let work = own.loose_commit(&tree, own.resolve("HEAD")?.as_ref(), "a person's work")?;
        Ok(self.request(Handover { work: Some(work), is_in_checkout, aim: Some(aim), redo: None }))
    }

    /// Offers what `revision` has and this branch lacks as the story.
    pub fn finish_from(&self, revision: &str) -> Result<Request> {
        self.ensure_open()?;
        let theirs = self.git.resolve(revision)?.ok_or_else(|| {
            Error::new(format!("`{revision}` names no commit"))
                .hint("give --from a branch, a ref or an id")
        })?;
        let fork = self.fork_of(&theirs)?;
        let before = self.git.tree_of(fork.as_ref())?;
        let mut changes = self.git.changes(&before, &self.git.tree_of(Some(&theirs))?)?;
        // `git stash -u` keeps the untracked files in a third parent.
        if let Some(untracked) = self.git.resolve(&format!("{theirs}^3"))? {
            let (nothing, files) = self.git.trees_around(&untracked)?;
            changes.extend(self.git.changes(&nothing, &files)?);
        }
        self.ensure_changed(&changes)?;
        self.ensure_clean()?;
        let tree = self.git.apply(&before, &changes)?;
        let work = self.git.loose_commit(&tree, fork.as_ref(), "a person's work")?;
        Ok(self.request(Handover {
            work: Some(work),
            aim: Some(Aim::Finish),
            ..Handover::default()
        }))
    }

    /// The edits in `revision` to the files that ralph manages, which `finish_from` leaves out.
    pub fn managed_edits(&self, revision: &str) -> Result<Vec<Change>> {
        let Some(theirs) = self.git.resolve(revision)? else { return Ok(Vec::new()) };
        let before = self.git.tree_of(self.fork_of(&theirs)?.as_ref())?;
        let mut changes = self.git.all_changes(&before, &self.git.tree_of(Some(&theirs))?)?;
        changes.retain(|change| self.git.is_left_out(&change.path));
        Ok(changes)
    }

    /// Where the person's own commits begin. They may have branched from a base that has moved on,
    /// or from other stories' commits that a rebase has since replaced.
    fn fork_of(&self, theirs: &CommitId) -> Result<Option<CommitId>> {
        let git = &self.git;
        let base = Config::load(&git.root, &Overrides::default())?.base_branch();
        let mut known = Vec::from_iter(self.tip()?);
        for name in [format!("refs/heads/{base}"), format!("refs/remotes/origin/{base}")] {
            if let Some(commit) = git.resolve(&name)?
                && !git.is_ancestor(theirs, &commit)?
            {
                known.push(commit);
            }
        }
        let id = one_line(&self.story.id, 200);
        let is_anothers = |commit: &LoggedCommit| {
            !commit.reverts.is_empty() || !(commit.story.is_empty() || commit.story == id)
        };
        known.extend(
            git.story_commits(theirs)?.into_iter().find(is_anothers).map(|commit| commit.id),
        );
        git.fork_point(theirs, &known)
    }

    /// Whether the person has got the story's saved work back among the files of `own`.
    pub fn has_saved_work_in(&self, own: &Checkout) -> Result<bool> {
        let Some((_, saved)) = self.saved_work()? else { return Ok(false) };
        let (before, after) = self.git.trees_around(&saved)?;
        let paths = self.git.changed_paths(&before, &after)?;
        Ok(self.uncommitted(own)?.1.iter().any(|change| paths.contains(&change.path)))
    }

    /// Setting that work aside would take with it whatever the person wrote in the same lines.
    fn ensure_separable(&self, files: &TreeId) -> Result<()> {
        let Some((other, work)) = self.other_work() else { return Ok(()) };
        let conflicts = self.git.merge(&work.tree, files, &work.base.tree)?.conflicts;
        if conflicts.is_empty() {
            return Ok(());
        }
        let (id, paths) = (&self.story.id, some_of(&conflicts));
        let message =
            format!("your changes to {paths} are mixed with the unfinished work on {other}");
        Err(Error::new(message).with_kind(ErrorKind::Failed).hint(format!(
            "take out what belongs to {other}, commit the rest on a new branch, switch back, and \
            run `ralph story done {id} --verify --from BRANCH`"
        )))
    }

    fn ensure_open(&self) -> Result<()> {
        let id = &self.story.id;
        if self.story.state == Status::Done {
            return Err(Error::new(format!("{id} is done already"))
                .hint(format!("`ralph story reopen {id}` opens it again")));
        }
        self.ensure_free()
    }

    /// With no change, only a check of the story's own could show that it is done.
    fn ensure_changed(&self, changes: &[Change]) -> Result<()> {
        let id = &self.story.id;
        if !changes.is_empty() || self.stories.goal(id).check.is_some() {
            return Ok(());
        }
        Err(Error::new(format!("there is no change to verify as {id}"))
            .with_kind(ErrorKind::Failed)
            .hint(
                "if you have committed your fix, `git reset --soft HEAD~` makes it a change again",
            )
            .hint(format!("`ralph story done {id}` marks it on your word, unverified")))
    }
}

/// The cherry-pick of a story's saved work may conflict in a file that no check reads.
fn ensure_no_conflict(own: &Checkout, tree: &TreeId, changes: &[Change]) -> Result<()> {
    let mut marked =
        own.with_markers(tree, &changes.iter().map(Change::name).collect::<Vec<_>>())?;
    let already = own.with_markers(&own.head_tree()?, &marked)?;
    marked.retain(|path| !already.contains(path));
    if marked.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("conflict markers are left in {}", some_of(&marked)))
        .with_kind(ErrorKind::Failed)
        .hint("resolve that, and run this again"))
}

/// What `copy` names is the user's own, such as local settings, and stays out of commits.
fn ensure_no_copied_file(own: &Checkout, changes: &[Change]) -> Result<()> {
    for pattern in &Config::load(&own.root, &Overrides::default())?.workspace.copy {
        for path in own.untracked(Some(pattern))? {
            if changes.iter().any(|change| change.path.starts_with(&path)) {
                let message = format!("{}, which `copy` names, would be committed", path.display());
                return Err(Error::new(message).hint("have git ignore it"));
            }
        }
    }
    Ok(())
}
