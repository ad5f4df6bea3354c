//! How a JSON story says that it is done, and how to say so in the same file's words.

use std::collections::BTreeMap;
use std::ops::Range;

use jsonc_parser::ast::Value as Node;

use super::fields::{Field, Fields, is_blank, text_of};
use super::story::Report;
use crate::error::Result;
use crate::input::fold;
use crate::input::json::Tree;
use crate::plan::Mark;
use crate::plan::document::{Entry, Switch};
use crate::plan::problem::Rule;
use crate::text::one_line;

/// The fields that may be a marker. Where a story has several, the earlier one wins.
const NAMES: &[&str] = &["passes", "passed", "done", "complete", "completed", "status", "state"];
const STATUSES: &[&str] = &["state", "status"];

const DONE: &str = "true yes 1 done complete completed finished closed resolved merged verified \
    pass passed passes passing ✅ 完了 완료";
const CANCELLED: &str = "cancelled canceled skip skipped wontfix wontdo dropped abandoned obsolete";
const OPEN: &str = "false no 0 todo open pending new ready planned backlog draft notstarted notdone \
    incomplete partial started inprogress doing wip active review inreview blocked fail failed \
    failing 未着手 未完了 進行中 대기 미완료 진행중";
const OPPOSITES: [[&str; 2]; 3] = [["false", "true"], ["no", "yes"], ["0", "1"]];

#[derive(Default)]
pub struct Marker {
    pub mark: Mark,
    pub cancelled_apart: bool,
    /// The field's name as it is written, and as one of `NAMES`.
    name: Option<(Range<usize>, &'static str)>,
    /// One value, unless the field is given twice.
    values: Vec<Range<usize>>,
    /// Fields that have a marker's name and another meaning.
    taken: Vec<&'static str>,
}

pub fn is_among(fields: &Fields) -> bool {
    fields.peek(NAMES).any(|field| meaning(value_of(field)).is_some())
}

pub fn take<'a>(tree: &Tree, fields: &mut Fields<'a>, report: &mut impl Report) -> Result<Marker> {
    let (mut candidates, mut taken) = (Vec::new(), Vec::new());
    for &name in NAMES {
        let Some(field) = fields.peek(&[name]).next() else { continue };
        let value = value_of(field);
        // `done` may as well hold a definition of done, and `completed` a date.
        let is_status =
            STATUSES.contains(&name) && !matches!(value, Node::Object(_) | Node::Array(_));
        match name == "passes" || is_status || meaning(value).is_some() {
            true => candidates.push((name, field)),
            false => taken.push(name),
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
    let mut cancelled_apart = false;
    for &(_, other) in &candidates[1..] {
        let Some(said) = meaning(value_of(other)) else { continue };
        cancelled_apart |= said == Mark::Cancelled;
        if (said == Mark::Done) != (mark == Mark::Done) {
            let message = format!("{} wins over {}", quoted(field), quoted(other));
            report(Rule::ContradictoryMarkers, other, message, "make them agree, or remove one");
        }
    }
    // What is cancelled does not pass, so `passes: false` does not contradict it.
    if cancelled_apart && mark == Mark::Open {
        mark = Mark::Cancelled;
    }
    let values =
        fields.take_copies(name)?.into_iter().map(|copy| tree.span(value_of(copy))).collect();
    Ok(Marker { mark, cancelled_apart, name: Some((tree.span(&field.name), name)), values, taken })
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

/// Gives each entry the text of its marker in both states.
pub fn make_switches(text: &str, markers: &[Marker], entries: &mut [Entry]) {
    let written = |marker: &Marker| &text[marker.values[0].clone()];
    let commonest_word = |name: &str, mark: Mark| {
        let is_example = |marker: &&Marker| {
            marker.mark == mark && marker.name.as_ref().is_some_and(|(_, used)| *used == name)
        };
        let words = markers.iter().filter(is_example).map(written);
        commonest(words.filter(|word| word.contains(char::is_alphanumeric) && *word != "null"))
    };
    let usual_words: BTreeMap<&str, [Option<&str>; 2]> = (NAMES.iter())
        .map(|&name| (name, [Mark::Open, Mark::Done].map(|mark| commonest_word(name, mark))))
        .collect();
    let word_for = |name: &str, old: &str, done: bool| {
        let is_old = |word: &&str| word.eq_ignore_ascii_case(old.trim_matches(['"', ' ']));
        let opposites = OPPOSITES.iter().find(|pair| pair.iter().any(is_old));
        match (opposites, usual_words[name][usize::from(done)]) {
            (Some(pair), _) => in_style_of(old, pair[usize::from(done)]),
            (None, Some(usual)) => usual.to_owned(),
            _ if STATUSES.contains(&name) => {
                in_style_of(old, if done { "done" } else { "pending" })
            }
            _ => done.to_string(),
        }
    };
    let names = markers.iter().filter_map(|marker| marker.name.clone());
    let usual_name = commonest(names.map(|(span, name)| (&text[span], name)));
    for (marker, entry) in markers.iter().zip(entries) {
        entry.marker = match &marker.name {
            Some((_, name)) => {
                let [open, done] = [false, true].map(|done| word_for(name, written(marker), done));
                let switch = |span: &Range<usize>| Switch {
                    span: span.clone(),
                    open: open.clone(),
                    done: done.clone(),
                };
                marker.values.iter().map(switch).collect()
            }
            None => {
                let free = usual_name.filter(|(_, name)| !marker.taken.contains(name));
                let (key, name) = free.unwrap_or(("\"passes\"", "passes"));
                let added = entry.opening.add(text, key, &word_for(name, "\"\"", true));
                vec![Switch { span: added.span, open: String::new(), done: added.text.into() }]
            }
        };
    }
}

fn commonest<T: Ord>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_insert(0_usize) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(item, _)| item)
}

/// `word` as JSON, quoted and capitalised as `old` is.
fn in_style_of(old: &str, word: &str) -> String {
    let is_literal = ["true", "false", "0", "1"].contains(&word);
    let mut capitals = old.chars().filter(char::is_ascii_alphabetic).map(|c| c.is_uppercase());
    match (capitals.next(), capitals.next()) {
        _ if is_literal && !old.starts_with('"') => word.to_owned(),
        (Some(true), Some(true)) => format!("\"{}\"", word.to_uppercase()),
        (Some(true), _) => format!("\"{}{}\"", word[..1].to_uppercase(), &word[1..]),
        _ => format!("\"{word}\""),
    }
}
