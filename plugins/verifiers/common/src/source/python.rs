//! The tests of pytest and unittest.

use super::body::{self, Body};
use super::code::{Code, Span};
use super::{Function, Mark, Nesting, Outline, conftest};
use crate::collections::Map;

pub const SKIPS: [&str; 6] = ["skip", "skipif", "skipIf", "skipUnless", "xfail", "expectedFailure"];

pub(super) fn outline(code: &Code, path: &str) -> Outline {
    let (mut outline, mut nesting) = (Outline::default(), Nesting::default());
    let mut mentions = Map::<&str, usize>::default();
    code.all().for_each(|at| *mentions.entry(code.at(at)).or_default() += 1);
    let (mut first_decorator, mut group_starts, mut at) = (None, Vec::new(), 0);
    while at < code.all().end {
        nesting.leave(at);
        group_starts.truncate(nesting.0.len());
        let group = group_starts.last().map_or(0, |&start| start)..nesting.end(code);
        let (keyword, name) = (code.at(at), code.at(at + 1));
        let statement = at..code.statement_end(at).max(at + 1);
        match (keyword, code.block(at)) {
            ("@", _) => {
                first_decorator.get_or_insert(at);
            }
            ("async", _) => {
                at += 1;
                continue;
            }
            ("def" | "class", Some(body)) => {
                let decorators = first_decorator.take().unwrap_or(at)..at;
                let marks = skips_in(code, decorators.clone());
                outline.scopes.extend(marks.map(|mark| (at..body.end, mark)));
                if keyword == "class" {
                    let is_found = name.starts_with("Test")
                        || code.at(at + 2) == "(" && !matches!(code.at(at + 3), ")" | "object");
                    // A class that is named again may be inherited from.
                    if !is_found && mentions.get(name) == Some(&1) && !name.contains("Mixin") {
                        outline.scopes.push((body.clone(), Mark::new(code, at..at + 2, false)));
                    }
                    group_starts.extend(nesting.enter(body.end, name).then_some(at));
                    at = body.start;
                    continue;
                }
                let is_fixture = code.holds(decorators.clone(), &["fixture"]);
                if name.to_ascii_lowercase().starts_with("setup")
                    || code.holds(decorators.clone(), &["autouse"])
                {
                    let skips = Body::read(code, body.clone()).skips.into_iter();
                    outline.scopes.extend(skips.map(|mark| (group.clone(), mark)));
                }
                let (end, whole) = (body.end, decorators.start..body.end);
                let is_test = name.starts_with("test") && !is_fixture;
                let (name, suite) = (name.into(), nesting.path());
                outline.functions.push(Function { name, suite, at, whole, body, is_test });
                at = end;
                continue;
            }
            ("if", Some(body)) if name == "__name__" => {
                at = body.end;
                continue;
            }
            ("if", _) => outline.note_branch(code, at),
            ("pytestmark", _) => {
                outline
                    .scopes
                    .extend(skips_in(code, statement.clone()).map(|mark| (group.clone(), mark)));
            }
            ("__test__", _) if code.reads(at + 1, "= False") => {
                outline.scopes.push((group, Mark::new(code, statement.clone(), true)));
            }
            _ => {
                let skips = ["allow_module_level", "SkipTest", "importorskip"];
                if statement
                    .clone()
                    .any(|at| skips.contains(&code.at(at)) || body::is_exit(code, at))
                    && keyword != "from"
                {
                    outline.scopes.push((group, Mark::new(code, statement.clone(), false)));
                }
            }
        }
        // Into the block of a compound statement, and over any other.
        at = code
            .outermost(statement.clone())
            .find(|&index| code.reads(index, ": {"))
            .map_or(statement.end, |index| index + 2);
    }
    mark_redefinitions(code, &mut outline);
    if path.ends_with("conftest.py") {
        outline.switches = conftest::switches(code, &outline.functions);
    }
    outline
}

fn skips_in(code: &Code, span: Span) -> impl Iterator<Item = Mark> {
    span.filter(|&at| SKIPS.contains(&code.at(at)) && code.at(at + 1) != "=").map(|at| {
        let condition = code.split(code.inside(at + 1), &[","]).into_iter().next();
        let constant = condition.and_then(|condition| code.constant(condition));
        let is_certain = match code.at(at) {
            _ if code.holds(at.saturating_sub(7)..at, &["marks"]) => false,
            "skip" | "expectedFailure" => true,
            "skipUnless" => constant == Some(false),
            _ => constant == Some(true),
        };
        let end = if code.at(at + 1) == "(" { code.after(at + 1) } else { at + 1 };
        Mark::new(code, at..end, is_certain)
    })
}

/// Of two functions with one name, only the later runs.
fn mark_redefinitions(code: &Code, outline: &mut Outline) {
    let mut seen = Map::default();
    for Function { name, suite, at, .. } in
        outline.functions.iter().filter(|function| function.is_test)
    {
        if let Some(earlier) = seen.insert((suite, name), *at) {
            let text = format!("a second def {name}");
            let mark = Mark { text, line: code.line(*at), is_certain: true };
            outline.scopes.push((earlier..earlier + 1, mark));
        }
    }
}
