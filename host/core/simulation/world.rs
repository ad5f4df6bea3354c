//! A stand-in for the dispatcher, the clock and the people, which also holds the core to its rules.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use jiff::Timestamp;

use super::Dice;
use super::repository::{self, BROKEN, Branch};
use crate::core::recovery::{self, CutCommit, FoundCommit};
use crate::core::{
    Action, Backlog, Core, Input, OpenItem, Policy, Stage, Task, Ticket, done_event,
};
use crate::error::Error;
use crate::record::{
    Budget, Decision, Event, Item, Listed, Outcome, Overrides, Phase, Record, Request, Role,
    RunEnding, RunInfo, State, Status, TreeId,
};

/// In percent, for each turn or step.
pub struct Odds {
    pub trouble: u64,
    pub meddling: u64,
}

impl Odds {
    pub const CALM: Self = Self { trouble: 0, meddling: 0 };
    pub const ROUGH: Self = Self { trouble: 45, meddling: 4 };
}

pub struct Story {
    pub id: String,
    pub needs: Vec<u64>,
    pub status: Status,
}

impl Story {
    pub fn new(number: u64, needs: Vec<u64>) -> Self {
        Self { id: format!("S{number}"), needs, status: Status::Open }
    }

    fn item(&self) -> Item {
        Item { id: self.id.clone(), title: self.id.clone() }
    }
}

pub struct Running {
    pub item: Item,
    pub task: Task,
    /// `None` while it waits for the Oracle.
    pub ends: Option<Timestamp>,
    pub is_cancelled: bool,
    pub review: Option<Ticket>,
    pub overlapped: bool,
}

pub struct World {
    pub seed: u64,
    pub dice: Dice,
    pub odds: Odds,
    pub now: Timestamp,
    pub stories: Vec<Story>,
    pub branch: Branch,
    pub journal: Vec<Record>,
    /// The fold of `journal`, apart from the core's own.
    pub state: State,
    pub running: BTreeMap<usize, Running>,
    pub inputs: VecDeque<Input>,
    pub isolated: bool,
    /// The trees that passed the checks.
    pub checked: BTreeSet<String>,
    /// The stages that each item has passed since its last turn.
    pub passed: BTreeMap<String, Vec<Stage>>,
    later_stages: Vec<Stage>,
    max_checks: usize,
    budget: Budget,
}

impl World {
    pub fn new(seed: u64, dice: Dice, stories: Vec<Story>, odds: Odds) -> Self {
        Self {
            seed,
            dice,
            odds,
            now: Timestamp::UNIX_EPOCH,
            stories,
            branch: Branch(vec![TreeId::new("")]),
            journal: Vec::new(),
            state: State::default(),
            running: BTreeMap::new(),
            inputs: VecDeque::new(),
            isolated: false,
            checked: BTreeSet::new(),
            passed: BTreeMap::new(),
            later_stages: Vec::new(),
            max_checks: 0,
            budget: Budget::default(),
        }
    }

    /// One process of ralph. `None` means that it was killed.
    pub fn run(&mut self, policy: Policy) -> Option<RunEnding> {
        self.begin(&policy);
        let mut core = Core::new(policy, self.state.clone());
        for _ in 0..1_000_000 {
            let input = self.inputs.pop_front().unwrap_or(Input::Tick);
            let is_tick = matches!(input, Input::Tick);
            let actions = core.step(self.now, input);
            if is_tick && actions.is_empty() {
                self.pass_time();
            }
            for action in actions {
                if self.odds.meddling > 0 && self.dice.below(250) == 0 {
                    return None;
                }
                if let Action::End(ending) = action {
                    return Some(self.end(*ending));
                }
                self.perform(action);
            }
        }
        panic!("seed {} does not end", self.seed);
    }

    fn begin(&mut self, policy: &Policy) {
        self.running.clear();
        self.inputs.clear();
        self.isolated = policy.isolated;
        self.later_stages.clone_from(&policy.later_stages);
        self.max_checks = policy.max_checks;
        self.budget = policy.budget;
        if self.state.info.is_some() && recovery::is_needed(&self.state) {
            self.recover();
        }
        // As in a real plan, only "done" is in the file. The journal has the rest.
        for story in self.stories.iter_mut().filter(|story| story.status != Status::Done) {
            story.status = self
                .state
                .item(&story.id)
                .settled
                .filter(|status| *status != Status::Done)
                .unwrap_or(Status::Open);
        }
        self.write(Event::RunResumed(Box::new(RunInfo {
            run: 1,
            job: policy.spec.clone(),
            folder: "".into(),
            flags: Overrides::default(),
            head: self.branch.head(),
            agent: "usual".into(),
            model: None,
            jobs: policy.jobs,
            isolated: policy.isolated,
            limits: policy.budget,
            started_from: None,
            inbox_position: 0,
        })));
        self.inputs.push_back(Input::Backlog(self.backlog()));
    }

