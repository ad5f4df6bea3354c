use super::*;

#[test]
fn a_stage_is_marked_in_the_words_of_the_others() {
    let mut project = samples();
    let plan = read(&project, STAGES);
    assert_eq!(outline(&plan), "Stage-1+ Stage-2 Stage-3");
    assert_eq!(plan.stories[1].criteria, ["A request names one packet", "An owner can refuse"]);
    assert_eq!(plan.notes[0].text, "It must work offline.");
    marks(&mut project, STAGES, "Stage-2", STAGES, &[("Not Started", "✅ Done"), ("[ ]", "[x]")]);
    marks(
        &mut project,
        STAGES,
        "Stage-3",
        STAGES,
        &[("Reminders", "Reminders\n**Status**: ✅ Done")],
    );

    let inline =
        read_text("a.md", "## Stage 1\n**Success Criteria**: It sorts\nby name.\n**Status**: New");
    assert_eq!(inline.stories[0].criteria, ["It sorts\nby name."]);
    for (status, expected) in [
        ("**Status:** Complete", "Phase-1+"),
        ("- Status: [Not Started]", "Phase-1"),
        ("**Status: ✅ Done** — yesterday", "Phase-1+"),
        ("**Status**: Not Started | In Progress | Complete", "Phase-1"),
        ("**Status**: Partially complete", "Phase-1"),
        ("**Status**: Complete except for the tests", "Phase-1"),
        ("**Status**: Deferred", "Phase-1?"),
    ] {
        assert_eq!(
            outline(&read_text("a.md", &format!("### Phase 1 - a\n{status}\n"))),
            expected,
            "{status}"
        );
    }
}

#[test]
fn a_mark_replaces_the_whole_of_a_status_that_leaves_work() {
    for status in [
        "Backend done, frontend under way",
        "Complete except for the migration, which is still to do",
        "Complete, but for the tests",
        "Complete (frontend not started)",
    ] {
        let text =
            format!("## Stage 1\nStatus: Done, 100% covered\n## Stage 2\nStatus: {status}\n");
        let mut project = FakeProject::new().file(STAGES, &text);
        assert_eq!(outline(&read(&project, STAGES)), "Stage-1+ Stage-2", "{status}");
        marks(
            &mut project,
            STAGES,
            "Stage-2",
            STAGES,
            &[(status, &format!("Done (was: {status})"))],
        );
    }
}

#[test]
fn a_status_that_only_begins_with_the_word_for_done_is_open() {
    for (done, open) in [
        ("完了済み", "完了していない"),
        ("완료 (2 of 2)", "완료 예정"),
        ("已完成", "完成前"),
        ("Done", "~~Done~~"),
    ] {
        let text = format!("## Stage 1\nStatus: {done}\n## Stage 2\nStatus: {open}\n");
        let project = FakeProject::new().file(STAGES, &text);
        assert_eq!(outline(&read(&project, STAGES)), "Stage-1+ Stage-2", "{open}");
    }
}

#[test]
fn an_implementation_plan_needs_no_status_line() {
    let text = "## Stage 1 – A\n- a\n### Step 1\n## Stage 2 – B\n- b\n";
    let mut project = FakeProject::new().file(STAGES, text).file(RALPHEX, text);
    assert_eq!(project.read::<TaskFiles>(RALPHEX).unwrap(), None);
    marks(&mut project, STAGES, "Stage-1", STAGES, &[("– A", "– A\n**Status**: Complete")]);
    assert_eq!(outline(&read(&project, STAGES)), "Stage-1+ Stage-2");
}

#[test]
fn an_open_part_of_a_done_stage_is_named() {
    let text = "## Stage 1\n### API\nStatus: Complete\n### Pages\nStatus: Not Started\n";
    assert!(warnings(&read_text(STAGES, text))[0].contains("its stage is done"));
}

#[test]
fn notes_on_finished_stages_are_no_plan() {
    let project = FakeProject::new().file(STAGES, "### Stage 14 notes\n### Stage 13 notes\n");
    assert!(project.read::<TaskFiles>(STAGES).unwrap().is_none());
}

