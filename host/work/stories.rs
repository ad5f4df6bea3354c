//! The stories of a plan, and the progress log beside it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::{Briefing, Goal, InUse, Merged, Source, Work};
use crate::core::{Backlog, OpenItem, WorkPolicy};
use crate::error::{Error, Result};
use crate::git::Checkout;
use crate::paths::{Contents, Files, ProjectPaths};
use crate::plan::{Kind, Mark, Plan, Story, progress};
use crate::prompts;
use crate::record::{Item, Listed, Role, State, Status, TreeId};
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
    log: Vec<u8>,
    paths: ProjectPaths,
    /// The one story to do, if not all.
    only: Option<String>,
    /// Blocked or skipped, which the plan has no mark for.
    set_aside: HashMap<String, Status>,
}

impl Stories {
    pub fn open(
        paths: &ProjectPaths,
        plan: &Path,
        only: Option<String>,
        source: Source,
    ) -> Result<Self> {
        let (plan_key, log_key) =
            (paths.key(plan), paths.key(plan.with_file_name(progress::FILE_NAME)));
        let read = |path: &Path| Ok(source(&paths.key(path))?.map(Arc::new));
        let plan = Plan::open(&paths.root(), &paths.top.join(&plan_key), &read)?;
        Ok(Self {
            keys: plan.files().keys().map(|path| (path.clone(), paths.key(path))).collect(),
            plan,
            log: source(&log_key)?.unwrap_or_else(progress::header),
            plan_key,
            log_key,
            paths: paths.clone(),
            only,
            set_aside: HashMap::new(),
        })
    }

    /// What `tree` has at `plan`, if that is a plan.
    pub fn in_tree(git: &Checkout, plan: &Path, tree: &TreeId) -> Option<Self> {
        // For a file that the tree lacks, the one on the disk must not be read.
        let read = |key: &Path| Ok(git.file(tree, key)?.or(Some(Vec::new())));
        Self::open(&git.paths(), plan, None, &read).ok()
    }

    /// A run that began before a format's plugin existed read its file as a plain checklist. It
    /// goes on that way, since its journal has those ids.
    pub fn keep_ids_of(&mut self, earlier: &State) {
        let has_all =
            |plan: &Plan| earlier.listed.iter().all(|listed| plan.story(&listed.id).is_some());
        if !has_all(&self.plan)
            && let Some(path) = self.plan_file(&self.plan_key)
            && let Ok(plain) = Plan::parse(self.plan.files()[&path].to_vec(), &path)
            && has_all(&plain)
        {
            self.keys.retain(|known, _| *known == path);
            self.plan = plain;
        }
    }