    fn recover(&mut self) {
        self.write(Event::Recovering);
        for (item, phase) in recovery::unfinished_steps(&self.state) {
            let event = match phase {
                Phase::Turn(before) => {
                    recovery::turn_closed(&item, &before, before.tree.clone(), Vec::new())
                }
                Phase::Committing(pending) => {
                    let place = Branch::place(&pending.head.commit.unwrap()) + 1;
                    let ours = self.branch.0.get(place).filter(|tree| **tree == pending.tree);
                    let found = ours.map(|_| FoundCommit {
                        id: Branch::id(place),
                        has_verified_tree: true,
                        is_checked_out: true,
                    });
                    if let CutCommit::Done(commit) = recovery::cut_commit(found) {
                        self.mark(&item.id, Status::Done);
                        done_event(&self.state, &item, Some(commit))
                    } else {
                        Event::CommitAbandoned { item: item.id }
                    }
                }
                Phase::Idle | Phase::Claimed(_) => continue,
            };
            self.write(event);
        }
        for (item, _) in self.state.under_way() {
            let story = self.stories.iter().find(|story| story.id == item).unwrap();
            let is_decided = self
                .state
                .item(&item)
                .decision
                .is_some_and(|decision| decision != Decision::Reopen);
            let is_ready = story.status == Status::Open && self.is_ready(story);
            if !is_decided && !is_ready {
                self.write(Event::ItemLeft { item });
            }
        }
    }

    fn is_ready(&self, story: &Story) -> bool {
        story.needs.iter().all(|&need| self.stories[need as usize].status == Status::Done)
    }

    fn backlog(&self) -> Backlog {
        let open = |story: &Story| OpenItem {
            item: story.item(),
            waits_for: (story.needs.iter().map(|&need| &self.stories[need as usize]))
                .filter(|need| need.status != Status::Done)
                .map(|need| need.id.clone())
                .collect(),
            ..OpenItem::default()
        };
        let listed = |story: &Story| Listed {
            id: story.id.clone(),
            title: story.id.clone(),
            state: story.status,
        };
        Backlog {
            items: self.stories.iter().map(listed).collect(),
            open: self
                .stories
                .iter()
                .filter(|story| story.status == Status::Open)
                .map(open)
                .collect(),
            is_complete: self.stories.iter().all(|story| story.status == Status::Done),
            ..Backlog::default()
        }
    }

    fn mark(&mut self, item: &str, status: Status) {
        self.stories.iter_mut().find(|story| story.id == item).unwrap().status = status;
    }

    fn perform(&mut self, action: Action) {
        let now = Some(self.now);
        match action {
            Action::Record(record) => self.write(record.event),
            Action::Start { slot, item, task } => self.start(slot, item, *task),
            Action::GrantReview { slot, ticket } => {
                let running = self.running.get_mut(&slot).unwrap();
                running.is_cancelled |= ticket.is_none();
                running.review = ticket.map(|ticket| *ticket);
                running.ends = Some(self.now + Duration::from_secs(30));
            }
            Action::Cancel { slot } => {
                self.running.get_mut(&slot).into_iter().for_each(|task| task.cancel(now))
            }
            Action::CancelAll => self.running.values_mut().for_each(|task| task.cancel(now)),
            Action::Mark { item, status, .. } => {
                self.mark(&item, status);
                self.inputs.push_back(Input::Backlog(self.backlog()));
            }
            Action::Summarise { .. } | Action::End(_) => {}
        }
    }

    pub fn assert_checks_are_bounded(&mut self) {
        let runs_checks = |task: &&mut Running| {
            matches!(task.task, Task::Verify { stage: Stage::Checks | Stage::Proofs, .. })
        };
        let mut checks: Vec<_> = self.running.values_mut().filter(runs_checks).collect();
        assert!(checks.len() <= self.max_checks, "seed {}", self.seed);
        let overlaps = checks.len() > 1;
        checks.iter_mut().for_each(|check| check.overlapped |= overlaps);
    }

    fn pass_time(&mut self) {
        if self.dice.chance(self.odds.meddling) {
            return self.meddle();
        }
        let ending = self.running.iter().filter_map(|(slot, task)| Some((task.ends?, *slot))).min();
        let limit = self.now + Duration::from_secs(if self.odds.meddling > 0 { 60 } else { 1000 });
        match ending {
            Some((time, slot)) if time <= limit => {
                self.now = time;
                self.finish(slot);
            }
            _ => self.now = limit,
        }
        if self.state.paused && self.dice.chance(30) {
            self.inputs.push_back(Input::Request { request: Request::Continue, inbox_position: 0 });
        }
    }

