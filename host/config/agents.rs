//! From an agent's name to the adapter, model and settings that run it.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::conform::{self, Fault, Table};
use super::format::AgentEntry;
use super::{Config, filled};
use crate::agent::Agent;
use crate::error::{Error, ErrorKind, Result};
use crate::plugin::settings::{ValueKind, declared};
use crate::plugin::{Kind, Plugin, Plugins};
use crate::process::find_program;

impl Config {
    /// The worker, then its fallbacks.
    pub fn agents(&self, plugins: &Plugins) -> Result<Vec<Agent>> {
        self.refuse_stray_tables(plugins)?;
        let mut agents = vec![self.worker(plugins)?];
        for (index, name) in self.file.fallback.iter().enumerate() {
            let agent = self.agent(plugins, name, &format!("fallback[{index}]"))?;
            if agents.iter().all(|earlier| earlier.name != agent.name) {
                agents.push(agent);
            }
        }
        Ok(agents)
    }

    /// The names under `[agents]`, whether or not they are in use.
    pub fn defined_agents(&self) -> impl Iterator<Item = &str> {
        let written = |name: &&str| self.places.has(&format!("agents.{name}"));
        self.file.agents.keys().map(String::as_str).filter(written)
    }

    /// The worker's name, if a flag or a file gives one.
    pub fn chosen_agent(&self) -> Option<String> {
        filled(&self.flags.agent).or(filled(&self.file.agent))
    }

    pub fn worker_name(&self, plugins: &Plugins) -> Result<String> {
        self.chosen_agent().map_or_else(|| self.only_agent_on_path(plugins), Ok)
    }

    pub(super) fn worker(&self, plugins: &Plugins) -> Result<Agent> {
        let name = self.worker_name(plugins)?;
        let setting = if filled(&self.flags.agent).is_some() { "" } else { "agent" };
        let mut worker = self.agent(plugins, &name, setting)?;
        worker.model = self.worker_model(&name);
        Ok(worker)
    }

    /// The model that `agent` has if it is the one that does the work.
    pub fn worker_model(&self, agent: &str) -> Option<String> {
        // A top-level model is still here only if no file names an agent for it to belong to.
        let model = self.flags.model.clone().or(self.file.model.clone());
        chosen_model(&model.or(self.entry(agent).1.model)?)
    }

    /// `named_by` is the setting to blame if there is no such agent.
    pub fn agent(&self, plugins: &Plugins, name: &str, named_by: &str) -> Result<Agent> {
        let plugin = self.adapter(plugins, name, named_by)?;
        let (name, entry) = self.entry(name);
        let table = format!("agents.{name}");
        let beside = ["adapter", "model", "args", "env"];
        let settings =
            checked_settings(&plugin, entry.settings, &table, &beside).map_err(|fault| {
                if self.places.has(&table) {
                    return self.places.locate(fault);
                }
                let error =
                    fault.error.hint(format!("its settings go under [{table}] in ralph.toml"));
                self.places.blame(named_by, error)
            })?;
        let model = entry.model.as_deref().and_then(chosen_model);
        let env = entry.env.into_iter().collect();
        Ok(Agent { name, plugin, model, args: entry.args, env, settings })
    }

    /// An agent's name as it is defined, and its table, which is empty if it has none.
    pub fn entry(&self, name: &str) -> (String, AgentEntry) {
        let name = name.trim();
        let same = || self.file.agents.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        match self.file.agents.get_key_value(name).or_else(same) {
            Some((name, entry)) if self.places.has(&format!("agents.{name}")) => {
                (name.clone(), entry.clone())
            }
            Some((name, entry)) => (name.to_lowercase(), entry.clone()),
            None => (name.to_lowercase(), AgentEntry::default()),
        }
    }

    pub fn adapter(&self, plugins: &Plugins, agent: &str, named_by: &str) -> Result<Arc<Plugin>> {
        let (name, entry) = self.entry(agent);
        let load = |adapter: &str| plugins.load(&adapter.to_lowercase(), Kind::Adapter);
        let (loaded, setting) = match filled(&entry.adapter) {
            Some(adapter) => (load(&adapter), &*format!("agents.{name}.adapter")),
            None => (self.refuse_unknown(plugins, &name).and_then(|()| load(&name)), named_by),
        };
        loaded.map_err(|error| self.places.blame(setting, error))
    }

    fn refuse_unknown(&self, plugins: &Plugins, name: &str) -> Result<()> {
        let adapters = plugins.names(Kind::Adapter);
        // A pinned plugin that is not installed gets its own hint when it is loaded.
        if adapters.contains(&name.to_lowercase()) || self.plugins.contains_key(name) {
            return Ok(());
        }
        let defined = self.file.agents.iter().filter(|(_, entry)| entry.adapter.is_some());
        let known = adapters.iter().chain(defined.map(|(name, _)| name)).map(String::as_str);
        let error = Error::new(format!("unknown agent `{name}`: no adapter has that name"));
        Err(error.suggest(name, known).hint(format!(
            "or set `adapter` under [agents.{name}], or install one with `ralph plugin add`"
        )))
    }

