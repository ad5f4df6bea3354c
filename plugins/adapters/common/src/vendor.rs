//! The manifest and the settings that every vendor's adapter starts from.

use ralph_plugin_sdk::{AgentInfo, Command, Manifest, Setting, SettingKind, feature};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// An adapter named after its agent's program, which can resume and review.
pub fn manifest(description: &str, agent: AgentInfo) -> Manifest {
    let help = format!("The program to start in place of `{}`", agent.program);
    Manifest::new(&agent.program, env!("CARGO_PKG_VERSION"), description)
        .feature(feature::RESUME)
        .feature(feature::READ_ONLY)
        .command([&agent.program])
        .setting(Setting::optional("binary", SettingKind::Program, &help))
        .agent(agent)
}

/// As [`manifest`], for an adapter that is newer than ralph 1.0. Its agent is not chosen from PATH
/// if another is there, so whoever never had to name their agent still need not.
pub fn yielding_manifest(description: &str, agent: AgentInfo) -> Manifest {
    let mut manifest = manifest(description, agent);
    manifest.extras.push(("yields-on-path".into(), String::new()));
    manifest
}

#[derive(Deserialize)]
pub struct Settings {
    binary: Option<String>,
}

impl Settings {
    /// A command for the user's `binary`, or else for `program`.
    pub fn command(self, program: &str) -> Command {
        Command::new(self.binary.unwrap_or_else(|| program.into()))
    }
}

/// All that sets a program apart from others that take the same flags and print the same output.
pub trait Program: 'static {
    type Settings: DeserializeOwned;

    fn manifest() -> Manifest;

    /// The command that starts it, as yet without arguments.
    fn command(settings: Self::Settings) -> Command;
}
