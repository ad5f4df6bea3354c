//! A project in memory, for a plan format.

use std::collections::{BTreeMap, BTreeSet};

use crate::bindings::plan_format::exports::ralph::plugin::plan_format::{
    Contents, Entry, Guest, Reading, Request,
};
use crate::plan_format::{Export, Plan, State};
use crate::{Error, PlanFormat, Result};

const MAX_CALLS: usize = 32;

/// Files to try a [`PlanFormat`] on. It is called as ralph would call it.
#[derive(Debug, Clone, Default)]
pub struct FakeProject {
    files: BTreeMap<String, String>,
}

impl FakeProject {
    /// A project with no files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file, and the folders above it.
    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.into(), text.into());
        self
    }

    /// A file's text, with the marks that have been set. Empty if there is no such file.
    pub fn text(&self, path: &str) -> &str {
        self.files.get(path).map_or("", String::as_str)
    }

    /// The plan at `path`, or `None` if the format does not recognise it.
    pub fn read<F: PlanFormat>(&self, path: &str) -> Result<Option<Plan>> {
        Ok(self.request::<F>(path)?.map(|(_, plan)| plan))
    }

    /// Marks the story at this position. Fails, as ralph would, unless just that story changes.
    pub fn mark<F: PlanFormat>(&mut self, path: &str, story: usize, done: bool) -> Result<()> {
        let no_plan = || Error::new(format!("{path} is not recognised"));
        let (request, mut expected) = self.request::<F>(path)?.ok_or_else(no_plan)?;
        let target = expected.stories.get_mut(story);
        target.ok_or_else(|| Error::new(format!("there is no story {story}")))?.state =
            if done { State::Done } else { State::Open };
        for rewrite in Export::<F>::mark(request, story as u32, done).map_err(Error::new)? {
            if !expected.files.contains(&rewrite.path) {
                return Err(Error::new(format!("{} is not one of the plan's files", rewrite.path)));
            }
            self.files.insert(rewrite.path, rewrite.text);
        }
        let states = |plan: Plan| -> Vec<(String, bool)> {
            plan.stories.into_iter().map(|story| (story.id, story.state == State::Done)).collect()
        };
        if states(self.read::<F>(path)?.ok_or_else(no_plan)?) != states(expected) {
            return Err(Error::new(format!(
                "marking story {story} did not change just that story"
            )));
        }
        Ok(())
    }

    fn request<F: PlanFormat>(&self, path: &str) -> Result<Option<(Request, Plan)>> {
        let entry = |path: String| Entry { contents: self.contents(&path), path };
        let mut request =
            Request { path: path.into(), entries: vec![entry(path.into())], extras: Vec::new() };
        for _ in 0..MAX_CALLS {
            match Export::<F>::read(request.clone()).map_err(Error::new)? {
                Reading::Unrecognized => return Ok(None),
                Reading::Needs(paths) => request.entries.extend(paths.into_iter().map(entry)),
                Reading::Plan(plan) => return Ok(Some((request, plan))),
            }
        }
        Err(Error::new(format!("it still needs files after {MAX_CALLS} calls")))
    }

    fn contents(&self, path: &str) -> Contents {
        if let Some(text) = self.files.get(path) {
            return Contents::File(text.clone());
        }
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        let inside = self.files.keys().filter_map(|file| file.strip_prefix(&prefix));
        let names: BTreeSet<&str> = inside.filter_map(|rest| rest.split('/').next()).collect();
        if names.is_empty() {
            return Contents::Missing;
        }
        Contents::Folder(names.into_iter().map(Into::into).collect())
    }
}
