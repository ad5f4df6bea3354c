use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::RunFolder;
use super::lines::Appender;
use crate::record::{Event, Record, State};

const JOURNAL: &str = include_str!("../../tests/frozen/1.0/state/runs/1/journal.jsonl");

fn run_with(bytes: &[u8]) -> (tempfile::TempDir, RunFolder) {
    let folder = tempfile::tempdir().unwrap();
    let run = RunFolder::temporary(folder.path());
    std::fs::write(run.journal(), bytes).unwrap();
    (folder, run)
}

/// Whether `new` says all that `old` does. It may have more fields.
pub fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn the_frozen_journals_of_1_1_are_read_without_loss() {
    for journal in [
        include_str!("../../tests/frozen/1.1/journals/blocked-and-fixed.jsonl"),
        include_str!("../../tests/frozen/1.1/journals/reverted-and-redone.jsonl"),
    ] {
        for line in journal.lines() {
            let written = serde_json::to_value(serde_json::from_str::<Record>(line).unwrap());
            assert!(holds(&written.unwrap(), &serde_json::from_str(line).unwrap()), "{line}");
        }
        assert_eq!(run_with(journal.as_bytes()).1.state().unwrap().ending.unwrap().exit_code, 0);
    }
}

#[test]
fn a_later_releases_event_is_passed_over_and_its_format_is_refused() {
    let line = r#"{"version":1,"time":"2030-01-01T00:00:00Z","type":"new","field":1}"#;
    assert!(
        run_with(format!("{JOURNAL}{line}\n").as_bytes()).1.state().is_ok_and(|it| it.resumable())
    );
    let newer = format!("{JOURNAL}{}\n", line.replace("\"version\":1", "\"version\":2"));
    assert_eq!(run_with(newer.as_bytes()).1.state().unwrap_err().hints, ["upgrade ralph"]);
}

#[test]
fn jobs_that_meet_one_limit_together_lengthen_the_backoff_once() {
    let mut state = State::default();
    let streaks = [(0, 2), (1, 3), (3, 7)].map(|(now, until)| {
        let [time, until] = [now, until].map(|it| jiff::Timestamp::from_second(it).unwrap());
        let mut record = Record::new(
            jiff::Timestamp::now(),
            Event::Waiting { agent: "a".into(), until, reason: "".into() },
        );
        record.time = time;
        state.apply(&record);
        state.waits["a"].streak
    });
    assert_eq!(streaks, [1, 1, 2]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_journal_cut_anywhere_keeps_its_whole_lines_and_takes_more(cut in 0..JOURNAL.len(), message: String) {
        let kept = &JOURNAL.as_bytes()[..cut];
        let (_folder, run) = run_with(kept);
        let added = Record::new(jiff::Timestamp::now(), Event::Notice { message: message.clone() });
        Appender::open(&run.journal()).unwrap().append(&added).unwrap();
        let mut events = Vec::new();
        run.each_record(|record| events.push(record.event)).unwrap();
        prop_assert_eq!(events.len(), kept.iter().filter(|&&byte| byte == b'\n').count() + 1);
        let is_last = matches!(events.last(), Some(Event::Notice { message: read }) if *read == message);
        prop_assert!(is_last);
    }

    #[test]
    fn damage_is_named_and_never_a_panic(at in 0..JOURNAL.len(), byte: u8) {
        let mut bytes = JOURNAL.as_bytes().to_vec();
        bytes[at] = byte;
        if let Err(error) = run_with(&bytes).1.state() {
            prop_assert!(error.message.contains("journal.jsonl") && !error.hints.is_empty());
        }
    }

    #[test]
    fn events_in_any_order_never_count_more_iterations_than_began(
        lines in prop::collection::vec(prop::sample::select(JOURNAL.lines().collect::<Vec<_>>()), 0..80),
    ) {
        let mut state = State::default();
        lines.iter().for_each(|line| state.apply(&serde_json::from_str(line).unwrap()));
        let began = lines.iter().filter(|line| line.contains("iteration_started")).count();
        prop_assert!(state.iterations as usize <= began && state.seconds >= 0.0);
    }
}
