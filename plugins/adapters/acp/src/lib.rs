//! Any agent that speaks the Agent Client Protocol.
//!
//! It reports no tokens or cost, because agents mean different things by them, and has no
//! read-only mode, because most write without asking.

use ralph_adapter_acp_client::{Client, Profile, Setup};
use ralph_adapter_common::{Json, Turn, Value, json};
use ralph_plugin_sdk::adapter::{Outcome, Request};
use ralph_plugin_sdk::provider::Failure;
use ralph_plugin_sdk::{Command, Manifest, Result, Setting, SettingKind, export_adapter, feature};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Settings {
    binary: String,
}

#[derive(Default)]
pub struct AnyAgent {
    /// The latest piece of text, if it reads as an error.
    error: Option<Failure>,
}

impl Profile for AnyAgent {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let description = "Any agent that speaks the Agent Client Protocol";
        let text = |name, help| Setting::optional(name, SettingKind::Text, help);
        Manifest::new("acp", env!("CARGO_PKG_VERSION"), description)
            .feature(feature::RESUME)
            .setting(Setting::required("binary", SettingKind::Program, "The program to start"))
            .setting(text("mode", "One of the agent's session modes"))
            .setting(text("auth_method", "One of the agent's ways to log in, if it must be told"))
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        Ok(Command::new(settings.binary).args(&request.args))
    }

    fn setup(request: &Request) -> Setup {
        let settings = json::parse(&request.settings);
        let text = |key: &str| settings[key].as_str().map(String::from);
        Setup {
            auth_method: text("auth_method"),
            model: request.model.clone(),
            mode: text("mode"),
            ..Setup::default()
        }
    }

    /// Some agents give a provider's error as their last words, and then end as if all were well.
    fn notification(&mut self, _: &mut Turn, _: &str, params: &Value) -> bool {
        let update = &params["update"];
        if update["sessionUpdate"] == "agent_message_chunk"
            || update["sessionUpdate"] == "tool_call"
        {
            let words = update["content"]["text"].text();
            self.error = words.starts_with("Error: ").then(|| Failure::classify(None, words));
        }
        true
    }

    fn result(&mut self, turn: &mut Turn, _: &Value) -> Option<Failure> {
        let has_promised = turn.message().contains("<promise>");
        self.error.take().filter(|error| error.outcome != Outcome::Failed && !has_promised)
    }
}

export_adapter!(Client<AnyAgent>);

#[cfg(test)]
ralph_adapter_common::property_tests!(Client<AnyAgent>);
