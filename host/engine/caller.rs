//! One turn of an agent within a run: its records, its budget, its waits and its conversation.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::brake::{Brake, Halt};
use super::{POLL, rules};
use crate::agent::{Agent, Ended, Turn};
use crate::config::Limits;
use crate::error::{Error, Result};
use crate::journal::event::{
    ActivityKind, Budget, Conversation, Event, Outcome, Role, TurnOutcome, Usage,
};
use crate::journal::{Recorder, word};
use crate::plugin::contract::{self, Access, Session};
use crate::process::{Ending, Stop};
use crate::text::without_middle;

/// For an agent that reports no figures of its own.
const ASSUMED_WINDOW: u64 = 128_000;
const BYTES_PER_TOKEN: u64 = 4;
/// How much activity is shown in a second. All of it is in the turn's log.
const ACTIVITY_BYTES: usize = 32 * 1024;
const MESSAGE_BYTES: usize = 4000;
const BETWEEN_USAGE_RECORDS: Duration = Duration::from_millis(500);

pub struct Caller<'a> {
    pub recorder: &'a Recorder<'a>,
    pub brake: &'a Brake,
    pub limits: &'a Limits,
    pub budget: Budget,
}

pub struct Call<'a> {
    pub agent: &'a Agent,
    pub item: &'a str,
    pub role: Role,
    pub iteration: u32,
    pub prompt: &'a str,
    pub directory: &'a Path,
    /// The conversation is kept under this name.
    pub thread: Option<&'a str>,
    pub resume: Option<Conversation>,
    pub env: Vec<(&'static str, OsString)>,
    pub keep: Vec<(PathBuf, PathBuf)>,
    pub stop: &'a Stop,
}

pub struct Reply {
    pub outcome: TurnOutcome,
    pub message: String,
    /// How many waits for this agent came right before.
    pub waits: u32,
    pub conversation: Option<Conversation>,
}

impl Call<'_> {
    pub fn turn(&self, limits: &Limits) -> Turn<'_> {
        // A loop that an agent of another loop started must not inherit these.
        let mut env: Vec<_> = vec![("RALPH_STORY", None), ("RALPH_TODO_FILE", None)];
        env.push(("RALPH_ROLE", Some(word(self.role).into())));
        env.push(("RALPH_ITERATION", Some(self.iteration.to_string().into())));
        env.extend(self.env.iter().map(|(name, value)| (*name, Some(value.clone()))));
        let session = |it: &Conversation| Session { id: it.id.clone(), memo: it.memo.clone() };
        Turn {
            resume: self.resume.as_ref().map(session),
            env,
            timeout: limits.turn_timeout,
            idle_timeout: limits.idle_timeout,
            keep: self.keep.clone(),
            ..Turn::new(self.prompt, self.directory, access(self.role))
        }
    }
}

pub fn access(role: Role) -> Access {
    if role == Role::Worker { Access::Full } else { Access::ReadOnly }
}

