//! The six agents: where each comes from, and how it is pointed at the scripted model.

/// In `env` and `config`, `{url}` stands for the model's address.
pub struct Vendor {
    pub name: &'static str,
    /// On npm. Where the main package needs its install script, this is the platform's package.
    pub package: &'static str,
    pub version: &'static str,
    /// Within the package.
    pub program: &'static str,
    pub model: &'static str,
    pub env: &'static [(&'static str, &'static str)],
    /// A file under HOME, and its text.
    pub config: Option<(&'static str, &'static str)>,
    /// What it charges for one of the model's answers, in millionths of a dollar.
    pub price: Option<u64>,
    /// Whether it can load a conversation with no login.
    pub resumes: bool,
}

pub const CLAUDE: Vendor = Vendor {
    name: "claude",
    package: "@anthropic-ai/claude-code-linux-{arch}",
    version: "2.1.358",
    program: "claude",
    model: "claude-sonnet-4-6",
    env: &[
        ("ANTHROPIC_BASE_URL", "{url}"),
        ("ANTHROPIC_API_KEY", "dummy-key"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ],
    config: None,
    price: Some(3570),
    resumes: true,
};

pub const CODEX: Vendor = Vendor {
    name: "codex",
    package: "@openai/codex",
    version: "0.177.3",
    program: "bin/codex.js",
    model: "scripted",
    env: &[("SCRIPTED_API_KEY", "dummy-key")],
    config: Some((
        ".codex/config.toml",
        r#"model_provider = "scripted"
        [model_providers.scripted]
        name = "scripted"
        base_url = "{url}/v1"
        env_key = "SCRIPTED_API_KEY"
        wire_api = "responses""#,
    )),
    price: None,
    resumes: true,
};

pub const COPILOT: Vendor = Vendor {
    name: "copilot",
    package: "@github/copilot",
    version: "1.0.102",
    program: "npm-loader.js",
    model: "gpt-4.1",
    env: &[
        ("COPILOT_PROVIDER_BASE_URL", "{url}/v1"),
        ("COPILOT_PROVIDER_API_KEY", "dummy-key"),
        ("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", "1000000"),
        ("COPILOT_OFFLINE", "true"),
    ],
    config: None,
    price: None,
    resumes: true,
};

pub const DROID: Vendor = Vendor {
    name: "droid",
    package: "@factory/cli-linux-{arch}",
    version: "0.225.2",
    program: "bin/droid",
    model: "custom:scripted",
    env: &[],
    config: Some((
        ".factory/settings.json",
        r#"{"customModels": [{
            "model": "scripted", "displayName": "scripted", "maxOutputTokens": 8000,
            "provider": "generic-chat-completion-api", "baseUrl": "{url}/v1", "apiKey": "dummy-key"
        }]}"#,
    )),
    price: None,
    resumes: false,
};

pub const GEMINI: Vendor = Vendor {
    name: "gemini",
    package: "@google/gemini-cli",
    version: "0.72.0",
    program: "bundle/gemini.js",
    model: "gemini-2.5-pro",
    env: &[("GOOGLE_GEMINI_BASE_URL", "{url}"), ("GEMINI_API_KEY", "dummy-key")],
    config: Some((
        ".gemini/settings.json",
        r#"{
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false}
        }"#,
    )),
    price: None,
    resumes: true,
};

pub const OPENCODE: Vendor = Vendor {
    name: "opencode",
    package: "opencode-linux-{arch}",
    version: "1.19.5",
    program: "bin/opencode",
    model: "local/scripted",
    env: &[("OPENCODE_DISABLE_MODELS_FETCH", "1"), ("OPENCODE_DISABLE_AUTOUPDATE", "1")],
    config: Some((
        ".config/opencode/opencode.json",
        r#"{"enabled_providers": ["local"], "provider": {"local": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "{url}/v1", "apiKey": "dummy-key"},
            "models": {"scripted": {
                "limit": {"context": 1000000, "output": 8000}, "cost": {"input": 3, "output": 15}
            }}
        }}}"#,
    )),
    price: Some(3510),
    resumes: true,
};

impl Vendor {
    /// Its table in `ralph.toml`.
    pub fn table(&self) -> String {
        format!("[agents.{}]\nmodel = '{}'\n", self.name, self.model)
    }

    /// A `ralph.toml` in which it is the worker.
    pub fn as_worker(&self) -> String {
        format!("agent = '{}'\n{}", self.name, self.table())
    }

    /// The part of `ralph.toml` that makes it the Oracle.
    pub fn as_oracle(&self) -> String {
        format!("[[verify]]\nplugin = 'oracle'\nagent = '{}'\n", self.name)
    }
}
