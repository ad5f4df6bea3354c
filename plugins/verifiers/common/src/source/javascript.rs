//! The tests of Jest, Vitest, Mocha, `node:test` and their like.

use super::body::{self, Body};
use super::code::{Code, Span};
use super::tokens::Kind;
use super::{Function, Mark, Nesting, Outline};

const TESTS: [&str; 3] = ["it", "test", "specify"];
const GROUPS: [&str; 3] = ["describe", "suite", "context"];
const HOOKS: [&str; 3] = ["before", "beforeEach", "beforeAll"];
/// Modifiers whose own arguments come before those of the test.
const CURRIED: [&str; 5] = ["each", "for", "skipIf", "runIf", "if"];
const SKIPS: [&str; 6] = ["skip", "todo", "failing", "fails", "fixme", "ignore"];
const HARMLESS: [&str; 6] = ["concurrent", "sequential", "serial", "parallel", "describe", "only"];

/// A call such as `it.skip.each(rows)("name", () => {})`.
struct Declaration {
    is_group: bool,
    arguments: Vec<Span>,
    end: usize,
    marks: Vec<Mark>,
    focus: Option<Mark>,
}

/// The open blocks that a `return` cannot leave: all but those of `if` and its like.
#[derive(Default)]
struct Frames {
    ends: Vec<usize>,
    /// Where the block of the last such keyword opens.
    control: usize,
}

impl Frames {
    fn advance(&mut self, code: &Code, at: usize) {
        self.ends.pop_if(|end| *end <= at);
        match code.at(at) {
            "if" | "else" | "for" | "while" | "switch" | "try" | "catch" | "finally" => {
                self.control = if code.at(at + 1) == "(" { code.after(at + 1) } else { at + 1 };
            }
            "{" if at != self.control => self.ends.push(code.after(at)),
            _ => {}
        }
    }

    fn end(&self, code: &Code) -> usize {
        self.ends.last().map_or(code.all().end, |&end| end)
    }
}

pub(super) fn outline(code: &Code) -> Outline {
    let (mut outline, mut nesting) = (Outline::default(), Nesting::default());
    let (mut test_end, mut helper_end) = (0, 0);
    let mut frames = Frames::default();
    for at in code.all() {
        frames.advance(code, at);
        if code.kind(at) != Kind::Word {
            continue;
        }
        nesting.leave(at);
        let word = code.at(at);
        if let Some(Declaration { is_group, arguments, end, marks, focus }) = declaration(code, at)
        {
            let (Some(first), Some(last)) = (arguments.first(), arguments.last()) else { continue };
            let name = match first.len() {
                1 => code.plain(first.start).to_owned(),
                _ => code.quote(first.clone()),
            };
            let suite = nesting.path();
            outline.scopes.extend(marks.into_iter().map(|mark| (at..end, mark)));
            outline.switches.extend(focus);
            if nesting.enter(end, &name) && !is_group {
                let body =
                    arguments.iter().find_map(|argument| function_body(code, argument.clone()));
                let body = body.unwrap_or(first.end..last.end);
                outline.functions.push(Function {
                    name,
                    suite,
                    at,
                    whole: at..end,
                    body,
                    is_test: true,
                });
                test_end = test_end.max(end);
            }
        } else if at < test_end {
            continue;
        } else if word == "if" {
            outline.note_branch(code, at);
        } else if HOOKS.contains(&word) && code.at(at + 1) == "(" && at >= helper_end {
            let rest = at..nesting.end(code);
            let Body { skips, early_exits, .. } = Body::read(code, code.inside(at + 1));
            let skips = skips.into_iter().chain(early_exits);
            outline.scopes.extend(skips.map(|mark| (rest.clone(), mark)));
            helper_end = code.after(at + 1);
        } else if at >= helper_end {
            let is_stub = code.reads(at + 1, "= ( ) => { }") || code.reads(at + 3, ". skip");
            let is_replaced = (TESTS.contains(&word) || word == "describe" || word == "expect")
                && code.at(at + 1) == "="
                && is_stub;
            let returns =
                word == "return" && code.opens_statement(at) && code.statement_end(at) == at + 1;
            if is_replaced || returns || body::is_exit(code, at) {
                let scope = if returns { at..frames.end(code) } else { code.all() };
                outline.scopes.push((scope, Mark::new(code, at..code.statement_end(at), false)));
            } else if let Some(body) = named_function(code, at) {
                let (name, suite, whole) = (code.at(at + 1).into(), String::new(), at..body.end);
                helper_end = body.end;
                outline.functions.push(Function { name, suite, at, whole, body, is_test: false });
            }
        }
    }
    outline
}

