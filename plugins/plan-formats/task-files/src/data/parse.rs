//! Builds the tree from what the JSON and YAML parsers give.

use jsonc_parser::ast::Value as Json;
use jsonc_parser::common::Ranged;
use ralph_plugin_sdk::Error;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle};

use super::{Field, Node, Value};
use crate::source::LineNumbers;

const MAX_DEPTH: usize = 64;

pub struct Fault {
    at: usize,
    message: String,
}

impl Fault {
    fn too_deep(at: usize) -> Self {
        Self { at, message: format!("nested deeper than the limit of {MAX_DEPTH} levels") }
    }

    pub fn within(self, path: &str, text: &str) -> Error {
        Error::new(format!("{path}:{}: {}", LineNumbers::of(text).at(self.at), self.message))
    }
}

/// `offset` is where `text` begins in its file.
pub fn json(text: &str, offset: usize) -> Result<Node, Fault> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
    let parsed = parsed.map_err(|error| Fault {
        at: offset + error.range().start,
        message: format!("not valid JSON: {}", error.kind()),
    })?;
    let empty = || Fault { at: offset, message: "there is no JSON here".into() };
    from_json(parsed.value.ok_or_else(empty)?, offset, 0)
}

fn from_json(json: Json, offset: usize, depth: usize) -> Result<Node, Fault> {
    let span = offset + json.start()..offset + json.end();
    if depth > MAX_DEPTH {
        return Err(Fault::too_deep(span.start));
    }
    let inner = |json| from_json(json, offset, depth + 1);
    let value = match json {
        Json::StringLit(text) => Value::Text(text.value.into_owned()),
        Json::NumberLit(number) => Value::Text(number.value.to_owned()),
        Json::BooleanLit(flag) => Value::Text(flag.value.to_string()),
        Json::NullKeyword(_) => Value::Text(String::new()),
        Json::Array(list) => {
            Value::List(list.elements.into_iter().map(inner).collect::<Result<_, _>>()?)
        }
        Json::Object(object) => {
            let fields = object.properties.into_iter().map(|field| {
                let (at, key_end) = (offset + field.start(), offset + field.name.end());
                let key = field.name.into_string();
                Ok(Field { key, at, key_end, is_json: true, value: inner(field.value)? })
            });
            Value::Map(fields.collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { span, value })
}

/// `offset` is where `text` begins in its file. An alias is not followed, and reads as null.
pub fn yaml(text: &str, offset: usize) -> Result<Node, Fault> {
    // The parser counts characters, not bytes.
    let starts: Vec<usize> = text.char_indices().map(|(at, _)| at).collect();
    let byte = |marker: &Marker| offset + starts.get(marker.index()).copied().unwrap_or(text.len());
    let mut documents = Vec::new();
    // The lists and maps that have begun: where, and the nodes in each so far.
    let mut open: Vec<(usize, Vec<Node>)> = Vec::new();
    for step in Parser::new_from_str(text) {
        let (event, span) = step.map_err(|error| Fault {
            at: byte(error.marker()),
            message: format!("not valid YAML: {}", error.info()),
        })?;
        let mut span = byte(&span.start)..byte(&span.end).max(byte(&span.start));
        let value = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                return Err(Fault::too_deep(span.start));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push((span.start, Vec::new()));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (start, nodes) = open.pop().unwrap_or_default();
                span.start = start;
                if event == Event::SequenceEnd {
                    Value::List(nodes)
                } else {
                    Value::Map(paired(nodes))
                }
            }
            Event::Scalar(scalar, ScalarStyle::Plain, ..)
                if ["", "~", "null"].contains(&&*scalar) =>
            {
                if text[span.start - offset..span.end - offset] != *scalar {
                    span.end = span.start;
                }
                Value::Text(String::new())
            }
            Event::Scalar(scalar, ..) => Value::Text(scalar.into_owned()),
            Event::Alias(_) => Value::Text(String::new()),
            _ => continue,
        };
        open.last_mut().map_or(&mut documents, |(_, nodes)| nodes).push(Node { span, value });
    }
    documents.retain(|document| document.is_list() || !document.fields().is_empty());
    if let Some(second) = documents.get(1) {
        let message = "a second YAML document begins here: join the two".into();
        return Err(Fault { at: second.span.start, message });
    }
    Ok(documents.pop().unwrap_or(Node { span: offset..offset, value: Value::Text(String::new()) }))
}

fn paired(nodes: Vec<Node>) -> Vec<Field> {
    let mut nodes = nodes.into_iter();
    let next = || {
        let key = nodes.next()?;
        let (at, key_end) = (key.span.start, key.span.end);
        Some(Field { key: key.text().into(), at, key_end, is_json: false, value: nodes.next()? })
    };
    std::iter::from_fn(next).collect()
}
