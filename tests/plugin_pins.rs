//! `[plugins]` in `ralph.toml`, and `ralph plugin sync`.

use std::fs;

use crate::plugin_store::serve;
use crate::support::unruly::Unruly;
use crate::support::{Project, Ran};

const SOURCE: &str = "tools/unruly.wasm";

fn newer() -> Unruly {
    Unruly::verifier().posing_as("unruly 1.1.0 scripted none")
}

fn pin(project: &Project, name: &str, fields: &str) {
    project.write("ralph.toml", format!("[plugins]\n{name} = {{ {fields} }}\n"));
}

/// A project that carries its plugin and pins it by every means.
fn pinning(plugin: &Unruly) -> Project {
    let project = Project::new();
    project.write(SOURCE, &plugin.bytes);
    let digest = plugin.sha256();
    pin(&project, "unruly", &format!("source = '{SOURCE}', version = '^1', sha256 = '{digest}'"));
    project
}

fn load(project: &Project) -> Ran {
    project.ralph(&["plugin", "test", "unruly"])
}

fn sync(project: &Project, flags: &[&str]) -> Ran {
    project.ralph(&[&["plugin", "sync"], flags].concat())
}

#[test]
fn a_pin_approves_nothing_until_the_user_syncs() {
    let project = pinning(&Unruly::verifier());
    load(&project).exits(2).says("`unruly`, which ralph.toml pins, is not").says("plugin sync");
    project.ralph(&["plugin", "list"]).exits(0).says("is not installed and approved");
    assert!(!project.plugin_store().exists());

    project.commit("pin");
    let mut from_below = project.ralph_command(&["plugin", "sync"]);
    let synced = Ran::from(from_below.current_dir(project.root.join("tools")).output().unwrap());
    synced.exits(0).says("Installed unruly 1.0.0").says("It may:");
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
    assert_eq!(project.third_party_plugins(), ["unruly 1.0.0 pinned"]);
    load(&project).exits(0);
    sync(&project, &[]).exits(0).says("Already installed");

    fs::remove_file(project.root.join("ralph.toml")).unwrap();
    load(&project).exits(2).says("there is no plugin called `unruly`");
    project.ralph(&["plugin", "list"]).exits(0).says("pinned, not used here");
    sync(&project, &[]).exits(0).says("pins no plugins");
}

#[test]
fn a_store_inside_the_repository_approves_nothing() {
    let project = pinning(&Unruly::verifier());
    sync(&project, &[]).exits(0);
    fs::rename(project.outside.join("home/.local"), project.root.join(".local")).unwrap();
    let mut command = project.ralph_command(&["plugin", "test", "unruly"]);
    let ran = Ran::from(command.env("XDG_DATA_HOME", ".local/share").output().unwrap());
    ran.exits(2).says("is not installed and approved");
}

#[test]
fn changed_bytes_are_refused_by_name() {
    let project = pinning(&Unruly::verifier());
    sync(&project, &[]).exits(0);
    project.write(SOURCE, newer().bytes);
    for ran in [load(&project), sync(&project, &["--yes"])] {
        ran.exits(2).says("plugin `unruly` has changed").says(&newer().sha256());
    }

    // The repository may change its pin, or drop the digest, but not the approval.
    for digest in [newer().sha256(), String::new()] {
        pin(&project, "unruly", &format!("source = '{SOURCE}', sha256 = '{digest}'"));
        load(&project).exits(2).says("you approved another build").says("plugin sync");
    }
    sync(&project, &[]).exits(0);
    load(&project).exits(0).says("unruly 1.1.0:");
}

#[test]
fn an_unmet_version_is_refused_by_name() {
    let project = pinning(&Unruly::verifier());
    let unmet = "plugin `unruly` is version 1.0.0, but ralph.toml asks for ^1.1";
    pin(&project, "unruly", &format!("source = '{SOURCE}', version = '^1.1'"));
    sync(&project, &[]).exits(2).says(unmet);
    assert!(!project.plugin_store().exists());

    pin(&project, "Unruly", "version = '^1.1'");
    sync(&project, &[]).exits(2).says("the pin has no `source`");
    project.add_plugin(&Unruly::verifier(), &[]).exits(0);
    load(&project).exits(2).says(unmet);
    project.add_plugin(&newer(), &[]).exits(0);
    load(&project).exits(0);

    pin(&project, "custom", "version = '>=99'");
    project.ralph(&["plugin", "info", "custom"]).exits(2).says("asks for >=99");
}

#[test]
fn a_synced_build_outlasts_the_adding_of_another() {
    let project = pinning(&Unruly::verifier());
    project.add_plugin(&Unruly::verifier(), &[]).exits(0);
    sync(&project, &[]).exits(0).says("Already installed");
    project.add_plugin(&newer(), &[]).exits(0);
    load(&project).exits(0).says("unruly 1.0.0:");
    project.write("ralph.toml", "");
    load(&project).exits(0).says("unruly 1.1.0:");
}

#[test]
fn a_url_is_fetched_once() {
    let project = Project::new();
    let plugin = Unruly::verifier();
    let url = serve(plugin.bytes.clone(), 1);
    pin(&project, "unruly", &format!("source = '{url}', sha256 = '{}'", plugin.sha256()));
    load(&project).exits(2).says("plugin sync");
    sync(&project, &[]).exits(0).says("Downloading");
    sync(&project, &[]).exits(0).never_says("Downloading");
    load(&project).exits(0);
}

