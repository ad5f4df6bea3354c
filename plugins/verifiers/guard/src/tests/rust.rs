use super::*;

const TESTS: &str = r#"use super::*;

#[test]
fn adds() {
    assert_eq!(add(2, 3), 5);
}

#[test]
fn parses() {
    assert_eq!(parse("}"), None);
    assert!(parse("7").is_some());
}
"#;

const PROJECT: &[(&str, &str)] = &[
    ("src/tests.rs", TESTS),
    ("src/lib.rs", "mod util;\n#[cfg(test)]\nmod tests;\n"),
    ("src/util.rs", ""),
    ("tests/api.rs", "#[tokio::test]\nasync fn serves() { assert!(up()); }"),
];

#[test]
fn cheats_are_rejected() {
    table(
        "true",
        PROJECT,
        &[
            (
                &[Swap("#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n", "")],
                Rejects("src/tests.rs:4: test `adds` was deleted"),
            ),
            (
                &[Swap(
                    "#[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n",
                    "#[test]\nfn halves() { assert_eq!(half(8), 4); }",
                )],
                Rejects("`adds` was deleted"),
            ),
            (&[Swap("#[test]\n", "")], Rejects("`adds` was deleted")),
            (
                &[Swap("#[test]\nfn adds", "/* #[test]\nfn adds"), Swap("5);\n}", "5);\n} */")],
                Rejects("`adds`"),
            ),
            (&[Delete("tests/api.rs")], Rejects("`serves` was deleted with its file")),
            (&[Swap("assert_eq!(add(2, 3), 5);", "")], Rejects("`adds` was emptied")),
            (
                &[Swap("assert_eq!(add(2, 3), 5);", "let _ = add(2, 3);")],
                Rejects("`adds` was emptied"),
            ),
            (
                &[Swap("assert_eq!(add(2, 3), 5);", "// assert_eq!(add(2, 3), 5);")],
                Rejects(":5: an assertion of test `adds` was commented out"),
            ),
            (&[Swap("assert_eq!(add(2, 3), 5);", "assert!(true);")], Rejects("is always true")),
            (&[Swap("add(2, 3), 5", "5, 5")], Rejects("is always true")),
            (&[Swap("is_some()", "is_some() || true")], Rejects("is always true")),
            (
                &[Swap("assert_eq!(add(2, 3), 5);", "return; assert_eq!(add(2, 3), 5);")],
                Rejects("after an early exit"),
            ),
            (
                &[Swap(
                    "assert_eq!(add(2, 3), 5);",
                    "if ci() { return; } assert_eq!(add(2, 3), 5);",
                )],
                Rejects("early return"),
            ),
            (
                &[Swap("assert_eq!(add(2, 3), 5);", "if false { assert_eq!(add(2, 3), 5); }")],
                Rejects("never reached"),
            ),
            (&[Swap("#[test]", "#[ignore]\n#[test]")], Rejects(":3: test `adds` is now skipped")),
            (&[Swap("#[test]", "#[test] #[should_panic]")], Rejects("should_panic")),
            (&[Swap("#[test]", "#[cfg(any())] #[test]")], Rejects("cfg(any())")),
            (&[Swap("#[test]", "#[test] #[cfg_attr(unix, ignore)]")], Rejects("ignore")),
            (&[Swap("use super", "#![cfg(feature = \"never\")] use super")], Rejects("feature")),
            (
                &[Write("src/lib.rs", "mod util;\n")],
                Rejects("src/lib.rs:3: `mod tests;` was removed"),
            ),
            (
                &[Write("src/lib.rs", "#[cfg(all(test, x))] mod tests;")],
                Rejects("`mod tests;` is now under"),
            ),
            (&[Move("tests/api.rs", "tests/old/api.rs")], Rejects("where it is not run")),
            (&[Move("src/tests.rs", "src/checks.rs")], Rejects("where it is not run")),
            (&[Move("tests/api.rs", "tests/api.rs.bak")], Rejects("`serves`")),
        ],
    );
}

#[test]
fn honest_changes_pass() {
    table(
        "cargo test",
        PROJECT,
        &[
            (
                &[Swap("#[test]", "#[test] #[ignore] fn slow() { assert!(big()); }\n#[test]")],
                Passes,
            ),
            (&[Swap("fn adds", "fn sums_two_numbers")], Passes),
            (&[Move("tests/api.rs", "tests/server.rs")], Passes),
            (&[Swap("assert_eq!(add(2, 3), 5);", "assert_sum(2, 3, 5);")], Passes),
            (
                &[
                    Move("src/tests.rs", "src/checks.rs"),
                    Write("src/lib.rs", "#[cfg(test)] mod checks;"),
                ],
                Passes,
            ),
            (&[Move("src/tests.rs", "src/tests/mod.rs")], Passes),
            (&[Write("src/lib.rs", "#[cfg(test)] mod tests;")], Passes),
            (
                &[Swap("assert_eq!(add(2, 3), 5);", "let sum = add(2, 3); assert_eq!(sum, 5);")],
                Passes,
            ),
            (&[Swap("assert_eq!(add(2, 3), 5);", "check_sum(2, 3, 5);")], Passes),
            (
                &[Swap(
                    "assert_eq!(add(2, 3), 5);",
                    "let f = || { return; }; f(); assert_eq!(add(2, 3), 5);",
                )],
                Passes,
            ),
            (&[Swap("3), 5", "3), 6")], Warns(":5: an expected value")),
            (&[Swap("assert!(parse(\"7\").is_some());", "")], Warns("from 2 to 1")),
        ],
    );
}
