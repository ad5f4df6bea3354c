//! What the host says about a claim: its story, its checks, and the challenges so far.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{CheckResult, Claim, Host, Revision, Verdict};
use ralph_verifier_common::output::known::KnownFailures;
use ralph_verifier_common::paths;
use ralph_verifier_common::words::is_among;

pub struct Context<'a> {
    pub claim: &'a Claim,
    pub checks: Vec<Check<'a>>,
}

pub struct Check<'a> {
    pub index: u32,
    pub command: &'a str,
    /// It is the story's own.
    pub is_own: bool,
    pub tests_run: Option<u32>,
    /// The tests that still fail with the change, as `known_failures` allows.
    pub still_failing: KnownFailures,
    /// The tests that passed only when they were run again, now or before the work.
    pub flaky: KnownFailures,
    /// It fails with the change. Only a verification by hand goes on after that.
    pub fails: bool,
    /// Before the work, if it ran then.
    before: Option<&'a CheckResult>,
}

impl<'a> Context<'a> {
    pub fn new(claim: &'a Claim) -> Self {
        let own = extra(claim, "own-check").and_then(|index| index.parse().ok());
        let check = |(index, command): (u32, &'a String)| {
            let of =
                |results: &'a [CheckResult]| results.iter().find(|result| result.label == *command);
            let now = of(&claim.results);
            let before = of(&claim.baseline);
            let summaries = now.into_iter().chain(before).map(|result| result.summary.as_str());
            Check {
                index,
                command,
                is_own: own == Some(index),
                tests_run: now.and_then(|result| result.tests_run),
                still_failing: KnownFailures::read(now.map_or("", |result| &result.summary)),
                flaky: KnownFailures::read_flaky(summaries),
                fails: now.is_some_and(|result| result.verdict == Verdict::Fail),
                before,
            }
        };
        Self { claim, checks: (0..).zip(&claim.checks).map(check).collect() }
    }

    pub fn extra(&self, key: &str) -> Option<&'a str> {
        extra(self.claim, key)
    }

    pub fn lines(&self, key: &str) -> std::str::Lines<'a> {
        self.extra(key).unwrap_or_default().lines()
    }

    /// The first line of the task, in lower case.
    pub fn title(&self) -> String {
        self.claim.task.lines().next().unwrap_or_default().to_lowercase()
    }

    /// When a person asks for a verification, there is no agent to challenge.
    pub fn may_challenge(&self, name: &str) -> bool {
        self.claim.iteration > 0 && self.lines("challenged").all(|earlier| earlier != name)
    }

    /// The checks that ran tests. If none says so, any that gives no count may have.
    pub fn test_checks(&self) -> Vec<&Check<'a>> {
        let is_counted = self.checks.iter().any(|check| check.ran_tests() && !check.is_own);
        let runs_tests =
            |check: &&Check| check.ran_tests() || (!is_counted && check.tests_run.is_none());
        self.checks.iter().filter(runs_tests).collect()
    }

    /// Whether the project has tests that a check runs, so that an agent can be asked to add one.
    pub fn has_tests(&self, host: &mut dyn Host) -> Result<bool> {
        if self.checks.iter().any(Check::ran_tests) {
            return Ok(true);
        }
        Ok(self.checks.iter().any(Check::may_run_tests)
            && host.files("", Revision::Current)?.iter().any(|path| paths::has_test_name(path)))
    }
}

impl Check<'_> {
    pub fn ran_tests(&self) -> bool {
        self.tests_run.is_some_and(|count| count > 0)
    }

    /// For a check that gives no count, by its words.
    pub fn may_run_tests(&self) -> bool {
        self.tests_run.is_none()
            && !self.only_reads_files()
            && ["test", "spec", "check"].iter().any(|word| self.command.contains(word))
    }

    pub fn only_reads_files(&self) -> bool {
        let program = self.command.split_whitespace().next().unwrap_or_default();
        is_among(program, "test [ grep rg ls cat jq")
    }

    pub fn is_fixed(&self) -> bool {
        self.failed_before() == Some(true) && self.still_failing.is_empty()
    }

    pub fn fails_less(&self) -> bool {
        let before = KnownFailures::read(self.before.map_or("", |before| &before.summary));
        self.is_fixed() || self.still_failing.len() < before.len()
    }

    pub fn counts_more_tests(&self) -> bool {
        let before = self.before.and_then(|before| before.tests_run);
        before.is_some() && self.tests_run > before
    }

    /// Whether it failed before the work, if that is known.
    pub fn failed_before(&self) -> Option<bool> {
        self.before.map(|before| {
            before.verdict == Verdict::Fail || !KnownFailures::read(&before.summary).is_empty()
        })
    }
}

fn extra<'a>(claim: &'a Claim, key: &str) -> Option<&'a str> {
    claim.extras.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
}
