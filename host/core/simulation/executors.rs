//! Stand-ins for the executors: how long each task takes, and how it turns out.

use std::time::Duration;

use super::repository::{self, BROKEN, Branch};
use super::world::{Running, World};
use crate::core::{
    AgentInfo, Candidate, Committed, Input, Landing, OpeningChecks, PlanEdits, Prepared, Reply,
    Report, Review, Stacked, Stage, Task, TaskResult, Ticket, TurnFacts, Verified,
};
use crate::record::{
    Base, BeforeTurn, Choice, Event, Grade, Item, Phase, TreeId, TurnOutcome, Usage, Verdict,
    WorkInProgress,
};

const DONE: &str = "<promise>DONE</promise>";

impl World {
    pub fn start(&mut self, slot: usize, item: Item, task: Task) {
        let milliseconds = match &task {
            Task::OpeningChecks | Task::Turn { .. } | Task::Verify { .. }
                if self.odds.trouble == 0 =>
            {
                120_000
            }
            Task::Turn { .. } | Task::Verify { .. } => 1000 * self.dice.below(240),
            _ => 200,
        };
        let mut ends = Some(self.now + Duration::from_millis(milliseconds));
        match &task {
            Task::Verify { stage: Stage::Reviews, .. } => {
                let agent = AgentInfo { name: "reviewer".into(), model: None, can_resume: false };
                let review = Review { item: item.id.clone(), agent, thread: None };
                self.inputs.push_back(Input::Report { slot, report: Report::WantsReview(review) });
                ends = None;
            }
            Task::Commit { candidate, .. } => {
                let (head, tree) = (self.branch.head(), candidate.tree.clone());
                self.report(Event::Committing {
                    item: item.id.clone(),
                    head,
                    tree,
                    subject: "".into(),
                    entry: "".into(),
                });
            }
            _ => {}
        }
        let running =
            Running { item, task, ends, is_cancelled: false, review: None, overlapped: false };
        assert!(
            self.running.insert(slot, running).is_none(),
            "seed {}: two tasks in a slot",
            self.seed
        );
        self.assert_checks_are_bounded();
    }

    pub fn finish(&mut self, slot: usize) {
        let running = self.running.remove(&slot).unwrap();
        let item = &running.item;
        let result = match &running.task {
            Task::Turn { ticket, before } => self.turn(ticket, before, running.is_cancelled),
            Task::Land { commit } => self.land(item, Branch::place(commit)),
            Task::Prepare { rebase } => self.prepare(item, *rebase),
            Task::SetAside => TaskResult::SetAside,
            _ if running.is_cancelled => {
                running
                    .review
                    .iter()
                    .for_each(|ticket| _ = self.end_turn(ticket, TurnOutcome::Stopped, ""));
                TaskResult::Cancelled
            }
            Task::OpeningChecks => TaskResult::OpeningChecks(OpeningChecks {
                base: self.branch.tip(),
                verdicts: Vec::new(),
                has_checks: true,
            }),
            Task::Stack { onto } => self.stack(item, onto.as_ref()),
            Task::Verify { stage, candidate, .. } => self.verify(&running, *stage, candidate),
            Task::Commit { candidate, .. } => self.commit(candidate),
            Task::AskPerson { .. } => {
                TaskResult::Chosen(if self.dice.chance(50) { Choice::Retry } else { Choice::Skip })
            }
            Task::TakeAnswer { .. } | Task::Recheck { .. } => {
                unreachable!("these stories have no use for it")
            }
        };
        self.inputs.push_back(Input::Finished { slot, result });
    }

    fn report(&mut self, event: Event) {
        self.inputs.push_back(Input::Report { slot: 0, report: Report::Event(event) });
    }

    fn has_trouble(&mut self, one_in: u64) -> bool {
        self.dice.chance(self.odds.trouble) && self.dice.below(one_in) == 0
    }

    fn prepare(&mut self, item: &Item, rebase: bool) -> TaskResult {
        let tip = self.branch.tip();
        let new =
            || WorkInProgress { tree: tip.tree.clone(), base: tip.clone(), conflicts: Vec::new() };
        let mut work = self.state.item(&item.id).work.unwrap_or_else(new);
        let mut conflict = None;
        if rebase && work.base != tip {
            work = WorkInProgress { tree: repository::stack(&work, &tip.tree), ..new() };
            conflict = self.has_trouble(2).then(|| "a conflict".to_owned());
            self.report(Event::Rebased { item: item.id.clone(), onto: String::new() });
        }
        self.report(Event::item_started(item, &work));
        let before = BeforeTurn {
            worktree: None,
            head: self.branch.head(),
            tree: work.tree,
            reflog_position: 0,
            is_on_worker: false,
        };
        TaskResult::Prepared(Prepared { before, conflict })
    }

    fn end_turn(&mut self, ticket: &Ticket, outcome: TurnOutcome, message: &str) -> Reply {
        let reply = Reply {
            ticket: ticket.clone(),
            outcome,
            message: message.into(),
            hints: Vec::new(),
            reset: self.dice.chance(50).then(|| self.now.as_second() as u64 + 300),
            timed_out: false,
            seconds: 0.0,
            usage: Usage {
                output_tokens: Some(100),
                cost_micros: Some(70_000),
                ..Usage::default()
            },
            reports_cost: true,
            conversation: None,
        };
        self.inputs.push_back(Input::Report {
            slot: 0,
            report: Report::TurnEnded(Box::new(reply.clone())),
        });
        reply
    }

