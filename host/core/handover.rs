//! A person's own work on a story. It is a claim like any other, but no agent gets to fix it.

use super::schedule::Moved;
use super::{Core, OpenItem, Task};
use crate::record::{Event, Item, ItemState, Phase};
use crate::text::some_of;

impl Core {
    /// The first item that has such work and no slot. A decision that came earlier goes first.
    pub(super) fn next_handover(&self) -> Option<Item> {
        let state = self.state();
        let waiting = state.items.iter().filter(|(id, known)| {
            known.handover.aim.is_some() && known.decision.is_none() && self.slot_of(id).is_none()
        });
        let mut listed =
            waiting.filter_map(|(id, _)| state.listed.iter().find(|listed| listed.id == *id));
        listed.next().map(|listed| listed.item())
    }

    pub(super) fn advance_handover(
        &mut self,
        slot: usize,
        item: &Item,
        known: &ItemState,
    ) -> Moved {
        if known.handover.work.is_some() {
            self.leave_queue(slot);
            self.slots[slot].conflict = None;
            self.start(slot, Task::Prepare { rebase: false });
            return Moved::On;
        }
        if matches!(known.phase, Phase::Idle) {
            return self.refuse_handover(slot, item, known);
        }
        if let Some(work) = known.work.as_ref().filter(|work| !work.conflicts.is_empty()) {
            let reason = format!("it conflicts with other work in {}", some_of(&work.conflicts));
            self.leave_queue(slot);
            self.fail(&item.id, self.failure(&reason));
            return Moved::On;
        }
        // Whoever asked has made sure that there is a change, or a check that needs none.
        let open = OpenItem { may_be_unchanged: true, ..OpenItem::default() };
        self.advance_claim(slot, item, Some(&open))
    }

    /// The story stands as it did. A person's own files are never taken out of their checkout.
    fn refuse_handover(&mut self, slot: usize, item: &Item, known: &ItemState) -> Moved {
        let stays_in_files = known.handover.is_in_checkout && !self.policy.isolated;
        if !stays_in_files && self.sets_aside_first(slot, item, known) {
            return Moved::On;
        }
        let reason = known.failures.last().map(|failure| failure.reason.clone());
        self.ledger.record(Event::HandoverRefused {
            item: item.id.clone(),
            reason: reason.unwrap_or_default(),
            keeps_work: stays_in_files && known.settled.is_none(),
        });
        self.release(slot)
    }
}
