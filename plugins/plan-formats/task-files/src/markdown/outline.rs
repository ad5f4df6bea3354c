//! Tasks that are checkboxes, and may have numbered tasks under them. The innermost are stories.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ralph_plugin_sdk::plan_format::{State, Story};

use super::unit::{self, Body, Unit};
use super::{Checkbox, Document};
use crate::source::note;
use crate::wording;

pub struct Rules {
    /// A task's id and title, if its text begins with an id.
    pub split_id: fn(&str) -> Option<(&str, &str)>,
    /// A nested checkbox that has an id is a task. Otherwise it is a criterion.
    pub has_subtasks: bool,
    /// A task's title asks for work of its own, even if it has tasks under it.
    pub parents_have_work: bool,
    /// `[-]` means that a task is under way. Otherwise its owner has set it aside.
    pub dash_is_open: bool,
}

struct Task<'a> {
    position: usize,
    checkbox: Checkbox<'a>,
    id: &'a str,
    title: &'a str,
    parent: Option<usize>,
    /// The positions of the headings above it, from the outside in.
    headings: Vec<usize>,
    body: Vec<usize>,
    reason_not_to_run: Option<&'static str>,
    /// The last of the tasks under it that are to be run.
    last_child: Option<usize>,
}

/// `1.2 Title`, also with a dot, a colon or emphasis after the number.
pub fn split_number(text: &str) -> Option<(&str, &str)> {
    let number = regex!(
        r"^(?:\*\*)?(?:Task )?(\d{1,4}(?:\.\d+)+[a-z]?|\d{1,4}\.[A-Z]\b|\d{1,4}[a-z]?)",
        r"([.:)]?)(?:\*\*)?[.:]?(\s*)"
    );
    let found = number.captures(text)?;
    let id = found.get(1)?.as_str();
    let title = &text[found[0].len()..];
    // "3 retries at most" and "2.5x faster" begin with no id.
    let is_set_apart = !found[3].is_empty() || !title.starts_with(|c: char| c.is_ascii());
    let looks_like_one = id.contains('.') || !found[2].is_empty();
    (is_set_apart && looks_like_one && !title.is_empty()).then_some((id, title))
}

/// The stories among `lines`, in the file's order.
pub fn units(document: &Document, lines: Range<usize>, rules: &Rules) -> Vec<Unit> {
    let mut tasks = tasks(document, lines, rules);
    for index in 0..tasks.len() {
        let Some(parent) = tasks[index].parent else { continue };
        let inherited = tasks[parent].reason_not_to_run;
        if tasks[index].reason_not_to_run.is_none() || inherited.is_some() {
            tasks[parent].last_child = Some(index);
        }
        tasks[index].reason_not_to_run = tasks[index].reason_not_to_run.or(inherited);
    }
    let leaves = (0..tasks.len()).filter(|&index| tasks[index].last_child.is_none());
    leaves.map(|index| unit_of(document, &tasks, index, rules)).collect()
}

/// Where most tasks have ids, checkboxes under a heading that has none review the plan itself.
pub fn drop_review_lists(document: &Document, units: &mut Vec<Unit>) {
    let named = || units.iter().filter(|unit| !unit.story.id.is_empty());
    if named().count() * 2 > units.len() {
        let with_ids: HashSet<_> = named().map(|unit| heading_of(document, unit)).collect();
        units.retain(|unit| with_ids.contains(&heading_of(document, unit)));
    }
}

/// The position of the nearest heading above it.
pub fn heading_of(document: &Document, unit: &Unit) -> Option<usize> {
    document.lines[unit.position].heading_above
}

fn tasks<'a>(document: &Document<'a>, lines: Range<usize>, rules: &Rules) -> Vec<Task<'a>> {
    const MAX_DEPTH: usize = 16;
    let mut tasks: Vec<Task> = Vec::new();
    let mut headings: Vec<(usize, usize, Option<&str>)> = Vec::new();
    // The tasks that the current line is under, from the outside in.
    let mut open: Vec<usize> = Vec::new();
    let mut by_id: HashMap<&str, usize> = HashMap::new();
    for position in lines {
        let line = &document.lines[position];
        if let Some((level, name)) = line.heading() {
            headings.retain(|&(outer, ..)| outer < level);
            headings.extend(
                (level > 1).then(|| (level, position, wording::reason_not_to_run_under(name))),
            );
        }
        if line.heading().is_some() || line.is_rule() {
            open.clear();
            continue;
        }
        let is_under =
            |&task: &usize| line.indent > document.lines[tasks[task].position].indent + 1;
        let depth = open.iter().take_while(|task| is_under(task)).count();
        let checkbox = line.checkbox().filter(|checkbox| !checkbox.text.is_empty());
        let text = checkbox.as_ref().map_or("", |checkbox| checkbox.text);
        let named =
            (rules.split_id)(if unit::is_struck(text) { text.trim_matches('~') } else { text });
        let is_subtask = rules.has_subtasks && named.is_some() && depth < MAX_DEPTH;
        let Some(checkbox) = checkbox.filter(|_| depth == 0 || is_subtask) else {
            if depth == 0 && line.checkbox().is_some() {
                open.clear();
            }
            // Text with no indent goes to the task just above it.
            let is_outdented = depth > 0 && !line.is_code && !line.text.is_empty();
            let owner = if is_outdented { open.get(depth - 1) } else { open.last() };
            owner.into_iter().for_each(|&owner| tasks[owner].body.push(position));
            continue;
        };
        open.truncate(depth);
        let (id, title) = named.unwrap_or(("", text));
        // A sub-task may be flush with its parent. Then its number says whose it is.
        let numbered_parent = id.rsplit_once('.').and_then(|(outer, _)| by_id.get(outer).copied());
        let numbered_parent = numbered_parent.filter(|_| id.matches('.').count() < MAX_DEPTH);
        let reason = unit::reason_not_to_run(&Checkbox { text: title, span: 0..0, ..checkbox });
        tasks.push(Task {
            position,
            checkbox,
            id,
            title,
            parent: open.last().copied().or(numbered_parent.filter(|_| rules.has_subtasks)),
            headings: headings.iter().map(|&(_, position, _)| position).collect(),
            body: Vec::new(),
            reason_not_to_run: reason.or_else(|| headings.iter().find_map(|&(.., reason)| reason)),
            last_child: None,
        });
        by_id.insert(id, tasks.len() - 1);
        open.push(tasks.len() - 1);
    }
    tasks
}