    fn meddle(&mut self) {
        let Item { id, title } =
            self.stories[self.dice.below(self.stories.len() as u64) as usize].item();
        let decide =
            |decision| Request::Decide { item: id, title, decision, handover: Default::default() };
        let request = match self.dice.below(10) {
            0 => return self.inputs.push_back(Input::Signal(Error::new("stopped"))),
            1 => Request::Cancel { after_iteration: self.dice.chance(50) },
            2 => Request::Pause,
            3 => decide(Decision::Done),
            4 => decide(Decision::Skip),
            5 => decide(Decision::Reopen),
            _ if self.isolated => {
                let tree = repository::with(
                    &self.branch.tip().tree,
                    &format!("user{}", self.journal.len()),
                );
                return self.branch.0.push(tree);
            }
            _ => Request::Hint { text: "a hint".into(), story: None },
        };
        self.inputs.push_back(Input::Request { request, inbox_position: 0 });
    }

    fn write(&mut self, event: Event) {
        if let Err(rule) = self.judge(&event) {
            let journal: Vec<String> =
                self.journal.iter().map(|record| format!("{:?}", record.event)).collect();
            panic!("{}\nseed {}: {rule}: {event:?}", journal.join("\n"), self.seed);
        }
        let record = Record::new(self.now, event);
        self.state.apply(&record);
        self.journal.push(record);
    }

    /// The rule that `event` breaks, if it breaks one.
    fn judge(&self, event: &Event) -> Result<(), &'static str> {
        let require = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
        let state = &self.state;
        match event {
            Event::IterationStarted { item, .. } => {
                let used = state.iterations.saturating_sub(state.renewed_at.0);
                let seconds = state.seconds_at(self.now) - state.renewed_at.1;
                let story = self.stories.iter().find(|story| story.id == *item).unwrap();
                let is_ready =
                    self.is_ready(story) || crate::core::schedule::has_changes(&state.item(item));
                require(
                    self.budget.iterations.is_none_or(|max| used < max),
                    "too many iterations",
                )?;
                require(self.budget.seconds.is_none_or(|max| seconds < max), "out of time")?;
                require(!state.paused, "paused")?;
                require(story.status == Status::Open && is_ready, "the story is not ready")?;
                let others_have_work = state.under_way().iter().any(|(other, _)| other != item);
                require(self.isolated || !others_have_work, "two stories share the checkout")
            }
            Event::TurnStarted { agent, role, item, .. } => {
                require(
                    self.budget.tokens.is_none_or(|max| state.usage().tokens() < max),
                    "too many tokens",
                )?;
                let cost = state.usage().cost_usd().unwrap_or_default();
                require(self.budget.cost_usd.is_none_or(|max| cost < max), "too costly")?;
                require(
                    state.waits.get(agent).is_none_or(|wait| wait.until <= self.now),
                    "the agent is limited",
                )?;
                let has_failed = state.item(item).failures.iter().any(|failure| !failure.is_free);
                require(
                    *role != Role::Worker || agent != "strong" || has_failed,
                    "escalated too early",
                )
            }
            Event::Failed { item, failure } if failure.verifier.as_deref() == Some("check") => {
                let own = state.item(item).work.unwrap().tree;
                let is_broken = |tree: &TreeId| tree.as_str().contains(BROKEN);
                require(
                    is_broken(&own) || is_broken(&self.branch.tip().tree),
                    "blamed for another's failure",
                )
            }
            Event::Done { item, commit, by_person: false, .. } => {
                let tree = &self.branch.0[Branch::place(commit.as_ref().ok_or("no commit")?)];
                let passed = self.passed.get(item).cloned().unwrap_or_default();
                require(state.item(item).settled.is_none(), "done twice")?;
                require(self.checked.contains(tree.as_str()), "that tree never passed the checks")?;
                require(
                    self.later_stages.iter().all(|stage| passed.contains(stage)),
                    "a stage is missing",
                )
            }
            Event::Done { item, .. } => {
                require(state.item(item).decision == Some(Decision::Done), "nobody said so")
            }
            _ => Ok(()),
        }
    }

    fn end(&mut self, ending: RunEnding) -> RunEnding {
        let seed = self.seed;
        assert!(self.running.is_empty(), "seed {seed} ended with a task running");
        let all_done = self.stories.iter().all(|story| story.status == Status::Done);
        assert_eq!(ending.outcome == Outcome::Complete, all_done, "seed {seed}");
        let is_standstill =
            ending.outcome == Outcome::Blocked && ending.reason != "3 in a row are blocked";
        assert!(
            !is_standstill || self.backlog().ready().next().is_none(),
            "seed {seed} gave up early"
        );
        for pair in self.branch.0.windows(2) {
            assert!(
                repository::changes(&pair[0]).is_subset(&repository::changes(&pair[1])),
                "seed {seed} lost work"
            );
        }
        self.write(Event::RunEnded(Box::new(ending.clone())));
        ending
    }
}

impl Running {
    fn cancel(&mut self, now: Option<Timestamp>) {
        self.is_cancelled = true;
        self.ends = self.ends.and(now);
    }
}
