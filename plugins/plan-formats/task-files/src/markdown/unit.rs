//! A story that is done when its checkboxes are ticked, and the plan that such stories make.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ralph_plugin_sdk::plan_format::{Plan, State, Story, Warning};

use super::status::{self, Status};
use super::{Checkbox, Document, Section};
use crate::source::{Edit, Found, Source};
use crate::wording;

pub struct Unit {
    pub story: Story,
    /// The line of its task or its heading.
    pub position: usize,
    /// The lines whose checkboxes are ticked for it.
    pub boxes: Vec<usize>,
    /// Its status line, if it has that in the place of checkboxes.
    pub status: Option<usize>,
    /// The lines of the tasks that it is part of. Each is ticked with its last story.
    pub parents: Vec<usize>,
    /// Those of the `parents` whose own items are among its criteria.
    pub answers_for: Vec<usize>,
    pub left_out: LeftOut,
}

/// The lines of checkboxes that are no work for an agent, each with the reason.
pub type LeftOut = Vec<(usize, &'static str)>;

pub const DASHED: &str = "it is marked [-]";

/// The text under a task or a heading.
#[derive(Default)]
pub struct Body {
    pub description: String,
    pub criteria: Vec<String>,
    /// The lines of the checkboxes among the criteria.
    pub boxes: Vec<usize>,
    pub left_out: LeftOut,
}

impl Body {
    /// The items that `is_criterion` chooses by their position are criteria, with the text under
    /// them. The rest is the description.
    pub fn of(
        document: &Document,
        lines: impl IntoIterator<Item = usize>,
        is_criterion: impl Fn(usize) -> bool,
    ) -> Self {
        Self::with_dash(document, lines, is_criterion, false)
    }

    /// The same for a tool in which `[-]` may mean that a step is under way.
    pub fn with_dash(
        document: &Document,
        lines: impl IntoIterator<Item = usize>,
        is_criterion: impl Fn(usize) -> bool,
        dash_is_open: bool,
    ) -> Self {
        let mut body = Self::default();
        let mut description = Vec::new();
        let mut items: Vec<Vec<usize>> = Vec::new();
        let mut item_indent = None;
        // The level of a heading, and the indent of a step, that set aside what is under them.
        let mut heading_aside: Option<(usize, &str)> = None;
        let mut step_aside: Option<(usize, &str)> = None;
        for position in lines {
            let line = &document.lines[position];
            let checkbox = line.checkbox();
            if let Some((level, name)) = line.heading() {
                heading_aside = heading_aside
                    .filter(|&(outer, _)| outer < level)
                    .or_else(|| Some((level, wording::reason_not_to_run_under(name)?)));
            }
            step_aside =
                step_aside.filter(|&(outer, _)| line.indent > outer || line.text.is_empty());
            if let (None, Some(checkbox)) = (step_aside, &checkbox) {
                let reason = reason_not_to_run(checkbox)
                    .or(is_struck(without_number(checkbox.text)).then_some("it is struck out"))
                    .or((checkbox.tick == "-" && !dash_is_open).then_some(DASHED))
                    .or(heading_aside.map(|(_, reason)| reason));
                step_aside = reason.map(|reason| (line.indent, reason));
            }
            if let Some((_, reason)) = step_aside.filter(|_| !line.text.is_empty()) {
                body.left_out.extend(checkbox.map(|_| (position, reason)));
                continue;
            }
            let continues =
                item_indent.is_some_and(|indent| line.indent > indent || line.text.is_empty());
            match items.last_mut() {
                Some(item) if continues && checkbox.is_none() => item.push(position),
                _ if checkbox.is_some() || line.item_text().is_some() && is_criterion(position) => {
                    body.boxes.extend(checkbox.map(|_| position));
                    items.push(vec![position]);
                    item_indent = Some(line.indent);
                }
                _ => {
                    description.push(position);
                    item_indent = None;
                }
            }
        }
        let criterion = |item: Vec<usize>| {
            let first = document.lines[item[0]].item_text().unwrap_or_default();
            format!("{first}\n{}", document.quote(item[1..].iter().copied())).trim().to_owned()
        };
        body.criteria = items.into_iter().map(criterion).filter(|text| !text.is_empty()).collect();
        body.description = document.quote(description);
        body
    }

    /// One for each open checkbox that is left out.
    pub fn warnings(&self, document: &Document) -> Vec<Warning> {
        let open = self.left_out.iter().filter(|&&(position, _)| !is_ticked(document, position));
        open.map(|&(position, why)| document.not_run(position, why)).collect()
    }
}

/// A step's text after a number such as `#2`, `1.2` or `Subtask 1.2:`.
fn without_number(text: &str) -> &str {
    let number = regex!(r"(?i)^\**(#\d+|((sub)?task |step |ac-?)\d[\d.]*|\d+[.)][\d.]*)[:)*]*\s+");
    &text[number.find(text).map_or(0, |found| found.end())..]
}

pub fn reason_not_to_run(checkbox: &Checkbox) -> Option<&'static str> {
    if checkbox.is_starred {
        return Some("it is optional");
    }
    wording::reason_not_to_run(without_number(checkbox.text))
}

