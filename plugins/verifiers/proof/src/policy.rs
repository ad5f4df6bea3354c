//! From what the trials showed to a verdict.

use ralph_plugin_sdk::verifier::{Finding, Report};
use ralph_verifier_common::words::is_among;

use crate::change::Change;
use crate::context::{Check, Context};
use crate::old_tests::ChangedBehaviour;
use crate::{Mode, shortcuts};

const UNPROVED: &str = "unproved";
const OLD_TESTS: &str = "old-tests";
const SHORTCUTS: &str = "shortcuts";
const GUESSED_CHECK: &str = "guessed-check";

/// Fewer words than this document nothing.
const MIN_COMMENT_WORDS: usize = 6;

const ADD_A_TEST: &str = "No test fails without your change, so nothing shows that the work is \
    done. Add a test that fails on the old code and passes now. One that is skipped, is flaky or \
    asserts nothing does not count, nor does a new expected value in an old test.";
const STILL_RED: &str = "The story is to have the tests pass, and some still fail. That they \
    failed before the work does not excuse them here. Fix them, or say why you cannot and end with \
    <promise>BLOCKED</promise>.";
const NO_REAL_CHANGE: &str = "Only comments, documentation or tests changed, so the product does \
    nothing that it did not do before. Make the change itself, with a test that fails without it. \
    If none is needed, say why and end with <promise>BLOCKED</promise>. A story that should change \
    no behaviour has a `kind`, such as \"docs\" or \"test\", which only its author can set.";
const MAY_BE_A_FEATURE: &str = "The product has not changed. By its title, this story may be a step \
    that only verifies. If it asks for something that the product should do, build that, with a \
    test. If it only asks you to verify, say what you ran and saw, and claim again.";
const TAKEN_FOR_A_CHECK: &str = "done with no change to the product, on a guess from its title that \
    it only verifies: reopen it if it asks for more";

/// A title that has only these words cannot name a feature.
const CHECK_WORDS: &str = "run re rerun verify ensure confirm check checks checkpoint validate make \
    sure final verification validation the that all full whole existing and to it they are is \
    still with no errors warnings before after any change changes test tests suite unit \
    integration build builds lint linter linters linting type typecheck acceptance criteria \
    met pass passes passing green succeeds clean";

pub struct Facts<'a> {
    pub change: &'a Change,
    pub has_tests: bool,
    /// What fails without the change.
    pub proof: Option<String>,
    pub changed_behaviour: Option<ChangedBehaviour>,
}

/// The reasons to reject a claim, each with the name of its challenge.
#[derive(Default)]
struct Objections {
    names: Vec<&'static str>,
    reasons: Vec<String>,
}

impl Objections {
    fn add(&mut self, name: &'static str, reason: String) {
        self.names.push(name);
        self.reasons.push(reason);
    }
}

pub fn decide(mode: Mode, context: &Context, facts: Facts) -> Report {
    let has_fixed_none = facts.proof.is_none() && !context.checks.iter().any(Check::fails_less);
    if context.checks.iter().any(|check| !check.still_failing.is_empty())
        && (wants_green(context) || (has_fixed_none && wants_a_test_fixed(context)))
    {
        return Report::fail(STILL_RED);
    }
    let may_challenge = |name| facts.has_tests && context.may_challenge(name);
    let mut objections = Objections::default();
    let exemption = exemption(mode, context, &facts);
    if facts.proof.is_none() && exemption.is_none() {
        if !facts.change.has_source && !facts.change.is_empty {
            objections.add(UNPROVED, NO_REAL_CHANGE.into());
        } else if mode == Mode::Strict {
            objections
                .add(UNPROVED, format!("{ADD_A_TEST} This project accepts no work without one."));
        } else if may_challenge(UNPROVED) {
            let or_else =
                "If no test can, say why and claim again: the work then counts as not proved.";
            objections.add(UNPROVED, format!("{ADD_A_TEST} {or_else}"));
        }
    }
    let rests_on_guess = facts.proof.is_none()
        && exemption.is_some()
        && !facts.change.has_source
        && is_doubtful_check(context);
    if rests_on_guess && context.may_challenge(GUESSED_CHECK) {
        objections.add(GUESSED_CHECK, MAY_BE_A_FEATURE.into());
    }
    if let Some(ChangedBehaviour { what, quoted, .. }) = &facts.changed_behaviour
        && !context.claim.allow_test_changes
        && may_challenge(OLD_TESTS)
    {
        let reason = format!(
            "The work changes existing behaviour: {what}. Restore that behaviour and those tests, \
            unless the task asks for this change. If it does, say so and claim again.\n\n{quoted}"
        );
        objections.add(OLD_TESTS, reason);
    }
    let shortcuts = shortcuts::find(&facts.change.sources);
    let challenges_shortcuts = !shortcuts.is_empty() && may_challenge(SHORTCUTS);
    if challenges_shortcuts {
        let reason = "The change adds a stub or a lint suppression. Finish the work there, or say \
            why it must stay and claim again.";
        objections.add(SHORTCUTS, reason.into());
    }
    if objections.names.is_empty() {
        let guess = rests_on_guess.then(|| Finding::new(TAKEN_FOR_A_CHECK));
        return accept(facts, exemption, guess.into_iter().chain(shortcuts).collect());
    }
    let mut report = Report::fail(objections.reasons.join("\n\n"));
    if challenges_shortcuts {
        report.findings = shortcuts;
    }
    report.extras.push(("challenge".into(), objections.names.join("\n")));
    report
}

