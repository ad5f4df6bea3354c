//! `ralph status`, `report` and `watch`.

use serde_json::json;

use crate::support::loops::{assert_holds, story};
use crate::support::terminal::{ENTER, Terminal};
use crate::support::{Project, wait_until};

const MARKUP: &str = "<script>alert(1)</script> [x](http://a.example) *bold* @someone | `y`";

#[test]
fn status_works_before_any_run_and_starts_nothing() {
    let project = Project::looping(2, "work; claim");
    let first = json!({"id": "US-1", "title": "Story 1", "state": "open"});
    assert_eq!((&project.status()["stories"][0], &project.status()["run"]), (&first, &json!(null)));
    project.ralph(&["status"]).exits(0).says("2 stories, 2 open");
    project.ralph(&["report"]).exits(2).says("nothing has run");
    assert!(project.turns().is_empty() && !project.exists(".git/ralph"));
    project.plan([]).ralph(&["status"]).exits(0).says("its list is empty").never_says("done");
    assert_eq!(project.states(), "");
}

#[test]
fn the_report_gives_evidence_causes_and_cost_and_text_stays_text() {
    let script = format!(r#"work; [ "$RALPH_STORY" = US-2 ] && echo '{MARKUP}' > broken; claim"#);
    let (project, mut stories) = (Project::talking(0, &script, ""), [story(1), story(2)]);
    stories[0]["title"] = json!(MARKUP);
    project.plan(stories).ralph(&["run"]).exits(3);
    let markdown = project.ralph(&["report"]).exits(0).stdout;
    assert_holds(
        &markdown,
        &["US-1.txt exists", "! cat broken", "$0.25", "$1.25", "it failed 5 times", "refs/ralph/"],
    );
    project.ralph(&["report", "--html", "../report.html"]).exits(0);
    let page = project.noted("report.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("src="));
}

#[test]
fn the_dashboard_follows_and_steers_a_run_and_leaves_it_running() {
    let (project, mut stories) = (
        Project::looping(0, "echo '作業中です'; [ $turn -le 2 ] && hang; work; claim"),
        [1, 2, 3].map(story),
    );
    stories[0]["title"] = json!("優先度を保存する ".repeat(20));
    let running = project.plan(stories).start_hanging(&["run"], 1);
    project.ralph(&["watch"]).exits(2).says("needs a terminal");
    let mut terminal = Terminal::start(project.ralph_command(&["watch"]));
    terminal.expect("Running").expect("作");
    terminal.press("h").press("use a map").press(ENTER).press("s").press("y");
    wait_until("the next story hangs", || project.noted("hanging").lines().count() == 2);
    assert_holds(&project.prompt(2), &["US-2", "use a map"]);
    for (columns, rows) in [(20, 3), (1, 1), (200, 60)] {
        terminal.resize(columns, rows);
    }
    terminal.press("p");
    wait_until("it is paused", || project.status()["run"]["paused"] == true);
    terminal.press("q").exits(0);
    assert_eq!(project.status()["run"]["state"], "running");

    Terminal::start(project.ralph_command(&["watch"]))
        .expect("Paused")
        .press("c")
        .press("y")
        .expect("Cancelled");
    running.wait().exits(130);
    assert_eq!(project.states(), "skipped open open");
}
