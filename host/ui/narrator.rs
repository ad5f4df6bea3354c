//! Tells a run's records as lines for a person. It reads no clock and does no I/O, so a run reads
//! the same live, in `ralph logs` and in the dashboard.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::chatter::Chatter;
use super::feed::item_of;
use super::line::{Line, Tone, column_for, padded};
use super::summary::summary;
use super::wording::{self, Tally, dotted, gist, item_name, seconds_between};
use crate::record::{
    ActivityKind, Aim, Choice, Event, Evidence, Grade, Listed, Record, Request, Role, RunInfo,
    Status, Todo, TurnOutcome, Usage, Verdict, WorkSpec, span, word,
};
use crate::text::{count, one_line};

const GIST_LINES: usize = 10;
const TITLE_COLUMNS: usize = 100;
const MAX_TODOS: usize = 20;
const MAX_WARNINGS: usize = 10;

#[derive(Default)]
pub struct Narrator {
    /// When the run began, or was last resumed.
    began: Option<Timestamp>,
    is_plan: bool,
    /// The work is an agent's answers, which are told as they are taken.
    is_answered: bool,
    is_parallel: bool,
    tag_columns: usize,
    states: HashMap<String, Status>,
    todos: Vec<Todo>,
    usage: Usage,
    turns: BTreeMap<u32, Chatter>,
    /// Why the newest attempt at an item failed, where that has been told already.
    told_causes: HashMap<String, String>,
}

impl Narrator {
    pub fn tell(&mut self, record: &Record) -> Vec<Line> {
        let mut lines = Vec::new();
        if let Event::RunEnded(_) | Event::RunResumed(_) = record.event {
            lines = self.flush();
            self.turns.clear();
        }
        let (item, told) = match item_of(&record.event) {
            Some(item) => (item, self.of_item(item, record)),
            None => ("", self.of_run(record)),
        };
        lines.extend(self.tagged(item, told));
        lines
    }

    /// The unfinished lines of agents that have gone quiet.
    pub fn overdue(&mut self, now: Timestamp) -> Vec<Line> {
        self.with_each_turn(|chatter| chatter.overdue(now).into_iter().collect())
    }

    /// All that is held back for more to come.
    pub fn flush(&mut self) -> Vec<Line> {
        self.with_each_turn(Chatter::flush)
    }

    pub fn tally(&self) -> Tally {
        Tally::of(self.states.values().copied())
    }

    fn with_each_turn(&mut self, take: impl Fn(&mut Chatter) -> Vec<Line>) -> Vec<Line> {
        let taken = self.turns.values_mut().map(|chatter| (take(chatter), chatter.item.clone()));
        let taken: Vec<_> = taken.collect();
        taken.into_iter().flat_map(|(lines, item)| self.tagged(&item, lines)).collect()
    }

    /// With several jobs the lines of stories mix, so each says whose it is.
    fn tagged(&self, item: &str, mut lines: Vec<Line>) -> Vec<Line> {
        lines.iter_mut().for_each(|line| item.clone_into(&mut line.item));
        if !self.is_parallel || item.is_empty() || lines.is_empty() {
            return lines;
        }
        let tag = padded(item, self.tag_columns.max(column_for([item]))) + " ";
        let lines = lines.into_iter().filter(|line| line.spans().next().is_some());
        lines.map(|line| line.tagged(&tag)).collect()
    }

