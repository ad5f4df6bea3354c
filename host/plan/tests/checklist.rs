use super::*;

const PLAN: &str = "\
# Tasks
Keep it small.

## Storage
- [x] US-1: Add the column
* [-] Drop the table
1. [ ] ~~Rename it~~

<!--
- [ ] Not yet
-->
```
- [ ] An example
```
- [x](https://example.com) is a link

## View
- A group
  - [ ] **US-2** UTF-8 names
    Sort them too.
    ```
    - [ ] code
- pasted
    ```

    - [ ] By name,
      then by date
    - [-] By size
    - Typecheck passes
";

#[test]
fn outermost_boxes_are_stories() {
    let plan = parse_as("PLAN.md", PLAN);
    assert_eq!(marks(&plan), [Mark::Done, Mark::Cancelled, Mark::Cancelled, Mark::Open]);
    assert_eq!(plan.project.as_deref(), Some("Tasks"));
    assert_eq!(plan.description.as_deref(), Some("Keep it small."));
    assert_eq!(plan.warnings, [""; 0]);
    let story = plan.story("US-2").unwrap();
    assert_eq!(story.title, "UTF-8 names");
    assert_eq!(story.description, "Sort them too.\n```\n- [ ] code\n- pasted\n```");
    assert_eq!(story.criteria, ["By name,\nthen by date", "Typecheck passes"]);
    assert_eq!(story.extra, [("section".into(), "View".into())]);
}

#[test]
fn a_story_is_ticked_with_its_criteria() {
    let ticked = PLAN.replace("[ ] **US-2", "[x] **US-2").replace("[ ] By name", "[x] By name");
    assert_eq!(with_last_set(parse_as("PLAN.md", PLAN), true), ticked);
    assert_eq!(with_last_set(parse_as("TODO", "- [X] a\r-[] b\r"), true), "- [X] a\r-[X] b\r");
}

#[test]
fn markdown_without_boxes_is_a_plan_only_if_it_holds_one() {
    assert!(refusal("PLAN.md", "# Idea\n- sort\n").ends_with("it has no checkboxes"));
    assert_eq!(
        ids(&parse_as("PLAN.md", "# Idea\n```json\n{\"tasks\": [{\"id\": 1}]}\n```")),
        ["1"]
    );
}

#[test]
fn an_added_item_stays_and_is_open() {
    let plan = parse_as("PLAN.md", "- [ ] T001 One  \r\n- [ ] Two\r\n");
    let edited = "- [x] T001 One\n- [x] New\n  - [x] Tested\n- [x] Two, reworded\n";
    let after = plan.reconcile(&plan, Some(edited.as_bytes()), "T001");
    assert_eq!(
        text(&after.plan),
        "- [ ] T001 One  \r\n- [ ] New\r\n  - [ ] Tested\r\n- [ ] Two\r\n"
    );
    assert!(after.claimed);
}
