//! Where the plan of a `--worktree` run stands, given that the checkout's copy is never marked.
//!
//! The true plan is in the newest run's backups. What the user has done since, to their own copy or
//! to the branch's, is taken in as an edit.

use std::path::{Path, PathBuf};

use super::managed_files;
use crate::error::{Error, Result};
use crate::git::Checkout;
use crate::journal::{RunFolder, Store};
use crate::paths::{Contents, Files};
use crate::record::{CommitId, Event, Head, RunInfo, State, WorkSpec};
use crate::work::{self, Stories, Work};

/// The commit that a run begins on. A new run catches up with HEAD, if the branch is only behind.
pub fn starting_point(git: &Checkout, branch: &str, is_resumed: bool) -> Result<CommitId> {
    let own = if is_resumed { git.branch_tip(branch)? } else { None };
    own.or(git.destination(branch)?).or(git.resolve("HEAD")?).ok_or_else(|| {
        Error::new("there is no commit to make a worktree from")
            .hint("make a first commit, or pass --no-worktree")
    })
}

/// Whether the checkout's file at `key` is still the one that the run took its copy from. On another
/// branch it is that branch's, and during a rebase or a merge it is nobody's.
pub fn is_users_copy(git: &Checkout, started_from: &Head, key: &Path) -> Result<bool> {
    let head = git.head()?;
    let is_untracked = || -> Result<bool> {
        let then = existing(git, started_from.commit.as_ref())?;
        Ok(committed(git, head.commit.as_ref(), key)?.is_none()
            && committed(git, then.as_ref(), key)?.is_none())
    };
    let is_home =
        head.branch == started_from.branch && (head.branch.is_some() || head == *started_from);
    Ok(git.unfinished_operation()?.is_none() && (is_home || key.is_absolute() || is_untracked()?))
}

/// `ralph plan` may put the next plan in the same file. That one names another branch than the run's.
pub fn other_branch(git: &Checkout, work: &dyn Work, key: &Path, bytes: &[u8]) -> Option<String> {
    let own = git.given_branch.as_ref()?;
    work.branch_named_in(key, bytes).filter(|branch| branch != own)
}

/// The work of a run that has a branch of its own.
pub struct BranchWork {
    /// As they should be.
    pub files: Files,
    /// The user's copies, as they were when their edits were last taken in.
    pub seen: Files,
}

impl BranchWork {
    /// `started_from` is `None` where the user has just named the plan in the checkout.
    pub fn gather(
        git: &Checkout,
        spec: &WorkSpec,
        tip: &CommitId,
        started_from: Option<&Head>,
    ) -> Result<Self> {
        let paths = git.paths();
        let earlier = earlier_run(git, spec, tip)?;
        let fork =
            git.resolve("HEAD")?.map(|head| git.merge_base(&head, tip)).transpose()?.flatten();
        let has_own_commits = fork.as_ref() != Some(tip);
        let copy = |folder: PathBuf, key: &Path| {
            managed_files::read(&managed_files::copy_path(&folder, key))
        };
        let source = |key: &Path| {
            let known = match &earlier {
                Some((run, _)) => copy(run.backups(), key),
                None if has_own_commits => committed(git, Some(tip), key)?,
                None => None,
            };
            if known.is_some() { Ok(known) } else { paths.read(key) }
        };
        let mut work = work::open(spec, &paths, &source, None)?;

        let is_merged = match (&earlier, &fork) {
            (Some((run, Some(left_at))), Some(fork)) => {
                let began_at = run.first_info().and_then(|info| info.head.commit);
                // A rebase has replaced `left_at`, but HEAD may have the whole branch.
                began_at.as_ref() != Some(left_at)
                    && (fork == tip || git.is_ancestor(left_at, fork)?)
            }
            _ => false,
        };
        let mut seen = Files::new();
        for key in work.files().into_keys() {
            let last_seen = earlier.as_ref().map(|(run, _)| copy(run.users_copies(), &key));
            let before = match &earlier {
                Some((_, left_at)) => {
                    let was = committed(git, left_at.as_ref(), &key)?;
                    take_edit(&mut *work, &key, &was, &committed(git, Some(tip), &key)?)?;
                    // Once the user has merged the work, their copy comes from the branch's.
                    match was.filter(|_| is_merged) {
                        None => copy_before_edits(git, spec, tip, fork.as_ref(), &key)?
                            .or(last_seen.clone().flatten()),
                        merged => merged,
                    }
                }
                None => committed(git, fork.as_ref(), &key)?,
            };
            let now = paths.read(&key)?;
            let counts =
                now.as_ref().is_some_and(|now| other_branch(git, &*work, &key, now).is_none())
                    && started_from.map_or(Ok(true), |head| is_users_copy(git, head, &key))?;
            if counts && (earlier.is_some() || has_own_commits) {
                take_edit(&mut *work, &key, &before, &now)?;
            }
            seen.insert(key, if counts { now } else { last_seen.unwrap_or(before) });
        }
        Ok(Self { files: work.files(), seen })
    }

