use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const PIECES: &str = "( ) { } [ ] \" ' ` \\ / // /* */ # #! : ; , . = == => é \n \n\t \n\n ! @ r#\" \
    \"\"\" #[test] #[cfg(test)] fn mod def class func function import from require return assert \
    expect it test TestA TODO noqa todo!() pass 0 a";
const PATHS: &str = "src/lib.rs a.py tests/test_a.py a.js a.test.js a.go a_test.go A.java \
    package.json README.md";

fn soup() -> impl Strategy<Value = String> {
    let piece = (select(PIECES.split(' ').collect::<Vec<_>>()), select(&["", " "][..]));
    prop::collection::vec(piece.prop_map(|(piece, gap)| [piece, gap].concat()), 0..40)
        .prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_change_is_proved_by_checks_that_never_fail(old in soup(), new in soup(), printed in soup()) {
        let add = |host: FakeHost, path| host.file(path, &old).write(path, &new);
        let host = PATHS.split_whitespace().fold(FakeHost::new(), add);
        let host = host.on_trial(move |_| output(0, &printed, ""));
        prop_assert_ne!(judged(&host, &insisting()), "proved");
    }

    #[test]
    fn rusts_code_keeps_its_line_numbers_without_its_tests(text in soup()) {
        let code = crate::inline::split(&text).code;
        prop_assert_eq!(code.matches('\n').count(), text.matches('\n').count());
    }
}