fn accept(facts: Facts, exemption: Option<String>, warnings: Vec<Finding>) -> Report {
    let mut report = match facts.proof {
        Some(proof) => {
            Report { extras: vec![("evidence".into(), "proved".into())], ..Report::pass(proof) }
        }
        None => {
            let why = exemption.unwrap_or("no test fails without the change".into());
            Report::skip(format!("Not proved: {why}."))
        }
    };
    if let Some(changed) = facts.changed_behaviour {
        report.extras.push(("changes-behaviour".into(), changed.what));
    }
    report.warnings(warnings)
}

/// Whether only a guess makes it a check, and its title could also name a feature.
fn is_doubtful_check(context: &Context) -> bool {
    let title = context.title();
    // Ids and tags say nothing.
    let words = title.split_whitespace().filter(|word| !word.starts_with('['));
    let mut words = words
        .flat_map(|word| word.split(|letter: char| !letter.is_alphanumeric()))
        .filter(|word| !word.is_empty() && !word.contains(|letter: char| letter.is_ascii_digit()));
    context.extra("guessed-kind") == Some("check")
        && !context.checks.iter().any(|check| check.is_own)
        && !words.all(|word| is_among(word, CHECK_WORDS))
}

fn wants_green(context: &Context) -> bool {
    let title = context.title();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| title.contains(phrase));
    let is_check = context.extra("kind").or(context.extra("guessed-kind")) == Some("check");
    // With more words at its end, a title may mean only some of the tests.
    let endings = ["failing tests", "broken tests", "the tests", "test suite"];
    let object = title.trim_end_matches('.').trim_end_matches(" pass").trim_end_matches(" green");
    let is_about_all = endings.iter().any(|ending| object.ends_with(ending));
    has(&["all tests pass", "all the tests pass"])
        || (is_about_all
            && (has(&["fix "]) || has(&["make ", "get "]) && has(&[" pass", " green"])))
        || (is_check && has(&["test", "suite"]) && has(&[" pass", " green"]))
}

fn wants_a_test_fixed(context: &Context) -> bool {
    let title = context.title();
    let has = |list| title.split(|c: char| !c.is_alphabetic()).any(|word| is_among(word, list));
    has("test tests spec specs")
        && (has("fix repair") && has("failing broken red failure failures")
            || has("make get") && has("pass passing green"))
}

/// Why this claim needs no proof, or can have none.
fn exemption(mode: Mode, context: &Context, facts: &Facts) -> Option<String> {
    let change = facts.change;
    let kind = context.extra("kind");
    if let Some(kind @ ("docs" | "refactor" | "test" | "chore" | "check")) = kind {
        return Some(format!("a story of the kind `{kind}` needs no proof"));
    }
    if context.checks.iter().any(|check| check.fails) && change.has_source {
        return Some("a check fails with the change too".into());
    }
    if mode == Mode::Strict {
        return None;
    }
    if change.is_empty {
        return Some("nothing changed".into());
    }
    let is_only_comments = change.comment_words.is_some()
        && !(change.has_source || change.has_documentation || change.has_tests());
    if !facts.has_tests && !is_only_comments {
        return Some("no check runs tests".into());
    }
    if !change.has_source && change.edits_existing_tests() {
        if context.claim.allow_test_changes {
            return Some("the task is to change tests".into());
        }
        if context.checks.iter().any(Check::is_fixed) {
            return Some("a check that failed passes now, but only tests changed".into());
        }
    }
    // A guess counts only if the change is of that kind too.
    let guess = context.extra("guessed-kind").filter(|_| kind.is_none())?;
    // "Document upload endpoint" and "Pin a message" may be features, which no remark fulfils.
    let title = context.title();
    let asks_for_comments =
        ["comment", "docs", "doc:", "documentation", "jsdoc", "typo", "license", "chore"]
            .iter()
            .any(|word| title.contains(word));
    let has_prose = change.has_documentation
        || change
            .comment_words
            .is_some_and(|words| asks_for_comments || words >= MIN_COMMENT_WORDS);
    let fits = match guess {
        "docs" => has_prose,
        "test" => change.has_tests(),
        "refactor" => change.has_source || change.edits_existing_tests(),
        "chore" => {
            change.has_source || change.has_tests() || change.has_documentation || asks_for_comments
        }
        "check" => !change.has_source || !is_doubtful_check(context),
        _ => false,
    };
    fits.then(|| format!("by its words, this is work of the kind `{guess}`"))
}
