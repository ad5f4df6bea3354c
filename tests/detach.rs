//! Starting a run from inside an agent's shell.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::loops::{COMMANDS, assert_holds};
use crate::support::{Project, Ran, wait_until};

#[test]
fn a_detached_run_outlives_the_process_group_that_started_it() {
    for command in COMMANDS {
        let project = Project::looping(1, "await go; work; claim");
        let mut starter = project.ralph_command(&[command, &["--detach"]].concat());
        let starter = starter.process_group(0).stderr(Stdio::piped()).spawn().unwrap();
        let group = Pid::from_child(&starter);
        Ran::from(starter.wait_with_output().unwrap()).exits(0).says("has begun");
        let _ = kill_process_group(group, Signal::KILL);
        assert_eq!(project.status()["run"]["state"], "running");
        project.ralph(&["run", "--detach"]).exits(2).says("ralph cancel").never_says("has begun");
        project.release("go");
        wait_until("it is complete", || project.status()["run"]["outcome"] == "complete");
        wait_until("its log has the end", || {
            project.read(".git/ralph/detached.log").contains("Complete")
        });
    }
}

#[test]
fn a_detached_loop_takes_its_task_from_standard_input() {
    let project = Project::looping(1, "work; claim");
    let start = format!("echo 'Paint it blue' | '{}' loop --detach", env!("CARGO_BIN_EXE_ralph"));
    assert!(project.command("sh").args(["-c", &start]).output().unwrap().status.success());
    wait_until("it is complete", || project.status()["run"]["outcome"] == "complete");
    assert_holds(&project.prompt(1), &["Paint it blue"]);
}

#[test]
fn a_shell_that_turns_the_hooks_off_gets_a_warning() {
    let project = Project::looping(1, "work; claim");
    let mut run = project.ralph_command(&["run"]);
    run.envs([("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", "core.hooksPath")]);
    Ran::from(run.env("GIT_CONFIG_VALUE_0", "").output().unwrap())
        .exits(0)
        .says("hooks will not run");
}
