//! Qwen Code, by way of `qwen --acp`.

mod telemetry;

use ralph_adapter_acp_client::{Client, Profile, Setup};
use ralph_adapter_common::sandbox::Needs;
use ralph_adapter_common::{Settings, Turn, Value};
use ralph_plugin_sdk::adapter::{Access, Request};
use ralph_plugin_sdk::provider::Tokens;
use ralph_plugin_sdk::{AgentInfo, Command, Manifest, Result, export_adapter};

use self::telemetry::Telemetry;

/// A refused permission ends the turn with no answer, so the tools that would ask are taken away.
const READ_ONLY: [&str; 3] = [
    "--approval-mode=default",
    "--core-tools=read_file,grep_search,glob,list_directory",
    "--exclude-tools=run_shell_command,write_file,edit,agent,skill,tool_call,tool_search,\
        ask_user_question,enter_plan_mode,exit_plan_mode",
];

const TOKENS: [&str; 4] = ["inputTokens", "cachedReadTokens", "cachedWriteTokens", "outputTokens"];

const SANDBOX: Needs = Needs {
    state: ".qwen=QWEN_HOME",
    settings: ".qwen/settings.json .qwen/.env .qwen/QWEN.md .qwen/trustedFolders.json \
        .qwen/agents .qwen/commands .qwen/extensions .qwen/skills",
    login: ".qwen/oauth_creds.json",
    keys: "OPENAI_API_KEY DASHSCOPE_API_KEY BAILIAN_CODING_PLAN_API_KEY",
    hosts: "chat.qwen.ai dashscope.aliyuncs.com dashscope-intl.aliyuncs.com",
    project_settings: ".qwen/settings.json .qwen/.env",
};

#[derive(Default)]
pub struct Qwen {
    tokens: Tokens,
    telemetry: Telemetry,
}

impl Profile for Qwen {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let install = "npm install -g @qwen-code/qwen-code, under Node.js 22 or later";
        let agent = AgentInfo::new("qwen", install, "run `qwen` and sign in with /auth")
            .tested_version("0.24.4")
            .skills_directory(".qwen/skills");
        SANDBOX.add_to(ralph_adapter_common::yielding_manifest("Qwen Code", agent))
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let access: &[&str] = match request.access {
            Access::Full => &["--approval-mode=yolo"],
            Access::ReadOnly => &READ_ONLY,
        };
        let command = settings
            .command("qwen")
            .arg("--acp")
            .args(access.iter().copied())
            // In the protocol a model has a name that no user knows.
            .option("--model", request.model.as_deref());
        Ok(telemetry::follow(command, request).args(&request.args))
    }

    fn setup(_: &Request) -> Setup {
        Setup::default()
    }

    fn notification(&mut self, turn: &mut Turn, _: &str, params: &Value) -> bool {
        let meta = &params["update"]["_meta"];
        let is_main = meta["parentToolCallId"].is_null();
        // Each request to the model is reported once, in an empty piece of text.
        if meta["usage"].is_object() {
            let tokens = Tokens::read(&meta["usage"], TOKENS).without_cached_input();
            self.tokens += tokens;
            if is_main {
                turn.usage.context_tokens = Some(tokens.total());
            }
            turn.report(self.tokens);
        }
        // A sub-agent's words hold no claim.
        is_main || params["update"]["sessionUpdate"] != "agent_message_chunk"
    }

    fn stderr(&mut self, turn: &mut Turn, line: &str) {
        let Some(line) = line.strip_prefix(telemetry::LINE_PREFIX) else {
            return turn.diagnostic(line);
        };
        if let Some(failure) = self.telemetry.line(line) {
            turn.retry(failure);
        }
    }
}

export_adapter!(Client<Qwen>);

#[cfg(test)]
ralph_adapter_common::property_tests!(Client<Qwen>);
