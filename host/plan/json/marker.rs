//! How a JSON story says that it is done.

use std::ops::Range;

use jsonc_parser::ast::Value as Node;

use super::fields::{Field, Fields, is_blank, text_of};
use super::story::Report;
use crate::error::Result;
use crate::input::fold;
use crate::input::json::Tree;
use crate::plan::Mark;
use crate::plan::problem::Rule;
use crate::text::one_line;

/// The fields that may be a marker. Where a story has several, the earlier one wins.
pub const NAMES: &[&str] =
    &["passes", "passed", "done", "complete", "completed", "status", "state"];
pub const STATUSES: &[&str] = &["state", "status"];

const DONE: &str = "true yes 1 done complete completed finished closed resolved merged verified \
    pass passed passes passing ✅ 完了 완료";
const CANCELLED: &str = "cancelled canceled skip skipped wontfix wontdo dropped abandoned obsolete";
const OPEN: &str = "false no 0 todo open pending new ready planned backlog draft notstarted notdone \
    incomplete partial started inprogress doing wip active review inreview blocked fail failed \
    failing 未着手 未完了 進行中 대기 미완료 진행중";

#[derive(Default)]
pub struct Marker {
    pub mark: Mark,
    pub cancelled_elsewhere: bool,
    /// The field's name as it is written, and as one of `NAMES`.
    pub name: Option<(Range<usize>, &'static str)>,
    /// One value, unless the field is given twice.
    pub values: Vec<Range<usize>>,
    /// Fields that have a marker's name and another meaning.
    pub taken: Vec<&'static str>,
}

/// What the first marker among `fields` that is understood says.
pub fn among(fields: &Fields) -> Option<Mark> {
    fields.peek(NAMES).find_map(|field| meaning(value_of(field)))
}

pub fn take<'a>(tree: &Tree, fields: &mut Fields<'a>, report: &mut impl Report) -> Result<Marker> {
    let mut candidates = Vec::new();
    let mut taken = Vec::new();
    for &name in NAMES {
        let Some(field) = fields.peek(&[name]).next() else { continue };
        let value = value_of(field);
        // `done` may as well hold a definition of done, and `completed` a date.
        let is_status =
            STATUSES.contains(&name) && !matches!(value, Node::Object(_) | Node::Array(_));
        if name == "passes" || is_status || meaning(value).is_some() {
            candidates.push((name, field));
        } else {
            taken.push(name);
        }
    }
    candidates.sort_by_key(|(_, field)| is_blank(value_of(field)));
    let Some(&(name, field)) = candidates.first() else {
        return Ok(Marker { taken, ..Marker::default() });
    };
    let quoted = |field: Field| {
        format!("`{}: {}`", field.name.as_str(), one_line(&text_of(value_of(field)), 40))
    };
    let mut mark = meaning(value_of(field)).unwrap_or_else(|| {
        if !is_blank(value_of(field)) {
            let message = format!("{} is not understood, so the story is open", quoted(field));
            let hint = "write true or false, or done, pending or cancelled";
            report(Rule::UnknownMarker, field, message, hint);
        }
        Mark::Open
    });
    let mut cancelled_elsewhere = false;
    for &(_, other) in &candidates[1..] {
        let Some(said) = meaning(value_of(other)) else { continue };
        cancelled_elsewhere |= said == Mark::Cancelled;
        if (said == Mark::Done) != (mark == Mark::Done) {
            let message = format!("{} wins over {}", quoted(field), quoted(other));
            report(Rule::ContradictoryMarkers, other, message, "make them agree, or remove one");
        }
    }
    // What is cancelled does not pass, so `passes: false` does not contradict it.
    if cancelled_elsewhere && mark == Mark::Open {
        mark = Mark::Cancelled;
    }
    let values =
        fields.take_copies(name)?.into_iter().map(|copy| tree.span(value_of(copy))).collect();
    Ok(Marker {
        mark,
        cancelled_elsewhere,
        name: Some((tree.span(&field.name), name)),
        values,
        taken,
    })
}

/// The field's value, or the `state` inside it.
fn value_of<'a>(field: Field<'a>) -> &'a Node<'a> {
    let mut inner = field.value.as_object().into_iter().flat_map(|object| &object.properties);
    let state = inner.find(|inner| STATUSES.contains(&&*fold(inner.name.as_str())));
    &state.unwrap_or(field).value
}

fn meaning(value: &Node) -> Option<Mark> {
    let mut word = match value {
        Node::BooleanLit(flag) => return Some(if flag.value { Mark::Done } else { Mark::Open }),
        Node::StringLit(_) | Node::NumberLit(_) => fold(&text_of(value)),
        _ => return None,
    };
    if value.as_number_lit().is_some_and(|number| number.value.len() > 1) {
        return None;
    }
    if word.contains(char::is_alphabetic) {
        word.retain(char::is_alphanumeric);
    }
    let marks = [(DONE, Mark::Done), (OPEN, Mark::Open), (CANCELLED, Mark::Cancelled)];
    let knows = |words: &str| words.split(' ').any(|known| known == word);
    marks.into_iter().find_map(|(words, mark)| knows(words).then_some(mark))
}
