use super::*;

#[test]
fn spec_kit_runs_in_order_but_for_parallel_neighbours() {
    let mut project = samples();
    let plan = read(&project, SPEC_KIT);
    assert_eq!(outline(&plan), "T001+ T002+ T003 T004 T005");
    assert_eq!(stages(&plan), [1, 2, 2, 3, 4]);
    assert_eq!(plan.references, ["specs/001-tide-table/spec.md", "specs/001-tide-table/plan.md"]);
    let task = story(&plan, "T004");
    assert!(task.title.starts_with("Print the table") && task.description.is_empty());
    assert_eq!(task.depends_on, ["T002", "T003"]);
    assert!(note(task, "Section").contains("A sailor sees high and low water in metres."));
    let cited = "### User Story 1 - See today's tides\n\nA sailor opens the table.\n\n\
        - **FR-001**: Heights are shown in metres.";
    assert_eq!(note(task, "From spec.md"), cited);
    assert_eq!(story(&plan, "T005").kind.as_deref(), Some("check"));
    assert_eq!(story(&plan, "T005").extras, [("kind-is-guessed".into(), "true".into())]);
    marks(&mut project, SPEC_KIT, "T003", SPEC_KIT, &[("[ ] T003", "[X] T003")]);
}

#[test]
fn spec_kit_phases_end_a_parallel_group_and_review_lists_are_no_work() {
    let plan = read_text(
        "tasks.md",
        "## One\n- [ ] T001 [P] a\n## Two\n- [ ] **T002a** [P] b\n- [ ] T003 [P] Optional: c\n\
         - [-] T004 d\n- [ ] ~~T005 e~~\n## Validation Checklist\n- [ ] Tests come first\n",
    );
    assert_eq!(outline(&plan), "T001 T002a T003? T004? T005-");
    assert_eq!(stages(&plan)[..3], [1, 2, 2]);
    assert_eq!(
        warnings(&plan),
        ["`- [ ] Tests come first` is not run: it is not one of the plan's tasks"]
    );
}

#[test]
fn kiro_hands_out_leaves_and_ticks_a_parent_with_its_last() {
    let mut project = samples();
    let plan = read(&project, KIRO);
    assert_eq!(outline(&plan), "1+ 2.1+ 2.2 2.3? 3");
    let task = story(&plan, "2.2");
    assert_eq!(task.criteria, ["Drop duplicates within an hour"]);
    assert_eq!(note(task, "Part of"), "2 Build the alert engine");
    assert_eq!(
        note(task, "The requirements"),
        "2.2: WHEN an item repeats THEN the system SHALL keep one"
    );
    marks(&mut project, KIRO, "2.2", KIRO, &[("[-] 2.", "[x] 2."), ("[ ] 2.2", "[x] 2.2")]);
    marks(&mut project, KIRO, "2.1", KIRO, &[("[x] 2. ", "[ ] 2. "), ("[x] 2.1", "[ ] 2.1")]);
}

#[test]
fn a_kiro_parent_loses_none_of_its_own_work() {
    let text = "- [ ] 1. a\n  - Add the table\n\n- [ ]\\* 1.1 Test it\n\n\
        - [ ] 2. b\n  - Add the view\n\n- [~] 2.1 c\n\n- [-] 2.2 d\n\n- [ ] 3. e\n- [x] 3.1 f\n\
        - [x] 4. g\n  - [ ] 4.1 h\n- [ ]* 5. i\n  - [ ] 5.1 j\n";
    let mut project = FakeProject::new().file(KIRO, text);
    let plan = read(&project, KIRO);
    assert_eq!(outline(&plan), "1 1.1? 2.1 2.2 3.1+ 4.1 5.1?");
    assert_eq!(story(&plan, "2.1").criteria, [""; 0]);
    assert_eq!(story(&plan, "2.2").criteria, ["Add the view"]);
    assert_eq!(warnings(&plan), ["`- [ ] 3. e` is not run: all the tasks under it are done"]);
    marks(&mut project, KIRO, "2.1", KIRO, &[("[~]", "[x]")]);
    marks(&mut project, KIRO, "1.1", KIRO, &[("[ ]\\*", "[x]\\*")]);
}

#[test]
fn openspec_counts_every_box() {
    let plan = read(&samples(), OPENSPEC);
    assert_eq!(outline(&plan), "1.1+ 1.2 2.1 2.2");
    assert_eq!(stages(&plan), [0, 1, 2, 3]);
    assert_eq!(plan.notes[0].text, "Users asked.");
    assert_eq!(plan.references.len(), 3);

    let text = "## 1. A\n- [x] 1.1 a\n  - [ ] b\n  ```py\n  if x:\n      y()\n  ```\n\
        - [ ] 1.2 c\nNot indented.\n## 2. Future Work\n- [ ] 2.1 d\n";
    let mut project = FakeProject::new().file(OPENSPEC, text);
    let plan = read(&project, OPENSPEC);
    assert_eq!(outline(&plan), "1.1 1.2 2.1?");
    assert_eq!(plan.stories[0].description, "```py\nif x:\n    y()\n```");
    assert_eq!(plan.stories[1].description, "Not indented.");
    marks(&mut project, OPENSPEC, "1.1", OPENSPEC, &[("[ ] b", "[x] b")]);
}

