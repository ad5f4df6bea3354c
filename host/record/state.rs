//! Where a run stands: a fold over its journal, and nothing else.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::{
    Base, BeforeTurn, Caveats, Choice, Conversation, Decision, Event, Evidence, Failure, Handover,
    Head, Listed, Outcome, Record, Request, Role, RunEnding, RunInfo, Status, TASK, Todo, TreeId,
    TurnOutcome, Usage, Verdict, WorkInProgress, WorkSpec, renumbered,
};

#[derive(Debug, Clone, Default)]
pub struct State {
    pub info: Option<RunInfo>,
    pub ending: Option<RunEnding>,
    pub listed: Vec<Listed>,
    pub todos: Vec<Todo>,
    pub items: BTreeMap<String, ItemState>,
    /// The project as the run found it.
    pub origin: Option<Base>,
    /// What a task's next todo begins with. In a worktree, no commit and no file holds that.
    pub task_work: Option<WorkInProgress>,
    /// The verdicts on the project before the work now under way.
    pub baseline: Vec<Verdict>,
    pub detected_checks: Vec<String>,
    pub iterations: u32,
    pub turns: u32,
    /// Time spent running, up to `updated`.
    pub seconds: f64,
    pub updated: Option<Timestamp>,
    /// The iterations and seconds that had been used when the run last stopped for a limit or a person.
    pub renewed_at: (u32, f64),
    pub blocked_in_a_row: u32,
    /// The item that was committed last, until the other items' own checks have run again.
    pub newest_commit: Option<String>,
    /// The hints for a whole task, or those that no story has taken yet.
    pub hints: Vec<String>,
    pub inbox_position: u64,
    pub paused: bool,
    pub waits: BTreeMap<String, Wait>,
    pub conversations: BTreeMap<String, Conversation>,
    /// The newest loop summary, and the iteration after which it was written.
    pub summary: Option<(u32, String)>,
    ended_usage: Usage,
    running_usage: HashMap<u32, Usage>,
}

/// What has happened to one item.
#[derive(Debug, Clone, Default)]
pub struct ItemState {
    pub settled: Option<Status>,
    pub verified: bool,
    pub evidence: Option<Evidence>,
    pub caveats: Caveats,
    /// A person's decision that has not been carried out yet.
    pub decision: Option<Decision>,
    pub work: Option<WorkInProgress>,
    pub phase: Phase,
    /// The Oracle is in a turn, and what it changes has not been undone.
    pub is_in_review: bool,
    /// When its first iteration began.
    pub began: Option<Timestamp>,
    /// When the turn with its newest claim ended.
    pub claimed: Option<Timestamp>,
    pub iteration: u32,
    pub turn: u32,
    /// Whether any of its turns changed the project.
    pub changed: bool,
    pub failures: Vec<Failure>,
    /// The names of the challenges that have been put to the agent.
    pub challenges: Vec<String>,
    /// How many of the failures have been answered by a choice.
    pub answered: usize,
    pub choice: Option<Choice>,
    /// They last until it is settled.
    pub hints: Vec<String>,
    pub handover: Handover,
    /// What the agent said at the end of its newest turn.
    pub last_message: String,
    /// What the host has had to repair since the agent was last told.
    pub repairs: Vec<String>,
    pub agent_commits: Vec<String>,
    /// Of the newest claim.
    pub verdicts: Vec<Verdict>,
}

#[derive(Debug, Clone, Default)]
pub enum Phase {
    #[default]
    Idle,
    Turn(BeforeTurn),
    /// With the agent's last message.
    Claimed(String),
    Committing(Box<PendingCommit>),
}

#[derive(Debug, Clone)]
pub struct PendingCommit {
    pub head: Head,
    pub tree: TreeId,
    pub subject: String,
    pub entry: String,
    claim: String,
}

#[derive(Debug, Clone, Copy)]
pub struct Wait {
    pub until: Timestamp,
    /// How many waits have followed one another with no good turn between.
    pub streak: u32,
}

