//! Runs an agent for one turn, and reports on it while it runs.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use super::left_out::LeftOut;
use super::submodules::ignored_repositories;
use super::{Attempt, Repair, TurnStep, Workspace, crash, side_work};
use crate::agent::{Agent, Confinement, Ended, Turn};
use crate::config::Limits;
use crate::core::{PlanEdits, Reply, Report, TaskResult, Ticket, TurnFacts};
use crate::error::Result;
use crate::git::AGENT_COMMITTER;
use crate::plugin::contract::{self, Access, Session};
use crate::process::{CancelToken, Ending};
use crate::record::{ActivityKind, Base, Conversation, Event, Role, TurnOutcome, Usage, word};
use crate::text::{some_of, without_middle};

/// For an agent that reports no figures of its own.
const ASSUMED_WINDOW: u64 = 128_000;
const BYTES_PER_TOKEN: u64 = 4;
/// How much activity is shown in a second. All of it is in the turn's log.
const ACTIVITY_BYTES: usize = 32 * 1024;
const BETWEEN_USAGE_RECORDS: Duration = Duration::from_millis(500);

pub fn access(role: Role) -> Access {
    if role == Role::Worker { Access::Full } else { Access::ReadOnly }
}

/// The turn of an iteration. Afterwards the workspace is in order again, whatever the agent did.
pub(super) fn work(attempt: &Attempt, step: &TurnStep) -> Result<TaskResult> {
    let Attempt { setup, workspace, .. } = attempt;
    let TurnStep { ticket, before, prompt, env } = step;
    let before = &if before.is_on_worker {
        super::prepare::load_for_turn(attempt, before.head.commit.as_ref(), &before.tree)?
    } else {
        before.clone()
    };
    if workspace.worktree.is_some() {
        // Other stories may have added to them since the worktree was prepared. The agent's edits
        // are measured against these, so an older copy would look as if it had removed that.
        workspace.write_files(attempt.files)?;
    }
    let repair = Repair { workspace, policy: setup.policy, item: &attempt.item.id, before };
    let is_worker = ticket.role == Role::Worker;
    if is_worker {
        repair.before_turn()?;
    }
    let mut turn = turn_for(ticket, prompt, env, &workspace.git.root, &setup.tools.config.limits);
    if workspace.worktree.is_none() {
        turn.on_orphan = crash::prepare(workspace, attempt.files, before)?;
    }
    if is_worker && setup.policy.commit_per_item {
        mark_as_agent(&mut turn);
    }
    let clones = ignored_repositories(&workspace.git);
    let held = workspace.git.branches_and_stashes()?;
    let held_commits: Vec<_> = held.iter().map(|held| held.commit.clone()).collect();
    let left_out = LeftOut::find(attempt)?;
    let reply = run(workspace, setup.tools.agent(&ticket.agent)?, ticket, turn, attempt.cancel)?;
    workspace.wait_for_git(attempt.cancel);
    workspace.keep_dropped(held)?;
    if let Some(error) = repair.interruption()? {
        let tree = workspace.git.snapshot(&before.tree)?;
        workspace.save_on_head(Some(repair.item), &tree, "the files as the turn left them")?;
        repair.keep_earlier_work()?;
        left_out.save_changes(attempt)?;
        crash::write(&workspace.run)?;
        return Err(error);
    }
    let changed_clone =
        ignored_repositories(&workspace.git).into_iter().find(|clone| !clones.contains(clone));
    let repaired = if is_worker {
        repair.after_turn(&attempt.work()?.base.tree, attempt.files)?
    } else {
        repair.undo_changes()?
    };
    left_out.save_changes(attempt)?;
    side_work::keep_worktrees(attempt)?;
    if workspace.is_on_worker {
        side_work::keep_refs(attempt, &held_commits, &repaired.tree)?;
    }
    if setup.policy.commit_per_item && workspace.worktree.is_none() {
        super::prepare::follow_branch(attempt, repaired.commit.as_ref())?;
    }
    let left_behind = if workspace.is_on_worker { left_behind(workspace)? } else { None };
    Ok(TaskResult::Turn(Box::new(TurnFacts {
        reply,
        changed: repaired.tree != before.tree,
        files: Base { commit: repaired.commit, tree: repaired.tree },
        agent_commits: repaired.agent_commits,
        undone: repaired.undone.or(left_behind),
        changed_clone: changed_clone.map(|(path, _)| path.display().to_string()),
        // The dispatcher has the plan, and fills this in.
        edits: PlanEdits::default(),
    })))
}

