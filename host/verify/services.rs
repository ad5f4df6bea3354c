//! The host's side of the interfaces that a verifier imports.

use std::time::Duration;

use super::scratch::Scratch;
use super::{VerifierContext, build_output, hidden, trial};
use crate::agent;
use crate::config::Verifier;
use crate::error::Error;
use crate::plugin::Services;
use crate::plugin::contract::{
    Answer, Change, Command, HostError, Level, Output, Question, Revision, Tree,
};
use crate::process::Spec;
use crate::record::Event;
use crate::secrets::mask;

/// How much of each stream of a command a verifier gets.
const OUTPUT_BYTES: usize = 1 << 20;

pub struct VerifierServices<'a> {
    context: &'a VerifierContext<'a>,
    verifier: &'a Verifier,
    scratch: Scratch,
}

impl<'a> VerifierServices<'a> {
    pub fn new(context: &'a VerifierContext<'a>, verifier: &'a Verifier) -> Self {
        Self { context, verifier, scratch: Scratch::default() }
    }

    fn capture(&self, mut spec: Spec, seconds: Option<u32>) -> Result<Output, HostError> {
        let VerifierContext { claim, timeout, cancel, trees, .. } = self.context;
        let asked = seconds.map(|seconds| Duration::from_secs(seconds.into()));
        spec.timeout = asked.into_iter().chain(*timeout).min();
        spec.env.push(("RALPH_STORY".into(), claim.goal.story.as_ref().map(Into::into)));
        let program = spec.program.clone();
        let ran = trees.git.capture(spec, self.scratch.folder().as_slice(), cancel, OUTPUT_BYTES);
        let captured = ran.map_err(|error| {
            let message = format!("cannot run `{}`: {error}", program.display());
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

    fn capture_on(
        &self,
        tree: &Tree,
        spec: Spec,
        seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        let VerifierContext { trees, surroundings, built_before_trials, .. } = self.context;
        let mut tree = tree.clone();
        let failed = |error: Error| HostError::Failed(error.message);
        let is_wanted = tree.extras.iter().any(|(name, _)| name == hidden::EXTRA);
        let folder = self.context.own_hidden_tests().filter(|_| is_wanted);
        let hidden_tests =
            folder.as_deref().map_or(Ok(Vec::new()), hidden::read).map_err(failed)?;
        let names: Vec<String> = hidden_tests.iter().map(|(name, _)| name.clone()).collect();
        let copies = hidden::Copies::before(trees.git, &hidden_tests).map_err(failed)?;
        tree.write.extend(hidden_tests);
        let version = trees.version(&tree)?;
        if built_before_trials.borrow().is_none() {
            built_before_trials.replace(Some(build_output::times(trees.git).map_err(failed)?));
        }
        let spec = Spec { on_orphan: trial::restoring_arguments(trees.git), ..spec };
        let ran = trial::run(trees.git, &version, *surroundings, || {
            hidden::copy_modes(&folder.unwrap_or_default(), &trees.git.root, &names)
                .map_err(failed)?;
            self.capture(spec, seconds)
        });
        ran.and_then(|output| copies.remove_new().map(|()| output)).map_err(failed)?
    }
}

impl Services for VerifierServices<'_> {
    fn files(&mut self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError> {
        self.context.trees.files(directory, revision)
    }

    fn read(&mut self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError> {
        self.context.trees.read(path, revision)
    }

    fn changes(&mut self) -> Result<Vec<Change>, HostError> {
        self.context.trees.changes()
    }

    fn diff(&mut self, paths: &[String]) -> Result<String, HostError> {
        self.context.trees.diff(paths)
    }

    fn run(&mut self, command: &Command, seconds: Option<u32>) -> Result<Output, HostError> {
        self.capture(agent::spec_for(command, &self.context.trees.git.root), seconds)
    }

    fn ask(&mut self, question: &Question) -> Result<Answer, HostError> {
        self.context.surroundings.ask_oracle(self.verifier, question)
    }

    fn log(&mut self, level: Level, message: &str) {
        let message = format!("{}: {}", self.verifier.name(), mask(message));
        match level {
            Level::Debug => tracing::debug!("{message}"),
            Level::Info => self.context.surroundings.report(Event::notice(message)),
            Level::Warn => self.context.surroundings.report(Event::warning(None, message)),
        }
    }

    fn scratch_path(&mut self) -> Result<String, HostError> {
        Ok(self.scratch.path()?.display().to_string())
    }

    fn scratch_read(&mut self, name: &str, offset: u64, length: u32) -> Result<Vec<u8>, HostError> {
        self.scratch.read(name, offset, length)
    }

    fn trial_run(
        &mut self,
        tree: &Tree,
        command: &Command,
        seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        self.capture_on(tree, agent::spec_for(command, &self.context.trees.git.root), seconds)
    }

    fn trial_check(
        &mut self,
        tree: &Tree,
        script: &str,
        seconds: Option<u32>,
    ) -> Result<Output, HostError> {
        self.capture_on(tree, Spec::shell(script, &self.context.trees.git.root), seconds)
    }
}
