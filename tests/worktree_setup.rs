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
fn an_install_that_a_failure_ahead_of_it_stops_runs_again() {
    let script = r#"work; rm -f failing
        if [ $RALPH_STORY = US-2 ]; then await checking; echo new > uv.lock
        elif [ ! -e "$OUTSIDE/checking" ]; then touch failing; fi; claim"#;
    let check = r#"[[verify]]
        run = '[ ! -e failing ] || { touch "$OUTSIDE/checking"; until [ -e "$OUTSIDE/installing" ]; do sleep 0.02; done; false; }'"#;
    let project = Project::new();
    project
        .program("uv", r#"grep -q new uv.lock && mkdir "$OUTSIDE/installing" && sleep 600; true"#);
    project.plan([story(1), story(2)]).script(script, check).write("uv.lock", "old").commit("plan");
    project.ralph(&["run", "--worktree", "--jobs", "2"]).exits(0);
    assert_eq!(project.states(), "done done");
}

#[test]
fn uv_never_installs_a_worktree_into_the_users_environment() {
    let project = Project::looping(1, "work; claim");
    project.program("uv", r#"echo "$UV_PROJECT_ENVIRONMENT" > "$OUTSIDE/installed-into""#);
    project.write("uv.lock", "").commit("uv");
    let mut run = project.ralph_command(RUN);
    Ran::from(run.env("UV_PROJECT_ENVIRONMENT", &project.outside).output().unwrap()).exits(0);
    assert_eq!(project.noted("installed-into"), ".venv\n");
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
    let mut from_home =
        project.ralph_command(&[RUN, &["--check", "ls ~/the project/src"]].concat());
    from_home.env("GIT_CONFIG_GLOBAL", project.outside.join("home/.gitconfig"));
    let ran = Ran::from(from_home.env("HOME", &project.outside).output().unwrap());
    ran.exits(2).says("your checkout's code");
    project.write("calc/__init__.py", "").commit("package").write("calc/_version.py", "");
    project.program("tests", r#"echo "No module named 'calc._version'"; exit 1"#);
    project.git(&["branch", "--force", "ralph/work"]);
    run("tests").exits(3).says("lacks your untracked calc/_version.py");
    assert_eq!(project.turns().len(), 0);
}

#[test]
fn work_that_breaks_the_install_goes_back_to_the_agent() {
    let script = r#"echo two > packages/a/package.json
        [ $turn = 2 ] && echo two > package-lock.json; claim"#;
    for (lock, turns) in [("one\n", 2), ("stale before the run\n", 1)] {
        let project = Project::looping(1, script);
        let install = r#"[ "$(cat package-lock.json)" = "$(cat packages/a/package.json)" ] ||
            { echo out of sync; exit 1; }"#;
        project.program("npm", install).write("package.json", "{}");
        project.write("packages/a/package.json", "one\n").write("package-lock.json", lock);
        project.commit("plan").ralph(RUN).exits(0).says("out of sync");
        assert_eq!(project.turns().len(), turns);
        if turns == 2 {
            assert_holds(&project.prompt(2), &["packages/a/package.json", "out of sync"]);
            assert_eq!(project.git(&["show", "ralph/work:package-lock.json"]), "two");
        }
    }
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

/// Three stories in a row. The first runs `change` on the submodule `lib`, which holds README.md.
fn changing_a_submodule(change: &str, check: &str) -> Project {
    let library = Project::new();
    let project = Project::new();
    let address = library.root.to_str().unwrap();
    project.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", address, "lib"]);
    let mut stories = [1, 2, 3].map(story);
    stories[1]["dependsOn"] = json!(["US-1"]);
    stories[2]["dependsOn"] = json!(["US-1"]);
    let script = format!("if [ $RALPH_STORY = US-1 ]; then {change}; fi; work; claim");
    let rest = format!("[[verify]]\nrun = '{check}'\n");
    project.plan(stories).script(&script, &rest).commit("plan");
    project
}

fn gitlinks(project: &Project) -> Vec<String> {
    let listed = project.git(&["ls-tree", "-r", "ralph/work"]);
    let links = listed.lines().filter(|line| line.starts_with("160000"));
    links.map(|line| line.split_once('\t').unwrap().1.to_owned()).collect()
}

const MOVE: &str = "mkdir vendor; git mv lib vendor/lib";
const HAS_LIBRARY: &str = "cat lib/README.md || cat vendor/lib/README.md";

#[test]
fn a_story_may_remove_move_or_vendor_a_submodule() {
    let vendor = "git rm -qf lib; mkdir lib; echo own > lib/README.md; git add lib";
    let cases: [(&str, &str, &[&str]); 3] = [
        ("git rm -qf lib", "true", &[]),
        (MOVE, HAS_LIBRARY, &["vendor/lib"]),
        (vendor, HAS_LIBRARY, &[]),
    ];
    for (change, check, expected) in cases {
        for command in [&["run", "--worktree", "--jobs", "2"][..], &["run", "--jobs", "2"]] {
            let project = changing_a_submodule(change, check);
            project.write("lib/notes", "mine").write(".git/modules/lib/info/exclude", "notes");
            project.ralph(command).exits(0).never_says("undid");
            assert_eq!(gitlinks(&project), expected, "{change}");
            assert_eq!(project.turns().len(), 3);
            project.assert_clean();
            let is_in_place = !command.contains(&"--worktree");
            let folder = if is_in_place { ".git/ralph/runs/1/displaced/lib" } else { "lib" };
            assert_eq!(project.read(&format!("{folder}/notes")), "mine");
            assert_eq!(project.exists("vendor/lib/README.md"), is_in_place && change == MOVE);
        }
    }
}

#[test]
fn a_blocked_move_of_a_submodule_is_taken_back_whole() {
    for command in [RUN, &["run"]] {
        let change = format!("{MOVE}; echo '<promise>BLOCKED</promise>'; exit");
        let project = changing_a_submodule(&change, "cat lib/README.md");
        project.plan([1, 2].map(story)).commit("independent stories");
        project.ralph(command);
        assert_eq!(project.states(), "blocked done");
        assert_eq!(gitlinks(&project), ["lib"]);
        assert_eq!(project.read("lib/README.md"), "A project.\n");
    }
}

#[test]
fn a_submodule_that_is_not_checked_out_can_be_moved() {
    let project = changing_a_submodule(MOVE, "test ! -e lib/README.md");
    project.git(&["submodule", "deinit", "--quiet", "lib"]);
    project.ralph(RUN).exits(0);
    assert_eq!(gitlinks(&project), ["vendor/lib"]);
}

#[test]
fn a_submodule_that_is_only_half_removed_goes_back_to_the_agent() {
    let change = "rm -rf lib/.git .gitmodules; [ $turn = 2 ] && git rm -q --cached lib";
    let project =
        changing_a_submodule(&format!("git rm -q --cached .gitmodules; {change}"), "true");
    project.ralph(RUN).exits(0);
    assert_holds(&project.prompt(2), &["lib is still a submodule"]);
    assert_eq!(project.git(&["show", "ralph/work:lib/README.md"]), "A project.");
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
    // Its environment is in the project, or elsewhere: active, on PATH, or known only to a script.
    let cases = [
        (".venv", "", "lenient"),
        (".venv", "", "strict"),
        ("../venv", "active", "lenient"),
        ("../venv", "on PATH", "lenient"),
        ("../venv", "in a script", "lenient"),
        ("../venv", "in a script", "strict"),
    ];
    for (venv, found, mode) in cases {
        let project = Project::new();
        project.write(".gitignore", ".venv\nbuild\n*.egg-info\n__pycache__\n");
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
        let mode = format!("--config-settings=editable_mode={mode}");
        install(&project.root, folder.join("bin/pip"), &[&wanted[..], &[&mode]].concat());
        let mut run = project.ralph_command(THREE_JOBS);
        if found == "in a script" {
            project.program("tests", r#"exec "$OUTSIDE/venv/bin/pytest""#);
            run.args(["--check", "tests"]);
        } else if venv != ".venv" {
            let path = std::env::join_paths([folder.join("bin"), project.outside.join("bin")]);
            run.env("PATH", path.unwrap()).args(["--check", "pytest"]);
        }
        if found == "active" {
            run.env("VIRTUAL_ENV", &folder);
        }
        finishes_and_rejects_a_broken_story(&project, "src/calc/__init__.py", &mut run);
    }
}

#[test]
#[ignore = "needs Python"]
fn checks_import_the_worktrees_copy_of_a_package_deep_in_the_repository() {
    let project = Project::looping(1, "echo 'ok = False' > libs/py/core/calc.py; claim");
    project.write("libs/py/core/pyproject.toml", "").write("libs/py/core/calc.py", "ok = True\n");
    install(&project.commit("code").root, "python3", &["-m", "venv", "--without-pip", "../venv"]);
    let link = r#"for folder in ../venv/lib/*/site-packages; do echo "$PWD/libs/py/core" > $folder/calc.pth; done"#;
    install(&project.root, "sh", &["-c", link]);
    project.program("tests", r#"exec "$OUTSIDE/venv/bin/python" -c 'import calc; assert calc.ok'"#);
    let run = ["run", "--worktree", "--check", "tests", "--max-iterations", "1"];
    project.ralph(&run).exits(1).says("AssertionError");
}

#[test]
#[ignore = "needs Python"]
fn checks_do_not_import_another_jobs_worktree_from_a_shared_environment() {
    let script = r#"mkdir ../9; cp -r src ../9; echo 'ok = False' > src/calc.py
        for folder in "$OUTSIDE"/venv/lib/*/site-packages; do echo "$PWD/../9/src" > "$folder/calc.pth"; done
        claim"#;
    let project = Project::looping(1, script);
    project.write("pyproject.toml", "").write("src/calc.py", "ok = True\n").commit("code");
    install(&project.root, "python3", &["-m", "venv", "--without-pip", "../venv"]);
    project.program("tests", r#"exec "$OUTSIDE/venv/bin/python" -c 'import calc; assert calc.ok'"#);
    let run = ["run", "--worktree", "--check", "tests", "--max-iterations", "1"];
    project.ralph(&run).exits(1).says("AssertionError");
}
