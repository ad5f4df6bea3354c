//! Kilo Code's CLI, by way of `kilo acp`.

use ralph_adapter_acp_client::{Client, Profile, Setup};
use ralph_adapter_common::sandbox::{Needs, PROVIDER_KEYS};
use ralph_adapter_common::{Settings, Turn, Value, json};
use ralph_adapter_opencode_family::{REVIEWER, Steps, read_log, reviewer};
use ralph_plugin_sdk::adapter::{Access, Request};
use ralph_plugin_sdk::{AgentInfo, Command, Manifest, Result, export_adapter, feature};

const CONFIG_VARIABLE: &str = "KILO_CONFIG_CONTENT";

/// The protocol gives the tokens of a turn's last request alone. This plugin for Kilo prints those
/// of every request, with its sub-agents'.
const STEPS_PLUGIN: &str = r#"export const steps = async () => ({
  event: async ({ event }) => {
    const part = event.properties?.part;
    if (part?.type === "step-finish") console.error("ralph-step " + JSON.stringify(part));
  },
});
"#;
const STEPS_FILE: &str = "steps.js";
const STEP_PREFIX: &str = "ralph-step ";

const SANDBOX: Needs = Needs {
    state: ".config/kilo .local/share/kilo .local/state/kilo",
    settings: ".config/kilo/* .local/state/kilo/model.json",
    login: ".local/share/kilo/auth.json",
    keys: "KILO_API_KEY",
    hosts: "api.kilo.ai models.dev",
    project_settings: "kilo.json kilo.jsonc .kilo/kilo.json .kilo/kilo.jsonc .kilo/plugin \
        .kilo/plugins .kilo/tool .kilo/tools",
};

#[derive(Default)]
pub struct Kilo {
    steps: Steps,
}

impl Profile for Kilo {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let agent = AgentInfo::new("kilo", "npm install -g @kilocode/cli", "run `kilo auth login`")
            .tested_version("7.7.9")
            .skills_directory(".kilo/skills");
        let manifest = ralph_adapter_common::yielding_manifest("Kilo Code CLI", agent)
            .feature(feature::COST)
            .env(CONFIG_VARIABLE);
        Needs { keys: &format!("{} {PROVIDER_KEYS}", SANDBOX.keys), ..SANDBOX }.add_to(manifest)
    }

    fn command(request: &Request, settings: Settings) -> Result<Command> {
        let mut config = if request.access == Access::ReadOnly { reviewer() } else { Value::Null };
        config["plugin"] = vec![request.scratch_path(STEPS_FILE)].into();
        Ok(settings
            .command("kilo")
            // Only the log shows a retry.
            .args(["acp", "--print-logs", "--log-level", "ERROR"])
            .args(&request.args)
            .env(CONFIG_VARIABLE, config.to_string())
            .file(STEPS_FILE, STEPS_PLUGIN))
    }

    fn setup(request: &Request) -> Setup {
        let mode = (request.access == Access::ReadOnly).then(|| REVIEWER.into());
        Setup { model: request.model.clone(), mode, ..Setup::default() }
    }

    fn stderr(&mut self, turn: &mut Turn, line: &str) {
        if let Some(step) = line.strip_prefix(STEP_PREFIX) {
            self.steps.report(turn, &json::parse(step));
        } else if line.starts_with("timestamp=") {
            read_log(turn, line);
        } else {
            turn.diagnostic(line);
        }
    }
}

export_adapter!(Client<Kilo>);

#[cfg(test)]
ralph_adapter_common::property_tests!(Client<Kilo>);
