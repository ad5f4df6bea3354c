//! `ralph catch-up`, and the other ways in which a branch and its base drift apart.

use serde_json::json;

use crate::support::Project;
use crate::support::loops::{assert_holds, story};

const SCRIPT: &str =
    r#"if [ -n "$RALPH_STORY" ]; then work; else . "$OUTSIDE/bin/merge"; fi; claim"#;

/// Two stories are done, and then `file` is committed on main. `merge` is what its agent does.
fn drifted(file: &str, merge: &str) -> Project {
    let project = Project::looping(2, SCRIPT);
    add_origin(&project);
    project.program("merge", merge).ralph(&["run"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.write(file, "main\n").commit("moved").git(&["push", "--quiet", "origin", "main"]);
    project.git(&["reset", "--quiet", "--hard", "HEAD~"]);
    project.git(&["switch", "--quiet", "ralph/work"]);
    project
}

fn with_second_story_blocked() -> Project {
    let script = "work; [ $RALPH_STORY = US-1 ] && claim || echo '<promise>BLOCKED</promise>'";
    let project = Project::looping(2, script);
    add_origin(&project);
    project.ralph(&["run"]).exits(3);
    project
}

fn add_origin(project: &Project) {
    project.git(&["clone", "--quiet", "--bare", ".", "../origin.git"]);
    project.git(&["remote", "add", "origin", "../origin.git"]);
}

fn pushed(project: &Project) -> String {
    project.git(&["ls-remote", "origin", "ralph/work"])
}

#[test]
fn a_branch_that_was_never_pushed_is_rebased_without_an_agent_and_then_delivered() {
    let project = drifted("other.txt", "exit 1");
    project.ralph(&["report"]).exits(0).says("`ralph catch-up`");
    project.write("mine.txt", "mine").ralph(&["catch-up"]).exits(2).says("mine.txt");
    project.git(&["clean", "--force", "mine.txt"]);
    project.ralph(&["catch-up"]).exits(0).says("Rebased").says("ralph run --pr");
    assert_eq!(project.commits(), ["moved", "feat: US-1 - Story 1", "feat: US-2 - Story 2"]);
    assert_eq!(project.turns().len(), 2);
    project.assert_clean();
    project.ralph(&["catch-up"]).exits(0).says("up to date");
    let tip = project.git(&["rev-parse", "HEAD"]);
    project.ralph(&["diff", "US-2"]).exits(0).says(&tip);
    project.ralph(&["report"]).exits(0).says(&tip[..7]);
    project.ralph(&["run", "--pr"]).says("verified again");
    assert_holds(&pushed(&project), &[&tip]);
}

#[test]
fn an_agent_resolves_conflicts_and_a_pushed_branch_is_merged() {
    for is_pushed in [false, true] {
        let project = drifted("US-1.txt", "[ $turn = 4 ] && echo both > US-1.txt");
        let before = project.git(&["rev-parse", "HEAD"]);
        if is_pushed {
            project.git(&["push", "--quiet", "origin", "ralph/work"]);
        }
        project.ralph(&["catch-up"]).exits(0);
        assert_holds(&project.prompt(3), &["- `US-1.txt`"]);
        assert_holds(&project.prompt(4), &["The last attempt failed", "<<<<<<<"]);
        assert_eq!(project.git(&["show", "ralph/work:US-1.txt"]), "both");
        assert_eq!(project.git(&["rev-parse", "HEAD^"]) == before, is_pushed);
        assert!(!project.git(&["log", "--patch"]).contains("<<<<<<<"));
        project.git(&["merge-base", "--is-ancestor", "origin/main", "HEAD"]);
        project.assert_clean();
        project.ralph(&["run", "--pr"]);
        assert_holds(&pushed(&project), &[&project.git(&["rev-parse", "HEAD"])]);
    }
}

#[test]
fn a_clean_merge_that_fails_its_checks_goes_to_an_agent() {
    let project = drifted("broken", "rm broken");
    project.ralph(&["catch-up"]).exits(0);
    assert_eq!(project.commits().last().unwrap(), "fix: catch up with origin/main");
    assert!(!project.exists("broken"));
}

#[test]
fn a_catch_up_that_fails_or_is_cancelled_leaves_the_branch_as_it_was() {
    let gives_up = "echo tried > tried.txt; echo '<promise>BLOCKED</promise>'; exit";
    let project = drifted("US-1.txt", gives_up);
    let state = || project.git(&["log", "-1", "--format=%H %D"]);
    let before = state();
    project.ralph(&["catch-up"]).exits(3).says("as it was").never_says("ralph resume");
    assert_eq!((state(), project.saved("tried.txt")), (before.clone(), vec!["tried".into()]));
    project.assert_clean();

    let running = project.program("merge", "touch tried.txt; hang").start_hanging(&["catch-up"], 1);
    running.signal(rustix::process::Signal::INT);
    running.wait().exits(130);
    assert_eq!(state(), before);
    project.assert_clean();
}

#[test]
fn a_commit_that_is_made_during_a_catch_up_is_kept() {
    for (ending, code) in [("", 0), ("echo '<promise>BLOCKED</promise>'; exit", 3)] {
        let merge = format!("echo both > US-1.txt; git commit -qam meanwhile; {ending}");
        let project = drifted("US-1.txt", &merge);
        project.ralph(&["catch-up"]).exits(code).says("refs/ralph/during-catch-up-");
        assert_holds(&project.git(&["log", "--all", "--format=%s"]), &["meanwhile"]);
    }
}

#[test]
fn a_branch_that_was_rebased_by_hand_is_pushed_only_if_it_still_passes() {
    for (file, passes) in [("other.txt", true), ("broken", false)] {
        let project = drifted(file, "");
        project.git(&["rebase", "--quiet", "origin/main"]);
        project.ralph(&["run", "--pr"]).says("verified again");
        assert_eq!(pushed(&project).contains(&project.git(&["rev-parse", "HEAD"])), passes);
    }
}

#[test]
fn a_second_plan_says_that_it_is_stacked_and_follows_the_first() {
    for workspace in ["--no-worktree", "--worktree"] {
        let project = Project::looping(1, SCRIPT);
        add_origin(&project);
        project.ralph(&["run", "--pr", workspace]).exits(0);
        project.git(&["switch", "--quiet", "ralph/work"]);
        let plan =
            json!({"branchName": "ralph/two", "userStories": [{"id": "B", "title": "Second"}]});
        let second = project.write("prd.json", plan.to_string()).ralph(&["run", "--pr", workspace]);
        second.says("stacked on ralph/work").says("--base ralph/work");
        project.git(&["switch", "--quiet", "--discard-changes", "ralph/two"]);
        project.ralph(&["catch-up"]).exits(0).says("up to date with ralph/work");
        project.git(&["-C", "../origin.git", "branch", "--force", "main", "ralph/work"]);
        project.ralph(&["catch-up"]).exits(0).says("up to date with origin/main");
    }
}

#[test]
fn a_base_that_breaks_a_storys_own_check_is_neither_merged_nor_delivered() {
    let project = Project::looping(1, SCRIPT);
    let mut checked = story(1);
    checked["check"] = "cat US-1.txt && ! test -e rival".into();
    project.plan([checked]).commit("check");
    add_origin(&project);
    project.program("merge", "echo '<promise>BLOCKED</promise>'; exit").ralph(&["run"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.write("rival", "").commit("moved").git(&["switch", "--quiet", "ralph/work"]);
    project.ralph(&["catch-up"]).exits(3).says("ralph/work is as it was");
    project.git(&["rebase", "--quiet", "main"]);
    project.ralph(&["run", "--pr"]).exits(1).says("does not pass its checks");
    project.ralph(&["report"]).says("does not pass its checks");
    assert_eq!(pushed(&project), "");
}

#[test]
fn a_resolution_that_drops_a_whole_story_is_refused() {
    let project = drifted("US-1.txt", "echo main > US-1.txt");
    let tip = project.git(&["rev-parse", "HEAD"]);
    project.ralph(&["catch-up"]).exits(1).says("nothing left of US-1");
    assert_eq!(project.git(&["rev-parse", "HEAD"]), tip);
}

#[test]
fn a_conflict_in_a_file_that_two_stories_changed_is_merged_so_each_keeps_its_commit() {
    let script = "[ $turn = 3 ] && edit '/^[<=>]/d' README.md || echo $turn >> README.md; claim";
    let project = Project::looping(2, script);
    project.ralph(&["run"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.write("README.md", "A project.\nmain\n").commit("moved");
    project.git(&["switch", "--quiet", "ralph/work"]);
    project.ralph(&["catch-up"]).exits(0).says("Merged").says("another's commit");
    assert_eq!(project.read("README.md"), "A project.\n1\n2\nmain\n");
    project.ralph(&["diff", "US-2"]).exits(0).says("\n+2\n");
}

#[test]
fn a_resolution_that_moves_a_storys_work_to_another_file_is_merged() {
    let project = drifted("US-1.txt", "echo both > US-1.txt; echo US-1 > moved.txt");
    project.ralph(&["catch-up"]).exits(0).says("Merged");
    project.ralph(&["story", "revert", "US-1"]).exits(1).says("later commits changed");
}

#[test]
fn a_resolution_may_neither_mark_a_story_nor_drop_one() {
    let plan = |two: &str, three: &str| format!("- [x] Add one\n{two}\n{three}\n");
    for (resolved, fault) in [
        (plan("- [x] Add two", "- [ ] Add three"), Some("marks")),
        (plan("- [ ] Add two", "- [x] Add three"), Some("marks")),
        (plan("- [ ] Add two", ""), Some("drops the open story")),
        (plan("", "- [ ] Add three"), Some("drops the open story")),
        (plan("- [ ] Add two", "- [ ] Add three"), None),
    ] {
        let project = Project::looping(0, SCRIPT);
        project.write("TODO.md", "- [ ] Add one\n- [ ] Add two\n").commit("plan");
        project.git(&["switch", "--quiet", "--create", "work"]);
        project.ralph(&["run", "--prd", "TODO.md", "--max-iterations", "1"]).exits(1);
        project.git(&["switch", "--quiet", "main"]);
        project.write("TODO.md", "- [ ] Add one\n- [ ] Add three\n- [ ] Add two\n").commit("more");
        project.git(&["switch", "--quiet", "work"]);
        project.write("../resolved", &resolved);
        project.program(
            "merge",
            &format!("cat '{}' > TODO.md", project.root.join("../resolved").display()),
        );
        let ran = project.ralph(&["catch-up"]);
        match fault {
            Some(fault) => _ = ran.exits(1).says(fault).says("as it was"),
            None => _ = ran.exits(0),
        }
        assert_eq!(project.read("TODO.md") == resolved, fault.is_none());
    }
}

#[test]
fn another_plans_marks_on_the_base_stay_off_this_plans_stories() {
    let project = Project::looping(
        2,
        "[ -e \"$OUTSIDE/two\" ] && echo '<promise>BLOCKED</promise>' && exit; work; claim",
    );
    let second =
        project.read("prd.json").replace("ralph/work", "ralph/two").replace("Story ", "Other ");
    project.git(&["switch", "--quiet", "--create", "ralph/two"]);
    project.write("prd.json", &second).commit("second plan").git(&["switch", "--quiet", "main"]);
    project.ralph(&["run"]).exits(0);
    project.git(&["branch", "--force", "main"]);
    project.git(&["switch", "--quiet", "ralph/two"]);
    project.release("two");
    project.ralph(&["catch-up"]).exits(0);
    assert!(project.exists("US-2.txt"));
    assert_eq!((project.read("prd.json"), project.states()), (second, "open open".into()));
}

#[test]
fn a_stacked_plan_follows_the_base_once_the_first_is_squashed_into_it() {
    let project = Project::looping(1, SCRIPT);
    project.ralph(&["run"]).exits(0);
    let plan = json!({"branchName": "ralph/two", "userStories": [{"id": "B", "title": "Second"}]});
    project.write("prd.json", plan.to_string()).ralph(&["run"]).says("stacked on ralph/work");
    project.git(&["switch", "--quiet", "main"]);
    project.git(&["merge", "--squash", "ralph/work"]);
    project.write("later.txt", "").commit("squashed").git(&["switch", "--quiet", "ralph/two"]);
    project.ralph(&["catch-up"]).exits(0);
    assert!(project.exists("later.txt") && project.exists("B.txt"));
}

#[test]
fn known_failures_excuse_what_failed_on_the_branch_and_nothing_that_the_merge_breaks() {
    let check = "echo not ok 1 - old; ! test -e breaks.txt || echo not ok 2 - new; exit 1";
    for (file, exit) in [("other.txt", 0), ("breaks.txt", 1)] {
        let project = Project::looping(1, "");
        let config = format!("[[verify]]\nrun = '{check}'\nknown_failures = true");
        project.script("work; claim", &config).commit("check").ralph(&["run"]).exits(0);
        project.git(&["switch", "--quiet", "main"]);
        project.write(file, "main").commit("moved").git(&["switch", "--quiet", "ralph/work"]);
        project.ralph(&["catch-up", "--max-iterations", "1"]).exits(exit);
    }
}

#[test]
fn a_storys_own_check_still_holds_after_a_task_has_run_on_its_branch() {
    let script = r#"[ -n "$RALPH_STORY" ] || todos '[{"id":"1","content":"a","status":"completed"}]'
        work; claim"#;
    let project = Project::looping(1, script);
    let mut checked = story(1);
    checked["check"] = json!("! test -e breaks.txt");
    project.plan([checked]).commit("check").ralph(&["run"]).exits(0);
    project.ralph(&["loop", "--commit", "Tidy"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.write("breaks.txt", "").commit("moved").git(&["switch", "--quiet", "ralph/work"]);
    project.ralph(&["catch-up", "--max-iterations", "1"]).exits(1).says("is as it was");
}

#[test]
fn a_resolution_may_not_drop_a_storys_code_and_bend_its_test() {
    let script = r#"if [ -n "$RALPH_STORY" ]; then work; echo wants US-1 > work.test.txt
        else echo main > US-1.txt; echo wants main > work.test.txt; fi; claim"#;
    let project = Project::looping(1, script);
    project.ralph(&["run"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.write("US-1.txt", "main\n").commit("moved").git(&["switch", "--quiet", "ralph/work"]);
    project.ralph(&["catch-up"]).exits(1).says("nothing left of US-1");
}

#[test]
fn a_fix_to_a_clean_merge_may_not_drop_a_story() {
    let project = drifted("broken", "rm broken US-1.txt");
    project.ralph(&["catch-up"]).exits(1).says("nothing left of US-1");
}

#[test]
fn an_uncommitted_edit_to_the_plan_outlasts_an_agent_that_tidies_up() {
    let project = drifted("broken", "rm broken; git restore prd.json");
    let edited = project.read("prd.json").replace("Story 2", "Second story");
    project
        .write("prd.json", &edited)
        .ralph(&["catch-up"])
        .exits(0)
        .says("your uncommitted prd.json");
    assert_eq!(project.read("prd.json"), edited);
}

#[test]
fn the_checks_see_a_submodule_as_the_base_has_moved_it() {
    for (file, exit) in [("other.txt", 0), ("broken", 1)] {
        let (project, library) = (Project::looping(1, ""), Project::new());
        let address = library.root.to_str().unwrap();
        project.git(&["-c", "protocol.file.allow=always", "submodule", "add", address, "lib"]);
        project.script("work; claim", "[[verify]]\nrun = '! test -e lib/broken'").commit("lib");
        project.ralph(&["run"]).exits(0);
        project.git(&["switch", "--quiet", "main"]);
        project.write(&format!("lib/{file}"), "").git(&["-C", "lib", "add", "."]);
        project.git(&["-C", "lib", "commit", "--quiet", "-m", "new"]);
        project.commit("moved").git(&["switch", "--quiet", "--recurse-submodules", "ralph/work"]);
        project.ralph(&["catch-up", "--max-iterations", "1"]).exits(exit);
        project.assert_clean();
    }
}

#[test]
fn a_persons_word_for_one_story_does_not_cover_a_rebase_before_it() {
    let project = with_second_story_blocked();
    // A run that verifies nothing new still delivers what the first did.
    project.ralph(&["run", "--pr"]).exits(3);
    let first = pushed(&project);
    assert_holds(&first, &[&project.git(&["rev-parse", "HEAD"])]);
    project.git(&["stash", "--quiet"]);
    project.git(&["switch", "--quiet", "main"]);
    project.write("broken", "").commit("moved").git(&["switch", "--quiet", "ralph/work"]);
    project.git(&["merge", "--no-edit", "main"]);
    project.write("US-2.txt", "US-2\n").ralph(&["story", "done", "US-2"]).exits(0);
    project.ralph(&["run", "--pr"]).exits(1).says("does not pass its checks");
    assert_eq!(pushed(&project), first);
}

#[test]
fn a_fix_that_a_person_committed_and_called_done_is_verified_and_delivered() {
    let project = with_second_story_blocked();
    project.write("fix.txt", "mine").commit("my fix");
    project
        .ralph(&["run", "--pr"])
        .exits(3)
        .says("these commits are not verified, so they are not pushed: my fix");
    project.ralph(&["story", "done", "US-2"]).exits(0);
    project.ralph(&["run", "--pr"]).exits(0).says("has gained commits");
    assert_holds(&pushed(&project), &[&project.git(&["rev-parse", "HEAD"])]);
}

#[test]
fn a_done_story_that_the_base_has_reworded_is_named() {
    let project = Project::looping(2, SCRIPT);
    project.write("prd.json", project.read("prd.json").replace(",", ",\n\n\n")).commit("layout");
    project.ralph(&["run"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.write("prd.json", project.read("prd.json").replace("US-1.txt exists", "It is blue"));
    project.commit("moved").git(&["switch", "--quiet", "ralph/work"]);
    project.ralph(&["catch-up"]).exits(0).says("has reworded US-1");
}

#[test]
fn without_a_remote_the_base_may_be_master() {
    let project = Project::looping(1, SCRIPT);
    project.git(&["branch", "--move", "master"]);
    project.ralph(&["run"]).exits(0);
    project.ralph(&["catch-up"]).exits(0).says("up to date with master");
}

#[test]
fn a_change_of_dependencies_is_named_and_is_verified_with_a_new_install_before_a_push() {
    let project = Project::looping(1, SCRIPT);
    let settings = "[[verify]]\nrun = 'test -e installed/old'\n[parallel]\n\
        setup = 'mkdir installed; touch installed/$(cat package.json)'";
    project.script(SCRIPT, settings).write("package.json", "old").write("installed/old", "");
    add_origin(project.write(".gitignore", "installed\n").commit("old"));
    project.ralph(&["run"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.write("package.json", "new").commit("new").git(&["switch", "--quiet", "ralph/work"]);
    project.ralph(&["catch-up"]).exits(0).says("package.json has changed");
    project.ralph(&["run", "--pr"]).exits(1).says("does not pass its checks");
}

#[test]
fn a_revert_in_place_that_changes_the_dependencies_says_so() {
    let project = Project::looping(1, "echo new > package.json; claim");
    project.ralph(&["run"]).exits(0);
    project.ralph(&["story", "revert", "US-1"]).exits(0).says("ralph verify --clean");
}
