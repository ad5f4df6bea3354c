//! A plan's text, with the place of everything that may be written into it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::problem::{Findings, Rule};
use super::{Story, checklist, json, links};
use crate::error::{Error, Result};
use crate::input::encoding::{Encoding, decode_exactly};
use crate::text::shown_path;

const MAX_STORIES: usize = 50_000;

pub struct Document {
    pub path: PathBuf,
    pub text: String,
    pub format: Format,
    pub head: Head,
    pub entries: Vec<Entry>,
    /// Where in `entries` each id is.
    pub positions: HashMap<String, usize>,
    /// Positions in `entries`, by priority.
    pub order: Vec<usize>,
    encoding: Encoding,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Checklist,
    /// A plugin has read it, so there is no text here.
    External,
}

/// What a plan holds beside its stories.
#[derive(Default, PartialEq)]
pub struct Head {
    pub project: Option<String>,
    pub description: Option<String>,
    pub branch: Option<String>,
    pub extra: Vec<(String, String)>,
    /// Labelled text for every story's prompt.
    pub notes: Vec<(String, String)>,
    pub references: Vec<PathBuf>,
}

/// A story and its place in the text.
#[derive(Default)]
pub struct Entry {
    pub story: Arc<Story>,
    pub span: Range<usize>,
    pub written_id: Option<String>,
    pub needs: Vec<Need>,
    /// Where each criterion begins.
    pub criteria_at: Vec<usize>,
    /// All of these are set together.
    pub marker: Vec<Switch>,
    /// Something other than the marker cancels the story, so the marker cannot reopen it.
    pub cancelled_elsewhere: bool,
    pub notes: Option<Range<usize>>,
    /// Where a JSON story takes a new field.
    pub opening: json::Opening,
}

/// A dependency as it is written.
pub struct Need {
    pub name: String,
    pub at: usize,
    /// Its field is also used for packages and remarks.
    pub may_be_prose: bool,
}

/// A marker's place in the text, and what is written there in each state.
pub struct Switch {
    pub span: Range<usize>,
    pub open: String,
    pub done: String,
}

pub struct Splice<'a> {
    pub span: Range<usize>,
    pub text: Cow<'a, str>,
}

impl Switch {
    pub fn set(&self, done: bool) -> Splice<'_> {
        Splice { span: self.span.clone(), text: if done { &self.done } else { &self.open }.into() }
    }
}

impl Splice<'_> {
    pub fn insert(at: usize, text: String) -> Self {
        Self { span: at..at, text: text.into() }
    }
}

impl Document {
    /// Fails only if no stories can be made out. Their faults are among the findings.
    pub fn read(bytes: Vec<u8>, path: &Path) -> Result<(Self, Findings)> {
        let origin = shown_path(path);
        let (text, encoding) = decode_exactly(bytes, &origin)?;
        let mut findings = Findings::of(&text);
        let (format, (head, entries)) = read_any_format(&text, path, &mut findings)?;
        let document = Self::linked(path, format, head, entries, &mut findings)?;
        links::report_cycles(&document, &mut findings);
        Ok((Self { text, encoding, ..document }, findings))
    }

    /// Gives the stories their ids, dependencies and order. It has no text yet.
    pub fn linked(
        path: &Path,
        format: Format,
        head: Head,
        mut entries: Vec<Entry>,
        findings: &mut Findings,
    ) -> Result<Self> {
        if entries.len() > MAX_STORIES {
            let origin = shown_path(path);
            let message = format!("{origin} has more than the limit of {MAX_STORIES} stories");
            return Err(Error::new(message).hint("split it into several plans"));
        }
        let positions = links::name_stories(&mut entries, format, findings);
        links::resolve_dependencies(&mut entries, &positions, findings);
        let priority = |position: usize| entries[position].story.priority.unwrap_or(f64::INFINITY);
        let mut order: Vec<usize> = (0..entries.len()).collect();
        order.sort_by(|&a, &b| priority(a).total_cmp(&priority(b)));
        let path = path.to_owned();
        Ok(Self {
            path,
            text: String::new(),
            format,
            head,
            entries,
            positions,
            order,
            encoding: Encoding::Utf8,
        })
    }

    /// The file with `splices`, which do not overlap. Insertions at one place keep their order.
    pub fn spliced(&self, mut splices: Vec<Splice>) -> Vec<u8> {
        splices.sort_by_key(|splice| splice.span.start);
        let added: usize = splices.iter().map(|splice| splice.text.len()).sum();
        let mut text = String::with_capacity(self.text.len() + added);
        let mut copied = 0;
        for splice in &splices {
            text.extend([&self.text[copied..splice.span.start], &splice.text]);
            copied = splice.span.end;
        }
        text.push_str(&self.text[copied..]);
        self.encoding.encode(text)
    }
}

fn read_any_format(
    text: &str,
    path: &Path,
    findings: &mut Findings,
) -> Result<(Format, (Head, Vec<Entry>))> {
    let origin = shown_path(path);
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_prose = ["md", "markdown", "txt"].contains(&&*extension);
    let mut not_run = None;
    if !extension.starts_with("json") {
        let checklist = checklist::read(text);
        // Beside a plan in JSON, a fenced checklist is an example.
        let is_example =
            checklist.is_wrapped && json::read(text, &origin, &mut Findings::of(text)).is_ok();
        if !checklist.entries.is_empty() && !is_example {
            for (at, message) in checklist.not_run {
                let hint = format!(
                    "{}, outside any quote, fence or ticked story",
                    checklist::HOW_TO_WRITE
                );
                findings.add(Rule::NotRun, at, None, message, &hint);
            }
            return Ok((Format::Checklist, (checklist.head, checklist.entries)));
        }
        not_run = checklist.not_run.into_iter().next();
    }
    match (json::read(text, &origin, findings), not_run) {
        (Ok(plan), _) => Ok((Format::Json, plan)),
        (Err(error), _) if holds_json_plan(text, is_prose) => Err(error),
        (Err(_), Some((at, why))) => {
            let line = findings.line_at(at);
            Err(Error::new(format!("{origin}:{line}: no story was found, and {why}"))
                .hint(checklist::HOW_TO_WRITE))
        }
        (Err(_), None) if is_prose => {
            Err(Error::new(format!("{origin} is not a task list: it has no checkboxes"))
                .hint(checklist::HOW_TO_WRITE)
                .hint("or have `ralph plan` turn a description into stories"))
        }
        (Err(error), None) => Err(error),
    }
}

/// Whether a fault in the JSON of `text` is the plan's. Prose may hold samples of other JSON.
fn holds_json_plan(text: &str, is_prose: bool) -> bool {
    let keys = ["\"userStories\":", "\"stories\":", "\"tasks\":", "\"passes\":"];
    if is_prose { keys.iter().any(|key| text.contains(key)) } else { text.contains("\":") }
}

/// The line end that `text` uses first.
pub fn line_end(text: &[u8]) -> &'static str {
    match memchr::memchr2(b'\r', b'\n', text).map(|at| &text[at..]) {
        Some([b'\r', b'\n', ..]) => "\r\n",
        Some([b'\r', ..]) => "\r",
        _ => "\n",
    }
}
