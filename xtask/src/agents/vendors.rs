//! The agents: where each comes from, and how it is pointed at the scripted model.

/// In `env` and `config`, `{url}` stands for the model's address.
pub struct Vendor {
    pub name: &'static str,
    pub package: Package,
    pub version: &'static str,
    /// Within the package. On PATH it has the name `command`.
    pub program: &'static str,
    pub command: &'static str,
    pub model: &'static str,
    pub env: &'static [(&'static str, &'static str)],
    /// Files under HOME, and their text.
    pub config: &'static [(&'static str, &'static str)],
    /// The file in which a project gives it instructions.
    pub instructions: &'static str,
    /// The kind of error, in the rig, by which it can know an empty account.
    pub no_credit: &'static str,
    /// What it charges for one of the model's answers, in millionths of a dollar.
    pub price: Option<u64>,
    /// Whether it can load a conversation with no login.
    pub resumes: bool,
}

pub enum Package {
    /// Where the main package needs its install script, this is the platform's package.
    Npm(&'static str),
    PyPi(&'static str),
}

pub const CLAUDE: Vendor = Vendor {
    name: "claude",
    package: Package::Npm("@anthropic-ai/claude-code-linux-{arch}"),
    version: "2.1.358",
    program: "claude",
    command: "claude",
    model: "claude-sonnet-4-6",
    env: &[
        ("ANTHROPIC_BASE_URL", "{url}"),
        ("ANTHROPIC_API_KEY", "dummy-key"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ],
    config: &[],
    instructions: "CLAUDE.md",
    no_credit: "no-credit",
    price: Some(3570),
    resumes: true,
};

pub const CODEX: Vendor = Vendor {
    name: "codex",
    package: Package::Npm("@openai/codex"),
    version: "0.177.3",
    program: "bin/codex.js",
    command: "codex",
    model: "scripted",
    env: &[("SCRIPTED_API_KEY", "dummy-key")],
    config: &[(
        ".codex/config.toml",
        r#"model_provider = "scripted"
        [model_providers.scripted]
        name = "scripted"
        base_url = "{url}/v1"
        env_key = "SCRIPTED_API_KEY"
        wire_api = "responses""#,
    )],
    instructions: "AGENTS.md",
    no_credit: "no-credit",
    price: None,
    resumes: true,
};

pub const COPILOT: Vendor = Vendor {
    name: "copilot",
    package: Package::Npm("@github/copilot"),
    version: "1.0.102",
    program: "npm-loader.js",
    command: "copilot",
    model: "gpt-4.1",
    env: &[
        ("COPILOT_PROVIDER_BASE_URL", "{url}/v1"),
        ("COPILOT_PROVIDER_API_KEY", "dummy-key"),
        ("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", "1000000"),
        ("COPILOT_OFFLINE", "true"),
    ],
    config: &[],
    instructions: "AGENTS.md",
    no_credit: "no-credit",
    price: None,
    resumes: true,
};

pub const DROID: Vendor = Vendor {
    name: "droid",
    package: Package::Npm("@factory/cli-linux-{arch}"),
    version: "0.225.2",
    program: "bin/droid",
    command: "droid",
    model: "custom:scripted",
    env: &[],
    config: &[(
        ".factory/settings.json",
        r#"{"customModels": [{
            "model": "scripted", "displayName": "scripted", "maxOutputTokens": 8000,
            "provider": "generic-chat-completion-api", "baseUrl": "{url}/v1", "apiKey": "dummy-key"
        }]}"#,
    )],
    instructions: "AGENTS.md",
    no_credit: "no-credit",
    price: None,
    resumes: false,
};

pub const GEMINI: Vendor = Vendor {
    name: "gemini",
    package: Package::Npm("@google/gemini-cli"),
    version: "0.72.0",
    program: "bundle/gemini.js",
    command: "gemini",
    model: "gemini-2.5-pro",
    env: &[("GOOGLE_GEMINI_BASE_URL", "{url}"), ("GEMINI_API_KEY", "dummy-key")],
    config: &[(
        ".gemini/settings.json",
        r#"{
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false}
        }"#,
    )],
    instructions: "GEMINI.md",
    no_credit: "no-credit",
    price: None,
    resumes: true,
};

