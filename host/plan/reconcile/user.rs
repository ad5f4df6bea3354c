//! A person's edit to a copy of the plan that the run has since moved on from.

use std::path::Path;
use std::sync::Arc;

use super::super::{Mark, Plan, Story};
use crate::error::{Error, Result};
use crate::text::{one_line, shown_path};

impl Plan {
    /// The person made `edited` from `before`, in the file at `path`. All of that stands, and to it
    /// is added what this plan has gained since `before`. That may be their edit to another copy.
    pub fn with_users_edit(&self, path: &Path, before: &Plan, edited: &Plan) -> Result<Plan> {
        // The next plan in the same file may repeat a story such as "Write the tests".
        if [self, before]
            .iter()
            .all(|plan| plan.has_little_of(edited) && edited.has_little_of(plan))
        {
            return Ok(edited.clone());
        }
        let plan = self.merged_with(path, before, edited)?;
        let is_replaced = |story: &&Arc<Story>| {
            before.story(&story.id).is_none()
                && before.counterpart(story).is_none()
                && edited.story(&story.id).is_some()
                && plan.counterpart(story).is_none()
        };
        match self.stories.iter().find(is_replaced).map(|story| &**story) {
            None => Ok(plan),
            Some(Story { id, title, .. }) => Err(Error::new(format!(
                "your new story needs another id than {id}, which the run has for \"{}\"",
                one_line(title, 100)
            ))),
        }
    }

    fn merged_with(&self, path: &Path, before: &Plan, edited: &Plan) -> Result<Plan> {
        let unmarked = self.with_marks_of(before);
        let [base, ours, theirs] = [before, &unmarked, edited].map(|plan| plan.file(path));
        if edited.reconcile_file(path, Some(base), Some(ours), "").undone.is_empty() {
            return Ok(self.with_edit(path, before, edited));
        }
        let merged = diffy::merge_bytes(base, ours, theirs).ok();
        if let Some(merged) = merged.and_then(|bytes| self.with_file(path, bytes).ok()) {
            return Ok(self.with_edit(path, &unmarked, &merged));
        }
        // Where both edits change one story, the later stands.
        let is_undone = |story: &&Arc<Story>| edited.has_as_is(story) && !self.has_as_is(story);
        match before.stories.iter().find(is_undone) {
            None => Ok(self.with_edit(path, before, edited)),
            Some(story) => Err(Error::new(format!(
                "your edits to {} in the checkout and on the run's branch conflict, near {}",
                shown_path(path),
                story.id
            ))
            .hint("make both edits in both places")),
        }
    }

    /// Whether it has fewer than half of the stories of `other`.
    fn has_little_of(&self, other: &Plan) -> bool {
        let shared = other.stories.iter().filter(|story| self.counterpart(story).is_some());
        shared.count() * 2 < other.stories.len()
    }

    fn with_marks_of(&self, other: &Plan) -> Plan {
        let mut plan = self.clone();
        for story in self.stories.iter().filter(|story| story.mark != Mark::Cancelled) {
            let is_done = other.counterpart(story).is_some_and(|known| known.mark == Mark::Done);
            // A mark that cannot be set is merged as text.
            let _ = plan.set_done(&story.id, is_done);
        }
        plan
    }

    /// Whether `story` is here, asking for the same work and verified in the same way.
    fn has_as_is(&self, story: &Story) -> bool {
        let known = self.counterpart(story);
        known.is_some_and(|known| known.asks_the_same(story) && known.is_verified_like(story))
    }

    /// `edited`, with the marks, notes and agents' new stories that this plan has gained since
    /// `before`. A done story that now asks for something else is open.
    fn with_edit(&self, path: &Path, before: &Plan, edited: &Plan) -> Plan {
        let [shown, ours] = [before, self].map(|plan| Some(plan.file(path)));
        let mut plan = edited.reconcile_file(path, shown, ours, "").plan;
        for story in &self.stories {
            let known = before.counterpart(story);
            let was = known.map_or(Mark::Open, |known| known.mark);
            let now = match known {
                _ if story.mark == was => continue,
                Some(known) if story.mark == Mark::Done => {
                    edited.unedited(known, before).and_then(|same| plan.counterpart(same))
                }
                _ => plan.counterpart(story),
            };
            let now = now.filter(|now| story.mark != Mark::Done || now.asks_the_same(story));
            if let Some(id) = now.filter(|now| now.mark == was).map(|now| now.id.clone()) {
                // It fails only for a story that the person has cancelled, which stands.
                let _ = plan.set_done(&id, story.mark == Mark::Done);
            }
        }
        // A merge of the branch may have put the old mark on the new text.
        for now in edited.stories.iter().filter(|now| now.mark == Mark::Done) {
            let was = before.counterpart(now).or(before.story(&now.id));
            let done = self.stories.iter().filter(|story| story.mark == Mark::Done);
            let mut known = before.stories.iter().chain(done);
            if was.is_some_and(|was| was.mark == Mark::Done)
                && !known.any(|known| known.asks_the_same(now))
                && let Some(id) = plan.counterpart(now).map(|now| now.id.clone())
            {
                let _ = plan.set_done(&id, false);
            }
        }
        plan
    }

    /// `story` of the plan `before`, if it is here unchanged and no new twin could be taken for it.
    fn unedited(&self, story: &Story, before: &Plan) -> Option<&Story> {
        let is_twin =
            |other: &&Arc<Story>| other.asks_the_same(story) && other.extra == story.extra;
        let twins: Vec<&Arc<Story>> = self.stories.iter().filter(is_twin).collect();
        if twins.len() != before.stories.iter().filter(is_twin).count() {
            return None;
        }
        twins.iter().find(|twin| twins.len() == 1 || twin.id == story.id).map(|twin| &***twin)
    }

    /// A story from another version of the plan. An id alone may have passed to another story.
    pub fn counterpart(&self, story: &Story) -> Option<&Story> {
        let same_id = self.story(&story.id).filter(|known| known.title == story.title);
        let mut same_title = self.stories.iter().filter(|known| known.title == story.title);
        same_id.or_else(|| {
            same_title.next().filter(|_| same_title.next().is_none()).map(|only| &**only)
        })
    }
}
