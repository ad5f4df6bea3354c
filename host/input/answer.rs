//! Finding the JSON in an agent's answer, among its prose.

use std::ops::Range;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};
use serde_json::Value;

use super::check_size;
use super::json::Tree;
use crate::error::{Error, Result};

const ORIGIN: &str = "the answer";

/// The JSON object that an agent's answer ends in, fenced or not. If that object is broken, this
/// is an error: neither a part of it nor an earlier object is taken in its place.
pub fn last_json(message: &str) -> Result<Value> {
    check_size(message.len(), ORIGIN)?;
    let objects = objects(message);
    let ends_message = |at: &&Range<usize>| !message[at.end..].contains(char::is_alphanumeric);
    let begins_line = |at: &&Range<usize>| {
        let before = message[..at.start].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with('\n')
    };
    // Closing remarks may quote a small object, so one that stands apart is preferred.
    let chosen = (objects.last().filter(ends_message))
        .or_else(|| objects.iter().rfind(begins_line))
        .or(objects.last())
        .ok_or_else(|| {
            Error::new("the answer holds no JSON object").hint("end it with one JSON object")
        })?;
    Tree::parse_part(message, chosen.clone(), ORIGIN)?.value()
}

/// The outermost things that begin like an object, whole or broken.
fn objects(message: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut offset = 0;
    while let Some(start) = message[offset..].find('{').map(|at| offset + at) {
        offset = start + 1;
        if message[offset..].trim_start().starts_with(['"', '/', '}']) {
            offset = start + length(&message[start..]);
            found.push(start..offset);
        }
    }
    found
}

/// Up to the closing brace or, for a broken object, to where something else clearly begins.
fn length(text: &str) -> usize {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let mut depth = 0_usize;
    let mut reached = 0;
    while let Ok(Some(token)) = scanner.scan() {
        reached = scanner.token_end();
        match token {
            Token::OpenBrace => depth += 1,
            Token::CloseBrace if depth == 1 => return reached,
            Token::CloseBrace => depth -= 1,
            _ => {}
        }
    }
    let starts_new_block = |&at: &usize| text[at + 1..].starts_with(['`', '~', '{']);
    let mut line_ends = text[reached..].match_indices('\n').map(|(at, _)| reached + at);
    line_ends.find(starts_new_block).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_last_object_is_found_among_prose() {
        for message in [
            r#"{"a": {"b": "}"}}"#,
            "In fn x() { y } it's so:\n```json\n{\"a\": {\"b\": \"}\",},}\n```\nI left `{}` out.",
            "For example\n{\"a\": 1}\nbut my answer is {\"a\": {\"b\": \"}\"}}.",
            "```\n{\"a\": …\n```\nAgain:\n```\n{\"a\": {\"b\": \"}\"}}\n```",
        ] {
            assert_eq!(last_json(message).unwrap(), json!({"a": {"b": "}"}}), "{message}");
        }
    }

    #[test]
    fn a_broken_answer_is_not_replaced_by_its_parts_or_by_an_example() {
        for message in [
            "{\"stories\": [\n  {\"id\": 1},\n  {\"id\": 2}",
            "{\"example\": 1}\n```\n{\"a\": @,\n  \"b\": {\"id\": 2}}\n```",
            "no JSON",
        ] {
            assert!(last_json(message).is_err(), "{message}");
        }
    }
}
