//! Whether the changed tests could tell finished work from a stub.

use ralph_verifier_common::collections::Set;
use ralph_verifier_common::discovery::{self, Language};
use ralph_verifier_common::source::code::digest;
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
    let (before, mut now) = (live_tests(&old, sources), live_tests(&new, sources));
    // With the real test skipped or missing, one of old behaviour beside it fails only for the file's imports.
    let words = new_words(sources);
    if new_tests(&old, &new).any(is_off) || only_imports(&tests.new, &words) {
        now.retain(|test| !test.terms.is_disjoint(&words));
    }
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

/// Whether there are new tests, and a condition may keep each of them from running.
pub fn marks_each_new_test(tests: &Source) -> bool {
    let Some(language) = discovery::language(&tests.path) else { return false };
    let read = |text| source::Source::read(&tests.path, text, language, false);
    let (old, new) = (read(&tests.old), read(&tests.new));
    let mut added = new_tests(&old, &new).peekable();
    added.peek().is_some() && added.all(|test| !test.marks.is_empty())
}

/// Whether Python `text` imports some of the source's new `words` by name, and uses none of those.
fn only_imports(text: &str, words: &Set<u64>) -> bool {
    let lists = text.lines().filter_map(|line| line.strip_prefix("from ")?.split_once(" import "));
    let names = lists.flat_map(|(_, list)| list.split(',')).map(str::trim);
    let mut new = names.filter(|name| words.contains(&digest(name))).peekable();
    new.peek().is_some() && new.all(|name| text.matches(name).count() == 1)
}

/// It is skipped, or need not pass.
fn is_off(test: &Test) -> bool {
    test.marks.iter().any(|mark| mark.is_certain || mark.text.starts_with("xfail"))
}

fn new_tests<'a>(old: &source::Source, new: &'a source::Source) -> impl Iterator<Item = &'a Test> {
    let is_new = |test: &&Test| {
        !old.tests.iter().any(|was| was.name == test.name && was.suite == test.suite)
    };
    new.tests.iter().filter(is_new)
}

/// Digests of the names that the source has gained.
fn new_words(sources: &[Source]) -> Set<u64> {
    let words = |text: &str| -> Set<u64> {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.filter(|word| word.starts_with(char::is_alphabetic)).map(digest).collect()
    };
    sources.iter().flat_map(|source| &words(&source.new) - &words(&source.old)).collect()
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
    let is_live = |test: &&Test| {
        let body = &test.body;
        let asserts = !body.assertions.is_empty()
            || body.calls.iter().any(|name| is_among(name, "unwrap unwrap_err expect"))
            || body.statement_calls.iter().any(is_helper);
        asserts && !is_off(test)
    };
    file.tests.iter().filter(is_live).collect()
}
