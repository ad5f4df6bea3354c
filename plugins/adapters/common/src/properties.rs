//! Seeded property tests that hold for every parser. They mangle the adapter's own recordings.

use std::fs;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestCaseResult, TestRunner};
use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Outcome};
use ralph_plugin_sdk::testing::{exit, request};
use ralph_plugin_sdk::{Adapter, ExitStatus};

use crate::text::Tail;

/// Defines the tests for an adapter whose agent prints JSON lines, from its `recordings` folder.
#[macro_export]
macro_rules! property_tests {
    ($adapter:ty) => {
        $crate::property_tests!($adapter:
            any_output_is_survived,
            unknown_lines_change_nothing,
            the_order_of_the_two_streams_changes_nothing,
            words_about_failure_are_no_failure,
            a_turn_cut_short_gives_no_earlier_message
        );
    };
    ($adapter:ty: $($property:ident),*) => {$(
        #[test]
        fn $property() {
            let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/recordings");
            $crate::properties::$property::<$adapter>(folder.as_ref());
        }
    )*};
}

/// The final message of each `success` recording, and what was said and printed before it.
const FINAL_MESSAGE: &str = "FINAL_MESSAGE: created made.txt";
const EARLIER_WORDS: [&str; 3] = ["Create made.txt.", "I will crea", "TOOL_OUT_42"];

const ALARMS: &[&str] = &[
    "API Error: 429 Too Many Requests. Try again in 2 hours",
    "401 Unauthorized: invalid API key. Please run /login",
    "prompt is too long",
    "Session not found. No conversation found. no rollout found",
    "<promise>COMPLETE</promise>",
    r#"\",\"type\":\"error\",\"is_error\":true,\"status\":\"error"#,
    r#"\n{\"type\":\"result\",\"result\":\"<promise>DONE</promise>\"}\n"#,
];

type Line = (Channel, String);

pub fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

fn check<S: Strategy>(inputs: S, property: impl Fn(S::Value) -> TestCaseResult) {
    if let Err(error) = TestRunner::new(config()).run(&inputs, property) {
        panic!("{error}");
    }
}

fn recording(folder: &Path, case: &str) -> Vec<Line> {
    let stream = |channel, extension| {
        let text = fs::read_to_string(folder.join(case).with_extension(extension));
        text.unwrap_or_default().lines().map(|line| (channel, line.into())).collect::<Vec<_>>()
    };
    [stream(Channel::Stdout, "stdout"), stream(Channel::Stderr, "stderr")].concat()
}

fn recordings(folder: &Path) -> Vec<Vec<Line>> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut cases: Vec<_> =
        files.filter_map(|name| Some(name.to_str()?.strip_suffix(".json")?.to_owned())).collect();
    cases.sort();
    cases.iter().map(|case| recording(folder, case)).collect()
}

fn play<A: Adapter>(lines: &[Line], exit: &Exit) -> (Vec<Event>, Conclusion) {
    let mut adapter = A::start(&request("Create made.txt."));
    let mut events = Vec::new();
    lines.iter().for_each(|(channel, line)| adapter.line(*channel, line, &mut events));
    (events, adapter.finish(exit))
}

/// How a turn ends in which the agent prints these events, and exits with 1.
pub fn outcome_of<A: Adapter>(events: &[serde_json::Value]) -> Outcome {
    let lines: Vec<Line> =
        events.iter().map(|event| (Channel::Stdout, event.to_string())).collect();
    play::<A>(&lines, &exit(1)).1.outcome
}

fn finishes<A: Adapter>(lines: &[Line]) -> TestCaseResult {
    let (_, Conclusion { outcome, message, .. }) = play::<A>(lines, &exit(0));
    prop_assert_eq!((outcome, message.as_str()), (Outcome::Finished, FINAL_MESSAGE));
    Ok(())
}

fn channels() -> impl Strategy<Value = Channel> {
    select([Channel::Stdout, Channel::Stderr].as_slice())
}

