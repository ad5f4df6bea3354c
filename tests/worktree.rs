//! `--worktree`: a run that changes nothing in the user's checkout.

use rustix::process::Signal;
use serde_json::json;

use crate::support::loops::{CHECK, assert_holds, story};
use crate::support::{Project, wait_until};

pub const RUN: &[&str] = &["run", "--worktree"];
/// Works once the test lets it.
pub const WAIT: &str = r#"work; echo $$ >> "$OUTSIDE/hanging"; await go; claim"#;

/// HEAD, the index and every file of the checkout.
fn checkout(project: &Project) -> String {
    let script = "git symbolic-ref HEAD; git rev-parse HEAD; git hash-object .git/index
        git ls-files --cached --others | while read -r name; do echo $name; cat $name; done";
    String::from_utf8(project.command("sh").args(["-c", script]).output().unwrap().stdout).unwrap()
}

pub fn landed(project: &Project, branch: &str) -> Vec<String> {
    let log = project.git(&["log", "--reverse", "--format=%s", "--grep=^feat", branch, "--"]);
    log.lines().map(str::to_owned).collect()
}

#[test]
fn an_uncommitted_plan_and_prompt_come_along_and_the_checkout_stays_as_it_is() {
    for jobs in ["1", "2"] {
        let project = Project::new();
        project.plan([1, 2].map(story)).script("work; claim", CHECK);
        project.write(".ralph/night-prompt.md", "Mind the gap.").write("README.md", "mine");
        project.write("staged", "mine").git(&["add", "staged"]);
        let before = checkout(&project);
        let run = [RUN, &["--jobs", jobs, "--name", "night"]].concat();
        project.ralph(&run).exits(0).says("git merge ralph/work").says("git stash -u -- ");
        assert_holds(&project.prompt(1), &["Mind the gap."]);
        assert_eq!(project.git(&["show", "ralph/work:README.md"]), "A project.");
        assert_eq!(project.git(&["show", "ralph/work:prd.json"]).matches("true").count(), 2);
        assert_eq!(project.states(), "done done");
        project.ralph(&["report"]).exits(0).says("US-2");
        project.ralph(&run).exits(0);
        assert_eq!(project.turns().len(), 2);
        assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
        assert_eq!(checkout(&project), before);
    }
}

#[test]
fn the_user_commits_and_switches_to_a_branch_without_the_plan() {
    let project = Project::looping(2, WAIT);
    let running = project.start_hanging(RUN, 1);
    project.write("mine", "mine").commit("mine");
    project.git(&["switch", "--quiet", "--create", "old", "HEAD~2"]);
    project.ralph(&["hint", "Go slowly."]).exits(0);
    let before = checkout(&project);
    project.release("go");
    running.wait().exits(0);
    assert_holds(&project.prompt(2), &["Go slowly."]);
    assert_eq!(landed(&project, "ralph/work").len(), 2);
    assert_eq!(project.states(), "done done");
    assert_eq!(checkout(&project), before);
}

#[test]
fn the_branch_is_never_moved_under_a_checkout() {
    let project = Project::looping(1, WAIT);
    let running = project.start_hanging(RUN, 1);
    project.git(&["switch", "--quiet", "ralph/work"]);
    project.plan([1, 2].map(story)).write("mine", "mine").commit("mine").release("go");
    wait_until("the story waits", || project.ralph(&["logs"]).stdout.contains("is checked out in"));
    project.assert_clean();
    project.git(&["switch", "--quiet", "main"]);
    running.wait().exits(0);
    assert_holds(&project.git(&["ls-tree", "ralph/work"]), &["mine", "US-1.txt", "US-2.txt"]);

    project.ralph(&["story", "reopen", "US-1"]).exits(0);
    project.git(&["worktree", "add", "--quiet", "../other", "ralph/work"]);
    project.ralph(RUN).exits(2).says("ralph/work is checked out in");
}

