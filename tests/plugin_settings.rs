//! The kinds of setting that a manifest's details add, from `ralph.toml` to the plugin.

use crate::support::unruly::Unruly;
use crate::support::{Project, Ran};

fn with_details() -> Project {
    let project = Project::new();
    let plugin = Unruly::verifier().posing_as("unruly 1.0.0 scripted details");
    project.add_plugin(&plugin, &[]).exits(0).says("run the command that you write in `script`");
    project
}

fn verify(project: &Project, settings: &str) -> Ran {
    project.write("ralph.toml", format!("[[verify]]\nplugin = 'unruly'\n{settings}\n"));
    project.ralph(&["verify"])
}

#[test]
fn values_and_defaults_reach_the_plugin() {
    let project = with_details();
    verify(&project, "act = 'settings'").exits(1).says(r#""min":82.5"#).says(r#""by":"line""#);
    verify(&project, "act = 'settings'\nmin = '7.25'\nby = 'Branch'\nlimits = { 'src/a' = 3 }")
        .exits(1)
        .says(r#""min":7.25"#)
        .says(r#""by":"branch""#)
        .says(r#""limits":{"src/a":3}"#);
    let info = project.ralph(&["plugin", "info", "unruly"]).exits(0);
    info.says("min (a number, by default 82.5)").says("by (one of line, branch");
}

#[test]
fn a_wrong_value_is_refused_with_its_line() {
    let project = with_details();
    for (setting, cause) in [
        ("min = 'most'", "must be a number"),
        ("min = nan", "must be a number"),
        ("by = 'brnch'", "did you mean `branch`?"),
        ("limits = 3", "must be a table"),
        ("script = ' '", "must be a shell command"),
        ("program = 'sh cover.sh'", "it takes no arguments"),
    ] {
        verify(&project, setting).exits(2).says("ralph.toml:3").says(cause);
    }
}

#[test]
fn only_the_users_very_command_may_run() {
    let project = with_details();
    let asking = |with| {
        verify(&project, &format!("act = 'shell'\nscript = 'echo $((6*7))'\nwith = '{with}'"))
    };
    asking("echo $((6*7))").says("42");
    asking("echo $((6*7)); echo more").says("a command that it did not declare");

    let grasping = Unruly::verifier().posing_as("unruly 1.0.0 scripted self-grant");
    project.add_plugin(&grasping, &[]).exits(2).says("it can have no default");
}

#[test]
fn a_crash_after_a_failed_request_names_that_failure() {
    let ran = verify(&with_details(), "act = 'unwrap'\nwith = 'absent.txt'");
    ran.exits(1).says("did not handle an error from ralph").says("absent.txt");
}
