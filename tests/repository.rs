//! The repository is the user's: they use git during a run, an agent strays, and some files must
//! never be committed.

use rustix::process::Signal;

use crate::support::loops::assert_holds;
use crate::support::{Project, Ran, wait_until};

const JOBS: [&[&str]; 2] = [&["run"], &["run", "--jobs", "2"]];
const GIVE_UP: &str = "echo '<promise>BLOCKED</promise>'";
/// Scripts play the user with this, which is git without the agent's committer name.
const USER: &str = r#"user() { (unset GIT_COMMITTER_NAME; git -C "$OUTSIDE/the project" "$@"); }
mine() { echo "$1" > "$OUTSIDE/the project/mine.txt"; user add mine.txt; user commit -qm "$1" mine.txt; }"#;
const SECRET: &str = "made-up-0123456789";

/// `script` is the agent, and `check` the check. The proof would run it more often.
pub fn project(stories: usize, script: &str, check: &str) -> Project {
    let project = Project::looping(stories, "");
    project.program("check", &format!("{USER}\n{check}"));
    let rest = "[[verify]]\nrun = 'check'\n[proof]\nmode = 'off'\n";
    project.script(&format!("{USER}\n{script}"), rest).git(&[
        "commit",
        "-qa",
        "--amend",
        "--no-edit",
    ]);
    project
}

pub fn sh(project: &Project, script: &str) {
    Ran::from(project.command("sh").args(["-ec", script]).output().unwrap()).exits(0);
}

fn files(project: &Project) -> String {
    project.git(&["ls-tree", "-r", "--name-only", "HEAD"])
}

#[test]
fn a_commit_of_the_users_in_the_middle_of_a_repair_costs_no_story() {
    let project = Project::looping(2, "[ $turn = 2 ] && git reset -q --hard HEAD~; work; claim");
    // The repair saves what the turn left before it moves the branch back.
    let hook = r#"[ "$1" = committed ] && grep -q refs/ralph/1/us-2 && mkdir "$OUTSIDE/once" 2>/dev/null || exit 0
        git commit -q --allow-empty -m mine"#;
    project.executable(&project.root.join(".git/hooks/reference-transaction"), hook);
    project.ralph(&["run"]).exits(0).says("your commits");
    assert_eq!(project.commits(), ["feat: US-1 - Story 1", "feat: US-2 - Story 2"]);
}

#[test]
fn the_users_commit_stays_and_the_agents_does_not() {
    for script in [
        "mine one; work; git add -A; git commit -qm agents; claim",
        "mine one; git reset -q --hard HEAD~1; work; claim",
        "git config core.logAllRefUpdates false; rm -r .git/logs; mine one; work; claim",
    ] {
        let project = project(1, script, "true");
        project.ralph(&["run"]).exits(0).says("someone else moved ralph/work");
        assert_eq!(project.commits(), ["one", "feat: US-1 - Story 1"], "{script}");
        assert_eq!(project.git(&["show", "HEAD:mine.txt"]), "one");
        project.assert_clean();
    }
}

#[test]
fn the_users_commit_is_not_the_agents_work() {
    let project = project(1, "mine one; claim", "true");
    project.ralph(&["run", "--max-iterations=1"]).exits(1).says("nothing in the project has");
}

#[test]
fn the_users_commit_during_the_checks_stays() {
    for command in JOBS {
        let check = r#"! ls US-* || ! mkdir "$OUTSIDE/once" || mine one"#;
        let project = project(2, "work; claim", check);
        project.ralph(command).exits(0);
        assert_eq!((project.commits()[0].as_str(), project.commits().len()), ("one", 3));
        assert_eq!(project.git(&["show", "HEAD:mine.txt"]), "one");
    }
}

#[test]
fn the_users_commit_during_a_review_stays() {
    let script =
        r#"[ $RALPH_ROLE = oracle ] && { mkdir "$OUTSIDE/once" && mine one; exit; }; work; claim"#;
    let project = project(1, script, "true");
    project.ralph(&["run", "--oracle", "--max-iterations=1"]).never_says("may only read");
    assert_eq!(project.commits(), ["one"]);
}

#[test]
fn the_run_stops_when_the_user_leaves_the_branch_and_goes_on_when_they_return() {
    let leave = r#"! ls US-* || ! mkdir "$OUTSIDE/once" || user switch -qc mine"#;
    for (script, check) in [(leave, "true"), ("true", leave)] {
        let project = project(1, &format!("work; {script}; claim"), check);
        project.ralph(&["run"]).exits(3).says("switch back to ralph/work");
        assert_eq!(project.git(&["branch", "--show-current"]), "mine");
        project.git(&["switch", "--quiet", "ralph/work"]);
        project.ralph(&["resume"]).exits(0);
        assert_eq!(project.commits(), ["feat: US-1 - Story 1"]);
    }
}

