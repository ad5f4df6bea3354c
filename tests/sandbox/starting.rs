//! Starting the sandbox, refusing to do without it, and stopping what is in it.

use rustix::process::Signal;

use crate::support::loops::assert_holds;
use crate::support::workers::ONE_WORKER;
use crate::support::{Project, wait_until};

const CANNOT_START: &str = "the sandbox cannot start";

#[test]
fn a_sandbox_that_cannot_start_stops_the_run_before_any_turn() {
    let project = Project::looping(1, "work; claim");
    let fix = |on_linux| if cfg!(target_os = "linux") { on_linux } else { "a container" };
    for command in [&["run"][..], &["loop", "Anything"], &["verify"], &["init", "--yes"]] {
        let ran = project.ralph(&[command, &["--sandbox"]].concat()).exits(2);
        ran.says(CANNOT_START).says(fix("install the package bubblewrap"));
    }
    project.ralph(&["doctor"]).exits(0).says("off; the sandbox cannot start");

    project.program("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1");
    project.write("ralph.toml", project.read("ralph.toml") + "[sandbox]\nenabled = true\n");
    project.commit("plan");
    for command in ["run", "doctor"] {
        project.ralph(&[command]).exits(2).says(fix("No permissions")).says(fix("namespaces"));
    }
    assert_eq!(
        (project.turns().len(), project.git(&["branch", "--show-current"])),
        (0, "main".into())
    );
    project.ralph(&["run", "--no-sandbox"]).exits(0);
}

#[test]
fn a_setting_that_would_do_nothing_is_refused_with_its_line() {
    let project = Project::looping(1, "work; claim");
    for (line, said) in [
        ("network = 'closed'", "must be \"open\" or a list of hosts"),
        ("network = ['https://example.com/']", "must be \"open\" or a list of hosts"),
        ("network = ['localhost']", "without a port"),
        ("hidden = ['*.pem']", "no pattern"),
        ("env = ['KEY=value']", "names no variable"),
    ] {
        project.script("work; claim", &format!("[sandbox]\nenabled = true\n{line}\n"));
        project.ralph(&["run"]).exits(2).says(said).says("ralph.toml:11");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn init_turns_it_on_for_a_new_project_whose_adapter_declares_its_needs() {
    let declared = ["--agent", "cc-compatible", "--binary", "true"];
    let custom = ["--agent", "custom", "--command", "true $PROMPT_FILE"];
    for (has_bubblewrap, agent, flags, doctor) in [
        (true, declared, &[][..], "on, and it starts"),
        (true, declared, &["--no-sandbox"], "off, though it would start"),
        (true, custom, &[], "off, though it would start"),
        (true, custom, &["--sandbox"], "on, and it starts"),
        (false, declared, &[], CANNOT_START),
    ] {
        let project = Project::new();
        assert!(!has_bubblewrap || project.allow("bwrap"));
        project.ralph(&[&["init", "--yes"][..], &agent, flags].concat()).exits(0);
        // A second time changes nothing.
        project.ralph(&["init", "--yes"]).exits(0);
        project.ralph(&["doctor"]).exits(0).says(doctor);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_cancelled_agent_gets_its_grace_and_the_run_resumes_inside() {
    let script = r#"if [ -e "$NOTES/began" ]; then try escaped 'touch "$OUTSIDE/home/new"'; work; claim; exit; fi
        trap 'sleep 0.2; try tidied true; exit' TERM
        touch "$NOTES/began"; while :; do sleep 0.05; done"#;
    let project = Project::sandboxed(script, "", "");
    let config = project.read("ralph.toml").replace("enabled = true", "");
    project.write("ralph.toml", config.replace("'scripted", "'exec scripted")).commit("plan");
    let running = project.start(&["run", "--sandbox"]);
    wait_until("the agent has begun", || project.exists("../notes/began"));
    project.ralph(&["cancel"]).exits(0);
    running.wait().exits(130);
    project.ralph(&["resume"]).exits(0);
    assert_eq!(project.worked(), "tidied");
}

#[test]
#[ignore = "needs bubblewrap"]
fn nothing_inside_outlives_a_ralph_that_is_killed() {
    let script = r#"setsid sh -c 'exec 9> "$0/lock"; flock 9; touch "$0/began"; sleep 600' "$NOTES" & sleep 600"#;
    let project = Project::sandboxed(script, "", "");
    assert!(project.allow("flock"));
    let running = project.start(&["run"]);
    wait_until("the agent has begun", || project.exists("../notes/began"));
    let lock = std::fs::File::open(project.outside.join("notes/lock")).unwrap();
    assert!(lock.try_lock().is_err());
    running.signal(Signal::KILL);
    wait_until("the agent's daemon is gone", || lock.try_lock().is_ok());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_worker_confines_its_agent_or_is_refused() {
    let script = r#"try ran true; try escaped 'touch "$OUTSIDE/home/new"'
        try peeked 'cat "$OUTSIDE/acceptance/US-9/secret"'; work; claim"#;
    let table = format!(
        "writable = ['~/../notes']\nreadable = ['~/..']\n[proof]\nhidden = '../acceptance'{ONE_WORKER}"
    );
    let project = Project::sandboxed(script, "", &table);
    project.write("../acceptance/US-9/secret", "");
    project.launcher(r#"rm "$OUTSIDE/other/bwrap"; PATH=$OUTSIDE/other worker"#);
    assert!(project.command("cp").args(["-RP", "../bin", "../other"]).status().unwrap().success());
    let refused = project.ralph(&["run"]).says(CANNOT_START);
    assert!(refused.code != Some(0) && project.worked().is_empty());

    project.launcher("worker").ralph(&["resume"]).exits(0).says("is ready");
    assert_eq!(project.worked(), "ran");
}

#[test]
fn what_an_adapter_asks_of_the_sandbox_is_among_its_permissions() {
    let ran = Project::new().ralph(&["plugin", "info", "codex"]).exits(0);
    let asked =
        ["renew these logins in your home: .codex/auth.json", "OPENAI_API_KEY", "api.openai.com"];
    assert_holds(&ran.stdout, &asked);
}
