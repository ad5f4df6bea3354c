//! `ralph story done`, with a person's own changes.

use rustix::process::Signal;

use crate::morning::{FIRST_BLOCKS, MODES, after_a_night, files_of, get_saved_work_back};
use crate::support::loops::{assert_holds, story};
use crate::support::{Project, Ran, wait_until};

#[test]
fn a_hand_fix_is_verified_and_committed_as_its_story() {
    for run in MODES {
        let project = after_a_night(run);
        let verify = || project.ralph(&["story", "done", "US-1", "--verify"]);
        verify().exits(1).says("no change to verify");
        get_saved_work_back(&project);
        project.write("mine.txt", "mine");
        verify().exits(1).says("expected 2, got 3");
        assert_eq!(project.states(), "blocked done");
        assert!(project.exists("broken") && project.read("mine.txt") == "mine");

        project.git(&["add", "broken"]);
        project.git(&["rm", "--quiet", "--force", "broken"]);
        verify().exits(0);
        assert_eq!(project.commits(), ["feat: US-2 - Story 2", "feat: US-1 - Story 1"]);
        assert_eq!(files_of(&project, "HEAD"), "half.txt mine.txt prd.json progress.txt");
        assert_eq!(project.status()["stories"][0]["evidence"], "checked");
        assert_eq!(project.turns().len(), 2);
        project.assert_clean();
    }
}

#[test]
fn saved_work_that_a_person_calls_done_is_committed_as_that_story() {
    let project = after_a_night(&["run"]);
    get_saved_work_back(&project);
    project.ralph(&["story", "done", "US-1"]).exits(0).says("unverified");
    assert_holds(&project.git(&["log", "-1", "--", "half.txt"]), &["US-1", "Unverified: a person"]);
    assert_eq!(project.status()["stories"][0]["evidence"], "none");
}

#[test]
fn a_hand_fix_is_never_mixed_with_another_storys_unfinished_work() {
    let project = Project::looping(2, "work; hang");
    let running = project.start_hanging(&["run"], 1);
    let verify = || project.ralph(&["story", "done", "US-2", "--verify"]);
    verify().exits(2).says("cannot be told from its own");
    project.ralph(&["cancel"]).exits(0);
    running.wait().exits(130);
    project.write("mine.txt", "mine");
    verify().exits(2).says("ralph story skip US-1");
    project.ralph(&["story", "skip", "US-1"]).exits(0);
    verify().exits(0);
    assert_eq!(files_of(&project, "HEAD"), "mine.txt prd.json progress.txt");
    project.ralph(&["diff", "US-1"]).exits(0).says("+US-1");
}

#[test]
fn a_refused_fix_is_not_taken_for_the_agents_work_and_no_copied_file_is_committed() {
    let project = Project::looping(2, FIRST_BLOCKS);
    let config = project.read("ralph.toml") + "[workspace]\ncopy = ['local.ini']\n";
    project.write("ralph.toml", config).commit("copy").write("local.ini", "mine");
    project.ralph(&["run", "--worktree"]).exits(3);
    let verify = || project.ralph(&["story", "done", "US-1", "--verify"]);
    verify().exits(2).says("local.ini, which `copy` names");
    project.write(".git/info/exclude", "local.ini").write("broken", "by me");
    verify().exits(1).says("would change broken");
    project.git(&["clean", "--force", "broken"]);
    let diff = project.ralph(&["diff", "US-1"]).exits(0);
    diff.says("+half").never_says("by me").says("`git switch ralph/work`, `git cherry-pick");
}

#[test]
fn the_suggested_fix_leaves_an_uncommitted_plan_and_the_users_own_work_alone() {
    let project = Project::new();
    project.plan([story(1), story(2)]).script(FIRST_BLOCKS, "[[verify]]\nrun = '! cat broken'");
    project.write("draft.txt", "mine").ralph(&["run", "--worktree"]).exits(3);
    let before = project.git(&["status", "--short", "--branch"]);

    let report = project.ralph(&["report"]).exits(0).stdout;
    let advice = report.lines().find(|line| line.contains("to fix it yourself")).unwrap();
    let commands: Vec<&str> = advice.split('`').skip(1).step_by(2).collect();
    let (verify, first) = commands.split_last().unwrap();
    let fix = format!("{} && git rm -qf broken && git commit -qm fix", first.join(" && "));
    Ran::from(project.command("sh").args(["-c", &fix]).output().unwrap()).exits(0);
    project.ralph(&verify.split(' ').skip(1).collect::<Vec<_>>()).exits(0);

    assert_eq!(project.states(), "done done");
    assert_eq!(files_of(&project, "ralph/work"), "half.txt prd.json progress.txt");
    assert_eq!(project.git(&["status", "--short", "--branch"]), before);
}

