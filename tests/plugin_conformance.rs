//! `ralph plugin test`.

use serde_json::{Value, json};

use crate::support::unruly::Unruly;
use crate::support::{Project, Ran};

fn test(plugin: &Unruly, settings: &[&str]) -> Ran {
    let project = Project::new();
    let mut command = project.ralph_command(&["plugin", "test", &project.plugin_file(plugin)]);
    command.args(settings.iter().flat_map(|setting| ["--set", setting]));
    command.output().unwrap().into()
}

/// The adapter in `plugin/`, with one recording beside it.
fn recorded(stdout: impl AsRef<[u8]>, case: &Value) -> Project {
    let project = Project::new();
    project.write("plugin/unruly.wasm", Unruly::adapter().bytes);
    project.write("plugin/recordings/v1.2.stdout", stdout);
    project.write("plugin/recordings/v1.2.json", case.to_string());
    project
}

fn replay(stdout: impl AsRef<[u8]>, case: &Value) -> Ran {
    recorded(stdout, case).ralph(&["plugin", "test", "plugin/unruly.wasm"])
}

#[test]
fn every_built_in_passes_with_no_warning() {
    let project = Project::new();
    let listed = project.ralph(&["plugin", "list", "--json"]).exits(0).json();
    let names = listed.as_array().unwrap().iter().map(|plugin| plugin["name"].as_str().unwrap());
    assert!(names.clone().any(|name| name == "custom"));
    for name in names {
        let mut command = project.ralph_command(&["plugin", "test", name]);
        if name == "custom" {
            command.args(["--set", "command=agent $PROMPT_FILE \"$@\""]);
        }
        Ran::from(command.output().unwrap()).exits(0).never_says("warn  ").never_says("--set");
    }
}

#[test]
fn a_faulty_adapter_fails() {
    test(&Unruly::adapter(), &[]).exits(0).says("`model` is neither used nor refused");
    test(&Unruly::adapter(), &["act=run", "with=curl"]).exits(1).says("did not declare");
    test(&Unruly::adapter().posing_as("unruly 1.0.0 scripted clock resume read-only resum"), &[])
        .exits(1)
        .says("a second instance gave another manifest")
        .says("does not hold the session's id")
        .says("the command is that for full access")
        .says("`resum` is none of");
}

#[test]
fn a_faulty_verifier_fails() {
    test(&Unruly::verifier(), &["act=survey"]).exits(0).says("7 passed, 0 skipped, 0 failed");
    for (settings, fault) in [
        (["act=read", "with=README.md"], "all that it asked of ralph failed, and it passed"),
        (["act=run", "with=curl"], "a command that it did not declare"),
        (["act=commands", "with=many"], "it answered with an error: invalid digit"),
        (["act=trial-check", "with="], "its manifest lacks the feature `trial`"),
        (["act=panic", "with="], "the plugin gave up"),
    ] {
        test(&Unruly::verifier(), &settings).exits(1).says("FAIL").says(fault);
    }
}

#[test]
fn a_setting_is_checked_and_a_missing_one_is_asked_for() {
    test(&Unruly::verifier(), &["acts=spin"]).exits(2).says("did you mean `act`?");
    test(&Unruly::verifier(), &["act"]).exits(2).says("KEY=VALUE");
    Project::new().ralph(&["plugin", "test", "custom"]).exits(0).says("pass --set command=VALUE");
}

#[test]
fn recordings_beside_the_file_are_replayed() {
    let expect = json!({
        "outcome": "finished", "message": "one\n\u{fffd}\ntwo\n", "message_contains": ["one", "two"],
        "session": null, "memo": null, "tool_calls": 0, "ended": false, "reset": null, "usage": null,
    });
    let case = json!({"version": 1, "exit": 0, "expect": expect});
    replay(b"one\r\n\xff\ntwo", &case).exits(0).says("ok    replays v1.2");
    for exit in [json!(3), json!({"signal": 9}), json!("timed-out")] {
        replay("", &json!({"version": 1, "exit": exit, "expect": {"outcome": "failed"}})).exits(0);
    }
}

