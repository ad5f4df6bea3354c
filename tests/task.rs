//! `ralph loop`: a task, its todos and its conversation.

use std::io::Write;
use std::process::Stdio;

use crate::support::Project;
use crate::support::loops::assert_holds;

const TASK: &[&str] = &["loop", "Tidy up"];

fn with(flags: &[&'static str]) -> Vec<&'static str> {
    [TASK, flags].concat()
}

/// A list of todos with these statuses, as a word for the shell.
fn list(statuses: &[&str]) -> String {
    let todo = |(id, status)| serde_json::json!({"id": id, "content": format!("step {id}"), "status": status});
    format!("'{}'", serde_json::Value::from_iter((1..).zip(statuses).map(todo)))
}

#[test]
fn it_works_in_place_and_commits_only_when_asked() {
    let project = Project::looping(1, "echo $turn > task.txt; claim");
    project.write("mine.txt", "mine").git(&["add", "mine.txt"]);
    project.ralph(TASK).exits(0).says("at most 100 iterations");
    assert_eq!(
        project.git(&["status", "--porcelain", "--branch"]),
        "## main\nA  mine.txt\n?? task.txt"
    );
    project.ralph(&with(&["--commit"])).exits(0);
    assert_eq!(project.commits(), ["feat: Tidy up"]);
    project.assert_clean();
}

#[test]
fn the_task_may_come_from_a_file_or_standard_input() {
    let project = Project::looping(1, "echo $turn > task.txt; claim");
    project.write("job.md", "\u{feff}From a file\r\n").ralph(&["loop", "@job.md"]).exits(0);
    let mut child = project
        .ralph_command(&["loop"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"From a pipe").unwrap();
    assert!(child.wait().unwrap().success());
    assert_holds(
        &(project.prompt(1) + &project.prompt(2)),
        &["\nFrom a file\n", "\nFrom a pipe\n"],
    );
    project.ralph(&["loop", "jbo.md"]).exits(2).says("cannot read jbo.md");
    project.ralph(&["loop", " "]).exits(2).says("the task is empty");
}

#[test]
fn without_a_verified_claim_it_never_ends_with_zero() {
    Project::looping(1, "echo $turn > task.txt").ralph(&with(&["--max-iterations", "3"])).exits(1);
    Project::looping(1, "claim").ralph(TASK).exits(3).says("nothing in the project has changed");
    Project::looping(1, "claim").ralph(&with(&["--check", "test -f README.md"])).exits(0);
}

#[test]
fn a_claim_waits_for_every_todo_and_none_can_vanish() {
    let script = format!(
        "case $turn in 1) todos {};; 2) todos {};; 3) rm -r .ralph;; 4) todos '[oops';; 5) todos {};; esac; work; claim",
        list(&["in_progress", "pending"]),
        list(&["completed"]),
        list(&["completed", "completed"]),
    );
    let project = Project::looping(1, &script);
    project.ralph(TASK).exits(0).says("todo 2: step 2");
    assert_holds(&project.prompt(2), &["todos are unfinished: 1 (step 1), 2 (step 2)"]);
    assert_holds(&project.prompt(3), &["- [pending] 2: step 2"]);
    assert_holds(&project.prompt(5), &["unreadable"]);
    assert_eq!(project.turns().len(), 5);
}

#[test]
fn a_todo_that_fails_five_times_is_blocked_and_the_next_goes_on() {
    let script = format!(
        "case $turn in 1) work; todos {};; 7) todos {};; *) touch attempt; echo $turn; exit 1;; esac",
        list(&["pending", "pending"]),
        list(&["blocked", "completed"]),
    );
    let project = Project::looping(1, &script);
    project.ralph(TASK).exits(3).says("todo 1 is blocked");
    assert!(
        project.exists("task.txt")
            && !project.exists("attempt")
            && project.saved("attempt").len() == 1
    );
    assert_eq!(project.turns().len(), 7);
    project.rescript(&format!("todos {}; claim", list(&["completed", "completed"])));
    project.ralph(&["story", "reopen", "1"]).exits(0);
    project.ralph(TASK).exits(0).says("resumed: Tidy up").says("todo 2: step 2");
}

#[test]
fn a_blocked_task_keeps_its_progress_and_goes_on_when_it_is_reopened() {
    let project = Project::looping(1, "edit 1d errors; claim");
    project.write("errors", "1\n2\n3\n4\n5\n6\n7\n");
    // Only the first error is shown, so the failure does not shrink.
    let flags = ["--check", "cat errors | head -n 1; test ! -s errors", "--max-iterations", "5"];
    project.ralph(&with(&flags)).exits(3).never_says("failed before");
    project.ralph(&["resume"]).exits(3).says("blocked    task: `cat errors");
    project.ralph(&["story", "reopen", "task"]).exits(0);
    project.ralph(&["resume"]).exits(0);
    assert_eq!(project.turns().len(), 7);
}

#[test]
fn a_task_whose_failures_keep_shrinking_is_not_blocked() {
    let project = Project::looping(1, "edit 1d errors; claim");
    project.write("errors", "1\n2\n3\n4\n5\n6\n7\n");
    project.ralph(&with(&["--check", "cat errors; test ! -s errors"])).exits(0);
    assert_eq!(project.turns().len(), 7);
}

#[test]
fn a_block_never_costs_a_finished_todo_its_work() {
    for (second, blocked) in
        [(["in_progress", "completed"], "blocked done"), (["completed", "blocked"], "done blocked")]
    {
        let script = format!(
            "case $turn in 1) todos {};; 2) work; todos {}; {} || exit 0;; esac; [ $turn = 1 ] || echo '<promise>BLOCKED</promise>'",
            list(&["in_progress", "pending"]),
            list(&second),
            second[1] == "blocked",
        );
        let project = Project::looping(1, &script);
        let items =
            project.ralph(&with(&["--json"])).exits(3).events("run_ended")[0]["items"].clone();
        assert_eq!([0, 1].map(|at| items[at]["state"].as_str().unwrap()).join(" "), blocked);
        assert!(project.exists("task.txt"));
    }
}

#[test]
fn the_users_uncommitted_work_survives_a_blunt_agent() {
    let project = Project::looping(1, "git reset -q --hard; git clean -fdq; work; claim");
    project.write("README.md", "edited").write("new.txt", "new").ralph(TASK).exits(0);
    assert_eq!([project.read("README.md"), project.read("new.txt")], ["edited", "new"]);
}

/// For each turn, whether it went on with the conversation of the one before.
fn resumed(project: &Project) -> Vec<bool> {
    let turns = 1..=project.turns().len();
    turns.map(|turn| project.noted(&format!("turn-{turn}/resumed")).trim() != "").collect()
}

#[test]
fn the_conversation_goes_on_unless_the_strategy_is_reset() {
    let script = "echo $turn > task.txt; [ $turn = 3 ] && claim; true";
    let project = Project::talking(1, script, "");
    project.ralph(TASK).exits(0);
    assert_eq!(resumed(&project), [false, true, true]);
    assert!(!project.prompt(2).contains("Tidy up"));

    let fresh = Project::talking(1, script, "");
    fresh.ralph(&with(&["--strategy", "reset"])).exits(0);
    assert_eq!(resumed(&fresh), [false; 3]);
    let forgetful = Project::looping(1, script);
    forgetful.ralph(TASK).exits(0);
    for project in [fresh, forgetful] {
        assert_holds(
            &project.prompt(3),
            &["# The task\n\nTidy up", "[LOOP-SUMMARY iteration=2 of=100]"],
        );
    }
}

#[test]
fn summaries_come_every_ten_iterations_and_as_the_context_fills() {
    let script = format!(
        "echo $turn > task.txt; todos {}
        case $turn in 2|3) tokens=550;; 4) tokens=720;; 5) tokens=810;; esac",
        list(&["completed", "pending"])
    );
    let project = Project::talking(1, &script, "");
    let summaries =
        project.ralph(&with(&["--max-iterations", "11", "--json"])).exits(1).events("summary");
    assert_eq!(
        summaries.iter().map(|it| it["iteration"].clone()).collect::<Vec<_>>(),
        [2, 4, 5, 10]
    );
    assert_eq!(resumed(&project)[4..7], [true, false, true]);
    let summary = "[LOOP-SUMMARY iteration=5 of=11]\nTask: Tidy up\nProgress: 1/2\nCompleted: 1 (step 1)\n\
        Failed & retried: none\nCurrent focus: step 2\nRemaining: 1\n\
        Context: 81% full (as the agent reports)\n[/LOOP-SUMMARY]";
    assert_holds(&project.prompt(6), &[summary, "- [pending] 2: step 2"]);
}

#[test]
fn an_overflow_or_a_lost_conversation_costs_no_iteration() {
    for error in ["Prompt is too long", "No conversation found with session ID: x"] {
        let script = format!(
            "work; case $turn in 2) error='{error}'; echo \"$error\" >&2;; 3) claim;; esac"
        );
        let project = Project::talking(1, &script, "");
        project.ralph(&with(&["--max-iterations", "2"])).exits(0);
        assert_eq!(resumed(&project), [false, true, false], "{error}");
        assert_holds(&project.prompt(3), &["[LOOP-SUMMARY iteration=1 of=2]"]);
    }
}
