//! Open work is run, or named in a warning.

use super::*;

fn titles(plan: &Plan) -> Vec<&str> {
    plan.stories.iter().map(|story| story.title.as_str()).collect()
}

/// `form` has the stories a and b, and setting both changes only their markers.
#[track_caller]
fn runs_both(name: &str, form: &str) {
    let mut plan = parse_as(name, form);
    assert_eq!((titles(&plan), &*plan.warnings), (vec!["a", "b"], &[][..]), "{form}");
    for story in plan.stories.clone() {
        plan.set_done(&story.id, true).unwrap();
    }
    assert_eq!(text(&plan), form.replace("[ ]", "[x]").replace("false", "true"));
    assert_eq!(marks(&parse_as(name, text(&plan))), [Mark::Done; 2], "{form}");
}

#[track_caller]
fn warns(name: &str, form: &str, warning: &str) {
    let warnings = parse_as(name, form).warnings;
    assert!(warnings.iter().any(|it| it.contains(warning)), "{warnings:?} for:\n{form}");
}

/// `form` with stories in the place of `$a` and `$b`.
fn filled(form: &str) -> String {
    form.replace("$a", r#"{"id": 1, "title": "a", "passes": false}"#)
        .replace("$b", r#"{"id": 2, "title": "b", "passes": false}"#)
}

#[test]
fn a_fence_ends_with_its_item() {
    for form in [
        "- [ ] a\n  ```sh\n  npm test\n- [ ] b\n",
        "- [ ] a\n  ```\n  one\n- [ ] b\n  ```\n  two\n  ```\n",
        "1. [ ] a\r\n   ~~~\r\n## Next\r\n- Group\r\n  - [ ] b\r\n",
        "- [ ] a\n  - note\n    ```\n  - [ ] criterion\n- [ ] b\n",
        "- [ ] a\n- ```sh\n  one\n  ```\n- [ ] b\n",
        "- [ ] a\n  ```yaml\n# pasted\n- name: x\n  ```\n  - [ ] criterion\n- [ ] b\n",
    ] {
        runs_both("PLAN.md", form);
    }
}

#[test]
fn a_title_may_be_on_the_next_line() {
    runs_both("PLAN.md", "- [ ] a\n- [ ]  \r\n  b\r\n");
    let plan = parse_as("PLAN.md", "- [ ]\n  US-1: a\n  More\n  - [ ]\n    Tested\n  - [ ]\n");
    let story = plan.story("US-1").unwrap();
    assert_eq!((&*story.description, &*story.criteria), ("More", &["Tested".to_owned()][..]));
}

#[test]
fn a_fence_around_the_checklist_makes_no_difference() {
    for form in [
        "```markdown\n- [ ] a\n- [ ] b\n```\n",
        "\u{feff}Here it is:\r\n~~~\r\n# Plan\r\n- [ ] a\r\n- [ ] b\r\n~~~\r\nEnjoy.",
        "```md\n- [ ] a\n  ```sh\n  one\n  ```\n```sh\ntwo\n```\n- [ ] b\n```",
        "````Markdown\n- [ ] a\n```\none\n```\n- [ ] b\n````",
        "```markdown\n- [ ] a\n```\nAnd:\n```markdown\n- [ ] b\n",
    ] {
        runs_both("PLAN.md", form);
    }
    let beside_json = "```json\n{\"tasks\": [{\"id\": 1}]}\n```\n```\n- [ ] An example\n```";
    assert_eq!(ids(&parse_as("PLAN.md", beside_json)), ["1"]);
}

#[test]
fn a_checkbox_that_is_not_run_is_named() {
    for (rest, warning) in [
        ("```sh\n- [ ] b\n", ":3: `- [ ] b` is not run: a code fence above it is never closed"),
        ("```sh\n- [ ] b\n```sh\none\n```\n", ":3: `- [ ] b` is not run: a code fence"),
        ("```\n- [ ] b\n```\none\n```\n", ":3: `- [ ] b` is not run: a code fence"),
        ("  ```\n  - [ ] b\n", ":3: `- [ ] b` is not run: a code fence"),
        ("```markdown\n- [ ] b\n```\n", ":3: `- [ ] b` is not run: it is in a code fence"),
        ("<!--\n- [ ] b\n", ":3: `- [ ] b` is not run: a comment"),
        ("> - [ ] b\n", ":2: `> - [ ] b` is not run: it is quoted"),
        ("## [ ] b\n", ":2: `## [ ] b` is not run"),
        ("| b | [ ] |\n", ":2: `| b | [ ] |` is not run"),
        ("[ ] b\n", ":2: `[ ] b` is not run"),
        ("- [ ]\n", ":2: `- [ ]` is not run: it has no title"),
        ("  - [ ] b\n", ":2: `- [ ] b` is not run: the story that it is under is ticked"),
    ] {
        warns("PLAN.md", &format!("- [x] a\n{rest}"), warning);
    }
    assert_eq!(parse_as("PLAN.md", "- [ ] a\n> - [x] b\n```\n- [x] c").warnings, [""; 0]);
    assert!(refusal("PLAN.md", "> - [ ] a\n").ends_with("is not run: it is quoted"));
}

#[test]
fn groups_nest_and_differ() {
    for form in [
        r#"{"phases": [{"tasks": [$a]}, {"epics": [{"tasks": [$b]}]}]}"#,
        r#"{"milestones": [{"epics": [{"stories": [$a, $b]}]}]}"#,
        r#"{"phases": [{"tasks": [$a]}, $b]}"#,
        r#"{"phases": [{"stories": [], "tasks": [$a]}, {"features": [{"stories": [$b]}]}]}"#,
        r#"[{"sprints": [{"tasks": [$a]}]}, {"tasks": [$b]}]"#,
        &format!(r#"{}{{"tasks": [$a, $b]}}{}"#, r#"{"epics": ["#.repeat(30), "]}".repeat(30)),
    ] {
        runs_both("prd.json", &filled(form));
    }
    let plan = parse(r#"{"phases": [{"id": 1, "epics": [{"id": 2, "tasks": [{"name": "a"}]}]}]}"#);
    assert_eq!(plan.stories[0].extra, [("phase".into(), "1 / 2".into())]);
}

#[test]
fn json_work_that_is_not_run_is_named() {
    for (form, warning) in [
        (r#"{"phases": [{"tasks": [$a]}, {"name": "b"}]}"#, "`b` has neither a list"),
        (r#"{"phases": [{"tasks": [$a], "epics": [{"tasks": [$b]}]}]}"#, "`epics` is left alone"),
        (r#"{"stories": [$a], "tasks": [$b], "todos": [$b]}"#, "lists 1 more"),
        (r#"{"phases": [{"tasks": [$a], "bugs": [$b]}]}"#, "`bugs` holds open work"),
        (r#"{"tasks": [$a], "phases": {"two": {"tasks": [$b]}}}"#, "`phases` holds open work"),
        (r#"[{"id": 1, "passes": true, "tasks": [$b]}]"#, "its open `tasks` are not run"),
    ] {
        warns("prd.json", &filled(form), warning);
    }
    let remarks = r#"{"tasks": [$a], "project": {"title": "p", "status": "draft"},
        "epics": [{"id": "E", "stories": [1]}], "risks": [{"risk": "r", "status": "open"}]}"#;
    assert_eq!(parse(&filled(remarks)).warnings, [""; 0]);
    assert!(refusal("prd.json", r#"{"phases": [{"name": "b"}]}"#).contains("`b` has neither"));
}

#[test]
fn names_alone_are_refused_with_a_fix_that_works() {
    let names = r#"{"features": [{"name": "a"}, {"name": "b"}]}"#;
    let error = Plan::parse(names.into(), Path::new("prd.json")).err().unwrap();
    assert!(error.message.ends_with("nothing in its list shows that it is work to do"));
    assert!(error.hints[0].contains(r#"add `"passes": false`"#));
    for fixed in
        [names.replace("features", "tasks"), names.replace("\"}", "\", \"passes\": false}")]
    {
        assert_eq!(titles(&parse(&fixed)), ["a", "b"]);
    }
}
