//! Acting on one story: seeing it, and having it reopened, redone or reverted.

use serde_json::json;

use crate::support::loops::{assert_holds, story};
use crate::support::terminal::{ENTER, Terminal};
use crate::support::{Project, wait_until};

/// Until `$OUTSIDE/cured` exists, US-1 leaves half of its work and gives up.
pub const FIRST_BLOCKS: &str = r#"if [ "$RALPH_STORY" = US-1 ] && [ ! -e "$OUTSIDE/cured" ]; then
    echo half > half.txt; echo 'expected 2, got 3' > broken
    echo 'Stuck. <promise>BLOCKED</promise>'; exit
fi
[ "$RALPH_STORY" = US-3 ] && [ -e "$OUTSIDE/slow" ] && { echo $$ >> "$OUTSIDE/hanging"; await go; }
rm -f broken; echo $turn > "$RALPH_STORY.txt"; echo "I built $RALPH_STORY with a map."; claim"#;

pub const MODES: [&[&str]; 2] = [&["run"], &["run", "--jobs", "2"]];

pub fn after_a_night(run: &[&str]) -> Project {
    let project = Project::looping(2, FIRST_BLOCKS);
    project.ralph(run).exits(3).says("ralph report");
    project
}

pub fn get_saved_work_back(project: &Project) {
    let refs = project.git(&["for-each-ref", "--format=%(refname)", "refs/ralph/1/us-1-*"]);
    project.git(&["cherry-pick", "--no-commit", refs.lines().next().unwrap()]);
}

pub fn files_of(project: &Project, commit: &str) -> String {
    project.git(&["show", "--format=", "--name-only", commit]).replace('\n', " ")
}

#[test]
fn the_work_and_the_summary_can_be_seen() {
    let project = after_a_night(&["run"]);
    assert_holds(&project.git(&["log", "-1", "--format=%b"]), &["I built US-2 with a map.\n\nVer"]);
    project.ralph(&["diff", "US-1"]).exits(0).says("+half").says("done US-1 --verify");
    project.ralph(&["diff", "US-2"]).exits(0).says("+++ b/US-2.txt").never_says("prd.json");
    project.ralph(&["diff", "US-22"]).exits(2).says("did you mean");
    let report = project.ralph(&["report"]).exits(0).stdout;
    assert_holds(&report, &["> I built US-2", "iteration 1: blocked", "reopen US-1 --with-work"]);
    let page = project.ralph(&["report", "--html", "-"]).exits(0).stdout;
    assert_holds(&page, &[r#"<p class="added">+half</p>"#, "<bdi>US-2.txt</bdi>"]);
    assert!(!page.contains("<bdi>prd.json"));
}

#[test]
fn the_report_has_a_failure_from_the_middle_of_a_long_suite() {
    let suite = r"seq 200 | sed 's/.*/# case &\nok & passes/; s/^# case 90\nok/not ok 90\n  expected: 7\n#/'; false";
    let project =
        Project::looping(1, "work; [ $turn = 1 ] && claim || echo '<promise>BLOCKED</promise>'");
    project.program("suite", suite).ralph(&["run", "--check", "suite"]).exits(3);
    project.ralph(&["report"]).exits(0).says("expected: 7").never_says("ok 100 passes");
    project.ralph(&["story", "done", "US-1"]).exits(0);
    project.ralph(&["status"]).exits(0).says("unverified");
}

#[test]
fn the_page_bounds_a_large_diff_and_keeps_it_as_text() {
    let script = "seq 5000 | sed 's,$,</p><script>x</script>,' > big.txt; work; claim";
    let project = Project::looping(1, script);
    project.ralph(&["run"]).exits(0);
    let page = project.ralph(&["report", "--html", "-"]).exits(0).stdout;
    assert_holds(&page, &["+5000</span>", "4001 more lines are left out", "+US-1</p>"]);
    assert!(!page.contains("<script") && page.len() < 200_000);
}

#[test]
fn the_branch_of_a_run_in_a_worktree_takes_a_fix_a_redo_and_a_revert() {
    let project = after_a_night(&["run", "--worktree"]);
    let subjects = || project.git(&["log", "--reverse", "--format=%s", "main..ralph/work"]);
    project.ralph(&["diff", "US-2"]).exits(0).says("+++ b/US-2.txt");
    project.write("mine.txt", "mine").ralph(&["story", "done", "US-1", "--verify"]).exits(0);
    assert_eq!(files_of(&project, "ralph/work"), "mine.txt prd.json progress.txt");
    project.ralph(&["story", "redo", "US-2", "use a list"]).exits(0).says("ralph run --worktree");
    project.ralph(&["run", "--worktree"]).exits(0);
    assert_holds(&project.prompt(3), &["use a list"]);
    project.ralph(&["story", "revert", "US-2"]).exits(0);
    assert!(subjects().ends_with("feat: US-2 - Story 2\nrevert: US-2 - Story 2"));
    assert_eq!(project.states(), "done open");
    assert_eq!(project.git(&["status", "--porcelain", "--branch"]), "## main\n?? mine.txt");

    project.git(&["clean", "--force", "mine.txt"]);
    project.git(&["switch", "--quiet", "ralph/work"]);
    project.write("two.txt", "2").ralph(&["story", "done", "US-2", "--verify"]).exits(0);
    assert_eq!(project.states(), "done done");
    project.assert_clean();
}

#[test]
fn a_story_goes_on_from_its_saved_work_in_a_resumed_run_or_a_new_one() {
    for next in [&["resume"][..], &["resume", "--jobs", "2"], &["run", "--reset"]] {
        let project = after_a_night(&["run"]);
        project.ralph(&["story", "reopen", "US-2", "--with-work"]).exits(2).says("story redo");
        project.ralph(&["hint", "--story", "US-1", "try a list"]).exits(0);
        project.ralph(&["story", "reopen", "US-1", "--with-work"]).exits(0).says("ralph resume");
        project.release("cured");
        project.ralph(next).exits(0);
        assert_eq!(files_of(&project, "HEAD"), "US-1.txt half.txt prd.json progress.txt");
        assert_holds(&project.prompt(3), &["Work is under way", "try a list"]);
        assert_eq!(project.prompt(3).matches("try a list").count(), 1);
    }
}

#[test]
fn saved_work_that_conflicts_is_not_done_while_it_has_markers() {
    let script = "case $turn in 1) echo one > README.md; echo '<promise>BLOCKED</promise>'; exit;;
        2) echo two > README.md;; 4) echo both > README.md;; esac; claim";
    for run in [&["run"][..], &["run", "--worktree"]] {
        let project = Project::looping(2, script);
        project.ralph(run).exits(3);
        project.ralph(&["story", "reopen", "US-1", "--with-work"]).exits(0);
        project.ralph(&["resume"]).exits(0);
        assert_holds(&project.prompt(4), &["conflict markers are left in README.md"]);
        assert_eq!(project.git(&["show", "ralph/work:README.md"]), "both");
    }
}

