//! After `kill -9`: the run goes on, and what the user did meanwhile is theirs.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::Signal;

use crate::support::Project;
use crate::support::loops::{CHECK, assert_holds, story};
use crate::support::terminal::Terminal;

/// The second story's first claim is false. A turn that is taken twice does no more than once.
const AGENT: &str = r#"point; work; point
    grep -qx "learned in $RALPH_STORY" progress.txt || [ -z "$RALPH_STORY" ] || echo "learned in $RALPH_STORY" >> progress.txt
    if [ "${RALPH_STORY:-US-2}" = US-2 ] && ! grep -q 'the cause' "$1"; then echo 'the cause' > broken; else rm -f broken; fi
    point; claim"#;

/// Counts the points that are passed, and kills ralph at the one in `$KILL_AT`.
const POINT: &str = r#"point() {
    [ -n "$KILL_AT" ] || return 0
    echo >> "$OUTSIDE/points"
    [ "$(wc -l < "$OUTSIDE/points")" -lt "$KILL_AT" ] || { kill -9 "$RALPH_PID"; exit 1; }
}"#;

/// A project with points before and after each git command, within turns, and within commits.
fn perilous(hooks: &[&str], log: &str) -> Project {
    let project = Project::looping(2, &format!("{POINT}\n{AGENT}"));
    if !log.is_empty() {
        project.write("progress.txt", log).git(&["add", "progress.txt"]);
        project.git(&["commit", "--quiet", "--amend", "--no-edit"]);
    }
    let git = fs::read_link(project.outside.join("bin/git")).unwrap();
    let git = git.display();
    project.program("git", &format!("{POINT}\npoint; '{git}' \"$@\"; code=$?; point; exit $code"));
    for hook in hooks {
        project.executable(&project.root.join(".git/hooks").join(hook), &format!("{POINT}\npoint"));
    }
    project
}

/// True if ralph was killed.
fn run_until(project: &Project, command: &[&str], point: u64) -> bool {
    let _ = fs::remove_file(project.outside.join("points"));
    let mut shell = project.command("sh");
    shell.args(["-c", "RALPH_PID=$$ exec \"$@\"", "sh", env!("CARGO_BIN_EXE_ralph")]).args(command);
    let status = shell.env("KILL_AT", point.to_string()).stdout(Stdio::null()).status().unwrap();
    assert!(status.success() || status.signal() == Some(9), "{status} at point {point}");
    !status.success()
}

/// All that a run leaves, without the dates and the order in which parallel stories landed.
fn outcome(project: &Project) -> Vec<String> {
    let (mut commits, log) =
        (project.commits(), fs::read_to_string(project.root.join("progress.txt")));
    commits.sort();
    let log = log.unwrap_or_default();
    let mut log: Vec<&str> =
        log.lines().filter(|line| line.contains("learned") || line.contains("erified")).collect();
    log.sort_unstable();
    let files = project.git(&["ls-files", "--stage", ":!progress.txt"]);
    vec![commits.join("\n"), log.join("\n"), files, project.git(&["status", "--porcelain"])]
}

