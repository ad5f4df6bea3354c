//! `ralph run` when all goes well, and what it refuses before it changes anything.

use serde_json::json;

use crate::support::Project;
use crate::support::loops::{CHECK, assert_holds, story};

const GOOD: &str = "work; claim";

#[test]
fn each_story_becomes_one_verified_commit_on_the_plans_branch() {
    let project =
        Project::looping(2, r#"work; echo "learned in $RALPH_STORY" >> progress.txt; claim"#);
    let (before, main) = (project.read("prd.json"), project.git(&["rev-parse", "main"]));
    project.ralph(&["run"]).exits(0).says("US-2 checked, not proved").never_says("\u{1b}");
    assert_eq!(project.commits(), ["feat: US-1 - Story 1", "feat: US-2 - Story 2"]);
    assert_eq!(project.git(&["branch", "--show-current"]), "ralph/work");
    assert_eq!(project.git(&["rev-parse", "main"]), main);
    assert_eq!(
        project.git(&["show", "--name-only", "--format=", "HEAD"]),
        "US-2.txt\nprd.json\nprogress.txt"
    );
    assert_eq!(project.read("prd.json"), before.replace("false", "true"));
    assert_holds(&project.prompt(2), &["US-2 - Story 2", "learned in US-1", "! cat broken"]);
    // Of the next story, only the title is told.
    assert!(!project.prompt(1).contains("US-2.txt exists"));
    project.assert_clean();

    project.ralph(&["run"]).exits(0);
    assert_eq!((project.turns().len(), &project.status()["run"]["number"]), (2, &json!(1)));
    project.ralph(&["resume"]).exits(2).says("nothing to resume");
}

#[test]
fn dependencies_come_before_priority_and_ties_keep_the_files_order() {
    let project = Project::looping(0, GOOD);
    let mut stories = [1, 2, 3, 4].map(story);
    (stories[0]["dependsOn"], stories[2]["priority"]) = (json!(["US-4"]), json!(2));
    project.plan(stories);
    project.ralph(&["run", "--story", "US-1"]).exits(2).says("depends on US-4");
    project.ralph(&["run", "--story", "US-9"]).exits(2).says("has no story");
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.turns(), ["worker US-2", "worker US-3", "worker US-4", "worker US-1"]);
}

#[test]
fn one_story_can_be_run_alone() {
    let project = Project::looping(3, GOOD);
    project.ralph(&["run", "--story", "US-2"]).exits(0);
    assert_eq!(project.states(), "open done open");
}

#[test]
fn a_large_story_reaches_the_agent_intact_and_its_title_stays_text() {
    let (project, mut large) = (Project::looping(0, GOOD), story(1));
    let text = "優先度 \"quoted\" 'too' $(touch ran) `x` {{ y }} 한국어\\n ".repeat(5200);
    let title = "$(touch ran) `touch ran` # *x* --amend";
    (large["description"], large["title"]) = (json!(text.trim()), json!(title));
    project.plan([large]).ralph(&["run"]).exits(0);
    assert!(
        text.len() > 300_000 && project.prompt(1).contains(text.trim()) && !project.exists("ran")
    );
    assert_eq!(project.commits(), [format!("feat: US-1 - {title}")]);
}

#[test]
fn the_prompt_does_not_grow_with_the_plan_or_the_log() {
    let size = |stories, entries| {
        let project = Project::looping(stories, GOOD);
        project.write("progress.txt", "## 2026-01-01 - X\nAn entry.\n---\n".repeat(entries));
        project.ralph(&["run", "--dry-run", "--json"]).exits(0).json()["prompt"]
            .as_str()
            .unwrap()
            .len()
    };
    assert_eq!(size(20, 1000), size(2000, 40_000));
}

#[test]
fn a_dry_run_shows_the_first_turn_and_changes_nothing() {
    let project = Project::looping(1, GOOD);
    let shown =
        project.ralph(&["run", "--dry-run"]).exits(0).says("RALPH_STORY=US-1").says("sh -c");
    assert_eq!(project.git(&["status", "--porcelain", "--ignored", "--branch"]), "## main");
    assert!(project.turns().is_empty() && !project.exists(".git/ralph"));
    project.ralph(&["run"]).exits(0);
    shown.says(&project.prompt(1));
}

#[test]
fn json_is_one_versioned_event_a_line() {
    let ran = Project::looping(1, GOOD).ralph(&["run", "--json"]).exits(0);
    assert_eq!(ran.events("done")[0]["verified"], true);
    assert_eq!(ran.events("run_ended")[0]["outcome"], "complete");
    assert!(ran.stdout.lines().all(|line| line.starts_with("{\"version\":1,\"time\":")));
}