impl State {
    /// The name of the worker's conversation. Every other is a verifier's.
    pub const WORKER_THREAD: &str = "worker";

    /// The run's usage, if `turn` has used `usage` by now.
    pub fn usage_with(&self, turn: u32, usage: Usage) -> Usage {
        let others = self.running_usage.iter().filter(|(other, _)| **other != turn);
        others.fold(self.ended_usage + usage, |sum, (_, &usage)| sum + usage)
    }

    /// The items that have been begun, and neither settled nor left.
    pub fn under_way(&self) -> Vec<(String, WorkInProgress)> {
        let work =
            |(id, known): (&String, &ItemState)| known.work.clone().map(|work| (id.clone(), work));
        self.items.iter().filter_map(work).collect()
    }

    /// Those of them that have changed the files, or may have in a turn that has not ended.
    pub fn under_way_with_changes(&self) -> Vec<(String, WorkInProgress)> {
        let mut items = self.under_way();
        items.retain(|(id, work)| {
            work.tree != work.base.tree || matches!(self.item(id).phase, Phase::Turn(_))
        });
        items
    }

    /// Those under way, or else the work of a task that is between two todos or is blocked.
    pub fn unfinished_work(&self) -> Vec<(String, WorkInProgress)> {
        let under_way = self.under_way();
        let of_task = self.task_work.clone().filter(|_| under_way.is_empty());
        of_task.map_or(under_way, |work| vec![(TASK.to_owned(), work)])
    }

    /// The decisions that wait to be carried out, on the items that are or are not `under_way`.
    pub fn decided(&self, under_way: bool) -> Vec<(Listed, Decision)> {
        let decided = |(id, known): (&String, &ItemState)| {
            let decision = known.decision.filter(|_| known.work.is_some() == under_way)?;
            Some((self.listed.iter().find(|listed| listed.id == *id)?.clone(), decision))
        };
        self.items.iter().filter_map(decided).collect()
    }

    /// Whether the run died in a turn or a commit, so that the checkout may be in any state.
    pub fn has_unfinished_step(&self) -> bool {
        self.items.values().any(|item| matches!(item.phase, Phase::Turn(_) | Phase::Committing(_)))
    }

    pub fn usage(&self) -> Usage {
        self.running_usage.values().fold(self.ended_usage, |sum, &usage| sum + usage)
    }

    /// The time spent running, for a run that is still going at `now`.
    pub fn seconds_at(&self, now: Timestamp) -> f64 {
        let since = self.updated.map_or(0.0, |updated| now.duration_since(updated).as_secs_f64());
        self.seconds + since.max(0.0)
    }

    pub fn resumable(&self) -> bool {
        self.info.is_some() && self.ending.as_ref().is_none_or(|ending| ending.resumable)
    }

