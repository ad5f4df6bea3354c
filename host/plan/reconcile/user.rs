//! A person's edit to a copy of the plan that the run has since moved on from.

use super::super::{Mark, Plan, Story};
use std::path::Path;

impl Plan {
    /// The person made `edited` from `before`, in the file at `path`. All of that stands, and to it
    /// is added what this plan has gained since `before`: marks, notes and agents' new stories.
    pub fn with_users_edit(&self, path: &Path, before: &Plan, edited: &Plan) -> Plan {
        let [shown, ours] = [before, self].map(|plan| plan.files.get(path).map(|bytes| &bytes[..]));
        let mut plan = edited.reconcile_file(path, shown, ours, "").plan;
        for story in &self.stories {
            let was = before.counterpart(story).map_or(Mark::Open, |known| known.mark);
            let unchanged = plan.counterpart(story).filter(|now| now.mark == was);
            if let Some(id) = unchanged.filter(|_| story.mark != was).map(|now| now.id.clone()) {
                // It fails only for a story that the person has cancelled, which stands.
                let _ = plan.set_done(&id, story.mark == Mark::Done);
            }
        }
        plan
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
