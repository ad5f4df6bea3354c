//! Compares what the check commands run with what they ran.

mod recipes;
pub mod shell;
pub mod tools;
mod walk;

use ralph_plugin_sdk::Result;
use ralph_plugin_sdk::verifier::Revision;

use self::shell::Effect;
use self::tools::{Role, Selection};
use self::walk::{Course, Step};
use crate::discovery::{self, Language, join};
use crate::findings::Findings;
use crate::pattern::{self, Pattern};
use crate::project::Project;

pub struct Checks {
    old: Course,
    /// None if no file on the way has changed.
    new: Option<Course>,
}

impl Checks {
    pub fn follow(project: &mut Project, commands: &[String]) -> Result<Self> {
        let old = walk::follow(project, commands, Revision::Base)?;
        let is_edited = old.sought.iter().any(|path| project.change(path).is_some());
        let new = is_edited.then(|| walk::follow(project, commands, Revision::Current));
        Ok(Self { old, new: new.transpose()? })
    }

    fn now(&self) -> &Course {
        self.new.as_ref().unwrap_or(&self.old)
    }

    /// Whether a check runs this source file, or hands it to a program by name.
    pub fn names(&self, path: &str) -> bool {
        let name = discovery::folder_and_name(path).1;
        let hands_over = |step: &Step| {
            matches!(step.role, Role::Runner(_))
                && step
                    .words
                    .iter()
                    .any(|word| word.ends_with(name) && join(&step.place.folder, word) == path)
        };
        [&self.old, self.now()]
            .iter()
            .any(|it| it.programs.contains(path) || it.steps.iter().any(hands_over))
    }

    pub fn runs(&self, program: &str) -> bool {
        self.now().steps.iter().any(|step| step.name == program)
    }

    /// Whether a runner is started in a new way, so that it may also report in a new way.
    pub fn have_new_runner(&self) -> bool {
        let is_new = |step: &Step| self.old.steps.iter().all(|old| old.words != step.words);
        self.now().steps.iter().any(|step| is_runner(step) && is_new(step))
    }

    /// Whether a test that moved has left the files that the runners are given.
    pub fn loses(&self, from: &str, to: &str) -> bool {
        let takes = |course: &Course, path: &str| {
            course.steps.iter().filter_map(|step| Some((step, selection(step)?))).any(
                |(_, (language, it))| {
                    discovery::language(path) == Some(language)
                        && (it.targets.is_empty()
                            || it.targets.iter().any(|it| Pattern::new(it).matches(path)))
                },
            )
        };
        takes(&self.old, from) && !takes(self.now(), to)
    }

    pub fn judge(&self, project: &mut Project, findings: &mut Findings) -> Result<()> {
        let Some(new) = &self.new else { return Ok(()) };
        let counts = |step: &&Step| step.place.effect <= Effect::Avoidable;
        for old in self.old.steps.iter().filter(counts).filter(|it| it.role != Role::Chore) {
            let is_same =
                |step: &&Step| step.words == old.words && step.place.folder == old.place.folder;
            let holds = |step: &&Step| step.place.effect <= old.place.effect;
            // A script that was missing has been written.
            let is_supplied = new.followed.contains(&old.words);
            if is_supplied || new.steps.iter().filter(is_same).any(|it| holds(&it)) {
                continue;
            }
            let mut heirs: Vec<&Step> = new.steps.iter().filter(is_same).collect();
            if heirs.is_empty() {
                let is_fresh = |step: &Step| self.old.steps.iter().all(|it| it.words != step.words);
                let is_kin = |step: &Step| {
                    step.role == old.role
                        && (is_runner(old) || (step.name == old.name && is_fresh(step)))
                };
                heirs.extend(new.steps.iter().filter(|it| is_kin(it)));
            }
            let command = old.words.join(" ");
            let is_essential = self.is_essential(old);
            let (step, objection) = match heirs.first().copied() {
                Some(heir) if !heirs.iter().any(holds) => (heir, Some(excuse(heir))),
                Some(heir) => {
                    heirs.retain(holds);
                    (
                        heirs[0],
                        narrowing(old, &heirs, project)?
                            .map(|how| format!("`{}` now runs fewer tests: {how}", heir.name)),
                    )
                }
                None if self.is_replaced(old, new) => (old, None),
                None => (old, Some(format!("the check no longer runs `{command}`"))),
            };
            let (path, line) = self.culprit(step, project);
            match objection.filter(|_| is_essential) {
                Some(message) => findings.reject(path, line, message),
                None => findings.warn(path, line, format!("the check's step `{command}` changed")),
            }
        }
        Ok(())
    }

