//! Runs a check on another version of the project.

use ralph_plugin_sdk::verifier::{Host, Revision, Tree};
use ralph_plugin_sdk::{HostError, Result};
use ralph_verifier_common::output::{count, plain_lines};

use crate::context::{Check, Context};
use crate::narrowing;
use crate::outcome::Failure;

pub struct Trials<'a> {
    host: &'a mut dyn Host,
    pub context: &'a Context<'a>,
    /// How many tests the latest trial ran, if it said.
    pub tests_run: Option<u32>,
    /// The checks count no more tests with the hidden ones than without.
    pub skips_hidden_tests: bool,
}

impl<'a> Trials<'a> {
    pub fn new(host: &'a mut dyn Host, context: &'a Context<'a>) -> Self {
        Self { host, context, tests_run: None, skips_hidden_tests: false }
    }

    /// `None` if the check passes there.
    pub fn run(&mut self, tree: &Tree, check: &Check) -> Result<Option<Failure>> {
        self.run_with(tree, check, &[])
    }

    /// As `run`, but only the tests in `files` if the runner allows that.
    pub fn run_affected(
        &mut self,
        tree: &Tree,
        check: &Check,
        files: &[String],
    ) -> Result<Option<Failure>> {
        let Some(arguments) = narrowing::arguments(self.host, check.command, files) else {
            return self.run(tree, check);
        };
        let Some(failure) = self.run_with(tree, check, &arguments)? else { return Ok(None) };
        // A few tests may fail for being run alone, as under a threshold for coverage.
        match self.run_with(&Tree::new(Revision::Current), check, &arguments)? {
            None => Ok(Some(failure)),
            Some(_) => self.run(tree, check),
        }
    }

    fn run_with(
        &mut self,
        tree: &Tree,
        check: &Check,
        arguments: &[String],
    ) -> Result<Option<Failure>> {
        self.tests_run = None;
        match self.host.trial_check(tree, check.index, arguments, None) {
            Ok(output) => {
                self.tests_run = count::tests_run(&plain_lines(&[&output.stdout, &output.stderr]));
                Ok(Failure::of(&output, check))
            }
            Err(HostError::TooLarge(why)) => {
                let message = format!("the change is too large for a trial: {why}");
                ralph_plugin_sdk::log(ralph_plugin_sdk::Level::Warn, &message);
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }
}
