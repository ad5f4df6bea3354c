//! The user's checkout as real projects have it: ignored files, nested repositories, old branches
//! and hooks.

use crate::support::Project;
use crate::support::loops::{CHECK, story};

const JOBS: [&[&str]; 2] = [&["run"], &["run", "--jobs", "2"]];
const GIVE_UP: &str = "echo '<promise>BLOCKED</promise>'";

fn with_ignored_files(script: &str) -> Project {
    let project = Project::looping(2, script);
    project.write(".gitignore", ".env\ndata/\n").write(".env", "secret").write("data/db", "rows");
    project.commit("ignore");
    project
}

#[test]
fn what_was_ignored_is_neither_committed_nor_removed() {
    for command in JOBS {
        for (ending, code) in [("claim", 0), (GIVE_UP, 3)] {
            let meddle = "echo other > .gitignore; [ -e .env ] || { echo mine > .env; ln -s /nowhere data; }";
            let project = with_ignored_files(&format!("{meddle}; work; {ending}"));
            project.ralph(command).exits(code).says("no longer covers .env");
            assert_eq!([project.read(".env"), project.read("data/db")], ["secret", "rows"]);
            assert_eq!(project.git(&["log", "--all", "--format=%h", "--", ".env", "data"]), "");
        }
    }
}

#[test]
fn an_ignored_file_in_a_commits_way_is_moved_and_not_overwritten() {
    let project = with_ignored_files("echo '!.env' > .gitignore; echo theirs > .env; work; claim");
    project.ralph(JOBS[1]).exits(0).says("your ignored one is moved");
    assert_eq!(
        [project.read(".env"), project.read(".git/ralph/runs/1/displaced/.env")],
        ["theirs\n", "secret"]
    );
}

#[test]
fn the_files_of_a_nested_repository_are_committed() {
    for command in JOBS {
        for commit in ["git add .; git commit -qm first", "true"] {
            let script = format!(
                "git init -q $RALPH_STORY; cd $RALPH_STORY; echo code > main.js; {commit}; claim"
            );
            let project = Project::looping(2, &script);
            project.git(&["init", "--quiet", "mine"]);
            project.ralph(command).exits(0).says("US-1 was a repository of its own");
            assert_eq!(project.git(&["show", "HEAD:US-1/main.js"]), "code");
            assert!(project.exists("mine/.git"));
        }
    }
}

#[test]
fn only_the_users_conflicting_edits_give_way_to_a_parallel_story() {
    let script = r#"echo $$ >> "$OUTSIDE/hanging"; await go; work; echo theirs > README.md; claim"#;
    let project = Project::looping(2, script);
    let running = project.start_hanging(JOBS[1], 2);
    project.write("README.md", "mine").write("notes.txt", "mine").release("go");
    running.wait().exits(0).says("your uncommitted changes to README.md");
    assert_eq!(project.git(&["status", "--porcelain"]), "?? notes.txt");
    assert_eq!(project.saved("README.md"), ["mine"]);
}

#[test]
fn an_old_branch_never_replaces_a_newer_plan() {
    let project = Project::looping(1, "work; claim");
    project.ralph(&["run"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.ralph(&["run", "--dry-run"]).exits(0).says("switches to ralph/work first");
    project.plan([story(2)]).commit("more");
    project.ralph(&["run"]).exits(2).says("a plan of its own, without US-2");
    project.git(&["merge", "--quiet", "--strategy=ours", "ralph/work", "--message=merge"]);
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.turns(), ["worker US-1", "worker US-2"]);
}

#[test]
fn the_command_that_is_printed_brings_set_aside_work_back() {
    let project = Project::looping(1, &format!("work; {GIVE_UP}"));
    project.write("README.md", "mine").write("notes.txt", "mine");
    project.ralph(&["run", "--allow-dirty"]).exits(3);
    let told = project.ralph(&["story", "done", "US-1"]).exits(0).says("is set aside").stderr;
    let command = told.split_once("back: git ").unwrap().1.lines().next().unwrap();
    project.git(&command.split(' ').collect::<Vec<_>>());
    assert_eq!([project.read("US-1.txt"), project.read("README.md")], ["US-1\n", "mine"]);
}

#[test]
fn hooks_in_an_ignored_folder_run_for_every_job() {
    for command in JOBS {
        let project = with_ignored_files("work; claim");
        project.executable(&project.root.join("data/hooks/pre-commit"), "echo objection; exit 1");
        project.git(&["config", "core.hooksPath", "data/hooks"]);
        project.ralph(&[command, &["--max-iterations", "2"]].concat()).exits(1).says("objection");
    }
}

#[test]
fn a_hook_that_refuses_the_message_stops_the_run_and_keeps_the_work() {
    let project = Project::looping(1, "work; claim");
    project.executable(&project.root.join(".git/hooks/commit-msg"), r#"grep -q ^JIRA- "$1""#);
    project.ralph(&["run"]).exits(3).says("set `commit_subject`");
    project.write(
        "ralph.toml",
        format!("commit_subject = 'JIRA-7 {{title}} ({{id}})'\n{}", project.read("ralph.toml")),
    );
    project.ralph(&["resume"]).exits(0);
    assert_eq!(
        (project.commits(), project.turns().len()),
        (vec!["JIRA-7 Story 1 (US-1)".to_owned()], 1)
    );
}

#[test]
fn empty_submodules_are_pointed_out() {
    let project = Project::looping(2, "");
    project.script("work; claim", CHECK).write(".gitmodules", "").commit("modules");
    project.ralph(&["verify", "--clean"]).exits(0).says("git submodule update");
    project.ralph(JOBS[1]).exits(0).says("git submodule update");
}
