//! JSON as people type it: with comments, trailing commas or a code fence around it.

use std::ops::Range;

use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use pulldown_cmark::{Event, Parser, Tag};
use serde_json::{Map, Value};

use super::encoding::BYTE_ORDER_MARK;
use super::{check_size, line_at};
use crate::error::{Error, Result};

/// How deep lists and objects may be nested.
pub const MAX_DEPTH: usize = 64;

const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// The value in `text`. Errors give `origin:line:column`.
pub fn parse_json(text: &str, origin: &str) -> Result<Value> {
    Tree::parse(text, origin)?.value()
}

/// Parsed JSON that knows where in the text each of its values is.
pub struct Tree<'a> {
    pub root: Node<'a>,
    pub text: &'a str,
    origin: &'a str,
    /// Where the JSON begins, after any fence.
    start: usize,
}

impl<'a> Tree<'a> {
    pub fn parse(text: &'a str, origin: &'a str) -> Result<Self> {
        check_size(text.len(), origin)?;
        Self::parse_part(text, unfenced(text, origin)?, origin)
    }

    pub fn parse_part(text: &'a str, part: Range<usize>, origin: &'a str) -> Result<Self> {
        let start = part.start;
        let parsed = parse_to_ast(&text[part], &CollectOptions::default(), &DIALECT);
        let parsed = parsed.map_err(|error| {
            syntax_error(text, start + error.range().start, error.kind(), origin)
        })?;
        let root = parsed.value.ok_or_else(|| {
            Error::new(format!("{origin} is empty")).hint("it should hold a JSON object or list")
        })?;
        match too_deep(&root, MAX_DEPTH) {
            Some(at) => {
                Err(syntax_error(text, start + at, &ParseErrorKind::NestingDepthExceeded, origin))
            }
            None => Ok(Self { root, text, origin, start }),
        }
    }

    /// Where `node` is in the whole text.
    pub fn span(&self, node: &impl Ranged) -> Range<usize> {
        self.start + node.start()..self.start + node.end()
    }

    pub fn error(&self, node: &impl Ranged, message: &str) -> Error {
        error_at(self.text, self.span(node).start, message, self.origin)
    }

    /// The error for a key that has two different values.
    pub fn repeated_key(&self, node: &impl Ranged, key: &str) -> Error {
        self.error(node, &format!("`{key}` is given twice, with different values"))
            .hint("remove the one that is wrong")
    }

    pub(super) fn value(&self) -> Result<Value> {
        self.value_of(&self.root)
    }

    fn value_of(&self, node: &Node) -> Result<Value> {
        match node {
            Node::Array(list) => list.elements.iter().map(|node| self.value_of(node)).collect(),
            Node::Object(object) => {
                let mut map = Map::new();
                for property in &object.properties {
                    let key = property.name.as_str();
                    let value = self.value_of(&property.value)?;
                    if map.insert(key.to_owned(), value).is_some_and(|first| first != map[key]) {
                        return Err(self.repeated_key(property, key));
                    }
                }
                Ok(map.into())
            }
            scalar => Ok(scalar.clone().into()),
        }
    }
}

/// Where the first value that is nested more than `room` deep begins.
fn too_deep(node: &Node, room: usize) -> Option<usize> {
    match node {
        Node::Array(_) | Node::Object(_) if room == 0 => Some(node.start()),
        Node::Array(list) => list.elements.iter().find_map(|node| too_deep(node, room - 1)),
        Node::Object(object) => object.properties.iter().find_map(|p| too_deep(&p.value, room - 1)),
        _ => None,
    }
}

/// The part of `text` that is JSON: all of it, or the one fenced block that holds some.
fn unfenced(text: &str, origin: &str) -> Result<Range<usize>> {
    let begins_json = |text: &str| text.trim_start().starts_with(['{', '[', '/']);
    let whole = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len()..text.len();
    if begins_json(&text[whole.clone()]) {
        return Ok(whole);
    }
    let code = Parser::new(&text[whole.clone()])
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(_)) | Event::Code(_)));
    let blocks: Vec<_> = code
        .filter_map(|(_, code)| {
            inside_fence(text, whole.start + code.start..whole.start + code.end)
        })
        .filter(|block| begins_json(&text[block.clone()]))
        .collect();
    match blocks.as_slice() {
        [] => Ok(whole),
        [block] => Ok(block.clone()),
        [_, second, ..] => Err(error_at(text, second.start, "a second block of JSON", origin)
            .hint("keep only the block that is meant")),
    }
}

