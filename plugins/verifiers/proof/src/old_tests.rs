//! Runs the former versions of the changed tests on the new code.

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::{Revision, Tree};
use ralph_verifier_common::words::some_of;

use crate::change::Change;
use crate::trial::Trials;

pub struct ChangedBehaviour {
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
    // The story's own check may need the story's new tests.
    for check in trials.context.test_checks().into_iter().filter(|check| !check.is_own) {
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
        return Ok(Some(ChangedBehaviour { what, quoted: failure.quoted, tests: failure.tests }));
    }
    Ok(None)
}
