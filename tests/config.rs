//! `ralph.toml`, the user's file and the flags, as the command that a run would start.

use crate::support::{Project, Ran};

const USER_FILE: &str = "../home/.config/ralph/config.toml";

/// A project with one story, and programs on its PATH that must never be started.
fn project(programs: &[&str]) -> Project {
    let project = Project::new();
    programs.iter().for_each(|name| _ = project.program(name, "exit 99"));
    project.write("prd.json", r#"{"userStories": [{"id": "A", "title": "One", "passes": false}]}"#);
    project
}

fn dry_run(project: &Project, flags: &[&str]) -> Ran {
    project.ralph(&[&["run", "--dry-run"], flags].concat())
}

#[test]
fn with_no_file_the_one_agent_on_path_and_the_detected_checks_are_used() {
    let project = project(&[]);
    dry_run(&project, &[]).exits(4).says("no supported one is on PATH");
    project.program("codex", "exit 99").write("go.mod", "").commit("go");
    dry_run(&project, &[]).exits(0).says("codex exec").says("go test ./...");
    project.program("gemini", "exit 99");
    dry_run(&project, &[]).exits(2).says("several agents are on PATH: codex, gemini");
}

#[test]
fn flags_win_over_the_project_which_wins_over_the_user() {
    let project = project(&["codex", "gemini"]);
    project.write(USER_FILE, "agent = 'codex'\nmodel = 'of-user'\n[[verify]]\nrun = 'user-check'");
    dry_run(&project, &[]).exits(0).says("of-user").says("user-check");
    project.write("ralph.toml", "model = 'of-project'\n[[verify]]\nrun = 'project-check'");
    dry_run(&project, &[])
        .exits(0)
        .says("of-project")
        .says("project-check")
        .never_says("user-check");
    let ran = dry_run(&project, &["--model=of-flag", "--check=flag-check"]).exits(0);
    ran.says("of-flag").says("flag-check").never_says("project-check");
    dry_run(&project, &["--model=default"]).exits(0).never_says("of-project");
    dry_run(&project, &["--agent=gemini"]).exits(0).says("gemini").never_says("of-project");
}

#[test]
fn a_named_agent_has_its_own_program_model_and_arguments() {
    let project = project(&["zai"]);
    let table =
        "adapter = 'cc-compatible'\nbinary = 'zai'\nmodel = 'glm'\nargs = ['--max-turns', '9']";
    project.write("ralph.toml", format!("agent = 'cheap'\n[agents.cheap]\n{table}"));
    dry_run(&project, &[]).exits(0).says("zai -p").says("--model glm").says("--max-turns 9");
}

#[test]
fn the_file_is_found_from_a_subfolder() {
    let project = project(&["codex"]);
    project.write("ralph.toml", "model = 'from-above'").write("src/a", "").commit("more");
    let mut command = project.ralph_command(&["run", "--dry-run"]);
    Ran::from(command.current_dir(project.root.join("src")).output().unwrap())
        .exits(0)
        .says("from-above");
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let project = project(&["codex", "gemini"]);
    let clean = "agent = \"gemini\"\nmodel = \"優先\"\n\n[[verify]]\nrun = \"make ci\"\n\n[guard]\nenabled = false\n";
    let meaning =
        |bytes: &[u8]| project.write("ralph.toml", bytes).ralph(&["doctor"]).exits(0).stdout;
    let expected = meaning(clean.as_bytes());
    assert!(expected.contains("make ci") && !expected.contains("guard"), "{expected}");
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for bytes in [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.into_bytes(),
        format!("```toml\n{clean}```\n").into_bytes(),
        clean
            .replace("false", "\"False\"")
            .replace("agent", "Agent")
            .replace("run", "RUN")
            .into_bytes(),
        clean.replace("gemini", " Gemini ").replace("[[verify]]", "[verify]").into_bytes(),
    ] {
        assert_eq!(meaning(&bytes), expected);
        dry_run(&project, &[]).exits(0).says("優先");
    }
}

#[test]
fn a_fault_is_named_with_its_place_and_its_mend_before_anything_changes() {
    let project = project(&["codex"]);
    for (text, line, fix) in [
        ("\nagent = 'codx'", 2, "did you mean `codex`?"),
        ("fallback = [\n'codex',\n'gemni']", 3, "did you mean `gemini`?"),
        ("[agents.cluade]\nmodel = 'x'", 1, "did you mean `claude`?"),
        ("agent = 'a'\n[agents.a]\nadapter = 'custm'", 3, "did you mean `custom`?"),
        ("agent = 'a'\n[agents.a]\nadapter = 'custom'\ncomand = 'x'", 4, "did you mean `command`?"),
        ("agent = 'custom'", 1, "under [agents.custom]"),
        ("agent = 'guard'", 1, "hint:"),
        ("[[verify]]\nplugin = 'orakle'", 2, "did you mean `oracle`?"),
        ("[[verify]]\nrun = 'true'\n[[verify]]\nrun = ''", 4, "could never fail"),
        ("[[verify]]\nplugin = 'oracle'\nagent = 'nobody'", 3, "unknown agent"),
        ("[guard]\nprotects = ['a']", 2, "did you mean `protect`?"),
        ("[limits]\npause = 2", 2, "add a unit"),
        ("model = sonnet", 1, "text in quotes"),
    ] {
        let ran = project.write("ralph.toml", text).ralph(&["run"]).exits(2);
        ran.says(&format!("ralph.toml:{line}: ")).says(fix);
    }
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "?? prd.json\n?? ralph.toml");
    assert_eq!(project.git(&["rev-list", "--all", "--count"]), "1");
}

#[test]
fn a_fault_in_the_users_file_names_that_file() {
    let project = project(&["codex"]);
    dry_run(project.write(USER_FILE, "\nagnet = 'a'"), &[]).exits(2).says("ralph/config.toml:2: ");
}

#[test]
fn the_example_in_the_manual_is_valid() {
    let page = include_str!("../docs/configuration.md");
    let example = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let project = project(&["claude", "codex", "zai"]);
    dry_run(project.write("ralph.toml", example), &[]).exits(0).says("--model sonnet");
}
