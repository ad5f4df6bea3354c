//! Hands items to lanes, and moves each through its steps. One job is one lane.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::lane::Lane;
use super::rules::{self, Step};
use super::{Engine, POLL};
use crate::error::{Error, Result};
use crate::journal::event::Event;
use crate::process::Stop;
use crate::work::Item;

impl Engine<'_> {
    /// Returns when nothing more can be done, or the brake is on. `origin` is the tree just seen.
    pub(super) fn work_through(&self, origin: &str) {
        std::thread::scope(|scope| {
            for number in 1..=self.setting.jobs {
                scope.spawn(move || {
                    // The other lanes would wait for ever for this one's item.
                    let served = catch_unwind(AssertUnwindSafe(|| self.serve(number, origin)));
                    let served = served.unwrap_or_else(|_| Err(Error::new("a fault in ralph")));
                    served.unwrap_or_else(|error| self.brake.fail(error));
                });
            }
        });
    }

    fn serve(&self, number: usize, origin: &str) -> Result<()> {
        let Some(mut next) = self.take()? else { return Ok(()) };
        let linked = self.setting.isolated.then(|| self.open_lane(number)).transpose()?;
        let mut lane = Lane::new(number, linked.as_ref().unwrap_or(&self.site.main));
        lane.saw(origin);
        loop {
            let item = next;
            self.drive(&mut lane, &item)?;
            lane.vacate();
            self.taken.lock().unwrap().remove(&item.id);
            self.released.notify_all();
            match self.take()? {
                Some(item) => next = item,
                None => return Ok(()),
            }
        }
    }

    /// Waits while other lanes may yet unlock an item.
    fn take(&self) -> Result<Option<Item>> {
        let mut taken = self.taken.lock().unwrap();
        while self.brake.halt().is_none() {
            let is_free = |id: &str| !taken.contains_key(id);
            self.obey_waiting(&is_free)?;
            let under_way: HashSet<String> =
                self.recorder.state(|state| state.under_way().into_iter().map(|it| it.0).collect());
            // Work that was begun is in the files, so it comes first.
            let begun = self.recorder.state(|state| state.decided(true));
            let begun = begun.into_iter().find(|(listed, _)| is_free(&listed.id));
            let next = begun.map(|(it, _)| Item { id: it.id, title: it.title }).or_else(|| {
                let work = self.site.work();
                work.next(&|id| is_free(id) && under_way.contains(id))
                    .or_else(|| work.next(&is_free))
            });
            if let Some(item) = next {
                taken.insert(item.id.clone(), Stop::default());
                return Ok(Some(item));
            }
            if taken.is_empty() {
                break;
            }
            taken = self.released.wait_timeout(taken, POLL).unwrap().0;
        }
        Ok(None)
    }

    /// Returns when the item is settled or left, or no iteration may start.
    fn drive<'e>(&'e self, lane: &mut Lane<'e>, item: &Item) -> Result<()> {
        while !self.brake.stop.is_requested() {
            lane.stop = self.brake.stop.child();
            let mut taken = self.taken.lock().unwrap();
            taken.insert(item.id.clone(), lane.stop.clone());
            self.obey_waiting(&|id| !taken.contains_key(id))?;
            drop(taken);

            let progress = self.progress(&item.id);
            match rules::next_step(&progress) {
                _ if progress.settled.is_some() => break,
                Step::Obey(decision) => self.obey(lane, item, decision)?,
                Step::Verify(message) => self.land(lane, item, &message)?,
                Step::Block(reason) => self.block(lane, item, reason)?,
                Step::Skip => self.skip(lane, item)?,
                _ if self.site.work().has_moved_on(&item.id) => {
                    return self.recorder.record(Event::ItemLeft { item: item.id.clone() });
                }
                _ if self.brake.halt().is_some() => break,
                Step::Choose(reason) => self.choose(lane, item, &reason)?,
                Step::Iterate => self.iterate(lane, item)?,
            }
        }
        Ok(())
    }
}
