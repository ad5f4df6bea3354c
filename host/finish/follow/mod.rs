//! `ralph follow`: what is said of a pull request becomes stories, and their results are answered.
//!
//! It keeps no state of its own. A story's id comes from what it is about, the journals say how each
//! id ended, and the pull request says what has been answered. So it can be ended at any moment.

mod branch;
mod results;
mod stories;

use std::collections::HashSet;
use std::path::PathBuf;

use self::branch::Branch;
use self::results::{Ended, Results};
use self::stories::{MAX_JOB_ATTEMPTS, Remarks};
use super::description::Part;
use super::remote::{Failure, Remote};
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::files;
use crate::git::Checkout;
use crate::journal::Store;
use crate::plan::{Draft, DraftStory, Plan};
use crate::plugin::contract::remote::{Proposal, Review, ReviewState};
use crate::process::CancelToken;
use crate::record::{Outcome, State, WorkSpec};
use crate::text::{count, one_line};
use crate::ui::say;

/// The stories have a plan of their own, which git ignores, so the user's plan may have any form.
const PLAN: &str = ".ralph/follow/prd.json";

pub struct Follower {
    checkout: Checkout,
    store: Store,
    forge: Remote,
    branch: String,
    cancel: CancelToken,
    pub url: String,
    /// The jobs that the user has been told are given up.
    given_up: HashSet<String>,
    /// In case the forge does not show an answer at once, or not as ralph's own.
    answered: HashSet<String>,
}

pub enum Next {
    Merged,
    Closed,
    Wait,
    /// Run these stories, then look again.
    Work {
        spec: WorkSpec,
        resume: bool,
    },
}

impl Follower {
    pub fn start(config: &Config, cancel: &CancelToken) -> Result<Self, Failure> {
        let checkout = Checkout::open(&config.root)?;
        let branch = checkout.branch()?.ok_or_else(|| {
            Error::new("no branch is checked out").hint("switch to the pull request's branch")
        })?;
        let forge = Remote::forge(config, &checkout, cancel)?;
        let pull = forge.find(&branch)?.ok_or_else(|| {
            Error::new(format!("{branch} has no open pull request"))
                .hint("open one with `ralph run --pr`, or switch to its branch")
        })?;
        let store = Store::of(&checkout);
        Ok(Self {
            checkout,
            store,
            forge,
            branch,
            cancel: cancel.clone(),
            url: pull.url,
            given_up: HashSet::new(),
            answered: HashSet::new(),
        })
    }

    /// Pushes and answers what is finished, and says what is to be done next.
    pub fn look(&mut self) -> Result<Next, Failure> {
        let review = self.forge.feedback(&self.url)?;
        match review.state {
            ReviewState::Merged => return Ok(Next::Merged),
            ReviewState::Closed => return Ok(Next::Closed),
            ReviewState::Open => {}
        }
        let _lock = self.store.lock("follow")?;
        let results = Results::read(&self.store, &self.url)?;
        let mut branch = Branch::fetch(&self.checkout, &self.branch, &review.base, &self.cancel)?;
        let remarks = Remarks::new(&self.forge, &self.url, &review);
        if branch.push_verified(&results)? {
            let _ = self
                .describe(&review, &results)
                .inspect_err(|failure| say::setback(&failure.error));
        }
        for comment in remarks.unanswered() {
            let Some(ended) = results.of(&comment.id) else { continue };
            let is_pushed = ended.commit().map_or(Ok(true), |commit| branch.is_pushed(commit))?;
            if is_pushed && !self.answered.contains(&comment.id) {
                self.forge.reply(&self.url, &comment.discussion.id, &comment.answer(ended))?;
                self.answered.insert(comment.id.clone());
                say::note(&format!("Answered {}", comment.author()));
            }
        }

        let spec = WorkSpec::Stories { plan: PLAN.into(), story: None };
        if self.was_cut_short(&spec, &results)? {
            return Ok(Next::Work { spec, resume: true });
        }
        branch.catch_up()?;
        // Nothing else can be verified while files hold conflict markers.
        let stories = match branch.conflict()? {
            Some(conflict) => {
                let story = stories::for_conflict(&self.url, &review.base, &conflict);
                if let Some(Ended::Declined(why)) = results.of(&story.id) {
                    return Err(conflict.unresolved(why).into());
                }
                vec![story]
            }
            None => {
                let comments =
                    remarks.unanswered().filter(|comment| results.of(&comment.id).is_none());
                let mut stories: Vec<_> = comments.map(|comment| comment.story()).collect();
                if branch.is_at(&review.head)? {
                    stories.extend(self.job_stories(&review, &results));
                }
                stories
            }
        };
        if stories.is_empty() {
            return Ok(Next::Wait);
        }
        self.write_plan(stories)?;
        Ok(Next::Work { spec, resume: false })
    }

