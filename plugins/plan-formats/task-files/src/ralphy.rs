//! ralphy's `tasks` in YAML or JSON, each with `title`, `completed` and perhaps `parallel_group`.

use ralph_plugin_sdk::plan_format::{Plan, Story};
use ralph_plugin_sdk::{Error, Result};

use crate::data::Node;
use crate::source::{Found, LineNumbers, Source, note};
use crate::wording;

const KEYS: [&str; 5] = ["id", "title", "description", "completed", "parallel_group"];
/// People also use these names in files of this shape.
const MARKERS: [&str; 4] = ["completed", "passes", "done", "status"];
const DEPENDENCIES: [&str; 2] = ["depends_on", "dependencies"];
const CRITERIA: &str = "acceptance_criteria";

/// ralph reads a list in JSON itself, with more fields than these, but it knows no groups.
pub fn read_json(source: &Source, text: &str, root: &Node) -> Option<Found> {
    let tasks = root.items_of("tasks");
    let own = ["check", "allowTestChanges", "kind", "runWith", "priority"];
    let has = |key: &str| tasks.iter().any(|task| task.get(key).is_some());
    if !has("parallel_group") || own.iter().any(|key| has(key)) {
        return None;
    }
    read(source, text, root).ok()?
}

pub fn read(source: &Source, text: &str, root: &Node) -> Result<Option<Found>> {
    let tasks = root.items_of("tasks");
    if tasks.iter().all(|task| task.get("title").is_none()) {
        return Ok(None);
    }
    let lines = LineNumbers::of(text);
    let marker = |task: &Node| MARKERS.into_iter().find(|key| task.get(key).is_some());
    let group = |task: &Node| task.text_of("parallel_group").parse::<u16>().ok().map(u32::from);
    let has_groups = tasks.iter().any(|task| group(task).is_some());
    let mut plan = Plan::new("ralphy", [source.path]);
    let mut highest = 0;
    for task in tasks {
        let line = lines.at(task.span.start);
        let title = task.text_of("title").split_whitespace().collect::<Vec<_>>().join(" ");
        if title.is_empty() {
            return Err(Error::new(format!("{}:{line}: give this task a `title`", source.path)));
        }
        highest = highest.max(group(task).unwrap_or_default());
        let known = || KEYS.iter().chain(&MARKERS).chain(&DEPENDENCIES).chain([&CRITERIA]);
        let known: Vec<usize> = known().filter_map(|key| Some(task.field(key)?.at)).collect();
        let others = task.fields().iter().filter(|field| !known.contains(&field.at));
        let status = marker(task).map_or("", |key| task.text_of(key));
        plan.stories.push(Story {
            id: task.text_of("id").to_owned(),
            description: task.get("description").map(Node::prose).unwrap_or_default(),
            criteria: task.texts_of(CRITERIA),
            state: wording::unless(wording::state(status), wording::reason_not_to_run(&title)),
            kind: wording::kind(&title),
            depends_on: DEPENDENCIES.iter().flat_map(|key| task.texts_of(key)).collect(),
            // A task with no group comes after the groups that are written above it.
            stage: has_groups.then(|| group(task).map_or(highest * 2 + 1, |group| group * 2)),
            notes: others.filter_map(|field| note(&field.key, &field.value.prose())).collect(),
            ..Story::new(title, source.path, line)
        });
    }
    let mut found = Found::new(plan);
    if let Some(mark) = source.mark {
        let task = &tasks[mark.story];
        let key = marker(task).unwrap_or(MARKERS[0]);
        let words = if key == "status" { ["pending", "done"] } else { ["false", "true"] };
        found.edit(source.path, [task.set(text, key, words[usize::from(mark.done)])]);
    }
    Ok(Some(found))
}
