//! Tells which criterion an entry of the answer is about. Models number, shorten and reword them.

use std::collections::BTreeSet;

use crate::answer::Entry;

/// The share of their words that a rewording and its criterion have in common, at the least.
const MIN_LIKENESS: f32 = 0.3;
/// Words are compared by their beginnings, so that `passes` is like `passing`.
const STEM: usize = 4;

/// For each entry, the index of its criterion.
pub fn subjects(criteria: &[String], entries: &[Entry]) -> Vec<Option<usize>> {
    let criteria: Vec<Vec<String>> = criteria.iter().map(|text| words(text)).collect();
    let mut subjects: Vec<Option<usize>> = Vec::new();
    for entry in entries {
        let said = words(&entry.criterion);
        let number = numbered(&said).filter(|index| *index < criteria.len());
        // Among equals, the first that has no entry yet.
        let rank = |index: usize| {
            let is_new = !subjects.contains(&Some(index));
            (likeness(&criteria[index], &said), is_new, usize::MAX - index)
        };
        let ranked = (0..criteria.len()).map(|index| (rank(index), index));
        let best = ranked.reduce(|best, next| if next.0 > best.0 { next } else { best });
        let alike = best.filter(|(rank, _)| rank.0 >= MIN_LIKENESS).map(|(_, index)| index);
        subjects.push(alike.or(number));
    }
    subjects
}

/// `2`, `2. ...`, `#2`, `AC2` or `criterion 2`, as an index.
fn numbered(words: &[String]) -> Option<usize> {
    let word = words.iter().find(|word| !["criterion", "ac"].contains(&word.as_str()))?;
    word.trim_start_matches(['a', 'c']).parse::<usize>().ok()?.checked_sub(1)
}

fn likeness(criterion: &[String], said: &[String]) -> f32 {
    let number = said.iter().position(|word| word.ends_with(|last: char| last.is_ascii_digit()));
    let unnumbered = &said[numbered(said).and(number).map_or(0, |position| position + 1)..];
    if criterion == said || criterion == unnumbered {
        return 2.0;
    }
    let (criterion, said) = (stems(criterion), stems(unnumbered));
    let shared = criterion.intersection(&said).count() as f32;
    let likeness = 2.0 * shared / (criterion.len() + said.len()).max(1) as f32;
    // A long criterion is often cut down to a few of its words.
    if said.len() > 1 && said.is_subset(&criterion) { likeness.max(MIN_LIKENESS) } else { likeness }
}

fn stems(words: &[String]) -> BTreeSet<String> {
    let relevant = words.iter().filter(|word| !["the", "is", "are", "be"].contains(&word.as_str()));
    relevant.map(|word| word.chars().take(STEM).collect()).collect()
}

/// Lower-case words. In scripts that leave no space between words, each character is one.
fn words(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    for character in text.to_lowercase().chars() {
        match words.last_mut() {
            _ if !character.is_alphanumeric() => words.push(String::new()),
            Some(word) if character < '\u{2e80}' => word.push(character),
            _ => words.extend([character.into(), String::new()]),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}
