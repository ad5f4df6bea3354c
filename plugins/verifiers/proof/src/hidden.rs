//! Tests that the agent never sees. The host lays them over a tree that asks for them.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{Finding, Report, Revision, Tree};

use crate::context::Check;
use crate::outcome::Failure;
use crate::trial::Trials;

const HIDDEN: &str = "hidden-tests";
const MAX_NAMED: usize = 20;

/// A rejection if they fail. It names the tests and quotes no output, which would give them away.
pub fn run(trials: &mut Trials) -> Result<Option<Report>> {
    let Some((check, failure)) = first_failure(trials, Revision::Current)? else { return Ok(None) };
    let how = if failure.did_not_build { "do not build against the work" } else { "fail" };
    let summary = format!(
        "With the story's hidden tests added, the tests of `{}` {how}. You cannot see them. Read \
        the story again, and make the work right for every case that it describes.",
        check.command
    );
    let failed =
        failure.tests.iter().take(MAX_NAMED).map(|name| Finding::new(format!("failed: {name}")));
    Ok(Some(Report::fail(summary).findings(failed)))
}

/// They have passed with the change, so they prove it if they fail without.
pub fn prove(trials: &mut Trials) -> Result<Option<String>> {
    let failure = first_failure(trials, Revision::Base)?;
    let failure = failure.filter(|(check, failure)| {
        check.failed_before() != Some(true) || !failure.tests.is_empty()
    });
    Ok(failure.map(|_| "Without the change, the hidden tests fail.".into()))
}

fn first_failure<'a>(
    trials: &mut Trials<'a>,
    start: Revision,
) -> Result<Option<(&'a Check<'a>, Failure)>> {
    let context = trials.context;
    if context.extra(HIDDEN).is_none() {
        return Ok(None);
    }
    let mut tree = Tree::new(start);
    tree.extras.push((HIDDEN.into(), "true".into()));
    // A check that ran no tests so far may find these.
    let runs_tests = context.test_checks();
    let may_find_them = |check: &&Check| {
        check.tests_run == Some(0) || runs_tests.iter().any(|other| other.index == check.index)
    };
    for check in context.checks.iter().filter(may_find_them) {
        if let Some(failure) = trials.run(&tree, check)? {
            return Ok(Some((check, failure)));
        }
    }
    Ok(None)
}
