//! Other tools' plans, through the built-in plan format.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::json;

use crate::support::Project;
use crate::support::loops::{CHECK, assert_holds};
use crate::support::unruly::Unruly;

const SPEC_KIT: &str = "specs/001-tide-table/tasks.md";
const KIRO: &str = ".kiro/specs/tide-alerts/tasks.md";
const OPENSPEC: &str = "openspec/changes/add-moon-phase/tasks.md";
const LINTER: &str = "backlog/tasks/task-002 - add-a-linter.md";

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("plugins/plan-formats/task-files/samples")
}

/// A project with one file or folder of the samples, and `script` as its agent.
fn with_sample(name: &str, script: &str) -> Project {
    let project = Project::new();
    let mut waiting = vec![samples().join(name)];
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let name = path.strip_prefix(samples()).unwrap();
            project.write(name.to_str().unwrap(), fs::read(&path).unwrap());
        }
    }
    project.script(script, CHECK).commit("plan");
    project
}

fn stories_run(project: &Project) -> String {
    project.turns().join(" ").replace("worker ", "")
}

#[test]
fn each_tools_plan_is_found_run_and_committed() {
    for (name, order) in [
        ("specs", "T003 T004 T005"),
        (".kiro", "2.2 3"),
        ("openspec", "1.2 2.1 2.2"),
        ("docs", "Task-2 Task-3"),
        ("IMPLEMENTATION_PLAN.md", "Stage-2 Stage-3"),
        ("_bmad-output/implementation-artifacts/1-2-harbour-picker.md", "Task-2"),
        (".taskmaster", "3.1 3.2 2"),
        (".beads", "tide-7c tide-0a"),
        ("backlog", "task-002"),
    ] {
        let project = with_sample(name, "work; claim");
        project.ralph(&["run"]).exits(0);
        assert_eq!(stories_run(&project), order);
        assert_eq!(project.commits().len(), project.turns().len(), "{name}");
        project.assert_clean();
        project.ralph(&["run"]).exits(0);
        assert_eq!(stories_run(&project), order, "{name} was not marked");
    }
}

#[test]
fn the_built_in_reads_and_marks_every_sample() {
    let samples = samples();
    let args = ["plugin", "test", "task-files", "--samples", samples.to_str().unwrap()];
    Project::new()
        .ralph(&args)
        .exits(0)
        .says("ok    reads and marks backlog/tasks")
        .says("0 skipped");
}

#[test]
fn the_prompt_has_what_the_task_points_to() {
    let project = with_sample(".kiro", "");
    let preview =
        project.ralph(&["run", "--dry-run"]).exits(0).says("2.3 is not run: it is optional");
    let parts = [
        "# Your story: 2.2 - Queue alerts in the engine",
        "Part of: 2 Build the alert engine",
        "WHEN an item repeats THEN the system SHALL keep one",
        "- `.kiro/specs/tide-alerts/design.md`",
    ];
    assert_holds(&preview.stdout, &parts);

    project.write("fix_plan.md", "## High\n- [ ] Sort\n## Notes\n- Never change the format\n");
    project.ralph(&["run", "--dry-run", "--prd", "fix_plan.md"]).exits(0).says("Never change the");
}

#[test]
fn implied_order_holds_with_several_jobs() {
    let script = r#"case $RALPH_STORY in
        T001) touch "$OUTSIDE/one"; await two ;;
        T002) touch "$OUTSIDE/two"; await one ;;
        *) ls T*.txt > "$OUTSIDE/seen-$RALPH_STORY" ;;
    esac; work; claim"#;
    let project = Project::new();
    let tasks =
        "## One\n- [ ] T001 [P] a\n- [ ] T002 [P] b\n## Two\n- [ ] T003 [P] c\n- [ ] T004 d\n";
    project.write(SPEC_KIT, tasks).script(script, CHECK).commit("plan");
    project.ralph(&["run", "--jobs", "4"]).exits(0);
    assert_eq!(project.noted("seen-T003"), "T001.txt\nT002.txt\n");
    assert_eq!(project.noted("seen-T004"), "T001.txt\nT002.txt\nT003.txt\n");
    assert_eq!(project.read(SPEC_KIT), tasks.replace("[ ]", "[X]"));
}

