//! Answers each of `ralph init`'s questions: from its flag, else by asking, else with the current value.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::ask::{self, Ask};
use crate::agent::Agent;
use crate::config::{self, Config, base_branch, chosen_model, detect_checks, slug};
use crate::error::{Error, Exit, Result};
use crate::git::Checkout;
use crate::input;
use crate::plan::{self, Plan};
use crate::plugin::contract::Access;
use crate::plugin::{Plugin, Plugins};
use crate::sandbox::Needs;

/// The answers that came as flags.
pub struct Given {
    pub agent: Option<String>,
    pub settings: Vec<(String, String)>,
    pub model: Option<String>,
    pub name: Option<String>,
    pub pull_request: Option<bool>,
    pub checks: Vec<String>,
    pub oracle: Option<bool>,
    pub worktree: Option<bool>,
    pub sandbox: Option<bool>,
}

pub struct Choices {
    pub agent: String,
    /// What to set under `[agents.<agent>]`.
    pub agent_keys: Map<String, Value>,
    pub model: Option<String>,
    pub name: String,
    pub pull_request: bool,
    /// `None` if it is left to origin to say, when the time comes.
    pub base: Option<String>,
    pub checks: Vec<String>,
    pub oracle: bool,
    pub worktree: bool,
    pub sandbox: bool,
}

impl Choices {
    pub fn resolve(config: &Config, plugins: &Plugins, given: Given, ask: Ask) -> Result<Self> {
        let name = match (given.agent, ask) {
            (Some(name), _) => name,
            (None, Ask::Person) => ask::one_of("Which agent?", &agent_choices(config, plugins))?,
            (None, Ask::Nobody) => config.worker_name(plugins)?,
        };
        let agent = with_settings(config, plugins, &name, &given.settings, ask)?;

        let current = config.worker_model(&agent.name).unwrap_or("default".into());
        let model = given.model.map_or_else(|| ask.text("Which model?", &current), Ok)?;

        let question = "What is this loop called?";
        let name = given.name.map_or_else(|| ask.text(question, &suggested_name(config)), Ok)?;
        let name = slug(&name);

        let base = config.finish.base.clone().or_else(|| existing_base(&config.root));
        let against = base.as_deref().unwrap_or("origin's default branch");
        let question = format!("When it ends, push and open a pull request against {against}?");
        let asked = || ask.yes_or_no(&question, config.finish.pull_request);
        let pull_request = given.pull_request.map_or_else(asked, Ok)?;

        let checks = if given.checks.is_empty() { checks(config, ask)? } else { given.checks };

        let question = "Have the Oracle, a second agent, review each claim? It costs a turn.";
        let asked = || ask.yes_or_no(question, config.has_oracle());
        let oracle = given.oracle.map_or_else(asked, Ok)?;

        // A project that has a configuration keeps its behaviour, and a worktree needs a commit.
        let has_commit = || {
            Checkout::open(&config.root).is_ok_and(|git| matches!(git.resolve("HEAD"), Ok(Some(_))))
        };
        let is_new = !config.root.join(config::FILE_NAME).exists();
        let worktree =
            given.worktree.unwrap_or(config.workspace.worktree || (is_new && has_commit()));

        let try_sandbox =
            || Checkout::open(&config.root)?.try_sandbox(&config.sandbox_table()?, Arc::new(drop));
        // An adapter that declares nothing would find its agent without its key.
        let declares = Needs::from_extras(&agent.plugin.manifest().extras) != Needs::default();
        let sandbox = match given.sandbox {
            Some(true) => try_sandbox().map(|_| true)?,
            Some(false) => false,
            None => config.wants_sandbox() || (is_new && declares && try_sandbox().is_ok()),
        };

        let (agent, agent_keys) = place_agent(config, agent, &name);
        let model = chosen_model(&model);
        Ok(Self {
            agent,
            agent_keys,
            model,
            name,
            pull_request,
            base,
            checks,
            oracle,
            worktree,
            sandbox,
        })
    }

    /// The choices that are this loop's own. The rest are the project's, in `ralph.toml` only.
    pub fn run_arguments(&self) -> Vec<String> {
        vec![
            "run".into(),
            format!("--name={}", self.name),
            format!("--agent={}", self.agent),
            format!("--model={}", self.model.as_deref().unwrap_or("default")),
            if self.pull_request { "--pr" } else { "--no-pr" }.into(),
        ]
    }
}

/// The one in use, then those that are ready, then the rest.
fn agent_choices(config: &Config, plugins: &Plugins) -> Vec<(String, String)> {
    let mut choices = Vec::new();
    for (plugin, on_path) in config.adapters(plugins) {
        let manifest = plugin.manifest();
        let (rank, state) = match (on_path, &manifest.agent) {
            (true, _) => (0, " (found)"),
            (false, Some(_)) => (2, " (not installed)"),
            (false, None) => (3, ""),
        };
        choices.push((rank, manifest.name.clone(), format!("{}{state}", manifest.description)));
    }
    for name in config.defined_agents() {
        if choices.iter().all(|(_, adapter, _)| adapter != name) {
            choices.push((1, name.to_owned(), "From your configuration".into()));
        }
    }
    let in_use = config.chosen_agent().map(|name| config.entry(&name).0);
    choices.sort_by_key(|(rank, name, _)| (Some(name) != in_use.as_ref(), *rank));
    choices.into_iter().map(|(_, name, description)| (name, description)).collect()
}