fn named_function(code: &Code, at: usize) -> Option<Span> {
    match code.at(at) {
        "function" if code.kind(at + 1) == Kind::Word => code.block(at),
        "const" | "let" | "var" if code.at(at + 2) == "=" => {
            function_body(code, at + 3..code.statement_end(at))
        }
        _ => None,
    }
}

fn function_body(code: &Code, span: Span) -> Option<Span> {
    let at = code.outermost(span.clone()).find(|&at| matches!(code.at(at), "=>" | "function"))?;
    match code.at(at) {
        "=>" if code.at(at + 1) != "{" => Some(at + 1..span.end),
        _ => code.block(at),
    }
}

fn declaration(code: &Code, start: usize) -> Option<Declaration> {
    let word = code.at(start);
    let is_known = |word: &&str| TESTS.contains(word) || GROUPS.contains(word);
    let base =
        Some(word).filter(is_known).or_else(|| word.strip_prefix(['x', 'f']).filter(is_known))?;
    let is_foreign = |receiver| !matches!(receiver, "t" | "tap" | "Deno" | "QUnit");
    if code.before(start) == "function" || code.receiver(start).is_some_and(is_foreign) {
        return None;
    }
    let prefixed =
        |prefix| word.starts_with(prefix).then(|| Mark::new(code, start..start + 1, true));
    let (mut marks, mut focus) = (Vec::from_iter(prefixed('x')), prefixed('f'));
    let (mut is_group, mut at) = (GROUPS.contains(&base), start + 1);
    while code.at(at) == "." {
        let modifier = code.at(at + 1);
        at += 2;
        is_group |= modifier == "describe";
        if CURRIED.contains(&modifier) {
            at = code
                .outermost(at..at + 50)
                .find(|&index| code.at(index).starts_with(['(', '`']))?;
            let (constant, skips_if) = (code.constant(code.inside(at)), modifier == "skipIf");
            at = code.after(at);
            if !matches!(modifier, "each" | "for") {
                marks.push(Mark::new(code, start..at, constant == Some(skips_if)));
            } else if code.reads(at.saturating_sub(4), "( [ ] )") {
                marks.push(Mark::new(code, start..at, true));
            }
        } else if SKIPS.contains(&modifier) {
            marks.push(Mark::new(code, start..at, true));
        } else if modifier == "only" {
            focus = Some(Mark::new(code, start..at, true));
        } else if !HARMLESS.contains(&modifier) {
            return None;
        }
    }
    if code.at(at) != "(" {
        return None;
    }
    let arguments = code.split(code.inside(at), &[","]);
    let is_named = code.at(at + 1).starts_with(['"', '\'', '`']);
    let has_function =
        arguments.iter().any(|argument| function_body(code, argument.clone()).is_some());
    if !is_named && !has_function {
        return None;
    }
    if arguments.len() == 1 && is_named && marks.is_empty() {
        marks.push(Mark {
            text: "having no function".into(),
            line: code.line(at),
            is_certain: true,
        });
    }
    let options = arguments.iter().filter(|argument| code.at(argument.start) == "{");
    for option in options.flat_map(|object| code.split(code.inside(object.start), &[","])) {
        let value = option.start + 2..option.end;
        let (key, constant) = (code.plain(option.start), code.constant(value.clone()));
        let is_reason = value.len() == 1 && code.kind(value.start) == Kind::Literal;
        let mark = Mark::new(code, option, constant == Some(true) || is_reason);
        match key {
            _ if constant == Some(false) => {}
            "only" => focus = Some(mark),
            _ => marks.extend(SKIPS.contains(&key).then_some(mark)),
        }
    }
    Some(Declaration { is_group, arguments, end: code.after(at), marks, focus })
}
