//! The overview as lines for a person, and as JSON.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Overview;
use crate::record::{Caveats, Evidence, Listed, RunInfo, Status, TodoStatus, WorkSpec, span, word};
use crate::text::{count, one_line, shown_path};
use crate::ui::evidence;
use crate::ui::feed::{CUT_OFF, Life, RunStatus};
use crate::ui::line::{Line, Tone, column_for, padded};
use crate::ui::live::print;
use crate::ui::narrator::todo_line;
use crate::ui::summary::advice;
use crate::ui::wording::{self, Tally, dotted};

const MAX_LISTED: usize = 30;

impl Overview {
    pub fn json(&self) -> Value {
        let run = self.run.as_ref().and_then(|run| Some((run, run.state.info.as_ref()?)));
        json!({
            "plan": self.plan.as_ref().map(|path| path.to_string_lossy()),
            "stories": self.stories.iter().map(|story| self.story_json(story)).collect::<Vec<_>>(),
            "counts": Tally::listed(&self.stories),
            "run": run.map(|(run, info)| run_json(run, info, self.pid)),
        })
    }

    fn story_json(&self, story: &Listed) -> Value {
        let mut shown = json!(story);
        let is_done = |id: &String| {
            self.stories.iter().any(|other| other.id == *id && other.state == Status::Done)
        };
        let is_free = self.needs.get(&story.id).into_iter().flatten().all(is_done);
        shown["ready"] = json!(story.state == Status::Open && is_free);
        if story.state == Status::Done {
            let (evidence, caveats) = self
                .evidence
                .get(&story.id)
                .cloned()
                .unwrap_or((Evidence::None, Caveats::default()));
            shown["evidence"] = json!(evidence);
            for (key, value) in json!(caveats).as_object().into_iter().flatten() {
                shown[key] = value.clone();
            }
        }
        shown
    }

    pub fn print(&self) {
        let plan = self.plan.as_deref().map(|path| self.plan_lines(path));
        let run = self
            .run
            .as_ref()
            .and_then(|run| run.state.info.as_ref().map(|info| run_lines(run, info, self.pid)));
        print(&plan.into_iter().chain(run).collect::<Vec<_>>().join(&Line::default()));
    }

    fn plan_lines(&self, path: &Path) -> Vec<Line> {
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
        shown.truncate(MAX_LISTED);
        shown.sort_by_key(|&(place, _)| place);

        let columns = column_for(shown.iter().map(|(_, story)| story.id.as_str()));
        let row = |&(_, story): &(usize, &Listed)| {
            let ((tone, mark), state) = match is_busy(story) {
                true => (wording::WORKING_MARK, "working".into()),
                false => (wording::status_mark(story.state), word(story.state)),
            };
            let margin = format!("  {mark} {state:<8} {}  ", padded(&story.id, columns));
            let line = Line::after(tone, &margin).and(Tone::Plain, &one_line(&story.title, 100));
            match self.evidence.get(&story.id) {
                Some((found, caveats)) => {
                    let (tone, grounds) = evidence::grounds(Some(*found), false, false, caveats);
                    line.and(tone, &format!(" · {grounds}")).prose()
                }
                None => line.prose(),
            }
        };
        let mut lines = vec![Line::of(Tone::Strong, &shown_path(path)).and(Tone::Plain, counts)];
        lines.extend(shown.iter().map(row));
        if let more @ 1.. = self.stories.len() - shown.len() {
            lines.push(Line::of(Tone::Faint, &format!("  and {more} more, which --json lists")));
        }
        lines
    }
}

fn run_json(run: &RunStatus, info: &RunInfo, pid: Option<u32>) -> Value {
    let (state, now) = (&run.state, Timestamp::now());
    let is_live = run.life == Life::Running;
    let working = state.listed.iter().filter(|item| is_live && run.pulse.is_busy_with(&item.id));
    let waits = state.waits.iter().filter(|(_, wait)| is_live && wait.until > now);
    json!({
        "number": info.run,
        "state": run.life,
        "live": is_live,
        "pid": pid,
        "job": info.job,
        "task": if let WorkSpec::Task { task, .. } = &info.job { Some(task) } else { None },
        "agent": info.agent,
        "model": info.model,
        "branch": info.head.branch,
        "iteration": state.iterations,
        "working": working.map(|item| &item.id).collect::<Vec<_>>(),
        "waiting": waits.map(|(agent, wait)| json!({ "agent": agent, "until": wait.until })).collect::<Vec<_>>(),
        "paused": is_live && state.paused,
        "todos": state.todos,
        "seconds": run.seconds(now),
        "usage": state.usage(),
        "limits": info.limits,
        "outcome": state.ending.as_ref().map(|ending| ending.outcome),
        "reason": state.ending.as_ref().map(|ending| &ending.reason),
        "exit_code": state.ending.as_ref().map(|ending| ending.exit_code),
        "resumable": !is_live && state.resumable(),
    })
}

fn run_lines(run: &RunStatus, info: &RunInfo, pid: Option<u32>) -> Vec<Line> {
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
        Line::of(Tone::Strong, &format!("Run {}: {}", info.run, wording::job(&info.job))),
        detail(tone, headline).and(Tone::Plain, &why),
        detail(Tone::Faint, &dotted([wording::workplace(info), wording::limits(&info.limits)])),
        detail(Tone::Plain, &dotted(used)),
    ];
    if run.life == Life::Running {
        let phrases = run.pulse.phrases(state, now);
        lines.extend(phrases.iter().map(|phrase| detail(Tone::Accent, &phrase.text)));
    }
    let done = state.todos.iter().take_while(|todo| todo.status == TodoStatus::Completed).count();
    let passed_over = done.min(state.todos.len().saturating_sub(MAX_LISTED));
    lines.extend(state.todos[passed_over..].iter().take(MAX_LISTED).map(todo_line));
    if let more @ 1.. = state.todos.len().saturating_sub(MAX_LISTED) {
        lines.push(detail(Tone::Faint, &format!("and {more} more, which --json lists")));
    }
    lines.extend(advice(state.ending.as_ref(), run.life).iter().map(|hint| Line::hint(hint)));
    lines
}
