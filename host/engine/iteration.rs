//! One iteration: a prompt, a turn, and what the host makes of it.

use jiff::Timestamp;

use super::brake::Halt;
use super::caller::{Call, Reply};
use super::lane::Lane;
use super::rules::{self, Meaning};
use super::stock::Inspection;
use super::{Crew, Engine, POLL, recovery};
use crate::agent::Agent;
use crate::error::Result;
use crate::journal::event::{Base, Before, Choice, Claim, Conversation, Event, Role};
use crate::journal::{Progress, Started, State};
use crate::text::without_middle;
use crate::verify;
use crate::work::{Briefing, Item, Work};

/// How much of a worker's last message is kept as its claim.
const CLAIM_BYTES: usize = 16 * 1024;

impl Crew {
    /// `detected` are the checks that stand in for configured ones.
    pub(super) fn briefing(
        &self,
        work: &dyn Work,
        item: &str,
        progress: Progress,
        detected: &[String],
    ) -> Briefing {
        let mut checks = [verify::commands(&self.verifiers), detected.to_vec()].concat();
        let own = work.goal(item).ok().and_then(|goal| goal.check);
        checks.extend(own.filter(|own| !checks.contains(own)));
        let strategy = match &progress.choice {
            Some(Choice::Strategy(text)) => Some(text.clone()),
            _ => None,
        };
        Briefing {
            iteration: progress.iteration,
            instructions: self.instructions.clone(),
            checks,
            reviewed: self.verifiers.iter().any(|verifier| verifier.oracle.is_some()),
            failure: progress.failures.last().map(|failure| failure.reason.clone()),
            under_way: progress.started.is_some_and(|started| started.tree != started.base.tree),
            strategy,
            stuck: progress.choice.is_some(),
            repairs: progress.repairs,
            hints: progress.hints,
            ..Briefing::default()
        }
    }
}

