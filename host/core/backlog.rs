//! The work that is left, and the order in which it is taken.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crate::record::{Item, Listed, Todo};

#[derive(Debug, Clone, Default)]
pub struct Backlog {
    /// Every item, for showing.
    pub items: Vec<Listed>,
    pub todos: Vec<Todo>,
    /// The items that this run should still work on, the most urgent first.
    pub open: Vec<OpenItem>,
    pub is_complete: bool,
    /// The id and the check of each done story that has one of its own.
    pub done_with_check: Vec<(String, String)>,
}

#[derive(Debug, Clone, Default)]
pub struct OpenItem {
    pub item: Item,
    /// Items of equal priority have the same rank.
    pub rank: usize,
    /// The items that must be done first, and are not.
    pub waits_for: Vec<String>,
    /// The agent that it asks for.
    pub agent: Option<String>,
    /// It can be done with no change: it only verifies, or a check of its own can confirm it.
    pub may_be_unchanged: bool,
    /// If that rests on checks, their commands. One that runs no tests confirms nothing.
    pub confirming_checks: Vec<String>,
    /// Why no claim can be accepted yet.
    pub refusal: Option<String>,
}

impl Backlog {
    /// For work that is done one item after another. `next` is the one that is due.
    pub fn in_sequence(items: Vec<Listed>, next: Option<Item>, is_complete: bool) -> Self {
        let open = next.into_iter().map(|item| OpenItem { item, ..OpenItem::default() }).collect();
        Self { items, open, is_complete, ..Self::default() }
    }

    /// The agents that the open items ask for.
    pub fn agents(&self) -> Vec<String> {
        let names: BTreeSet<&String> = self.open.iter().flat_map(|open| &open.agent).collect();
        names.into_iter().cloned().collect()
    }

    pub fn ready(&self) -> impl Iterator<Item = &OpenItem> {
        self.open.iter().filter(|open| open.waits_for.is_empty())
    }

    pub fn find(&self, id: &str) -> Option<&OpenItem> {
        self.open.iter().find(|open| open.item.id == id)
    }

    /// Among items of equal priority, those that the longest chain of others waits for go first.
    pub fn put_longest_chains_first(&mut self) {
        let lengths = self.chain_lengths();
        let mut open: Vec<_> = self.open.drain(..).zip(lengths).collect();
        open.sort_by_key(|(open, length)| (open.rank, Reverse(*length)));
        self.open = open.into_iter().map(|(open, _)| open).collect();
    }

    /// For each open item, how many must follow it one after another.
    fn chain_lengths(&self) -> Vec<usize> {
        let ids = self.open.iter().map(|open| open.item.id.as_str());
        let positions: HashMap<&str, usize> = ids.zip(0..).collect();
        let needs = |position: usize| {
            self.open[position]
                .waits_for
                .iter()
                .filter_map(|id| positions.get(id.as_str()).copied())
        };
        let all = 0..self.open.len();
        let mut waiting = vec![0; all.len()];
        all.clone().flat_map(needs).for_each(|needed| waiting[needed] += 1);

        // From the ends of the chains back to their starts.
        let mut lengths = vec![0; all.len()];
        let mut known: Vec<usize> = all.filter(|&position| waiting[position] == 0).collect();
        while let Some(position) = known.pop() {
            for needed in needs(position) {
                lengths[needed] = lengths[needed].max(lengths[position] + 1);
                waiting[needed] -= 1;
                if waiting[needed] == 0 {
                    known.push(needed);
                }
            }
        }
        lengths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_goes_first_only_among_equal_priorities() {
        let open = |id: &str, rank, waits_for: &str| OpenItem {
            item: Item { id: id.into(), title: String::new() },
            rank,
            waits_for: waits_for.chars().map(String::from).collect(),
            ..OpenItem::default()
        };
        let items = [("u", 0, ""), ("a", 1, ""), ("b", 1, ""), ("c", 1, "")];
        let chains = [("d", 1, "c"), ("e", 1, "db"), ("f", 2, "e")];
        let open = items.into_iter().chain(chains).map(|(id, rank, needs)| open(id, rank, needs));
        let mut backlog = Backlog { open: open.collect(), ..Backlog::default() };
        backlog.put_longest_chains_first();
        let order: String = backlog.ready().map(|open| open.item.id.as_str()).collect();
        assert_eq!(order, "ucba");
    }
}