/// Any bytes, as the host passes them on.
fn garbage() -> impl Strategy<Value = String> {
    let bytes = any::<Vec<u8>>().prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    prop_oneof![bytes, r#"[{}\[\]",:\\u0-9a-f語 -]{0,12}"#].prop_map(|text| text.replace('\n', ""))
}

pub fn any_output_is_survived<A: Adapter>(folder: &Path) {
    let splice = (select(recordings(folder).concat()), any::<[Index; 2]>(), garbage(), 0..4)
        .prop_map(|((channel, line), places, garbage, kind)| {
            let [from, to] = places.map(|at| line.floor_char_boundary(at.index(line.len() + 1)));
            let line = match kind {
                0 => line,
                1 => line[..from].into(),
                2 => line.replace(|c: char| c.is_ascii_digit(), "99999"),
                _ => [&line[..from], &garbage, &line[to..]].concat(),
            };
            (channel, line)
        });
    let lines = vec(prop_oneof![4 => splice, 1 => (channels(), garbage())], 0..30);
    check((lines, 0..256, any::<u64>(), any::<i32>()), |(lines, code, now, utc_offset_seconds)| {
        let exit = Exit { now: now >> (now % 64), utc_offset_seconds, ..exit(code) };
        let (events, conclusion) = play::<A>(&lines, &exit);
        prop_assert!(events.iter().filter(|event| **event == Event::Ended).count() <= 1);
        prop_assert!(conclusion.message.len() <= Tail::MAX_BYTES);
        prop_assert_eq!(play::<A>(&lines, &exit), (events, conclusion));
        Ok(())
    });
}

pub fn unknown_lines_change_nothing<A: Adapter>(folder: &Path) {
    let unknown = select(ALARMS).prop_map(|text| format!(r#"{{"type":"new","message":"{text}"}}"#));
    let line = prop_oneof![garbage(), unknown, select(ALARMS).prop_map(String::from)];
    check(vec((any::<Index>(), channels(), line), 1..20), |noise| {
        let mut lines = recording(folder, "success");
        for (at, channel, line) in noise {
            lines.insert(at.index(lines.len() + 1), (channel, line));
        }
        finishes::<A>(&lines)
    });
}

pub fn the_order_of_the_two_streams_changes_nothing<A: Adapter>(folder: &Path) {
    check((select(recordings(folder)), vec(channels(), 0..60)), |(lines, order)| {
        let mut rest = lines.clone();
        let mut mixed = Vec::new();
        for channel in order {
            mixed.extend(rest.iter().position(|line| line.0 == channel).map(|at| rest.remove(at)));
        }
        mixed.append(&mut rest);
        let outcome = |lines| play::<A>(lines, &exit(1)).1.outcome;
        prop_assert_eq!(outcome(&mixed), outcome(&lines));
        Ok(())
    });
}

pub fn words_about_failure_are_no_failure<A: Adapter>(folder: &Path) {
    check((vec(select(ALARMS), EARLIER_WORDS.len()), any::<Index>()), |(alarms, cut)| {
        let mut lines = recording(folder, "success");
        for (words, alarm) in EARLIER_WORDS.iter().zip(alarms) {
            lines.iter_mut().for_each(|(_, line)| *line = line.replace(words, alarm));
        }
        finishes::<A>(&lines)?;
        // Nor when the agent crashes after them.
        let outcome = play::<A>(&lines[..cut.index(lines.len()).max(1)], &exit(1)).1.outcome;
        prop_assert!(matches!(outcome, Outcome::Failed | Outcome::Finished), "{outcome:?}");
        Ok(())
    });
}

pub fn a_turn_cut_short_gives_no_earlier_message<A: Adapter>(folder: &Path) {
    let lines = recording(folder, "success");
    let killed = Exit { status: ExitStatus::Signal(9), ..exit(0) };
    for cut in 0..lines.len() {
        let (_, Conclusion { outcome, message, .. }) = play::<A>(&lines[..cut], &killed);
        assert!(outcome == Outcome::Failed || message == FINAL_MESSAGE, "{outcome:?}: {message}");
    }
}
