//! One turn's activity as lines: pieces of text are joined, and a flood is counted, not shown.

use jiff::{SignedDuration, Timestamp};

use super::line::{Line, Tone};
use crate::record::ActivityKind;
use crate::text::{count, one_line};

const LINES_IN_A_WINDOW: usize = 40;
const WINDOW: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_LINE_BYTES: usize = 2000;
/// How long an unfinished line waits for its end before it is shown.
const PATIENCE: SignedDuration = SignedDuration::from_secs(1);

pub struct Chatter {
    pub item: String,
    /// Whether any of the agent's own words were shown.
    pub spoke: bool,
    turn: u32,
    unfinished: String,
    heard_at: Timestamp,
    window_began: Timestamp,
    shown: usize,
    dropped: usize,
}

impl Chatter {
    pub fn new(turn: u32, item: &str, time: Timestamp) -> Self {
        Self {
            item: item.to_owned(),
            spoke: false,
            turn,
            unfinished: String::new(),
            heard_at: time,
            window_began: time,
            shown: 0,
            dropped: 0,
        }
    }

    pub fn hear(&mut self, kind: ActivityKind, text: &str, time: Timestamp) -> Vec<Line> {
        let mut lines = Vec::new();
        self.heard_at = time;
        if time.duration_since(self.window_began).abs() >= WINDOW {
            lines.extend(self.admit_to_dropping());
            (self.window_began, self.shown) = (time, 0);
        }
        let (tone, mark) = match kind {
            ActivityKind::Text => {
                self.join(text, &mut lines);
                return lines;
            }
            ActivityKind::Reasoning => return lines,
            ActivityKind::ToolCall => (Tone::Faint, "→"),
            ActivityKind::ToolFailed => (Tone::Caution, "!"),
            ActivityKind::Notice => (Tone::Faint, "·"),
        };
        lines.extend(self.end_line());
        if self.has_room() {
            lines.push(gutter().and(tone, &format!("{mark} {}", one_line(text, 160))).prose());
        }
        lines
    }

    /// The unfinished line of an agent that has gone quiet.
    pub fn overdue(&mut self, now: Timestamp) -> Option<Line> {
        if now.duration_since(self.heard_at) >= PATIENCE { self.end_line() } else { None }
    }

    pub fn flush(&mut self) -> Vec<Line> {
        self.end_line().into_iter().chain(self.admit_to_dropping()).collect()
    }

    fn join(&mut self, mut text: &str, lines: &mut Vec<Line>) {
        while self.shown < LINES_IN_A_WINDOW {
            let end = memchr::memchr(b'\n', text.as_bytes());
            let piece = &text[..end.unwrap_or(text.len())];
            if self.unfinished.len() <= LONGEST_LINE_BYTES {
                let room = LONGEST_LINE_BYTES - self.unfinished.len();
                self.unfinished.push_str(&piece[..piece.ceil_char_boundary(room + 1)]);
            }
            let Some(end) = end else { return };
            lines.extend(self.end_line());
            text = &text[end + 1..];
        }
        self.dropped += memchr::memchr_iter(b'\n', text.as_bytes()).count();
    }

    fn end_line(&mut self) -> Option<Line> {
        let text = std::mem::take(&mut self.unfinished);
        if text.trim().is_empty() || !self.has_room() {
            return None;
        }
        self.spoke = true;
        let cut = if text.len() > LONGEST_LINE_BYTES { "…" } else { "" };
        Some(gutter().and(Tone::Plain, text.trim_end()).and(Tone::Plain, cut).prose())
    }

    fn has_room(&mut self) -> bool {
        let room = self.shown < LINES_IN_A_WINDOW;
        *if room { &mut self.shown } else { &mut self.dropped } += 1;
        room
    }

    fn admit_to_dropping(&mut self) -> Option<Line> {
        let dropped = Some(std::mem::take(&mut self.dropped)).filter(|&dropped| dropped > 0)?;
        let lines = count(dropped, "more line", "more lines");
        let text = format!("… {lines}: see `ralph logs --turn {}`", self.turn);
        Some(gutter().and(Tone::Faint, &text))
    }
}

fn gutter() -> Line {
    Line::after(Tone::Faint, "  │ ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(pieces: &[(i64, ActivityKind, &str)]) -> Vec<String> {
        let mut chatter = Chatter::new(7, "A", Timestamp::UNIX_EPOCH);
        let mut lines = Vec::new();
        for &(second, kind, text) in pieces {
            lines.extend(chatter.hear(kind, text, Timestamp::from_second(second).unwrap()));
        }
        lines.iter().chain(&chatter.flush()).map(Line::plain).collect()
    }

    #[test]
    fn pieces_join_until_a_newline_or_a_tool_call() {
        use ActivityKind::{Text, ToolCall};
        let pieces =
            [(0, Text, "He"), (0, Text, "llo\n\nwor"), (0, Text, "ld"), (0, ToolCall, "ls")];
        assert_eq!(heard(&pieces), ["  │ Hello", "  │ world", "  │ → ls"]);
    }

    #[test]
    fn an_escape_sequence_in_two_pieces_is_still_removed() {
        let pieces = [(0, ActivityKind::Text, "a\x1b"), (0, ActivityKind::Text, "[2Jb")];
        assert_eq!(heard(&pieces), ["  │ ab"]);
    }

    #[test]
    fn a_flood_is_counted_and_output_resumes_after_it() {
        let flood = "x\n".repeat(10_000);
        let lines = heard(&[(0, ActivityKind::Text, &flood), (6, ActivityKind::Text, "calm")]);
        assert_eq!(lines[40..], ["  │ … 9960 more lines: see `ralph logs --turn 7`", "  │ calm"]);
    }

    #[test]
    fn an_endless_line_is_cut() {
        let piece = "語".repeat(100_000);
        let lines = heard(&[(0, ActivityKind::Text, piece.as_str()); 3]);
        assert!(lines.len() == 1 && lines[0].len() < 2020 && lines[0].ends_with("語…"));
    }
}
