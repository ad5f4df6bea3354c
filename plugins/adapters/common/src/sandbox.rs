//! What an agent needs in ralph's sandbox.

use ralph_plugin_sdk::Manifest;

/// The keys of the usual providers, for an agent that works with any of them.
pub const PROVIDER_KEYS: &str = "ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY \
    GOOGLE_GENERATIVE_AI_API_KEY OPENROUTER_API_KEY AZURE_OPENAI_API_KEY DEEPSEEK_API_KEY \
    GROQ_API_KEY MISTRAL_API_KEY XAI_API_KEY";

/// Each field is a list of words. `docs/plugins.md` says what they mean.
pub struct Needs<'a> {
    pub state: &'a str,
    pub settings: &'a str,
    pub login: &'a str,
    pub keys: &'a str,
    pub hosts: &'a str,
    pub project_settings: &'a str,
}

impl Needs<'_> {
    pub fn add_to(self, mut manifest: Manifest) -> Manifest {
        let extras = [
            ("sandbox-state", self.state),
            ("sandbox-settings", self.settings),
            ("sandbox-login", self.login),
            ("sandbox-keys", self.keys),
            ("sandbox-hosts", self.hosts),
            ("sandbox-project-settings", self.project_settings),
        ];
        let given = extras.into_iter().filter(|(_, words)| !words.is_empty());
        manifest.extras.extend(given.map(|(name, words)| (name.into(), words.into())));
        manifest
    }
}
