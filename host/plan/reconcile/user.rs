//! A person's edit to a copy of the plan that the run has since moved on from.

use std::path::Path;
use std::sync::Arc;

use super::super::{Mark, Plan, Story};

impl Plan {
    /// The person made `edited` from `before`, in the file at `path`. All of that stands, and to it
    /// is added what this plan has gained since `before`: marks, notes and agents' new stories.
    /// A done story that now asks for something else is open.
    pub fn with_users_edit(&self, path: &Path, before: &Plan, edited: &Plan) -> Plan {
        let [shown, ours] = [before, self].map(|plan| plan.files.get(path).map(|bytes| &bytes[..]));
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
            let mut known = before.stories.iter().chain(&self.stories);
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
