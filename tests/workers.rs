//! `[[workers]]` and `ralph worker`, over a local command.

use std::fs;

use serde_json::json;

use crate::support::loops::{CHECK, assert_holds, story};
use crate::support::workers::{ONE_WORKER, TWO_WORKERS};
use crate::support::{Project, Ran};

/// The first two stories wait for each other, so they pass only if they run at once.
const MEET: &str = r#"touch "$OUTSIDE/$RALPH_STORY"; await US-1; await US-2"#;

fn add_to_config(project: &Project, text: &str) {
    project.write("ralph.toml", project.read("ralph.toml") + text);
    project.git(&["commit", "--quiet", "--all", "--amend", "--no-edit"]);
}

#[test]
fn turns_and_checks_run_on_the_workers_and_the_coordinator_commits() {
    let script = format!(
        r#"{MEET}; echo "$WORKER $RALPH_JOB" >> "$OUTSIDE/agents"; work; ls US-* > "$RALPH_STORY.seen"
        git remote >> "$OUTSIDE/remotes"; echo "learned in $RALPH_STORY" >> progress.txt
        echo "said in $RALPH_STORY"; claim"#
    );
    let (project, mut stories) = (Project::new(), [1, 2, 3, 4].map(story));
    stories[3]["dependsOn"] = json!(["US-1", "US-2", "US-3"]);
    let check = "[[verify]]\nrun = 'echo \"${WORKER:-here}\" >> \"$OUTSIDE/checks\"'";
    project.plan(stories).script(&script, &format!("{check}{TWO_WORKERS}"));
    project.launcher("worker").commit("plan").git(&["remote", "add", "origin", "../nowhere"]);
    project.ralph(&["run"]).exits(0).says("worker 2 (launch) is ready");

    assert_eq!(project.states(), "done done done done");
    assert_holds(&project.read("US-4.seen"), &["US-1.txt", "US-3.txt"]);
    assert_eq!(project.read("progress.txt").matches("learned in").count(), 4);
    assert_eq!(project.git(&["log", "-4", "--format=%an %cn"]), ["Test Test"; 4].join("\n"));
    for worker in project.noted("workers").lines() {
        assert_holds(&project.noted("agents"), &[worker, " 1\n", " 2\n"]);
        assert_holds(&project.noted("checks"), &[worker]);
    }
    assert!(!project.noted("checks").contains("here") && project.noted("remotes").is_empty());
    project.ralph(&["logs", "--turn", "4"]).exits(0).says("said in US-4");
    project.assert_clean();
    project.assert_workers_are_gone();
}

#[test]
fn the_check_that_decides_sees_nothing_but_the_tree() {
    let script = "work; if [ $turn = 1 ]; then touch ignored; else touch tracked; fi; claim";
    let check = "[[verify]]\nrun = '[ ! -f US-1.txt ] || [ -f ignored ] || cat tracked'";
    let project = Project::with_workers(1, script, &format!("{check}{ONE_WORKER}"));
    fs::write(project.root.join(".git/info/exclude"), "ignored\n").unwrap();
    project.ralph(&["run"]).exits(0);
    assert_holds(&project.prompt(2), &["tracked"]);
    assert!(project.exists("tracked") && !project.exists("ignored"));
}

#[test]
fn a_file_that_git_refuses_is_not_left_behind_in_silence() {
    let script = "[ $turn = 1 ] && work && mkdir .GIT && touch .GIT/file; claim";
    let project = Project::with_workers(1, script, ONE_WORKER);
    project.ralph(&["run"]).exits(0);
    assert_holds(&project.prompt(2), &["git refuses to add .GIT/file"]);
    assert!(project.exists("US-1.txt"));
}