    /// Whether it ended with blocked work, and can go on once a person has decided.
    pub fn awaits_a_person(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.outcome == Outcome::Blocked)
    }

    /// What people have told the agents that work on `item`.
    pub fn hints_for(&self, item: &str) -> Vec<String> {
        let for_all = if self.is_plan() { &[][..] } else { &self.hints };
        [for_all, &self.item(item).hints].concat()
    }

    fn is_plan(&self) -> bool {
        self.info.as_ref().is_some_and(|info| matches!(info.job, WorkSpec::Stories { .. }))
    }

    pub fn item(&self, item: &str) -> ItemState {
        self.items.get(item).cloned().unwrap_or_default()
    }

    /// The list of work as it stands, with what a person has decided even if the run has yet to
    /// carry it out.
    pub fn listing(&self) -> Vec<Listed> {
        let current = |listed: &Listed| {
            let state = self.status(listed);
            let state = match self.items.get(&listed.id).and_then(|known| known.decision) {
                Some(Decision::Done) => Status::Done,
                Some(Decision::Skip) if state != Status::Done => Status::Skipped,
                Some(Decision::Reopen) => Status::Open,
                _ => state,
            };
            Listed { state, ..listed.clone() }
        };
        self.listed.iter().map(current).collect()
    }

    /// Whether the journal already tells of this list.
    pub fn lists(&self, items: &[Listed]) -> bool {
        let same = |(ours, theirs): (&Listed, &Listed)| {
            (&ours.id, &ours.title, self.status(ours)) == (&theirs.id, &theirs.title, theirs.state)
        };
        self.listed.len() == items.len() && self.listed.iter().zip(items).all(same)
    }

    fn status(&self, listed: &Listed) -> Status {
        self.items.get(&listed.id).and_then(|known| known.settled).unwrap_or(listed.state)
    }

    pub fn apply(&mut self, record: &Record) {
        // The time between a stop and a resume is not the run's.
        if !matches!(record.event, Event::RunResumed(_) | Event::Recovering)
            && self.ending.is_none()
        {
            self.seconds = self.seconds_at(record.time);
        }
        self.updated = Some(record.time);
        match record.event.clone() {
            Event::RunStarted(info) | Event::RunResumed(info) => self.begin(*info),
            Event::RunEnded(ending) => self.ending = Some(*ending),
            Event::Items { items } => self.list(items),
            Event::ChecksDetected { commands } => self.detected_checks = commands,
            Event::Rechecked => self.newest_commit = None,
            Event::Todos { todos } => self.todos = todos,
            Event::Baseline { base, verdicts } => {
                (self.origin, self.baseline) = (Some(base), verdicts);
            }
            Event::Usage { turn, usage, .. } => _ = self.running_usage.insert(turn, usage),
            Event::TurnStarted { turn, item, role, .. } => {
                self.turns = self.turns.max(turn);
                let known = self.item_mut(item);
                (known.turn, known.is_in_review) = (turn, role == Role::Oracle);
            }
            Event::TurnEnded { turn, item, role, agent, outcome, message, usage, .. } => {
                let known = self.item_mut(item);
                known.is_in_review = false;
                if role != Role::Oracle {
                    known.repairs.clear();
                    if outcome == TurnOutcome::Finished {
                        known.last_message = message;
                    }
                }
                self.running_usage.remove(&turn);
                self.ended_usage = self.ended_usage + usage;
                let now = record.time;
                if outcome == TurnOutcome::Finished {
                    self.waits.retain(|name, wait| *name != agent || wait.until > now);
                }
            }
            Event::Conversation { thread, conversation } => match conversation {
                Some(conversation) => _ = self.conversations.insert(thread, conversation),
                None => _ = self.conversations.remove(&thread),
            },
            Event::Waiting { agent, until, .. } => {
                // Jobs that meet one limit together lengthen the backoff once.
                let next =
                    |wait: &Wait| wait.streak.saturating_add((wait.until <= record.time).into());
                let streak = self.waits.get(&agent).map_or(1, next);
                self.waits.insert(agent, Wait { until, streak });
            }
            Event::Summary { iteration, text } => self.summary = Some((iteration, text)),
            Event::Steered { request, inbox_position } => {
                self.inbox_position = inbox_position;
                self.steer(request);
            }
            event => self.advance(event, record.time),
        }
    }

    fn begin(&mut self, info: RunInfo) {
        match self.ending.take().map(|ending| ending.outcome) {
            Some(Outcome::Limit) => self.renewed_at = (self.iterations, self.seconds),
            Some(Outcome::Stopped | Outcome::Blocked) => {
                (self.renewed_at, self.blocked_in_a_row) = ((self.iterations, self.seconds), 0);
            }
            _ => {}
        }
        self.paused = false;
        // The person may have changed the account or its plan meanwhile.
        self.waits.clear();
        self.inbox_position = info.inbox_position;
        self.info = Some(info);
    }

    /// A plan edited between runs is the user's word on what is done.
    fn list(&mut self, items: Vec<Listed>) {
        if matches!(self.info.as_ref().map(|info| &info.job), Some(WorkSpec::Stories { .. })) {
            let mut moves = renumbered(&self.listed, &items);
            moves.retain(|(was, now)| [was, now].iter().all(|id| self.item(id).work.is_none()));
            let taken =
                moves.into_iter().filter_map(|(was, now)| Some((now, self.items.remove(&was)?)));
            let taken: Vec<_> = taken.collect();
            self.items.extend(taken);
        }
        for listed in &items {
            if let Some(known) = self.items.get_mut(&listed.id)
                && known.settled.is_some_and(|settled| settled != listed.state)
            {
                known.begin_anew();
            }
        }
        self.listed = items;
    }

    pub fn steer(&mut self, request: Request) {
        match request {
            Request::Hint { text, story: None } => self.hints.push(text),
            Request::Hint { text, story: Some(story) } => self.item_mut(story.id).hints.push(text),
            Request::Decide { item, decision, handover, .. } => {
                self.item_mut(item).decide(decision, handover);
            }
            Request::Pause => self.paused = true,
            Request::Continue | Request::Cancel { .. } => self.paused = false,
        }
    }

    /// The events that move one item along.
    fn advance(&mut self, event: Event, time: Timestamp) {
        if !self.is_plan() {
            self.follow_task(&event);
        }
        match event {
            Event::ItemStarted { item, base, tree, conflicts, .. } => {
                let known = self.item_mut(item);
                known.work = Some(WorkInProgress { base, tree, conflicts });
                known.is_in_review = false;
            }
            Event::ItemLeft { item } => {
                let known = self.item_mut(item);
                (known.work, known.phase) = (None, Phase::Idle);
                self.blocked_in_a_row = 0;
            }
            Event::Rebased { item, onto } => {
                let told =
                    format!("the work now stands on what reached the branch meanwhile: {onto}");
                self.item_mut(item).repairs.push(told);
            }
            Event::Warning { item: Some(item), message } => {
                self.item_mut(item).repairs.push(message)
            }
            Event::IterationStarted { item, iteration, before, .. } => {
                self.iterations = self.iterations.saturating_add(1);
                let hints =
                    if self.is_plan() { std::mem::take(&mut self.hints) } else { Vec::new() };
                let known = self.item_mut(item);
                known.began.get_or_insert(time);
                known.hints.extend(hints);
                (known.iteration, known.phase) = (iteration, Phase::Turn(before));
            }
            Event::Reconciled { item, tree, counted, changed, claim, agent_commits } => {
                self.iterations = self.iterations.saturating_sub(u32::from(!counted));
                let known = self.item_mut(item);
                known.work.iter_mut().for_each(|work| work.tree = tree.clone());
                known.changed |= changed;
                known.agent_commits.extend(agent_commits);
                known.verdicts.clear();
                known.phase = Phase::Idle;
                if let Some(claim) = claim {
                    let known = self.item_mut(claim.item);
                    known.phase = Phase::Claimed(claim.message);
                    known.claimed = Some(time);
                }
            }
            Event::Verdict { item, verdict } => {
                let verdicts = &mut self.item_mut(item).verdicts;
                verdicts.retain(|earlier| earlier.label != verdict.label);
                verdicts.push(verdict);
            }
            Event::Failed { item, failure } => {
                let known = self.item_mut(item);
                let is_free = failure.is_free || known.handover.aim_under_way().is_some();
                known.failures.push(Failure { is_free, ..failure });
                known.phase = Phase::Idle;
            }
            // No agent is there to answer, so the claim is simply made again.
            Event::Challenged { item, names, .. }
                if self.item(&item).handover.aim_under_way().is_some() =>
            {
                self.item_mut(item).challenges.extend(names);
            }
            Event::HandoverTaken { item, commit, aim } => {
                self.item_mut(item).take_handover(&commit, aim);
            }
            Event::HandoverRefused { item, keeps_work, .. } => {
                self.item_mut(item).refuse_handover(keeps_work);
            }
            Event::Challenged { item, names, reason } => {
                self.iterations = self.iterations.saturating_sub(1);
                let known = self.item_mut(item);
                known.challenges.extend(names);
                known.phase = Phase::Idle;
                known.failures.push(Failure { reason, is_free: true, ..Failure::default() });
            }
            Event::Stuck { item, choice } => {
                let known = self.item_mut(item);
                (known.answered, known.choice) = (known.failures.len(), Some(choice));
            }
            Event::Committing { item, head, tree, subject, entry } => {
                let phase = &mut self.item_mut(item).phase;
                let claim =
                    if let Phase::Claimed(claim) = phase { claim.clone() } else { String::new() };
                *phase = Phase::Committing(Box::new(PendingCommit {
                    head,
                    tree,
                    subject,
                    entry,
                    claim,
                }));
            }
            Event::CommitAbandoned { item } => {
                let phase = &mut self.item_mut(item).phase;
                if let Phase::Committing(commit) = phase {
                    *phase = Phase::Claimed(commit.claim.clone());
                }
            }
            Event::Done { item, commit, verified, by_person, evidence, caveats, .. } => {
                let verdicts = self.settle(item.clone(), Status::Done).verdicts;
                if commit.is_some() {
                    self.newest_commit = Some(item.clone());
                }
                let known = self.item_mut(item);
                known.verified = verified;
                known.evidence = evidence;
                known.caveats = caveats;
                if !by_person {
                    (self.baseline, self.blocked_in_a_row) = (verdicts, 0);
                }
            }
            Event::Blocked { item, .. } => {
                self.blocked_in_a_row = self.blocked_in_a_row.saturating_add(1);
                let failures = self.settle(item.clone(), Status::Blocked).failures;
                self.item_mut(item).failures = failures;
            }
            Event::Skipped { item, .. } => _ = self.settle(item, Status::Skipped),
            Event::Reopened { item, .. } => {
                let known = self.reopen(item);
                match known.settled {
                    Some(_) => known.begin_anew(),
                    None => known.decision = None,
                }
            }
            Event::Reverted { item, .. } => {
                let verdicts = std::mem::take(self.reopen(item.clone())).verdicts;
                self.baseline = verdicts;
                self.newest_commit = Some(item);
            }
            _ => {}
        }
    }

    /// The work on a todo that is blocked or skipped is set aside, and so is not passed on.
    fn follow_task(&mut self, event: &Event) {
        let work = match event {
            Event::ItemStarted { base, tree, conflicts, .. } => {
                let (base, tree, conflicts) = (base.clone(), tree.clone(), conflicts.clone());
                Some(WorkInProgress { base, tree, conflicts })
            }
            Event::Done { commit: Some(_), .. } => return self.task_work = None,
            Event::ItemLeft { item } | Event::Done { item, .. } => self.item(item).work,
            Event::Blocked { item, .. } | Event::Skipped { item, .. } if item == TASK => {
                self.item(item).work
            }
            _ => None,
        };
        self.task_work = work.or(self.task_work.take());
    }

    fn reopen(&mut self, id: String) -> &mut ItemState {
        let same = self.listed.iter_mut().filter(|listed| listed.id == id);
        same.for_each(|listed| listed.state = Status::Open);
        self.item_mut(id)
    }

    fn item_mut(&mut self, id: String) -> &mut ItemState {
        self.items.entry(id).or_default()
    }

    /// Forgets the work on an item, so that a long run's state stays small, and returns it.
    fn settle(&mut self, id: String, status: Status) -> ItemState {
        let known = self.item_mut(id);
        let decision = known.decision.filter(|&decision| {
            !matches!(
                (decision, status),
                (Decision::Done | Decision::Skip, Status::Done) | (Decision::Skip, Status::Skipped)
            )
        });
        let handover = known.handover.left_after(status);
        std::mem::replace(
            known,
            ItemState { settled: Some(status), decision, handover, ..ItemState::default() },
        )
    }
}
