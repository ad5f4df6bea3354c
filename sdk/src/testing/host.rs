//! A workspace, commands and an Oracle that exist only in memory.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use similar::TextDiff;

use super::declared::{Declared, begins_with, command_line};
use crate::types::parse_settings;
#[cfg(feature = "contract-1.1")]
use crate::verifier::Tree;
use crate::verifier::{
    Answer, Change, ChangeKind, Claim, Host, Output, Question, Report, Revision,
};
use crate::{Command, HostError, Result, Verifier, feature};

pub(super) type Files = BTreeMap<String, Vec<u8>>;

/// A [`Host`] for tests. Say what the project held and what the agent did, then
/// [`check`](Self::check) a claim.
///
/// ```
/// use ralph_plugin_sdk::Command;
/// use ralph_plugin_sdk::testing::{FakeHost, output};
/// use ralph_plugin_sdk::verifier::{Host, Revision};
///
/// let mut host = FakeHost::new()
///     .file("greeting.txt", "hello\n")
///     .write("greeting.txt", "hello\nworld\n")
///     .on_command(["make", "lint"], output(1, "", "2 problems"));
///
/// assert_eq!(host.read_text("greeting.txt", Revision::Base)?, "hello\n");
/// assert!(host.diff(&[])?.ends_with("@@ -1 +1,2 @@\n hello\n+world\n"));
/// assert_eq!(host.run(&Command::new("make").arg("lint"), None)?.stderr, "2 problems");
/// assert_eq!(host.commands()[0].args, ["lint"]);
/// # Ok::<(), ralph_plugin_sdk::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct FakeHost {
    pub(super) base: Files,
    pub(super) current: Files,
    outputs: Vec<(Vec<String>, Output)>,
    answers: VecDeque<Result<String, HostError>>,
    commands: Vec<Command>,
    questions: Vec<Question>,
    turns: BTreeMap<String, u32>,
    /// Only during `check`.
    pub(super) declared: Option<Declared>,
    #[cfg(feature = "contract-1.1")]
    pub(super) script: super::trial::Script,
}

impl FakeHost {
    /// An empty project in which nothing has changed.
    pub fn new() -> Self {
        Self::default()
    }

    /// A file that was there when work began.
    pub fn file(mut self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.base.insert(path.into(), contents.as_ref().into());
        self.write(path, contents)
    }

    /// A file that the agent added or replaced.
    pub fn write(mut self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.current.insert(path.into(), contents.as_ref().into());
        self
    }

    /// A file that the agent deleted.
    ///
    /// # Panics
    ///
    /// If there is no such file, since the test would not be about what it says.
    #[track_caller]
    pub fn delete(mut self, path: &str) -> Self {
        assert!(self.current.remove(path).is_some(), "the fake host has no file {path}");
        self
    }

    /// Answers every command that begins with `words`. Where several match, the last given wins.
    /// A command that none matches is [`HostError::NotFound`], like a program that is not installed.
    pub fn on_command(
        mut self,
        words: impl IntoIterator<Item = impl Into<String>>,
        output: Output,
    ) -> Self {
        self.outputs.push((words.into_iter().map(Into::into).collect(), output));
        self
    }

    /// Queues the Oracle's next answer. A question past the last one is [`HostError::Failed`].
    pub fn answer(mut self, text: impl Into<String>) -> Self {
        self.answers.push_back(Ok(text.into()));
        self
    }

    /// Queues a failure in place of the Oracle's next answer.
    pub fn answer_error(mut self, error: HostError) -> Self {
        self.answers.push_back(Err(error));
        self
    }

    /// Runs a verifier with the claim's settings, and denies what its manifest does not declare.
    pub fn check<V: Verifier>(&mut self, claim: &Claim) -> Result<Report> {
        let declared = Declared::new(V::manifest(), &claim.settings)?;
        let claim = &Claim { settings: declared.with_defaults(), ..claim.clone() };
        let settings = parse_settings(&claim.settings)?;
        self.declared = Some(declared);
        #[cfg(feature = "contract-1.1")]
        self.script.checks.clone_from(&claim.checks);
        let report = V::check(self, claim, settings);
        self.declared = None;
        report
    }

    /// The commands that were asked for, in order, whether or not they ran.
    pub fn commands(&self) -> &[Command] {
        &self.commands
    }

    /// The questions that were put to the Oracle, in order, whether or not it answered.
    pub fn questions(&self) -> &[Question] {
        &self.questions
    }

    pub(super) fn scripted(&self, command: &Command) -> Result<Output, HostError> {
        let scripted = self.outputs.iter().rfind(|(words, _)| begins_with(command, words));
        scripted.map(|(_, output)| output.clone()).ok_or_else(|| {
            HostError::NotFound(format!("no output is scripted for `{}`", command_line(command)))
        })
    }

    fn tree(&self, revision: Revision) -> &Files {
        match revision {
            Revision::Base => &self.base,
            Revision::Current => &self.current,
        }
    }

