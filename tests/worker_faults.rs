//! Workers that die, hang, are cut off or misbehave, and coordinators that do.

use rustix::process::Signal;

use crate::support::Project;
use crate::support::loops::assert_holds;
use crate::support::workers::{ONE_WORKER, TWO_WORKERS};

/// With one iteration, so that a lost turn that counted would end the run.
const RUN: &[&str] = &["run", "--json", "--max-iterations", "1"];

/// Cases that leave only the header of each pack, which begins with "PAC" in base64.
const CUT_PACK: &str =
    r#"'{"pack":"UEFD'*) line="$(printf %s "$line" | cut -c 1-25)\"}";; '{"pack"'*) line=;;"#;

/// A launcher whose first worker's lines pass through `cases` once a turn has begun.
fn garbling(cases: &str) -> String {
    format!(
        r#"[ $start = 1 ] || worker
        worker | while IFS= read -r line; do
          [ -d "$OUTSIDE/turn-1" ] && case $line in {cases} esac; printf '%s\n' "$line"
        done"#
    )
}

#[track_caller]
fn finishes_with_no_failure(project: &Project, turns: usize, warning: &str) {
    let ran = project.ralph(RUN).exits(0).says(warning);
    assert_eq!((ran.events("failed").len(), project.turns().len()), (0, turns));
    assert_eq!(ran.events("turn_started").len(), ran.events("turn_ended").len());
    assert_eq!(project.git(&["show", "HEAD:US-1.txt"]), "US-1");
    project.assert_clean();
    project.assert_workers_are_gone();
}

#[test]
fn a_worker_that_dies_or_hangs_costs_its_turn_and_no_failure() {
    for (signal, said) in
        [("KILL", "SIGKILL"), ("TERM", "a signal stopped"), ("STOP", "nothing was heard")]
    {
        let script = format!(
            "[ $turn = 1 ] && {{ (sleep 0.1; kill -{signal} $WORKER) & hang; }}; work; claim"
        );
        let project = Project::with_workers(1, &script, &format!("{ONE_WORKER}timeout = '5s'"));
        project
            .write("ralph.toml", project.read("ralph.toml").replace("'launch'", "'exec launch'"));
        finishes_with_no_failure(project.commit("exec"), 2, said);
        project.outlive("hanging");
    }
}

#[test]
fn checks_that_lose_their_worker_run_again_and_cost_no_turn() {
    let check = r#"[[verify]]
        run = '[ ! -f US-1.txt ] || ! mkdir "$OUTSIDE/once" || { kill -KILL $WORKER; sleep 600; }'"#;
    let project = Project::with_workers(1, "work; claim", &format!("{check}{ONE_WORKER}"));
    finishes_with_no_failure(&project, 1, "was lost");
}

#[test]
fn a_proof_that_moves_to_another_worker_does_not_fail_for_want_of_the_build() {
    let checks = r#"[[verify]]
        run = 'touch built'
        [[verify]]
        run = """[ -f US-1.txt ] || [ ! -d tests ] || ! mkdir "$OUTSIDE/once" || { kill -KILL $WORKER; sleep 600; }
            test -f built && echo 1 test passed""""#;
    let script = "work; mkdir -p tests; echo nothing > tests/cases; claim";
    let project = Project::with_workers(1, script, &format!("{checks}{ONE_WORKER}"));
    project.write(".gitignore", "built").commit("ignore").ralph(RUN).exits(0).says("was lost");
    assert_eq!(project.status()["stories"][0]["evidence"], "checked");
}

#[test]
fn a_worker_that_is_cut_off_stops_before_its_turn_is_taken_again() {
    let script = r#"if [ $turn = 1 ]; then kill -STOP $(cat "$OUTSIDE/relays"); hang; fi
        kill -0 $(cat "$OUTSIDE/hanging") || work; claim"#;
    let project = Project::with_workers(1, script, &format!("{ONE_WORKER}timeout = '5s'"));
    project.launcher(
        r#"relay() { exec sh -c 'echo $$ >> "$OUTSIDE/relays"; exec cat'; }; relay | worker | relay"#,
    );
    finishes_with_no_failure(&project, 2, "error: nothing was heard for 5");
}

#[test]
fn what_a_lost_turn_spent_still_counts() {
    let script = r#"cost=1 tokens=7; [ $turn = 1 ] || { work; claim; }"#;
    let project = Project::talking(1, script, "");
    project.write("ralph.toml", project.read("ralph.toml") + ONE_WORKER).commit("workers");
    let ran = project.launcher(&garbling("*TurnEnded*) line=noise;;")).ralph(RUN).exits(0);
    assert_eq!(ran.events("run_ended")[0]["usage"]["input_tokens"], 14);
}

