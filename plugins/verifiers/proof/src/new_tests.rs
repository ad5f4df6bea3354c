//! The proof: a test or a check fails without the change.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{Revision, Tree};
use ralph_verifier_common::collections::Set;
use ralph_verifier_common::output::failures::without_parameters;
use ralph_verifier_common::words::some_of;

use crate::assertions::Added;
use crate::change::Change;
use crate::context::Check;
use crate::hidden;
use crate::old_tests::ChangedBehaviour;
use crate::outcome::Failure;
use crate::trial::Trials;

/// Says what fails without the change, if anything does.
pub fn prove(
    trials: &mut Trials,
    change: &Change,
    changed: Option<&ChangedBehaviour>,
) -> Result<Option<String>> {
    let context = trials.context;
    if change.is_empty || context.checks.iter().any(|check| check.fails) {
        return Ok(None);
    }
    let changed = changed.filter(|_| !context.claim.allow_test_changes);
    let is_telling = |check: &Check, failure: &Failure| {
        let may_be_flake = failure.tests.is_empty()
            && (failure.was_killed || (!failure.did_not_build && !check.flaky.is_empty()));
        !may_be_flake
            && !only_misses_a_stub(change, check, failure)
            && !changed.is_some_and(|changed| only_restates(change, check, changed, failure))
    };
    let with_new_tests = change.new_tests_on_old_code();
    if let Some(own) =
        context.checks.iter().find(|check| check.is_own && check.tests_run != Some(0))
    {
        // A check that names a new test file would fail without the file, whatever that holds.
        let runs_new_tests = own.ran_tests()
            || (change.has_tests() && (change.has_source || !own.only_reads_files()));
        let is_suite = own.ran_tests() || changed.is_some_and(|changed| changed.check == own.index);
        let base = Tree::new(Revision::Base);
        if let Some(failure) =
            trials.run(if runs_new_tests { &with_new_tests } else { &base }, own)?
            && (if is_suite { is_telling(own, &failure) } else { !failure.was_killed })
            && !new_tests_are_idle(trials, change, own, &failure)?
        {
            return Ok(Some(describe(own, &failure)));
        }
    }
    // The one task of a loop may be to make a failing check pass, with or without tests.
    if context.claim.story.is_none()
        && change.has_source
        && let Some(check) = context.checks.iter().find(|check| check.is_fixed())
        // It may only have lacked dependencies that are installed now.
        && trials.run(&Tree::new(Revision::Base), check)?.is_some()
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
        if let Some(failure) = failure.filter(is_news)
            && is_telling(check, &failure)
            && !new_tests_are_idle(trials, change, check, &failure)?
        {
            return Ok(Some(describe(check, &failure)));
        }
    }
    hidden::prove(trials)
}

/// A test that is skipped or asserts nothing still fails where what it imports is missing.
fn only_misses_a_stub(change: &Change, check: &Check, failure: &Failure) -> bool {
    failure.lacks_code
        && change.has_tests()
        && change.added_to_tests == Added::Nothing
        && (check.is_own || !check.is_fixed())
}

/// The same for a test that a mark or a condition keeps from counting. Only the runner knows that.
fn new_tests_are_idle(
    trials: &mut Trials,
    change: &Change,
    check: &Check,
    failure: &Failure,
) -> Result<bool> {
    let is_doubtful =
        failure.lacks_code && change.marks_tests && change.added_to_tests == Added::Test;
    let Some(now) = check.tests_run.filter(|_| is_doubtful) else { return Ok(false) };
    trials.run(&Tree::new(Revision::Base), check)?;
    Ok(trials.tests_run.is_some_and(|before| before >= now))
}

/// A test that was changed to expect what the code now does fails on the old code, whether the
/// change is a fix or a regression.
fn only_restates(
    change: &Change,
    check: &Check,
    changed: &ChangedBehaviour,
    failure: &Failure,
) -> bool {
    if failure.tests.is_empty() || changed.tests.is_empty() || failure.did_not_build {
        return change.added_to_tests < Added::Test;
    }
    let [former, failed] = [&changed.tests, &failure.tests]
        .map(|tests| Set::from_iter(tests.iter().map(|name| without_parameters(name))));
    // The test may have got another name or file too.
    failed.is_subset(&former) || (failed.len() <= former.len() && !check.counts_more_tests())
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
