//! A worktree works without being configured, and its checks test its own code.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::loops::{CHECK, assert_holds, story};
use crate::support::{Project, Ran};

const RUN: &[&str] = &["run", "--worktree"];
const THREE_JOBS: &[&str] = &["run", "--worktree", "--jobs", "3", "--json"];
const PNPM: &str = "pnpm@10.18.0";

#[test]
fn each_job_has_a_number_and_the_files_in_copy() {
    let script = r#"touch "$OUTSIDE/$RALPH_STORY"; await US-1; await US-2
        echo "$RALPH_JOB" > "$RALPH_STORY.job"; claim"#;
    let check = r#"test -n "$RALPH_JOB" && cat .env certs/key local.txt"#;
    let project = Project::looping(2, "");
    project.write(".gitignore", ".env\ncerts\n");
    project.script(script, "[workspace]\ncopy = ['.env', 'certs', 'local.*']").commit("plan");
    project.write(".env", "A=1").write("certs/key", "key").write("local.txt", "mine");
    project.ralph(&[RUN, &["--jobs", "2", "--check", check]].concat()).exits(0);
    let job = |story: &str| project.git(&["show", &format!("ralph/work:{story}.job")]);
    let mut jobs = [job("US-1"), job("US-2")];
    jobs.sort();
    assert_eq!(jobs, ["1", "2"]);
    assert_eq!(project.git(&["ls-tree", "ralph/work", ".env", "certs", "local.txt"]), "");
}

#[test]
fn a_worktree_in_which_the_checks_cannot_work_costs_no_turn() {
    let project = Project::looping(1, "work; claim");
    project.write(".gitignore", "deps\n.env\n").write("check.sh", "cat .env").commit("plan");
    project.executable(&project.root.join("deps/runner"), "true").write(".env", "");
    let run = |check: &str| project.ralph(&[RUN, &["--check", check]].concat());
    run("deps/runner").exits(3).says("lacks your untracked deps");
    run("sh check.sh").exits(3).says(r#"copy = [".env"]"#);
    run(&format!("cd '{}' && true", project.root.display())).exits(2).says("your checkout's code");
    assert_eq!(project.turns().len(), 0);
}

#[test]
fn dependencies_are_installed_again_when_a_story_changes_them() {
    let script = r#"[ $RALPH_STORY = US-1 ] && echo two > package-lock.json; work; claim"#;
    let project = Project::looping(2, script);
    let install =
        r#"echo "$1" >> "$OUTSIDE/npm"; mkdir -p node_modules; cp package-lock.json node_modules"#;
    project.program("npm", install).write("package.json", "{}");
    project.write("package-lock.json", "one\n").commit("plan");
    let check = r#"[ "$(cat package-lock.json)" = "$(cat node_modules/package-lock.json)" ]"#;
    project.ralph(&[RUN, &["--check", check]].concat()).exits(0);
    assert_eq!((project.noted("npm").as_str(), project.turns().len()), ("ci\nci\n", 2));
    assert_eq!(project.git(&["ls-tree", "ralph/work", "node_modules"]), "");
}

#[test]
fn a_link_to_the_users_packages_is_refused() {
    let project = Project::looping(1, "work; claim");
    let setup = "[parallel]\nsetup = 'ln -s \"$RALPH_PROJECT/node_modules\" .'";
    project.write(".gitignore", "node_modules\n").write("core/index.js", "");
    project.script("work; claim", &format!("{CHECK}{setup}")).commit("plan");
    project.write("node_modules/other/index.js", "");
    std::os::unix::fs::symlink("../core", project.root.join("node_modules/core")).unwrap();
    project.ralph(RUN).exits(3).says("node_modules/core leads to");
    assert_eq!(project.turns().len(), 0);
}

#[test]
fn submodules_come_from_the_checkout_when_their_remote_is_gone() {
    let library = Project::new();
    let project = Project::looping(1, "work; claim");
    let address = library.root.to_str().unwrap();
    project.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "--quiet",
        address,
        "lib",
    ]);
    project.commit("plan");
    drop(library);
    project.ralph(&[RUN, &["--check", "cat lib/README.md"]].concat()).exits(0);
    assert_eq!(project.git(&["diff", "--name-only", "main", "ralph/work", "--", "lib"]), "");
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn what_init_wrote_joins_a_commit_that_was_made_in_a_worktree() {
    let project = Project::looping(2, "work; claim");
    project.ralph(&["init", "--yes"]).exits(0).says("ralph init --worktree");
    project.ralph(&["run", "--jobs", "2"]).exits(0);
    assert_holds(&project.git(&["show", "HEAD:.gitignore"]), &[".ralph/"]);
    project.assert_clean();
}

