//! Reading one JSON event from a line, without copying or decoding what nobody looks at.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::text::{self, SUMMARY_BYTES};

/// A value as it stands in the line. It may be absent or of any type, so a vendor that changes one
/// field costs that field and not the event.
#[derive(Default, Clone, Copy, Deserialize)]
#[serde(transparent)]
pub struct Field<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Field<'a> {
    /// Whether it is there and not `null`.
    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    /// Its JSON text.
    pub fn raw(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    /// A string with its escapes left in: enough for names and ids. Empty for any other type.
    pub fn name(self) -> &'a str {
        self.raw().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    /// A string. Empty for any other type.
    pub fn text(self) -> Cow<'a, str> {
        unescape(self.name())
    }

    pub fn flag(self) -> Option<bool> {
        self.raw().parse().ok()
    }

    pub fn count(self) -> Option<u64> {
        self.raw().parse().ok()
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    /// One line for a person, from a string, from a tool's arguments or result, or from the first
    /// of a list of those.
    pub fn summary(self) -> String {
        let mut field = self;
        // Lists and objects are opened only as deep as any agent nests them.
        for _ in 0..3 {
            field = match field.raw().as_bytes().first() {
                Some(b'[') => field.parse::<Vec<Self>>().and_then(|list| list.first().copied()),
                Some(b'{') => field.parse::<Telling>().and_then(Telling::best),
                _ => break,
            }
            .unwrap_or_default();
        }
        // Six bytes of JSON are at least one of text.
        let string = field.name();
        text::summary(&unescape(&string[..string.floor_char_boundary(6 * SUMMARY_BYTES + 12)]))
    }
}

/// The keys that say most about a tool call or its result, the best first.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Telling<'a> {
    command: Field<'a>,
    pattern: Field<'a>,
    #[serde(alias = "filePath")]
    file_path: Field<'a>,
    #[serde(alias = "dir_path", alias = "directory_path")]
    path: Field<'a>,
    url: Field<'a>,
    query: Field<'a>,
    description: Field<'a>,
    message: Field<'a>,
    text: Field<'a>,
    content: Field<'a>,
}

impl<'a> Telling<'a> {
    fn best(self) -> Option<Field<'a>> {
        let Self { command, pattern, file_path, path, url, query, description, .. } = self;
        let arguments = [command, pattern, file_path, path, url, query, description];
        let results = [self.message, self.text, self.content];
        arguments.into_iter().chain(results).find(|field| field.is_present())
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

/// Why a line gave no event.
#[derive(Debug, PartialEq)]
pub enum Unread {
    NotJson,
    /// JSON of a shape that the adapter does not know.
    Unknown,
}

/// Reads an event. A line that the host cut short is mended in `spare` and read as far as it goes.
pub fn parse<'a, T: Deserialize<'a>>(line: &'a str, spare: &'a mut String) -> Result<T, Unread> {
    if !line.trim_start().starts_with('{') {
        return Err(Unread::NotJson);
    }
    match serde_json::from_str(line) {
        Ok(event) => Ok(event),
        Err(error) if error.is_data() => Err(Unread::Unknown),
        Err(_) => {
            *spare = mend(line).ok_or(Unread::NotJson)?;
            serde_json::from_str(spare).map_err(|_| Unread::NotJson)
        }
    }
}

/// Closes what is open at the end of `line`. A string that was cut ends in an ellipsis, so that
/// the words before the cut cannot pass for the agent's last ones.
fn mend(line: &str) -> Option<String> {
    const DEEPEST: usize = 64;
    let bytes = line.as_bytes();
    let mut closers = Vec::new();
    // Everything before `whole` needs only `closers` to be JSON.
    let (mut at, mut whole, mut ending) = (0, 0, "");
    let mut after_colon = false;
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' if closers.len() == DEEPEST => return None,
            b'{' | b'[' => {
                closers.push(if byte == b'{' { '}' } else { ']' });
                (whole, after_colon) = (at, false);
            }
            b'}' | b']' => {
                closers.pop()?;
                whole = at;
            }
            b',' => (whole, after_colon) = (at - 1, false),
            b':' => after_colon = true,
            b'"' => {
                let is_value = after_colon || closers.last() == Some(&']');
                let (end, closed) = string_end(bytes, at);
                if is_value {
                    (whole, ending) = (end, if closed { "" } else { "…\"" });
                }
                at = if closed { end } else { bytes.len() };
            }
            _ => {}
        }
    }
    let mut mended = [line.get(..whole)?, ending].concat();
    mended.extend(closers.iter().rev());
    (!closers.is_empty()).then_some(mended)
}

/// Where the string that begins at `at` ends, or else its last whole escape, and which it was.
fn string_end(bytes: &[u8], mut at: usize) -> (usize, bool) {
    loop {
        let step = match bytes[at..] {
            [b'"', ..] => return (at + 1, true),
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        if at + step > bytes.len() {
            return (at, false);
        }
        at += step;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn field(json: &str) -> Field<'_> {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn a_field_of_the_wrong_type_is_empty() {
        assert_eq!(field("12").text(), "");
        assert_eq!(field(r#""12""#).count(), None);
        assert!(!field("null").is_present());
    }

    #[test]
    fn half_a_surrogate_pair_is_replaced() {
        assert_eq!(field(r#""\ud83d\ude00 \ud83d!\u8a9e""#).text(), "😀 \u{fffd}!語");
    }

    #[test]
    fn summaries_find_the_telling_part() {
        assert_eq!(field(r#"{"content":"x","file_path":"a.rs"}"#).summary(), "a.rs");
        assert_eq!(field(r#"[{"type":"text","text":"\nfirst\nsecond"}]"#).summary(), "first");
        assert_eq!(field(r#"{"todos":[]}"#).summary(), "");
    }

    #[test]
    fn an_event_cut_anywhere_is_still_read() {
        let line = r#"{"type":"a","list":[1,{"b":"q\"\u8a9e語","c":null},"d"],"e":{"f":true}}"#;
        for (cut, _) in line.char_indices().skip(r#"{"type":"a""#.len()) {
            let event: Value = parse(&line[..cut], &mut String::new()).unwrap();
            assert_eq!(event["type"], "a", "{}", &line[..cut]);
        }
        let cut = r#"{"text":"<promise>DONE</promise>"#;
        assert_eq!(parse(cut, &mut String::new()), Ok(json!({"text": "<promise>DONE</promise>…"})));
    }

    #[test]
    fn other_lines_are_told_apart() {
        #[derive(Debug, PartialEq, Deserialize)]
        struct Event {
            _number: u8,
        }
        let read = |line: &str| parse::<Event>(line, &mut String::new());
        assert_eq!(read("Warning: old"), Err(Unread::NotJson));
        assert_eq!(read("{ not: json }"), Err(Unread::NotJson));
        assert_eq!(read(r#"{"_number":"one"}"#), Err(Unread::Unknown));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_string_is_decoded(chars in any::<Vec<char>>()) {
            let text = String::from_iter(chars);
            let short = json!(text).to_string();
            let long: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            prop_assert_eq!(field(&short).text(), text.as_str());
            prop_assert_eq!(unescape(&long), text.as_str());
        }
    }
}