#[test]
fn a_ralphex_section_is_one_story() {
    let mut project = samples();
    let plan = read(&project, RALPHEX);
    assert_eq!(outline(&plan), "Task-1+ Task-2 Task-3");
    let task = story(&plan, "Task-2");
    assert_eq!(
        (&*task.description, task.criteria.len()),
        ("**Files:**\n- Modify: `pkg/handler.go`", 3)
    );
    let labels: Vec<&str> = plan.notes.iter().map(|note| note.label.as_str()).collect();
    assert_eq!(labels, ["Overview", "Validation Commands", "Technical Details"]);
    assert!(warnings(&plan)[0].starts_with("`- [ ] move this plan to"));
    marks(&mut project, RALPHEX, "Task-3", RALPHEX, &[("[ ] describe", "[x] describe")]);

    let text = "### Iteration 1: a\n- [x] b\n#### More\n### Notes\n- [ ] c\n### Task 2: d\n## End\n- [ ] e\n";
    let mut project = FakeProject::new().file("plan.md", text);
    let plan = read(&project, "plan.md");
    assert_eq!((&*outline(&plan), plan.warnings.len()), ("Iteration-1 Task-2", 1));
    marks(&mut project, "plan.md", "Task-2", "plan.md", &[(": d", ": d\n**Status**: Complete")]);
    marks(&mut project, "plan.md", "Task-2", "plan.md", &[("Complete", "Not Started")]);
}

#[test]
fn a_bmad_story_goes_to_review_with_its_last_task() {
    let mut project = samples();
    let plan = read(&project, BMAD);
    assert_eq!(outline(&plan), "Task-1+ Task-2");
    assert!(note(&plan.stories[1], "The acceptance criteria").starts_with("2. **Given** a choice"));
    assert!(plan.notes.iter().any(|note| note.text == "Use localStorage, never cookies."));
    assert!(warnings(&plan)[0].contains("The reviewer has signed off"));
    let ticks = [("[ ] Task 2", "[x] Task 2"), ("[ ] 2.1", "[x] 2.1"), ("[ ] 2.2", "[x] 2.2")];
    marks(&mut project, BMAD, "Task-2", BMAD, &[&ticks[..], &[("in-progress", "review")]].concat());
    assert!(project.text(SPRINT).contains("1-2-harbour-picker: review # since Monday"));

    let text = "## Acceptance Criteria\n### AC1: a\n1. b\n### AC2: c\n### AC3: d\n## Tasks / Subtasks\n\
        ### Task 1: e (AC: #2-#3)\n- [ ] f\n- [ ] g\n";
    let bold = read_text("story.md", "## Tasks / Subtasks\n- [ ] **Task 1 — a (AC2)** and b\n");
    assert_eq!(bold.stories[0].title, "a (AC2) and b");
    let plan = read_text("story.md", text);
    assert_eq!(outline(&plan), "Task-1");
    assert_eq!(note(&plan.stories[0], "The acceptance"), "### AC2: c\n### AC3: d");
}

#[test]
fn no_break_spaces_are_spaces() {
    for path in [SPEC_KIT, KIRO, OPENSPEC, RALPHEX, STAGES, BMAD] {
        let pasted = samples().file(path, &samples().text(path).replace(' ', "\u{a0}"));
        assert_eq!(outline(&read(&pasted, path)), outline(&read(&samples(), path)), "{path}");
    }
}

#[test]
fn a_checkbox_that_is_in_no_story_is_named() {
    for hidden in [
        "```\n- [ ] b\n",
        "> - [ ] b\n",
        "| b | [ ] |\n",
        "### [ ] b\n",
        "- [ ]\n",
        "- \x1b[1m[ ] b\n",
    ] {
        let plan = read_text(OPENSPEC, &format!("- [x] 1.1 a\n\n{hidden}"));
        assert_eq!((&*outline(&plan), plan.warnings.len()), ("1.1+", 1), "{hidden}");
    }
}

#[test]
fn a_colour_escape_hides_no_task_or_heading() {
    for path in [SPEC_KIT, KIRO, OPENSPEC, RALPHEX, STAGES, BMAD] {
        let pasted = samples().file(path, &samples().text(path).replace('\n', "\n\x1b[1;32m"));
        assert_eq!(outline(&read(&pasted, path)), outline(&read(&samples(), path)), "{path}");
    }
}

