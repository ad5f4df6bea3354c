//! `[[workers]]`, and the configuration as a worker gets it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::document::{Document, Places};
use super::format::TimeSpan;
use super::{Config, Overrides, filled};
use crate::error::{Error, Result};
use crate::plugin::Plugins;
use crate::secrets::{self, mask};
use crate::text::one_line;

const MAX_JOBS: usize = 256;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Several heartbeats.
const MIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Somewhere to run agents and checks. Give either `command` or `kubernetes`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkerEntry {
    /// A shell command that starts `ralph worker`, such as "ssh build-1 ralph worker".
    command: Option<String>,
    /// Start each worker as a Job, through kubectl.
    kubernetes: Option<Kubernetes>,
    /// How many workers to start this way. The default is 1.
    #[schemars(range(min = 1, max = MAX_JOBS))]
    jobs: Option<usize>,
    /// A worker stops when it has heard nothing from ralph for this long. The default is "10s".
    timeout: Option<TimeSpan>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Kubernetes {
    /// An image with ralph, git, the agent and what the checks need.
    pub image: Option<String>,
    /// The default is kubectl's.
    pub context: Option<String>,
    /// The default is the context's.
    pub namespace: Option<String>,
    /// A Secret whose keys become the worker's environment variables.
    pub secret: Option<String>,
    /// The request and the limit of each worker, such as "2".
    pub cpu: Option<String>,
    /// The request and the limit of each worker, such as "4Gi".
    pub memory: Option<String>,
}

#[derive(Clone)]
pub struct Worker {
    pub launcher: Launcher,
    pub jobs: usize,
    pub timeout: Duration,
}

#[derive(Clone)]
pub enum Launcher {
    Command(String),
    Kubernetes(Kubernetes),
}

impl Worker {
    pub fn label(&self) -> String {
        let label = match &self.launcher {
            Launcher::Command(command) => command,
            Launcher::Kubernetes(settings) => settings.image.as_deref().unwrap_or_default(),
        };
        // What tells one from another, a host or an image, comes after the options.
        let label = one_line(&mask(label), 1000);
        let words: Vec<&str> = label.split(' ').collect();
        match words[..] {
            [program, _, _, .., place, ralph, worker] => {
                format!("{program} … {place} {ralph} {worker}")
            }
            _ => label,
        }
    }
}

pub(super) fn resolve(entries: &[WorkerEntry], places: &Places) -> Result<Vec<Worker>> {
    let resolve_one = |(index, entry): (usize, &WorkerEntry)| {
        entry.resolve().map_err(|error| places.blame(&format!("workers[{index}]"), error))
    };
    entries.iter().enumerate().map(resolve_one).collect()
}

impl WorkerEntry {
    fn resolve(&self) -> Result<Worker> {
        let launcher = match (filled(&self.command), &self.kubernetes) {
            (Some(command), None) => Launcher::Command(command),
            (None, Some(typed)) if filled(&typed.image).is_none() => {
                return Err(Error::new("`kubernetes` names no image")
                    .hint("write kubernetes = { image = \"example/worker:1\" }"));
            }
            (None, Some(typed)) => Launcher::Kubernetes(Kubernetes {
                image: filled(&typed.image),
                context: filled(&typed.context),
                namespace: filled(&typed.namespace),
                secret: filled(&typed.secret),
                cpu: filled(&typed.cpu),
                memory: filled(&typed.memory),
            }),
            _ => {
                return Err(Error::new("a worker needs either `command` or `kubernetes`")
                    .hint("give one of them, such as command = \"ssh build-1 ralph worker\""));
            }
        };
        let timeout = self.timeout.map_or(DEFAULT_TIMEOUT, |span| span.0);
        if timeout < MIN_TIMEOUT {
            return Err(Error::new("a worker's `timeout` must be 2s or more").hint(
                "it cannot be turned off, or a worker that is cut off would go on spending",
            ));
        }
        Ok(Worker { launcher, jobs: self.jobs.unwrap_or(1), timeout })
    }
}

/// The files, merged, and the flags. A worker reads no configuration of its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct SharedConfig {
    table: Map<String, Value>,
    places: Places,
    flags: Overrides,
}

impl Config {
    /// Without what only the coordinator uses, and without keys. The `used` plugins are pinned to
    /// the very builds that this machine has.
    pub fn share<'a>(
        &self,
        plugins: &Plugins,
        agent: &str,
        used: impl IntoIterator<Item = &'a str>,
    ) -> Result<SharedConfig> {
        let mut table = self.table.clone();
        table.retain(|key, _| !["finish", "workers"].contains(&key.as_str()));
        let agents = table.get_mut("agents").and_then(Value::as_object_mut).into_iter().flatten();
        for env in agents.filter_map(|(_, entry)| entry.get_mut("env")?.as_object_mut()) {
            env.retain(|name, value| !secrets::is_secret(name, value.as_str().unwrap_or_default()));
        }
        let pin = |name| Ok((name, json!({ "sha256": plugins.listed(name)?.sha256 })));
        let pins: BTreeMap<&str, Value> = used.into_iter().map(pin).collect::<Result<_>>()?;
        table.insert("plugins".into(), json!(pins));
        // If PATH chose it, a worker's PATH might choose another.
        if self.chosen_agent().is_none() {
            table.insert("agent".into(), agent.into());
        }
        Ok(SharedConfig { table, places: self.places.clone(), flags: self.flags.clone() })
    }

    pub fn from_shared(root: &Path, shared: SharedConfig, hidden_tests: &Path) -> Result<Self> {
        let SharedConfig { table, places, flags } = shared;
        let mut config = Self::from_merged(root, Document { table, places }, &flags)?;
        if filled(&config.file.proof.hidden).is_some() {
            config.file.proof.hidden = Some(hidden_tests.to_string_lossy().into_owned());
        }
        Ok(config)
    }
}
