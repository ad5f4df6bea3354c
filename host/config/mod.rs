//! `ralph.toml`, the user's own `config.toml` and the flags, resolved once into plain types.

mod agents;
mod conform;
mod detect;
mod document;
mod format;
mod project;
mod proof;
mod sandbox;
mod values;
mod verifiers;
mod workers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;

pub use self::agents::{chosen_model, plugin_settings};
pub use self::detect::{Install, detect_checks, detect_installs, environments, names_dependencies};
pub use self::document::without_fence;
use self::document::{Document, Places};
pub use self::format::{Workspace, schema};
pub use self::project::{base_branch, known_default_branch, project_root};
pub use self::values::{parse_cost, parse_duration, slug};
pub use self::verifiers::Verifier;
pub use self::workers::{Kubernetes, Launcher, SharedConfig, Worker};
use crate::error::{Context, Error, Result};
use crate::plugin::Pin;
pub use crate::record::{OnStuck, Overrides};

/// The name of the project's configuration, in the project root.
pub const FILE_NAME: &str = "ralph.toml";

#[derive(Clone)]
pub struct Config {
    pub root: PathBuf,
    /// Already a slug, so it is safe in a file name.
    pub name: Option<String>,
    /// The agents that take over a story that keeps failing.
    pub escalate: Vec<String>,
    /// The flag as it was typed, or the setting below `root`.
    pub prd: Option<PathBuf>,
    pub on_stuck: Option<OnStuck>,
    pub commit_subject: Option<String>,
    pub limits: Limits,
    pub finish: Finish,
    pub parallel: Parallel,
    pub workspace: Workspace,
    pub plugins: BTreeMap<String, Pin>,
    pub workers: Vec<Worker>,
    file: format::File,
    /// `file`, before it was given types.
    table: serde_json::Map<String, serde_json::Value>,
    places: Places,
    flags: Overrides,
}

/// `None` is no limit, or for iterations the command's own default.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub max_iterations: Option<u32>,
    pub max_cost: Option<f64>,
    pub max_time: Option<Duration>,
    pub max_tokens: Option<u64>,
    pub turn_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub check_timeout: Option<Duration>,
    pub pause: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finish {
    pub pull_request: bool,
    pub base: Option<String>,
    pub notify: Option<String>,
    pub forge: Option<String>,
    pub tracker: Option<String>,
    pub trust: Vec<String>,
    pub ask_on_issues: bool,
    pub settings: BTreeMap<String, serde_json::Map<String, serde_json::Value>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parallel {
    pub jobs: usize,
    /// `None` is as many as there are jobs.
    pub checks: Option<usize>,
    pub setup: Option<String>,
}

impl Config {
    /// Flags win over `ralph.toml`, which wins over the user's file. Neither file has to exist.
    pub fn load(root: &Path, flags: &Overrides) -> Result<Self> {
        let documents = Self::files(root).into_iter().map(|path| Document::read(&path));
        Self::resolve(root, documents.collect::<Result<_>>()?, flags)
    }

    /// What `load` would give if `ralph.toml` held `text`.
    pub fn preview(root: &Path, text: &str) -> Result<Self> {
        Self::from_text(root, text, &Overrides::default())
    }

    pub fn from_text(root: &Path, text: &str, flags: &Overrides) -> Result<Self> {
        let user = user_file().into_iter().map(|path| Document::read(&path));
        let documents = user.chain([Document::parse(text, FILE_NAME)]);
        Self::resolve(root, documents.collect::<Result<_>>()?, flags)
    }

    pub fn checks_from_flags(&self) -> &[String] {
        &self.flags.checks
    }

    /// The files that exist, the weakest first.
    pub fn files(root: &Path) -> Vec<PathBuf> {
        let project = Some(root.join(FILE_NAME)).filter(|path| path.symlink_metadata().is_ok());
        user_file().into_iter().chain(project).collect()
    }

    fn resolve(root: &Path, documents: Vec<Document>, flags: &Overrides) -> Result<Self> {
        Self::from_merged(root, Document::merge(documents), flags)
    }

    fn from_merged(root: &Path, merged: Document, flags: &Overrides) -> Result<Self> {
        let Document { table, places } = merged;
        let file: format::File = serde_json::from_value(table.clone().into())
            .context(|| "cannot read the configuration")?;
        if flags.jobs == Some(0) {
            return Err(Error::new("--jobs must be 1 or more").hint("leave it out for one job"));
        }
        let finish = Finish {
            pull_request: flags.pull_request.unwrap_or(file.finish.pull_request),
            base: filled(&file.finish.base),
            notify: filled(&file.finish.notify),
            forge: filled(&file.finish.forge),
            tracker: filled(&file.finish.tracker),
            trust: file.finish.trust.clone(),
            ask_on_issues: file.finish.ask_on_issues,
            settings: file.finish.settings.clone(),
        };
        let workers = workers::resolve(&file.workers, &places)?;
        let parallel = Parallel {
            jobs: match workers.iter().map(|worker| worker.jobs).sum() {
                0 => flags.jobs.or(file.parallel.jobs).unwrap_or(1),
                all => flags.jobs.map_or(all, |jobs| jobs.min(all)),
            },
            checks: file.parallel.checks,
            setup: filled(&file.parallel.setup),
        };
        Ok(Self {
            root: root.to_owned(),
            name: filled(&flags.name).or(filled(&file.name)).map(|name| slug(&name)),
            prd: flags.prd.clone().or(filled(&file.prd).map(|path| root.join(path))),
            escalate: file.escalate.clone(),
            on_stuck: flags.on_stuck.or(file.on_stuck),
            commit_subject: filled(&file.commit_subject),
            limits: Limits::resolve(&file.limits, flags),
            finish,
            parallel,
            workspace: file.workspace.clone(),
            plugins: file
                .plugins
                .iter()
                .map(|(name, pin)| (name.clone(), pin.below(root)))
                .collect(),
            workers,
            file,
            table,
            places,
            flags: flags.clone(),
        })
    }

    /// The branch that the work is meant for. Asks no server.
    pub fn base_branch(&self) -> String {
        self.finish.base.clone().unwrap_or_else(|| base_branch(&self.root))
    }
}

impl Limits {
    fn resolve(file: &format::Limits, flags: &Overrides) -> Self {
        let unless_off = |span: Duration| Some(span).filter(|span| !span.is_zero());
        Self {
            max_iterations: flags.max_iterations.or(file.max_iterations),
            max_cost: flags.max_cost.or(file.max_cost),
            max_time: unless_off(flags.max_time.unwrap_or(file.max_time.0)),
            max_tokens: flags.max_tokens.or(file.max_tokens),
            turn_timeout: unless_off(file.turn_timeout.0),
            idle_timeout: unless_off(file.idle_timeout.0),
            check_timeout: unless_off(file.check_timeout.0),
            pause: file.pause.0,
        }
    }
}

fn user_file() -> Option<PathBuf> {
    let folder = etcetera::choose_base_strategy().ok()?.config_dir();
    Some(folder.join("ralph/config.toml")).filter(|path| path.exists())
}

/// A setting that is left blank is not set.
fn filled(text: &Option<String>) -> Option<String> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

#[cfg(test)]
mod tests;
