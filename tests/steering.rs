//! A person's word from another terminal.

use crate::support::loops::{COMMANDS, assert_holds};
use crate::support::{Project, wait_until};

const WAITS: &str = r#"work; [ $turn = 1 ] && { echo $$ >> "$OUTSIDE/hanging"; await go; }; claim"#;

fn wait_until_read(project: &Project) {
    wait_until("the run has read its inbox", || {
        !project.ralph(&["logs", "--json"]).events("steered").is_empty()
    });
}

#[test]
fn cancel_stops_the_turn_and_a_second_loop_is_refused() {
    for command in COMMANDS {
        let project = Project::looping(2, "work; hang");
        let running = project.start_hanging(command, 1);
        let status = project.status();
        assert_eq!(status["run"]["state"], "running");
        let holder = format!("process {} (ralph {}, since", status["run"]["pid"], command[0]);
        project.ralph(&["run"]).exits(2).says(&holder);
        project.ralph(&["cancel"]).exits(0).says("Cancelled");
        running.wait().exits(130).says("ralph resume");
        project.outlive("hanging");
        project.ralph(&["cancel"]).exits(0).says("No loop");
    }
}

#[test]
fn cancel_after_the_iteration_lets_its_claim_land() {
    let project = Project::looping(2, WAITS);
    let running = project.start_hanging(&["run"], 1);
    project.ralph(&["cancel", "--after-iteration"]).exits(0);
    wait_until_read(&project);
    project.release("go");
    running.wait().exits(130);
    assert_eq!(project.states(), "done open");
    project.ralph(&["run"]).exits(0);
}

#[test]
fn a_hint_reaches_the_next_story_alone_and_logs_follow_the_run() {
    let project = Project::looping(3, WAITS);
    project.ralph(&["hint", "given before"]).exits(0);
    let running = project.start_hanging(&["run"], 1);
    let following = project.start(&["logs", "-f"]);
    project.ralph(&["hint", "given during"]).exits(0);
    wait_until("the hint is read", || project.ralph(&["logs"]).stdout.contains("given during"));
    project.release("go");
    running.wait().exits(0);
    following.wait().exits(0).says("US-3 checked");
    let has = |hint| [1, 2, 3].map(|turn| project.prompt(turn).contains(hint));
    assert_eq!(
        [has("given before"), has("given during")],
        [[true, false, false], [false, true, false]]
    );
}

#[test]
fn decisions_during_a_run_take_effect_at_once() {
    let project = Project::looping(4, "work; [ $turn -le 2 ] && hang; claim");
    let running = project.start_hanging(&["run"], 1);
    project.ralph(&["story", "done", "US-3"]).exits(0);
    project.ralph(&["story", "skip", "US-1"]).exits(0);
    wait_until("the next story hangs", || project.noted("hanging").lines().count() == 2);
    project.ralph(&["story", "done", "US-2"]).exits(0);
    running.wait().exits(3).says("on a person's word");
    assert_eq!(project.states(), "skipped done done done");
    assert_eq!(project.commits(), ["feat: US-2 - Story 2", "feat: US-4 - Story 4"]);
    assert_holds(&project.git(&["log", "-1", "HEAD~1"]), &["Unverified: a person"]);
    assert!(!project.exists("US-1.txt") && project.saved("US-1.txt") == ["US-1"]);
}

#[test]
fn decisions_between_runs_hold() {
    let project = Project::looping(3, "work; claim");
    project.ralph(&["story", "skip", "US-1"]).exits(0);
    project.ralph(&["story", "done", "US-2"]).exits(0);
    project.ralph(&["story", "skip", "US-2"]).exits(2).says("done already");
    project.ralph(&["story", "done", "US-33"]).exits(2).says("did you mean `US-3`");
    project.ralph(&["run"]).exits(3);
    assert_eq!(project.states(), "skipped done done");
    for id in ["US-1", "US-2"] {
        project.ralph(&["story", "reopen", id]).exits(0);
    }
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.turns(), ["worker US-3", "worker US-1", "worker US-2"]);
}

#[test]
fn a_worker_cannot_steer_its_own_run() {
    let ralph = env!("CARGO_BIN_EXE_ralph");
    let script = format!(
        r#"for words in 'story done US-2' cancel run 'hint x'; do
            env -u RALPH_ROLE '{ralph}' $words 2>> "$OUTSIDE/refusals"
        done; work; claim"#
    );
    let project = Project::looping(2, &script);
    project.ralph(&["run", "--max-iterations", "1"]).exits(1);
    assert_eq!(
        (project.noted("refusals").matches("refused").count(), project.states()),
        (4, "done open".into())
    );
}

#[test]
fn a_mark_that_no_commit_holds_is_pointed_out() {
    let project = Project::looping(2, "work; claim");
    project.ralph(&["run", "--story", "US-1"]).exits(0).never_says("commit it yourself");
    project.ralph(&["story", "done", "US-2"]).exits(0);
    project.ralph(&["run"]).exits(0).says("commit it yourself");
}
