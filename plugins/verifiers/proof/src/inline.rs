//! Rust keeps tests in the same file as the code. This takes the two apart.

use ralph_verifier_common::discovery::Language;
use ralph_verifier_common::source::code::Code;

#[derive(Default)]
pub struct Parts {
    pub code: String,
    /// The top-level items under `#[cfg(test)]` or `#[test]`.
    pub tests: String,
    /// The names in `mod name;` outside those.
    pub modules: Vec<String>,
}

pub fn split(text: &str) -> Parts {
    let code = Code::new(text, Language::Rust);
    let end_of = |at: usize| code.at(at).as_ptr().addr() - text.as_ptr().addr() + code.at(at).len();
    let mut parts = Parts::default();
    let mut copied = 0;
    let mut is_test = false;
    for at in code.outermost(code.all()) {
        let test_marks = ["# [ cfg ( test )", "# [ cfg ( all ( test", "# [ test ]"];
        is_test |= test_marks.iter().any(|mark| code.reads(at, mark));
        if !is_test && code.at(at) == "mod" && code.at(at + 2) == ";" {
            parts.modules.push(code.at(at + 1).to_owned());
        }
        let ends_item = match code.at(at) {
            ";" => true,
            "{" => code.at(code.after(at)) != ";",
            "[" => at >= 2 && code.reads(at - 2, "# !"),
            _ => false,
        };
        if ends_item {
            // With the comments above it: a doc comment cannot stand alone.
            let end = end_of(code.after(at) - 1);
            let item = &text[copied..end];
            if is_test {
                parts.tests.push_str(item);
                // The code keeps its line numbers.
                parts.code.extend(item.matches('\n'));
            } else {
                parts.code.push_str(item);
            }
            copied = end;
            is_test = false;
        }
    }
    parts.code.push_str(&text[copied..]);
    parts
}
