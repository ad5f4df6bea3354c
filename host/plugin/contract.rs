//! The types of `wit/plugin.wit`, flat and under their own names.

use std::fmt;

use serde::{Deserialize, Serialize};

mod generated {
    // Only the types are used, so one world that holds both kinds of plugin serves.
    wasmtime::component::bindgen!({
        path: "wit",
        inline: "
            package ralph:host;
            world both {
                include ralph:plugin/adapter-plugin@1.0.0;
                include ralph:plugin/verifier-plugin@1.0.0;
            }",
        world: "ralph:host/both",
        additional_derives: [PartialEq, serde::Serialize, serde::Deserialize],
    });
}

pub use generated::exports::ralph::plugin::adapter::{
    Access, Channel, Conclusion, Event, Exit, Outcome, Request, Session, Usage,
};
pub use generated::exports::ralph::plugin::verifier::{
    CheckResult, Claim, Finding, Report, Verdict,
};
pub use generated::ralph::plugin::log::Level;
pub use generated::ralph::plugin::oracle::{Answer, Question};
pub use generated::ralph::plugin::process::Output;
pub use generated::ralph::plugin::types::{
    AgentInfo, Command, ExitStatus, HostError, Manifest, ScratchFile, Setting, SettingKind,
};
pub use generated::ralph::plugin::workspace::{Change, ChangeKind, Revision};

/// The newest contract that this host implements.
pub const VERSION: semver::Version = semver::Version::new(1, 0, 0);

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Adapter,
    Verifier,
}

impl Command {
    /// The scratch file that is to be read while the command runs.
    pub fn followed(&self) -> Option<&str> {
        self.extras.iter().find(|(name, _)| name == "follow").map(|(_, file)| file.as_str())
    }
}

impl Kind {
    pub(super) fn with_article(self) -> &'static str {
        match self {
            Self::Adapter => "an adapter",
            Self::Verifier => "a verifier",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Adapter => "adapter",
            Self::Verifier => "verifier",
        })
    }
}
