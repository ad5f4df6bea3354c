//! `ralph status`, `report` and `watch`.

use serde_json::json;

use crate::support::loops::{assert_holds, story};
use crate::support::terminal::{ENTER, Terminal};
use crate::support::{Project, wait_until};

const MARKUP: &str = "<script>alert(1)</script> [x](http://a.example) *bold* @someone | `y`";

/// The command with which a script writes a list of one todo.
fn one_todo(status: &str) -> String {
    format!("todos '{}'", json!([{"id": "1", "content": "step", "status": status}]))
}

#[test]
fn status_works_before_any_run_and_starts_nothing() {
    let project = Project::looping(2, "work; claim");
    let first = json!({"id": "US-1", "title": "Story 1", "state": "open", "ready": true});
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

fn report(project: &Project) -> String {
    project.ralph(&["report"]).exits(0).stdout
}

#[test]
fn the_report_says_why_each_story_is_not_done() {
    let (project, mut stories) = (Project::looping(0, "exit 1"), [1, 2, 3].map(story));
    stories[1]["dependsOn"] = json!(["US-1"]);
    stories[2]["passes"] = json!("cancelled");
    project.plan(stories).ralph(&["run", "--on-stuck", "skip"]).exits(3);
    let markdown = report(&project);
    let (troubled, left) = markdown.split_once("## Left").unwrap();
    assert_holds(troubled, &["**skipped after the same failure three times**"]);
    assert_holds(left, &["**waits for US-1**", "US-3: Story 3\n\n**cancelled in the plan**"]);
}

#[test]
fn a_turn_that_is_given_back_is_no_iteration_in_the_report() {
    let script =
        "[ $turn = 1 ] && error='Rate limited. Try again in 1 seconds' status=429; work; claim";
    let project = Project::talking(1, script, "");
    project.ralph(&["run"]).exits(0);
    assert_holds(
        &report(&project),
        &["- 1 iteration ", "| US-1: Story 1 | 1 |", "\n| – |", "\n| 1 |"],
    );
}

#[test]
fn the_report_of_a_task_credits_the_iteration_that_claimed_it() {
    let script = format!(
        "if [ $turn = 1 ]; then {}; else work; {}; claim; fi",
        one_todo("pending"),
        one_todo("completed")
    );
    let project = Project::looping(0, &script);
    project.ralph(&["loop", "Write task.txt"]).exits(0);
    let markdown = report(&project);
    assert_holds(&markdown, &["todo 1: step\n\n**done on the agent's word**"]);
    let rows = markdown.split_once("## Timeline").unwrap().1.lines().skip(4);
    let results: Vec<_> = rows.filter_map(|row| row.rsplit(" | ").next()).collect();
    assert_eq!(results, ["worked, no claim |", "checked |"]);
}

#[test]
fn only_the_newest_run_is_said_to_be_resumable() {
    let project = Project::looping(3, "work; claim");
    project.ralph(&["run", "--max-iterations", "1"]).exits(1);
    assert_holds(&report(&project), &["ralph resume"]);
    project.ralph(&["run", "--reset"]).exits(0);
    project.ralph(&["report", "--run", "1"]).exits(0).never_says("ralph resume");
}

#[test]
fn the_dashboard_skips_a_todo() {
    let script = format!("if [ $turn = 1 ]; then {}; else hang; fi", one_todo("pending"));
    let project = Project::looping(0, &script);
    let _running = project.start_hanging(&["loop", "Write task.txt"], 1);
    let mut terminal = Terminal::start(project.ralph_command(&["watch"]));
    terminal.expect("Running").press("s").press("y");
    wait_until("it is skipped", || project.status()["run"]["todos"][0]["status"] == "skipped");
}

#[test]
fn the_dashboard_says_what_is_out_of_view() {
    let project = Project::looping(8, "seq 30; hang");
    let _running = project.start_hanging(&["run"], 1);
    Terminal::start(project.ralph_command(&["watch"])).expect("↓3").expect("PgUp");
}

#[test]
fn the_dashboard_reads_all_keys_that_come_at_once() {
    let project = Project::looping(2, "hang");
    let _running = project.start_hanging(&["run"], 1);
    let mut terminal = Terminal::start(project.ralph_command(&["watch"]));
    // More than one read takes, as from a terminal that types what is pasted.
    terminal.expect("Running").press(&format!("h{}{ENTER}p", "use a map ".repeat(300)));
    wait_until("it is paused", || project.status()["run"]["paused"] == true);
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
