//! What one trial showed.

use ralph_plugin_sdk::ExitStatus;
use ralph_plugin_sdk::verifier::Output;
use ralph_verifier_common::output::{excerpt, failures, plain_lines};

use crate::context::Check;

const QUOTED_BYTES: usize = 3000;
const KILL: i32 = 9;
/// What a shell exits with if its command got that signal.
const KILLED: i32 = 128 + KILL;

/// A check that failed on a version of the project.
pub struct Failure {
    /// Empty if the runner names none.
    pub tests: Vec<String>,
    pub did_not_build: bool,
    /// It names a module or a function that this version does not have.
    pub lacks_code: bool,
    /// As when memory runs out, which says nothing about the code.
    pub was_killed: bool,
    pub quoted: String,
}

impl Failure {
    /// `None` if the check passed, or failed only in tests that are flaky or fail with the change.
    pub fn of(output: &Output, check: &Check) -> Option<Self> {
        if output.status.success() {
            return None;
        }
        let lines = plain_lines(&[&output.stdout, &output.stderr]);
        let mut tests = failures::tally(&lines);
        let is_cut_short =
            !matches!(output.status, ExitStatus::Code(_)) || failures::ended_early(&lines);
        let is_unexplained = tests.is_empty() || (is_cut_short && !check.still_failing.is_empty());
        tests.retain(|test| !check.still_failing.excuses(test) && !check.flaky.excuses(test));
        let did_not_build = failures::did_not_build(&lines);
        let is_new = is_unexplained || !tests.is_empty() || did_not_build;
        is_new.then(|| Self {
            tests: tests.into_iter().map(|(name, _)| name).collect(),
            did_not_build,
            lacks_code: failures::lacks_code(&lines),
            was_killed: matches!(
                output.status,
                ExitStatus::Signal(KILL) | ExitStatus::Code(KILLED)
            ),
            quoted: excerpt::failure(&lines, QUOTED_BYTES),
        })
    }
}
