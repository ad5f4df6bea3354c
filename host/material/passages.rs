//! Choosing the parts of the material that go into a prompt.

use std::collections::{BTreeSet, HashSet};

use super::{Document, Material};
use crate::text::without_middle;

const PASSAGE_BYTES: usize = 1200;

impl Material {
    /// Every document, with the long ones cut to an equal share of `budget`.
    pub fn overview(&self, budget: usize) -> String {
        let mut lengths: Vec<usize> =
            self.documents.iter().map(|document| document.text.len()).collect();
        lengths.sort_unstable();
        let mut left = budget;
        let mut share = budget;
        for (index, length) in lengths.iter().enumerate() {
            share = left / (lengths.len() - index);
            if *length > share {
                break;
            }
            left -= length;
        }
        let parts = self
            .documents
            .iter()
            .map(|Document { origin, text }| labelled(origin, &without_middle(text, share)));
        parts.collect()
    }

    /// The passages that share the rarest words with `subject`, in their own order.
    pub fn bearing_on(&self, subject: &str, surface: &str, budget: usize) -> String {
        let documents = self.documents.iter().map(|document| (&*document.origin, &*document.text));
        let passages: Vec<(&str, &str)> =
            ([("the capability surface", surface)].into_iter().chain(documents))
                .flat_map(|(origin, text)| passages(text).map(move |passage| (origin, passage)))
                .collect();
        let lowered: Vec<String> = passages.iter().map(|(_, text)| text.to_lowercase()).collect();
        let mut scores = vec![0.0; passages.len()];
        for term in terms(subject) {
            let having: Vec<usize> =
                (0..lowered.len()).filter(|&at| lowered[at].contains(&term)).collect();
            let weight = (1.0 + lowered.len() as f64 / having.len().max(1) as f64).ln();
            having.into_iter().for_each(|at| scores[at] += weight);
        }
        let mut ranked: Vec<usize> = (0..passages.len()).collect();
        ranked.sort_by(|&a, &b| f64::total_cmp(&scores[b], &scores[a]));
        let mut chosen = BTreeSet::new();
        let mut left = budget;
        let mut seen = HashSet::new();
        // A site repeats its menus on every page.
        for at in ranked.into_iter().filter(|&at| seen.insert(passages[at].1)) {
            let Some(rest) = left.checked_sub(labelled(passages[at].0, passages[at].1).len())
            else {
                break;
            };
            left = rest;
            chosen.insert(at);
        }
        chosen.into_iter().map(|at| labelled(passages[at].0, passages[at].1)).collect()
    }
}

fn labelled(origin: &str, text: &str) -> String {
    format!("[from {origin}]\n{}\n\n", text.trim())
}

/// Cut between paragraphs where possible.
fn passages(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let head = &text[..text.floor_char_boundary(PASSAGE_BYTES)];
        let gap = head.rfind("\n\n").or(head.rfind('\n')).filter(|_| head.len() < text.len());
        let (passage, rest) =
            text.split_at(gap.filter(|&at| at > PASSAGE_BYTES / 4).unwrap_or(head.len()));
        text = rest;
        (!passage.is_empty()).then_some(passage)
    })
}

/// Words, and pairs of characters for scripts that are written without spaces.
fn terms(subject: &str) -> BTreeSet<String> {
    const MAX_WORDS: usize = 100;
    let subject = subject.to_lowercase();
    let of_word = |word: &str| {
        let letters: Vec<char> = word.chars().take(40).collect();
        if letters.iter().any(|&letter| letter >= '\u{2e80}') {
            letters.windows(2).map(String::from_iter).collect()
        } else {
            Vec::from_iter((letters.len() > 2).then(|| word.trim_end_matches('s').to_owned()))
        }
    };
    subject.split(|c: char| !c.is_alphanumeric()).take(MAX_WORDS).flat_map(of_word).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_passage_about_the_subject_is_chosen_in_any_script() {
        let filler = "Nothing of note is said here.\n\n".repeat(400);
        let text =
            format!("{filler}Exports are CSV files.\n\n{filler}優先度は三段階です。\n\n{filler}");
        let material =
            Material { version: 1, documents: vec![Document { origin: "a".into(), text }] };
        let chosen = material.bearing_on("Export a list", "", 1500);
        assert!(chosen.contains("CSV") && !chosen.contains("優先度") && chosen.len() <= 1500);
        assert!(material.bearing_on("タスクの優先度", "", 1500).contains("三段階"));
    }
}
