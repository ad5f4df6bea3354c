//! An agent's marks that have got out of ralph's reach.
//!
//! ralph undoes an agent's mark when the turn ends. But the user may have stashed or committed it
//! by then, or carried it to another branch, and when it comes back it looks like their own. So the
//! journal notes such a story, and its mark counts only after a commit or `ralph story done`.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use jiff::Timestamp;

use super::false_marks::Key;
use crate::error::Result;
use crate::git::Checkout;
use crate::journal;
use crate::paths::Files;
use crate::record::{Event, Item, Status};
use crate::work::{Stories, Work};

/// After a turn in the user's checkout, on a story that `began` then. Looks for marks that `work`
/// lacks, in what git has stored since and in `copies` of the plan's files.
pub fn find(
    git: &Checkout,
    plan: &Path,
    work: &dyn Work,
    began: Timestamp,
    copies: &[&Files],
) -> Result<Option<Event>> {
    let mut versions = Vec::new();
    for commit in git.tips_and_stashes_since(began)? {
        versions.extend(Stories::in_tree(git, plan, &git.tree_of(Some(&commit))?));
    }
    for files in copies {
        let read = |key: &Path| Ok(files.get(key).cloned().flatten().or(Some(Vec::new())));
        versions.extend(Stories::open(&git.paths(), plan, None, &read));
    }
    let listed = versions.iter().flat_map(|stories| stories.backlog().items);
    let marked: BTreeSet<Key> = listed
        .filter(|item| item.state == Status::Done)
        .map(|item| (item.id, item.title))
        .collect();
    let (done, open): (Vec<_>, Vec<_>) =
        work.backlog().items.into_iter().partition(|item| item.state == Status::Done);
    let open: HashSet<Key> = open.into_iter().map(|item| (item.id, item.title)).collect();
    if !marked.iter().any(|key| open.contains(key)) {
        return Ok(None);
    }
    // The user may have given a marked story another id and title since.
    let is_new = |(id, title): &Key| done.iter().all(|done| done.id != *id && done.title != *title);
    let doubted = marked.into_iter().filter(|key| open.contains(key) || is_new(key));
    Ok(Some(Event::MarksDoubted { items: doubted.map(|(id, title)| Item { id, title }).collect() }))
}

/// The stories of `work` that were noted and have not been done since. A mark can travel to any branch.
pub(super) fn doubted(git: &Checkout, work: &dyn Work) -> HashSet<Key> {
    let mut doubted = HashSet::new();
    for run in journal::all_runs(git) {
        // A damaged old journal only costs what it would have told.
        let _ = run.each_record(|record| match record.event {
            Event::MarksDoubted { items } => {
                doubted.extend(items.into_iter().map(|item| (item.id, item.title)));
            }
            Event::Done { title, .. } => doubted.retain(|(_, other)| *other != title),
            _ => {}
        });
    }
    let items = work.backlog().items.into_iter();
    let keys: HashSet<Key> = items.map(|item| (item.id, item.title)).collect();
    // The user may have renumbered the plan.
    let moved: HashSet<&String> = doubted.difference(&keys).map(|(_, title)| title).collect();
    keys.iter().filter(|key| doubted.contains(*key) || moved.contains(&key.1)).cloned().collect()
}
