//! The stories of a plan, and the progress log beside it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::{Absorbed, Briefing, Contents, Files, Goal, Item, Nature, Place, Source, Work, bytes};
use crate::error::{Error, Result};
use crate::journal::event::{Listed, Role, Status};
use crate::plan::{Mark, Plan, Story, progress};
use crate::prompts;
use crate::text::{one_line, some_of, without_middle};

/// How much of the progress log a prompt holds.
const PROGRESS_BYTES: usize = 8 * 1024;
const ABOUT_BYTES: usize = 1024;
/// How much of the text around the stories a prompt holds.
const NOTES_BYTES: usize = 16 * 1024;

#[derive(Clone)]
pub struct Stories {
    pub plan: Plan,
    pub plan_key: PathBuf,
    pub log_key: PathBuf,
    /// The key of each of the plan's files, as it was before any agent could make a link.
    keys: BTreeMap<PathBuf, PathBuf>,
    log: Arc<Vec<u8>>,
    place: Place,
    /// The one story to do, if not all.
    only: Option<String>,
    /// Blocked or skipped, which the plan has no mark for.
    set_aside: HashMap<String, Status>,
}

impl Stories {
    pub fn open(place: &Place, plan: &Path, only: Option<String>, source: Source) -> Result<Self> {
        let (plan_key, log_key) =
            (place.key(plan), place.key(plan.with_file_name(progress::FILE_NAME)));
        let read = |path: &Path| source(&place.key(path));
        let plan = Plan::open(&place.root(), &place.top.join(&plan_key), &read)?;
        Ok(Self {
            keys: plan.files().keys().map(|path| (path.clone(), place.key(path))).collect(),
            plan,
            log: source(&log_key)?.unwrap_or_else(|| progress::header().into()),
            plan_key,
            log_key,
            place: place.clone(),
            only,
            set_aside: HashMap::new(),
        })
    }

    /// Fails if the one story that was asked for cannot be taken.
    pub fn ensure_ready(&self) -> Result<()> {
        let Some(id) = &self.only else { return Ok(()) };
        let story = self.story(id)?;
        let waits_for: Vec<&String> = self.unmet(story).collect();
        if story.mark != Mark::Open || waits_for.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("{id} depends on {}, not yet done", some_of(&waits_for)))
            .hint("run those first, or leave out --story"))
    }

    pub fn story(&self, id: &str) -> Result<&Story> {
        self.plan.story(id).ok_or_else(|| {
            let known = self.plan.stories.iter().map(|story| story.id.as_str());
            let plan = self.place.name(&self.plan_key);
            Error::new(format!("{plan} has no story `{id}`")).suggest(id, known)
        })
    }

    fn unmet<'a>(&self, story: &'a Story) -> impl Iterator<Item = &'a String> {
        let is_open = |id: &&String| self.plan.story(id).is_some_and(|it| it.mark == Mark::Open);
        story.depends_on.iter().filter(is_open)
    }

    fn wanted(&self) -> impl Iterator<Item = &Story> {
        let is_wanted = |story: &&Story| self.only.as_ref().is_none_or(|id| *id == story.id);
        self.plan.by_priority().filter(|story| story.mark == Mark::Open).filter(is_wanted)
    }

    /// The plan's own name for the file at `key`, if that is one of its files.
    fn plan_file(&self, key: &Path) -> Option<PathBuf> {
        self.keys.iter().find(|(_, known)| *known == key).map(|(path, _)| path.clone())
    }

    fn parse(&self, key: &Path, contents: &[u8]) -> Option<Plan> {
        self.plan.with_file(&self.plan_file(key)?, contents.to_vec()).ok()
    }

    fn absorb_plan(
        &mut self,
        item: &str,
        path: &Path,
        shown: &Contents,
        found: &Contents,
    ) -> Absorbed {
        let reconciled = self.plan.reconcile_file(path, bytes(shown), bytes(found), item);
        self.plan = reconciled.plan;
        let added = !reconciled.added.is_empty();
        Absorbed {
            ticked: reconciled.claimed,
            advanced: added,
            relisted: added,
            undone: reconciled.undone,
        }
    }

    fn restyle_plan(&mut self, item: &str, key: &Path, found: &[u8]) -> Option<()> {
        let mut plan = self.parse(key, found)?;
        plan.set_done(item, self.plan.story(item)?.mark == Mark::Done).ok()?;
        let is_restyled = plan.stories == self.plan.stories && plan.files() != self.plan.files();
        is_restyled.then(|| self.plan = plan)
    }

    /// The newest entry is left out again, since it holds only once the commit is made.
    fn restyle_log(&mut self, written: &[u8], found: &[u8]) -> Option<()> {
        let entry = memchr::memmem::rfind(found, b"\n## ")?;
        let log = found[..entry].strip_suffix(b"\r").unwrap_or(&found[..entry]);
        let is_restyled = written.starts_with(&self.log) && log.len() * 2 > self.log.len();
        (is_restyled && log != *self.log).then(|| self.log = log.to_vec().into())
    }
}

impl Work for Stories {
    fn nature(&self) -> Nature {
        Nature { role: Role::Worker, commits: true, separate_items: true, converses: false }
    }

