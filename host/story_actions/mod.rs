//! What a person can do with one story after a run or during it. This finds the story's commits
//! and saved work, and makes the requests. The loop does the verifying and the committing.

pub mod agents_marks;
pub mod false_marks;
mod hand_fix;
mod history;
mod past;

use std::path::Path;

use self::past::past;
pub use self::past::saved_reference;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::git::{Change, Checkout, LoggedCommit};
use crate::journal::Store;
use crate::record::{
    Aim, CommitId, Decision, Handover, Item, Listed, Redo, Request, State, Status, TreeId,
    WorkInProgress,
};
use crate::text::{one_line, some_of, without_middle};
use crate::work::{Stories, Work, managed_keys};

const BUILT_BYTES: usize = 4000;
const MAX_FEEDBACK_BYTES: usize = 16 * 1024;

pub struct StoryActions<'a> {
    /// The run's checkout, blind to the files that ralph manages.
    pub git: Checkout,
    store: &'a Store,
    pub stories: &'a Stories,
    /// The run of this plan, if there is one.
    state: &'a State,
    story: &'a Listed,
    is_live: bool,
}

impl<'a> StoryActions<'a> {
    pub fn new(
        git: &Checkout,
        store: &'a Store,
        stories: &'a Stories,
        state: &'a State,
        story: &'a Listed,
    ) -> Self {
        let git = git.clone().leaving_out(managed_keys(&git.paths(), stories));
        Self { git, store, stories, state, story, is_live: store.holder().is_some() }
    }

    /// The ref that keeps the work which was last set aside, and its commit.
    pub fn saved_work(&self) -> Result<Option<(String, CommitId)>> {
        let Some(reference) = saved_reference(self.store, self.story) else { return Ok(None) };
        Ok(self.git.resolve(&reference)?.map(|commit| (reference, commit)))
    }

    /// The story's commits on this branch since it was last reverted, oldest first.
    pub fn commits(&self) -> Result<Vec<CommitId>> {
        let Some(tip) = self.tip()? else {
            return Ok(Vec::new());
        };
        let id = one_line(&self.story.id, 200);
        let title = one_line(&self.story.title, 200);
        let subjects = past(self.store, self.story).subjects;
        // An earlier plan's story may have this id, and a title that only begins the same.
        let has_title = |subject: &str| {
            let rest = subject.rsplit_once(&title).map(|(_, rest)| rest.trim_start());
            rest.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        // A plan that is no longer at its path may be this one, moved.
        let is_other_plans = |commit: &LoggedCommit| {
            let plan = Path::new(&commit.plan);
            !commit.plan.is_empty()
                && plan != self.stories.plan_key
                && self.git.top.join(plan).exists()
        };
        let logged =
            self.git.story_commits(&tip)?.into_iter().filter(|commit| !is_other_plans(commit));
        let own = logged.take_while(|commit| commit.reverts != id).filter(|commit| {
            let is_recorded = subjects.contains(&commit.subject);
            if commit.story.is_empty() {
                is_recorded
            } else {
                commit.story == id && (is_recorded || has_title(&commit.subject))
            }
        });
        let mut commits: Vec<CommitId> = own.map(|commit| commit.id).collect();
        commits.reverse();
        Ok(commits)
    }

    /// Names the done stories that rely on this one, directly or through others.
    pub fn dependents_warning(&self) -> Option<String> {
        let mut found = vec![&self.story.id];
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            let stories = self.stories.plan.stories.iter();
            for story in stories.filter(|story| story.depends_on.contains(id)) {
                if !found.contains(&&story.id) {
                    found.push(&story.id);
                }
            }
            next += 1;
        }
        let listed = self.stories.backlog().items.into_iter();
        let done = listed.filter(|listed| listed.state == Status::Done);
        let done = done.map(|listed| listed.id).filter(|id| found[1..].contains(&id));
        let names = some_of(&done.collect::<Vec<_>>());
        (!names.is_empty()).then(|| format!("done stories depend on {}: {names}", self.story.id))
    }