    fn job_stories(&mut self, review: &Review, results: &Results) -> Vec<DraftStory> {
        let mut stories: Vec<DraftStory> = Vec::new();
        for job in &review.failed_jobs {
            let (family, story) = stories::for_job(&self.url, &review.head, job);
            if results.of(&story.id).is_some() || stories.iter().any(|other| other.id == story.id) {
                continue;
            }
            if results.count_of(&family) < MAX_JOB_ATTEMPTS {
                stories.push(story);
            } else if self.given_up.insert(family) {
                let name = one_line(&job.name, 80);
                say::warning(&format!(
                    "giving up on the job {name}: it failed after {MAX_JOB_ATTEMPTS} tries"
                ));
            }
        }
        stories
    }

    fn plan_path(&self) -> PathBuf {
        self.checkout.root.join(PLAN)
    }

    /// Whether the newest run was of these stories, and stopped before it had settled them.
    fn was_cut_short(&self, spec: &WorkSpec, results: &Results) -> Result<bool> {
        let state = self.store.newest_run().map(|run| run.state()).transpose()?.unwrap_or_default();
        let State { info: Some(info), ending, .. } = &state else { return Ok(false) };
        let is_over = ending
            .as_ref()
            .is_some_and(|ending| matches!(ending.outcome, Outcome::Complete | Outcome::Blocked));
        if info.job != *spec
            || info.head.branch.as_ref() != Some(&self.branch)
            || is_over
            || !state.resumable()
        {
            return Ok(false);
        }
        let stories = Plan::read(&self.checkout.root, &self.plan_path()).map(|plan| plan.stories);
        Ok(stories.unwrap_or_default().iter().any(|story| results.of(&story.id).is_none()))
    }

    fn write_plan(&self, mut stories: Vec<DraftStory>) -> Result<()> {
        for (story, priority) in stories.iter_mut().zip(1..) {
            story.priority = priority;
        }
        say::note(&format!("The pull request gives {}", count(stories.len(), "story", "stories")));
        let draft = Draft {
            description: format!("Getting the pull request {} ready to merge", self.url),
            user_stories: stories,
            ..Draft::default()
        };
        let path = self.plan_path();
        files::write_atomically(&path.with_file_name(".gitignore"), b"*\n")?;
        files::write_atomically(&path, &draft.to_bytes())
    }

    /// Lists the commits in a part of the description that is theirs alone.
    fn describe(&self, review: &Review, results: &Results) -> Result<(), Failure> {
        let Some(pull) = self.forge.find(&self.branch)? else { return Ok(()) };
        let mut proposal = Proposal {
            branch: self.branch.clone(),
            base: review.base.clone(),
            title: String::new(),
            body: String::new(),
            body_file: self.plan_path().with_file_name("pull-request.md").to_string_lossy().into(),
            draft: pull.draft,
            extras: Vec::new(),
        };
        proposal
            .set_body(Part::named("the review").put_in(&pull.body, |room| results.list(room)))?;
        self.forge.propose(&proposal, Some(&pull)).map(drop)
    }
}

fn needs_person(message: String) -> Error {
    Error::new(message).with_kind(ErrorKind::NeedsPerson)
}
