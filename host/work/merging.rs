//! Making a branch work with what its base has gained, once git has merged their files.

use serde_json::json;

use super::{Briefing, Goal, Work};
use crate::core::{Backlog, WorkPolicy};
use crate::error::Result;
use crate::paths::Files;
use crate::prompts;
use crate::record::{Item, Listed, Role, Status, TASK, Verdict};
use crate::text::{all_of, shell_word};

pub struct Merging {
    pub branch: String,
    pub base: String,
    /// From the top of the checkout.
    pub conflicts: Vec<String>,
    /// The own checks of the stories that are done, which the merge must not break.
    pub story_checks: Vec<String>,
    /// The branch's newest verdicts, which say what is known to fail without the merge.
    pub baseline: Vec<Verdict>,
    pub status: Status,
}

impl Merging {
    pub fn item(&self) -> Item {
        Item { id: TASK.into(), title: format!("Merge {} with {}", self.branch, self.base) }
    }

    /// A command that fails while a file that conflicted has markers.
    fn marker_check(&self) -> Option<String> {
        let paths = self.conflicts.iter().map(|path| shell_word(&format!(":(top,literal){path}")));
        let paths = paths.collect::<Vec<_>>().join(" ");
        (!paths.is_empty()).then(|| format!("! git grep -nE '^(<{{7,}}|>{{7,}}) ' -- {paths}"))
    }
}

impl Work for Merging {
    fn policy(&self) -> WorkPolicy {
        WorkPolicy {
            role: Role::Worker,
            commits: false,
            commit_per_item: false,
            resumes_session: false,
        }
    }

    fn backlog(&self) -> Backlog {
        let Item { id, title } = self.item();
        let next = (self.status == Status::Open).then(|| self.item());
        let items = vec![Listed { id, title, state: self.status }];
        let mut backlog = Backlog::in_sequence(items, next, self.status == Status::Done);
        // The right answer to a conflict may be the side that git left in place.
        backlog.open.iter_mut().for_each(|open| open.may_be_unchanged = true);
        backlog
    }

    fn default_iterations(&self) -> Option<u32> {
        Some(10)
    }

    fn prompt(&self, _: &str, briefing: &Briefing) -> Result<String> {
        let Self { branch, base, conflicts, .. } = self;
        let context =
            json!({"branch": branch, "base": base, "conflicts": conflicts, "briefing": briefing});
        prompts::render(prompts::CATCH_UP, context)
    }

    fn baseline(&self) -> Option<&[Verdict]> {
        Some(&self.baseline)
    }

    fn files(&self) -> Files {
        Files::new()
    }

    fn mark(&mut self, _: &str, status: Status, _: &str) -> Result<()> {
        self.status = status;
        Ok(())
    }

    fn goal(&self, _: &str) -> Goal {
        Goal {
            task: format!("{}, and keep what both sides meant.", self.item().title),
            check: all_of(self.marker_check().iter().chain(&self.story_checks)),
            kind: Some("chore".into()),
            ..Goal::default()
        }
    }
}
