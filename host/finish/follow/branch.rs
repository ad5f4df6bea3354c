//! The pull request's branch, here and on origin.

use std::path::PathBuf;
use std::time::Duration;

use super::needs_person;
use super::results::{Ended, Results};
use super::stories::conflict_id_ending;
use crate::error::{Error, Result};
use crate::files::sha256;
use crate::finish::origin::{self, ORIGIN, UPSTREAM};
use crate::finish::remote::Failure;
use crate::git::Checkout;
use crate::process::CancelToken;
use crate::record::CommitId;
use crate::text::one_line;
use crate::ui::say;

/// Marks a merge that ralph committed with its conflicts, and names one of their files as JSON.
const TRAILER: &str = "Ralph-Conflict: ";

pub struct Branch<'a> {
    git: &'a Checkout,
    cancel: &'a CancelToken,
    name: String,
    base_name: String,
    base: CommitId,
    pushed: CommitId,
}

/// A merge of the base that is not pushed, since files in it hold conflict markers.
pub struct Conflict {
    pub merge: CommitId,
    pub paths: Vec<String>,
}

impl Conflict {
    pub fn unresolved(&self, branch: &str, why: &str) -> Error {
        let merge = &self.merge;
        needs_person(format!(
            "the conflicts with the base are not resolved: {}",
            one_line(why, 300)
        ))
        .hint(format!(
            "the local commit {merge} holds their markers: on {branch}, resolve them, commit and push"
        ))
        .hint(format!("or undo the merge there with `git reset --keep {merge}^`"))
    }
}

impl<'a> Branch<'a> {
    pub fn fetch(
        git: &'a Checkout,
        name: &str,
        base_name: &str,
        cancel: &'a CancelToken,
    ) -> Result<Self, Failure> {
        if git.tip()?.branch.as_deref() != Some(name) {
            let error = needs_person(format!("{name} is no longer checked out"));
            return Err(error.hint("switch back, then run `ralph follow` again").into());
        }
        let fetch = |remote: &str, branch: &str, role: &str| -> Result<CommitId, Failure> {
            let reference =
                format!("refs/worktree/ralph/follow-{role}-{}", &sha256(name.as_bytes())[..8]);
            let refspec = format!("+refs/heads/{branch}:{reference}");
            origin::talk(
                git,
                &["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", remote, &refspec],
                cancel,
            )
            .map_err(|error| Failure { error, retry_after: Some(Duration::ZERO) })?;
            Ok(git
                .resolve(&reference)?
                .ok_or_else(|| Error::new(format!("cannot fetch {branch}")))?)
        };
        let own = origin::pushed_to(git);
        let pushed = fetch(&own, name, "head")?;
        let base = fetch(
            if origin::upstream(git).is_some() { UPSTREAM } else { &own },
            base_name,
            "base",
        )?;
        if origin::default_branch(git, cancel) == name {
            let error = needs_person(format!(
                "{name} is origin's default branch, which ralph never pushes to"
            ));
            return Err(error.hint("open the pull request from another branch").into());
        }
        Ok(Self { git, cancel, name: name.into(), base_name: base_name.into(), base, pushed })
    }

    fn head(&self) -> Result<CommitId> {
        self.git.tip()?.commit.ok_or_else(|| Error::new(format!("{} has no commit", self.name)))
    }

    pub fn is_pushed_up_to(&self, commit: &str) -> bool {
        self.pushed.as_str() == commit
    }

    /// A story's commit as origin has it, which is another one after a rebase.
    pub fn pushed_commit(&self, story: &str, commit: &CommitId) -> Result<Option<CommitId>> {
        if self.is_pushed(commit)? {
            return Ok(Some(commit.clone()));
        }
        let mut logged = self.git.story_commits(&self.pushed)?.into_iter();
        Ok(logged.find(|logged| logged.story == story).map(|logged| logged.id))
    }

    fn is_pushed(&self, commit: &CommitId) -> Result<bool> {
        self.contains(&self.pushed, commit)
    }

    /// A commit that a rebase has dropped may be gone altogether.
    fn contains(&self, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        let exists = self.git.resolve(&format!("{commit}^{{commit}}"))?.is_some();
        Ok(exists && self.git.is_ancestor(commit, tip)?)
    }

