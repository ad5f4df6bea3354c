use super::*;

#[test]
fn task_master_hands_out_subtasks_and_their_task_follows() {
    let mut project = samples();
    let plan = read(&project, TASK_MASTER);
    assert_eq!(outline(&plan), "1.1+ 4? 2 3.1 3.2");
    assert_eq!(story(&plan, "2").depends_on, ["3.1", "3.2"]);
    assert_eq!(note(story(&plan, "3.1"), "Test strategy"), "A unit test.");

    let file = |task, first, second| {
        format!(
            r#"{{"master": {{"tasks": [{{"id": 1, "title": "a", "status": "{task}", "subtasks": [
                {{"id": 1, "title": "b", "status": "{first}"}},
                {{"id": 2, "title": "c", "status": "{second}", "dependencies": [1]}}]}}]}}}}"#
        )
    };
    project = project.file(TASK_MASTER, &file("pending", "pending", "pending"));
    for (position, done, expected) in [
        (0, true, file("in-progress", "done", "pending")),
        (1, true, file("done", "done", "done")),
        (0, false, file("in-progress", "pending", "done")),
    ] {
        project.mark::<TaskFiles>(TASK_MASTER, position, done).unwrap();
        assert_eq!(project.text(TASK_MASTER), expected);
    }
    assert_eq!(outline(&read_text(TASK_MASTER, &file("done", "done", "pending"))), "1.1+ 1.2?");
    assert_eq!(
        outline(&read_text(TASK_MASTER, &file("pending", "deferred", "pending"))),
        "1.1? 1.2?"
    );
}