/// The range of `code` without its fences and language, which may be on the same line as the JSON.
fn inside_fence(text: &str, code: Range<usize>) -> Option<Range<usize>> {
    let fenced = text[code.clone()].trim_start();
    let rest = fenced.strip_prefix("```").or(fenced.strip_prefix("~~~"))?;
    let rest = rest.trim_start_matches(['`', '~', ' ']);
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    let (first_line, below) = rest.split_once('\n').unwrap_or((rest, ""));
    let body = if first_line.trim_start().starts_with(['{', '[', '/']) { rest } else { below };
    let start = code.end - body.len();
    Some(start..start + body.trim_end().trim_end_matches(['`', '~']).len())
}

fn syntax_error(text: &str, offset: usize, kind: &ParseErrorKind, origin: &str) -> Error {
    use ParseErrorKind::*;
    if matches!(kind, NestingDepthExceeded) {
        let message = format!("the JSON is nested deeper than the limit of {MAX_DEPTH} levels");
        return error_at(text, offset, &message, origin).hint("flatten it");
    }
    let rest = &text[text.floor_char_boundary(offset)..];
    let hint = match kind {
        _ if rest.starts_with("<<<<<<<") => "this is a merge conflict: resolve it first",
        _ if rest.starts_with(['“', '”', '‘', '\'']) => "use straight double quotes: \"",
        ExpectedComma => "add a comma here; a quote inside a string is written \\\"",
        UnterminatedArray | UnterminatedObject | UnterminatedCommentBlock => {
            "what begins here is never closed: the text may have been cut short"
        }
        String(_) => "close the string with \", and write a backslash inside it as \\\\",
        MultipleRootJsonValues => "there may be only one value: put several in a list, [a, b]",
        UnexpectedWord | ExpectedStringObjectProperty => {
            "put text and keys in double quotes; true, false and null are in lower case"
        }
        _ => "look for a missing or extra quote, comma or bracket at or just before that place",
    };
    let cause = kind.to_string().to_lowercase();
    error_at(text, offset, &format!("not valid JSON: {cause}"), origin).hint(hint)
}

fn error_at(text: &str, offset: usize, message: &str, origin: &str) -> Error {
    let before = &text[..text.floor_char_boundary(offset)];
    let on_line = before.chars().rev().take_while(|&c| c != '\n' && c != BYTE_ORDER_MARK);
    let line = line_at(text.as_bytes(), offset);
    let column = on_line.count() + 1;
    Error::new(format!("{origin}:{line}:{column}: {message}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn message(text: &str) -> String {
        parse_json(text, "f").unwrap_err().message
    }

    #[test]
    fn untidy_json_gives_the_same_value() {
        for text in [
            "\u{feff}{\"a\": [1]}",
            "// why\r\n{\"a\": [1,], /* and */ }",
            "```json\n{\"a\": [1]}\n```\n",
            "\u{feff}Here it is:\r\n~~~\r\n{\"a\": [1]}\r\n~~~\r\nRun:\n```sh\nralph run\n```",
            "Not `{}`, but:\n\n1. This\n   ```json title=x\n   {\"a\": [1]}\n   ```\n",
            "````\n{\"a\": [1] /*\n```\n*/}\n````",
            "```json {\n\"a\": [1]}```",
            "    ```json\n    {\"a\": [1]}\n    ```",
            "```JSON {\"a\": [1]} ```",
            "```\n{\"a\": [1], \"a\": [1]}",
        ] {
            assert_eq!(parse_json(text, "f").unwrap(), json!({"a": [1]}), "{text}");
        }
    }

    #[test]
    fn an_error_is_placed_in_the_whole_text() {
        assert!(message("```\n{\"優\": 1 \"b\": 2}\n```").starts_with("f:2:8: not valid JSON"));
        assert!(message("{\"a\": 1,\n \"a\": 2}").starts_with("f:2:2: `a` is given twice"));
        assert_eq!(message("```\n[]\n```\n```\n[]\n```"), "f:5:1: a second block of JSON");
        assert_eq!(message(" // nothing\n"), "f is empty");
    }

    #[test]
    fn nesting_is_bounded() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse_json(&nested(MAX_DEPTH), "f").is_ok());
        for text in [nested(MAX_DEPTH + 1), nested(1_000_000), "{\"a\":".repeat(1_000_000)] {
            assert!(message(&text).ends_with("deeper than the limit of 64 levels"));
        }
    }
}
