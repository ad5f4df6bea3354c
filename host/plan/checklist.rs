//! A Markdown checklist. Each outermost checkbox is a story; the list items under it are its
//! criteria, and any other text under it is its description.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::document::{Entry, Head, Splice, Switch, line_end};
use super::{Mark, Story};
use crate::input::encoding::BYTE_ORDER_MARK;

struct Line<'a> {
    /// Where `content` begins.
    at: usize,
    indent: usize,
    content: &'a str,
    /// In a code block, where nothing is a list or a heading.
    is_code: bool,
}

struct Item<'a> {
    /// What is between the brackets, if there are any.
    checkbox: Option<Range<usize>>,
    text: &'a str,
}

pub fn read(text: &str) -> (Head, Vec<Entry>) {
    let (mut head, mut entries, mut section) = (Head::default(), Vec::new(), None);
    let (mut preface, mut ticks) = (Vec::new(), Vec::new());
    let lines = lines_of(text);
    let mut rest = &lines[..];
    while let [line, after @ ..] = rest {
        rest = after;
        if let Some((level, heading)) = line.heading() {
            match level == 1 && head.project.is_none() && entries.is_empty() {
                true => head.project = Some(heading.to_owned()),
                false => section = Some(heading),
            }
        } else if let Some(Item { checkbox: Some(checkbox), text: title }) = line.item() {
            let is_inside = |inner: &&Line| inner.indent > line.indent + 1;
            let body;
            (body, rest) = after.split_at(after.iter().take_while(is_inside).count());
            ticks.push(&text[checkbox.clone()]);
            entries.push(read_story(text, line, checkbox, title, body, section));
        } else if entries.is_empty() && section.is_none() {
            preface.push(line.content);
        }
    }
    if ticks.contains(&"X") && !ticks.contains(&"x") {
        let switches = entries.iter_mut().flat_map(|entry| &mut entry.marker);
        switches.for_each(|switch| switch.done.make_ascii_uppercase());
    }
    head.description = Some(preface.join("\n")).filter(|preface| !preface.is_empty());
    (head, entries)
}

fn read_story(
    text: &str,
    first: &Line,
    checkbox: Range<usize>,
    title: &str,
    body: &[Line],
    section: Option<&str>,
) -> Entry {
    let struck = title.strip_prefix("~~").and_then(|title| title.strip_suffix("~~"));
    let (written_id, title) = split_id(struck.unwrap_or(title));
    let mark = match mark_of(&text[checkbox.clone()]) {
        Mark::Open if struck.is_some() => Mark::Cancelled,
        mark => mark,
    };
    let extra = section.map(|name| ("section".to_owned(), name.to_owned())).into_iter().collect();
    let mut story = Story { title: title.to_owned(), mark, extra, ..Story::default() };
    let (mut checkboxes, mut criteria_at, mut description) = (vec![checkbox], vec![], vec![]);
    let mut criterion_indent = usize::MAX;
    for line in body {
        if let Some(item) = line.item() {
            let is_wanted = |inner: &Range<usize>| mark_of(&text[inner.clone()]) != Mark::Cancelled;
            if item.checkbox.as_ref().is_none_or(is_wanted) {
                checkboxes.extend(item.checkbox);
                story.criteria.push(item.text.to_owned());
                criteria_at.push(line.at);
                criterion_indent = line.indent;
            }
        } else if let Some(last) =
            story.criteria.last_mut().filter(|_| line.indent > criterion_indent)
        {
            last.extend(["\n", line.content]);
        } else {
            description.push(line.content);
        }
    }
    story.description = description.join("\n");
    let last = body.last().unwrap_or(first);
    let switch = |span| Switch { span, open: " ".into(), done: "x".into() };
    Entry {
        story: Arc::new(story),
        span: first.at..last.at + last.content.len(),
        written_id,
        criteria_at,
        marker: checkboxes.into_iter().map(switch).collect(),
        cancelled_apart: struck.is_some(),
        ..Entry::default()
    }
}

