//! What in a `conftest.py` leaves tests out or changes their outcome.

use super::code::Code;
use super::python::SKIPS;
use super::{Function, Mark, body};

pub(super) fn switches(code: &Code, functions: &[Function]) -> Vec<Mark> {
    let mut found = Vec::new();
    let mut top_level = 0;
    for function in functions {
        found.extend((top_level..function.whole.start).filter(|&at| is_module_switch(code, at)));
        top_level = function.whole.end;
        let (name, whole) = (function.name.as_str(), function.whole.clone());
        let reaches_all = name.starts_with("pytest_") || code.holds(whole.clone(), &["autouse"]);
        // A hook that acts on a marker or an option affects only the tests that ask for it.
        let is_opt_in = code.holds(whole, &["get_closest_marker", "iter_markers", "keywords"]);
        let drops =
            ["items . clear", "items . remove", "items . pop", "items [ : ] =", "del items"];
        let forges = ["exitstatus =", "outcome = \"passed\"", "outcome = 'passed'", "force_result"];
        found.extend(function.body.clone().filter(|&at| {
            let reads = |phrases: &[&str]| phrases.iter().any(|phrase| code.reads(at, phrase));
            let sorts = code.holds(at..at + 8, &["sorted"]);
            let skips =
                SKIPS.contains(&code.at(at)) && code.before(at) == "." || (reads(&drops) && !sorts);
            reaches_all && ((skips && !is_opt_in) || reads(&forges) || body::is_exit(code, at))
        }));
        if matches!(name, "pytest_ignore_collect" | "pytest_pyfunc_call" | "pytest_runtestloop") {
            found.push(function.at + 1);
        }
    }
    found.extend((top_level..code.all().end).filter(|&at| is_module_switch(code, at)));
    let mark = |at| Mark::new(code, at..code.statement_end(at), true);
    let ignored = code.all().filter(|&at| code.at(at).starts_with("collect_ignore"));
    let ignored = ignored.take(100).flat_map(|at| at..code.statement_end(at)).filter(|&at| {
        code.at(at).starts_with(['"', '\''])
            && (code.at(at).contains("test") || code.at(at).contains('*'))
    });
    let ignoring = |at| Mark { text: format!("collect_ignore {}", code.plain(at)), ..mark(at) };
    found.into_iter().map(mark).chain(ignored.map(ignoring)).collect()
}

fn is_module_switch(code: &Code, at: usize) -> bool {
    code.at(at) == "allow_module_level" || body::is_exit(code, at)
}
