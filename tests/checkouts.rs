//! The user's checkout as real projects have it: ignored files, nested repositories, old branches
//! and hooks.

use crate::support::Project;
use crate::support::loops::{assert_holds, story};

const JOBS: [&[&str]; 2] = [&["run"], &["run", "--jobs", "2"]];
const GIVE_UP: &str = "echo '<promise>BLOCKED</promise>'";

fn with_ignored_files(script: &str) -> Project {
    let project = Project::looping(2, script);
    project.write(".gitignore", ".env\ndata/\n").write(".env", "secret").write("data/db", "rows");
    project.commit("ignore");
    project
}

#[test]
fn what_was_ignored_is_neither_committed_nor_removed() {
    for command in JOBS {
        for (ending, code) in [("claim", 0), (GIVE_UP, 3)] {
            let meddle = "echo other > .gitignore; [ -e .env ] || { echo mine > .env; ln -s /nowhere data; }";
            let project = with_ignored_files(&format!("{meddle}; work; {ending}"));
            project.ralph(command).exits(code).says("no longer covers .env");
            assert_eq!([project.read(".env"), project.read("data/db")], ["secret", "rows"]);
            assert_eq!(project.git(&["log", "--all", "--format=%h", "--", ".env", "data"]), "");
        }
    }
}

#[test]
fn an_ignored_file_in_a_commits_way_is_moved_and_not_overwritten() {
    let project = with_ignored_files("echo '!.env' > .gitignore; echo theirs > .env; work; claim");
    project.ralph(JOBS[1]).exits(0).says("your ignored one is moved");
    assert_eq!(
        [project.read(".env"), project.read(".git/ralph/runs/1/displaced/.env")],
        ["theirs\n", "secret"]
    );
}

#[test]
fn the_files_of_a_nested_repository_are_committed() {
    for command in JOBS {
        for commit in ["git add .; git commit -qm first", "true"] {
            let script = format!(
                "git init -q $RALPH_STORY; cd $RALPH_STORY; echo code > main.js; {commit}; claim"
            );
            let project = Project::looping(2, &script);
            project.git(&["init", "--quiet", "mine"]);
            project.ralph(command).exits(0).says("US-1 was a repository of its own");
            assert_eq!(project.git(&["show", "HEAD:US-1/main.js"]), "code");
            assert!(project.exists("mine/.git"));
            let kept = ["US-1/.git-set-aside/HEAD", ".git/ralph/runs/1/displaced/US-1/.git/HEAD"];
            assert!(kept.iter().any(|path| project.exists(path)));
        }
    }
}

#[test]
fn only_the_users_conflicting_edits_give_way_to_a_parallel_story() {
    let script = r#"echo $$ >> "$OUTSIDE/hanging"; await go; work; echo theirs > README.md; claim"#;
    let project = Project::looping(2, script);
    let running = project.start_hanging(JOBS[1], 2);
    project.write("README.md", "mine").write("notes.txt", "mine").release("go");
    running.wait().exits(0).says("your uncommitted changes to README.md");
    assert_eq!(project.git(&["status", "--porcelain"]), "?? notes.txt");
    assert_eq!(project.saved("README.md"), ["mine"]);
}

#[test]
fn an_old_branch_never_replaces_a_newer_plan() {
    let project = Project::looping(1, "work; claim");
    project.ralph(&["run"]).exits(0);
    project.git(&["switch", "--quiet", "main"]);
    project.ralph(&["run", "--dry-run"]).exits(0).says("switches to ralph/work first");
    project.plan([story(2)]).commit("more");
    project.ralph(&["run"]).exits(2).says("a plan of its own, without US-2");
    project.git(&["merge", "--quiet", "--strategy=ours", "ralph/work", "--message=merge"]);
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.turns(), ["worker US-1", "worker US-2"]);
}

#[test]
fn the_command_that_is_printed_brings_set_aside_work_back() {
    let project = Project::looping(1, &format!("work; {GIVE_UP}"));
    project.write("README.md", "mine").write("notes.txt", "mine");
    project.ralph(&["run", "--allow-dirty"]).exits(3);
    let told = project.ralph(&["story", "done", "US-1"]).exits(0).says("is set aside").stderr;
    let command = told.split_once("back: git ").unwrap().1.lines().next().unwrap();
    project.git(&command.split(' ').collect::<Vec<_>>());
    assert_eq!([project.read("US-1.txt"), project.read("README.md")], ["US-1\n", "mine"]);
}

