//! The keys of `ralph.toml`. These types are the one list of them: the JSON Schema is derived from
//! them, with their comments as its descriptions, and files are checked against that schema.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::parse_duration;
use super::workers::WorkerEntry;
use crate::plugin::Pin;
use crate::record::OnStuck;
use crate::record::ProofMode;

/// The newest format that this build reads.
pub const VERSION: u64 = 1;

/// Values of the schema's `format`, for text that `conform` must parse.
pub const TIME_SPAN: &str = "time-span";
pub const DOLLARS: &str = "dollars";
pub const VARIABLE_NAME: &str = "variable-name";

/// The configuration of ralph: ralph.toml in a project, or the user's ralph/config.toml.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "ralph.toml")]
pub struct File {
    /// The version of this format.
    #[serde(rename = "version")]
    #[schemars(range(min = 1, max = VERSION))]
    _version: Option<u64>,
    /// The agent that does the work: an adapter's name, or a name under [agents].
    pub agent: Option<String>,
    /// The model of `agent`. With "" or "default" the agent chooses.
    pub model: Option<String>,
    /// Agents that take over, in order, while the one before is rate-limited or out of credit.
    pub fallback: Vec<String>,
    /// Agents that take over a story, in order, after two failures each.
    pub escalate: Vec<String>,
    /// The loop's name. Its standing instructions are in .ralph/NAME-prompt.md, if that exists.
    pub name: Option<String>,
    /// The plan's path from the project root.
    pub prd: Option<String>,
    /// What to do when the same failure has come three times.
    pub on_stuck: Option<OnStuck>,
    /// The first line of a commit message, in which {id} and {title} are filled in.
    pub commit_subject: Option<String>,
    /// Agents by name.
    pub agents: BTreeMap<String, AgentEntry>,
    /// What judges a claim that work is done.
    pub verify: Vec<VerifyEntry>,
    /// The verifier that rejects weakened tests and changes to protected files.
    pub guard: Guard,
    /// The evidence that a story was done, beyond that the checks pass.
    pub proof: Proof,
    /// When a run, a turn or a check is ended.
    pub limits: Limits,
    /// What happens when a run ends.
    pub finish: Finish,
    /// Working on several stories at once.
    pub parallel: Parallel,
    /// Where agents work.
    pub workspace: Workspace,
    /// Confining agents, checks and hooks, on Linux.
    pub sandbox: Sandbox,
    /// The containers and other machines on which the stories of a plan are worked on.
    pub workers: Vec<WorkerEntry>,
    /// The third-party plugins that the project needs, by name.
    pub plugins: BTreeMap<String, Pin>,
}

/// An agent. Any other key is a setting of its adapter.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentEntry {
    /// The adapter that drives it. Without this key, the adapter that has the agent's name.
    pub adapter: Option<String>,
    /// The model. With "" or "default" the agent chooses.
    pub model: Option<String>,
    /// More arguments for the agent's program.
    pub args: Vec<String>,
    /// More environment variables for the agent's program.
    #[schemars(extend("propertyNames" = { "format": VARIABLE_NAME }))]
    pub env: BTreeMap<String, String>,
    #[serde(flatten)]
    pub settings: Map<String, Value>,
}

/// A verifier. Any other key is a setting of its plugin, such as `run` for a command.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VerifyEntry {
    /// "command" (the default), "oracle", or the name of an installed verifier.
    pub plugin: Option<String>,
    /// True for a check that must never run beside another, such as one that needs a fixed port.
    pub exclusive: bool,
    /// For an Oracle: the agent that reviews. Without this key, the one that does the work.
    pub agent: Option<String>,
    /// For an Oracle: the reviewer's model.
    pub model: Option<String>,
    #[serde(flatten)]
    pub settings: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Proof {
    /// What becomes of a claim without proof. The default is "challenge".
    pub mode: Option<ProofMode>,
    /// A folder outside the repository, with a folder of hidden tests for each story id.
    pub hidden: Option<String>,
}

