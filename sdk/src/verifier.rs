//! Verifiers judge a claim that work is done.

use serde::de::DeserializeOwned;

pub use crate::bindings::verifier::exports::ralph::plugin::verifier::{
    Assessment, CheckResult, Claim, Finding, Report, Verdict,
};
pub use crate::bindings::verifier::ralph::plugin::oracle::{Answer, Question};
pub use crate::bindings::verifier::ralph::plugin::process::Output;
pub use crate::bindings::verifier::ralph::plugin::workspace::{Change, ChangeKind, Revision};
pub use crate::diff::Line;
#[cfg(feature = "contract-1.1")]
pub use crate::trial::Tree;
use crate::{Command, HostError, Manifest, Result};

/// Judges a claim. Each check runs in a new instance.
///
/// ```
/// use ralph_plugin_sdk::testing::{FakeHost, claim, output};
/// use ralph_plugin_sdk::verifier::{Claim, Finding, Host, Report};
/// use ralph_plugin_sdk::{Command, Manifest, NoSettings, Result, Verifier};
///
/// struct Formatted;
///
/// impl Verifier for Formatted {
///     type Settings = NoSettings;
///
///     fn manifest() -> Manifest {
///         Manifest::new("gofmt", "1.0.0", "Rejects unformatted Go").command(["gofmt", "-l"])
///     }
///
///     fn check(host: &mut dyn Host, _: &Claim, _: NoSettings) -> Result<Report> {
///         let output = host.run(&Command::new("gofmt").args(["-l", "."]), Some(60))?;
///         if output.status.success() && output.stdout.is_empty() {
///             return Ok(Report::pass("gofmt would change nothing"));
///         }
///         let files = output.stdout.lines().map(|path| Finding::new("unformatted").path(path));
///         Ok(Report::fail(format!("Run `gofmt -w .`. {}", output.stderr)).findings(files))
///     }
/// }
///
/// let mut host = FakeHost::new().on_command(["gofmt"], output(0, "main.go\n", ""));
/// let report = host.check::<Formatted>(&claim("Add a flag"))?;
/// assert_eq!(report.findings, [Finding::new("unformatted").path("main.go")]);
/// # Ok::<(), ralph_plugin_sdk::Error>(())
/// ```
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

    /// The lines that the change added to one file, numbered as they are now. A binary, deleted or
    /// unchanged file has none.
    fn added_lines(&mut self, path: &str) -> Result<Vec<Line>, HostError> {
        Ok(crate::diff::added_lines(&self.diff(&[path.to_owned()])?))
    }

    /// The absolute path of a private folder for what commands write. It lasts for this check.
    #[cfg(feature = "contract-1.1")]
    fn scratch_path(&mut self) -> Result<String, HostError> {
        Err(not_offered("a scratch folder"))
    }

    /// Up to `length` bytes, at most 8 MiB, of a file in the scratch folder. Fewer means the end.
    #[cfg(feature = "contract-1.1")]
    fn scratch_read(&mut self, name: &str, offset: u64, length: u32) -> Result<Vec<u8>, HostError> {
        let _ = (name, offset, length);
        Err(not_offered("a scratch folder"))
    }

    /// A whole file of the scratch folder as text, with invalid UTF-8 replaced.
    #[cfg(feature = "contract-1.1")]
    fn scratch_text(&mut self, name: &str) -> Result<String, HostError> {
        const PIECE_BYTES: u32 = 1 << 20;
        let mut bytes = Vec::new();
        loop {
            let piece = self.scratch_read(name, bytes.len() as u64, PIECE_BYTES)?;
            bytes.extend_from_slice(&piece);
            if piece.len() < PIECE_BYTES as usize {
                return Ok(String::from_utf8_lossy(&bytes).into_owned());
            }
        }
    }

    /// As [`run`](Self::run), while the project's files are those of `tree`. Needs
    /// [`feature::TRIAL`](crate::feature::TRIAL).
    #[cfg(feature = "contract-1.1")]
    fn trial_run(
        &mut self,
        tree: &Tree,
        command: &Command,
        timeout_seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        let _ = (tree, command, timeout_seconds);
        Err(not_offered("trials"))
    }

    /// Runs `claim.checks[index]` on `tree`, with `args` quoted and added at its end. Needs
    /// [`feature::TRIAL`](crate::feature::TRIAL), but no declared command.
    #[cfg(feature = "contract-1.1")]
    fn trial_check(
        &mut self,
        tree: &Tree,
        index: u32,
        args: &[String],
        timeout_seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        let _ = (tree, index, args, timeout_seconds);
        Err(not_offered("trials"))
    }
}

#[cfg(feature = "contract-1.1")]
fn not_offered(what: &str) -> HostError {
    HostError::Denied(format!("this host does not offer {what}"))
}

impl Question {
    /// A question in a conversation of its own. `briefing` opens each new conversation.
    pub fn new(briefing: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self { thread: None, briefing: briefing.into(), prompt: prompt.into(), extras: Vec::new() }
    }

    /// Shares one conversation with this verifier's other questions on the same thread.
    pub fn thread(mut self, name: impl Into<String>) -> Self {
        self.thread = Some(name.into());
        self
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
