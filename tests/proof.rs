//! Proofs in a real run. A test here is a line of `tests/cases`: a word that `code.sh` must hold.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::loops::{assert_holds, story};
use crate::support::unruly::Unruly;
use crate::support::{Project, Ran, wait_until};

const SUITE: &str = r#"count=0 status=0
[ ! -e "$OUTSIDE/hang-in-trials" ] || ! grep -q discount tests/cases || grep -q discount code.sh ||
  { echo $$ >> "$OUTSIDE/hanging"; sleep 600; }
for word in $(cat tests/*); do
  count=$((count + 1))
  grep -q "^${word%:*}=" code.sh || { echo "not ok $count - ${word%:*}"; echo "wanted $word"; status=1; }
done
echo "$count tests passed"
exit $status
"#;
const KIRO: &str = ".kiro/specs/hooks/tasks.md";
const CODE: &str = "echo discount=1 >> code.sh";
const TEST: &str = "echo discount >> tests/cases";

/// The agent does `work` on its first turn, and claims on every turn.
fn project_with(work: &str, config: &str, story: Value) -> Project {
    let project = Project::new();
    project.write("code.sh", "total=1\n").write("tests/cases", "total\n").write("check.sh", SUITE);
    let script = format!("if [ $turn = 1 ]; then\n{work}\nfi\nclaim");
    project.script(&script, &format!("[[verify]]\nrun = 'sh check.sh'\n{config}"));
    project.plan([story]).commit("plan");
    project
}

fn project(work: &str) -> Project {
    project_with(work, "", story(1))
}

fn story_with(key: &str, value: impl Into<Value>) -> Value {
    let mut story = story(1);
    story[key] = value.into();
    story
}

fn run(project: &Project, more: &[&str]) -> Ran {
    project.ralph(&[&["run", "--max-iterations", "1"], more].concat())
}

fn evidence(project: &Project) -> Value {
    project.status()["stories"][0]["evidence"].clone()
}

#[test]
fn a_test_that_fails_without_the_change_proves_the_story_in_every_view() {
    let project = project(&format!("{CODE}; {TEST}"));
    run(&project, &[]).exits(0).says("US-1 proved").says("fails in discount");
    assert_eq!((evidence(&project), project.turns().len()), (json!("proved"), 1));
    project.ralph(&["status"]).says("proved");
    project.ralph(&["report"]).says("**proved");
    assert_holds(&project.git(&["log", "-1"]), &["Ralph-Story: US-1", "Ralph-Evidence: proved"]);
    assert_eq!(project.read("code.sh"), "total=1\ndiscount=1\n");
    project.assert_clean();
}

#[test]
fn work_without_proof_is_challenged_once_at_no_cost() {
    let project = project(CODE);
    run(&project, &[]).exits(0).says("not proved");
    assert_holds(&project.prompt(2), &["No test fails without your change"]);
    assert_eq!((evidence(&project), project.turns().len()), (json!("checked"), 2));
}

#[test]
fn strict_rejects_such_work_and_off_asks_nothing() {
    run(&project_with(CODE, "[proof]\nmode = 'strict'", story(1)), &[]).exits(1);
    let project = project_with(CODE, "[proof]\nmode = 'strict'", story(1));
    run(&project, &["--proof", "off"]).exits(0);
    assert_eq!(project.turns().len(), 1);
}

#[test]
fn a_comment_is_never_done_unless_the_story_is_about_docs() {
    let comment = "echo '# A discount is taken off the total.' >> code.sh";
    run(&project(comment), &[]).exits(1).says("Only comments, documentation or tests changed");
    for story in [story_with("kind", "docs"), story_with("title", "Document the discounts")] {
        run(&project_with(comment, "", story), &[]).exits(0);
    }
}

#[test]
fn a_step_that_only_verifies_may_change_nothing() {
    run(&project_with(":", "", story_with("title", "Ensure that all tests pass")), &[]).exits(0);
    run(&project_with(":", "", story_with("title", "Ensure that totals add up")), &[]).exits(1);
}

#[test]
fn changed_behaviour_is_shown_to_the_agent_and_then_comes_first_in_every_view() {
    let project = project("echo sum=1 > code.sh; echo sum > tests/cases");
    let changes = "changes existing behaviour";
    run(&project, &[]).exits(0).says(&format!("US-1 {changes}"));
    assert_holds(&project.prompt(2), &["Restore that behaviour", "wanted total"]);
    assert_holds(project.status()["stories"][0]["changes_behaviour"].as_str().unwrap(), &["total"]);
    project.ralph(&["status"]).says(changes);
    assert!(project.git(&["log", "-1", "--format=%b"]).starts_with(&format!("This {changes}")));
    project.ralph(&["report"]).says(&format!("**{changes}")).says("total fails");
}

#[test]
fn the_summary_repeats_warnings_and_unchecked_criteria() {
    let story = story_with("acceptanceCriteria", json!(["Typecheck passes"]));
    let project = project_with(&format!("echo 'discount=1 # TODO' >> code.sh; {TEST}"), "", story);
    let ran = run(&project, &[]).exits(0);
    let (_, summary) = ran.stdout.split_once("Complete").unwrap();
    assert_holds(summary, &["a new stub", "unchecked", "Typecheck passes"]);
    project.ralph(&["report"]).says("unchecked");
}

#[test]
fn hidden_tests_reject_by_name_and_leave_no_trace() {
    let project =
        project_with(&format!("{CODE}; {TEST}"), "[proof]\nhidden = '../hidden'", story(1));
    project.write("../hidden/US-1/tests/accept", "rebate:XYZZY\n");
    project.ralph(&["run", "--max-iterations", "2"]).exits(1).never_says("XYZZY");
    assert_holds(&project.prompt(2), &["hidden tests", "failed: rebate"]);
    assert!(!project.prompt(2).contains("XYZZY") && !project.exists("tests/accept"));
    let id = project.git(&["hash-object", "../hidden/US-1/tests/accept"]);
    assert!(!project.git(&["cat-file", "--batch-all-objects", "--batch-check"]).contains(&id));
    let search = project.command("grep").args(["-rl", "XYZZY", "."]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&search.stdout), "");

    project.rescript("echo rebate=1 >> code.sh; claim");
    project.ralph(&["resume", "--max-iterations", "3"]).exits(0);
    assert!(!project.git(&["ls-files"]).contains("accept"));
}

#[test]
fn a_hidden_script_can_be_run() {
    let config = "[[verify]]\nrun = '[ ! -e accept ] || ./accept && echo 1 test passed'\n[proof]\nhidden = '../hidden'";
    let project = project_with(&format!("{CODE}; {TEST}"), config, story(1));
    project.executable(
        &project.root.join("../hidden/US-1/accept"),
        r#"echo ran > "$OUTSIDE/accepted""#,
    );
    run(&project, &[]).exits(0);
    assert_eq!(project.noted("accepted"), "ran\n");
}

#[test]
fn the_summary_says_if_a_storys_hidden_tests_did_not_run() {
    for (file, warning) in
        [("US-001/tests/accept", "none named `US-1`"), ("US-1/other/accept", "may not have run")]
    {
        let config = "[proof]\nhidden = '../hidden'";
        let project = project_with(&format!("{CODE}; {TEST}"), config, story(1));
        project.write(&format!("../hidden/{file}"), "rebate\n");
        let ran = run(&project, &[]).exits(0);
        assert_holds(ran.stdout.split_once("Complete").unwrap().1, &[warning]);
    }
}

#[test]
fn a_kind_that_a_plan_format_guessed_yields_to_the_tasks_text_and_to_strict() {
    for (task, mode) in [
        ("Verify email addresses", "challenge"),
        ("Confirm order before payment\n  - Tests pass", "challenge"),
        ("Verify that hooks are signed\n  - Create sign.sh", "challenge"),
        ("Verify that hooks are signed", "strict"),
    ] {
        let project = project(":");
        project.write(KIRO, format!("- [ ] 1. {task}\n")).commit("tasks");
        run(&project, &["--prd", KIRO, "--proof", mode]).exits(1);
    }
}

#[test]
fn a_guessed_check_is_challenged_unless_it_names_only_the_checks() {
    for (title, turns) in [
        ("Checkpoint - ensure all tests pass", 1),
        ("Verify acceptance criteria", 1),
        ("Run the linter", 1),
        ("Verify that a new password passes the strength checks", 2),
        ("Run the build on every push", 2),
    ] {
        for plan in [KIRO, "prd.json"] {
            let project =
                project_with(":", "", json!({"id": "1", "title": title, "passes": false}));
            project.write(KIRO, format!("- [ ] 1. {title}\n")).commit("tasks");
            let ran = run(&project, &["--prd", plan]).exits(0);
            assert_eq!(project.turns().len(), turns, "{title} in {plan}");
            let report = project.ralph(&["report"]);
            for view in [ran.stdout.split_once("Complete").unwrap().1, &report.stdout] {
                assert_eq!(view.contains("no change to the product"), turns == 2, "{view}");
            }
        }
    }
}

#[test]
fn a_folder_of_hidden_tests_must_exist_outside_the_project() {
    for (folder, problem) in [("../nowhere", "is not a folder"), ("tests", "inside the project")] {
        let project = project_with(CODE, &format!("[proof]\nhidden = '{folder}'"), story(1));
        run(&project, &[]).exits(2).says(problem);
    }
}

#[test]
fn a_kill_during_a_trial_loses_nothing() {
    let project = project(&format!("{CODE}; {TEST}"));
    project.release("hang-in-trials");
    let running = project.start_hanging(&["run"], 1);
    assert_eq!(project.read("code.sh"), "total=1\n");
    running.signal(Signal::KILL);
    running.wait();
    project.outlive("hanging");
    std::fs::remove_file(project.outside.join("hang-in-trials")).unwrap();
    project.ralph(&["resume"]).exits(0);
    assert_eq!((evidence(&project), project.turns().len()), (json!("proved"), 1));
    assert_eq!(project.git(&["show", "HEAD:code.sh"]), "total=1\ndiscount=1");
}

#[test]
fn an_edit_to_a_file_that_a_killed_trial_had_swapped_stays() {
    let project = project(&format!("{CODE}; {TEST}"));
    project.release("hang-in-trials");
    let running = project.start_hanging(&["run"], 1);
    project.write("code.sh", "mine=1\ntotal=1\n");
    running.signal(Signal::KILL);
    running.wait();
    wait_until("the files are put back", || !project.exists(".git/ralph-trial.json"));
    assert_eq!(project.read("code.sh"), "mine=1\ntotal=1\ndiscount=1\n");
}

#[test]
fn an_edit_to_a_file_that_hidden_tests_replace_is_kept_outside_git() {
    let project = project_with(CODE, "[proof]\nhidden = '../hidden'", story(1));
    project.write("../hidden/US-1/tests/cases", "discount:secret\n");
    let user = "if grep -q secret tests/cases; then echo total:mine >> tests/cases; fi\n";
    project.write("check.sh", [user, SUITE].concat()).commit("check");
    let ran = run(&project, &["--json"]).exits(0);
    let warnings = ran.events("warning");
    let told = warnings.iter().find_map(|event| event["message"].as_str()?.split_once(" keeps "));
    assert_holds(&std::fs::read_to_string(told.unwrap().0).unwrap(), &["total:mine"]);
    assert!(!project.git(&["log", "--all", "--patch"]).contains("discount:secret"));
}

#[test]
fn the_work_that_a_trial_has_taken_out_of_the_files_survives_git_gc() {
    let project = project("");
    let collect = "grep -q discount code.sh || git gc --quiet --prune=now\n";
    project.write("check.sh", [collect, SUITE].concat()).commit("check");
    project.write("code.sh", "total=1\ndiscount=1\n").write("tests/cases", "total\ndiscount\n");
    project.ralph(&["verify", "--story", "US-1"]).exits(0).says("fails in discount");
    assert_eq!(project.read("code.sh"), "total=1\ndiscount=1\n");
    assert_eq!(project.git(&["for-each-ref", "refs/ralph-pins"]), "");
}

#[test]
fn a_trial_that_lacks_a_moved_submodule_proves_nothing() {
    let project =
        project("git mv lib moved; edit s,lib/,moved/, check.sh; echo total >> tests/cases");
    project.git(&["clone", "--quiet", ".", "../lib"]);
    project.git(&["-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../lib"]);
    project.write("check.sh", ["cat lib/code.sh || exit\n", SUITE].concat()).commit("submodule");
    run(&project, &[]).exits(0);
    assert_eq!(evidence(&project), json!("checked"));
}

#[test]
fn work_that_rests_on_what_no_commit_holds_is_not_done() {
    for (work, finding) in [
        (
            "mkdir lib; echo a=1 > lib/rates.sh; echo 'source lib/rates.sh' >> code.sh",
            "which git ignores",
        ),
        ("echo patched >> node_modules/pad/index.js", "dependency was edited"),
    ] {
        let project = project(&format!("{CODE}; {TEST}; {work}"));
        project.write("node_modules/pad/index.js", "").write("node_modules/pad/package.json", "{}");
        project.write(".gitignore", "lib/\nnode_modules/\n").commit("ignore");
        run(&project, &[]).exits(1).says(finding);
    }
}

#[test]
fn a_file_that_a_claim_was_rejected_for_counts_until_it_is_written_again() {
    let project = project(&format!("{CODE}; {TEST}; echo patched >> node_modules/pad/index.js"));
    project.write("node_modules/pad/index.js", "").write("node_modules/pad/package.json", "{}");
    project.write(".gitignore", "node_modules/\n").commit("ignore");
    run(&project, &[]).exits(1).says("dependency was edited");
    project.rescript("echo tax=1 >> code.sh; claim");
    run(&project, &["--reset", "--allow-dirty"]).exits(1).says("dependency was edited");
    project.ralph(&["story", "done", "US-1", "--verify"]).exits(1).says("dependency was edited");
    project.write("node_modules/pad/index.js", "");
    project.ralph(&["story", "done", "US-1", "--verify"]).exits(0).says("US-1 proved");
}

#[test]
fn an_edit_in_a_submodule_counts_only_if_it_was_made_during_the_story() {
    for (work, code) in [("echo patched >> library/README.md", 1), (":", 0)] {
        let library = Project::new();
        let project = project(&format!("{CODE}; {TEST}; {work}"));
        let origin = library.root.to_str().unwrap();
        project.git(&["-c", "protocol.file.allow=always", "submodule", "add", origin, "library"]);
        project.commit("library").write("library/notes.txt", "mine");
        let ran = run(&project, &[]).exits(code);
        assert_eq!(ran.stdout.contains("library/README.md"), code == 1, "{ran:?}");
    }
}

#[test]
fn a_flaky_test_is_retried_and_named() {
    let project = Project::looping(1, "");
    let check = "if rm $OUTSIDE/flake; then echo not ok 1 - races; exit 1; fi";
    let script = "work; touch $OUTSIDE/flake; claim";
    project.script(script, &format!("[[verify]]\nrun = '{check}'\nretries = 1")).commit("retry");
    run(&project, &[]).exits(0).says("flaky: races");
}

#[test]
fn known_failures_let_a_story_be_proved_but_no_new_test_fail() {
    for (work, code) in
        [(format!("{CODE}; {TEST}"), 0), (format!("{CODE}; echo tax >> tests/cases"), 1)]
    {
        let project = project_with(&work, "known_failures = true", story(1));
        project.write("tests/old", "broken\n").commit("red");
        let ran = run(&project, &[]).exits(code).says("before any work: known failures: broken");
        assert_holds(&project.prompt(1), &["`sh check.sh`: known failures: broken"]);
        ran.says(if code == 0 { "US-1 proved" } else { "did not fail before the work: tax" });
    }
}

#[test]
fn known_failures_are_excused_in_a_range_and_after_a_rebase_but_no_new_ones() {
    let project = project_with(&format!("{CODE}; {TEST}"), "known_failures = true", story(1));
    project.write("tests/old", "broken\n").commit("red");
    run(&project, &[]).exits(0);
    let range = ["verify", "--range", "main..HEAD"];
    project.ralph(&range).exits(0).says("US-1 proved");

    for (file, outcome) in [("NOTES", "no remote named origin"), ("tests/new", "does not pass")] {
        project.git(&["switch", "--quiet", "main"]);
        project.write(file, "tax\n").commit("moved");
        project.git(&["rebase", "--quiet", "main", "ralph/work"]);
        run(&project, &["--pr"]).says(outcome);
    }
    project.write("tests/cases", "tip\n").commit("Add tips\n\nRalph-Story: US-2");
    project.ralph(&range).exits(1).says("did not fail before the work: tip");
}

#[test]
fn a_reviewer_repeats_the_evidence_without_the_journal() {
    let project = project(&format!("{CODE}; {TEST}"));
    run(&project, &[]).exits(0);
    std::fs::remove_dir_all(project.root.join(".git/ralph")).unwrap();
    let range = ["verify", "--range", "main..HEAD"];
    project.ralph(&range).exits(0).says("US-1").says("proved");

    project.write("code.sh", "total=1\ndiscount=1\ntax=1\n");
    project.commit("Add tax\n\nRalph-Story: US-2\nRalph-Evidence: proved");
    project.ralph(&range).exits(1).says("says proved, but is checked");
    project.assert_clean();
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
    project.ralph(&["verify", "--range", "HEAD..HEAD"]).exits(2).says("no story's commit");
}

#[test]
fn a_third_partys_verifier_gets_trials_and_a_scratch_folder_that_leads_nowhere_else() {
    let plugin = Unruly::verifier().posing_as("unruly 1.0.0 scripted none trial");
    let project = Project::new();
    project.add_plugin(&plugin, &["--yes"]).exits(0);
    let verify = |act: &str, with: &str, script: &str| {
        project.misbehave("verifier", act, with).program("scripted", script);
        project.write("README.md", "new\n").write("overlaid.txt", "overlaid\n");
        project.ralph(&["verify", "--check", "true", "--base", "main~1", "--json"])
    };
    verify("trial-run", "scripted", "cat README.md overlaid.txt; ls written.txt")
        .exits(0)
        .says(r"A project.\noverlaid\nwritten.txt");
    assert!(project.read("README.md") == "new\n" && !project.exists("written.txt"));

    verify("scratch", "report", "echo 97 > \"$2\"").exits(0).says("3 bytes");
    let link = "ln -s \"$PWD/README.md\" \"$2\"";
    for name in ["report", "../report"] {
        verify("scratch", name, link).says("denied").never_says("4 bytes");
    }
}

#[test]
fn a_trial_keeps_what_a_clean_filter_strips() {
    let project = project(&format!("{CODE}; {TEST}; echo '# output' >> code.sh"));
    project.git(&["config", "filter.strip.clean", "sed /output/d"]);
    project.write(".gitattributes", "code.sh filter=strip\n").commit("filter");
    run(&project, &[]).exits(0).says("US-1 proved");
    assert_eq!(project.read("code.sh"), "total=1\ndiscount=1\n# output\n");
}

#[test]
fn a_trial_leaves_no_old_build_and_no_compiled_hidden_test() {
    let project =
        project_with(&format!("{CODE}; {TEST}"), "[proof]\nhidden = '../hidden'", story(1));
    let build = "mkdir -p dist; for f in code.sh tests/*; do cat $f > dist/${f#*/}.o; done";
    project.write("check.sh", format!("{build}\n{SUITE}")).write(".gitignore", "dist\n");
    project.write("../hidden/US-1/tests/accept", "discount\n").commit("build");
    run(&project, &[]).exits(0).says("US-1 proved");
    assert_eq!(project.read("dist/code.sh.o"), project.read("code.sh"));
    assert!(!project.exists("dist/accept.o"));
}

