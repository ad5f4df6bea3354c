//! One run of the command, and the report on it.

use ralph_plugin_sdk::verifier::{Finding, Host, Output, Report};
use ralph_plugin_sdk::{Command, ExitStatus, Result};
use ralph_verifier_common::output::{self, CACHED, count, excerpt, failures, plain_lines};

/// Bytes of output that a rejection quotes. It goes into the next prompt.
const FAILURE_BUDGET: usize = 5800;
/// Bytes of output that a pass quotes, as evidence for the Oracle and the report.
const PASS_BUDGET: usize = 400;

pub struct Attempt<'a> {
    pub command: &'a str,
    lines: Vec<String>,
    output: Output,
}

impl<'a> Attempt<'a> {
    pub fn run(host: &mut dyn Host, command: &'a str) -> Result<Self> {
        let output = host.run(&Command::new("sh").args(["-c", command]), None)?;
        Ok(Self { command, lines: plain_lines(&[&output.stdout, &output.stderr]), output })
    }

    pub fn status(&self) -> ExitStatus {
        self.output.status
    }

    pub fn name(&self) -> String {
        format!("`{}`", excerpt::clip(self.command, 200))
    }

    pub fn failed_tests(&self) -> Vec<String> {
        failures::failed_tests(&self.lines)
    }

    /// A missed threshold for coverage counts as one more failure.
    pub fn tally(&self) -> Vec<(String, usize)> {
        let misses_coverage = |line: &&String| {
            let line = line.to_lowercase();
            line.contains("coverage")
                && [") not met", "does not meet", "not reached"]
                    .iter()
                    .any(|sign| line.contains(sign))
        };
        let missed = self.lines.iter().filter(misses_coverage).count();
        let mut tally = failures::tally(&self.lines);
        tally.extend((missed > 0).then(|| ("the threshold for coverage".to_owned(), missed)));
        tally
    }

    pub fn tests_run(&self) -> Option<u32> {
        count::tests_run(&self.lines)
    }

    /// Whether the output names every test that failed.
    pub fn is_complete(&self) -> bool {
        matches!(self.status(), ExitStatus::Code(_))
            && !self.output.truncated
            && !failures::ended_early(&self.lines)
    }

    pub fn report(&self) -> Report {
        let tests_run = self.tests_run();
        let headline = format!("{} {}", self.name(), ending(self.status()));
        let summary =
            |headline: &str, quoted: &str| format!("{headline}\n{quoted}").trim_end().to_owned();
        if !self.status().success() {
            let quoted = excerpt::failure(&self.lines, FAILURE_BUDGET);
            return Report { tests_run, ..Report::fail(summary(&headline, &quoted)) };
        }
        // Runners close on stdout, and leave build noise on stderr.
        let closing = plain_lines(&[&self.output.stderr, &self.output.stdout]);
        let quoted = excerpt::tail(&closing, PASS_BUDGET);
        let report = if output::shows_cache_hit(&self.lines) {
            Report::pass(summary(&format!("{headline}; {CACHED}"), &quoted))
        } else if tests_run == Some(0) {
            let warning = format!("{} ran no tests, so it confirms nothing", self.name());
            Report::skip(summary(&headline, &quoted)).warnings([Finding::new(warning)])
        } else {
            Report::pass(summary(&headline, &quoted))
        };
        Report { tests_run, ..report }
    }
}

fn ending(status: ExitStatus) -> String {
    match status {
        ExitStatus::Code(126) => format!("{status}: a program that it names is not executable"),
        ExitStatus::Code(127) => format!("{status}: a program that it names was not found"),
        ExitStatus::TimedOut => {
            "timed out and was stopped: it may hang, wait for input or watch for changes".into()
        }
        _ => status.to_string(),
    }
}
