//! What an item's failures lead to: another try, a stronger agent, a question or a block.

use super::fingerprint;
use crate::record::{Choice, Failure, ItemState};

/// After this many failures the next agent of `escalate` takes over.
const ESCALATE_AFTER: usize = 2;
/// After the same failure this often, a person chooses how to go on.
const STUCK_AFTER: usize = 3;
/// After this many failures the item is blocked.
const BLOCKED_AFTER: usize = 5;

#[derive(Debug, PartialEq)]
pub enum Next {
    /// Another iteration, by the agent at this place in the item's ladder.
    Try(usize),
    /// With the failure that keeps coming.
    Stuck(String),
    Skip,
    Block(String),
}

/// `agents` is the length of the item's ladder.
pub fn next(item: &ItemState, agents: usize) -> Next {
    let counted = counted(&item.failures);
    let mut agent = 0;
    let mut tries = 0;
    for failure in &counted {
        tries += 1;
        if agent + 1 < agents && (tries == ESCALATE_AFTER || failure.gave_up) {
            agent += 1;
            tries = 0;
        }
    }
    let Some(last) = counted.last().filter(|_| agent + 1 == agents && tries > 0) else {
        return Next::Try(agent);
    };
    let unanswered = item.failures.iter().skip(item.answered).filter(|failure| !failure.is_free);
    let repeats = unanswered.filter(|failure| failure.fingerprint == last.fingerprint).count();
    if last.gave_up {
        Next::Block(last.reason.clone())
    } else if tries < ESCALATE_AFTER && agents > 1 {
        Next::Try(agent)
    } else if counted.len() >= BLOCKED_AFTER {
        Next::Block(format!("it failed {} times, last with: {}", counted.len(), last.reason))
    } else if item.choice == Some(Choice::Skip) {
        Next::Skip
    } else if repeats >= STUCK_AFTER {
        Next::Stuck(last.reason.clone())
    } else {
        Next::Try(agent)
    }
}

/// A check's failure that is smaller than all its earlier ones is progress, and does not count.
fn counted(failures: &[Failure]) -> Vec<&Failure> {
    let is_progress = |position: usize| {
        let failure = &failures[position];
        let earlier =
            failures[..position].iter().filter(|other| other.verifier == failure.verifier);
        let smallest = earlier.map(|other| fingerprint::size(&other.reason)).min();
        failure.verifier.is_some()
            && smallest.is_some_and(|smallest| fingerprint::size(&failure.reason) < smallest)
    };
    let counts = |&position: &usize| !failures[position].is_free && !is_progress(position);
    (0..failures.len()).filter(counts).map(|position| &failures[position]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(reasons: &[&str]) -> ItemState {
        let failure = |reason: &&str| Failure {
            reason: reason.to_string(),
            fingerprint: reason.to_string(),
            verifier: Some("check".into()),
            gave_up: *reason == "gave up",
            is_free: *reason == "conflict",
        };
        ItemState { failures: reasons.iter().map(failure).collect(), ..ItemState::default() }
    }

    #[test]
    fn three_equal_failures_ask_once_and_five_of_any_kind_block() {
        assert_eq!(next(&after(&["a", "b", "a", "c"]), 1), Next::Try(0));
        assert_eq!(next(&after(&["a", "b", "a", "a"]), 1), Next::Stuck("a".into()));
        assert_eq!(next(&ItemState { answered: 3, ..after(&["a"; 4]) }, 1), Next::Try(0));
        assert!(matches!(next(&after(&["a", "b", "c", "d", "e"]), 1), Next::Block(_)));
        assert_eq!(next(&after(&["conflict"; 9]), 1), Next::Try(0));
    }

    #[test]
    fn failures_that_keep_shrinking_do_not_block() {
        let shrinking = ["9 errors", "8 errors", "7 errors", "6 errors", "5 errors", "4 errors"];
        assert_eq!(next(&after(&shrinking), 1), Next::Try(0));
        let swinging = ["2 errors", "9 errors", "8 errors", "7 errors", "6 errors"];
        assert!(matches!(next(&after(&swinging), 1), Next::Block(_)));
    }

    #[test]
    fn each_agent_of_the_ladder_has_its_tries_before_a_block() {
        let reasons = ["a", "b", "c", "d", "e", "f"];
        let agents = [0, 1, 2, 3, 4, 5].map(|failures| next(&after(&reasons[..failures]), 3));
        assert_eq!(agents, [0, 0, 1, 1, 2, 2].map(Next::Try));
        assert!(matches!(next(&after(&reasons), 3), Next::Block(_)));
        assert_eq!(next(&after(&["a"; 3]), 2), Next::Try(1));
        assert_eq!(next(&after(&["gave up"]), 2), Next::Try(1));
        assert_eq!(next(&after(&["gave up"; 2]), 2), Next::Block("gave up".into()));
    }
}
