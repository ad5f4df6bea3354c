//! The commands that a person may want next for one story.

use super::wording;
use crate::config::slug;
use crate::git::Checkout;
use crate::journal::Store;
use crate::text::{one_line, shell_word};

#[derive(Default)]
pub struct Advice {
    /// The run that was asked for by number, since a command without it may mean another.
    run: Option<u32>,
    /// The run's own branch, on which a fix by hand must be made.
    branch: Option<String>,
    /// The run's branch, if a fix in this checkout would be mixed with other work.
    occupied: Option<String>,
}

impl Advice {
    pub fn new(git: &Checkout, run: Option<u32>) -> Self {
        // A run cannot move a branch that is checked out.
        let store = Store::of(git);
        let is_free = store.holder().is_none();
        let state = store.newest_run().and_then(|run| run.state().ok()).unwrap_or_default();
        let has_work = !state.under_way_with_changes().is_empty();
        let in_use = state.info.filter(|info| !info.isolated && (has_work || !is_free));
        let is_elsewhere = git.branch().is_ok_and(|branch| branch != git.given_branch);
        let own_branch = git.given_branch.clone().filter(|_| is_elsewhere);
        // `git switch` would refuse those changes, or carry them into the story's commit.
        let has_changes =
            |_: &String| git.changed_and_new_files().is_ok_and(|paths| !paths.is_empty());
        let occupied = in_use.map(|info| info.head.branch.unwrap_or("HEAD".into()));
        let occupied = occupied.or(own_branch.clone().filter(has_changes));
        Self { run, branch: own_branch.filter(|_| is_free && occupied.is_none()), occupied }
    }

    fn story(&self, id: &str) -> String {
        let id = shell_word(&one_line(id, 200)).replace('`', "");
        self.run.map_or(id.clone(), |run| format!("{id} --run {run}"))
    }

    pub fn diff(&self, id: &str) -> String {
        format!("`ralph diff {}` shows the work", self.story(id))
    }

    pub fn when_done(&self, id: &str) -> String {
        let id = self.story(id);
        format!(
            "`ralph story redo {id} \"what is wrong\"` has it changed, and `ralph story revert {id}` \
            takes it out"
        )
    }

    /// `saved` is the ref that keeps its work.
    pub fn when_set_aside(&self, id: &str, saved: Option<&str>) -> [String; 2] {
        let fix = format!("fix-{}", slug(id));
        let id = self.story(id);
        let switch = self.branch.iter().map(|branch| format!("git switch {}", shell_word(branch)));
        let elsewhere = self.occupied.iter().flat_map(|branch| {
            let add = format!("git worktree add -b {fix} ../{fix} {}", shell_word(branch));
            [add, format!("cd ../{fix}")]
        });
        let first = switch.chain(elsewhere).chain(saved.map(wording::recovery));
        let last = match self.occupied {
            Some(_) => {
                format!("commit, and back here `ralph story done {id} --verify --from {fix}`")
            }
            None => format!("and then `ralph story done {id} --verify`"),
        };
        let first: String =
            first.map(|command| format!("`{}`, ", one_line(&command, 400))).collect();
        [
            match saved {
                Some(_) => {
                    format!("`ralph story reopen {id} --with-work` has an agent go on from it")
                }
                None => format!("`ralph story reopen {id}` has an agent try again"),
            },
            format!("to fix it yourself: {first}edit, {last}"),
        ]
    }
}