    fn items(&self) -> Vec<Listed> {
        let listed = |story: &Arc<Story>| {
            let state = match story.mark {
                Mark::Done => Status::Done,
                Mark::Cancelled => Status::Skipped,
                Mark::Open => self.set_aside.get(&story.id).copied().unwrap_or(Status::Open),
            };
            Listed { id: story.id.clone(), title: story.title.clone(), state }
        };
        self.plan.stories.iter().map(listed).collect()
    }

    fn next(&self, eligible: &dyn Fn(&str) -> bool) -> Option<Item> {
        let is_ready = |story: &&Story| {
            eligible(&story.id)
                && !self.set_aside.contains_key(&story.id)
                && self.unmet(story).next().is_none()
        };
        let story = self.wanted().find(is_ready)?;
        Some(Item { id: story.id.clone(), title: story.title.clone() })
    }

    fn is_complete(&self) -> bool {
        self.wanted().next().is_none()
    }

    fn default_iterations(&self) -> Option<u32> {
        Some((self.wanted().count() as u32 * 3).max(10))
    }

    fn prompt(&self, item: &str, briefing: &Briefing) -> Result<String> {
        let Story { id, title, description, criteria, notes, extra, .. } = self.story(item)?;
        let instructions = briefing.instructions.as_deref().unwrap_or(prompts::STORY_INSTRUCTIONS);
        let about = self.plan.description.as_deref().map(|it| without_middle(it, ABOUT_BYTES));
        let description = if description == title { "" } else { description };
        let name = |path: &PathBuf| self.place.name(&self.place.key(path));
        let references: Vec<String> = self.plan.references().iter().map(name).collect();
        let context = json!({
            "instructions": instructions.trim(),
            "story": {
                "id": id, "title": title, "description": description, "criteria": criteria,
                "notes": notes, "extra": extra,
            },
            "about": about,
            "notes": self.plan.notes(NOTES_BYTES),
            "references": references,
            "progress": progress::excerpt(&self.log, PROGRESS_BYTES),
            "progress_file": self.place.name(&self.log_key),
            "plan_file": self.place.name(&self.plan_key),
            "briefing": briefing,
        });
        prompts::render(prompts::STORY, context)
    }

    fn files(&self) -> Files {
        let plan =
            self.keys.iter().map(|(path, key)| (key.clone(), self.plan.files().get(path).cloned()));
        plan.chain([(self.log_key.clone(), Some(self.log.clone()))]).collect()
    }

    fn mark(&mut self, item: &str, status: Status, entry: &str) -> Result<()> {
        let was_open = self.story(item)?.mark == Mark::Open;
        self.set_aside.remove(item);
        match status {
            Status::Done | Status::Open => self.plan.set_done(item, status == Status::Done)?,
            Status::Blocked | Status::Skipped => _ = self.set_aside.insert(item.to_owned(), status),
        }
        // A recovery may mark a story a second time.
        if was_open && !entry.is_empty() {
            self.log = progress::with_entry(&self.log, item, entry).into();
        }
        Ok(())
    }

    fn environment(&self, item: &str, _: &Path) -> Vec<(&'static str, OsString)> {
        vec![("RALPH_STORY", item.replace('\0', "").into())]
    }

    fn absorb(&mut self, item: &str, path: &Path, shown: &Contents, found: &Contents) -> Absorbed {
        if let Some(path) = self.plan_file(path) {
            return self.absorb_plan(item, &path, shown, found);
        }
        let merged = progress::merge(&self.log, bytes(shown).unwrap_or_default(), bytes(found));
        self.log = merged.log.into();
        let undone = merged.restored.then(|| "removed earlier text".to_owned());
        Absorbed { undone: undone.into_iter().collect(), ..Absorbed::default() }
    }

    fn salvage(&mut self, path: &Path, found: &[u8]) {
        if path == self.log_key {
            self.log = progress::with_news(&self.log, &self.log, found).into();
        }
    }

    fn goal(&self, item: &str) -> Result<Goal, String> {
        let story = self.story(item).map_err(|error| error.message)?;
        let description = if story.description == story.title { "" } else { &story.description };
        Ok(Goal {
            story: Some(story.id.clone()),
            task: format!("{}\n\n{description}", one_line(&story.title, 2000)).trim().to_owned(),
            criteria: story.criteria.clone(),
            check: story.check.clone(),
            allow_test_changes: story.allow_test_changes,
        })
    }

    fn files_when_done(&self, item: &str, entry: &str) -> Result<Files> {
        let mut done = self.clone();
        done.mark(item, Status::Done, entry)?;
        Ok(done.files())
    }

    fn restyle(&mut self, item: &str, path: &Path, written: &[u8], found: &[u8]) -> bool {
        if path == self.log_key {
            self.restyle_log(written, found).is_some()
        } else {
            self.restyle_plan(item, path, found).is_some()
        }
    }

    fn disentangle(&self, path: &Path, left: &Contents, theirs: Contents) -> Contents {
        let parse = |contents| self.parse(path, bytes(contents)?);
        let (Some(left), Some(mut plan)) = (parse(left), parse(&theirs)) else { return theirs };
        for story in &left.stories {
            let stands = self.plan.story(&story.id).map_or(Mark::Open, |ours| ours.mark);
            let is_inherited = plan.story(&story.id).is_some_and(|it| it.mark == story.mark);
            if is_inherited && stands != story.mark {
                let _ = plan.set_done(&story.id, stands == Mark::Done);
            }
        }
        self.plan_file(path).and_then(|path| plan.files().get(&path).cloned())
    }
}
