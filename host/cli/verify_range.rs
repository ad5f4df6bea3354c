//! `ralph verify --range`: repeats the evidence for each story's commit.

use std::path::Path;

use crate::config::Overrides;
use crate::error::{Error, Exit, Result};
use crate::git::Checkout;
use crate::plan::Story;
use crate::record::{CommitId, Evidence, Verdict, word};
use crate::runner::{self, StoryCommit};
use crate::text::one_line;
use crate::ui::say;
use crate::work::{Goal, Stories, Work};

/// Without `stories`, or for one that the plan no longer has, a commit is held to its subject.
pub fn run(
    root: &Path,
    range: &str,
    stories: Option<&Stories>,
    flags: &Overrides,
    json: bool,
) -> Result<Exit> {
    let mut commits = Vec::new();
    let mut stated = Vec::new();
    let log = log(&Checkout::open(root)?, range)?;
    for record in log.split('\0') {
        let fields: Vec<&str> = record.lines().collect();
        let [commit, subject, id, ..] = fields[..] else { continue };
        if id.is_empty() {
            continue;
        }
        // Today's plan may be the next one, with the same ids.
        let is_same = |story: &&Story| {
            let title = subject.strip_prefix(&format!("feat: {id} - "));
            title.is_none_or(|title| title == one_line(&story.title, 200))
        };
        let planned = stories.and_then(|stories| {
            stories.story(id).ok().filter(is_same).map(|story| stories.goal(&story.id))
        });
        let goal = planned.unwrap_or(Goal {
            story: Some(id.into()),
            task: subject.into(),
            ..Goal::default()
        });
        commits.push(StoryCommit { commit: CommitId::new(commit), goal, baseline: None });
        let evidence =
            serde_json::from_value(fields.get(3).copied().into()).unwrap_or(Evidence::None);
        stated.push((format!("{commit:.7} {}", one_line(id, 100)), evidence));
    }
    if commits.is_empty() {
        let error = Error::new(format!("{range} holds no story's commit"));
        return Err(
            error.hint("a story's commit has the trailer Ralph-Story; try --range main..HEAD")
        );
    }
    let managed = stories.map(|stories| stories.files().into_keys().collect()).unwrap_or_default();
    let results =
        runner::verify_commits(root, flags, &commits, managed, super::running::frontend(json))?;

    let mut exit = Exit::Done;
    for ((name, stated), verdicts) in stated.into_iter().zip(results) {
        let found = Evidence::of(&verdicts);
        // No Oracle is asked here.
        let expected = if stated == Evidence::Reviewed { Evidence::Checked } else { stated };
        if verdicts.iter().any(Verdict::rejects) {
            say::warning(&format!("{name} is rejected"));
        } else if found < expected {
            say::warning(&format!("{name} says {}, but is {}", word(stated), word(found)));
        } else {
            say::note(&format!("{name} {}", crate::ui::grounds_of(&verdicts)));
            continue;
        }
        exit = Exit::Incomplete;
    }
    Ok(exit)
}

/// For each commit, oldest first, four lines: its id, its subject, its story and its evidence.
fn log(git: &Checkout, range: &str) -> Result<String> {
    let trailer = |key| format!("%(trailers:key={key},valueonly,unfold,separator=%x2C)");
    let format =
        format!("--format=%H%n%s%n{}%n{}", trailer("Ralph-Story"), trailer("Ralph-Evidence"));
    let options = ["log", "-z", "--reverse", "--no-merges", "--no-show-signature", &format];
    let log = git.run(options.into_iter().chain(["--end-of-options", range, "--"]));
    log.map_err(|error| error.hint("write the range as BASE..HEAD"))
}
