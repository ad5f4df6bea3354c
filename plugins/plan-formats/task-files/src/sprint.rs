//! BMAD's `sprint-status.yaml`, which gives the status of each story of a project.

use std::collections::HashSet;

use ralph_plugin_sdk::plan_format::{Plan, State, Story, Warning};

use crate::data::{self, Fault, Node};
use crate::markdown::Document;
use crate::source::{Found, LineNumbers, Source, join, note, parent};
use crate::wording;

pub const FILE_NAME: &str = "sprint-status.yaml";

/// The map of statuses alone, because BMAD's template leaves other fields that are not valid YAML.
pub fn statuses(text: &str) -> Option<Result<Node, Fault>> {
    let start = regex!(r"(?mi)^development_status:").find(text)?.end();
    let end = regex!(r"\n[a-zA-Z_]").find_at(text, start).map_or(text.len(), |key| key.start());
    Some(data::yaml(&text[start..end], start))
}

pub fn read(source: &Source, text: &str, statuses: &Node) -> Found {
    let is_story = regex!(r"^(epic-)?\d+[a-z]?-\d|-story-");
    let (entries, others): (Vec<_>, Vec<_>) = statuses.fields().iter().partition(|entry| {
        is_story.is_match(&entry.key)
            || entry.value.text() == "ready-for-dev"
            || !(entry.key.starts_with("epic") || entry.key.ends_with("retrospective"))
    });
    let lines = LineNumbers::of(text);
    let epics = [
        join(parent(parent(source.path)), "planning-artifacts/epics.md"),
        join(parent(parent(source.path)), "epics.md"),
    ];
    let epics = epics.iter().find_map(|path| source.text(path)).unwrap_or_default();
    let epics = Document::parse("", &epics);
    let sections = epics.sections();
    let mut plan = Plan::new("BMAD", [source.path]);
    for (entry, stage) in entries.iter().zip(0..) {
        let numbered = regex!(r"^(\d+[a-z]?)-(\d+[a-z]?)-(.+)").captures(&entry.key);
        let title = numbered.as_ref().map_or(entry.key.clone(), |found| found[3].replace('-', " "));
        let title = if title.trim().is_empty() { format!("Story {}", stage + 1) } else { title };
        let name = numbered.map(|found| format!("Story {}.{}:", &found[1], &found[2]));
        let section =
            name.and_then(|name| sections.iter().find(|section| section.name.starts_with(&name)));
        let file = source.siblings(&[&format!("{}.md", entry.key)]).pop();
        let status = entry.value.text();
        plan.stories.push(Story {
            id: entry.key.clone(),
            description: section
                .map(|section| epics.quote(section.body.clone()))
                .unwrap_or_default(),
            state: if is_implemented(status) { State::Done } else { wording::state(status) },
            stage: Some(stage),
            notes: note("Do and tick every task of", &file.unwrap_or_default())
                .into_iter()
                .collect(),
            ..Story::new(title, source.path, lines.at(entry.at))
        });
    }
    let epic_of = |key: &str| regex!(r"\d+").find(key).map(|number| number.as_str().to_owned());
    let with_stories: HashSet<_> = entries.iter().map(|entry| epic_of(&entry.key)).collect();
    for epic in others.iter().filter(|other| !other.key.ends_with("retrospective")) {
        let is_open = wording::state(epic.value.text()) == State::Open;
        if is_open && !with_stories.contains(&epic_of(&epic.key)) {
            let message = format!("{} is not run: it has no stories", epic.key);
            plan.warnings.push(Warning::new(message, source.path, lines.at(epic.at)));
        }
    }
    // The stories' own files are there.
    plan.references
        .extend(Some(parent(source.path).to_owned()).filter(|folder| !folder.is_empty()));
    let mut found = Found::new(plan);
    if let Some(mark) = source.mark {
        let status = if mark.done { "review" } else { "in-progress" };
        found.edit(source.path, [entries[mark.story].set(text, status)]);
    }
    found
}

/// A story under review has had all that a developer does.
pub fn is_implemented(status: &str) -> bool {
    status.to_lowercase().trim_end_matches('.').ends_with("review")
        || wording::state(status) == State::Done
}
