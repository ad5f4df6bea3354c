//! Calling a plan format: handing it the files that it needs, and checking what it answers.

use std::collections::HashSet;

use super::contract::plan_format::{Contents, Entry, Plan, Reading, Request, State};
use super::instance::{Instance, crash};
use super::loaded::{Plugin, blame};
use super::log::Log;
use crate::error::{Error, Result};
use crate::text::{one_line, without_middle};

const MAX_CALLS: usize = 32;
const MAX_ENTRIES: usize = 50_000;
const MAX_BYTES: usize = 32 << 20;

/// A plan, and all that its plugin saw of the project.
#[derive(Clone)]
pub struct ReadPlan {
    pub request: Request,
    pub plan: Plan,
}

impl Request {
    pub fn new(path: &str, contents: Contents) -> Self {
        let entries = vec![Entry { path: path.into(), contents }];
        Self { path: path.into(), entries, extras: Vec::new() }
    }

    pub fn set(&mut self, path: &str, contents: Contents) {
        self.entries.retain(|entry| entry.path != path);
        self.entries.push(Entry { path: path.into(), contents });
    }

    /// The path and text of each file.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().filter_map(|entry| match &entry.contents {
            Contents::File(text) => Some((&*entry.path, &**text)),
            _ => None,
        })
    }
}

impl Plugin {
    pub fn locations(&self) -> Result<Vec<String>> {
        self.call(|instance| instance.locations())
    }

    /// `None` if this is not the plugin's format. The inner error is what it finds wrong with the
    /// file, and the outer one is its own fault.
    pub fn read_plan(
        &self,
        mut request: Request,
        load: &mut dyn FnMut(&str) -> Contents,
    ) -> Result<Result<Option<ReadPlan>, String>> {
        let mut bytes = 0;
        for _ in 0..MAX_CALLS {
            let paths = match self.call(|instance| instance.read_plan(&request))? {
                Ok(Reading::Needs(paths)) => paths,
                Ok(Reading::Plan(plan)) => return self.checked(request, plan).map(Some).map(Ok),
                Ok(Reading::Unrecognized) => return Ok(Ok(None)),
                Err(why) => return Ok(Err(without_middle(&why, 4000))),
            };
            let mut known: HashSet<String> =
                request.entries.iter().map(|entry| entry.path.clone()).collect();
            for path in paths.into_iter().filter(|path| known.insert(path.clone())) {
                let contents = load(&path);
                if let Contents::File(text) = &contents {
                    bytes += text.len();
                }
                request.entries.push(Entry { path, contents });
                if bytes > MAX_BYTES || request.entries.len() > MAX_ENTRIES {
                    let limit = format!("{MAX_ENTRIES} files or {} MiB", MAX_BYTES >> 20);
                    return Ok(Err(format!(
                        "{} is larger than the limit of {limit}",
                        request.path
                    )));
                }
            }
        }
        Err(self.fault(&format!("still needed files after {MAX_CALLS} calls")))
    }

    /// The plan with one story marked. It is read back, so that a mark finishes or reopens no other.
    pub fn mark(&self, before: &ReadPlan, position: usize, done: bool) -> Result<ReadPlan> {
        let rewrites =
            self.call(|instance| instance.mark(&before.request, position as u32, done))?;
        let mut request = before.request.clone();
        for rewrite in rewrites.map_err(|why| Error::new(without_middle(&why, 4000)))? {
            if !before.plan.files.contains(&rewrite.path) {
                let path = one_line(&rewrite.path, 200);
                return Err(self.fault(&format!("rewrote {path}, which is no file of the plan")));
            }
            request.set(&rewrite.path, Contents::File(rewrite.text));
        }
        let mut expected = done_ids(&before.plan);
        expected[position].1 = done;
        match self.read_plan(request, &mut |_| Contents::Missing)? {
            Ok(Some(after))
                if done_ids(&after.plan) == expected && after.plan.files == before.plan.files =>
            {
                Ok(after)
            }
            _ => {
                let title = one_line(&before.plan.stories[position].title, 60);
                Err(self.fault(&format!("did not change just the story \"{title}\" to mark it")))
            }
        }
    }

    fn checked(&self, request: Request, plan: Plan) -> Result<ReadPlan> {
        let given: HashSet<&str> = request.texts().map(|(path, _)| path).collect();
        if let Some(path) = plan.files.iter().find(|path| !given.contains(path.as_str())) {
            let path = one_line(path, 200);
            return Err(self.fault(&format!("listed {path} among a plan's files, unread")));
        }
        if plan.stories.iter().any(|story| story.title.trim().is_empty()) {
            return Err(self.fault("gave a story with no title"));
        }
        Ok(ReadPlan { request, plan })
    }

    fn call<T>(&self, call: impl FnOnce(&mut dyn Instance) -> Result<T>) -> Result<T> {
        let answer = self.instance(Log::default()).and_then(|mut instance| call(&mut *instance));
        answer.map_err(|fault| blame(&self.manifest().name, fault))
    }

    fn fault(&self, what: &str) -> Error {
        blame(&self.manifest().name, crash(what, ""))
    }
}

/// Each story's id, and whether it is done.
fn done_ids(plan: &Plan) -> Vec<(&str, bool)> {
    plan.stories.iter().map(|story| (&*story.id, story.state == State::Done)).collect()
}