    /// Fails if the one story that was asked for cannot be taken.
    pub fn ensure_ready(&self) -> Result<()> {
        let Some(id) = &self.only else { return Ok(()) };
        let story = self.story(id)?;
        let waits_for: Vec<&String> = self.unmet(story).into_iter().collect();
        if story.mark != Mark::Open || waits_for.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("{id} depends on {}, not yet done", some_of(&waits_for)))
            .hint("run those first, or leave out --story"))
    }

    pub fn story(&self, id: &str) -> Result<&Story> {
        self.plan.story(id).ok_or_else(|| {
            let known = self.plan.stories.iter().map(|story| story.id.as_str());
            let plan = self.paths.name(&self.plan_key);
            Error::new(format!("{plan} has no story `{id}`")).suggest(id, known)
        })
    }

    /// The open stories that it waits for. In place of a skipped one that only comes before it,
    /// it waits for what that one follows.
    fn unmet<'a>(&'a self, story: &'a Story) -> BTreeSet<&'a String> {
        let open = |id: &str| self.plan.story(id).filter(|known| known.mark == Mark::Open);
        let mut unmet: BTreeSet<&String> =
            story.depends_on.iter().filter(|id| open(id).is_some()).collect();
        let mut seen = BTreeSet::new();
        let mut earlier: Vec<&String> = story.follows.iter().collect();
        while let Some(id) = earlier.pop() {
            if self.set_aside.get(id) != Some(&Status::Skipped) {
                unmet.insert(id);
            } else if seen.insert(id) {
                earlier.extend(open(id).into_iter().flat_map(|skipped| &skipped.follows));
            }
        }
        story.follows.iter().filter(|id| seen.contains(id)).for_each(|id| _ = unmet.remove(id));
        unmet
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

    /// The open stories just before and after `id`, so that its agent leaves their work to them.
    fn nearby(&self, id: &str) -> Vec<String> {
        const ON_EACH_SIDE: usize = 5;
        let open = || self.plan.by_priority().filter(|story| story.mark == Mark::Open);
        let position = open().position(|story| story.id == id).unwrap_or(0);
        let around =
            open().take(position + ON_EACH_SIDE + 1).skip(position.saturating_sub(ON_EACH_SIDE));
        let line =
            |story: &Story| format!("{}: {}", one_line(&story.id, 40), one_line(&story.title, 100));
        around.filter(|story| story.id != id).map(line).collect()
    }

    fn open_item(&self, story: &Story, rank: usize) -> OpenItem {
        let only_verifies =
            || story.given_kind().or_else(|| story.guessed_kind()) == Some(Kind::Check);
        OpenItem {
            item: Item { id: story.id.clone(), title: story.title.clone() },
            rank,
            waits_for: self.unmet(story).into_iter().cloned().collect(),
            agent: story.run_with.clone(),
            may_be_unchanged: story.check.is_some() || only_verifies(),
            confirming_checks: story.check.iter().filter(|_| !only_verifies()).cloned().collect(),
            refusal: None,
        }
    }

    fn merge_plan(
        &mut self,
        item: &str,
        path: &Path,
        shown: &Contents,
        found: &Contents,
    ) -> Merged {
        let reconciled = self.plan.reconcile_file(path, shown.as_deref(), found.as_deref(), item);
        self.plan = reconciled.plan;
        Merged {
            ticked: reconciled.claimed,
            advanced: !reconciled.added.is_empty(),
            undone: reconciled.undone,
            dropped: reconciled.dropped.iter().map(|task| one_line(task, 200)).collect(),
        }
    }

    fn adopt_plan_format(&mut self, item: &str, key: &Path, found: &[u8]) -> Option<()> {
        let mut plan = self.parse(key, found)?;
        plan.set_done(item, self.plan.story(item)?.mark == Mark::Done).ok()?;
        let is_reformatted = plan.stories == self.plan.stories && plan.files() != self.plan.files();
        is_reformatted.then(|| self.plan = plan)
    }

    /// The newest entry is left out again, since it holds only once the commit is made.
    fn adopt_log_format(&mut self, written: &[u8], found: &[u8]) -> Option<()> {
        let entry = memchr::memmem::rfind(found, b"\n## ")?;
        let log = found[..entry].strip_suffix(b"\r").unwrap_or(&found[..entry]);
        let is_reformatted = written.starts_with(&self.log) && log.len() * 2 > self.log.len();
        (is_reformatted && log != self.log).then(|| self.log = log.to_vec())
    }
}

impl Work for Stories {
    fn policy(&self) -> WorkPolicy {
        WorkPolicy {
            role: Role::Worker,
            commits: true,
            commit_per_item: true,
            resumes_session: false,
        }
    }

    fn backlog(&self) -> Backlog {
        let listed = |story: &Arc<Story>| {
            let state = match story.mark {
                Mark::Done => Status::Done,
                Mark::Cancelled => Status::Skipped,
                Mark::Open => self.set_aside.get(&story.id).copied().unwrap_or(Status::Open),
            };
            Listed { id: story.id.clone(), title: story.title.clone(), state }
        };
        let open: Vec<&Story> =
            self.wanted().filter(|story| !self.set_aside.contains_key(&story.id)).collect();
        let ranks = open.chunk_by(|one, other| one.priority == other.priority).enumerate();
        let open = ranks.flat_map(|(rank, stories)| {
            stories.iter().map(move |story| self.open_item(story, rank))
        });
        let done = self.plan.stories.iter().filter(|story| story.mark == Mark::Done);
        let with_check = done.filter_map(|story| Some((story.id.clone(), story.check.clone()?)));
        Backlog {
            items: self.plan.stories.iter().map(listed).collect(),
            todos: Vec::new(),
            open: open.collect(),
            is_complete: self.wanted().next().is_none(),
            done_with_check: with_check.collect(),
        }
    }

    fn default_iterations(&self) -> Option<u32> {
        Some((self.wanted().count() as u32 * 3).max(10))
    }

    fn prompt(&self, item: &str, briefing: &Briefing) -> Result<String> {
        let Story { id, title, description, criteria, notes, extra, .. } = self.story(item)?;
        let instructions = briefing.instructions.as_deref().unwrap_or(prompts::STORY_INSTRUCTIONS);
        let about = self.plan.description.as_deref().map(|text| without_middle(text, ABOUT_BYTES));
        let description = if description == title { "" } else { description };
        let name = |path: &PathBuf| self.paths.name(&self.paths.key(path));
        let references: Vec<String> = self.plan.references().iter().map(name).collect();
        let context = json!({
            "instructions": instructions.trim(),
            "story": {
                "id": id, "title": title, "description": description, "criteria": criteria,
                "notes": notes, "extra": extra,
            },
            "about": about,
            "nearby": self.nearby(item),
            "notes": self.plan.notes(NOTES_BYTES),
            "references": references,
            "progress": progress::excerpt(&self.log, PROGRESS_BYTES),
            "progress_file": self.paths.name(&self.log_key),
            "plan_file": self.paths.name(&self.plan_key),
            "takes_notes": self.plan.takes_notes(),
            "briefing": briefing,
        });
        prompts::render(prompts::STORY, context)
    }