#[test]
fn a_killed_run_goes_on_from_any_branch() {
    let project = Project::looping(2, r#"work; [ $turn = 2 ] && hang; claim"#);
    let running = project.start_hanging(RUN, 1);
    running.signal(Signal::KILL);
    running.wait();
    project.outlive("hanging");
    project.git(&["switch", "--quiet", "--create", "old", "HEAD~1"]);
    let before = checkout(&project);
    project.rescript("claim").ralph(&["resume"]).exits(0).never_says("unverified");
    assert_eq!(project.git(&["show", "ralph/work:US-2.txt"]), "US-2");
    assert_eq!(checkout(&project), before);
}

#[test]
fn two_plans_run_at_once() {
    let project = Project::looping(1, WAIT);
    project.write("docs/later.json", json!({"userStories": [story(7)]}).to_string());
    let first = project.start_hanging(RUN, 1);
    let second = project.start_hanging(&[RUN, &["--prd", "docs/later.json"]].concat(), 1);
    project.ralph(RUN).exits(2).says("already running");
    project.ralph(&["run", "--allow-dirty"]).exits(2).says("already running on ralph/work");
    project.ralph(&["cancel"]).exits(2).says("run 1 on ralph/work");
    project.ralph(&["cancel", "--run", "1"]).exits(0);
    first.wait().exits(130);
    project.release("go");
    second.wait().exits(0);
    project.ralph(&["resume"]).exits(0);
    assert_eq!(landed(&project, "ralph/work"), ["feat: US-1 - Story 1"]);
    assert_eq!(landed(&project, "ralph/docs-later"), ["feat: US-7 - Story 7"]);
    project.ralph(&["status", "--prd", "prd.json"]).exits(0).says("US-1").never_says("US-7");
}

#[test]
fn a_task_is_committed_on_a_branch_of_its_own() {
    let script = r#"todos '[{"id":"1","content":"Write","status":"completed"}]'
        work; [ $turn = 1 ] && git add -A && git commit -qm wip && exit; claim"#;
    let project = Project::looping(1, script);
    let before = checkout(&project);
    project.ralph(&["loop", "--worktree", "Write task.txt"]).exits(0).says("ralph/write-task-txt");
    assert_eq!(project.git(&["show", "ralph/write-task-txt:task.txt"]), "task");
    assert_eq!(checkout(&project), before);
}

#[test]
fn the_branch_is_pushed_without_a_checkout() {
    let project = Project::looping(1, "work; claim");
    project.git(&["init", "--quiet", "--bare", "../remote.git"]);
    project.git(&["remote", "add", "origin", "../remote.git"]);
    project.ralph(RUN).exits(0);
    project.ralph(&[RUN, &["--pr"]].concat()).exits(0);
    assert_eq!(landed(&project, "origin/ralph/work"), ["feat: US-1 - Story 1"]);
}

#[test]
fn a_stash_or_a_branch_that_goes_during_a_turn_is_kept() {
    let project = Project::looping(1, "git stash drop; git branch -D wip merged; work; claim");
    project.git(&["branch", "merged"]);
    project.git(&["switch", "--quiet", "--create", "wip"]);
    project.write("README.md", "committed").commit("wip").git(&["switch", "--quiet", "main"]);
    project.write("README.md", "stashed").git(&["stash", "--quiet"]);
    let ran = project.ralph(RUN).exits(0).never_says("the branch merged");
    ran.says("`git branch wip refs/ralph/").says("`git stash apply refs/ralph/");
    let mut saved = project.saved("README.md");
    saved.sort();
    assert_eq!(saved, ["committed", "stashed"]);
}

#[test]
fn work_may_not_rest_on_an_edit_to_a_copied_file() {
    let script = "echo 'X = 1' > helper.py; echo 'from helper import X' > a.py; claim";
    let project = Project::new();
    let config = format!("max_iterations = 1\n{CHECK}[workspace]\ncopy = ['helper.py']\n");
    project.plan([story(1)]).script(script, &config).commit("plan").write("helper.py", "X = 0\n");
    project.ralph(RUN).exits(1).says("a commit will not hold").says("helper.py");
}

#[test]
fn a_story_can_be_shown_and_reverted_once_its_branch_is_merged_and_deleted() {
    let project = Project::looping(1, "work; claim");
    project.ralph(RUN).exits(0);
    project.git(&["merge", "--quiet", "ralph/work"]);
    project.git(&["branch", "--delete", "ralph/work"]);
    project.ralph(&["diff", "US-1"]).exits(0).says("US-1.txt");
    project.ralph(&["story", "revert", "US-1"]).exits(0);
    assert!(!project.git(&["ls-tree", "ralph/work"]).contains("US-1.txt"));
}

#[test]
fn an_agents_change_to_a_copied_file_is_named_and_kept() {
    let project = Project::looping(1, "");
    let config = format!("{CHECK}\n[workspace]\ncopy = ['.env', 'data']");
    let script = "echo PORT=2 >> .env; echo new > data/new.csv; work; claim";
    project.write(".gitignore", ".env\n").script(script, &config).commit("copy");
    project.write(".env", "A=1\n").write("data/old.csv", "old");
    project.ralph(RUN).exits(0).says("change to .env, data/new.csv");
    let kept =
        project.command("grep").args(["-rlE", "PORT=2|^new$", ".git/ralph"]).output().unwrap();
    assert_holds(
        &String::from_utf8_lossy(&kept.stdout),
        &["displaced/.env", "displaced/data/new.csv"],
    );
}

#[test]
fn an_ignored_file_that_an_agent_writes_is_kept_unless_a_build_made_it() {
    let script = "mkdir -p reports build src/build; echo a > reports/audit.md; echo a > build/a
        echo a > src/build/a.txt; echo a > src/b.txt; echo a > out.log; claim";
    let project = Project::looping(1, script);
    project.write(".gitignore", "reports\nbuild\n*.log\n").commit("ignore");
    project.ralph(RUN).exits(0).says("change to reports/audit.md, src/build/a.txt, which");
}

#[test]
fn an_agent_that_stages_everything_does_not_commit_a_copied_folder() {
    let project = Project::looping(1, "");
    let config = format!("{CHECK}\n[workspace]\ncopy = ['data']");
    project.script("work; git add -A; git commit -qm all; claim", &config).commit("copy");
    project.write("data/mine.csv", "mine").ralph(RUN).exits(0);
    assert_eq!(project.git(&["ls-tree", "ralph/work", "data"]), "");
}