/// The checks run in another workspace, and would never learn of a file that no tree can hold.
fn left_behind(workspace: &Workspace) -> Result<Option<String>> {
    let refused = super::prepare::displace_refused(workspace)?;
    let names: Vec<_> = refused.iter().map(|path| path.to_string_lossy()).collect();
    Ok((!names.is_empty())
        .then(|| format!("git refuses to add {}, so that is gone", some_of(&names))))
}

/// What the agent does in git can then be told from what the user does meanwhile.
fn mark_as_agent(turn: &mut Turn) {
    turn.env.push(("GIT_COMMITTER_NAME".into(), Some(AGENT_COMMITTER.into())));
}

pub fn turn_for<'a>(
    ticket: &Ticket,
    prompt: &'a str,
    env: &[(String, OsString)],
    directory: &'a Path,
    limits: &Limits,
) -> Turn<'a> {
    // A loop that an agent of another loop started must not inherit the first two.
    let usual = [
        ("RALPH_STORY", None),
        ("RALPH_TODO_FILE", None),
        ("RALPH_ROLE", Some(word(ticket.role).into())),
        ("RALPH_ITERATION", Some(ticket.iteration.to_string().into())),
    ];
    let usual = usual.into_iter().map(|(name, value)| (name.to_owned(), value));
    let session = |known: &Conversation| Session { id: known.id.clone(), memo: known.memo.clone() };
    Turn {
        resume: ticket.resume.as_ref().map(session),
        env: usual
            .chain(env.iter().map(|(name, value)| (name.clone(), Some(value.clone()))))
            .collect(),
        timeout: limits.turn_timeout,
        idle_timeout: limits.idle_timeout,
        ..Turn::new(prompt, directory, access(ticket.role))
    }
}

pub(super) fn run(
    workspace: &Workspace,
    agent: &Agent,
    ticket: &Ticket,
    turn: Turn,
    cancel: &CancelToken,
) -> Result<Reply> {
    let began = Instant::now();
    let mut turn = Turn { logs: Some(workspace.run.turn(ticket.turn)), ..turn };
    turn.env
        .splice(..0, workspace.git.env.iter().cloned().map(|(name, value)| (name, Some(value))));
    if ticket.role != Role::Worker {
        mark_as_agent(&mut turn);
    }
    if let Some(sandbox) = &workspace.git.sandbox {
        let is_worker = ticket.role == Role::Worker;
        turn.sandbox = Some(Confinement { sandbox, area: workspace.git.area()?, is_worker });
    }
    let mut listener = Listener::new(workspace, ticket);
    let ended = agent.run(&turn, cancel, &mut |event| listener.on_event(event))?;
    let outcome = outcome(&ended);
    let reply = Reply {
        ticket: ticket.clone(),
        outcome,
        hints: hints(agent, &ended, outcome),
        reset: if let contract::Outcome::RateLimited(reset) = ended.outcome { reset } else { None },
        timed_out: matches!(ended.ending, Ending::TimedOut | Ending::Idle),
        seconds: began.elapsed().as_secs_f64(),
        usage: ended.usage.as_ref().map(usage).unwrap_or_default(),
        reports_cost: agent.plugin.has("cost"),
        conversation: next_conversation(agent, ticket, turn.prompt, &ended, outcome),
        message: ended.message,
    };
    (workspace.reporter)(Report::TurnEnded(Box::new(reply.clone())));
    Ok(reply)
}

fn hints(agent: &Agent, ended: &Ended, outcome: TurnOutcome) -> Vec<String> {
    match outcome {
        TurnOutcome::Unauthorized => vec![match agent.login_hint() {
            Some(how) => format!("check the account's credit, or log in: {how}"),
            None => "check the agent's login and the account's credit".into(),
        }],
        TurnOutcome::Misconfigured if ended.hints.is_empty() => {
            vec![format!(
                "check the model and [agents.{}]; `--dry-run` shows the command",
                agent.name
            )]
        }
        _ => ended.hints.clone(),
    }
}

/// Reports what an agent does while it runs, at a rate that a flood cannot raise.
struct Listener<'a> {
    workspace: &'a Workspace,
    ticket: &'a Ticket,
    second_began: Instant,
    shown_bytes: usize,
    /// The newest usage, until the agent's next tool call has been checked against the budget.
    unchecked: Option<Usage>,
    usage_recorded: Option<Instant>,
}

impl<'a> Listener<'a> {
    fn new(workspace: &'a Workspace, ticket: &'a Ticket) -> Self {
        let unchecked = Some(Usage::default());
        Self {
            workspace,
            ticket,
            second_began: Instant::now(),
            shown_bytes: 0,
            unchecked,
            usage_recorded: None,
        }
    }

