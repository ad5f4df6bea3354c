//! One turn of an agent: its adapter says what to run, and reads what that prints.
//!
//! However much an agent prints, memory and disk stay bounded, and no secret of the environment
//! gets past this module.

mod command;
mod lines;
mod logs;
mod reader;
mod relay;
mod reset;
mod scratch;
mod turn;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

pub use command::{exit_status, spec_for};

use crate::plugin::Plugin;
use crate::plugin::contract::{Access, Outcome, Session, Usage};
use crate::process::Ending;
use crate::sandbox::{Area, Sandbox};

/// An adapter, and what the user chose for it.
#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub plugin: Arc<Plugin>,
    pub model: Option<String>,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub settings: Map<String, Value>,
}

impl Agent {
    pub fn login_hint(&self) -> Option<String> {
        self.plugin.manifest().agent.as_ref().map(|agent| agent.login_hint.clone())
    }
}

/// What an agent is asked to do, and its limits.
pub struct Turn<'a> {
    pub prompt: &'a str,
    pub directory: &'a Path,
    /// Ignored if the adapter cannot resume.
    pub resume: Option<Session>,
    /// An adapter without the `read-only` feature is asked for full access, so whoever wants the
    /// workspace left alone must also check it afterwards.
    pub access: Access,
    /// `None` removes the variable.
    pub env: Vec<(String, Option<OsString>)>,
    pub timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    /// A folder to make, for the prompt, the command and its output.
    pub logs: Option<PathBuf>,
    /// See `Spec::on_orphan`.
    pub on_orphan: Vec<OsString>,
    pub sandbox: Option<Confinement<'a>>,
}

pub struct Confinement<'a> {
    pub sandbox: &'a Sandbox,
    pub area: Area,
    pub is_worker: bool,
}

impl<'a> Turn<'a> {
    /// A new conversation, with no limits and no logs.
    pub fn new(prompt: &'a str, directory: &'a Path, access: Access) -> Self {
        Self {
            prompt,
            directory,
            resume: None,
            access,
            env: Vec::new(),
            timeout: None,
            idle_timeout: None,
            logs: None,
            on_orphan: Vec::new(),
            sandbox: None,
        }
    }
}

/// A turn that is over, with none of its processes left.
#[derive(Debug)]
pub struct Ended {
    pub outcome: Outcome,
    /// For `Finished` the final message, and otherwise the cause.
    pub message: String,
    /// How to fix the cause, where the host knows.
    pub hints: Vec<String>,
    pub ending: Ending,
    pub session: Option<String>,
    pub memo: Option<String>,
    pub usage: Option<Usage>,
    /// Text and tool results seen, for estimating how full the context is.
    pub output_bytes: u64,
}
