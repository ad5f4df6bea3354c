//! JSON and YAML as one kind of tree, which knows where each value is written.

mod parse;

use std::ops::Range;

pub use self::parse::{Fault, json, yaml};
use crate::source::{Edit, line_end};

pub struct Node {
    pub span: Range<usize>,
    value: Value,
}

enum Value {
    /// A string, a number or a boolean. Null is empty.
    Text(String),
    List(Vec<Node>),
    Map(Vec<Field>),
}

pub struct Field {
    pub key: String,
    /// Where the key begins.
    pub at: usize,
    key_end: usize,
    is_json: bool,
    pub value: Node,
}

impl Node {
    pub fn text(&self) -> &str {
        if let Value::Text(text) = &self.value { text.trim() } else { "" }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn fields(&self) -> &[Field] {
        if let Value::Map(fields) = &self.value { fields } else { &[] }
    }

    /// Letter case, `_` and `-` make no difference. Of two, the last counts.
    pub fn field(&self, key: &str) -> Option<&Field> {
        fn letters(key: &str) -> impl Iterator<Item = char> {
            key.chars().filter(|c| !"_- ".contains(*c)).map(|c| c.to_ascii_lowercase())
        }
        self.fields().iter().rfind(|field| letters(&field.key).eq(letters(key)))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.field(key).map(|field| &field.value)
    }

    /// The text under `key`, or else nothing.
    pub fn text_of(&self, key: &str) -> &str {
        self.get(key).map_or("", Node::text)
    }

    pub fn items_of(&self, key: &str) -> &[Node] {
        self.get(key).map_or(&[], Node::items)
    }

    /// The texts in the list under `key`, or the one text that is there.
    pub fn texts_of(&self, key: &str) -> Vec<String> {
        let nodes = self.get(key).into_iter().chain(self.items_of(key));
        nodes.map(Node::text).filter(|text| !text.is_empty()).map(Into::into).collect()
    }

    /// Any value as lines of text.
    pub fn prose(&self) -> String {
        let lines: Vec<String> = match &self.value {
            Value::Text(text) => return text.trim().to_owned(),
            Value::List(items) => items.iter().map(|item| format!("- {}", item.prose())).collect(),
            Value::Map(fields) => fields
                .iter()
                .map(|field| format!("{}: {}", field.key, field.value.prose()))
                .collect(),
        };
        lines.join("\n")
    }

    /// Sets or adds a field of this map, which has at least one.
    pub fn set(&self, source: &str, key: &str, value: &str) -> Edit {
        if let Some(field) = self.field(key) {
            return field.set(source, value);
        }
        let at = self.fields().last().map_or(self.span.start, |field| field.at);
        let line = source[..at].rsplit('\n').next().unwrap_or_default();
        let new_line = format!("{}{}", line_end(source), line.replace(|c| c != '\t', " "));
        if source[self.span.start..].starts_with('{') {
            let space = if source[self.span.start..at].contains(": ") { " " } else { "" };
            let gap = if line.trim().is_empty() { &new_line } else { space };
            return Edit::new(at..at, format!("\"{key}\":{space}{},{gap}", as_json(value)));
        }
        // After the last field if that is one line long, and otherwise before it.
        let end = at + source[at..].lines().next().unwrap_or_default().len();
        let last = self.fields().last().map(|field| &field.value);
        let value = as_yaml(value);
        if last.is_some_and(|last| !last.text().is_empty() && last.span.end <= end) {
            return Edit::new(end..end, format!("{new_line}{key}: {value}"));
        }
        Edit::new(at..at, format!("{key}: {value}{new_line}"))
    }
}

impl Field {
    /// Keeps the quotes that the value has, unless there is something to escape.
    pub fn set(&self, source: &str, value: &str) -> Edit {
        let old = self.value.text();
        let mut span = self.value.span.clone();
        // The YAML parser counts a comment after the closing quote as part of the value.
        let quoted = regex!(r#"(?s)^("([^"\\]|\\.)*"|'([^']|'')*')"#).find(&source[span.clone()]);
        span.end = quoted.map_or(span.end, |quoted| span.start + quoted.end());
        let written = &source[span.clone()];
        if written.is_empty() {
            // An empty value may have an anchor or a tag, and in `{a, b}` it has no colon.
            let lead = regex!(r"^\s*:([ \t]+[&!][^\s,\]}]*)*").find(&source[self.key_end..]);
            let at = self.key_end + lead.map_or(0, |lead| lead.end());
            let colon = if lead.is_some() { "" } else { ":" };
            return Edit::new(at..at, format!("{colon} {}", as_yaml(value)));
        }
        let in_place = if written.starts_with(['"', '\'']) {
            let is_literal = !written.contains('\\') && !needs_escapes(old);
            (is_literal && !needs_escapes(value)).then(|| value.to_owned())
        } else {
            (!self.is_json).then(|| as_yaml(value))
        };
        match written.find(old).filter(|_| !old.is_empty()).zip(in_place) {
            Some((at, value)) => Edit::new(span.start + at..span.start + at + old.len(), value),
            None => Edit::new(span, as_json(value)),
        }
    }
}

fn needs_escapes(text: &str) -> bool {
    text.contains(|c: char| c.is_control() || "\"'\\".contains(c))
}

/// A Backlog.md board names its own statuses, so a value may be any text.
fn as_yaml(value: &str) -> String {
    let is_syntax = value.starts_with(|c: char| c.is_ascii_punctuation())
        || value.contains(|c: char| c.is_control() || ":#,[]{}".contains(c));
    if is_syntax || value == "null" { as_json(value) } else { value.to_owned() }
}

fn as_json(value: &str) -> String {
    if ["true", "false"].contains(&value) {
        return value.to_owned();
    }
    let escaped = value.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
