//! Settings with the details that contract 1.1 added.

use serde_json::{Map, Value};

use crate::{Command, Manifest, Setting, SettingKind};

/// A setting with a default or choices, or of a kind that [`SettingKind`] lacks.
///
/// ```
/// use ralph_plugin_sdk::{DetailedSetting, Manifest, Setting, SettingKind};
///
/// let jobs = Setting::optional("jobs", SettingKind::Integer, "How many run at once");
/// Manifest::new("coverage", "1.0.0", "Wants new lines tested")
///     .detailed_setting(DetailedSetting::command("command", "Measures coverage").required())
///     .detailed_setting(DetailedSetting::number("min", "In percent").default_value(82.5))
///     .detailed_setting(DetailedSetting::choice("by", ["line", "branch"], "What counts"))
///     .detailed_setting(DetailedSetting::from(jobs).default_value(1));
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct DetailedSetting {
    setting: Setting,
    details: Map<String, Value>,
}

impl From<Setting> for DetailedSetting {
    fn from(setting: Setting) -> Self {
        Self { setting, details: Map::new() }
    }
}

impl DetailedSetting {
    /// A number that may have a fraction.
    pub fn number(name: &str, help: &str) -> Self {
        Self::text(name, help).with("kind", "number")
    }

    /// A table of any keys and values.
    pub fn table(name: &str, help: &str) -> Self {
        Self::text(name, help).with("kind", "table")
    }

    /// A shell command, which the plugin may start as [`Command::shell`].
    pub fn command(name: &str, help: &str) -> Self {
        Self::text(name, help).with("kind", "command")
    }

    /// One of some lower-case words.
    pub fn choice<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>, help: &str) -> Self {
        Self::text(name, help).with("choices", Value::from_iter(choices))
    }

    /// The user must set it.
    pub fn required(mut self) -> Self {
        self.setting.required = true;
        self
    }

    /// What the plugin gets if the user sets nothing. Not for a program or a command.
    pub fn default_value(self, value: impl Into<Value>) -> Self {
        self.with("default", value)
    }

    fn text(name: &str, help: &str) -> Self {
        Setting::optional(name, SettingKind::Text, help).into()
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.details.insert(key.into(), value.into());
        self
    }
}

impl Manifest {
    /// Declares a key that the user may set, with its details.
    pub fn detailed_setting(mut self, detailed: DetailedSetting) -> Self {
        let DetailedSetting { setting, details } = detailed;
        self.extras.push((format!("setting:{}", setting.name), Value::from(details).to_string()));
        self.setting(setting)
    }
}

impl Command {
    /// Has `sh -c` run the text of a [command setting](DetailedSetting::command).
    pub fn shell(script: impl Into<String>) -> Self {
        Self::new("sh").arg("-c").arg(script)
    }
}
