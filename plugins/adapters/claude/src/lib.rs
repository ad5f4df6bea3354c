//! Anthropic's Claude Code.

use ralph_adapter_claude_code::ClaudeCode;
use ralph_adapter_common::{Program, Settings};
use ralph_plugin_sdk::{AgentInfo, Command, Manifest, export_adapter, feature};

pub struct Claude;

impl Program for Claude {
    type Settings = Settings;

    fn manifest() -> Manifest {
        let install = "npm install -g @anthropic-ai/claude-code";
        let agent = AgentInfo::new("claude", install, "run `claude` and type /login")
            .tested_version("2.1.358")
            .skills_directory(".claude/skills");
        ralph_adapter_common::manifest("Claude Code", agent).feature(feature::COST)
    }

    fn command(settings: Settings) -> Command {
        settings.command("claude")
    }
}

export_adapter!(ClaudeCode<Claude>);

#[cfg(test)]
mod tests {
    use ralph_adapter_common::properties::outcome_of;
    use ralph_plugin_sdk::adapter::Outcome::*;
    use serde_json::json;

    use super::*;

    ralph_adapter_common::property_tests!(ClaudeCode<Claude>);

    #[test]
    fn an_error_is_read_by_its_type_and_then_by_its_words() {
        let no_extra = "API Error: 400 You're out of extra usage.";
        for (kind, status, words, resets_at, outcome) in [
            ("account_on_hold", None, "New wording", None, Unauthorized),
            ("cloud_credential_error", None, "New wording", None, Unauthorized),
            ("oauth_org_not_allowed", None, "New wording", None, Unauthorized),
            ("verification_required", None, "New wording", None, Unauthorized),
            ("overloaded", None, "New wording", None, Transient),
            ("rate_limit", None, "New wording", None, RateLimited(None)),
            ("rate_limit", Some(429), "Usage credits required for 1M context", None, Unauthorized),
            ("rate_limit", Some(429), "Resets 11pm (Asia/Tokyo)", Some(7), RateLimited(Some(7))),
            ("unknown", Some(400), "This organization has been disabled.", None, Unauthorized),
            ("unknown", Some(400), no_extra, None, Unauthorized),
            ("unknown", Some(400), no_extra, Some(7), RateLimited(Some(7))),
        ] {
            let limit = json!({ "status": "rejected", "resetsAt": resets_at });
            let message = json!({ "content": [{ "type": "text", "text": words }] });
            let events = [
                json!({ "type": "rate_limit_event", "rate_limit_info": limit }),
                json!({ "type": "assistant", "error": kind, "api_error_status": status, "message": message }),
                json!({ "type": "result", "subtype": "success", "is_error": true }),
            ];
            assert_eq!(outcome_of::<ClaudeCode<Claude>>(&events), outcome, "{kind}: {words}");
        }
    }
}
