//! Which of an agent's edits to the plan are kept. The agent's file is only ever read: what is kept
//! of it is spliced into the file that it was shown.

mod external;
mod merge;
mod user;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::Value;

use super::document::{Document, Entry, Format, Splice};
use super::{Mark, Plan, Story, checklist, json, matching};
use crate::input::parse_json;
use crate::text::some_of;

const REMARKS: &str = "changed the plan's layout or remarks";

pub struct Reconciled {
    pub plan: Plan,
    /// The agent marked its own story done. In `plan` it is not.
    pub claimed: bool,
    /// The ids of the stories that it added, which are open.
    pub added: Vec<String>,
    /// Its edits that were undone, such as "deleted US-004".
    pub undone: Vec<String>,
    /// The open tasks and steps among those edits, by their words.
    pub dropped: Vec<String>,
}

/// A story that the agent added, and the text that adds it.
struct Addition<'a> {
    story: &'a Story,
    splice: Splice<'static>,
}

impl Plan {
    /// As `reconcile`, for the plan's file at `path`, which the agent was `shown` with these bytes.
    pub fn reconcile_file(
        &self,
        path: &Path,
        shown: Option<&[u8]>,
        edited: Option<&[u8]>,
        own: &str,
    ) -> Reconciled {
        let earlier = shown.filter(|&shown| self.files.get(path).is_none_or(|now| **now != shown));
        let earlier = earlier.and_then(|shown| self.with_file(path, shown.to_vec()).ok());
        let shown = earlier.as_ref().unwrap_or(self);
        let mut reconciled = match self.external {
            Some(_) => self.reconcile_external(path, shown, edited, own),
            None => self.reconcile(shown, edited, own),
        };
        // Text beside a claim or a kept edit must not vanish unsaid.
        let mut ticked = shown.clone();
        let _ = ticked.set_done(own, true);
        let known = [shown, &ticked, &reconciled.plan].map(|plan| plan.file(path));
        if reconciled.undone.is_empty() && has_other_words(edited.unwrap_or_default(), &known) {
            reconciled.undone.push(REMARKS.to_owned());
        }
        reconciled
    }

    fn unchanged(&self, claimed: bool, undone: Option<&str>) -> Reconciled {
        let undone = undone.map(str::to_owned).into_iter().collect();
        Reconciled { plan: self.clone(), claimed, added: Vec::new(), undone, dropped: Vec::new() }
    }

    /// The plan after an agent that was working on `own` left `edited`, or no file. Its notes are
    /// kept, and so are the stories that it added if the plan stays valid.
    /// It was `shown` a plan that has since become `self`.
    pub(super) fn reconcile(&self, shown: &Plan, edited: Option<&[u8]>, own: &str) -> Reconciled {
        let Some(edited) = edited else { return self.unchanged(false, Some("deleted the plan")) };
        if edited == shown.bytes() {
            return self.unchanged(false, None);
        }
        let mut ticked = shown.clone();
        if ticked.set_done(own, true).is_ok() && edited == ticked.bytes() {
            return self.unchanged(true, None);
        }
        match Document::read(edited.to_vec(), &shown.document.path) {
            Ok((edited, _)) if edited.format == self.document.format => {
                self.merge(shown, &edited, own)
            }
            _ => self.unchanged(false, Some("left the plan unreadable or empty")),
        }
    }

