//! What an agent may not do to the plan while it resolves a merge.

use super::super::{Mark, Plan, Story};

impl Plan {
    /// The first thing in this merged plan that comes from neither side, or that it has dropped.
    /// `fork` is the plan that both sides began with.
    pub fn fault_in_merge(
        &self,
        ours: &Plan,
        theirs: Option<&Plan>,
        fork: Option<&Plan>,
    ) -> Option<String> {
        for story in &self.stories {
            let versions =
                || theirs.into_iter().chain([ours]).filter_map(|side| side.counterpart(story));
            if story.mark != Mark::Open && versions().all(|known| known.mark != story.mark) {
                return Some(format!("marks {}, which neither side does", story.id));
            }
            let is_known = versions().next().is_some();
            if is_known && !versions().any(|known| known.is_verified_like(story)) {
                return Some(format!("changes how {} is verified", story.id));
            }
        }
        let theirs = theirs.filter(|theirs| !ours.is_replaced_by(theirs));
        for (side, other) in [(Some(ours), theirs), (theirs, Some(ours))] {
            let was_removed = |story: &Story| {
                fork.is_some_and(|fork| fork.has(story))
                    && other.is_some_and(|other| !other.has(story))
            };
            let mut stories = side.into_iter().flat_map(|side| &side.stories);
            if let Some(story) = stories
                .find(|story| story.mark == Mark::Open && !self.has(story) && !was_removed(story))
            {
                return Some(format!("drops the open story {}", story.id));
            }
        }
        None
    }

    /// Whether `other` is another plan in the same file, and no version of this one.
    pub fn is_replaced_by(&self, other: &Plan) -> bool {
        let branches = self.branch.as_ref().zip(other.branch.as_ref());
        branches.is_some_and(|(one, other)| one != other)
            || !other.stories.iter().any(|story| self.has(story))
    }

    fn has(&self, story: &Story) -> bool {
        self.stories.iter().any(|known| known.title == story.title)
    }
}
