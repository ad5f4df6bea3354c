//! Mistral Vibe, by way of `vibe-acp`.

use ralph_adapter_acp_client::{Client, Profile, Setup};
use ralph_adapter_common::sandbox::Needs;
use ralph_adapter_common::{Json, Settings, Turn, Value};
use ralph_plugin_sdk::adapter::{Access, Outcome, Request};
use ralph_plugin_sdk::provider::{Failure, Tokens};
use ralph_plugin_sdk::{AgentInfo, Command, Manifest, Result, export_adapter, feature};

const PROGRAM: &str = "vibe-acp";

/// The user's settings can approve a tool in any mode, so the others are not offered at all.
const TOOLS_VARIABLE: &str = "VIBE_ENABLED_TOOLS";
const READING_TOOLS: &str = r#"["read_file","grep"]"#;

/// It loads that file by itself only in a folder that the user has trusted, but attaches any file
/// that the prompt mentions.
const INSTRUCTIONS: &str = "\n\nThe project's own instructions, if it has any: @AGENTS.md\n";

const RATE_LIMITED: i64 = -31001;
const CONFIGURATION_ERROR: i64 = -31002;
const CONTEXT_TOO_LONG: i64 = -31004;

/// Its tokens and cost are totals for the conversation, and the input includes the cached.
const UPDATE_TOKENS: [&str; 4] = ["promptTokens", "cachedTokens", "", "completionTokens"];
const RESULT_TOKENS: [&str; 4] =
    ["inputTokens", "cachedReadTokens", "cachedWriteTokens", "outputTokens"];

const SANDBOX: Needs = Needs {
    state: ".vibe=VIBE_HOME",
    settings: ".vibe/config.toml .vibe/.env .vibe/hooks.toml .vibe/trusted_folders.toml \
        .vibe/AGENTS.md .vibe/agents .vibe/prompts .vibe/skills .vibe/tools",
    login: "",
    keys: "MISTRAL_API_KEY",
    hosts: "api.mistral.ai",
    project_settings: ".vibe/config.toml .vibe/hooks.toml .vibe/tools",
};

#[derive(Default)]
pub struct Vibe;

impl Profile for Vibe {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let login = "run `vibe --setup` to sign in, or set MISTRAL_API_KEY";
        let agent = AgentInfo::new(PROGRAM, "uv tool install mistral-vibe", login)
            .tested_version("3.0.2")
            .skills_directory(".vibe/skills");
        let manifest = ralph_adapter_common::yielding_manifest("Mistral Vibe", agent);
        let manifest =
            Manifest { name: "vibe".into(), ..manifest }.feature(feature::COST).env(TOOLS_VARIABLE);
        SANDBOX.add_to(manifest)
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let command = settings.command(PROGRAM).args(&request.args);
        Ok(match request.access {
            Access::Full => command,
            Access::ReadOnly => command.env(TOOLS_VARIABLE, READING_TOOLS),
        })
    }

    fn setup(request: &Request) -> Setup {
        let mode = if request.access == Access::Full { "auto-approve" } else { "ask" };
        let postscript = if request.resume.is_none() { INSTRUCTIONS } else { "" };
        Setup {
            model: request.model.clone(),
            mode: Some(mode.into()),
            postscript,
            auth_method: None,
        }
    }

    fn notification(&mut self, turn: &mut Turn, method: &str, params: &Value) -> bool {
        let update = &params["update"];
        if method == "_session/retrying" {
            let is_limit = params["category"] == "rate_limited";
            let outcome = if is_limit { Outcome::RateLimited(None) } else { Outcome::Transient };
            let message = format!("the request failed: {}", params["detail"].text());
            turn.retry(Failure::new(outcome, &message));
        } else if update["sessionUpdate"] == "usage_update" && update["_meta"].is_object() {
            let cost = &update["cost"];
            if let Some(total) = cost["amount"].micros().filter(|_| cost["currency"] == "USD") {
                turn.usage.cost_micros = Some(turn.totals.cost_micros(total));
            }
            turn.report_running(
                Tokens::read(&update["_meta"], UPDATE_TOKENS).without_cached_input(),
            );
        }
        true
    }

    fn result(&mut self, turn: &mut Turn, result: &Value) -> Option<Failure> {
        if result["usage"].is_object() {
            turn.report_running(
                Tokens::read(&result["usage"], RESULT_TOKENS).without_cached_input(),
            );
        }
        None
    }

    fn outcome(code: i64, message: &str) -> Option<Outcome> {
        match code {
            RATE_LIMITED => Some(Outcome::RateLimited(None)),
            CONTEXT_TOO_LONG => Some(Outcome::ContextOverflow),
            // A wrong key has the same code as a wrong model.
            CONFIGURATION_ERROR if message.contains("API key") => Some(Outcome::Unauthorized),
            CONFIGURATION_ERROR => Some(Outcome::Misconfigured),
            _ => None,
        }
    }
}

export_adapter!(Client<Vibe>);

#[cfg(test)]
ralph_adapter_common::property_tests!(Client<Vibe>);