    fn merge(&self, shown: &Plan, edited: &Document, own: &str) -> Reconciled {
        let origins = matching::origins(&shown.document.entries, &edited.entries);
        let mut undone = forbidden_edits(shown, edited, &origins, own);
        let mut claimed = false;
        let mut notes = Vec::new();
        let mut additions = Vec::new();
        let mut refused = Vec::new();
        let mut anchor = self.stories.len() - 1;
        let titles: HashSet<&str> = self.stories.iter().map(|story| &*story.title).collect();
        let mut new_ids = HashSet::new();
        for (entry, origin) in edited.entries.iter().zip(&origins) {
            let story = &*entry.story;
            if let Some(before) = origin.map(|at| &shown.stories[at]) {
                claimed |= is_claim(before, story, own);
                let Some(&position) = self.document.positions.get(&before.id) else { continue };
                anchor = position;
                notes.extend(self.new_notes(position, before, edited, entry));
                continue;
            }
            let is_new = match &entry.written_id {
                Some(id) => self.story(id).is_none() && new_ids.insert(id),
                None => !titles.contains(&*story.title) && new_ids.insert(&story.title),
            };
            match self.addition(anchor, edited, entry).filter(|_| is_new) {
                Some(splice) => additions.push(Addition { story, splice }),
                None => refused.push(entry.written_id.as_ref().unwrap_or(&story.id)),
            }
        }
        let (plan, kept) = self.with_most_of(&notes, &additions);
        let lost = additions.iter().filter(|addition| !kept.contains(&&addition.story.id));
        refused.extend(lost.map(|addition| &addition.story.id));
        if !refused.is_empty() {
            undone.push(format!("added {}, which would make the plan invalid", some_of(&refused)));
        }
        let privileged = additions
            .iter()
            .map(|addition| addition.story)
            .filter(|story| story.mark != Mark::Open || story.has_privileged_fields());
        let privileged: Vec<&str> = privileged.map(|story| &*story.id).collect();
        if !privileged.is_empty() {
            undone
                .push(format!("set the marker or the checks of the new {}", some_of(&privileged)));
        }
        if undone.is_empty() && !claimed && plan.bytes() == self.bytes() {
            undone.push(REMARKS.to_owned());
        }
        let added = plan.stories.iter().filter(|story| self.story(&story.id).is_none());
        let added = added.map(|story| story.id.clone()).collect();
        let dropped = match edited.format {
            Format::Checklist => added_steps(shown, edited, &origins, &edited.text),
            _ => Vec::new(),
        };
        Reconciled { added, plan, claimed, undone, dropped }
    }

    fn new_notes(
        &self,
        position: usize,
        before: &Story,
        edited: &Document,
        entry: &Entry,
    ) -> Option<Splice<'static>> {
        let now = &self.stories[position].notes;
        let written = &entry.story.notes;
        let span = entry.notes.clone().filter(|_| *written != before.notes && written != now)?;
        let value = if *now == before.notes {
            parse_json(&edited.text[span], "").ok()?
        } else {
            // Another agent has written there meanwhile.
            let own_part = written.strip_prefix(&before.notes).unwrap_or(written).trim();
            Value::from(format!("{now}\n{own_part}").trim())
        };
        Some(json::set_notes(&self.document.text, &self.document.entries[position], &value))
    }

    fn addition(&self, anchor: usize, edited: &Document, entry: &Entry) -> Option<Splice<'static>> {
        let text = &self.document.text;
        let anchor = &self.document.entries[anchor];
        let span = entry.span.clone();
        match edited.format {
            Format::Json => json::add_story(text, anchor, &edited.text[span]),
            Format::Checklist => Some(checklist::add_story(text, anchor, &edited.text, span)),
            Format::External => None,
        }
    }

    /// The plan with `notes` and as many of `additions` as leave it valid, and the ids of those.
    fn with_most_of<'a>(
        &self,
        notes: &[Splice],
        additions: &'a [Addition],
    ) -> (Plan, Vec<&'a String>) {
        // Each try parses the whole plan.
        const MAX_TRIES: usize = 32;
        let ids = |kept: Vec<&'a Addition>| kept.iter().map(|kept| &kept.story.id).collect();
        let all: Vec<&Addition> = additions.iter().collect();
        if let Some(plan) = self.with(notes, &all) {
            return (plan, ids(all));
        }
        let mut plan = self.with(notes, &[]).unwrap_or_else(|| self.clone());
        let mut kept = Vec::new();
        for addition in all.into_iter().take(MAX_TRIES) {
            kept.push(addition);
            match self.with(notes, &kept) {
                Some(valid) => plan = valid,
                None => _ = kept.pop(),
            }
        }
        (plan, ids(kept))
    }

    /// Reads the result back, so that no text of an agent's can change what the rest means.
    fn with(&self, notes: &[Splice], additions: &[&Addition]) -> Option<Plan> {
        if notes.is_empty() && additions.is_empty() {
            return Some(self.clone());
        }
        let new = notes.iter().chain(additions.iter().map(|addition| &addition.splice));
        let new =
            new.map(|splice| Splice { span: splice.span.clone(), text: (&*splice.text).into() });
        let bytes = self.document.spliced(self.changed_marks().chain(new).collect());
        let mut plan = Plan::parse(bytes, &self.document.path).ok()?;
        let is_unchanged = |old: &Story| {
            plan.story(&old.id).is_some_and(|new| {
                new.mark == old.mark && asks_the_same(old, new, self.document.format)
            })
        };
        let added = plan.stories.iter().filter(|story| self.story(&story.id).is_none());
        let added: Vec<_> = added.cloned().collect();
        let is_valid = plan.document.head == self.document.head
            && self.stories.iter().all(|old| is_unchanged(old))
            && added.len() == additions.len()
            && added.iter().all(|story| !story.has_privileged_fields());
        let mut closed = added.iter().filter(|story| story.mark != Mark::Open);
        (is_valid && closed.all(|story| plan.set_done(&story.id, false).is_ok())).then_some(plan)
    }
}

