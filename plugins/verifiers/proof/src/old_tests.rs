//! Runs the former versions of the changed tests on the new code.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{Revision, Tree};
use ralph_verifier_common::words::some_of;

use crate::change::Change;
use crate::context::{Check, Context};
use crate::outcome::Failure;
use crate::trial::Trials;

/// Their commands may have the word "check", or name a folder of tests.
const LINTERS: [&str; 9] = [
    "lint",
    "ruff",
    "mypy",
    "clippy",
    "biome",
    "typecheck",
    "type-check",
    "cargo check",
    "--check",
];

pub struct ChangedBehaviour {
    /// The index of the check that fails.
    pub check: u32,
    /// One line, for people.
    pub what: String,
    /// The runner's output, for the agent.
    pub quoted: String,
    /// The former tests that fail, if the runner names them.
    pub tests: Vec<String>,
}

pub fn run(trials: &mut Trials, change: &Change) -> Result<Option<ChangedBehaviour>> {
    if !change.has_source || !change.edits_existing_tests() {
        return Ok(None);
    }
    let tree = change.old_tests_on_new_code();
    let files =
        if change.has_inline_tests() { Vec::new() } else { change.test_files(Revision::Base) };
    for check in checks(trials.context) {
        let Some(mut failure) = trials.run_affected(&tree, check, &files)? else { continue };
        if check.failed_before() != Some(false)
            && let Some(before) = trials.run(&Tree::new(Revision::Base), check)?
        {
            failure.tests.retain(|name| !before.tests.contains(name));
            if failure.tests.is_empty() {
                continue;
            }
        }
        let what = if failure.did_not_build {
            format!("the former tests of `{}` no longer build", check.command)
        } else if failure.tests.is_empty() {
            format!("`{}` fails with the former tests", check.command)
        } else {
            format!("the former version of {} fails", some_of(&failure.tests))
        };
        let Failure { quoted, tests, .. } = failure;
        return Ok(Some(ChangedBehaviour { check: check.index, what, quoted, tests }));
    }
    Ok(None)
}

/// A suite that gives no count, as one of golden files does, may stand beside one that gives it.
fn checks<'a>(context: &'a Context<'a>) -> impl Iterator<Item = &'a Check<'a>> {
    let counted = context.test_checks();
    let is_linter = |check: &Check| LINTERS.iter().any(|word| check.command.contains(word));
    context.checks.iter().filter(move |check| {
        let is_counted = counted.iter().any(|other| other.index == check.index);
        (is_counted && !check.only_reads_files()) || (check.may_run_tests() && !is_linter(check))
    })
}
