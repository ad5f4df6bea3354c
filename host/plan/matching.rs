//! Telling which story of an edited plan is which of the original.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use super::document::Entry;

/// For each of `new`, the position in `old` of the story that it is a version of. The text counts
/// for more than the id, since an agent that inserts a story may renumber the rest.
pub fn origins(old: &[Entry], new: &[Entry]) -> Vec<Option<usize>> {
    let mut pairs = Pairs { origins: vec![None; new.len()], is_paired: vec![false; old.len()] };
    fn words(entry: &Entry) -> (&str, &str) {
        (&entry.story.title, &entry.story.description)
    }
    pairs.join(old, new, |entry| Some((&entry.written_id, words(entry), &entry.story.criteria)));
    pairs.join(old, new, |entry| Some((&entry.written_id, words(entry))));
    pairs.join(old, new, |entry| Some(words(entry)));
    pairs.join(old, new, |entry| entry.written_id.as_ref());
    pairs.join(old, new, |entry| Some(&entry.story.title));
    pairs.join_lengthened(old, new);
    // Without an id, a new story in the place of a missing one is taken to be a rewording.
    let mut next = 0;
    for origin in &mut pairs.origins {
        let is_vacant = |at: usize| !pairs.is_paired[at] && old[at].written_id.is_none();
        if origin.is_none() && next < old.len() && is_vacant(next) {
            *origin = Some(next);
            pairs.is_paired[next] = true;
        }
        next = origin.map_or(next, |at| at + 1);
    }
    pairs.origins
}

struct Pairs {
    origins: Vec<Option<usize>>,
    is_paired: Vec<bool>,
}

impl Pairs {
    /// Pairs a story that has no id with one whose title begins with its own.
    fn join_lengthened(&mut self, old: &[Entry], new: &[Entry]) {
        // Each is compared with every new story.
        const MAX_TRIED: usize = 100;
        let vacant =
            (0..old.len()).filter(|&at| !self.is_paired[at] && old[at].written_id.is_none());
        for at in vacant.take(MAX_TRIED).collect::<Vec<_>>() {
            let mut unpaired =
                self.origins.iter_mut().zip(new).filter(|(origin, _)| origin.is_none());
            if let Some((origin, _)) =
                unpaired.find(|(_, entry)| entry.story.title.starts_with(&old[at].story.title))
            {
                (*origin, self.is_paired[at]) = (Some(at), true);
            }
        }
    }

    /// Pairs, in order, the unpaired stories that have the same key.
    fn join<'a, K: Hash + Eq>(
        &mut self,
        old: &'a [Entry],
        new: &'a [Entry],
        key: impl Fn(&'a Entry) -> Option<K>,
    ) {
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (at, entry) in old.iter().enumerate().filter(|(at, _)| !self.is_paired[*at]) {
            if let Some(key) = key(entry) {
                waiting.entry(key).or_default().push_back(at);
            }
        }
        for (origin, entry) in self.origins.iter_mut().zip(new).filter(|(at, _)| at.is_none()) {
            *origin = key(entry).and_then(|key| waiting.get_mut(&key)?.pop_front());
            if let Some(at) = *origin {
                self.is_paired[at] = true;
            }
        }
    }
}