#[test]
fn a_fix_on_the_checked_out_branch_of_a_worktree_run_stays_with_that_run() {
    let project =
        Project::looping(3, "work; [ $turn = 3 ] && claim || echo '<promise>BLOCKED</promise>'");
    project.ralph(&["run", "--worktree"]).exits(3);
    project.git(&["switch", "--quiet", "ralph/work"]);
    let verify = || project.ralph(&["story", "done", "US-1", "--verify"]);
    project.write("broken", "mine");
    verify().exits(1);
    assert_eq!(project.git(&["status", "--short", "--branch"]), "## ralph/work\n?? broken");
    project.git(&["clean", "--force", "broken"]);
    project.write("mine.txt", "mine").write("progress.txt", "My note.\n");
    verify().exits(2).says("uncommitted edit to progress.txt");
    project.git(&["restore", "progress.txt"]);
    verify().exits(0);
    assert_eq!(project.git(&["status", "--short", "--branch"]), "## ralph/work");
    assert_eq!(files_of(&project, "HEAD"), "mine.txt prd.json progress.txt");
    project.git(&["switch", "--quiet", "main"]);
    assert_eq!(project.states(), "done blocked done");
    assert_eq!(project.status()["stories"][2]["evidence"], "checked");
    project.ralph(&["diff", "US-2"]).exits(0).says("+US-2");
}

#[test]
fn a_fix_that_is_mixed_with_another_storys_work_is_refused_and_left_alone() {
    let script = "[ $turn = 1 ] && echo '<promise>BLOCKED</promise>' || echo agents >> README.md";
    let project = Project::looping(2, script);
    project.ralph(&["run", "--max-iterations", "2"]).exits(1);
    project
        .write("README.md", "A project.\nagents\nmine\n")
        .ralph(&["story", "skip", "US-2"])
        .exits(0);
    project.ralph(&["story", "done", "US-1", "--verify"]).exits(1).says("mixed with");
    assert_eq!(project.read("README.md"), "A project.\nagents\nmine\n");

    project.git(&["switch", "--quiet", "--create", "fix"]);
    project.write("README.md", "A project.\nmine\n").commit("mine");
    project.git(&["switch", "--quiet", "-"]);
    project.ralph(&["story", "done", "US-1", "--verify", "--from", "fix"]).exits(0);
    assert_eq!(project.git(&["show", "HEAD:README.md"]), "A project.\nmine");
}

#[test]
fn a_hand_fix_does_not_take_the_work_of_a_turn_that_was_killed() {
    let script = "[ $turn = 1 ] && echo '<promise>BLOCKED</promise>' || { work; hang; }";
    let project = Project::looping(2, script);
    project.start_hanging(&["run"], 1).signal(Signal::KILL);
    wait_until("the crash is recorded", || project.exists(".git/ralph/runs/1/remains/HEAD"));
    let verify = || project.ralph(&["story", "done", "US-1", "--verify"]);
    project.write("mine.txt", "mine");
    verify().exits(2).says("the unfinished work on US-2");
    project.ralph(&["story", "skip", "US-2"]).exits(0);
    verify().exits(0);
    assert_eq!(files_of(&project, "HEAD"), "mine.txt prd.json progress.txt");
}

#[test]
fn a_hand_fix_takes_in_a_file_that_appeared_during_the_first_checks() {
    let check = r#"[[verify]]
        run = 'if mkdir "$OUTSIDE/once"; then echo draft > mine.txt; fi; date > report.txt'"#;
    let project = Project::new();
    project.plan([story(1)]).script("echo '<promise>BLOCKED</promise>'", check).commit("plan");
    let night = format!("'{}' run > night.log", env!("CARGO_BIN_EXE_ralph"));
    assert_eq!(project.command("sh").args(["-c", &night]).status().unwrap().code(), Some(3));
    project.write("uses-mine.txt", "fix").ralph(&["story", "done", "US-1", "--verify"]).exits(0);
    assert_eq!(files_of(&project, "HEAD"), "mine.txt prd.json progress.txt uses-mine.txt");
}