    /// Pushes the newest finished story, by its id: what is on top of it may not be verified.
    pub fn push_verified(
        &mut self,
        results: &Results,
        plan_files: &[PathBuf],
    ) -> Result<bool, Failure> {
        let head = self.head()?;
        let conflict = self.unpushed_conflict()?;
        let merge = conflict.as_ref().map(|conflict| conflict.merge.clone());
        for (id, ended) in results.newest_first() {
            let Ended::Done { commit, trusted, .. } = ended else { continue };
            // A conflict over a deleted file can be resolved by leaving it as it is.
            let resolved = merge.as_ref().filter(|merge| id.ends_with(&conflict_id_ending(merge)));
            let Some(commit) = commit.as_ref().or(resolved) else { continue };
            if !self.contains(&head, commit)? || self.is_pushed(commit)? {
                continue;
            }
            if !trusted {
                return Err(needs_person(format!("nothing is pushed: no check verified {commit}"))
                    .hint("add a check under [[verify]] in ralph.toml; look at this commit and push it yourself")
                    .into());
            }
            if !self.git.is_ancestor(&self.pushed, commit)? {
                return Err(self.diverged().into());
            }
            if let Some(conflict) = &conflict {
                self.ensure_no_story_is_lost(conflict, commit, plan_files)?;
            }
            say::note(&format!("Pushing {} to {ORIGIN}", self.name));
            let refspec = format!("{commit}:refs/heads/{}", self.name);
            origin::push(self.git, &refspec, self.cancel).map_err(|error| {
                error.hint("fix what git reports, then run `ralph follow` again")
            })?;
            self.pushed = commit.clone();
            return Ok(true);
        }
        Ok(false)
    }

    fn ensure_no_story_is_lost(
        &self,
        Conflict { merge, paths }: &Conflict,
        resolved: &CommitId,
        plan_files: &[PathBuf],
    ) -> Result<()> {
        let git = self.git.clone().leaving_out(plan_files.to_vec());
        let [tip, base] = [1, 2].map(|parent| git.resolve(&format!("{merge}^{parent}")));
        let Some((tip, base)) = tip?.zip(base?) else { return Ok(()) };
        let lost = git.story_lost_in_merge([&tip, &base], paths, &git.tree_of(Some(resolved))?)?;
        let Some(story) = lost else { return Ok(()) };
        Err(needs_person(format!(
            "nothing is pushed: the resolved files have nothing left of {story}"
        ))
        .hint(format!("on {}, put that right, commit and push", self.name))
        .hint(format!("or undo the merge there with `git reset --keep {tip}`")))
    }

    /// Takes in what other people have pushed.
    pub fn catch_up(&self) -> Result<()> {
        let head = self.head()?;
        if self.git.is_ancestor(&self.pushed, &head)? {
            return Ok(());
        }
        if !self.git.is_ancestor(&head, &self.pushed)? {
            return Err(self.diverged());
        }
        self.fast_forward(&self.pushed)
    }

    fn fast_forward(&self, commit: &CommitId) -> Result<()> {
        if self.git.given_branch.is_none() {
            return self.git.run(["merge", "--quiet", "--ff-only", commit.as_str()]).map(drop);
        }
        if let Some(top) = self.git.checkout_using(&self.name)? {
            let message = format!("{} is checked out in {}", self.name, top.display());
            return Err(needs_person(message).hint("run `ralph follow` there"));
        }
        self.git.move_branch(&self.git.tip()?, Some(commit))
    }

    fn diverged(&self) -> Error {
        needs_person(format!("{} has different commits here and on {ORIGIN}", self.name))
            .hint("combine them with `git pull`, push, and run `ralph follow` again; ralph never forces a push")
    }

    /// The conflict with the base, if there is one. The base is then merged, for an agent to resolve.
    pub fn conflict(&self) -> Result<Option<Conflict>> {
        if let Some(conflict) = self.unpushed_conflict()? {
            return Ok(Some(conflict));
        }
        let head = self.head()?;
        let Some(fork_point) = self.git.merge_base(&head, &self.base)? else { return Ok(None) };
        let tree = |commit| self.git.tree_of(Some(commit));
        let merged = self.git.merge(&tree(&fork_point)?, &tree(&head)?, &tree(&self.base)?)?;
        if merged.conflicts.is_empty() {
            return Ok(None);
        }
        // Made beside the checkout and then moved to, so that a crash leaves no merge half done.
        let trailers =
            merged.conflicts.iter().map(|path| format!("{TRAILER}{}\n", serde_json::json!(path)));
        let message = format!(
            "Merge {} into {}\n\n{}",
            self.base_name,
            self.name,
            trailers.collect::<String>()
        );
        let parents = ["-p", head.as_str(), "-p", self.base.as_str()];
        let merge = self
            .git
            .run(["commit-tree", merged.tree.as_str(), "-m", &message].iter().chain(&parents))?;
        self.fast_forward(&CommitId::new(merge))?;
        self.unpushed_conflict()
    }

    fn unpushed_conflict(&self) -> Result<Option<Conflict>> {
        let range = format!("{}..{}", self.pushed, self.head()?);
        let grep = format!("--grep=^{TRAILER}");
        let args =
            ["log", "-1", "--merges", "--no-show-signature", "--format=%H%n%B", &grep, &range];
        let log = self.git.run(args)?;
        Ok(log.split_once('\n').map(|(merge, message)| {
            let named = message.lines().filter_map(|line| line.strip_prefix(TRAILER));
            let paths = named.filter_map(|path| serde_json::from_str(path).ok()).collect();
            Conflict { merge: CommitId::new(merge), paths }
        }))
    }
}
