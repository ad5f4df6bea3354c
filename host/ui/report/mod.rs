//! A run for the morning after. One model, whose text is printable and bounded, feeds the
//! Markdown, the page and the pull request; each of those escapes it for itself.

mod change;
mod entry;
pub mod escape;
mod figures;
mod history;
mod jobs;
mod markdown;
mod since;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use minijinja::value::Serde;
use serde::Serialize;

use self::change::{Changed, MAX_BYTES_IN_A_PAGE};
use self::entry::{Background, Entry, Kept};
use self::figures::{Cost, Step, costs};
use self::history::{History, earlier_evidence};
use self::jobs::Workload;
use super::feed::{CUT_OFF, Life, is_newest, plan_path};
use super::line::Tone;
use super::wording::{self, Tally};
use super::{Advice, summary};
use crate::attempt::managed_files;
use crate::error::{Context, Error, Result};
use crate::git::Checkout;
use crate::journal::{RunFolder, Store};
use crate::plan::{Plan, Story};
use crate::record::{Listed, RunEnding, RunInfo, Status, WorkSpec, span, word};
use crate::text::{one_line, some_of};
use crate::work::Stories;

#[derive(Serialize)]
pub struct Report {
    pub title: String,
    run: u32,
    description: String,
    outcome: &'static str,
    tone: Tone,
    reason: String,
    hints: Vec<String>,
    tally: Tally,
    progress: String,
    began: String,
    workplace: String,
    iterations: u32,
    time: String,
    usage: String,
    /// Blocked, skipped, or done with nothing to show for it.
    troubled: Vec<Entry>,
    done: Vec<Entry>,
    left: Vec<Entry>,
    costs: Vec<Cost>,
    workload: Workload,
    timeline: Vec<Step>,
    warnings: Vec<String>,
    saved: Vec<Kept>,
    /// The plan and its log, whose changes are no part of a story's work.
    #[serde(skip)]
    plan_files: Vec<PathBuf>,
}

impl Report {
    pub fn of(checkout: &Checkout, run: &RunFolder) -> Result<Self> {
        Self::with_advice(checkout, run, &Advice::default())
    }

    pub fn with_advice(checkout: &Checkout, run: &RunFolder, advice: &Advice) -> Result<Self> {
        let store = Store::of(checkout);
        let history = History::of(&store, run)?;
        let (status, state) = (&history.status, &history.status.state);
        let info = state.info.as_ref().ok_or_else(|| {
            Error::new(format!("{} does not say how the run began", run.journal().display()))
        })?;
        let mut items = items(&history);
        let plan = plan_of(checkout, run, info, &items);
        let earlier = earlier_evidence(&store, info, &history, &items);
        let is_newest = is_newest(&store, run);
        let changed_since = if is_newest && status.life != Life::Running {
            since::update(checkout, run, info, &mut items)?
        } else {
            HashSet::new()
        };

        let is_story = matches!(info.job, WorkSpec::Stories { .. });
        let done_ids = items.iter().filter(|item| item.state == Status::Done);
        let done_ids = &done_ids.map(|item| &*item.id).collect();
        let tip = info.head.branch.as_ref().map(|branch| checkout.branch_tip(branch));
        let tip = tip.transpose()?.flatten().filter(|_| is_story);
        let commits = tip.map(|tip| checkout.story_commits(&tip)).transpose()?.unwrap_or_default();
        let entry = |item: &Listed| {
            let story = plan.as_ref().and_then(|plan| story_of(plan, item));
            let (earlier_run, account) = match earlier.get(&item.id) {
                Some((run, account)) => (Some(*run), Some(account)),
                None => (None, history.items.get(&item.id)),
            };
            Entry::new(
                item,
                account,
                &Background {
                    is_story,
                    story,
                    earlier_run,
                    has_changed_since: changed_since.contains(&item.id),
                    done_ids,
                    attempts: &history.attempts,
                    commits: &commits,
                    advice,
                },
            )
        };
        let (mut troubled, rest): (Vec<_>, _) =
            items.iter().map(entry).partition(|entry: &Entry| entry.needs_person);
        let (mut done, left): (Vec<_>, _) =
            Vec::into_iter(rest).partition(|entry: &Entry| entry.state == Status::Done);

        troubled.sort_by_key(|entry| entry.state != Status::Blocked);
        done.sort_by_key(|entry| !entry.is_unproved);

        let (tone, outcome) = status.headline();
        let reason = match (&state.ending, status.life) {
            (Some(ending), _) => &ending.reason,
            (None, Life::CutOff) => CUT_OFF,
            (None, _) => "this is how it stands so far",
        };
        let mut hints = summary::advice(state.ending.as_ref(), status.life);
        hints.retain(|hint| is_newest && hint != RunEnding::SEE_THE_REPORT);
        let changed = items.iter().filter(|item| changed_since.contains(&item.id));
        let changed: Vec<String> =
            changed.map(|item| format!("{} is {}", item.id, word(item.state))).collect();
        let reason = match changed.is_empty() {
            true => reason.to_owned(),
            false => format!("{reason}. That has changed: {}", some_of(&changed)),
        };
        let (title, description) = subject(info, plan.as_ref());
        let seconds = status.seconds(Timestamp::now());
        let tally = Tally::listed(&items);
        Ok(Self {
            title: one_line(&title, 100),
            run: info.run,
            description: one_line(&description, 1000),
            outcome,
            tone,
            reason: one_line(&reason, 1000),
            hints: hints.iter().map(|hint| one_line(hint, 400)).collect(),
            tally,
            progress: tally.to_string(),
            began: history
                .began
                .map(|time| wording::local(time, "%Y-%m-%d %H:%M %Z"))
                .unwrap_or_default(),
            workplace: one_line(&wording::workplace(info), 300),
            iterations: state.iterations,
            time: span(seconds),
            usage: state.usage().to_string(),
            troubled,
            done,
            left,
            costs: costs(&history, &items),
            workload: Workload::of(&status.jobs, seconds),
            timeline: history.attempts.iter().map(|attempt| Step::new(attempt, seconds)).collect(),
            warnings: history.warnings.iter().map(|warning| one_line(warning, 1000)).collect(),
            plan_files: plan_files(checkout, info, plan.as_ref()),
            saved: history.saved.iter().map(Kept::new).collect(),
        })
    }

