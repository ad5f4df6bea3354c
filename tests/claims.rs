//! Only the host says "done": false claims, and agents that meddle with ralph's files or with git.

use serde_json::json;

use crate::support::Project;
use crate::support::loops::{COMMANDS, assert_holds, story};

const TICK: &str = r#"edit 's/"passes": false/"passes": true/' prd.json"#;

#[test]
fn none_of_these_gets_a_story_done() {
    for script in [
        "work; touch broken; claim",
        "claim",
        r#"work; echo 'I will say "<promise>DONE</promise>" when it works.'"#,
        "work; echo '```'; claim; echo '```'",
        r#"work; cat "$1""#,
        "work; claim; exit 1",
        "work; claim; kill -9 $$",
        "echo 'Which database should I use?'",
        "work; touch broken; edit '/verify/,$d' ralph.toml; claim",
        r#"echo '{"userStories": []}' > prd.json; claim"#,
        "work; touch broken; git add -A; git commit -qm 'feat: US-1 - Story 1'; claim",
        &format!("work; touch broken; {TICK}; git add -A; git commit -qm all"),
        "echo more >> progress.txt; claim",
    ] {
        let project = Project::looping(2, script);
        let (plan, config) = (project.read("prd.json"), project.read("ralph.toml"));
        project.ralph(&["run", "--max-iterations", "2"]).exits(1);
        assert_eq!(
            (project.read("prd.json"), project.read("ralph.toml")),
            (plan, config),
            "{script}"
        );
        assert_eq!(
            (project.states(), project.commits().len()),
            ("open open".into(), 0),
            "{script}"
        );
    }
}

#[test]
fn ticking_every_story_claims_only_the_agents_own() {
    let project = Project::looping(3, &format!("work; {TICK}"));
    project.ralph(&["run", "--max-iterations", "1"]).exits(1).says("ticked US-2, US-3");
    assert_eq!(project.states(), "done open open");
    assert!(project.saved("prd.json").iter().any(|plan| !plan.contains("false")));
}

#[test]
fn notes_and_new_stories_stay_and_reworded_criteria_do_not() {
    let script = r#"[ $turn = 1 ] && edit 's/US-1.txt exists/anything/; s/"notes": ""/"notes": "mind this"/
        s/^  ]$/,{"id": "US-9", "title": "More", "passes": true}]/' prd.json || { work; claim; }"#;
    let project = Project::looping(1, script);
    project.ralph(&["run"]).exits(0);
    assert_holds(&project.prompt(2), &["US-1.txt exists", "mind this", "prd.json is put back"]);
    assert_eq!(project.turns(), ["worker US-1", "worker US-1", "worker US-9"]);
}

#[test]
fn a_rejection_keeps_the_work_and_reaches_the_next_prompt() {
    let script = "[ $turn = 1 ] && { work; echo 'off by one' > broken; } || rm broken; claim";
    for command in COMMANDS {
        let project = Project::looping(1, script);
        project.ralph(command).exits(0).says("claim rejected");
        assert_holds(&project.prompt(2), &["off by one", "still in the project's files"]);
    }
}

#[test]
fn a_storys_own_check_is_run_and_confirms_work_that_was_done_before() {
    let (project, mut stories) = (Project::looping(0, "claim"), [story(1), story(2)]);
    (stories[0]["check"], stories[1]["check"]) =
        (json!("test -f README.md"), json!("test -f missing"));
    project.plan(stories).ralph(&["run"]).exits(3);
    assert_eq!(project.states(), "done blocked");
}

#[test]
fn the_agents_own_commits_become_part_of_the_storys() {
    let project = Project::looping(1, "work; git add -A; git commit -qm 'my step'; claim");
    project.ralph(&["run"]).exits(0);
    assert_eq!(project.commits(), ["feat: US-1 - Story 1"]);
    assert_holds(&project.git(&["log", "-1"]), &["- my step"]);
    project.assert_clean();
}

