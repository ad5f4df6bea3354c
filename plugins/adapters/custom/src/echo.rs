//! Removes the prompt from the output of an agent that repeats it.
//!
//! An answer may rightly share lines with the prompt: the promise that it was told to make, or the
//! shape of some JSON. So an echo is a run of the prompt's lines, in order, that begins at its top
//! or leads up to a promise. Each line may carry a prefix, such as `> ` or a timestamp.

/// An echo is looked for at no more places than this, which bounds the work for each line.
const MAX_STARTS: usize = 32;
/// A shorter line, such as the end of a code fence, may come before a promise by chance.
const MIN_LEAD_IN_BYTES: usize = 12;

pub struct EchoFilter {
    /// The prompt's lines that are not blank, trimmed.
    lines: Vec<String>,
    /// The lines at which an echo can begin.
    starts: Vec<usize>,
    /// The line that would go on with the echo.
    expected: Option<usize>,
    /// Output that is an echo only if the next line goes on with it.
    held: String,
}

impl EchoFilter {
    pub fn new(prompt: &str) -> Self {
        let lines = prompt.lines().map(str::trim).filter(|line| !line.is_empty());
        let lines: Vec<String> = lines.map(Into::into).collect();
        // From the end, where the instructions are, should the prompt be full of promises.
        let promises = (0..lines.len()).rev().filter(|&at| lines[at].contains("<promise>"));
        let lead_in =
            |promise: usize| (0..promise).rfind(|&at| lines[at].len() >= MIN_LEAD_IN_BYTES);
        let near_promise = promises.flat_map(|at| [Some(at), lead_in(at)]).flatten();
        let starts = (0..lines.len().min(2)).chain(near_promise).take(MAX_STARTS).collect();
        Self { lines, starts, expected: None, held: String::new() }
    }

    /// What is now known to be the agent's own: whole lines with their endings, or nothing.
    pub fn filter(&mut self, line: &str) -> String {
        let words = line.trim();
        if let Some(at) = self.expected.take() {
            // A blank line of the prompt may be echoed as its prefix alone.
            let is_prefix = words.len() < 40 && words.ends_with(['>', '|', ']', ':']);
            if words.is_empty()
                || (is_prefix && self.held.is_empty() && !words.ends_with(&self.lines[at]))
            {
                self.expected = Some(at);
                if !self.held.is_empty() && !self.held.ends_with("\n\n") {
                    self.held.push('\n');
                }
                return String::new();
            }
            // The agent's own words follow at once on a prompt with no final line ending.
            let is_last = at + 1 == self.lines.len();
            let rest = words.strip_prefix(self.lines[at].as_str()).filter(|_| is_last);
            if rest.is_some() || words.ends_with(&self.lines[at]) {
                self.held.clear();
                self.expect_after(at);
                return rest.filter(|rest| !rest.is_empty()).map(ended).unwrap_or_default();
            }
        }
        let mut kept = self.release();
        match self.starts.iter().copied().find(|&at| words.ends_with(&self.lines[at])) {
            Some(at) if self.is_surely_echo(words, at) => self.expect_after(at),
            Some(at) if !is_bare_promise(&self.lines[at]) => {
                self.held = ended(line);
                self.expect_after(at);
            }
            _ if kept.is_empty() => return ended(line),
            _ => kept.push_str(&ended(line)),
        }
        kept
    }

    /// Gives up what was held back.
    pub fn release(&mut self) -> String {
        std::mem::take(&mut self.held)
    }

    fn expect_after(&mut self, at: usize) {
        self.expected = Some(at + 1).filter(|next| *next < self.lines.len());
    }

    /// Whether `words`, which end in line `at` of the prompt, need no second line to be an echo.
    fn is_surely_echo(&self, words: &str, at: usize) -> bool {
        let line = &self.lines[at];
        if is_bare_promise(line) {
            let before = words[..words.len() - line.len()].trim_end();
            return at > 0 && before.ends_with(&self.lines[at - 1]);
        }
        line.contains("<promise>") || (self.lines.len() == 1 && words == line)
    }
}

fn is_bare_promise(line: &str) -> bool {
    line.starts_with("<promise>") && line.ends_with("</promise>")
}

fn ended(line: &str) -> String {
    [line, "\n"].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DONE: &str = "<promise>DONE</promise>";
    const PROMPT: &str = "# Story\n\nAdd a file.\n```json\n{\n}\n```\n\
        If stuck, say <promise>BLOCKED</promise>\nThen end with:\n\n<promise>DONE</promise>\n";

    fn own_words(output: &str) -> String {
        let mut echo = EchoFilter::new(PROMPT);
        let kept: String = output.lines().map(|line| echo.filter(line)).collect();
        (kept + &echo.release()).trim().into()
    }

    #[test]
    fn an_echo_is_removed_in_any_form() {
        let quoted: String = PROMPT.lines().map(|line| format!("12:00 > {line}\n")).collect();
        assert!(!own_words(&quoted).contains("<promise>"));
        for echo in [
            PROMPT,
            &PROMPT.repeat(2),
            &format!("user: {PROMPT}"),
            &PROMPT.replace('\n', "\r\n"),
            &PROMPT.replace('\n', " "),
            &format!("Then end with:\n{DONE}"),
            "If stuck, say <promise>BLOCKED</promise>",
        ] {
            assert_eq!(own_words(echo), "", "{echo}");
        }
    }

    #[test]
    fn what_follows_an_echo_is_kept() {
        assert_eq!(own_words(&format!("{PROMPT}{DONE}")), DONE);
        assert_eq!(own_words(&format!("{}{DONE}", PROMPT.trim_end())), DONE);
    }

    #[test]
    fn an_answer_may_share_lines_with_the_prompt() {
        for answer in [DONE, "# Story\n\nIt is done.", "```json\n{\n}\n```", "Add a file."] {
            assert_eq!(own_words(answer), answer);
        }
    }
}
