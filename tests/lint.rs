//! `ralph lint`, and how a plan is found.

use serde_json::{Value, json};

use crate::support::Project;

fn good_story(id: &str) -> Value {
    json!({
        "id": id, "title": "Store the priority", "description": "As a developer, I need it kept.",
        "acceptanceCriteria": ["The column defaults to 'medium'", "Typecheck passes"], "passes": false,
    })
}

/// The rules that a good story breaks once it has these fields.
fn broken_rules(project: &Project, fields: &Value) -> Vec<Value> {
    let mut story = good_story("US-1");
    story.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let cancelled = json!({"id": "US-3", "title": "Gone", "passes": "cancelled"});
    project.write("prd.json", json!([story, good_story("US-2"), cancelled]).to_string());
    let report = project.ralph(&["lint", "--json"]).exits(0).json();
    report["problems"].as_array().unwrap().iter().map(|problem| problem["rule"].clone()).collect()
}

#[test]
fn every_fault_of_structure_is_listed_with_its_line_and_fix() {
    let project = Project::new();
    project.write(
        "prd.json",
        r#"{"branchName": "my feature",
            "userStories": [
              {"id": "US-1", "title": "a", "passes": true, "dependsOn": ["US-2"]},
              {"id": "US-2", "title": "b", "passes": true, "dependsOn": ["US-1",
                "US-22"]},
              {"id": "US-1", "title": "c", "passes": true}]}"#,
    );
    let expected = "\
prd.json:1: error: `my feature` is not a valid branch name: it holds a space or a control character
  hint: write one like ralph/task-priority, or remove it to stay on the current branch
prd.json:3: error: a dependency cycle: US-1 -> US-2 -> US-1
  hint: remove one of these dependencies
prd.json:5: error: US-2 depends on `US-22`, an unknown story
  hint: name a story of this plan, or remove the dependency; did you mean `US-1`?
prd.json:6: error: duplicate id US-1 (see line 3): this one is called US-1-2
  hint: give it an id of its own
prd.json: 4 errors, 0 warnings
";
    assert_eq!(project.ralph(&["lint"]).exits(1).stdout, expected);
    let report = project.ralph(&["lint", "--json"]).exits(1).json();
    assert_eq!((&report["file"], &report["errors"]), (&json!("prd.json"), &json!(4)));
    let cycle = json!({
        "severity": "error", "rule": "cycle", "line": 3, "story": "US-1",
        "message": "a dependency cycle: US-1 -> US-2 -> US-1", "hint": "remove one of these dependencies",
    });
    assert_eq!(report["problems"][1], cycle);
}

#[test]
fn each_rule_of_a_good_story_warns() {
    let project = Project::new();
    for (fields, rule) in [
        (json!({"title": "Build the entire backend"}), "too-large"),
        (json!({"description": "It does this. ".repeat(6)}), "too-large"),
        (json!({"description": "これをする。".repeat(6)}), "too-large"),
        (json!({"acceptanceCriteria": vec!["Typecheck passes"; 11]}), "too-large"),
        (json!({"title": "Fix a typo in the config"}), "too-small"),
        (json!({"acceptanceCriteria": []}), "no-criteria"),
        (json!({"acceptanceCriteria": ["Works correctly", "Typecheck passes"]}), "vague-criterion"),
        (json!({"acceptanceCriteria": ["良いUX", "型チェックが通る"]}), "vague-criterion"),
        (json!({"acceptanceCriteria": ["제대로 동작한다", "타입 체크 통과"]}), "vague-criterion"),
        (json!({"acceptanceCriteria": ["The column exists"]}), "no-typecheck"),
        (json!({"title": "Show a badge on each card"}), "no-browser-check"),
        (json!({"dependsOn": ["US-2"]}), "dependency-order"),
        (json!({"dependsOn": ["US-3"]}), "cancelled-dependency"),
        (json!({"id": null}), "missing-id"),
        (json!({"model": "opus"}), "unused-model"),
    ] {
        assert_eq!(broken_rules(&project, &fields), [rule], "{fields}");
    }
}

#[test]
fn good_and_finished_stories_are_left_in_peace() {
    let project = Project::new();
    for fields in [
        json!({"description": "Keep it in v1.2, e.g. in db.rs. Then migrate. Then test."}),
        json!({"title": "タスクカードに優先度バッジを表示", "acceptanceCriteria": ["型チェックが通る", "ブラウザで検証"]}),
        json!({"acceptanceCriteria": ["Sorting works correctly when two names tie", "`cargo check` passes"]}),
        json!({"acceptanceCriteria": ["Good UX"], "passes": true}),
        json!({"model": "opus", "runWith": "strong"}),
    ] {
        assert_eq!(broken_rules(&project, &fields), [""; 0], "{fields}");
    }
    project.write("PLAN.md", "- [ ] Sort\n- [ ] Filter\n  - Looks good\n");
    project
        .ralph(&["lint", "--prd", "PLAN.md"])
        .exits(0)
        .says("PLAN.md:3: warning")
        .says("1 warning");
}

#[test]
fn what_is_no_plan_is_bad_input() {
    let project = Project::new();
    project.ralph(&["lint"]).exits(2).says("no prd.json").says("hint:");
    project.ralph(&["lint", "--prd", "README.md"]).exits(2).says("README.md is not a task list");
    project.write("prd.json", "{\n\"userStories\": [}");
    assert_eq!(project.ralph(&["lint", "--json"]).exits(2).says("prd.json:2:").stdout, "");
    project.ralph(&["lint", "--prd", "pdr.json"]).exits(2).says("did you mean prd.json?");
}

#[test]
fn the_plan_is_found_where_people_keep_it() {
    let (project, plan) = (Project::new(), json!([good_story("US-1")]).to_string());
    project.write("ralph/archive/prd.json", &plan);
    for path in ["PRD.json", "scripts/ralph/prd.json", ".ralph/prd.json", "tasks/search/prd.json"] {
        project.write(path, &plan);
        assert_eq!(project.ralph(&["lint"]).exits(0).stdout, format!("{path}: no problems\n"));
        std::fs::remove_file(project.root.join(path)).unwrap();
    }
    project.write("prd.json", &plan).write("docs/prd.json", &plan);
    project.ralph(&["lint"]).exits(2).says("several plans: prd.json, docs/prd.json").says("--prd");
    project.ralph(&["lint", "--prd", "ralph/../docs"]).exits(0).says("docs/prd.json: no problems");
    project.write("ralph.toml", "prd = \"docs/prd.json\"\n");
    project.ralph(&["lint"]).exits(0).says("docs/prd.json: no problems");
}

#[test]
fn nothing_is_started_or_changed_and_text_stays_text() {
    let project = Project::new();
    let story = json!({"id": "\u{1b}[2JUS-1", "title": "t", "check": "touch ran", "steps": ["Good UX\u{1b}[H"]});
    project.agent("touch ran", "").write("prd.json", json!([story]).to_string()).commit("plan");
    project.ralph(&["lint"]).exits(0).says("US-1 has a vague criterion").never_says("\u{1b}");
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
}