pub fn is_struck(text: &str) -> bool {
    text.starts_with("~~") && text.ends_with("~~")
}

impl Unit {
    /// A section is one story. If it has no checkbox, a status line says whether it is done.
    pub fn of_section(document: &Document, section: &Section, id: &str, title: &str) -> Self {
        let all: Vec<usize> = document.checkboxes(section.body.clone()).map(|(at, _)| at).collect();
        let status = Status::find(document, section.body.clone()).filter(|_| all.is_empty());
        let text = section
            .body
            .clone()
            .filter(|&at| status.as_ref().is_none_or(|status| status.position != at));
        let Body { description, criteria, mut boxes, left_out } =
            Body::of(document, text, |_| false);
        let mut reason = wording::reason_not_to_run(title);
        if boxes.is_empty() && !all.is_empty() {
            boxes = all;
            reason = Some("none of its steps is for an agent");
        }
        let state = if boxes.is_empty() {
            status::state_of(section, status.as_ref())
        } else {
            state_of(document, &boxes)
        };
        let title = if title.is_empty() { section.name } else { title };
        let story = Story {
            id: id.to_owned(),
            description,
            criteria,
            state: wording::unless(state, reason),
            kind: wording::kind(title),
            ..Story::new(title, document.path, document.lines[section.heading].number)
        };
        let status = status.map(|status| status.position);
        Self {
            story,
            position: section.heading,
            boxes,
            status,
            parents: Vec::new(),
            answers_for: Vec::new(),
            left_out,
        }
    }
}

pub fn state_of(document: &Document, boxes: &[usize]) -> State {
    if boxes.iter().all(|&at| is_ticked(document, at)) { State::Done } else { State::Open }
}

fn is_ticked(document: &Document, position: usize) -> bool {
    document.lines[position].checkbox().is_some_and(|checkbox| checkbox.is_ticked())
}

/// Has each story wait for those before it.
pub fn in_sequence(units: &mut [Unit]) {
    units.iter_mut().zip(0..).for_each(|(unit, stage)| unit.story.stage = Some(stage));
}

/// Whether all of `units` are finished or set aside, once the source's mark is set.
pub fn are_finished<'a>(
    source: &Source,
    mut units: impl Iterator<Item = (usize, &'a Unit)>,
) -> bool {
    units.all(|(index, unit)| match source.mark {
        Some(mark) if mark.story == index => mark.done,
        _ => unit.story.state != State::Open,
    })
}