/// The agent, with settings that its adapter accepts. At a terminal, it asks again after a refusal.
fn with_settings(
    config: &Config,
    plugins: &Plugins,
    name: &str,
    given: &[(String, String)],
    ask: Ask,
) -> Result<Agent> {
    let plugin = config.adapter(plugins, name, "")?;
    let (name, entry) = config.entry(name);
    let is_given = |key: &str| given.iter().any(|(name, _)| input::fold(name) == input::fold(key));
    let to_ask = plugin
        .manifest()
        .settings
        .iter()
        .filter(|setting| setting.required && !is_given(&setting.name));
    let to_ask: Vec<_> = to_ask.collect();
    loop {
        let mut settings = entry.settings.clone();
        let mut set = |key: &str, value: &str| {
            settings.retain(|name, _| input::fold(name) != input::fold(key));
            settings.insert(key.to_owned(), value.into());
        };
        given.iter().for_each(|(key, value)| set(key, value));
        for setting in &to_ask {
            let current = input::field(&entry.settings, &[&setting.name]).and_then(Value::as_str);
            let answer = ask.text(&setting.help, current.unwrap_or_default())?;
            if !answer.is_empty() {
                set(&setting.name, &answer);
            }
        }
        let agent = config::plugin_settings(&plugin, settings).map(|settings| Agent {
            name: name.clone(),
            plugin: plugin.clone(),
            model: None,
            args: entry.args.clone(),
            env: Vec::new(),
            settings,
        });
        let accepted = |agent: Agent| match agent.ensure_usable(&config.root, Access::Full) {
            // The program may be installed later.
            Err(error) if error.exit() == Exit::Usage => Err(error),
            _ => Ok(agent),
        };
        match agent.and_then(accepted) {
            Err(error) if ask == Ask::Person && !to_ask.is_empty() && given.is_empty() => {
                ask::show_refusal(&error)?;
            }
            result => return result.map_err(|error| with_flags_hint(error, &plugin)),
        }
    }
}

fn with_flags_hint(error: Error, adapter: &Plugin) -> Error {
    let required = adapter.manifest().settings.iter().filter(|setting| setting.required);
    required.fold(error, |error, setting| match setting.name.as_str() {
        name @ ("binary" | "command") => error.hint(format!("give it with --{name}")),
        name => error.hint(format!("give it with --set {name}=VALUE")),
    })
}

/// The agent's name in `ralph.toml`, and the keys to set there. Where new settings would replace
/// those that another loop's launcher relies on, this loop gets an agent of its own.
fn place_agent(config: &Config, agent: Agent, loop_name: &str) -> (String, Map<String, Value>) {
    let entry = config.entry(&agent.name).1;
    let current = config::plugin_settings(&agent.plugin, entry.settings).unwrap_or_default();
    let mut changed = agent.settings.clone();
    changed.retain(|key, value| current.get(key) != Some(value));
    let replaces = changed.keys().any(|key| current.contains_key(key));
    if !replaces || config.name.as_deref().is_none_or(|name| name == loop_name) {
        return (agent.name, changed);
    }
    let adapter = &agent.plugin.manifest().name;
    let mut keys = Map::from_iter([("adapter".to_owned(), adapter.as_str().into())]);
    keys.extend(agent.settings);
    (format!("{adapter}-{loop_name}"), keys)
}

/// The usual base, unless the repository has no branch of that name.
fn existing_base(root: &Path) -> Option<String> {
    let git = Checkout::open(root).ok()?;
    let base = base_branch(root);
    let exists = |name: String| git.resolve(&name).is_ok_and(|commit| commit.is_some());
    (exists(format!("refs/heads/{base}")) || exists(format!("refs/remotes/origin/{base}")))
        .then_some(base)
}

fn suggested_name(config: &Config) -> String {
    let from_plan = || {
        let plan = Plan::read(&config.root, &plan::find(&config.root, config.prd.as_deref()).ok()?)
            .ok()?;
        let feature = plan.branch.and_then(|branch| Some(branch.rsplit_once('/')?.1.to_owned()));
        feature.or(plan.description).or(plan.project)
    };
    let folder = || config.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    slug(&config.name.clone().or_else(from_plan).unwrap_or_else(folder))
}

fn checks(config: &Config, ask: Ask) -> Result<Vec<String>> {
    let configured: Vec<String> = config.configured_checks().into_iter().map(Into::into).collect();
    let current = if configured.is_empty() { detect_checks(&config.root) } else { configured };
    let question = format!("Verify each claim with `{}`?", current.join("`, `"));
    if !current.is_empty() && ask.yes_or_no(&question, true)? {
        return Ok(current);
    }
    let mut checks = Vec::new();
    let mut question = "Which command verifies the work? Leave it blank to have ralph detect one.";
    loop {
        match ask.text(question, "")? {
            check if check.is_empty() => return Ok(checks),
            check => checks.push(check),
        }
        question = "Another? Leave it blank to continue.";
    }
}