#[test]
fn hooks_in_an_ignored_folder_run_for_every_job() {
    for command in JOBS {
        let project = with_ignored_files("work; claim");
        project.executable(&project.root.join("data/hooks/pre-commit"), "echo objection; exit 1");
        project.git(&["config", "core.hooksPath", "data/hooks"]);
        project.ralph(&[command, &["--max-iterations", "2"]].concat()).exits(1).says("objection");
    }
}

#[test]
fn a_hook_that_refuses_the_message_stops_the_run_before_any_turn() {
    let project = Project::looping(1, "work; claim");
    project.executable(&project.root.join(".git/hooks/commit-msg"), r#"grep -q ^JIRA- "$1""#);
    project.ralph(&["run"]).exits(3).says("set `commit_subject`");
    assert!(project.turns().is_empty());
    project.write(
        "ralph.toml",
        format!("commit_subject = 'JIRA-7 {{title}} ({{id}})'\n{}", project.read("ralph.toml")),
    );
    project.ralph(&["resume"]).exits(0);
    assert_eq!(
        (project.commits(), project.turns().len()),
        (vec!["JIRA-7 Story 1 (US-1)".to_owned()], 1)
    );
}

#[test]
fn a_new_checkout_has_the_files_of_its_submodules() {
    let (project, library) = (Project::looping(2, ""), Project::new());
    let address = library.root.to_str().unwrap();
    project.git(&["-c", "protocol.file.allow=always", "submodule", "add", address, "lib"]);
    project.script("work; claim", "[[verify]]\nrun = 'cat lib/README.md'").commit("modules");
    project.ralph(&["verify", "--clean"]).exits(0).says("cat lib/README.md · passed");
    project.ralph(JOBS[1]).exits(0).says("cat lib/README.md · passed");
}

#[test]
fn work_in_a_folder_that_a_check_made_is_committed() {
    for command in JOBS {
        let project = Project::looping(2, "");
        let check = "[[verify]]\nrun = 'mkdir -p app/build; touch app/stamp app/build/$$'";
        project.script("mkdir -p app; cd app; work; claim", check).commit("check");
        project.ralph(command).exits(0);
        let committed = project.git(&["ls-tree", "-r", "--name-only", "HEAD", "app"]);
        assert_eq!(committed, "app/US-1.txt\napp/US-2.txt");
    }
}

#[test]
fn work_that_a_check_undoes_is_saved_and_counts_for_nothing() {
    for check in ["git reset -q --hard", "rm -f US-1.txt"] {
        let project = Project::looping(1, "");
        project.script("work; claim", &format!("[[verify]]\nrun = '{check}'")).commit("check");
        project.ralph(&["run", "--max-iterations=1"]).exits(1).says("undid the work on US-1.txt");
        assert_eq!(
            (project.states(), project.saved("US-1.txt")),
            ("open".into(), vec!["US-1".into()])
        );
    }
}

#[test]
fn checks_see_the_work_in_the_index() {
    for command in JOBS {
        let project = Project::looping(2, "");
        let check = "[[verify]]\nrun = 'git clean -fdq -e progress.txt; ! git ls-files | grep bad'";
        let script = "work; if [ $turn = 1 ]; then touch bad; else rm -f bad; fi; claim";
        project.script(script, check).commit("check");
        project.ralph(command).exits(0).says("claim rejected");
        assert_eq!(project.git(&["ls-files", "US-*", "bad"]), "US-1.txt\nUS-2.txt");
    }
}

#[test]
fn an_own_file_that_became_a_link_or_a_folder_is_put_back_and_nothing_else_is_touched() {
    let meddling = "ln -sf .env prd.json; ln -sf .env ralph.toml; rm progress.txt; \
        if [ $RALPH_STORY = US-1 ]; then ln -s .env progress.txt; else mkdir progress.txt; touch progress.txt/a; fi";
    for command in JOBS {
        let project = with_ignored_files(&format!("{meddling}; work; claim"));
        project.ralph(command).exits(0).says("prd.json is put back").never_says("conflict");
        assert_eq!(project.read(".env"), "secret");
        assert!(!project.read("progress.txt").contains("secret"));
        assert!(!project.git(&["ls-tree", "-r", "HEAD"]).contains("120000"));
        project.assert_clean();
    }
}

#[test]
fn a_plan_that_the_user_linked_stays_a_link() {
    let project = Project::looping(1, "ln -sf README.md prd.json; work; claim");
    std::fs::rename(project.root.join("prd.json"), project.outside.join("plan.json")).unwrap();
    std::os::unix::fs::symlink("../plan.json", project.root.join("prd.json")).unwrap();
    project.commit("link").ralph(&["run"]).exits(0);
    assert!(project.noted("plan.json").contains("true"));
    assert_eq!(project.read("README.md"), "A project.\n");
}

#[test]
fn flags_that_hide_changes_are_lifted_or_named() {
    for command in JOBS {
        let project = Project::looping(2, "work; echo edited > README.md; claim");
        project.git(&["config", "core.ignoreStat", "true"]);
        project.git(&["update-index", "--assume-unchanged", "README.md"]);
        project.git(&["update-index", "--skip-worktree", "prd.json"]);
        project.ralph(command).exits(0).never_says("ignore changes");
        assert_eq!(project.git(&["show", "HEAD:README.md"]), "edited");
        project.assert_clean();
    }
    let project = Project::looping(1, "work; claim");
    project.git(&["update-index", "--assume-unchanged", "README.md"]);
    project
        .write("README.md", "private")
        .ralph(&["run"])
        .exits(0)
        .says("ignore changes to README.md");
    assert_eq!(project.git(&["show", "HEAD:README.md"]), "A project.");
}

#[test]
fn a_sparse_checkout_takes_work_outside_its_folders_and_loses_no_file() {
    for command in JOBS {
        let project = Project::looping(2, "mkdir -p docs; cd docs; work; claim");
        project.write("in/a", "").write("out/a", "").commit("folders");
        project.git(&["sparse-checkout", "set", "in"]);
        project.ralph(command).exits(0).never_says("ignore changes");
        let committed = project.git(&["ls-tree", "-r", "--name-only", "HEAD", "docs", "out"]);
        assert_eq!(committed, "docs/US-1.txt\ndocs/US-2.txt\nout/a");
        assert!(!project.exists("out"));
        project.assert_clean();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn making_a_worktree_ends_with_ralph() {
    let project = Project::looping(2, "work; claim");
    let hook = r#"[ -d .git ] || { echo $$ >> "$OUTSIDE/hanging"; sleep 600; }"#;
    project.executable(&project.root.join(".git/hooks/post-checkout"), hook);
    project.start_hanging(JOBS[1], 1).signal(rustix::process::Signal::KILL);
    project.outlive("hanging");
}

/// The user runs `git act` right after each git command that has these `words`.
fn after_git(project: &Project, words: &str, act: &str) {
    let git = std::fs::read_link(project.outside.join("bin/git")).unwrap();
    let git = format!("'{}'", git.display());
    let then = format!(r#"case " $* " in *" {words} "*) {git} {act};; esac"#);
    project.program("git", &format!(r#"{git} "$@" || exit; {then}"#));
}

#[test]
fn a_branch_that_the_user_switches_to_as_the_run_begins_is_not_taken_for_the_plans() {
    let project = Project::looping(1, "work; claim");
    after_git(&project, "--force-create ralph/work", "switch -qc mine");
    project.ralph(&["run"]).exits(2).says("switched to mine");
    assert!(project.turns().is_empty());
}

#[test]
fn what_the_user_does_just_after_a_storys_commit_stands_and_so_does_the_commit() {
    for (act, newest) in
        [("switch -qc mine", "feat: US-1"), ("commit -q --allow-empty -m mine", "mine")]
    {
        let project = Project::looping(1, "work; claim");
        after_git(&project, "commit --quiet", act);
        let ran = project.ralph(&["run", "--json"]);
        assert!(project.git(&["log", "-1", "--format=%s"]).starts_with(newest));
        let commit = project.git(&["log", "--format=%H", "--grep=Ralph-Story", "ralph/work"]);
        assert_eq!(ran.events("done")[0]["commit"], commit);
    }
}

#[test]
fn the_ignored_files_of_a_folder_that_a_file_replaces_are_moved_and_not_deleted() {
    let project =
        with_ignored_files("[ -d config ] && git rm -qr config && touch config; work; claim");
    project.write("config/app", "").commit("folder").write("config/.env", "mine");
    project.ralph(JOBS[1]).exits(0).says("a folder that a file replaces");
    assert_eq!(project.read(".git/ralph/runs/1/displaced/config/.env"), "mine");
}

#[test]
fn an_ignored_file_that_moves_with_its_folder_goes_back_to_the_agent() {
    let script = "[ $turn = 1 ] && git mv config settings || echo local > .gitignore; claim";
    let project = Project::looping(1, script);
    project.write(".gitignore", "config/local").write("config/app", "").write("config/local", "");
    project.commit("folder").ralph(&["run"]).exits(0).says("ignored in another folder");
    assert_eq!(project.git(&["ls-files", "settings"]), "settings/app");
}

#[test]
fn what_the_user_stages_as_ralph_takes_the_index_is_never_lost() {
    let project = Project::looping(1, "work; claim");
    let stage = r#"update-index --add --cacheinfo "100644,$(echo $$ | git hash-object -w --stdin),$$" \
        2>/dev/null && echo $$ >> "$OUTSIDE/staged"; true"#;
    after_git(&project, "diff-index --cached", stage);
    project.ralph(&["run"]);
    let kept =
        project.git(&["log", "--all", "--name-only", "--format="]) + &project.git(&["ls-files"]);
    let staged = project.noted("staged");
    assert_ne!(staged, "");
    assert_holds(&kept, &staged.lines().collect::<Vec<_>>());
}

#[test]
fn a_stale_lock_of_the_reftable_backend_is_removed() {
    let script = r#"folder=$(git rev-parse --git-dir)/reftable; mkdir -p "$folder"
        touch "$folder/tables.list.lock"; work; claim"#;
    for command in JOBS {
        let project = Project::looping(2, script);
        // A git before 2.46 cannot convert, and ignores the file.
        let _ = project.command("git").args(["refs", "migrate", "--ref-format=reftable"]).output();
        project.ralph(command).exits(0).says("removed a stale reftable/tables.list.lock");
    }
}

#[test]
fn a_file_that_appears_during_the_opening_checks_outlasts_git_clean() {
    let project = Project::looping(1, "");
    let check = r#"[[verify]]
        run = '! mkdir "$OUTSIDE/once" || echo mine > notes.txt'"#;
    project.script("git clean -fdq; work; claim", check).commit("check");
    project.ralph(&["run"]).exits(0).says("keeps a copy");
    assert_eq!(project.saved("notes.txt"), ["mine"]);
}

#[test]
fn a_file_that_was_added_by_force_outlasts_a_change_to_gitignore() {
    let script = r#"if [ $turn = 1 ]; then
          echo '*.db' >> .gitignore; touch a.csv b.db c.tmp; git add -f a.csv b.db
        else echo '*.tmp' >> .gitignore; claim; fi"#;
    for workspace in ["--no-worktree", "--worktree"] {
        let project = Project::looping(1, script);
        project.write(".gitignore", "*.csv\n").commit("ignore");
        project.ralph(&["run", workspace]).exits(0).never_says("a.csv");
        let added =
            project.git(&["show", "--name-only", "--format=", "ralph/work", "*.[cdt][sbm]*"]);
        assert_eq!(added, "a.csv\nb.db");
    }
}

#[test]
fn a_file_of_the_agents_that_the_user_has_ignored_between_runs_is_not_committed() {
    let project = Project::looping(1, "[ $turn = 1 ] && touch junk || { work; claim; }");
    project.ralph(&["run", "--max-iterations=1"]).exits(1);
    project.write(".gitignore", "junk\n").ralph(&["resume"]).exits(0);
    assert_eq!(project.git(&["ls-files", "junk", "US-1.txt"]), "US-1.txt");
    assert!(project.exists("junk"));
}
