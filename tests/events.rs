//! The JSON events of whole runs. Scripts read them, so a snapshot here may only gain fields and
//! events.

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::loops::story;

/// Fields that differ from one run to the next.
const VARYING: [&str; 8] =
    ["time", "seconds", "commit", "tree", "reflog_position", "lane", "reference", "fingerprint"];

fn blank_out(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(blank_out),
        Value::Object(fields) => {
            for (name, field) in fields {
                if VARYING.contains(&name.as_str()) && !field.is_null() {
                    *field = json!("*");
                }
                blank_out(field);
            }
        }
        _ => {}
    }
}

fn events(project: &Project, args: &[&str], exit_code: i32) -> String {
    let ran = project.ralph(&[args, &["--json"]].concat()).exits(exit_code);
    let mut text = String::new();
    for line in ran.stdout.lines() {
        let mut event: Value = serde_json::from_str(line).unwrap();
        // These depend on how the agent's output is split into reads.
        if event["type"] != "activity" && event["type"] != "usage" {
            blank_out(&mut event);
            text += &format!("{event}\n");
        }
    }
    text
}

#[test]
fn a_plan_with_a_rejected_claim_and_a_blocked_story() {
    let script = "work; case $turn in 1) echo why > broken; claim;; 2) rm broken; claim;;
        *) echo 'No key. <promise>BLOCKED</promise>';; esac";
    insta::assert_snapshot!(events(&Project::looping(2, script), &["run"], 3));
}

#[test]
fn a_task_with_todos() {
    let script = r#"work; if [ $turn = 1 ]; then todos '[{"content": "step"}]'
        else todos '[{"content": "step", "status": "done"}]'; claim; fi"#;
    let project = Project::looping(1, script);
    insta::assert_snapshot!(events(&project, &["loop", "Tidy up", "--commit"], 0));
}

#[test]
fn a_parallel_run() {
    // A dependency makes the order of the events certain.
    let mut stories = [1, 2].map(story);
    stories[1]["dependsOn"] = json!(["US-1"]);
    let project = Project::looping(0, "work; claim");
    project.plan(stories).commit("stories");
    insta::assert_snapshot!(events(&project, &["run", "--jobs", "2"], 0));
}
