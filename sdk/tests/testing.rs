//! The helpers that plugin authors test with.

use ralph_plugin_sdk::adapter::{
    Access, Channel, Conclusion, Event, Exit, Outcome, Request, Usage,
};
use ralph_plugin_sdk::testing::{FakeHost, claim, command, exit, output, replay, request};
use ralph_plugin_sdk::verifier::{ChangeKind, Claim, Host, Question, Report, Revision};
use ralph_plugin_sdk::{
    Adapter, Command, HostError, Manifest, NoSettings, Result, Setting, SettingKind, Verifier,
};

fn project() -> FakeHost {
    FakeHost::new()
        .file("same", "same\n")
        .file("src/edited", "one\ntwo\nthree")
        .file("src2/gone", "gone\n")
        .write("src/edited", "one\n2\r2\nthree\n")
        .write("image", b"\x89PNG\0")
        .write("empty", "")
        .delete("src2/gone")
}

#[test]
fn changes_are_sorted_and_leave_out_what_is_the_same() {
    let changes = project().changes().unwrap();
    let changes: Vec<_> = changes.iter().map(|change| (&*change.path, change.kind)).collect();
    let expected = [
        ("empty", ChangeKind::Added),
        ("image", ChangeKind::Added),
        ("src/edited", ChangeKind::Modified),
        ("src2/gone", ChangeKind::Deleted),
    ];
    assert_eq!(changes, expected);
}

#[test]
fn the_diff_has_the_form_that_git_gives() {
    let expected = "\
diff --git a/empty b/empty
new file mode 100644
diff --git a/image b/image
new file mode 100644
Binary files /dev/null and b/image differ
diff --git a/src/edited b/src/edited
--- a/src/edited
+++ b/src/edited
@@ -1,3 +1,3 @@
 one
-two
-three
\\ No newline at end of file
+2\r2
+three
diff --git a/src2/gone b/src2/gone
deleted file mode 100644
--- a/src2/gone
+++ /dev/null
@@ -1 +0,0 @@
-gone
";
    assert_eq!(project().diff(&[]).unwrap(), expected);
    assert!(!project().diff(&["src".into()]).unwrap().contains("gone"));
    let added = project().added_lines("src/edited").unwrap();
    let added: Vec<_> = added.iter().map(|line| (line.number, &*line.text)).collect();
    assert_eq!(added, [(2, "2\r2"), (3, "three")]);
}

#[test]
fn paths_are_held_to_the_workspace() {
    let mut host = project();
    assert_eq!(host.files("./src/", Revision::Base).unwrap(), ["src/edited"]);
    assert_eq!(host.files("", Revision::Base).unwrap().len(), 3);
    assert!(matches!(host.read("src2/gone", Revision::Current), Err(HostError::NotFound(_))));
    for path in ["/etc/hosts", "../same", ".git/config"] {
        assert!(matches!(host.read(path, Revision::Current), Err(HostError::Denied(_))), "{path}");
    }
}

#[test]
fn the_oracle_answers_in_order_and_counts_each_thread() {
    let mut host = FakeHost::new().answer("a").answer("b").answer("c");
    let alone = Question::new("briefing", "prompt");
    let threaded = alone.clone().thread("review");
    let answers = [&threaded, &alone, &threaded].map(|question| host.ask(question).unwrap());
    let answers = answers.map(|answer| format!("{}{}", answer.text, answer.turn));
    assert_eq!(answers, ["a1", "b1", "c2"]);
    assert!(matches!(host.ask(&alone), Err(HostError::Failed(_))));
    assert_eq!(host.questions().len(), 4);
}

/// Does what its task or prompt says, whether or not it declared that.
struct Obedient;

fn manifest() -> Manifest {
    Manifest::new("obedient", "1.0.0", "")
        .command(["make", "test"])
        .env("CI")
        .setting(Setting::optional("binary", SettingKind::Program, ""))
}

fn command_in(text: &str) -> Command {
    let mut words = text.split(' ');
    words.clone().skip(1).fold(Command::new(words.next().unwrap()), |command, word| {
        match word.split_once('=') {
            Some((name, value)) => command.env(name, value),
            None => command.arg(word),
        }
    })
}

