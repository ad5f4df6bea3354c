//! The helpers for what contract 1.1 added.

#![cfg(feature = "contract-1.1")]

use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::testing::{FakeHost, claim, exit, output, replay, request};
use ralph_plugin_sdk::verifier::{Claim, Host, Report, Revision, Tree};
use ralph_plugin_sdk::{
    Adapter, Command, DetailedSetting, HostError, Manifest, NoSettings, Result, Verifier, dialogue,
    feature,
};

struct Sample<const DECLARES: bool>;

fn manifest(declares: bool, name: &str) -> Manifest {
    let manifest = Manifest::new("sample", "1.0.0", "");
    if declares { manifest.feature(name) } else { manifest }
}

impl<const DECLARES: bool> Verifier for Sample<DECLARES> {
    type Settings = NoSettings;

    fn manifest() -> Manifest {
        manifest(DECLARES, feature::TRIAL)
    }

    fn check(host: &mut dyn Host, _: &Claim, _: NoSettings) -> Result<Report> {
        let tree = Tree::new(Revision::Base).overlay(["test", "gone"]).write("extra", "written");
        Ok(Report::pass(host.trial_check(&tree, 0, &["test".into()], None)?.stdout))
    }
}

impl<const DECLARES: bool> Adapter for Sample<DECLARES> {
    type Settings = NoSettings;

    fn manifest() -> Manifest {
        manifest(DECLARES, feature::DIALOGUE)
    }

    fn command(_: &Request, _: NoSettings) -> Result<Command> {
        Ok(Command::new("agent"))
    }

    fn start(request: &Request) -> Self {
        dialogue::send(&request.prompt);
        Self
    }

    fn line(&mut self, _: Channel, line: &str, _: &mut Vec<Event>) {
        dialogue::send(&format!("heard {line}"));
        dialogue::on_stop(&format!("cancel {line}"));
    }

    fn finish(self, _: &Exit) -> Conclusion {
        Conclusion::new(Outcome::Finished, "")
    }
}

#[test]
fn a_trial_sees_the_files_of_its_tree() {
    let mut host = FakeHost::new()
        .file("code", "old")
        .file("gone", "")
        .write("code", "new")
        .write("test", "new")
        .delete("gone")
        .on_trial(|trial| output(1, trial.text("code").unwrap(), ""));
    let with_check = claim("").with_checks(&["make check"]);
    assert_eq!(host.check::<Sample<true>>(&with_check).unwrap().summary, "old");
    let [trial] = host.trials() else { panic!("one trial ran") };
    assert_eq!(trial.command, "make check test");
    assert_eq!(Vec::from_iter(trial.files.keys()), ["code", "extra", "test"]);

    let undeclared = host.check::<Sample<false>>(&with_check).unwrap_err();
    assert!(undeclared.to_string().contains("`trial`"));
    let unchecked = host.check::<Sample<true>>(&claim("")).unwrap_err();
    assert!(unchecked.to_string().contains("no check 0"));
}

#[test]
fn a_scratch_file_is_read_whole_whatever_its_length() {
    for length in [0, 5, 1 << 20, (1 << 20) + 1] {
        let mut host = FakeHost::new().scratch_file("report", "x".repeat(length));
        assert_eq!(host.scratch_text("report").unwrap().len(), length);
        assert!(matches!(host.scratch_text("../report"), Err(HostError::Denied(_))));
    }
}

#[test]
fn a_replay_gathers_the_dialogue() {
    let turn = replay::<Sample<true>>(&request("hello"), "a\nb\n", "", &exit(0));
    assert_eq!(turn.sent, ["hello", "heard a", "heard b"]);
    assert_eq!(turn.on_stop.as_deref(), Some("cancel b"));
}

#[test]
#[should_panic = "does not declare the feature `dialogue`"]
fn a_dialogue_has_to_be_declared() {
    replay::<Sample<false>>(&request("hello"), "", "", &exit(0));
}

struct Detailed;

impl Verifier for Detailed {
    type Settings = serde_json::Value;

    fn manifest() -> Manifest {
        Manifest::new("detailed", "1.0.0", "")
            .detailed_setting(DetailedSetting::command("command", "").required())
            .detailed_setting(DetailedSetting::number("min", "").default_value(82.5))
            .detailed_setting(DetailedSetting::choice("by", ["line"], ""))
    }

    fn check(host: &mut dyn Host, claim: &Claim, settings: Self::Settings) -> Result<Report> {
        host.run(&Command::shell(&claim.task), None)?;
        Ok(Report::pass(settings["min"].to_string()))
    }
}

#[test]
fn details_give_defaults_choices_and_one_command() {
    let check = |script, settings| {
        let mut host = FakeHost::new().on_command(["sh"], output(0, "", ""));
        let report = host.check::<Detailed>(&claim(script).with_settings(settings));
        report.map_or_else(|error| error.to_string(), |report| report.summary)
    };
    assert_eq!(check("make", r#"{"command": "make"}"#), "82.5");
    assert_eq!(check("make", r#"{"command": "make", "min": 1, "by": "line"}"#), "1");
    assert!(check("make; rm x", r#"{"command": "make"}"#).contains("does not declare"));
    assert!(check("make", r#"{"command": "make", "by": "file"}"#).contains("`by`"));
}
