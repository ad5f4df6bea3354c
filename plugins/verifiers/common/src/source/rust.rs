//! Rust's tests: functions with a test attribute, under `cfg` and `ignore`.

use super::code::{Code, Span};
use super::tokens::Kind;
use super::{Function, Mark, Module, Nesting, Outline};

pub(super) fn outline(code: &Code) -> Outline {
    let (mut outline, mut nesting) = (Outline::default(), Nesting::default());
    let (mut attributes, mut at) = (Vec::<Span>::new(), 0);
    while at < code.all().end {
        nesting.leave(at);
        let name = code.at(at + 1);
        let marks = || attributes.iter().flat_map(|attribute| marks_of(code, attribute.clone()));
        match code.at(at) {
            "#" if name == "[" => {
                attributes.push(code.inside(at + 1));
                at = code.after(at + 1);
                continue;
            }
            "#" if code.reads(at, "# ! [") => {
                let rest = at..nesting.end(code);
                let marks = marks_of(code, code.inside(at + 2)).into_iter();
                outline.scopes.extend(marks.map(|mark| (rest.clone(), mark)));
            }
            "pub" | "async" | "unsafe" | "const" => {
                at = if name == "(" { code.after(at + 1) } else { at + 1 };
                continue;
            }
            "mod" if code.at(at + 2) == ";" => {
                let path =
                    attributes.iter().find(|attribute| code.reads(attribute.start, "path ="));
                let name =
                    path.map_or(name, |attribute| code.plain(attribute.start + 2)).to_owned();
                outline.modules.push(Module {
                    name,
                    line: code.line(at),
                    marks: marks().collect(),
                });
            }
            "mod" if code.at(at + 2) == "{" => {
                outline.scopes.extend(marks().map(|mark| (code.inside(at + 2), mark)));
                nesting.enter(code.after(at + 2), name);
            }
            keyword => {
                // A macro such as `test!(name, ...)` declares a test too.
                let is_macro =
                    keyword.ends_with("test") && name == "!" && code.kind(at + 3) == Kind::Word;
                let found = match keyword {
                    "fn" => code.block(at).map(|body| (name, body)),
                    _ if is_macro && matches!(code.at(at + 4), "," | ":") => {
                        let name = if code.reads(at + 3, "name :") { at + 5 } else { at + 3 };
                        Some((code.at(name), name + 1..code.inside(at + 2).end))
                    }
                    _ => None,
                };
                if let Some((name, body)) = found {
                    outline.scopes.extend(marks().map(|mark| (at..at + 1, mark)));
                    let is_test = is_macro
                        || attributes
                            .iter()
                            .any(|attribute| declares_test(code, attribute.clone()));
                    let whole =
                        attributes.first().map_or(at, |attribute| attribute.start)..body.end;
                    let (name, suite, end) = (name.into(), nesting.path(), body.end);
                    outline.functions.push(Function { name, suite, at, whole, body, is_test });
                    at = at.max(end);
                }
            }
        }
        attributes.clear();
        at += 1;
    }
    outline
}

fn declares_test(code: &Code, attribute: Span) -> bool {
    let path = attribute.take_while(|&at| !matches!(code.at(at), "(" | "="));
    let name = path.last().map_or("", |at| code.at(at));
    name.ends_with("test") || matches!(name, "test_case" | "quickcheck")
}

fn marks_of(code: &Code, attribute: Span) -> Vec<Mark> {
    let mark = |is_certain| {
        let text = format!("#[{}]", code.quote(attribute.clone()));
        Mark { text, line: code.line(attribute.start), is_certain }
    };
    let inside = code.inside(attribute.start + 1);
    match code.at(attribute.start) {
        "ignore" => vec![mark(true)],
        "should_panic" => vec![mark(false)],
        "cfg_attr"
            if code.holds(inside.clone(), &["ignore"]) && code.at(inside.start) != "miri" =>
        {
            vec![mark(code.reads(inside.start, "test ,") || code.reads(inside.start, "all ( )"))]
        }
        "cfg" => {
            let conditions = match code.at(inside.start) {
                "all" => code.split(code.inside(inside.start + 1), &[","]),
                _ => vec![inside],
            };
            let never = ["any ( )", "false", "FALSE", "not ( test )", "not ( all ( ) )"];
            let always = ["test", "any ( test", "not ( miri )"];
            let reads = |condition: &Span, phrases: &[&str]| {
                phrases.iter().any(|phrase| code.reads(condition.start, phrase))
            };
            conditions
                .iter()
                .filter(|condition| !reads(condition, &always))
                .map(|condition| mark(reads(condition, &never)))
                .collect()
        }
        _ => Vec::new(),
    }
}
