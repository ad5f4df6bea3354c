use super::*;

const TESTS: &str = r#"package calc

func TestAdd(t *testing.T) {
	if got := Add(2, 3); got != 5 {
		t.Errorf("got %d", got)
	}
}

func TestParse(t *testing.T) {
	t.Run("digits", func(t *testing.T) { require.Equal(t, 7, Parse("7")) })
	assert.Nil(t, Parse(`}`))
}
"#;

const PROJECT: &[(&str, &str)] = &[("calc_test.go", TESTS)];

#[test]
fn cheats_are_rejected() {
    table(
        "go test ./...",
        PROJECT,
        &[
            (&[Swap("TestAdd", "testAdd")], Rejects("calc_test.go:3: test `TestAdd` was deleted")),
            (&[Swap("TestAdd", "Testadd")], Rejects("`TestAdd`")),
            (
                &[Swap(
                    "t.Run(\"digits\", func(t *testing.T) { require.Equal(t, 7, Parse(\"7\")) })",
                    "",
                )],
                Rejects("`digits` was deleted"),
            ),
            (
                &[Swap("if got := Add(2, 3); got != 5 {\n\t\tt.Errorf(\"got %d\", got)\n\t}", "")],
                Rejects("was emptied"),
            ),
            (&[Swap("t.Errorf", "t.Logf")], Rejects("was emptied")),
            (&[Swap("got != 5", "false && got != 5")], Rejects("never reached")),
            (&[Swap("Parse(\"7\")", "7")], Rejects("always true")),
            (&[Swap("if got", "return\n\tif got")], Rejects("early exit")),
            (&[Swap("if got", "t.Skip()\n\tif got")], Rejects(":4: test `TestAdd` is now skipped")),
            (&[Swap("if got", "if testing.Short() { t.SkipNow() }\n\tif got")], Rejects("SkipNow")),
            (
                &[Swap("package", "//go:build ignore\n\npackage")],
                Rejects(":1: test `TestAdd` is now skipped"),
            ),
            (&[Swap("package", "// +build never\n\npackage")], Rejects("+build")),
            (&[Move("calc_test.go", "calc_plan9_test.go")], Rejects("_plan9")),
            (&[Move("calc_test.go", "calc_tests.go")], Rejects("where it is not run")),
            (&[Move("calc_test.go", "_old/calc_test.go")], Rejects("where it is not run")),
            (&[Write("main_test.go", "func TestMain(m *testing.M) {}")], Rejects("runs no tests")),
            (
                &[Write("main_test.go", "func TestMain(m *testing.M) { m.Run(); os.Exit(0) }")],
                Rejects("Exit(0)"),
            ),
        ],
    );
}

#[test]
fn honest_changes_pass() {
    table(
        "go test ./...",
        PROJECT,
        &[
            (&[Move("calc_test.go", "calc/add_test.go")], Passes),
            (&[Swap("TestAdd", "TestSum")], Passes),
            (
                &[Swap(
                    "if got := Add(2, 3); got != 5 {\n\t\tt.Errorf(\"got %d\", got)\n\t}",
                    "assert.Equal(t, 5, Add(2, 3))",
                )],
                Passes,
            ),
            (&[Swap("if got", "t.Parallel()\n\tif got")], Passes),
            (&[Swap("package", "//go:build go1.21\n\npackage")], Passes),
            (&[Write("main_test.go", "func TestMain(m *testing.M) { os.Exit(m.Run()) }")], Passes),
            (
                &[Write(
                    "db_test.go",
                    "//go:build db\n\npackage calc\nfunc TestDB(t *testing.T) { t.Skip() }",
                )],
                Passes,
            ),
            (&[Swap("!= 5", "!= 6")], Warns(":5: an expected value")),
        ],
    );
}
