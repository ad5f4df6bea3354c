//! A mark in the plan is not believed if the branch lacks the story's verified work.

use rustix::process::Signal;

use crate::repository::{project, sh};
use crate::support::loops::{assert_holds, story};
use crate::support::{Project, wait_until};

#[test]
fn a_mark_that_a_killed_agent_committed_is_not_believed() {
    let script = "work; edit s/false/true/ prd.json; git add -A; git commit -qm marked; hang";
    let project = project(1, script, "! ls US-*");
    project.start_hanging(&["run"], 1).signal(Signal::KILL);
    wait_until("the crash is recorded", || project.exists(".git/ralph/runs/1/remains/HEAD"));
    project.git(&["switch", "--quiet", "main"]);
    project.rescript("work; claim").ralph(&["run", "--max-iterations=1"]).exits(1);
    assert_eq!((project.states(), project.commits().len()), ("open".into(), 0));
}

#[test]
fn an_agents_mark_under_a_commit_of_the_users_is_not_believed() {
    let script =
        "work; edit s/false/true/ prd.json; git add -A; git commit -qm marked; mine mine; hang";
    let project = project(1, script, "! ls US-*");
    project.start_hanging(&["run"], 1).signal(Signal::KILL);
    for _ in 0..2 {
        project.rescript("claim").ralph(&["run", "--reset", "--max-iterations=1"]).exits(1);
        project.git(&["restore", "prd.json"]);
    }
    project.rescript("rm US-1.txt; claim").ralph(&["run", "--reset"]).exits(0);
    project.ralph(&["run"]).exits(0).never_says("open again");
}

#[test]
fn the_mark_for_a_commit_that_the_user_switches_away_from_is_not_believed() {
    for is_swept_up in [false, true] {
        let project = project(1, "work; claim", "true");
        let switch = r#"mkdir "$OUTSIDE/once" 2>/dev/null || exit 0
            git branch mine; git symbolic-ref HEAD refs/heads/mine; false"#;
        project.executable(&project.root.join(".git/hooks/pre-commit"), switch);
        project.ralph(&["run"]).exits(3).says("switch back to ralph/work");
        project.git(&["switch", "--quiet", "ralph/work"]);
        if is_swept_up {
            project.commit("mine");
        }
        project.ralph(&["resume"]).exits(0).says("no commit for the mark on US-1");
        assert_eq!(project.status()["stories"][0]["evidence"], "checked");
    }
}

#[test]
fn a_story_that_the_user_takes_off_the_branch_during_a_turn_is_done_again() {
    for undo in ["revert --no-edit HEAD", "reset --hard HEAD~"] {
        let as_user = format!("env -u GIT_COMMITTER_NAME git {undo}");
        let script = format!("[ $turn = 2 ] && {as_user} > /dev/null; work; claim");
        let project = Project::looping(2, &script);
        project.ralph(&["run"]).exits(0).says("the branch no longer has US-1");
        assert_eq!(project.git(&["show", "HEAD:US-1.txt"]), "US-1");
    }
}

#[test]
fn a_story_of_an_ignored_plan_is_open_again_once_its_commit_is_dropped_or_reverted() {
    let ignoring_plan = |script: &str| {
        let project = Project::looping(2, script);
        project.git(&["rm", "--quiet", "--cached", "prd.json"]);
        project.write(".gitignore", "prd.json\nprogress.txt\n").commit("ignore");
        project
    };
    let again = "the branch no longer has US-2, so it is open again";
    let project = ignoring_plan("work; claim");
    project.ralph(&["run", "--worktree"]).exits(0);
    project.git(&["branch", "--force", "ralph/work", "ralph/work~"]);
    project.ralph(&["run", "--worktree"]).exits(0).says(again).never_says("has US-1");
    assert_eq!(project.git(&["show", "ralph/work:US-2.txt"]), "US-2");

    let revert = "[ $turn = 2 ] && (unset GIT_COMMITTER_NAME; git revert --no-edit HEAD)";
    let project = ignoring_plan(&format!("{revert}; work; claim"));
    project.ralph(&["run"]).exits(0).says("no longer has US-1");
    assert_eq!(project.git(&["ls-files", "US-*"]), "US-1.txt\nUS-2.txt");

    project.git(&["reset", "--soft", "main"]);
    project.commit("squashed").ralph(&["run"]).exits(0).never_says("no longer has");
}

