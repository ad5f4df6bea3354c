//! As much of Markdown as a checklist needs: which lines are items, headings, code or comments.

use std::ops::Range;

use super::Mark;
use crate::input::encoding::BYTE_ORDER_MARK;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Where `content` begins.
    pub at: usize,
    pub indent: usize,
    pub content: &'a str,
    /// In a code block, where nothing is a list or a heading.
    pub is_code: bool,
}

pub struct Item<'a> {
    /// What is between the brackets, if there are any.
    pub checkbox: Option<Range<usize>>,
    pub text: &'a str,
}

#[derive(Default)]
pub struct Page<'a> {
    /// Those that are neither blank nor inside a comment.
    pub lines: Vec<Line<'a>>,
    /// Lines that may not be meant as code or comment, each with what hides it.
    pub hidden: Vec<(Line<'a>, &'static str)>,
    /// Every checkbox is in a fence, which is therefore read as if it were not there.
    pub is_wrapped: bool,
}

const UNCLOSED_FENCE: &str = "a code fence above it is never closed";

impl<'a> Page<'a> {
    pub fn of(text: &'a str) -> Self {
        let lines = lines_of(text);
        let page = Self::scan(&lines, true);
        if page.is_wrapped { page } else { Self::scan(&lines, false) }
    }

    fn scan(mut rest: &[Line<'a>], unwraps: bool) -> Self {
        let (mut page, mut items, mut examples) = (Self::default(), Vec::<Line>::new(), Vec::new());
        let mut wrapper = None::<Fence>;
        while let [line, after @ ..] = rest {
            if line.content.starts_with("<!--") {
                let end = rest.iter().position(|line| line.content.contains("-->"));
                if end.is_none() {
                    page.hide(after, "a comment above it is never closed");
                }
                rest = end.map_or(&[], |end| &rest[end + 1..]);
                continue;
            }
            rest = after;
            items.truncate(items.partition_point(|item| item.holds(line)));
            items.extend(line.item().map(|_| *line));
            let Some(fence) = line.fence() else {
                if unwraps && line.has_checkbox() {
                    page.is_wrapped = wrapper.is_some();
                    if !page.is_wrapped {
                        break;
                    }
                }
                page.lines.push(*line);
                continue;
            };
            if unwraps && items.is_empty() {
                if wrapper.take_if(|wrapper| wrapper.is_closed_by(line)).is_some() {
                    continue;
                } else if wrapper.is_none() && (fence.is_markdown() || fence.is_plain()) {
                    wrapper = Some(fence);
                    continue;
                }
            }
            let (length, is_closed) = fence.extent(after, items.last());
            let code;
            (code, rest) = after.split_at(length);
            if !is_closed && items.is_empty() {
                // The fence that is missing may be that of any earlier block.
                page.hide(&examples, UNCLOSED_FENCE);
            }
            if !is_closed || code.iter().any(|line| fence.is_opened_again_by(line)) {
                page.hide(code, UNCLOSED_FENCE);
            } else if items.is_empty() && fence.is_markdown() {
                page.hide(code, "it is in a code fence, and other checkboxes are not");
            } else if items.is_empty() {
                examples.extend_from_slice(code);
            }
            // Code belongs to whatever its fence is under, however it is indented itself.
            let least = items.last().map_or(0, |item| item.indent + 2).max(line.indent);
            let as_code =
                |code: &Line<'a>| Line { indent: code.indent.max(least), is_code: true, ..*code };
            page.lines.push(*line);
            page.lines.extend(code.iter().map(as_code));
        }
        page
    }

    fn hide(&mut self, lines: &[Line<'a>], why: &'static str) {
        self.hidden.extend(lines.iter().map(|line| (*line, why)));
    }
}

struct Fence<'a> {
    run: &'a str,
    language: &'a str,
}

impl<'a> Fence<'a> {
    fn of(content: &'a str) -> Option<Self> {
        let after = content.trim_start_matches(['`', '~']);
        let run = &content[..content.len() - after.len()];
        (run.len() >= 3 && !after.contains('`')).then(|| Self { run, language: after.trim() })
    }