#[test]
fn faults_of_input_are_named_before_anything_is_changed() {
    let cycle = r#"[{"id": "A", "title": "a", "dependsOn": ["B"]}, {"id": "B", "title": "b", "dependsOn": ["A"]}]"#;
    for (file, text, code, cause) in [
        ("prd.json", "{\n  \"userStories\": [}", 2, "prd.json:2"),
        ("prd.json", cycle, 2, "A -> B -> A"),
        ("prd.json", "[]", 2, "prd.json"),
        ("ralph.toml", "agent = 'claude'\n[limits\n", 2, "ralph.toml:2"),
        ("ralph.toml", "agent = 'cluade'", 2, "did you mean `claude`"),
        ("ralph.toml", "agent = 'codex'", 4, "npm install"),
        ("stray.txt", "mine", 2, "uncommitted work: stray.txt"),
    ] {
        let project = Project::looping(1, GOOD);
        project.write(file, text).ralph(&["run"]).exits(code).says(cause).says("hint:");
        assert_eq!(project.git(&["branch", "--format=%(refname:short)"]), "main");
        assert!(!project.exists("progress.txt") && project.turns().is_empty(), "{cause}");
    }
}

#[test]
fn uncommitted_work_is_saved_first_if_it_is_allowed() {
    let project = Project::looping(1, "rm mine.txt; work; claim");
    project
        .write("mine.txt", "mine")
        .ralph(&["run", "--allow-dirty"])
        .exits(0)
        .says("git cherry-pick");
    assert!(project.saved("mine.txt").contains(&"mine".to_owned()));
}

#[test]
fn a_repository_without_commits_gets_its_first() {
    let project = Project::without_commits();
    project.plan([story(1), story(2)]).script(GOOD, CHECK).ralph(&["run", "--jobs", "2"]).exits(0);
    assert_eq!(project.git(&["log", "--format=%s"]), "feat: US-2 - Story 2\nfeat: US-1 - Story 1");
    project.assert_clean();
}

#[test]
fn a_subfolder_of_a_linked_worktree_is_a_project() {
    for jobs in ["1", "2"] {
        let mut project = Project::new();
        project.git(&["worktree", "add", "--quiet", "../linked"]);
        project.root = project.outside.join("linked/a b");
        project.plan([story(1), story(2)]).script(GOOD, CHECK).commit("plan");
        project.ralph(&["run", "--jobs", jobs]).exits(0);
        assert!(project.exists("US-2.txt") && project.commits().len() == 2);
        project.assert_clean();
    }
}

#[test]
fn checks_are_detected_once_the_project_has_some() {
    let script = r#"work; [ $turn = 2 ] && printf 'test:\n\t! cat broken\n' > Makefile
        [ $turn = 3 ] && touch broken; [ $turn = 4 ] && rm broken; claim"#;
    let project = Project::looping(3, "");
    project
        .script(script, "")
        .ralph(&["run"])
        .exits(0)
        .says("US-1: counted as done, but no check confirmed it");
    assert_holds(&project.prompt(4), &["`make test` exited with 2"]);
    assert_holds(&project.git(&["log", "-1", "HEAD~2"]), &["Unverified"]);
}

