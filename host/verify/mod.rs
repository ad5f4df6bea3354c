//! Runs one verifier on one claim, and serves it the workspace, commands and the Oracle.

mod workspace;

use std::path::Path;
use std::time::{Duration, Instant};

pub use self::workspace::Workspace;
use crate::agent::{self, Agent};
use crate::config::{self, Verifier};
use crate::error::{Exit, Result};
use crate::journal::Recorder;
use crate::journal::event::{Assessment, Event, Finding, Grade, Verdict};
use crate::plugin::contract::{
    self, Answer, Change, CheckResult, Command, HostError, Level, Output, Question, Report,
    Revision,
};
use crate::plugin::{Plugins, Services};
use crate::process::{self, Stop};
use crate::secrets::mask;
use crate::text::without_middle;
use crate::work::Goal;

/// How much of each stream of a command a verifier gets.
const OUTPUT_BYTES: usize = 1 << 20;
const SUMMARY_BYTES: usize = 8000;
const MOST_FINDINGS: usize = 200;

/// Puts a verifier's question, under that verifier's name, to an agent.
pub type Oracle<'a> = &'a dyn Fn(&Agent, &str, &Question) -> Result<Answer, HostError>;

/// One claim, and all that its verifiers may use.
pub struct Hearing<'a> {
    pub workspace: Workspace<'a>,
    pub goal: &'a Goal,
    pub message: &'a str,
    pub iteration: u32,
    pub checks: Vec<String>,
    pub baseline: Vec<Verdict>,
    pub item: Option<&'a str>,
    pub recorder: &'a Recorder<'a>,
    pub oracle: Oracle<'a>,
    pub timeout: Option<Duration>,
    pub stop: &'a Stop,
}

impl Hearing<'_> {
    /// The verdict, and the verifier's own fingerprint of it. `earlier` are this claim's so far.
    pub fn judge(
        &self,
        verifier: &Verifier,
        earlier: &[Verdict],
    ) -> Result<(Verdict, Option<String>)> {
        let label = verifier.label().to_owned();
        let item = self.item.map(str::to_owned);
        self.recorder.record(Event::Verifying { item, label: label.clone() })?;
        let claim = contract::Claim {
            story: self.goal.story.clone(),
            task: self.goal.task.clone(),
            criteria: self.goal.criteria.clone(),
            message: self.message.to_owned(),
            iteration: self.iteration,
            checks: self.checks.clone(),
            results: earlier.iter().map(check_result).collect(),
            baseline: self.baseline.iter().map(check_result).collect(),
            allow_test_changes: self.goal.allow_test_changes,
            settings: serde_json::Value::from(verifier.settings.clone()).to_string(),
            extras: Vec::new(),
        };
        let began = Instant::now();
        let report = verifier.plugin.check(&claim, &mut Served { hearing: self, verifier });
        let mut report = report.map_err(|fault| fault.exit(Exit::NeedsPerson))?;
        let fingerprint = report.fingerprint.take().map(|text| without_middle(&text, 200));
        Ok((verdict(report, verifier.name(), label, began.elapsed()), fingerprint))
    }
}

/// `configured`, with the project's `detected` checks and a story's `own` one among the commands.
pub fn with_checks(
    plugins: &Plugins,
    configured: &[Verifier],
    detected: &[String],
    own: Option<&String>,
) -> Result<Vec<Verifier>> {
    let mut verifiers = configured.to_vec();
    for command in detected.iter().chain(own) {
        if verifiers.iter().all(|verifier| verifier.command.as_ref() != Some(command)) {
            let place = verifiers.iter().take_while(|verifier| verifier.command.is_some()).count();
            verifiers.insert(place, Verifier::for_command(plugins, command)?);
        }
    }
    Ok(verifiers)
}

/// The checks that the project at `root` has, unless some are `configured`.
pub fn detect(configured: &[Verifier], root: &Path) -> Vec<String> {
    if commands(configured).is_empty() { config::detect_checks(root) } else { Vec::new() }
}

pub fn commands(verifiers: &[Verifier]) -> Vec<String> {
    verifiers.iter().filter_map(|verifier| verifier.command.clone()).collect()
}

