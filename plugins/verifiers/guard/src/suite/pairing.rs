//! Finds what became of each test: it may have been moved, renamed, split or folded into another.

use std::collections::VecDeque;

use crate::collections::{Map, Set};
use crate::source::Test;
use crate::source::code::digest;

/// Comparing every lost test with every new one stops here, to keep within the time limit.
const MAX_COMPARISONS: usize = 1_000_000;

/// A test and the file that has it.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub path: &'a str,
    pub test: &'a Test,
}

#[derive(Clone, Copy)]
pub enum Fate<'a> {
    Became(Placed<'a>),
    /// What it checked is now part of this test, and perhaps of others.
    FoldedInto(Placed<'a>),
    Gone,
}

/// The fate of each of `old`, in order.
pub fn fates<'a>(old: &[Placed<'a>], new: &[Placed<'a>]) -> Vec<Fate<'a>> {
    let mut partners: Vec<Option<usize>> = vec![None; old.len()];
    let mut is_taken = vec![false; new.len()];
    let keys: [fn(&Placed) -> u64; 7] = [
        |placed| digest((placed.path, &placed.test.suite, &placed.test.name, placed.test.digest)),
        |placed| digest((&placed.test.name, placed.test.digest)),
        |placed| digest((placed.path, &placed.test.suite, &placed.test.name)),
        |placed| placed.test.digest,
        |placed| digest((placed.path, &placed.test.name)),
        |placed| digest((&placed.test.suite, &placed.test.name)),
        |placed| digest(&placed.test.name),
    ];
    for key in keys {
        let mut free = Map::<u64, VecDeque<usize>>::default();
        for (at, placed) in new.iter().enumerate().filter(|(at, _)| !is_taken[*at]) {
            free.entry(key(placed)).or_default().push_back(at);
        }
        for (partner, placed) in partners.iter_mut().zip(old).filter(|(found, _)| found.is_none()) {
            *partner = free.get_mut(&key(placed)).and_then(VecDeque::pop_front);
            partner.iter().for_each(|&at| is_taken[at] = true);
        }
    }
    let mut search = partners.contains(&None).then(|| Search::new(old, new, &partners, is_taken));
    let fate = |(placed, partner): (&Placed<'a>, &Option<usize>)| match (partner, &mut search) {
        (Some(at), _) => Fate::Became(new[*at]),
        (_, search) => search.as_mut().map_or(Fate::Gone, |search| search.fate(*placed)),
    };
    old.iter().zip(&partners).map(fate).collect()
}

/// Looks for a lost test among those that are new or changed.
struct Search<'a, 'b> {
    new: &'b [Placed<'a>],
    is_taken: Vec<bool>,
    fresh: Vec<usize>,
    /// In how many of the old tests each term occurs. A rare one says more.
    uses: Map<u64, u32>,
    /// The test that has each assertion which it did not have before.
    gained: Map<u64, usize>,
    comparisons: usize,
}

impl<'a, 'b> Search<'a, 'b> {
    fn new(
        old: &[Placed],
        new: &'b [Placed<'a>],
        partners: &[Option<usize>],
        is_taken: Vec<bool>,
    ) -> Self {
        let mut uses = Map::default();
        old.iter()
            .flat_map(|placed| &placed.test.terms)
            .for_each(|term| *uses.entry(*term).or_default() += 1);
        let pairs = partners.iter().zip(old).filter_map(|(at, old)| Some(((*at)?, old.test)));
        let before: Map<usize, &Test> = pairs.collect();
        let (mut fresh, mut gained) = (Vec::new(), Map::default());
        for (at, Placed { test, .. }) in new.iter().enumerate() {
            let before = before.get(&at);
            if before.is_none_or(|before| !test.terms.is_subset(&before.terms)) {
                fresh.push(at);
            }
            let had: Set<u64> = before
                .iter()
                .flat_map(|part| &part.body.assertions)
                .map(|part| part.digest)
                .collect();
            let has = test.body.assertions.iter().map(|part| part.digest);
            gained.extend(has.filter(|digest| !had.contains(digest)).map(|digest| (digest, at)));
        }
        Self { new, is_taken, fresh, uses, gained, comparisons: 0 }
    }

    fn fate(&mut self, lost: Placed) -> Fate<'a> {
        self.comparisons += self.new.len();
        if self.comparisons > MAX_COMPARISONS {
            return Fate::Gone;
        }
        let assertions = &lost.test.body.assertions;
        let homes: Option<Vec<_>> =
            assertions.iter().map(|assertion| self.gained.get(&assertion.digest)).collect();
        let homes: Set<usize> = homes.into_iter().flatten().copied().collect();
        if let Some(&at) = homes.iter().min().filter(|&&at| homes.len() > 1 || self.is_taken[at]) {
            return Fate::FoldedInto(self.new[at]);
        }
        let shares = self.fresh.iter().map(|&at| (at, self.share(lost.test, self.new[at].test)));
        let shares: Vec<(usize, f32)> = shares.collect();
        let best = |scores: &mut dyn Iterator<Item = (usize, f32)>, least| {
            scores
                .filter(|score| score.1 >= least)
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map(|score| score.0)
        };
        let mut free = shares.iter().filter(|(at, _)| !self.is_taken[*at]).map(|&(at, share)| {
            (at, share + 0.4 * name_similarity(&lost.test.name, &self.new[at].test.name))
        });
        if let Some(at) = best(&mut free, 0.7).or(homes.iter().min().copied()) {
            self.is_taken[at] = true;
            return Fate::Became(self.new[at]);
        }
        let mut tables = shares.iter().copied().filter(|(at, _)| self.new[*at].test.is_table);
        let is_twin = |placed: &Placed| {
            placed.test.digest == lost.test.digest && placed.test.values == lost.test.values
        };
        let home = best(&mut tables, 0.7).or_else(|| self.new.iter().position(is_twin));
        home.map_or(Fate::Gone, |at| Fate::FoldedInto(self.new[at]))
    }

    /// How much of what set `lost` apart is in `candidate`, from 0 to 1.
    fn share(&self, lost: &Test, candidate: &Test) -> f32 {
        let weight = |term: &u64| 1.0 / self.uses.get(term).map_or(1.0, |&uses| uses as f32);
        let kept: f32 = lost.terms.intersection(&candidate.terms).map(weight).sum();
        kept / lost.terms.iter().map(weight).sum::<f32>().max(f32::EPSILON)
    }
}

/// The share of words that two names have in common.
fn name_similarity(left: &str, right: &str) -> f32 {
    let words = |name: &str| {
        let mut spaced = String::new();
        for letter in name.chars().take(200) {
            spaced.extend(letter.is_uppercase().then_some(' '));
            spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        }
        let words = spaced.split_whitespace().filter(|word| !matches!(*word, "test" | "should"));
        words.map(digest).collect::<Set<u64>>()
    };
    let (left, right) = (words(left), words(right));
    left.intersection(&right).count() as f32 / left.union(&right).count().max(1) as f32
}
