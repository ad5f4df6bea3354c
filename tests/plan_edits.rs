//! The user's edits to the plan, during a run and between runs, and what becomes of its marks.

use rustix::process::Signal;
use serde_json::json;

use crate::support::loops::{CHECK, assert_holds, story};
use crate::support::{Project, wait_until};
use crate::worktree::{RUN, WAIT, landed};

/// Commits what `edit` does on the run's branch, and goes back to main.
fn commit_on_branch(project: &Project, edit: impl FnOnce()) {
    project.git(&["switch", "--quiet", "ralph/work"]);
    edit();
    project.commit("mine").git(&["switch", "--quiet", "main"]);
}

fn replace(project: &Project, file: &str, old: &str, new: &str) {
    project.write(file, project.read(file).replace(old, new));
}

#[test]
fn marks_outlast_runs_wherever_the_plan_is_kept() {
    for ignored in ["", "prd.json\nprogress.txt\n"] {
        let project = Project::new();
        project.write(".gitignore", ignored).plan([1, 2, 3].map(story));
        project.script("work; claim", CHECK).commit("plan");
        project.ralph(&[RUN, &["--story", "US-1"]].concat()).exits(0);
        project.ralph(&["story", "done", "US-2"]).exits(0);
        project.plan([1, 2, 3, 4].map(story));
        assert_eq!(project.states(), "done done open open");
        project.ralph(RUN).exits(0);
        assert_eq!(project.turns(), ["worker US-1", "worker US-3", "worker US-4"]);
        assert!(!project.read("prd.json").contains("true"));

        project.git(&["branch", "--delete", "--force", "ralph/work"]);
        assert_eq!(project.states(), "open open open open");
    }
}

