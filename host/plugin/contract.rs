//! The types of `wit/plugin.wit`, flat and under their own names.

mod generated {
    // Only the types are used, so one world that holds every kind of plugin serves.
    wasmtime::component::bindgen!({
        path: "wit",
        inline: "
            package ralph:host;
            world all {
                include ralph:plugin/adapter-plugin@1.1.0;
                include ralph:plugin/verifier-plugin@1.1.0;
                include ralph:plugin/plan-format-plugin@1.1.0;
                include ralph:plugin/forge-plugin@1.1.0;
            }",
        world: "ralph:host/all",
        additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
    });
}

pub use generated::exports::ralph::plugin::adapter::{
    Access, Channel, Conclusion, Event, Exit, Outcome, Request, Session, Usage,
};
pub use generated::exports::ralph::plugin::plan_format;
pub use generated::exports::ralph::plugin::verifier::{
    CheckResult, Claim, Finding, Report, Verdict,
};
pub use generated::ralph::plugin::log::Level;
pub use generated::ralph::plugin::oracle::{Answer, Question};
pub use generated::ralph::plugin::process::Output;
pub use generated::ralph::plugin::remote;
pub use generated::ralph::plugin::trial::Tree;
pub use generated::ralph::plugin::types::{
    AgentInfo, Command, ExitStatus, HostError, Manifest, ScratchFile, Setting, SettingKind,
};
pub use generated::ralph::plugin::workspace::{Change, ChangeKind, Revision};

pub use super::kind::Kind;

/// The newest contract that this host implements.
pub const VERSION: semver::Version = semver::Version::new(1, 1, 0);

impl Command {
    /// The scratch file that is to be read while the command runs.
    pub fn followed(&self) -> Option<&str> {
        self.extras.iter().find(|(name, _)| name == "follow").map(|(_, file)| file.as_str())
    }
}

impl Manifest {
    /// The words of one of its extras.
    pub fn extra_words(&self, name: &str) -> impl Iterator<Item = &str> {
        let extra = self.extras.iter().find(|(key, _)| key == name);
        extra.into_iter().flat_map(|(_, words)| words.split_whitespace())
    }
}
