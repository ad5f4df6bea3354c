//! Finding a few values in a line of JSON, without reading the rest.
//!
//! Most of an agent's output is what its tools printed, of which only the first line is shown. A
//! parser that builds or checks the whole event would spend its time there, and would lose an event
//! that the host cut short.

use std::borrow::Cow;

use crate::text::{self, SUMMARY_BYTES};

/// The keys that say most about a tool call or its result, the best first.
const TELLING: [&str; 14] = [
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

/// A value, as the rest of the line from where it begins. It may be absent or of any type, so a
/// vendor that changes one field costs that field and not the event.
#[derive(Default, Clone, Copy)]
pub struct Field<'a>(&'a str);

impl<'a> Field<'a> {
    pub fn new(json: &'a str) -> Self {
        Self(json.trim_ascii_start())
    }

    /// Whether it is there and not `null`.
    pub fn is_present(self) -> bool {
        !self.0.is_empty() && !self.0.starts_with("null")
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn get(self, key: &str) -> Self {
        self.entries().find(|(name, _)| *name == key).unwrap_or_default().1
    }

    /// Several values of an object, in one pass that ends at the last of them.
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut values = [Self::default(); N];
        let wanted = self
            .entries()
            .filter_map(|(name, value)| Some((keys.iter().position(|key| *key == name)?, value)));
        wanted.take(N).for_each(|(at, value)| values[at] = value);
        values
    }

    /// The elements of a list, or the values of an object.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.entries().map(|(_, value)| value)
    }

    fn entries(self) -> Entries<'a> {
        let rest = self.0.strip_prefix(['{', '[']).unwrap_or_default();
        Entries { rest, has_keys: self.is_object(), at_value: false }
    }

    /// A string with its escapes left in: enough for names and ids. Empty for any other type.
    pub fn name(self) -> &'a str {
        self.0.strip_prefix('"').and_then(split_string).unwrap_or_default().0
    }

    /// A string. Empty for any other type. One that was cut ends in an ellipsis, so that the words
    /// before the cut cannot pass for the agent's last ones.
    pub fn text(self) -> Cow<'a, str> {
        let Some(inside) = self.0.strip_prefix('"') else { return "".into() };
        split_string(inside).map_or_else(|| unescape(inside) + "…", |(whole, _)| unescape(whole))
    }

    pub fn flag(self) -> Option<bool> {
        self.word().parse().ok()
    }

    pub fn count(self) -> Option<u64> {
        self.word().parse().ok()
    }

    /// US dollars, in millionths.
    pub fn micros(self) -> Option<u64> {
        self.word().parse::<f64>().ok().map(|dollars| (dollars * 1e6).round() as u64)
    }

    /// A number or a literal. One at the very end of the line may have been cut.
    fn word(self) -> &'a str {
        let end = self.0.bytes().position(|byte| matches!(byte, b',' | b'}' | b']' | b'"'));
        self.0[..end.unwrap_or(0)].trim_ascii_end()
    }

    /// One line for a person, from a string, from a tool's arguments or result, or from the first
    /// of a list of those.
    pub fn summary(self) -> String {
        let mut field = self;
        // Lists and objects are opened only as deep as any agent nests them.
        for _ in 0..3 {
            field = match field.0.as_bytes().first() {
                Some(b'[') => field.items().next(),
                Some(b'{') => field.pick(TELLING).into_iter().find(|field| field.is_present()),
                _ => break,
            }
            .unwrap_or_default();
        }
        let Some(inside) = field.0.strip_prefix('"') else { return String::new() };
        // Six bytes of JSON are at least one of text.
        let head = &inside[..inside.floor_char_boundary(6 * SUMMARY_BYTES + 12)];
        text::summary(&unescape(split_string(head).map_or(head, |(whole, _)| whole)))
    }
}

/// The keys and values of an object or a list. A value is skipped only once the next is asked for.
struct Entries<'a> {
    rest: &'a str,
    has_keys: bool,
    at_value: bool,
}

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a str, Field<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = std::mem::take(&mut self.rest);
        if std::mem::replace(&mut self.at_value, true) {
            rest = after_comma(rest)?;
        }
        let mut key = "";
        if self.has_keys {
            (key, rest) = split_string(rest.trim_ascii_start().strip_prefix('"')?)?;
            rest = rest.trim_ascii_start().strip_prefix(':')?;
        }
        self.rest = rest.trim_ascii_start();
        (!matches!(self.rest.as_bytes().first()?, b']' | b'}')).then_some((key, Field(self.rest)))
    }
}

/// What follows the comma after the value that `json` begins with.
fn after_comma(json: &str) -> Option<&str> {
    let bytes = json.as_bytes();
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        at += 1;
        match bytes.get(at - 1)? {
            b'"' => at = closing_quote(bytes, at)? + 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.checked_sub(1)?,
            b',' if depth == 0 => return json.get(at..),
            _ => {}
        }
    }
}

