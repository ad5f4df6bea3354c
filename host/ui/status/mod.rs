//! Where the plan and the newest run stand. It reads files and asks git, and starts nothing else.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::feed::{CUT_OFF, Feed, Life, Standing, plan_path};
use super::line::{Line, Tone, column_for, padded};
use super::live::print;
use super::narrator::todo_line;
use super::summary::advice;
use super::wording::{self, Tally, dotted};
use crate::config::{Config, Overrides};
use crate::error::Result;
use crate::git::Worktree;
use crate::journal::event::{Decision, Job, Listed, Request, Setting, Status, TodoStatus};
use crate::journal::{Letter, Phase, RunFolder, State, Store, span, word};
use crate::plan::{self, Mark, Plan, Story};
use crate::text::{count, one_line};

const MOST_LISTED: usize = 30;

#[derive(Default)]
pub struct Overview {
    pub warnings: Vec<String>,
    root: PathBuf,
    plan: Option<PathBuf>,
    stories: Vec<Listed>,
    run: Option<Standing>,
    pid: Option<u32>,
}

/// A checkout's runs.
struct Runs {
    top: PathBuf,
    store: Store,
}

impl Overview {
    pub fn gather(root: &Path, chosen: Option<PathBuf>) -> Result<Self> {
        let mut overview = Self { root: root.to_owned(), ..Self::default() };
        let worktree = Worktree::open(root).ok();
        let runs = worktree.map(|worktree| Runs { store: Store::of(&worktree), top: worktree.top });
        let mut newest_plan = None;
        if let Some(runs) = &runs
            && let Some(newest) = runs.store.newest_run()
        {
            let standing = runs.standing(newest)?;
            let holder = runs.store.holder().filter(|_| standing.life == Life::Running);
            overview.pid = holder.map(|holder| holder.pid);
            newest_plan = runs.plan_of(&standing.state);
            overview.run = Some(standing);
        }

        // During a turn the plan and ralph.toml are in the agent's hands, and prove nothing.
        let is_that_plan = |path: &PathBuf| Some(resolved(path)) == newest_plan;
        if let Some(run) = overview.run.as_ref().filter(|run| is_in_a_turn(run))
            && newest_plan.is_some()
            && chosen.as_ref().is_none_or(is_that_plan)
        {
            (overview.plan, overview.stories) = (newest_plan, run.state.listing());
        } else {
            let is_chosen = chosen.is_some();
            let configured =
                match Config::load(root, &Overrides { prd: chosen, ..Default::default() }) {
                    Ok(config) => config.prd,
                    Err(_) if overview.pid.is_some() && !is_chosen => None,
                    Err(error) => return Err(error),
                };
            let named = configured.or(newest_plan.filter(|path| path.exists()));
            match plan::find(root, named.as_deref()) {
                Ok(path) => overview.read_plan(resolved(&path), runs.as_ref())?,
                Err(_) if overview.run.is_some() && named.is_none() => {}
                Err(error) => return Err(error),
            }
        }
        if let Some(runs) = &runs {
            let skipped = runs.store.skipped()?;
            for story in overview.stories.iter_mut().filter(|story| story.state != Status::Done) {
                if skipped.contains(&(story.id.clone(), story.title.clone())) {
                    story.state = Status::Skipped;
                }
            }
        }
        Ok(overview)
    }

    fn read_plan(&mut self, path: PathBuf, runs: Option<&Runs>) -> Result<()> {
        let plan = match Plan::read(&path) {
            Err(error) if error.message.ends_with(plan::EMPTY) => {
                (self.plan, self.warnings) = (Some(path), vec![error.message]);
                return Ok(());
            }
            read => read?,
        };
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
        (self.plan, self.warnings) = (Some(path), plan.warnings.clone());
        Ok(())
    }

    pub fn json(&self) -> Value {
        let run = self.run.as_ref().and_then(|run| Some((run, run.state.setting.as_ref()?)));
        json!({
            "plan": self.plan.as_ref().map(|path| path.to_string_lossy()),
            "stories": self.stories,
            "counts": Tally::listed(&self.stories),
            "run": run.map(|(run, setting)| run_json(run, setting, self.pid)),
        })
    }

    pub fn print(&self) {
        let plan = self.plan.as_deref().map(|path| self.plan_lines(path));
        let run = self.run.as_ref().and_then(|run| {
            run.state.setting.as_ref().map(|setting| run_lines(run, setting, self.pid))
        });
        print(&plan.into_iter().chain(run).collect::<Vec<_>>().join(&Line::default()));
    }

    fn plan_lines(&self, path: &Path) -> Vec<Line> {
        let name = path.strip_prefix(resolved(&self.root)).unwrap_or(path).display().to_string();
        let stories = count(self.stories.len(), "story", "stories");
        let counts = format!(": {stories}, {}", Tally::listed(&self.stories));
        let counts = counts.trim_end_matches([',', ' ']);
        let live = self.run.as_ref().filter(|run| run.life == Life::Running);
        let is_busy = |story: &Listed| live.is_some_and(|run| run.pulse.is_busy_with(&story.id));

        // Of a long plan, those that matter most now, still in the plan's order.
        let mut shown: Vec<(usize, &Listed)> = self.stories.iter().enumerate().collect();
        let order = [Status::Blocked, Status::Skipped, Status::Open, Status::Done];
        shown.sort_by_key(|(_, story)| {
            (!is_busy(story), order.iter().position(|&state| state == story.state))
        });
        shown.truncate(MOST_LISTED);
        shown.sort_by_key(|&(place, _)| place);

        let columns = column_for(shown.iter().map(|(_, story)| story.id.as_str()));
        let row = |&(_, story): &(usize, &Listed)| {
            let ((tone, mark), state) = match is_busy(story) {
                true => (wording::WORKING_MARK, "working".into()),
                false => (wording::status_mark(story.state), word(story.state)),
            };
            let margin = format!("  {mark} {state:<8} {}  ", padded(&story.id, columns));
            Line::after(tone, &margin).and(Tone::Plain, &one_line(&story.title, 100)).prose()
        };
        let mut lines = vec![Line::of(Tone::Strong, &name).and(Tone::Plain, counts)];
        lines.extend(shown.iter().map(row));
        if let more @ 1.. = self.stories.len() - shown.len() {
            lines.push(Line::of(Tone::Faint, &format!("  and {more} more, which --json lists")));
        }
        lines
    }
}

