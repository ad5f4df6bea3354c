//! An item that does not get done by a verified claim: stuck, blocked, or decided by a person.

use super::brake::Halt;
use super::commit::{Attempt, Stamped};
use super::lane::Lane;
use super::{Engine, rules};
use crate::config::OnStuck;
use crate::error::{Error, Result};
use crate::journal::event::{Choice, Decision, Event, Listed, Outcome, Status};
use crate::text::one_line;
use crate::ui::{ask, say};
use crate::work::{Item, TASK};

impl Engine<'_> {
    pub(super) fn choose(&self, lane: &Lane, item: &Item, reason: &str) -> Result<()> {
        let config = &self.crew.config;
        let choice = match config.on_stuck {
            None | Some(OnStuck::Ask) if say::interactive() => {
                let what = format!("{} failed the same way three times", item.id);
                crate::finish::notify(config, "stuck", &format!("{what}: {reason}"));
                ask::when_stuck(&what, self.recorder.display, &lane.stop)
            }
            Some(OnStuck::Skip) => Choice::Skip,
            Some(OnStuck::Stop) => Choice::Stop,
            _ => Choice::Retry,
        };
        if lane.stop.is_requested() {
            return Ok(());
        }
        if choice == Choice::Stop {
            let reason = one_line(reason, 300);
            let cause =
                Error::new(format!("{} failed the same way three times: {reason}", item.id));
            let cause = cause.hint("`ralph hint \"...\"` gives the agent advice for its next try");
            self.brake.slow(Halt::new(Outcome::Stopped, cause));
        }
        self.recorder.record(Event::Stuck { item: item.id.clone(), choice })
    }

    pub(super) fn block(&self, lane: &mut Lane, item: &Item, reason: String) -> Result<()> {
        self.set_aside(lane, item)?;
        let entry = format!("Blocked, and its work is set aside: {}", one_line(&reason, 500));
        let Item { id, title } = item.clone();
        self.site.settle(
            &item.id,
            Status::Blocked,
            &entry,
            Event::Blocked { item: id, title, reason },
        )?;
        if let Some(why) = self
            .recorder
            .state(|state| rules::reason_to_stop(state, &item.id, self.site.nature.separate_items))
        {
            self.brake.slow(Halt::new(Outcome::Blocked, Error::new(why)));
        }
        Ok(())
    }

    pub(super) fn skip(&self, lane: &mut Lane, item: &Item) -> Result<()> {
        self.set_aside(lane, item)?;
        self.carry_out(item, Decision::Skip)
    }

    /// For the item that `lane` has.
    pub(super) fn obey<'e>(
        &'e self,
        lane: &mut Lane<'e>,
        item: &Item,
        decision: Decision,
    ) -> Result<()> {
        let has_work = self.progress(&item.id).started.is_some() && self.site.nature.separate_items;
        match decision {
            Decision::Skip => self.skip(lane, item),
            Decision::Done if has_work => self.commit_on_trust(lane, item),
            _ => self.carry_out(item, decision),
        }
    }

    /// For the items that `is_free` and that have no work under way.
    pub(super) fn obey_waiting(&self, is_free: &dyn Fn(&str) -> bool) -> Result<()> {
        let decided = self.recorder.state(|state| state.decided(false));
        let mut decided = decided.into_iter().filter(|(listed, _)| is_free(&listed.id));
        decided.try_for_each(|(Listed { id, title, .. }, decision)| {
            self.carry_out(&Item { id, title }, decision)
        })
    }

    fn carry_out(&self, item: &Item, decision: Decision) -> Result<()> {
        let Item { id, title } = item.clone();
        match decision {
            Decision::Done => self.site.finish(item, None, ""),
            Decision::Skip => {
                self.site.settle(&item.id, Status::Skipped, "", Event::Skipped { item: id, title })
            }
            Decision::Reopen => {
                let reopened = self.site.work().mark(&id, Status::Open, "");
                reopened.or_else(|refusal| self.recorder.warn(None, refusal.message))?;
                self.site.lay_out(&self.site.main)?;
                self.recorder.record(Event::Reopened { item: id, title })?;
                self.site.announce()
            }
        }
    }

    /// Work that cannot be committed as it is gets saved instead: the person's word still holds.
    fn commit_on_trust<'e>(&'e self, lane: &mut Lane<'e>, item: &Item) -> Result<()> {
        let mut started = self.prepare(lane, item)?;
        if self.put_on_tip(lane, item, &mut started)?.is_none() {
            let tree = lane.git().snapshot(&started.base.tree)?;
            if let Attempt::Landed | Attempt::Stopped =
                self.commit(lane, item, &tree, &mut Stamped::default())?
            {
                return Ok(());
            }
        }
        let lacking = "it is done on your word, but its work is NOT on the branch: that met a conflict \
            or a hook's refusal, and is only saved";
        self.recorder.warn(Some(&item.id), lacking)?;
        self.set_aside(lane, item)?;
        self.carry_out(item, Decision::Done)
    }

    /// Makes way for the next item. Nothing comes after a whole task, so its work stays in place.
    fn set_aside(&self, lane: &mut Lane, item: &Item) -> Result<()> {
        let is_whole_task = !self.site.nature.separate_items && item.id == TASK;
        if is_whole_task || self.progress(&item.id).started.is_none() {
            return Ok(());
        }
        let (git, base) = (lane.git(), self.prepare(lane, item)?.base);
        let tree = git.snapshot(&base.tree)?;
        // Taking back the files of commits that stay would only leave a mess.
        if tree == base.tree || git.resolve("HEAD")? != base.commit {
            return Ok(());
        }
        let what = format!("the work on {}", item.id);
        let parent = match base.tree == git.tree_of(base.commit.as_deref())? {
            true => base.commit,
            false => Some(git.loose_commit(
                &base.tree,
                base.commit.as_deref(),
                "the uncommitted work before it",
            )?),
        };
        self.site.save(git, Some(&item.id), &tree, parent.as_deref(), &what)?;
        git.restore(&base.tree)?;
        // What the agent staged would otherwise stay in git's index.
        if self.site.nature.separate_items { git.unstage() } else { Ok(()) }
    }
}
