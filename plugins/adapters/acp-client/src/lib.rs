//! A client of the Agent Client Protocol (ACP), version 1, for one turn.
//!
//! The protocol gives an agent's words and tool calls. It leaves tokens, errors and a read-only
//! mode to each agent, so those come from a [`Profile`].

mod choice;
mod client;
mod rpc;
mod updates;

use ralph_adapter_common::{Turn, Value};
use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::provider::Failure;
use ralph_plugin_sdk::{Adapter, Command, Manifest, Result, feature};
use serde::de::DeserializeOwned;

pub use self::client::Client;

/// What to choose in a session before the prompt is sent.
#[derive(Default)]
pub struct Setup {
    /// Only if the user asks for it, since it can start an interactive login.
    pub auth_method: Option<String>,
    pub model: Option<String>,
    pub mode: Option<String>,
    /// Goes after the prompt.
    pub postscript: &'static str,
}

/// What sets one agent apart from the others that speak the protocol.
pub trait Profile: Default + 'static {
    type Settings: DeserializeOwned;

    fn manifest() -> Manifest;

    fn command(request: &Request, settings: Self::Settings) -> Result<Command>;

    fn setup(request: &Request) -> Setup;

    /// Sees each notification that follows the prompt, before the client reads it. Returns whether
    /// the client should.
    fn notification(&mut self, _turn: &mut Turn, _method: &str, _params: &Value) -> bool {
        true
    }

    /// Sees each line of standard error.
    fn stderr(&mut self, turn: &mut Turn, line: &str) {
        turn.diagnostic(line);
    }

    /// Sees the answer to the prompt. Returns a failure that the agent passed off as a good end.
    fn result(&mut self, _turn: &mut Turn, _result: &Value) -> Option<Failure> {
        None
    }

    /// The meaning of an error with a code of the agent's own.
    fn outcome(_code: i64, _message: &str) -> Option<Outcome> {
        None
    }
}

impl<P: Profile> Adapter for Client<P> {
    type Settings = P::Settings;

    fn manifest() -> Manifest {
        P::manifest().feature(feature::DIALOGUE)
    }

    fn command(request: &Request, settings: P::Settings) -> Result<Command> {
        P::command(request, settings)
    }

    fn start(request: &Request) -> Self {
        Self::connect(request)
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        self.read(channel, line, events);
    }

    fn finish(self, exit: &Exit) -> Conclusion {
        self.conclude(exit)
    }
}