impl Engine<'_> {
    pub(super) fn iterate(&self, lane: &mut Lane, item: &Item) -> Result<()> {
        let Some(agent) = self.await_turn(lane) else { return Ok(()) };
        self.site.take_in(lane.checkout, None)?;
        let started = self.prepare(lane, item)?;
        let before = lane.before(&started.tree)?;
        let inspection =
            Inspection { site: self.site, git: lane.git(), item: &item.id, before: &before };
        let is_worker = self.site.nature.role == Role::Worker;
        recovery::forget_remains(&self.recorder.folder)?;
        if !self.count_iteration(item, &before)? {
            return Ok(());
        }
        if is_worker {
            inspection.prepare()?;
        }
        let earlier = self.conversation(agent);
        let reply = self.take_turn(lane, item, agent, earlier.clone())?;
        lane.has_iterated = true;

        let stock = match is_worker {
            true => inspection.take_stock(&started.base.tree)?,
            false => inspection.take_back()?,
        };
        let absorbed = self.site.take_in(lane.checkout, Some(&item.id))?;
        if lane.checkout.is_lane {
            self.site.take_in(&self.site.main, None)?;
        }
        self.site.restore_keepsakes()?;
        let changed = stock.tree != before.tree;
        let meaning = rules::meaning(&rules::Turn {
            outcome: reply.outcome,
            message: &reply.message,
            answers: !is_worker,
            resumed: earlier.is_some(),
            waits: reply.waits,
            ticked: absorbed.ticked,
            changed: changed || absorbed.advanced,
            undone: stock.undone.as_deref(),
        });

        let gave_up = matches!(&meaning, Meaning::Failure(failure) if failure.gave_up);
        let focus = self.site.work().focus(&item.id, gave_up);
        let claim = matches!(meaning, Meaning::Claim).then(|| {
            let most = if is_worker { CLAIM_BYTES } else { usize::MAX };
            Claim { item: focus.clone(), message: without_middle(&reply.message, most) }
        });
        let counted = !matches!(meaning, Meaning::Void);
        if claim.is_none() {
            lane.queue = None;
        }
        if absorbed.advanced && !self.site.nature.separate_items {
            // What is there may belong to a finished todo, and must never be set aside with this one.
            let base = Base { commit: lane.git().resolve("HEAD")?, tree: stock.tree.clone() };
            self.record_started(item, &Started { base, tree: stock.tree.clone(), ..started })?;
        }
        lane.saw(&stock.tree);
        let (item, tree, agent_commits) = (item.id.clone(), stock.tree, stock.agent_commits);
        self.recorder.record(Event::Reconciled {
            item,
            tree,
            counted,
            changed,
            claim,
            agent_commits,
        })?;
        if let Meaning::Failure(failure) = meaning {
            self.recorder.record(Event::Failed { item: focus, failure })?;
        }
        self.summarise(counted, earlier, &reply)
    }

    /// Waits out the pause, a person's hold and rate limits. None means that the turn is off.
    fn await_turn(&self, lane: &mut Lane) -> Option<&Agent> {
        let stop = lane.stop.clone();
        let is_off = || {
            self.check_limits();
            self.brake.halt().is_some() || stop.is_requested()
        };
        if lane.has_iterated && !is_off() {
            stop.sleep(self.crew.config.limits.pause);
        }
        while self.recorder.state(|state| state.paused) && !is_off() {
            lane.queue = None;
            stop.sleep(POLL);
        }
        self.caller.free_agent(&self.crew.agents, &is_off)
    }

    fn check_limits(&self) {
        let budget = &self.setting.limits;
        let reached = self.recorder.state(|state| {
            rules::overspent(state.usage(), budget)
                .or_else(|| rules::overtime(state, budget, Timestamp::now()))
                .or_else(|| rules::out_of_iterations(state, budget))
        });
        if let Some(reached) = reached {
            self.brake.slow(Halt::limit(reached));
        }
    }

    /// False if another lane has taken the last iteration meanwhile.
    fn count_iteration(&self, item: &Item, before: &Before) -> Result<bool> {
        let _alone = self.counting.lock().unwrap();
        self.check_limits();
        if self.brake.halt().is_some() {
            return Ok(false);
        }
        self.recorder.record_from(|state| {
            let (Item { id, title }, before) = (item.clone(), before.clone());
            let iteration = state.iterations + 1;
            (Event::IterationStarted { item: id, title, iteration, before }, true)
        })
    }

    fn conversation(&self, agent: &Agent) -> Option<Conversation> {
        let conversation = self.caller.conversation(State::WORKER_THREAD, agent);
        conversation.filter(|it| it.percent_full() < rules::CONTEXT_RENEWED_AT)
    }

    fn take_turn(
        &self,
        lane: &Lane,
        item: &Item,
        agent: &Agent,
        resume: Option<Conversation>,
    ) -> Result<Reply> {
        let (git, work) = (lane.git(), self.site.work());
        let (progress, detected, written) = self.recorder.state(|state| {
            (state.progress(&item.id), state.detected_checks.clone(), state.summary.clone())
        });
        let mut briefing = self.crew.briefing(&**work, &item.id, progress, &detected);
        let iteration = briefing.iteration;
        briefing.resumed = resume.is_some();
        briefing.summary = match written.filter(|(after, _)| after + 1 == iteration) {
            Some((_, text)) => Some(text),
            None if briefing.resumed || iteration == 1 => None,
            None => self.recorder.state(|state| work.summary(state, iteration - 1))?,
        };
        let (prompt, env) =
            (work.prompt(&item.id, &briefing)?, work.environment(&item.id, &git.top));
        drop(work);
        self.caller.call(&Call {
            agent,
            item: &item.id,
            role: self.site.nature.role,
            iteration,
            prompt: &prompt,
            directory: &git.root,
            thread: self.site.nature.converses.then_some(State::WORKER_THREAD),
            resume,
            env,
            keep: recovery::remains(self.site),
            stop: &lane.stop,
        })
    }

    fn summarise(&self, counted: bool, earlier: Option<Conversation>, reply: &Reply) -> Result<()> {
        let iteration = self.recorder.state(|state| state.iterations);
        let full = |it: &Option<Conversation>| it.as_ref().map_or(0, Conversation::percent_full);
        let was_lost = earlier.is_some() && reply.conversation.is_none();
        let (before, after) = (full(&earlier), full(&reply.conversation));
        if !(was_lost || (counted && rules::summary_is_due(iteration, before, after))) {
            return Ok(());
        }
        let work = self.site.work();
        match self.recorder.state(|state| work.summary(state, iteration))? {
            Some(text) => self.recorder.record(Event::Summary { iteration, text }),
            None => Ok(()),
        }
    }
}