#[test]
fn task_master_runs_the_current_tag_and_names_the_others() {
    let tags = r#"{"one": {"tasks": [{"id": 1, "title": "a"}]}, "two": {"tasks": [{"id": 2, "title": "b"}]}}"#;
    let project = FakeProject::new().file(TASK_MASTER, tags);
    let refusal = project.read::<TaskFiles>(TASK_MASTER).unwrap_err().to_string();
    assert!(refusal.contains("the tags one, two: choose one"), "{refusal}");
    let mut project = project.file(".taskmaster/state.json", r#"{"currentTag": "two"}"#);
    let plan = read(&project, TASK_MASTER);
    assert_eq!(outline(&plan), "2");
    assert_eq!(warnings(&plan), ["the tag `one` is not run: the current one is `two`"]);
    marks(&mut project, TASK_MASTER, "2", TASK_MASTER, &[("2, ", r#"2, "status": "done", "#)]);
}

#[test]
fn beads_are_ordered_by_priority_and_by_what_blocks() {
    let plan = read(&samples(), BEADS);
    assert_eq!(outline(&plan), "tide-0a tide-3b+ tide-7c");
    assert_eq!(story(&plan, "tide-0a").depends_on, ["tide-7c"]);

    let issue = |id: &str, more: &str, links: &[(&str, &str)]| {
        let link =
            |(kind, to): &(&str, &str)| format!(r#"{{"depends_on_id":"{to}","type":"{kind}"}}"#);
        let links = links.iter().map(link).collect::<Vec<_>>().join(",");
        format!(r#"{{"id":"{id}","title":"t",{more}"dependencies":[{links}]}}"#) + "\n"
    };
    let text = [
        issue("epic", r#""issue_type":"epic","#, &[("blocks", "a"), ("blocks", "first")]),
        issue("a", "", &[("parent-child", "epic"), ("related", "b")]),
        issue("b", "", &[("parent-child", "epic"), ("blocks", "epic")]),
        issue("after", "", &[("blocks", "epic"), ("blocks", "elsewhere")]),
        issue("first", "", &[]),
        issue("gone", r#""status":"tombstone","#, &[]),
    ];
    let plan = read_text(BEADS, &text.concat());
    assert_eq!(outline(&plan), "a b after first");
    let needs: Vec<String> = plan.stories.iter().map(|story| story.depends_on.join(" ")).collect();
    assert_eq!(needs, ["first", "first", "a b", ""]);
    assert_eq!(warnings(&plan), ["after depends on elsewhere, which is not in the plan"]);
}

#[test]
fn a_closed_bead_has_a_closing_time_and_is_newer() {
    let open = r#"{"id":"a","title":"t","status":"open","updated_at":"2026-01-05T10:00:59Z"}"#;
    let mut project = FakeProject::new().file(BEADS, open);
    let times = r#""closed_at":"2026-01-05T10:01:00Z","updated_at":"2026-01-05T10:01:00Z""#;
    marks(
        &mut project,
        BEADS,
        "a",
        BEADS,
        &[("open", "closed"), (&open[38..open.len() - 1], times)],
    );
    project.mark::<TaskFiles>(BEADS, 0, false).unwrap();
    assert!(project.text(BEADS).contains(r#""status":"open","closed_at":null,"#));
    let broken = FakeProject::new().file(BEADS, &format!("{open}\n<<<<<<< HEAD\n"));
    assert!(
        broken
            .read::<TaskFiles>(BEADS)
            .unwrap_err()
            .to_string()
            .contains("jsonl:2: not valid JSON")
    );
}

#[test]
fn ralphy_runs_groups_in_ascending_order() {
    assert_eq!(stages(&read(&samples(), RALPHY)), [2, 2, 4]);
    let json = r#"{"tasks": [{"title": "a", "parallel_group": 2}, {"title": "b", "parallel_group": 1}, {"title": "c"}]}"#;
    assert_eq!(stages(&read_text("tasks.json", json)), [4, 2, 5]);
}

#[test]
fn a_yaml_mark_fits_any_layout() {
    for (open, done) in [
        (
            "  - title: 優先\n    completed: false # no\n",
            "  - title: 優先\n    completed: true # no\n",
        ),
        ("- {title: a, completed: 'false'}\n", "- {title: a, completed: 'true'}\n"),
        ("- title: a\n  completed:\n", "- title: a\n  completed: true\n"),
        ("- title: a # b\r\n", "- title: a # b\r\n  completed: true\r\n"),
        ("- title: >\n    a\n    b\n", "- completed: true\n  title: >\n    a\n    b\n"),
        ("- title: a\n  status: todo\n", "- title: a\n  status: done\n"),
        ("- title:\n    t\n", "- completed: true\n  title:\n    t\n"),
        ("- title: a\n    a\n", "- completed: true\n  title: a\n    a\n"),
        ("- title: 'a' # b\n", "- title: 'a' # b\n  completed: true\n"),
        ("- {completed, title: a}\n", "- {completed: true, title: a}\n"),
        ("- title: a\n  completed: &b\n", "- title: a\n  completed: &b true\n"),
        ("- title: a\n  status: 'it''s new' # b\n", "- title: a\n  status: \"done\" # b\n"),
    ] {
        let mut project = FakeProject::new().file(RALPHY, &format!("tasks:\n{open}"));
        project.mark::<TaskFiles>(RALPHY, 0, true).unwrap();
        assert_eq!(project.text(RALPHY), format!("tasks:\n{done}"));
    }
}

#[test]
fn a_json_status_becomes_a_string_whatever_it_was() {
    for old in ["false", "0", "null", r#""\nn""#] {
        let text = format!(r#"{{"tasks": [{{"id": 1, "status": {old}}}]}}"#);
        let mut project = FakeProject::new().file(TASK_MASTER, &text);
        marks(&mut project, TASK_MASTER, "1", TASK_MASTER, &[(old, r#""done""#)]);
    }
}

#[test]
fn a_boards_own_status_is_quoted_where_yaml_needs_that() {
    let task = "backlog/tasks/1.md";
    for (old, done, new) in [
        ("New", "'Done: live'", r#""Done: live""#),
        ("New", r##"'#3 "live"'"##, r##""#3 \"live\"""##),
        ("'New'", "It's live", r#""It's live""#),
        ("New", "It's live", "It's live"),
    ] {
        let mut project = FakeProject::new()
            .file("backlog/config.yml", &format!("statuses: [New, {done}]"))
            .file(task, &format!("---\nid: 1\ntitle: a\nstatus: {old}\n---\n"));
        marks(&mut project, BACKLOG, "1", task, &[(old, new)]);
    }
}

#[test]
fn a_sprint_hands_out_stories_and_not_epics() {
    let mut project = samples();
    assert_eq!(
        outline(&read(&project, SPRINT)),
        "1-1-tide-table+ 1-2-harbour-picker 1-3-week-view"
    );
    marks(&mut project, SPRINT, "1-3-week-view", SPRINT, &[("backlog", "review")]);
}

#[test]
fn a_backlog_task_is_a_file_and_its_boxes_are_criteria() {
    let mut project = samples();
    let plan = read(&project, BACKLOG);
    assert_eq!(outline(&plan), "task-001+ task-002");
    assert_eq!(plan.stories[1].description, "Lint @src/ on each commit.");
    assert_eq!(plan.stories[1].criteria, ["An unused import fails the commit"]);
    let file = "backlog/tasks/task-002 - add-a-linter.md";
    marks(&mut project, BACKLOG, "task-002", file, &[("To Do", "Done"), ("[ ]", "[x]")]);
}

#[test]
fn a_backlog_has_its_own_statuses_and_remembers_completed_tasks() {
    let task = |fields: &str| format!("---\ntitle: t\nstatus: 'Neu'\n{fields}\n---\n");
    let mut project = FakeProject::new()
        .file("backlog/config.yml", "statuses: [Neu, Fertig]\n")
        .file("backlog/completed/task-1 - a.md", "")
        .file(
            "backlog/tasks/task-2 - a.md",
            &task("id: TASK-2\nassignee: @me\ndependencies: [task-1]"),
        )
        .file("backlog/tasks/task-2.1 - b.md", &task("id: TASK-2.1\nparent_task_id: task-002"))
        .file("backlog/tasks/task-10 - c.md", &task("id: TASK-10\npriority: high"))
        .file("backlog/tasks/task-11 - d.md", "No front matter.");
    let plan = read(&project, "backlog");
    assert_eq!(outline(&plan), "TASK-10 TASK-2 TASK-2.1");
    assert_eq!(story(&plan, "TASK-2").depends_on, ["TASK-2.1"]);
    assert_eq!(
        warnings(&plan),
        ["it is not run: backlog/tasks/task-11 - d.md has no front matter"]
    );
    marks(&mut project, BACKLOG, "TASK-2", "backlog/tasks/task-2 - a.md", &[("Neu", "Fertig")]);
}

#[test]
fn an_open_backlog_task_is_read_or_refused_but_never_left_out() {
    let with = |fields: &str| {
        let first = "---\nid: task-1\ntitle: a\nstatus: To Do\n---\n";
        let second = format!("---\nid: task-2\n{fields}\n---\n");
        FakeProject::new().file("backlog/tasks/1.md", first).file("backlog/tasks/2.md", &second)
    };
    let mut project = with("title: Fix: login for @me\nstatus: To Do");
    assert_eq!(read(&project, BACKLOG).stories[1].title, "Fix: login for @me");
    marks(&mut project, BACKLOG, "task-2", "backlog/tasks/2.md", &[("To Do", "Done")]);
    for fields in ["title: b\nlabels: [c\nstatus: To Do", "status: To Do"] {
        let refusal = with(fields).read::<TaskFiles>(BACKLOG).unwrap_err().to_string();
        assert!(refusal.contains("backlog/tasks/2.md"), "{refusal}");
    }
    assert_eq!(read(&with("labels: [c\nstatus: Done"), BACKLOG).warnings.len(), 1);
}

#[test]
fn an_open_task_whose_subtasks_are_done_passes_its_dependencies_on() {
    let text = r#"{"tasks": [{"id": 1, "title": "a"}, {"id": 3, "title": "c", "dependencies": [2]},
        {"id": 2, "title": "b", "dependencies": [1, 2, 3], "subtasks": [{"id": 1, "status": "done"}]}]}"#;
    assert_eq!(story(&read_text(TASK_MASTER, text), "3").depends_on, ["1", "2.1"]);
}
