//! A BMAD story file. Its tasks are under `Tasks / Subtasks`, and cite its numbered criteria.

use std::collections::{BTreeMap, BTreeSet};

use ralph_plugin_sdk::plan_format::State;

use crate::markdown::outline::{self, Rules};
use crate::markdown::status::Status;
use crate::markdown::unit::{self, Unit};
use crate::markdown::{Document, Section};
use crate::source::{Found, Source, note};
use crate::{ralphex, sprint, wording};

const RULES: Rules =
    Rules { split_id, has_subtasks: false, parents_have_work: false, dash_is_open: false };

pub fn read(source: &Source, document: &Document) -> Option<Found> {
    let sections = document.sections();
    let is_story = document.title().is_some_and(|title| regex!(r"^Story:? +\d").is_match(title));
    let tasks = sections.iter().find(|section| {
        regex!(r"(?i)^\W*Tasks *(/|&|and) *(Subtasks|Acceptance)").is_match(section.name)
            || is_story && section.name == "Tasks"
    })?;
    let mut units = units(document, tasks);
    if units.is_empty() {
        return None;
    }
    let status = Status::find(document, 0..tasks.heading);
    let is_closed = status.as_ref().is_some_and(|status| status.state() == State::Done);
    let criteria = sections.iter().find(|section| section.name.contains("Acceptance Criteria"));
    let criteria = criteria.map(|section| numbered(document, section)).unwrap_or_default();
    for Unit { story, .. } in &mut units {
        let quotes = cited(&story.title, &criteria).join("\n");
        story.notes.extend(note("The acceptance criteria that it cites", &quotes));
        let reason = is_closed.then_some("the status of its story is done");
        story.state = wording::unless(story.state.clone(), reason);
    }
    let mut found = unit::plan(source, document, "BMAD", "x", &units);
    let is_record = regex!("(?i)record|change log|file list|review|qa results|^status");
    found.plan.notes = document
        .notes(|section| section.heading != tasks.heading && !is_record.is_match(section.name));

    // BMAD's developer hands a finished story over for review, here and in the sprint's file.
    let is_finished = unit::are_finished(source, units.iter().enumerate());
    let next_status = |old: &str| match source.mark {
        Some(mark) if !mark.done && sprint::is_implemented(old) => Some("in-progress"),
        Some(mark) if mark.done && is_finished && !sprint::is_implemented(old) => Some("review"),
        _ => None,
    };
    found.edit(source.path, status.and_then(|status| Some(status.set(next_status(status.value)?))));
    let path = source.beside(sprint::FILE_NAME);
    let text = source.text(&path).unwrap_or_default();
    let statuses = sprint::statuses(&text).and_then(Result::ok);
    let name = source.name();
    let entry = statuses.as_ref().and_then(|statuses| statuses.field(name.trim_end_matches(".md")));
    if let Some(entry) = entry {
        found.edit(&path, next_status(entry.value.text()).map(|status| entry.set(&text, status)));
        found.plan.files.push(path);
    }
    Some(found)
}

/// A task is a checkbox with its subtasks, or a heading with the checkboxes under it.
fn units(document: &Document, tasks: &Section) -> Vec<Unit> {
    let mut units = Vec::new();
    let mut start = tasks.body.start;
    let mut sections = ralphex::task_sections(document, tasks.level + 1);
    sections.retain(|(section, ..)| tasks.body.contains(&section.heading));
    for (section, id, title) in sections {
        units.extend(outline::units(document, start..section.heading, &RULES));
        units.push(Unit::of_section(document, &section, &id, title));
        start = section.body.end;
    }
    units.extend(outline::units(document, start..tasks.body.end, &RULES));
    for Unit { story, .. } in &mut units {
        if story.id.starts_with(|c: char| c.is_ascii_digit()) {
            story.id.insert_str(0, "Task-");
        }
    }
    unit::in_sequence(&mut units);
    units
}

fn split_id(text: &str) -> Option<(&str, &str)> {
    let found = regex!(r"^(?:\*\*)?(?:Task +)?(\d+(?:\.\d+)?[a-z]?)(?:\*\*)?(?:[:.]| +[-–—])\** +")
        .captures(text)?;
    Some((found.get(1)?.as_str(), &text[found[0].len()..]))
}

/// Each criterion by its number, whether it is `1.`, `**AC1:**` or `### AC 1`.
fn numbered(document: &Document, section: &Section) -> BTreeMap<u32, String> {
    let start = regex!(r"^(?:(\d+)[.)] |[-*#\[\]xX ]*AC[- #]*(?:[\d.]+\.)?(\d+))");
    let mut starts: Vec<(u32, usize)> = Vec::new();
    for position in section.body.clone() {
        let line = &document.lines[position];
        let found = start.captures(line.text).filter(|_| line.indent < 2 && !line.is_code);
        let number = found.and_then(|found| found.get(1).or(found.get(2))?.as_str().parse().ok());
        let is_next = |number: &u32| starts.last().is_none_or(|(last, _)| number > last);
        starts.extend(number.filter(is_next).map(|number| (number, position)));
    }
    let ends = starts.iter().skip(1).map(|&(_, position)| position).chain([section.body.end]);
    starts
        .iter()
        .zip(ends)
        .map(|(&(number, start), end)| (number, document.quote(start..end)))
        .collect()
}

/// The criteria in "(AC: 1, #3-#5)" or "(AC: all)".
fn cited<'a>(title: &str, criteria: &'a BTreeMap<u32, String>) -> Vec<&'a str> {
    let Some(list) = regex!(r"[(\[]ACs?[\s:#\d-][^)\]]*").find(title) else { return Vec::new() };
    let mut numbers: BTreeSet<&u32> = BTreeSet::new();
    for range in regex!(r"(\d+)(?:\s*[-–]\s*(?:#|AC)?(\d+))?").captures_iter(list.as_str()) {
        let number = |group| range.get(group).and_then(|digits| digits.as_str().parse().ok());
        let range = number(1).unwrap_or(0)..=number(2).or(number(1)).unwrap_or(0);
        numbers.extend(criteria.keys().filter(|number| range.contains(*number)));
    }
    if list.as_str().to_lowercase().contains("all") {
        numbers.extend(criteria.keys());
    }
    numbers.into_iter().map(|number| criteria[number].as_str()).collect()
}
