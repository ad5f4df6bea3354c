//! The checks that every plugin should pass. They start no agent and no command.

mod adapter;
mod logged;
mod plan_format;
mod recording;
mod remote;
mod turn;
mod verifier;

use std::path::Path;

use serde_json::{Map, Value, json};

pub use self::logged::LoggedTurn;
pub use self::recording::Recording;
use super::contract::Kind;
use super::loaded::Plugin;
use super::log::Log;
use super::settings::{self, Setting, ValueKind};
use crate::error::{Error, Result};

/// Why a check did not simply pass.
pub enum Remark {
    Skipped(String),
    /// Allowed by the contract, but likely to surprise a user.
    Warning(String),
    Fault(String),
}

impl From<Error> for Remark {
    fn from(error: Error) -> Self {
        Self::Fault(error.message)
    }
}

pub type Checked = Result<(), Remark>;

type Check = (&'static str, fn(&Subject) -> Checked);

const CHECKS: &[Check] = &[
    ("describes itself the same way each time", stable_manifest),
    ("has settings that a user can set", usable_settings),
    ("lists only features that ralph knows", known_features),
];

/// A plugin, and the settings that it is tried with.
pub struct Subject<'a> {
    plugin: &'a Plugin,
    settings: Map<String, Value>,
    /// The required settings that nobody gave a value for.
    made_up: Vec<String>,
}

impl<'a> Subject<'a> {
    /// A required setting that is not `given` comes from a recording, or else is made up.
    pub fn new(
        plugin: &'a Plugin,
        given: Map<String, Value>,
        recordings: &[Recording],
    ) -> Result<Self> {
        let mut settings = settings::with_defaults(plugin.manifest(), given);
        let mut made_up = Vec::new();
        for setting in settings::declared(plugin.manifest()).filter(|setting| setting.required) {
            settings.entry(setting.name).or_insert_with(|| {
                let recorded = recordings.iter().find_map(|case| case.setting(setting.name));
                recorded.cloned().unwrap_or_else(|| {
                    made_up.push(setting.name.into());
                    sample(&setting)
                })
            });
        }
        plugin.check_settings(&settings).map_err(|(_, error)| error)?;
        Ok(Self { plugin, settings, made_up })
    }

    /// Tells `report` each check's name and result as soon as it is known.
    pub fn check(&self, recordings: &[Recording], mut report: impl FnMut(&str, Checked)) {
        let of_kind = match self.plugin.kind() {
            Kind::Adapter => adapter::CHECKS,
            Kind::Verifier => verifier::CHECKS,
            Kind::PlanFormat => plan_format::CHECKS,
            Kind::Tracker | Kind::Forge => remote::CHECKS,
        };
        for (name, check) in CHECKS.iter().chain(of_kind) {
            report(name, check(self));
        }
        for recording in recordings {
            report(&format!("replays {}", recording.name), recording.replay(self));
        }
    }

    /// The same for each plan that a plan format finds in the project at `samples`.
    pub fn check_samples(&self, samples: &Path, mut report: impl FnMut(&str, Checked)) {
        match plan_format::samples(self.plugin, samples) {
            Ok(paths) => paths.iter().for_each(|path| {
                let checked = plan_format::reads_and_marks(self.plugin, samples, path);
                report(&format!("reads and marks {path}"), checked);
            }),
            Err(remark) => report("finds its samples", Err(remark)),
        }
    }

    /// What to make of a plugin's own error where an answer was due.
    fn refused(&self, why: &str) -> Remark {
        match self.made_up.first() {
            None => Remark::Fault(format!("it answered with an error: {why}")),
            Some(key) => Remark::Skipped(format!("pass --set {key}=VALUE, since it says: {why}")),
        }
    }

    fn needs(&self, feature: &str) -> Checked {
        let lacks = || Remark::Skipped(format!("it does not list the feature `{feature}`"));
        self.plugin.has(feature).then_some(()).ok_or_else(lacks)
    }
}

fn sample(setting: &Setting) -> Value {
    match setting.kind {
        ValueKind::Text | ValueKind::Program | ValueKind::Command => {
            json!(setting.choices.first().map_or("sample", String::as_str))
        }
        ValueKind::Integer | ValueKind::Number => json!(1),
        ValueKind::Boolean => json!(true),
        ValueKind::TextList => json!(["sample"]),
        ValueKind::Table => json!({}),
    }
}

fn require(holds: bool, fault: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(Remark::Fault(fault.into())) }
}

fn expect(holds: bool, warning: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(Remark::Warning(warning.into())) }
}

fn stable_manifest(Subject { plugin, .. }: &Subject) -> Checked {
    let again = plugin.instance(Log::default())?.describe()?;
    require(again == *plugin.manifest(), "a second instance gave another manifest")?;
    expect(!again.description.trim().is_empty(), "its description is empty")
}

fn usable_settings(Subject { plugin, .. }: &Subject) -> Checked {
    let mut taken = plugin.kind().facts().reserved_keys.to_vec();
    if plugin.has("oracle") {
        taken.extend(["agent", "model"]);
    }
    let settings = &plugin.manifest().settings;
    settings.iter().map(|setting| setting.name.as_str()).try_for_each(|name| {
        require(!taken.contains(&name), format!("ralph keeps the key `{name}` for itself"))
    })?;
    settings.iter().try_for_each(|setting| {
        expect(!setting.help.trim().is_empty(), format!("`{}` has no help", setting.name))
    })
}

fn known_features(Subject { plugin, .. }: &Subject) -> Checked {
    let known = plugin.kind().facts().features;
    plugin.manifest().features.iter().try_for_each(|feature| {
        let warning = format!("`{feature}` is none of {}, so it is ignored", known.join(", "));
        expect(known.contains(&feature.as_str()), warning)
    })
}
