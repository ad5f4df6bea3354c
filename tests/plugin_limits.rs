//! A plugin that misbehaves during a run is stopped or denied, and the run's state stays whole.

use std::net::TcpListener;
use std::os::unix::fs::symlink;

use crate::support::unruly::Unruly;
use crate::support::{Project, Ran};

/// What a plugin does, an amount within the limit, one beyond it, and the cause that is named.
const LIMITS: [[&str; 4]; 6] = [
    ["allocate", "64", "512", "ran out of memory"],
    ["recurse", "100", "100000000", "stack"],
    ["log", "10", "100000", "flooded its log"],
    ["print", "10", "100000", "flooded its log"],
    ["return", "1", "33", "too large"],
    ["sleep", "1", "600000", "ran out of time"],
];

fn run(project: &Project, kind: &str, act: &str, with: &str) -> Ran {
    project.misbehave(kind, act, with);
    let mut command = project.ralph_command(&["run"]);
    if act == "spin" || with == "600000" {
        command.env("RALPH_PLUGIN_TIMEOUT", "500ms");
    }
    command.output().unwrap().into()
}

#[track_caller]
fn assert_stopped(plugin: &Unruly, act: &str, with: &str, cause: &str) {
    let project = Project::with_unruly(plugin);
    let code = if plugin.kind == "adapter" { 4 } else { 3 };
    run(&project, plugin.kind, act, with).exits(code).says("plugin `unruly`").says(cause);
    assert_eq!(project.story_state(), "open", "{act}");

    let fixed = project.read("ralph.toml").replace(&format!("'{act}'"), "'none'");
    project.write("ralph.toml", fixed).ralph(&["resume"]).exits(0);
    assert_eq!(project.story_state(), "done", "{act}");
}

fn each_limit_holds(plugin: &Unruly) {
    for [act, within, beyond, cause] in LIMITS {
        let project = Project::with_unruly(plugin);
        run(&project, plugin.kind, act, within).exits(0);
        assert_stopped(plugin, act, beyond, cause);
    }
    assert_stopped(plugin, "spin", "", "ran out of time");
    assert_stopped(plugin, "panic", "", "the plugin gave up");
}

#[test]
fn an_adapter_is_held_to_each_limit() {
    each_limit_holds(&Unruly::adapter());
}

#[test]
fn a_verifier_is_held_to_each_limit() {
    each_limit_holds(&Unruly::verifier());
}

#[test]
fn a_library_that_crashes_or_hangs_does_not_take_the_loop_with_it() {
    for plugin in [Unruly::adapter().native(), Unruly::verifier().native()] {
        run(&Project::with_unruly(&plugin), plugin.kind, "none", "").exits(0);
        assert_stopped(&plugin, "abort", "", "SIGABRT");
        assert_stopped(&plugin, "spin", "", "ran out of time");
    }
}

#[test]
fn a_verifiers_fault_keeps_the_claim_and_costs_no_turn() {
    let project = Project::with_unruly(&Unruly::verifier());
    run(&project, "verifier", "panic", "").exits(3);
    project.write("ralph.toml", project.read("ralph.toml").replace("panic", "none"));
    project.ralph(&["resume"]).exits(0);
    assert_eq!((project.story_state(), project.noted("turns")), ("done".into(), "turn\n".into()));
}

/// What the verifier said of its attempt.
fn verdict(project: &Project, act: &str, with: &str) -> String {
    project.misbehave("verifier", act, with);
    let verdicts = project.ralph(&["run", "--json"]).exits(0).events("verdict");
    verdicts[0]["summary"].as_str().unwrap().to_owned()
}

#[test]
fn files_the_environment_and_the_network_are_out_of_reach() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    for (act, with, said) in [
        ("file", "README.md", "file: None"),
        ("environment", "", "variables: 0"),
        ("connect", &address, "connected: false"),
    ] {
        let project = Project::with_unruly(&Unruly::verifier());
        assert_eq!(verdict(&project, act, with), format!("unharmed {said}"));
    }
    assert!(listener.accept().is_err());
}

#[test]
fn only_what_was_declared_may_be_run_or_set() {
    let verifier = Unruly::verifier();
    assert_eq!(verdict(&Project::with_unruly(&verifier), "run", "scripted"), "checked \n");
    assert_eq!(verdict(&Project::with_unruly(&verifier), "set", "DECLARED"), "checked 1\n");
    assert_stopped(&verifier, "run", "touch", "a command that it did not declare");
    assert_stopped(&verifier, "set", "PATH", "a variable that it did not declare");
    assert_stopped(&verifier, "questions", "1", "lacks the feature `oracle`");

    for (act, with, cause) in [
        ("run", "touch", "did not declare"),
        ("write", "../x", "may not have"),
        ("follow", "../x", "may not have"),
    ] {
        let project = Project::with_unruly(&Unruly::adapter());
        run(&project, "adapter", act, with).exits(2).says("plugin `unruly`").says(cause);
        assert_eq!(project.noted("turns"), "");
    }
}

#[test]
fn a_verifier_reads_both_revisions_and_nothing_outside_them() {
    let project = Project::with_unruly(&Unruly::verifier());
    project.write(".gitignore", ".env\n").write(".env", "secret").write("docs/a.txt", "inside");
    std::fs::write(project.outside.join("private"), "secret").unwrap();
    let absolute = project.outside.join("private").display().to_string();
    for (target, link) in
        [("../private", "up"), (&absolute, "abs"), (".env", "env"), ("docs", "in")]
    {
        symlink(target, project.root.join(link)).unwrap();
    }
    let denied =
        ["../private", &absolute, "docs/../../private", "up", "abs", ".env", "env", ".git/config"];
    let said = verdict(&project, "read", &format!("hello.txt,in/a.txt,{}", denied.join(",")));
    for path in denied {
        assert!(
            said.contains(&format!("{path} Revision::Current Err(HostError::Denied")),
            "{path}: {said}"
        );
    }
    assert!(said.contains("hello.txt Revision::Base Err(HostError::NotFound"), "{said}");
    assert!(said.contains("hello.txt Revision::Current Ok(\"hello\\n\")"), "{said}");
    assert!(
        said.contains("in/a.txt Revision::Base Ok(\"inside\")") && !said.contains("secret"),
        "{said}"
    );
}

#[test]
fn a_verifier_sees_the_change_without_ralphs_own_files() {
    let project = Project::with_unruly(&Unruly::verifier());
    project.write("docs/a.txt", "inside");
    let said = verdict(&project, "survey", "docs");
    assert!(said.starts_with("[\"docs/a.txt\"]\n[Change { path: \"hello.txt\""), "{said}");
    assert!(said.ends_with("+hello\n") && !said.contains("progress.txt"), "{said}");
}
