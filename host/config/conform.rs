//! Converts what a person typed to the form that a JSON Schema asks for, or says why it cannot.
//! Spellings with one meaning (`"40"`, `"True"`, `Max-Iterations`) are accepted; nothing is guessed.

use serde_json::{Map, Value, json};

use super::format::{DOLLARS, TIME_SPAN, VARIABLE_NAME, schema};
use super::{parse_cost, parse_duration};
use crate::error::Error;
use crate::input::fold;
use crate::text::one_line;

/// An error, and the setting whose line it should name.
pub struct Fault {
    pub setting: String,
    pub error: Error,
}

pub type Table = Map<String, Value>;

pub fn below(table: &str, key: &str) -> String {
    if table.is_empty() { key.to_owned() } else { format!("{table}.{key}") }
}

pub fn table(typed: Table, schema: &Value, path: &str) -> Result<Table, Fault> {
    let known = || schema["properties"].as_object().into_iter().flatten();
    let mut conformed = Table::new();
    for (key, item) in typed {
        let setting = below(path, &key);
        let fault = |error| Fault { setting: setting.clone(), error };
        let (name, expected) = match known().find(|(name, _)| fold(name) == fold(&key)) {
            Some(found) => found,
            None if schema["additionalProperties"] == false => {
                return Err(fault(unknown(&key, path, known().map(|(name, _)| name.as_str()))));
            }
            None => (&key, &schema["additionalProperties"]),
        };
        if schema["propertyNames"]["format"] == VARIABLE_NAME
            && (key.is_empty() || key.contains(['=', '\0']))
        {
            let error = Error::new(format!("{key:?} cannot be the name of a variable"));
            return Err(fault(error.hint("write it as NAME = \"value\"")));
        }
        if conformed.insert(name.clone(), value(item, expected, &setting)?).is_some() {
            let error = Error::new(format!("`{}` is set twice", below(path, name)));
            return Err(fault(error.hint(format!("remove `{key}` or its other spelling"))));
        }
    }
    Ok(conformed)
}

/// The usual cause, after a typo, is a good key under the wrong table's header.
fn unknown<'a>(key: &str, path: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let error = Error::new(format!("unknown key `{}`", below(path, key)));
    let holds = |table: &Value| {
        let mut keys = table["properties"].as_object().into_iter().flat_map(Map::keys);
        keys.any(|name| fold(name) == fold(key))
    };
    let root = schema();
    let mut tables = root["properties"].as_object().into_iter().flatten();
    if holds(&root) {
        error.hint(format!("`{key}` belongs at the top of the file, above the first [table]"))
    } else if let Some((name, _)) = tables.find(|(_, table)| holds(table)) {
        error.hint(format!("`{key}` belongs under [{name}]"))
    } else if path.is_empty() && ["check", "checks", "run"].contains(&fold(key).as_str()) {
        error.hint("a check is a [[verify]] table with run = \"COMMAND\"")
    } else {
        error.suggest(key, known)
    }
}

fn value(typed: Value, schema: &Value, setting: &str) -> Result<Value, Fault> {
    match (schema["type"].as_str(), typed) {
        (None, typed) => Ok(typed),
        (Some("object"), Value::Object(typed)) => table(typed, schema, setting).map(Value::from),
        (Some("array"), Value::Array(items)) => {
            let conform =
                |(index, item)| value(item, &schema["items"], &format!("{setting}[{index}]"));
            items.into_iter().enumerate().map(conform).collect()
        }
        (Some("array"), only) if is_one_item(&only) => {
            Ok(json!([value(only, &schema["items"], &format!("{setting}[0]"))?]))
        }
        (Some(kind), typed) => scalar(&typed, kind, schema).map_err(|mut error| {
            error.message = format!("`{setting}` {}, not {}", error.message, shown(&typed));
            Fault { setting: setting.to_owned(), error }
        }),
    }
}

/// Text with a space or a comma could be meant as one item or as several.
fn is_one_item(typed: &Value) -> bool {
    let word = |text: &str| !text.is_empty() && !text.contains([' ', '\t', '\n', ',']);
    typed.is_object() || typed.as_str().is_some_and(word)
}

fn scalar(typed: &Value, kind: &str, schema: &Value) -> Result<Value, Error> {
    let must_be = |what: &str| Error::new(format!("must be {what}"));
    let text = match typed {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(typed.to_string()),
        _ => None,
    };
    let word = text.as_deref().unwrap_or_default().trim().to_lowercase();
    if let Some(choices) = schema["enum"].as_array() {
        let names: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
        let refusal =
            || must_be(&format!("one of {}", names.join(", "))).suggest(&word, names.clone());
        return names.contains(&word.as_str()).then(|| word.as_str().into()).ok_or_else(refusal);
    }
    match kind {
        _ if schema["format"] == TIME_SPAN => match parse_duration(&word) {
            Ok(_) => Ok(word.into()),
            Err(hint) => Err(must_be("a length of time").hint(hint)),
        },
        _ if schema["format"] == DOLLARS => {
            parse_cost(&word).map(Value::from).map_err(|hint| must_be("a cost").hint(hint))
        }
        "boolean" => match word.as_str() {
            "true" | "yes" | "on" | "1" => Ok(true.into()),
            "false" | "no" | "off" | "0" => Ok(false.into()),
            _ => Err(must_be("true or false").hint("write true or false, without quotes")),
        },
        "integer" => {
            let min = schema["minimum"].as_i64().unwrap_or(i64::MIN);
            let max = schema["maximum"].as_i64().unwrap_or(i64::MAX);
            let refusal = match whole_number(typed) {
                None => must_be("a whole number").hint("write digits only, such as 40"),
                Some(number) if number < min.into() => must_be(&format!("{min} or more")),
                Some(number) if number > max.into() => must_be(&format!("{max} or less")),
                Some(number) => return Ok(json!(number)),
            };
            Err(refusal.hint("leave the key out for its default"))
        }
        "number" => word.parse::<serde_json::Number>().map(Value::from).map_err(|_| {
            must_be("a number").hint("write digits and at most one point, such as 82.5")
        }),
        "array" if schema["items"]["type"] == "object" => {
            Err(must_be("a list of tables").hint("begin each with a header such as [[verify]]"))
        }
        "array" => Err(must_be("a list").hint("write it as [\"one\", \"two\"]")),
        "object" => {
            Err(must_be("a table").hint("write it as { key = \"value\" } or under a [header]"))
        }
        _ => match text {
            Some(text) if !text.contains('\0') => Ok(text.into()),
            _ => Err(must_be("text").hint("write one \"quoted\" value, without a NUL character")),
        },
    }
}

pub fn whole_number(typed: &Value) -> Option<i128> {
    let from_text = || {
        let text = typed.as_str()?.trim();
        text.strip_suffix(".0").unwrap_or(text).replace('_', "").parse().ok()
    };
    typed.as_i64().map(i128::from).or_else(from_text)
}

fn shown(typed: &Value) -> String {
    match typed {
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "a table".into(),
        Value::String(text) => format!("`{}`", one_line(text, 60)),
        other => format!("`{other}`"),
    }
}
