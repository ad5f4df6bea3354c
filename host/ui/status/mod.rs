//! Where the plan and the newest run stand. It reads files and asks git, and starts nothing else.

mod show;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::feed::{Feed, Life, RunStatus, plan_path};
use crate::attempt::stored_plan::StoredPlan;
use crate::config::{Config, Overrides};
use crate::error::{ErrorKind, Result};
use crate::git::Checkout;
use crate::journal::{self, Found, InboxEntry, RunFolder, Store, Wanted};
use crate::plan::{self, Mark, Plan, Story};
use crate::record::{Caveats, Decision, Evidence, Listed, Request, State, Status};
use crate::story_actions::false_marks;

#[derive(Default)]
pub struct Overview {
    pub warnings: Vec<String>,
    plan: Option<PathBuf>,
    stories: Vec<Listed>,
    /// Of the done stories that a run here has a record of, by id.
    evidence: HashMap<String, (Evidence, Caveats)>,
    /// The stories that each one depends on, by id.
    needs: HashMap<String, Vec<String>>,
    run: Option<RunStatus>,
    pid: Option<u32>,
}

/// A checkout's runs.
struct Runs {
    git: Checkout,
    store: Store,
    run: Option<RunFolder>,
}

impl Overview {
    pub fn gather(root: &Path, chosen: Option<PathBuf>) -> Result<Self> {
        let mut overview = Self::default();
        let wanted = Wanted { run: None, plan: chosen.clone() };
        let found =
            Checkout::open(root).ok().map(|git| journal::find(&git, &wanted)).transpose()?;
        let runs = found.map(|Found { git, store, run }| Runs { git, store, run });
        let mut newest_plan = None;
        if let Some(runs) = &runs
            && let Some(newest) = runs.run.clone()
        {
            let status = runs.status(newest)?;
            let holder = runs.store.holder().filter(|_| status.life == Life::Running);
            overview.pid = holder.map(|holder| holder.pid);
            newest_plan = runs.plan_of(&status.state);
            overview.run = Some(status);
        }

        // During a turn the plan and ralph.toml are in the agent's hands, and prove nothing.
        let is_that_plan = |path: &PathBuf| Some(resolved(path)) == newest_plan;
        if let Some(run) = overview.run.as_ref().filter(|run| is_in_a_turn(run))
            && newest_plan.is_some()
            && chosen.as_ref().is_none_or(is_that_plan)
        {
            let plan = newest_plan.as_ref().and_then(|path| Plan::read(root, path).ok());
            overview.needs = plan.as_ref().map(needs).unwrap_or_default();
            (overview.plan, overview.stories) = (newest_plan, run.state.listing());
        } else if let Some(runs) = runs.as_ref().filter(|runs| runs.git.given_branch.is_some())
            && let Some(path) = &newest_plan
        {
            let plan = StoredPlan::open(&runs.git, path)?.stories.plan;
            overview.list(&plan, path.clone(), Some(runs))?;
        } else {
            let is_chosen = chosen.is_some();
            let configured =
                match Config::load(root, &Overrides { prd: chosen, ..Default::default() }) {
                    Ok(config) => config.prd,
                    Err(_) if overview.pid.is_some() && !is_chosen => None,
                    Err(error) => return Err(error),
                };
            let is_task = newest_plan.is_none() && !is_chosen;
            let named = configured.or(newest_plan.filter(|path| path.exists()));
            match plan::find(root, named.as_deref()) {
                Ok(path)
                    if is_task && runs.as_ref().is_some_and(|runs| runs.is_apart_from(&path)) =>
                {
                    let Self { run, pid, .. } = overview;
                    return Ok(Self { run, pid, ..Self::gather(root, Some(resolved(&path)))? });
                }
                Ok(path) => overview.read_plan(root, resolved(&path), runs.as_ref())?,
                Err(_) if overview.run.is_some() && named.is_none() => {}
                Err(error) => return Err(error),
            }
        }
        if let Some(runs) = &runs {
            overview.open_false_marks(runs)?;
            overview.evidence = runs.evidence_for(&overview.stories)?;
            let skipped = runs.store.last_decided(Decision::Skip)?;
            for story in overview.stories.iter_mut().filter(|story| story.state != Status::Done) {
                if skipped.contains(&(story.id.clone(), story.title.clone())) {
                    story.state = Status::Skipped;
                }
            }
        }
        Ok(overview)
    }

    /// As the next run will. One that is going on does that itself.
    fn open_false_marks(&mut self, runs: &Runs) -> Result<()> {
        let Some(plan) = self.plan.as_ref().filter(|_| self.pid.is_none()) else { return Ok(()) };
        let Some((run, status)) = runs.run.as_ref().zip(self.run.as_ref()) else { return Ok(()) };
        let Ok(stories) = StoredPlan::after(&runs.git, run, &status.state, plan) else {
            return Ok(());
        };
        let branch = runs.git.given_branch.as_ref().or(stories.plan.branch.as_ref());
        for mark in false_marks::find(&runs.git, branch.map(String::as_str), plan, &stories)? {
            let is_it = |story: &&mut Listed| story.id == mark.id && story.state == Status::Done;
            if let Some(story) = self.stories.iter_mut().find(is_it) {
                story.state = Status::Open;
                self.warnings.push(mark.warning());
            }
        }
        Ok(())
    }

