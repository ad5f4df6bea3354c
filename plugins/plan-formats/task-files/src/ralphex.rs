//! A ralphex plan: each `### Task N:` or `### Iteration N:` section is one story.

use crate::markdown::unit::{self, Unit};
use crate::markdown::{Document, Section, outline};
use crate::source::{Found, Source};

pub fn read(source: &Source, document: &Document) -> Option<Found> {
    let sections = task_sections(document, 3);
    let unit = |(section, id, title): &(Section, String, &str)| {
        Unit::of_section(document, section, id, title)
    };
    let mut units: Vec<Unit> = sections.iter().map(unit).collect();
    // A checklist may have a heading or two of this form, and Kiro's tasks have their own numbers.
    let inside: usize = units.iter().map(|unit| unit.boxes.len()).sum();
    let boxes = || document.checkboxes(document.all());
    let numbered = boxes().filter(|(_, checkbox)| outline::split_number(checkbox.text).is_some());
    let is_a_spec = source.name() == "tasks.md" && numbered.count() * 2 > inside;
    if inside == 0 || inside * 3 < boxes().count() || is_a_spec {
        return None;
    }
    unit::in_sequence(&mut units);
    let mut found = unit::plan(source, document, "ralphex", "x", &units);
    found.plan.notes = document.notes(|section| !unit::any_within(&units, &section.body));
    found.plan.references = source.siblings(&["requirements.md", "proposal.md", "design.md"]);
    Some(found)
}

/// The task sections whose headings are at `level`, each with its id and its title. Another
/// heading of that level does not end one, but a higher one does.
pub fn task_sections<'a>(
    document: &Document<'a>,
    level: usize,
) -> Vec<(Section<'a>, String, &'a str)> {
    let heading = regex!(r"(?i)^\W*(Task|Iteration)\s+([^:：]{1,24}?)\s*[:：]\**\s*(.*)");
    let mut tasks: Vec<(Section, String, &str)> = Vec::new();
    for section in document.sections().into_iter().filter(|section| section.level == level) {
        match (heading.captures(section.name), tasks.last_mut()) {
            (Some(found), _) => {
                let id = format!("{}-{}", &found[1], found[2].replace(' ', "-"));
                tasks.push((section, id, found.get(3).map_or("", |title| title.as_str())));
            }
            (None, Some((task, ..))) if task.body.end == section.heading => {
                task.body.end = section.body.end;
            }
            (None, _) => {}
        }
    }
    tasks
}