    pub fn read(&self, git: &Checkout, key: &Path) -> Result<Contents> {
        self.files.get(key).cloned().map_or_else(|| git.paths().read(key), Ok)
    }

    /// The backups come first, since an edit that is taken in twice does no harm.
    pub fn store(&self, run: &RunFolder) -> Result<()> {
        for (folder, files) in [(run.backups(), &self.files), (run.users_copies(), &self.seen)] {
            for (key, contents) in files {
                managed_files::write(&managed_files::copy_path(&folder, key), contents)?;
            }
        }
        Ok(())
    }
}

/// The checkout's copy before the user's latest edits. Switching to another commit of the run's
/// branch changes the marks in it, and that is no edit. So find the newest run that began from
/// the same committed file, and take the copy that it saw. With no such run, take that file.
fn copy_before_edits(
    git: &Checkout,
    spec: &WorkSpec,
    tip: &CommitId,
    fork: Option<&CommitId>,
    key: &Path,
) -> Result<Contents> {
    let inherited = committed(git, fork, key)?;
    for run in runs_of(git, spec).into_iter().rev() {
        let began = latest_info(&run).and_then(|info| info.started_from?.commit);
        let then = existing(git, began.as_ref())?.map(|commit| git.merge_base(&commit, tip));
        if committed(git, then.transpose()?.flatten().as_ref(), key)? == inherited {
            return Ok(managed_files::read(&managed_files::copy_path(&run.users_copies(), key)));
        }
    }
    Ok(inherited)
}

/// A run may have been resumed from another commit than it began at.
fn latest_info(run: &RunFolder) -> Option<RunInfo> {
    run.state().map_or_else(|_| run.first_info(), |state| state.info)
}

fn committed(git: &Checkout, commit: Option<&CommitId>, key: &Path) -> Result<Contents> {
    match commit {
        Some(commit) if key.is_relative() => git.file(&git.tree_of(Some(commit))?, key),
        _ => Ok(None),
    }
}

/// A commit that a journal names may have been pruned since.
fn existing(git: &Checkout, commit: Option<&CommitId>) -> Result<Option<CommitId>> {
    commit.map_or(Ok(None), |commit| git.resolve(commit.as_str()))
}

fn take_edit(work: &mut dyn Work, key: &Path, before: &Contents, after: &Contents) -> Result<()> {
    match after {
        Some(bytes) if after != before => work.take_users_edit(key, before, bytes, &[]),
        _ => Ok(()),
    }
}

fn runs_of(git: &Checkout, spec: &WorkSpec) -> Vec<RunFolder> {
    let is_same = |info: RunInfo| match (&info.job, spec) {
        (WorkSpec::Stories { plan: one, .. }, WorkSpec::Stories { plan: other, .. }) => {
            one == other && info.folder == git.prefix
        }
        _ => false,
    };
    let mut runs = Store::of(git).runs();
    runs.retain(|run| run.first_info().is_some_and(is_same));
    runs
}

