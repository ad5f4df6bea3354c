use proptest::prelude::*;

use super::seeded;
use crate::plan::progress::{excerpt, merge, with_entry};

const HEADER: &str = "# Ralph Progress Log\nStarted: today\n---\n";
const PATTERNS: &str = "## Codebase Patterns\n- Use the helper\n---\n";

fn entry(number: usize) -> String {
    format!("\n## 2026-01-01 - US-{number}\n- Learnings:\n  - Lesson {number}\n---\n")
}

fn log(entries: usize) -> String {
    [HEADER, PATTERNS].concat() + &(0..entries).map(entry).collect::<String>()
}

fn merged(log: &str, shown: &str, edited: &str) -> (String, bool) {
    let merged = merge(log.as_bytes(), shown.as_bytes(), Some(edited.as_bytes()));
    (String::from_utf8(merged.log).unwrap(), merged.restored)
}

#[test]
fn an_excerpt_has_the_patterns_and_the_newest_entries() {
    let expected = [PATTERNS, &entry(19_998), &entry(19_999)].concat();
    assert_eq!(excerpt(log(20_000).as_bytes(), expected.len() + 20), expected.trim());
    assert_eq!(excerpt(HEADER.as_bytes(), 1000), "");
    let unheaded = format!("{HEADER}first\n{}last", "more\n".repeat(1000));
    let cut = excerpt(unheaded.as_bytes(), 200);
    assert!(cut.starts_with("first") && cut.ends_with("last"), "{cut}");
}

#[test]
fn an_entry_follows_the_line_ends_and_keeps_bytes_that_are_not_text() {
    let log = with_entry(b"caf\xe9\r\nno end", "US-1", "a\nb\n");
    assert!(log.starts_with(b"caf\xe9\r\nno end\r\n\r\n## 2"));
    assert!(log.ends_with(b" - US-1\r\na\r\nb\r\n---\r\n"));
    assert!(with_entry(b"", "US-1", "a").starts_with(b"# Ralph Progress Log\nStarted: "));
}

#[test]
fn additions_and_modest_edits_stand() {
    for edited in [log(4), log(4).replace("the helper\n", "the new helper\n- And this\n")] {
        assert_eq!(merged(&log(3), &log(3), &edited), (edited, false));
    }
}

#[test]
fn a_wipe_or_a_cut_is_put_back_and_what_was_added_stays() {
    let shown = log(3);
    for edited in [entry(3), log(1) + &entry(3), log(4).replace(&entry(1), "")] {
        assert_eq!(merged(&shown, &shown, &edited), (log(4), true), "{edited}");
    }
    assert_eq!(merged(&shown, &shown, ""), (shown.clone(), true));
    assert_eq!(merged(HEADER, HEADER, "I did it\n"), (format!("{HEADER}\nI did it\n"), true));
    assert!(merge(b"log", b"log", None).restored && !merge(b"", b"", None).restored);
}

#[test]
fn two_agents_both_add_entries_and_patterns() {
    let (shown, now) = (log(1), log(2));
    assert_eq!(merged(&now, &shown, &(log(1) + &entry(2))), (log(3), false));
    let with_pattern = |log: String| log.replace("helper\n", "helper\n- And this\n");
    assert_eq!(
        merged(&now, &shown, &(with_pattern(log(1)) + &entry(2))),
        (with_pattern(log(3)), false)
    );
    let without = |log: String| log.replace(PATTERNS, "");
    let first = merged(&without(now), &without(shown.clone()), &shown).0;
    assert!(
        first.contains("\n## Codebase Patterns\n- Use the helper\n\n## 2026-01-01 - US-0"),
        "{first}"
    );
}

fn any_log() -> impl Strategy<Value = Vec<u8>> {
    let pieces: [&[u8]; 9] = [
        b"## Codebase Patterns",
        b"## a",
        b"## b",
        b"\n",
        b"\n",
        b"\r\n",
        b"---",
        b"\xff",
        "優先".as_bytes(),
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..40)
        .prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_excerpt_keeps_to_its_budget(log in any_log(), budget in 0..200_usize) {
        prop_assert!(excerpt(&log, budget).len() <= budget);
    }

    #[test]
    fn nothing_that_another_wrote_is_lost(shown in any_log(), edited in any_log()) {
        let log = with_entry(&shown, "US-1", "meanwhile");
        let merged = merge(&log, &shown, Some(&edited)).log;
        let mut kept = merged.split(|&byte| byte == b'\n');
        prop_assert!(log.trim_ascii_end().split(|&byte| byte == b'\n').all(|line| kept.any(|other| other.trim_ascii_end() == line.trim_ascii_end())));
    }
}
