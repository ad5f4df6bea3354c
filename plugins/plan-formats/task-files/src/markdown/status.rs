//! A line such as `**Status**: Not Started`.

use std::ops::Range;

use ralph_plugin_sdk::plan_format::State;

use super::{Document, Section};
use crate::source::{Edit, line_end};
use crate::wording;

pub const OPEN: &str = "Not Started";
pub const DONE: &str = "Complete";

pub struct Status<'a> {
    pub position: usize,
    /// Without the markup around it, and without a remark after it unless that leaves work to do.
    pub value: &'a str,
    span: Range<usize>,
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
        let rest = &line.text[value.start()..];
        let is_whole =
            wording::leaves_work(&line.text[value.end()..]) && !rest.contains(['*', '`', '"', ']']);
        let start = line.at + value.start();
        let value = if is_whole { rest } else { value.as_str() };
        Some(Self { position, value, span: start..start + value.len() })
    }

    pub fn set(&self, value: &str) -> Edit {
        Edit::new(self.span.clone(), value)
    }
}

/// With no status line, a section is open unless its heading says otherwise.
pub fn state_of(section: &Section, status: Option<&Status>) -> State {
    let is_ticked = regex!(r"✅|\b(COMPLETED?|DONE)\b|\((?i:completed?|done)\)");
    match status {
        Some(status) => wording::state(status.value),
        None if is_ticked.is_match(section.name) => State::Done,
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
