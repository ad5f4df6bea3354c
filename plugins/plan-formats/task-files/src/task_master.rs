//! Task Master's `tasks.json`: a list of tasks under each tag. A task's subtasks are its stories.

use ralph_plugin_sdk::plan_format::{Note, Plan, State, Story, Warning};
use ralph_plugin_sdk::{Error, Result};

use crate::data::{self, Field, Node};
use crate::graph::{self, Task};
use crate::source::{Found, LineNumbers, Source, join, note, parent};
use crate::wording;

pub fn read(source: &Source, text: &str, root: &Node) -> Result<Option<Found>> {
    let lines = LineNumbers::of(text);
    let mut plan = Plan::new("Task Master", [source.path]);
    let is_tag = |field: &&Field| field.value.get("tasks").is_some_and(Node::is_list);
    let tags: Vec<&Field> = root.fields().iter().filter(is_tag).collect();
    let is_in_place = source.path.contains(".taskmaster/");
    let is_theirs = |tag: &&Field| tag.key == "master" || tag.value.get("metadata").is_some();
    let list = if root.get("tasks").is_some_and(Node::is_list) {
        // The form from before tags. Without subtasks, ralph's own reader does as well.
        let list = root.items_of("tasks");
        let has = |key| list.iter().any(|task| task.get(key).is_some());
        if !(is_in_place || has("testStrategy") && has("subtasks")) {
            return Ok(None);
        }
        list
    } else if tags.iter().any(|tag| is_in_place || is_theirs(tag)) {
        let current = current_tag(source, &tags)?;
        for tag in tags.iter().filter(|tag| tag.at != current.at) {
            if tag.value.items_of("tasks").iter().any(|task| state_of(task) == State::Open) {
                let message = format!(
                    "the tag `{}` is not run: the current one is `{}`",
                    tag.key, current.key
                );
                plan.warnings.push(Warning::new(message, source.path, lines.at(tag.at)));
            }
        }
        current.value.items_of("tasks")
    } else {
        return Ok(None);
    };

    let mut list: Vec<&Node> = list.iter().filter(|task| !task.fields().is_empty()).collect();
    list.sort_by_key(|task| (rank(task), task.items_of("dependencies").len()));
    let mut tasks = Vec::new();
    // For each of `tasks`, its node and that of its parent.
    let mut nodes = Vec::new();
    for node in list {
        let story = story_of(node, source.path, &lines);
        let subtasks = subtasks(node);
        for &subtask in &subtasks {
            let own = story_of(subtask, source.path, &lines);
            let is_last = subtasks.last().is_some_and(|last| last.span == subtask.span);
            tasks.push(as_subtask(own, &story, &subtasks, is_last));
            nodes.push((subtask, Some(node)));
        }
        let are_done = subtasks.iter().all(|subtask| is_closed(subtask));
        if story.state == State::Open && !subtasks.is_empty() && are_done {
            let message = format!("task {} is not run: all its subtasks are done", story.id);
            plan.warnings.push(Warning::new(message, source.path, story.line as usize));
        }
        tasks.push(Task { story, parent: None, is_container: !subtasks.is_empty() });
        nodes.push((node, None));
    }
    let positions = graph::add_stories(&mut plan, &tasks);

    let mut found = Found::new(plan);
    let Some(mark) = source.mark else { return Ok(Some(found)) };
    let (node, parent) = nodes[positions[mark.story]];
    found.edit(source.path, [node.set(text, "status", if mark.done { "done" } else { "pending" })]);
    // As in Task Master, a task's status follows those of its subtasks.
    if let Some(parent) = parent.filter(|parent| !mark.done || state_of(parent) == State::Open) {
        let others = subtasks(parent).into_iter().filter(|other| other.span != node.span);
        let is_done = mark.done && others.into_iter().all(is_closed);
        found.edit(
            source.path,
            [parent.set(text, "status", if is_done { "done" } else { "in-progress" })],
        );
    }
    Ok(Some(found))
}

fn current_tag<'a>(source: &Source, tags: &[&'a Field]) -> Result<&'a Field> {
    let state = source.text(&join(parent(parent(source.path)), "state.json")).unwrap_or_default();
    let state = data::json(&state, 0).ok();
    let named = state.as_ref().map_or("", |state| state.text_of("currentTag"));
    let find = |name: &str| tags.iter().find(|tag| tag.key == name);
    let filled: Vec<_> =
        tags.iter().filter(|tag| !tag.value.items_of("tasks").is_empty()).collect();
    let only = if let [only] = filled[..] { Some(only) } else { None };
    find(named).or(only).or(find("master")).copied().ok_or_else(|| {
        let names: Vec<&str> = tags.iter().map(|tag| tag.key.as_str()).collect();
        let names = names.join(", ");
        Error::new(format!(
            "{} has the tags {names}: choose one with `task-master use-tag`",
            source.path
        ))
    })
}

fn subtasks(task: &Node) -> Vec<&Node> {
    task.items_of("subtasks").iter().filter(|subtask| !subtask.fields().is_empty()).collect()
}

fn rank(task: &Node) -> u8 {
    match &*task.text_of("priority").to_lowercase() {
        "critical" => 0,
        "high" => 1,
        "low" => 3,
        _ => 2,
    }
}

fn state_of(task: &Node) -> State {
    match task.text_of("status") {
        status if status.eq_ignore_ascii_case("review") => wording::deferred_by_status(status),
        status => wording::state(status),
    }
}

fn is_closed(task: &Node) -> bool {
    matches!(state_of(task), State::Done | State::Cancelled)
}

fn story_of(task: &Node, path: &str, lines: &LineNumbers) -> Story {
    let id = task.text_of("id");
    let titles = [task.text_of("title"), task.text_of("description"), id, "Untitled"];
    let title = titles.into_iter().find(|title| !title.is_empty()).unwrap_or_default();
    let labelled = |(label, key)| note(label, &task.get(key)?.prose());
    let notes = [("Details", "details"), ("Test strategy", "testStrategy")];
    Story {
        id: id.to_owned(),
        description: task.text_of("description").to_owned(),
        criteria: task.texts_of("acceptanceCriteria"),
        state: state_of(task),
        kind: wording::kind(title),
        depends_on: task.texts_of("dependencies"),
        notes: notes.into_iter().filter_map(labelled).collect(),
        ..Story::new(title, path, lines.at(task.span.start))
    }
}

fn as_subtask(mut story: Story, parent: &Story, siblings: &[&Node], is_last: bool) -> Task {
    let full_id =
        |id: &str| if id.contains('.') { id.to_owned() } else { format!("{}.{id}", parent.id) };
    for id in &mut story.depends_on {
        // A plain number is a sibling's if there is one, and otherwise a task's.
        if *id != story.id && siblings.iter().any(|sibling| sibling.text_of("id") == id) {
            *id = full_id(id);
        }
    }
    story.id = full_id(&story.id);
    story.state = match (story.state, &parent.state) {
        (State::Open, State::Done) => State::Deferred(format!("task {} is done", parent.id)),
        (State::Open, inherited) => inherited.clone(),
        (own, _) => own,
    };
    let about = format!("task {}: {}\n{}", parent.id, parent.title, parent.description);
    story.notes.extend(note("Part of", &about));
    for Note { label, text } in &parent.notes {
        story.notes.push(Note::new(format!("{label} of the whole task"), text));
    }
    if is_last {
        story.criteria.extend(parent.criteria.iter().cloned());
    }
    Task { story, parent: Some(parent.id.clone()), is_container: false }
}
