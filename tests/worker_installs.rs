//! The checks on a worker have the dependencies that the story's files name, and no others.

use crate::support::Project;
use crate::support::loops::assert_holds;
use crate::support::workers::{ONE_WORKER, TWO_WORKERS};

/// Installs the packages that `package.json` lists, one a line, and removes none.
const NPM: &str = r#"mkdir -p node_modules
    for name in $(cat package.json); do [ $name != unknown ] || exit 1; touch node_modules/$name; done"#;
/// The file `imports` stands for the code.
const CHECK: &str = r#"for list in imports */imports; do for name in $(cat $list 2>/dev/null); do
    ls $(dirname $list)/node_modules/$name || exit; done; done"#;

fn project(script: &str, settings: &str) -> Project {
    let rest = format!("[[verify]]\nrun = 'check'\n[proof]\nmode = 'off'\n{settings}{ONE_WORKER}");
    let project = Project::with_workers(1, &format!("{script}; claim"), &rest);
    project.program("npm", NPM).program("check", CHECK).write(".gitignore", "node_modules\n");
    project
}

#[test]
fn setup_runs_anew_when_a_story_changes_the_dependencies() {
    let script = "case $turn in
        1) echo new | tee package.json >> imports;;
        2) echo unknown > package.json;;
        3) printf 'old\nnew\n' > package.json;; esac";
    let project = project(script, "[parallel]\nsetup = 'npm ci && ln -s README.md link'");
    project.write("package.json", "old\n").write("imports", "old\n").commit("old");
    project.ralph(&["run"]).exits(0);
    assert_holds(&project.prompt(2), &["node_modules/old"]);
    assert_holds(&project.prompt(3), &["cannot be installed"]);
    assert_eq!(project.turns().len(), 3);
}

#[test]
fn the_packages_of_a_rejected_claim_do_not_stay() {
    let script = "echo new > imports; if [ $turn = 1 ]; then
        echo new | tee package.json package-lock.json; touch broken; else rm -f package* broken; fi";
    let project = project(script, "");
    project
        .commit("ignore")
        .ralph(&["run", "--max-iterations=2"])
        .exits(1)
        .says("node_modules/new");
}

#[test]
fn a_folder_is_installed_if_the_user_has_installed_there_or_a_story_has_made_it() {
    let script = "mkdir -p api; cd api; echo new | tee package.json package-lock.json imports";
    let project = project(script, "");
    for name in ["web/package.json", "web/imports", "web/node_modules/old"] {
        project.write(name, "old\n");
    }
    project.write("example/package.json", "unknown").write("example/package-lock.json", "");
    project.commit("web").ralph(&["run"]).exits(0).never_says("setup command");
    assert_eq!(project.turns().len(), 1);
}

#[test]
fn a_setup_that_is_stopped_because_the_claim_ahead_failed_does_not_end_the_run() {
    let setup = r#"[ -e "$OUTSIDE/checking" ] && mkdir "$OUTSIDE/installing" && sleep 600; true"#;
    let check = r#"echo $WORKER > "$OUTSIDE/opener"; [ -e wrong ] || exit 0; touch "$OUTSIDE/checking"
        until [ -e "$OUTSIDE/installing" ]; do sleep 0.02; done; false"#;
    // The worker that ran the opening check needs no setup for the first claim. The other does.
    let script = r#"touch "$OUTSIDE/$RALPH_STORY"; await US-1; await US-2; work; rm -f wrong
        if [ $turn -le 2 ] && grep -qx $WORKER "$OUTSIDE/opener"; then touch wrong
        else await checking; fi; claim"#;
    let settings =
        "[[verify]]\nrun = 'check'\n[proof]\nmode = 'off'\n[parallel]\nsetup = 'install'";
    let project = Project::with_workers(2, script, &format!("{settings}{TWO_WORKERS}"));
    project.program("install", setup).program("check", check).ralph(&["run"]).exits(0);
}
