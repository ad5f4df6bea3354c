//! An agent's edits to a plan that a plugin reads.

use std::path::Path;

use super::{Reconciled, asks_the_same, forbidden_edits, is_claim};
use crate::plan::document::Format;
use crate::plan::{Mark, Plan, Story, matching};
use crate::text::some_of;

impl Plan {
    /// Only the plugin knows the layout, so an edit is kept whole or not at all. It is kept if it
    /// adds stories and removes no line.
    pub(super) fn reconcile_external(
        &self,
        path: &Path,
        shown: &Plan,
        edited: Option<&[u8]>,
        own: &str,
    ) -> Reconciled {
        let Some(bytes) = edited else { return self.unchanged(false, Some("deleted the plan")) };
        let file = |plan: &Plan| plan.files.get(path).cloned().unwrap_or_default();
        if *file(shown) == bytes {
            return self.unchanged(false, None);
        }
        let Ok(edited) = shown.with_file(path, bytes.to_vec()) else {
            return self.unchanged(false, Some("left the plan unreadable or empty"));
        };
        let origins = matching::origins(&shown.document.entries, &edited.document.entries);
        let mut undone = forbidden_edits(shown, &edited.document, &origins, own);
        let mut claimed = false;
        let mut added = Vec::new();
        for (story, origin) in edited.stories.iter().zip(origins) {
            match origin.map(|at| &shown.stories[at]) {
                Some(before) => claimed |= is_claim(before, story, own),
                None => added.push(story.id.clone()),
            }
        }
        if added.is_empty() {
            if undone.is_empty() && !claimed {
                undone.push("changed the plan's layout or remarks".to_owned());
            }
            return Reconciled { undone, ..self.unchanged(claimed, None) };
        }
        let mut ticked = shown.clone();
        let only_adds = only_adds_lines(&file(shown), bytes)
            || ticked.set_done(own, true).is_ok() && only_adds_lines(&file(&ticked), bytes);
        match self.with_own_marks(edited).filter(|_| only_adds && undone.is_empty()) {
            Some(plan) => Reconciled { plan, claimed, added, undone },
            None => {
                undone.push(format!("added {} in a way that cannot be kept", some_of(&added)));
                Reconciled { undone, ..self.unchanged(claimed, None) }
            }
        }
    }

    /// `edited` with the marks of `self`, if it has all these stories and only plain, open others.
    fn with_own_marks(&self, mut edited: Plan) -> Option<Plan> {
        for old in &self.stories {
            if edited.story(&old.id)?.mark != old.mark {
                edited.set_done(&old.id, old.mark == Mark::Done).ok()?;
            }
        }
        let is_valid = |new: &Story| match self.story(&new.id) {
            Some(old) => old.mark == new.mark && asks_the_same(old, new, Format::External),
            None => new.mark == Mark::Open && !new.has_privileged_fields(),
        };
        edited.stories.iter().all(|story| is_valid(story)).then_some(edited)
    }
}

/// A comma may come to follow a line, as in a list in JSON.
fn only_adds_lines(old: &[u8], new: &[u8]) -> bool {
    fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
        lines.map(|line| line.strip_suffix(b",").unwrap_or(line)).filter(|line| !line.is_empty())
    }
    let mut new = lines(new);
    lines(old).all(|line| new.any(|other| other == line))
}
