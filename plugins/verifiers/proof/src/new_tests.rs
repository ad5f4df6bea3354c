//! The proof: a test or a check fails without the change.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{Revision, Tree};
use ralph_verifier_common::words::some_of;

use crate::change::Change;
use crate::context::Check;
use crate::hidden;
use crate::outcome::Failure;
use crate::trial::Trials;

/// Says what fails without the change, if anything does.
pub fn prove(trials: &mut Trials, change: &Change) -> Result<Option<String>> {
    if change.is_empty {
        return Ok(None);
    }
    let context = trials.context;
    let with_new_tests = change.new_tests_on_old_code();
    if let Some(own) =
        context.checks.iter().find(|check| check.is_own && check.tests_run != Some(0))
    {
        // A check that names a new test file would fail without the file, whatever that holds.
        let runs_new_tests = own.ran_tests() || (change.has_source && change.has_tests());
        let base = Tree::new(Revision::Base);
        if let Some(failure) =
            trials.run(if runs_new_tests { &with_new_tests } else { &base }, own)?
        {
            return Ok(Some(describe(own, &failure)));
        }
    }
    // The one task of a loop may be to make a failing check pass, with or without tests.
    let is_fixed =
        |check: &&Check| check.failed_before() == Some(true) && check.still_failing.is_empty();
    if context.claim.story.is_none()
        && change.has_source
        && let Some(check) = context.checks.iter().find(is_fixed)
    {
        return Ok(Some(format!("`{}` failed before the work, and passes now.", check.command)));
    }
    if !change.has_source {
        return Ok(None);
    }
    for check in context.test_checks().into_iter().filter(|check| !check.is_own) {
        let failed_before = check.failed_before();
        let failure = if !change.has_tests() && failed_before == Some(false) {
            None
        } else if change.has_inline_tests() || failed_before == Some(true) {
            trials.run(&with_new_tests, check)?
        } else {
            trials.run_affected(&with_new_tests, check, &change.test_files(Revision::Current))?
        };
        // The exit code of a check that failed already says nothing about this story.
        let is_news = |failure: &Failure| {
            !failure.tests.is_empty()
                || !check.still_failing.is_empty()
                || (failed_before != Some(true) && change.has_tests())
        };
        if let Some(failure) = failure.filter(is_news) {
            return Ok(Some(describe(check, &failure)));
        }
    }
    hidden::prove(trials)
}

fn describe(check: &Check, failure: &Failure) -> String {
    let command = check.command;
    if failure.did_not_build {
        format!(
            "Without the change, the tests of `{command}` do not build. That is weaker evidence than a failed assertion."
        )
    } else if failure.tests.is_empty() {
        format!("Without the change, `{command}` fails.")
    } else {
        format!("Without the change, `{command}` fails in {}.", some_of(&failure.tests))
    }
}
