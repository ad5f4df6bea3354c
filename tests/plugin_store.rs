//! `ralph plugin add`, `list`, `info` and `remove`, and the store behind them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::time::Instant;

use serde_json::json;

use crate::support::terminal::{ENTER, Terminal};
use crate::support::unruly::Unruly;
use crate::support::{Project, Ran};

fn verifier(identity: &str) -> Unruly {
    Unruly::verifier().posing_as(identity)
}

fn stored_files(project: &Project) -> Vec<String> {
    let entries = fs::read_dir(project.plugin_store()).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn start_adding(project: &Project, plugin: &Unruly) -> Child {
    let mut command = project.ralph_command(&["plugin", "add", &project.plugin_file(plugin)]);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Serves `body` at /plugin.wasm on loopback, for so many requests.
pub fn serve(body: Vec<u8>, requests: usize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/plugin.wasm", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().take(requests) {
            let mut stream = stream.unwrap();
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let found = head[0].starts_with("GET /plugin.wasm");
            let (status, body) = if found { ("200 OK", &body[..]) } else { ("404 No", &[][..]) };
            let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), body].concat());
        }
    });
    url
}

#[test]
fn a_plugin_is_added_shown_and_removed() {
    let project = Project::new();
    let plugin = Unruly::adapter();
    project
        .add_plugin(&plugin, &[])
        .exits(0)
        .says("Compiling")
        .says("Installed unruly 1.0.0 (adapter): Misbehaves on request")
        .says("an agent that acts as you")
        .says("run `scripted`")
        .says("change DECLARED")
        .says("agent = \"unruly\"");
    project.add_plugin(&plugin, &[]).exits(0).says("Already installed");
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");

    fs::remove_file(project.plugin_file(&plugin)).unwrap();
    assert_eq!(project.third_party_plugins(), ["unruly 1.0.0 installed"]);
    project.ralph(&["plugin", "list"]).exits(0).says("built-in").says("Misbehaves on request");
    let info = project.ralph(&["plugin", "info", "unruly"]).exits(0);
    info.says("act (a string): What to do").says(&format!("sha256 = \"{}\"", plugin.sha256()));
    let info = project.ralph(&["plugin", "info", "unruly", "--json"]).exits(0).json();
    assert_eq!((&info["sandboxed"], &info["commands"]), (&json!(true), &json!([["scripted"]])));

    project.ralph(&["plugin", "remove", "unrully"]).exits(2).says("did you mean `unruly`?");
    project.ralph(&["plugin", "remove", "unruly"]).exits(0).says("Removed unruly 1.0.0");
    project.ralph(&["plugin", "info", "unruly"]).exits(2).says("no plugin called `unruly`");
    assert_eq!(stored_files(&project), ["index.json"]);
}