#[test]
fn a_step_that_is_set_aside_is_named_and_never_ticked() {
    for aside in [
        "- [-] c\n",
        "- [ ] 1.2 Manual test: c\n",
        "- [ ] Subtask 1.2: Optional: c\n",
        "- [ ] #2 Manually verify c\n  - [ ] d\n",
        "#### Manual verification\n- [ ] c\n",
    ] {
        let task = "backlog/tasks/task-1 - a.md";
        for (path, file, id, head) in [
            (RALPHEX, RALPHEX, "Task-1", "### Task 1: a\n"),
            (STAGES, STAGES, "Stage-1", "## Stage 1: a\nStatus: New\n"),
            (BMAD, BMAD, "Task-1", "## Tasks / Subtasks\n### Task 1: a\n"),
            (
                BACKLOG,
                task,
                "1",
                "---\nid: 1\ntitle: a\nstatus: New\n---\n## Acceptance Criteria\n",
            ),
        ] {
            let text = format!("{head}- [ ] b\n{aside}");
            let mut project = FakeProject::new().file(file, &text);
            let plan = read(&project, path);
            assert_eq!(story(&plan, id).criteria, ["b"], "{text}");
            assert!(warnings(&plan)[0].contains("c` is not run: it is "), "{text}");
            assert!(!warnings(&plan).concat().contains("not one of"), "{text}");
            project.mark::<TaskFiles>(path, 0, true).unwrap();
            assert!(project.text(file).ends_with(&format!("- [x] b\n{aside}")), "{text}");
        }
    }
}

#[test]
fn a_dash_sets_aside_what_is_under_it_except_in_kiro() {
    let text = "- [ ] 1. a\n  - [-] b\n- [-] 2. c\n  - [ ] 2.1 d\n";
    let mut project = FakeProject::new().file(OPENSPEC, text).file(KIRO, text);
    assert_eq!(outline(&read(&project, OPENSPEC)), "1 2.1?");
    assert_eq!(outline(&read(&project, KIRO)), "1 2.1");
    marks(&mut project, OPENSPEC, "1", OPENSPEC, &[("[ ] 1.", "[x] 1.")]);
    marks(&mut project, KIRO, "1", KIRO, &[("[ ] 1.", "[x] 1."), ("[-] b", "[x] b")]);
}

#[test]
fn ticking_steps_that_were_set_aside_keeps_the_format() {
    let text = "- [ ] a\n- [ ] b\n### Task 1: c\n- [-] d\n- [ ] Optional: e\n";
    let mut project = FakeProject::new().file(RALPHEX, text);
    project.mark::<TaskFiles>(RALPHEX, 0, true).unwrap();
    assert_eq!(outline(&read(&project, RALPHEX)), "Task-1+");
}

#[test]
fn a_numbered_heading_needs_no_colon() {
    for name in ["2 - B", "2 – B", "2—B", "2. B", "2 B", "2) B", "#2: B", "2 - B: c"] {
        let text = format!("### Task 1: A\n- [ ] a\n### Task 1 notes\n### Task {name}\n- [ ] b\n");
        let plan = read_text(RALPHEX, &text);
        assert_eq!(outline(&plan), "Task-1 Task-2", "{name}");
        assert!(plan.stories[1].title.starts_with('B'), "{name}");
        let text = format!("## Stage 1: A\nStatus: New\n## Stage {name}\nStatus: New\n");
        assert_eq!(outline(&read_text(STAGES, &text)), "Stage-1 Stage-2", "{name}");
    }
    let checklist = FakeProject::new().file(RALPHEX, "### Task 1 - A\n- [ ] a\n- [ ] b\n");
    assert_eq!(checklist.read::<TaskFiles>(RALPHEX).unwrap(), None);
}

#[test]
fn a_story_that_is_nested_in_another_is_named() {
    for (path, text) in [
        (RALPHEX, "### Task 1: A\n- [ ] a\n#### Task 1.1: a\n#### Task 2: B\n- [ ] b\n"),
        (STAGES, "## Stage 1: A\nStatus: New\n### Task 3\n### Stage 2 - B\nGoal: b\n"),
    ] {
        let plan = read_text(path, text);
        assert!(matches!(warnings(&plan)[..], [only] if only.contains("B` is read as part of")));
    }
}

#[test]
fn a_plural_heading_begins_no_story() {
    for (path, text, expected) in [
        (RALPHEX, "### Task 1: A\n### Tasks\n- [ ] a\n### Task B - b\n- [ ] b\n", "Task-1 Task-B"),
        (STAGES, "## Stage 1: A\n### Tasks\n- a\n\n**Status**: Complete\n", "Stage-1+"),
    ] {
        assert_eq!(outline(&read_text(path, text)), expected);
    }
}