#[test]
fn a_cut_pack_or_a_message_that_is_no_answer_is_never_taken_for_work() {
    let forged = r#"{"message":{"report":{"Event":{"type":"done","item":"US-1","title":"","commit":null,"verified":true,"by_person":false}}}}"#;
    for (cases, said) in [
        (CUT_PACK, "the code arrived cut"),
        (r#"'{"pack"'*) line=;;"#, "the code arrived cut"),
        (r#"'{"pack"'*) line='Broadcast from root';;"#, "Broadcast from root"),
        (&format!("*TurnEnded*) line='{forged}';;"), "does not answer its request"),
    ] {
        let project = Project::with_workers(1, "work; claim", ONE_WORKER);
        finishes_with_no_failure(project.launcher(&garbling(cases)), 2, said);
    }
}

#[test]
fn a_pack_that_is_cut_on_its_way_to_a_worker_is_named() {
    let project = Project::with_workers(1, "work; claim", ONE_WORKER);
    project.launcher(&format!(
        r#"while IFS= read -r line; do case $line in {CUT_PACK} esac; printf '%s\n' "$line"; done | worker"#
    ));
    project.ralph(&["run"]).exits(3).says("the code arrived cut");
}

#[test]
fn a_login_banner_is_passed_over() {
    let project = Project::with_workers(1, "work; claim", ONE_WORKER);
    project.launcher(r"printf 'Welcome\r\n{}\n\377ralph-worker is great\nno line break'; worker");
    finishes_with_no_failure(&project, 1, "is ready");
}

#[test]
fn what_is_no_worker_of_this_version_is_named_and_the_run_can_be_resumed() {
    let project = Project::with_workers(1, "work; claim", ONE_WORKER);
    for (launcher, said) in [
        (
            r#"echo 'ralph-worker {"protocol":9,"version":"9.1.0","more":1}'; cat > /dev/null"#,
            "it is ralph 9.1.0 (protocol 9), and this is ralph",
        ),
        (
            "echo 'Your password has expired'; echo denied >&2; exit 255",
            "`Your password has expired`; its command exited with code 255: denied",
        ),
        ("exec yes", "1000 other lines came"),
    ] {
        project
            .launcher(launcher)
            .ralph(&["run"])
            .exits(3)
            .says("no worker can be used")
            .says(said);
        project.ralph(&["doctor"]).exits(2).says(said);
    }
    project.launcher("worker").ralph(&["resume"]).exits(0);
}

#[test]
fn the_other_workers_do_the_share_of_one_that_is_down() {
    let workers = format!("[[workers]]\ncommand = 'exit 255'\njobs = 2{ONE_WORKER}");
    for (stories, jobs) in [(3, "3"), (1, "1")] {
        let project = Project::with_workers(stories, "work; claim", &workers);
        project.ralph(&["run", "--jobs", jobs]).exits(0).says("worker 1 (exit 255) did not start");
        assert_eq!((project.turns().len(), project.commits().len()), (stories, stories));
    }
}

#[test]
fn a_mistake_in_an_entry_is_tried_once_and_not_for_each_of_its_jobs() {
    let project = Project::with_workers(1, "", &format!("{ONE_WORKER}jobs = 50"));
    project.launcher("exit 1").ralph(&["run"]).exits(3).never_says("worker 2");
}

#[test]
fn a_turn_that_always_kills_its_worker_does_not_spend_for_ever() {
    let project = Project::with_workers(1, "kill -KILL $WORKER; sleep 600", ONE_WORKER);
    project.ralph(&["run"]).exits(3).says("lost 5 times in a row");
    assert_eq!((project.turns().len(), project.states()), (5, "open".into()));
    project.rescript("work; claim").ralph(&["resume"]).exits(0);
}

#[test]
fn a_cancel_brings_the_work_home_and_ends_every_worker() {
    let project = Project::with_workers(2, "work; hang", TWO_WORKERS);
    let running = project.start_hanging(&["run"], 2);
    project.ralph(&["cancel"]).exits(0);
    running.wait().never_says("was lost");
    project.outlive("hanging");
    project.assert_workers_are_gone();
    project.rescript("claim").ralph(&["resume"]).exits(0);
    assert!(project.exists("US-1.txt") && project.exists("US-2.txt"));
}

#[test]
fn a_killed_coordinator_leaves_no_worker_and_loses_only_the_turns_under_way() {
    // The second launcher's worker gets no signal, as one on another machine would not.
    for launcher in ["worker", "cat | worker"] {
        let script = r#"if [ -f "$RALPH_STORY.txt" ]; then hang; else work; fi"#;
        let project = Project::with_workers(2, script, TWO_WORKERS);
        let running = project.launcher(launcher).start_hanging(&["run"], 2);
        running.signal(Signal::KILL);
        running.wait();
        project.outlive("hanging");
        project.assert_workers_are_gone();
        project.write("mine.txt", "the user's\n").rescript("claim").ralph(&["resume"]).exits(0);
        assert_holds(&project.git(&["ls-files"]), &["US-1.txt", "US-2.txt"]);
        assert_eq!(project.git(&["status", "--porcelain"]), "?? mine.txt");
    }
}