impl Runs {
    fn standing(&self, run: RunFolder) -> Result<Standing> {
        let mut feed = Feed::new(&self.store, run).without_activity();
        feed.poll(|_, _| {})?;
        Ok(feed.standing)
    }

    fn plan_of(&self, state: &State) -> Option<PathBuf> {
        plan_path(&self.top, state.setting.as_ref()?).map(|path| resolved(&path))
    }

    /// The ids and titles that the newest run of this plan blocked, and nobody has reopened since.
    fn blocked_in(&self, plan: &Path) -> Result<HashSet<(String, String)>> {
        for run in self.store.runs().iter().rev() {
            let state = run.state()?;
            if self.plan_of(&state).as_deref() != Some(plan) {
                continue;
            }
            let blocked =
                state.listing().into_iter().filter(|story| story.state == Status::Blocked);
            let mut blocked: HashSet<_> = blocked.map(|story| (story.id, story.title)).collect();
            self.store.inbox(state.inbox_position).read(|letter: Letter, _| {
                if let Request::Decide { item, title, decision: Decision::Reopen } = letter.request
                {
                    blocked.remove(&(item, title));
                }
            })?;
            return Ok(blocked);
        }
        Ok(HashSet::new())
    }
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

/// Whether an agent may have touched the files since the host last put them in order.
fn is_in_a_turn(run: &Standing) -> bool {
    let mut phases = run.state.items.values().map(|progress| &progress.phase);
    let is_unsettled = phases.any(|phase| matches!(phase, Phase::Turn(_) | Phase::Committing(_)));
    !run.state.listed.is_empty() && (run.life == Life::Running || is_unsettled)
}

fn run_json(run: &Standing, setting: &Setting, pid: Option<u32>) -> Value {
    let (state, now) = (&run.state, Timestamp::now());
    let is_live = run.life == Life::Running;
    let working = state.listed.iter().filter(|item| is_live && run.pulse.is_busy_with(&item.id));
    let waits = state.waits.iter().filter(|(_, wait)| is_live && wait.until > now);
    json!({
        "number": setting.run,
        "state": run.life,
        "live": is_live,
        "pid": pid,
        "job": setting.job,
        "task": if let Job::Task { task, .. } = &setting.job { Some(task) } else { None },
        "agent": setting.agent,
        "model": setting.model,
        "branch": setting.head.branch,
        "iteration": state.iterations,
        "working": working.map(|item| &item.id).collect::<Vec<_>>(),
        "waiting": waits.map(|(agent, wait)| json!({ "agent": agent, "until": wait.until })).collect::<Vec<_>>(),
        "paused": is_live && state.paused,
        "todos": state.todos,
        "seconds": run.seconds(now),
        "usage": state.usage(),
        "limits": setting.limits,
        "outcome": state.ending.as_ref().map(|ending| ending.outcome),
        "reason": state.ending.as_ref().map(|ending| &ending.reason),
        "exit_code": state.ending.as_ref().map(|ending| ending.exit_code),
        "resumable": !is_live && state.resumable(),
    })
}

fn run_lines(run: &Standing, setting: &Setting, pid: Option<u32>) -> Vec<Line> {
    let (state, now) = (&run.state, Timestamp::now());
    let detail = |tone, text: &str| Line::after(Tone::Plain, "  ").and(tone, text).prose();
    let (tone, headline) = run.headline();
    let why = match (&state.ending, pid) {
        (Some(ending), _) => format!(": {}", one_line(&ending.reason, 400)),
        (None, Some(pid)) => format!(" as process {pid}"),
        (None, None) => format!(": {CUT_OFF}"),
    };
    let used = [
        format!("iteration {}", state.iterations),
        span(run.seconds(now)),
        state.usage().to_string(),
    ];
    let mut lines = vec![
        Line::of(Tone::Strong, &format!("Run {}: {}", setting.run, wording::job(&setting.job))),
        detail(tone, headline).and(Tone::Plain, &why),
        detail(
            Tone::Faint,
            &dotted([wording::workplace(setting), wording::limits(&setting.limits)]),
        ),
        detail(Tone::Plain, &dotted(used)),
    ];
    if run.life == Life::Running {
        let phrases = run.pulse.phrases(state, now);
        lines.extend(phrases.iter().map(|phrase| detail(Tone::Accent, &phrase.text)));
    }
    let done = state.todos.iter().take_while(|todo| todo.status == TodoStatus::Completed).count();
    let passed_over = done.min(state.todos.len().saturating_sub(MOST_LISTED));
    lines.extend(state.todos[passed_over..].iter().take(MOST_LISTED).map(todo_line));
    if let more @ 1.. = state.todos.len().saturating_sub(MOST_LISTED) {
        lines.push(detail(Tone::Faint, &format!("and {more} more, which --json lists")));
    }
    lines.extend(advice(state.ending.as_ref(), run.life).iter().map(|hint| Line::hint(hint)));
    lines
}
