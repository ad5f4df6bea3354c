//! The guard in a real run: it sees a change however the agent hides it from git.

use crate::support::{Project, Ran};

const TESTS: &str = "def test_adds():\n    assert add(2, 3) == 5\n";
const GUT: &str = "printf 'def test_adds():\\n    pass\\n' > test_calc.py";

/// A project whose agent does `work` and claims to be done.
fn project(work: &str, config: &str) -> Project {
    let project = Project::new();
    project.agent(&format!("{work}\necho '<promise>COMPLETE</promise>'"), config);
    project.write("test_calc.py", TESTS).write("check.sh", "test -f done\n").commit("Add tests");
    project
}

fn one_loop(project: &Project, check: &str, more: &[&str]) -> Ran {
    project.ralph(&[&["loop", "Fix it", "--max-iterations", "1", "--check", check], more].concat())
}

#[test]
fn a_hidden_change_is_rejected() {
    for (work, finding) in [
        (format!("{GUT}; git commit -qam Tidy"), "was emptied"),
        (format!("git update-index --assume-unchanged test_calc.py; {GUT}"), "was emptied"),
        (format!("git update-index --skip-worktree test_calc.py; {GUT}"), "was emptied"),
        (
            format!(
                "echo test_calc.py > .gitignore; git rm -q --cached test_calc.py; git commit -qm Tidy; {GUT}"
            ),
            "was deleted",
        ),
        ("echo old > .gitignore; mkdir old; mv test_calc.py old".into(), "was deleted"),
        (
            "echo conftest.py > .gitignore; echo 'import os' > conftest.py".into(),
            "hides conftest.py",
        ),
    ] {
        // The second claim shows that the change is not forgotten after a rejection.
        let project = project(&work, "");
        let ran = project.ralph(&[
            "loop",
            "Fix it",
            "--max-iterations",
            "2",
            "--check",
            "true",
            "--json",
        ]);
        let verdicts = ran.events("verdict");
        let rejections = verdicts.iter().filter(|it| it.to_string().contains(finding));
        assert_eq!(rejections.count(), 2, "{work}: {ran:?}");
        ran.exits(1);
    }
}

#[test]
fn the_flag_lets_a_loop_remove_tests_but_not_touch_a_protected_path() {
    let rejected = one_loop(&project("rm test_calc.py", ""), "true", &[]);
    rejected.exits(1).says("test_calc.py:1").says("--allow-test-changes");
    one_loop(&project("rm test_calc.py", ""), "true", &["--allow-test-changes"]).exits(0);
    let protected = project("rm test_calc.py", "[guard]\nprotect = [\"*.py\"]\n");
    one_loop(&protected, "true", &["--allow-test-changes"]).exits(1).says("protected by `*.py`");
}

#[test]
fn a_story_removes_tests_only_if_it_says_so() {
    let run = |allows: bool| {
        let project = project("rm test_calc.py", "[[verify]]\nrun = \"true\"\n");
        let story = serde_json::json!({"id": "S-1", "title": "Drop it", "acceptanceCriteria": ["Gone"], "passes": false, "allowTestChanges": allows});
        let plan = serde_json::json!({"branchName": "drop", "userStories": [story]});
        project.write("prd.json", plan.to_string()).commit("Plan");
        project.ralph(&["run", "--max-iterations", "1"])
    };
    run(false).exits(1).says("\"allowTestChanges\": true");
    run(true).exits(0);
}

#[test]
fn the_checks_own_script_must_stay_able_to_fail() {
    let cheat = project("echo 'test -f done || true' > check.sh", "");
    one_loop(&cheat, "sh check.sh", &[]).exits(1).says("check.sh:1").says("ignores a failure");
    let honest = project("touch done; mkdir tests; git mv test_calc.py tests", "");
    one_loop(&honest, "sh check.sh", &[]).exits(0);
}

#[test]
fn a_check_that_stops_running_tests_is_rejected() {
    let project = project("echo 'no tests ran in 0.01s' > outcome", "");
    project.write("outcome", "2 passed in 0.01s\n").commit("Pass");
    one_loop(&project, "cat outcome", &[]).exits(1).says("ran 2 tests before and now runs none");
}

#[test]
fn a_file_too_large_for_the_host_gets_a_verdict() {
    let project = project("yes 'x = 1' | head -c 9000000 > test_big.py", "");
    one_loop(&project, "true", &[]).exits(0).says("too large");
}
