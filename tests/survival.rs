//! Signals, hangs, providers' errors and budgets, for `run` and `loop` alike.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use crate::support::loops::{CHECK, COMMANDS, assert_holds, story};
use crate::support::{Project, Ran, wait_until};

/// A server in a session of its own that keeps standard output open.
#[cfg(target_os = "linux")]
const SERVER: &str = r#"setsid sh -c 'echo $$ >> "$OUTSIDE/servers"; exec sleep 600' &
    until [ -s "$OUTSIDE/servers" ]; do sleep 0.01; done"#;

#[test]
#[cfg(target_os = "linux")]
fn however_a_run_is_stopped_nothing_is_left_and_it_goes_on() {
    let signals = [
        (Signal::INT, Some(130)),
        (Signal::TERM, Some(143)),
        (Signal::HUP, Some(143)),
        (Signal::KILL, None),
    ];
    for command in COMMANDS {
        for (signal, code) in signals {
            let project = Project::looping(
                1,
                &format!("[ $turn = 1 ] && {{ work; {SERVER}; hang; }}; claim"),
            );
            let mut bystander = project.command("sleep").arg("600").spawn().unwrap();
            let running = project.start_hanging(command, 1);
            running.signal(signal);
            assert_eq!(running.wait().code, code);
            project.outlive("hanging");
            project.outlive("servers");
            assert!(bystander.try_wait().unwrap().is_none());
            let _ = (bystander.kill(), bystander.wait());
            project.ralph(&["resume"]).exits(0).says("resumed").says("1 iteration ");
        }
    }
}

/// Interrupts an agent that needs 2 s of its 3 s to clean up and never exits. True if it cleaned up.
fn agent_cleans_up(interrupts: usize) -> bool {
    let script = r#"trap 'touch "$OUTSIDE/asked"; sleep 2; touch "$OUTSIDE/clean"' TERM
        echo $$ >> "$OUTSIDE/hanging"; while :; do sleep 0.05; done"#;
    let project = Project::looping(1, script);
    // A wrapping shell would die at once, which shortens the 3 s.
    let config = project.read("ralph.toml").replace("command = '", "command = 'exec ");
    project.write("ralph.toml", config).commit("exec");
    let running = project.start_hanging(&["run"], 1);
    for _ in 0..interrupts {
        running.signal(Signal::INT);
        wait_until("the agent is asked to stop", || project.outside.join("asked").exists());
    }
    running.wait().exits(130).says("left       US-1");
    project.outlive("hanging");
    project.outside.join("clean").exists()
}

#[test]
fn a_second_interrupt_kills_an_agent_that_ignores_the_first() {
    // A busy machine can spoil one try. A ralph that treats both cases alike fails every try.
    assert!((0..5).any(|_| agent_cleans_up(1)), "one interrupt left no time to clean up");
    assert!((0..5).any(|_| !agent_cleans_up(2)), "the second interrupt did not kill the agent");
}