#[test]
fn the_users_edits_to_the_plan_stand() {
    for run in [RUN, &["run", "--jobs", "2"]] {
        let mut stories = [1, 2, 3, 4].map(story);
        stories[1]["dependsOn"] = json!(["US-1"]);
        stories[2]["dependsOn"] = json!(["US-1"]);
        let project = Project::new();
        project.plan(stories[..3].to_vec()).script(WAIT, CHECK).commit("plan");
        let running = project.start_hanging(run, 1);
        stories[1]["acceptanceCriteria"] = json!(["It says hello"]);
        stories[3]["check"] = json!(r#"test -f US-4.txt && echo ran > "$OUTSIDE/checked""#);
        stories[3]["dependsOn"] = json!(["US-2"]);
        project.plan([0, 1, 3].map(|at| stories[at].clone())).release("go");
        running.wait().exits(0).says("going on with your edit").never_says("put back");
        assert_eq!(project.turns(), ["worker US-1", "worker US-2", "worker US-4"]);
        assert_holds(&project.prompt(2), &["It says hello"]);
        assert_eq!(project.noted("checked"), "ran\n");
        assert_eq!(project.states(), "done done done");
    }
}

#[test]
fn a_check_that_is_added_while_the_last_story_is_verified_must_pass_too() {
    let slow = r#"[[verify]]
        run = 'test ! -e US-1.txt || { echo $$ >> "$OUTSIDE/hanging"; until [ -e "$OUTSIDE/go" ]; do sleep 0.02; done; }'"#;
    let project = Project::new();
    project
        .plan([story(1)])
        .script("work; [ $turn = 1 ] || touch asked; claim", slow)
        .commit("plan");
    let running = project.start_hanging(RUN, 1);
    let mut edited = story(1);
    edited["check"] = json!("test -e asked");
    project.plan([edited]).release("go");
    running.wait().exits(0).says("its own check now fails");
    assert_eq!(project.git(&["ls-tree", "--name-only", "ralph/work", "asked"]), "asked");
}

#[test]
fn an_edit_that_the_run_never_takes_in_is_named_and_is_not_reported_as_proved() {
    let project = Project::looping(1, WAIT);
    let running = project.start_hanging(RUN, 1);
    let mut edited = story(1);
    edited["acceptanceCriteria"] = json!(["It also sorts"]);
    project.plan([edited]).commit("more");
    wait_until("the edit waits", || {
        project.ralph(&["logs", "--json"]).stdout.contains("so it waits")
    });
    project.git(&["switch", "--quiet", "--create", "mine"]);
    project.release("go");
    running.wait().exits(0).says("went without your edit to prd.json");
    project.ralph(&["report"]).exits(0).says("Story 1").never_says("It also sorts");
}

#[test]
fn in_place_an_edit_to_the_plan_stands_if_no_agent_was_at_work() {
    let project = Project::looping(1, "work; claim");
    project.write("ralph.toml", project.read("ralph.toml").replace("\"0s\"", "\"1h\""));
    project.plan([1, 2].map(story)).commit("plan");
    let running = project.start(&["run"]);
    wait_until("the run rests", || project.ralph(&["logs"]).stdout.contains("1 of 2 done"));
    let mut stories = [1, 2, 3].map(story);
    stories[0]["passes"] = json!(true);
    stories[2]["check"] = json!("test -f US-3.txt");
    project.plan(stories);
    wait_until("the run has the new story", || project.states() == "done open open");
    project.ralph(&["cancel"]).exits(0);
    running.wait().exits(130).never_says("put back");
    assert_holds(&project.read("prd.json"), &["test -f US-3.txt"]);
}

#[test]
fn a_checklist_item_that_is_put_first_takes_no_other_items_mark() {
    let project = Project::new();
    let script = r#"echo $turn > $turn.txt; [ $turn = 2 ] && echo $$ >> "$OUTSIDE/hanging" && await go; claim"#;
    project.write("TODO.md", "- [ ] Add one\n- [ ] Add two\n").script(script, CHECK).commit("plan");
    let running = project.start_hanging(&[RUN, &["--prd", "TODO.md"]].concat(), 1);
    project.write("TODO.md", "- [ ] Add zero\n- [ ] Add one\n- [ ] Add two\n").release("go");
    running.wait().exits(0);
    let plan = project.git(&["show", "ralph/todo:TODO.md"]);
    assert_eq!(plan, "- [x] Add zero\n- [x] Add one\n- [x] Add two");
    assert_eq!(project.turns().len(), 3);
}

#[test]
fn a_mark_stays_only_with_the_very_work_that_was_done() {
    let section = |name: &str| format!("## {name}\n- [ ] Add the model\n");
    let (users, invoices) = (section("Users"), section("Invoices"));
    for (edited, expected) in [
        (format!("{invoices}{users}"), "open done"),
        (invoices, "open"),
        (format!("{users}{users}"), "open open"),
        (format!("{users}  - [ ] with a name\n"), "open"),
    ] {
        let project = Project::new();
        project.write("TODO.md", &users).script("work; claim", CHECK).commit("plan");
        project.ralph(&[RUN, &["--prd", "TODO.md"]].concat()).exits(0);
        assert_eq!(project.write("TODO.md", &edited).states(), expected, "{edited}");
    }
}

#[test]
fn a_story_that_is_unmarked_after_a_merge_is_open() {
    let project = Project::looping(2, "work; claim");
    project.ralph(RUN).exits(0);
    project.git(&["merge", "--quiet", "ralph/work"]);
    project.write("prd.json", project.read("prd.json").replacen("true", "false", 1));
    assert_eq!(project.states(), "open done");
}

#[test]
fn an_edit_that_waits_for_a_story_holds_for_the_next() {
    let mut reworded = story(1);
    reworded["acceptanceCriteria"] = json!(["It says hello"]);
    for (edited, asked) in [(story(7), "US-7.txt exists"), (reworded, "It says hello")] {
        let project = Project::looping(2, &format!("echo $turn > $turn.txt; {WAIT}"));
        let running = project.start_hanging(RUN, 1);
        project.plan([edited]).release("go");
        running.wait().exits(0).says("which is being worked on");
        assert_holds(&project.prompt(2), &[asked]);
        assert_eq!((project.turns().len(), project.states()), (2, "done".into()));
    }
}

#[test]
fn a_story_that_is_reworded_after_a_merge_is_open_until_the_user_closes_it() {
    let project = Project::looping(2, "work; claim");
    project.ralph(RUN).exits(0);
    project.git(&["merge", "--quiet", "ralph/work"]);
    project.write("prd.json", project.read("prd.json").replace("US-2.txt exists", "It is red"));
    assert_eq!(project.states(), "done open");
    project.ralph(&["story", "done", "US-2"]).exits(0);
    assert_eq!(project.states(), "done done");
}

#[test]
fn evidence_follows_a_story_that_is_renumbered() {
    let mut stories = [1, 2].map(story);
    stories[1]["check"] = json!("test -e US-2.txt");
    let project = Project::new();
    let script = format!("[ $turn = 3 ] && {{ {WAIT}; exit; }}; work; claim");
    project.plan([stories[0].clone(), stories[1].clone(), story(3)]);
    let running = project.script(&script, CHECK).commit("plan").start_hanging(RUN, 1);
    (stories[0]["id"], stories[1]["id"]) = (json!("US-2"), json!("US-1"));
    project.plan(stories.into_iter().chain([story(3)])).release("go");
    running.wait().exits(0);
    let shown = &project.status()["stories"];
    assert_eq!([&shown[0]["evidence"], &shown[1]["evidence"]], ["checked", "proved"]);
    project.ralph(&["report"]).exits(0).says("US-1: Story 2\n\n**proved");
}

#[test]
fn edits_to_the_plan_on_the_branch_and_in_the_checkout_both_stand() {
    let project = Project::new();
    let plan = "- [ ] Add one\n\n- [ ] Add two\n\n- [ ] Add three\n";
    project.write("TODO.md", plan).script("echo $turn > $turn.txt; claim", CHECK).commit("plan");
    let run = [RUN, &["--prd", "TODO.md"]].concat();
    project.ralph(&[&run[..], &["--max-iterations", "1"]].concat()).exits(1);
    project.git(&["switch", "--quiet", "ralph/todo"]);
    replace(&project, "TODO.md", "Add two", "Add a pair");
    project.commit("mine").git(&["switch", "--quiet", "main"]);
    replace(&project, "TODO.md", "Add three", "Add a trio");
    project.ralph(&[&run[..], &["--max-iterations", "9"]].concat()).exits(0);
    let marked = "- [x] Add one\n\n- [x] Add a pair\n\n- [x] Add a trio";
    assert_eq!(project.git(&["show", "ralph/todo:TODO.md"]), marked);
    assert_eq!(project.turns().len(), 3);
}

#[test]
fn edits_to_the_plan_that_conflict_are_refused_until_they_agree() {
    let project = Project::looping(3, "work; claim");
    let one_line = json!({"branchName": "ralph/work", "userStories": ([1, 2, 3].map(story))});
    project.write("prd.json", one_line.to_string()).commit("one line");
    project.ralph(&[RUN, &["--story", "US-1"]].concat()).exits(0);
    let reword = || replace(&project, "prd.json", "US-2.txt exists", "It is red");
    commit_on_branch(&project, reword);
    replace(&project, "prd.json", "US-3.txt exists", "It is blue");
    project.ralph(RUN).exits(2).says("conflict, near US-2");
    reword();
    project.ralph(RUN).exits(0);
    assert_holds(&project.prompt(2), &["It is red"]);
    assert_holds(&project.prompt(3), &["It is blue"]);
}

#[test]
fn a_change_to_the_settings_on_the_branch_is_never_undone() {
    let project = Project::looping(3, WAIT);
    let running = project.start_hanging(&[RUN, &["--story", "US-1"]].concat(), 1);
    let settings = format!("{}\n# mine\n", project.read("ralph.toml"));
    commit_on_branch(&project, || _ = project.write("ralph.toml", &settings));
    project.release("go");
    running.wait().exits(0).says("does not use your change to ralph.toml");
    project.ralph(RUN).exits(2).says("git restore --source ralph/work ralph.toml");
    project.write("ralph.toml", format!("# more\n{settings}")).ralph(RUN).exits(0);
    assert_holds(&project.git(&["show", "ralph/work:ralph.toml"]), &["# more", "# mine"]);
}

#[test]
fn a_merge_does_not_close_a_story_that_was_reworded_or_sent_back() {
    for (is_reworded, is_rebased) in [(true, false), (true, true), (false, false)] {
        let project = Project::looping(2, "work; echo $turn > $turn.txt; claim");
        project.ralph(RUN).exits(0);
        if is_reworded {
            replace(&project, "prd.json", "Story 1", "Another story");
            project.commit("reword");
        } else {
            project.ralph(&["story", "redo", "US-1", "Louder."]).exits(0);
        }
        if is_rebased {
            project.git(&["rebase", "--quiet", "main", "ralph/work"]);
            project.git(&["switch", "--quiet", "main"]);
        }
        project.git(&["merge", "--quiet", "--no-edit", "ralph/work"]);
        project.ralph(&["run"]).exits(2).says("US-1 was reopened");
        project.ralph(RUN).exits(0);
        assert_eq!(project.turns(), ["worker US-1", "worker US-2", "worker US-1"]);
    }
}

#[test]
fn unfinished_work_does_not_pass_to_a_story_that_takes_its_id() {
    for is_in_place in [false, true] {
        let project = Project::looping(1, "[ $turn = 1 ] && work && exit; claim");
        let run = if is_in_place { &["run"] } else { RUN };
        project.ralph(&[run, &["--max-iterations", "1"]].concat()).exits(1);
        let mut stories = [2, 1].map(story);
        (stories[0]["id"], stories[1]["id"]) = (json!("US-1"), json!("US-2"));
        let ran = project.plan(stories).ralph(&["resume"]);
        if is_in_place {
            ran.exits(2).says("there is uncommitted work: US-1.txt");
        } else {
            ran.exits(1).says("nothing in the project has changed");
            assert!(project.saved("US-1.txt").contains(&"US-1".into()));
        }
        assert_eq!(project.states(), "open open");
    }
}

#[test]
fn marks_that_come_and_go_with_a_switch_are_no_edits() {
    for switch in [&["--detach"][..], &["--create", "side"]] {
        let project = Project::looping(2, "echo $turn > $RALPH_STORY.txt; claim");
        project.ralph(RUN).exits(0);
        project.git(&[&["switch", "--quiet"], switch, &["ralph/work"]].concat());
        project.ralph(&["story", "revert", "US-2"]).exits(0);
        project.ralph(RUN).exits(0);
        assert_eq!(project.git(&["show", "ralph/work:US-2.txt"]), "3");

        project.git(&["switch", "--quiet", "main"]);
        assert_eq!(project.states(), "done done");
        project.ralph(RUN).exits(0);
        assert_eq!(project.turns().len(), 3);
    }
}

#[test]
fn a_story_is_open_once_the_commit_that_also_added_the_plan_is_reverted() {
    let project = Project::new();
    project.script("work; claim", CHECK).commit("config").plan([story(1)]);
    project.ralph(RUN).exits(0);
    project.git(&["stash", "--quiet", "-u"]);
    project.git(&["switch", "--quiet", "ralph/work"]);
    project.git(&["revert", "--no-edit", "HEAD"]);
    project.git(&["switch", "--quiet", "main"]);
    project.git(&["stash", "pop", "--quiet"]);
    project.ralph(RUN).exits(0).says("the branch no longer has US-1");
    assert_eq!(project.git(&["show", "ralph/work:US-1.txt"]), "US-1");
}

#[test]
fn the_next_plan_in_the_same_file_does_not_replace_that_of_a_run() {
    let project = Project::looping(2, WAIT);
    let running = project.start_hanging(RUN, 1);
    let next =
        project.read("prd.json").replace("ralph/work", "ralph/next").replace("Story ", "Next ");
    project.write("prd.json", &next).release("go");
    running.wait().exits(0).says("it is another plan, for ralph/next");
    assert_eq!(landed(&project, "ralph/work"), ["feat: US-1 - Story 1", "feat: US-2 - Story 2"]);
    assert_eq!(project.read("prd.json"), next);
}

#[test]
fn a_story_that_an_agent_adds_outlasts_a_kill() {
    let script = r#"work; if [ $turn = 1 ]; then cp "$OUTSIDE/longer" prd.json; hang; fi; claim"#;
    let project = Project::looping(2, script);
    project.write("../longer", project.read("prd.json")).plan([story(1)]).commit("shorter");
    let running = project.start_hanging(RUN, 1);
    running.signal(Signal::KILL);
    running.wait();
    project.outlive("hanging");
    project.ralph(&["resume"]).exits(0);
    assert_eq!(project.states(), "done done");
}

#[test]
fn a_new_story_does_not_take_the_place_of_one_that_an_agent_added() {
    let project = Project::looping(2, r#"cp "$OUTSIDE/longer" prd.json; work; claim"#);
    project.write("../longer", project.read("prd.json")).plan([story(1)]).commit("shorter");
    project.ralph(&["run", "--worktree", "--max-iterations", "1"]).exits(1);
    let mut mine = story(2);
    mine["title"] = json!("My idea");
    project.plan([story(1), mine]).ralph(RUN).exits(2).says("needs another id than US-2");
}

#[test]
fn a_run_in_place_refuses_an_ignored_plan_that_lacks_a_worktree_runs_marks() {
    let project = Project::looping(2, "work; claim");
    project.git(&["rm", "--quiet", "--cached", "prd.json"]);
    project.write(".gitignore", "prd.json\n").commit("ignore");
    project.ralph(&["run", "--worktree", "--story", "US-1"]).exits(0);
    project.ralph(&["run"]).exits(2).says("a run in a worktree has done US-1");
    project.write("prd.json", project.read("prd.json").replacen("false", "true", 1));
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.turns(), ["worker US-1", "worker US-2"]);
}
