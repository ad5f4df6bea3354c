//! An OpenSpec change's `tasks.md`: `## 1. Group`, then `- [ ] 1.1`.

use crate::markdown::outline::{self, Rules};
use crate::markdown::{Document, unit};
use crate::source::{Found, Source};

const RULES: Rules = Rules {
    split_id: outline::split_number,
    has_subtasks: true,
    parents_have_work: false,
    dash_is_open: false,
};

pub fn read(source: &Source, document: &Document) -> Option<Found> {
    document.checkboxes(document.all()).next()?;
    let has_proposal = source.name() == "tasks.md" && !source.siblings(&["proposal.md"]).is_empty();
    if !has_proposal && !source.path.contains("openspec/changes/") {
        return None;
    }
    let mut units = outline::units(document, document.all(), &RULES);
    unit::in_sequence(&mut units);
    let proposal = source.text(&source.beside("proposal.md")).unwrap_or_default();
    let mut found = unit::plan(source, document, "OpenSpec", "x", &units);
    found.plan.notes = Document::parse("", &proposal)
        .notes(|section| ["Why", "What Changes"].contains(&section.name));
    found.plan.references = source.siblings(&["proposal.md", "design.md", "specs"]);
    Some(found)
}