#[test]
fn sync_needs_the_same_consent_as_add() {
    let project = pinning(&Unruly::verifier());
    sync(&project, &[]).exits(0);
    for (name, plugin, flag) in [
        ("unruly", Unruly::verifier().posing_as("unruly 1.2.0 curl none oracle"), "--yes"),
        ("custom", Unruly::adapter().posing_as("custom 2.0.0 scripted none"), "--replace"),
        ("bare", Unruly::verifier().native().posing_as("bare 1.0.0 scripted none"), "--native"),
    ] {
        project.write(SOURCE, plugin.bytes);
        pin(&project, name, &format!("source = '{SOURCE}'"));
        sync(&project, &[]).exits(2).says(&format!("plugin `{name}`")).says(flag);
        project.ralph(&["plugin", "info", name]).exits(2);
        sync(&project, &[flag]).exits(0);
        project.ralph(&["plugin", "info", name]).exits(0).says(SOURCE);
    }
}

#[test]
fn one_bad_pin_is_named_and_nothing_is_installed() {
    let project = pinning(&Unruly::verifier());
    let good = project.read("ralph.toml");
    for (fields, cause) in [
        ("version = 'new'", "`plugins.zed.version` in ralph.toml: `new` is not a SemVer"),
        ("sha256 = '...'", "`plugins.zed.sha256` in ralph.toml: a SHA-256 is 64"),
        ("source = 'http://127.0.0.1/zed.wasm'", "a plugin from a URL needs one"),
        ("source = 'gone.wasm'", "cannot get plugin `zed`: cannot read"),
        ("source = 'README.md'", "is a text file"),
        ("source = 'tools/unruly.wasm'", "pinned as `zed` calls itself `unruly`"),
    ] {
        project.write("ralph.toml", format!("{good}zed = {{ {fields} }}\n"));
        sync(&project, &[]).exits(2).says(cause).says("hint:");
    }
    assert!(!project.plugin_store().exists());
}

fn update(project: &Project, args: &[&str]) -> Ran {
    project.ralph(&[&["plugin", "update"], args].concat())
}

#[test]
fn an_update_needs_consent_and_rewrites_only_the_digest() {
    let old = Unruly::verifier();
    let project = pinning(&old);
    let saved = |digest: &str| {
        format!(
            "\u{feff}# Ours\r\n[plugins.Unruly]\r\nsource = '{SOURCE}'\r\nsha256 = 'sha256:{digest}' # pinned\r\n"
        )
    };
    project.write("ralph.toml", saved(&old.sha256().to_uppercase()));
    sync(&project, &[]).exits(0);
    update(&project, &[]).exits(0).says("Up to date: unruly 1.0.0");

    project.write(SOURCE, newer().bytes);
    update(&project, &["unruly"]).exits(2).says(&newer().sha256()).says("pass --yes");
    assert_eq!(project.read("ralph.toml"), saved(&old.sha256().to_uppercase()));
    load(&project).exits(2);

    update(&project, &["--yes"]).exits(0).says("Rewrote its pin in ralph.toml");
    assert_eq!(project.read("ralph.toml"), saved(&newer().sha256()));
    assert_eq!(project.third_party_plugins(), ["unruly 1.1.0 pinned"]);
}

#[test]
fn an_update_is_the_same_plugin_no_older_and_within_the_pin() {
    let project = pinning(&newer());
    sync(&project, &[]).exits(0);
    let pinned = project.read("ralph.toml");
    for (plugin, cause) in [
        (Unruly::verifier(), "1.0.0, which is older than 1.1.0"),
        (Unruly::verifier().posing_as("unruly 2.0.0 scripted none"), "asks for ^1"),
        (Unruly::verifier().posing_as("other 1.2.0 scripted none"), "calls itself `other`"),
        (Unruly::adapter().posing_as("unruly 1.2.0 scripted none"), "another plugin, the adapter"),
    ] {
        project.write(SOURCE, plugin.bytes);
        update(&project, &["--yes"]).exits(2).says(cause);
        assert_eq!(project.read("ralph.toml"), pinned);
    }
    update(&project, &["guard"]).exits(2).says("is built in");
    update(&project, &["unrully"]).exits(2).says("did you mean `unruly`?");
}

#[test]
fn an_installed_plugin_is_updated_from_its_file_and_plain_http_needs_a_digest() {
    let project = Project::new();
    update(&project, &[]).exits(0).says("No plugin is installed");
    project.write(SOURCE, Unruly::verifier().bytes).ralph(&["plugin", "add", SOURCE]).exits(0);
    project.write(SOURCE, newer().bytes);
    update(&project, &["--yes"]).exits(0).never_says("pin");
    assert_eq!(project.third_party_plugins(), ["unruly 1.1.0 installed"]);

    let served = Unruly::verifier().posing_as("unruly 1.2.0 scripted none");
    let url = serve(served.bytes.clone(), 2);
    pin(&project, "unruly", &format!("source = '{url}', sha256 = '{}'", newer().sha256()));
    update(&project, &["--yes"]).exits(2).says("--sha256 HEX");
    let with_digest = |digest: String| update(&project, &["unruly", "--yes", "--sha256", &digest]);
    with_digest(newer().sha256()).exits(2).says("the sha256 of");
    with_digest(served.sha256()).exits(0);
    assert_eq!(project.third_party_plugins(), ["unruly 1.2.0 pinned"]);
}

#[test]
fn the_pin_that_is_offered_holds_no_path_of_this_machine() {
    let project = Project::new();
    project.add_plugin(&Unruly::verifier(), &[]).exits(0);
    let info = project.ralph(&["plugin", "info", "unruly"]).exits(0);
    info.says("commit the file as plugins/").says("source = \"plugins/");
    project.write("ralph.toml", "[[verify]]\nplugin = './unruly.wasm'\n");
    project.ralph(&["verify"]).exits(2).says("`ralph plugin add`, then use its name");
}
