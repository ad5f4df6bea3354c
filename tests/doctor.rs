//! `ralph doctor`.

use serde_json::Value;

use crate::support::Project;

const PLAN: &str = r#"{"userStories": [
  {"id": "A", "title": "One", "passes": true}, {"id": "B", "title": "Two", "passes": false}]}"#;

/// The findings on one topic, each as `status: message`.
#[track_caller]
fn findings(project: &Project, exit: i32, topic: &str) -> Vec<String> {
    let report = project.ralph(&["doctor", "--json"]).exits(exit).json();
    assert_eq!(report["ready"], exit == 0);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let on_topic = report["findings"].as_array().unwrap().iter().filter(|it| it["topic"] == topic);
    on_topic.map(|it| format!("{}: {}", text(&it["status"]), text(&it["message"]))).collect()
}

#[test]
fn a_ready_project_is_described_and_nothing_in_it_is_run_or_changed() {
    let project = Project::new();
    project.agent("touch $OUTSIDE/ran", "[[verify]]\nrun = 'touch $OUTSIDE/ran'\n");
    project.write("prd.json", PLAN).commit("set up");
    let ran = project.ralph(&["doctor"]).exits(0);
    let ran = ran.says("Test <test@example.com>\n").says("prd.json: 2 stories, 1 open");
    ran.says("touch $OUTSIDE/ran").says("scripted").says("Ready.").never_says("\x1b");
    assert!(!project.outside.join("ran").exists());
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn with_no_agent_it_says_how_to_install_one() {
    Project::new().ralph(&["doctor"]).exits(4).says("to install codex: npm").says("1 error");
}

#[test]
fn a_configured_agent_or_fallback_that_is_missing_is_an_error() {
    let project = Project::new();
    project.program("codex", "echo 999.0.0").write("ralph.toml", "agent = 'gemini'");
    project.ralph(&["doctor"]).exits(4).says("npm").says("also on PATH: codex 999.0.0");
    project.ralph(&["doctor", "--agent", "codex"]).exits(0).says("if it is not logged in");
    project.write("ralph.toml", "agent = 'codex'\nfallback = ['gemini']");
    project.ralph(&["doctor"]).exits(4).says("gemini");
}

#[test]
fn an_agents_version_is_held_against_the_tested_one() {
    let project = Project::new();
    for (script, begins) in [
        ("echo codex-cli 999.1.2", "ok: codex 999.1.2, newer than the tested"),
        ("printf '\\033[1mv0.9\\033[0m' >&2", "warning: codex 0.9.0, older than the tested"),
        ("echo hello", "warning: codex: `codex --version` printed no version"),
        ("echo node 1.2.3 >&2; exit 7", "warning: codex: `codex --version` exited with code 7"),
    ] {
        let found = findings(project.program("codex", script), 0, "agent");
        assert!(found.len() == 1 && found[0].starts_with(begins), "{found:?}");
    }
}

#[test]
fn git_must_be_there_and_new_enough() {
    let project = Project::new();
    project.agent("true", "");
    let real = project.outside.join("bin/git").canonicalize().unwrap();
    let pose_as = |version: &str| {
        let script = format!(
            "[ $1 = --version ] && echo git version {version} || '{}' \"$@\"",
            real.display()
        );
        project.program("git", &script)
    };
    assert_eq!(findings(pose_as("2.39.5 \\(Apple Git-154\\)"), 0, "git"), ["ok: 2.39.5"]);
    assert_eq!(
        findings(pose_as("2.30.2"), 2, "git"),
        ["error: 2.30.2, and ralph needs 2.31.0 or later"]
    );
    assert!(findings(pose_as("2.34.1"), 0, "git")[0].starts_with("warning: 2.34.1, and --jobs"));
    project.agent("true", "[parallel]\njobs = 2");
    assert!(findings(&project, 2, "git")[0].starts_with("error: 2.34.1, and --jobs"));
    std::fs::remove_file(project.outside.join("bin/git")).unwrap();
    project.ralph(&["doctor"]).exits(2).says("`git` was not found on PATH").says("1 error");
}

#[test]
fn every_fault_is_reported_at_once() {
    let project = Project::new();
    project.write("../home/.gitconfig", "[user]\nuseConfigOnly = true\n").write("prd.json", "{");
    project.write("ralph.toml", "agent = 'codex'\n[plugins]\nmine = { source = 'mine.wasm' }");
    let ran = project.ralph(&["doctor"]).exits(2).says("user.email").says("prd.json:1");
    ran.says("mine").says("npm").says("4 errors");
}

#[test]
fn a_folder_outside_git_is_an_error() {
    let project = Project::without_commits();
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.agent("true", "").ralph(&["doctor"]).exits(2).says("git init");
}

#[test]
fn checks_that_are_absent_or_cannot_start_are_warned_of() {
    let project = Project::new();
    assert!(findings(project.agent("true", ""), 0, "check")[0].starts_with("warning: none"));
    project.write("Cargo.toml", "[package]");
    assert_eq!(
        findings(&project, 0, "check"),
        ["warning: cargo test (detected): `cargo` was not found"]
    );
    project.agent("true", "[[verify]]\nrun = 'cd . && true'\n[[verify]]\nrun = 'A=1 true'");
    assert_eq!(findings(&project, 0, "check"), ["ok: cd . && true", "ok: A=1 true"]);
}

#[test]
fn gh_matters_only_if_a_pull_request_is_chosen() {
    let project = Project::new();
    assert!(findings(project.agent("true", ""), 0, "gh").is_empty());
    project.agent("true", "[finish]\npull_request = true");
    assert!(findings(&project, 0, "gh")[0].contains("no remote called origin"));
    project.git(&["remote", "add", "origin", "../origin.git"]);
    assert!(findings(&project, 0, "gh")[0].contains("`gh` is not on PATH"));
    assert!(findings(project.program("gh", "exit 1"), 0, "gh")[0].starts_with("ok: "));
}
