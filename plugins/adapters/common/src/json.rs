//! Reading an agent's line of JSON, even one that is damaged.
//!
//! Values stay untyped, so a vendor that changes one field costs that field and not the event.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::text;

/// The keys that say most about a tool call or its result, the best first.
const SUMMARY_KEYS: [&str; 14] = [
    "command",
    "pattern",
    "patterns",
    "file_path",
    "filePath",
    "path",
    "dir_path",
    "directory_path",
    "url",
    "query",
    "description",
    "message",
    "text",
    "content",
];

/// The value that `json` begins with, or as much of it as comes before the first fault.
///
/// The host cuts a very long line, and JavaScript leaves half a surrogate pair when it shortens
/// text. Neither may cost the event.
pub fn parse(json: &str) -> Value {
    let read = |json: &str| {
        let mut value = Value::Null;
        let result = Fill(&mut value).deserialize(&mut serde_json::Deserializer::from_str(json));
        (value, result.is_ok())
    };
    if let (value, true) = read(json) {
        return value;
    }
    // A number that was cut is dropped. A string that was cut gets an ellipsis, so that the words
    // before the cut cannot pass for the agent's last ones.
    let without_number = json.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    read(&(replace_bad_escapes(without_number) + "…\"")).0
}

/// Puts U+FFFD in the place of each escape that stands for no character.
fn replace_bad_escapes(mut json: &str) -> String {
    let mut fixed = String::with_capacity(json.len());
    while let Some(at) = json.find('\\') {
        let (before, rest) = json.split_at(at);
        let is_valid =
            |escape: &&str| serde_json::from_str::<char>(&["\"", escape, "\""].concat()).is_ok();
        // As in `\n`, `\u8a9e` and `\ud83d\ude00`.
        let valid = [2, 6, 12].into_iter().filter_map(|length| rest.get(..length)).find(is_valid);
        let half_pair = rest.get(..6).filter(|escape| {
            escape.strip_prefix("\\u").is_some_and(|hex| u16::from_str_radix(hex, 16).is_ok())
        });
        fixed.extend([before, valid.unwrap_or("\u{fffd}")]);
        json = &rest[valid.or(half_pair).map_or(1, str::len)..];
    }
    fixed + json
}

/// Builds a value in place, so that what was read outlasts an error.
struct Fill<'a>(&'a mut Value);

impl Fill<'_> {
    fn set<E>(self, value: impl Into<Value>) -> Result<(), E> {
        *self.0 = value.into();
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Fill<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Fill<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.set(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.set(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.set(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.set(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.set(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.set(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let mut items = Vec::new();
        let result = loop {
            let mut item = Value::Null;
            match list.next_element_seed(Fill(&mut item)) {
                Ok(Some(())) => items.push(item),
                Ok(None) => break Ok(()),
                Err(fault) => {
                    items.push(item);
                    break Err(fault);
                }
            }
        };
        *self.0 = Value::Array(items);
        result
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        *self.0 = Value::Object(serde_json::Map::new());
        while let Some(key) = object.next_key::<String>()? {
            object.next_value_seed(Fill(&mut self.0[key]))?;
        }
        Ok(())
    }
}

/// Reads a value of any type as the type that is expected.
pub trait Json {
    /// A string. Empty for any other type.
    fn text(&self) -> &str;

    /// The elements of a list, or the values of an object.
    fn items(&self) -> impl Iterator<Item = &Value>;

    /// US dollars, in millionths.
    fn micros(&self) -> Option<u64>;

    /// One line for a person, from a string, from a tool's arguments or result, or from the first
    /// of a list of those.
    fn summary(&self) -> String;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> impl Iterator<Item = &Value> {
        let values = self.as_object().into_iter().flat_map(|object| object.values());
        self.as_array().into_iter().flatten().chain(values)
    }

    fn micros(&self) -> Option<u64> {
        self.as_f64().map(|dollars| (dollars * 1e6).round() as u64)
    }

    fn summary(&self) -> String {
        let part = match self {
            Self::Array(items) => items.first(),
            Self::Object(_) => {
                SUMMARY_KEYS.iter().map(|key| &self[key]).find(|part| !part.is_null())
            }
            _ => return text::summary(self.text()),
        };
        part.map(Self::summary).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_of_the_wrong_type_is_empty() {
        let event = parse(r#"{"a":12,"b":"12","c":null}"#);
        assert_eq!(event["a"].text(), "");
        assert_eq!(event["b"].micros(), None);
        assert_eq!(event["b"].items().count(), 0);
    }

    #[test]
    fn half_a_surrogate_pair_is_replaced() {
        let event = parse(r#"{"text":"\ud83d\ude00 \ud83d!\u8a9e \ude00\\ud83d","next":1}"#);
        assert_eq!(event, json!({ "text": "😀 \u{fffd}!語 \u{fffd}\\ud83d", "next": 1 }));
    }

    #[test]
    fn summaries_find_the_most_useful_part() {
        assert_eq!(parse(r#"{"content":"x","file_path":"a.rs"}"#).summary(), "a.rs");
        assert_eq!(parse(r#"[{"type":"text","text":"\nfirst\nsecond"}]"#).summary(), "first");
        assert_eq!(parse(r#"{"todos":[]}"#).summary(), "");
    }

    #[test]
    fn a_value_that_was_cut_does_not_pass_for_a_whole_one() {
        let cut = parse(r#"{"type":"a","text":"<promise>DONE</promise>"#);
        assert_eq!(cut, json!({ "type": "a", "text": "<promise>DONE</promise>…" }));
        assert_eq!(parse(r#"{"tokens":12"#)["tokens"], Value::Null);
    }

    #[test]
    fn a_line_that_lost_its_middle_keeps_all_that_can_be_read() {
        let in_an_escape = parse(r#"{"text":"a\ [9 bytes left out] b\u00 [1 left out]","id":7}"#);
        assert_eq!(in_an_escape["id"], 7);
        let across_values = parse(r#"{"id":7,"list":[{"text":"a [9 bytes left out] b"}},"c":1}"#);
        assert_eq!(across_values["id"], 7);
        assert_eq!(across_values["list"].summary(), "a [9 bytes left out] b");
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            r#"[\\"{}\[\],:a\n語]{0,8}"#.prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 32, 4, |inner| {
            let object = prop::collection::btree_map("[a-c]{1,2}", inner.clone(), 0..4);
            let list = prop::collection::vec(inner, 0..4);
            prop_oneof![list.prop_map(Value::from), object.prop_map(Value::from_iter)]
        })
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn any_json_is_read_whole_and_its_start_outlasts_a_cut(
            value in values(),
            cut: prop::sample::Index,
        ) {
            let head = r#"{"type":"a","#;
            let rest = format!(r#""value":{value:#}}}"#);
            prop_assert_eq!(parse(&[head, &rest].concat()), json!({ "type": "a", "value": value }));
            let rest = &rest[..rest.floor_char_boundary(cut.index(rest.len()))];
            prop_assert_eq!(&parse(&[head, rest].concat())["type"], "a");
        }

        #[test]
        fn good_escapes_are_left_alone(chars in any::<Vec<char>>()) {
            let text = String::from_iter(chars);
            let long = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            for escaped in [json!(text).to_string(), long] {
                prop_assert_eq!(&replace_bad_escapes(&escaped), &escaped);
            }
        }
    }
}
