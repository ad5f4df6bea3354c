//! Brings a branch up to date with its base. The loop verifies the merged files on a detached HEAD,
//! with an agent if they need one. Only then does the branch move, so a failure leaves it alone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{IsOwnChange, Launch, plan_branch};
use crate::attempt::Workspace;
use crate::config;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::git::{Change, Checkout, Merged};
use crate::journal::RunFolder;
use crate::record::{
    Aim, CommitId, Decision, Handover, Head, Item, Overrides, Request, Status, Strategy, TreeId,
    WorkSpec,
};
use crate::work::merging::Merging;

pub struct CatchUp {
    git: Checkout,
    /// The same, without the plan and the other files that ralph manages.
    blind: Checkout,
    pub branch: String,
    tip: CommitId,
    base_name: String,
    base: CommitId,
    merged: Merged,
    /// The merge, conflicts and all, as a commit on no branch.
    draft: CommitId,
    /// Holds this command's own snapshot index.
    _scratch: tempfile::TempDir,
}

pub struct CaughtUp {
    pub is_rebased: bool,
    /// The ref that keeps the commits from before a rebase.
    pub former: Option<String>,
}

impl CatchUp {
    /// Changes nothing. `plan_files` may have uncommitted marks.
    pub fn plan(
        git: &Checkout,
        (branch, tip): (String, CommitId),
        (base_name, base): (String, CommitId),
        plan_files: Vec<PathBuf>,
        is_own_change: IsOwnChange,
    ) -> Result<Self> {
        let scratch = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        let git = git.clone().with_index(scratch.path().join("index"));
        git.reuse_snapshot_index()?;
        let config_key = git.paths().key(config::FILE_NAME);
        let blind = git.clone().leaving_out(plan_files).leaving_out([config_key.clone()]);
        let found = blind.snapshot(&git.head_tree()?)?;
        let stray = plan_branch::stray_changes(&blind, &found, is_own_change)?;
        if !stray.is_empty() {
            return Err(Error::new(format!(
                "there is uncommitted work: {}",
                Change::names(&stray)
            ))
            .hint("commit or stash it, or let `ralph resume` finish it"));
        }
        let merged = git.merge_commits(&tip, &base)?;
        if merged.conflicts.iter().any(|path| Path::new(path) == config_key) {
            let message = format!("{} conflicts, and no agent may edit it", config::FILE_NAME);
            return Err(Error::new(message).hint(format!("run `git merge {base_name}` yourself")));
        }
        let message = format!("{branch} with {base_name}, not yet verified");
        let draft = git.commit_tree(&merged.tree, &[&tip, &base], &message, None)?;
        Ok(Self { git, blind, branch, tip, base_name, base, merged, draft, _scratch: scratch })
    }

    /// Checks the merge out, and returns the files as they then are. The caller holds the lock.
    pub fn enter(&self) -> Result<TreeId> {
        if self.git.head()? != self.old_head() {
            return Err(Error::new(format!("{} has just moved", self.branch)).hint("try again"));
        }
        let switch = ["switch", "--quiet", "--no-recurse-submodules", "--no-overwrite-ignore"];
        let switched = self.git.run(switch.into_iter().chain(["--detach", self.draft.as_str()]));
        switched.map_err(|error| error.hint("commit or move what git names, and try again"))?;
        self.git.snapshot(&self.merged.tree)
    }

    /// Without conflicts the merge is verified as it is, and an agent starts only if that fails.
    pub fn launch(&self, flags: Overrides, story_checks: Vec<String>) -> Launch {
        let conflicts = self.merged.conflicts.clone();
        let handover = Handover {
            work: Some(self.draft.clone()),
            is_in_checkout: true,
            aim: conflicts.is_empty().then_some(Aim::Finish),
            redo: None,
        };
        let work = Merging {
            branch: self.branch.clone(),
            base: self.base_name.clone(),
            conflicts,
            story_checks,
            status: Status::Open,
        };
        let Item { id, title } = work.item();
        let spec = WorkSpec::Task {
            task: title.clone(),
            strategy: Strategy::Reset,
            commit: false,
            capped: true,
            allow_test_changes: false,
        };
        let request = Request::Decide { item: id, title, decision: Decision::Reopen, handover };
        Launch {
            work: Some(Box::new(work)),
            request: Some(request),
            resume: Some(false),
            ..Launch::new(&self.git.root, spec, flags)
        }
    }