const OPENCODE_CONFIG: &str = r#"{"enabled_providers": ["local"], "provider": {"local": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "{url}/v1", "apiKey": "dummy-key"},
    "models": {"scripted": {
        "limit": {"context": 1000000, "output": 8000}, "cost": {"input": 3, "output": 15}
    }}
}}}"#;

pub const OPENCODE: Vendor = Vendor {
    name: "opencode",
    package: Package::Npm("opencode-linux-{arch}"),
    version: "1.19.5",
    program: "bin/opencode",
    command: "opencode",
    model: "local/scripted",
    env: &[("OPENCODE_DISABLE_MODELS_FETCH", "1"), ("OPENCODE_DISABLE_AUTOUPDATE", "1")],
    config: &[(".config/opencode/opencode.json", OPENCODE_CONFIG)],
    instructions: "AGENTS.md",
    no_credit: "no-credit",
    price: Some(3510),
    resumes: true,
};

pub const KILO: Vendor = Vendor {
    name: "kilo",
    package: Package::Npm("@kilocode/cli-linux-{arch}"),
    version: "7.7.9",
    program: "bin/kilo",
    command: "kilo",
    env: &[
        ("KILO_DISABLE_MODELS_FETCH", "1"),
        ("KILO_DISABLE_AUTOUPDATE", "1"),
        ("KILO_TELEMETRY_LEVEL", "off"),
    ],
    config: &[(".config/kilo/kilo.json", OPENCODE_CONFIG)],
    ..OPENCODE
};

pub const PI: Vendor = Vendor {
    name: "pi",
    package: Package::Npm("@earendil-works/pi-coding-agent"),
    version: "1.11.0",
    program: "dist/bundle/cli.js",
    command: "pi",
    model: "local/scripted",
    env: &[("PI_OFFLINE", "1")],
    config: &[(
        ".pi/agent/models.json",
        r#"{"providers": {"local": {
            "baseUrl": "{url}/v1", "api": "openai-completions", "apiKey": "dummy-key",
            "models": [{
                "id": "scripted", "contextWindow": 1000000,
                "cost": {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 0}
            }]
        }}}"#,
    )],
    instructions: "AGENTS.md",
    no_credit: "no-credit",
    price: Some(3570),
    resumes: true,
};

pub const QWEN: Vendor = Vendor {
    name: "qwen",
    package: Package::Npm("@qwen-code/qwen-code"),
    version: "0.24.4",
    program: "cli-entry.js",
    command: "qwen",
    model: "scripted",
    env: &[("OPENAI_BASE_URL", "{url}/v1"), ("OPENAI_API_KEY", "dummy-key")],
    // Its requests for memories and for suggestions would take the script's steps.
    config: &[(
        ".qwen/settings.json",
        r#"{
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": false},
            "memory": {"enableManagedAutoMemory": false},
            "ui": {"enableFollowupSuggestions": false}
        }"#,
    )],
    instructions: "QWEN.md",
    no_credit: "no-credit",
    price: None,
    resumes: true,
};

pub const VIBE: Vendor = Vendor {
    name: "vibe",
    package: Package::PyPi("mistral-vibe"),
    version: "3.0.2",
    program: "bin/vibe-acp",
    command: "vibe-acp",
    model: "scripted",
    env: &[("SCRIPTED_API_KEY", "dummy-key")],
    config: &[(
        ".vibe/config.toml",
        r#"active_model = "other"
        enable_telemetry = false
        enable_update_checks = false
        models = [
            { name = "other", alias = "other", provider = "local" },
            { name = "scripted", alias = "scripted", provider = "local", input_price = 3, output_price = 15 },
        ]
        [[providers]]
        name = "local"
        api_base = "{url}/v1"
        api_key_env_var = "SCRIPTED_API_KEY"
        api_style = "openai"
        backend = "generic""#,
    )],
    instructions: "AGENTS.md",
    // It drops the words of an error with status 429.
    no_credit: "payment-required",
    price: Some(4110),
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