impl Caller<'_> {
    /// The first of `agents` that is not rate-limited, as soon as there is one and unless
    /// `gives_up` first.
    pub fn free_agent<'x>(
        &self,
        agents: &'x [Agent],
        gives_up: &dyn Fn() -> bool,
    ) -> Option<&'x Agent> {
        let names: Vec<&str> = agents.iter().map(|agent| agent.name.as_str()).collect();
        while !gives_up() {
            match self.recorder.state(|state| rules::free_agent(state, &names, Timestamp::now())) {
                Some(index) => return Some(&agents[index]),
                None => _ = self.brake.stop.sleep(POLL),
            }
        }
        None
    }

    /// The conversation on `thread`, if `agent` can go on with it.
    pub fn conversation(&self, thread: &str, agent: &Agent) -> Option<Conversation> {
        let conversation = self.recorder.state(|state| state.conversations.get(thread).cloned());
        conversation.filter(|it| it.agent == agent.name && agent.plugin.has("resume"))
    }

    pub fn overspent(&self) -> Option<Halt> {
        rules::overspent(self.recorder.state(|state| state.usage()), &self.budget).map(Halt::limit)
    }

    pub fn call(&self, call: &Call) -> Result<Reply> {
        let (item, role, agent) = (call.item.to_owned(), call.role, call.agent.name.clone());
        let (turn, waits) = self.recorder.record_from(|state| {
            let waits = state.waits.get(&agent).map_or(0, |wait| wait.streak);
            let (turn, model) = (state.turns + 1, call.agent.model.clone());
            let (item, agent) = (item.clone(), agent.clone());
            (Event::TurnStarted { turn, item, role, agent, model }, (turn, waits))
        })?;
        let began = Instant::now();
        let logged = Turn { logs: Some(self.recorder.folder.turn(turn)), ..call.turn(self.limits) };
        let mut listener = Listener::new(self, turn, call.item);
        let ended = call.agent.run(&logged, call.stop, &mut |event| {
            listener.hear(event).unwrap_or_else(|error| self.brake.fail(error));
        })?;

        let (outcome, usage) =
            (outcome(&ended), ended.usage.as_ref().map(usage).unwrap_or_default());
        let (message, seconds) =
            (without_middle(&ended.message, MESSAGE_BYTES), began.elapsed().as_secs_f64());
        self.recorder.record_from(|state| {
            let run_usage = state.usage_with(turn, usage);
            (
                Event::TurnEnded {
                    turn,
                    item,
                    role,
                    agent,
                    outcome,
                    message,
                    seconds,
                    usage,
                    run_usage,
                },
                (),
            )
        })?;
        self.recorder.bound_logs(turn)?;
        if usage.is_unpriced() && self.budget.cost_usd.is_some() && call.agent.plugin.has("cost") {
            let message = format!(
                "turn {turn} ended before it gave its cost, so only --max-tokens counts it"
            );
            self.recorder.warn(None, message)?;
        }
        let conversation = next_conversation(call, &ended, outcome);
        if let Some(thread) =
            call.thread.filter(|_| conversation.is_some() || call.resume.is_some())
        {
            let (thread, conversation) = (thread.to_owned(), conversation.clone());
            self.recorder.record(Event::Conversation { thread, conversation })?;
        }
        self.heed_provider(call.agent, &ended, outcome, waits)?;
        Ok(Reply { outcome, message: ended.message, waits, conversation })
    }

    fn heed_provider(
        &self,
        agent: &Agent,
        ended: &Ended,
        outcome: TurnOutcome,
        waits: u32,
    ) -> Result<()> {
        let stated =
            if let contract::Outcome::RateLimited(reset) = ended.outcome { reset } else { None };
        let (cause, hints) = (&ended.message, &ended.hints.join("\nhint: "));
        let mend = match outcome {
            TurnOutcome::RateLimited | TurnOutcome::Transient => {
                let until = rules::retry_at(Timestamp::now(), stated, waits);
                let (agent, reason) = (agent.name.clone(), ended.message.clone());
                return self.recorder.record(Event::Waiting { agent, until, reason });
            }
            TurnOutcome::Unauthorized => match agent.login_hint() {
                Some(how) => format!("check the account's credit, or log in: {how}"),
                None => "check the agent's login and the account's credit".into(),
            },
            TurnOutcome::Misconfigured if hints.is_empty() => {
                format!(
                    "check the model and [agents.{}]; `--dry-run` shows the command",
                    agent.name
                )
            }
            TurnOutcome::Misconfigured => hints.to_owned(),
            _ => return Ok(()),
        };
        let error = Error::new(format!("{}: {cause}", agent.name));
        let error = mend.split("\nhint: ").fold(error, Error::hint);
        self.brake.abort(Halt::new(Outcome::AgentUnusable, error));
        Ok(())
    }
}

/// Records what an agent does while it runs, at a rate that a flood cannot raise.
struct Listener<'a> {
    caller: &'a Caller<'a>,
    turn: u32,
    item: &'a str,
    /// When the present second began, and the activity shown in it.
    shown: (Instant, usize),
    usage: Usage,
    usage_recorded: Option<Instant>,
}