/// Any other key is a setting of the guard plugin, such as `protect`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Guard {
    /// False turns the guard off.
    pub enabled: Option<bool>,
    #[serde(flatten)]
    pub settings: Map<String, Value>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The most iterations of one run.
    #[schemars(range(min = 1, max = u32::MAX))]
    pub max_iterations: Option<u32>,
    /// The most that one run may cost, in US dollars.
    #[schemars(extend("format" = DOLLARS, "exclusiveMinimum" = 0))]
    pub max_cost: Option<f64>,
    /// The longest that one run may take, such as "8h".
    pub max_time: TimeSpan,
    /// The most tokens that one run may use.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u64>,
    /// The longest that one turn of an agent may take, or "off". The default is "60m".
    pub turn_timeout: TimeSpan,
    /// The longest that an agent may print nothing, or "off". The default is "15m".
    pub idle_timeout: TimeSpan,
    /// The longest that one check may take, or "off". The default is "30m".
    pub check_timeout: TimeSpan,
    /// The rest between iterations. The default is "2s".
    pub pause: TimeSpan,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_iterations: None,
            max_cost: None,
            max_time: TimeSpan(Duration::ZERO),
            max_tokens: None,
            turn_timeout: TimeSpan(Duration::from_mins(60)),
            idle_timeout: TimeSpan(Duration::from_mins(15)),
            check_timeout: TimeSpan(Duration::from_mins(30)),
            pause: TimeSpan(Duration::from_secs(2)),
        }
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Finish {
    /// Push the verified commits and open a pull request.
    pub pull_request: bool,
    /// The pull request's base branch. The default is origin's default branch.
    pub base: Option<String>,
    /// A shell command to run when a run ends or needs a person.
    pub notify: Option<String>,
    /// The forge plugin, such as github, gitlab or gitea. The default goes by origin's address.
    pub forge: Option<String>,
    /// The plugin that reads issues. The default is the forge.
    pub tracker: Option<String>,
    /// People to trust besides those who may write to the repository. "*" is everyone.
    pub trust: Vec<String>,
    /// Post why a story is blocked on the issue that it came from.
    pub ask_on_issues: bool,
    /// The settings of a forge or a tracker, by its name.
    pub settings: BTreeMap<String, Map<String, Value>>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Parallel {
    /// How many stories are worked on at once. The default is 1.
    #[schemars(range(min = 1))]
    pub jobs: Option<usize>,
    /// The most stories whose checks run at once. The default is `jobs`.
    #[schemars(range(min = 1))]
    pub checks: Option<usize>,
    /// A shell command that prepares each new worktree, such as "npm ci".
    pub setup: Option<String>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Workspace {
    /// Work in a worktree, on a branch of the run's own, and change nothing in the checkout.
    pub worktree: bool,
    /// The ignored files and folders that a new worktree needs, such as ".env".
    pub copy: Vec<String>,
}

impl Workspace {
    const REFERENCE: &str = ":(top,literal)";

    /// The entry of `copy` for an uncommitted file that the plan refers to.
    pub fn reference_pattern(key: &Path) -> String {
        format!("{}{}", Self::REFERENCE, key.display())
    }

    pub fn copied_by_user(&self) -> Vec<String> {
        self.copy.iter().filter(|entry| !entry.starts_with(Self::REFERENCE)).cloned().collect()
    }

    pub fn references(&self) -> impl Iterator<Item = &Path> {
        self.copy.iter().filter_map(|entry| entry.strip_prefix(Self::REFERENCE)).map(Path::new)
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// Run agents, checks, setup and commit hooks in a sandbox. It needs bubblewrap.
    pub enabled: bool,
    /// More paths that they may write, and the agents' settings in the project that may change.
    pub writable: Vec<String>,
    /// Paths that they may read, though the sandbox would hide them.
    pub readable: Vec<String>,
    /// More paths that they may not read.
    pub hidden: Vec<String>,
    /// The secret variables to pass in, beyond the agent's own.
    pub env: Vec<String>,
    /// "open" (the default), or the hosts that they may reach, beyond the agent's own.
    #[schemars(extend("anyOf" = [{ "const": "open" }, { "type": "array", "items": { "type": "string" } }]))]
    pub network: Value,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct TimeSpan(pub Duration);

impl TryFrom<String> for TimeSpan {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(Self)
    }
}

impl JsonSchema for TimeSpan {
    fn schema_name() -> Cow<'static, str> {
        "TimeSpan".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": TIME_SPAN })
    }
}

/// The JSON Schema of both files, in the draft that TOML editors understand.
pub fn schema() -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(fit_to_toml));
    settings.into_generator().into_root_schema_for::<File>().to_value()
}

/// TOML has no null, and a table is closed unless it holds a plugin's settings.
fn fit_to_toml(schema: &mut Schema) {
    schema.remove("default");
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(kind) = schema.get("type").and_then(|kinds| kinds.get(0)).cloned() {
        schema.insert("type".into(), kind);
    }
    if schema.get("properties").is_some() && schema.get("additionalProperties").is_none() {
        schema.insert("additionalProperties".into(), false.into());
    }
}