impl Verifier for Obedient {
    type Settings = NoSettings;

    fn manifest() -> Manifest {
        manifest()
    }

    fn check(host: &mut dyn Host, claim: &Claim, _: NoSettings) -> Result<Report> {
        Ok(Report::pass(match claim.task.as_str() {
            "ask" => host.ask(&Question::new("", ""))?.text,
            line => host.run(&command_in(line), None)?.stdout,
        }))
    }
}

impl Adapter for Obedient {
    type Settings = NoSettings;

    fn manifest() -> Manifest {
        manifest()
    }

    fn command(request: &Request, _: NoSettings) -> Result<Command> {
        Ok(command_in(&request.prompt))
    }

    fn start(_: &Request) -> Self {
        Self
    }

    fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        events.push(match (channel, line.parse()) {
            (_, Ok(tokens)) => {
                Event::Usage(Usage { output_tokens: Some(tokens), ..Usage::default() })
            }
            (Channel::Stdout, _) => Event::Text(line.into()),
            (Channel::Stderr, _) => Event::Notice(line.into()),
        });
    }

    fn finish(self, exit: &Exit) -> Conclusion {
        let id = exit.file("id").unwrap_or_default();
        Conclusion::new(Outcome::Finished, "").event(Event::Session(id.into()))
    }
}

#[test]
fn a_plugin_gets_only_what_it_declared() {
    let allowed = [("make test -j CI=1", "{}"), ("mine", r#"{"binary": "mine"}"#)];
    let refused = [
        ("make install", "{}", "does not declare `make install`"),
        ("make test HOME=/", "{}", "the variable HOME"),
        ("other", r#"{"binary": "mine"}"#, "does not declare `other`"),
        ("make test", r#"{"binary": 1}"#, "`binary` is not of its declared kind"),
        ("make test", r#"{"colour": 1}"#, "no setting `colour`"),
    ];
    let mut host = FakeHost::new()
        .on_command(["make"], output(0, "shadowed", ""))
        .on_command(["make", "test"], output(0, "ran", ""))
        .on_command(["mine"], output(0, "ran", ""));
    for (line, settings) in allowed {
        let report = host.check::<Obedient>(&claim(line).with_settings(settings));
        assert_eq!(report.unwrap().summary, "ran");
        let built = command::<Obedient>(&request(line).with_settings(settings));
        assert_eq!(built.ok().as_ref(), host.commands().last());
    }
    for (line, settings, cause) in refused {
        let errors = [
            host.check::<Obedient>(&claim(line).with_settings(settings)).unwrap_err(),
            command::<Obedient>(&request(line).with_settings(settings)).unwrap_err(),
        ];
        assert!(errors.iter().all(|error| error.to_string().contains(cause)), "{errors:?}");
    }
}

#[test]
fn a_feature_has_to_be_declared() {
    let read_only = Request { access: Access::ReadOnly, ..request("make test") };
    let errors = [
        ("`oracle`", FakeHost::new().answer("yes").check::<Obedient>(&claim("ask")).err()),
        ("`resume`", command::<Obedient>(&request("make test").with_session("1", None)).err()),
        ("`read-only`", command::<Obedient>(&read_only).err()),
    ];
    for (feature, error) in errors {
        assert!(error.unwrap().to_string().contains(feature));
    }
}

#[test]
fn a_hosts_error_reads_as_a_sentence() {
    let error = FakeHost::new().check::<Obedient>(&claim("make test")).unwrap_err();
    assert_eq!(error.to_string(), "not found: no output is scripted for `make test`");
}

#[test]
fn a_replay_gathers_every_event() {
    let exit = exit(0).with_file("id", "s-1");
    let turn = replay::<Obedient>(&request(""), "a\r\n1\nb\n2", "careful\n", &exit);
    assert_eq!(turn.text(), "ab");
    assert_eq!(turn.usage().unwrap().output_tokens, Some(2));
    assert_eq!(turn.session(), Some("s-1"));
    assert!(turn.events.contains(&Event::Notice("careful".into())));
}
