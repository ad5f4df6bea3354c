//! What a coordinator and a worker say to each other.
//!
//! The worker first prints a greeting, whose form never changes. Then each line is one JSON `Frame`,
//! or is empty to show that its sender is alive.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::attempt::{Request, Response};
use crate::config::SharedConfig;
use crate::core::{Report, Ticket, WorkPolicy};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::git::Layout;
use crate::paths::{Bytes, Files, files_as_base64};
use crate::record::CommitId;

const GREETING_PREFIX: &str = "ralph-worker ";
const MAX_SENT_BYTES: u64 = 64 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Greeting {
    pub protocol: u32,
    pub version: String,
}

impl Greeting {
    pub fn own() -> Self {
        Self { protocol: 1, version: env!("CARGO_PKG_VERSION").into() }
    }

    /// It begins with a line break, since a login banner may end without one.
    pub fn text(&self) -> String {
        format!("\n{GREETING_PREFIX}{}\n", serde_json::json!(self))
    }

    pub fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line.strip_prefix(GREETING_PREFIX.as_bytes())?).ok()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frame<T> {
    /// A part of the git pack that holds what the next message names, and the receiver lacks.
    Pack(Bytes),
    Message(T),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToWorker {
    /// Answered by `Ready` or `Refused`.
    Start(Box<Start>),
    /// Answered by `Finished`. There is one at a time.
    Work(Box<Assignment>),
    /// The answer to `Report::WantsReview`.
    Ticket(Option<Box<Ticket>>),
    Cancel,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "none is ever stored")]
pub enum FromWorker {
    Ready,
    Refused(Error),
    Report(Report),
    Logs { turn: u32, files: Vec<SentFile> },
    Finished(Box<Finished>),
}

/// All that a worker needs in order to become the executor that the coordinator would have been.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    /// From 1. No other worker of the run has it.
    pub job: usize,
    pub run: u32,
    /// The worker stops when it has heard nothing for this long.
    pub timeout: Duration,
    pub layout: Layout,
    /// The top of the user's checkout, to which the variables of a worker on their machine may lead.
    pub origin: Option<String>,
    /// The folders there that a sandbox must hide.
    #[serde(default)]
    pub private: Vec<String>,
    pub tip: CommitId,
    pub config: SharedConfig,
    pub policy: WorkPolicy,
    /// Every agent that may work on a story.
    pub agents: Vec<String>,
    /// What `copy` under `[workspace]` names, and an empty file in each folder of dependencies.
    pub copied: Vec<SentFile>,
    /// Those among them that are there because the plan refers to them.
    #[serde(default)]
    pub references: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub request: Request,
    /// See `Checkout::exclusions`.
    #[serde(with = "files_as_base64")]
    pub exclusions: Files,
    pub hidden_tests: Vec<SentFile>,
    /// The saved refs that the prompt tells the agent to look at.
    pub saved: BTreeMap<String, CommitId>,
}

#[derive(Serialize, Deserialize)]
pub struct Finished {
    pub response: Response,
    /// The refs under which the request saved something, and what they point to.
    pub saved: BTreeMap<String, CommitId>,
    /// After the opening checks, which find out what the checks write.
    #[serde(with = "files_as_base64")]
    pub exclusions: Files,
}

/// A file that git does not carry.
#[derive(Clone, Serialize, Deserialize)]
pub struct SentFile {
    pub path: PathBuf,
    pub contents: Bytes,
    pub is_executable: bool,
}

/// The files at or below each of `paths`, which start from `folder`. Links are followed.
pub fn read_files(folder: &Path, mut paths: Vec<PathBuf>) -> Result<Vec<SentFile>> {
    let mut files = Vec::new();
    let mut bytes = 0;
    while let Some(path) = paths.pop() {
        let whole = folder.join(&path);
        let unreadable = || format!("cannot read {}", whole.display());
        let Ok(found) = whole.metadata() else { continue };
        bytes += found.len().max(1024);
        if bytes > MAX_SENT_BYTES {
            return Err(Error::new(format!(
                "with {}, the files to send to a worker come to over {} MiB",
                whole.display(),
                MAX_SENT_BYTES >> 20
            ))
            .hint("put large files in the worker's image, or make them with `setup`"));
        }
        if found.is_dir() {
            for entry in fs::read_dir(&whole).context(unreadable)? {
                paths.push(path.join(entry.context(unreadable)?.file_name()));
            }
        } else if found.is_file() {
            let contents = Bytes(fs::read(&whole).context(unreadable)?);
            let is_executable = found.permissions().mode() & 0o100 != 0;
            files.push(SentFile { path, contents, is_executable });
        }
    }
    Ok(files)
}

pub fn write_files(folder: &Path, sent: &[SentFile]) -> Result<()> {
    for SentFile { path, contents, is_executable } in sent {
        if !is_below(path) {
            return Err(Error::new(format!("{} is no path within a folder", path.display())));
        }
        let path = folder.join(path);
        files::create_private_folder(path.parent().unwrap_or(folder))?;
        let mode = fs::Permissions::from_mode(if *is_executable { 0o700 } else { 0o600 });
        let written = fs::write(&path, &contents.0).and_then(|()| fs::set_permissions(&path, mode));
        written.context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Whether `path`, joined to a folder, names something in that folder.
pub fn is_below(path: &Path) -> bool {
    let mut parts = path.components().peekable();
    parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(_)))
}