    /// `changes` lead from the files that `enter` gave to those that were verified.
    pub fn finish(&self, changes: &[Change]) -> Result<CaughtUp> {
        let git = &self.git;
        let tree = git.apply(&self.merged.tree, changes)?;
        self.ensure_no_story_is_lost(&tree)?;
        let is_rebased = self.may_rebase()?;
        let (commit, former) = if is_rebased {
            let former = format!("refs/ralph/before-catch-up-{}", &self.tip.as_str()[..8]);
            git.run(["update-ref", &former, self.tip.as_str()])?;
            (self.rebase(&tree)?, Some(former))
        } else {
            let message = format!("Merge branch '{}' into {}", self.base_name, self.branch);
            (git.commit_tree(&tree, &[&self.tip, &self.base], &message, None)?, None)
        };
        git.move_branch(&self.old_head(), Some(&commit))?;
        git.point_head_at(&self.old_head())?;
        git.unstage()?;
        Ok(CaughtUp { is_rebased, former })
    }

    /// Goes back to the branch. Returns the ref that keeps what was changed since `entered`.
    pub fn give_up(&self, entered: &TreeId) -> Result<Option<String>> {
        let git = &self.git;
        let found = git.snapshot(entered)?;
        let mut saved = None;
        if found != *entered {
            saved =
                Some(git.save("catch-up", &found, Some(&self.draft), "an unfinished catch-up")?);
            let folder = RunFolder::temporary(&git.state_folder());
            Workspace::in_place(git.clone(), folder, Arc::new(drop)).restore(&found, entered)?;
        }
        git.point_head_at(&Head { branch: None, commit: Some(self.draft.clone()) })?;
        git.unstage()?;
        git.run(["switch", "--quiet", "--no-recurse-submodules", "--no-guess", &self.branch])?;
        Ok(saved)
    }

    /// Checks may well pass once a conflict is resolved by dropping a story's code with its tests.
    fn ensure_no_story_is_lost(&self, resolved: &TreeId) -> Result<()> {
        let git = &self.blind;
        let kept = git.changed_paths(&git.tree_of(Some(&self.base))?, resolved)?;
        let own = git.commits_between(Some(&self.base), Some(&self.tip))?;
        for commit in git.story_commits(&self.tip)? {
            if commit.story.is_empty() || !own.iter().any(|(id, _)| *id == commit.id) {
                continue;
            }
            let (before, after) = git.trees_around(&commit.id)?;
            let changes = git.changes(&before, &after)?;
            if changes.iter().any(|change| self.merged.conflicts.contains(&change.name()))
                && !changes.iter().any(|change| kept.contains(&change.path))
            {
                let message = format!("the resolved files have nothing left of {}", commit.story);
                let hint = format!("try again, or run `git merge {}` yourself", self.base_name);
                return Err(Error::new(message).with_kind(ErrorKind::Failed).hint(hint));
            }
        }
        Ok(())
    }

    fn old_head(&self) -> Head {
        Head { branch: Some(self.branch.clone()), commit: Some(self.tip.clone()) }
    }

    /// Only if none of its own commits was pushed, or is a merge that a rebase would lose.
    fn may_rebase(&self) -> Result<bool> {
        let own = format!("{}..{}", self.base, self.tip);
        let all = self.git.run(["rev-list", &own])?;
        Ok(all == self.git.run(["rev-list", "--no-merges", &own, "--not", "--remotes"])?)
    }

    /// The branch's commits on top of the base, ending in the `verified` tree. Where one of them
    /// conflicts, it gets the verified version of those files.
    fn rebase(&self, verified: &TreeId) -> Result<CommitId> {
        let git = &self.git;
        let mut tip = self.base.clone();
        let mut tree = git.tree_of(Some(&tip))?;
        for (commit, _) in git.commits_between(Some(&self.base), Some(&self.tip))? {
            let (before, after) = git.trees_around(&commit)?;
            let merged = git.merge(&before, &tree, &after)?;
            let mut resolved = git.all_changes(&merged.tree, verified)?;
            resolved.retain(|change| merged.conflicts.contains(&change.name()));
            tree = git.apply(&merged.tree, &resolved)?;
            tip = git.commit_tree(&tree, &[&tip], &git.describe(&commit, "%B")?, Some(&commit))?;
        }
        if tree == *verified {
            return Ok(tip);
        }
        git.commit_tree(verified, &[&tip], &format!("fix: catch up with {}", self.base_name), None)
    }
}
