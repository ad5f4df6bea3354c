//! Reads the JSON that the Oracle's answer ends in.

use serde_json::{Deserializer, Value};

/// A verdict that is not within this many bytes of the end is not what the answer ends in.
const SEARCHED: usize = 256 * 1024;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Grade {
    Met,
    NotMet,
    PartlyMet,
}

pub struct Entry {
    pub criterion: String,
    pub met: Option<bool>,
    pub evidence: String,
}

pub struct Answer<'a> {
    pub grade: Grade,
    pub entries: Vec<Entry>,
    pub missing: Vec<String>,
    /// The text on either side of the JSON.
    pub before: &'a str,
    pub after: &'a str,
}

/// The error says what is wrong, in words for the Oracle.
pub fn parse(text: &str) -> Result<Answer<'_>, String> {
    if text.trim().is_empty() {
        return Err("it was empty".into());
    }
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(SEARCHED))..];
    let (before, object, after) =
        last_verdict(text).ok_or("it did not end in a valid JSON object with a \"verdict\"")?;
    let grade = grade(&words(field(&object, "verdict")))
        .ok_or("its \"verdict\" was not one of \"A\", \"B\" and \"C\"")?;
    let entries = items(field(&object, "criteria")).iter().map(entry).collect();
    let missing = items(field(&object, "missing")).iter().map(words);
    let missing = missing.filter(|text| !says_nothing(text)).collect();
    Ok(Answer { grade, entries, missing, before, after })
}

/// Empty, a placeholder as in the prompt's example, or a word that stands for no content.
pub fn says_nothing(text: &str) -> bool {
    const FILLERS: [&str; 12] = [
        "",
        "none",
        "nothing",
        "n/a",
        "na",
        "null",
        "tbd",
        "todo",
        "unknown",
        "no evidence",
        "path:line and what it shows",
        "what is left to do",
    ];
    let bare = text.trim_matches(|character: char| !character.is_alphanumeric()).to_lowercase();
    FILLERS.contains(&bare.as_str())
}

/// `A`, `a`, `A (met)` or `A) met`, but not a list of the choices.
pub fn grade(text: &str) -> Option<Grade> {
    let text = text.to_lowercase();
    let words = text.split(|character: char| !character.is_alphanumeric());
    match words.filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
        ["a"] | ["a", "met"] => Some(Grade::Met),
        ["b"] | ["b", "not" | "unmet", ..] => Some(Grade::NotMet),
        ["c"] | ["c", "partly" | "partial" | "partially", ..] => Some(Grade::PartlyMet),
        _ => None,
    }
}

/// The last outermost object that has a verdict, with the text before and after it.
fn last_verdict(text: &str) -> Option<(&str, Value, &str)> {
    let mut found = None;
    let mut position = 0;
    while let Some(start) = text[position..].find('{').map(|offset| position + offset) {
        let mut values = Deserializer::from_str(&text[start..]).into_iter::<Value>();
        position = start + 1;
        if let Some(Ok(object)) = values.next() {
            position = start + values.byte_offset();
            if !field(&object, "verdict").is_null() {
                found = Some((&text[..start], object, &text[position..]));
            }
        }
    }
    found
}

fn entry(value: &Value) -> Entry {
    let met = match words(field(value, "met")).to_lowercase().as_str() {
        "true" | "yes" => Some(true),
        "false" | "no" => Some(false),
        _ => None,
    };
    let evidence = match field(value, "evidence") {
        Value::Bool(_) | Value::Number(_) => String::new(),
        evidence => words(evidence),
    };
    Entry { criterion: words(field(value, "criterion")), met, evidence }
}

fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(values) => values,
        one => std::slice::from_ref(one),
    }
}

/// Models give a list or an object where text was asked for.
fn words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().into(),
        Value::Array(values) => values.iter().map(words).collect::<Vec<_>>().join("; "),
        Value::Object(fields) => fields.values().map(words).collect::<Vec<_>>().join("; "),
        other => other.to_string(),
    }
}
