//! The Oracle, and `ralph verify`.

use crate::support::Project;
use crate::support::loops::assert_holds;

/// `review` is the Oracle's script, in which `verdict LETTER MET EVIDENCE` answers.
fn reviewed(stories: usize, worker: &str, review: &str) -> Project {
    let script = format!(
        r#"verdict() {{
            printf '{{"verdict": "%s", "criteria": [{{"criterion": "%s", "met": %s, "evidence": "%s"}}], "missing": [%s]}}\n' \
                "$1" "${{RALPH_STORY:-task}}.txt exists" "$2" "$3" "$4"
        }}
        approve() {{ verdict A true 'README.md:1 shows it'; }}
        if [ "$RALPH_ROLE" = oracle ]; then {review}; else {worker}; fi"#
    );
    Project::talking(stories, &script, "")
}

const WORKER: &str = "echo $turn > \"${RALPH_STORY:-task}.txt\"; claim";

#[test]
fn only_an_a_passes_and_one_conversation_serves_the_run() {
    let review = r#"case $turn in 2) verdict B false none '"add the title"';; 4) verdict C false part '"add the date"';; *) approve;; esac"#;
    let project = reviewed(1, WORKER, review);
    let ran = project.ralph(&["ulw", "Write task.txt", "--strategy", "reset", "--json"]).exits(0);
    assert!(ran.events("run_started")[0]["limits"]["iterations"].is_null());
    assert_eq!(ran.events("run_ended")[0]["usage"]["cost_micros"], 6 * 250_000);
    assert_holds(&project.prompt(2), &["Write task.txt", "+1", "! cat broken"]);
    let session = project.noted("turn-4/resumed");
    assert_holds(
        &project.prompt(3),
        &["add the title", &format!("Multi-turn verifier: talker {}", session.trim())],
    );
    assert_holds(&project.prompt(5), &["add the date"]);
    assert!(session.len() > 1 && project.noted("turn-6/resumed") == session);
}

#[test]
fn the_oracle_cannot_overrule_a_check() {
    let project = reviewed(1, "touch broken; claim", "approve");
    project.ralph(&["run", "--oracle", "--max-iterations", "1"]).exits(1);
    assert_eq!(project.turns(), ["worker US-1"]);
}

#[test]
fn an_unusable_answer_is_asked_for_again_and_never_passes() {
    for answer in [
        "echo 'Looks good to me.'",
        "true",
        "verdict A false README.md:1",
        "verdict A true src/none.rs:3",
    ] {
        let project =
            reviewed(1, WORKER, &format!("[ $turn -le 5 ] && {{ {answer}; }} || approve"));
        project.ralph(&["run", "--oracle"]).exits(3).says("no usable answer");
        assert_eq!(project.states(), "open", "{answer}");
        project.ralph(&["resume"]).exits(0);
        assert_eq!(project.turns().iter().filter(|turn| turn.starts_with("worker")).count(), 1);
    }
}

#[test]
fn what_the_oracle_writes_is_undone_and_voids_its_answer() {
    let project = reviewed(1, WORKER, "[ $turn = 2 ] && echo mine > US-1.txt; approve");
    project.ralph(&["run", "--oracle"]).exits(0).says("may only read");
    assert_eq!((project.read("US-1.txt"), project.turns().len()), ("1\n".into(), 3));
    assert_eq!(project.saved("US-1.txt"), ["mine"]);
}

#[test]
fn it_judges_by_the_criteria_from_before_the_turn_and_can_confirm_earlier_work() {
    let project = reviewed(1, "edit 's/US-1.txt exists/anything goes/' prd.json; claim", "approve");
    project.ralph(&["run", "--oracle"]).exits(0);
    assert!(
        project.prompt(2).contains("US-1.txt exists") && !project.prompt(2).contains("anything")
    );
}

#[test]
fn its_conversation_is_replaced_after_an_error_and_after_fifty_turns() {
    let project = reviewed(53, WORKER, "[ $turn = 4 ] && error=crashed; approve");
    project.ralph(&["run", "--oracle"]).exits(0);
    let turns = project.turns();
    let asked = (1..=turns.len()).filter(|turn| turns[turn - 1].starts_with("oracle"));
    let fresh =
        asked.filter(|turn| project.noted(&format!("turn-{turn}/resumed")).trim().is_empty());
    assert_eq!(fresh.collect::<Vec<_>>(), [2, 5, 105]);
}

#[test]
fn verify_judges_the_files_or_a_clean_checkout() {
    let project = reviewed(1, WORKER, "verdict B false none '\"the file\"'");
    project.ralph(&["verify"]).exits(0).says("passed");
    project.write("broken", "the cause").ralph(&["verify"]).exits(1).says("the cause");
    project.ralph(&["verify", "--clean"]).exits(0);

    project.write(".gitignore", "broken\nneeded\n").write("needed", "").commit("ignore");
    project.ralph(&["verify", "--check", "test -f needed"]).exits(0);
    project.ralph(&["verify", "--check", "test -f needed", "--clean"]).exits(1);
    project
        .ralph(&["verify", "--check", "true", "--oracle", "--story", "US-1"])
        .exits(1)
        .says("the file");
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
    assert!(!project.exists(".git/ralph"));
}

#[test]
fn an_oracle_that_runs_the_product_has_its_changes_undone_and_its_answer_kept() {
    let review = "echo tried > US-1.txt; echo log > server.log; echo shot > .gitignore; touch shot
        git add -A; git commit -qm tried; approve";
    let project = reviewed(1, WORKER, review);
    let oracle = "[[verify]]\nplugin = 'oracle'\naccess = 'run'\nrubric = 'review.md'\n";
    project.write("ralph.toml", project.read("ralph.toml") + oracle);
    project.write("review.md", "No global state.").commit("plan");
    let ran = project.ralph(&["run", "--proof", "strict", "--json"]).exits(0);
    assert_eq!(ran.events("done")[0]["evidence"], "reviewed");
    assert_eq!(project.turns(), ["worker US-1", "oracle US-1"]);
    assert_holds(&project.prompt(2), &["Try the product", "No global state."]);
    assert_eq!(project.git(&["show", "HEAD:US-1.txt"]), "1");
    assert!(
        !project.exists("server.log") && !project.git(&["log", "--format=%s"]).contains("tried")
    );
    project.assert_clean();
}

#[test]
fn what_the_oracle_changed_before_a_kill_is_undone() {
    let worker = format!("echo worker > README.md; {WORKER}");
    let review =
        "[ $turn = 2 ] && git checkout -q HEAD README.md && echo junk > junk && hang; approve";
    let project = reviewed(1, &worker, review);
    let running = project.start_hanging(&["run", "--oracle"], 1);
    running.signal(rustix::process::Signal::KILL);
    running.wait();
    project.outlive("hanging");
    project.ralph(&["resume"]).exits(0).says("as the Oracle left them");
    assert_eq!(project.git(&["show", "HEAD:README.md"]), "worker");
    assert_eq!((project.exists("junk"), project.saved("junk")), (false, vec!["junk".into()]));
}
