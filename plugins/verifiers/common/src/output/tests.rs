use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::count::tests_run;
use super::failures::{tally, without_parameters};
use super::known::KnownFailures;
use super::plain_lines;

const WORDS: &str = "test tests Tests: result: run: Ran in ok not FAIL FAIL: FAILED PASS: --- === \
    ... passed failed, skipped Skipped: [ERROR] <<< Failed Passed! - > › ● ✖ # 1) 0 3 4294967295 \
    0.1s (1ms) a.py::b a.js:1:2 [ ] ( ) (skipped=9) OK é \n \n \n \r \t \x1b[ \x1b]8;";

fn output() -> impl Strategy<Value = String> {
    let words = select(WORDS.split(' ').collect::<Vec<_>>());
    prop::collection::vec(words, 0..60).prop_map(|words| words.join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_failures_of_any_output_are_known_again_from_a_summary(printed in output()) {
        let names = tally(&plain_lines(&[&printed]));
        let known = KnownFailures::read(&KnownFailures::line(&names));
        for test @ (name, _) in &names {
            prop_assert!(known.excuses(test) && name.starts_with(without_parameters(name)));
        }
    }

    #[test]
    fn colour_changes_no_count(printed in output()) {
        let lines = plain_lines(&[&printed]);
        let coloured: String = lines.iter().map(|line| format!("\x1b[32m{line}\x1b[0m\n")).collect();
        prop_assert_eq!(tests_run(&plain_lines(&[&coloured])), tests_run(&lines));
    }
}
