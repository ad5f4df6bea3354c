//! The export of a beads database: one issue a line.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use ralph_plugin_sdk::plan_format::{Plan, Story};
use ralph_plugin_sdk::{Error, Result};

use crate::data::{self, Node};
use crate::graph::{self, Task};
use crate::source::{Edit, Found, Source, note};
use crate::wording;

/// What `bd ready` never hands out.
const NOT_WORK: [&str; 8] =
    ["merge-request", "gate", "molecule", "message", "agent", "role", "rig", "event"];

pub fn read(source: &Source, text: &str) -> Result<Option<Found>> {
    let mut issues = Vec::new();
    let mut offset = 0;
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        if !line.trim().is_empty() && !line.trim_start().starts_with("//") {
            match data::json(line, offset) {
                Ok(issue) => issues.push((issue, number)),
                Err(_) if issues.is_empty() && !source.path.contains(".beads/") => return Ok(None),
                Err(fault) => return Err(fault.within(source.path, text)),
            }
        }
        offset += line.len();
    }
    issues.retain(|(issue, _)| {
        ["", "issue"].contains(&issue.text_of("_type"))
            && issue.get("id").is_some()
            && issue.text_of("status") != "tombstone"
    });
    if issues.is_empty() {
        return Ok(None);
    }
    if let Some((_, line)) = issues.iter().find(|(issue, _)| issue.text_of("title").is_empty()) {
        return Err(Error::new(format!("{}:{line}: this issue has no title", source.path)));
    }
    issues.sort_by_key(|(issue, _)| {
        let priority =
            issue.text_of("priority").trim_start_matches(['P', 'p']).parse().unwrap_or(0_u32);
        (priority, issue.text_of("created_at").parse::<Timestamp>().ok())
    });
    let mut tasks: Vec<Task> =
        issues.iter().map(|(issue, line)| task_of(issue, source.path, *line)).collect();
    let parents: HashSet<String> = tasks.iter().filter_map(|task| task.parent.clone()).collect();
    for (task, (issue, _)) in tasks.iter_mut().zip(&issues) {
        if ["epic", "milestone"].contains(&issue.text_of("issue_type")) {
            task.is_container = parents.contains(&task.story.id);
            task.story.state =
                wording::unless(task.story.state.clone(), Some("it is an epic with no issues"));
        }
    }
    let mut plan = Plan::new("beads", [source.path]);
    let positions = graph::add_stories(&mut plan, &tasks);
    let mut found = Found::new(plan);
    if let Some(mark) = source.mark {
        found.edit(source.path, set_status(text, &issues[positions[mark.story]].0, mark.done));
    }
    Ok(Some(found))
}

fn task_of(issue: &Node, path: &str, line: usize) -> Task {
    let linked = |types: &[&str]| -> Vec<String> {
        let links = issue.items_of("dependencies").iter();
        let links = links.filter(|link| types.contains(&link.text_of("type")));
        links.map(|link| link.text_of("depends_on_id").to_owned()).collect()
    };
    let title = issue.text_of("title");
    let issue_type = issue.text_of("issue_type");
    let state = match issue.text_of("status") {
        status @ "pinned" => wording::deferred_by_status(status),
        status => wording::state(status),
    };
    let reason = if NOT_WORK.contains(&issue_type) {
        Some("its type is not one of work")
    } else if !linked(&["conditional-blocks"]).is_empty() {
        Some("it is only for when another issue fails")
    } else {
        issue
            .get("defer_until")
            .filter(|date| !date.text().is_empty())
            .map(|_| "it has a `defer_until`")
    };
    let criteria = issue.text_of("acceptance_criteria").lines();
    let criteria =
        criteria.map(|line| regex!(r"^\s*([-*] )?(\[.\] )?").replace(line, "").trim().to_owned());
    let comments: Vec<&str> =
        issue.items_of("comments").iter().map(|comment| comment.text_of("text")).collect();
    let notes = [
        note("Design", issue.text_of("design")),
        note("Notes", issue.text_of("notes")),
        note("Comments", &comments.join("\n\n")),
    ];
    let kind = match issue_type {
        "bug" => Some("fix".to_owned()),
        "feature" | "chore" | "docs" => Some(issue_type.to_owned()),
        _ => wording::kind(title),
    };
    let story = Story {
        id: issue.text_of("id").to_owned(),
        description: issue.text_of("description").to_owned(),
        criteria: criteria.filter(|line| !line.is_empty()).collect(),
        state: wording::unless(state, reason),
        kind,
        depends_on: linked(&["blocks", "waits-for"]),
        notes: notes.into_iter().flatten().collect(),
        ..Story::new(title, path, line)
    };
    Task { story, parent: linked(&["parent-child"]).pop(), is_container: false }
}

/// beads wants `closed_at` on just the closed issues, and its import keeps the later version of an
/// issue. A plan format has no clock, so the time is one second after the last change.
fn set_status(text: &str, issue: &Node, done: bool) -> Vec<Edit> {
    let mut edits = vec![issue.set(text, "status", if done { "closed" } else { "open" })];
    let updated = issue.text_of("updated_at").parse::<Timestamp>();
    if let Ok(time) = updated.and_then(|time| time.checked_add(SignedDuration::from_secs(1))) {
        edits.push(issue.set(text, "updated_at", &time.to_string()));
        edits.extend(done.then(|| issue.set(text, "closed_at", &time.to_string())));
    }
    let closed_at = issue.get("closed_at").filter(|_| !done);
    edits.extend(closed_at.map(|time| Edit::new(time.span.clone(), "null")));
    edits
}
