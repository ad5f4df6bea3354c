//! Brings a branch up to date with its base. The loop verifies the merged files on a detached HEAD,
//! with an agent if they need one. Only then does the branch move, so a failure leaves it alone.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use super::{IsOwnChange, Launch, plan_branch};
use crate::attempt::Workspace;
use crate::config;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::git::{Change, Checkout, Entry, EntryKind, Merged};
use crate::journal::RunFolder;
use crate::plan::{Mark, Plan, Story};
use crate::record::{
    Aim, CommitId, Decision, Handover, Head, Item, Overrides, Request, Status, Strategy, TreeId,
    Verdict, WorkSpec,
};
use crate::work::merging::Merging;
use crate::work::{Stories, Work};

pub struct CatchUp {
    git: Checkout,
    /// The same, without the plan and the other files that ralph manages.
    blind: Checkout,
    pub branch: String,
    tip: CommitId,
    base_name: String,
    base: CommitId,
    merged: Merged,
    /// The plan as the checkout had it.
    stories: Option<Stories>,
    /// The merge, conflicts and all, as a commit on no branch.
    draft: CommitId,
    /// Holds this command's own snapshot index.
    _scratch: tempfile::TempDir,
}

pub enum CaughtUp {
    /// The ref `former` keeps the commits from before.
    Rebased { former: String },
    /// Unless its history `is_shared`, a rebase would have mixed the work of several commits.
    Merged { is_shared: bool },
}

impl CatchUp {
    /// Changes nothing. The `stories` may have uncommitted marks.
    pub fn plan(
        git: &Checkout,
        (branch, tip): (String, CommitId),
        (base_name, base): (String, CommitId),
        stories: Option<Stories>,
        is_own_change: IsOwnChange,
    ) -> Result<Self> {
        let scratch = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        let git = git.clone().with_index(scratch.path().join("index"));
        git.reuse_snapshot_index()?;
        let config_key = git.paths().key(config::FILE_NAME);
        let plan_files = stories.iter().flat_map(|stories| stories.files().into_keys());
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
        let mut merged = git.merge_commits(&tip, &base)?;
        if let Some(ours) = &stories
            && plan_in(&git, ours, Some(&base))?
                .is_some_and(|theirs| ours.plan.is_replaced_by(&theirs))
        {
            // Merged line by line, its marks would land on this plan's stories.
            let mut kept = git.all_changes(&merged.tree, &git.tree_of(Some(&tip))?)?;
            let files = ours.files();
            kept.retain(|change| files.contains_key(&change.path));
            merged.tree = git.apply(&merged.tree, &kept)?;
            merged.conflicts.retain(|path| !files.contains_key(Path::new(path)));
        }
        if merged.conflicts.iter().any(|path| Path::new(path) == config_key) {
            let message = format!("{} conflicts, and no agent may edit it", config::FILE_NAME);
            return Err(Error::new(message).hint(format!("run `git merge {base_name}` yourself")));
        }
        let message = format!("{branch} with {base_name}, not yet verified");
        let draft = git.commit_tree(&merged.tree, &[&tip, &base], &message, None)?;
        Ok(Self {
            git,
            blind,
            branch,
            tip,
            base_name,
            base,
            merged,
            stories,
            draft,
            _scratch: scratch,
        })
    }

    /// Checks the merge out, and returns the files as they then are. The caller holds the lock.
    pub fn enter(&self) -> Result<TreeId> {
        if self.git.head()? != self.old_head() {
            return Err(Error::new(format!("{} has just moved", self.branch)).hint("try again"));
        }
        let switch = ["switch", "--quiet", "--no-recurse-submodules", "--no-overwrite-ignore"];
        let switched = self.git.run(switch.into_iter().chain(["--detach", self.draft.as_str()]));
        switched.map_err(|error| error.hint("commit or move what git names, and try again"))?;
        if let Err(error) = self.update_submodules() {
            self.go_back()?;
            return Err(error.hint(format!("or run `git merge {}` yourself", self.base_name)));
        }
        self.git.snapshot(&self.merged.tree)
    }

    /// Checks out HEAD's commit in the submodules that the merge moves.
    fn update_submodules(&self) -> Result<()> {
        let is_submodule = |side: &Option<Entry>| {
            side.as_ref().is_some_and(|entry| entry.kind() == EntryKind::Submodule)
        };
        let mut moved = self.git.changes(&self.git.tree_of(Some(&self.tip))?, &self.merged.tree)?;
        moved.retain(|change| is_submodule(&change.old) && is_submodule(&change.new));
        if moved.is_empty() {
            return Ok(());
        }
        let update = "--literal-pathspecs submodule --quiet update --checkout --recursive --";
        let paths = moved.iter().map(|change| change.path.as_os_str());
        self.git.run(update.split(' ').map(OsStr::new).chain(paths)).map(drop)
    }

