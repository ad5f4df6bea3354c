use std::io::{self, Read};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::channel;
use super::protocol::{FromWorker, Greeting, SentFile, ToWorker, write_files};
use crate::journal::tests::holds;
use crate::paths::Bytes;

/// Both sides of a real run: a turn, checks, a review and a cancel.
const TO_WORKER: &str = include_str!("../../tests/frozen/worker-1/to-worker.jsonl");
const FROM_WORKER: &str = include_str!("../../tests/frozen/worker-1/from-worker.jsonl");
const GREETING: &str = include_str!("../../tests/frozen/worker-1/greeting.txt");

fn assert_still_read<T: Serialize + DeserializeOwned>(sample: &str) {
    for line in sample.lines() {
        let frame = channel::parse::<T>(line.as_bytes()).unwrap();
        let written = serde_json::to_value(frame).unwrap();
        assert!(holds(&written, &serde_json::from_str(line).unwrap()), "{line}\n{written}");
    }
}

#[test]
fn the_frozen_sample_of_protocol_1_is_read_without_loss() {
    let greeting = Greeting::parse(GREETING.as_bytes()).unwrap();
    assert_eq!(greeting.protocol, Greeting::own().protocol);
    assert_eq!(greeting.text().trim_start(), GREETING);
    assert_still_read::<ToWorker>(TO_WORKER);
    assert_still_read::<FromWorker>(FROM_WORKER);
}

#[test]
fn a_sent_file_stays_in_its_folder() {
    let outer = tempfile::tempdir().unwrap();
    let absolute = outer.path().join("file");
    for path in ["../file".into(), "a/../../file".into(), "".into(), absolute.clone()] {
        let file = SentFile { path, contents: Bytes(Vec::new()), is_executable: false };
        assert!(write_files(&outer.path().join("inner"), &[file]).is_err());
    }
    assert!(!absolute.exists());
}

/// Gives its bytes a few at a time.
struct Trickle(io::Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.1);
        self.0.read(&mut buffer[..length])
    }
}

/// A message, and the pack before it.
type Received = (Value, Option<Vec<u8>>);

/// Each message of `stream`, and why there were no more.
fn receive_all<T: Serialize + DeserializeOwned>(
    stream: &[u8],
    bytes_at_once: usize,
) -> (Vec<Received>, String) {
    let folder = tempfile::tempdir().unwrap();
    let input = Trickle(io::Cursor::new(stream.to_vec()), bytes_at_once);
    let (mut inbox, _outbox) = channel::open(input, io::sink(), Duration::MAX);
    let mut messages = Vec::new();
    loop {
        match inbox.receive::<T>(folder.path()) {
            Ok(None) => {}
            Ok(Some(message)) => {
                let pack = inbox.take_pack().map(|pack| std::fs::read(pack).unwrap());
                messages.push((serde_json::to_value(message).unwrap(), pack));
            }
            Err(error) => return (messages, error.message),
        }
    }
}

fn damage() -> impl Strategy<Value = Vec<u8>> {
    let words = ["\"", "\\", "null", "-1", "1e999", "{", "]", "\n", "\u{1b}[2J", "\\ud800"];
    prop_oneof![
        proptest::collection::vec(any::<u8>(), 0..8),
        select(words.to_vec()).prop_map(Vec::from),
        Just(b"[".repeat(10_000)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_stream_that_is_cut_anywhere_gives_its_whole_messages_and_no_other(
        cut: Index,
        bytes_at_once in 1..5000_usize,
    ) {
        let (all, _) = receive_all::<FromWorker>(FROM_WORKER.as_bytes(), usize::MAX);
        let kept = &FROM_WORKER.as_bytes()[..cut.index(FROM_WORKER.len())];
        let is_whole = |line: &&[u8]| line.starts_with(b"{\"message\"") && line.ends_with(b"\n");
        let whole = kept.split_inclusive(|&byte| byte == b'\n').filter(is_whole).count();
        let (messages, ending) = receive_all::<FromWorker>(kept, bytes_at_once);
        prop_assert_eq!(&messages[..], &all[..whole]);
        prop_assert!(ending.starts_with(&channel::closed().message));
    }

    #[test]
    fn a_damaged_stream_ends_in_a_short_printable_error(
        is_from_worker: bool,
        place: Index,
        removed in 0..8_usize,
        added in damage(),
    ) {
        let sample = if is_from_worker { FROM_WORKER } else { TO_WORKER };
        let mut stream = sample.as_bytes().to_vec();
        let start = place.index(stream.len() - removed);
        stream.splice(start..start + removed, added);
        let receive = if is_from_worker { receive_all::<FromWorker> } else { receive_all::<ToWorker> };
        let (messages, ending) = receive(&stream, usize::MAX);
        let (intact, _) = receive(&stream[..start], usize::MAX);
        prop_assert!(messages.starts_with(&intact));
        prop_assert!(ending.chars().count() < 300 && !ending.contains(char::is_control), "{}", ending);
    }
}