fn unit_of(document: &Document, tasks: &[Task], index: usize, rules: &Rules) -> Unit {
    let task = &tasks[index];
    let body = body_of(document, task, rules);
    let is_dashed = |task: &Task| task.checkbox.tick == "-" && !rules.dash_is_open;
    let mut lineage = std::iter::successors(Some(task), |task| Some(&tasks[task.parent?]));
    let boxes: Vec<usize> = [task.position].into_iter().chain(body.boxes).collect();
    let state = match unit::state_of(document, &boxes) {
        State::Open if unit::is_struck(task.checkbox.text) => State::Cancelled,
        State::Open if lineage.any(is_dashed) => State::Deferred(unit::DASHED.into()),
        state => wording::unless(state, task.reason_not_to_run),
    };
    let mut story = Story {
        id: task.id.to_owned(),
        description: body.description,
        criteria: body.criteria,
        state,
        kind: wording::kind(task.title),
        notes: note("Section", &section_of(document, task)).into_iter().collect(),
        ..Story::new(balanced(task.title), document.path, document.lines[task.position].number)
    };
    let mut parents = Vec::new();
    let mut answers_for = Vec::new();
    let mut child = index;
    let mut is_last = true;
    while let Some(outer) = tasks[child].parent {
        let parent = &tasks[outer];
        let text = document.quote(parent.body.iter().copied());
        story.notes.extend(note("Part of", &format!("{} {}\n{text}", parent.id, parent.title)));
        // The last story under a task completes it, so it answers for that task's own items too.
        is_last &= parent.last_child == Some(child);
        if is_last {
            let mut own = body_of(document, parent, rules);
            if rules.parents_have_work {
                own.criteria.insert(0, format!("{} is done too: {}", parent.id, parent.title));
            }
            story.kind = story.kind.filter(|_| own.criteria.is_empty());
            answers_for.extend((!own.criteria.is_empty()).then_some(parent.position));
            story.criteria.extend(own.criteria);
        }
        if parent.last_child.is_some() && !is_dashed(parent) {
            parents.push(parent.position);
            parents.extend(body_of(document, parent, rules).boxes);
        }
        child = outer;
    }
    Unit {
        story,
        position: task.position,
        boxes,
        status: None,
        parents,
        answers_for,
        left_out: body.left_out,
    }
}

/// Without the end of an emphasis that began before the task's id.
fn balanced(title: &str) -> String {
    let is_unbalanced =
        title.matches("**").count() % 2 == 1 && !title.trim_matches(['*', ' ']).is_empty();
    if is_unbalanced { title.replacen("**", "", 1) } else { title.to_owned() }
}

fn body_of(document: &Document, task: &Task, rules: &Rules) -> Body {
    let indent = document.lines[task.position].indent;
    let is_criterion = |position: usize| {
        let line = &document.lines[position];
        // An emphasised item is a reference, such as `_Requirements: 1.1_`.
        let is_reference = |text: &str| text.starts_with('_') || text.starts_with("**Validates");
        line.indent > indent && !line.item_text().is_some_and(is_reference)
    };
    // spec-kit ends a phase with a checkpoint, which is not its last task's.
    let is_own = |&position: &usize| !document.lines[position].text.starts_with("**Checkpoint");
    let lines = task.body.iter().copied().take_while(is_own);
    Body::with_dash(document, lines, is_criterion, rules.dash_is_open)
}

/// The headings above a task, each with the text that comes before its first task.
fn section_of(document: &Document, task: &Task) -> String {
    const MAX_LINES: usize = 40;
    let quote = |&heading: &usize| {
        let is_before = |position: &usize| {
            !task.headings.contains(position) && document.lines[*position].checkbox().is_none()
        };
        let lines = (heading + 1..task.position).take(MAX_LINES).take_while(is_before);
        let mut lines: Vec<usize> = lines.collect();
        // Such a heading is that of other tasks.
        let is_bare = |&mut position: &mut usize| {
            document.lines[position].text.is_empty() || document.lines[position].heading().is_some()
        };
        while lines.pop_if(is_bare).is_some() {}
        let name = document.lines[heading].heading().unwrap_or_default().1;
        format!("{name}\n{}", document.quote(lines)).trim().to_owned()
    };
    task.headings.iter().map(quote).collect::<Vec<_>>().join("\n")
}
