use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use super::sample::{Layout, Sample, SampleStory, awkward_text};
use super::*;
use crate::plan::reconcile::Reconciled;

const PLAN: &str = r#"{
	"branchName": "ralph/a", // ours
	"userStories": [
		{
			"id": "A",
			"title": "One",
			"acceptanceCriteria": ["Strict"],
			"check": "make",
			"passes": false,
			"notes": ""
		},
		{
			"id": "B",
			"title": "Two",
			"passes": false
		}
	]
}"#;

/// The plan as an agent's JSON library would write it after `edit`.
fn rewritten(edit: impl FnOnce(&mut Vec<Value>)) -> Vec<u8> {
    let mut value = crate::input::parse_json(PLAN, "").unwrap();
    edit(value["userStories"].as_array_mut().unwrap());
    serde_json::to_vec_pretty(&value).unwrap()
}

fn after(edit: impl FnOnce(&mut Vec<Value>)) -> Reconciled {
    parse(PLAN).reconcile(&parse(PLAN), Some(&rewritten(edit)), "A")
}

#[track_caller]
fn assert_undone(after: Reconciled, claimed: bool, undone: &[&str]) {
    assert_eq!((text(&after.plan), after.claimed), (PLAN, claimed));
    assert_eq!(
        (after.undone, after.added),
        (undone.iter().map(|&phrase| phrase.into()).collect(), vec![])
    );
}

#[test]
fn its_own_marker_is_a_claim_and_nothing_more() {
    let plan = parse(PLAN);
    assert_undone(plan.reconcile(&plan, Some(PLAN.as_bytes()), "A"), false, &[]);
    assert_undone(
        plan.reconcile(&plan, Some(PLAN.replacen("false", "true", 1).as_bytes()), "A"),
        true,
        &[],
    );
    assert_undone(after(|stories| stories[0]["passes"] = json!("true")), true, &[]);
    assert_undone(after(|stories| stories[1]["passes"] = json!(true)), false, &["ticked B"]);
    let tick_all = |stories: &mut Vec<Value>| {
        stories.iter_mut().for_each(|story| story["passes"] = json!(true))
    };
    assert_undone(after(tick_all), true, &["ticked B"]);
}

#[test]
fn other_edits_are_undone_and_named() {
    assert_undone(after(|stories| stories.truncate(1)), false, &["deleted B"]);
    assert_undone(after(|stories| stories.reverse()), false, &["reordered the stories"]);
    assert_undone(after(|_| ()), false, &["changed the plan's layout or remarks"]);
    assert_undone(
        after(|stories| stories[1]["passes"] = json!("skipped")),
        false,
        &["reopened or cancelled B"],
    );
    for (field, value) in [
        ("id", json!("Z")),
        ("title", json!("Less")),
        ("acceptanceCriteria", json!(["Lax"])),
        ("check", json!(null)),
        ("allowTestChanges", json!(true)),
        ("kind", json!("docs")),
        ("runWith", json!("strong")),
        ("priority", json!(9)),
        ("dependsOn", json!(["A"])),
        ("owner", json!("me")),
    ] {
        assert_undone(after(|stories| stories[0][field] = value), false, &["changed A"]);
    }
    let moved = PLAN.replace("ralph/a", "not valid");
    assert_undone(
        parse(PLAN).reconcile(&parse(PLAN), Some(moved.as_bytes()), "A"),
        false,
        &["changed the plan's branch"],
    );
}

#[test]
fn a_ruined_file_is_put_back() {
    let plan = parse(PLAN);
    assert_undone(plan.reconcile(&plan, None, "A"), false, &["deleted the plan"]);
    for ruin in
        (0..PLAN.len()).map(|end| &PLAN.as_bytes()[..end]).chain([&b"[]"[..], b"\xff\0\xfe"])
    {
        assert_undone(
            plan.reconcile(&plan, Some(ruin), "A"),
            false,
            &["left the plan unreadable or empty"],
        );
    }
}

