//! A run from its first record to its first iteration.

use super::{Engine, recovery};
use crate::agent::Agent;
use crate::error::{Exit, Result};
use crate::git::Oid;
use crate::journal;
use crate::journal::event::{Decision, Event, Request, Role};
use crate::process::Stop;
use crate::work::{self, Stories};

/// What a run has to deal with before its first iteration.
pub struct Opening {
    pub is_resumed: bool,
    pub letters: Vec<Request>,
    pub tree: Oid,
    pub stray: bool,
    pub stories: Option<Stories>,
}

impl Engine<'_> {
    pub(super) fn run(&self, opening: Opening, inbox: journal::Follower) -> Result<Exit> {
        let was_isolated =
            self.recorder.state(|it| it.setting.as_ref().is_some_and(|it| it.isolated));
        drop(self.site.keep()?);
        recovery::beat(&self.recorder.folder)?;
        let setting = Box::new(self.setting.clone());
        let began = if opening.is_resumed { Event::RunResumed } else { Event::RunStarted };
        self.recorder.record(began(setting))?;
        let over = Stop::default();
        std::thread::scope(|scope| {
            let steer = || self.steer(inbox, &over).unwrap_or_else(|error| self.brake.fail(error));
            let opened = self.open(&opening, was_isolated).and_then(|()| {
                scope.spawn(steer);
                self.ready(opening)
            });
            match opened {
                Ok(tree) => self.work_through(&tree),
                Err(error) => self.brake.fail(error),
            }
            over.request();
        });
        self.end()
    }

    fn open(&self, opening: &Opening, was_isolated: bool) -> Result<()> {
        let (site, git) = (self.site, &self.site.main.git);
        if self.recorder.folder.number > 0 {
            site.lay_out(&site.main)?;
        }
        site.announce_anew()?;
        if opening.is_resumed {
            let iterations = self.recorder.state(|state| state.iterations);
            self.recorder.notice(format!("going on after iteration {iterations}"))?;
        }
        let position = self.setting.inbox_position;
        opening.letters.iter().try_for_each(|request| self.heed(request.clone(), position))?;
        if opening.stray {
            let what = "the uncommitted work that the run found";
            let head = self.setting.head.commit.as_deref();
            match site.nature.separate_items {
                true => _ = site.save(git, None, &opening.tree, head, what)?,
                false => site.keep_quietly(git, &opening.tree, head, what)?,
            }
        }
        for (item, started) in self.recorder.state(|state| state.under_way()) {
            let decision = self.progress(&item).decision.filter(|it| *it != Decision::Reopen);
            if decision.is_none() && site.work().next(&|open| open == item).is_none() {
                if was_isolated {
                    let what = format!("the unfinished work on {item}");
                    site.save(git, None, &started.tree, started.base.commit.as_deref(), &what)?;
                }
                self.recorder.record(Event::ItemLeft { item })?;
            } else if self.setting.isolated && !was_isolated {
                // The work moves from the user's checkout to a lane.
                let (tree, item) = (
                    git.snapshot(&started.base.tree)?,
                    work::Item { id: item, title: String::new() },
                );
                self.record_started(&item, &journal::Started { tree, ..started.clone() })?;
                git.restore(&started.base.tree)?;
            }
        }
        Ok(())
    }

    /// Gives the warnings that are due, and takes the baseline. Returns the project's files.
    fn ready(&self, opening: Opening) -> Result<Oid> {
        let (nature, budget) = (self.site.nature, &self.setting.limits);
        if self.site.work().next(&|_| true).is_none() {
            return Ok(opening.tree);
        }
        let mut silent: Vec<&str> = (self.crew.everyone(nature.role))
            .filter(|(agent, _)| budget.cost_usd.is_some() && !agent.plugin.has("cost"))
            .map(|(agent, _)| agent.name.as_str())
            .collect();
        silent.dedup();
        for agent in silent {
            let mend = "limit it with --max-tokens, --max-time or --max-iterations";
            self.recorder.warn(
                None,
                format!("{agent} reports no cost, so the cost limit cannot stop it; {mend}"),
            )?;
        }
        let lacking =
            self.site.main.git.submodule_warning(self.crew.config.parallel.setup.as_ref());
        lacking
            .filter(|_| self.setting.isolated)
            .map_or(Ok(()), |it| self.recorder.warn(None, it))?;
        let unconfined = |(agent, role): &(&Agent, Role)| {
            *role != Role::Worker && !agent.plugin.has("read-only")
        };
        if let Some((agent, role)) = self.crew.everyone(nature.role).find(unconfined) {
            let (agent, role) = (&agent.name, journal::word(role));
            self.recorder.notice(format!("{agent} has no read-only mode, so what it changes as the {role} is undone afterwards"))?;
        }
        let plan = opening
            .stories
            .map(|stories| stories.plan)
            .filter(|_| self.crew.config.parallel.jobs > 1);
        if plan.as_ref().is_some() && self.setting.head.commit.is_none() {
            self.recorder.warn(
                None,
                "there is no commit to make worktrees from, so stories run one at a time",
            )?;
        } else if plan
            .is_some_and(|plan| plan.stories.iter().all(|story| story.depends_on.is_empty()))
        {
            let message = "the plan declares no dependency, so it is ordered only by priority and any \
                stories may run at once; add `dependsOn` where order matters";
            self.recorder.warn(None, message)?;
        }
        let (has_origin, is_idle) =
            self.recorder.state(|it| (it.origin.is_some(), it.under_way().is_empty()));
        let is_due = !has_origin || (nature.separate_items && is_idle);
        if is_due && nature.role == Role::Worker {
            self.take_baseline(opening.tree)
        } else {
            Ok(opening.tree)
        }
    }
}
