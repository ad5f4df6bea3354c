//! The steps of a turn: initialize, open a session, choose its options, and prompt.

use std::collections::VecDeque;

use ralph_adapter_common::{Json, Turn, Value};
use ralph_plugin_sdk::ExitStatus;
use ralph_plugin_sdk::adapter::{Access, Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::provider::Failure;
use serde_json::json;

use crate::choice::{MODE, MODEL};
use crate::updates::Updates;
use crate::{Profile, Setup, rpc};

const PROTOCOL_VERSION: u64 = 1;
const AUTHENTICATION_REQUIRED: i64 = -32000;

/// The request whose answer is awaited.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Initialize,
    Authenticate,
    NewSession,
    ResumeSession,
    Choose,
    Prompt,
}

pub struct Client<P> {
    profile: P,
    request: Request,
    setup: Setup,
    turn: Turn,
    updates: Updates,
    step: Step,
    request_id: u64,
    /// The answer to `initialize`.
    agent: Value,
    session_id: String,
    /// The methods and parameters that are yet to be sent before the prompt.
    choices: VecDeque<(&'static str, Value)>,
}

impl<P: Profile> Client<P> {
    pub(crate) fn connect(request: &Request) -> Self {
        let mut client = Self {
            profile: P::default(),
            request: request.clone(),
            setup: P::setup(request),
            turn: Turn::new(request),
            updates: Updates::default(),
            step: Step::Initialize,
            request_id: 0,
            agent: Value::Null,
            session_id: request.session_id().unwrap_or_default().into(),
            choices: VecDeque::new(),
        };
        // With no files or terminal on offer, the agent uses its own tools.
        let params = json!({ "protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {} });
        client.send(Step::Initialize, "initialize", params);
        client
    }

    pub(crate) fn read(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        if channel == Channel::Stderr {
            self.profile.stderr(&mut self.turn, line);
        } else if !self.turn.has_ended()
            && let Some(message) = self.turn.event(channel, line)
        {
            self.message(&message);
        }
        self.turn.flush(events);
    }

    pub(crate) fn conclude(self, exit: &Exit) -> Conclusion {
        let never_answered = self.step == Step::Initialize && !self.turn.has_ended();
        let mut conclusion = self.turn.conclude(exit, &[]);
        let has_exited = matches!(exit.status, ExitStatus::Code(_));
        if never_answered && has_exited && conclusion.outcome == Outcome::Failed {
            conclusion.outcome = Outcome::Misconfigured;
            conclusion.message += "\nit never spoke the Agent Client Protocol; check its `args`";
        }
        conclusion
    }

    fn send(&mut self, step: Step, method: &str, params: Value) {
        self.step = step;
        self.request_id += 1;
        rpc::request(self.request_id, method, params);
    }

    fn message(&mut self, message: &Value) {
        let id = &message["id"];
        let params = &message["params"];
        match message["method"].as_str() {
            Some(method) if id.is_null() => self.notification(method, params),
            Some("session/request_permission") => self.permit(id, params),
            Some(_) => rpc::refuse(id),
            // An agent that cannot read a request does not know its id.
            None if message["error"].is_object() && (id.is_null() || *id == self.request_id) => {
                self.fail(self.failure(&message["error"]));
            }
            None if *id == self.request_id => self.answered(&message["result"]),
            None => {}
        }
    }

    fn notification(&mut self, method: &str, params: &Value) {
        // Loading a session replays it, with any claim that was made in an earlier turn.
        let is_ours = params["sessionId"].as_str().is_none_or(|id| id == self.session_id);
        if self.step == Step::Prompt
            && is_ours
            && self.profile.notification(&mut self.turn, method, params)
            && method == "session/update"
        {
            self.updates.read(&mut self.turn, &params["update"]);
        }
    }

    fn permit(&mut self, id: &Value, params: &Value) {
        if self.step == Step::Prompt {
            // It describes its call too, and may be the first word of it.
            self.updates.open_call(&mut self.turn, &params["toolCall"]);
        }
        // The agent may save an answer for always in the user's settings.
        let kinds: &[&str] = match self.request.access {
            Access::Full => &["allow_once", "allow_always"],
            Access::ReadOnly => &["reject_once"],
        };
        let of_kind =
            |kind: &&str| params["options"].items().find(|option| option["kind"] == *kind);
        let outcome = match kinds.iter().find_map(of_kind) {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        };
        rpc::answer(id, json!({ "outcome": outcome }));
    }

    fn answered(&mut self, result: &Value) {
        match self.step {
            Step::Initialize => self.initialized(result),
            Step::Authenticate => self.open_session(),
            Step::NewSession | Step::ResumeSession => self.opened(result),
            Step::Choose => self.choose_or_prompt(),
            Step::Prompt => self.prompted(result),
        }
    }

    fn initialized(&mut self, agent: &Value) {
        let version = &agent["protocolVersion"];
        if *version != PROTOCOL_VERSION {
            let message = format!(
                "the agent speaks version {version} of the Agent Client Protocol, and ralph \
                 version {PROTOCOL_VERSION}"
            );
            return self.fail(Failure::new(Outcome::Misconfigured, &message));
        }
        self.agent = agent.clone();
        match self.setup.auth_method.take() {
            Some(id) => self.send(Step::Authenticate, "authenticate", json!({ "methodId": id })),
            None => self.open_session(),
        }
    }

    fn open_session(&mut self) {
        let mut params = json!({ "cwd": self.request.workspace, "mcpServers": [] });
        if self.request.resume.is_none() {
            return self.send(Step::NewSession, "session/new", params);
        }
        params["sessionId"] = self.session_id.as_str().into();
        self.updates.may_replay = self.resume_method() == Some("session/load");
        match self.resume_method() {
            Some(method) => self.send(Step::ResumeSession, method, params),
            None => {
                self.fail(Failure::new(Outcome::SessionLost, "the agent cannot resume a session"))
            }
        }
    }

    fn resume_method(&self) -> Option<&'static str> {
        let capabilities = &self.agent["agentCapabilities"];
        if capabilities["sessionCapabilities"]["resume"].is_object() {
            return Some("session/resume");
        }
        (capabilities["loadSession"] == true).then_some("session/load")
    }

    fn opened(&mut self, session: &Value) {
        if self.step == Step::NewSession {
            self.session_id = session["sessionId"].text().into();
        }
        // An id that cannot be resumed would cost every later turn a second start.
        if self.resume_method().is_some() {
            self.turn.session(&self.session_id);
        }
        let wanted = [(MODEL, &self.setup.model), (MODE, &self.setup.mode)];
        let choices = wanted
            .iter()
            .filter_map(|(category, name)| Some(category.choose(name.as_ref()?, session)));
        match choices.collect() {
            Ok(choices) => {
                self.choices = choices;
                self.choose_or_prompt();
            }
            // A resumed session need not list its choices, and a new one will.
            Err(message) if self.step == Step::ResumeSession => {
                self.fail(Failure::new(Outcome::SessionLost, &message));
            }
            Err(message) => self.fail(Failure::new(Outcome::Misconfigured, &message)),
        }
    }

    fn choose_or_prompt(&mut self) {
        if let Some((method, mut params)) = self.choices.pop_front() {
            params["sessionId"] = self.session_id.as_str().into();
            return self.send(Step::Choose, method, params);
        }
        // A prompt that opens with a slash would be taken for one of the agent's own commands.
        let lead = if self.request.prompt.trim_start().starts_with('/') { "Task: " } else { "" };
        let text = [lead, &self.request.prompt, self.setup.postscript].concat();
        let prompt = json!([{ "type": "text", "text": text }]);
        let params = json!({ "sessionId": self.session_id, "prompt": prompt });
        self.send(Step::Prompt, "session/prompt", params);
        rpc::notify_on_stop("session/cancel", json!({ "sessionId": self.session_id }));
    }

    fn prompted(&mut self, result: &Value) {
        let failed = |message: &str| Failure::new(Outcome::Failed, message);
        let reason = result["stopReason"].text();
        if let Some(failure) = self.profile.result(&mut self.turn, result) {
            self.fail(failure);
        } else if reason != "end_turn" {
            self.fail(failed(&format!("the agent stopped early: {reason}")));
        } else if !self.turn.has_begun() {
            // Some agents report an error of the model's provider in no other way.
            self.fail(failed("the agent ended its turn without a word or a tool call"));
        } else {
            self.turn.complete();
            self.turn.end();
        }
    }

    fn failure(&self, error: &Value) -> Failure {
        let code = error["code"].as_i64().unwrap_or(0);
        let message = rpc::describe(error);
        // JSON-RPC's name for any fault, which says nothing about the service.
        let cause = message.strip_prefix("Internal error").unwrap_or(&message);
        let status = u64::try_from(code).ok().filter(|code| (400..600).contains(code));
        let outcome =
            P::outcome(code, cause).unwrap_or_else(|| Failure::classify(status, cause).outcome);
        // The code is also JSON-RPC's usual one for any error of a server.
        if code == AUTHENTICATION_REQUIRED
            && matches!(outcome, Outcome::Failed | Outcome::Unauthorized)
        {
            let methods: Vec<_> =
                self.agent["authMethods"].items().map(|method| method["id"].text()).collect();
            let message = format!("{message}\nits ways to log in are: {}", methods.join(", "));
            return Failure::new(Outcome::Unauthorized, &message);
        }
        let outcome = match (self.step, outcome) {
            (Step::ResumeSession, _) => Outcome::SessionLost,
            (Step::Authenticate, Outcome::Failed) => Outcome::Unauthorized,
            (Step::Initialize | Step::Choose, Outcome::Failed) => Outcome::Misconfigured,
            _ => outcome,
        };
        Failure::new(outcome, &message)
    }

    fn fail(&mut self, failure: Failure) {
        self.turn.fail(failure);
        self.turn.end();
    }
}
