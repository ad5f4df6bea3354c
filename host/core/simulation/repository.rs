//! A stand-in for git. A tree is a set of named changes, and its id is their list.

use std::collections::BTreeSet;

use crate::record::{Base, CommitId, Head, TreeId, WorkInProgress};

/// A change with this in its name makes the checks fail.
pub const BROKEN: char = '!';

pub fn changes(tree: &TreeId) -> BTreeSet<&str> {
    tree.as_str().split_whitespace().collect()
}

pub fn tree<'a>(changes: impl IntoIterator<Item = &'a str>) -> TreeId {
    TreeId::new(Vec::from_iter(BTreeSet::from_iter(changes)).join(" "))
}

pub fn with(base: &TreeId, change: &str) -> TreeId {
    tree(changes(base).into_iter().chain([change]))
}

/// The work's own changes, on top of `onto`.
pub fn stack(work: &WorkInProgress, onto: &TreeId) -> TreeId {
    let own = &changes(&work.tree) - &changes(&work.base.tree);
    tree(changes(onto).into_iter().chain(own))
}

/// The commits, each numbered by its place. The first is empty.
pub struct Branch(pub Vec<TreeId>);

impl Branch {
    pub fn tip(&self) -> Base {
        Base { commit: Some(Self::id(self.0.len() - 1)), tree: self.0[self.0.len() - 1].clone() }
    }

    pub fn head(&self) -> Head {
        Head { branch: Some("work".into()), commit: self.tip().commit }
    }

    pub fn id(place: usize) -> CommitId {
        CommitId::new(place.to_string())
    }

    pub fn place(commit: &CommitId) -> usize {
        commit.as_str().parse().unwrap()
    }
}