#[test]
fn the_debug_log_shows_each_process_on_standard_error_without_secrets() {
    let run = |setting: &str| {
        let project = Project::looping(1, "work; claim");
        let mut run = project.ralph_command(&["run", "--json"]);
        run.args(["--check", "test -n sk-very-secret-value"]);
        run.env("MY_API_KEY", "sk-very-secret-value").env("RALPH_LOG", setting);
        Ran::from(run.output().unwrap()).exits(0)
    };
    let ran = run("1");
    assert_holds(&ran.stderr, &["the project: git ", "scripted", "test -n [masked]"]);
    assert!(!ran.stderr.contains("very-secret"));
    let lines = || ran.stderr.lines().filter_map(|line| line.split_once("ralph::process: "));
    for (pid, _) in lines().filter_map(|(_, line)| line.split_once(" started in ")) {
        let is_its_end = |line: &str| line.starts_with(&format!("{pid} ")) && !line.contains(": ");
        assert!(lines().any(|(_, line)| is_its_end(line)), "{pid} never ended");
    }
    assert!(ran.stdout.lines().all(|line| line.starts_with('{')));
    run("0").never_says("ralph::process");
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_that_holds_the_output_open_does_not_hold_up_the_loop() {
    let project = Project::looping(1, &format!("work; {SERVER}; claim"));
    project.ralph(&["run"]).exits(0);
    project.outlive("servers");
}

#[test]
fn a_hung_turn_or_check_is_ended_and_the_work_is_kept() {
    for command in COMMANDS {
        for limit in ["turn_timeout", "idle_timeout"] {
            let project = Project::looping(1, "");
            project.script("work; hang", &format!("{limit} = '3s'\n{CHECK}"));
            project.ralph(&[command, &["--max-iterations", "1"]].concat()).exits(1).says(limit);
            project.script("claim", CHECK).ralph(&["resume"]).exits(0);
        }
    }
    let project = Project::looping(1, "");
    project.script(
        "touch slow; claim",
        "check_timeout = '1s'\n[[verify]]\nrun = '[ ! -f slow ] || sleep 600'",
    );
    project.ralph(&["run", "--max-iterations", "1"]).exits(1).says("timed out");
}

#[test]
fn a_rate_limit_is_waited_out_and_costs_no_iteration() {
    for command in COMMANDS {
        let project = Project::talking(
            1,
            "[ $turn = 1 ] && error='Rate limited' status=429; work; claim",
            "",
        );
        let ran = project.ralph(&[command, &["--max-iterations", "1", "--json"]].concat()).exits(0);
        let time = |event: &serde_json::Value, key: &str| {
            event[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
        };
        assert!(
            time(&ran.events("turn_started")[1], "time")
                >= time(&ran.events("waiting")[0], "until")
        );
        assert!(ran.events("failed").is_empty());
    }
}

#[test]
fn the_fallback_takes_over_until_the_first_agent_is_free_again() {
    let spare =
        "fallback = ['spare']\n[agents.spare]\nadapter = 'cc-compatible'\nbinary = 'talker'";
    let script = "case $turn in 1) error='Rate limited. Try again in 6 seconds' status=429;; 2) sleep 8;; esac; work; claim";
    let ran = Project::talking(2, script, spare).ralph(&["run", "--json"]).exits(0);
    let agents: Vec<_> =
        ran.events("turn_started").iter().map(|turn| turn["agent"].clone()).collect();
    assert_eq!(agents, ["talker", "spare", "talker"]);
}

#[test]
fn an_unusable_agent_stops_the_run_at_once() {
    for command in COMMANDS {
        for fault in [
            "error='Invalid API key' status=401",
            "error='Credit balance is too low' status=400",
            "error='model not found' status=404",
        ] {
            let project = Project::talking(1, fault, "");
            project.ralph(command).exits(4).says("hint:");
            assert_eq!(project.turns().len(), 1);
        }
    }
}

#[test]
fn writing_about_rate_limits_is_only_work() {
    let script = "work; echo 'Error: 429 Too Many Requests'; echo '401 Unauthorized'; claim";
    for project in [Project::talking(1, script, ""), Project::looping(1, script)] {
        assert!(project.ralph(&["run", "--json"]).exits(0).events("waiting").is_empty());
    }
}

#[test]
fn spending_and_attempts_carry_over_a_resume() {
    for command in COMMANDS {
        let project = Project::talking(1, "echo $turn > broken; claim", "");
        project.ralph(&[command, &["--max-cost", "0.5"]].concat()).exits(1).says("$0.50 used");
        project.ralph(&["resume"]).exits(1).says("higher --max-cost");
        project
            .ralph(&["resume", "--max-cost", "9", "--max-tokens", "300"])
            .exits(1)
            .says("300 tokens");
        let ran = project.ralph(&["resume", "--max-tokens", "9999", "--json"]).exits(3);
        assert_eq!(ran.events("run_ended")[0]["usage"]["cost_micros"], json!(5 * 250_000));
    }
}

#[test]
fn time_runs_out_in_the_middle_of_a_turn_and_a_silent_price_is_flagged() {
    for command in COMMANDS {
        let project = Project::looping(1, "hang");
        let flags = ["--max-time", "1s", "--max-cost", "5"];
        project
            .ralph(&[command, &flags].concat())
            .exits(1)
            .says("Limit reached")
            .says("reports no cost");
    }
}

#[test]
fn logs_are_private_and_neither_secrets_nor_escapes_get_through() {
    let script = r#"work; printf '\033]0;title\007\033[2J\377 key %s\n' "$MY_API_KEY"; claim"#;
    let project = Project::looping(1, script);
    let mut run = project.ralph_command(&["run", "--check", "echo $MY_API_KEY"]);
    let ran = Ran::from(run.env("MY_API_KEY", "sk-very-secret-value").output().unwrap());
    ran.exits(0).never_says("\u{1b}").never_says("very-secret");
    let raw = project.ralph(&["logs", "--turn", "1"]).exits(0).says(" key ").never_says("\u{1b}");
    raw.never_says("very-secret");
    assert_holds(&project.ralph(&["logs", "--turn", "1", "--prompt"]).stdout, &["US-1 - Story 1"]);
    let found = project.command("grep").args(["-r", "very-secret", ".git/ralph"]).output().unwrap();
    assert_eq!(found.status.code(), Some(1));
    let mode = project.root.join(".git/ralph").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
}

#[test]
fn a_turn_that_gave_no_cost_makes_the_total_a_floor() {
    let cut = r#"printf '{"type":"assistant","message":{"id":"a","content":[],"usage":{"input_tokens":7}}}\n' >&3; exit 1"#;
    let project = Project::talking(1, &format!("[ $turn = 1 ] && {{ {cut}; }}; work; claim"), "");
    let talker = project.noted("bin/talker").replacen('\n', "\nexec 3>&1\n", 1);
    project.program("talker", &talker);
    let ran = project.ralph(&["run", "--max-cost", "5"]).exits(0);
    ran.says("turn 1 ended before it gave its cost").says("107 tokens, at least $0.25");
}

#[test]
fn a_reader_that_stalls_holds_up_no_timeout_and_no_signal() {
    // Until far more has been shown than a pipe holds.
    let script = r#"until [ $(wc -c < .git/ralph/runs/1/activity.jsonl || echo 0) -gt 150000 ]; do
        seq 2000 | tr '\n' ' '; echo; sleep 0.1
    done; hang"#;
    let project = Project::new();
    project.plan([story(1)]).script(script, "idle_timeout = '3s'").commit("plan");
    let running = project.start_hanging(&["run", "--json"], 2);
    running.signal(Signal::TERM);
    project.outlive("hanging");
    assert_eq!(running.wait().code, Some(143));
    let turns = project.ralph(&["logs", "--json"]).events("turn_ended");
    assert_eq!(turns[0]["outcome"], "failed");
}
