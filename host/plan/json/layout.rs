//! Writing new JSON into a file in that file's own layout.

use std::ops::Range;

use jsonc_parser::ast::Object;
use serde_json::Value;

use super::story::is_privileged;
use crate::input::json::Tree;
use crate::input::parse_json;
use crate::plan::document::{Entry, Splice};

/// An object's last field, beside which a new one goes.
#[derive(Default)]
pub struct Opening {
    last: Range<usize>,
    colon: Range<usize>,
    has_comment: bool,
}

impl Opening {
    pub(super) fn of(tree: &Tree, object: &Object) -> Self {
        let Some(field) = object.properties.last() else { return Self::default() };
        let name = tree.span(&field.name);
        let value = tree.span(&field.value);
        let has_comment = tree.text[value.end..tree.span(object).end].contains('/');
        Self { last: name.start..value.end, colon: name.end..value.start, has_comment }
    }

    pub(super) fn add(&self, text: &str, key: &str, value: &str) -> Splice<'static> {
        let gap = self.gap(text);
        let colon = self.colon(text);
        if self.has_comment {
            // The comment stays with the field that it is about.
            Splice::insert(self.last.start, format!("{key}{colon}{value},{gap}"))
        } else {
            Splice::insert(self.last.end, format!(",{gap}{key}{colon}{value}"))
        }
    }

    fn colon<'a>(&self, text: &'a str) -> &'a str {
        if self.colon.len() <= " : ".len() { &text[self.colon.clone()] } else { ": " }
    }

    fn gap<'a>(&self, text: &'a str) -> &'a str {
        match gap_before(text, self.last.start) {
            "" if self.colon(text).ends_with(' ') => " ",
            gap => gap,
        }
    }
}

/// The white space that leads to `at`: on a new line, the line end and the indent.
fn gap_before(text: &str, at: usize) -> &str {
    let before = text[..at].trim_end_matches([' ', '\t']);
    let before = before.strip_suffix('\n').unwrap_or(before);
    &text[before.strip_suffix('\r').unwrap_or(before).len()..at]
}

/// Gives the story of `entry` these notes.
pub fn set_notes(text: &str, entry: &Entry, notes: &Value) -> Splice<'static> {
    match &entry.notes {
        Some(span) => Splice { span: span.clone(), text: notes.to_string().into() },
        None => entry.opening.add(text, "\"notes\"", &notes.to_string()),
    }
}

/// Puts the story in `source` after that of `entry`, without the fields that only a person may set.
pub fn add_story(text: &str, entry: &Entry, source: &str) -> Option<Splice<'static>> {
    let mut story = parse_json(source, "").ok()?;
    story.as_object_mut()?.retain(|name, value| !is_privileged(name, value));
    let outer = gap_before(text, entry.span.start);
    let inner = entry.opening.gap(text);
    let printed = if inner.contains(['\n', '\r']) {
        let margin = gap_before(text, entry.span.end - 1);
        let margin = if margin.contains(['\n', '\r']) { margin } else { inner };
        let step = inner.strip_prefix(margin).unwrap_or("  ");
        reindented(&format!("{story:#}"), margin, step)
    } else if inner.is_empty() {
        story.to_string()
    } else {
        reindented(&format!("{story:#}").replace(",\n", ", \n"), "", "")
    };
    Some(Splice::insert(entry.span.end, format!(",{outer}{printed}")))
}

/// serde_json's pretty print, with `margin` for each line break and `step` for each level.
fn reindented(pretty: &str, margin: &str, step: &str) -> String {
    let indented = |line: &str| {
        let content = line.trim_start_matches(' ');
        step.repeat((line.len() - content.len()) / 2) + content
    };
    pretty.split('\n').map(indented).collect::<Vec<_>>().join(margin)
}