/// Whether something found the work to be good. The guard only finds no cheating.
pub fn confirms(verdicts: &[Verdict]) -> bool {
    verdicts.iter().any(|verdict| verdict.verdict == Grade::Pass && verdict.plugin != config::GUARD)
}

struct Served<'a> {
    hearing: &'a Hearing<'a>,
    verifier: &'a Verifier,
}

impl Services for Served<'_> {
    fn files(&mut self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError> {
        self.hearing.workspace.files(directory, revision)
    }

    fn read(&mut self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError> {
        self.hearing.workspace.read(path, revision)
    }

    fn changes(&mut self) -> Result<Vec<Change>, HostError> {
        self.hearing.workspace.changes()
    }

    fn diff(&mut self, paths: &[String]) -> Result<String, HostError> {
        self.hearing.workspace.diff(paths)
    }

    fn run(&mut self, command: &Command, seconds: Option<u32>) -> Result<Output, HostError> {
        let Hearing { workspace, goal, timeout, stop, .. } = self.hearing;
        let mut spec = agent::spec_for(command, &workspace.git.root);
        spec.timeout =
            seconds.map(|it| Duration::from_secs(it.into())).into_iter().chain(*timeout).min();
        spec.env.push(("RALPH_STORY".into(), goal.story.as_ref().map(Into::into)));
        let captured = process::capture(&spec, stop, OUTPUT_BYTES).map_err(|error| {
            let message = format!("cannot run `{}`: {error}", command.program);
            match error.kind() {
                std::io::ErrorKind::NotFound => HostError::NotFound(message),
                _ => HostError::Failed(message),
            }
        })?;
        let text = |bytes: &[u8]| mask(&String::from_utf8_lossy(bytes)).into_owned();
        Ok(Output {
            status: agent::exit_status(captured.ending),
            stdout: text(&captured.stdout),
            stderr: text(&captured.stderr),
            truncated: captured.truncated,
        })
    }

    fn ask(&mut self, question: &Question) -> Result<Answer, HostError> {
        match &self.verifier.oracle {
            Some(agent) => (self.hearing.oracle)(agent, self.verifier.name(), question),
            None => Err(HostError::Denied("this verifier has no Oracle".into())),
        }
    }

    fn log(&mut self, level: Level, message: &str) {
        let message = format!("{}: {}", self.verifier.name(), mask(message));
        // If the journal cannot be written, the verdict's own record will say so.
        let _ = match level {
            Level::Debug => Ok(()),
            Level::Info => self.hearing.recorder.notice(message),
            Level::Warn => self.hearing.recorder.warn(None, message),
        };
    }
}

fn verdict(report: Report, plugin: &str, label: String, took: Duration) -> Verdict {
    let text = |text: &str| without_middle(&mask(text), SUMMARY_BYTES / 4);
    let findings = |all: Vec<contract::Finding>| {
        let finding = |it: contract::Finding| Finding {
            message: text(&it.message),
            path: it.path.as_deref().map(text),
            line: it.line,
        };
        all.into_iter().take(MOST_FINDINGS).map(finding).collect()
    };
    let assessments = report.assessments.iter().take(MOST_FINDINGS).map(|it| Assessment {
        criterion: text(&it.criterion),
        met: it.met,
        evidence: text(&it.evidence),
    });
    Verdict {
        plugin: plugin.to_owned(),
        label,
        verdict: match report.verdict {
            contract::Verdict::Pass => Grade::Pass,
            contract::Verdict::Partial => Grade::Partial,
            contract::Verdict::Fail => Grade::Fail,
            contract::Verdict::Skip => Grade::Skip,
        },
        summary: without_middle(&mask(&report.summary), SUMMARY_BYTES),
        assessments: assessments.collect(),
        findings: findings(report.findings),
        warnings: findings(report.warnings),
        tests_run: report.tests_run,
        seconds: took.as_secs_f64(),
    }
}

fn check_result(verdict: &Verdict) -> CheckResult {
    CheckResult {
        label: verdict.label.clone(),
        verdict: match verdict.verdict {
            Grade::Pass => contract::Verdict::Pass,
            Grade::Partial => contract::Verdict::Partial,
            Grade::Fail => contract::Verdict::Fail,
            Grade::Skip => contract::Verdict::Skip,
        },
        summary: verdict.summary.clone(),
        tests_run: verdict.tests_run,
    }
}