/// Kills ralph `kills` times at seeded points. Each time the journal's last write is torn too.
fn survives(command: &[&str], kills: u64, mut seed: u64, log: &str) {
    let hooks: &[&str] = if log.is_empty() { &["pre-commit", "post-commit"] } else { &[] };
    let undisturbed = perilous(hooks, log);
    assert!(!run_until(&undisturbed, command, u64::from(u32::MAX)));
    let (expected, points) = (outcome(&undisturbed), undisturbed.noted("points").len() as u64);
    let mut random = |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % below
    };
    let mut killed = 0;
    while killed < kills {
        let hooks = &hooks[..random(hooks.len() as u64 + 1) as usize];
        let (project, mut history) = (perilous(hooks, log), Vec::new());
        let is_over = || project.status()["run"]["state"] == "ended";
        // Later kills fall on the recovery from earlier ones as well.
        while history.len() < 4 && !is_over() {
            history.push(1 + random(points / (history.len() as u64 + 1)));
            if run_until(&project, command, *history.last().unwrap()) {
                killed += 1;
                let journal = project.root.join(".git/ralph/runs/1/journal.jsonl");
                if let Ok(whole) = fs::read(&journal) {
                    let torn =
                        whole.iter().take(random(60) as usize).take_while(|&&byte| byte != b'\n');
                    fs::write(&journal, whole.iter().chain(torn).copied().collect::<Vec<u8>>())
                        .unwrap();
                }
            }
        }
        if !is_over() {
            let ran = project.ralph(command);
            assert_eq!(ran.code, Some(0), "killed at {history:?}: {ran:?}");
        }
        assert_eq!(outcome(&project), expected, "killed at {history:?}");
        let journal = project.ralph(&["logs", "--json"]);
        assert_eq!(journal.events("done").len(), project.commits().len(), "killed at {history:?}");
        assert_eq!(journal.events("failed").len(), 1, "killed at {history:?}");
    }
}

#[test]
fn a_plan_ends_the_same_after_kills_at_120_points() {
    survives(&["run"], 120, 1, "");
}

#[test]
fn a_speculative_queue_ends_the_same_after_kills_at_50_points() {
    // No check ends before one story has been put on top of the other. `git` passes two points.
    let check = r#"[ -e US-1.txt ] && [ -e US-2.txt ] && touch "$OUTSIDE/stacked"
        until [ -e "$OUTSIDE/stacked" ] || ! ls US-*; do sleep 0.02; done >/dev/null 2>&1
        git --version; ! cat broken 2>/dev/null"#;
    survives(&["run", "--jobs", "2", "--check", check], 50, 2, "");
}

#[test]
fn a_task_ends_the_same_after_kills_at_30_points() {
    survives(&["loop", "Write task.txt", "--commit"], 30, 3, "");
}

#[test]
fn a_plan_with_a_long_log_ends_the_same_after_kills_at_30_points() {
    survives(&["run"], 30, 4, &"## An entry\n---\n".repeat(10_000));
}

#[test]
fn a_task_that_was_done_just_before_the_kill_is_not_done_again() {
    let project = Project::looping(1, "work; claim");
    project.ralph(&["loop", "Write task.txt"]).exits(0);
    let journal = project.read(".git/ralph/runs/1/journal.jsonl");
    project.write(".git/ralph/runs/1/journal.jsonl", journal.trim_end());
    project.ralph(&["resume"]).exits(0);
    assert_eq!(project.turns().len(), 1);
}

fn killed_during(script: &str) -> Project {
    let project = Project::looping(2, &format!("work; {script}; hang"));
    let running = project.start_hanging(&["run"], 1);
    running.signal(Signal::KILL);
    running.wait();
    let copied = || project.exists(".git/ralph/runs/1/remains/HEAD");
    crate::support::wait_until("the supervisor has cleaned up", copied);
    project
}

#[test]
fn what_the_agent_did_before_the_kill_is_not_taken_for_the_users() {
    for script in [
        "edit s/false/true/ prd.json",
        ": > prd.json",
        "rm ralph.toml",
        "git add -A; git commit -qm x",
    ] {
        let project = killed_during(script);
        assert_eq!(project.states(), "open open");
        project.rescript("touch broken; claim").ralph(&["run", "--max-iterations", "1"]).exits(1);
        assert_eq!(
            (project.states(), project.commits().len()),
            ("open open".into(), 0),
            "{script}"
        );
    }
}

#[test]
fn what_the_user_edits_after_the_kill_is_kept() {
    let project = killed_during("edit s/false/true/ prd.json");
    project.write("prd.json", project.read("prd.json").replace("US-2.txt exists", "my criterion"));
    project.script("work; claim", &format!("max_iterations = 7\n{CHECK}"));
    project.ralph(&["resume"]).exits(0).says("at most 7");
    assert_eq!(project.turns(), ["worker US-1", "worker US-1", "worker US-2"]);
    assert_holds(&project.prompt(3), &["my criterion"]);
}