    pub fn reopen_with_work(&self) -> Result<Request> {
        let id = &self.story.id;
        if self.story.state == Status::Done {
            return Err(Error::new(format!("{id} is done, and its work is committed"))
                .hint(format!("`ralph story redo {id} \"what is wrong\"` has it changed")));
        }
        let known = self.state.item(id);
        if known.work.is_some_and(|work| work.tree != work.base.tree) {
            // It has not been set aside yet, so the story still has it.
            return Ok(self.request(Handover::default()));
        }
        let (_, commit) = self.saved_work()?.ok_or_else(|| {
            Error::new(format!("no work on {id} is saved"))
                .hint(format!("`ralph story reopen {id}` begins it anew"))
        })?;
        Ok(self.request(Handover { work: Some(commit), ..Handover::default() }))
    }

    pub fn redo(&self, feedback: &str) -> Result<Request> {
        let id = &self.story.id;
        if feedback.trim().is_empty() || feedback.len() > MAX_FEEDBACK_BYTES {
            return Err(Error::new(format!("feedback is 1 to {MAX_FEEDBACK_BYTES} bytes long"))
                .hint(format!("say what is wrong: `ralph story redo {id} \"...\"`")));
        }
        if self.story.state != Status::Done {
            return Err(Error::new(format!("{id} is not done, so there is nothing to redo"))
                .hint(format!("`ralph hint --story {id} \"...\"` gives its agent advice")));
        }
        let mut built = Vec::new();
        for commit in self.commits()? {
            let (before, after) = self.git.trees_around(&commit)?;
            let files = Change::names(&self.git.changes(&before, &after)?);
            let message = self.git.describe(&commit, "%B")?;
            built.push(format!("Commit {commit}, which changed {files}:\n\n{message}"));
        }
        let built = without_middle(&built.join("\n\n"), BUILT_BYTES);
        let redo = Redo { built, feedback: feedback.trim().to_owned() };
        Ok(self.request(Handover { redo: Some(redo), ..Handover::default() }))
    }

    pub fn revert(&self) -> Result<Request> {
        let id = &self.story.id;
        self.ensure_free()?;
        let commits = self.commits()?;
        if self.story.state != Status::Done && !commits.is_empty() {
            return Err(Error::new(format!(
                "{id} is open again, and only a done story is reverted"
            ))
            .hint(format!("`ralph story done {id}` closes it first")));
        }
        if commits.is_empty() {
            return Err(Error::new(format!(
                "{id} is not done by any commit of its own on this branch"
            ))
            .hint(format!("`ralph story reopen {id}` only opens it again")));
        }
        if let Some(other) = self.squashed_into(&commits)? {
            return Err(Error::new(format!("the commit of {id} also holds the work of {other}"))
                .with_kind(ErrorKind::Failed)
                .hint(format!("have an agent take it out: `ralph story redo {id} \"...\"`")));
        }
        let head = self.tip()?;
        let mut tree = self.git.tree_of(head.as_ref())?;
        for commit in commits.iter().rev() {
            let (_, after) = self.git.trees_around(commit)?;
            let merged = self.git.merge(&after, &tree, &self.git.without_change(commit)?)?;
            if !merged.conflicts.is_empty() {
                let paths = some_of(&merged.conflicts);
                let message = format!("later commits changed the lines of {id} in {paths}");
                return Err(Error::new(message).with_kind(ErrorKind::Failed).hint(format!(
                    "revert the later stories first, or set `allowTestChanges` and have an agent do \
                    it: `ralph story redo {id} \"...\"`"
                )));
            }
            tree = merged.tree;
        }
        self.ensure_clean()?;
        let work = self.git.loose_commit(&tree, head.as_ref(), &format!("{id}, taken out"))?;
        Ok(self.request(Handover {
            work: Some(work),
            aim: Some(Aim::Revert),
            ..Handover::default()
        }))
    }