    fn file_diff(&self, path: &str) -> String {
        let old = self.base.get(path);
        let new = self.current.get(path);
        let old_name = old.map_or("/dev/null".into(), |_| format!("a/{path}"));
        let new_name = new.map_or("/dev/null".into(), |_| format!("b/{path}"));
        let mode = match (old, new) {
            (None, _) => "new file mode 100644\n",
            (_, None) => "deleted file mode 100644\n",
            _ => "",
        };
        let [old, new] =
            [old, new].map(|bytes| String::from_utf8_lossy(bytes.map_or(&[], Vec::as_slice)));
        let body = if old.contains('\0') || new.contains('\0') {
            format!("Binary files {old_name} and {new_name} differ\n")
        } else {
            hunks(&old, &new, &format!("--- {old_name}\n+++ {new_name}\n"))
        };
        format!("diff --git a/{path} b/{path}\n{mode}{body}")
    }
}

fn hunks(old: &str, new: &str, header: &str) -> String {
    // As in git, only a line feed ends a line. `similar` would end one at a carriage return too.
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::from_slices(&old, &new);
    let mut text = String::new();
    for hunk in diff.unified_diff().iter_hunks() {
        text += &format!("{}\n", hunk.header());
        for change in hunk.iter_changes() {
            text += &format!("{}{}", change.tag(), change.value());
            if !text.ends_with('\n') {
                text += "\n\\ No newline at end of file\n";
            }
        }
    }
    if text.is_empty() { text } else { format!("{header}{text}") }
}

/// The path without `.` parts or spare slashes, unless it is out of bounds.
pub(super) fn inside(path: &str) -> Result<String, HostError> {
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if path.starts_with('/') || parts.iter().any(|part| matches!(*part, ".." | ".git")) {
        return Err(HostError::Denied(format!("{path} is outside the workspace")));
    }
    Ok(parts.join("/"))
}

fn is_below(path: &str, directory: &str) -> bool {
    directory.is_empty() || path.strip_prefix(directory).is_some_and(|rest| rest.starts_with('/'))
}

impl Host for FakeHost {
    fn files(&mut self, directory: &str, revision: Revision) -> Result<Vec<String>, HostError> {
        let directory = inside(directory)?;
        Ok(self.tree(revision).keys().filter(|path| is_below(path, &directory)).cloned().collect())
    }

    fn read(&mut self, path: &str, revision: Revision) -> Result<Vec<u8>, HostError> {
        let bytes = self.tree(revision).get(&inside(path)?);
        bytes.cloned().ok_or_else(|| HostError::NotFound(path.into()))
    }

    fn changes(&mut self) -> Result<Vec<Change>, HostError> {
        let paths: BTreeSet<&String> = self.base.keys().chain(self.current.keys()).collect();
        let change = |path: &String| {
            let kind = match (self.base.get(path), self.current.get(path)) {
                (old, new) if old == new => return None,
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Some(Change { path: path.clone(), kind })
        };
        Ok(paths.into_iter().filter_map(change).collect())
    }

    fn diff(&mut self, paths: &[String]) -> Result<String, HostError> {
        let paths = paths.iter().map(|path| inside(path)).collect::<Result<Vec<_>, _>>()?;
        let is_wanted = |change: &&Change| {
            let covers = |path: &String| change.path == *path || is_below(&change.path, path);
            paths.is_empty() || paths.iter().any(covers)
        };
        let changes = self.changes()?;
        Ok(changes.iter().filter(is_wanted).map(|change| self.file_diff(&change.path)).collect())
    }

    fn run(&mut self, command: &Command, _: Option<u32>) -> Result<Output, HostError> {
        self.commands.push(command.clone());
        if let Some(declared) = &self.declared {
            declared.command(command).map_err(HostError::Denied)?;
        }
        self.scripted(command)
    }

    fn ask(&mut self, question: &Question) -> Result<Answer, HostError> {
        self.questions.push(question.clone());
        if let Some(declared) = &self.declared {
            declared.feature(feature::ORACLE).map_err(HostError::Denied)?;
        }
        let unscripted = || Err(HostError::Failed("no answer is left for the Oracle".into()));
        let text = self.answers.pop_front().unwrap_or_else(unscripted)?;
        let turn = question.thread.clone().map_or(1, |thread| {
            *self.turns.entry(thread).and_modify(|turn| *turn += 1).or_insert(1)
        });
        Ok(Answer { text, turn, extras: Vec::new() })
    }

    #[cfg(feature = "contract-1.1")]
    fn scratch_path(&mut self) -> Result<String, HostError> {
        Ok("/scratch".into())
    }

    #[cfg(feature = "contract-1.1")]
    fn scratch_read(&mut self, name: &str, offset: u64, length: u32) -> Result<Vec<u8>, HostError> {
        self.script.read(&inside(name)?, offset, length)
    }

    #[cfg(feature = "contract-1.1")]
    fn trial_run(
        &mut self,
        tree: &Tree,
        command: &Command,
        _: Option<u32>,
    ) -> Result<Output, HostError> {
        self.run_on(tree, command)
    }

    #[cfg(feature = "contract-1.1")]
    fn trial_check(
        &mut self,
        tree: &Tree,
        index: u32,
        args: &[String],
        _: Option<u32>,
    ) -> Result<Output, HostError> {
        self.check_on(tree, index, args)
    }
}
