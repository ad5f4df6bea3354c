//! A line such as `**Status**: Not Started`.

use std::ops::Range;

use super::Document;
use crate::source::Edit;

pub struct Status<'a> {
    pub position: usize,
    /// Without the markup around it, and without a remark after it.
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
            r#"([^*`'"\](,.;:—–]*?)\s*(?:$|[*`'"\](,.;:—–]| - )"#
        );
        let line = &document.lines[position];
        let value = pattern.captures(line.text).filter(|_| !line.is_code)?.get(1)?;
        let span = line.at + value.start()..line.at + value.end();
        Some(Self { position, value: value.as_str(), span })
    }

    pub fn set(&self, value: &str) -> Edit {
        Edit::new(self.span.clone(), value)
    }
}
