//! How to say that a story is open or done, in the words that its file already uses.

use std::collections::BTreeMap;
use std::ops::Range;

use super::marker::{Marker, NAMES, STATUSES};
use crate::plan::Mark;
use crate::plan::document::{Entry, Switch};

const OPPOSITES: [[&str; 2]; 3] = [["false", "true"], ["no", "yes"], ["0", "1"]];

/// Gives each entry the text of its marker in both states.
pub fn make(text: &str, markers: &[Marker], entries: &mut [Entry]) {
    let conventions = Conventions::of(text, markers);
    for (marker, entry) in markers.iter().zip(entries) {
        entry.marker = match &marker.name {
            Some((_, name)) => {
                let word = |done| conventions.word(name, written(text, marker), done);
                let switch = |span: &Range<usize>| Switch {
                    span: span.clone(),
                    open: word(false),
                    done: word(true),
                };
                marker.values.iter().map(switch).collect()
            }
            None => {
                let free = conventions.field.filter(|(_, name)| !marker.taken.contains(name));
                let (key, name) = free.unwrap_or(("\"passes\"", "passes"));
                let added = entry.opening.add(text, key, &conventions.word(name, "\"\"", true));
                vec![Switch { span: added.span, open: String::new(), done: added.text.into() }]
            }
        };
    }
}

/// What a file writes most often.
struct Conventions<'a> {
    /// The marker's name as it is written, and as one of `NAMES`.
    field: Option<(&'a str, &'static str)>,
    /// Under each of `NAMES`, the value for open and the value for done.
    words: BTreeMap<&'static str, [Option<&'a str>; 2]>,
}

impl<'a> Conventions<'a> {
    fn of(text: &'a str, markers: &[Marker]) -> Self {
        let usual = |name: &str, mark: Mark| {
            let is_example = |marker: &&Marker| {
                marker.mark == mark && marker.name.as_ref().is_some_and(|(_, used)| *used == name)
            };
            let words = markers.iter().filter(is_example).map(|marker| written(text, marker));
            commonest(words.filter(|word| word.contains(char::is_alphanumeric) && *word != "null"))
        };
        let words = |&name| (name, [Mark::Open, Mark::Done].map(|mark| usual(name, mark)));
        let names = markers.iter().filter_map(|marker| marker.name.clone());
        Self {
            field: commonest(names.map(|(span, name)| (&text[span], name))),
            words: NAMES.iter().map(words).collect(),
        }
    }

    /// The JSON to put in the place of `old`, in the field `name`.
    fn word(&self, name: &str, old: &str, done: bool) -> String {
        let is_old = |word: &&str| word.eq_ignore_ascii_case(old.trim_matches(['"', ' ']));
        let opposites = OPPOSITES.iter().find(|pair| pair.iter().any(is_old));
        match (opposites, self.words[name][usize::from(done)]) {
            (Some(pair), _) => in_style_of(old, pair[usize::from(done)]),
            (None, Some(usual)) => usual.to_owned(),
            _ if STATUSES.contains(&name) => {
                in_style_of(old, if done { "done" } else { "pending" })
            }
            _ => done.to_string(),
        }
    }
}

fn written<'a>(text: &'a str, marker: &Marker) -> &'a str {
    &text[marker.values[0].clone()]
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
