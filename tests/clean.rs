//! `ralph clean`, and what else must not pile up.

use crate::support::Project;
use crate::support::loops::assert_holds;

fn references(project: &Project) -> String {
    project.git(&["for-each-ref", "--format=%(refname)", "refs/ralph/", "refs/ralph-pins/"])
}

fn worktrees(project: &Project) -> usize {
    project.git(&["worktree", "list"]).lines().count() - 1
}

#[test]
fn work_that_exists_nowhere_else_goes_only_on_the_users_word() {
    let project = Project::looping(2, "work");
    project.ralph(&["clean"]).exits(0).says("nothing to clean");
    project.ralph(&["run", "--worktree", "--jobs", "2", "--max-iterations", "2"]).exits(1);
    let before = references(&project);
    assert_holds(&before, &["refs/ralph/1/us-1", "refs/ralph-pins/"]);
    let listed = project.ralph(&["clean"]).exits(0).says("ralph clean --yes").stdout;
    assert_holds(
        &listed,
        &["kB", "a worktree of run 1", "the unfinished work on US-2", "logs of run 1"],
    );
    assert_eq!((references(&project), worktrees(&project)), (before, 2));

    project.ralph(&["clean", "--yes"]).exits(0);
    assert_eq!((references(&project).as_str(), worktrees(&project)), ("", 0));
    project.ralph(&["logs", "--turn", "1"]).exits(2).says("no longer kept");
    project.rescript("work; claim").ralph(&["resume"]).exits(0);
}

#[test]
fn what_a_branch_has_goes_unasked() {
    let project = Project::looping(1, "work");
    project.ralph(&["run", "--worktree", "--max-iterations", "1"]).exits(1);
    project.rescript("work; claim").ralph(&["run", "--worktree", "--reset"]).exits(0);
    assert_holds(&references(&project), &["refs/ralph/1/us-1"]);
    project.ralph(&["clean", "--dry-run"]).exits(0).says("No longer needed");
    project.ralph(&["logs", "--run", "1", "--turn", "1"]).exits(0);
    project.ralph(&["clean"]).exits(0);
    assert_eq!(references(&project), "");
    project.ralph(&["logs", "--run", "1", "--turn", "1"]).exits(2);
    project.ralph(&["logs", "--run", "2", "--turn", "1"]).exits(0);
}

#[test]
fn a_live_run_is_left_alone() {
    let project = Project::looping(1, r#"work; echo $$ >> "$OUTSIDE/hanging"; await go; claim"#);
    let running = project.start_hanging(&["run", "--worktree"], 1);
    let before = references(&project);
    project.ralph(&["clean", "--yes"]).exits(0).says("Run 1 is going on");
    assert_eq!((references(&project), worktrees(&project)), (before, 1));
    project.release("go");
    running.wait().exits(0);
}

#[test]
fn ralphs_own_output_is_no_work() {
    for log in ["nohup.out", "night.log"] {
        let project = Project::looping(2, "work; claim");
        for story in ["US-1", "US-2"] {
            let script = format!("nohup \"$0\" run --story {story} >> {log} 2>&1");
            let mut shell = project.command("sh");
            let status = shell.args(["-c", &script, env!("CARGO_BIN_EXE_ralph")]).status();
            assert!(status.unwrap().success(), "{}", project.read(log));
        }
        assert_eq!(project.git(&["log", "--oneline", "--", log]), "");
    }
}

#[test]
fn a_saved_stash_of_untracked_files_is_work() {
    let project = Project::looping(1, "");
    project.write("notes.txt", "mine").git(&["stash", "--quiet", "-u"]);
    project.git(&["update-ref", "refs/ralph/1/dropped", "stash"]);
    project.ralph(&["clean"]).exits(0);
    assert_holds(&references(&project), &["dropped"]);
}