#[test]
fn the_last_task_under_a_spec_kit_task_answers_for_that_one_too() {
    let plan =
        read_text(SPEC_KIT, "# Tasks: a\n- [ ] T009 Create the form\n  - [ ] T009a Test it\n");
    assert_eq!(plan.stories[0].criteria, ["T009 is done too: Create the form"]);
}

#[test]
fn an_open_task_whose_own_items_no_story_will_ask_for_is_named() {
    for tasks in ["- [ ] 1.1 a\n  - [x] 1.2 b", "- [x] 1.1 a\n  - [ ]* 1.2 b"] {
        let plan = read_text(KIRO, &format!("- [ ] 1. Store\n  - Write store.ts\n  {tasks}\n"));
        assert!(warnings(&plan)[0].contains("1. Store"), "{tasks}");
    }
}

#[test]
fn a_step_with_ralphexs_sign_in_front_is_a_step() {
    let mut project = FakeProject::new().file(RALPHEX, "### Task 1: A\n- [x] a\n- ➕ [ ] b\n");
    assert_eq!(read(&project, RALPHEX).stories[0].criteria, ["a", "b"]);
    marks(&mut project, RALPHEX, "Task-1", RALPHEX, &[("[ ]", "[x]")]);
}

#[test]
fn the_text_above_the_first_story_reaches_the_prompt() {
    let above = "# Plan\nFor sailors.\n## Validation Commands\n- `go vet`\n";
    for (path, story) in
        [(RALPHEX, "### Task 1: A\n- [ ] a\n"), (STAGES, "### Stage 1: A\nStatus: Not Started\n")]
    {
        let notes = read_text(path, &format!("{above}{story}")).notes;
        let notes: Vec<_> = notes.iter().map(|note| (&*note.label, &*note.text)).collect();
        assert_eq!(
            notes,
            [("Introduction", "For sailors."), ("Validation Commands", "- `go vet`")]
        );
    }
}

#[test]
fn second_level_tasks_are_the_stories_if_most_have_no_checkbox() {
    let text = "## Task 1: A\nBuild a.\n## Task 2: B\nBuild b.\n## Task 3: Try it\n- [ ] a works\n";
    let plan = read_text(RALPHEX, text);
    assert_eq!((&*outline(&plan), plan.notes.len()), ("Task-1 Task-2 Task-3", 0));
    let checklist = FakeProject::new().file(RALPHEX, &text.replace("Build", "- [ ] Build"));
    assert!(checklist.read::<TaskFiles>(RALPHEX).unwrap().is_none());
}

#[test]
fn an_epic_with_no_stories_is_named_and_what_is_ready_for_work_is_a_story() {
    let text =
        "development_status:\n  epic-1: backlog\n  epic-1-fix: ready-for-dev\n  epic-2: backlog\n";
    let plan = read_text(SPRINT, text);
    assert_eq!(outline(&plan), "epic-1-fix");
    assert_eq!(warnings(&plan), ["epic-2 is not run: it has no stories"]);
}

#[test]
fn a_task_has_the_subsections_of_its_phase_that_hold_no_checkbox() {
    let text = "## Theme\n### Steps\n1. Build it\n### Tests\n- [ ] 1.1 a\n### More\n- [ ] 1.2 b\n";
    let plan = read_text(OPENSPEC, text);
    assert_eq!(note(story(&plan, "1.1"), "Section"), "Theme\n### Steps\n1. Build it\nTests");
    assert_eq!(note(story(&plan, "1.2"), "Section"), "Theme\n### Steps\n1. Build it\nMore");
}

#[test]
fn a_task_may_be_a_heading_under_a_phase() {
    for (path, [one, two]) in [(SPEC_KIT, ["T001", "T002"]), (RALPHEX, ["Task 1.1", "Task 1.2"])] {
        let text = format!(
            "### Phase 1\n#### {one}: A\nIn a.rs.\n- [ ] a\n- [ ] b\n#### {two}: B\n- [x] c\n"
        );
        let mut project = FakeProject::new().file(path, &text);
        let plan = read(&project, path);
        let [one, two] = [one, two].map(|id| id.replace(' ', "-"));
        assert_eq!(outline(&plan), format!("{one} {two}+"));
        assert_eq!(plan.stories[0].description, "In a.rs.");
        marks(&mut project, path, &one, path, &[("[ ] a\n- [ ] b", "[x] a\n- [x] b")]);
    }
}

#[test]
fn archiving_an_openspec_change_is_left_to_a_person() {
    let text = "- [ ] 1.1 Archive old orders\n- [ ] 1.2 Archive the change\n- [ ] 1.3 Run `openspec archive a`\n";
    assert_eq!(outline(&read_text(OPENSPEC, text)), "1.1 1.2? 1.3?");
}
