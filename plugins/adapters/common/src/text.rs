//! Making an agent's text short and plain.

/// For the summary of a tool call or its result.
pub const MAX_SUMMARY_BYTES: usize = 200;

/// At most `limit` bytes from the start of `text`, and an ellipsis if there was more.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    [&text[..text.floor_char_boundary(limit)], "…"].concat()
}

/// The first line of `text` that is not blank, shortened.
pub fn summary(text: &str) -> String {
    let text = text.trim_start();
    let head = &text[..text.ceil_char_boundary(MAX_SUMMARY_BYTES + 1)];
    shorten(head.lines().next().unwrap_or_default().trim_end(), MAX_SUMMARY_BYTES)
}

/// `text` without the sequences that colour it or move the cursor.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).collect()
}

/// The end of a text that may grow without limit.
#[derive(Default)]
pub struct Tail(String);

impl Tail {
    /// Room for a plan or a review, however much came before it.
    pub const MAX_BYTES: usize = 256 * 1024;

    pub fn push(&mut self, text: &str) {
        // Dropping in large steps keeps the copying to a fraction of the input.
        if self.0.len() > 4 * Self::MAX_BYTES {
            self.0.drain(..self.0.len() - Self::end_of(&self.0).len());
        }
        self.0.push_str(Self::end_of(text));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn as_str(&self) -> &str {
        Self::end_of(&self.0)
    }

    fn end_of(text: &str) -> &str {
        &text[text.ceil_char_boundary(text.len().saturating_sub(Self::MAX_BYTES))..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_is_one_short_line() {
        assert_eq!(summary("\n  cargo test \nsecond"), "cargo test");
        assert_eq!(summary(&"語".repeat(1000)), "語".repeat(66) + "…");
    }

    #[test]
    fn colours_are_removed() {
        assert_eq!(plain("\x1b[91m\x1b[1mError: \x1b[0mgone\x1b["), "Error: gone");
        assert_eq!(plain("\x1b]0;a title\x07語\tkept"), "語\tkept");
    }

    #[test]
    fn a_tail_keeps_the_end_in_flat_memory() {
        let mut tail = Tail::default();
        let line = "語".repeat(1000);
        (0..2000).for_each(|_| tail.push(&line));
        tail.push("end");
        assert!(tail.as_str().ends_with("語end"));
        assert!((Tail::MAX_BYTES - 3..=Tail::MAX_BYTES).contains(&tail.as_str().len()));
        assert!(tail.0.len() <= 5 * Tail::MAX_BYTES);
    }
}
