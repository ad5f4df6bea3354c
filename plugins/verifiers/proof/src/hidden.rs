//! Tests that the agent never sees. The host lays them over a tree that asks for them.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{Finding, Report, Revision, Tree};
use ralph_verifier_common::output::failures::without_parameters;

use crate::context::{Check, Context};
use crate::outcome::Failure;
use crate::trial::Trials;

const HIDDEN: &str = "hidden-tests";
const NO_FOLDER: &str = "no-hidden-tests";
const MAX_NAMED: usize = 20;
const NOT_SEEN: &str = "the hidden tests may not have run: no check counts more tests with them";

pub enum Outcome {
    Rejected(Report),
    /// With a warning if nothing shows that any ran.
    Passed(Option<Finding>),
}

pub fn run(trials: &mut Trials) -> Result<Outcome> {
    let context = trials.context;
    if context.extra(HIDDEN).is_none() {
        let warn = |id| format!("no hidden tests ran: their folder has none named `{id}`");
        return Ok(Outcome::Passed(context.extra(NO_FOLDER).map(warn).map(Finding::new)));
    }
    let (mut were_counted, mut has_every_count) = (false, true);
    for check in checks(context) {
        if let Some(failure) = trials.run(&tree(Revision::Current), check)? {
            return Ok(Outcome::Rejected(rejection(check, &failure)));
        }
        were_counted |= trials.tests_run > check.tests_run;
        // A plain `go test` counts packages.
        has_every_count &=
            trials.tests_run.and(check.tests_run).is_some() && !check.command.contains("go test");
    }
    // The old code's test script may run files that the new one leaves out.
    trials.skips_hidden_tests = has_every_count && !were_counted;
    let have_run = were_counted || prove(trials)?.is_some();
    Ok(Outcome::Passed((!have_run).then(|| Finding::new(NOT_SEEN))))
}

/// They have passed with the change, so they prove it if they fail without.
pub fn prove(trials: &mut Trials) -> Result<Option<String>> {
    if trials.context.extra(HIDDEN).is_none() || trials.skips_hidden_tests {
        return Ok(None);
    }
    // The story's own check may fail there with or without them.
    for check in checks(trials.context).into_iter().filter(|check| !check.is_own) {
        if let Some(failure) = trials.run(&tree(Revision::Base), check)?
            && (check.failed_before() != Some(true) || !failure.tests.is_empty())
        {
            return Ok(Some("Without the change, the hidden tests fail.".into()));
        }
    }
    Ok(None)
}

/// It names the tests and quotes no output, which would give them away.
fn rejection(check: &Check, failure: &Failure) -> Report {
    let how = if failure.did_not_build { "do not build against the work" } else { "fail" };
    let summary = format!(
        "With the story's hidden tests added, the tests of `{}` {how}. You cannot see them. Read \
        the story again, and make the work right for every case that it describes.",
        check.command
    );
    let mut names: Vec<String> = failure.tests.iter().map(|name| without_values(name)).collect();
    names.dedup();
    let failed = names.iter().take(MAX_NAMED).map(|name| Finding::new(format!("failed: {name}")));
    Report::fail(summary).findings(failed)
}

/// A title may be made from a case's values too, as in `divides 8 by "2"`.
fn without_values(name: &str) -> String {
    let name = without_parameters(name);
    let title = name.find(' ').unwrap_or(name.len());
    match name[title..].find(|c: char| c.is_ascii_digit() || "\"'`{/=".contains(c)) {
        Some(value) => format!("{}…", &name[..title + value]),
        None => name.to_owned(),
    }
}

fn tree(start: Revision) -> Tree {
    let mut tree = Tree::new(start);
    tree.extras.push((HIDDEN.into(), "true".into()));
    tree
}

/// A check that ran no tests so far may find these.
fn checks<'a>(context: &'a Context<'a>) -> Vec<&'a Check<'a>> {
    let runs_tests = context.test_checks();
    let may_find_them = |check: &&Check| {
        check.tests_run == Some(0) || runs_tests.iter().any(|other| other.index == check.index)
    };
    context.checks.iter().filter(may_find_them).collect()
}
