//! An item is one piece of work: a story, a todo, a whole task or a node of a decomposition.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{CommitId, TreeId};

/// The id of the item that stands for a whole task. It comes after every todo.
pub const TASK: &str = "task";
pub const TODO_PREFIX: &str = "todo:";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub title: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub id: String,
    pub title: String,
    pub state: Status,
}

impl Listed {
    pub fn item(&self) -> Item {
        Item { id: self.id.clone(), title: self.title.clone() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Done,
    Blocked,
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Todo {
    pub id: String,
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
    Failed,
    Skipped,
    Blocked,
}

/// Where work begins: a commit, and the files as they were, committed or not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Base {
    pub commit: Option<CommitId>,
    pub tree: TreeId,
}

/// The uncommitted work on an item: `tree` is the files now, and `base` the files without it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkInProgress {
    pub base: Base,
    pub tree: TreeId,
    /// The files in which it conflicted with other work.
    pub conflicts: Vec<String>,
}

/// An agent's word that `item` is done.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub item: String,
    pub message: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    /// Equal for two failures that are the same.
    pub fingerprint: String,
    /// The label of the verifier that rejected a claim.
    pub verifier: Option<String>,
    /// The agent said that it is blocked.
    pub gave_up: bool,
    /// It does not count towards blocking the item, as a conflict with other work does not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_free: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Retry,
    Strategy(String),
    Skip,
    Stop,
}

/// The old and the new id of each story that a plan's author has renumbered, going by its title.
pub fn renumbered(old: &[Listed], new: &[Listed]) -> Vec<(String, String)> {
    let ids_by_title = |list: &[Listed]| {
        let mut ids: BTreeMap<String, Vec<String>> = BTreeMap::new();
        list.iter()
            .for_each(|item| ids.entry(item.title.clone()).or_default().push(item.id.clone()));
        ids
    };
    if old.iter().map(Listed::item).eq(new.iter().map(Listed::item)) {
        return Vec::new();
    }
    let new = ids_by_title(new);
    let moved = |(title, was): (String, Vec<String>)| match (&was[..], &new.get(&title)?[..]) {
        ([was], [now]) if was != now => Some((was.clone(), now.clone())),
        _ => None,
    };
    ids_by_title(old).into_iter().filter_map(moved).collect()
}