#[test]
fn a_blocked_story_holds_up_the_next_and_a_skipped_one_does_not() {
    let script =
        r#"[ $RALPH_STORY != 1.2 ] || { echo '<promise>BLOCKED</promise>'; exit; }; work; claim"#;
    let project = with_sample("openspec", script);
    project.ralph(&["run"]).exits(3);
    assert_eq!(stories_run(&project), "1.2");
    project.ralph(&["story", "skip", "2.1"]).exits(0);
    project.ralph(&["run"]).exits(3);
    assert!(!stories_run(&project).contains("2.2"));
    project.ralph(&["story", "skip", "1.2"]).exits(0);
    project.ralph(&["run"]);
    assert_eq!(project.states(), "done skipped skipped done");
}

#[test]
fn a_run_that_began_on_a_plain_checklist_keeps_its_ids() {
    let project = Project::new();
    project.write("work/tasks.md", "- [ ] 1.1 a\n- [ ] 1.2 b\n");
    // With this file beside it, the checklist is OpenSpec's.
    project.script("echo Why > work/proposal.md; hang", CHECK).commit("plan");
    let running = project.start_hanging(&["run", "--prd", "work/tasks.md"], 1);
    running.signal(Signal::KILL);
    running.wait();
    project.outlive("hanging");
    project.rescript("work; claim").ralph(&["resume"]).exits(0);
    assert!(project.turns().iter().all(|turn| turn.starts_with("worker S-")));
    assert_eq!(project.read("work/tasks.md"), "- [x] 1.1 a\n- [x] 1.2 b\n");
    project.assert_clean();
}

#[test]
fn an_agents_tick_is_a_claim_and_its_other_edits_are_undone() {
    let script = format!("work; edit 's/\\[ \\]/[x]/; /2.2/d' {OPENSPEC}");
    let project = with_sample("openspec", &script);
    let before = project.read(OPENSPEC);
    project
        .ralph(&["run", "--max-iterations", "1"])
        .exits(1)
        .says("deleted 2.2")
        .says("ticked 2.1");
    assert_eq!(project.read(OPENSPEC), before.replace("[ ] 1.2", "[x] 1.2"));
    project.assert_clean();
}

#[test]
fn a_task_that_an_agent_adds_is_run() {
    let tasks = "- [ ] 1. a\n  - Add the view\n  - [ ] 1.1 b\n";
    for (line, tick, order) in [
        ("- [ ] 2. c", "", "1.1 2"),
        ("- [ ] 2. Run the tests", "", "1.1 2"),
        ("  - [ ] 1.2 c", "", "1.1 1.2"),
        ("  - [ ] 1.2 c", "s/. ] 1.1/[x] 1.1/", "1.1 1.2"),
    ] {
        let add = format!("edit '{tick}' {KIRO}; echo '{line}' >> {KIRO}");
        let script = format!("work; if [ $turn = 1 ]; then {add}; fi; claim");
        let project = Project::new();
        project.write(KIRO, tasks).script(&script, CHECK).commit("plan");
        project.ralph(&["run"]).exits(0).never_says("put back");
        assert_eq!(stories_run(&project), order, "{line}");
        assert_eq!(project.read(KIRO), format!("{tasks}{line}\n").replace("[ ]", "[x]"));
    }
}

#[test]
fn a_claim_falls_with_a_sub_task_that_cannot_be_kept() {
    for (plan, tasks, line, jobs) in [
        (OPENSPEC, "- [ ] 1.1 a\n", "  - [ ] 1.1.1 Handle leap years", "1"),
        (OPENSPEC, "- [x] 1.0 z\n- [ ] 1.1 a\n", "  - [ ] Handle leap years", "2"),
        ("docs/plans/a.md", "### Task 1: a\n- [ ] b\n", "- [ ] Handle leap years", "1"),
        ("docs/plans/a.md", "### Task 1: a\n- [ ] b\n## Notes\n", "- [ ] Handle leap years", "1"),
        ("PRD.md", "- [ ] a\n", "  - [ ] Handle leap years", "1"),
    ] {
        let script = format!("work; echo '{line}' >> {plan}; claim");
        let project = Project::new();
        project.write(plan, tasks).script(&script, CHECK).commit("plan");
        let ran = project.ralph(&["run", "--max-iterations", "2", "--jobs", jobs]);
        ran.exits(1).never_says("deleted");
        assert_holds(&project.prompt(2), &["Handle leap years", "a task of its own"]);
        assert_eq!(project.read(plan), tasks);
    }
}

