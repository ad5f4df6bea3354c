//! The merge queue: claims are checked at once, each on top of those ahead of it.

use serde_json::{Value, json};

use crate::support::loops::{assert_holds, story};
use crate::support::terminal::Terminal;
use crate::support::{Project, Ran, wait_until};

/// Each story claims once the one before it is being checked, so the queue's order is known.
const IN_ORDER: &str =
    r#"case $RALPH_STORY in US-2) await checking-1;; US-3) await checking-12;; esac"#;

/// `check` knows the numbers of the stories in its tree as `$stack`, such as "12".
fn queueing(stories: usize, agent: &str, check: &str, rest: &str) -> Project {
    let project = Project::new();
    project.program(
        "check",
        &format!(
            r#"await() {{ until [ -e "$OUTSIDE/$1" ]; do sleep 0.02; done; }}
            stack=$(cat US-*.txt 2>/dev/null | tr -cd 0-9); [ -n "$stack" ] || exit 0
            echo "$stack" >> "$OUTSIDE/checks"; touch "$OUTSIDE/checking-$stack"
            {check}"#
        ),
    );
    let config = format!("[[verify]]\nrun = 'check'\n{rest}");
    project.plan((1..=stories).map(story)).script(agent, &config).commit("plan");
    project
}

fn run(project: &Project, jobs: &str) -> Ran {
    project.ralph(&["run", "--jobs", jobs, "--json"]).exits(0)
}

fn items(ran: &Ran, kind: &str) -> Vec<Value> {
    ran.events(kind).iter().map(|event| event["item"].clone()).collect()
}

#[test]
fn claims_are_checked_at_once_and_no_tree_twice() {
    let project = queueing(3, &format!("{IN_ORDER}; work; claim"), "await checking-123", "");
    let ran = run(&project, "3");
    assert_eq!(project.noted("checks"), "1\n12\n123\n");
    assert_eq!(ran.events("queued")[1]["behind"], json!(["US-1", "US-2"]));
    assert_eq!(items(&ran, "done"), ["US-1", "US-2", "US-3"]);
    project.ralph(&["report"]).exits(0).says("\n 3 ").says("| scripted | 3 |");
}

#[test]
fn the_dashboard_and_the_report_show_the_queue_while_it_waits() {
    let project = queueing(2, &format!("{IN_ORDER}; work; claim"), "await go", "");
    let running = project.start(&["run", "--jobs", "2"]);
    wait_until("both are being checked", || project.noted("checks") == "1\n12\n");
    project.ralph(&["report"]).exits(0).says("## In the queue\n\n- US-1\n- US-2");
    let mut terminal = Terminal::start(project.ralph_command(&["watch"]));
    terminal.expect("←").expect("scripted:");
    project.release("go");
    running.wait().exits(0);
}

#[test]
fn those_behind_a_failure_are_checked_again_and_not_blamed() {
    let agent = format!(
        r#"{IN_ORDER}; work
        if [ -e broken ]; then await checking-23; rm broken; elif [ $RALPH_STORY = US-1 ]; then touch broken; fi; claim"#
    );
    let project = queueing(3, &agent, "await checking-123; ! cat broken", "");
    let ran = run(&project, "3");
    assert_eq!(items(&ran, "failed"), ["US-1"]);
    assert_eq!(items(&ran, "done"), ["US-2", "US-3", "US-1"]);
    assert_eq!(project.turns().len(), 4);
    assert_eq!(project.git(&["log", "--format=%s", "--", "broken"]), "");
}

#[test]
fn a_check_that_fails_beside_another_runs_alone_before_it_counts() {
    let check = r#"await checking-12; [ $stack = 12 ] || ! mkdir "$OUTSIDE/clashed""#;
    let project = queueing(2, &format!("{IN_ORDER}; work; claim"), check, "");
    let ran = run(&project, "2").says("run again alone");
    assert_eq!((ran.events("failed").len(), project.turns().len()), (0, 2));
}

#[test]
fn the_number_of_checks_at_once_is_bounded() {
    let agent = r#"work; touch "$OUTSIDE/$RALPH_STORY"; await US-1; await US-2; await US-3; claim"#;
    let check = r#"touch "$OUTSIDE/busy-$$"; sleep 1; ls "$OUTSIDE" | grep -c busy- >> "$OUTSIDE/counts"; rm "$OUTSIDE/busy-$$""#;
    for (setting, limit) in [("exclusive = true", "1"), ("[parallel]\nchecks = 2", "2")] {
        let project = queueing(3, agent, check, setting);
        run(&project, "3");
        let counts = project.noted("counts");
        assert!(
            counts.lines().count() == 3 && counts.lines().all(|count| count <= limit),
            "{counts}"
        );
    }
}

#[test]
fn resolving_a_conflict_holds_up_nobody() {
    let agent = r#"work; touch "$OUTSIDE/$RALPH_STORY"; await US-1; await US-2
        if [ $RALPH_STORY = US-3 ]; then await resolving
        elif grep -q '^<<<' README.md; then
            touch "$OUTSIDE/resolving"
            until git log --format=%s ralph/work | grep -q US-3; do sleep 0.02; done
            edit '/^[<=>]/d' README.md
        else echo $RALPH_STORY >> README.md; fi; claim"#;
    let project = queueing(3, agent, "true", "");
    assert_eq!(items(&run(&project, "3"), "done")[1], "US-3");
    assert_holds(&project.read("README.md"), &["US-1", "US-2"]);
}

