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

#[test]
fn a_story_has_the_text_that_follows_it_and_the_headings_above_it() {
    let plan = parse_as(
        "PRD.md",
        "# Tide\n## Storage\n### Tables\n- [ ] a\n  ```py\n  if x:\n\n      y()\n  ```\nOne row each.\n\n\
         **Needs:**\n- An index\n  - on name\n\n**Views**\n- [ ] b\n\n---\nThe end.\n## Other\n- [ ] c\n",
    );
    let descriptions: Vec<&str> = plan.stories.iter().map(|story| &*story.description).collect();
    let first =
        "```py\nif x:\n\n    y()\n```\n\nOne row each.\n\n**Needs:**\n- An index\n  - on name";
    assert_eq!(descriptions, [first, "", ""]);
    assert_eq!(plan.stories[1].extra, [("section".into(), "Storage / Tables".into())]);
    assert_eq!(plan.stories[2].extra, [("section".into(), "Other".into())]);
}

#[test]
fn layouts_that_commonmark_reads_otherwise_keep_their_stories() {
    for form in [
        "    - [ ] a\n    - [ ] b\n",
        "Steps\n2. [ ] a\n• [ ] b\n",
        "\x1b[1m## Steps\n\x1b[0;32m- [ ] a\n\x1b[0m\x1b[1m- [ ] b\n",
        "<details>\n- [ ] a\n-[] b\n</details>\n",
        "1. [ ] a\n  - [ ] criterion\n2. [ ] b\n",
        "- [ ] a\n<!--\n```\n- [ ] hidden\n-->\n- [ ] b\n",
        "    - [ ] a\n    ```\n    - [ ] code\n    ```\n    - [ ] b\n",
    ] {
        let plan = parse_as("PLAN.md", form);
        assert_eq!(ids(&plan), ["S-ca9781", "S-3e23e8"], "{form}");
    }
}

#[test]
fn moving_the_plan_is_left_to_a_person() {
    let plan = parse_as("PLAN.md", "- [ ] Move the plan picker\n- [ ] Move this plan to done/\n");
    assert_eq!(marks(&plan), [Mark::Open, Mark::Cancelled]);
    assert!(plan.warnings[0].contains(":2: `- [ ] Move this plan to done/` is not run"));
}

#[test]
fn a_sample_of_json_is_not_blamed() {
    let sample = "# Plan\n```json\n{\"owner\": { ... }}\n```\n";
    assert!(refusal("PLAN.md", sample).ends_with("it has no checkboxes"));
    assert!(refusal("PLAN.md", &sample.replace("owner", "tasks")).contains("not valid JSON"));
}

#[test]
fn a_task_heading_with_no_checkbox_is_named_as_not_run() {
    for (section, is_named) in [
        ("## Task 2: API\nWrite it.", true),
        ("### T002 [P] API", true),
        ("## Phase 2\n**Status**: Not Started", true),
        ("## Phase 2\n**Status**: Complete", false),
        ("## Phase 2\n### API\n- [ ] Write it", false),
        ("## Tasks for later", false),
    ] {
        let plan = parse_as("PLAN.md", &format!("## Phase 1\n- [x] Model\n{section}\n"));
        let warnings = plan.warnings.concat();
        assert_eq!(warnings.contains("is not run: it has no checkbox"), is_named, "{section}");
    }
}

#[test]
fn the_text_between_the_checklists_of_a_phase_is_a_note() {
    let phase = "## Phase 1\nFirst.\n### Tasks\n1. Build it\n### Tests\n- [ ] a\n  More\n";
    let plan = parse_as("PLAN.md", &format!("{phase}## Phase 2\n### Tests\n- [ ] b\n☐ c\n"));
    let text = "First.\n\n### Tasks\n1. Build it\n\n### Tests";
    assert_eq!(plan.notes(1000), [("Phase 1".into(), text.into())]);
    assert!(plan.warnings[0].contains("`☐ c` is not run"), "{:?}", plan.warnings);
}
