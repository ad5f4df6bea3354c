//! Reads the tests out of a source file.

mod assertion;
mod body;
pub mod code;
mod conftest;
mod go;
mod javascript;
mod literals;
mod python;
mod rust;
mod text;
pub mod tokens;

pub use self::body::Body;
use self::code::{Code, Span, digest};
pub use self::literals::{Literal, first_lost};
pub use self::text::Text;
use self::tokens::Kind;
use crate::collections::{Map, Set};
use crate::discovery::Language;

/// Limits that keep a file made to be slow from being so.
const MAX_DEPTH: usize = 12;
const MAX_SCOPES: usize = 500;

/// Something that keeps a test from running or from failing.
#[derive(Clone)]
pub struct Mark {
    pub text: String,
    pub line: u32,
    /// False if it depends on a condition, such as the platform.
    pub is_certain: bool,
}

pub struct Test {
    pub name: String,
    /// The names of the classes, modules or groups around it.
    pub suite: String,
    pub line: u32,
    pub body: Body,
    pub marks: Vec<Mark>,
    /// Of the body alone, so that a new name leaves it equal.
    pub digest: u64,
    /// Digests of the names and values that it uses.
    pub terms: Set<u64>,
    pub values: Set<u64>,
    /// Its values, in order.
    pub literals: Vec<Literal>,
    /// It loops or takes parameters, so it may stand for several tests.
    pub is_table: bool,
}

/// A Rust `mod name;`.
pub struct Module {
    pub name: String,
    pub line: u32,
    pub marks: Vec<Mark>,
}

#[derive(Default)]
pub struct Source {
    pub text: Text,
    pub tests: Vec<Test>,
    /// The values in lists outside any function, in order.
    pub tables: Vec<Literal>,
    /// The functions that are not tests.
    pub helpers: Map<String, (u32, Body)>,
    /// What bears on tests beyond its own place, such as `.only`.
    pub switches: Vec<Mark>,
    pub modules: Vec<Module>,
}

struct Function {
    name: String,
    suite: String,
    at: usize,
    /// With its attributes and parameters.
    whole: Span,
    body: Span,
    is_test: bool,
}

/// What each language's reader finds.
#[derive(Default)]
struct Outline {
    functions: Vec<Function>,
    /// Each mark bears on the tests that are declared in its span.
    scopes: Vec<(Span, Mark)>,
    switches: Vec<Mark>,
    modules: Vec<Module>,
}

impl Mark {
    fn new(code: &Code, span: Span, is_certain: bool) -> Self {
        Self { line: code.line(span.start), text: code.quote(span), is_certain }
    }
}

impl Outline {
    /// Notes an `if` that has tests declared in it.
    fn note_branch(&mut self, code: &Code, at: usize) {
        if let Some((condition, block)) = code.branch(at) {
            let is_certain = code.constant(condition.clone()) == Some(false);
            let text = format!("if {}", code.quote(condition));
            self.scopes.push((block, Mark { text, line: code.line(at), is_certain }));
        }
    }
}

impl Source {
    /// A file that `may_be_script` and declares no tests is one test as a whole, if it asserts.
    pub fn read(path: &str, text: &str, language: Language, may_be_script: bool) -> Self {
        let code = Code::new(text, language);
        let Outline { functions, mut scopes, switches, modules } = match language {
            Language::Rust => rust::outline(&code),
            Language::Python => python::outline(&code, path),
            Language::JavaScript => javascript::outline(&code),
            Language::Go => go::outline(&code, path, text),
        };
        let tables = literals::in_tables(&code, functions.iter().map(|function| &function.whole));
        let (mut tests, helpers): (Vec<_>, Vec<_>) =
            functions.into_iter().partition(|function| function.is_test);
        let helper = |function: Function| {
            (function.name, (code.line(function.at), Body::read(&code, function.body)))
        };
        let helpers = helpers.into_iter().map(helper).collect();
        let is_script = may_be_script && tests.is_empty();
        if is_script {
            let (name, suite) = ("the script".into(), String::new());
            let (whole, body) = (code.all(), code.all());
            tests.push(Function { name, suite, at: 0, whole, body, is_test: true });
            scopes.clear();
        }
        let starts: Vec<usize> = tests.iter().map(|test| test.at).collect();
        scopes.retain(|(span, _)| {
            starts
                .get(starts.partition_point(|&at| at < span.start))
                .is_some_and(|&at| at < span.end)
        });
        scopes.truncate(MAX_SCOPES);
        let mut tests: Vec<_> =
            tests.into_iter().map(|function| test(&code, function, &scopes, &helpers)).collect();
        tests
            .retain(|test| !is_script || test.body.assertions.len() + test.body.disabled.len() > 0);
        Self { text: Text::new(text, &code), tests, tables, helpers, switches, modules }
    }
}

fn test(
    code: &Code,
    Function { name, suite, at, whole, body: span, .. }: Function,
    scopes: &[(Span, Mark)],
    helpers: &Map<String, (u32, Body)>,
) -> Test {
    let body = Body::read(code, span.clone());
    let around = scopes.iter().filter(|(scope, _)| scope.contains(&at)).map(|(_, mark)| mark);
    let called = body.calls.iter().filter_map(|name| helpers.get(name));
    // A helper's early return ends only the helper.
    let by_helpers = called.flat_map(|(_, helper)| &helper.skips);
    let own = body.skips.iter().chain(&body.early_exits);
    let marks = around.chain(own).chain(by_helpers).take(MAX_DEPTH).cloned().collect();
    let of_kind = |kind| {
        let (name, wanted) = (&name, move |&index: &usize| code.kind(index) == kind);
        whole
            .clone()
            .filter(wanted)
            .map(|index| code.plain(index))
            .filter(move |word| word != name)
            .map(digest)
    };
    let values: Set<u64> = of_kind(Kind::Literal).collect();
    let terms = of_kind(Kind::Word).chain(values.iter().copied()).collect();
    let tables = ["for", "each", "forEach", "parametrize", "case", "test_case"];
    let literals = literals::within(code, whole.clone(), &name);
    let is_table = code.holds(whole, &tables);
    Test {
        name,
        suite,
        line: code.line(at),
        body,
        marks,
        digest: code.digest(span),
        terms,
        values,
        literals,
        is_table,
    }
}

/// The names of the open groups, each with the index at which it ends.
#[derive(Default)]
struct Nesting(Vec<(usize, String)>);

impl Nesting {
    fn leave(&mut self, at: usize) {
        while self.0.pop_if(|(end, _)| *end <= at).is_some() {}
    }

    /// False if that is too deep.
    fn enter(&mut self, end: usize, name: &str) -> bool {
        let fits = self.0.len() < MAX_DEPTH;
        self.0.extend(fits.then(|| (end, name.chars().take(100).collect())));
        fits
    }

    /// Where the innermost group ends, or else the file.
    fn end(&self, code: &Code) -> usize {
        self.0.last().map_or(code.all().end, |(end, _)| *end)
    }

    fn path(&self) -> String {
        self.0.iter().map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(" ")
    }
}
