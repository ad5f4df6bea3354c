//! A Markdown checklist. Each outermost checkbox is a story; the list items under it are its
//! criteria, and any other text under it, indented or not, is its description.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::document::{Entry, Head, Splice, Switch, line_end};
use super::markdown::{Item, Line, Page, as_written, margin_at, mark_of};
use super::{Mark, Story};
use crate::text::one_line;

pub const HOW_TO_WRITE: &str = "write each story on a line like `- [ ] Add the thing`";

pub struct Checklist {
    pub head: Head,
    pub entries: Vec<Entry>,
    /// Open checkboxes that belong to no open story: where each is, and what to say of it.
    pub not_run: Vec<(usize, String)>,
    pub is_wrapped: bool,
}

pub fn read(text: &str) -> Checklist {
    let Page { lines, hidden: mut passed_over, is_wrapped } = Page::of(text);
    let mut head = Head::default();
    let mut entries = Vec::new();
    let mut headings: Vec<(usize, &str)> = Vec::new();
    let mut preface = Vec::new();
    let mut ticks = Vec::new();
    let mut rest = &lines[..];
    while let [line, after @ ..] = rest {
        if let Some(task) = Task::at(line, after) {
            // Its sequel is read again here, for checkboxes that are not run.
            rest = task.after_body;
            ticks.push(&text[task.checkbox.clone()]);
            let entry = read_story(text, &task, &headings);
            if entry.story.mark == Mark::Done {
                let items = task.body.iter().filter(|inner| inner.item().is_some());
                let why = "the story that it is under is ticked";
                passed_over.extend(items.map(|item| (*item, why)));
            } else if entry.story.mark == Mark::Cancelled && moves_the_plan(task.title) {
                passed_over.push((*line, "ralph needs the plan where it is, so do that last"));
            }
            entries.push(entry);
            continue;
        }
        rest = after;
        if !line.is_code {
            passed_over.push((*line, why_no_story(line)));
        }
        match line.heading() {
            Some((1, name)) if head.project.is_none() && entries.is_empty() => {
                head.project = Some(name.to_owned());
            }
            Some((level, name)) => {
                headings.retain(|&(outer, _)| outer < level);
                headings.push((level, name));
            }
            None if entries.is_empty() && headings.is_empty() => preface.push(line.content),
            None => {}
        }
    }
    head.notes = notes(text, &lines);
    if ticks.contains(&"X") && !ticks.contains(&"x") {
        let switches = entries.iter_mut().flat_map(|entry| &mut entry.marker);
        switches.for_each(|switch| switch.done.make_ascii_uppercase());
    }
    head.description = Some(preface.join("\n")).filter(|preface| !preface.is_empty());
    passed_over.retain(|(line, _)| shows_open_box(line));
    passed_over.extend(tasks_without_boxes(&lines).map(|line| (line, "it has no checkbox")));
    passed_over.sort_by_key(|(line, _)| line.at);
    let describe = |(line, why): (Line, &str)| {
        (line.at, format!("`{}` is not run: {why}", one_line(line.content, 60)))
    };
    let not_run = passed_over.into_iter().map(describe).collect();
    Checklist { head, entries, not_run, is_wrapped }
}

/// The headings such as "Task 2" that have no checkbox under them, and do not say that they are done.
fn tasks_without_boxes<'a>(lines: &[Line<'a>]) -> impl Iterator<Item = Line<'a>> {
    static TASK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^\W*((task|phase|stage|step) *\d|T\d{3})").expect("the pattern is valid")
    });
    static DONE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^\W*status\W+(done|complete)|^#.*✅").expect("the pattern is valid")
    });
    lines.iter().enumerate().filter_map(|(at, line)| {
        let (level, _) =
            line.heading().filter(|&(level, name)| level > 1 && TASK.is_match(name))?;
        let is_under = |line: &&Line| line.heading().is_none_or(|(inner, _)| inner > level);
        let mut section = [line].into_iter().chain(lines[at + 1..].iter().take_while(is_under));
        section.all(|line| !line.has_checkbox() && !DONE.is_match(line.content)).then_some(*line)
    })
}

/// What each second-level section says outside its checklists, such as an overview, standing rules
/// or the steps of a phase.
fn notes(text: &str, lines: &[Line]) -> Vec<(String, String)> {
    let is_below = |_: &Line, line: &Line| line.heading().is_none_or(|(level, _)| level > 2);
    let note = |section: &[Line]| {
        let (_, name) = section[0].heading().filter(|&(level, _)| level == 2)?;
        let parts = section[1..].chunk_by(|_, line| line.heading().is_none());
        let parts =
            parts.map(|part| Vec::from_iter(part.iter().take_while(|it| !it.has_checkbox())));
        let parts: Vec<Vec<&Line>> = parts.filter(|part| !part.is_empty()).collect();
        let has_prose = parts.iter().flatten().any(|line| line.heading().is_none());
        let written: Vec<String> = parts.iter().map(|part| as_written(text, part)).collect();
        has_prose.then(|| (name.to_owned(), written.join("\n\n")))
    };
    lines.chunk_by(is_below).filter_map(note).collect()
}

/// The lines of one story.
struct Task<'a> {
    first: &'a Line<'a>,
    checkbox: Range<usize>,
    title: &'a str,
    title_end: usize,
    /// What is indented under it.
    body: &'a [Line<'a>],
    after_body: &'a [Line<'a>],
}

