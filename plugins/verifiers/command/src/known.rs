//! `known_failures`: a failed check passes if only tests that failed before the work still fail.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{Claim, Finding, Host, Report};
use ralph_verifier_common::output::known::{KnownFailures, MAX_KNOWN_FAILURES};
use ralph_verifier_common::words::{is_among, some_of};

use crate::attempt::Attempt;

/// Whether a failure in one part of the command keeps a later part from running.
pub fn may_stop_halfway(command: &str) -> bool {
    let exits_on_error = command.contains("set -e") || command.contains("errexit");
    let parts = command.trim().split("&&");
    let parts = parts.flat_map(|part| part.split(|c| exits_on_error && matches!(c, ';' | '\n')));
    let mut programs: Vec<&str> = parts.filter_map(|part| part.split_whitespace().next()).collect();
    programs.pop();
    programs.iter().any(|program| !is_among(program, "cd export source . set"))
}

/// The option with which the runner would stop at a known failure.
pub fn bail_option(command: &str) -> Option<&str> {
    let options = "--bail --fail-fast --failfast -failfast --max-failures --stop-on-failure";
    let mut names = command.split_whitespace().filter_map(|word| word.split('=').next());
    names.find(|name| is_among(name, options))
}

pub fn judge(host: &mut dyn Host, claim: &Claim, attempt: &Attempt) -> Result<Report> {
    let refuse = |why: String| Ok(attempt.report().findings([Finding::new(why)]));
    let failed = attempt.failed_tests();
    if failed.is_empty() || !attempt.is_complete() {
        return refuse(
            "`known_failures` does not apply: the output does not name all that failed".into(),
        );
    }
    if failed.len() > MAX_KNOWN_FAILURES {
        return refuse(format!(
            "`known_failures` does not apply to over {MAX_KNOWN_FAILURES} tests"
        ));
    }
    let summary = format!(
        "{} fails only in tests that failed before the work.\n{}",
        attempt.name(),
        KnownFailures::line(&attempt.tally())
    );
    let report = match claim.baseline.iter().find(|result| result.label == attempt.command) {
        Some(before) => {
            let known = KnownFailures::read(&before.summary);
            let new = attempt.tally().into_iter().filter(|test| !known.excuses(test));
            let new: Vec<String> = new.map(|(name, _)| name).collect();
            if !new.is_empty() {
                return refuse(format!("these did not fail before the work: {}", some_of(&new)));
            }
            Report::pass(summary)
        }
        // This is the run before any work, which later ones are compared with.
        None if claim.iteration == 0 && claim.task.is_empty() && host.changes()?.is_empty() => {
            Report::skip(summary)
        }
        None => return refuse("there is no earlier run to tell known failures by".into()),
    };
    let warning = Finding::new(format!("known failures: {}", some_of(&failed)));
    Ok(Report { tests_run: attempt.tests_run(), ..report.warnings([warning]) })
}