fn mark_of(tick: &str) -> Mark {
    match tick.trim() {
        "x" | "X" | "✓" | "✔" | "✅" => Mark::Done,
        "-" => Mark::Cancelled,
        _ => Mark::Open,
    }
}

/// An id counts only where it is set apart, so that "UTF-8 names" keeps its first word.
fn split_id(title: &str) -> (Option<String>, &str) {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        let id = "[A-Z]{1,12}-?[0-9]{1,6}(?:[.][0-9]{1,6}){0,3}";
        let forms = format!(r"\*\*({id}):?\*\*:?|\[({id})\]:?|({id})(?::| [-–—])|(T[0-9]{{3}})");
        Regex::new(&format!("^(?:{forms}) +(?:[-–—] +)?")).expect("the pattern is valid")
    });
    let Some(found) = ID.captures(title) else { return (None, title) };
    let id = found.iter().skip(1).flatten().next().map(|id| id.as_str().to_owned());
    (id, &title[found[0].len()..])
}

/// The lines that are neither blank nor inside a comment.
fn lines_of(text: &str) -> Vec<Line<'_>> {
    let (mut lines, mut fence, mut in_comment) = (Vec::new(), None::<(&str, usize)>, false);
    let mut end = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
    for whole in text[end..].split_inclusive(['\n', '\r']) {
        let (margin, content) = whole.split_at(whole.len() - whole.trim_start().len());
        let (at, content) = (end + margin.len(), content.trim_end());
        end += whole.len();
        if in_comment || fence.is_none() && content.starts_with("<!--") {
            in_comment = !content.contains("-->");
        } else if !content.is_empty() {
            let indent = indent_of(margin);
            // Code belongs to whatever its fence is under, however it is indented itself.
            let (is_code, least) = (fence.is_some(), fence.map_or(0, |(_, indent)| indent));
            lines.push(Line { at, indent: indent.max(least), content, is_code });
            let (run, after) =
                content.split_at(content.len() - content.trim_start_matches(['`', '~']).len());
            fence = match fence {
                Some((opened, _)) if after.is_empty() && run.starts_with(opened) => None,
                None if run.len() >= 3 && !after.contains('`') => Some((run, indent)),
                unchanged => unchanged,
            };
        }
    }
    lines
}

fn indent_of(margin: &str) -> usize {
    margin.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

impl<'a> Line<'a> {
    fn heading(&self) -> Option<(usize, &'a str)> {
        let name = self.content.trim_start_matches('#');
        let level = self.content.len() - name.len();
        (!self.is_code && level > 0 && name.starts_with(' ')).then(|| (level, name.trim()))
    }

    fn item(&self) -> Option<Item<'a>> {
        let after_number = self.content.trim_start_matches(|c: char| c.is_ascii_digit());
        let after_bullet = match after_number.len() < self.content.len() {
            true => after_number.strip_prefix(['.', ')'])?,
            false => self.content.strip_prefix(['-', '*', '+', '•'])?,
        };
        let text = after_bullet.trim_start();
        let boxed = text.strip_prefix('[').and_then(|text| text.split_once(']'));
        let is_checkbox = |(tick, title): &(&str, &str)| {
            (mark_of(tick) != Mark::Open || ["", "~", "/", ">", "?", "!"].contains(&tick.trim()))
                && !title.is_empty()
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
}

/// Puts the story at `span` of `source` after that of `entry`, and as far in.
pub fn add_story(text: &str, entry: &Entry, source: &str, span: Range<usize>) -> Splice<'static> {
    fn margin_at(text: &str, at: usize) -> &str {
        &text[text[..at].trim_end_matches([' ', '\t']).len()..at]
    }
    let (old, new) = (margin_at(source, span.start), margin_at(text, entry.span.start));
    let (mut added, line_end) = (String::new(), line_end(text.as_bytes()));
    for (number, line) in source[span].replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let line = if number == 0 { line } else { line.strip_prefix(old).unwrap_or(line) };
        added.extend([line_end, if line.is_empty() { "" } else { new }, line]);
    }
    let rest = &text[entry.span.end..];
    Splice::insert(entry.span.end + rest.find(['\n', '\r']).unwrap_or(rest.len()), added)
}
