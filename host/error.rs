//! The one error type, and the exit codes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a command ends. The numbers are part of the command line's contract.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// A limit was reached with work left, or a check found a fault.
    Incomplete = 1,
    /// Bad usage, configuration or input.
    Usage = 2,
    NeedsPerson = 3,
    AgentUnusable = 4,
    Interrupted = 130,
    Terminated = 143,
}

impl Exit {
    /// The other way from `as u8`, for a code that a journal holds.
    pub fn from_code(code: u8) -> Self {
        use Exit::{AgentUnusable, Done, Incomplete, Interrupted, NeedsPerson, Terminated, Usage};
        let all = [Done, Incomplete, Usage, AgentUnusable, Interrupted, Terminated];
        all.into_iter().find(|exit| *exit as u8 == code).unwrap_or(NeedsPerson)
    }
}

/// Code tells errors apart by their kind, and never by their message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// Bad usage, configuration or input.
    Usage,
    /// A plan whose list of stories is empty.
    EmptyPlan,
    /// The system or a library failed.
    System,
    Git,
    /// The other end of a worker's connection has closed it, between two messages.
    Closed,
    /// The same in the middle of a message.
    CutShort,
    /// A build or a check failed.
    Failed,
    /// A verifier could not reach a verdict.
    NoVerdict,
    NeedsPerson,
    AgentUnusable,
    Interrupted,
    Terminated,
}

/// What went wrong and how to fix it, in words for the user.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hints: Vec<String>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, message: message.into(), hints: Vec::new() }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// The exit code of a command that ends with this error.
    pub fn exit(&self) -> Exit {
        match self.kind {
            ErrorKind::Usage
            | ErrorKind::EmptyPlan
            | ErrorKind::System
            | ErrorKind::Git
            | ErrorKind::Closed
            | ErrorKind::CutShort => Exit::Usage,
            ErrorKind::Failed | ErrorKind::NoVerdict => Exit::Incomplete,
            ErrorKind::NeedsPerson => Exit::NeedsPerson,
            ErrorKind::AgentUnusable => Exit::AgentUnusable,
            ErrorKind::Interrupted => Exit::Interrupted,
            ErrorKind::Terminated => Exit::Terminated,
        }
    }

    /// Adds a hint that names the known word nearest to `typed`, or else lists them.
    pub fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const MAX_LISTED: usize = 20;
        let known: Vec<&str> = known.into_iter().collect();
        let typed = typed.to_lowercase();
        let likeness = |word: &str| strsim::jaro_winkler(&typed, &word.to_lowercase());
        match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(word) if likeness(word) > 0.8 => self.hint(format!("did you mean `{word}`?")),
            Some(_) if known.len() <= MAX_LISTED => {
                self.hint(format!("choose from: {}", known.join(", ")))
            }
            _ => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// Says what was being done when a library or the system failed.
pub trait Context<T> {
    fn context<S: fmt::Display>(self, doing: impl FnOnce() -> S) -> Result<T>;
}

impl<T, E: std::error::Error> Context<T> for Result<T, E> {
    fn context<S: fmt::Display>(self, doing: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|error| {
            Error::new(format!("{}: {error}", doing())).with_kind(ErrorKind::System)
        })
    }
}
