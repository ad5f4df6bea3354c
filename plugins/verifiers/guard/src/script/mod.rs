//! What the check commands run, before the change and after it.

mod comparison;
mod make;
mod package;
pub mod selection;
mod shell;
pub mod syntax;
mod tools;
mod tox;
mod walk;

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::Revision;

use self::selection::Selection;
use self::tools::Role;
use self::walk::{Step, Trace};
use crate::discovery::{self, Language, join};
use crate::pattern::Pattern;
use crate::project::Project;
use crate::words::is_among;

pub struct Checks {
    old: Trace,
    /// None if no file on the way has changed.
    new: Option<Trace>,
}

impl Checks {
    pub fn follow(project: &mut Project, commands: &[String]) -> Result<Self> {
        let old = walk::follow(project, commands, Revision::Base)?;
        let is_edited = old.sought.iter().any(|path| project.change(path).is_some());
        let new = is_edited.then(|| walk::follow(project, commands, Revision::Current));
        Ok(Self { old, new: new.transpose()? })
    }

    fn now(&self) -> &Trace {
        self.new.as_ref().unwrap_or(&self.old)
    }

    /// Whether a check runs this source file, or hands it to a program by name.
    pub fn names(&self, path: &str) -> bool {
        let name = discovery::folder_and_name(path).1;
        let hands_over = |step: &Step| {
            step.is_runner()
                && step
                    .words
                    .iter()
                    .any(|word| word.ends_with(name) && join(&step.place.folder, word) == path)
        };
        [&self.old, self.now()]
            .iter()
            .any(|trace| trace.programs.contains(path) || trace.steps.iter().any(hands_over))
    }

    pub fn runs(&self, program: &str) -> bool {
        self.now().steps.iter().any(|step| step.name == program)
    }

    /// Whether a runner is started in a new way, so that it may also report in a new way.
    pub fn have_new_runner(&self) -> bool {
        self.now().steps.iter().any(|step| step.is_runner() && self.is_new(step))
    }

    fn is_new(&self, step: &Step) -> bool {
        self.old.steps.iter().all(|old| old.words != step.words)
    }

    /// Whether a test that moved has left the files that the runners are given.
    pub fn loses(&self, from: &str, to: &str) -> bool {
        let takes = |trace: &Trace, path: &str| {
            trace.steps.iter().filter_map(Step::selection).any(
                |(language, Selection { targets, .. })| {
                    discovery::language(path) == Some(language)
                        && (targets.is_empty()
                            || targets.iter().any(|target| Pattern::new(target).matches(path)))
                },
            )
        };
        takes(&self.old, from) && !takes(self.now(), to)
    }
}

impl Step {
    fn is_runner(&self) -> bool {
        matches!(self.role, Role::Runner(_))
    }

    /// With targets as paths from the project's root.
    fn selection(&self) -> Option<(Language, Selection)> {
        let Role::Runner(language) = self.role else { return None };
        let has_subcommand = is_among(&self.name, "bun deno react-scripts ng playwright");
        let arguments = self.words.get(1 + usize::from(has_subcommand)..).unwrap_or_default();
        let Selection { filters, mut targets } = selection::read(language, arguments);
        targets.extend((targets.is_empty() && !self.place.folder.is_empty()).then(|| ".".into()));
        let targets = targets.iter().map(|target| join(&self.place.folder, target)).collect();
        Some((language, Selection { filters, targets }))
    }
}
