//! The verifiers that judge a claim, in the order in which they run.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::agents::chosen_model;
use super::format::VerifyEntry;
use super::{Config, conform, filled};
use crate::agent::Agent;
use crate::error::{Error, Result};
use crate::input;
use crate::plugin::{Kind, Plugin, Plugins};
use crate::record::GUARD;

const COMMAND: &str = "command";
/// The name of the built-in reviewer, and of the feature that any reviewer has.
const ORACLE: &str = "oracle";

#[derive(Clone)]
pub struct Verifier {
    pub plugin: Arc<Plugin>,
    pub settings: Map<String, Value>,
    /// What the `command` plugin runs.
    pub command: Option<String>,
    /// Who answers, if the plugin has the feature `oracle`.
    pub oracle: Option<Agent>,
    /// It must never run beside another story's checks.
    pub is_exclusive: bool,
}

impl Verifier {
    pub fn for_command(plugins: &Plugins, command: &str) -> Result<Self> {
        let settings = Map::from_iter([("run".to_owned(), command.into())]);
        Self::new(plugins.load(COMMAND, Kind::Verifier)?, settings, None)
    }

    pub(super) fn new(
        plugin: Arc<Plugin>,
        settings: Map<String, Value>,
        oracle: Option<Agent>,
    ) -> Result<Self> {
        let run = settings.get("run").filter(|_| plugin.manifest().name == COMMAND);
        let command = run.and_then(Value::as_str).map(str::to_owned);
        if command.as_ref().is_some_and(|command| command.trim().is_empty()) {
            let error = Error::new("a check's command is empty, so it could never fail");
            return Err(error.hint("give a shell command, such as \"make test\""));
        }
        Ok(Self { plugin, settings, command, oracle, is_exclusive: false })
    }

    pub fn name(&self) -> &str {
        &self.plugin.manifest().name
    }

    pub fn label(&self) -> &str {
        self.command.as_deref().unwrap_or(self.name())
    }

    /// The cheap and certain come first, since the first rejection ends the round.
    fn rank(&self) -> u8 {
        match self.name() {
            COMMAND => 0,
            GUARD => 2,
            _ if self.oracle.is_some() => 4,
            _ if self.plugin.has("trial") => 3,
            _ => 1,
        }
    }
}

impl Config {
    /// Commands, other plugins in file order, the guard, the proofs, and last those that ask an Oracle.
    /// `--check` replaces the configured commands. Detected checks are the engine's to add.
    pub fn verifiers(&self, plugins: &Plugins) -> Result<Vec<Verifier>> {
        let mut verifiers = Vec::new();
        for (index, entry) in self.file.verify.iter().enumerate() {
            verifiers.push(self.verifier(plugins, entry.clone(), &format!("verify[{index}]"))?);
        }
        if !self.flags.checks.is_empty() {
            verifiers.retain(|verifier| verifier.command.is_none());
        }
        for command in &self.flags.checks {
            verifiers.push(Verifier::for_command(plugins, command)?);
        }
        let guard = &self.file.guard;
        let listed = verifiers.iter().any(|verifier| verifier.name() == GUARD);
        if guard.enabled != Some(false) && !(listed && guard.settings.is_empty()) {
            let plugin = plugins.load(GUARD, Kind::Verifier)?;
            let settings = super::agents::checked_settings(
                &plugin,
                guard.settings.clone(),
                GUARD,
                &["enabled"],
            );
            let settings = settings.map_err(|fault| self.places.locate(fault))?;
            verifiers.push(Verifier::new(plugin, settings, None)?);
        }
        if self.flags.oracle && verifiers.iter().all(|verifier| verifier.oracle.is_none()) {
            let entry = VerifyEntry { plugin: Some(ORACLE.into()), ..VerifyEntry::default() };
            verifiers.push(self.verifier(plugins, entry, "")?);
        }
        verifiers.extend(self.proof_verifier(plugins, &verifiers)?);
        verifiers.sort_by_key(Verifier::rank);
        Ok(verifiers)
    }

    /// The commands under `[[verify]]`, told without loading a plugin.
    pub fn configured_checks(&self) -> Vec<&str> {
        let commands = self.file.verify.iter().filter(|entry| plugin_name(entry) == COMMAND);
        commands.filter_map(|entry| input::field(&entry.settings, &["run"])?.as_str()).collect()
    }

    /// Whether `[[verify]]` lists the built-in Oracle.
    pub fn has_oracle(&self) -> bool {
        self.file.verify.iter().any(|entry| plugin_name(entry) == ORACLE)
    }

    fn verifier(&self, plugins: &Plugins, mut entry: VerifyEntry, table: &str) -> Result<Verifier> {
        let blame = |key: &str, error| self.places.blame(&conform::below(table, key), error);
        let name = plugin_name(&entry);
        let plugin = plugins.load(&name, Kind::Verifier).map_err(|error| blame("plugin", error))?;
        let (oracle, beside): (_, &[&str]) = if plugin.has(ORACLE) {
            (Some(self.reviewer(plugins, &entry, table)?), &["plugin", "agent", "model"])
        } else {
            // To any other plugin these two are settings like the rest.
            for (key, text) in [("agent", entry.agent), ("model", entry.model)] {
                entry.settings.extend(text.map(|text| (key.to_owned(), text.into())));
            }
            (None, &["plugin"])
        };
        let settings = super::agents::checked_settings(&plugin, entry.settings, table, beside);
        let settings = settings.map_err(|fault| self.places.locate(fault))?;
        let verifier =
            Verifier::new(plugin, settings, oracle).map_err(|error| blame("run", error))?;
        Ok(Verifier { is_exclusive: entry.exclusive, ..verifier })
    }

    fn reviewer(&self, plugins: &Plugins, entry: &VerifyEntry, table: &str) -> Result<Agent> {
        let mut reviewer = match filled(&entry.agent) {
            Some(name) => self.agent(plugins, &name, &conform::below(table, "agent"))?,
            None => self.worker(plugins)?,
        };
        if let Some(model) = &entry.model {
            reviewer.model = chosen_model(model);
        }
        Ok(reviewer)
    }
}

fn plugin_name(entry: &VerifyEntry) -> String {
    filled(&entry.plugin).map_or(COMMAND.into(), |name| name.to_lowercase())
}
