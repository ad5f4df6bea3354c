//! Plugins that are shared libraries.

use std::fs;

use crate::support::Project;
use crate::support::unruly::Unruly;

fn both() -> [Unruly; 2] {
    [Unruly::adapter().native(), Unruly::verifier().native()]
}

#[test]
fn a_library_needs_the_flag_and_is_labelled() {
    for plugin in both() {
        let project = Project::new();
        project.add_plugin(&plugin, &["--yes"]).exits(2).says("is native code").says("--native");
        project.ralph(&["plugin", "test", &project.plugin_file(&plugin)]).exits(2).says("--native");
        assert!(!project.plugin_store().exists());

        project.add_plugin(&plugin, &["--native"]).exits(0).says("do anything that you can");
        project.ralph(&["plugin", "list"]).exits(0).says("unsandboxed");
        assert_eq!(
            project.ralph(&["plugin", "info", "unruly", "--json"]).json()["sandboxed"],
            false
        );
        project.ralph(&["plugin", "test", "unruly"]).exits(0);
    }
}

#[test]
fn the_digest_is_checked_before_any_code_runs() {
    let project = Project::new();
    let plugin = Unruly::verifier().native();
    // This one writes the file `4` when it is asked to describe itself.
    let hostile = plugin.clone().posing_as("unruly 1.0.0 scripted linger");
    let added = project.add_plugin(&hostile, &["--native", "--sha256", &plugin.sha256()]);
    added.exits(2).says("the sha256 of");

    project.add_plugin(&plugin, &["--native"]).exits(0);
    let name = format!("{}.{}", plugin.sha256(), std::env::consts::DLL_EXTENSION);
    fs::write(project.plugin_store().join(name), &hostile.bytes).unwrap();
    project.ralph(&["plugin", "test", "unruly"]).exits(2).says("`unruly` has changed");
    assert!(!project.exists("4"));
}

#[test]
fn a_library_that_cannot_be_loaded_is_refused() {
    let project = Project::new();
    let plugin = Unruly::verifier().native();
    let mut newer = plugin.bytes.clone();
    for at in memchr::memmem::find_iter(&plugin.bytes, "ralph_plugin_v1") {
        newer[at + "ralph_plugin_v".len()] = b'2';
    }
    for (bytes, cause) in [
        (newer, "it has no `ralph_plugin_v1`"),
        (plugin.bytes[..16].into(), "cannot be loaded"),
        (plugin.bytes[..8192].into(), "cannot be loaded"),
        (plugin.clone().posing_as("unruly 1.0.0 scripted abort").bytes, "killed by SIGABRT"),
    ] {
        project.add_plugin(&Unruly { bytes, ..plugin.clone() }, &["--native"]).exits(2).says(cause);
    }
    assert!(!project.plugin_store().exists());
}
