//! The one error type, and the exit codes.

use std::fmt;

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

/// What went wrong and how to mend it, in words for the user.
#[derive(Debug, Clone)]
pub struct Error {
    pub exit: Exit,
    pub message: String,
    pub hints: Vec<String>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { exit: Exit::Usage, message: message.into(), hints: Vec::new() }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn exit(mut self, exit: Exit) -> Self {
        self.exit = exit;
        self
    }

    /// Adds a hint that names the known word nearest to `typed`, or else lists them.
    pub fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const MOST_LISTED: usize = 20;
        let known: Vec<&str> = known.into_iter().collect();
        let typed = typed.to_lowercase();
        let likeness = |word: &str| strsim::jaro_winkler(&typed, &word.to_lowercase());
        match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(word) if likeness(word) > 0.8 => self.hint(format!("did you mean `{word}`?")),
            Some(_) if known.len() <= MOST_LISTED => {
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
        self.map_err(|error| Error::new(format!("{}: {error}", doing())))
    }
}
