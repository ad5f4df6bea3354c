use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::*;

const PLANS: [&str; 11] =
    [SPEC_KIT, KIRO, OPENSPEC, RALPHEX, STAGES, BMAD, SPRINT, TASK_MASTER, BEADS, RALPHY, BACKLOG];

const PIECES: &[&str] = &[
    "\n",
    "\r",
    "\r\n",
    "\t",
    "  ",
    "- [ ] ",
    "- [x] 1.1 ",
    "[ ]*",
    "T001 ",
    "### Task 1:",
    "## Stage 1",
    "**Status**:",
    "```",
    "<!--",
    "-->",
    "---",
    "~~",
    "{",
    "}",
    "[",
    "]",
    "\"",
    "'",
    ":",
    ",",
    "&a ",
    "*a",
    "優先",
    "🙂",
    "\u{a0}",
    "null",
    "(AC: 9-1)",
];

fn seeded(cases: u32) -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases, ..Config::default() }
}

/// `text` with nothing to tell one mark from another.
fn without_marks(text: &str) -> String {
    let added = regex!(r#"(Reminders *)\n\*\*Status\*\*: [^\n]*|"closed_at": [^,]*, "#);
    let marks = regex!(
        r"\[[ xX~-]\]|\d\d:\d\d:\d\d|✅ Done|Not Started|Complete|To Do|Done|\b(true|false)\b",
        r"|\b(done|pending|deferred|in-progress|review|backlog|open|closed)\b"
    );
    marks.replace_all(&added.replace_all(text, "$1"), "MARK").into_owned()
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn marking_changes_only_the_mark(
        path in select(&PLANS[..]),
        line_end in select(vec!["\n", "\r\n", "\r", "  \n"]),
        steps in prop::collection::vec((any::<Index>(), any::<bool>()), 1..6),
    ) {
        let files = sample_files();
        let add = |project: FakeProject, (path, text): &(String, String)| {
            project.file(path, &text.replace('\n', line_end))
        };
        let original = files.iter().fold(FakeProject::new(), add);
        let unmarked = |plan: Plan| -> Vec<Story> {
            let open = |story| Story { state: State::Open, depends_on: Vec::new(), ..story };
            plan.stories.into_iter().map(open).collect()
        };
        let stories = unmarked(read(&original, path));
        prop_assert_eq!(&stories, &unmarked(read(&samples(), path)));
        let mut project = original.clone();
        for (index, done) in steps {
            // This fails if the story is not marked, or if another is.
            project.mark::<TaskFiles>(path, index.index(stories.len()), done).unwrap();
        }
        prop_assert_eq!(unmarked(read(&project, path)), stories);
        for (file, _) in &files {
            let even = |project: &FakeProject| without_marks(&project.text(file).replace("\r\n", "\n").replace('\r', "\n"));
            prop_assert_eq!(even(&project), even(&original));
            let has_lone_feed = |project: &FakeProject| project.text(file).replace("\r\n", "").contains('\n');
            prop_assert_eq!(has_lone_feed(&project), has_lone_feed(&original));
        }
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_text_gives_stories_or_an_error(
        path in select(&PLANS[..]),
        damage in prop::collection::vec((any::<Index>(), 0..12_usize, select(PIECES)), 1..10),
        story in any::<Index>(),
    ) {
        let mut project = samples();
        let file = read(&project, path).files.remove(0);
        let mut text = project.text(&file).to_owned();
        for (index, removed, piece) in damage {
            let start = text.floor_char_boundary(index.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + removed), piece);
        }
        project = project.file(&file, &text);
        if let Ok(Some(plan)) = project.read::<TaskFiles>(path) && !plan.stories.is_empty() {
            prop_assert!(plan.stories.iter().all(|story| !story.title.trim().is_empty()), "{text}");
            let position = story.index(plan.stories.len());
            let done = plan.stories[position].state != State::Done;
            let marked = project.mark::<TaskFiles>(path, position, done);
            prop_assert!(marked.is_ok(), "{marked:?} for story {position} of:\n{text}");
        }
    }
}