#[test]
fn a_redo_tells_what_was_built_and_a_revert_takes_out_all_of_it() {
    for run in MODES {
        let project = Project::looping(0, FIRST_BLOCKS);
        let mut stories = [1, 2].map(story);
        stories[1]["dependsOn"] = json!(["US-1"]);
        project.plan(stories).commit("plan").release("cured");
        assert_eq!(project.status()["stories"][1]["ready"], false);
        project.ralph(&["story", "redo", "US-1", "why"]).exits(2).says("not done");
        project.ralph(run).exits(0);
        let built = project.git(&["rev-parse", "HEAD~"]);
        project.ralph(&["story", "redo", "US-1", "use", "a", "list"]).exits(0);
        project.ralph(run).exits(0);
        assert_holds(&project.prompt(3), &["use a list", &built, "with a map", "US-1.txt"]);

        project.ralph(&["story", "revert", "US-1"]).exits(0).says("depend on US-1: US-2");
        assert!(!project.exists("US-1.txt") && project.exists("US-2.txt"));
        assert_holds(&project.git(&["log", "-1"]), &["revert: US-1", "Ralph-Revert: US-1"]);
        assert_eq!((project.states(), project.turns().len()), ("open done".into(), 3));
        project.assert_clean();
        project.ralph(&["resume"]).exits(0);
        assert!(project.exists("US-1.txt"));
    }
}

#[test]
fn a_revert_that_fails_or_conflicts_changes_nothing() {
    let script =
        r#"work; case $RALPH_STORY in US-1) echo 1 > shared;; US-2) echo 2 > shared;; esac; claim"#;
    let project = Project::looping(3, script);
    project.ralph(&["run", "--check", "test ! -e shared -o -e US-1.txt"]).exits(0);
    let tip = project.git(&["rev-parse", "HEAD"]);
    project.ralph(&["story", "revert", "US-1"]).exits(1).says("later commits changed");
    project.write("mine.txt", "mine").ralph(&["story", "revert", "US-3"]).exits(2).says("mine.txt");
    assert_eq!(project.git(&["rev-parse", "HEAD"]), tip);

    let project = Project::looping(1, "work; claim");
    project.ralph(&["run", "--check", "cat US-1.txt"]).exits(0);
    project.ralph(&["story", "revert", "US-1"]).exits(1).says("stands as it did");
    assert_eq!((project.states(), project.commits().len()), ("done".into(), 1));
    project.assert_clean();
    project.ralph(&["report"]).exits(0).says("✓ `cat US-1.txt`");
}

