//! Whether the changed tests could tell finished work from a stub.

use ralph_verifier_common::discovery::{self, Language};
use ralph_verifier_common::source::{self, Body, Test, first_lost};
use ralph_verifier_common::words::is_among;

use crate::change::Source;

/// What the changed tests add, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Added {
    /// Nothing that runs and asserts.
    #[default]
    Nothing,
    /// Assertions or cases, in tests that were there.
    Assertions,
    Test,
}

/// A file that ralph cannot read, such as a snapshot, gets the benefit of the doubt.
pub fn unread(is_new: bool) -> Added {
    if is_new { Added::Test } else { Added::Assertions }
}

/// `sources` are the changed files that are not tests.
pub fn added(tests: &Source, sources: &[Source]) -> Added {
    let Some(language) = discovery::language(&tests.path) else {
        return unread(tests.old.is_empty());
    };
    let read = |text| source::Source::read(&tests.path, text, language, language != Language::Rust);
    let (old, new) = (read(&tests.old), read(&tests.new));
    let (before, now) = (live_tests(&old, sources), live_tests(&new, sources));
    let has_namesake =
        |test: &&Test| before.iter().any(|was| was.name == test.name && was.suite == test.suite);
    let is_unchanged = |test: &&Test| {
        before.iter().any(|was| was.digest == test.digest && was.values == test.values)
    };
    let digests = |body: &Body| body.assertions.iter().map(|one| one.digest).collect::<Vec<_>>();
    let changes_helper = new.helpers.iter().any(|(name, (_, body))| {
        old.helpers.get(name).is_some_and(|(_, was)| digests(was) != digests(body))
    });
    let changes_table = !now.is_empty() && first_lost(&new.tables, &old.tables).is_some();
    if !now.iter().all(has_namesake) {
        Added::Test
    } else if changes_helper || changes_table || !now.iter().all(is_unchanged) {
        Added::Assertions
    } else {
        Added::Nothing
    }
}

/// Those that are not skipped, and that assert something or call a helper that may.
fn live_tests<'a>(file: &'a source::Source, sources: &[Source]) -> Vec<&'a Test> {
    let is_helper = |name: &String| match file.helpers.get(name) {
        Some((_, body)) => !body.assertions.is_empty() || !body.statement_calls.is_empty(),
        None => {
            !is_among(name, "require import import_module")
                && sources.iter().all(|source| !source.new.contains(name.as_str()))
        }
    };
    let is_live = |Test { marks, body, .. }: &&Test| {
        let asserts = !body.assertions.is_empty()
            || body.calls.iter().any(|name| is_among(name, "unwrap unwrap_err expect"))
            || body.statement_calls.iter().any(is_helper);
        asserts && marks.iter().all(|mark| !mark.is_certain)
    };
    file.tests.iter().filter(is_live).collect()
}