    fn go_back(&self) -> Result<()> {
        self.git.run([
            "switch",
            "--quiet",
            "--no-recurse-submodules",
            "--no-guess",
            &self.branch,
        ])?;
        self.update_submodules()
    }

    /// Puts back the uncommitted edits, such as those to the plan, that an agent has tidied away.
    pub fn restore_uncommitted(&self, entered: &TreeId) -> Result<Option<String>> {
        let git = &self.git;
        let found = git.snapshot(entered)?;
        let touched = git.changed_paths(entered, &found)?;
        let mut own = git.changes(&self.merged.tree, entered)?;
        own.retain(|change| touched.contains(&change.path));
        if own.is_empty() {
            return Ok(None);
        }
        let what = format!("your uncommitted {}, which the agent changed", Change::names(&own));
        let saved = git.save("before-catch-up", entered, Some(&self.draft), &what)?;
        let still_changed = git.changed_paths(&self.merged.tree, &found)?;
        own.retain(|change| !still_changed.contains(&change.path));
        self.restore(&found, &git.apply(&found, &own)?)?;
        Ok(Some(format!("{saved} keeps {what}")))
    }

    fn restore(&self, from: &TreeId, to: &TreeId) -> Result<()> {
        let folder = RunFolder::temporary(&self.git.state_folder());
        Workspace::in_place(self.git.clone(), folder, Arc::new(drop)).restore(from, to)
    }