    fn of_run(&mut self, record: &Record) -> Vec<Line> {
        match &record.event {
            Event::RunStarted(info) => self.header(info, "", record.time),
            Event::RunResumed(info) => self.header(info, " resumed", record.time),
            Event::Items { items } => self.list(items),
            Event::Todos { todos } => self.list_todos(todos),
            Event::Baseline { verdicts, .. } => baseline(verdicts),
            // `catch-up` hands its merge over in this way.
            Event::Steered { request: Request::Decide { item, handover, .. }, .. }
                if item == crate::record::TASK && handover.work.is_some() =>
            {
                Vec::new()
            }
            Event::Steered { request, .. } => vec![remark(&steering(request))],
            Event::Waiting { agent, until, reason } => {
                let length = span(seconds_between(record.time, *until));
                let until = wording::local(*until, "%H:%M:%S");
                let text = format!("waiting {length} for {agent}, until {until}");
                vec![step((Tone::Caution, "…"), &text).aside(&one_line(reason, 160)).prose()]
            }
            Event::Saved { reference, what, file, .. } => saved(reference, what, file.as_deref()),
            Event::Summary { iteration, .. } => {
                vec![remark(&format!("summarised the work up to iteration {iteration}"))]
            }
            Event::Notice { message } => message.lines().map(remark).collect(),
            Event::Warning { message, .. } => warning(message),
            Event::RunEnded(ending) => {
                [Line::default()].into_iter().chain(summary(ending)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn of_item(&mut self, item: &str, record: &Record) -> Vec<Line> {
        match &record.event {
            Event::ItemStarted { conflicts, .. } if !conflicts.is_empty() => {
                let text = format!("conflicts to resolve in {}", crate::text::some_of(conflicts));
                vec![step((Tone::Caution, "!"), &text).prose()]
            }
            Event::IterationStarted { title, iteration, .. } => {
                self.told_causes.remove(item);
                vec![Line::default(), self.heading(item, title, *iteration)]
            }
            Event::TurnStarted { role, agent, .. } if *role != Role::Worker => {
                vec![remark(&format!("asking {}", wording::speaker(*role, agent)))]
            }
            Event::Activity { kind: ActivityKind::Text, .. } if self.is_answered => Vec::new(),
            Event::Activity { turn, kind, text, .. } => {
                let fresh = || Chatter::new(*turn, item, record.time);
                self.turns.entry(*turn).or_insert_with(fresh).hear(*kind, text, record.time)
            }
            Event::TurnEnded { .. } => self.turn_ended(record),
            Event::Verdict { verdict, .. } => {
                if verdict.rejects() {
                    self.told_causes.insert(item.to_owned(), verdict.summary.trim().to_owned());
                }
                judged(verdict)
            }
            Event::Failed { failure, .. } => {
                self.failed(item, &failure.reason, failure.verifier.is_some())
            }
            Event::Challenged { .. } => {
                self.told_causes.remove(item);
                vec![step((Tone::Caution, "●"), "claim challenged; the answer costs no iteration")]
            }
            Event::Queued { behind, .. } => {
                vec![remark(&format!("checking on top of {}", crate::text::some_of(behind)))]
            }
            Event::Rebased { onto, .. } => {
                let onto = if onto.is_empty() { "the branch as it is now" } else { onto };
                vec![remark(&format!("put on top of {}", one_line(onto, 200)))]
            }
            Event::Stuck { choice, .. } => vec![step((Tone::Caution, "!"), &stuck(choice)).prose()],
            Event::Done { .. } if self.is_answered => {
                self.settle(item, Status::Done);
                Vec::new()
            }
            Event::Done { commit, verified, by_person, evidence, caveats, .. } => {
                self.settle(item, Status::Done);
                let (tone, grounds) =
                    super::evidence::grounds(*evidence, *verified, *by_person, caveats);
                let commit = commit.as_ref().map(|id| wording::short_commit(id.as_str()));
                let commit = commit.map(|id| format!(", committed as {id}")).unwrap_or_default();
                let elapsed = self.began.map(|began| span(seconds_between(began, record.time)));
                let so_far = [
                    self.tally().progress(),
                    elapsed.unwrap_or_default(),
                    wording::spent(self.usage),
                ];
                let text = format!("{} {grounds}{commit}", item_name(item));
                vec![Line::after(tone, "  ● ").and(tone, &text).aside(&dotted(so_far))]
            }
            Event::Blocked { reason, .. } => {
                self.settle(item, Status::Blocked);
                let text = format!("{} is blocked", item_name(item));
                let headline = Line::after(Tone::Bad, "  ● ").and(Tone::Bad, &text);
                [headline].into_iter().chain(details(reason, 4)).collect()
            }
            Event::Skipped { .. } => {
                self.settle(item, Status::Skipped);
                let text = format!("{} is skipped", item_name(item));
                vec![Line::after(Tone::Caution, "  ● ").and(Tone::Caution, &text)]
            }
            Event::Reverted { commit, verified, .. } => {
                self.settle(item, Status::Open);
                let commit = commit.as_ref().map_or("", |id| wording::short_commit(id.as_str()));
                let grounds = if *verified { "the checks pass" } else { "no check ran" };
                let text = format!("{} is reverted by {commit}, and {grounds}", item_name(item));
                vec![Line::after(Tone::Caution, "  ● ").and(Tone::Caution, &text)]
            }
            Event::HandoverRefused { .. } => {
                vec![remark(&format!("nothing is committed for {}", item_name(item)))]
            }
            Event::Reopened { .. } => {
                self.settle(item, Status::Open);
                vec![remark(&format!("{} is open again", item_name(item)))]
            }
            Event::Warning { message, .. } if !self.is_parallel && self.is_plan => {
                warning(&format!("{item}: {message}"))
            }
            _ => self.of_run(record),
        }
    }

    fn header(&mut self, info: &RunInfo, resumed: &str, time: Timestamp) -> Vec<Line> {
        let gap = self.began.replace(time).map(|_| Line::default());
        self.is_plan = matches!(info.job, WorkSpec::Stories { .. });
        self.is_answered = matches!(info.job, WorkSpec::Planning | WorkSpec::Decomposition { .. });
        self.is_parallel = info.jobs > 1;
        self.states.clear();
        self.todos.clear();
        let name = if info.run == 0 { "ralph".into() } else { format!("Run {}", info.run) };
        let title = format!("{name}{resumed}: {}", wording::job(&info.job));
        let terms = dotted([wording::workplace(info), wording::limits(&info.limits)]);
        gap.into_iter().chain([Line::of(Tone::Strong, &title), plain_detail(&terms)]).collect()
    }

    fn list(&mut self, items: &[Listed]) -> Vec<Line> {
        let known = self.states.len();
        self.states = items.iter().map(|item| (item.id.clone(), item.state)).collect();
        self.tag_columns = column_for(items.iter().map(|item| item.id.as_str()));
        if !self.is_plan || known == self.states.len() {
            return Vec::new();
        }
        let text = format!("{}: {}", count(items.len(), "story", "stories"), self.tally());
        vec![if known == 0 {
            plain_detail(&text)
        } else {
            remark(&format!("the plan now has {text}"))
        }]
    }

    /// Only the todos that are new or have changed.
    fn list_todos(&mut self, todos: &[Todo]) -> Vec<Line> {
        let earlier = std::mem::replace(&mut self.todos, todos.to_vec());
        let earlier: HashMap<&str, &Todo> = earlier.iter().map(|todo| (&*todo.id, todo)).collect();
        let changed: Vec<&Todo> =
            todos.iter().filter(|todo| earlier.get(&*todo.id) != Some(todo)).collect();
        let more = Some(changed.len().saturating_sub(MAX_TODOS)).filter(|&more| more > 0);
        let more = more.map(|more| remark(&format!("and {more} more")));
        changed.into_iter().take(MAX_TODOS).map(todo_line).chain(more).collect()
    }

    fn heading(&self, item: &str, title: &str, iteration: u32) -> Line {
        let title = one_line(title, TITLE_COLUMNS);
        let is_named = !self.is_parallel && item != crate::record::TASK;
        let title = if is_named { format!("{}: {title}", item_name(item)) } else { title };
        let (tone, mark) = wording::WORKING_MARK;
        let line = Line::after(tone, &format!("{mark} ")).and(Tone::Strong, &title);
        line.aside(&format!("iteration {iteration}"))
    }

    fn turn_ended(&mut self, record: &Record) -> Vec<Line> {
        let Event::TurnEnded {
            turn,
            item,
            role,
            agent,
            outcome,
            message,
            seconds,
            usage,
            run_usage,
        } = &record.event
        else {
            return Vec::new();
        };
        self.usage = *run_usage;
        let chatter = self.turns.remove(turn);
        let mut chatter = chatter.unwrap_or_else(|| Chatter::new(*turn, item, record.time));
        let mut lines = chatter.flush();
        let what =
            format!("{} {}", wording::speaker(*role, agent), wording::turn_outcome(*outcome));
        let figures = dotted([format!("turn {turn}"), span(*seconds), wording::spent(*usage)]);
        if *outcome == TurnOutcome::Finished {
            if !chatter.spoke && *role == Role::Worker {
                lines.extend(chatter.hear(ActivityKind::Text, message, record.time));
                lines.extend(chatter.flush());
            }
            lines.push(Line::after(Tone::Faint, "  └ ").and(Tone::Faint, &what).aside(&figures));
        } else {
            self.told_causes.insert(item.clone(), message.trim().to_owned());
            lines.push(Line::after(Tone::Faint, "  └ ").and(Tone::Caution, &what).aside(&figures));
            if *outcome != TurnOutcome::Stopped {
                lines.extend(details(message, GIST_LINES));
            }
        }
        lines
    }

    fn failed(&mut self, item: &str, reason: &str, by_verifier: bool) -> Vec<Line> {
        let told = self.told_causes.remove(item);
        let is_told = told.is_some_and(|told| !told.is_empty() && reason.contains(&told));
        let what = if by_verifier { "claim rejected" } else { "attempt failed" };
        let headline = Line::after(Tone::Bad, "  ● ").and(Tone::Bad, what);
        let why = if is_told { Vec::new() } else { details(reason, GIST_LINES) };
        [headline].into_iter().chain(why).collect()
    }

    fn settle(&mut self, item: &str, status: Status) {
        self.told_causes.remove(item);
        self.states.entry(item.to_owned()).and_modify(|state| *state = status);
    }
}

pub fn todo_line(todo: &Todo) -> Line {
    let (tone, mark) = wording::todo_mark(todo.status);
    let name = format!("todo {}: ", one_line(&todo.id, 24));
    let line = Line::after(tone, &format!("  {mark} ")).and(Tone::Faint, &name);
    line.and(Tone::Plain, &one_line(&todo.content, TITLE_COLUMNS))
}

fn step((tone, mark): (Tone, &str), text: &str) -> Line {
    Line::after(tone, &format!("  {mark} ")).and(Tone::Plain, text)
}

fn remark(text: &str) -> Line {
    step((Tone::Faint, "·"), text)
}

fn plain_detail(text: &str) -> Line {
    Line::after(Tone::Plain, "  ").and(Tone::Faint, text).prose()
}

fn details(text: &str, most: usize) -> Vec<Line> {
    let line = |text: &String| Line::after(Tone::Plain, "      ").and(Tone::Plain, text).prose();
    gist(text, most).iter().map(line).collect()
}

fn warning(message: &str) -> Vec<Line> {
    let mut lines: Vec<Line> = gist(message, 20).iter().map(|text| Line::warning(text)).collect();
    for line in lines.iter_mut().skip(1) {
        *line = line.continued();
    }
    lines
}

fn baseline(verdicts: &[Verdict]) -> Vec<Line> {
    let line = |verdict: &Verdict| {
        let label = one_line(&verdict.label, TITLE_COLUMNS);
        let text = if verdict.verdict == Grade::Skip {
            let warning = one_line(&verdict.warnings.first()?.to_string(), 300);
            format!("{label}, before any work: {warning}")
        } else {
            let result = if verdict.rejects() { "fails" } else { "passes" };
            format!("{label} {result} before any work")
        };
        Some(step(wording::grade_mark(verdict.verdict), &text).aside(&span(verdict.seconds)))
    };
    verdicts.iter().filter_map(line).collect()
}

fn judged(verdict: &Verdict) -> Vec<Line> {
    let label = one_line(&verdict.label, TITLE_COLUMNS);
    let headline = step(wording::grade_mark(verdict.verdict), &label);
    let mut lines = vec![headline.aside(&wording::verdict_figures(verdict))];
    if verdict.evidence == Some(Evidence::Proved) {
        lines.extend(details(&verdict.summary, 1));
    }
    if verdict.rejects() {
        lines.extend(details(&verdict.explanation(), GIST_LINES));
    }
    let warnings = verdict.warnings.iter().take(MAX_WARNINGS);
    lines.extend(warnings.map(|finding| {
        Line::after(Tone::Caution, "    ! ")
            .and(Tone::Plain, &one_line(&finding.to_string(), 300))
            .prose()
    }));
    lines
}

fn saved(reference: &str, what: &str, file: Option<&str>) -> Vec<Line> {
    let command = Line::after(Tone::Plain, "      ").and(Tone::Faint, "to get it back: ");
    vec![
        step((Tone::Accent, "↳"), &format!("saved {}", one_line(what, 300))).prose(),
        command.and(Tone::Plain, &wording::retrieval(reference, file)),
    ]
}

fn stuck(choice: &Choice) -> String {
    let next = match choice {
        Choice::Retry => "trying another way".into(),
        Choice::Strategy(text) => format!("trying this: {}", one_line(text, 200)),
        Choice::Skip => "skipping it".into(),
        Choice::Stop => "stopping".into(),
    };
    format!("the same failure three times; {next}")
}

fn steering(request: &Request) -> String {
    match request {
        Request::Hint { text, story } => {
            let whom =
                story.as_ref().map_or("the next prompt".into(), |story| item_name(&story.id));
            format!("a hint for {whom}: {}", one_line(text, 200))
        }
        Request::Decide { item, decision, handover, .. } => {
            let what = match (handover.aim, &handover.redo) {
                (Some(Aim::Finish), _) => "verify the changes as they are".into(),
                (Some(Aim::Vouch), _) => "done, with the changes as they are".into(),
                (Some(Aim::Revert), _) => "revert".into(),
                (None, Some(redo)) => format!("redo: {}", one_line(&redo.feedback, 200)),
                (None, None) if handover.work.is_some() => "go on from the work so far".into(),
                (None, None) => word(decision),
            };
            format!("a person decided on {}: {what}", item_name(item))
        }
        Request::Cancel { after_iteration: true } => "asked to stop after this iteration".into(),
        Request::Cancel { after_iteration: false } => "asked to stop now".into(),
        Request::Pause => "paused: no new iteration starts".into(),
        Request::Continue => "going on".into(),
    }
}