    fn files(&self) -> Files {
        let plan = self.keys.iter().map(|(path, key)| {
            (key.clone(), self.plan.files().get(path).map(|bytes| bytes.to_vec()))
        });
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
            self.log = progress::with_entry(&self.log, item, entry);
        }
        Ok(())
    }

    fn environment(&self, item: &str, _: &Path) -> Vec<(String, OsString)> {
        vec![("RALPH_STORY".into(), item.replace('\0', "").into())]
    }

    fn merge_edits(
        &mut self,
        item: &str,
        path: &Path,
        shown: &Contents,
        found: &Contents,
    ) -> Merged {
        if let Some(path) = self.plan_file(path) {
            return self.merge_plan(item, &path, shown, found);
        }
        let merged =
            progress::merge(&self.log, shown.as_deref().unwrap_or_default(), found.as_deref());
        self.log = merged.log;
        let undone = merged.restored.then(|| "removed earlier text".to_owned());
        Merged { undone: undone.into_iter().collect(), ..Merged::default() }
    }

    fn branch_named_in(&self, key: &Path, bytes: &[u8]) -> Option<String> {
        self.plan_file(key).and_then(|_| self.parse(key, bytes))?.branch
    }

    fn take_users_edit(
        &mut self,
        key: &Path,
        before: &Contents,
        after: &[u8],
        in_use: &[InUse],
    ) -> Result<()> {
        let Some(path) = self.plan_file(key) else {
            let before = before.clone().unwrap_or_else(progress::header);
            self.log = if before == self.log {
                after.to_vec()
            } else {
                progress::with_news(&self.log, &[&before[..], b"\n", &self.log].concat(), after)
            };
            return Ok(());
        };
        let edited = self.plan.with_file(&path, after.to_vec())?;
        let before = before.as_ref().and_then(|bytes| self.parse(key, bytes));
        let plan = self.plan.with_users_edit(&path, before.as_ref().unwrap_or(&edited), &edited)?;
        for InUse { id, is_prompted } in in_use {
            let Some(story) = self.plan.story(id) else { continue };
            let now = plan.counterpart(story).or(plan.story(id));
            let does = match now.filter(|now| now.id == *id && now.mark == story.mark) {
                None => "removes, moves or marks",
                Some(now) if *is_prompted && !now.asks_the_same(story) => "rewords",
                Some(_) => continue,
            };
            return Err(Error::new(format!(
                "it {does} {id}, which is being worked on, so it waits"
            )));
        }
        self.plan = plan;
        Ok(())
    }

    fn salvage(&mut self, item: &str, key: &Path, found: &[u8]) {
        if key == self.log_key {
            self.log = progress::with_news(&self.log, &self.log, found);
        } else if let Some(path) = self.plan_file(key) {
            self.plan = self.plan.reconcile_file(&path, None, Some(found), item).plan;
        }
    }

    fn goal(&self, item: &str) -> Goal {
        let Some(story) = self.plan.story(item) else { return Goal::default() };
        let description = if story.description == story.title { "" } else { &story.description };
        Goal {
            story: Some(story.id.clone()),
            task: format!("{}\n\n{description}", one_line(&story.title, 2000)).trim().to_owned(),
            criteria: story.criteria.clone(),
            check: story.check.clone(),
            kind: story.given_kind().map(|kind| kind.as_str().to_owned()),
            guessed_kind: story.guessed_kind(),
            allow_test_changes: story.allow_test_changes,
        }
    }

    fn files_when(&self, item: &str, status: Status, entry: &str) -> Result<Files> {
        let mut marked = self.clone();
        marked.mark(item, status, entry)?;
        Ok(marked.files())
    }

    fn adopt_format(&mut self, item: &str, path: &Path, written: &[u8], found: &[u8]) -> bool {
        if path == self.log_key {
            self.adopt_log_format(written, found).is_some()
        } else {
            self.adopt_plan_format(item, path, found).is_some()
        }
    }

    fn without_stray_marks(&self, path: &Path, left: &Contents, theirs: Contents) -> Contents {
        let parse = |contents: &Contents| self.parse(path, contents.as_deref()?);
        let (Some(left), Some(mut plan)) = (parse(left), parse(&theirs)) else { return theirs };
        for story in &left.stories {
            let stands = self.plan.story(&story.id).map_or(Mark::Open, |ours| ours.mark);
            let is_inherited = plan.story(&story.id).is_some_and(|known| known.mark == story.mark);
            if is_inherited && stands != story.mark {
                let _ = plan.set_done(&story.id, stands == Mark::Done);
            }
        }
        self.plan_file(path).and_then(|path| plan.files().get(&path).map(|bytes| bytes.to_vec()))
    }
}
