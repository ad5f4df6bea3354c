//! Go's tests: `TestX` functions and their named subtests, under build constraints.

use super::body;
use super::code::{Code, Span};
use super::{Function, Mark, Nesting, Outline};
use crate::words::is_among;

const PLATFORMS: &str = "aix android darwin dragonfly freebsd illumos ios js linux netbsd openbsd \
    plan9 solaris wasip1 windows 386 amd64 arm arm64 mips mips64 ppc64 riscv64 s390x wasm";

pub(super) fn outline(code: &Code, path: &str, text: &str) -> Outline {
    let mut outline = Outline::default();
    outline.scopes.extend(constraints(path, text).into_iter().map(|mark| (code.all(), mark)));
    for at in code.outermost(code.all()).filter(|&at| code.at(at) == "func") {
        let Some(body) = code.block(at) else { continue };
        let named = if code.at(at + 1) == "(" { code.after(at + 1) } else { at + 1 };
        let name = code.at(named);
        if matches!(name, "TestMain" | "init") {
            let exits = body.clone().find(|&index| body::is_exit(code, index));
            outline.switches.extend(exits.map(|index| Mark::new(code, index..index + 4, true)));
            if name == "TestMain" && !code.holds(body.clone(), &["Run", code.at(named + 2)]) {
                let text = "a TestMain that runs no tests".into();
                outline.switches.push(Mark { text, line: code.line(at), is_certain: true });
            }
        }
        let suffix = ["Test", "Fuzz"].iter().find_map(|prefix| name.strip_prefix(prefix));
        let is_test =
            suffix.is_some_and(|rest| rest != "Main" && !rest.starts_with(char::is_lowercase));
        let (whole, suite) = (at..body.end, String::new());
        outline.functions.push(Function {
            name: name.into(),
            suite,
            at,
            whole,
            body: body.clone(),
            is_test,
        });
        if is_test {
            outline.scopes.extend(empty_table(code, body.clone()).map(|mark| (at..body.end, mark)));
            subtests(code, name, body, &mut outline);
        }
    }
    outline
}

/// Editors write a test's skeleton with `[]struct{...}{}`, which passes whatever the code does.
fn empty_table(code: &Code, body: Span) -> Option<Mark> {
    let is_empty =
        |&at: &usize| code.reads(at, "[ ] struct {") && code.reads(code.after(at + 3), "{ }");
    let at = body.clone().find(is_empty).filter(|_| !code.holds(body, &["append"]))?;
    Some(Mark { text: "a table with no rows".into(), line: code.line(at), is_certain: true })
}

fn subtests(code: &Code, parent: &str, span: Span, outline: &mut Outline) {
    let mut nesting = Nesting::default();
    nesting.enter(span.end, parent);
    for at in span.filter(|&at| code.reads(at, "Run (") && code.reads(at + 3, ", func")) {
        nesting.leave(at);
        let (name, suite) = (code.plain(at + 2), nesting.path());
        if let Some(body) = code.block(at + 4).filter(|_| code.at(at + 2).starts_with('"'))
            && nesting.enter(body.end, name)
        {
            let whole = at..body.end;
            outline.functions.push(Function {
                name: name.into(),
                suite,
                at,
                whole,
                body,
                is_test: true,
            });
        }
    }
}

/// A mark for each condition under which alone the file is built.
fn constraints(path: &str, text: &str) -> Vec<Mark> {
    let header = || (1..).zip(text.lines()).take_while(|(_, line)| !line.starts_with("package "));
    let find = |prefix| {
        header().find_map(|(line, content)| Some((line, content, content.strip_prefix(prefix)?)))
    };
    let mut marks = Vec::new();
    if let Some((line, whole, terms)) = find("//go:build ").or_else(|| find("// +build ")) {
        let terms = terms
            .split([',', '&'])
            .map(str::trim)
            .filter(|term| !term.is_empty() && !term.starts_with("go1"));
        let mark = |term| Mark { text: whole.into(), line, is_certain: term == "ignore" };
        marks.extend(terms.take(10).map(mark));
    }
    let suffix = path.strip_suffix("_test.go").and_then(|stem| stem.rsplit_once('_'));
    if let Some((_, platform)) = suffix.filter(|parts| is_among(parts.1, PLATFORMS)) {
        let text = format!("_{platform} in the file's name");
        marks.push(Mark { text, line: 1, is_certain: false });
    }
    marks
}