impl<'a> Task<'a> {
    fn at(first: &'a Line<'a>, after: &'a [Line<'a>]) -> Option<Self> {
        let Item { checkbox, text } = first.item()?;
        let checkbox = checkbox?;
        let (title, title_end, after) = match after {
            _ if !text.is_empty() => (text, first.end(), after),
            [next, after @ ..] if first.holds(next) && next.is_prose() => {
                (next.content, next.end(), after)
            }
            _ => return None,
        };
        let length = after.iter().take_while(|line| first.holds(line)).count();
        let (body, after_body) = after.split_at(length);
        Some(Self { first, checkbox, title, title_end, body, after_body })
    }

    /// The text that follows without an indent, up to the next story, heading or rule.
    fn sequel(&self) -> &'a [Line<'a>] {
        let ends_it = |line: &Line| {
            let is_rule = line.content.len() > 2 && line.content.chars().all(|c| "-*_".contains(c));
            let is_outside = line.indent < self.first.indent;
            !line.is_code
                && (line.has_checkbox() || line.heading().is_some() || is_rule || is_outside)
        };
        let length = self.after_body.iter().take_while(|line| !ends_it(line)).count();
        match self.after_body.split_at(length) {
            ([sequel @ .., last], [next, ..]) if next.has_checkbox() && introduces(last, next) => {
                sequel
            }
            (sequel, _) => sequel,
        }
    }
}

/// Whether `line` names the group of checkboxes that begins with `next`.
fn introduces(line: &Line, next: &Line) -> bool {
    let is_bold = line.content.starts_with("**") && line.content.ends_with("**");
    line.is_prose() && (is_bold || line.content.ends_with(':'))
        || line.item().is_some() && line.holds(next)
}

/// ralph puts the plan back after every turn, so an agent could only leave a stale copy.
fn moves_the_plan(title: &str) -> bool {
    static MOVES: LazyLock<Regex> = LazyLock::new(|| {
        let this = r"this plan( file)?( to | into |\W*$)";
        let archived = r"(the )?plan( file)? (in)?to \S*(completed|archive|done)";
        Regex::new(&format!("(?i)^(move|archive) ({this}|{archived})"))
            .expect("the pattern is valid")
    });
    MOVES.is_match(title)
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
        let pattern = concat!(
            r"^(?:(?:[-*+•>#_.)0-9\s]|\x1b\[[0-9;]*m)*|\|(?:.*\|)?[-\s]*)\[[ ~/>?!]\]",
            r"|^[-*+>\s]+\[\s*\]|^[-*+#\s]*[☐⬜]",
            // An unknown mark, or a box after a sign or an id.
            r"|^[-*+] (?:\[[^\]\d\sxX✓✔✅P-]\x{fe0f}?\] |\[P\] T?\d|\S{1,12} \[ \] )"
        );
        Regex::new(pattern).expect("the pattern is valid")
    });
    BOX.is_match(line.content)
}

fn read_story(text: &str, task: &Task, headings: &[(usize, &str)]) -> Entry {
    let struck = task.title.strip_prefix("~~").and_then(|title| title.strip_suffix("~~"));
    let (written_id, title) = split_id(struck.unwrap_or(task.title));
    let mark = match mark_of(&text[task.checkbox.clone()]) {
        Mark::Open if struck.is_some() || moves_the_plan(task.title) => Mark::Cancelled,
        mark => mark,
    };
    let mut checkboxes = vec![task.checkbox.clone()];
    let mut description = Vec::new();
    // Each with the lines that continue it.
    let mut items: Vec<(&Line, &str, Vec<&Line>)> = Vec::new();
    for line in task.body {
        match (line.item(), items.last_mut()) {
            (Some(Item { checkbox: Some(tick), .. }), _)
                if mark_of(&text[tick.clone()]) == Mark::Cancelled => {}
            (Some(item), _) => {
                checkboxes.extend(item.checkbox);
                items.push((line, item.text, Vec::new()));
            }
            (None, Some((item, _, more))) if line.indent > item.indent => more.push(line),
            (None, _) => description.push(line),
        }
    }
    let (criteria, criteria_at) = items
        .iter()
        .map(|(line, first, more)| (joined(first, "\n", &as_written(text, more)), line.at))
        .filter(|(criterion, _)| !criterion.is_empty())
        .unzip();
    let sequel = task.sequel();
    let unindented = as_written(text, &sequel.iter().collect::<Vec<_>>());
    let section = headings.iter().map(|&(_, name)| name).collect::<Vec<_>>().join(" / ");
    let story = Story {
        title: title.to_owned(),
        description: joined(&as_written(text, &description), "\n\n", &unindented),
        criteria,
        mark,
        extra: (!section.is_empty()).then(|| ("section".to_owned(), section)).into_iter().collect(),
        ..Story::default()
    };
    let switch = |span| Switch { span, open: " ".into(), done: "x".into() };
    Entry {
        story: Arc::new(story),
        span: task.first.at..sequel.last().or(task.body.last()).map_or(task.title_end, Line::end),
        written_id,
        criteria_at,
        marker: checkboxes.into_iter().map(switch).collect(),
        cancelled_elsewhere: struck.is_some() || moves_the_plan(task.title),
        ..Entry::default()
    }
}

fn joined(first: &str, separator: &str, second: &str) -> String {
    let separator = if first.is_empty() || second.is_empty() { "" } else { separator };
    [first, separator, second].concat()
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

/// Puts the story at `span` of `source` after that of `entry`, with the same indent.
pub fn add_story(text: &str, entry: &Entry, source: &str, span: Range<usize>) -> Splice<'static> {
    let old = margin_at(source, span.start);
    let new = margin_at(text, entry.span.start);
    let line_end = line_end(text.as_bytes());
    let mut added = String::new();
    for (number, line) in source[span].replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let line = if number == 0 { line } else { line.strip_prefix(old).unwrap_or(line) };
        added.extend([line_end, if line.is_empty() { "" } else { new }, line]);
    }
    let rest = &text[entry.span.end..];
    Splice::insert(entry.span.end + rest.find(['\n', '\r']).unwrap_or(rest.len()), added)
}