#[test]
fn a_worker_gets_only_what_it_lacks() {
    let project = Project::with_workers(3, "work; claim", ONE_WORKER);
    let mut seed = 1_u64;
    let mut noise = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 56) as u8
    };
    project.write("large", Vec::from_iter((0..1_000_000).map(|_| noise()))).commit("large");
    project.launcher(r#"tee "$OUTSIDE/sent" | worker | tee "$OUTSIDE/returned""#);
    project.ralph(&["run"]).exits(0);
    let (sent, returned) = (project.noted("sent").len(), project.noted("returned").len());
    assert!((1_300_000..1_600_000).contains(&sent) && returned < 200_000, "{sent} {returned}");
}

#[test]
fn conflicts_go_back_to_an_agent_who_can_see_both_sides() {
    let script = format!(
        r#"{MEET}; if [ $turn = 3 ]; then
          git show "$(sed -n 's|.*\(refs/ralph/[^:]*\):.*|\1|p' "$1" | head -n 1):data" >> data
        else printf '\0%s' "$RALPH_STORY" > data; fi; claim"#
    );
    let project = Project::with_workers(2, &script, TWO_WORKERS);
    project.ralph(&["run"]).exits(0);
    assert_holds(&project.read("data"), &["US-1", "US-2"]);
}

#[test]
fn what_a_worker_saves_and_the_work_of_a_blocked_story_are_kept_here() {
    let script = "echo first > own; git add own; git commit -qm mine; echo second > own
        git gc --quiet --prune=now; echo '<promise>BLOCKED</promise> no way'";
    let project = Project::with_workers(1, script, ONE_WORKER);
    project.ralph(&["run"]).exits(3);
    assert!(project.saved("own").contains(&"second".to_owned()));
    assert_holds(&project.git(&["log", "--glob=refs/ralph", "--format=%s"]), &["mine"]);
    project.git(&["fsck", "--no-dangling"]);
}

#[test]
fn an_agents_stash_and_side_branch_come_home_and_an_ignored_file_is_named() {
    let script = "echo stashed > README.md; git stash -q; git switch -qc idea; echo idea > idea.txt
        git add idea.txt; git commit -qm idea; git commit -q --allow-empty -m more; git tag more
        git reset -q HEAD~; git switch -q --detach HEAD~; echo x > local.csv
        work; claim";
    let project = Project::with_workers(1, script, ONE_WORKER);
    let ran = project.write(".gitignore", "local.csv").commit("ignore").ralph(&["run"]).exits(0);
    ran.says("left a stash")
        .says("left the branch idea")
        .says("left the tag more")
        .says("goes with the worker");
    assert_holds(&project.git(&["log", "-p", "-m", "--glob=refs/ralph"]), &["+stashed", "+idea"]);
}

#[test]
fn an_ignored_specification_reaches_a_worker() {
    let project = Project::with_workers(1, "cp .kiro/specs/a/design.md seen; claim", ONE_WORKER);
    project.write(".gitignore", ".kiro").commit("ignore");
    project.write(".kiro/specs/a/tasks.md", "# Plan\n\n- [ ] 1. Add a\n");
    project.write(".kiro/specs/a/design.md", "The design.");
    project.ralph(&["run", "--prd", ".kiro/specs/a/tasks.md"]).exits(0);
    assert_eq!(project.read("seen"), "The design.");
}

#[test]
fn what_the_checks_write_is_no_work_on_any_worker() {
    let rest = format!("[[verify]]\nrun = 'echo $$ > report.out'{TWO_WORKERS}");
    let project = Project::with_workers(2, &format!("{MEET}; work; claim"), &rest);
    project.ralph(&["run"]).exits(0).never_says("the checks changed files");
    assert_eq!(project.git(&["log", "--format=%s", "--", "report.out"]), "");
}