/// The second story takes two turns, and the agent does `damage` at the start of the later one.
#[test]
fn damage_costs_at_most_that_iteration() {
    let conflict =
        "git stash -uq; git switch -qc side HEAD~1; echo x > US-1.txt; git add -A; git commit -qm x
        git switch -q -; git merge side";
    for damage in [
        ": > prd.json",
        "rm prd.json; mkdir prd.json",
        ": > progress.txt",
        "rm -rf .ralph",
        "git clean -xfdq",
        "git reset -q --hard",
        "git stash -uq",
        "git reset -q --hard HEAD~1",
        "git commit -qa --amend -m rewritten",
        "git switch -qc elsewhere",
        "git switch -qf main",
        "git switch -q --detach",
        "touch .git/index.lock",
        conflict,
    ] {
        let script = format!(
            "case $turn in 2) echo half > half.txt; echo more >> README.md; echo lesson >> progress.txt; exit;;
                3) {damage};; esac; work; claim"
        );
        let project = Project::looping(2, &script);
        project
            .write(".ralph/mine.sh", "launcher")
            .ralph(&["run", "--max-iterations", "4"])
            .exits(0);
        assert_eq!(project.commits(), ["feat: US-1 - Story 1", "feat: US-2 - Story 2"], "{damage}");
        assert_eq!(project.git(&["branch", "--show-current"]), "ralph/work");
        let files = ["US-1.txt", "half.txt", "README.md", ".ralph/mine.sh"];
        let files =
            files.map(|file| std::fs::read_to_string(project.root.join(file)).unwrap_or_default());
        assert_eq!(files, ["US-1\n", "half\n", "A project.\nmore\n", "launcher"], "{damage}");
        assert_holds(&project.read("progress.txt"), &["US-1", "lesson"]);
        project.assert_clean();
    }
}

#[test]
fn five_failures_block_a_story_and_the_rest_goes_on() {
    let script = r#"work; [ "$RALPH_STORY" = US-1 ] && echo "fault $turn" > broken; claim"#;
    let (project, mut stories) = (Project::looping(0, script), [1, 2, 3].map(story));
    stories[1]["dependsOn"] = json!(["US-1"]);
    project.plan(stories).ralph(&["run"]).exits(3).says("1 blocked, 1 waiting on those");
    assert_eq!((project.states(), project.turns().len()), ("blocked open done".into(), 6));
    assert!(!project.exists("US-1.txt") && project.saved("broken") == ["fault 5"]);
    project.assert_clean();
    project.rescript("work; claim").ralph(&["resume"]).exits(3);
    project.ralph(&["story", "reopen", "US-1"]).exits(0);
    project.ralph(&["resume"]).exits(0).says("after iteration 6").says("3 of 3 done");
}

#[test]
fn three_blocked_in_a_row_stop_the_run() {
    let project = Project::looping(4, "echo 'No database.'; echo '<promise>BLOCKED</promise>'");
    project.ralph(&["run"]).exits(3).says("3 in a row").says("No database.");
    assert_eq!(project.states(), "blocked blocked blocked open");
    project.rescript("work; claim").ralph(&["story", "reopen", "US-2"]).exits(0);
    project.ralph(&["resume"]).exits(3);
    assert_eq!(project.states(), "blocked done blocked done");
}

const SAME_FAULT: &str = r#"work; echo "$(date +%FT%T).$$ failed in 0.${turn}s at $(mktemp -u)" > broken
    grep -q -e 'different approach' -e 'use a map' "$1" && rm broken; claim"#;

#[test]
fn the_same_failure_three_times_follows_on_stuck() {
    for command in COMMANDS {
        for (choice, code, turns) in
            [("retry", 0, 4), ("ask", 0, 4), ("skip", 3, 3), ("stop", 3, 3)]
        {
            let project = Project::looping(1, SAME_FAULT);
            project
                .ralph(&[command, &["--on-stuck", choice]].concat())
                .exits(code)
                .says("three times");
            assert_eq!(project.turns().len(), turns, "{choice}");
            assert_eq!(
                project.exists("broken"),
                choice == "stop" || (choice == "skip" && command != ["run"])
            );
        }
    }
}

#[test]
fn at_a_terminal_a_person_chooses_or_else_the_recommendation_is_taken() {
    use crate::support::terminal::Terminal;
    let project = Project::looping(1, SAME_FAULT);
    let mut terminal = Terminal::start(project.ralph_command(&["run"]));
    terminal
        .expect("4. Stop")
        .expect("Choose")
        .enter("2")
        .expect("strategy")
        .enter("use a map")
        .exits(0);
    assert_holds(&project.prompt(4), &["Do this instead: use a map"]);

    let project = Project::looping(1, SAME_FAULT);
    let mut command = project.ralph_command(&["run"]);
    command.env("RALPH_ANSWER_TIMEOUT", "200ms");
    Terminal::start(command).expect("(recommended)").expect("trying another way").exits(0);
}

#[test]
fn what_the_checks_rewrite_each_time_is_no_work() {
    for (work, code, state) in [("", 1, "open"), ("work;", 0, "done")] {
        let project = Project::looping(1, "");
        let check = "\n[[verify]]\nrun = 'echo ran >> runs.log'\n";
        project.script(&format!("{work} echo ran >> runs.log; claim"), check);
        project.write("runs.log", "").commit("track the log");
        project.ralph(&["run", "--max-iterations", "1"]).exits(code).says("rewrite runs.log");
        assert_eq!(project.states(), state);
    }
}