    fn on_event(&mut self, event: contract::Event) {
        match event {
            contract::Event::Text(text) => self.show(ActivityKind::Text, &text),
            contract::Event::Reasoning(text) => self.show(ActivityKind::Reasoning, &text),
            contract::Event::Notice(text) => self.show(ActivityKind::Notice, &text),
            contract::Event::ToolResult(result) if result.failed => {
                self.show(ActivityKind::ToolFailed, &result.summary);
            }
            contract::Event::ToolCall(call) => {
                if let Some(usage) = self.unchecked.take() {
                    (self.workspace.reporter)(Report::Spending { turn: self.ticket.turn, usage });
                }
                self.show(ActivityKind::ToolCall, format!("{} {}", call.name, call.summary).trim());
            }
            contract::Event::Usage(reported) => self.count(usage(&reported)),
            _ => {}
        }
    }

    fn count(&mut self, usage: Usage) {
        self.unchecked = Some(usage);
        if self.usage_recorded.is_none_or(|at| at.elapsed() >= BETWEEN_USAGE_RECORDS) {
            self.usage_recorded = Some(Instant::now());
            let item = self.ticket.item.clone();
            self.workspace.record(Event::Usage { turn: self.ticket.turn, item, usage });
        }
    }

    fn show(&mut self, kind: ActivityKind, text: &str) {
        // What a record takes beside its text.
        const OVERHEAD: usize = 128;
        if self.second_began.elapsed() > Duration::from_secs(1) {
            self.second_began = Instant::now();
            self.shown_bytes = 0;
        }
        if self.shown_bytes <= ACTIVITY_BYTES {
            let text = without_middle(text, ACTIVITY_BYTES / 4);
            self.shown_bytes += text.len() + OVERHEAD;
            let item = self.ticket.item.clone();
            self.workspace.record(Event::Activity { turn: self.ticket.turn, item, kind, text });
        }
    }
}

fn outcome(ended: &Ended) -> TurnOutcome {
    match ended.outcome {
        _ if ended.ending == Ending::Stopped => TurnOutcome::Stopped,
        contract::Outcome::Finished => TurnOutcome::Finished,
        contract::Outcome::RateLimited(_) => TurnOutcome::RateLimited,
        contract::Outcome::Unauthorized => TurnOutcome::Unauthorized,
        contract::Outcome::Misconfigured => TurnOutcome::Misconfigured,
        contract::Outcome::ContextOverflow => TurnOutcome::ContextOverflow,
        contract::Outcome::SessionLost => TurnOutcome::SessionLost,
        contract::Outcome::Transient => TurnOutcome::Transient,
        contract::Outcome::Failed => TurnOutcome::Failed,
    }
}

fn usage(reported: &contract::Usage) -> Usage {
    Usage {
        input_tokens: reported.input_tokens,
        cache_read_tokens: reported.cache_read_tokens,
        cache_write_tokens: reported.cache_write_tokens,
        output_tokens: reported.output_tokens,
        cost_micros: reported.cost_micros,
        cost_is_partial: false,
    }
}

/// Only a turn that finished begins a conversation, since any other may not have been stored.
fn next_conversation(
    agent: &Agent,
    ticket: &Ticket,
    prompt: &str,
    ended: &Ended,
    outcome: TurnOutcome,
) -> Option<Conversation> {
    let earlier = ticket.resume.as_ref();
    let memo = ended.memo.clone().or_else(|| earlier?.memo.clone());
    match outcome {
        TurnOutcome::Finished if agent.plugin.has("resume") => {}
        TurnOutcome::Failed | TurnOutcome::ContextOverflow | TurnOutcome::SessionLost => {
            return None;
        }
        _ => return earlier.map(|earlier| Conversation { memo, ..earlier.clone() }),
    }
    let tokens = ended.usage.as_ref().and_then(|usage| usage.context_tokens);
    let window = ended.usage.as_ref().and_then(|usage| usage.context_window);
    let added = (prompt.len() as u64 + ended.output_bytes) / BYTES_PER_TOKEN;
    Some(Conversation {
        agent: agent.name.clone(),
        id: ended.session.clone().or_else(|| Some(earlier?.id.clone()))?,
        memo,
        turns: earlier.map_or(0, |earlier| earlier.turns) + 1,
        context_tokens: tokens
            .unwrap_or(earlier.map_or(0, |earlier| earlier.context_tokens) + added),
        context_window: window.unwrap_or(ASSUMED_WINDOW),
        estimated: tokens.is_none() || window.is_none(),
    })
}
