//! What to do about the steps that a crash cut in half. Only a turn and a commit can be: every
//! other step is simply done again. `runner/recovery.rs` gathers the facts and acts on the answers.

use serde::{Deserialize, Serialize};

use crate::record::{BeforeTurn, CommitId, Event, Head, Item, Phase, State, TreeId};

pub fn is_needed(state: &State) -> bool {
    state.ending.is_none() || state.has_unfinished_step()
}

/// The items that were in a turn or a commit.
pub fn unfinished_steps(state: &State) -> Vec<(Item, Phase)> {
    let steps = state.listed.iter().map(|listed| (listed.item(), state.item(&listed.id).phase));
    steps.filter(|(_, phase)| matches!(phase, Phase::Turn(_) | Phase::Committing(_))).collect()
}

/// All of a checkout that a git command changes, apart from its files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GitState {
    pub head: Head,
    pub reflog_position: u64,
    /// A merge, a rebase or the like that waits to be finished.
    pub operation: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum CutTurn {
    /// What was done to git is the agent's doing. Repair it, as after any turn.
    Repair,
    /// The user has used git since, or may have. Touch nothing.
    LeaveAlone,
}

/// For a turn in the user's checkout. `at_crash` is missing after a power cut.
pub fn cut_turn(before: &BeforeTurn, at_crash: Option<&GitState>, now: &GitState) -> CutTurn {
    let is_agents = match at_crash {
        Some(at_crash) => at_crash == now,
        None => now.head == before.head && now.operation.is_none(),
    };
    if is_agents { CutTurn::Repair } else { CutTurn::LeaveAlone }
}

/// The turn's work is kept, and its iteration is given back.
pub fn turn_closed(
    item: &Item,
    before: &BeforeTurn,
    tree: TreeId,
    agent_commits: Vec<String>,
) -> Event {
    let changed = tree != before.tree;
    let item = item.id.clone();
    Event::Reconciled { item, tree, counted: false, changed, claim: None, agent_commits }
}

/// The commit that follows the one on which the run was committing, if it has that one's subject.
pub struct FoundCommit {
    pub id: CommitId,
    pub has_verified_tree: bool,
    pub is_checked_out: bool,
}

#[derive(Debug, PartialEq)]
pub enum CutCommit {
    Done(CommitId),
    /// A hook changed it, and nothing verified that. Remove it, and the claim stands.
    TakeBack(CommitId),
    /// The claim stands.
    NotMade,
}

pub fn cut_commit(found: Option<FoundCommit>) -> CutCommit {
    match found {
        Some(found) if found.has_verified_tree => CutCommit::Done(found.id),
        Some(found) if found.is_checked_out => CutCommit::TakeBack(found.id),
        _ => CutCommit::NotMade,
    }
}