/// The open checkboxes that `text`, the file of `edited`, adds to the stories that were `shown`.
fn added_steps(
    shown: &Plan,
    edited: &Document,
    origins: &[Option<usize>],
    text: &str,
) -> Vec<String> {
    // Each is looked for in the whole file.
    const MAX_TRIED: usize = 100;
    let pairs = edited.entries.iter().zip(origins);
    let pairs = pairs.filter_map(|(entry, &at)| Some((&shown.stories[at?], &entry.story)));
    let longer = pairs.filter(|(old, new)| new.criteria.len() > old.criteria.len());
    let steps =
        longer.flat_map(|(old, new)| new.criteria.iter().filter(|it| !old.criteria.contains(it)));
    let is_open =
        |step: &&str| text.lines().any(|line| line.contains("[ ]") && line.contains(step));
    let steps = steps.take(MAX_TRIED).filter_map(|step| step.lines().next());
    steps.filter(is_open).map(str::to_owned).collect()
}

/// Whether `text` has some word more often than each of the `others`. Layout is no word.
fn has_other_words(text: &[u8], others: &[&[u8]]) -> bool {
    let count = |text: &[u8]| {
        let mut counts: HashMap<Vec<u8>, usize> = HashMap::new();
        let words = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        for word in words.filter(|word| !word.is_empty()) {
            *counts.entry(word.to_ascii_lowercase()).or_default() += 1;
        }
        counts
    };
    let others: Vec<_> = others.iter().map(|other| count(other)).collect();
    count(text).iter().any(|(word, count)| others.iter().all(|other| other.get(word) < Some(count)))
}

fn is_claim(before: &Story, after: &Story, own: &str) -> bool {
    before.id == own && before.mark != Mark::Done && after.mark == Mark::Done
}

/// Whether two versions of a story differ in nothing but their marks and notes.
fn asks_the_same(old: &Story, new: &Story, format: Format) -> bool {
    // The order that a format implies moves on as stories are done.
    let depends_on = if format == Format::External { &new.depends_on } else { &old.depends_on };
    same_fields(&old.extra, &new.extra)
        && *new
            == Story {
                mark: new.mark,
                notes: new.notes.clone(),
                extra: new.extra.clone(),
                depends_on: depends_on.clone(),
                follows: new.follows.clone(),
                ..old.clone()
            }
}

fn same_fields(old: &[(String, String)], new: &[(String, String)]) -> bool {
    old == new || old.iter().collect::<HashSet<_>>() == new.iter().collect()
}

fn forbidden_edits(
    shown: &Plan,
    edited: &Document,
    origins: &[Option<usize>],
    own: &str,
) -> Vec<String> {
    let mut versions: Vec<Option<&Entry>> = vec![None; shown.stories.len()];
    for (entry, at) in
        edited.entries.iter().zip(origins).filter_map(|(entry, at)| Some((entry, (*at)?)))
    {
        versions[at] = Some(entry);
    }
    let [mut deleted, mut ticked, mut reopened, mut changed] = [const { Vec::new() }; 4];
    for (old, version) in shown.stories.iter().zip(versions) {
        let Some(Entry { story: new, notes, .. }) = version else {
            deleted.push(&old.id);
            continue;
        };
        match new.mark {
            mark if mark == old.mark => {}
            Mark::Done if old.id == own => {}
            Mark::Done => ticked.push(&old.id),
            _ => reopened.push(&old.id),
        }
        if !asks_the_same(old, new, edited.format) || notes.is_none() && !old.notes.is_empty() {
            changed.push(&old.id);
        }
    }
    let lists = [
        ("deleted", deleted),
        ("ticked", ticked),
        ("reopened or cancelled", reopened),
        ("changed", changed),
    ];
    let lists = lists.iter().filter(|(_, ids)| !ids.is_empty());
    let mut undone: Vec<String> =
        lists.map(|(did, ids)| format!("{did} {}", some_of(ids))).collect();
    if !origins.iter().flatten().is_sorted() {
        undone.push("reordered the stories".to_owned());
    }
    let old = &shown.document.head;
    let new = &edited.head;
    if old.branch != new.branch {
        undone.push("changed the plan's branch".to_owned());
    }
    if (&old.project, &old.description, &old.notes) != (&new.project, &new.description, &new.notes)
        || !same_fields(&old.extra, &new.extra)
    {
        undone.push("changed the plan's own fields".to_owned());
    }
    undone
}
