//! The one place that reads what people and agents type.

mod answer;
pub mod encoding;
mod given;
pub mod json;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};

pub use self::answer::last_json;
pub use self::given::{given_text, named_file};
pub use self::json::parse_json;
use crate::error::{Context, Error, Result};

/// The largest file that is read.
pub const MAX_BYTES: usize = 16 << 20;

/// A file's bytes. Stops reading at the size limit, so an endless file is refused too.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_all(File::open(path), &path.display().to_string())
}

fn read_all(source: std::io::Result<impl Read>, origin: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .context(|| format!("cannot read {origin}"))
        .map_err(|error| error.hint("check that the path names a file that you may read"))?;
    check_size(bytes.len(), origin)?;
    Ok(bytes)
}

/// A file's text, as `decode` gives it.
pub fn read_text(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?, &path.display().to_string())
}

/// Text with no byte-order mark and with LF line ends, from UTF-8 or UTF-16.
pub fn decode(bytes: &[u8], origin: &str) -> Result<String> {
    let (text, _) = encoding::decode_exactly(bytes.to_vec(), origin)?;
    Ok(text.trim_start_matches(encoding::BYTE_ORDER_MARK).replace("\r\n", "\n").replace('\r', "\n"))
}

fn check_size(bytes: usize, origin: &str) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(Error::new(format!("{origin} is larger than the limit of {} MiB", MAX_BYTES >> 20))
        .hint("check that this is the right file, or split it"))
}

/// The value of the first of `names` that is there, ignoring letter case, `_`, `-` and spaces.
pub fn field<'a>(object: &'a Map<String, Value>, names: &[&str]) -> Option<&'a Value> {
    names.iter().find_map(|&name| {
        object.get(name).or_else(|| {
            let name = fold(name);
            object.iter().find(|(key, _)| fold(key) == name).map(|(_, value)| value)
        })
    })
}

/// A key or a word without the differences that carry no meaning: `Depends_On` is `dependson`.
pub fn fold(word: &str) -> String {
    let mut folded = word.to_lowercase();
    folded.retain(|c| !matches!(c, '_' | '-') && !c.is_whitespace());
    folded
}

/// The number of the line that holds byte `offset`, from 1.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text[..offset.min(text.len())]).count() + 1
}

/// `line_at` for a text that is asked about many times.
pub struct LineIndex(Vec<usize>);

impl LineIndex {
    pub fn of(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).collect())
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marks_and_line_ends_are_normalised() {
        assert_eq!(decode("\u{feff}a\r\nb\rc\n".as_bytes(), "f").unwrap(), "a\nb\nc\n");
    }

    #[test]
    fn an_endless_file_is_refused() {
        let error = read_text(Path::new("/dev/zero")).unwrap_err();
        assert_eq!(error.message, "/dev/zero is larger than the limit of 16 MiB");
    }

    #[test]
    fn a_field_is_found_in_any_spelling_and_the_first_name_wins() {
        let value = json!({"needs": 1, "Depends-On": 2});
        let object = value.as_object().unwrap();
        assert_eq!(field(object, &["depends_on", "needs"]), Some(&json!(2)));
        assert_eq!(field(object, &["depends"]), None);
    }
}