    /// A misspelled `[agents.NAME]` would otherwise be ignored in silence.
    fn refuse_stray_tables(&self, plugins: &Plugins) -> Result<()> {
        for name in self.defined_agents().filter(|&name| self.file.agents[name].adapter.is_none()) {
            let known = self.refuse_unknown(plugins, name);
            known.map_err(|error| self.places.blame(&format!("agents.{name}"), error))?;
        }
        Ok(())
    }

    /// Every adapter that loads, and whether its agent's program is on PATH. Those that yield to
    /// others come last.
    pub fn adapters(&self, plugins: &Plugins) -> Vec<(Arc<Plugin>, bool)> {
        let names = plugins.names(Kind::Adapter);
        let loaded = names.iter().filter_map(|name| plugins.load(name, Kind::Adapter).ok());
        let on_path = |plugin: &Plugin| {
            let agent = plugin.manifest().agent.as_ref();
            agent.is_some_and(|agent| find_program(&agent.program, &self.root).is_some())
        };
        let mut adapters: Vec<_> =
            loaded.map(|plugin| (plugin.clone(), on_path(&plugin))).collect();
        adapters.sort_by_key(|(plugin, _)| yields_on_path(plugin));
        adapters
    }

    fn only_agent_on_path(&self, plugins: &Plugins) -> Result<String> {
        let adapters = self.adapters(plugins);
        let found = adapters.iter().filter(|(_, on_path)| *on_path);
        let mut found: Vec<&Plugin> = found.map(|(plugin, _)| &**plugin).collect();
        if !found.iter().all(|plugin| yields_on_path(plugin)) {
            found.retain(|plugin| !yields_on_path(plugin));
        }
        let found: Vec<&str> = found.iter().map(|plugin| plugin.manifest().name.as_str()).collect();
        let choose = "choose one with --agent NAME, or for good with `ralph init --agent NAME`";
        match found[..] {
            [only] => Ok(only.to_owned()),
            [] => {
                let error = Error::new("no agent is configured, and no supported one is on PATH");
                let agents =
                    adapters.iter().filter_map(|(plugin, _)| plugin.manifest().agent.as_ref());
                let error = agents.fold(error, |error, agent| {
                    error.hint(format!("to install {}: {}", agent.program, agent.install_hint))
                });
                Err(error
                    .hint(format!("for any other agent, {choose}"))
                    .with_kind(ErrorKind::AgentUnusable))
            }
            _ => {
                let message = format!("several agents are on PATH: {}", found.join(", "));
                Err(Error::new(message).hint(choose))
            }
        }
    }
}

/// An adapter that is new in a release must not make the choice ambiguous where it was clear.
fn yields_on_path(plugin: &Plugin) -> bool {
    plugin.manifest().extras.iter().any(|(name, _)| name == "yields-on-path")
}

/// Settings that come from no file, in the form that the plugin declares.
pub fn plugin_settings(plugin: &Plugin, typed: Map<String, Value>) -> Result<Map<String, Value>> {
    checked_settings(plugin, typed, "", &[]).map_err(|fault| fault.error)
}

/// `None` leaves the choice to the agent.
pub fn chosen_model(typed: &str) -> Option<String> {
    let model = typed.trim();
    (!model.is_empty() && !model.eq_ignore_ascii_case("default")).then(|| model.to_owned())
}

/// Checks settings against a plugin's manifest. `beside` are ralph's own keys in the same table.
pub(super) fn checked_settings(
    plugin: &Plugin,
    typed: Table,
    path: &str,
    beside: &[&str],
) -> Result<Table, Fault> {
    let mut properties: Table = beside.iter().map(|&key| (key.to_owned(), json!({}))).collect();
    for setting in declared(plugin.manifest()) {
        let kind = match setting.kind {
            _ if !setting.choices.is_empty() => {
                json!({ "type": "string", "enum": setting.choices })
            }
            ValueKind::Text | ValueKind::Program | ValueKind::Command => {
                json!({ "type": "string" })
            }
            ValueKind::Integer => json!({ "type": "integer" }),
            ValueKind::Number => json!({ "type": "number" }),
            ValueKind::Boolean => json!({ "type": "boolean" }),
            ValueKind::TextList => json!({ "type": "array", "items": { "type": "string" } }),
            ValueKind::Table => json!({ "type": "object" }),
        };
        properties.insert(setting.name.into(), kind);
    }
    let closed = json!({ "properties": properties, "additionalProperties": false });
    let settings = conform::table(typed, &closed, path)?;
    let checked = plugin.check_settings(&settings);
    checked.map_err(|(key, error)| Fault { setting: conform::below(path, &key), error })?;
    Ok(settings)
}
