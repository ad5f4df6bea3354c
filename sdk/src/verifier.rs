//! Verifiers judge a claim that work is done.

use serde::de::DeserializeOwned;

pub use crate::bindings::verifier::exports::ralph::plugin::verifier::{
    Assessment, CheckResult, Claim, Finding, Report, Verdict,
};
pub use crate::bindings::verifier::ralph::plugin::oracle::{Answer, Question};
pub use crate::bindings::verifier::ralph::plugin::process::Output;
pub use crate::bindings::verifier::ralph::plugin::workspace::{Change, ChangeKind, Revision};
use crate::{Command, HostError, Manifest, Result};

/// Judges a claim. Each check runs in a new instance.
pub trait Verifier {
    /// The keys that the user sets in `ralph.toml`, as the manifest declares them.
    type Settings: DeserializeOwned;

    /// Names the plugin and says what it needs.
    fn manifest() -> Manifest;

    /// An error means that no verdict was reached. It is never a pass.
    fn check(host: &mut dyn Host, claim: &Claim, settings: Self::Settings) -> Result<Report>;
}

/// What ralph does for a verifier. Paths are relative to the workspace and separated by `/`.
///
/// A method added in a later release has a default, so an implementation of your own keeps working.
pub trait Host {
    /// Sorted paths of the files below `directory`. Empty means the root.
    fn files(&mut self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError>;

    /// The bytes of a file.
    fn read(&mut self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError>;

    /// What differs between the base and now, sorted by path.
    fn changes(&mut self) -> Result<Vec<Change>, HostError>;

    /// The unified diff from the base to now. No paths means all of them.
    fn diff(&mut self, paths: &[String]) -> Result<String, HostError>;

    /// Runs a command that the manifest declared. One that starts is `Ok`, however it exits.
    fn run(&mut self, command: &Command, timeout_seconds: Option<u32>)
    -> Result<Output, HostError>;

    /// Puts a question to the Oracle. Needs [`feature::ORACLE`](crate::feature::ORACLE).
    fn ask(&mut self, question: &Question) -> Result<Answer, HostError>;

    /// A file as text, with invalid UTF-8 replaced.
    fn read_text(&mut self, path: &str, revision: Revision) -> Result<String, HostError> {
        Ok(String::from_utf8_lossy(&self.read(path, revision)?).into_owned())
    }
}

impl Report {
    /// `summary` is the evidence, or what is missing. The agent reads it in its next turn.
    pub fn new(verdict: Verdict, summary: impl Into<String>) -> Self {
        Self {
            verdict,
            summary: summary.into(),
            findings: Vec::new(),
            warnings: Vec::new(),
            assessments: Vec::new(),
            tests_run: None,
            fingerprint: None,
            extras: Vec::new(),
        }
    }

    /// Accepts the claim.
    pub fn pass(summary: impl Into<String>) -> Self {
        Self::new(Verdict::Pass, summary)
    }

    /// Rejects the claim.
    pub fn fail(summary: impl Into<String>) -> Self {
        Self::new(Verdict::Fail, summary)
    }

    /// Says that this check does not apply.
    pub fn skip(summary: impl Into<String>) -> Self {
        Self::new(Verdict::Skip, summary)
    }

    /// Adds reasons for a rejection.
    pub fn findings(mut self, findings: impl IntoIterator<Item = Finding>) -> Self {
        self.findings.extend(findings);
        self
    }

    /// Adds remarks for a person. They never fail the claim.
    pub fn warnings(mut self, warnings: impl IntoIterator<Item = Finding>) -> Self {
        self.warnings.extend(warnings);
        self
    }
}

impl Finding {
    /// A finding about no place in particular.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), path: None, line: None }
    }

    /// Names the file.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// Names the line, counted from 1.
    pub fn line(mut self, line: u32) -> Self {
        self.line = Some(line);
        self
    }
}