impl<'a> Listener<'a> {
    fn new(caller: &'a Caller<'a>, turn: u32, item: &'a str) -> Self {
        let (shown, usage) = ((Instant::now(), 0), Usage::default());
        Self { caller, turn, item, shown, usage, usage_recorded: None }
    }

    fn hear(&mut self, event: contract::Event) -> Result<()> {
        use contract::Event as Heard;
        match event {
            Heard::Text(text) => self.show(ActivityKind::Text, &text),
            Heard::Reasoning(text) => self.show(ActivityKind::Reasoning, &text),
            Heard::Notice(text) => self.show(ActivityKind::Notice, &text),
            Heard::ToolResult(result) if result.failed => {
                self.show(ActivityKind::ToolFailed, &result.summary)
            }
            Heard::ToolCall(call) => {
                self.enforce_budget();
                self.show(ActivityKind::ToolCall, format!("{} {}", call.name, call.summary).trim())
            }
            Heard::Usage(reported) => self.count(usage(&reported)),
            _ => Ok(()),
        }
    }

    /// Only when the agent is about to go on: a turn that has ended may still hold a claim.
    fn enforce_budget(&self) {
        let Caller { recorder, budget, brake, .. } = self.caller;
        let spent = recorder.state(|state| state.usage_with(self.turn, self.usage));
        if let Some(reached) = rules::overspent(spent, budget) {
            brake.abort(Halt::limit(reached));
        }
    }

    fn count(&mut self, usage: Usage) -> Result<()> {
        self.usage = usage;
        if self.usage_recorded.is_some_and(|at| at.elapsed() < BETWEEN_USAGE_RECORDS) {
            return Ok(());
        }
        self.usage_recorded = Some(Instant::now());
        self.caller.recorder.record(Event::Usage { turn: self.turn, item: self.item.into(), usage })
    }

    fn show(&mut self, kind: ActivityKind, text: &str) -> Result<()> {
        // What a record takes beside its text.
        const OVERHEAD: usize = 128;
        if self.shown.0.elapsed() > Duration::from_secs(1) {
            self.shown = (Instant::now(), 0);
        }
        if self.shown.1 > ACTIVITY_BYTES {
            return Ok(());
        }
        let text = without_middle(text, ACTIVITY_BYTES / 4);
        self.shown.1 += text.len() + OVERHEAD;
        let (turn, item) = (self.turn, self.item.to_owned());
        self.caller.recorder.record(Event::Activity { turn, item, kind, text })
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
    let contract::Usage {
        input_tokens,
        cache_read_tokens,
        cache_write_tokens,
        output_tokens,
        cost_micros,
        ..
    } = *reported;
    let cost_is_partial = false;
    Usage {
        input_tokens,
        cache_read_tokens,
        cache_write_tokens,
        output_tokens,
        cost_micros,
        cost_is_partial,
    }
}

/// Only a turn that finished begins a conversation, since any other may not have been stored.
fn next_conversation(call: &Call, ended: &Ended, outcome: TurnOutcome) -> Option<Conversation> {
    let earlier = call.resume.as_ref();
    let memo = ended.memo.clone().or_else(|| earlier?.memo.clone());
    match outcome {
        TurnOutcome::Finished if call.agent.plugin.has("resume") => {}
        TurnOutcome::Failed | TurnOutcome::ContextOverflow | TurnOutcome::SessionLost => {
            return None;
        }
        _ => return earlier.map(|earlier| Conversation { memo, ..earlier.clone() }),
    }
    let reported = ended.usage.as_ref();
    let (tokens, window) =
        (reported.and_then(|it| it.context_tokens), reported.and_then(|it| it.context_window));
    let heard = (call.prompt.len() as u64 + ended.output_bytes) / BYTES_PER_TOKEN;
    Some(Conversation {
        agent: call.agent.name.clone(),
        id: ended.session.clone().or_else(|| Some(earlier?.id.clone()))?,
        memo,
        turns: earlier.map_or(0, |it| it.turns) + 1,
        context_tokens: tokens.unwrap_or(earlier.map_or(0, |it| it.context_tokens) + heard),
        context_window: window.unwrap_or(ASSUMED_WINDOW),
        estimated: tokens.is_none() || window.is_none(),
    })
}