#[test]
fn a_refused_fix_leaves_the_report_saying_why_the_story_was_blocked() {
    let project = after_a_night(&["run"]);
    project.write("broken", "by me").ralph(&["story", "done", "US-1", "--verify"]).exits(1);
    let report = project.ralph(&["report"]).exits(0).stdout;
    let (blocked, last_check) = report.split_once("The last failed check").unwrap();
    assert_holds(blocked, &["Stuck."]);
    assert_holds(last_check, &["by me"]);
}

#[test]
fn a_fix_from_a_branch_leaves_out_what_main_has_gained() {
    let project = after_a_night(&["run", "--worktree"]);
    project.write("unrelated.txt", "main").commit("moved");
    project.git(&["switch", "--quiet", "--create", "fix"]);
    project.write("mine.txt", "mine").commit("mine").git(&["switch", "--quiet", "main"]);
    project.ralph(&["story", "done", "US-1", "--verify", "--from", "fix"]).exits(0);
    assert_eq!(files_of(&project, "ralph/work"), "mine.txt prd.json progress.txt");
}

#[test]
fn a_fix_from_a_branch_leaves_out_the_stories_that_a_rebase_replaced() {
    let project = after_a_night(&["run"]);
    project.git(&["switch", "--quiet", "--create", "fix"]);
    project.write("mine.txt", "mine").commit("mine").git(&["switch", "--quiet", "main"]);
    project.write("moved.txt", "").commit("moved").git(&["switch", "--quiet", "ralph/work"]);
    project.ralph(&["story", "revert", "US-2"]).exits(0);
    project.git(&["rebase", "--quiet", "main"]);
    project.ralph(&["story", "done", "US-1", "--verify", "--from", "fix"]).exits(0);
    assert_eq!(files_of(&project, "HEAD"), "mine.txt prd.json progress.txt");
}

#[test]
fn a_fix_from_a_stash_has_its_untracked_files() {
    let project = after_a_night(&["run"]);
    project.write("README.md", "mine").write("mine.txt", "mine").git(&["stash", "--quiet", "-u"]);
    project.ralph(&["story", "done", "US-1", "--verify", "--from", "stash"]).exits(0);
    assert_eq!(files_of(&project, "HEAD"), "README.md mine.txt prd.json progress.txt");
}

#[test]
fn a_hand_fix_has_an_ignored_file_that_was_added_by_force() {
    for flag in ["--no-worktree", "--worktree"] {
        let project = Project::looping(1, "echo '<promise>BLOCKED</promise>'");
        project.write(".gitignore", "*.csv\n").commit("ignore").ralph(&["run", flag]).exits(3);
        project.write("fix.txt", "fix").write("rates.csv", "1").git(&[
            "add",
            "--force",
            "rates.csv",
        ]);
        project.ralph(&["story", "done", "US-1", "--verify"]).exits(0);
        assert_eq!(project.git(&["show", "ralph/work:rates.csv"]), "1");
    }
}

#[test]
fn a_hand_fix_with_an_unresolved_conflict_is_refused() {
    let project = after_a_night(&["run"]);
    project.write("README.md", "<<<<<<< HEAD\none\n=======\ntwo\n>>>>>>> saved\n");
    let verify = project.ralph(&["story", "done", "US-1", "--verify"]);
    verify.exits(1).says("conflict markers are left in README.md");
}

#[test]
fn a_fix_from_a_branch_names_the_edits_to_the_log_that_it_leaves_there() {
    let project = after_a_night(&["run"]);
    project.git(&["switch", "--quiet", "--create", "fix"]);
    project.write("mine.txt", "mine").write("progress.txt", "A note.\n").commit("fix");
    project.git(&["switch", "--quiet", "ralph/work"]);
    let verify = project.ralph(&["story", "done", "US-1", "--verify", "--from", "fix"]);
    verify.exits(0).says("your edits to progress.txt stay on fix");
}
