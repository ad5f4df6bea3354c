//! What a plugin may do, in the words that its user approves.

use std::fmt;

use super::contract::{Kind, Manifest};
use super::settings::{self, ValueKind};
use crate::sandbox;
use crate::text::{one_line, printable, shell_word};

#[derive(Clone, PartialEq)]
pub enum Permission {
    Unsandboxed,
    DriveAgent,
    ReadProject,
    ReadPlans,
    UseIssues,
    UsePullRequests,
    /// Any command that begins with these words.
    Run(Vec<String>),
    /// The program that the user names in this setting.
    RunNamed(String),
    /// The shell command that the user writes in this setting.
    RunWritten(String),
    Set(String),
    AskOracle,
    Trial,
    /// One of the sandbox's extras: what it allows, and its words.
    Sandbox(&'static str, Vec<String>),
}

impl Permission {
    pub fn of(kind: Kind, native: bool, manifest: &Manifest) -> Vec<Self> {
        let mut all = Vec::from_iter(native.then_some(Self::Unsandboxed));
        all.push(kind.facts().permission);
        all.extend(manifest.commands.iter().cloned().map(Self::Run));
        all.extend(settings::declared(manifest).filter_map(|setting| match setting.kind {
            ValueKind::Program => Some(Self::RunNamed(setting.name.into())),
            ValueKind::Command => Some(Self::RunWritten(setting.name.into())),
            _ => None,
        }));
        all.extend(manifest.env.iter().cloned().map(Self::Set));
        for (feature, permission) in [("oracle", Self::AskOracle), ("trial", Self::Trial)] {
            let is_listed = manifest.features.iter().any(|listed| listed == feature);
            if is_listed && kind.facts().features.contains(&feature) {
                all.push(permission);
            }
        }
        for (name, meaning) in sandbox::EXTRAS.into_iter().filter(|_| kind == Kind::Adapter) {
            let words: Vec<String> = manifest.extra_words(name).map(Into::into).collect();
            all.extend((!words.is_empty()).then_some(Self::Sandbox(meaning, words)));
        }
        all
    }

    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Run(leading), Self::Run(words)) => words.starts_with(leading),
            _ => self == other,
        }
    }
}

/// Completes "it may".
impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match self {
            Self::Unsandboxed => "do anything that you can: it is native code, unsandboxed".into(),
            Self::DriveAgent => {
                "choose the command line of an agent that acts as you, with approvals off".into()
            }
            Self::ReadProject => "read the project, except ignored files and .git".into(),
            Self::ReadPlans => {
                "read the project, even ignored files, rewrite the files of a plan, \
                and give an agent its stories"
                    .into()
            }
            Self::UseIssues => "give an agent issues to plan, and comment on them as you".into(),
            Self::UsePullRequests => {
                "give an agent issues and reviews to work on, and post and open pull requests as you".into()
            }
            Self::Run(words) => {
                let words: Vec<String> = words.iter().map(|word| shell_word(word)).collect();
                format!("run `{}`, with any further arguments", one_line(&words.join(" "), 2000))
            }
            Self::RunNamed(setting) => format!("run the program that you name in `{setting}`"),
            Self::RunWritten(setting) => format!("run the command that you write in `{setting}`"),
            Self::Set(variable) => format!("change {variable} for what it runs"),
            Self::Sandbox(meaning, words) => format!("{meaning}: {}", printable(&words.join(", "))),
            Self::AskOracle => "ask the Oracle, which costs tokens".into(),
            Self::Trial => {
                "run your checks on files that it writes, and so run any code as you".into()
            }
        })
    }
}