#[test]
fn a_revert_never_takes_another_plans_story_of_the_same_id() {
    let project = Project::looping(1, "work; claim");
    project.ralph(&["run"]).exits(0);
    project.plan([json!({"id": "US-1", "title": "Another", "passes": true})]).commit("second");
    project.ralph(&["story", "revert", "US-1"]).exits(2).says("not done by any commit");
}

#[test]
fn during_a_run_a_fix_and_a_revert_are_carried_out_by_that_run() {
    for run in MODES {
        let project = Project::looping(3, FIRST_BLOCKS);
        project.git(&["switch", "--quiet", "--create", "fix"]);
        project.write("mine.txt", "mine").commit("mine").git(&["switch", "--quiet", "main"]);
        project.release("slow");
        let running = project.start_hanging(run, 1);
        wait_until("two are settled", || project.states() == "blocked done open");
        let fixing = project.start(&["story", "done", "US-1", "--verify", "--from", "fix"]);
        let mut terminal = Terminal::start(project.ralph_command(&["watch"]));
        terminal.expect("Running").press("kkj").press("v").expect("US-2?").press("y");
        wait_until("both are read", || {
            project.ralph(&["logs", "--json"]).events("steered").len() == 2
        });
        project.release("go");
        fixing.wait().exits(0).says("US-1 is verified");
        running.wait().exits(0);
        assert_eq!(project.git(&["log", "--format=%s", "--", "mine.txt"]), "feat: US-1 - Story 1");
        assert!(project.commits().contains(&"revert: US-2 - Story 2".into()));
        assert_eq!(project.turns().len(), 4);
    }
}

#[test]
fn the_dashboard_redoes_a_story_and_reopens_one_with_its_work() {
    let project = Project::looping(3, FIRST_BLOCKS);
    project.release("slow");
    let running = project.start_hanging(&["run"], 1);
    let mut terminal = Terminal::start(project.ralph_command(&["watch"]));
    terminal.expect("Running").press("kkwyjf").press("use a list").press(ENTER);
    wait_until("both are read", || project.ralph(&["logs", "--json"]).events("steered").len() == 2);
    project.release("cured");
    project.release("go");
    running.wait().exits(0);
    assert!(project.exists("half.txt"));
    assert_holds(&project.prompt(5), &["Your story: US-2", "use a list"]);
}

#[test]
fn after_the_run_the_dashboard_closes_and_reverts_a_story() {
    let project = after_a_night(&["run"]);
    let mut terminal = Terminal::start(project.ralph_command(&["watch"]));
    terminal.expect("US-2").press("j").press(ENTER).expect("revert").press("v").expect("US-2?");
    terminal.press("y").expect("advises the next try");
    assert_eq!(project.commits().last().unwrap(), "revert: US-2 - Story 2");
}

#[test]
fn a_retry_has_the_hints_and_the_last_agents_words() {
    let script =
        "work; echo \"Tried way $turn.\"; rm -f broken; [ $turn = 1 ] && touch broken; claim";
    for command in crate::support::loops::COMMANDS {
        let project = Project::looping(2, script);
        project.ralph(&["hint", "leave vendor alone"]).exits(0);
        project.ralph(command).exits(0);
        assert_holds(&project.prompt(2), &["leave vendor alone", "Tried way 1."]);
    }
}

#[test]
fn a_hint_waits_for_its_story_and_reaches_the_oracle() {
    let script = r#"[ "$RALPH_ROLE" = oracle ] && hang; work; claim"#;
    let project = Project::looping(2, script);
    project.ralph(&["hint", "--story", "US-2", "leave vendor alone"]).exits(0);
    project.ralph(&["run", "--story", "US-1"]).exits(0);
    let _running = project.start_hanging(&["run", "--oracle"], 1);
    let has_hint = [1, 2, 3].map(|turn| project.prompt(turn).contains("leave vendor alone"));
    assert_eq!(has_hint, [false, true, true]);
    assert_holds(&project.prompt(1), &["- US-2: Story 2"]);
}

#[test]
fn a_loop_uses_its_prompt_file() {
    let project = Project::looping(1, "");
    project.write(".ralph/mine-prompt.md", "Use tabs.");
    project.ralph(&["loop", "--name", "mine", "--dry-run", "x"]).exits(0).says("Use tabs.");
}

/// Three stories, of which the second has a check of its own.
fn with_own_check(script: &str, check: &str) -> Project {
    let project = Project::looping(3, script);
    let mut stories = [story(1), story(2), story(3)];
    stories[1]["check"] = json!(check);
    project.plan(stories).commit("check");
    project
}

