//! Tells what can make a test fail.

use super::code::{Code, Span};
use super::tokens::Kind;
use crate::discovery::Language;
use crate::words::is_among;

/// Methods of a test's handle that judge nothing.
const HOUSEKEEPING: &str = "test run skip skipf skipnow todo end log logf comment diagnostic helper \
    parallel cleanup teardown after before aftereach beforeeach tempdir setenv name context mock \
    timeout plan pass chdir";

/// These judge only their arguments. A project's own `assert_parses("1")` runs code as well.
const PLAIN_JUDGEMENTS: &str = "assert expect require assert_eq assert_ne assertTrue assertFalse \
    assertEqual assertEquals assertNotEqual assertIs assertIsNone assertIsNotNone assertIn";

fn is_handle(word: &str) -> bool {
    matches!(word, "t" | "tb")
}

/// Whether an assertion begins at `at`.
pub fn begins(code: &Code, at: usize) -> bool {
    let (word, next) = (code.at(at), code.at(at + 1));
    if code.kind(at) != Kind::Word || matches!(code.before(at), "def" | "fn" | "func" | "function")
    {
        return false;
    }
    let lower = word.to_ascii_lowercase();
    let is_called = matches!(next, "(" | "!" | "<");
    match (code.language, word) {
        (Language::Python, "assert" | "raise") | (Language::JavaScript, "throw") => true,
        (Language::Rust, "expect") | (_, "assertions" | "hasAssertions") => false,
        (Language::Rust, "panic" | "unreachable" | "ensure" | "bail") => next == "!",
        (Language::Go, "require" | "assert") => next == "." && code.at(at + 2) != "New",
        (Language::JavaScript, "assert" | "expect" | "should") => is_called || next == ".",
        (_, "exit" | "Exit" | "SystemExit") => next == "(" && !matches!(code.at(at + 2), "0" | ")"),
        (_, "exitCode") => next == "=" && code.at(at + 2) != "0",
        (_, "raises" | "warns" | "fail" | "panic" | "Fatal" | "Fatalf" | "Expect" | "expect")
        | (_, "expectType" | "expectTypeOf" | "expectError" | "expectAssignable")
        | (_, "strictEqual" | "deepStrictEqual" | "deepEqual") => is_called,
        _ if lower.contains("assert") => is_called && !word.ends_with("Error"),
        _ => {
            code.receiver(at).is_some_and(is_handle)
                && next == "("
                && !is_among(&lower, HOUSEKEEPING)
        }
    }
}

/// Whether the assertion in `span` holds whatever the code under test does.
pub fn is_trivial(code: &Code, span: Span) -> bool {
    let (at, word) = (span.start, code.at(span.start));
    let receiver = code.receiver(at).unwrap_or("self");
    let is_judgement = is_among(word, PLAIN_JUDGEMENTS);
    let is_handle_judgement = is_handle(receiver) && code.language == Language::JavaScript;
    if !((is_judgement && matches!(receiver, "self" | "t")) || is_handle_judgement)
        || code.holds(span.clone(), &["fail", "Fail", "FailNow", "unreachable"])
    {
        return false;
    }
    let is_bare_call = code.at(at + 1) == "(" && code.inside(at + 1).end + 1 == span.end;
    if code.language == Language::JavaScript && word == "expect" && is_bare_call {
        // With no matcher it judges nothing, unless its result is kept for one.
        return matches!(code.before(at), "{" | "}" | ";" | ")");
    }
    let mut arguments: Vec<Span> = if code.language == Language::Python && word == "assert" {
        code.split(at + 1..span.end, &[","]).into_iter().take(1).collect()
    } else {
        let groups = code.outermost(span).filter(|&at| code.at(at) == "(");
        groups.flat_map(|at| code.split(code.inside(at), &[","])).collect()
    };
    arguments.retain(|argument| !(argument.len() == 1 && is_handle(code.at(argument.start))));
    let is_fixed = |span: &Span| {
        span.clone().all(|at| match code.kind(at) {
            Kind::Word => is_among(code.at(at), "true True false False None null nil is not"),
            _ => !code.at(at).contains("${"),
        })
    };
    match &arguments[..] {
        [] => false,
        [left, right, ..] if code.same(left, right) => true,
        [first, ..] => match code.constant(first.clone()) {
            Some(true) if first.len() > 1 => true,
            // `assert(false, "why")` marks a path that must not be taken.
            Some(false) => false,
            _ => arguments.iter().all(is_fixed),
        },
    }
}
