//! A line such as `**Status**: Not Started`.

use std::ops::Range;

use ralph_plugin_sdk::plan_format::{State, Warning};

use super::{Document, Section};
use crate::source::{Edit, line_end};
use crate::wording;

pub const OPEN: &str = "Not Started";
pub const DONE: &str = "Complete";
/// Begins the remark in which a status that said more than a word is kept.
const FORMERLY: &str = " (was: ";

pub struct Status<'a> {
    pub position: usize,
    /// Without the markup around it, and without a remark after it.
    pub value: &'a str,
    /// From the value to the end of the line, and where that begins.
    whole: &'a str,
    start: usize,
}

impl<'a> Status<'a> {
    /// The first among `lines`.
    pub fn find(document: &Document<'a>, mut lines: Range<usize>) -> Option<Self> {
        lines.find_map(|position| Self::at(document, position))
    }

    pub fn at(document: &Document<'a>, position: usize) -> Option<Self> {
        let pattern = regex!(
            r#"(?i)^[-*_>#\s]*(?:status|状态|ステータス|상태)[*_ ]*[:：][*_`'"\s]*(?:\[[ x]\] *)?\[?"#,
            r#"([^*`'"\](.:—–]*?)[\s,;]*(?:$|[*`'"\](.:—–]| - )"#
        );
        let line = &document.lines[position];
        let value = pattern.captures(line.text).filter(|_| !line.is_code)?.get(1)?;
        let whole = &line.text[value.start()..];
        // A list of a table's columns may have one of that name.
        let is_field = line.item_text().is_some_and(|item| item.starts_with("status"));
        let is_usual =
            regex!(r"(?i)^(done|completed?|not.started|in.progress|pending|to.?do)( \(was: |$)");
        let start = line.at + value.start();
        (!is_field || is_usual.is_match(whole)).then_some(Self {
            position,
            value: value.as_str(),
            whole,
            start,
        })
    }

    pub fn state(&self) -> State {
        match wording::state(self.value) {
            State::Done if self.leaves_work() => State::Open,
            state => state,
        }
    }

    /// What it says beyond a word. Marking does not change that.
    pub fn remark(&self) -> &'a str {
        let after = self.after_value();
        match after.strip_prefix(FORMERLY) {
            Some(former) => former.strip_suffix(')').unwrap_or(former),
            None if self.says_more() => self.whole,
            None if after.contains(char::is_alphanumeric) => after.trim(),
            None => "",
        }
    }

    /// No list of words can tell every remark that leaves work, so a person should see it.
    pub fn doubt(&self, document: &Document) -> Option<Warning> {
        let words = self.remark().split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 1);
        let is_marked = self.after_value().starts_with(FORMERLY);
        (self.state() == State::Done && !is_marked && words.count() > 1)
            .then(|| document.warning(self.position, "is taken as done, whatever its remark says"))
    }

    pub fn set(&self, value: &str) -> Edit {
        if self.says_more() {
            let kept = format!("{value}{FORMERLY}{})", self.whole);
            Edit::new(self.start..self.start + self.whole.len(), kept)
        } else {
            Edit::new(self.start..self.start + self.value.len(), value)
        }
    }

    fn after_value(&self) -> &'a str {
        &self.whole[self.value.len()..]
    }

    fn leaves_work(&self) -> bool {
        !self.after_value().starts_with(FORMERLY) && wording::leaves_work(self.after_value())
    }

    fn says_more(&self) -> bool {
        self.leaves_work() || !is_short(self.value)
    }
}

pub fn is_short(value: &str) -> bool {
    let words = value.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
    words.count() <= 3 && !value.contains([',', ';', '|'])
}

/// With no status line, a section is open unless its heading says otherwise.
pub fn state_of(section: &Section, status: Option<&Status>) -> State {
    let is_ticked = regex!(r"✅|\b(COMPLETED?|DONE)\b|\((?i:completed?|done)\)");
    let is_in_a_sentence = regex!(r"\b(?i:to|as|is|are|when|not|of|in) (COMPLETED?|DONE)\b");
    match status {
        Some(status) => status.state(),
        None if is_ticked.is_match(&is_in_a_sentence.replace_all(section.name, "")) => State::Done,
        None => State::Open,
    }
}

/// Sets a section's status, or adds one under the heading at that position.
pub fn set(document: &Document, heading: usize, status: Option<&Status>, word: &str) -> Edit {
    let start = document.lines[heading].at;
    let end = start + document.text[start..].lines().next().unwrap_or_default().len();
    let added = || Edit::new(end..end, format!("{}**Status**: {word}", line_end(document.text)));
    status.map_or_else(added, |status| status.set(word))
}