/// With this machine's own environment, which says where its package registries are.
fn install(folder: &Path, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) {
    Ran::from(Command::new(program).args(args).current_dir(folder).output().unwrap()).exits(0);
}

/// Three stories at once, of which the second breaks `source` at its first try.
fn finishes_and_rejects_a_broken_story(project: &Project, source: &str, run: &mut Command) {
    let script = format!(
        r#"touch "$OUTSIDE/$RALPH_STORY"; await US-1; await US-2; await US-3; work
        if [ $RALPH_STORY = US-2 ] && mkdir "$OUTSIDE/broken"; then edit 's/a + b/a - b/' {source}
        else edit 's/a - b/a + b/' {source}; fi; claim"#
    );
    project.plan([1, 2, 3].map(story)).script(&script, "").commit("plan");
    let ran = Ran::from(run.output().unwrap()).exits(0);
    let failed = ran.events("failed");
    assert_eq!(failed.iter().map(|event| &event["item"]).collect::<Vec<_>>(), ["US-2"], "{ran:?}");
    assert_eq!(ran.events("done").iter().filter(|event| event["verified"] == true).count(), 3);
    assert_holds(&project.git(&["show", &format!("ralph/work:{source}")]), &["a + b"]);
    project.assert_clean();
}

#[test]
#[ignore = "needs Node.js, and installs pnpm"]
fn a_real_pnpm_workspace() {
    let project = Project::new();
    install(&project.outside, "npm", &["install", "--prefix", "tools", PNPM]);
    assert!(project.allow("node"));
    project.program("pnpm", r#"exec node "$OUTSIDE/tools/node_modules/pnpm/bin/pnpm.cjs" "$@""#);
    let app = json!({"name": "app", "dependencies": {"calc": "workspace:*"}, "scripts": {"test": "node --test"}});
    let test =
        "require('node:test')('add', () => require('assert').equal(require('calc')(1, 2), 3));";
    project.write(".gitignore", "node_modules\n").write(".npmrc", "update-notifier=false\n");
    project.write("package.json", r#"{"private": true}"#);
    project.write("pnpm-workspace.yaml", "packages: ['packages/*']\n");
    project.write("packages/calc/package.json", r#"{"name": "calc", "version": "1.0.0"}"#);
    project.write("packages/calc/index.js", "module.exports = (a, b) => a + b;\n");
    project.write("packages/app/package.json", app.to_string());
    project.write("packages/app/add.test.js", test);
    Ran::from(project.command("pnpm").args(["install", "--offline"]).output().unwrap()).exits(0);
    let mut run = project.ralph_command(THREE_JOBS);
    finishes_and_rejects_a_broken_story(&project, "packages/calc/index.js", &mut run);
}

#[test]
#[ignore = "needs Python, and installs pytest"]
fn a_real_python_project_with_an_editable_install() {
    // Its environment is in the project, or active and elsewhere, or only on PATH.
    for (venv, is_active) in [(".venv", false), ("../venv", true), ("../venv", false)] {
        let project = Project::new();
        project.write(".gitignore", ".venv\n*.egg-info\n__pycache__\n");
        project.write(
            "pyproject.toml",
            "[project]\nname = 'calc'\nversion = '1'\n[tool.pytest.ini_options]\n",
        );
        project.write("src/calc/__init__.py", "def add(a, b):\n    return a + b\n");
        project.write(
            "tests/test_add.py",
            "import calc\ndef test_add():\n    assert calc.add(1, 2) == 3\n",
        );
        install(&project.root, "python3", &["-m", "venv", venv]);
        let folder = project.root.join(venv).canonicalize().unwrap();
        let wanted = ["install", "--quiet", "--no-compile", "pytest==8.4.2", "--editable", "."];
        install(&project.root, folder.join("bin/pip"), &wanted);
        let mut run = project.ralph_command(THREE_JOBS);
        if venv != ".venv" {
            let path = std::env::join_paths([folder.join("bin"), project.outside.join("bin")]);
            run.env("PATH", path.unwrap()).args(["--check", "pytest"]);
        }
        if is_active {
            run.env("VIRTUAL_ENV", &folder);
        }
        finishes_and_rejects_a_broken_story(&project, "src/calc/__init__.py", &mut run);
    }
}
