//! What a run has to record before its first task.

use super::commit_message::CommitMessage;
use super::dispatcher::{Dispatcher, Parts};
use super::{resume, warnings};
use crate::core::Input;
use crate::error::Result;
use crate::record::{Event, Request, RunInfo, State, TreeId};
use crate::work::Stories;

pub struct Opening<'a> {
    pub info: &'a RunInfo,
    /// Empty for a new run.
    pub earlier: &'a State,
    pub requests: Vec<Request>,
    pub stray: Option<TreeId>,
    pub stories: Option<Stories>,
    pub doubts: Option<Event>,
}

impl Opening<'_> {
    pub fn record(self, dispatcher: &mut Dispatcher) -> Result<()> {
        let Parts { setup, managed, .. } = dispatcher.parts();
        managed.back_up()?;
        setup.run.write_heartbeat()?;
        let info = Box::new(self.info.clone());
        dispatcher.record(if self.earlier.info.is_some() {
            Event::RunResumed(info)
        } else {
            Event::RunStarted(info)
        })?;
        self.doubts.clone().map_or(Ok(()), |doubts| dispatcher.record(doubts))?;
        dispatcher.push_backlog();
        // From here on the run has begun, and an error is its ending.
        if let Err(error) = self.take_over(dispatcher) {
            dispatcher.push(Input::Error(error));
        }
        Ok(())
    }

    fn take_over(self, dispatcher: &mut Dispatcher) -> Result<()> {
        let Parts { setup, managed, .. } = dispatcher.parts();
        if !setup.run.is_temporary() {
            managed.write_to_checkout()?;
        }
        if self.earlier.info.is_some() {
            managed.checkout.record(Event::notice(format!(
                "going on after iteration {}",
                self.earlier.iterations
            )));
        }
        for request in self.requests {
            dispatcher.push(Input::Request { request, inbox_position: self.info.inbox_position });
        }
        dispatcher.work_off_pending();

        let Parts { setup, managed, core, .. } = dispatcher.parts();
        let checkout = &managed.checkout;
        if let Some(tree) = &self.stray {
            let (head, what) =
                (self.info.head.commit.as_ref(), "the uncommitted work that the run found");
            if setup.policy.commit_per_item {
                checkout.save(None, tree, head, what)?;
            } else {
                checkout.save_quietly(tree, head, what)?;
            }
        }
        resume::move_work(checkout, &*managed.work, self.earlier, core.state(), setup.isolated)?;
        if let Some(first) = managed.work.backlog().ready().next() {
            CommitMessage::try_on_hook(setup, &first.item)?;
            warnings::about_settings(setup, self.info, self.stories.as_ref())
                .into_iter()
                .for_each(|event| checkout.record(event));
        }
        dispatcher.push_backlog();
        Ok(())
    }
}
