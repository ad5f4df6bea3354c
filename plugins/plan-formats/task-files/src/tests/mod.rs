mod data;
mod markdown;
mod properties;
mod stages;

use std::fs;
use std::path::Path;

use ralph_plugin_sdk::plan_format::{Plan, State, Story};
use ralph_plugin_sdk::testing::FakeProject;

use crate::TaskFiles;

const SPEC_KIT: &str = "specs/001-tide-table/tasks.md";
const KIRO: &str = ".kiro/specs/tide-alerts/tasks.md";
const OPENSPEC: &str = "openspec/changes/add-moon-phase/tasks.md";
const RALPHEX: &str = "docs/plans/20260105-tide-cache.md";
const STAGES: &str = "IMPLEMENTATION_PLAN.md";
const BMAD: &str = "_bmad-output/implementation-artifacts/1-2-harbour-picker.md";
const SPRINT: &str = "_bmad-output/implementation-artifacts/sprint-status.yaml";
const TASK_MASTER: &str = ".taskmaster/tasks/tasks.json";
const BEADS: &str = ".beads/issues.jsonl";
const RALPHY: &str = "tasks.yaml";
const BACKLOG: &str = "backlog/tasks";

/// The path and text of each file in `samples/`.
fn sample_files() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples");
    let mut waiting = vec![root.clone()];
    let mut files = Vec::new();
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
            files.push((name, fs::read_to_string(path).unwrap()));
        }
    }
    files
}

fn samples() -> FakeProject {
    sample_files().iter().fold(FakeProject::new(), |project, (path, text)| project.file(path, text))
}

#[track_caller]
fn read(project: &FakeProject, path: &str) -> Plan {
    project.read::<TaskFiles>(path).unwrap().expect("it is recognised")
}

#[track_caller]
fn read_text(path: &str, text: &str) -> Plan {
    read(&FakeProject::new().file(path, text), path)
}

/// Each story's id, with `+` if it is done, `-` if cancelled and `?` if deferred.
fn outline(plan: &Plan) -> String {
    let shown = |story: &Story| {
        let sign = match story.state {
            State::Open => "",
            State::Done => "+",
            State::Cancelled => "-",
            State::Deferred(_) => "?",
        };
        format!("{}{sign}", if story.id.is_empty() { &story.title } else { &story.id })
    };
    plan.stories.iter().map(shown).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn story<'a>(plan: &'a Plan, id: &str) -> &'a Story {
    plan.stories.iter().find(|story| story.id == id).expect(id)
}

#[track_caller]
fn note<'a>(story: &'a Story, label: &str) -> &'a str {
    &story.notes.iter().find(|note| note.label.starts_with(label)).expect(label).text
}

fn stages(plan: &Plan) -> Vec<u32> {
    plan.stories.iter().filter_map(|story| story.stage).collect()
}

fn warnings(plan: &Plan) -> Vec<&str> {
    plan.warnings.iter().map(|warning| warning.message.as_str()).collect()
}

/// Marks the story, and checks that each `(old, new)` is all that changes in `file`.
#[track_caller]
fn marks(project: &mut FakeProject, path: &str, id: &str, file: &str, changes: &[(&str, &str)]) {
    let mut expected = project.text(file).to_owned();
    for (old, new) in changes {
        assert_eq!(expected.matches(old).count(), 1, "{old}");
        expected = expected.replace(old, new);
    }
    let stories = read(project, path).stories;
    let position = stories.iter().position(|story| story.id == id || story.title == id).unwrap();
    project.mark::<TaskFiles>(path, position, stories[position].state != State::Done).unwrap();
    assert_eq!(project.text(file), expected);
}

#[test]
fn what_ralph_reads_itself_is_left_to_it() {
    for (path, text) in [
        ("PRD.md", "# Tide\n## Phase 1\n**Status**: Started\n- [ ] 1.1 a\n- [ ] T001 b\n"),
        ("tasks.md", "## 1. Model\n- [ ] 1.1 a\n"),
        ("plan.md", "### Task 1: a\n- [ ] b\n## More\n- [ ] c\n- [ ] d\n- [ ] e\n"),
        ("tasks.json", r#"{"tasks": [{"title": "a", "completed": false}]}"#),
        ("tasks.json", r#"{"tasks": [{"title": "a", "parallel_group": 1, "check": "make"}]}"#),
        ("plan.json", r#"{"userStories": [], "later": {"tasks": []}}"#),
        ("Taskfile.yml", "tasks:\n  build:\n    cmds: [make]\n"),
    ] {
        assert_eq!(FakeProject::new().file(path, text).read::<TaskFiles>(path).unwrap(), None);
    }
}

#[test]
fn only_clear_words_set_a_task_aside_or_make_it_a_check() {
    use crate::wording::{kind, reason_not_to_run, reason_not_to_run_under};
    for title in [
        "Optional: cache it",
        "(Optional) Cache it",
        "Cache it (optional)",
        "Manual smoke test: log in",
        "Manually test in Safari",
        "Ship it [manual]",
        "Add a licence — deferred until the launch",
        "move this plan to `docs/plans/completed/`",
    ] {
        assert!(reason_not_to_run(title).is_some(), "{title}");
    }
    for title in [
        "Add an optional field",
        "Optional fields default to null",
        "Take a name (optional) and an age",
        "Manual override for the pump",
        "Load images with a deferred script",
        "Move the plan picker",
        "Create User model with name (required), bio (optional)",
        "Add a bio field (optional)",
        "Add triggers: cron, webhook (manual) in src/t.py",
        "Support both ways to pay (deferred, at once)",
    ] {
        assert_eq!(reason_not_to_run(title), None, "{title}");
    }
    for (heading, is_run) in [
        ("5. Optional (Not Needed Now)", false),
        ("Phase 6: Future Work", false),
        ("Tests for User Story 1 (OPTIONAL - only if tests requested)", true),
        ("3. Optional chaining", true),
        ("Phase 6: Future Work Orders", true),
        ("2. Out of scope handling", true),
        ("Profile (optional fields)", true),
        ("Manual verification queue", true),
        ("Out of Scope (for now)", false),
        ("Polish (Optional)", false),
        ("Deferred to version 2", false),
        ("12. Integration & Manual Testing", true),
    ] {
        assert_eq!(reason_not_to_run_under(heading).is_none(), is_run, "{heading}");
    }
    for (title, is_check) in [
        ("Checkpoint - make sure that the tests pass", true),
        ("Run the linter and the tests", true),
        ("Verify acceptance criteria", true),
        ("Verify that dark mode works", true),
        ("Verify TypeScript compilation", true),
        ("Verify email addresses", false),
        ("Confirm order before payment", false),
        ("Validate the form", false),
        ("Confirm dialog before deleting an account", false),
        ("Checkpoint the database hourly", false),
        ("Run the tests and update the snapshots", false),
    ] {
        assert_eq!(kind(title).is_some(), is_check, "{title}");
    }
}