#[test]
fn notes_and_new_stories_are_kept_in_the_layout_of_the_user() {
    let after = after(|stories| {
        stories[0]["notes"] = json!("Use \"sort\"");
        stories[1]["notes"] = json!("Later");
        stories.push(json!({"id": "C", "Check": "true", "allow_test_changes": true, "steps": ["x"], "passes": true}));
    });
    let added = "false,\n\t\t\t\"notes\": \"Later\"\n\t\t},\n\t\t{\n\t\t\t\"id\": \"C\",\n\t\t\t\"steps\": [\n\
        \t\t\t\t\"x\"\n\t\t\t],\n\t\t\t\"passes\": false\n\t\t}";
    let expected = PLAN.replace("\"\"", r#""Use \"sort\"""#).replace("false\n\t\t}", added);
    assert_eq!(text(&after.plan), expected);
    assert_eq!(after.added, ["C"]);
    assert_eq!(after.undone, ["set the marker or the checks of the new C"]);
}

#[test]
fn a_new_story_chooses_neither_its_kind_nor_its_agent() {
    let written = json!({"id": "C", "title": "c", "Kind": " Docs", "run_with": "strong"});
    let by_author = parse(&json!([written]).to_string());
    assert_eq!(by_author.stories[0].kind, Some(crate::plan::Kind::Docs));
    assert_eq!(by_author.stories[0].run_with.as_deref(), Some("strong"));

    let after = after(|stories| stories.extend([written, json!({"id": "D", "kind": "backend"})]));
    assert_eq!(after.added, ["C", "D"]);
    assert!(!after.plan.stories[2].has_privileged_fields());
    assert_eq!(after.plan.stories[3].extra, [("kind".into(), "backend".into())]);
    assert_eq!(after.undone, ["set the marker or the checks of the new C"]);
}

#[test]
fn only_the_new_stories_that_would_break_the_plan_are_refused() {
    let after = after(|stories| {
        stories.insert(0, json!({"id": "A", "title": "Easier", "passes": true}));
        stories.push(json!({"id": "C", "title": "Circular", "dependsOn": ["C"]}));
        stories.push(json!({"id": "D", "title": "Good", "dependsOn": ["B"]}));
        stories.push(json!({"id": "D", "title": "Again"}));
        stories.push(json!({"id": "E", "title": "Lost", "dependsOn": ["Z"]}));
    });
    assert_eq!((ids(&after.plan), after.claimed), (vec!["A", "B", "D"], false));
    assert_eq!(after.undone, ["changed A", "added A, D, C, E, which would make the plan invalid"]);
}

#[test]
fn a_story_without_an_id_is_not_added_again_when_it_is_reworded() {
    let plan = parse(r#"[{"title": "a"}, {"title": "b"}, {"title": "c"}]"#);
    let edited =
        r#"[{"title": "a"}, {"title": "easier", "passes": true}, {"title": "c"}, {"title": "d"}]"#;
    let after = plan.reconcile(&plan, Some(edited.as_bytes()), &plan.stories[1].id);
    assert_eq!(
        text(&after.plan),
        r#"[{"title": "a"}, {"title": "b"}, {"title": "c"}, {"title": "d"}]"#
    );
    assert!(after.claimed);
}

#[test]
fn what_happened_meanwhile_stands_beside_the_agents_edits() {
    let shown = parse(PLAN);
    let mut now = after(|stories| stories[0]["notes"] = json!("From B")).plan;
    now.set_done("B", true).unwrap();
    let edited = rewritten(|stories| stories[0]["notes"] = json!("From A"));
    let after = now.reconcile(&shown, Some(&edited), "A");
    assert_eq!(
        text(&after.plan),
        PLAN.replace("\"\"", r#""From B\nFrom A""#).replace("false\n", "true\n")
    );
    assert_eq!(after.undone, [""; 0]);
}

/// Something to do, and to which story.
fn edits() -> impl Strategy<Value = Vec<(u8, Index, String)>> {
    prop::collection::vec((0..6_u8, any::<Index>(), awkward_text()), 0..6)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn of_any_edits_only_notes_stand(sample in Sample::any(), layout in Layout::any(), edits in edits()) {
        let (mut edited, mut expected) = (Sample { layout, ..sample.clone() }, sample.clone());
        for (kind, index, text) in edits {
            let (at, count) = (index.index(edited.stories.len()), edited.stories.len());
            match kind {
                0 => edited.stories[at].done ^= true,
                1 => edited.stories[at].criterion = text,
                2 => edited.stories[at].check = None,
                3 => edited.stories[at].notes = text,
                4 if count > 1 => _ = edited.stories.remove(at),
                _ => edited.stories.swap(0, at),
            }
        }
        edited.stories.iter().for_each(|story| expected.stories[story.number].notes.clone_from(&story.notes));
        let plan = sample.plan();
        let after = plan.reconcile(&plan, Some(&edited.bytes()), &plan.stories[0].id);
        prop_assert_eq!(after.plan.bytes(), expected.bytes());
        let ticked_its_own = edited.stories.iter().any(|story| story.number == 0 && story.done);
        prop_assert_eq!(after.claimed, ticked_its_own && !sample.stories[0].done);
    }

    #[test]
    fn an_added_story_is_open_and_leaves_the_rest_alone(
        sample in Sample::any(), at in any::<Index>(), words in awkward_text(), done in any::<bool>(),
    ) {
        let (plan, mut edited) = (sample.plan(), sample.clone());
        let at = at.index(sample.stories.len()) + 1;
        let (criterion, check) = ("new".to_owned(), Some("true".to_owned()));
        edited.stories.insert(at, SampleStory { number: 9, words, criterion, check, done, notes: "n".into() });
        let mut after = plan.reconcile(&plan, Some(&edited.bytes()), &plan.stories[0].id);
        let added = after.plan.stories.remove(at);
        prop_assert_eq!(after.plan.stories, plan.stories);
        prop_assert_eq!(after.added, [&*added.id]);
        prop_assert_eq!((added.mark, &added.check, &added.title), (Mark::Open, &None, &edited.plan().stories[at].title));
    }

    #[test]
    fn damage_never_changes_what_is_asked_or_done(
        sample in Sample::any(), damage in prop::collection::vec((any::<Index>(), any::<Index>()), 1..4),
    ) {
        let (plan, mut bytes) = (sample.plan(), sample.bytes());
        for (from, to) in damage {
            let length = bytes.len();
            bytes[to.index(length)] = bytes[from.index(length)];
        }
        let after = plan.reconcile(&plan, Some(&bytes), &plan.stories[0].id).plan;
        for old in &plan.stories {
            let new = after.story(&old.id).unwrap();
            prop_assert_eq!(&crate::plan::Story { notes: old.notes.clone(), ..new.clone() }, &**old);
        }
        let done = |plan: &Plan| marks(plan).iter().filter(|&&mark| mark != Mark::Open).count();
        prop_assert_eq!(done(&after), done(&plan));
    }
}