/// The newest run of this plan and the commit at which it left the branch. There is none if the user
/// has deleted the branch without merging it.
fn earlier_run(
    git: &Checkout,
    spec: &WorkSpec,
    tip: &CommitId,
) -> Result<Option<(RunFolder, Option<CommitId>)>> {
    let Some(run) = runs_of(git, spec).pop() else { return Ok(None) };
    let mut left_at = None;
    run.each_record(|record| match record.event {
        Event::RunStarted(info) | Event::RunResumed(info) => left_at = info.head.commit,
        Event::Done { commit: Some(commit), .. } | Event::Reverted { commit: Some(commit), .. } => {
            left_at = Some(commit)
        }
        _ => {}
    })?;
    let left_at = existing(git, left_at.as_ref())?;
    let is_merged = left_at.as_ref().map_or(Ok(false), |commit| git.is_ancestor(commit, tip))?;
    Ok((is_merged || git.tip()?.commit.is_some()).then_some((run, left_at)))
}

/// A plan as it truly stands, for commands outside a run.
pub struct StoredPlan {
    pub stories: Stories,
    /// For a run with a branch of its own: its folder, and the user's copies.
    own: Option<(RunFolder, Files)>,
}

impl StoredPlan {
    /// `git` is the checkout as the plan's runs see it.
    pub fn open(git: &Checkout, plan: &Path) -> Result<Self> {
        let paths = git.paths();
        let run = git.given_branch.as_ref().zip(Store::of(git).newest_run());
        let info = run.as_ref().and_then(|(_, run)| latest_info(run));
        let Some(((branch, run), info)) = run.zip(info) else {
            let stories = Stories::open(&paths, plan, None, &|key| paths.read(key))?;
            return Ok(Self { stories, own: None });
        };
        let git = &Checkout::open(&git.top.join(&info.folder))?.with_given_branch(branch);
        let tip = starting_point(git, branch, true)?;
        let plan = plan.strip_prefix(&git.root).unwrap_or(plan);
        let spec = WorkSpec::Stories { plan: plan.to_owned(), story: None };
        let work = BranchWork::gather(git, &spec, &tip, info.started_from.as_ref())?;
        let stories = Stories::open(&git.paths(), plan, None, &|key| work.read(git, key))?;
        // `ralph follow` makes runs of other plans on the same branch.
        let run = earlier_run(git, &spec, &tip)?.map_or(run, |(run, _)| run);
        Ok(Self { stories, own: Some((run, work.seen)) })
    }

    /// For a view of `run`, which is not live. If that died in a step in the user's checkout, the
    /// plan there may hold anything, and the run's backup counts.
    pub fn after(git: &Checkout, run: &RunFolder, state: &State, plan: &Path) -> Result<Stories> {
        if git.given_branch.is_some() || !state.has_unfinished_step() {
            Ok(Self::open(git, plan)?.stories)
        } else {
            Self::backed_up(git, run, plan)
        }
    }

    /// As `run` last had it.
    pub fn backed_up(git: &Checkout, run: &RunFolder, plan: &Path) -> Result<Stories> {
        let backup =
            |key: &Path| Ok(managed_files::read(&managed_files::find_copy(&run.backups(), key)));
        Stories::open(&git.paths(), plan, None, &backup)
    }

    /// Sets a story's mark. No run may be live.
    pub fn set_done(mut self, id: &str, done: bool) -> Result<()> {
        let before = self.stories.plan.files().clone();
        self.stories.plan.set_done(id, done)?;
        if let Some((run, seen)) = self.own {
            return BranchWork { files: self.stories.files(), seen }.store(&run);
        }
        let files = self.stories.plan.files().iter();
        let mut changed = files.filter(|(path, bytes)| before.get(*path) != Some(bytes));
        changed.try_for_each(|(path, bytes)| crate::files::write_atomically(path, bytes))
    }
}
