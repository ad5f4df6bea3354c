//! The fake host's trials and its scratch folder.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::declared::command_line;
use super::host::{FakeHost, Files, inside};
use crate::verifier::{Output, Revision, Tree};
use crate::{Command, HostError, feature};

const MAX_READ_BYTES: u32 = 8 << 20;

/// One command that a verifier ran on another version of the project.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// The check or the program, then its arguments, joined by spaces and not quoted.
    pub command: String,
    /// The version that the verifier asked for.
    pub tree: Tree,
    /// Every file of that version.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Trial {
    /// A file of the version that was tried, if it is there and is UTF-8.
    pub fn text(&self, path: &str) -> Option<&str> {
        str::from_utf8(self.files.get(path)?).ok()
    }
}

#[derive(Clone)]
struct Responder(Arc<dyn Fn(&Trial) -> Output + Send + Sync + RefUnwindSafe>);

impl fmt::Debug for Responder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Responder")
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Script {
    pub checks: Vec<String>,
    scratch: Files,
    responder: Option<Responder>,
    trials: Vec<Trial>,
}

impl Script {
    pub fn read(&self, name: &str, offset: u64, length: u32) -> Result<Vec<u8>, HostError> {
        if length > MAX_READ_BYTES {
            return Err(HostError::TooLarge("one read is at most 8 MiB".into()));
        }
        let bytes = self.scratch.get(name).ok_or_else(|| HostError::NotFound(name.into()))?;
        let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
        Ok(rest.unwrap_or_default().iter().take(length as usize).copied().collect())
    }
}

impl FakeHost {
    /// A file that a command leaves in the scratch folder, whose path is `/scratch`.
    pub fn scratch_file(mut self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.script.scratch.insert(name.into(), contents.as_ref().into());
        self
    }

    /// Answers every trial. Without this, a trial gets what [`on_command`](Self::on_command)
    /// scripts for its words, whatever its files are.
    pub fn on_trial(
        mut self,
        respond: impl Fn(&Trial) -> Output + Send + Sync + RefUnwindSafe + 'static,
    ) -> Self {
        self.script.responder = Some(Responder(Arc::new(respond)));
        self
    }

    /// The trials that were allowed, in order.
    pub fn trials(&self) -> &[Trial] {
        &self.script.trials
    }

    pub(super) fn run_on(&mut self, tree: &Tree, command: &Command) -> Result<Output, HostError> {
        if let Some(declared) = &self.declared {
            declared.command(command).map_err(HostError::Denied)?;
        }
        self.try_on(tree, command)
    }

    pub(super) fn check_on(
        &mut self,
        tree: &Tree,
        index: u32,
        args: &[String],
    ) -> Result<Output, HostError> {
        let check = self.script.checks.get(index as usize);
        let check =
            check.ok_or_else(|| HostError::NotFound(format!("the claim has no check {index}")))?;
        let mut words = check.split(' ');
        let command = Command::new(words.next().unwrap_or_default()).args(words).args(args);
        self.try_on(tree, &command)
    }

    fn try_on(&mut self, tree: &Tree, command: &Command) -> Result<Output, HostError> {
        if let Some(declared) = &self.declared {
            declared.feature(feature::TRIAL).map_err(HostError::Denied)?;
        }
        let files = self.files_of(tree)?;
        let trial = Trial { command: command_line(command), tree: tree.clone(), files };
        let output = self.script.responder.as_ref().map(|Responder(respond)| respond(&trial));
        self.script.trials.push(trial);
        output.map_or_else(|| self.scripted(command), Ok)
    }

    fn files_of(&self, tree: &Tree) -> Result<Files, HostError> {
        let (mut files, other) = match tree.start {
            Revision::Base => (self.base.clone(), &self.current),
            Revision::Current => (self.current.clone(), &self.base),
        };
        for path in &tree.overlay {
            let path = inside(path)?;
            match other.get(&path) {
                Some(contents) => files.insert(path, contents.clone()),
                None => files.remove(&path),
            };
        }
        for (path, contents) in &tree.write {
            files.insert(inside(path)?, contents.clone());
        }
        Ok(files)
    }
}
