//! Runs one verifier on one claim, and serves it the project's files, commands, trials and the
//! Oracle.

pub mod build_output;
mod hidden;
mod report;
mod scratch;
mod services;
mod trees;
pub mod trial;
mod uncommitted;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::services::VerifierServices;
pub use self::trees::Trees;
pub use self::uncommitted::Uncommitted;
use crate::config::{self, Verifier};
use crate::error::{ErrorKind, Result};
use crate::plan::Kind;
use crate::plugin::Plugins;
use crate::plugin::contract::{self, Answer, HostError, Question};
use crate::process::CancelToken;
use crate::record::{Event, TASK, TreeId, Verdict};
use crate::text::without_middle;
use crate::work::Goal;

/// What the verifiers are told, beside the files.
#[derive(Default, Serialize, Deserialize)]
pub struct Claim {
    pub goal: Goal,
    /// The agent's last message.
    pub message: String,
    pub iteration: u32,
    /// When the first turn on the item began.
    pub began: Option<Timestamp>,
    /// When the turn with this claim ended.
    pub claimed: Option<Timestamp>,
    /// The verdicts from before the work.
    pub baseline: Vec<Verdict>,
    /// The challenges that the agent has had already.
    pub challenged: Vec<String>,
}

/// What a verifier needs of the run around it.
pub trait Surroundings {
    fn report(&self, event: Event);
    fn ask_oracle(&self, verifier: &Verifier, question: &Question) -> Result<Answer, HostError>;
    /// Keeps `tree` under a ref, and says so.
    fn save(&self, tree: &TreeId, what: &str) -> Result<()>;
}

pub struct VerifierContext<'a> {
    pub claim: &'a Claim,
    pub trees: Trees<'a>,
    /// The shell commands among the claim's verifiers.
    pub checks: Vec<String>,
    /// The folder with the hidden tests of all stories.
    pub hidden_tests: Option<&'a Path>,
    pub timeout: Option<Duration>,
    pub cancel: &'a CancelToken,
    pub surroundings: &'a dyn Surroundings,
    /// `None` until a trial has run.
    pub built_before_trials: RefCell<Option<build_output::Times>>,
}

impl VerifierContext<'_> {
    /// The verdict, and the verifier's own fingerprint of it. `earlier` are this claim's so far.
    pub fn verify(
        &self,
        verifier: &Verifier,
        earlier: &[Verdict],
    ) -> Result<(Verdict, Option<String>)> {
        let goal = &self.claim.goal;
        let uncommitted = if verifier.plugin.has("trial") {
            Uncommitted::find(self.trees.git, self.claim, self.trees.current)?
        } else {
            Uncommitted::default()
        };
        let claim = contract::Claim {
            story: goal.story.clone(),
            task: goal.task.clone(),
            criteria: goal.criteria.clone(),
            message: self.claim.message.clone(),
            iteration: self.claim.iteration,
            checks: self.checks.clone(),
            results: earlier.iter().map(report::check_result).collect(),
            baseline: self.claim.baseline.iter().map(report::check_result).collect(),
            allow_test_changes: goal.allow_test_changes,
            settings: serde_json::Value::from(verifier.settings.clone()).to_string(),
            extras: self.extras(&uncommitted),
        };
        let began = Instant::now();
        let checked = verifier.plugin.check(&claim, &mut VerifierServices::new(self, verifier));
        let mut report = checked.map_err(|error| error.with_kind(ErrorKind::NoVerdict))?;
        let fingerprint = report.fingerprint.take().map(|text| without_middle(&text, 200));
        let verdict = report::verdict(report, verifier, began.elapsed());
        if verdict.rejects() {
            uncommitted.note_rejected(self.trees.git, self.claim, &verdict.findings)?;
        }
        Ok((verdict, fingerprint))
    }

    fn extras(&self, uncommitted: &Uncommitted) -> Vec<(String, String)> {
        let Claim { goal, challenged, .. } = self.claim;
        let own_check = self.checks.iter().position(|check| Some(check) == goal.check.as_ref());
        let lines = goal.task.lines().skip(1).chain(goal.criteria.iter().map(String::as_str));
        let of_task = Kind::guess(&goal.task)
            .filter(|kind| goal.kind.is_none() && kind.fits(&goal.task, lines));
        let guessed_kind = goal.guessed_kind.or(of_task);
        let id = goal.story.as_deref().unwrap_or(TASK);
        let lacks_hidden_tests = self.hidden_tests.is_some() && self.own_hidden_tests().is_none();
        let as_lines = |lines: &[String]| (!lines.is_empty()).then(|| lines.join("\n"));
        let extras = [
            ("guessed-kind", guessed_kind.map(|kind| kind.as_str().to_owned())),
            (hidden::EXTRA, self.own_hidden_tests().map(|_| "true".to_owned())),
            ("no-hidden-tests", lacks_hidden_tests.then(|| id.to_owned())),
            ("kind", goal.kind.clone()),
            ("own-check", own_check.map(|index| index.to_string())),
            ("challenged", as_lines(challenged)),
            ("ignored-files", as_lines(&uncommitted.ignored_files)),
            ("submodule-edits", as_lines(&uncommitted.submodule_edits)),
        ];
        extras.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    /// An agent may add a story, so an id that is a path must lead nowhere.
    fn own_hidden_tests(&self) -> Option<PathBuf> {
        let id = self.claim.goal.story.as_deref().unwrap_or(TASK);
        let is_name = Path::new(id).file_name().is_some_and(|name| name == id);
        Some(self.hidden_tests?.join(id)).filter(|folder| is_name && folder.is_dir())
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
