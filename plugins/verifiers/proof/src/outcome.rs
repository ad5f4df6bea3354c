//! What one trial showed.

use ralph_plugin_sdk::verifier::Output;
use ralph_verifier_common::output::known::KnownFailures;
use ralph_verifier_common::output::{excerpt, failures, plain_lines};

const QUOTED_BYTES: usize = 3000;

/// A check that failed on a version of the project.
pub struct Failure {
    /// Empty if the runner names none.
    pub tests: Vec<String>,
    pub did_not_build: bool,
    pub quoted: String,
}

impl Failure {
    /// `None` if the check passed, or failed only in tests that fail with the change too.
    pub fn of(output: &Output, still_failing: &KnownFailures) -> Option<Self> {
        if output.status.success() {
            return None;
        }
        let lines = plain_lines(&[&output.stdout, &output.stderr]);
        let mut tests = failures::failed_tests(&lines);
        tests.retain(|name| !still_failing.contains(name));
        let did_not_build = failures::did_not_build(&lines);
        let is_new = still_failing.is_empty() || !tests.is_empty() || did_not_build;
        is_new.then(|| Self {
            tests,
            did_not_build,
            quoted: excerpt::failure(&lines, QUOTED_BYTES),
        })
    }
}
