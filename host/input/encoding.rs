//! Bytes to text and back, with nothing lost on the way.

use super::{check_size, line_at};
use crate::error::{Error, Result};

pub const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Encoding {
    Utf8,
    Utf16Little,
    Utf16Big,
}

impl Encoding {
    fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xff, 0xfe, ..] | [1..0x80, 0, ..] => Self::Utf16Little,
            [0xfe, 0xff, ..] | [0, 1..0x80, ..] => Self::Utf16Big,
            _ => Self::Utf8,
        }
    }

    pub fn encode(self, text: String) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into_bytes(),
            Self::Utf16Little => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Big => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// Text that `Encoding::encode` turns back into the same bytes: the mark and line ends stay.
pub fn decode_exactly(bytes: Vec<u8>, origin: &str) -> Result<(String, Encoding)> {
    check_size(bytes.len(), origin)?;
    let encoding = Encoding::of(&bytes);
    let decoded = match encoding {
        Encoding::Utf8 => String::from_utf8(bytes)
            .map_err(|error| line_at(error.as_bytes(), error.utf8_error().valid_up_to())),
        Encoding::Utf16Little => utf16(&bytes, u16::from_le_bytes),
        Encoding::Utf16Big => utf16(&bytes, u16::from_be_bytes),
    };
    let text = decoded.map_err(|line| {
        Error::new(format!("{origin}:{line}: the text is not valid UTF-8 or UTF-16"))
            .hint("save the file as UTF-8: another encoding cannot be told for certain")
    })?;
    if let Some(offset) = memchr::memchr(0, text.as_bytes()) {
        let line = line_at(text.as_bytes(), offset);
        return Err(Error::new(format!("{origin}:{line}: a NUL byte: this is binary or UTF-32"))
            .hint("give a text file, saved as UTF-8"));
    }
    Ok((text, encoding))
}

/// The text, or the number of the line that is not valid.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, usize> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| line_at(text.as_bytes(), text.len()))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(line_at(text.as_bytes(), text.len())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_is_recognised_with_and_without_its_mark() {
        for encoding in [Encoding::Utf8, Encoding::Utf16Little, Encoding::Utf16Big] {
            for text in ["{\"優先\": \"🙂\"}\r\n", "\u{feff}優先\n", "#優先"] {
                let decoded = decode_exactly(encoding.encode(text.into()), "f").unwrap();
                assert_eq!(decoded, (text.to_owned(), encoding));
            }
        }
    }

    #[test]
    fn other_bytes_are_refused_with_their_line() {
        let message = |bytes: &[u8]| decode_exactly(bytes.to_vec(), "f").unwrap_err().message;
        assert!(message(b"a\ncaf\xe9").starts_with("f:2: the text is not valid"));
        assert!(message(b"\xff\xfea\0\n\0\0\xd8").starts_with("f:2: the text is not valid"));
        assert!(message(b"\xff\xfea").starts_with("f:1: the text is not valid"));
        assert!(message(b"\xff\xfe\0\0a\0\0\0").contains("UTF-32"));
    }
}
