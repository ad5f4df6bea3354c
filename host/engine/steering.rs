//! What goes on beside the lanes: people's requests, the clock, and the sign of life.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::brake::Halt;
use super::{Engine, POLL, recovery, rules};
use crate::error::{Error, Result};
use crate::journal::event::{Decision, Event, Outcome, Request, Status};
use crate::journal::{Follower, Letter};
use crate::process::Stop;

impl Engine<'_> {
    pub(super) fn steer(&self, mut inbox: Follower, over: &Stop) -> Result<()> {
        let mut beaten: Option<Instant> = None;
        loop {
            if beaten.is_none_or(|at| at.elapsed() > Duration::from_secs(1)) {
                recovery::beat(&self.recorder.folder)?;
                beaten = Some(Instant::now());
            }
            let mut requests = Vec::new();
            inbox.read(|letter: Letter, position| requests.push((letter.request, position)))?;
            requests
                .into_iter()
                .try_for_each(|(request, position)| self.heed(request, position))?;
            let overtime = self.recorder.state(|state| {
                self.recorder.display.tick(state);
                rules::overtime(state, &self.setting.limits, Timestamp::now())
            });
            if let Some(reached) = overtime {
                self.brake.abort(Halt::limit(reached));
            }
            if !over.sleep(POLL) {
                return Ok(());
            }
        }
    }

    pub(super) fn heed(&self, request: Request, inbox_position: u64) -> Result<()> {
        if let Request::Decide { item, title, decision } = &request {
            let listing = self.recorder.state(|state| state.listing());
            let listed = listing.iter().find(|it| it.id == *item && it.title == *title);
            if listed.is_none_or(|it| it.state == Status::Done && *decision == Decision::Skip) {
                return Ok(());
            }
        }
        self.recorder.record(Event::Steered { request: request.clone(), inbox_position })?;
        match request {
            Request::Cancel { after_iteration } => {
                let halt = Halt::new(Outcome::Cancelled, Error::new("a person asked it to stop"));
                if after_iteration { self.brake.slow(halt) } else { self.brake.abort(halt) }
            }
            Request::Decide { item, decision, .. } => {
                let taken = self.taken.lock().unwrap();
                if let Some(turn) = taken.get(&item).filter(|_| decision != Decision::Reopen) {
                    turn.request();
                }
            }
            _ => {}
        }
        Ok(())
    }
}