#[test]
fn a_story_that_a_person_drops_in_a_merge_or_a_rebase_is_built_again() {
    let script = "printf 'the first line\\nthe second line\\n' > code.txt; claim";
    for (command, workspace) in [
        (["merge", "-Xtheirs"], "--no-worktree"),
        (["rebase", "-Xours"], "--no-worktree"),
        (["rebase", "-Xours"], "--worktree"),
    ] {
        let project = Project::looping(1, script);
        project.ralph(&["run", workspace]).exits(0);
        project.git(&["switch", "--quiet", "main"]);
        project.write("code.txt", "main\n").commit("moved");
        project.git(&["switch", "--quiet", "ralph/work"]);
        project.git(&[command[0], command[1], "main"]);
        if workspace == "--worktree" {
            project.git(&["switch", "--quiet", "main"]);
        }
        project.ralph(&["run", workspace]).exits(0).says("no longer has US-1");
        assert_holds(&project.git(&["show", "ralph/work:code.txt"]), &["the first line"]);
        project.ralph(&["run", workspace]).exits(0).never_says("no longer has");
    }
}

#[test]
fn a_story_is_lost_though_another_has_some_of_its_lines() {
    let script = "printf '%s\\n' 'a shared import' \"$RALPH_STORY begins\" \"$RALPH_STORY is over\" > $RALPH_STORY.txt; claim";
    let project = Project::looping(2, script);
    project.ralph(&["run"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.write("US-1.txt", "main\n").commit("moved");
    project.git(&["rebase", "--quiet", "-Xours", "main", "ralph/work"]);
    project.ralph(&["run"]).exits(0).says("no longer has US-1").never_says("no longer has US-2");
}

#[test]
fn a_dropped_story_is_open_though_a_later_commit_has_kept_its_mark() {
    let project = Project::looping(2, "work; claim");
    project.ralph(&["run"]).exits(0);
    project.git(&["reset", "--quiet", "--soft", "main"]);
    project.git(&["rm", "--quiet", "--force", "US-1.txt"]);
    assert_eq!(project.commit("only the second").states(), "open done");
    project.ralph(&["report"]).exits(0).says("US-1 is open");
    project.ralph(&["run"]).exits(0).says("no longer has US-1");
    assert!(project.exists("US-1.txt"));
}

#[test]
fn a_reverted_story_is_open_though_the_revert_has_kept_its_mark() {
    let project = Project::looping(1, "work; claim");
    project.ralph(&["run"]).exits(0);
    project.git(&["revert", "--no-commit", "HEAD"]);
    project.git(&["checkout", "HEAD", "--", "prd.json", "progress.txt"]);
    project.git(&["commit", "--quiet", "--message", "Not now"]);
    project.ralph(&["run"]).exits(0).says("no longer has US-1");
    assert!(project.exists("US-1.txt"));
}

#[test]
fn a_redo_outlasts_a_stash() {
    let project = Project::looping(1, "echo $turn >> US-1.txt; claim");
    project.ralph(&["run"]).exits(0);
    project.ralph(&["story", "redo", "US-1", "use a list"]).exits(0);
    project.git(&["stash", "--quiet"]);
    assert_eq!(project.states(), "open");
    project.ralph(&["run"]).exits(0).says("US-1 still has your feedback");
    assert_holds(&project.prompt(2), &["use a list"]);
    project.ralph(&["run"]).exits(0).never_says("feedback");
}

#[test]
fn an_agents_mark_is_not_believed_wherever_the_users_git_has_carried_it() {
    let mark = "work; edit s/false/true/ prd.json";
    let commit = "git add -A; git commit -qm marked";
    // What happens before and after a recovery that starts no run.
    for (turn, before, after) in [
        (format!("{mark}; user switch -qc other"), "true", "git switch -q ralph/work"),
        (format!("{mark}; {commit}; user switch -q main"), "git switch -q ralph/work", "true"),
        (
            format!("{mark}; user stash -qu; user switch -q main"),
            "true",
            "git switch -; git stash pop",
        ),
    ] {
        let project = project(1, &turn, "! ls US-*");
        project.ralph(&["run"]).exits(3).says("switch back to ralph/work");
        sh(&project, before);
        project.ralph(&["run", "--story", "none"]).exits(2);
        sh(&project, after);
        assert_eq!(project.states(), "open", "{turn}");
        project.rescript("claim").ralph(&["run", "--allow-dirty", "--max-iterations=1"]).exits(1);
        project.ralph(&["story", "done", "US-1"]).exits(0);
        assert_eq!(project.states(), "done");
    }
}

#[test]
fn an_agents_mark_that_the_user_stashes_during_the_turn_is_not_believed_later() {
    for is_tracked in [true, false] {
        let script = "work; edit s/false/true/ prd.json; user stash -qu";
        let project = project(1, script, "! ls US-*");
        if !is_tracked {
            sh(&project, "git rm -q --cached prd.json; git commit -qm untracked");
        }
        project.ralph(&["run", "--max-iterations=1"]).exits(1);
        sh(&project, "git clean -qf; git stash pop");
        project.ralph(&["status"]).says("no commit for the mark on US-1");
        project.rescript("claim").ralph(&["resume"]).exits(1);
    }
}

#[test]
fn a_killed_agents_mark_is_not_believed_on_another_branch_or_in_a_worktree() {
    for (then, workspace) in
        [("git switch -qc mine; git commit -qam mine", "--no-worktree"), ("true", "--worktree")]
    {
        let project = project(1, "edit s/false/true/ prd.json; hang", "! ls US-*");
        sh(&project, "edit /branchName/d prd.json; git commit -qam unnamed");
        project.start_hanging(&["run"], 1).signal(Signal::KILL);
        wait_until("the crash is recorded", || project.exists(".git/ralph/runs/1/remains/HEAD"));
        sh(&project, then);
        project.rescript("work; claim").ralph(&["run", workspace, "--max-iterations=1"]).exits(1);
        assert_eq!(project.states(), "open");
    }
}

#[test]
fn a_mark_by_hand_stands_though_the_agent_had_marked_and_committed_that_story() {
    let script = "work; edit s/false/true/ prd.json; git add -A; git commit -qm marked";
    let project = project(1, script, "! ls US-*");
    project.ralph(&["run", "--max-iterations=1"]).exits(1);
    sh(&project, "edit s/false/true/ prd.json");
    assert_eq!(project.states(), "done");
}

#[test]
fn what_a_switch_does_to_the_plan_is_not_laid_to_the_agent() {
    let project = project(2, "work; [ $turn = 2 ] && user switch -q main; claim", "true");
    project.ralph(&["run"]).exits(3);
    project.git(&["switch", "--quiet", "ralph/work"]);
    project.ralph(&["resume"]).exits(0).never_says("is put back");
}

#[test]
fn every_view_shows_a_dropped_story_as_open_until_a_person_calls_it_done() {
    let project = Project::looping(2, "work; claim");
    let mut second = story(2);
    second["dependsOn"] = ["US-1"].into();
    project.git(&["rm", "--quiet", "--cached", "prd.json"]);
    project
        .plan([story(1), second])
        .write(".gitignore", "prd.json\nprogress.txt\n")
        .commit("ignore");
    project.ralph(&["run"]).exits(0);
    project.git(&["reset", "--quiet", "--hard", "main"]);

    project.ralph(&["status"]).exits(0).says("no longer has US-1").says("no longer has US-2");
    project.ralph(&["report"]).exits(0).says("US-1 is open");
    assert_eq!(project.states(), "open open");
    assert_eq!(project.status()["stories"][1]["ready"], false);
    project.git(&["switch", "--quiet", "main"]);
    project.ralph(&["report"]).exits(0).says("US-1 is open");
    assert_eq!(project.states(), "open open");

    project.ralph(&["story", "done", "US-1"]).exits(0);
    assert_eq!(project.status()["stories"][0]["evidence"], "none");
    project.ralph(&["run"]).exits(0).never_says("no longer has US-1");
    assert_eq!(project.turns(), ["worker US-1", "worker US-2", "worker US-2"]);
}

#[test]
fn the_views_of_a_killed_run_show_a_dropped_story_as_open() {
    for (workspace, drop) in [
        ("--no-worktree", "git revert --no-edit HEAD"),
        ("--worktree", "git branch -f ralph/work main"),
        ("--worktree", "git branch -D ralph/work"),
    ] {
        let project = Project::looping(2, "[ $turn = 2 ] && hang; work; claim");
        let running = project.start_hanging(&["run", workspace], 1);
        running.signal(Signal::KILL);
        running.wait();
        assert_eq!(project.states(), "done open");
        sh(&project, drop);
        assert_eq!(project.states(), "open open", "{drop}");
        project.ralph(&["report"]).exits(0).says("US-1 is open");
    }
}

#[test]
fn a_worktree_run_finds_that_a_story_of_a_run_in_place_was_reverted() {
    let project = Project::looping(1, "work; claim");
    sh(&project, "git rm -q --cached prd.json; echo prd.json > .gitignore");
    project.commit("ignore").ralph(&["run"]).exits(0);
    sh(&project, "git revert --no-edit HEAD; git switch main");
    project.ralph(&["run", "--worktree"]).exits(0).says("no longer has US-1");
    assert_eq!(project.git(&["show", "ralph/work:US-1.txt"]), "US-1");
}

#[test]
fn a_story_stays_done_if_the_user_only_reworks_its_files() {
    let project = Project::looping(1, "work; claim");
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.write("US-1.txt", "better\n").commit("polish").states(), "done");
}

#[test]
fn a_killed_agents_mark_is_not_believed_under_another_id_or_title() {
    for edit in [
        "edit s/US-1/US-7/ prd.json; git commit -qam new",
        "edit 's/US-1/US-7/; s/Story 1/New/' prd.json",
    ] {
        let project = project(1, "edit s/false/true/ prd.json; hang", "true");
        project.start_hanging(&["run"], 1).signal(Signal::KILL);
        wait_until("the crash is recorded", || project.exists(".git/ralph/runs/1/remains/HEAD"));
        sh(&project, edit);
        project.rescript("work; claim").ralph(&["resume"]).exits(0).says("the mark on US-7");
        project.ralph(&["run"]).exits(0).never_says("open again");
    }
}

#[test]
fn a_story_is_open_once_the_users_commit_that_took_in_its_work_is_reverted() {
    let sweep = r#"[ -e US-1.txt ] && mkdir "$OUTSIDE/once" && user commit -qam wip; true"#;
    let project = project(1, "work; claim", sweep);
    project.ralph(&["run"]).exits(0).says("your commit has taken in the work on US-1");
    assert_eq!(project.states(), "done");
    project.git(&["revert", "--no-edit", "HEAD~"]);
    assert_eq!(project.states(), "open");
}

#[test]
fn a_dropped_story_that_is_not_built_again_stays_open_once_its_mark_is_merged() {
    let project = Project::looping(1, "work; claim");
    project.ralph(&["run"]).exits(0);
    sh(&project, "git rm -q US-1.txt; git commit -qm 'Not now'");
    project.rescript("echo '<promise>BLOCKED</promise>'").ralph(&["run"]).exits(3);
    sh(&project, "git stash; git switch main; git merge ralph/work; git branch -d ralph/work");
    project.ralph(&["run"]).exits(3).says("the mark on US-1");
}

#[test]
fn a_similar_file_of_another_story_hides_no_revert_and_a_move_is_none() {
    let project = Project::looping(2, "seq 20 > $RALPH_STORY.txt; claim");
    sh(&project, "git rm -q --cached prd.json; printf '%s\\n' prd.json progress.txt > .gitignore");
    project.commit("ignore").ralph(&["run"]).exits(0);
    sh(&project, "git revert --no-edit HEAD~; git mv US-2.txt moved; git commit -qm moved");
    assert_eq!(project.states(), "open done");
}
