//! Reads the `key: value` pairs of JSON and of configuration written in JavaScript.

use super::Entry;
use crate::discovery::Language;
use crate::source::code::Code;
use crate::source::tokens::Kind;

const MAX_DEPTH: usize = 8;

/// An entry's section is the keys around it, joined by dots.
pub fn entries(text: &str) -> Vec<Entry> {
    let code = Code::new(text, Language::JavaScript);
    let (mut entries, mut around) = (Vec::new(), Vec::<(usize, &str)>::new());
    for at in
        code.all().filter(|&at| code.at(at + 1) == ":" && matches!(code.before(at), "{" | ","))
    {
        around.retain(|(end, _)| at < *end);
        if around.len() >= MAX_DEPTH || code.at(at).len() > 100 {
            continue;
        }
        let mut ends = code.outermost(at + 2..code.all().end).take(300);
        let end = ends.find(|&index| matches!(code.at(index), "," | "}")).unwrap_or(at + 2);
        let is_value = |&index: &usize| {
            code.kind(index) == Kind::Literal || matches!(code.at(index), "true" | "false")
        };
        let values = (at + 2..end)
            .filter(is_value)
            .take(200)
            .map(|index| code.plain(index).to_owned())
            .collect();
        let section = around.iter().map(|outer| outer.1).collect::<Vec<_>>().join(".");
        entries.push(Entry {
            section,
            key: code.plain(at).into(),
            raw: code.at(at + 2).into(),
            values,
            line: code.line(at),
        });
        around.push((end, code.plain(at)));
    }
    entries
}
