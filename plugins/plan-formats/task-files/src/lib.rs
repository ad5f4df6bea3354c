//! The task files of other tools. They share one component, because ralph has to load every plan
//! format in order to find out whose a file is.

/// A regular expression that is compiled once.
macro_rules! regex {
    ($($pattern:literal),+) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new(concat!($($pattern),+)).expect("the pattern is valid")
        });
        &*REGEX
    }};
}

mod backlog;
mod beads;
mod bmad;
mod data;
mod graph;
mod kiro;
mod markdown;
mod openspec;
mod ralphex;
mod ralphy;
mod source;
mod spec_kit;
mod sprint;
mod stages;
mod task_master;
mod wording;

use ralph_plugin_sdk::plan_format::{Plan, Project, Rewrite};
use ralph_plugin_sdk::{Error, Manifest, PlanFormat, Result};

use self::markdown::Document;
use self::source::{Found, Mark, Source};

pub struct TaskFiles;

impl PlanFormat for TaskFiles {
    const LOCATIONS: &[&str] = &[
        "specs/*/tasks.md",
        ".specify/specs/*/tasks.md",
        ".kiro/specs/*/tasks.md",
        "openspec/changes/*/tasks.md",
        "docs/plans/*.md",
        "_bmad-output/implementation-artifacts/sprint-status.yaml",
        "_bmad-output/implementation-artifacts/*.md",
        "docs/sprint-artifacts/sprint-status.yaml",
        "docs/sprint-artifacts/*.md",
        "docs/stories/*.md",
        ".taskmaster/tasks/tasks.json",
        "tasks/tasks.json",
        ".beads/issues.jsonl",
        "backlog/tasks",
        ".backlog/tasks",
        "tasks.yaml",
        "tasks.yml",
        "IMPLEMENTATION_PLAN.md",
        // Other tools keep these in forms that ralph reads itself.
        "PRD.md",
        "fix_plan.md",
        "@fix_plan.md",
        ".ralph/fix_plan.md",
        "feature_list.json",
    ];

    fn manifest() -> Manifest {
        let description = "Reads spec-kit, Kiro, OpenSpec, ralphex, BMAD, Task Master, beads, \
            ralphy, Backlog.md and plans of stages";
        Manifest::new("task-files", env!("CARGO_PKG_VERSION"), description)
    }

    fn read(project: &Project, path: &str) -> Result<Option<Plan>> {
        let mut plan = find(&Source { project, path, mark: None })?.map(|found| found.plan);
        // None of these tools records that a task only verifies, so its words have told that.
        let stories = plan.iter_mut().flat_map(|plan| &mut plan.stories);
        for story in stories.filter(|story| story.kind.as_deref() == Some("check")) {
            story.extras.push(("kind-is-guessed".into(), "true".into()));
        }
        Ok(plan)
    }

    fn mark(project: &Project, path: &str, story: usize, done: bool) -> Result<Vec<Rewrite>> {
        let found = find(&Source { project, path, mark: Some(Mark { story, done }) })?;
        found.ok_or_else(|| Error::new(format!("{path} is no longer a plan")))?.rewrites(project)
    }
}

ralph_plugin_sdk::export_plan_format!(TaskFiles);

fn find(source: &Source) -> Result<Option<Found>> {
    if source.project.folder(source.path).is_some() {
        return backlog::read(source);
    }
    // ralph itself says why a file cannot be read.
    let Some(text) = source.text(source.path) else { return Ok(None) };
    match source.name().rsplit_once('.').unwrap_or_default().1 {
        "jsonl" => beads::read(source, &text),
        "json" => {
            // ralph itself says what is wrong with JSON.
            let Ok(root) = data::json(&text, 0) else { return Ok(None) };
            Ok(task_master::read(source, &text, &root)?
                .or_else(|| ralphy::read_json(source, &text, &root)))
        }
        "yaml" | "yml" => match sprint::statuses(&text) {
            Some(statuses) => {
                let statuses = statuses.map_err(|fault| fault.within(source.path, &text))?;
                Ok(Some(sprint::read(source, &text, &statuses)))
            }
            None => {
                let root =
                    data::yaml(&text, 0).map_err(|fault| fault.within(source.path, &text))?;
                ralphy::read(source, &text, &root)
            }
        },
        _ => {
            let document = Document::parse(source.path, &text);
            // Its stages may be divided into tasks that look like ralphex's.
            let is_staged = source.name() == stages::FILE_NAME && document.text.contains("Stage");
            if let Some(found) = is_staged.then(|| stages::read(source, &document)).flatten() {
                return Ok(Some(found));
            }
            let formats = [
                bmad::read,
                spec_kit::read,
                ralphex::read,
                kiro::read,
                openspec::read,
                stages::read,
            ];
            Ok(formats.iter().find_map(|read| read(source, &document)))
        }
    }
}

#[cfg(test)]
mod tests;
