//! Bytes to text and back, with nothing lost on the way.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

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
    pub fn encode(self, text: String) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into_bytes(),
            Self::Utf16Little => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Big => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// Text that `Encoding::encode` turns back into the same bytes: the mark and line ends stay.
/// It is UTF-8 unless a byte-order mark says otherwise.
pub fn decode_exactly(bytes: Vec<u8>, origin: &str) -> Result<(String, Encoding)> {
    check_size(bytes.len(), origin)?;
    let charset = encoding_rs::Encoding::for_bom(&bytes).map_or(UTF_8, |(charset, _)| charset);
    let (text, is_malformed) = charset.decode_without_bom_handling(&bytes);
    let refusal = |offset, cause: &str| {
        let line = line_at(text.as_bytes(), offset);
        Error::new(format!("{origin}:{line}: {cause}")).hint("save it as a text file in UTF-8")
    };
    if let Some(offset) = text.find('\0') {
        let cause = "a NUL byte: this is UTF-16 without a byte-order mark, UTF-32, or not text";
        return Err(refusal(offset, cause));
    }
    if is_malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        return Err(refusal(offset, &format!("the text is not valid {}", charset.name())));
    }
    let encoding = if charset == UTF_16LE {
        Encoding::Utf16Little
    } else if charset == UTF_16BE {
        Encoding::Utf16Big
    } else {
        Encoding::Utf8
    };
    Ok((text.into_owned(), encoding))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_comes_back_with_its_mark_and_its_encoding() {
        for encoding in [Encoding::Utf8, Encoding::Utf16Little, Encoding::Utf16Big] {
            let text = "\u{feff}{\"優先\": \"🙂\u{fffd}\"}\r\n";
            let decoded = decode_exactly(encoding.encode(text.into()), "f").unwrap();
            assert_eq!(decoded, (text.to_owned(), encoding));
        }
        assert_eq!(decode_exactly("優先".into(), "f").unwrap(), ("優先".into(), Encoding::Utf8));
    }

    #[test]
    fn utf16_without_a_mark_is_refused_by_name() {
        for encoding in [Encoding::Utf16Little, Encoding::Utf16Big] {
            for text in ["{}", "優先\n"] {
                let error = decode_exactly(encoding.encode(text.into()), "f").unwrap_err();
                assert!(error.message.contains("UTF-16 without a byte-order mark"), "{error}");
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
