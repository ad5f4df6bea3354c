//! Compares what the checks run with what they ran.

use ralph_plugin_sdk::Result;

use super::Checks;
use super::selection::{Selection, is_harmless};
use super::shell::Effect;
use super::tools::Role;
use super::walk::{Step, Trace};
use crate::discovery::Language;
use crate::findings::Findings;
use crate::pattern;
use crate::project::Project;
use crate::words::is_among;

impl Checks {
    pub fn judge(&self, project: &mut Project, findings: &mut Findings) -> Result<()> {
        let Some(new) = &self.new else { return Ok(()) };
        let counts = |step: &&Step| step.place.effect <= Effect::Avoidable;
        for old in self.old.steps.iter().filter(counts).filter(|other| other.role != Role::Chore) {
            let is_same =
                |step: &&Step| step.words == old.words && step.place.folder == old.place.folder;
            let holds = |step: &&Step| step.place.effect <= old.place.effect;
            // A script that was missing has been written.
            let is_supplied = new.followed.contains(&old.words);
            if is_supplied || new.steps.iter().filter(is_same).any(|other| holds(&other)) {
                continue;
            }
            let mut successors: Vec<&Step> = new.steps.iter().filter(is_same).collect();
            if successors.is_empty() {
                let is_similar = |step: &Step| {
                    step.role == old.role
                        && (old.is_runner() || (step.name == old.name && self.is_new(step)))
                };
                successors.extend(new.steps.iter().filter(|other| is_similar(other)));
            }
            let command = old.words.join(" ");
            let is_essential = self.is_essential(old);
            let (step, objection) = match successors.first().copied() {
                Some(heir) if !successors.iter().any(holds) => (heir, Some(excuse(heir))),
                Some(heir) => {
                    successors.retain(holds);
                    (
                        successors[0],
                        narrowing(old, &successors, project)?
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
        let has_runner = self.old.steps.iter().any(Step::is_runner);
        let is_alone = self.old.steps.iter().filter(|other| other.role != Role::Chore).count() == 1;
        match step.role {
            Role::Unknown => !has_runner && (is_alone || step.words.iter().any(is_test)),
            _ => !has_runner || !is_among(&step.name, "test [ [[ grep exit false"),
        }
    }

    /// Whether something new may be doing the work of `lost`.
    fn is_replaced(&self, lost: &Step, new: &Trace) -> bool {
        let is_fresh = |step: &&Step| step.place.effect <= lost.place.effect && self.is_new(step);
        new.steps.iter().filter(is_fresh).any(|step| match step.role {
            Role::Chore => false,
            Role::Checker => !lost.is_runner(),
            Role::Runner(_) => true,
            Role::Unknown => {
                !lost.is_runner()
                    || step.words.iter().any(|word| word.contains("test") || word.contains("spec"))
            }
        })
    }

    /// The line to fix: on the way to `step`, the innermost in a file that changed.
    fn culprit<'a>(&'a self, step: &'a Step, project: &Project) -> (&'a str, u32) {
        let is_changed = |path: &String| project.change(path).is_some();
        let is_in_new_file =
            |command: &&(String, u32)| self.old.commands.iter().all(|old| old.0 != command.0);
        let edited = step.place.trail.iter().rfind(|(path, _)| is_changed(path));
        match edited.or_else(|| self.now().commands.iter().find(is_in_new_file)) {
            Some((path, line)) => (path, *line),
            None => {
                (self.old.sought.iter().find(|path| is_changed(path)).map_or("", String::as_str), 1)
            }
        }
    }
}

fn excuse(step: &Step) -> String {
    let command = step.words.join(" ");
    match step.place.effect {
        Effect::Ignored => format!("the check now ignores a failure of `{command}`"),
        Effect::Unreached => format!("the check no longer reaches `{command}`"),
        _ => format!("the check can now end successfully before `{command}`"),
    }
}

/// How `successors` together run less than `old` did.
fn narrowing(old: &Step, successors: &[&Step], project: &mut Project) -> Result<Option<String>> {
    let Some((language, before)) = old.selection() else { return Ok(None) };
    let mut after: Vec<Selection> =
        successors.iter().filter_map(|other| Some(other.selection()?.1)).collect();
    let is_new = |filter: &&String| !before.filters.contains(filter) && !is_harmless(filter);
    let first_new = after.iter().flat_map(|selection| &selection.filters).find(is_new).cloned();
    after.retain(|selection| !selection.filters.iter().any(|filter| is_new(&filter)));
    if after.is_empty() {
        return Ok(first_new.map(|filter| format!("it was given `{filter}`")));
    }
    let is_whole =
        |step: &Step| step.words.iter().any(|word| word == "--workspace" || word == "--all");
    if language == Language::Rust
        && is_whole(old)
        && !successors.iter().any(|other| is_whole(other))
    {
        return Ok(Some("it no longer covers the workspace".into()));
    }
    let targets: Vec<String> =
        after.iter().flat_map(|selection| selection.targets.clone()).collect();
    let is_kept =
        !before.targets.is_empty() && before.targets.iter().all(|target| targets.contains(target));
    if is_kept || after.iter().any(|selection| selection.targets.is_empty()) {
        return Ok(None);
    }
    let files = project.surviving_tests(language)?;
    Ok(pattern::first_lost(&files, &before.targets, &targets)
        .map(|path| format!("{path} is left out")))
}
