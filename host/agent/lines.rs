//! Splitting a stream of bytes into lines of text, in bounded memory.

use std::borrow::Cow;

use memchr::{memchr, memrchr};

use crate::process::Excerpt;

/// A longer line loses its middle. Cut inside a string, a line of JSON is still JSON.
const MAX_LINE_BYTES: usize = 1 << 20;
/// A question that was cut might get no answer, and a question can hold a whole file.
const MAX_DIALOGUE_LINE_BYTES: usize = 16 << 20;
/// Each line may become an event, which is far larger than an empty line.
const MAX_BATCH_LINES: usize = 1024;

pub struct Lines {
    max_bytes: usize,
    /// The line whose ending has not come yet.
    open: Excerpt,
}

impl Default for Lines {
    fn default() -> Self {
        Self::no_longer_than(MAX_LINE_BYTES)
    }
}

impl Lines {
    pub fn for_dialogue() -> Self {
        Self::no_longer_than(MAX_DIALOGUE_LINE_BYTES)
    }

    fn no_longer_than(max_bytes: usize) -> Self {
        Self { max_bytes, open: Excerpt::new(max_bytes / 2, max_bytes / 2) }
    }

    /// Hands `take` the lines that `bytes` complete, without their endings, in batches.
    pub fn push(&mut self, bytes: &[u8], take: &mut dyn FnMut(&[&str])) {
        // Only the first line of so small a piece can be too long.
        for piece in bytes.chunks(self.max_bytes) {
            let (Some(first), Some(last)) = (memchr(b'\n', piece), memrchr(b'\n', piece)) else {
                self.open.push(piece);
                continue;
            };
            self.open.push(&piece[..first]);
            let closed = self.take_open();
            let whole = String::from_utf8_lossy(&piece[first + 1..=last]);
            let mut lines = [&*closed].into_iter().chain(whole.lines()).peekable();
            while lines.peek().is_some() {
                take(&Vec::from_iter(lines.by_ref().take(MAX_BATCH_LINES)));
            }
            self.open.push(&piece[last + 1..]);
        }
    }

    /// Hands over a last line that has no ending.
    pub fn close(&mut self, take: &mut dyn FnMut(&[&str])) {
        let rest = self.take_open();
        if !rest.is_empty() {
            take(&[&rest]);
        }
    }

    fn take_open(&mut self) -> String {
        let bytes = self.open.take(' ');
        match String::from_utf8_lossy(bytes.strip_suffix(b"\r").unwrap_or(&bytes)) {
            // An invalid byte takes three when it is replaced, and the line is copied many times.
            Cow::Owned(line) if line.len() > self.max_bytes => {
                self.open.push(line.as_bytes());
                String::from_utf8_lossy(&self.open.take(' ')).into()
            }
            line => line.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batches(mut lines: Lines, stream: &[u8], size: usize) -> Vec<Vec<String>> {
        let mut batches = Vec::new();
        let mut take =
            |batch: &[&str]| batches.push(batch.iter().map(|&line| line.into()).collect());
        stream.chunks(size).for_each(|chunk| lines.push(chunk, &mut take));
        lines.close(&mut take);
        batches
    }

    #[test]
    fn the_lines_are_the_same_however_the_stream_arrives() {
        let stream = ["日本\r\n\n12345678\n1234--5678\na\rb\n".as_bytes(), b"a\xff\nlast"].concat();
        let cut = "1234 [2 bytes left out] 5678";
        for size in 1..=stream.len() {
            let lines = batches(Lines::no_longer_than(8), &stream, size).concat();
            assert_eq!(lines, ["日本", "", "12345678", cut, "a\rb", "a\u{fffd}", "last"]);
        }
    }

    #[test]
    fn a_line_that_grows_too_long_by_decoding_is_cut() {
        let lines = batches(Lines::no_longer_than(6), &[0xff; 5], 1).concat();
        assert_eq!(lines, ["\u{fffd} [9 bytes left out] \u{fffd}"]);
    }

    #[test]
    fn many_lines_come_in_few_batches_of_bounded_size() {
        let batches = batches(Lines::default(), &[b'\n'; MAX_BATCH_LINES + 1], usize::MAX);
        assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [MAX_BATCH_LINES, 1]);
    }
}
