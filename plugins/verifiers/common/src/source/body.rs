//! What a test does when it runs: which of its assertions count, and how it may end early.

use super::code::{Code, Span};
use super::tokens::Kind;
use super::{Mark, assertion};
use crate::collections::Set;
use crate::discovery::Language;
use crate::words::is_among;

/// Calls that neither exercise nor judge anything.
const IDLE: &str = "print println eprintln dbg log Log Logf Println Printf info debug warn Ok done \
    Parallel Helper resolve drop sleep end pass plan if for while switch catch function func \
    return async assertions";

#[derive(Clone)]
pub struct Assertion {
    pub digest: u64,
    pub line: u32,
}

#[derive(Default)]
pub struct Body {
    /// Those that are reached and can fail the test.
    pub assertions: Vec<Assertion>,
    /// Each assertion that cannot, with the reason.
    pub disabled: Vec<(u32, &'static str)>,
    /// The names of what it calls.
    pub calls: Set<String>,
    /// Of those, the ones whose value it ignores, as one does with a helper that asserts.
    pub statement_calls: Set<String>,
    pub skips: Vec<Mark>,
    /// Each `return` or exit under a condition that comes before any assertion.
    pub early_exits: Vec<Mark>,
}

/// Where the constructs around the current token end.
#[derive(Default)]
struct Within {
    function: usize,
    block: usize,
    condition: usize,
    /// In Go, the condition is the substance of an assertion.
    condition_digest: u64,
    /// A statement that is only a call.
    order: usize,
    /// The later words of an assertion that cannot fail, such as the `ok` of `assert.ok(true)`.
    trivial: Vec<usize>,
}

impl Body {
    pub fn read(code: &Code, span: Span) -> Self {
        let (mut body, mut within) = (Self::default(), Within::default());
        let mut dead: (Span, &'static str) = (0..0, "");
        let mut exit = span.end;
        for at in span.clone() {
            if within.trivial.contains(&at) {
                continue;
            }
            let cause = if dead.0.contains(&at) {
                Some(dead.1)
            } else {
                (at >= exit).then_some("comes after an early exit")
            };
            if assertion::begins(code, at) {
                body.note_assertion(code, at, cause, &mut within);
            }
            if cause.is_some() {
                continue;
            }
            within.enter(code, at);
            if at >= dead.0.end {
                dead = without_effect(code, at).unwrap_or(dead);
            }
            let is_certain = at >= within.block && at >= within.condition;
            if is_skip(code, at) {
                let text = code.quote(at..code.after(at + 1));
                body.skips.push(Mark { text, line: code.line(at), is_certain });
            } else if is_exit(code, at) || (code.at(at) == "return" && at >= within.function) {
                let end = code.statement_end(at);
                if is_certain {
                    exit = end;
                } else if body.assertions.is_empty() && at < within.condition && is_bare(code, at) {
                    let text = format!("an early {}", code.quote(at..end));
                    body.early_exits.push(Mark { text, line: code.line(at), is_certain });
                }
            } else if is_call(code, at) {
                body.calls.insert(code.at(at).to_owned());
                if at < within.order && ends_order(code, at, within.order) {
                    body.statement_calls.insert(code.at(at).to_owned());
                }
            }
        }
        body
    }

    fn note_assertion(
        &mut self,
        code: &Code,
        at: usize,
        cause: Option<&'static str>,
        within: &mut Within,
    ) {
        let span = at..code.statement_end(at).min(at + 200);
        let trivial = || assertion::is_trivial(code, span.clone()).then_some("is always true");
        if let Some(cause) = cause.or_else(trivial) {
            let is_method = |&at: &usize| code.before(at) == ".";
            within.trivial = code.outermost(span).filter(is_method).collect();
            return self.disabled.push((code.line(at), cause));
        }
        let is_guarded = code.language == Language::Go && at < within.condition;
        let digest = code.digest(span) ^ if is_guarded { within.condition_digest } else { 0 };
        self.assertions.push(Assertion { digest, line: code.line(at) });
    }
}

impl Within {
    fn enter(&mut self, code: &Code, at: usize) {
        let mut function = None;
        match (code.at(at), code.language) {
            ("{", _) => self.block = self.block.max(code.after(at)),
            ("if", _) => {
                if let Some((condition, block)) = code.branch(at) {
                    self.condition = self.condition.max(block.end);
                    self.condition_digest =
                        code.digest(condition.start..condition.end.min(at + 99));
                }
            }
            ("else", _) => self.condition = self.condition.max(code.statement_end(at)),
            ("=>", Language::JavaScript) => function = Some(code.block_or_statement(at + 1)),
            ("|" | "||" | "move" | "async", Language::Rust) if code.at(at + 1) == "{" => {
                function = Some(code.inside(at + 1));
            }
            ("function" | "func" | "def" | "fn", _) => function = code.block(at),
            _ => {}
        }
        self.function = self.function.max(function.map_or(0, |span| span.end));
        if code.kind(at) == Kind::Word && (code.opens_statement(at) || code.before(at) == "=>") {
            let end = code.statement_end(at);
            let binds = |at| matches!(code.at(at), "=" | ":=" | "if" | "for" | "while");
            self.order = if code.outermost(at..end).any(binds) { 0 } else { end };
        }
    }
}

/// Whether the call at `at` is the last of the statement that ends at `end`.
fn ends_order(code: &Code, at: usize, end: usize) -> bool {
    let after = code.after(at + 1 + usize::from(code.at(at + 1) == "!"));
    after >= end || matches!(code.at(after), "?" | ":") || code.reads(after, ". await")
}

fn is_call(code: &Code, at: usize) -> bool {
    let is_macro = code.language == Language::Rust && code.at(at + 1) == "!";
    code.kind(at) == Kind::Word
        && (code.at(at + 1) == "(" || is_macro)
        && !is_among(code.at(at), IDLE)
        && !assertion::begins(code, at)
}

fn is_skip(code: &Code, at: usize) -> bool {
    let receiver = code.receiver(at).unwrap_or("");
    match (code.language, code.at(at)) {
        (Language::Python, "SkipTest") => true,
        _ if code.at(at + 1) != "(" => false,
        (Language::Python, "skipTest" | "importorskip") => true,
        (Language::Python, "skip" | "xfail") => matches!(receiver, "" | "pytest"),
        (Language::Go, "Skip" | "Skipf" | "SkipNow") => matches!(receiver, "t" | "tb" | "b" | ")"),
        (Language::JavaScript, "skip" | "todo" | "fixme") => {
            // With a function it declares a test, which is judged by itself.
            let mut arguments = code.outermost(code.inside(at + 1)).take(50);
            matches!(receiver, "this" | "t" | "ctx" | "context" | "test")
                && !arguments.any(|at| matches!(code.at(at), "=>" | "function"))
        }
        _ => false,
    }
}

/// Ends the whole process, successfully.
pub fn is_exit(code: &Code, at: usize) -> bool {
    let is_own =
        code.receiver(at).is_some_and(|receiver| !is_among(receiver, "sys os process Deno"));
    matches!(code.at(at), "exit" | "Exit" | "_exit" | "SystemExit")
        && !is_own
        && (code.reads(at + 1, "( 0 )") || code.reads(at + 1, "( )"))
}

/// An exit that hands back nothing.
fn is_bare(code: &Code, at: usize) -> bool {
    let nothing = ["Ok", "(", ")", "None", "done", "t", ".", "end", ","];
    is_exit(code, at) || (at + 1..code.statement_end(at)).all(|at| nothing.contains(&code.at(at)))
}

/// The block after `at`, if an assertion in it can never fail the test.
fn without_effect(code: &Code, at: usize) -> Option<(Span, &'static str)> {
    const SWALLOWED: &str = "has its failure caught and ignored";
    const BROAD: [&str; 3] = ["AssertionError", "Exception", "BaseException"];
    match code.at(at) {
        "if" | "while" => {
            let (condition, block) = code.branch(at)?;
            (code.constant(condition) == Some(false)).then_some((block, "is never reached"))
        }
        "with" if code.language == Language::Python => {
            let block = code.block(at)?;
            let holds = |words: &[&str]| code.holds(at..block.start, words);
            (holds(&["suppress"]) && holds(&BROAD)).then_some((block, SWALLOWED))
        }
        "try" => {
            let block = code.block(at)?;
            let clause = block.end + 1;
            let handler = code.block(clause)?;
            let catches_all = code.at(clause) == "catch"
                || code.reads(clause, "except :")
                || (code.at(clause) == "except" && code.holds(clause..handler.start, &BROAD));
            let reports = handler.take(200).any(|at| {
                assertion::begins(code, at)
                    || is_call(code, at)
                    || code.reads(at, "done (")
                    || code.at(at) == "="
            });
            (catches_all && !reports).then_some((block, SWALLOWED))
        }
        "catch_unwind" if code.holds(at.saturating_sub(7)..at, &["_"]) => {
            Some((code.inside(at + 1), SWALLOWED))
        }
        _ => None,
    }
}
