//! `ralph run --jobs N`.

use rustix::process::Signal;
use serde_json::json;

use crate::support::loops::{CHECK, assert_holds, story};
use crate::support::{Project, wait_until};

const JOBS: &[&str] = &["run", "--jobs", "2"];
/// The first two stories wait for each other, so they pass only if they run at once.
const MEET: &str = r#"touch "$OUTSIDE/$RALPH_STORY"; await US-1; await US-2"#;

#[test]
fn stories_run_at_once_in_worktrees_that_are_set_up_once() {
    let script = format!(
        r#"{MEET}; test -f prepared || exit; work; ls US-* > "$RALPH_STORY.seen"
        echo "learned in $RALPH_STORY" >> progress.txt; claim"#
    );
    let (project, mut stories) = (Project::new(), [1, 2, 3, 4, 5].map(story));
    stories[4]["dependsOn"] = json!(["US-1", "US-2", "US-3", "US-4"]);
    let setup = "[parallel]\nsetup = 'touch prepared; pwd >> \"$OUTSIDE/setups\"'";
    project.plan(stories).script(&script, &format!("{CHECK}{setup}")).commit("plan");
    project.ralph(JOBS).exits(0).never_says("declares no dependency");
    assert_eq!((project.commits().len(), project.noted("setups").lines().count()), (5, 2));
    assert_holds(&project.read("US-5.seen"), &["US-1.txt", "US-4.txt"]);
    assert_eq!(project.read("progress.txt").matches("learned in").count(), 5);
    assert!(!project.exists("prepared") && project.git(&["worktree", "list"]).lines().count() == 1);
    project.assert_clean();
}

#[test]
fn a_conflict_goes_back_to_an_agent() {
    let script = format!(
        r#"{MEET}; case $turn in 3) ;; 4) edit '/^[<=>]/d' README.md;; *) echo "$RALPH_STORY" >> README.md;; esac; claim"#
    );
    let project = Project::looping(2, &script);
    project.ralph(JOBS).exits(0).says("declares no dependency");
    assert_holds(&project.prompt(3), &["conflicts with this in README.md", "feat: US-"]);
    assert_holds(&project.prompt(4), &["conflict markers are left"]);
    let mut lines: Vec<String> = project.read("README.md").lines().map(str::to_owned).collect();
    lines.sort();
    assert_eq!(lines, ["A project.", "US-1", "US-2"]);
}

#[test]
fn stories_that_fail_only_together_go_back_and_every_commit_is_green() {
    let check = "[ ! -f US-1.txt ] || [ ! -f US-2.txt ] || cat peace";
    let project =
        Project::looping(2, &format!("{MEET}; work; [ $turn = 3 ] && touch peace; claim"));
    project.ralph(&[JOBS, &["--check", check]].concat()).exits(0);
    assert_holds(&project.prompt(3), &["peace", "reached the branch meanwhile: feat: US-"]);
    assert_eq!(project.git(&["diff", "--name-only", "HEAD~1", "--", "peace"]), "peace");
}

#[test]
fn a_limit_holds_across_the_workers() {
    let project = Project::looping(8, "work; claim");
    project.ralph(&["run", "--jobs", "4", "--max-iterations", "3"]).exits(1);
    assert_eq!((project.turns().len(), project.commits().len()), (3, 3));
}

#[test]
fn every_workers_work_survives_a_stop_whatever_the_jobs_afterwards() {
    for (signal, jobs) in [(Signal::KILL, "2"), (Signal::INT, "1"), (Signal::KILL, "1")] {
        let project =
            Project::looping(2, r#"work; echo "learned in $RALPH_STORY" >> progress.txt; hang"#);
        let running = project.start_hanging(JOBS, 2);
        running.signal(signal);
        running.wait();
        project.outlive("hanging");
        project.rescript("claim").ralph(&["resume", "--jobs", jobs]).exits(0);
        assert!(project.exists("US-1.txt") && project.exists("US-2.txt"));
        assert_eq!(project.read("progress.txt").matches("learned in").count(), 2);
        project.assert_clean();
    }
}

#[test]
fn work_begun_in_place_moves_to_a_worktree() {
    let project = Project::looping(2, "work; [ $turn = 1 ] || claim");
    project.ralph(&["run", "--max-iterations", "1"]).exits(1);
    project.rescript(r#"[ "$RALPH_STORY" = US-1 ] || work; claim"#);
    project.ralph(&["resume", "--jobs", "2", "--max-iterations", "2"]).exits(0);
    assert!(project.exists("US-1.txt"));
    project.assert_clean();
}

#[test]
fn the_users_own_edits_meanwhile_are_left_alone() {
    let project = Project::looping(2, r#"echo $$ >> "$OUTSIDE/hanging"; await go; work; claim"#);
    let running = project.start_hanging(JOBS, 2);
    project.write("README.md", "mine").release("go");
    running.wait().exits(0);
    assert_eq!(project.git(&["status", "--porcelain"]), " M README.md");
}

#[test]
fn a_conflict_that_markers_cannot_show_loses_neither_side() {
    let script =
        format!(r#"{MEET}; work; [ $turn = 3 ] || printf '\0%s' "$RALPH_STORY" > logo; claim"#);
    let project = Project::looping(2, &script);
    project.ralph(JOBS).exits(0).says("before it conflicted in logo");
    assert_holds(&project.prompt(3), &["No markers can show that in logo", "refs/ralph/1/us-"]);
    let mut sides = [project.saved("logo"), vec![project.read("logo")]].concat();
    sides.sort();
    assert_eq!(sides, ["\0US-1", "\0US-2"]);
}

#[test]
fn work_that_a_persons_word_cannot_land_is_pointed_out() {
    let script = r#"echo "$RALPH_STORY" > README.md; [ "$RALPH_STORY" = US-1 ] || hang; claim"#;
    let project = Project::looping(2, &format!("{MEET}; {script}"));
    let running = project.start_hanging(JOBS, 1);
    wait_until("the first story lands", || project.commits().len() == 1);
    project.ralph(&["story", "done", "US-2"]).exits(0);
    running.wait().exits(0).says("NOT on the branch");
    project.ralph(&["report"]).exits(0).says("NOT on the branch");
}

#[test]
fn decisions_made_while_every_job_is_busy_outlast_a_cancel() {
    let project = Project::looping(4, "hang");
    let running = project.start_hanging(JOBS, 2);
    for args in [&["story", "done", "US-3"][..], &["story", "skip", "US-4"], &["cancel"]] {
        project.ralph(args).exits(0);
    }
    running.wait().exits(130).says("done       US-3");
    assert_eq!(project.states(), "open open done skipped");
}
