//! What OpenCode and its fork Kilo have in common: the configuration, the log and the token counts.

use ralph_adapter_common::{Json, Turn, Value, json};
use ralph_plugin_sdk::provider::{Failure, Tokens};

/// The name of the agent that [`reviewer`] defines.
pub const REVIEWER: &str = "ralph-reviewer";

/// The configuration for a read-only agent. The built-in `plan` agent can write from its shell.
pub fn reviewer() -> Value {
    // The last rule that matches wins, and `*` sorts first.
    let permission =
        serde_json::json!({ "*": "deny", "glob": "allow", "grep": "allow", "read": "allow" });
    serde_json::json!({ "agent": { REVIEWER: { "mode": "primary", "permission": permission } } })
}

/// Reads a line of the log: `key=value` pairs, with strings quoted as in JSON.
pub fn read_log(turn: &mut Turn, line: &str) {
    if !line.contains(" level=ERROR ") {
        return;
    }
    let value = |key| line.split_once(key).map(|(_, value)| json::parse(value));
    if line.contains(r#" message="stream error" "#) {
        // A small model's side jobs, such as titles, do not hold up the turn.
        if let Some(error) = value(" error.error=").filter(|_| !line.contains(" small=true ")) {
            turn.retry(Failure::classify(None, error.text()));
        }
    } else if let Some(error) = value(" error=") {
        turn.diagnostic(error.text());
    }
}

/// The sum over a turn's steps, each of which is one request to the model.
#[derive(Default)]
pub struct Steps(Tokens);

impl Steps {
    /// The tokens of a `step-finish` part.
    pub fn tokens(step: &Value) -> Tokens {
        let tokens = &step["tokens"];
        let count = |value: &Value| value.as_u64().unwrap_or(0);
        Tokens {
            input: count(&tokens["input"]),
            cache_read: count(&tokens["cache"]["read"]),
            cache_write: count(&tokens["cache"]["write"]),
            output: count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])),
        }
    }

    /// Adds a `step-finish` part, and reports the new sum.
    pub fn report(&mut self, turn: &mut Turn, step: &Value) {
        self.0 += Self::tokens(step);
        turn.add_cost(step["cost"].micros());
        turn.report(self.0);
    }
}