#[test]
fn a_worker_is_set_up_like_a_worktree_and_hooks_run_here() {
    let rest = "[[verify]]\nrun = 'test -f prepared && ./local/tool'\n[workspace]\ncopy = ['local']\n\
        [parallel]\nsetup = 'touch prepared'";
    let script = "test -f prepared && ./local/tool && work; claim";
    let project = Project::with_workers(1, script, &format!("{rest}{ONE_WORKER}"));
    project.executable(&project.root.join("local/tool"), "true");
    let hook = r#"test -f prepared && echo "${WORKER:-here}" >> "$OUTSIDE/hooks""#;
    project.executable(&project.root.join(".git/hooks/pre-commit"), hook);
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.noted("hooks"), "here\n");
    assert_eq!(project.git(&["ls-files", "local", "prepared", "US-1.txt"]), "US-1.txt");
}

#[test]
fn hidden_tests_reach_the_checks_and_never_an_agent() {
    let script = r#"ls ../../hidden/* >> "$OUTSIDE/seen"; echo $turn > US-1.txt; claim"#;
    let rest =
        "[[verify]]\nrun = '[ ! -f secret.sh ] || sh secret.sh'\n[proof]\nhidden = '../hidden'";
    let project = Project::with_workers(1, script, &format!("{rest}{ONE_WORKER}"));
    project.write("../hidden/US-1/secret.sh", "grep -q 2 US-1.txt");
    project.ralph(&["run"]).exits(0);
    assert_eq!((project.read("US-1.txt"), project.noted("seen")), ("2\n".into(), String::new()));
}

#[test]
fn the_oracle_runs_on_a_worker_and_the_coordinator_counts_the_cost() {
    let script = r#"echo "$WORKER" >> "$OUTSIDE/where"; if [ "$RALPH_ROLE" = oracle ]; then
        echo '{"verdict": "A", "criteria": [{"criterion": "'$RALPH_STORY'.txt exists", "met": true, "evidence": "README.md:1"}], "missing": []}'
        else work; claim; fi"#;
    let project = Project::talking(3, script, "");
    add_to_config(project.launcher("worker"), ONE_WORKER);
    project.ralph(&["run", "--oracle", "--max-cost", "0.5"]).exits(1).says("$0.50 used");
    assert_eq!(project.turns(), ["worker US-1", "oracle US-1"]);
    assert_eq!(project.noted("where"), project.noted("workers").repeat(2));
    assert_eq!(project.states(), "done open open");
}

#[test]
fn a_workers_key_is_its_own_and_reaches_no_commit() {
    let script = r#"echo "$API_KEY $PLAIN" >> "$OUTSIDE/keys"; echo "key $API_KEY" >> progress.txt
        if [ $turn = 1 ]; then echo "$API_KEY" > US-1.txt; else work; fi; claim"#;
    let project = Project::with_workers(1, script, ONE_WORKER);
    let own = "[agents.scripted]\nadapter = 'custom'\nenv = { API_KEY = 'coordinators-key', PLAIN = 'plain' }";
    project.write("../home/.config/ralph/config.toml", own);
    project.launcher("export API_KEY=the-workers-own-key; worker").ralph(&["run"]).exits(0);
    assert_eq!(project.noted("keys"), "the-workers-own-key plain\n".repeat(2));
    assert_holds(&project.prompt(2), &["US-1.txt ($API_KEY)"]);
    assert!(!project.git(&["log", "--patch"]).contains("the-workers-own-key"));
}

