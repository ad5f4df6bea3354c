//! `ralph follow`: what is said of a pull request becomes stories, and their results are answered.
//!
//! It keeps no state of its own. A story's id comes from what it is about, the journals say how each
//! id ended, and the pull request says what has been answered. So it can be ended at any moment.

mod branch;
mod results;
mod stories;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use self::branch::Branch;
use self::results::{Ended, Results};
use self::stories::{MAX_JOB_ATTEMPTS, Remarks};
use super::description::Part;
use super::remote::{Failure, Remote};
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::files;
use crate::git::Checkout;
use crate::journal::{self, Store, Wanted};
use crate::plan::{Draft, DraftStory, Plan, progress};
use crate::plugin::contract::remote::{Proposal, PullRequest, Review, ReviewState};
use crate::process::CancelToken;
use crate::record::{Outcome, RunInfo, State, WorkSpec};
use crate::text::{count, one_line};
use crate::ui::say;
use crate::work::{Stories, Work};

/// The stories have plans of their own, which git ignores, so the user's plan may have any form.
const FOLDER: &str = ".ralph/follow";

pub struct Follower {
    /// It has a given branch if the work is done in a worktree.
    pub checkout: Checkout,
    pub store: Store,
    forge: Remote,
    branch: String,
    cancel: CancelToken,
    pub url: String,
    /// Each is given once, though its cause is found at every look.
    warnings: HashSet<String>,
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
    /// Whether a plan, as a run names it, is of stories from a pull request.
    pub fn wrote(plan: &Path) -> bool {
        plan.starts_with(FOLDER)
    }

    pub fn start(config: &Config, cancel: &CancelToken) -> Result<Self, Failure> {
        let checkout = Checkout::open(&config.root)?;
        let forge = Remote::forge(config, &checkout, cancel)?;
        let (checkout, branch, pull) = find_pull_request(&forge, checkout)?;
        if config.finish.base.as_ref() == Some(&branch) {
            let error = needs_person(format!("{branch} is the base, which ralph never pushes to"));
            return Err(error.hint("switch to the pull request's branch").into());
        }
        let store = Store::of(&checkout);
        Ok(Self {
            checkout,
            store,
            forge,
            branch,
            cancel: cancel.clone(),
            url: pull.url,
            warnings: HashSet::new(),
            answered: HashSet::new(),
        })
    }

    /// Pushes and answers what is finished, and says what is to be done next.
    pub fn look(&mut self) -> Result<Next, Failure> {
        let review = self.forge.feedback(&self.url)?;
        if review.state != ReviewState::Open {
            let _ = self.warn_of_late_work(&review).inspect_err(say::setback);
            return Ok(if review.state == ReviewState::Merged {
                Next::Merged
            } else {
                Next::Closed
            });
        }
        self.warn_of_strangers(&review);
        let _lock = self.store.lock("follow")?;
        let results = Results::read(&self.store, &self.url)?;
        let mut branch = Branch::fetch(&self.checkout, &self.branch, &review.base, &self.cancel)?;
        let remarks = Remarks::new(&self.forge, &self.url, &review);
        if branch.push_verified(&results, &self.plan_files())? {
            let _ = self
                .describe(&review, &results)
                .inspect_err(|failure| say::setback(&failure.error));
        }
        for comment in remarks.unanswered() {
            let Some(ended) = results.of(&comment.id) else { continue };
            let pushed = ended.commit().map(|commit| branch.pushed_commit(&comment.id, commit));
            let pushed = pushed.transpose()?.flatten();
            if pushed.is_some() != ended.commit().is_some() {
                let warning = format!(
                    "{} has no answer, since the commit for it is not pushed; if that is gone, \
                    reply to the comment to have it worked on again",
                    comment.author()
                );
                if self.warnings.insert(warning.clone()) {
                    say::warning(&warning);
                }
            } else if !self.answered.contains(&comment.id) {
                let answer = comment.answer(ended, pushed.as_ref());
                self.forge.reply(&self.url, &comment.discussion.id, &answer)?;
                self.answered.insert(comment.id.clone());
                say::note(&format!("Answered {}", comment.author()));
            }
        }

        if let Some(spec) = self.unfinished_work(&results)? {
            return Ok(Next::Work { spec, resume: true });
        }
        branch.catch_up()?;
        // Nothing else can be verified while files hold conflict markers.
        let stories = match branch.conflict()? {
            Some(conflict) => {
                let story = stories::for_conflict(&self.url, &review.base, &conflict);
                if let Some(Ended::Declined(why)) = results.of(&story.id) {
                    return Err(conflict.unresolved(&self.branch, why).into());
                }
                vec![story]
            }
            None => {
                let comments =
                    remarks.unanswered().filter(|comment| results.of(&comment.id).is_none());
                let mut stories: Vec<_> = comments.map(|comment| comment.story()).collect();
                if branch.is_pushed_up_to(&review.head) {
                    stories.extend(self.job_stories(&review, &results));
                }
                stories
            }
        };
        if stories.is_empty() {
            return Ok(Next::Wait);
        }
        Ok(Next::Work { spec: self.write_plan(stories)?, resume: false })
    }