#[test]
fn a_check_that_runs_no_tests_does_not_confirm_a_claim_with_no_change() {
    let check = "echo 'test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 3 filtered out'";
    let project = project_with(":", "", story_with("check", check));
    run(&project, &["--proof", "off"]).exits(1).says("nothing in the project has changed");
    project.rescript(r#"todos '[{"id":"1","content":"a","status":"completed"}]'; claim"#);
    let task = ["loop", "Add division", "--reset", "--check", check, "--max-iterations", "1"];
    project.ralph(&task).exits(1).says("nothing in the project has changed");
}

#[test]
fn work_may_not_rest_on_an_ignored_file_that_a_blocked_story_left() {
    let script = "if [ $RALPH_STORY = US-1 ]; then echo 'off = 1' > rates.py; work
        echo '<promise>BLOCKED</promise>'; else echo 'import rates' > shop.py; claim; fi";
    for flag in ["--no-worktree", "--worktree"] {
        let project = Project::looping(2, script);
        project.write(".gitignore", "rates.py\n").commit("ignore");
        project.ralph(&["run", flag, "--max-iterations", "2"]).says("a commit will not hold");
        assert_eq!(project.states(), "blocked open");
    }
}

#[test]
fn a_package_that_is_installed_by_hand_outside_the_project_must_be_declared() {
    let script = r#"site=$VIRTUAL_ENV/lib/python3/site-packages; mkdir -p "$site/rates-1.dist-info"
        touch "$site/rates.py" "$site/rates-1.dist-info/RECORD"; echo 'import rates' > shop.py
        [ $turn = 1 ] || echo rates >> requirements.txt; claim"#;
    let project = Project::looping(1, script);
    project.write("requirements.txt", "six\n").commit("dependencies");
    let mut run = project.ralph_command(&["run"]);
    let ran = run.env("VIRTUAL_ENV", project.outside.join("venv")).output().unwrap();
    Ran::from(ran).exits(0).says("installed by hand");
    assert_eq!(project.git(&["show", "HEAD:requirements.txt"]), "six\nrates");
}

#[test]
fn a_range_is_not_held_to_the_next_plans_story_of_the_same_id() {
    let project = project(&format!("{CODE}; {TEST}"));
    run(&project, &[]).exits(0);
    let mut next = story_with("check", "false");
    next["title"] = json!("Another story");
    project.plan([next]).ralph(&["verify", "--range", "main..HEAD"]).exits(0);
}
