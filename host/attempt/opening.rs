//! The checks that are about the whole project: those before any work, and those after the last.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::verification::Verification;
use super::{Attempt, OpeningStep, Workspace, isolation};
use crate::config::Verifier;
use crate::core::{OpeningChecks, TaskResult};
use crate::error::Result;
use crate::record::{Base, Event, GUARD, Head, PROOF, TreeId};
use crate::text::some_of;
use crate::verify::{self, Claim, build_output};
use crate::work::Goal;

const OUTPUT_FOLDERS: &str = "_build build coverage dist htmlcov node_modules obj out target venv \
    .cache .gradle .next .nox .nyc_output .tox .turbo .venv";

pub fn run_checks(attempt: &Attempt, step: &OpeningStep) -> Result<TaskResult> {
    let Attempt { workspace, setup, .. } = attempt;
    let tree = look_at_tip(attempt, &step.tip)?;
    let mut detected = step.detected_checks.clone();
    if detected.is_empty() {
        detected = verify::detect(&setup.tools.verifiers, &workspace.git.root);
        if !detected.is_empty() {
            workspace.record(Event::ChecksDetected { commands: detected.clone() });
        }
    }
    let verifiers =
        verify::with_checks(&setup.tools.plugins, &setup.tools.verifiers, &detected, None)?;
    let wanted: Vec<_> =
        verifiers.iter().filter(|verifier| verifier.plugin.has("baseline")).collect();
    let claim = Claim::default();
    let verification = Verification::of(attempt, None, &claim, &verifiers);
    let round = verification.run(&wanted, &tree, &tree, &[])?;
    workspace.ensure_undisturbed(&step.tip)?;
    let after = if wanted.is_empty() { tree } else { without_artifacts(workspace, &tree)? };
    let Some(round) = round else { return Ok(TaskResult::Cancelled) };
    if workspace.worktree.is_some() {
        isolation::refuse_missing_files(&setup.checkout, &workspace.git, &round.verdicts)?;
    }
    Ok(TaskResult::OpeningChecks(OpeningChecks {
        base: Base { commit: step.tip.commit.clone(), tree: after },
        verdicts: round.verdicts,
        has_checks: verifiers.iter().any(|verifier| ![GUARD, PROOF].contains(&verifier.name())),
    }))
}

pub fn recheck(attempt: &Attempt, tip: &Head, goals: &[Goal]) -> Result<TaskResult> {
    let tree = look_at_tip(attempt, tip)?;
    // A story's check may run what the project's checks build, and that may be of another commit.
    if !build_output::find(&attempt.workspace.git)?.is_empty() {
        let tools = &attempt.setup.tools;
        let detected = verify::detect(&tools.verifiers, &attempt.workspace.git.root);
        let verifiers = verify::with_checks(&tools.plugins, &tools.verifiers, &detected, None)?;
        let checks: Vec<_> = verifiers.iter().filter(|check| check.command.is_some()).collect();
        let claim = Claim::default();
        Verification::of(attempt, None, &claim, &verifiers).run(&checks, &tree, &tree, &[])?;
    }
    let mut failures = Vec::new();
    for goal in goals {
        let Some((story, check)) = goal.story.as_ref().zip(goal.check.as_ref()) else { continue };
        let verifiers = [Verifier::for_command(&attempt.setup.tools.plugins, check)?];
        let claim = Claim { goal: goal.clone(), ..Claim::default() };
        let verification = Verification::of(attempt, None, &claim, &verifiers);
        let Some(mut round) = verification.run(&[&verifiers[0]], &tree, &tree, &[])? else {
            return Ok(TaskResult::Cancelled);
        };
        failures.extend(
            round
                .verdicts
                .pop_if(|verdict| verdict.rejects())
                .map(|failed| (story.clone(), failed)),
        );
    }
    attempt.workspace.ensure_undisturbed(tip)?;
    super::verification::take_back_artifacts(attempt.workspace, &tree)?;
    Ok(TaskResult::Rechecked(failures))
}

/// The branch's newest commit in a worktree, or the user's files as they are.
fn look_at_tip(attempt: &Attempt, tip: &Head) -> Result<TreeId> {
    let workspace = attempt.workspace;
    let committed = workspace.git.tree_of(tip.commit.as_ref())?;
    if workspace.worktree.is_none() {
        return workspace.git.snapshot(&committed);
    }
    attempt.load(tip.commit.as_ref(), &committed)?;
    workspace.git.stage(&committed)?;
    Ok(committed)
}

/// The files after the checks ran on `tree`. What they added is no work, then or later.
fn without_artifacts(workspace: &Workspace, tree: &TreeId) -> Result<TreeId> {
    let git = &workspace.git;
    let after = git.snapshot(tree)?;
    let (added, rewritten): (Vec<_>, Vec<_>) =
        git.changes(tree, &after)?.into_iter().partition(|change| change.old.is_none());
    git.note_rewritten(rewritten.into_iter().map(|change| change.path).collect())?;
    if added.is_empty() {
        return Ok(after);
    }
    let known = git.entries(tree)?;
    // A whole folder only if it is new and plainly holds output: in any other, an agent may work.
    let is_output = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default();
        let is_named_so = OUTPUT_FOLDERS.split_whitespace().any(|usual| name == usual);
        !name.is_empty()
            && !known.contains_key(*folder)
            && (is_named_so || git.top.join(folder).join("CACHEDIR.TAG").exists())
    };
    let paths = added
        .iter()
        .map(|change| change.path.ancestors().filter(is_output).last().unwrap_or(&change.path));
    let artifacts: BTreeSet<PathBuf> = paths.map(Path::to_owned).collect();
    let names = some_of(&artifacts.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
    let mut message =
        format!("the checks wrote {names}, which git does not ignore; commits leave that out");
    // The user may have written such a file meanwhile, and no snapshot will hold it.
    let loose: Vec<_> =
        added.iter().filter(|change| artifacts.contains(&change.path)).cloned().collect();
    if workspace.worktree.is_none() && !loose.is_empty() {
        let name = format!("{}/written", workspace.run.number);
        let what = "the files that appeared during the opening checks";
        let saved =
            git.save(&name, &git.apply(tree, &loose)?, git.head()?.commit.as_ref(), what)?;
        message += &format!(", and {saved} keeps a copy");
    }
    workspace.record(Event::notice(message));
    git.exclude_artifacts(artifacts.into_iter().collect())?;
    git.snapshot(tree)
}