    fn is_markdown(&self) -> bool {
        ["markdown", "md", "gfm"].iter().any(|name| self.language.eq_ignore_ascii_case(name))
    }

    fn is_plain(&self) -> bool {
        ["", "text", "txt", "plaintext"].iter().any(|name| self.language.eq_ignore_ascii_case(name))
    }

    fn is_closed_by(&self, line: &Line) -> bool {
        Fence::of(line.content)
            .is_some_and(|it| it.run.starts_with(self.run) && it.language.is_empty())
    }

    fn is_opened_again_by(&self, line: &Line) -> bool {
        Fence::of(line.content).is_some_and(|it| it.run == self.run && !it.language.is_empty())
    }

    /// How many of `lines` are in the block, and whether it is closed. It ends with its `item`,
    /// unless what seems to end that is only code that was pasted without an indent.
    fn extent(&self, lines: &[Line], item: Option<&Line>) -> (usize, bool) {
        let mut item_end = None;
        for (number, line) in lines.iter().enumerate() {
            if self.is_closed_by(line) {
                return (number + 1, true);
            }
            item_end = item_end.or(item.filter(|item| !item.holds(line)).map(|_| number));
            if item_end.is_some() && (line.has_checkbox() || line.fence().is_some()) {
                break;
            }
        }
        (item_end.unwrap_or(lines.len()), false)
    }
}

/// The lines that are not blank.
fn lines_of(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut end = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
    for whole in text[end..].split_inclusive(['\n', '\r']) {
        let (margin, content) = whole.split_at(whole.len() - whole.trim_start().len());
        let (at, content) = (end + margin.len(), content.trim_end());
        end += whole.len();
        if !content.is_empty() {
            let indent = margin.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum();
            lines.push(Line { at, indent, content, is_code: false });
        }
    }
    lines
}

pub fn mark_of(tick: &str) -> Mark {
    match tick.trim() {
        "x" | "X" | "✓" | "✔" | "✅" => Mark::Done,
        "-" => Mark::Cancelled,
        _ => Mark::Open,
    }
}

impl<'a> Line<'a> {
    /// Whether `inner` is far enough in to belong to the item on this line.
    pub fn holds(&self, inner: &Line) -> bool {
        inner.indent > self.indent + 1
    }

    pub fn end(&self) -> usize {
        self.at + self.content.len()
    }

    pub fn is_prose(&self) -> bool {
        !self.is_code && self.item().is_none() && self.fence().is_none()
    }

    pub fn heading(&self) -> Option<(usize, &'a str)> {
        let name = self.content.trim_start_matches('#');
        let level = self.content.len() - name.len();
        (!self.is_code && level > 0 && name.starts_with(' ')).then(|| (level, name.trim()))
    }

    pub fn item(&self) -> Option<Item<'a>> {
        let after_number = self.content.trim_start_matches(|c: char| c.is_ascii_digit());
        let after_bullet = match after_number.len() < self.content.len() {
            true => after_number.strip_prefix(['.', ')'])?,
            false => self.content.strip_prefix(['-', '*', '+', '•'])?,
        };
        let text = after_bullet.trim_start();
        let boxed = text.strip_prefix('[').and_then(|text| text.split_once(']'));
        let is_checkbox = |(tick, title): &(&str, &str)| {
            (mark_of(tick) != Mark::Open || ["", "~", "/", ">", "?", "!"].contains(&tick.trim()))
                && !title.starts_with(['(', '['])
        };
        match boxed.filter(is_checkbox) {
            _ if self.is_code => None,
            Some((tick, title)) => {
                let start = self.at + self.content.len() - text.len() + 1;
                Some(Item { checkbox: Some(start..start + tick.len()), text: title.trim_start() })
            }
            None => (text.len() < after_bullet.len()).then_some(Item { checkbox: None, text }),
        }
    }

    fn has_checkbox(&self) -> bool {
        self.item().is_some_and(|item| item.checkbox.is_some())
    }

    /// The fence that opens here, which may follow a bullet.
    fn fence(&self) -> Option<Fence<'a>> {
        let item = self.item().filter(|item| item.checkbox.is_none());
        Fence::of(item.map_or(self.content, |item| item.text))
    }
}