    /// Adds each story's files and diff, beginning with those that most deserve a look.
    pub fn with_changes(mut self, checkout: &Checkout) -> Self {
        const MAX_STORIES: usize = 200;
        let plan = self.plan_files.iter().map(|path| checkout.paths().key(path));
        let git = checkout.clone().leaving_out(plan);
        let mut room = MAX_BYTES_IN_A_PAGE;
        let entries = self.troubled.iter_mut().chain(&mut self.done);
        for entry in entries.filter(|entry| entry.source.is_some()).take(MAX_STORIES) {
            // git may have removed a commit that no branch has any more.
            entry.changed = entry.source.as_ref().and_then(|source| {
                Changed::of(&git, &git.resolve(source).ok()??, source, &mut room).ok()
            });
        }
        self
    }

    /// One page, with no script and nothing to fetch.
    pub fn html(&self) -> Result<String> {
        let mut templates = minijinja::Environment::new();
        templates.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
        // The page's name turns on the escaping of every value.
        let page = templates.add_template("page.css", include_str!("page.css")).and_then(|()| {
            templates.render_named_str("page.html", include_str!("page.html"), Serde(self))
        });
        page.context(|| "cannot make the page")
    }
}

/// The list of work, and then whatever was worked on without being in it.
fn items(history: &History) -> Vec<Listed> {
    let state = &history.status.state;
    let mut items = history.status.listing();
    let mut seen: HashSet<String> = items.iter().map(|item| item.id.clone()).collect();
    for id in history.attempts.iter().map(|attempt| &attempt.item) {
        if let Some(state) = state.items.get(id).and_then(|progress| progress.settled)
            && seen.insert(id.clone())
        {
            items.push(Listed { id: id.clone(), title: history.items[id].title.clone(), state });
        }
    }
    items
}

/// The plan as the run had it, since nothing has proved a criterion that was added later.
fn plan_of(checkout: &Checkout, run: &RunFolder, info: &RunInfo, items: &[Listed]) -> Option<Plan> {
    let paths = checkout.paths();
    let kept = |key: &Path| {
        let backup = managed_files::read(&managed_files::find_copy(&run.backups(), key));
        if backup.is_some() { Ok(backup) } else { paths.read(key) }
    };
    let plan = Stories::open(&paths, &plan_path(&checkout.top, info)?, None, &kept).ok()?.plan;
    items.iter().any(|item| story_of(&plan, item).is_some()).then_some(plan)
}

fn plan_files(checkout: &Checkout, info: &RunInfo, plan: Option<&Plan>) -> Vec<PathBuf> {
    let named = crate::work::file_names(&info.job).into_iter();
    let named = named.map(|name| checkout.top.join(&info.folder).join(name));
    named.chain(plan.iter().flat_map(|plan| plan.files().keys().cloned())).collect()
}

fn story_of<'a>(plan: &'a Plan, item: &Listed) -> Option<&'a Story> {
    plan.story(&item.id).filter(|story| story.title == item.title)
}

/// A title, and what the work is for.
fn subject(info: &RunInfo, plan: Option<&Plan>) -> (String, String) {
    let job = wording::job(&info.job);
    match (&info.job, plan) {
        (WorkSpec::Task { task, .. }, _) if *task != job => (job, task.clone()),
        (_, Some(plan)) => {
            let description = plan.description.clone().filter(|text| !text.trim().is_empty());
            match description {
                Some(short) if one_line(&short, 100) == short => (short, String::new()),
                long => (plan.project.clone().unwrap_or(job), long.unwrap_or_default()),
            }
        }
        _ => (job, String::new()),
    }
}
