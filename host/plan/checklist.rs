//! A Markdown checklist. Each outermost checkbox is a story; the list items under it are its
//! criteria, and any other text under it is its description.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::document::{Entry, Head, Splice, Switch, line_end};
use super::markdown::{Item, Line, Page, mark_of};
use super::{Mark, Story};
use crate::text::one_line;

pub const MEND: &str = "write each story on a line like `- [ ] Add the thing`";

pub struct Checklist {
    pub head: Head,
    pub entries: Vec<Entry>,
    /// Open checkboxes that belong to no open story: where each is, and what to say of it.
    pub not_run: Vec<(usize, String)>,
    pub is_wrapped: bool,
}

pub fn read(text: &str) -> Checklist {
    let (mut head, mut entries, mut section) = (Head::default(), Vec::new(), None);
    let (mut preface, mut ticks) = (Vec::new(), Vec::new());
    let Page { lines, hidden: mut passed_over, is_wrapped } = Page::of(text);
    let mut rest = &lines[..];
    while let [line, after @ ..] = rest {
        rest = after;
        if let Some((checkbox, title, after)) = story_at(line, after) {
            let body;
            (body, rest) = after.split_at(after.iter().take_while(|it| line.holds(it)).count());
            ticks.push(&text[checkbox.clone()]);
            let entry = read_story(text, line, checkbox, title, body, section);
            if entry.story.mark == Mark::Done {
                let items = body.iter().filter(|inner| inner.item().is_some());
                passed_over.extend(items.map(|it| (*it, "the story that it is under is ticked")));
            }
            entries.push(entry);
            continue;
        }
        if !line.is_code {
            passed_over.push((*line, why_no_story(line)));
        }
        if let Some((level, heading)) = line.heading() {
            match level == 1 && head.project.is_none() && entries.is_empty() {
                true => head.project = Some(heading.to_owned()),
                false => section = Some(heading),
            }
        } else if entries.is_empty() && section.is_none() {
            preface.push(line.content);
        }
    }
    if ticks.contains(&"X") && !ticks.contains(&"x") {
        let switches = entries.iter_mut().flat_map(|entry| &mut entry.marker);
        switches.for_each(|switch| switch.done.make_ascii_uppercase());
    }
    head.description = Some(preface.join("\n")).filter(|preface| !preface.is_empty());
    passed_over.retain(|(line, _)| shows_open_box(line));
    passed_over.sort_by_key(|(line, _)| line.at);
    let told = |(line, why): (Line, &str)| {
        (line.at, format!("`{}` is not run: {why}", one_line(line.content, 60)))
    };
    Checklist { head, entries, not_run: passed_over.into_iter().map(told).collect(), is_wrapped }
}

/// A story's title, and where its line ends.
type Title<'a> = (&'a str, usize);

/// The checkbox and title of the story that begins on `line`, and the lines after the title.
fn story_at<'a, 'b>(
    line: &Line<'a>,
    after: &'b [Line<'a>],
) -> Option<(Range<usize>, Title<'a>, &'b [Line<'a>])> {
    let Item { checkbox, text } = line.item()?;
    match after {
        _ if !text.is_empty() => Some((checkbox?, (text, line.end()), after)),
        [next, after @ ..] if line.holds(next) && next.is_prose() => {
            Some((checkbox?, (next.content, next.end()), after))
        }
        _ => None,
    }
}

fn why_no_story(line: &Line) -> &'static str {
    match line.item() {
        Some(Item { checkbox: Some(_), .. }) => "it has no title",
        _ if line.content.starts_with('>') => "it is quoted",
        _ => "it is not a list item that begins with a checkbox and a space",
    }
}

/// Whether a reader would see an open checkbox: after nothing but markup, or in a table's cell.
fn shows_open_box(line: &Line) -> bool {
    static BOX: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(?:[-*+•>#_.)0-9\s]*|\|(?:.*\|)?[-\s]*)\[[ ~/>?!]\]|^[-*+>\s]+\[\s*\]";
        Regex::new(pattern).expect("the pattern is valid")
    });
    BOX.is_match(line.content)
}

fn read_story(
    text: &str,
    first: &Line,
    checkbox: Range<usize>,
    (title, title_end): Title,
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
            last.extend([if last.is_empty() { "" } else { "\n" }, line.content]);
        } else {
            description.push(line.content);
        }
    }
    story.description = description.join("\n");
    let criteria = story.criteria.into_iter().zip(criteria_at);
    (story.criteria, criteria_at) = criteria.filter(|(text, _)| !text.is_empty()).unzip();
    let switch = |span| Switch { span, open: " ".into(), done: "x".into() };
    Entry {
        story: Arc::new(story),
        span: first.at..body.last().map_or(title_end, Line::end),
        written_id,
        criteria_at,
        marker: checkboxes.into_iter().map(switch).collect(),
        cancelled_apart: struck.is_some(),
        ..Entry::default()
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
