//! A ralphex plan: each `### Task N:` or `### Iteration N:` section is one story.

use crate::markdown::unit::{self, Unit};
use crate::markdown::{Document, Section, outline};
use crate::source::{Found, Source};
use crate::stages;

pub fn read(source: &Source, document: &Document) -> Option<Found> {
    let mut sections = task_sections(document, 3);
    if sections.is_empty() && source.path.contains("docs/plans/") {
        sections = task_sections(document, 4);
    }
    if sections.is_empty() {
        sections = task_sections(document, 2);
        // If most have checkboxes, it is a plain checklist, and those are its stories.
        let has_box = |(section, ..): &&(Section, _, _)| {
            document.checkboxes(section.body.clone()).next().is_some()
        };
        if sections.iter().filter(has_box).count() * 2 >= sections.len() {
            return None;
        }
    }
    let unit = |(section, id, title): &(Section, String, &str)| {
        Unit::of_section(document, section, id, title)
    };
    let mut units: Vec<Unit> = sections.iter().map(unit).collect();
    // A checklist may have a heading or two of this form, and Kiro's tasks have their own numbers.
    // Steps that are set aside count too, or ticking one could change the file's format.
    let steps = sections.iter().flat_map(|(section, ..)| document.checkboxes(section.body.clone()));
    let inside = steps.count();
    let boxes = || document.checkboxes(document.all());
    let numbered = boxes().filter(|(_, checkbox)| outline::split_number(checkbox.text).is_some());
    let is_a_spec = source.name() == "tasks.md" && numbered.count() * 2 > inside;
    if inside == 0 || inside * 3 < boxes().count() || is_a_spec {
        return None;
    }
    unit::in_sequence(&mut units);
    let mut found = unit::plan(source, document, "ralphex", "x", &units);
    for (section, id, _) in &sections {
        found.plan.warnings.extend(unit::nested_stories(document, section, id));
    }
    for section in document.sections().iter().filter(|section| section.level == 2) {
        if !unit::any_within(&units, &section.body) && stages::is_open_stage(document, section) {
            found.plan.warnings.push(document.not_run(section.heading, "it has no `### Task`"));
        }
    }
    let stories: Vec<&Section> = sections.iter().map(|(section, ..)| section).collect();
    found.plan.notes = document.notes_around(&stories);
    found.plan.references = source.siblings(&["requirements.md", "proposal.md", "design.md"]);
    Some(found)
}

/// The task sections whose headings are at `level`, each with its id and its title. Another
/// heading of that level does not end one, but a higher one does.
pub fn task_sections<'a>(
    document: &Document<'a>,
    level: usize,
) -> Vec<(Section<'a>, String, &'a str)> {
    let exact = regex!(r"(?i)^\W*(Task|Iteration)\s+([^:：]{1,24}?)\s*[:：]\**\s*(.*)");
    // ralphex itself takes such a heading for a part of the task above, which nobody intends.
    let loose = regex!(
        r"(?i)^\W*(Task|Iteration)[\s#]*([A-Z]{0,3}-?\d+(?:[.-]\d+)*[a-z]?|\b(?-i:[A-Z]))",
        r"(?:$|[\s*:：.)—–-]+)(.*)"
    );
    let mut sections = document.sections();
    sections.retain(|section| section.level == level);
    // With no heading in the exact form, it is a plain checklist.
    if !sections.iter().any(|section| exact.is_match(section.name)) {
        return Vec::new();
    }
    let mut tasks: Vec<(Section, String, &str)> = Vec::new();
    for section in sections {
        let found = loose.captures(section.name).or_else(|| exact.captures(section.name));
        let named = found.map(|found| {
            let id = format!("{}-{}", &found[1], found[2].replace(' ', "-"));
            (id, found.get(3).map_or("", |title| title.as_str()))
        });
        // "Task 1 notes" goes on about the task above.
        let is_new = |(id, _): &(String, &str)| {
            exact.is_match(section.name) || tasks.last().is_none_or(|(_, last, _)| last != id)
        };
        match (named.filter(is_new), tasks.last_mut()) {
            (Some((id, title)), _) => tasks.push((section, id, title)),
            (None, Some((task, ..))) if task.body.end == section.heading => {
                task.body.end = section.body.end;
            }
            (None, _) => {}
        }
    }
    tasks
}