#[test]
fn a_worker_needs_the_very_build_of_each_plugin_and_the_agent() {
    let rest = format!("[[verify]]\nplugin = 'old-check'{ONE_WORKER}");
    let project = Project::with_workers(1, "work; claim", &rest);
    let store = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/1.0/plugins/.");
    fs::create_dir_all(project.plugin_store()).unwrap();
    let copied = project.command("cp").args(["-R", store]).arg(project.plugin_store()).status();
    assert!(copied.unwrap().success());
    project.ralph(&["doctor"]).exits(0).says("launch has this ralph, the plugins and the agents");
    project.launcher(r#"export HOME="$OUTSIDE/elsewhere"; worker"#);
    project.ralph(&["doctor"]).exits(2).says("plugin `old-check`").says("not installed");
    project.ralph(&["run"]).exits(3).says("no worker can be used").says("plugin `old-check`");
    assert!(project.turns().is_empty());

    let project = Project::talking(1, "work; claim", "");
    add_to_config(project.launcher("worker"), ONE_WORKER);
    let apart = project.outside.join("apart");
    fs::create_dir(&apart).unwrap();
    fs::rename(project.outside.join("bin/talker"), apart.join("talker")).unwrap();
    project.ralph(&["doctor"]).exits(4).says("launch: ").says("talker");
    project.launcher(r#"PATH="$PATH:$OUTSIDE/apart"; worker"#).ralph(&["run"]).exits(0);
}

#[test]
fn a_shallow_clone_with_its_project_in_a_folder_works_on_a_branch_of_its_own() {
    let mut project = Project::new();
    project.root.push("app");
    project
        .plan([story(1)])
        .script("git log > /dev/null && work; claim", &format!("{CHECK}{ONE_WORKER}"));
    project.launcher("worker").commit("plan");
    let origin = format!("file://{}", project.outside.join("the project").display());
    project.git(&["clone", "--quiet", "--depth=1", &origin, "../../shallow"]);
    project.root = project.outside.join("shallow/app");
    project.ralph(&["run", "--worktree"]).exits(0);
    assert_eq!(project.git(&["show", "ralph/work:app/US-1.txt"]), "US-1");
    assert!(!project.exists("US-1.txt"));
}

#[test]
fn a_persons_work_is_verified_on_a_worker() {
    let rest = format!("[[verify]]\nrun = 'test -n \"$WORKER\"'{ONE_WORKER}");
    let project = Project::with_workers(1, "exit 1", &rest);
    project.git(&["switch", "--quiet", "--create", "ralph/work"]);
    project.write("US-1.txt", "mine\n").ralph(&["story", "done", "US-1", "--verify"]).exits(0);
    assert_eq!(project.git(&["show", "HEAD:US-1.txt"]), "mine");
    project.assert_clean();
}

#[test]
fn what_workers_cannot_do_is_said_before_anything_starts() {
    for (file, text, named) in [
        (".gitmodules", "[submodule \"a\"]\n", "submodules"),
        ("art/.gitattributes", "*.png filter=lfs -text\n", "LFS"),
    ] {
        let project = Project::with_workers(1, "work; claim", ONE_WORKER);
        project.write(file, text).commit("more").ralph(&["run"]).exits(2).says(named);
    }
    for (entry, said) in [
        ("jobs = 2", "either `command` or `kubernetes`"),
        ("command = 'a'\nkubernetes = { image = 'b' }", "either `command` or `kubernetes`"),
        ("kubernetes = { namespace = 'a' }", "names no image"),
        ("kubernetes = { imag = 'a' }", "did you mean `image`?"),
        ("command = 'a'\njobs = 0", "1 or more"),
        ("command = 'a'\ntimeout = 'off'", "2s or more"),
    ] {
        let project = Project::with_workers(1, "", &format!("[[workers]]\n{entry}"));
        project.ralph(&["run"]).exits(2).says(said).says("ralph.toml:");
    }
    let project = Project::with_workers(1, "work; claim", ONE_WORKER);
    project.ralph(&["loop", "Write task.txt"]).exits(0).says("this runs on this machine");
    project.ralph(&["worker"]).exits(2).says("a container needs -i");
    assert_eq!(project.noted("workers"), "");
}

#[test]
fn a_worker_on_this_machine_does_not_test_the_users_checkout() {
    let check = format!("[[verify]]\nrun = 'test ! -e \"$PYTHONPATH/bad\"'\n{ONE_WORKER}");
    let project = Project::with_workers(1, "touch src/bad; claim", &check);
    project.write("src/code.py", "").commit("code");
    let mut run = project.ralph_command(&["run", "--max-iterations", "1"]);
    let ran = Ran::from(run.env("PYTHONPATH", project.root.join("src")).output().unwrap());
    ran.exits(1).says("claim rejected");
}