    /// The newest run of a plan of the user's own, and that plan.
    pub fn run_of_plan(&self) -> Option<(RunInfo, PathBuf)> {
        let mut runs = self.store.runs().into_iter().rev().filter_map(|run| run.first_info());
        runs.find_map(|info| match info.job.clone() {
            WorkSpec::Stories { plan, .. } if !Self::wrote(&plan) => Some((info, plan)),
            _ => None,
        })
    }

    fn plan_files(&self) -> Vec<PathBuf> {
        let plan = self.run_of_plan().map(|(_, plan)| plan);
        let paths = self.checkout.paths();
        let open = |plan: PathBuf| Stories::open(&paths, &plan, None, &|key| paths.read(key)).ok();
        let mut keys = match plan.clone().and_then(open) {
            Some(stories) => stories.files().into_keys().collect(),
            // The plan of a `--worktree` run may be only on its branch.
            None => plan
                .iter()
                .flat_map(|plan| {
                    [paths.key(plan), paths.key(plan.with_file_name(progress::FILE_NAME))]
                })
                .collect::<Vec<_>>(),
        };
        keys.retain(|key| key.is_relative());
        keys
    }

    /// A run that ends on a blocked story leaves its notes uncommitted, for the plan's next commit.
    pub fn uncommitted_plan_files(&self) -> Result<Vec<PathBuf>> {
        let paths = self.checkout.paths();
        let head = self.checkout.head_tree()?;
        let mut uncommitted = Vec::new();
        for key in self.plan_files() {
            if paths.read(&key)? != self.checkout.file(&head, &key)? {
                uncommitted.push(key);
            }
        }
        Ok(uncommitted)
    }

