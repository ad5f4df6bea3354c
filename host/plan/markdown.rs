//! The lines of a checklist: which are list items, headings, code or comments.
//!
//! pulldown-cmark finds the code blocks. Items are matched line by line, because people write
//! `-[] task`, use `•`, and indent in ways that CommonMark does not accept.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use super::Mark;
use crate::input::encoding::BYTE_ORDER_MARK;

const UNCLOSED_FENCE: &str = "a code fence above it is never closed";
/// Each block of code that was pasted without an indent costs another parse.
const MAX_PARSES: usize = 32;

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
    /// The lines that are neither blank nor inside a comment.
    pub lines: Vec<Line<'a>>,
    /// Lines that may not be meant as code or comment, each with the reason why it is one.
    pub hidden: Vec<(Line<'a>, &'static str)>,
    /// The whole checklist is in a code fence, which is therefore ignored.
    pub is_wrapped: bool,
}

impl<'a> Page<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut lines = lines_of(text);
        let mut blocks = code_blocks(&mut lines);
        let wrapper = find_wrapper(&lines, &blocks).map(|block| lines[block.opener].indent);
        if let Some(indent) = wrapper {
            lines = lines_of(text);
            lines.retain(|line| line.indent > indent || Fence::of(line.content).is_none());
            blocks = code_blocks(&mut lines);
        }
        let mut page = Self { is_wrapped: wrapper.is_some(), ..Self::default() };
        // One missing fence swaps code and prose in all the blocks around it.
        let is_unbalanced = blocks.iter().any(|block| !block.is_closed || block.is_reopened);
        for block in &blocks {
            let code = &mut lines[block.code.clone()];
            code.iter_mut().for_each(|line| line.is_code = true);
            if is_unbalanced {
                page.hide(code, UNCLOSED_FENCE);
            } else if block.fence.is_markdown() && !block.is_in_item {
                page.hide(code, "it is in a code fence, and other checkboxes are not");
            }
        }
        page.add_without_comments(&lines);
        page
    }

    fn add_without_comments(&mut self, mut rest: &[Line<'a>]) {
        while let [line, after @ ..] = rest {
            if line.is_code || !line.content.starts_with("<!--") {
                self.lines.push(*line);
                rest = after;
            } else if let Some(end) = rest.iter().position(|line| line.content.contains("-->")) {
                rest = &rest[end + 1..];
            } else {
                return self.hide(after, "a comment above it is never closed");
            }
        }
    }

    fn hide(&mut self, lines: &[Line<'a>], why: &'static str) {
        self.hidden.extend(lines.iter().map(|line| (*line, why)));
    }
}

/// A fenced block, by the positions of its lines.
struct Block<'a> {
    fence: Fence<'a>,
    opener: usize,
    /// The lines after the opener, with the closing fence.
    code: Range<usize>,
    is_in_item: bool,
    is_closed: bool,
    /// It holds the opening fence of another block.
    is_reopened: bool,
}

/// Code that was pasted into a list item without an indent is given one.
fn code_blocks<'a>(lines: &mut [Line<'a>]) -> Vec<Block<'a>> {
    let mut blocks = parse_blocks(lines);
    for _ in 1..MAX_PARSES {
        let pasted = blocks.iter().filter(|block| !block.is_closed).find_map(|block| {
            let rest = &lines[block.code.end..];
            let end = rest.iter().position(|line| line.has_checkbox() || line.fence().is_some())?;
            block.fence.is_closed_by(&rest[end]).then_some((block.opener, block.code.end + end))
        });
        let Some((opener, closer)) = pasted else { break };
        let indent = lines[opener].text_indent();
        lines[opener + 1..=closer].iter_mut().for_each(|line| line.indent = indent);
        blocks = parse_blocks(lines);
    }
    blocks
}

fn parse_blocks<'a>(lines: &[Line<'a>]) -> Vec<Block<'a>> {
    let (source, starts) = as_commonmark(lines);
    let position = |offset: usize| starts.partition_point(|&start| start <= offset) - 1;
    let mut blocks = Vec::new();
    let mut items_end = 0;
    for (event, span) in Parser::new(&source).into_offset_iter() {
        match event {
            Event::Start(Tag::Item) => items_end = items_end.max(span.end),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                let opener = position(span.start);
                let Some(fence) = lines[opener].fence() else { continue };
                let last = position(span.start + source[span.clone()].trim_end().len() - 1);
                let code = &lines[opener + 1..=last];
                blocks.push(Block {
                    opener,
                    code: opener + 1..last + 1,
                    is_in_item: span.start < items_end,
                    is_closed: code.last().is_some_and(|line| fence.is_closed_by(line)),
                    is_reopened: code.iter().any(|line| fence.is_reopened_by(line)),
                    fence,
                });
            }
            _ => {}
        }
    }
    blocks
}