    /// Another story that one of `commits` marks, and that has lost the commit of its own.
    fn squashed_into(&self, commits: &[CommitId]) -> Result<Option<String>> {
        let plan = self.git.top.join(&self.stories.plan_key);
        for commit in commits {
            let (before, after) = self.git.trees_around(commit)?;
            for story in &false_marks::newly_marked(&self.git, &plan, [&before, &after]) {
                let other = StoryActions { git: self.git.clone(), story, ..*self };
                if !past(self.store, story).subjects.is_empty() && other.commits()?.is_empty() {
                    return Ok(Some(story.id.clone()));
                }
            }
        }
        Ok(None)
    }

    /// The run's branch may have been merged and deleted. Its next run then begins at HEAD.
    fn tip(&self) -> Result<Option<CommitId>> {
        Ok(self.git.tip()?.commit.or(self.git.resolve("HEAD")?))
    }

    /// The files of `own`, and how they differ from what is committed or is another story's work.
    fn uncommitted(&self, own: &Checkout) -> Result<(TreeId, Vec<Change>)> {
        let scratch = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        let own = own.clone().with_index(scratch.path().join("index"));
        let own = own.leaving_out(managed_keys(&self.git.paths(), self.stories));
        own.reuse_snapshot_index()?;
        let committed = own.head_tree()?;
        // An ignored file counts if it was added with `git add --force`.
        let mut added = own.staged_changes(&committed)?;
        added.retain(|change| change.old.is_none());
        let tree = own.snapshot(&own.apply(&committed, &added)?)?;
        let other = self.other_work().filter(|_| own.top == self.git.top);
        let mut changes = own.changes(&committed, &tree)?;
        if let Some((_, work)) = other.filter(|_| !changes.is_empty()) {
            changes = own.changes(&work.tree, &tree)?;
        }
        Ok((tree, changes))
    }

    fn is_isolated(&self) -> bool {
        if self.git.given_branch.is_some() {
            return self.is_live || !self.is_checked_out();
        }
        self.state.info.as_ref().is_some_and(|info| info.isolated)
    }

    fn is_checked_out(&self) -> bool {
        self.git.tip().is_ok_and(|tip| self.git.head().is_ok_and(|head| head == tip))
    }

    fn is_under_way(&self) -> bool {
        self.state.item(&self.story.id).work.is_some()
    }

    /// Another story whose unfinished work a stopped run has left in the checkout.
    fn other_work(&self) -> Option<(String, WorkInProgress)> {
        let under_way = self.state.under_way_with_changes().into_iter();
        let mut others = under_way.filter(|(id, _)| *id != self.story.id);
        let is_in_place = self.state.info.as_ref().is_some_and(|info| !info.isolated);
        others.next().filter(|_| is_in_place && !self.is_live)
    }

    fn ensure_free(&self) -> Result<()> {
        let id = &self.story.id;
        if self.is_live && self.state.item(id).handover.aim.is_some() {
            return Err(Error::new(format!("your earlier change to {id} is still being verified"))
                .hint("`ralph logs -f` follows it"));
        }
        match self.other_work() {
            Some((other, _)) if self.state.item(&other).decision != Some(Decision::Skip) => {
                Err(Error::new(format!("the unfinished work on {other} is among the files")).hint(
                    format!(
                        "run `ralph story skip {other}` first, which has it saved and set aside; \
                        `ralph story reopen {other} --with-work` brings it back. Until then, \
                        `ralph resume` would commit your changes as {other}"
                    ),
                ))
            }
            _ => Ok(()),
        }
    }

    /// In place, whatever is among the files would go into the commit.
    fn ensure_clean(&self) -> Result<()> {
        if self.is_live || self.is_isolated() || self.is_under_way() {
            return Ok(());
        }
        let (_, changes) = self.uncommitted(&self.git)?;
        if changes.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("there is uncommitted work: {}", Change::names(&changes)))
            .hint("commit or stash it, or have git ignore it"))
    }

    /// As a reopening, which is all that an older ralph would make of it.
    fn request(&self, handover: Handover) -> Request {
        let Item { id, title } = self.story.item();
        Request::Decide { item: id, title, decision: Decision::Reopen, handover }
    }
}