    fn warn_once(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            say::warning(&warning);
            self.warnings.insert(warning);
        }
    }

    fn warn_of_strangers(&mut self, review: &Review) {
        for post in review.discussions.iter().flat_map(|discussion| &discussion.posts) {
            if !self.forge.trusts(post) && !post.text.trim().is_empty() {
                self.warn_once(format!(
                    "ignoring {}, who is not known to have write access; see `trust` under [finish]",
                    one_line(&post.author, 40)
                ));
            }
        }
    }

    /// For a story that was finished when the pull request had ended.
    fn warn_of_late_work(&self, review: &Review) -> Result<()> {
        let results = Results::read(&self.store, &self.url)?;
        let newest = results.newest_first().find_map(|(_, ended)| ended.commit());
        let Some(commit) = newest else { return Ok(()) };
        let last = self.checkout.resolve(&format!("{}^{{commit}}", review.head))?;
        if let Some(last) = last.filter(|last| last != commit)
            && self.checkout.is_ancestor(&last, commit).unwrap_or(false)
        {
            say::warning(&format!("{commit} came too late, and is only on {} here", self.branch));
        }
        Ok(())
    }

    fn job_stories(&mut self, review: &Review, results: &Results) -> Vec<DraftStory> {
        let mut stories: Vec<DraftStory> = Vec::new();
        for job in &review.failed_jobs {
            let (family, story) = stories::for_job(&self.url, &review.head, job);
            let name = one_line(&job.name, 80);
            if let Some(ended) = results.of(&story.id) {
                if let Ended::Declined(why) = ended {
                    self.warn_once(format!("the job {name} is not fixed: {}", one_line(why, 300)));
                }
            } else if results.count_of(&family) >= MAX_JOB_ATTEMPTS {
                self.warn_once(format!(
                    "giving up on the job {name}: it failed after {MAX_JOB_ATTEMPTS} tries"
                ));
            } else if stories.iter().all(|other| other.id != story.id) {
                stories.push(story);
            }
        }
        stories
    }

    /// The newest run's work, if it is of this pull request and stopped before it was settled.
    fn unfinished_work(&self, results: &Results) -> Result<Option<WorkSpec>> {
        let state = self.store.newest_run().map(|run| run.state()).transpose()?.unwrap_or_default();
        let State { info: Some(info), ending, .. } = &state else { return Ok(None) };
        let WorkSpec::Stories { plan, .. } = &info.job else { return Ok(None) };
        let is_over = ending
            .as_ref()
            .is_some_and(|ending| matches!(ending.outcome, Outcome::Complete | Outcome::Blocked));
        if !Self::wrote(plan)
            || info.head.branch.as_ref() != Some(&self.branch)
            || is_over
            || !state.resumable()
        {
            return Ok(None);
        }
        let root = &self.checkout.root;
        let stories = Plan::read(root, &root.join(plan)).map(|plan| plan.stories);
        let prefix = stories::id_prefix(&self.url);
        let is_left = |id: &str| id.starts_with(&prefix) && results.of(id).is_none();
        let has_work = stories.unwrap_or_default().iter().any(|story| is_left(&story.id));
        Ok(has_work.then(|| info.job.clone()))
    }

    fn write_plan(&self, mut stories: Vec<DraftStory>) -> Result<WorkSpec> {
        for (story, priority) in stories.iter_mut().zip(1..) {
            story.priority = priority;
        }
        say::note(&format!("The pull request gives {}", count(stories.len(), "story", "stories")));
        // In one file, a new story would inherit the mark of an earlier one with its title.
        let ids: String = stories.iter().map(|story| &*story.id).collect();
        let plan = Path::new(FOLDER).join(stories::digest(&ids, 8)).join("prd.json");
        let draft = Draft {
            description: format!("Getting the pull request {} ready to merge", self.url),
            user_stories: stories,
            ..Draft::default()
        };
        let root = &self.checkout.root;
        files::write_atomically(&root.join(FOLDER).join(".gitignore"), b"*\n")?;
        files::write_atomically(&root.join(&plan), &draft.to_bytes())?;
        Ok(WorkSpec::Stories { plan, story: None })
    }

    /// Lists the commits in a part of the description that is theirs alone.
    fn describe(&self, review: &Review, results: &Results) -> Result<(), Failure> {
        let Some(pull) = self.forge.find(&self.branch)? else { return Ok(()) };
        let mut proposal = Proposal {
            branch: self.branch.clone(),
            base: review.base.clone(),
            title: String::new(),
            body: String::new(),
            body_file: self.store.folder.join("pull-request.md").to_string_lossy().into(),
            draft: pull.draft,
            extras: Vec::new(),
        };
        proposal
            .set_body(Part::named("the review").put_in(&pull.body, |room| results.list(room)))?;
        self.forge.propose(&proposal, Some(&pull)).map(drop)
    }
}

/// That of the branch that is checked out, or else of the last run's, if that was in a worktree.
fn find_pull_request(
    forge: &Remote,
    here: Checkout,
) -> Result<(Checkout, String, PullRequest), Failure> {
    let last_run = journal::find(&here, &Wanted::default())?.git;
    let mut branches = Vec::new();
    for checkout in [here, last_run] {
        let branch = checkout.tip()?.branch.filter(|branch| !branches.contains(branch));
        let Some(branch) = branch else { continue };
        if let Some(pull) = forge.find(&branch)? {
            return Ok((checkout, branch, pull));
        }
        branches.push(branch);
    }
    let message = match branches.last() {
        Some(branch) => format!("{branch} has no open pull request"),
        None => "no branch is checked out".into(),
    };
    Err(Error::new(message).hint("open one with `ralph run --pr`, or switch to its branch").into())
}

fn needs_person(message: String) -> Error {
    Error::new(message).with_kind(ErrorKind::NeedsPerson)
}