#[test]
fn a_subtask_that_an_agent_adds_for_task_master_is_run_or_asked_for_again() {
    const PLAN: &str = ".taskmaster/tasks/tasks.json";
    let plan = |subtasks: &[u32]| {
        let subtask = |id| json!({"id": id, "title": format!("Part {id}"), "status": "pending"});
        let subtasks: Vec<_> = subtasks.iter().map(subtask).collect();
        let task = json!({
            "id": 1, "title": "a", "status": "pending", "acceptanceCriteria": ["It sorts"],
            "subtasks": subtasks,
        });
        format!("{:#}", json!({"master": {"tasks": [task]}}))
    };
    for (before, after, order) in [(&[1][..], &[1, 2][..], "1.1 1.2"), (&[], &[1], "1 1")] {
        let project = Project::new();
        let script = format!("work; [ $turn != 1 ] || cp edited.json {PLAN}; claim");
        project.write(PLAN, plan(before)).write("edited.json", plan(after));
        project.script(&script, CHECK).commit("plan");
        project.ralph(&["run"]).exits(0).never_says("deleted");
        assert_eq!(stories_run(&project), order);
        assert_holds(&project.prompt(2), &[&format!("Part {}", after.len()), "It sorts"]);
    }
}

#[test]
fn an_open_subtask_under_a_task_that_the_agent_calls_done_is_asked_for_again() {
    const PLAN: &str = ".taskmaster/tasks/tasks.json";
    let plan = |status: &str, subtasks| {
        let task = json!({"id": 1, "title": "a", "status": status, "subtasks": subtasks});
        format!("{:#}", json!({"master": {"tasks": [task]}}))
    };
    let left = json!([{"id": 1, "title": "Leftover", "status": "pending"}]);
    let project = Project::new();
    project.write(PLAN, plan("pending", json!([]))).write("edited.json", plan("done", left));
    let script = format!("work; [ $turn != 1 ] || cp edited.json {PLAN}; claim");
    project.script(&script, CHECK).commit("plan").ralph(&["run"]).exits(0);
    assert_holds(&project.prompt(2), &["Leftover"]);
}

#[test]
fn a_remark_under_a_task_is_undone_and_the_claim_stands() {
    let project = Project::new();
    let script = format!("work; echo '  - It uses a table' >> {OPENSPEC}; claim");
    project.write(OPENSPEC, "- [ ] 1.1 a\n").script(&script, CHECK).commit("plan");
    project.ralph(&["run"]).exits(0).says("changed 1.1");
    assert_eq!((&*project.read(OPENSPEC), project.turns().len()), ("- [x] 1.1 a\n", 1));
}

#[test]
fn an_agent_cannot_change_what_a_later_story_cites() {
    let script = "work; edit 's/keep one/keep all/' .kiro/specs/tide-alerts/requirements.md; claim";
    let project = with_sample(".kiro", script);
    project.write(KIRO, "- [ ] 1. a\n- [ ] 2. b\n  - _Requirements: 2.2_\n").commit("two");
    project.ralph(&["run"]).exits(0);
    assert_holds(&project.prompt(2), &["SHALL keep one"]);
}

#[test]
fn a_folder_is_put_back_after_a_crash() {
    let script = format!(
        "edit 's/To Do/Done/; s/An unused/No/' '{LINTER}'; rm backlog/tasks/task-001*; hang"
    );
    let project = with_sample("backlog", &script);
    let before = project.read(LINTER);
    let running = project.start_hanging(&["run"], 1);
    running.signal(Signal::KILL);
    running.wait();
    project.outlive("hanging");
    project.rescript("work; claim").ralph(&["resume"]).exits(0);
    assert!(project.exists("backlog/tasks/task-001 - read-the-gauge.md"));
    assert_eq!(project.read(LINTER), before.replace("To Do", "Done").replace("[ ]", "[x]"));
    project.assert_clean();
}

#[test]
fn a_mark_keeps_the_encoding_and_the_line_ends() {
    let utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let project = Project::new();
    project.write(OPENSPEC, utf16("\u{feff}- [ ] 1.1 優先\r\n")).commit("plan");
    project.ralph(&["story", "done", "1.1"]).exits(0);
    assert_eq!(fs::read(project.root.join(OPENSPEC)).unwrap(), utf16("\u{feff}- [x] 1.1 優先\r\n"));
}