#[test]
fn the_users_edits_between_runs_are_not_set_aside_with_a_blocked_story() {
    let project = Project::looping(1, "work");
    // As with a git that has no `merge-tree --write-tree`.
    let git = fs::read_link(project.outside.join("bin/git")).unwrap();
    project.program("git", &format!(
        r#"case " $* " in *" merge-tree "*) touch "$OUTSIDE/refused"; exit 129;; esac; exec '{}' "$@""#, git.display()));
    project.ralph(&["run", "--max-iterations", "1"]).exits(1);
    project.write("mine.txt", "mine").plan([story(1), story(2)]);
    project.rescript(r#"[ "$RALPH_STORY" = US-1 ] && echo '<promise>BLOCKED</promise>'; true"#);
    project.ralph(&["resume"]).exits(1).says("US-1 is blocked");
    assert!(project.exists("mine.txt") && !project.exists("US-1.txt"));
    assert!(project.outside.join("refused").exists());
}

#[test]
fn at_a_terminal_the_same_command_offers_resume_or_reset() {
    for (answer, number) in [("1", 1), ("2", 2)] {
        let project = Project::looping(
            1,
            r#"[ $turn = 1 ] && todos '[{"content": "first step"}]' || { todos '[{"content": "first step", "status": "done"}]'; work; claim; }"#,
        );
        project.ralph(&["loop", "Tidy up", "--max-iterations", "1"]).exits(1);
        let mut terminal = Terminal::start(project.ralph_command(&["loop", "Tidy up"]));
        terminal
            .expect("after iteration 1: Tidy up")
            .expect("first step")
            .expect("Choose")
            .enter(answer)
            .exits(0);
        assert_eq!(project.status()["run"]["number"], number);
    }
}

#[test]
fn a_link_that_the_killed_turn_made_is_not_followed() {
    let link = r#"ln -sf "$OUTSIDE/notes" prd.json; ln -sf "$OUTSIDE/notes" progress.txt"#;
    let project =
        Project::looping(1, &format!("[ $turn = 1 ] && {{ {link}; hang; }}; work; claim"));
    fs::write(project.outside.join("notes"), "private").unwrap();
    let running = project.start_hanging(&["run"], 1);
    running.signal(Signal::KILL);
    running.wait();
    project.ralph(&["resume"]).exits(0);
    assert_eq!(project.noted("notes"), "private");
    assert!(!project.read("progress.txt").contains("private"));
    project.assert_clean();
}

#[test]
fn whatever_takes_the_place_of_the_todos_costs_nothing_with_or_without_a_kill() {
    for meddling in [
        r#"ln -sf "$OUTSIDE/todos.json" .ralph/todos.json"#,
        r#"rm -r .ralph; ln -s "$OUTSIDE" .ralph"#,
        "rm -r .ralph; ln -s /nowhere .ralph",
        "rm -r .ralph; touch .ralph",
    ] {
        for ending in ["exit", "hang"] {
            let script = format!("[ $turn = 1 ] && {{ {meddling}; {ending}; }}; work; claim");
            let (project, task) = (Project::looping(1, &script), ["loop", "Work", "--commit"]);
            fs::write(project.outside.join("todos.json"), "private").unwrap();
            if ending == "hang" {
                let running = project.start_hanging(&task, 1);
                running.signal(Signal::KILL);
                running.wait();
            }
            project.ralph(&task).exits(0);
            assert_eq!(project.noted("todos.json"), "private", "{meddling}; {ending}");
            assert_eq!(project.git(&["show", "--name-only", "--format="]), "task.txt");
        }
    }
}

#[test]
fn a_story_that_the_users_commit_undoes_after_a_kill_is_committed_again() {
    let project = Project::looping(2, "work; claim");
    let hook = r#"[ "$1" = committed ] && grep -q refs/heads/ralph/work || exit 0
        git log -1 --format=%s ralph/work | grep -q ^feat && mkdir "$OUTSIDE/once" 2>/dev/null || exit 0
        echo $$ >> "$OUTSIDE/hanging"; until [ -e "$OUTSIDE/go" ]; do sleep 0.02; done"#;
    project.executable(&project.root.join(".git/hooks/reference-transaction"), hook);
    let running = project.start_hanging(&["run", "--jobs", "2"], 1);
    running.signal(Signal::KILL);
    project.release("go");
    running.wait();
    std::fs::remove_file(project.root.join(".git/index.lock")).unwrap();
    project.write("mine.txt", "mine").commit("mine").ralph(&["resume"]).exits(0);
    assert_holds(&project.git(&["ls-tree", "HEAD"]), &["mine.txt", "US-1.txt", "US-2.txt"]);
}

#[test]
fn a_lock_that_a_killed_git_left_on_the_refs_does_not_stop_the_next_run() {
    for format in ["files", "reftable"] {
        let project = Project::looping(1, "[ $turn = 1 ] && hang; work; claim");
        // A git before 2.46 has only the files backend.
        let migrate = ["refs", "migrate", &format!("--ref-format={format}")];
        let _ = project.command("git").args(migrate).output();
        let running = project.start_hanging(&["run"], 1);
        running.signal(Signal::KILL);
        running.wait();
        let pin = project.git(&["for-each-ref", "--format=%(refname)", "refs/ralph-pins"]);
        let locked = if project.exists(".git/reftable") { "reftable/tables.list" } else { &pin };
        project.write(&format!(".git/{locked}.lock"), "");
        project.ralph(&["resume"]).exits(0).says(&format!("removed a stale {locked}.lock"));
        assert_eq!(project.states(), "done");
    }
}

#[test]
fn what_the_user_writes_into_unfinished_work_is_saved_before_an_agent_overwrites_it() {
    for jobs in ["1", "2"] {
        let project = Project::looping(2, "work");
        project.ralph(&["run", "--max-iterations=1"]).exits(1);
        project.write("US-1.txt", "my edit").write("notes", "my notes");
        project.rescript("work; echo other > notes; claim");
        project.ralph(&["run", "--jobs", jobs]).exits(0).says("saved your edit to US-1.txt");
        assert!(project.saved("US-1.txt").contains(&"my edit".into()));
        assert!(project.saved("notes").contains(&"my notes".into()));
    }
}

#[test]
fn work_that_moves_to_a_worktree_leaves_the_users_edits_and_commits_in_their_files() {
    let project = Project::looping(2, "work");
    project.ralph(&["run", "--max-iterations=1"]).exits(1);
    project.write("mine.txt", "mine").commit("mine").write("README.md", "edited");
    project.rescript("hang").start_hanging(&["run", "--jobs", "2"], 1);
    assert_eq!(
        project.git(&["status", "--porcelain", "*.md", "mine.txt", "US-1.txt"]),
        " M README.md"
    );
}

#[test]
fn work_that_moves_to_a_worktree_is_committed_without_the_users_edits() {
    for is_committed in [false, true] {
        let project = Project::looping(2, "work");
        project.ralph(&["run", "--max-iterations=1"]).exits(1);
        if is_committed {
            project.commit("mine");
        }
        project.write("README.md", "edited").rescript("echo more >> $RALPH_STORY.txt; claim");
        project.ralph(&["run", "--jobs", "2", "--max-time", "2m"]).exits(0);
        assert_eq!(project.git(&["show", "HEAD:US-1.txt"]), "US-1\nmore");
        assert_eq!(project.git(&["status", "--porcelain"]), " M README.md");
    }
}