#[test]
fn a_remark_on_a_status_reaches_the_agent_and_outlasts_the_mark() {
    for status in [
        "In Progress, the header is written but quoting is not",
        "Complete (backend only, frontend pending)",
        "Done - 2 of 5 endpoints, rest TODO",
        "Implemented for the API only; UI remaining",
        "Complete (backend only)",
        "Complete (reverted)",
        "Complete (a run on real data is still open)",
        "Complete (UI not implemented)",
        "Complete - needs tests",
        "Complete (3 of 7 tasks)",
        "Done (2/5)",
        "Completed: 0%",
    ] {
        let text = format!(
            "## Stage 1\nStatus: Complete (no pending work)\n## Stage 2\nStatus: {status}\n"
        );
        let mut project = FakeProject::new().file(STAGES, &text);
        assert_eq!(outline(&read(&project, STAGES)), "Stage-1+ Stage-2", "{status}");
        assert_eq!(read(&project, STAGES).stories[1].notes[0].text, status);
        marks(
            &mut project,
            STAGES,
            "Stage-2",
            STAGES,
            &[(status, &format!("Complete (was: {status})"))],
        );
        assert_eq!(read(&project, STAGES).stories[1].notes[0].text, status);
    }
}

#[test]
fn a_specification_that_speaks_of_a_status_has_none() {
    let text = "## Stage 1: Jobs\n- status: completed | failed\n## Stage 2: Move a card to DONE\n";
    let plan = read_text(STAGES, text);
    assert_eq!(outline(&plan), "Stage-1 Stage-2");
    assert!(plan.stories[0].description.contains("completed | failed"));
}

#[test]
fn a_phase_is_done_only_if_each_of_its_numbered_parts_is() {
    let text =
        "## Phase 1\n### 1.1 A\nStatus: Done\n### 1.2 B\n## Phase 2\n### 2.1 C\nStatus: Done\n";
    assert_eq!(outline(&read_text(STAGES, text)), "Phase-1 Phase-2+");
}

#[test]
fn a_phase_without_steps_and_an_unknown_mark_are_named() {
    for (path, text, named) in [
        (STAGES, "## Phase 1\n### Step 1\nStatus: New\n## Phase 2\n- a\n", "Phase 2"),
        (RALPHEX, "## Phase 1\n### Task 1: a\n- [ ] a\n## Phase 2\nExport.\n", "Phase 2"),
        (
            SPEC_KIT,
            "# Tasks: a\n- [ ] T001 a\n- **T002** [ ] b\n- [P] tasks = other files\n",
            "T002",
        ),
        (SPEC_KIT, "# Tasks: a\n- [ ] T001 a\n- [P] T002 b\n", "T002"),
        (SPEC_KIT, "# Tasks: a\n- [ ] T001 a\n- [⏭️] T002 b\n", "T002"),
    ] {
        let plan = read_text(path, text);
        assert!(matches!(warnings(&plan)[..], [only] if only.contains(named)), "{text}");
    }
}

#[test]
fn a_remark_that_leaves_no_work_keeps_a_stage_done() {
    for remark in ["(12/31/2026)", "(5/5 tasks, 87% coverage)", "(read-only mode)", "(0 failing)"] {
        let text = format!("## Stage 1\nStatus: Complete {remark}\n");
        assert_eq!(outline(&read_text(STAGES, &text)), "Stage-1+", "{remark}");
    }
}

#[test]
fn a_stage_that_is_divided_into_tasks_hides_no_other_stage() {
    let text = "## Stage 1\nStatus: Done\n### Task 1: a\n- [x] a\n## Stage 2\nStatus: New\n";
    assert_eq!(outline(&read_text(STAGES, text)), "Stage-1+ Stage-2");
}

#[test]
fn a_status_may_have_a_hyphen_for_its_space() {
    let text = "development_status:\n  1-1-a: on-hold\n  1-2-b: in-progress\n";
    assert_eq!(outline(&read_text(SPRINT, text)), "1-1-a? 1-2-b");
}

#[test]
fn a_remark_on_a_done_status_is_shown_unless_it_is_a_date_or_ralphs_own() {
    for (status, stories, warned) in [
        ("Complete (with a stand-in for the server)", "Stage-1+", 1),
        ("Complete (2026-01-05)", "Stage-1+", 0),
        ("Complete (was: half of it works)", "Stage-1+", 0),
        ("Done when CI passes", "Stage-1", 0),
    ] {
        let plan = read_text(STAGES, &format!("## Stage 1: A\nStatus: {status}\n"));
        assert_eq!((&*outline(&plan), plan.warnings.len()), (stories, warned), "{status}");
    }
}