#[test]
fn what_the_user_saves_during_the_checks_is_never_rolled_back() {
    let project = project(1, "work; claim", "! ls US-* || echo saved >> notes.md");
    project.ralph(&["run"]).exits(0).says("notes.md changed while the checks ran");
    assert_eq!(project.read("notes.md"), "saved\nsaved\n");
}

#[test]
fn a_file_from_the_time_of_the_first_checks_is_committed_once_the_agent_edits_it() {
    let check = "[ -e util.sh ] || echo todo > util.sh";
    let project = project(1, "echo done >> util.sh; work; claim", check);
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.git(&["show", "HEAD:util.sh"]), "todo\ndone");
}

#[test]
fn the_lock_of_a_running_git_is_waited_for() {
    for command in JOBS {
        let project = project(2, r#"echo $$ >> "$OUTSIDE/hanging"; await go; work; claim"#, "true");
        let editor = r#"touch "$OUTSIDE/go"; until grep -qs -e 'locked the index' -e 'waits to be' \
            .git/ralph/runs/1/journal.jsonl; do sleep 0.05; done; echo mine > "$1""#;
        let running = project.program("editor", editor).start_hanging(command, 1);
        sh(&project, "echo mine >> README.md; GIT_EDITOR=editor git commit -qa");
        running.wait().exits(0).never_says("stale");
        assert_eq!((project.commits()[0].as_str(), project.commits().len()), ("mine", 3));
    }
}

#[test]
fn a_branch_that_the_agent_was_not_given_is_moved_back() {
    for command in JOBS {
        let stray = "git switch -q main && git add -A && git commit -qm stray && git switch -q -";
        let project = project(2, &format!("[ $turn = 1 ] && work && {stray}; work; claim"), "true");
        let main = project.git(&["rev-parse", "main"]);
        project.ralph(command).exits(0).says("an agent moved main");
        assert_eq!(project.git(&["rev-parse", "main"]), main);
    }
}

#[test]
fn a_story_that_a_killed_agent_dropped_must_be_merged_back_if_the_user_has_used_git_since() {
    for since in [&["commit", "--allow-empty", "-m", "mine"][..], &["reset"]] {
        let script = "[ $turn = 2 ] && git reset -q --hard HEAD~ && hang; work; claim";
        let project = project(2, script, "true");
        project.start_hanging(&["run"], 1).signal(Signal::KILL);
        wait_until("the crash is recorded", || project.exists(".git/ralph/runs/1/remains/HEAD"));
        let dropped = project.git(&["rev-parse", "ralph/work@{1}"]);
        project.git(since);
        project.ralph(&["resume"]).exits(3).says(&format!("`git merge {dropped}`"));
        project.git(&["merge", "--no-edit", &dropped]);
        project.ralph(&["resume"]).exits(0);
        assert_eq!(project.git(&["ls-files", "US-*"]), "US-1.txt\nUS-2.txt");
    }
}

#[test]
fn what_a_killed_agent_wiped_is_saved_though_the_user_has_used_git_since() {
    let project = project(1, "[ $turn = 1 ] && git reset -q --hard && hang; work; claim", "true");
    project.write("README.md", "my draft\n");
    project.start_hanging(&["run", "--allow-dirty"], 1).signal(Signal::KILL);
    wait_until("the crash is recorded", || project.exists(".git/ralph/runs/1/remains/HEAD"));
    project.commit("mine").ralph(&["resume"]).exits(0).says("from before a turn that ran");
    let newest = ["for-each-ref", "--format=%(refname)", "refs/ralph/1/run-*"];
    let saved = project.git(&newest);
    assert!(
        saved
            .lines()
            .any(|name| project.git(&["show", &format!("{name}:README.md")]) == "my draft")
    );
}

#[test]
fn a_killed_parallel_runs_work_is_saved_though_the_project_moves_and_a_new_run_begins() {
    let mut project = project(2, "echo hours > big.txt; hang", "true");
    project.start_hanging(JOBS[1], 2).signal(Signal::KILL);
    project.outlive("hanging");
    let moved = project.outside.join("moved");
    std::fs::rename(&project.root, &moved).unwrap();
    project.root = moved;
    project.rescript("work; claim").ralph(&["run", "--reset"]).exits(0).says("unfinished work");
    assert_eq!(project.saved("big.txt"), ["hours", "hours"]);
}

#[test]
fn a_new_run_can_begin_when_the_last_cannot_be_recovered() {
    let project = project(1, "work; hang", "true");
    project.start_hanging(&["run"], 1).signal(Signal::KILL);
    wait_until("the crash is recorded", || project.exists(".git/ralph/runs/1/remains/HEAD"));
    project.write(".git/ralph-index", "damaged").rescript("touch more; claim");
    project.ralph(&["run"]).exits(2).says("--reset");
    project.ralph(&["run", "--reset", "--allow-dirty"]).exits(0).says("as it was cut off");
}

#[test]
fn an_agents_writes_in_the_users_checkout_are_named() {
    let project = project(2, r#"touch "$OUTSIDE/the project/stray"; work; claim"#, "true");
    project.ralph(JOBS[1]).exits(0).says("the changes to stray in your checkout");
}

#[test]
fn uncommitted_work_that_an_agent_overwrites_is_saved() {
    let project = project(1, "git checkout -q -- .; echo more >> README.md; claim", "true");
    project.write("README.md", "mine").ralph(&["loop", "Work"]).exits(0).says("refs/ralph/");
    assert!(project.saved("README.md").contains(&"mine".into()));
}

#[test]
fn a_file_that_git_refuses_goes_back_to_the_agent_and_holds_up_no_other_story() {
    for command in JOBS {
        let script = format!(
            "[ $RALPH_STORY = US-2 ] || {{ echo x > a.bad; grep -q 'git refuses a.bad' \"$1\" && {GIVE_UP} && exit; }}; work; claim"
        );
        let project = project(2, &script, "true");
        project.write(".gitattributes", "*.bad filter=refuse").commit("filter");
        sh(
            &project,
            "git config filter.refuse.clean false; git config filter.refuse.required true",
        );
        project.ralph(command).exits(3).says("what git refuses to add is moved");
        assert_eq!(project.states(), "blocked done");
        assert_eq!(project.read(".git/ralph/runs/1/displaced/a.bad"), "x\n");
    }
}

#[test]
fn what_a_blocked_story_ignored_is_not_the_next_ones_work() {
    let first = format!("echo .env > .gitignore; echo made > .env; {GIVE_UP}");
    let project =
        project(2, &format!("[ $turn = 1 ] && {{ {first}; exit; }}; work; claim"), "true");
    project.ralph(&["run"]).exits(3).says("displaced: .env");
    assert!(!files(&project).contains(".env"));
    assert_eq!(project.read(".git/ralph/runs/1/displaced/.env"), "made\n");
}

#[test]
fn what_only_the_index_shows_is_work() {
    let script = "echo x > a.log; git add -f a.log; git update-index --chmod=+x README.md
        git worktree add -q inner; claim";
    let project = project(1, script, "true");
    project.write(".gitignore", "*.log").commit("ignore").git(&[
        "config",
        "core.fileMode",
        "false",
    ]);
    project.ralph(&["run"]).exits(0).says("inner is a worktree");
    assert!(files(&project).contains("a.log") && !files(&project).contains("inner"));
    assert!(project.git(&["ls-tree", "HEAD", "README.md"]).starts_with("100755"));
}

#[test]
fn work_in_a_worktree_that_an_agent_makes_outlasts_ralphs_own() {
    let script = "git worktree add -q inner; echo draft > inner/draft.txt
        git worktree add -q ../beside; echo try > ../beside/try.txt; work; claim";
    let project = project(1, script, "true");
    project
        .ralph(&["run", "--worktree"])
        .exits(0)
        .says("left uncommitted work in the worktree inner");
    assert_holds(&project.git(&["log", "-p", "--glob=refs/ralph"]), &["+draft", "+try"]);
}

#[test]
fn an_earlier_turns_work_is_put_back_after_a_reset_or_a_stash_in_a_worktree() {
    for (undo, readme) in [
        ("reset -q --hard", "first"),
        ("stash -q", "first"),
        ("restore -q README.md", "A project."),
    ] {
        let script =
            format!("[ $turn = 1 ] && echo first > README.md && exit; git {undo}; work; claim");
        let project = project(1, &script, "true");
        project.ralph(&["run", "--worktree"]).exits(0);
        assert_eq!(project.git(&["show", "ralph/work:README.md"]), readme, "{undo}");
    }
}

#[test]
fn private_edits_in_a_flagged_file_outlast_a_parallel_story() {
    for (flag, tag) in [("--skip-worktree", "S"), ("--assume-unchanged", "h")] {
        let project = project(2, "edit s/first/FIRST/ conf; work; claim", "true");
        project.write("conf", "first\nsecond\n").commit("conf").git(&[
            "update-index",
            flag,
            "conf",
        ]);
        project.write("conf", "first\nsecond\nprivate\n").ralph(JOBS[1]).exits(0);
        assert_eq!(project.read("conf"), "FIRST\nsecond\nprivate\n");
        assert_eq!(project.git(&["ls-files", "-v", "conf"]), format!("{tag} conf"));
    }
}

#[test]
fn the_plans_branch_is_not_entered_at_the_cost_of_the_users_work() {
    for (setup, said) in [
        ("git worktree add -q ../other -b ralph/work", "is checked out in"),
        (
            "git switch -qc ralph/work; git commit -qm a --allow-empty
            git switch -q --detach main; git commit -qm b --allow-empty",
            "detached HEAD",
        ),
    ] {
        let project = project(1, "work; claim", "true");
        sh(&project, setup);
        project.ralph(&["run"]).exits(2).says(said);
    }
}

#[test]
fn work_in_a_submodule_outlasts_later_stories_and_its_worktree() {
    let script =
        "[ $RALPH_STORY = US-1 ] && (cd lib; git switch -qc idea; echo idea > a; git commit -qam idea
            git switch -q --detach HEAD~; echo new > a; git commit -qam new; echo loose > b)
        work; claim";
    for command in JOBS {
        let project = project(4, script, "true");
        sh(
            &project,
            r#"git config --global protocol.file.allow always; git config --global submodule.recurse true
            (git init -q ../lib; cd ../lib; echo old > a; git add a; git commit -qm old)
            git submodule -q add "$OUTSIDE/lib" lib
            printf '[parallel]\nsetup = "git submodule update --init"' >> ralph.toml; git commit -qam lib"#,
        );
        project.ralph(command).exits(0).says("has uncommitted work").says("no remote has");
        let recorded = project.git(&["rev-parse", "HEAD:lib"]);
        assert_eq!(project.git(&["-C", "lib", "show", &format!("{recorded}:a")]), "new");
        assert_eq!(project.read("lib/a"), "new\n");
        assert_holds(&project.git(&["-C", "lib", "log", "--all", "-p"]), &["+loose", "+idea"]);
    }
}

#[test]
fn work_in_an_ignored_clone_is_not_called_no_work() {
    let project = project(1, "git -C api commit -qm more --allow-empty; claim", "true");
    project.write(".gitignore", "api/").commit("ignore").git(&["init", "--quiet", "api"]);
    project.ralph(&["run"]).exits(3).says("run ralph in api");
    assert_eq!(project.turns().len(), 1);
}

#[test]
fn junk_goes_back_to_the_agent_once_and_is_then_committed_with_a_warning() {
    let junk = r#"mkdir -p web/node_modules/a env; touch web/node_modules/a/b env/pyvenv.cfg
        printf -- '-----BEGIN %s-----\n%064d\n' 'PRIVATE KEY' 0 > key.pem
        echo '-----BEGIN PRIVATE KEY-----' > parser.txt; head -c 50000001 /dev/zero > dump"#;
    let project = project(1, &format!("[ $turn = 1 ] && {{ {junk}; }}; claim"), "true");
    let found = ["over 50 MB (dump)", "a private key (key.pem)", "env", "web/node_modules"];
    project.ralph(&["run", "--max-iterations=1"]).exits(0).says("the commit holds a file of over");
    assert_holds(&project.prompt(2), &found);
    assert!(files(&project).contains("key.pem"));
}

#[test]
fn a_secrets_value_is_never_committed_as_a_name() {
    let script = r#"if [ $turn = 1 ]; then touch "at-$MY_API_KEY"; else rm at-*; fi; work; claim"#;
    let project = project(1, script, "true");
    let ran = project.ralph_command(&["run"]).env("MY_API_KEY", SECRET).output().unwrap();
    Ran::from(ran).exits(0).says("the name of a file ($MY_API_KEY)");
    assert!(!project.git(&["log", "-p"]).contains(SECRET));
}

#[test]
fn verify_rejects_a_secrets_value_as_a_run_would() {
    let project = project(1, "", "true");
    project.write("conf", SECRET).write("node_modules/a/index.js", "");
    let ran = project.ralph_command(&["verify"]).env("MY_API_KEY", SECRET).output().unwrap();
    Ran::from(ran).exits(1).says("conf ($MY_API_KEY)").never_says(SECRET);
    project.ralph(&["verify"]).exits(0).says("the change holds installed dependencies");
}

#[test]
fn a_secrets_value_is_never_committed() {
    let script = r#"echo "key: $MY_API_KEY" >> progress.txt
        if [ $turn -le 3 ]; then echo "$MY_API_KEY" > conf; git add -A; git commit -qm "$MY_API_KEY"
        else rm -f conf; fi; work; claim"#;
    for command in [JOBS[0], &["loop", "Work", "--commit"]] {
        let script = if command == JOBS[0] { script } else { script.split_once('\n').unwrap().1 };
        let project = project(1, script, "true");
        let ran = project.ralph_command(command).env("MY_API_KEY", SECRET).output().unwrap();
        Ran::from(ran).exits(0).says("conf ($MY_API_KEY)").never_says(SECRET);
        assert!(!project.git(&["log", "-p"]).contains(SECRET));
        assert_eq!(project.turns().len(), 4);
    }
}
