//! Kiro's `tasks.md`: `1.`, then `1.1`, which cite `requirements.md` by number.

use std::collections::HashMap;

use ralph_plugin_sdk::plan_format::Story;

use crate::markdown::outline::{self, Rules};
use crate::markdown::{Document, unit};
use crate::source::{Found, Source, note};

const RULES: Rules = Rules {
    split_id: outline::split_number,
    has_subtasks: true,
    parents_have_work: false,
    dash_is_open: true,
};

pub fn read(source: &Source, document: &Document) -> Option<Found> {
    document.checkboxes(document.all()).next()?;
    let references = source.siblings(&["requirements.md", "bugfix.md", "design.md"]);
    let is_in_place =
        source.path.contains(".kiro/specs/") || source.name() == "tasks.md" && references.len() > 1;
    if !is_in_place && !document.text.contains("_Requirements:") {
        return None;
    }
    let text = source.text(&source.beside("requirements.md")).unwrap_or_default();
    let requirements = requirements(&Document::parse("", &text));
    let mut units = outline::units(document, document.all(), &RULES);
    outline::drop_review_lists(document, &mut units);
    unit::in_sequence(&mut units);
    for unit in &mut units {
        let quotes = cited(&unit.story)
            .filter_map(|number| Some(format!("{number}: {}", requirements.get(number)?)));
        let quotes = quotes.collect::<Vec<_>>().join("\n");
        unit.story.notes.extend(note("The requirements that it cites", &quotes));
    }
    let mut found = unit::plan(source, document, "Kiro", "x", &units);
    found.plan.notes = document
        .notes(|section| section.name == "Overview" && !unit::any_within(&units, &section.body));
    found.plan.references = references;
    Some(found)
}

fn cited(story: &Story) -> impl Iterator<Item = &str> {
    let lines = story.description.lines().map(|line| line.trim_start_matches(['-', '*', ' ']));
    let lists = lines.filter(|line| line.starts_with('_') || line.contains("Requirements"));
    let lists = lists.filter(|line| !line.starts_with("_Depend"));
    lists.flat_map(|list| regex!(r"\d+(\.\d+)?").find_iter(list)).map(|number| number.as_str())
}

/// The text of requirement `2`, and of its criterion `2.1`.
fn requirements(document: &Document) -> HashMap<String, String> {
    let mut requirements = HashMap::new();
    for section in document.sections() {
        let Some(found) = regex!(r"^[^\d]{2,14}?(\d+)($|[^.\d]|\. )").captures(section.name) else {
            continue;
        };
        let number = &found[1];
        for position in section.body.clone() {
            let line = &document.lines[position];
            let Some(item) = regex!(r"^(?:\d+\.)?(\d+)[.)]? +").captures(line.text) else {
                continue;
            };
            let text = document.quote(document.item(position));
            let text = text.strip_prefix(&item[0]).unwrap_or(&text).to_owned();
            requirements.entry(format!("{number}.{}", &item[1])).or_insert(text);
        }
        requirements.entry(number.to_owned()).or_insert_with(|| document.quote(section.body));
    }
    requirements
}
