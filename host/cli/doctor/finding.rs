//! One line of the doctor's report.

use std::io::Write;
use std::sync::LazyLock;

use console::style;
use regex::Regex;
use semver::Version;
use serde::Serialize;

use crate::error::{Error, Exit};
use crate::text::printable;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Worth knowing, but not a problem.
    Note,
    /// A run would start, but may not do what is wanted.
    Warning,
    /// A run would be refused.
    Error,
}

#[derive(Serialize)]
pub struct Finding {
    pub topic: &'static str,
    pub status: Status,
    pub message: String,
    pub hints: Vec<String>,
    /// How a run would end, for an error.
    #[serde(skip)]
    pub exit: Option<Exit>,
}

impl Finding {
    pub fn new(topic: &'static str, status: Status, message: impl Into<String>) -> Self {
        Self { topic, status, message: message.into(), hints: Vec::new(), exit: None }
    }

    pub fn error(topic: &'static str, error: Error) -> Self {
        let exit = Some(error.exit());
        Self { exit, ..Self::tolerated(topic, Status::Error, error) }
    }

    /// An error that need not stop a run.
    pub fn tolerated(topic: &'static str, status: Status, error: Error) -> Self {
        Self { hints: error.hints, ..Self::new(topic, status, error.message) }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn print(&self) {
        let label = match self.status {
            Status::Ok => style("ok").green(),
            Status::Note => style("note").dim(),
            Status::Warning => style("warning").yellow().bold(),
            Status::Error => style("error").red().bold(),
        };
        let hints: String = self.hints.iter().map(|hint| format!("\nhint: {hint}")).collect();
        let text = printable(&format!("{}{hints}", self.message));
        let text = text.replace('\n', &format!("\n{:19}", ""));
        let _ = writeln!(std::io::stdout().lock(), "{label:7} {:10} {text}", self.topic);
    }
}

/// The first version number in what a program printed.
pub fn version_in(output: &[u8]) -> Option<Version> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([0-9]+)\.([0-9]+)(?:\.([0-9]+))?").expect("it is valid"));
    let text = printable(&String::from_utf8_lossy(output));
    let found = NUMBER.captures(&text)?;
    let part = |index| found.get(index).map_or(Some(0), |digits| digits.as_str().parse().ok());
    Some(Version::new(part(1)?, part(2)?, part(3)?))
}
