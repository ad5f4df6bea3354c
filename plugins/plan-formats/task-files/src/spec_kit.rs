//! spec-kit's `tasks.md`: `- [ ] T001 [P] [US1] Text`, under phases.

use std::collections::{BTreeSet, HashSet};

use ralph_plugin_sdk::plan_format::Story;

use crate::markdown::outline::{self, Rules};
use crate::markdown::unit::{self, Unit};
use crate::markdown::{Document, Section};
use crate::source::{Found, Source, note};
use crate::wording;

const RULES: Rules =
    Rules { split_id, has_subtasks: true, parents_have_work: true, dash_is_open: false };
const BESIDE: &[&str] =
    &["spec.md", "plan.md", "data-model.md", "contracts", "research.md", "quickstart.md"];

pub fn read(source: &Source, document: &Document) -> Option<Found> {
    if !document.checkboxes(document.all()).any(|(_, checkbox)| split_id(checkbox.text).is_some()) {
        return read_sections(source, document);
    }
    let references = source.siblings(BESIDE);
    let has_tags = document.text.contains("[P]") || document.text.contains("[US1]");
    let has_title = document.title().is_some_and(|title| title.starts_with("Tasks:"));
    if !has_tags && !has_title && (source.name() != "tasks.md" || references.is_empty()) {
        return None;
    }
    let mut units = outline::units(document, document.all(), &RULES);
    outline::drop_review_lists(document, &mut units);

    let spec = source.text(&source.beside("spec.md")).unwrap_or_default();
    let spec = Document::parse("", &spec);
    let mut earlier = HashSet::new();
    let mut stage = 0;
    let mut parallel_under = None;
    for unit in &mut units {
        let under = Some(outline::heading_of(document, unit));
        let story = &mut unit.story;
        let tags = take_tags(story);
        let is_parallel = tags.contains("[P]");
        stage += u32::from(!is_parallel || parallel_under != under);
        parallel_under = under.filter(|_| is_parallel);
        story.stage = Some(stage);
        story.depends_on = dependencies(story).filter(|id| earlier.contains(id)).collect();
        story.notes.extend(note("From spec.md", &cited(&spec, story, &tags)));
        earlier.insert(story.id.clone());
    }
    let mut found = unit::plan(source, document, "spec-kit", "X", &units);
    found.plan.references = references;
    Some(found)
}

/// A plan whose tasks are headings, such as `#### T001: Title`.
fn read_sections(source: &Source, document: &Document) -> Option<Found> {
    let mut sections = document.sections();
    sections.retain(|section| split_id(section.name).is_some());
    let level = sections.first().filter(|_| source.name() == "tasks.md")?.level;
    sections.retain(|section| section.level == level);
    let unit = |section: &Section| {
        let (id, title) = split_id(section.name)?;
        Some(Unit::of_section(document, section, id, title))
    };
    let mut units: Vec<Unit> = sections.iter().filter_map(unit).collect();
    unit::in_sequence(&mut units);
    let mut found = unit::plan(source, document, "spec-kit", "X", &units);
    found.plan.notes = document.notes_around(&Vec::from_iter(&sections));
    found.plan.references = source.siblings(BESIDE);
    Some(found)
}

fn split_id(text: &str) -> Option<(&str, &str)> {
    let id = regex!(
        r"^(?:\*\*|\[|`)?(T-?\d{2,4}(?:[a-zA-Z]\d?|\.\d+|-[a-zA-Z0-9]+)?)",
        r"(?::?\*\*|\]|`)?[:.]?\s+(?:[-–—] +)?"
    );
    let found = id.captures(text)?;
    Some((found.get(1)?.as_str(), &text[found[0].len()..]))
}

/// Takes `[P]` and `[US1]` off the front of the title.
fn take_tags(story: &mut Story) -> String {
    let tags = regex!(r"^(\**\[(P|US\d+[^\]]*)\]\**\s*)+").find(&story.title);
    let end = tags.map(|tags| tags.end()).filter(|&end| end < story.title.len());
    let tags: String = story.title.drain(..end.unwrap_or_default()).collect();
    story.kind = story.kind.take().or_else(|| wording::kind(&story.title));
    story.state = wording::unless(story.state.clone(), wording::reason_not_to_run(&story.title));
    tags
}

/// The ids in "(depends on T002, T003)".
fn dependencies(story: &Story) -> impl Iterator<Item = String> {
    let clauses = [&story.title, &story.description].into_iter().chain(&story.criteria);
    let clauses = clauses.filter_map(|text| text.split_once("epends on").map(|(_, rest)| rest));
    clauses.flat_map(|rest| regex!(r"T\d+[a-z]?").find_iter(rest)).map(|id| id.as_str().to_owned())
}

/// The user story and the requirements that a task names.
fn cited(spec: &Document, story: &Story, tags: &str) -> String {
    let mut quotes = Vec::new();
    for number in regex!(r"US(\d+)").captures_iter(tags) {
        let name = format!("User Story {} ", &number[1]);
        let is_named = |heading: &str| format!("{} ", heading.replace(':', " ")).starts_with(&name);
        let section = spec.sections().into_iter().find(|section| is_named(section.name));
        quotes.extend(section.map(|section| spec.quote(section.heading..section.body.end)));
    }
    let text = [&story.title, &story.description].into_iter().chain(&story.criteria);
    let ids = text.flat_map(|text| regex!(r"\b(N?FR|SC)-\d+[a-z]?").find_iter(text));
    for id in ids.map(|id| id.as_str()).collect::<BTreeSet<_>>() {
        let defines = |&position: &usize| {
            let text = spec.lines[position].text.trim_start_matches(['-', '*', ' ']);
            text.strip_prefix(id).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        quotes.extend(spec.all().find(defines).map(|position| spec.quote(spec.item(position))));
    }
    quotes.join("\n\n")
}