    /// Without conflicts the merge is verified as it is, and an agent starts only if that fails.
    pub fn launch(
        &self,
        flags: Overrides,
        story_checks: Vec<String>,
        baseline: Vec<Verdict>,
    ) -> Launch {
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
            baseline,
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

    /// Puts the commits that were made on the detached HEAD under a ref, since no branch gets them.
    pub fn keep_commits(&self) -> Result<Option<String>> {
        let Some(head) = self.git.head()?.commit.filter(|head| *head != self.draft) else {
            return Ok(None);
        };
        let reference = format!("refs/ralph/during-catch-up-{}", &head.as_str()[..8]);
        self.git.run(["update-ref", &reference, head.as_str()])?;
        Ok(Some(reference))
    }

    /// `changes` lead from the files that `enter` gave to those that were verified.
    pub fn finish(&self, changes: &[Change]) -> Result<CaughtUp> {
        let git = &self.git;
        let tree = git.apply(&self.merged.tree, changes)?;
        let sides = [&self.tip, &self.base];
        let mut touched = self.merged.conflicts.clone();
        touched.extend(changes.iter().map(Change::name));
        let lost = self.blind.story_lost_in_merge(sides, &touched, &tree)?;
        let lost = lost.map(|story| format!("the resolved files have nothing left of {story}"));
        if let Some(message) = lost.or(self.fault_in_plan(&tree)?) {
            let hint = format!("try again, or run `git merge {}` yourself", self.base_name);
            return Err(Error::new(message).with_kind(ErrorKind::Failed).hint(hint));
        }
        let is_shared = !self.may_rebase()?;
        let rebased = if is_shared { None } else { self.rebase(&tree)? };
        let (commit, caught_up) = if let Some(commit) = rebased {
            let former = format!("refs/ralph/before-catch-up-{}", &self.tip.as_str()[..8]);
            git.run(["update-ref", &former, self.tip.as_str()])?;
            (commit, CaughtUp::Rebased { former })
        } else {
            let message = format!("Merge branch '{}' into {}", self.base_name, self.branch);
            (
                git.commit_tree(&tree, &[&self.tip, &self.base], &message, None)?,
                CaughtUp::Merged { is_shared },
            )
        };
        git.move_branch(&self.old_head(), Some(&commit))?;
        git.point_head_at(&self.old_head())?;
        git.unstage()?;
        Ok(caught_up)
    }

    /// The done stories that now ask for something else than was built.
    pub fn reworded(&self) -> Vec<String> {
        let Some(ours) = &self.stories else { return Vec::new() };
        let merged = Plan::read(&self.git.root, &self.git.top.join(&ours.plan_key));
        let is_reworded = |now: &&Arc<Story>| {
            let was = ours.plan.counterpart(now).or(ours.plan.story(&now.id));
            now.mark == Mark::Done
                && was.is_some_and(|was| was.mark == Mark::Done && !was.asks_the_same(now))
        };
        let stories = merged.iter().flat_map(|plan| &plan.stories);
        stories.filter(is_reworded).map(|story| story.id.clone()).collect()
    }

    /// Git or the agent may have to merge the plan, so its files cannot simply be put back.
    fn fault_in_plan(&self, resolved: &TreeId) -> Result<Option<String>> {
        let Some(ours) = &self.stories else { return Ok(None) };
        let git = &self.git;
        let files = ours.files();
        let changed = git.changed_paths(&git.tree_of(Some(&self.tip))?, resolved)?;
        let conflicts = self.merged.conflicts.iter().map(Path::new);
        let mut touched = changed.iter().map(AsRef::as_ref).chain(conflicts);
        if !touched.any(|path| files.contains_key(path) && path != ours.log_key) {
            return Ok(None);
        }
        let path = git.top.join(&ours.plan_key);
        // A base that has put a finished plan away leaves no mark to doubt.
        let is_done = |story: &Arc<Story>| story.mark != Mark::Open;
        if !path.exists() && ours.plan.stories.iter().all(is_done) {
            return Ok(None);
        }
        let theirs = plan_in(git, ours, Some(&self.base))?;
        let fork = plan_in(git, ours, git.merge_base(&self.tip, &self.base)?.as_ref())?;
        let fault = match Plan::read(&git.root, &path) {
            Ok(merged) => merged.fault_in_merge(&ours.plan, theirs.as_ref(), fork.as_ref()),
            Err(error) => Some(format!("cannot be run: {}", error.message)),
        };
        Ok(fault.map(|fault| format!("the resolved plan {fault}")))
    }

    /// Goes back to the branch. Returns the ref that keeps what was changed since `entered`.
    pub fn give_up(&self, entered: &TreeId) -> Result<Option<String>> {
        let git = &self.git;
        let found = git.snapshot(entered)?;
        let mut saved = None;
        if found != *entered {
            saved =
                Some(git.save("catch-up", &found, Some(&self.draft), "an unfinished catch-up")?);
            self.restore(&found, entered)?;
        }
        git.point_head_at(&Head { branch: None, commit: Some(self.draft.clone()) })?;
        git.unstage()?;
        self.go_back().map(|()| saved)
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
    /// conflicts, it gets the verified version of those files. `None` if that would put one story's
    /// work into another's commit.
    fn rebase(&self, verified: &TreeId) -> Result<Option<CommitId>> {
        let git = &self.git;
        let logged = git.story_commits(&self.tip)?;
        let owner_of = |id: &CommitId| {
            let known = logged.iter().find(|known| known.id == *id);
            let story = known.map(|known| format!("{}{}", known.story, known.reverts));
            story.filter(|story| !story.is_empty()).unwrap_or(id.to_string())
        };
        let mut tip = self.base.clone();
        let mut tree = git.tree_of(Some(&tip))?;
        let mut resolved_by = HashMap::new();
        for (commit, _) in git.commits_between(Some(&self.base), Some(&self.tip))? {
            let (before, after) = git.trees_around(&commit)?;
            let owner = owner_of(&commit);
            let is_taken = |change: &Change| {
                resolved_by.get(&change.name()).is_some_and(|first| *first != owner)
            };
            if self.blind.changes(&before, &after)?.iter().any(is_taken) {
                return Ok(None);
            }
            let merged = git.merge(&before, &tree, &after)?;
            let mut resolved = git.all_changes(&merged.tree, verified)?;
            resolved.retain(|change| merged.conflicts.contains(&change.name()));
            resolved_by.extend(merged.conflicts.into_iter().map(|path| (path, owner.clone())));
            tree = git.apply(&merged.tree, &resolved)?;
            tip = git.commit_tree(&tree, &[&tip], &git.describe(&commit, "%B")?, Some(&commit))?;
        }
        if tree == *verified {
            return Ok(Some(tip));
        }
        // The agent may have moved a story's work to other files.
        if !resolved_by.is_empty() && !self.blind.changes(&tree, verified)?.is_empty() {
            return Ok(None);
        }
        let message = format!("fix: catch up with {}", self.base_name);
        git.commit_tree(verified, &[&tip], &message, None).map(Some)
    }
}

/// What `commit` has in the files of `ours`, if that is a plan.
fn plan_in(git: &Checkout, ours: &Stories, commit: Option<&CommitId>) -> Result<Option<Plan>> {
    let stories = Stories::in_tree(git, &git.top.join(&ours.plan_key), &git.tree_of(commit)?);
    Ok(stories.map(|stories| stories.plan))
}