/// Splits what follows an opening quote at the closing one.
fn split_string(inside: &str) -> Option<(&str, &str)> {
    let end = closing_quote(inside.as_bytes(), 0)?;
    Some((inside.get(..end)?, inside.get(end + 1..)?))
}

fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr(b'"', bytes.get(at..)?)?;
        let backslashes = bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
        if backslashes % 2 == 0 {
            return Some(at);
        }
        at += 1;
    }
}

/// Decodes the inside of a JSON string. Unlike `serde_json` it takes the half of a surrogate pair
/// that JavaScript leaves when it shortens text, and a string that stops in mid-escape.
fn unescape(mut escaped: &str) -> Cow<'_, str> {
    if !escaped.contains('\\') {
        return escaped.into();
    }
    let mut text = String::with_capacity(escaped.len());
    while let Some((before, after)) = escaped.split_once('\\') {
        text.push_str(before);
        let mut rest = after.chars();
        match rest.next() {
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some('r') => text.push('\r'),
            Some('b') => text.push('\x08'),
            Some('f') => text.push('\x0c'),
            Some('u') => {
                let mut digits = Some(rest.as_str());
                let units = std::iter::from_fn(|| {
                    let (unit, after) = digits?.split_at_checked(4)?;
                    (rest, digits) = (after.chars(), after.strip_prefix("\\u"));
                    u16::from_str_radix(unit, 16).ok()
                });
                text.extend(char::decode_utf16(units).map(|c| c.unwrap_or('\u{fffd}')));
            }
            other => text.extend(other),
        }
        escaped = rest.as_str();
    }
    text.push_str(escaped);
    text.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_field_of_the_wrong_type_is_empty() {
        let [number, text, null] =
            Field::new(r#"{"a":12,"b":"12","c":null}"#).pick(["a", "b", "c"]);
        assert_eq!(number.text(), "");
        assert_eq!(text.count(), None);
        assert!(!null.is_present() && !text.get("a").is_present());
    }

    #[test]
    fn a_key_is_found_only_at_its_own_level() {
        let event = Field::new(r#"{"a":{"type":1},"b":"\\\",\"type\":2","c":{},"type":3}"#);
        assert_eq!(event.get("type").count(), Some(3));
        assert!(!event.get("c").get("type").is_present());
    }

    #[test]
    fn half_a_surrogate_pair_is_replaced() {
        assert_eq!(Field::new(r#""\ud83d\ude00 \ud83d!\u8a9e""#).text(), "😀 \u{fffd}!語");
    }

    #[test]
    fn summaries_find_the_telling_part() {
        assert_eq!(Field::new(r#"{"content":"x","file_path":"a.rs"}"#).summary(), "a.rs");
        assert_eq!(Field::new(r#"[{"type":"text","text":"\nfirst\nsecond"}]"#).summary(), "first");
        assert_eq!(Field::new(r#"{"todos":[]}"#).summary(), "");
    }

    #[test]
    fn a_value_that_was_cut_does_not_pass_for_a_whole_one() {
        let cut = Field::new(r#"{"type":"a","text":"<promise>DONE</promise>"#);
        assert_eq!(cut.get("type").name(), "a");
        assert_eq!(cut.get("text").text(), "<promise>DONE</promise>…");
        assert_eq!(Field::new(r#"{"tokens":12"#).get("tokens").count(), None);
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<u64>().prop_map(Value::from),
            r#"[\\"{}\[\],:a\n語]{0,8}"#.prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 32, 4, |inner| {
            let object = prop::collection::btree_map("[a-c]{1,2}", inner.clone(), 0..4);
            let list = prop::collection::vec(inner, 0..4);
            prop_oneof![list.prop_map(Value::from), object.prop_map(Value::from_iter)]
        })
    }

    fn read(field: Field) -> Value {
        match field.0.as_bytes()[0] {
            b'{' => field.entries().map(|(key, _)| (key, read(field.get(key)))).collect(),
            b'[' => field.items().map(read).collect(),
            b'"' => field.text().into(),
            _ => field.flag().map_or_else(|| field.count().into(), Value::from),
        }
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn any_json_reads_as_serde_json_reads_it(value in values(), cut: prop::sample::Index) {
            let event = json!({"value": value});
            for line in [format!("{event}"), format!("{event:#}")] {
                prop_assert_eq!(&read(Field::new(&line)), &event);
                let cut = line.ceil_char_boundary(1 + cut.index(line.len()));
                prop_assert!(read(Field::new(&line[..cut])).is_object());
            }
        }

        #[test]
        fn any_string_is_decoded(chars in any::<Vec<char>>()) {
            let text = String::from_iter(chars);
            let short = json!(text).to_string();
            let long: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            prop_assert_eq!(Field::new(&short).text(), text.as_str());
            prop_assert_eq!(unescape(&long), text.as_str());
        }
    }
}
