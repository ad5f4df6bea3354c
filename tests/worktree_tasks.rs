//! `ralph loop --worktree`: a task on a branch of its own.

use rustix::process::Signal;

use crate::support::Project;
use crate::support::loops::CHECK;

const ONE_TODO: &str = r#"todos '[{"id":"1","content":"a","status":"completed"}]'"#;
/// Each turn finishes one of two todos, with a file of its name.
const TWO_TODOS: &str = r#"two() { todos '[{"id":"1","content":"a","status":"completed"},{"id":"2","content":"b","status":"'$1'"}]'; }
    if [ -e one.txt ]; then echo 2 > two.txt; two completed; claim; else echo 1 > one.txt; two pending; fi"#;

#[test]
fn a_tasks_todos_build_on_one_another_across_a_resume_and_a_moved_branch() {
    for stops in [false, true] {
        let project = Project::looping(1, TWO_TODOS);
        let task = ["loop", "--worktree", "Count"];
        if stops {
            project.ralph(&[&task[..], &["--max-iterations", "1"]].concat()).exits(1);
            assert_eq!(project.saved("one.txt"), ["1"]);
            project.git(&["switch", "--quiet", "ralph/count"]);
            project.write("mine.txt", "mine").commit("mine").git(&["switch", "--quiet", "main"]);
            project.ralph(&["resume", "--max-iterations", "2"]).exits(0);
        } else {
            project.ralph(&task).exits(0);
        }
        let files = project.git(&["show", "--format=", "--name-only", "ralph/count"]);
        assert_eq!((files.as_str(), project.turns().len()), ("one.txt\ntwo.txt", 2));
    }
}

#[test]
fn a_blocked_tasks_work_is_saved_and_goes_on_when_it_is_reopened() {
    let script = r#"if [ $turn = 1 ]; then echo half > half.txt; echo '<promise>BLOCKED</promise>'
        else todos '[{"id":"1","content":"a","status":"completed"}]'; work; claim; fi"#;
    let project = Project::looping(1, script);
    project.ralph(&["loop", "--worktree", "Count"]).exits(3).says("refs/ralph/");
    assert_eq!(project.saved("half.txt"), ["half"]);
    project.ralph(&["story", "reopen", "task"]).exits(0);
    project.ralph(&["resume"]).exits(0);
    assert_eq!(project.git(&["show", "ralph/count:half.txt"]), "half");
}

#[test]
fn a_task_that_is_given_again_begins_at_head_and_not_on_its_old_branch() {
    let project = Project::looping(1, &format!("{ONE_TODO}; rm -f broken; claim"));
    let task = ["loop", "--worktree", "Fix", "--check", "! test -e broken"];
    project.write("broken", "").commit("one").ralph(&task).exits(0);
    project.git(&["merge", "--quiet", "--squash", "ralph/fix"]);
    project.commit("fixed").write("broken", "").commit("two");
    project.ralph(&task).exits(0).says("ralph/fix-2");
    assert_eq!(project.git(&["diff", "--name-only", "main", "ralph/fix-2"]), "broken");
}

#[test]
fn a_task_does_not_leave_out_uncommitted_code_unless_it_is_told_to() {
    let project = Project::looping(1, "");
    let config = format!("{CHECK}\n[workspace]\nworktree = true");
    project.script(&format!("{ONE_TODO}; work; claim"), &config).write("new_test.py", "");
    project.ralph(&["loop", "Fix"]).exits(2).says("your uncommitted new_test.py");
    project.ralph(&["loop", "Fix", "--worktree"]).exits(0);
}

#[test]
fn a_task_whose_work_git_has_pruned_is_not_resumed() {
    let project = Project::looping(1, TWO_TODOS);
    let task = ["loop", "--worktree", "Count"];
    project.ralph(&[&task[..], &["--max-iterations", "1"]].concat()).exits(1);
    project.ralph(&["clean", "--yes"]).exits(0);
    project.git(&["gc", "--quiet", "--prune=now"]);
    project.ralph(&["resume"]).exits(3).says("git no longer has the work");
    project.ralph(&[&task[..], &["--reset"]].concat()).exits(0);
}

#[test]
fn the_todos_of_a_turn_that_was_killed_still_stand() {
    let script = r#"work; [ $turn = 1 ] || { claim; exit; }
        todos '[{"id":"1","content":"Count","status":"pending"}]'; hang"#;
    let project = Project::looping(1, script);
    let running = project.start_hanging(&["loop", "--worktree", "Count"], 1);
    running.signal(Signal::KILL);
    running.wait();
    project.outlive("hanging");
    project.ralph(&["resume", "--max-iterations", "1"]).exits(1).says("todos are unfinished");
}

#[test]
fn a_task_on_a_branch_of_its_own_does_not_hide_the_plans_stories() {
    for (run, task) in [
        ("--worktree", "--worktree"),
        ("--no-worktree", "--worktree"),
        ("--worktree", "--no-worktree"),
    ] {
        let project = Project::looping(1, "work; claim");
        project.ralph(&["run", run]).exits(0);
        project.ralph(&["loop", "Write task.txt", "--commit", task]).exits(0);
        assert_eq!(project.status()["stories"][0]["evidence"], "checked");
        assert_eq!(project.status()["run"]["task"], "Write task.txt");
        project.ralph(&["story", "revert", "US-1"]).exits(0);
        assert_eq!(project.git(&["ls-tree", "ralph/work", "US-1.txt"]), "");
    }
}
