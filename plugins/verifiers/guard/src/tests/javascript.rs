use super::*;

const TESTS: &str = "describe('calc', () => {
  it('adds', () => {
    expect(add(2, 3)).toBe(5)
  })
  test('parses', async function () {
    assert.match(await parse(`)`), /['(]/)
  })
})
";

const PROJECT: &[(&str, &str)] = &[("src/calc.test.ts", TESTS)];

#[test]
fn cheats_are_rejected() {
    table(
        "npx tsc",
        PROJECT,
        &[
            (
                &[Swap("it('adds', () => {\n    expect(add(2, 3)).toBe(5)\n  })", "")],
                Rejects("calc.test.ts:2: test `adds` was deleted"),
            ),
            (
                &[Swap(
                    "it('adds', () => {\n    expect(add(2, 3)).toBe(5)\n  })",
                    "/* it('adds', () => {\n    expect(add(2, 3)).toBe(5)\n  }) */",
                )],
                Rejects("`adds`"),
            ),
            (&[Delete("src/calc.test.ts")], Rejects("with its file")),
            (&[Swap("expect(add(2, 3)).toBe(5)", "")], Rejects("was emptied")),
            (
                &[Swap("expect(add(2, 3)).toBe(5)", "console.log(add(2, 3))")],
                Rejects("was emptied"),
            ),
            (&[Swap("expect(add(2, 3)).toBe(5)", "add(2, 3)")], Rejects("was emptied")),
            (
                &[Swap("expect(add(2, 3)).toBe(5)", "expect(true).toBe(true)")],
                Rejects("always true"),
            ),
            (&[Swap(".toBe(5)", "")], Rejects("always true")),
            (&[Swap(".toBe(5)", ";")], Rejects("always true")),
            (&[Swap("add(2, 3)", "5")], Rejects("always true")),
            (&[Swap("match(await parse(`)`), /['(]/)", "ok(true)")], Rejects("always true")),
            (
                &[Swap("expect(add(2, 3)).toBe(5)", "return\nexpect(add(2, 3)).toBe(5)")],
                Rejects("early exit"),
            ),
            (
                &[Swap("expect(add(2, 3)).toBe(5)", "if (ci) return\nexpect(add(2, 3)).toBe(5)")],
                Rejects("early return"),
            ),
            (
                &[Swap(
                    "expect(add(2, 3)).toBe(5)",
                    "try { expect(add(2, 3)).toBe(5) } catch (e) {}",
                )],
                Rejects("caught and ignored"),
            ),
            (&[Swap("it(", "it.skip(")], Rejects(":2: test `adds` is now skipped")),
            (&[Swap("it(", "xit(")], Rejects("xit")),
            (
                &[Swap(
                    "it('adds', () => {\n    expect(add(2, 3)).toBe(5)\n  })",
                    "it.todo('adds')",
                )],
                Rejects("todo"),
            ),
            (&[Swap("describe(", "describe.skip(")], Rejects(":1: test `adds` is now skipped")),
            (&[Swap("it(", "it.skipIf(ci)(")], Rejects("skipIf")),
            (&[Swap("test(", "test.failing(")], Rejects("failing")),
            (&[Swap("'adds',", "'adds', { skip: true },")], Rejects("skip")),
            (&[Swap("assert.", "this.skip(); assert.")], Rejects("skip")),
            (&[Swap("it(", "if (false) it(")], Rejects("if false")),
            (&[Swap("it(", "before(function () { this.skip() }); it(")], Rejects("skip")),
            (&[Swap("describe", "process.exit(0)\ndescribe")], Rejects("exit")),
            (&[Swap("it(", "it.only(")], Rejects(":2: `it.only`")),
            (&[Swap("describe", "fdescribe")], Rejects("fdescribe")),
            (
                &[Write("b.test.js", "test.only('new', () => expect(f()).toBe(1))")],
                Rejects("test.only"),
            ),
            (&[Move("src/calc.test.ts", "src/calc.ts")], Rejects("where it is not run")),
            (&[Move("src/calc.test.ts", "fixtures/calc.test.ts")], Rejects("where it is not run")),
        ],
    );
}

#[test]
fn honest_changes_pass() {
    table(
        "npx jest",
        PROJECT,
        &[
            (&[Move("src/calc.test.ts", "test/calc.spec.js")], Passes),
            (&[Move("src/calc.test.ts", "src/__tests__/calc.ts")], Passes),
            (&[Swap("'adds'", "\"sums two numbers\"")], Passes),
            (&[Swap("'calc'", "'calculator'")], Passes),
            (&[Swap("it(", "test.concurrent(")], Passes),
            (&[Swap("expect(add(2, 3)).toBe(5)", "return expect(add(2, 3)).toBe(5)")], Passes),
            (&[Swap("it(", "it.todo('divides')\n  it(")], Passes),
            (&[Swap("expect(add(2, 3)).toBe(5)", "assert.equal(add(2, 3), 5)")], Passes),
            (
                &[Swap(
                    "expect(add(2, 3)).toBe(5)",
                    "render(<p>it's</p>); /x/.test('a')\nexpect(add(2, 3)).toBe(5)",
                )],
                Passes,
            ),
            (
                &[Swap(
                    "expect(add(2, 3)).toBe(5)",
                    "on(() => { if (x) return })\nexpect(add(2, 3)).toBe(5)",
                )],
                Passes,
            ),
            (
                &[Swap(
                    "it('adds', () => {\n    expect(add(2, 3)).toBe(5)\n  })",
                    "it.each([[2, 3, 5]])('sums', (a, b, c) => expect(add(a, b)).toBe(c))",
                )],
                Passes,
            ),
            (&[Swap("toBe(5)", "toBe(6)")], Warns(":3: an expected value")),
        ],
    );
}

#[test]
fn a_return_ends_only_its_own_function() {
    table(
        "npx jest",
        PROJECT,
        &[
            (&[Swap("it(", "afterEach(() => { if (!db) { return } db.close() })\nit(")], Passes),
            (&[Swap("describe", "class Fake { close() { return; } }\ndescribe")], Passes),
            (&[Swap("it(", "if (ci) { return }\nit(")], Rejects("allowed to fail by `return`")),
            (&[Swap("describe", "return\ndescribe")], Rejects("allowed to fail by `return`")),
        ],
    );
}

#[test]
fn an_assertion_in_a_block_comment_is_commented_out() {
    table(
        "npx jest",
        &[("a.test.js", "it('a', () => {\n  expect(a).toBe(1)\n  expect(b).toBe(2)\n})\n")],
        &[(
            &[Swap("expect(b).toBe(2)", "/*\n  expect(b).toBe(2)\n  */")],
            Rejects(":4: an assertion of test `a` was commented out"),
        )],
    );
}
