//! What every format is given, and what it gives back.

use std::collections::BTreeMap;
use std::ops::Range;

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::plan_format::{Note, Plan, Project, Rewrite};

pub struct Source<'a> {
    pub project: &'a Project,
    pub path: &'a str,
    /// The mark to set, if the plan is being read for that.
    pub mark: Option<Mark>,
}

#[derive(Clone, Copy)]
pub struct Mark {
    pub story: usize,
    pub done: bool,
}

pub struct Found {
    pub plan: Plan,
    /// What sets the source's mark, by the path of each file.
    edits: BTreeMap<String, Vec<Edit>>,
}

pub struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

impl Source<'_> {
    /// A file's text for parsing. Every byte keeps its offset, so an edit fits the file too.
    pub fn text(&self, path: &str) -> Option<String> {
        // Text that is pasted from a web page has no-break spaces, which take two bytes.
        let mut text = self.project.file(path)?.replace('\u{a0}', "  ");
        if !text.contains('\n') {
            text = text.replace('\r', "\n");
        }
        let wrapped = regex!(r"(?s)\A\s*(```+[a-zA-Z]*)[ \t]*\r?\n.*\n(```+)\s*\z");
        let fences = text.trim_start().starts_with("```").then(|| wrapped.captures(&text));
        let fences =
            fences.flatten().map(|found| [1, 2].map(|group| Some(found.get(group)?.range())));
        for fence in fences.into_iter().flatten().flatten() {
            text.replace_range(fence.clone(), &" ".repeat(fence.len()));
        }
        Some(text)
    }

    /// The file's own name, in lower case.
    pub fn name(&self) -> String {
        self.path.rsplit('/').next().unwrap_or_default().to_lowercase()
    }

    /// The path of `name` in the folder that holds the plan.
    pub fn beside(&self, name: &str) -> String {
        join(parent(self.path), name)
    }

    /// The paths of those of `names` that lie beside the plan.
    pub fn siblings(&self, names: &[&str]) -> Vec<String> {
        let there = self.project.folder(parent(self.path)).unwrap_or_default();
        let find = |name: &&str| there.iter().find(|found| found.eq_ignore_ascii_case(name));
        names.iter().filter_map(find).map(|name| self.beside(name)).collect()
    }
}

impl Found {
    pub fn new(plan: Plan) -> Self {
        Self { plan, edits: BTreeMap::new() }
    }

    pub fn edit(&mut self, path: &str, edits: impl IntoIterator<Item = Edit>) {
        self.edits.entry(path.to_owned()).or_default().extend(edits);
    }

    pub fn rewrites(self, project: &Project) -> Result<Vec<Rewrite>> {
        let mut rewrites = Vec::new();
        for (path, mut edits) in self.edits {
            let old = project.require(&path)?;
            let mut new = String::with_capacity(old.len());
            let mut copied = 0;
            edits.sort_by_key(|edit| edit.span.start);
            for edit in &edits {
                // Edits are made for `Source::text`, which has no lone carriage returns.
                let text = if old.contains('\r') && !old.contains('\n') {
                    &edit.text.replace('\n', "\r")
                } else {
                    &edit.text
                };
                new.extend([&old[copied..edit.span.start], text]);
                copied = edit.span.end;
            }
            rewrites.push(Rewrite::new(&path, new + &old[copied..]));
        }
        Ok(rewrites)
    }
}

impl Edit {
    pub fn new(span: Range<usize>, text: impl Into<String>) -> Self {
        Self { span, text: text.into() }
    }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').unwrap_or_default().0
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

pub fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// A note, unless there is nothing to say.
pub fn note(label: &str, text: &str) -> Option<Note> {
    (!text.trim().is_empty()).then(|| Note::new(label, text.trim()))
}

/// Finds the line of an offset.
pub struct LineNumbers(Vec<usize>);

impl LineNumbers {
    pub fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    pub fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }
}