#[test]
fn a_check_that_already_fails_is_told_and_stops_the_run_at_the_first_block() {
    let project = Project::looping(2, r#"echo $turn > "$RALPH_STORY.txt"; claim"#);
    project.write("broken", "").commit("break");
    project.ralph(&["run"]).exits(3).says("already fails").says("failed before the run");
    assert_eq!((project.states(), project.turns().len()), ("blocked open".into(), 5));
}

#[test]
fn files_that_checks_write_never_count_as_the_agents_work() {
    let project =
        Project::looping(1, "echo $$ > stamp; touch out/more; [ $turn = 2 ] && work; claim");
    project
        .ralph(&["run", "--check", "echo $$ > stamp; mkdir -p out; touch out/lock"])
        .exits(0)
        .says("nothing in the project has changed");
    assert_eq!(project.turns().len(), 2);
    assert_eq!(project.git(&["status", "--porcelain"]), "?? out/\n?? stamp");
    project.plan([story(2)]).rescript(GOOD).ralph(&["run"]).exits(0);
}

#[test]
fn a_new_branch_archives_the_former_plan_with_its_uncommitted_progress() {
    let project = Project::looping(1, GOOD);
    project.ralph(&["run"]).exits(0);
    let former = project.read("prd.json");
    project.write("progress.txt", project.read("progress.txt") + "uncommitted\n");
    project
        .plan([story(2)])
        .write("prd.json", project.read("prd.json").replace("ralph/work", "ralph/next"));
    project.ralph(&["run"]).exits(0).says("Archived");
    let folder = std::fs::read_dir(project.root.join(".ralph-archive"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert!(folder.to_string_lossy().ends_with("-work"));
    assert_eq!(std::fs::read_to_string(folder.join("prd.json")).unwrap(), former);
    assert_holds(
        &std::fs::read_to_string(folder.join("progress.txt")).unwrap(),
        &["US-1", "uncommitted"],
    );
    assert!(!project.read("progress.txt").contains("US-1"));
    assert_eq!(project.read(".ralph-last-branch"), "ralph/next\n");
}

#[test]
fn other_forms_of_plan_run_and_keep_their_bytes() {
    for (file, open, done) in [
        ("PLAN.md", "# Plan\r\n- [ ] One\r\n- [x] Two\r\n", "# Plan\r\n- [x] One\r\n- [x] Two\r\n"),
        (
            "tasks/prd.json",
            "\u{feff}[ // mine\n{\"name\":\"a\",\"status\":\"todo\",\"x\":1,},{\"name\":\"b\",\"status\":\"cancelled\"}]",
            "\u{feff}[ // mine\n{\"name\":\"a\",\"status\":\"done\",\"x\":1,},{\"name\":\"b\",\"status\":\"cancelled\"}]",
        ),
    ] {
        let project = Project::new();
        project.script(GOOD, CHECK).write(file, open).ralph(&["run", "--prd", file]).exits(0);
        assert_eq!(project.read(file), done);
        project.assert_clean();
    }
}

fn hooked(hook: &str, script: &str) -> Project {
    let project = Project::looping(2, script);
    project.executable(&project.root.join(".git/hooks/pre-commit"), hook);
    project
}

#[test]
fn a_hook_that_refuses_sends_its_words_to_the_agent() {
    let project =
        hooked("! grep -l untidy *.txt", "work; [ $turn = 1 ] && echo untidy > US-1.txt; claim");
    project.ralph(&["run"]).exits(0);
    assert_holds(&project.prompt(2), &["a hook refused the commit", "US-1.txt"]);
    assert_eq!(project.commits().len(), 2);
}

#[test]
fn a_hook_that_refuses_the_plan_is_left_to_a_person() {
    let project = hooked("echo 'prd.json is untidy'; false", "work; claim");
    let ran = project.ralph(&["run", "--max-iterations", "1"]).exits(1);
    ran.says("if it objects to prd.json, a person must fix");
}

#[test]
fn what_a_hook_reformats_is_verified_again() {
    let staging = "edit s/US/us/ US-*.txt; edit 's/^  */ /' prd.json; git add -u";
    let refusing = r#"grep -q -e '^  ' -e '^US' US-*.txt prd.json || exit 0; edit 's/^US/us/; s/^  */ /' US-*.txt prd.json; exit 1"#;
    let stamping = "edit s/US/us/ US-*.txt; echo $$ > stamp; git add -A";
    for hook in [staging, refusing, stamping] {
        let project = hooked(hook, GOOD);
        project.ralph(&["run"]).exits(0).says("verified again");
        assert_eq!(project.git(&["show", "HEAD:US-2.txt"]), "us-2", "{hook}");
        assert_eq!((project.commits().len(), project.turns().len()), (2, 2));
        assert_eq!(project.read("progress.txt").matches("Verified by").count(), 2);
        project.assert_clean();
    }
}

#[test]
fn a_hook_cannot_slip_in_what_the_checks_reject() {
    let project = hooked("touch broken; git add broken", GOOD);
    project.ralph(&["run", "--max-iterations", "1"]).exits(1);
    assert_eq!((project.states(), project.commits().len()), ("open open".into(), 0));
}

#[test]
fn a_commit_is_signed_as_the_user_has_it_set() {
    let project = Project::looping(1, GOOD);
    let signer = "cat > /dev/null; echo '[GNUPG:] SIG_CREATED ' >&2; echo a-signature";
    project.program("signer", &format!("echo >&2; {signer}"));
    project.git(&["config", "gpg.program", "signer"]);
    project.git(&["config", "commit.gpgSign", "yes"]);
    project.ralph(&["run"]).exits(0);
    assert_holds(&project.git(&["cat-file", "commit", "HEAD"]), &["gpgsig a-signature"]);
}

#[test]
fn the_demo_rejects_one_claim_and_ends_complete() {
    let project = Project::new();
    std::fs::write(project.outside.join("home/.gitconfig"), "[commit]\ngpgsign = true\n").unwrap();
    let ran = project.ralph(&["demo", "--json"]).exits(0).says("a script, not a model");
    assert_eq!((ran.events("failed").len(), ran.events("done").len()), (1, 2));
    assert_eq!(ran.events("challenged")[0]["names"], json!(["unproved"]));
    assert!(ran.events("done").iter().all(|done| done["evidence"] == "proved"));
}