#[test]
fn the_longest_chain_starts_first_unless_there_is_one_job() {
    for (jobs, first) in [("2", "US-3"), ("1", "US-1")] {
        let project = Project::looping(0, "work; claim");
        let mut stories = [1, 2, 3, 4].map(story);
        stories.iter_mut().for_each(|story| story["priority"] = json!(1));
        stories[3]["dependsOn"] = json!(["US-3"]);
        project.plan(stories).commit("plan");
        assert_eq!(items(&run(&project, jobs), "item_started")[0], first);
    }
}

#[test]
fn after_a_hook_has_changed_files_once_it_runs_before_the_checks() {
    for jobs in ["1", "2"] {
        let project = queueing(0, "work; echo untidy > $RALPH_STORY.md; claim", "true", "");
        let mut stories = [1, 2, 3].map(story);
        stories[1]["dependsOn"] = json!(["US-1"]);
        stories[2]["dependsOn"] = json!(["US-2"]);
        project.plan(stories).commit("plan");
        let hook = project.root.join(".git/hooks/pre-commit");
        project.executable(&hook, "edit s/untidy/tidy/ US-*.md; git add US-*.md");
        run(&project, jobs);
        assert_eq!(project.noted("checks"), "1\n1\n12\n123\n");
        assert_eq!(project.git(&["show", "HEAD:US-3.md"]), "tidy");
        project.assert_clean();
    }
}

#[test]
fn a_check_that_has_passed_on_a_tree_is_not_repeated_for_the_next_claim() {
    let agent = r#"case $turn in
        2) echo '{"verdict": "C", "criteria": [], "missing": ["look again"]}';;
        4) echo '{"verdict": "A", "criteria": [{"criterion": "US-1.txt exists", "met": true, "evidence": "US-1.txt:1 shows it"}], "missing": []}';;
        *) work; claim;; esac"#;
    let project = queueing(1, agent, "true", "[[verify]]\nplugin = 'oracle'");
    assert_eq!(items(&run(&project, "1"), "failed"), ["US-1"]);
    assert_eq!((project.noted("checks").as_str(), project.turns().len()), ("1\n", 4));
}

#[test]
fn a_story_whose_own_check_a_later_one_breaks_is_opened_again() {
    let agent = r#"work; [ $RALPH_STORY = US-1 ] || rm US-1.txt; claim"#;
    let (project, mut stories) = (Project::looping(0, agent), [1, 2].map(story));
    stories[0]["check"] = json!("cat US-1.txt");
    project.plan(stories).commit("plan");
    assert_eq!(items(&run(&project, "1"), "done"), ["US-1", "US-2", "US-1"]);
    assert_holds(&project.prompt(3), &["its own check now fails"]);
    assert!(project.exists("US-1.txt") && project.exists("US-2.txt"));
}

#[test]
fn every_story_keeps_its_evidence_while_others_land() {
    let project = Project::looping(10, "work; sleep 0.$((turn * 7 % 10)); claim");
    let ending = project.ralph(&["run", "--json", "--jobs", "6"]).exits(0).events("run_ended");
    assert_eq!(ending[0]["evidence"].as_object().unwrap().len(), 10);
}

#[test]
fn a_known_failure_that_a_story_has_fixed_is_not_excused_for_the_next() {
    let project = Project::new();
    let check = r#"[ -e US-1.txt ] && touch "$OUTSIDE/checking-1"
        [ -e US-2.txt ] && touch "$OUTSIDE/checking-12"
        [ -e US-1.txt ] && until [ -e "$OUTSIDE/checking-12" ]; do sleep 0.02; done
        [ -e US-1.txt ] && ! [ -e US-2.txt ] && echo '2 passed in 0.1s' && exit
        echo 'FAILED a.py::old'; echo '1 failed, 1 passed in 0.1s'; exit 1"#;
    let config = "max_iterations = 2\n[[verify]]\nrun = 'check'\nknown_failures = true\n[proof]\nmode = 'off'\n";
    project.program("check", check).plan([1, 2].map(story));
    project.script(&format!("{IN_ORDER}; work; claim"), config).commit("plan");
    project.ralph(&["run", "--jobs", "2"]).exits(1).says("did not fail before the work");
    assert_eq!(project.states(), "done open");
}

#[test]
fn a_proof_that_rested_on_a_rejected_claim_is_repeated() {
    // US-1's check fails only once US-2's hidden test has passed on top of it. US-3 is there to show
    // that checks can run side by side.
    let check = r#"[ "$stack" = 1 ] && { await proved; exit 1; }
        [ -e hidden.txt ] || exit 0
        [ -e US-1.txt ] && touch "$OUTSIDE/proved""#;
    let agent = format!(
        "[ $turn -gt 3 ] && echo '<promise>BLOCKED</promise>' && exit; {IN_ORDER}; work; claim"
    );
    let project = queueing(3, &agent, check, "[proof]\nhidden = '../acceptance'\n");
    project.write("../acceptance/US-2/hidden.txt", "");
    project.ralph(&["run", "--jobs", "3"]).exits(3);
    assert_eq!(project.states(), "blocked blocked done");
}

#[test]
fn a_proof_runs_alone_until_checks_have_passed_side_by_side() {
    // US-2 claims during US-1's trial of its hidden test, which then gives a check time to start.
    let check = r#"if [ -e hidden.txt ]; then
            touch "$OUTSIDE/trial"; await claimed; sleep 2; echo trial-ended >> "$OUTSIDE/checks"
        fi"#;
    let agent =
        r#"[ $RALPH_STORY = US-2 ] && await trial && touch "$OUTSIDE/claimed"; work; claim"#;
    let project = queueing(2, agent, check, "[proof]\nhidden = '../acceptance'\n");
    project.write("../acceptance/US-1/hidden.txt", "");
    run(&project, "2");
    assert_eq!(project.noted("checks"), "1\n1\ntrial-ended\n12\n");
}
