//! A branch that was rebased or merged after its run is verified again before it is pushed.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::attempt::stored_plan::StoredPlan;
use crate::config::names_dependencies;
use crate::error::{Error, ErrorKind, Result};
use crate::finish;
use crate::git::Checkout;
use crate::journal::{Journal, Store};
use crate::record::{
    CommitId, Decision, Event, Evidence, ItemState, Overrides, ProofMode, Record, RunInfo, Status,
    Verdict, WorkSpec,
};
use crate::runner::{self, Scope, StoryCommit};
use crate::text::all_of;
use crate::ui::say;
use crate::work::{self, Goal};

/// Notes the result in the journal of the newest run, which is the one that is delivered.
pub fn if_rewritten(git: &Checkout, info: &RunInfo, json: bool) -> Result<()> {
    let Some(run) = Store::of(git).newest_run() else { return Ok(()) };
    let state = run.state()?;
    let head = git.tip()?;
    let is_same_work = state
        .info
        .as_ref()
        .is_some_and(|ran| ran.job == info.job && ran.head.branch == head.branch);
    let trusted = finish::newest_trusted_commit(git, &run)?.filter(|_| is_same_work);
    let Some((trusted, tip)) = trusted.zip(head.commit) else { return Ok(()) };
    let is_rewritten = !git.only_adds_commits(&trusted, &tip);
    // A story that is done on a person's word may be in the commits that they made themselves.
    let is_on_their_word = |known: &ItemState| {
        known.decision == Some(Decision::Done)
            || (known.settled == Some(Status::Done) && !known.verified)
    };
    let has_their_work = matches!(info.job, WorkSpec::Stories { .. })
        && trusted != tip
        && Store::of(git).state_with_inbox(&run)?.items.values().any(is_on_their_word);
    if !is_rewritten && !has_their_work {
        return Ok(());
    }

    let how = if is_rewritten { "was rebased or merged" } else { "has gained commits" };
    say::note(&format!("The branch {how} since it was verified, so it is verified again."));
    // A worktree installs the dependencies as they are now. The checkout may have older ones.
    let has_same_dependencies = changed_manifest(git, &trusted).is_ok_and(|path| path.is_none());
    let is_checked_out = git.given_branch.is_none() && has_same_dependencies && {
        let files = git.snapshot(&git.head_tree()?)?;
        runner::stray_changes(git, &files, crate::setup::is_own_change)?.is_empty()
    };
    let check = all_of(&story_checks(git, &Store::of(git), info)?);
    let goal = Goal { check, allow_test_changes: true, ..Goal::default() };
    let flags = Overrides { proof: Some(ProofMode::Off), ..info.flags.clone() };
    let baseline = state.baseline;
    let frontend = super::running::frontend(json);
    let verdicts = if is_checked_out {
        let scope = Scope { clean: false, base: None, goal, baseline, managed: Vec::new() };
        runner::verify_by_hand(&git.root, &flags, &scope, frontend)?
    } else {
        let commits = [StoryCommit { commit: tip.clone(), goal, baseline: Some(baseline) }];
        runner::verify_commits(&git.root, &flags, &commits, Vec::new(), frontend)?.concat()
    };
    let note =
        |event| Journal::open(&run, state.turns)?.append(&Record::new(Timestamp::now(), event));
    if verdicts.iter().any(Verdict::rejects) || Evidence::of(&verdicts) == Evidence::None {
        let message =
            format!("the branch {how}, and at {} it does not pass its checks", &tip.as_str()[..7]);
        note(Event::warning(None, &message))?;
        return Err(Error::new(message)
            .with_kind(ErrorKind::Failed)
            .hint("fix that, or have an agent do it with `ralph loop --commit --pr \"...\"`"));
    }
    note(Event::BranchVerified { commit: tip })
}

/// For a merge or a revert that was verified in the checkout, where ralph installs nothing.
pub fn warn_of_old_install(git: &Checkout, before: &CommitId) {
    if let Ok(Some(path)) = changed_manifest(git, before) {
        let name = git.paths().name(&path);
        say::warning(&format!(
            "{name} has changed, and the checks may have run with the old packages"
        ));
        say::hint("`ralph verify --clean` runs them with a new install");
    }
}

/// A file that says what to install, and differs between `before` and the branch.
fn changed_manifest(git: &Checkout, before: &CommitId) -> Result<Option<PathBuf>> {
    let (old, new) = (git.tree_of(Some(before))?, git.tree_of(git.tip()?.commit.as_ref())?);
    let mut paths = git.changes(&old, &new)?.into_iter().map(|change| change.path);
    Ok(paths.find(|path| names_dependencies(path)))
}

/// The own checks of the run's verified stories.
pub fn story_checks(git: &Checkout, store: &Store, info: &RunInfo) -> Result<Vec<String>> {
    let WorkSpec::Stories { plan, .. } = &info.job else { return Ok(Vec::new()) };
    let plan = git.top.join(&info.folder).join(plan);
    // A finished plan may have been put away.
    if git.given_branch.is_none() && !plan.exists() {
        return Ok(Vec::new());
    }
    let goals = work::verified_goals(&StoredPlan::open(git, &plan)?.stories, store);
    let mut checks: Vec<String> = goals.into_iter().filter_map(|goal| goal.check).collect();
    checks.sort();
    checks.dedup();
    Ok(checks)
}