#[test]
fn each_kind_of_bad_file_gets_its_own_refusal() {
    let project = Project::new();
    let wat = |text: &str| wat::parse_str(text).unwrap();
    let exporting =
        |name: &str| wat(&format!(r#"(component (instance $i) (export "{name}" (instance $i)))"#));
    let importing = r#"(component (import "acme:db/query" (func)) (instance $i)
        (export "ralph:plugin/verifier@1.0.0" (instance $i)))"#;
    let whole = Unruly::verifier().bytes;
    for (bytes, refusal) in [
        (Vec::new(), "is an empty file"),
        (whole[..2].into(), "is truncated or damaged"),
        (whole[..whole.len() / 2].into(), "is truncated or damaged"),
        (b"<html>Not found</html>".into(), "is a text file"),
        (b"\x1f\x8b\x08\xff".into(), "is not a WebAssembly component"),
        (wat("(module)"), "is a core WebAssembly module"),
        (wat("(component)"), "holds and exports nothing"),
        (exporting("wasi:cli/run@0.2.0"), "another world: it exports wasi:cli/run@0.2.0"),
        (exporting("ralph:plugin/adapter@2.0.0"), "a newer contract (ralph:plugin 2.0.0)"),
        (exporting("ralph:plugin/adapter@1.2.0"), "upgrade ralph"),
        (exporting("ralph:plugin/adapter@0.9.0"), "an older contract"),
        (exporting("ralph:plugin/adapter@1.0.0"), "its `describe` is missing"),
        (wat(importing), "needs what ralph does not offer"),
        (verifier("../up 1.0.0 scripted none").bytes, "a name is 1 to 64 lower-case letters"),
        (verifier("unruly 1.0 scripted none").bytes, "a version is in SemVer"),
        (verifier("unruly 1.0.0 scripted panic").bytes, "the plugin gave up"),
        (verifier("unruly 1.0.0 scripted return").bytes, "too large: the limit is 1 MiB"),
    ] {
        project.write("bad.wasm", bytes);
        let ran = project.ralph(&["plugin", "add", "bad.wasm"]).exits(2);
        ran.says("error: plugin `bad.wasm` ").says(refusal);
    }
    fs::File::create(project.root.join("huge.wasm")).unwrap().set_len(129 << 20).unwrap();
    for (source, refusal) in [
        ("huge.wasm", "larger than the limit of 128 MiB"),
        ("gone.wasm", "cannot read gone.wasm"),
        (".", ". is not a file"),
        ("ftp://127.0.0.1/a.wasm", "does not fetch from ftp://"),
    ] {
        project.ralph(&["plugin", "add", source]).exits(2).says(refusal).says("hint:");
    }
    assert!(!project.plugin_store().exists());
}

#[test]
fn a_url_needs_the_right_digest_and_its_secrets_are_not_kept() {
    let project = Project::new();
    let plugin = Unruly::verifier();
    let url = serve(plugin.bytes.clone(), 3);
    let digest = plugin.sha256();
    let add = |url: &str, digest: &str| project.ralph(&["plugin", "add", url, "--sha256", digest]);
    project.ralph(&["plugin", "add", &url]).exits(2).says("needs --sha256");
    add(&url, "abc").exits(2).says("64 hexadecimal digits");
    add(&url, &"0".repeat(64))
        .exits(2)
        .says(&format!("is {digest}, not 0"))
        .never_says("Compiling");
    add(&url.replace("plugin", "gone"), &digest).exits(2).says("404");
    assert!(!project.plugin_store().exists());

    let private = url.replace("//", "//me:hunter2@") + "?token=hunter2";
    add(&private, &digest.to_uppercase()).exits(0).says("Installed unruly").never_says("hunter2");
    project.ralph(&["plugin", "info", "unruly"]).exits(0).says(&url).never_says("hunter2");
}

#[test]
fn an_upgrade_needs_consent_only_if_it_asks_for_more() {
    let project = Project::new();
    project.add_plugin(&Unruly::verifier(), &[]).exits(0);
    project.add_plugin(&verifier("unruly 1.1.0 scripted none"), &[]).exits(0);
    let greedy = verifier("unruly 1.2.0 curl none oracle");
    for (plugin, more) in [
        (&greedy, "run `curl`"),
        (&greedy, "ask the Oracle"),
        (&Unruly::adapter(), "an agent that acts as you"),
        (&Unruly::verifier().native(), "unsandboxed"),
    ] {
        let ran = project.add_plugin(plugin, &["--native", "--replace"]).exits(2);
        ran.says("asks for more than 1.1.0 did").says(more).says("--yes").never_says("DECLARED");
    }
    assert_eq!(project.third_party_plugins(), ["unruly 1.1.0 installed"]);

    project.add_plugin(&greedy, &["--yes"]).exits(0);
    assert_eq!(project.third_party_plugins(), ["unruly 1.2.0 installed"]);
    assert_eq!(stored_files(&project), [format!("{}.wasm", greedy.sha256()), "index.json".into()]);
}

#[test]
fn a_built_in_is_replaced_only_when_the_user_says_so() {
    let (project, plugin) =
        (Project::new(), Unruly::adapter().posing_as("custom 2.0.0 scripted none"));
    let version =
        || project.ralph(&["plugin", "info", "custom", "--json"]).json()["version"].take();
    let built_in = version();
    project.ralph(&["plugin", "remove", "custom"]).exits(2).says("is built in");
    project.add_plugin(&plugin, &["--yes"]).exits(2).says("would replace").says("--replace");
    let other_kind = project.add_plugin(&verifier("custom 2.0.0 scripted none"), &["--replace"]);
    other_kind.exits(2).says("the built-in `custom` is an adapter");
    assert_eq!(version(), built_in);

    project.add_plugin(&plugin, &["--replace"]).exits(0).says("replaces the built-in");
    project.ralph(&["plugin", "test", "custom"]).exits(0).says("custom 2.0.0:");
    project
        .ralph(&["plugin", "remove", "custom"])
        .exits(0)
        .says("built-in `custom` is in use again");
    assert_eq!(version(), built_in);
}

#[test]
fn a_person_at_a_terminal_is_asked_and_the_default_is_no() {
    let project = Project::new();
    let file = project.plugin_file(&Unruly::adapter().posing_as("custom 2.0.0 scripted none"));
    for (keys, code, installed) in [(ENTER, 2, 0), ("y", 0, 1)] {
        let mut terminal = Terminal::start(project.ralph_command(&["plugin", "add", &file]));
        terminal.expect("run `scripted`").expect("Install it?").press(keys).exits(code);
        assert_eq!(project.third_party_plugins().len(), installed);
    }
}

#[test]
fn a_stored_file_that_has_changed_is_refused_until_it_is_added_again() {
    let project = Project::new();
    let plugin = Unruly::verifier();
    project.add_plugin(&plugin, &[]).exits(0);
    let stored = project.plugin_store().join(format!("{}.wasm", plugin.sha256()));
    fs::write(&stored, verifier("unruly 1.1.0 scripted none").bytes).unwrap();
    let changed = "plugin `unruly` has changed since it was approved";
    project.ralph(&["plugin", "test", "unruly"]).exits(2).says(changed);
    project.ralph(&["plugin", "list"]).exits(0).says(changed);

    project.add_plugin(&plugin, &[]).exits(0).says("Installed");
    project.ralph(&["plugin", "test", "unruly"]).exits(0);
}

#[test]
fn a_plugin_cannot_declare_more_than_was_approved() {
    let project = Project::new();
    project.add_plugin(&Unruly::adapter(), &[]).exits(0);
    // As if it had described itself more modestly on the day when it was added.
    let index = project.plugin_store().join("index.json");
    fs::write(&index, fs::read_to_string(&index).unwrap().replace("scripted", "modest")).unwrap();
    project.ralph(&["plugin", "test", "unruly"]).exits(1).says("a command that it did not declare");
}

#[test]
fn an_index_that_cannot_be_read_is_left_as_it_is() {
    let project = Project::new();
    let index = project.plugin_store().join("index.json");
    fs::create_dir_all(project.plugin_store()).unwrap();
    for (text, cause) in [(r#"{"version": 2}"#, "a newer ralph"), ("{", "index.json is damaged")] {
        fs::write(&index, text).unwrap();
        project.add_plugin(&Unruly::verifier(), &[]).exits(2).says(cause);
        assert_eq!(fs::read_to_string(&index).unwrap(), text);
    }
}

#[test]
fn adds_at_the_same_moment_all_take_effect() {
    let project = Project::new();
    let plugins = ["a", "b", "c", "c"].map(|name| verifier(&format!("{name} 1.0.0 scripted none")));
    // Compiled beforehand, so that they reach the store together.
    let elsewhere = Project::new();
    plugins.iter().for_each(|plugin| _ = elsewhere.add_plugin(plugin, &[]).exits(0));
    let files = plugins.map(|plugin| project.plugin_file(&plugin));
    let adds = files.map(|file| {
        let mut command = project.ralph_command(&["plugin", "add", &file]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    adds.into_iter().for_each(|add| _ = Ran::from(add.wait_with_output().unwrap()).exits(0));
    let expected = ["a", "b", "c"].map(|name| format!("{name} 1.0.0 installed"));
    assert_eq!(project.third_party_plugins(), expected);
}

#[test]
fn an_add_that_is_killed_leaves_the_old_build_or_the_new() {
    const KILLS: u32 = 24;
    let project = Project::new();
    let builds = [Unruly::verifier(), verifier("unruly 1.1.0 scripted none")];
    builds.iter().for_each(|build| _ = project.add_plugin(build, &[]).exits(0));
    let began = Instant::now();
    project.add_plugin(&builds[0], &[]).exits(0);
    let usual = began.elapsed();
    for (kill, build) in (0..KILLS).zip(builds.iter().cycle()) {
        let mut add = start_adding(&project, build);
        std::thread::sleep(usual * kill / KILLS);
        add.kill().and_then(|()| add.wait()).unwrap();
        project.ralph(&["plugin", "info", "unruly"]).exits(0);
    }

    // What a kill can leave: a file not yet in place, and one not yet in the index.
    for litter in [".ralph-partial-1".to_owned(), "0".repeat(64) + ".wasm"] {
        fs::write(project.plugin_store().join(litter), "half").unwrap();
    }
    project.add_plugin(&builds[0], &[]).exits(0);
    assert_eq!(
        stored_files(&project),
        [format!("{}.wasm", builds[0].sha256()), "index.json".into()]
    );
}

#[test]
fn a_damaged_cache_is_compiled_again() {
    let project = Project::new();
    let cache = project.outside.join("cache");
    let test = || {
        let mut command = project.ralph_command(&["plugin", "test", "custom"]);
        Ran::from(command.env("XDG_CACHE_HOME", &cache).output().unwrap()).exits(0)
    };
    test();
    let entry =
        fs::read_dir(cache.join("ralph/compiled-v1")).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&entry).unwrap();
    let mut damaged = whole.clone();
    damaged[4096..whole.len() / 2].fill(0xcc);
    fs::write(&entry, damaged).unwrap();
    test();
    assert!(fs::read(&entry).unwrap() == whole);
}

#[test]
fn built_ins_work_where_nothing_can_be_written_to_the_home() {
    let project = Project::new();
    // Not even root can make a folder below a file.
    let home = project.root.join("README.md");
    let ralph = |args: &[&str]| {
        let mut command = project.ralph_command(args);
        Ran::from(command.env("HOME", &home).env_remove("XDG_CACHE_HOME").output().unwrap())
    };
    ralph(&["plugin", "test", "custom"]).exits(0).never_says("warning");
    let file = project.plugin_file(&Unruly::verifier());
    ralph(&["plugin", "add", &file]).exits(2).says("set XDG_DATA_HOME");
}
