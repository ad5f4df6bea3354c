//! `ralph plan`.

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::loops::assert_holds;
use crate::support::terminal::{ENTER, Terminal};

fn proposal(branch: &str, second_needs: &str) -> Value {
    json!({"project": "Tasks", "branchName": branch, "userStories": [
        {"id": "US-002", "title": "Show a priority badge", "acceptanceCriteria": ["High is red"],
         "priority": 1, "dependsOn": [second_needs], "passes": true, "check": "touch ran"},
        {"id": "US-001", "title": "Store the priority", "acceptanceCriteria": ["The default is medium"], "priority": 2},
    ]})
}

/// A planner that gives these answers in turn, and then the last for ever.
fn planner(answers: &[String]) -> Project {
    let script =
        format!(r#"[ $turn -gt {0} ] && turn={0}; cat "$OUTSIDE/answer-$turn""#, answers.len());
    let project = Project::new();
    for (turn, answer) in (1..).zip(answers) {
        std::fs::write(project.outside.join(format!("answer-{turn}")), answer).unwrap();
    }
    project.script(&script, "").commit("plan");
    project
}

fn good() -> String {
    format!("Here it is:\n```json\n{:#}\n```", proposal("ralph/task-priority", "US-001"))
}

#[test]
fn the_host_writes_a_plan_that_follows_the_rules() {
    let project = planner(&[good()]);
    project
        .write("spec.md", "Add task priorities")
        .ralph(&["plan", "@spec.md"])
        .exits(0)
        .says("US-002: Show a priority badge (after US-001)");
    assert_eq!(project.turns(), ["planner task"]);
    assert!(
        project.prompt(1).contains("Add task priorities")
            && !project.prompt(1).contains("questions")
    );
    let plan: Value = serde_json::from_str(&project.read("prd.json")).unwrap();
    assert_eq!(plan["userStories"][0]["id"], "US-001");
    let badge = json!({
        "id": "US-002", "title": "Show a priority badge", "description": "",
        "acceptanceCriteria": ["High is red", "Typecheck passes", "Verify in browser"],
        "priority": 2, "passes": false, "notes": "", "dependsOn": ["US-001"],
    });
    assert_eq!(plan["userStories"][1], badge);
    project.ralph(&["lint"]).exits(0).says("no problems");
    project.ralph(&["resume"]).exits(2);
}

#[test]
fn faults_go_back_by_name_and_an_unusable_planner_writes_nothing() {
    let vague = good().replace("High is red", "Works correctly");
    let project = planner(&["No JSON.".into(), proposal("x", "US-009").to_string(), vague, good()]);
    project.ralph(&["plan", "priorities"]).exits(0);
    for (turn, fault) in
        [(2, "no JSON object"), (3, "`US-009`, an unknown story"), (4, "vague criterion")]
    {
        assert_holds(&project.prompt(turn), &[fault]);
    }
    let project = planner(&["No JSON.".into()]);
    project.ralph(&["plan", "priorities"]).exits(3).never_says("ralph resume");
    assert!(!project.exists("prd.json"));
}

#[test]
fn a_planner_that_writes_is_undone() {
    let project = planner(&[good()]);
    project.rescript(r#"[ $turn = 1 ] && echo mine > prd.json; cat "$OUTSIDE/answer-1""#);
    project.ralph(&["plan", "priorities"]).exits(0).says("may only read").never_says("Archived");
    assert_eq!(project.turns().len(), 2);
}

#[test]
fn each_former_plan_is_archived_and_any_name_gives_a_valid_branch() {
    for (branch, expected) in [
        ("タスクの 優先度", "ralph/タスクの-優先度"),
        ("ralph/작업 우선순위..", "ralph/작업-우선순위"),
        ("", "ralph/a-b"),
    ] {
        let project = planner(&[proposal(branch, "US-001").to_string()]);
        project.write("prd.json", "{broken").write("progress.txt", "old lessons");
        for _ in 0..3 {
            project.ralph(&["plan", "a b"]).exits(0).says("Archived").says(expected);
        }
        project.git(&["check-ref-format", "--branch", expected]);
        let archive =
            project.command("sh").args(["-c", "cat .ralph-archive/*/*"]).output().unwrap();
        let archive = String::from_utf8(archive.stdout).unwrap();
        assert_holds(&archive, &["{broken", "old lessons"]);
        assert_eq!(archive.matches("userStories").count(), 2);
    }
}

#[test]
fn at_a_terminal_open_questions_are_asked_and_the_plan_is_shown_first() {
    let project =
        planner(&[json!({"questions": ["How many levels?", "Sorting too?"]}).to_string(), good()]);
    let mut terminal = Terminal::start(project.ralph_command(&["plan", "priorities"]));
    terminal.expect("How many levels?\r\n> ").enter("Three").expect("Sorting too?\r\n> ").enter("");
    terminal.expect("Store the priority").expect("Write this plan?");
    assert!(!project.exists("prd.json"));
    terminal.press(ENTER).exits(0);
    assert_holds(
        &project.prompt(2),
        &["How many levels? Three", "Sorting too? Decide this yourself."],
    );
    assert_eq!(project.states(), "open open");
}

#[test]
fn feedback_changes_the_plan_and_each_prompt_has_the_spec() {
    let revised = good()
        .replace(r#""title": "Store"#, r#""description": "In the database.", "title": "Keep"#);
    let project = planner(&[good(), revised]);
    let mut terminal = Terminal::start(project.ralph_command(&["plan", "Colours by urgency"]));
    terminal.expect("Write this plan?").enter("rename US-001");
    terminal.expect("Keep the priority").expect("In the database.").expect("Write this plan?");
    assert!(!project.exists("prd.json"));
    terminal.press(ENTER).exits(0);
    assert_holds(
        &project.prompt(2),
        &["Colours by urgency", "Store the priority", "- rename US-001"],
    );
    assert!(project.exists(".git/ralph/side-run/turns/1"));
    project
        .ralph(&["run", "--dry-run"])
        .exits(0)
        .says("Keep the priority")
        .says("Colours by urgency");
}