    /// Beside a test runner, unknown programs and the shell's own tests only prepare for it.
    fn is_essential(&self, step: &Step) -> bool {
        let is_test = |word: &String| {
            word.contains("test") || word.contains("spec") || word.contains("check")
        };
        let has_runner = self.old.steps.iter().any(is_runner);
        let is_alone = self.old.steps.iter().filter(|it| it.role != Role::Chore).count() == 1;
        match step.role {
            Role::Unknown => !has_runner && (is_alone || step.words.iter().any(is_test)),
            _ => !has_runner || !tools::is_among(&step.name, "test [ [[ grep exit false"),
        }
    }

    /// Whether something new may be doing the work of `lost`.
    fn is_replaced(&self, lost: &Step, new: &Course) -> bool {
        let is_fresh = |step: &&Step| {
            step.place.effect <= lost.place.effect
                && self.old.steps.iter().all(|it| it.words != step.words)
        };
        new.steps.iter().filter(is_fresh).any(|step| match step.role {
            Role::Chore => false,
            Role::Checker => !is_runner(lost),
            Role::Runner(_) => true,
            Role::Unknown => {
                !is_runner(lost)
                    || step.words.iter().any(|it| it.contains("test") || it.contains("spec"))
            }
        })
    }

    /// The line to mend: on the way to `step`, the innermost in a file that changed.
    fn culprit<'a>(&'a self, step: &'a Step, project: &Project) -> (&'a str, u32) {
        let edited = step.place.trail.iter().rev().find(|(path, _)| project.change(path).is_some());
        let added = || {
            let is_new = |it: &&(String, u32, Vec<String>)| {
                self.old.commands.iter().all(|old| old.0 != it.0)
            };
            self.now().commands.iter().find(is_new).map(|it| (it.0.as_str(), it.1))
        };
        let any = || {
            self.old
                .sought
                .iter()
                .find(|path| project.change(path).is_some())
                .map(|path| (path.as_str(), 1))
        };
        edited
            .map(|(path, line)| (path.as_str(), *line))
            .or_else(added)
            .or_else(any)
            .unwrap_or(("", 1))
    }
}

fn is_runner(step: &Step) -> bool {
    matches!(step.role, Role::Runner(_))
}

fn excuse(step: &Step) -> String {
    let command = step.words.join(" ");
    match step.place.effect {
        Effect::Ignored => format!("the check now ignores a failure of `{command}`"),
        Effect::Unreached => format!("the check no longer reaches `{command}`"),
        _ => format!("the check can now end successfully before `{command}`"),
    }
}

/// With targets as paths from the project's root.
fn selection(step: &Step) -> Option<(Language, Selection)> {
    let Role::Runner(language) = step.role else { return None };
    let arguments = step.words.iter().skip(
        1 + usize::from(matches!(
            step.name.as_str(),
            "bun" | "deno" | "react-scripts" | "ng" | "playwright"
        )),
    );
    let Selection { filters, mut targets } =
        tools::selection(language, &arguments.cloned().collect::<Vec<_>>());
    targets.extend((targets.is_empty() && !step.place.folder.is_empty()).then(|| ".".into()));
    let targets = targets.iter().map(|target| join(&step.place.folder, target)).collect();
    Some((language, Selection { filters, targets }))
}

/// How `heirs` together run less than `old` did.
fn narrowing(old: &Step, heirs: &[&Step], project: &mut Project) -> Result<Option<String>> {
    let Some((language, before)) = selection(old) else { return Ok(None) };
    let mut after: Vec<Selection> = heirs.iter().filter_map(|it| Some(selection(it)?.1)).collect();
    let is_new = |filter: &&String| !before.filters.contains(filter) && !is_harmless(filter);
    let first_new = after.iter().flat_map(|it| &it.filters).find(is_new).cloned();
    after.retain(|it| !it.filters.iter().any(|filter| is_new(&filter)));
    if after.is_empty() {
        return Ok(first_new.map(|filter| format!("it was given `{filter}`")));
    }
    let is_whole = |step: &Step| step.words.iter().any(|it| it == "--workspace" || it == "--all");
    if language == Language::Rust && is_whole(old) && !heirs.iter().any(|it| is_whole(it)) {
        return Ok(Some("it no longer covers the workspace".into()));
    }
    let targets: Vec<String> = after.iter().flat_map(|it| it.targets.clone()).collect();
    let is_kept =
        !before.targets.is_empty() && before.targets.iter().all(|it| targets.contains(it));
    if is_kept || after.iter().any(|it| it.targets.is_empty()) {
        return Ok(None);
    }
    let files = project.lasting_tests(language)?;
    Ok(pattern::first_lost(&files, &before.targets, &targets)
        .map(|path| format!("{path} is left out")))
}

/// Leaving out a folder of other people's code or of built files.
pub fn is_harmless(filter: &str) -> bool {
    let is_exclusion =
        filter.to_ascii_lowercase().contains("ignore") || filter.starts_with("--exclude");
    let mut words = filter.split(|it: char| !it.is_alphanumeric() && it != '_');
    is_exclusion
        && !filter.contains("test_")
        && words.any(|it| tools::is_among(it, "node_modules dist build venv vendor"))
}
