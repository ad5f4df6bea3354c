//! The values that tests feed in and expect.

use super::code::{Code, Span, digest};
use super::tokens::Kind;
use crate::discovery::Language;
use crate::words::is_among;

pub struct Literal {
    digest: u64,
    pub line: u32,
}

/// The first of `old` that `new` does not have in the same order. Added values lose none.
pub fn first_lost<'a>(old: &'a [Literal], new: &[Literal]) -> Option<&'a Literal> {
    let mut new = new.iter();
    old.iter().find(|wanted| !new.any(|literal| literal.digest == wanted.digest))
}

/// Without the test's own name.
pub(super) fn within(code: &Code, span: Span, name: &str) -> Vec<Literal> {
    span.filter(|&at| code.plain(at) != name).filter_map(|at| literal(code, at)).collect()
}

/// Those in lists that are outside every function. `functions` are in the order of the file.
pub(super) fn in_tables<'a>(
    code: &Code,
    functions: impl Iterator<Item = &'a Span>,
) -> Vec<Literal> {
    let opening = if code.language == Language::Go { "{" } else { "[" };
    let mut functions = functions.peekable();
    let mut literals = Vec::new();
    let mut at = 0;
    while at < code.all().end {
        if let Some(function) = functions.next_if(|function| function.start <= at) {
            at = at.max(function.end);
        } else if code.at(at) == opening || (code.at(at) == "{" && code.before(at) == "=") {
            literals.extend(code.inside(at).filter_map(|at| literal(code, at)));
            at = code.after(at);
        } else {
            at += 1;
        }
    }
    literals
}

fn literal(code: &Code, at: usize) -> Option<Literal> {
    let is_value =
        code.kind(at) == Kind::Literal || is_among(code.at(at), "true True false False None null");
    is_value.then(|| Literal { digest: digest(code.plain(at)), line: code.line(at) })
}
