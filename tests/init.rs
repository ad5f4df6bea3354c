//! `ralph init`, by flags and at a terminal, and the launcher that it writes.

use std::fs;

use crate::support::terminal::{CTRL_C, DOWN, ENTER, Terminal};
use crate::support::{Project, Ran};

const TEMPLATE: &str = r#"scripted "$PROMPT_FILE" "$MODEL""#;
const PLAN: &str = r#"{"branchName": "ralph/task-priority",
  "userStories": [{"id": "A", "title": "One", "passes": false}]}"#;

fn init(project: &Project, flags: &[&str]) -> Ran {
    project.ralph(&[&["init"], flags].concat())
}

fn settings(project: &Project) -> toml::Table {
    project.read("ralph.toml").parse().unwrap()
}

#[track_caller]
fn assert_settings(project: &Project, expected: &str) {
    let mut written = settings(project);
    written.remove("limits");
    assert_eq!(written, expected.parse().unwrap(), "{}", project.read("ralph.toml"));
}

fn launch(project: &Project, name: &str, args: &[&str]) -> Ran {
    let mut launcher = project.command(project.root.join(format!(".ralph/{name}.sh")));
    launcher.current_dir(&project.outside).args(args).output().unwrap().into()
}

#[test]
fn flags_answer_every_question() {
    let project = Project::new();
    let flags = ["--agent=claude", "--model=sonnet", "--name=Add Task Priorities", "--pr"];
    let ran =
        init(&project, &[&flags[..], &["--check=make a", "--check=make b", "--oracle"]].concat());
    ran.exits(0).says(".ralph/add-task-priorities.sh [max_iterations]").says("npm install");
    insta::assert_snapshot!(project.read("ralph.toml"), @r#"
    # How ralph works in this project. Flags win over this file, and `ralph doctor` checks it.
    # A claim that work is done counts only if every [[verify]] passes.
    agent = "claude"
    model = "sonnet" # with "default" the agent chooses
    name = "add-task-priorities" # the loop's instructions are in .ralph/NAME-prompt.md

    [limits]
    # max_cost = 20.0 # US dollars for one run
    # max_time = "8h"

    [workspace]
    worktree = true # true: runs work on a branch of their own, and leave your checkout alone
    # copy = [".env"] # ignored files that a worktree needs

    [finish]
    pull_request = true
    base = "main"

    [[verify]]
    plugin = "command"
    run = "make a"

    [[verify]]
    plugin = "command"
    run = "make b"

    [[verify]]
    plugin = "oracle"
    "#);
    assert_eq!(project.read(".gitignore"), ".ralph/\n.ralph-archive/\n.ralph-last-branch\n");
    assert!(project.read(".ralph/add-task-priorities-prompt.md").len() > 100);
    assert_eq!(project.git(&["status", "--porcelain"]), "?? .gitignore\n?? ralph.toml");
}

#[test]
fn without_a_terminal_the_suggestions_are_taken() {
    let project = Project::new();
    project.program("codex", "exit 1").write("Cargo.toml", "[package]").write("prd.json", PLAN);
    init(&project, &[]).exits(0).never_says("warning");
    let expected = "agent = 'codex'\nmodel = 'default'\nname = 'task-priority'\n\
        workspace.worktree = true\n\
        finish.pull_request = false\nverify = [{ plugin = 'command', run = 'cargo test' }]";
    assert_settings(&project, expected);
}

#[test]
fn a_refusal_writes_nothing() {
    let project = Project::new();
    init(&project, &["--yes"]).exits(4).says("--agent");
    for (flags, words) in [
        (&["--agent=cluade"][..], "did you mean `claude`?"),
        (&["--agent=cc-compatible"], "give it with --binary"),
        (&["--agent=custom"], "give it with --command"),
        (&["--agent=custom", "--command=my-agent"], "must contain $PROMPT_FILE"),
        (&["--agent=custom", "--command", TEMPLATE, "--skills"], "no folder of the project"),
        (&["--agent=claude", "--set=colour=red"], "`colour`"),
        (&["--agent=claude", "--check= "], "could never fail"),
        (&["--agent=claude", "--pr", "--no-pr"], "cannot be used with"),
    ] {
        init(&project, flags).exits(2).says(words);
    }
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
    project.write("ralph.toml", "agent = ");
    init(&project, &["--agent=claude"]).exits(2).says("ralph.toml:1");
    assert_eq!(project.read("ralph.toml"), "agent = ");
}

#[test]
fn the_base_is_origins_main_else_its_master_else_main() {
    for (branches, base) in
        [(&[][..], "main"), (&["master"], "master"), (&["master", "main"], "main")]
    {
        let project = Project::new();
        for branch in branches {
            project.git(&["update-ref", &format!("refs/remotes/origin/{branch}"), "HEAD"]);
        }
        init(&project, &["--agent=claude", "--pr"]).exits(0);
        assert_eq!(settings(&project)["finish"]["base"].as_str(), Some(base));
    }
}

#[test]
fn a_base_that_does_not_exist_is_not_written() {
    let project = Project::new();
    project.git(&["branch", "--move", "trunk"]);
    init(&project, &["--agent=claude", "--pr"]).exits(0);
    assert_eq!(settings(&project)["finish"].get("base"), None);
}

#[test]
fn a_second_init_keeps_edits_and_comments() {
    let project = Project::new();
    init(&project, &["--agent=claude", "--model=sonnet", "--name=one", "--check=make a"]).exits(0);
    let config = project.read("ralph.toml").replace("# max_cost = 20.0", "max_cost   = 5 # tight");
    let launcher = project.read(".ralph/one.sh").replace("exec ", "export MINE=1\nexec ");
    project.write("ralph.toml", &config).write(".ralph/one.sh", &launcher);
    let ignored = project.write(".ralph/one-prompt.md", "Mine.").read(".gitignore");

    init(&project, &[]).exits(0);
    assert_eq!(project.read("ralph.toml"), config);
    assert_eq!(project.read(".ralph/one.sh"), launcher);

    init(&project, &["--model=opus"]).exits(0);
    assert_eq!(project.read("ralph.toml"), config.replace("sonnet", "opus"));
    assert_eq!(project.read(".ralph/one.sh"), launcher.replace("sonnet", "opus"));
    assert_eq!(project.read(".ralph/one-prompt.md"), "Mine.");
    assert_eq!(project.read(".gitignore"), ignored);

    init(&project, &["--agent=codex"]).exits(0);
    assert_eq!(settings(&project)["model"].as_str(), Some("default"));
}

#[test]
fn a_file_keeps_its_spelling_its_encoding_and_its_line_ends() {
    let project = Project::new();
    let text = "\u{feff}# 私の設定\r\nAgent = 'claude' # mine\r\nName = 'a'\r\n\r\n[Finish]\r\npull-request = 'yes'\r\n";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    init(project.write("ralph.toml", utf16(text)), &["--no-pr"]).exits(0);
    assert_eq!(
        fs::read(project.root.join("ralph.toml")).unwrap(),
        utf16(&text.replace("'yes'", "false"))
    );
}

#[test]
fn checks_are_replaced_however_the_list_is_written() {
    for verify in [
        "# why\n[[verify]]\nrun = 'old'\n\n[limits]\npause = 0",
        "[Verify] # why\nRun = 'old'",
        "# why\nverify.run = 'old'",
        "# why\nverify = [{ run = 'old' }, { plugin = 'oracle' }]",
        "verify = { run = 'old' } # why",
        "verify = [\n  # why\n  { run = 'old' },\n]",
        "finish = { notify = 'true' } # why\nagents = {}",
    ] {
        let project = Project::new();
        project.write("ralph.toml", format!("agent = 'claude'\n{verify}\n"));
        let flags = ["--check=true", "--oracle", "--pr", "--agent=custom", "--command", TEMPLATE];
        init(&project, &flags).exits(0).says("Checks: true\n");
        project.ralph(&["doctor"]).exits(0).says("oracle, which asks custom");
        assert!(project.read("ralph.toml").contains("# why"), "{verify}");
        init(&project, &["--no-oracle"]).exits(0).says("Checks: true\n");
        project.ralph(&["doctor"]).exits(0).never_says("oracle");
    }
}

#[test]
fn a_second_loop_does_not_change_the_first_ones_agent() {
    let project = Project::new();
    project.write("prd.json", PLAN).program("zai", "exit 1").program("kimi", "exit 1");
    init(&project, &["--agent=cc-compatible", "--binary=zai", "--name=one", "--model=m1"]).exits(0);
    init(&project, &["--agent=cc-compatible", "--binary=kimi", "--name=two", "--model=m2"])
        .exits(0);
    launch(&project, "one", &["--dry-run"]).exits(0).says("zai -p").says("--model m1");
    launch(&project, "two", &["--dry-run"]).exits(0).says("kimi -p").says("--model m2");
}

#[test]
fn the_launcher_runs_its_loop_and_hostile_text_stays_text() {
    let project = Project::new();
    let hostile = "-'\"; touch $OUTSIDE/ran `touch $OUTSIDE/ran` $(touch $OUTSIDE/ran) \\ *\n\
        # to here, and keeps your edits elsewhere.\ntouch $OUTSIDE/ran #";
    let script =
        "cp \"$1\" $OUTSIDE/prompt; printf %s \"$2\" >$OUTSIDE/model; echo x >>$OUTSIDE/turns";
    project.program("scripted", script).write("prd.json", PLAN);
    project.write("ralph.toml", "limits.pause = 0\n");
    let (model, name) = (format!("--model={hostile}"), "--name=../$(touch ran) [x](y)");
    for _ in 0..2 {
        init(&project, &["--agent=custom", "--command", TEMPLATE, &model, name]).exits(0);
    }
    project.write(".ralph/touch-ran-x-y-prompt.md", "Write in {{ verse }}.");
    launch(&project, "touch-ran-x-y", &["2"]).exits(1);
    assert_eq!(project.noted("turns"), "x\nx\n");
    assert_eq!(project.noted("model"), hostile);
    assert!(project.noted("prompt").contains("Write in {{ verse }}."));
    assert!(!project.outside.join("ran").exists() && !project.exists("ran"));
    launch(&project, "touch-ran-x-y", &["1", "--model=other"]).exits(1);
    assert_eq!(project.noted("model"), "other");
    project.ralph(&["run", "--name=typo", "--dry-run"]).says("there is no .ralph/typo-prompt.md");
    launch(&project, "touch-ran-x-y", &["many"]).exits(2).says("--max-iterations");
}

#[test]
fn another_tools_script_of_the_same_name_is_kept() {
    let project = Project::new();
    project.write(".ralph/one.sh", "theirs").write(".ralph/one.sh.old", "older");
    init(&project, &["--agent=claude", "--name=one"]).exits(0).says("one.sh.old.old");
    assert_eq!(
        [project.read(".ralph/one.sh.old"), project.read(".ralph/one.sh.old.old")],
        ["older", "theirs"]
    );
}

#[test]
fn japanese_and_korean_names_are_valid_in_files_and_branches() {
    let project = Project::new();
    project.program("codex", "exit 1").write("prd.json", PLAN);
    for (typed, name) in [
        ("タスク優先度 (高/低)", "タスク優先度-高-低"),
        ("작업 우선순위..lock", "작업-우선순위-lock"),
    ] {
        init(&project, &["--name", typed]).exits(0);
        assert_eq!(settings(&project)["name"].as_str(), Some(name));
        project.git(&["branch", &format!("ralph/{name}")]);
        project.write(&format!(".ralph/{name}-prompt.md"), typed);
        launch(&project, name, &["--dry-run"]).exits(0).says(typed);
    }
}

#[test]
fn skills_go_where_the_agent_looks_and_edited_ones_stay() {
    let project = Project::new();
    init(&project, &["--agent=claude", "--skills"]).exits(0);
    for name in ["ralph", "ralph-loop", "ulw-loop", "cancel-ralph"] {
        let skill = project.read(&format!(".claude/skills/{name}/SKILL.md"));
        assert!(skill.starts_with(&format!("---\nname: {name}\ndescription: ")), "{skill}");
        for command in skill
            .split('`')
            .filter_map(|code| code.trim_start_matches("nohup ").strip_prefix("ralph "))
        {
            let mut words = command.split(' ');
            let help = project.ralph(&[words.next().unwrap(), "--help"]).exits(0).stdout;
            assert!(
                words.filter(|word| word.starts_with("--")).all(|flag| help.contains(flag)),
                "{command}"
            );
        }
    }
    init(project.write(".claude/skills/ralph/SKILL.md", "Mine."), &["--skills"]).exits(0);
    assert_eq!(project.read(".claude/skills/ralph/SKILL.md"), "Mine.");
}

#[test]
fn the_wizard_asks_the_questions_and_offers_what_is_installed_first() {
    let project = Project::new();
    project.program("gemini", "exit 1").program("opencode", "exit 1").write("go.mod", "");
    let mut terminal = Terminal::start(project.ralph_command(&["init"]));
    terminal.expect("Which agent?").expect("gemini").expect("(found)").expect("(not installed)");
    terminal.press(DOWN).press(ENTER).expect("default (default)").press("openai/o3\r");
    terminal.expect("the-project (default)").press("작업 優先度\r");
    terminal.expect("pull request against main?").press("y");
    terminal.expect("`go vet ./...`, `go test ./...`?").press("n");
    terminal.expect("Which command").press("make ci\r").expect("Another?").press(ENTER);
    terminal.expect("Oracle").press("y").expect(".ralph/작업-優先度.sh").exits(0);
    let expected = "agent = 'opencode'\nmodel = 'openai/o3'\nname = '작업-優先度'\n\
        workspace.worktree = true\n\
        finish = { pull_request = true, base = 'main' }\n\
        verify = [{ plugin = 'command', run = 'make ci' }, { plugin = 'oracle' }]";
    assert_settings(&project, expected);
}

#[test]
fn the_wizard_asks_only_what_no_flag_answers_until_the_answer_will_do() {
    let project = Project::new();
    let flags = [
        "init",
        "--agent=custom",
        "--model=",
        "--name=a",
        "--no-pr",
        "--check=true",
        "--no-oracle",
    ];
    let mut terminal = Terminal::start(project.ralph_command(&flags));
    terminal.expect("A shell command").press("my-agent\r").expect("must contain");
    terminal.expect("A shell command").press(&format!("{TEMPLATE}\r")).exits(0);
    assert_eq!(settings(&project)["agents"]["custom"]["command"].as_str(), Some(TEMPLATE));
}

#[test]
fn at_a_terminal_yes_asks_nothing_and_ctrl_c_writes_nothing() {
    let project = Project::new();
    let mut terminal = Terminal::start(project.ralph_command(&["init", "--agent=claude"]));
    terminal.expect("Which model?").press(CTRL_C).exits(130);
    assert!(terminal.raw().rfind("\x1b[?25h") > terminal.raw().rfind("\x1b[?25l"), "no cursor");
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
    Terminal::start(project.ralph_command(&["init", "--agent=claude", "--yes"])).exits(0);
    assert!(project.exists("ralph.toml"));
}