/// The plan of `units`, with a warning for each open checkbox that none of them accounts for.
/// `usual_tick` is what the tool writes, for a file that has no tick yet.
pub fn plan(
    source: &Source,
    document: &Document,
    format: &str,
    usual_tick: &str,
    units: &[Unit],
) -> Found {
    let mut found = Found::new(Plan {
        title: document.title().map(Into::into),
        stories: units.iter().map(|unit| unit.story.clone()).collect(),
        warnings: unread_boxes(document, units),
        ..Plan::new(format, [source.path])
    });
    let statuses = units.iter().filter_map(|unit| Status::at(document, unit.status?));
    found.plan.warnings.extend(statuses.filter_map(|status| status.doubt(document)));
    let Some(mark) = source.mark else { return found };
    let unit = &units[mark.story];
    if unit.boxes.is_empty() {
        let status = unit.status.and_then(|position| Status::at(document, position));
        let word = if mark.done { status::DONE } else { status::OPEN };
        found.edit(source.path, [status::set(document, unit.position, status.as_ref(), word)]);
    }
    let follows = |parent: &&usize| {
        let children = units.iter().enumerate().filter(|(_, unit)| unit.parents.contains(parent));
        !mark.done || are_finished(source, children)
    };
    let mut ticks = document.checkboxes(document.all()).map(|(_, checkbox)| checkbox.tick);
    let tick = ticks.find(|tick| tick.eq_ignore_ascii_case("x")).unwrap_or(usual_tick);
    let lines = unit.boxes.iter().chain(unit.parents.iter().filter(follows));
    let boxes = lines.filter_map(|&position| document.lines[position].checkbox());
    let changed =
        boxes.filter(
            |checkbox| {
                if mark.done { !checkbox.is_ticked() } else { !checkbox.tick.is_empty() }
            },
        );
    let text = if mark.done { tick } else { " " };
    found.edit(source.path, changed.map(|checkbox| Edit::new(checkbox.span, text)));
    found
}

fn unread_boxes(document: &Document, units: &[Unit]) -> Vec<Warning> {
    let mut read: HashSet<usize> = HashSet::new();
    let mut parents: HashSet<usize> = HashSet::new();
    let left_out: HashMap<usize, &str> =
        units.iter().flat_map(|unit| unit.left_out.iter().copied()).collect();
    for unit in units {
        read.extend(&unit.boxes);
        parents.extend(&unit.parents);
        if unit.story.state != State::Done {
            read.extend(&unit.parents);
        }
    }
    let with_state = |state: State| units.iter().filter(move |unit| unit.story.state == state);
    let under_way: HashSet<&usize> =
        with_state(State::Open).flat_map(|unit| &unit.parents).collect();
    let mut unasked: HashSet<usize> = HashSet::new();
    for unit in with_state(State::Done) {
        // No task under it is left to run, or the one that has its items was done out of turn.
        for parent in unit.parents.iter().filter(|parent| !under_way.contains(parent)) {
            read.remove(parent);
        }
        unasked.extend(unit.answers_for.iter().filter(|parent| under_way.contains(parent)));
    }
    read.retain(|position| !unasked.contains(position));
    let warn = |position: usize| {
        let line = &document.lines[position];
        let checkbox = line.checkbox();
        let reason = left_out.get(&position).copied();
        let why = match reason.or_else(|| reason_not_to_run(checkbox.as_ref()?)) {
            _ if checkbox.is_some_and(|checkbox| is_struck(checkbox.text)) => return None,
            Some(reason) => reason,
            None if line.is_code => "it is in a code block",
            None if unasked.contains(&position) => {
                "its own items go with its last task, which is done"
            }
            None if parents.contains(&position) => "all the tasks under it are done",
            None => "it is not one of the plan's tasks",
        };
        Some(document.not_run(position, why))
    };
    let open = document.all().filter(|&position| document.lines[position].shows_open_box());
    open.filter(|position| !read.contains(position)).filter_map(warn).collect()
}

/// Whether any of `units` is written among `lines`.
pub fn any_within(units: &[Unit], lines: &Range<usize>) -> bool {
    let first = units.partition_point(|unit| unit.position < lines.start);
    units.get(first).is_some_and(|unit| unit.position < lines.end)
}

/// A warning for each heading in the story `id` that has the form of another story's. `Task 1.2`
/// belongs in `Task-1`, and `Task 2` does not.
pub fn nested_stories(document: &Document, section: &Section, id: &str) -> Vec<Warning> {
    let parts = |name| regex!(r"^\W*([^\s\d#-]+)[\s#-]*(\d+)").captures(name);
    let Some(own) = parts(id) else { return Vec::new() };
    let is_other = |&position: &usize| {
        let found = document.lines[position].heading().and_then(|(_, name)| parts(name));
        found.is_some_and(|found| found[1].eq_ignore_ascii_case(&own[1]) && found[2] != own[2])
    };
    let what = format!("is read as part of {id}: its heading is deeper than the others");
    section.body.clone().filter(is_other).map(|at| document.warning(at, &what)).collect()
}
