//! A file's lines, and which of them are commented out.

use super::code::Code;

#[derive(Default)]
pub struct Text {
    pub whole: String,
    /// The offset of each line.
    starts: Vec<usize>,
    /// The lines that have words but no token: they are within a comment or a long string.
    comments: Vec<u32>,
}

impl Text {
    pub fn new(text: &str, code: &Code) -> Self {
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        let mut of_tokens = code.all().map(|at| code.line(at)).peekable();
        let is_comment = |&(number, line): &(u32, &str)| {
            while of_tokens.next_if(|&token_line| token_line < number).is_some() {}
            of_tokens.peek() != Some(&number) && line.contains(char::is_alphanumeric)
        };
        let comments =
            (1..).zip(text.lines()).filter(is_comment).map(|numbered| numbered.0).collect();
        Self { whole: text.into(), starts: starts.collect(), comments }
    }

    /// Counted from 1, and trimmed.
    pub fn line(&self, number: u32) -> Option<&str> {
        let start = *self.starts.get((number as usize).checked_sub(1)?)?;
        self.whole[start..].lines().next().map(str::trim)
    }

    pub fn is_comment(&self, line: u32) -> bool {
        self.comments.binary_search(&line).is_ok()
    }

    /// The first comment after line `after` that holds `words`, if it is near.
    pub fn comment_with(&self, words: &str, after: u32) -> Option<u32> {
        const MAX_LOOKAHEAD: usize = 300;
        let later = &self.comments[self.comments.partition_point(|&line| line <= after)..];
        let holds = |&line: &u32| self.line(line).is_some_and(|comment| comment.contains(words));
        later.iter().copied().take(MAX_LOOKAHEAD).find(holds)
    }
}