/// The structure of `lines` in strict CommonMark, and where each of them starts in it. Every
/// line is indented by its depth in the list, and prose is reduced to a letter.
fn as_commonmark(lines: &[Line]) -> (String, Vec<usize>) {
    const MAX_DEPTH: usize = 64;
    let mut source = String::new();
    let mut starts = Vec::new();
    let mut items: Vec<&Line> = Vec::new();
    for line in lines {
        items.truncate(items.partition_point(|item| item.holds(line)));
        starts.push(source.len());
        source.push_str(&"  ".repeat(items.len()));
        if line.item().is_some() {
            source.push_str("- ");
            items.extend((items.len() < MAX_DEPTH).then_some(line));
        }
        match line.fence() {
            Some(fence) => source.extend([fence.run, fence.language]),
            None if line.content.starts_with("<!--") && !line.content.contains("-->") => {
                source.push_str("<!--");
            }
            None => source.push_str(if line.content.contains("-->") { "a-->" } else { "a" }),
        }
        source.push_str("\n\n");
    }
    (source, starts)
}

/// The block that holds the first checkbox, if it is meant to hold the whole checklist.
fn find_wrapper<'a, 'b>(lines: &[Line], blocks: &'b [Block<'a>]) -> Option<&'b Block<'a>> {
    let block_at = |position: usize| {
        let block = blocks.get(blocks.partition_point(|block| block.code.end <= position))?;
        block.code.contains(&position).then_some(block)
    };
    let mut boxes = (0..lines.len()).filter(|&position| lines[position].has_checkbox());
    let first = block_at(boxes.next()?)?;
    let holds_text = !first.is_in_item && (first.fence.is_markdown() || first.fence.is_plain());
    // To CommonMark, the end of a block inside the wrapper is the end of the wrapper.
    let ends_early = first.is_reopened && lines.last().is_some_and(|line| line.fence().is_some());
    let holds_all = ends_early || boxes.all(|position| block_at(position).is_some());
    (holds_text && holds_all).then_some(first)
}

#[derive(Clone, Copy)]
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
            .is_some_and(|other| other.run.starts_with(self.run) && other.language.is_empty())
    }

    fn is_reopened_by(&self, line: &Line) -> bool {
        Fence::of(line.content)
            .is_some_and(|other| other.run == self.run && !other.language.is_empty())
    }
}

/// `lines` of `text` with the blank lines between them, and indented relative to the first.
pub fn as_written(text: &str, lines: &[&Line]) -> String {
    let Some(first) = lines.first() else { return String::new() };
    let mut written = first.content.to_owned();
    for pair in lines.windows(2) {
        let gap = &text[pair[0].end()..pair[1].at];
        let is_blank = gap.trim().is_empty() && gap.matches('\n').count() > 1;
        let margin = margin_at(text, pair[1].at);
        let margin = margin.strip_prefix(margin_at(text, first.at)).unwrap_or_default();
        written.extend([if is_blank { "\n\n" } else { "\n" }, margin, pair[1].content]);
    }
    written
}

/// The spaces and tabs that lead up to `at`.
pub fn margin_at(text: &str, at: usize) -> &str {
    &text[text[..at].trim_end_matches([' ', '\t']).len()..at]
}

/// The lines that are not blank.
fn lines_of(text: &str) -> Vec<Line<'_>> {
    // Text that is pasted from a terminal may have colour escapes there too.
    static MARGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(\s|\x1b\[[0-9;]*m)*").expect("the pattern is valid"));
    let mut lines = Vec::new();
    let mut start = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
    for whole in text[start..].split_inclusive(['\n', '\r']) {
        let (margin, content) = whole.split_at(MARGIN.find(whole).map_or(0, |found| found.end()));
        let content = content.trim_end();
        if !content.is_empty() {
            let indent =
                margin.matches(char::is_whitespace).map(|c| if c == "\t" { 4 } else { 1 }).sum();
            lines.push(Line { at: start + margin.len(), indent, content, is_code: false });
        }
        start += whole.len();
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
    /// Whether `inner` is indented far enough to belong to the item on this line.
    pub fn holds(&self, inner: &Line) -> bool {
        inner.indent > self.indent + 1
    }

    /// The indent of what follows the bullet, if there is one.
    fn text_indent(&self) -> usize {
        self.indent + if self.item().is_some() { 2 } else { 0 }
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
        static ITEM: LazyLock<Regex> = LazyLock::new(|| {
            let checkbox = r"\s*\[(\s*[-xX✓✔✅~/>?!]?\s*)\](?:$|[^(\[])";
            Regex::new(&format!(r"^([-*+•]|[0-9]+[.)])(?:{checkbox}|\s)"))
                .expect("the pattern is valid")
        });
        let found = ITEM.captures(self.content).filter(|_| !self.is_code)?;
        let tick = found.get(2).map(|tick| tick.range());
        let text_at = tick.as_ref().map_or(found[1].len(), |tick| tick.end + 1);
        Some(Item {
            checkbox: tick.map(|tick| self.at + tick.start..self.at + tick.end),
            text: self.content[text_at..].trim_start(),
        })
    }

    pub fn has_checkbox(&self) -> bool {
        self.item().is_some_and(|item| item.checkbox.is_some())
    }

    /// The fence that opens here, which may follow a bullet.
    fn fence(&self) -> Option<Fence<'a>> {
        let item = self.item().filter(|item| item.checkbox.is_none());
        Fence::of(item.map_or(self.content, |item| item.text))
    }
}
