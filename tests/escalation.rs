//! Which agent gets a turn: `escalate`, `runWith` and `fallback`.

use serde_json::json;

use crate::support::loops::{assert_holds, story};
use crate::support::{Project, Ran};

const OTHER: &str = "[agents.other]\nadapter = 'cc-compatible'\nbinary = 'talker'";

fn turns(ran: &Ran) -> Vec<String> {
    let describe = |turn: &serde_json::Value| format!("{} {}", turn["item"], turn["agent"]);
    ran.events("turn_started").iter().map(|turn| describe(turn).replace('"', "")).collect()
}

#[test]
fn a_stronger_agent_gets_the_work_and_the_reasons_after_two_failures() {
    let script = r#"case $turn in 1) work; echo first cause > broken;; 2) echo other cause > broken;;
        3) rm broken;; *) work;; esac; claim"#;
    let project = Project::talking(2, script, &format!("escalate = ['other']\n{OTHER}"));
    let ran = project.ralph(&["run", "--json"]).exits(0);
    assert_eq!(turns(&ran), ["US-1 talker", "US-1 talker", "US-1 other", "US-2 talker"]);
    assert_holds(&project.prompt(3), &["first cause", "other cause"]);
    assert!(project.exists("US-1.txt"));
    project.ralph(&["report"]).exits(0).says("| other | 1 |").says("| 100 | $0.25 |");
}

#[test]
fn a_story_is_not_blocked_before_the_last_agent_has_given_up_too() {
    let script = "echo '<promise>BLOCKED</promise>'";
    let project = Project::talking(1, script, &format!("escalate = ['other']\n{OTHER}"));
    assert_eq!(turns(&project.ralph(&["run", "--json"]).exits(3)), ["US-1 talker", "US-1 other"]);
}

#[test]
fn a_story_may_ask_for_an_agent_that_exists() {
    let (project, mut stories) = (Project::talking(0, "work; claim", OTHER), [1, 2].map(story));
    stories[0]["runWith"] = json!("othre");
    project.plan(stories.clone()).commit("plan");
    project.ralph(&["run"]).exits(2).says("othre").says("other");
    stories[0]["runWith"] = json!("other");
    project.plan(stories).commit("plan");
    assert_eq!(turns(&project.ralph(&["run", "--json"]).exits(0)), ["US-1 other", "US-2 talker"]);
}

#[test]
fn the_fallback_takes_over_from_an_account_that_has_run_out() {
    let script =
        "[ $turn = 1 ] && error='Credit balance is too low' status=400 || { work; claim; }";
    let project = Project::talking(2, script, &format!("fallback = ['other']\n{OTHER}"));
    let ran = project.ralph(&["run", "--json"]).exits(0);
    assert_eq!(turns(&ran), ["US-1 talker", "US-1 other", "US-2 other"]);
}

#[test]
fn one_unknown_error_on_different_stories_is_the_agents_and_blocks_none() {
    let project = Project::looping(3, "echo 'the service is being rebuilt' >&2; exit 7");
    project.ralph(&["run"]).exits(4).says("the service is being rebuilt");
    assert_eq!(project.states(), "open open open");
}