    fn read_plan(&mut self, root: &Path, path: PathBuf, runs: Option<&Runs>) -> Result<()> {
        let plan = match Plan::read(root, &path) {
            Err(error) if error.kind == ErrorKind::EmptyPlan => {
                (self.plan, self.warnings) = (Some(path), vec![error.message]);
                return Ok(());
            }
            read => read?,
        };
        self.list(&plan, path, runs)
    }

    fn list(&mut self, plan: &Plan, path: PathBuf, runs: Option<&Runs>) -> Result<()> {
        let blocked = runs.map(|runs| runs.blocked_in(&path)).transpose()?.unwrap_or_default();
        let listed = |story: &std::sync::Arc<Story>| {
            let (id, title) = (story.id.clone(), story.title.clone());
            let state = match story.mark {
                Mark::Done => Status::Done,
                Mark::Cancelled => Status::Skipped,
                Mark::Open if blocked.contains(&(id.clone(), title.clone())) => Status::Blocked,
                Mark::Open => Status::Open,
            };
            Listed { id, title, state }
        };
        self.stories = plan.stories.iter().map(listed).collect();
        self.needs = needs(plan);
        (self.plan, self.warnings) = (Some(path), plan.warnings.clone());
        Ok(())
    }
}

impl Runs {
    fn status(&self, run: RunFolder) -> Result<RunStatus> {
        let mut feed = Feed::new(&self.store, run).without_activity();
        feed.poll(|_, _| {})?;
        Ok(feed.status)
    }

    /// Whether that plan's runs see another branch than these, as after `ralph loop --worktree`.
    fn is_apart_from(&self, plan: &Path) -> bool {
        let own = journal::find(&self.git, &Wanted { run: None, plan: Some(resolved(plan)) });
        own.is_ok_and(|own| own.git.given_branch != self.git.given_branch)
    }

    fn plan_of(&self, state: &State) -> Option<PathBuf> {
        plan_path(&self.git.top, state.info.as_ref()?).map(|path| resolved(&path))
    }

    /// From the newest run that did each story. Another plan may use the same ids, so titles count.
    fn evidence_for(&self, stories: &[Listed]) -> Result<HashMap<String, (Evidence, Caveats)>> {
        let done = stories.iter().filter(|story| story.state == Status::Done);
        let mut wanted: HashSet<_> =
            done.map(|story| (story.id.clone(), story.title.clone())).collect();
        let mut found = HashMap::new();
        // A person can call a story done that no run has worked on.
        for (id, _) in self.store.marked_since(&State::default())?.intersection(&wanted) {
            found.insert(id.clone(), (Evidence::None, Caveats::default()));
        }
        for run in self.store.runs().iter().rev() {
            if wanted.is_empty() {
                break;
            }
            let mut state = run.state()?;
            let marked = self.store.marked_since(&state)?;
            for Listed { id, title, .. } in state.listed {
                if let Some(known) = state.items.remove(&id)
                    && known.settled == Some(Status::Done)
                    && wanted.remove(&(id.clone(), title.clone()))
                {
                    if marked.contains(&(id.clone(), title)) {
                        found.insert(id, (Evidence::None, Caveats::default()));
                        continue;
                    }
                    let of_old_journal =
                        if known.verified { Evidence::Checked } else { Evidence::None };
                    found.insert(id, (known.evidence.unwrap_or(of_old_journal), known.caveats));
                }
            }
        }
        Ok(found)
    }

    /// The ids and titles that the newest run of this plan blocked, and nobody has reopened since.
    fn blocked_in(&self, plan: &Path) -> Result<HashSet<(String, String)>> {
        let state = journal::newest_state_of(&self.git, plan);
        let blocked = state.listing().into_iter().filter(|story| story.state == Status::Blocked);
        let mut blocked: HashSet<_> = blocked.map(|story| (story.id, story.title)).collect();
        self.store.inbox(state.inbox_position).read(|entry: InboxEntry, _| {
            if let Request::Decide { item, title, decision: Decision::Reopen, handover } =
                entry.request
                && handover.aim.is_none()
            {
                blocked.remove(&(item, title));
            }
        })?;
        Ok(blocked)
    }
}

/// A dependency that the plan has cancelled holds nothing up.
fn needs(plan: &Plan) -> HashMap<String, Vec<String>> {
    let counts = |id: &&String| plan.story(id).is_some_and(|story| story.mark != Mark::Cancelled);
    let needs = |story: &Story| story.depends_on.iter().filter(counts).cloned().collect();
    plan.stories.iter().map(|story| (story.id.clone(), needs(story))).collect()
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

/// Whether an agent may have touched the files since the host last put them in order.
fn is_in_a_turn(run: &RunStatus) -> bool {
    let has_own_branch = run.state.info.as_ref().is_some_and(|info| info.started_from.is_some());
    let is_cut_off = run.state.has_unfinished_step() && !has_own_branch;
    !run.state.listed.is_empty() && (run.life == Life::Running || is_cut_off)
}