#[test]
fn every_expectation_can_fail() {
    let expect = json!({
        "outcome": "transient", "message": "on", "message_contains": ["one", "two"], "session": "s",
        "memo": "m", "tool_calls": 1, "ended": true, "reset": 5, "usage": {"input_tokens": 1},
        "sent": ["hello"], "sent_contains": "hello", "on_stop": "stop",
    });
    let ran = replay("one\n", &json!({"version": 1, "exit": 0, "expect": expect})).exits(1);
    let keys = expect.as_object().unwrap().keys();
    let ran = keys.fold(ran, |ran, key| ran.says(&format!("`{key}` should be")));
    ran.says(r#"`outcome` should be "transient", not "finished""#);
}

#[test]
fn a_reading_that_differs_between_groupings_fails() {
    let request = json!({"settings": {"act": "clock"}});
    let case =
        json!({"version": 1, "exit": 0, "request": request, "expect": {"outcome": "finished"}});
    replay("now\n", &case).exits(1).says("lines in groups of 1 give");
}

#[test]
fn a_recording_that_checks_nothing_is_refused() {
    let finished = json!({"outcome": "finished"});
    for (case, cause) in [
        (json!({"version": 2}), "for a newer ralph"),
        (json!({"version": 1, "exit": 0, "expect": {}}), "`expect.outcome`"),
        (json!({"version": 1, "exit": 0, "expect": {"mesage": ""}}), "did you mean `message`?"),
        (json!({"version": 1, "exit": "ok", "expect": finished}), "`exit` is 0"),
        (json!({"version": 1, "exit": 0, "expected": finished}), "unknown field `expected`"),
    ] {
        replay("", &case).exits(2).says("v1.2.json").says(cause);
    }
    let project = recorded("", &json!({"version": 1, "exit": 0, "expect": finished}));
    let from = |folder| project.ralph(&["plugin", "test", "custom", "--recordings", folder]);
    from("plugin").exits(2).says("holds no recordings");
    from("gone").exits(2).says("cannot read gone");
    project.write("plugin/recordings/stray.stderr", "");
    from("plugin/recordings").exits(2).says("stray.json: there is no such file");
}

#[test]
fn a_recording_shows_what_an_adapter_says_to_its_agent() {
    for silent in [Unruly::adapter(), Unruly::adapter().native()] {
        let talker = silent.clone().posing_as("unruly 1.0.0 scripted none dialogue");
        let replay = |plugin: &Unruly, act: &str, with: &str, mut expect: Value| {
            expect["outcome"] = json!("finished");
            let request = json!({"settings": {"act": act, "with": with}});
            let case = json!({"version": 1, "exit": 0, "request": request, "expect": expect});
            let project = recorded("now\nnow\n", &case);
            project.write("plugin/unruly.wasm", &plugin.bytes);
            let mut command = project.ralph_command(&["plugin", "test", "plugin/unruly.wasm"]);
            Ran::from(command.args(plugin.native.then_some("--native")).output().unwrap())
        };
        replay(&talker, "send", "hi", json!({"sent": ["hi", "hi"], "on_stop": null}))
            .exits(0)
            .says("it may send this in its dialogue");
        replay(&talker, "on-stop", "bye", json!({"sent": [], "on_stop": "bye"})).exits(0);
        replay(&talker, "send", "a\nb", json!({})).exits(1).says("holds a line feed");
        replay(&silent, "send", "hi", json!({})).exits(1).says("without the feature `dialogue`");
        if !talker.native {
            replay(&talker, "chatter", "", json!({})).exits(1).says("queued more than 32 MiB");
        }
    }
}

#[test]
fn a_verifier_may_use_trials_and_scratch_in_both_forms() {
    for plugin in [Unruly::verifier(), Unruly::verifier().native()] {
        let plugin = plugin.posing_as("unruly 1.0.0 scripted none trial");
        let project = Project::new();
        let flags: &[&str] = if plugin.native { &["--native"] } else { &[] };
        project.add_plugin(&plugin, flags).exits(0).says("run your checks on files that it writes");
        let test =
            |act, with| project.ralph(&["plugin", "test", "unruly", "--set", act, "--set", with]);
        test("act=trial-check", "with=a").exits(0).says("7 passed");
        test("act=trial-run", "with=scripted").exits(0).says("7 passed");
        test("act=trial-run", "with=curl").exits(1).says("a command that it did not declare");
        test("act=scratch", "with=report").exits(0).says("it needs a real answer");
    }
}

#[test]
fn a_turn_of_a_run_becomes_a_recording_that_replays_and_holds_no_secret() {
    let project = Project::new();
    let record = |args: &[&str]| project.ralph(&[&["plugin", "record"], args].concat());
    record(&["cases/first"]).exits(2).says("nothing has run");

    let agent = "echo \"key $API_KEY in $PWD\"; echo careful >&2\n\
        [ -e hello.txt ] && echo '<promise>DONE</promise>' && exit; echo hi >hello.txt; exit 7";
    project.one_story().agent(agent, "[[verify]]\nrun = 'true'\n").commit("configure");
    let ran = project.ralph_command(&["run"]).env("API_KEY", "made-up-secret").output();
    Ran::from(ran.unwrap()).exits(0);

    record(&["cases/first", "--turn", "1"]).exits(0).says("cases/first.stderr");
    record(&["cases/last.json"]).exits(0).says("Recorded turn 2 of run 1");
    assert_eq!(project.read("cases/first.stdout"), "key [masked] in /project\n");
    let case = |name| serde_json::from_str::<Value>(&project.read(name)).unwrap();
    let first = case("cases/first.json");
    assert_eq!((&first["exit"], &first["expect"]["outcome"]), (&json!(7), &json!("failed")));
    assert!(first["request"]["prompt"].as_str().unwrap().contains("Greet"));
    assert_eq!(case("cases/last.json")["expect"]["outcome"], "finished");
    let replayed = project.ralph(&["plugin", "test", "custom", "--recordings", "cases"]);
    replayed.says("ok    replays first").says("ok    replays last");

    record(&["cases/first"]).exits(2).says("already exists");
    record(&["cases"]).exits(2).says("is a folder");
    record(&["cases/third", "--turn", "3"]).exits(2).says("no whole logs of a turn 3");
}