#[test]
fn a_revert_reopens_a_story_whose_own_check_it_breaks() {
    let project = with_own_check("work; claim", "cat US-1.txt US-2.txt");
    project.ralph(&["run"]).exits(0);
    project.ralph(&["story", "revert", "US-1"]).exits(0).says("its own check now fails");
    assert_eq!(project.states(), "open open done");
}

#[test]
fn own_checks_run_again_though_a_story_is_blocked() {
    let script = "case $RALPH_STORY in US-1) echo '<promise>BLOCKED</promise>'; exit;;
        US-3) rm US-2.txt;; esac; work; claim";
    let project = with_own_check(script, "cat US-2.txt");
    project.ralph(&["run"]).exits(3).says("its own check now fails");
    assert_eq!(project.git(&["show", "HEAD:US-2.txt"]), "US-2");
}

#[test]
fn the_commands_in_an_older_runs_report_are_about_that_run() {
    let project = Project::looping(1, "echo $turn > $turn.txt; claim");
    project.ralph(&["run"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.write("prd.json", project.read("prd.json").replace("ralph/work", "ralph/other"));
    project.commit("another plan").ralph(&["run"]).exits(0);
    project.ralph(&["report", "--run", "1"]).exits(0).says("`ralph story revert US-1 --run 1`");
    project.ralph(&["story", "revert", "US-1", "--run", "1"]).exits(2).says("on ralph/work");
    assert!(project.exists("2.txt"));
}

#[test]
fn a_redo_needs_a_change_though_the_storys_own_check_passes() {
    let mut checked = story(1);
    checked["check"] = json!("test -e US-1.txt");
    let project = Project::looping(1, "work; claim");
    project.plan([checked]).commit("check").ralph(&["run"]).exits(0);
    project.ralph(&["story", "redo", "US-1", "it is wrong"]).exits(0);
    project
        .ralph(&["run", "--max-iterations", "1"])
        .exits(1)
        .says("nothing in the project has changed");
}

#[test]
fn the_report_follows_what_a_person_has_done_since() {
    for run in [&["run"][..], &["run", "--worktree"]] {
        let project = after_a_night(run);
        let report = || project.ralph(&["report"]).exits(0);
        report().never_says("That has changed");
        project.ralph(&["story", "redo", "US-2", "use a list"]).exits(0);
        report().says("That has changed: US-2 is open").says("opened again since this run");
        project.ralph(&["story", "done", "US-1"]).exits(0);
        report().says("US-1 is done").says("marked done since this run, unverified");

        let project = after_a_night(run);
        project.git(&["switch", "--quiet", "ralph/work"]);
        project.git(&["revert", "--no-edit", "HEAD"]);
        project.ralph(&["report"]).exits(0).says("That has changed: US-2 is open");
    }
}

#[test]
fn a_revert_has_the_checks_of_its_plans_run_though_a_task_has_run_since() {
    let project = Project::looping(1, "work; claim");
    project.ralph(&["run", "--check", "cat US-1.txt"]).exits(0);
    project.ralph(&["loop", "--commit", "Write task.txt"]).exits(0);
    project.ralph(&["story", "revert", "US-1"]).exits(1).says("stands as it did");
}

#[test]
fn while_an_agent_has_the_checkout_the_report_sends_a_fix_elsewhere() {
    let project = Project::looping(3, FIRST_BLOCKS);
    project.release("slow");
    let _running = project.start_hanging(&["run"], 1);
    let report = project.ralph(&["report"]).exits(0);
    report.says("`git worktree add -b fix-us-1 ../fix-us-1 ralph/work`").says("--from fix-us-1");
}

#[test]
fn a_commit_that_has_taken_in_another_story_is_not_reverted() {
    let project = Project::looping(2, "work; claim");
    project.ralph(&["run"]).exits(0);
    project.git(&["reset", "--soft", "HEAD~"]);
    project.git(&["commit", "--quiet", "--amend", "--no-edit"]);
    project.ralph(&["story", "revert", "US-1"]).exits(1).says("also holds the work of US-2");
}

#[test]
fn a_story_that_is_taken_back_and_then_called_done_loses_its_evidence() {
    for action in [&["story", "redo", "US-1", "use a list"][..], &["story", "revert", "US-1"]] {
        let project = Project::looping(1, "work; claim");
        project.ralph(&["run"]).exits(0);
        project.ralph(action).exits(0);
        project.ralph(&["story", "done", "US-1"]).exits(0);
        assert_eq!(project.status()["stories"][0]["evidence"], "none");
        project.ralph(&["report"]).says("marked done since this run, unverified");
    }
}
