//! An agent's edits to a plan that a plugin reads.

use std::collections::HashSet;
use std::path::Path;

use super::{REMARKS, Reconciled, asks_the_same, forbidden_edits, has_other_words, is_claim};
use crate::plan::document::Format;
use crate::plan::{Kind, Mark, Plan, Story, matching};
use crate::text::some_of;

impl Plan {
    /// Only the plugin knows the layout, so an edit is kept whole or not at all. It is kept if it
    /// adds stories, removes no line and leaves the other stories as they are.
    pub(super) fn reconcile_external(
        &self,
        path: &Path,
        shown: &Plan,
        edited: Option<&[u8]>,
        own: &str,
    ) -> Reconciled {
        let Some(bytes) = edited else { return self.unchanged(false, Some("deleted the plan")) };
        if shown.file(path) == bytes {
            return self.unchanged(false, None);
        }
        let Ok(edited) = shown.with_file(path, bytes.to_vec()) else {
            return self.unchanged(false, Some("left the plan unreadable or empty"));
        };
        let origins = matching::origins(&shown.document.entries, &edited.document.entries);
        let mut undone = forbidden_edits(shown, &edited.document, &origins, own);
        let mut claimed = false;
        let mut added = Vec::new();
        let mut dropped = added_boxes(shown.file(path), bytes);
        for (story, origin) in edited.stories.iter().zip(origins) {
            match origin.map(|at| &shown.stories[at]) {
                Some(before) => claimed |= is_claim(before, story, own),
                None => {
                    added.push(story.id.clone());
                    let is_named = dropped.iter().any(|line| line.contains(&story.title));
                    dropped.extend(
                        (story.mark != Mark::Done && !is_named).then(|| story.title.clone()),
                    );
                }
            }
        }
        if added.is_empty() {
            if undone.is_empty() && !claimed {
                undone.push(REMARKS.to_owned());
            }
            return Reconciled { undone, dropped, ..self.unchanged(claimed, None) };
        }
        let mut ticked = shown.clone();
        let ticked = if ticked.set_done(own, true).is_ok() { &ticked } else { shown };
        if only_adds_lines(shown.file(path), ticked.file(path), bytes) {
            // The plan may have gained text since the agent was shown it.
            let keeps_all = |plan: &Plan| {
                !has_other_words(self.file(path), &[shown.file(path), plan.file(path)])
            };
            if let Some(plan) = self.with_own_marks(edited).filter(keeps_all) {
                return Reconciled { plan, added, ..self.unchanged(claimed, None) };
            }
            // A story that gets sub-tasks is no longer a story, but nobody has deleted it.
            undone.clear();
        }
        undone.push(format!("added {} in a way that cannot be kept", some_of(&added)));
        Reconciled { undone, dropped, ..self.unchanged(claimed, None) }
    }

    /// `edited` with the marks of `self`, if it has all these stories and only plain, open others.
    fn with_own_marks(&self, mut edited: Plan) -> Option<Plan> {
        for old in &self.stories {
            if edited.story(&old.id)?.mark != old.mark {
                edited.set_done(&old.id, old.mark == Mark::Done).ok()?;
            }
        }
        let added = edited.stories.iter().filter(|story| self.story(&story.id).is_none());
        let added: Vec<&Story> = added.map(|story| &**story).collect();
        let is_kept = |old: &Story| {
            edited.story(&old.id).is_some_and(|new| {
                old.mark == new.mark
                    && (asks_the_same(old, new, Format::External) || hands_on(old, new, &added))
            })
        };
        // A tracker's type for an issue becomes its kind, and these two exempt it from nothing.
        let is_plain = |new: &Story| {
            let kind = new.kind.filter(|kind| !matches!(kind, Kind::Feature | Kind::Fix));
            !Story { kind, ..new.clone() }.has_privileged_fields()
        };
        let is_valid = edited.document.head == self.document.head
            && self.stories.iter().all(|old| is_kept(old))
            && added.iter().all(|new| new.mark == Mark::Open && is_plain(new));
        is_valid.then_some(edited)
    }
}

/// The text of each open checkbox that `new` has gained, wherever it is.
fn added_boxes(old: &[u8], new: &[u8]) -> Vec<String> {
    const MAX_NAMED: usize = 100;
    let (old, new) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    let known: HashSet<&str> =
        old.lines().filter_map(|line| Some(line.split_once(']')?.1.trim())).collect();
    let open = new.lines().filter_map(|line| line.split_once("[ ]"));
    let open =
        open.filter(|(before, _)| !before.contains(char::is_alphabetic)).map(|(_, text)| text);
    let added = open.map(str::trim).filter(|text| !known.contains(text));
    added.take(MAX_NAMED).map(str::to_owned).collect()
}

/// A task's last sub-task answers for the task's own criteria. Whether `old` has only handed those
/// on to one that was added after it.
fn hands_on(old: &Story, new: &Story, added: &[&Story]) -> bool {
    let Some(moved) = old.criteria.strip_prefix(&new.criteria[..]) else { return false };
    let without = Story {
        criteria: new.criteria.clone(),
        kind: new.kind,
        kind_is_guessed: new.kind_is_guessed,
        ..old.clone()
    };
    old.given_kind() == new.given_kind()
        && added.iter().any(|story| story.criteria.ends_with(moved))
        && asks_the_same(&without, new, Format::External)
}

/// Whether `new` has the lines of `old`, apart from those that differ once the agent's own story is
/// `ticked`. A list in JSON may gain a comma, or its closing bracket may move to a later line.
fn only_adds_lines(old: &[u8], ticked: &[u8], new: &[u8]) -> bool {
    fn lines(text: &[u8]) -> Vec<&[u8]> {
        let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
        let lines = lines.map(|line| line.strip_suffix(b",").unwrap_or(line));
        let lines = lines.map(|line| line.strip_suffix(b"]").unwrap_or(line));
        lines.filter(|line| !line.trim_ascii().is_empty()).collect()
    }
    let old = lines(old);
    let ticked = lines(ticked);
    let may_differ = |at: usize| ticked.len() == old.len() && ticked[at] != old[at];
    let mut new = lines(new).into_iter();
    (0..old.len()).filter(|&at| !may_differ(at)).all(|at| new.any(|line| line == old[at]))
}