#[test]
fn several_unfinished_plans_are_named_and_a_prd_json_wins() {
    let project = with_sample(".kiro", "");
    project.write(OPENSPEC, "- [x] 1.1 a\n").write("docs/plans/idea.md", "Prose.\n");
    project.write(".taskmaster/tasks/tasks.json", r#"{"master": {"tasks": []}}"#);
    project.ralph(&["lint"]).exits(0).says(&format!("{KIRO}:13: warning: 2.3 is not run"));
    project.write(OPENSPEC, "- [ ] 1.1 a\n");
    project.ralph(&["lint"]).exits(2).says(&format!("several plans: {KIRO}, {OPENSPEC}"));
    project
        .ralph(&["lint", "--prd", "openspec"])
        .exits(0)
        .says(&format!("{OPENSPEC}: no problems"));

    project.write("docs/prd.json", r#"[{"title": "a", "passes": true}]"#);
    let cache = project.outside.join("cache");
    let mut lint = project.ralph_command(&["lint"]);
    let printed = lint.env("XDG_CACHE_HOME", &cache).output().unwrap().stdout;
    assert!(printed.starts_with(b"docs/prd.json") && !cache.exists(), "a plugin was compiled");
}

#[test]
fn what_no_format_knows_is_refused_with_what_was_looked_for() {
    let project = Project::new();
    project.write("work.yaml", "jobs: [a]\n").write("docs/notes.md", "Prose.\n");
    for path in ["work.yaml", "docs/notes.md", "docs"] {
        project.ralph(&["lint", "--prd", path]).exits(2).says("ralph looked for").says("Kiro");
    }
    project.write("work.yaml", "tasks:\n  - title: a\n   completed: no\n");
    project.ralph(&["lint", "--prd", "work.yaml"]).exits(2).says("work.yaml:3: not valid YAML");
    let cycle = r#"{"master": {"tasks": [{"id": 1, "dependencies": [2]}, {"id": 2, "dependencies": [1]}]}}"#;
    project.write("tasks.json", cycle);
    project
        .ralph(&["lint", "--prd", "tasks.json"])
        .exits(1)
        .says("a dependency cycle: 1 -> 2 -> 1");
}

#[test]
fn a_third_partys_format_runs_as_a_component_and_as_a_library() {
    for (plugin, flags) in [(Unruly::format(), &[][..]), (Unruly::format().native(), &["--native"])]
    {
        let project = Project::new();
        project.add_plugin(&plugin, flags).exits(0).says("rewrite the files of a plan");
        project.write("work.cards", "+a\nb\nc\n").script("work; claim", CHECK).commit("plan");
        project.ralph(&["plugin", "test", "unruly", "--samples", "."]).exits(0).says("0 skipped");
        project.ralph(&["run"]).exits(0);
        assert_eq!(stories_run(&project), "b c");
        assert_eq!(project.git(&["show", "HEAD:work.cards"]), "+a\n+b\n+c");
    }
}

#[test]
fn a_faulty_format_changes_nothing_and_fails_its_checks() {
    let project = Project::new();
    project.add_plugin(&Unruly::format(), &[]).exits(0);
    for (act, fault) in [
        ("panic", "plugin `unruly` panicked"),
        ("claim-unread", "listed README.md among a plan's files, unread"),
        ("read-outside", "is outside the project"),
        ("need-forever", "still needed files after 32 calls"),
        ("mark-all", "did not change just the story \"Card a\""),
        ("write-elsewhere", "rewrote README.md, which is no file of the plan"),
    ] {
        let plan = format!("{act}.cards");
        project.write(&plan, "a\nb\n").commit("plan");
        project.ralph(&["story", "done", "a", "--prd", &plan]).exits(2).says(fault);
        project.assert_clean();
        project.ralph(&["plugin", "test", "unruly", "--samples", "."]).exits(1).says(fault);
        fs::remove_file(project.root.join(plan)).unwrap();
    }
}

#[test]
fn an_edit_to_an_uncommitted_specification_is_saved_from_a_worktree() {
    for (sample, id, file) in [
        (".kiro", "2.2", ".kiro/specs/tide-alerts/design.md"),
        ("openspec", "1.2", "openspec/changes/add-moon-phase/specs/display/spec.md"),
    ] {
        let project = with_sample(sample, &format!("work; echo Queues. >> {file}; claim"));
        let text = project.read(file);
        project.git(&["rm", "--quiet", file]);
        project.commit("without it").write(file, &text);
        let ran = project.ralph(&["run", "--worktree", "--story", id]);
        let ran = ran.exits(0).says(&format!("{file} is not in the story's commit"));
        // A cherry-pick would overwrite the user's copy.
        ran.says("git show refs/ralph/").never_says("cherry-pick");
        assert_holds(&project.saved(file).concat(), &["Queues."]);
        assert_eq!(project.read(file), text);
    }
}

#[test]
fn an_ignored_specification_reaches_every_job() {
    let design = ".kiro/specs/tide-alerts/design.md";
    for ignored in [".kiro/", "design.md"] {
        let script = format!("cp {design} \"$OUTSIDE/seen\"; echo More. >> {design}; work; claim");
        let project = Project::new();
        project.write(KIRO, "- [x] 1. a\n- [ ] 2. b\n").write(design, "Queues.\n");
        project.write(".gitignore", ignored).script(&script, CHECK).commit("plan");
        project.ralph(&["run", "--jobs", "2"]).exits(0);
        assert_eq!(project.noted("seen"), "Queues.\n");
        assert!(!project.git(&["ls-files"]).contains(design));
        assert_holds(&project.saved(design).concat(), &["More."]);
    }
}

#[test]
fn a_note_beside_the_agents_tick_is_saved_and_a_tick_alone_needs_no_word() {
    for note in ["", "The cache is per day."] {
        let script = format!("edit 's/ ] 1/x] 1/' {KIRO}; echo '{note}' >> {KIRO}; work; claim");
        let project = Project::new();
        project
            .write(KIRO, "- [ ] 1. Add alerts\n\n## Notes\n")
            .script(&script, CHECK)
            .commit("plan");
        project.ralph(&["run"]).exits(0);
        let saved = project.saved(KIRO).concat();
        assert_eq!((saved.is_empty(), saved.contains(note)), (note.is_empty(), true));
    }
}

#[test]
fn a_sprints_ignored_story_file_reaches_a_worktree_and_what_is_written_there_is_saved() {
    let folder = "_bmad-output/implementation-artifacts";
    let script =
        format!("cat {folder}/1-1-login.md > seen.txt; echo Notes. > {folder}/notes.md; claim");
    let project = Project::new();
    project.write(".gitignore", "_bmad-output\n").script(&script, CHECK).commit("config");
    project.write(&format!("{folder}/1-1-login.md"), "Lock after five tries.\n");
    let sprint = format!("{folder}/sprint-status.yaml");
    project.write(&sprint, "development_status:\n  1-1-login: ready-for-dev\n");
    project.ralph(&["run", "--worktree", "--prd", &sprint]).exits(0).says("notes.md");
    assert_holds(&project.git(&["log", "-p", "--branches"]), &["Lock after five tries."]);
    assert_holds(&project.saved(&format!("{folder}/notes.md")).concat(), &["Notes."]);
}

#[test]
fn the_next_plan_in_the_same_file_takes_no_mark_for_a_story_that_it_repeats() {
    let project = Project::new();
    project
        .write(".gitignore", ".kiro\n")
        .script("echo $turn >> work.txt; claim", CHECK)
        .commit("config");
    for feature in ["login", "billing"] {
        let tasks = format!("- [ ] 1. Store {feature}\n- [ ] 2. Show {feature}\n- [ ] 3. Log it\n");
        project.write(KIRO, tasks).ralph(&["run", "--worktree"]).exits(0);
    }
    assert_eq!(project.turns().len(), 6);
}

#[test]
fn a_revert_leaves_the_same_story_of_another_plan_alone() {
    let project = Project::new();
    project.script("echo $turn > $turn.txt; claim", CHECK).commit("config");
    let plans = [".kiro/specs/login/tasks.md", ".kiro/specs/billing/tasks.md"];
    for plan in plans {
        project
            .write(plan, "- [ ] 1. Set up\n")
            .commit("plan")
            .ralph(&["run", "--prd", plan])
            .exits(0);
    }
    project.ralph(&["story", "revert", "1", "--prd", plans[0]]).exits(0);
    assert_eq!([project.exists("1.txt"), project.exists("2.txt")], [false, true]);
}

#[test]
fn the_summary_names_a_task_that_a_folder_has_gained() {
    let task = |id| format!("---\nid: task-{id}\ntitle: Task {id}\nstatus: To Do\n---\n");
    let script = format!("printf '%s' '{}' > backlog/tasks/task-2.md; work; claim", task(2));
    let project = Project::new();
    project.write("backlog/tasks/task-1.md", task(1)).script(&script, CHECK).commit("plan");
    project.ralph(&["run"]).exits(0).says("the plan has gained task-2");
}

#[test]
fn an_agent_may_file_a_bug_in_beads() {
    let issue = |id, kind| {
        format!(r#"{{"id":"{id}","title":"Do {id}","status":"open","issue_type":"{kind}"}}"#)
    };
    let script = format!(
        "[ $turn = 1 ] && echo '{}' >> .beads/issues.jsonl; work; claim",
        issue("a-2", "bug")
    );
    let project = Project::new();
    project
        .write(".beads/issues.jsonl", issue("a-1", "task") + "\n")
        .script(&script, CHECK)
        .commit("plan");
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.states(), "done done");
}
