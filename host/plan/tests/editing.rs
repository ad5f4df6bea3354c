use proptest::prelude::*;

use super::sample::Sample;
use super::*;

#[test]
fn the_marker_is_set_in_the_words_of_the_file() {
    for (neighbour, open, done) in [
        (r#""passes": true"#, r#""Passes" : /* no */ false"#, r#""Passes" : /* no */ true"#),
        (r#""passes": true"#, r#""passes": "False""#, r#""passes": "True""#),
        (r#""passes": false"#, r#""passes": null"#, r#""passes": true"#),
        (r#""done": 1"#, r#""done": 0"#, r#""done": 1"#),
        (r#""status": "completed""#, r#""status": "in_progress""#, r#""status": "completed""#),
        (r#""status": "TODO""#, r#""status": "TODO""#, r#""status": "DONE""#),
        (
            r#""x": 1"#,
            r#""status": {"n": 0, "state": "todo"}"#,
            r#""status": {"n": 0, "state": "done"}"#,
        ),
        (
            r#""x": 1"#,
            r#""status": "todo", "passes": false"#,
            r#""status": "todo", "passes": true"#,
        ),
        (r#""x": 1"#, r#""passes": false, "passes": false"#, r#""passes": true, "passes": true"#),
        (r#""status": "complete""#, r#""x": 1"#, r#""x": 1, "status": "complete""#),
        (
            r#""done": false"#,
            r#""done": "when sorted""#,
            r#""done": "when sorted", "passes": true"#,
        ),
    ] {
        let file =
            |fields| format!(r#"[{{"title": "a", {neighbour}}}, {{"title": "b", {fields}}}]"#);
        assert_eq!(with_last_set(parse(&file(open)), true), file(done));
    }
}

#[test]
fn a_missing_marker_is_inserted_in_the_layout_of_the_story() {
    for (before, after) in [
        (r#"[{"title":"a"}]"#, r#"[{"title":"a","passes":true}]"#),
        (r#"[{"title": "a"}]"#, r#"[{"title": "a", "passes": true}]"#),
        (
            "[{\r\n\t\"title\": \"a\",\r\n}]",
            "[{\r\n\t\"title\": \"a\",\r\n\t\"passes\": true,\r\n}]",
        ),
        (
            "[{\n \"title\": \"a\" // why\n}]",
            "[{\n \"passes\": true,\n \"title\": \"a\" // why\n}]",
        ),
    ] {
        assert_eq!(with_last_set(parse(before), true), after);
    }
}

#[test]
fn a_story_is_reopened_unless_something_else_cancels_it() {
    let file = |status| {
        format!(r#"[{{"title": "a", "status": "todo"}}, {{"title": "b", "status": "{status}"}}]"#)
    };
    assert_eq!(with_last_set(parse(&file("done")), false), file("todo"));
    assert_eq!(with_last_set(parse(&file("cancelled")), false), file("todo"));

    let mut plan = parse(r#"[{"id": "US-1", "passes": false, "status": "cancelled"}]"#);
    assert_eq!(plan.set_done("US-1", false).unwrap_err().message, "prd.json:1: US-1 is cancelled");
    assert_eq!(plan.set_done("us-1", true).unwrap_err().hints, ["did you mean `US-1`?"]);
}

proptest! {
    #![proptest_config(seeded())]

    /// The sample writes the expected file itself, without the editor.
    #[test]
    fn no_byte_changes_but_the_marker(
        mut sample in Sample::any(),
        steps in prop::collection::vec((any::<prop::sample::Index>(), any::<bool>()), 1..8),
    ) {
        let mut plan = sample.plan();
        for (index, done) in steps {
            let position = index.index(sample.stories.len());
            let id = plan.stories[position].id.clone();
            plan.set_done(&id, done).unwrap();
            sample.stories[position].done = done;
            prop_assert_eq!(plan.bytes(), sample.bytes());
            prop_assert_eq!(&plan.stories, &sample.plan().stories);
        }
    }
}