    fn turn(&mut self, ticket: &Ticket, before: &BeforeTurn, is_cancelled: bool) -> TaskResult {
        use TurnOutcome::{Failed, Finished, RateLimited, Stopped, Transient, Unauthorized};
        let good = format!("{}-{}", ticket.item, ticket.turn);
        let broken = format!("{good}{BROKEN}");
        let trouble = self.dice.chance(self.odds.trouble).then(|| self.dice.below(30));
        let (outcome, message, change) = match trouble {
            _ if is_cancelled => (Stopped, "", None),
            None => (Finished, DONE, Some(good)),
            Some(0) => (Unauthorized, "no credit", None),
            Some(1) => (Finished, "<promise>BLOCKED</promise>", None),
            Some(2..5) => (RateLimited, "later", None),
            Some(5..7) => (Transient, "503", None),
            Some(7..12) => (Failed, "crashed", None),
            Some(12..14) => (Finished, DONE, None),
            Some(14..17) => (Finished, "half done", Some(good)),
            Some(_) => (Finished, DONE, Some(broken)),
        };
        let tree = change.map_or(before.tree.clone(), |change| {
            let base = self.state.item(&ticket.item).work.unwrap().base.tree;
            let stays =
                |name: &&str| !name.contains(BROKEN) || repository::changes(&base).contains(name);
            repository::tree(
                repository::changes(&before.tree).into_iter().filter(stays).chain([&*change]),
            )
        });
        self.passed.remove(&ticket.item);
        TaskResult::Turn(Box::new(TurnFacts {
            reply: self.end_turn(ticket, outcome, message),
            changed: tree != before.tree,
            files: Base { commit: None, tree },
            agent_commits: Vec::new(),
            undone: None,
            changed_clone: None,
            edits: PlanEdits::default(),
        }))
    }

    fn stack(&mut self, item: &Item, onto: Option<&TreeId>) -> TaskResult {
        let work = self.state.item(&item.id).work.unwrap();
        let tip = self.branch.tip();
        let base = Base { tree: onto.unwrap_or(&tip.tree).clone(), ..tip };
        if base.tree != work.base.tree && self.has_trouble(4) {
            return TaskResult::Stacked(Stacked::Conflicts(vec![self.dice.below(2).to_string()]));
        }
        TaskResult::Stacked(Stacked::Clean(Candidate {
            tree: repository::stack(&work, &base.tree),
            base,
        }))
    }

    fn verify(&mut self, running: &Running, stage: Stage, candidate: &Candidate) -> TaskResult {
        let item = running.item.id.clone();
        running
            .review
            .iter()
            .for_each(|ticket| _ = self.end_turn(ticket, TurnOutcome::Finished, "A"));
        let (label, fails) = match stage {
            // Checks can get in each other's way.
            Stage::Checks => (
                "check",
                candidate.tree.as_str().contains(BROKEN)
                    || (running.overlapped && self.has_trouble(4)),
            ),
            Stage::Proofs => ("proof", self.has_trouble(2)),
            Stage::Reviews => ("oracle", self.has_trouble(2)),
        };
        if !fails && stage == Stage::Checks {
            self.checked.insert(candidate.tree.to_string());
        } else if !fails {
            self.passed.entry(item.clone()).or_default().push(stage);
        }
        let verdict = Verdict {
            plugin: label.into(),
            label: label.into(),
            verdict: if fails { Grade::Fail } else { Grade::Pass },
            summary: format!("the {label} says so"),
            findings: Vec::new(),
            warnings: Vec::new(),
            assessments: Vec::new(),
            tests_run: None,
            seconds: 0.0,
            evidence: None,
            challenges: (stage == Stage::Proofs).then(|| "unproved".into()).into_iter().collect(),
            extras: Default::default(),
        };
        self.report(Event::Verdict { item, verdict: verdict.clone() });
        TaskResult::Verified(Verified {
            stage,
            tree: candidate.tree.clone(),
            verdicts: vec![verdict],
            fingerprint: None,
            is_only_artifacts: false,
            detected_checks: Vec::new(),
        })
    }

    fn commit(&mut self, candidate: &Candidate) -> TaskResult {
        let base = self.branch.tip();
        TaskResult::Committed(if candidate.base.tree != base.tree {
            Committed::BranchMoved
        } else if self.has_trouble(10) {
            Committed::Refused("a hook objects".into())
        } else if self.has_trouble(10) {
            let tree = repository::with(&candidate.tree, &format!("format{}", self.journal.len()));
            Committed::ChangedByHook { candidate: Candidate { base, tree }, hook_commit: None }
        } else {
            let commit = Branch::id(self.branch.0.len());
            if !self.isolated {
                self.branch.0.push(candidate.tree.clone());
            }
            Committed::Made(Some(commit))
        })
    }

    fn land(&mut self, item: &Item, place: usize) -> TaskResult {
        let Phase::Committing(pending) = self.state.item(&item.id).phase else {
            panic!("seed {}: nothing to land", self.seed);
        };
        TaskResult::Landed(if self.has_trouble(5) {
            Landing::Busy("the user has the index".into())
        } else if place != self.branch.0.len() {
            Landing::BranchMoved
        } else {
            self.branch.0.push(pending.tree);
            Landing::Landed
        })
    }
}
