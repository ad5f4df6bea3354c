use serde_json::json;

use super::*;
use crate::plan::{Draft, DraftStory, Story, branch};

#[test]
fn the_list_is_found_under_any_of_its_names() {
    let list = r#"[{"title": "a", "passes": true}, {"title": "b", "passes": false}]"#;
    let named = ["userStories", "user_stories", "Stories", "tasks", "features", "items", "issues"];
    let mut forms: Vec<String> =
        named.iter().map(|name| format!(r#"{{"{name}": {list}}}"#)).collect();
    forms.extend([
        list.to_owned(),
        format!(r#"{{"userStories": [], "tasks": {list}}}"#),
        format!(r#"{{"features": ["prose"], "phases": {{"one": 1}}, "items": {list}}}"#),
        format!(
            r#"{{"phases": [{{"name": "1", "status": "todo", "tasks": {list}}}, {{"name": "2"}}]}}"#
        ),
        format!(r#"{{"features": [{{"name": "search", "stories": {list}}}]}}"#),
    ]);
    for form in forms {
        assert_eq!(marks(&parse(&form)), [Mark::Done, Mark::Open], "{form}");
    }
}

#[test]
fn a_story_is_the_same_in_other_words() {
    let canonical = json!({"id": "2", "title": "Sort", "acceptanceCriteria": ["By name"],
        "dependsOn": ["1"], "priority": 1, "passes": true, "notes": "n", "owner": {"team": "web"}});
    let others = [
        json!({"ID": 2, "name": "Sort", "steps": ["By name"], "dependencies": [1], "priority": "High",
            "status": "Completed", "note": "n", "owner": {"team": "web"}, "verify": null}),
        json!({"id": 2, "Task": "Sort", "exit_criteria": "By name", "depends_on": "01", "priority": "P1",
            "status": {"state": "done"}, "notes": ["n"], "owner": {"team": "web"}}),
        json!({"id": " 2", "goal": "Sort", "acceptance": ["By name", ""], "depends-on": ["List", "1"],
            "priority": "1", "Passes": "TRUE", "notes": "n", "owner": {"team": "web"}}),
    ];
    let read = |story| parse(&json!([{"id": 1, "title": "List"}, story]).to_string());
    let expected = Story {
        id: "2".into(),
        title: "Sort".into(),
        criteria: vec!["By name".into()],
        notes: "n".into(),
        priority: Some(1.0),
        depends_on: vec!["1".into()],
        mark: Mark::Done,
        extra: vec![("owner".into(), r#"{"team":"web"}"#.into())],
        ..Story::default()
    };
    for story in others.into_iter().chain([canonical]) {
        let plan = read(story);
        assert_eq!(plan.story("2"), Some(&expected));
        assert_eq!(plan.warnings, [""; 0]);
    }
}

#[test]
fn only_check_is_a_command() {
    let plan = parse(
        r#"[{"title": "a", "verification": "rm x", "test": "y", "commands": ["z"]},
        {"title": "b", "check": "make"}, {"title": "c", "check": ["make"]}]"#,
    );
    let checks: Vec<_> = plan.stories.iter().map(|story| story.check.as_deref()).collect();
    assert_eq!(checks, [None, Some("make"), None]);
    assert_eq!(plan.stories[0].extra.len(), 3);
    assert!(plan.warnings[0].contains("`check` is not a string"));
}

#[test]
fn priorities_order_the_stories() {
    let priorities =
        [json!(null), json!("low"), json!(2.5), json!("Should Have"), json!("soonish")];
    let priorities = priorities.into_iter().chain([json!("P0 - now"), json!("medium"), json!(-1)]);
    let stories =
        priorities.enumerate().map(|(id, rank)| json!({"id": id, "title": "t", "priority": rank}));
    let plan = parse(&json!(stories.collect::<Vec<_>>()).to_string());
    assert_eq!(plan.by_priority().map(|story| &*story.id).collect::<String>(), "75362104");
    assert_eq!(plan.warnings, ["prd.json:1: 4: the priority `soonish` is unknown, so it is last"]);
}

#[test]
fn markers_that_disagree_or_mean_something_else() {
    for (fields, mark, warning) in [
        (
            r#""status": "done", "passes": false"#,
            Mark::Open,
            "`passes: false` wins over `status: done`",
        ),
        (r#""passes": true, "status": "todo""#, Mark::Done, "wins over"),
        (r#""passes": "cancelled""#, Mark::Cancelled, ""),
        (r#""passes": false, "status": "Won't fix""#, Mark::Cancelled, ""),
        (r#""passes": null, "status": "✅ Done""#, Mark::Done, ""),
        (r#""done": "when it sorts", "status": "not done""#, Mark::Open, ""),
        (r#""status": "almost done""#, Mark::Open, "is not understood"),
        (r#""passes": -1"#, Mark::Open, "is not understood"),
    ] {
        let plan = parse(&format!(r#"[{{"id": 1, "title": "a", {fields}}}]"#));
        assert_eq!(marks(&plan), [mark], "{fields}");
        assert_eq!(plan.warnings.is_empty(), warning.is_empty(), "{fields}");
        assert!(plan.warnings.concat().contains(warning), "{:?}", plan.warnings);
    }
}

#[test]
fn stand_ins_are_unique_and_outlast_changes_to_other_stories() {
    let plan = parse(r#"[{"title": "a"}, {"title": "a"}, {"description": "b\nmore"}]"#);
    assert_eq!(ids(&plan), ["S-ca9781", "S-ca9781-2", "S-3e23e8"]);
    assert_eq!(plan.warnings.len(), 1);
    assert_eq!(
        ids(&parse(r#"[{"title": "new"}, {"description": "b", "passes": true}]"#))[1],
        "S-3e23e8"
    );

    let plan = parse(
        r#"[{"id": "A", "title": "a"}, {"id": "A", "title": "b"}, {"id": "A-2", "title": "c"}]"#,
    );
    assert_eq!(ids(&plan), ["A", "A-3", "A-2"]);
    assert_eq!(plan.warnings, ["prd.json:1: duplicate id A (see line 1): this one is called A-3"]);
}

#[test]
fn packages_and_remarks_among_dependencies_are_not_stories() {
    let plan =
        parse(r#"[{"id": "A1", "title": "a", "dependencies": ["react", "Node 20", "none"]}]"#);
    assert_eq!(plan.stories[0].extra, [("dependencies".into(), "react; Node 20".into())]);
    assert!(plan.warnings[0].contains("`react`, which is no story"));
}

#[test]
fn what_cannot_be_run_is_refused_with_its_place() {
    for (text, message) in [
        ("[]", "prd.json has no stories"),
        (r#"{"userStories": []}"#, "prd.json has no stories"),
        (r#"{"phases": [{"name": "1", "tasks": []}]}"#, "prd.json has no stories"),
        (r#"{"name": "app", "dependencies": {}}"#, "prd.json is not a task list"),
        (r#"[{"name": "Ann", "age": 3}]"#, "prd.json is not a task list"),
        ("[1, 2]", "prd.json is not a task list"),
        ("null", "prd.json is not a task list"),
        ("", "prd.json is empty"),
        ("{\"tasks\": [\n\"sort\"]}", "prd.json:2:1: a story must be an object"),
        ("{\"tasks\": [\n{\"passes\": true}]}", "prd.json:2:1: this story does not say"),
        (
            "[{\"title\": \"a\", \"passes\": true,\n\"Passes\": false}]",
            "prd.json:2:1: `Passes` is given twice",
        ),
        (
            "[{\"id\": \"A1\", \"title\": \"a\",\n\"dependencies\": [\"A2\"]}]",
            "prd.json:2: A1 depends on `A2`",
        ),
        (
            "[{\"id\": \"a\", \"title\": \"a\",\n\"dependsOn\": [\"a\"]}]",
            "prd.json:2: a dependency cycle: a -> a",
        ),
        (
            "{\"tasks\": [{\"id\": 1}],\n\"branch\": \"ralph/\"}",
            "prd.json:2: `ralph/` is not a valid branch",
        ),
    ] {
        assert!(refusal("prd.json", text).starts_with(message), "{}", refusal("prd.json", text));
    }
}

#[test]
fn a_long_chain_is_followed_and_too_many_stories_are_refused() {
    let chain = |length: usize, last: usize| {
        let story =
            |id| json!({"id": id, "dependsOn": [if id + 1 < length { id + 1 } else { last }]});
        json!({"tasks": (0..length).map(story).collect::<Vec<_>>()}).to_string()
    };
    assert!(refusal("prd.json", &chain(10_000, 9_998)).ends_with("cycle: 9998 -> 9999 -> 9998"));
    assert!(refusal("prd.json", &chain(100, 0)).ends_with("11 -> … -> 0"));
    assert!(refusal("plan.md", &"- [ ] a\n".repeat(50_001)).ends_with("limit of 50000 stories"));
}

#[test]
fn branch_names_are_judged_as_git_judges_them() {
    let names = "main ralph/優先度 a/b.c a@b a-- ralph/ /a a//b a..b .a a/.b a. a.lock a.lock/b -a HEAD \
        a~1 a^ a:b a? a* a[ a\\b a@{1} a\tb a\u{7f}";
    for name in names.split(' ').chain(["a b"]) {
        let git =
            std::process::Command::new("git").args(["check-ref-format", "--branch", name]).output();
        assert_eq!(branch::fault(name).is_none(), git.unwrap().status.success(), "{name}");
    }
}

#[test]
fn a_draft_is_read_back_whole() {
    let description = "「優先度」 \"quoted\" \\ \n".repeat(12_000);
    let story =
        DraftStory { id: "US-001".into(), title: "t".into(), description, ..DraftStory::default() };
    let draft = Draft { user_stories: vec![story], ..Draft::default() };
    let plan = Plan::parse(draft.to_bytes(), Path::new("prd.json")).unwrap();
    assert_eq!(plan.stories[0].description, draft.user_stories[0].description);
    assert_eq!((plan.branch, plan.warnings), (None, vec![]));
}
