//! The commands that a person may want next for one story.

use super::wording;
use crate::git::Checkout;
use crate::journal::Store;
use crate::text::{one_line, shell_word};

#[derive(Default)]
pub struct Advice {
    /// The run that was asked for by number, since a command without it may mean another.
    run: Option<u32>,
    /// The run's own branch, on which a fix by hand must be made.
    branch: Option<String>,
}

impl Advice {
    pub fn new(git: &Checkout, run: Option<u32>) -> Self {
        // A run cannot move a branch that is checked out.
        let is_free = Store::of(git).holder().is_none();
        let is_elsewhere = git.branch().is_ok_and(|branch| branch != git.given_branch);
        Self { run, branch: git.given_branch.clone().filter(|_| is_free && is_elsewhere) }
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
        let id = self.story(id);
        let switch = self.branch.iter().map(|branch| format!("git switch {}", shell_word(branch)));
        let first = switch.chain(saved.map(wording::recovery));
        let first: String =
            first.map(|command| format!("`{}`, ", one_line(&command, 400))).collect();
        [
            match saved {
                Some(_) => {
                    format!("`ralph story reopen {id} --with-work` has an agent go on from it")
                }
                None => format!("`ralph story reopen {id}` has an agent try again"),
            },
            format!("to fix it yourself: {first}edit, and then `ralph story done {id} --verify`"),
        ]
    }
}
