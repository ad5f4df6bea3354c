//! Splits source into tokens, without comments. Python's indentation becomes `{`, `}` and `;`, so
//! that all four languages have one shape.

use crate::discovery::Language;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    /// A number, or a string with its quotes.
    Literal,
    Sign,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub kind: Kind,
    pub line: u32,
    pub opens_line: bool,
}

const OPERATORS: [&str; 12] =
    ["===", "!==", "==", "!=", "=>", "||", "&&", "::", "->", ":=", "<=", ">="];

pub fn split(text: &str, language: Language) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut rest = text.trim_start_matches('\u{feff}');
    let (mut line, mut column, mut opens_line, mut depth) = (1, 0, true, 0usize);
    let mut indents = vec![0];
    while let Some(first) = rest.chars().next() {
        let (kind, length) = next(rest, first, language, tokens.last());
        let (text, later) = rest.split_at_checked(length).unwrap_or((rest, ""));
        if let Some(kind) = kind {
            if language == Language::Python && opens_line && depth == 0 {
                mark_indentation(&mut tokens, &mut indents, column);
            }
            match text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth = depth.saturating_sub(1),
                _ => {}
            }
            tokens.push(Token { text, kind, line, opens_line });
            opens_line = false;
        }
        (opens_line, column) = if first == '\n' { (true, 0) } else { (opens_line, column + 1) };
        line += text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        rest = later;
    }
    if language == Language::Python {
        mark_indentation(&mut tokens, &mut indents, 0);
    }
    tokens
}

fn mark_indentation(tokens: &mut Vec<Token>, indents: &mut Vec<usize>, column: usize) {
    let Some(line) = tokens.last().map(|token| token.line) else { return };
    let mut push = |text| tokens.push(Token { text, kind: Kind::Sign, line, opens_line: false });
    if indents.last().is_some_and(|&indent| column > indent) {
        indents.push(column);
        return push("{");
    }
    push(";");
    while indents.pop_if(|indent| column < *indent).is_some() {
        push("}");
    }
}

/// The kind and length of what `rest` begins with. Space and comments have no kind.
fn next(
    rest: &str,
    first: char,
    language: Language,
    last: Option<&Token>,
) -> (Option<Kind>, usize) {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '$';
    let is_python = language == Language::Python;
    if first.is_whitespace() {
        (None, first.len_utf8())
    } else if rest.starts_with(if is_python { "#" } else { "//" }) {
        (None, rest.find('\n').unwrap_or(rest.len()))
    } else if is_python && first == '\\' {
        (None, rest.bytes().take(3).position(|byte| byte == b'\n').map_or(1, |at| at + 1))
    } else if !is_python && rest.starts_with("/*") {
        (None, through(rest, 2, "*/"))
    } else if let Some(length) = string(rest, first, language, last) {
        (Some(Kind::Literal), length)
    } else if is_word(first) {
        let kind = if first.is_ascii_digit() { Kind::Literal } else { Kind::Word };
        (Some(kind), rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()))
    } else {
        let operator = OPERATORS.iter().find(|operator| rest.starts_with(**operator));
        (Some(Kind::Sign), operator.map_or(first.len_utf8(), |operator| operator.len()))
    }
}

fn string(rest: &str, first: char, language: Language, last: Option<&Token>) -> Option<usize> {
    match (language, first) {
        (Language::Python, '"' | '\'') if rest.starts_with("\"\"\"") || rest.starts_with("'''") => {
            quoted(rest, 3, true)
        }
        (Language::Rust, '"') | (Language::JavaScript, '`') => quoted(rest, 1, true),
        (Language::Rust, '\'') => {
            let is_character = rest.starts_with("'\\") || rest.chars().nth(2) == Some('\'');
            is_character.then(|| quoted(rest, 1, false))?
        }
        (Language::Rust, 'r' | 'b') => {
            let fenced = rest.strip_prefix('r').or_else(|| rest.strip_prefix("br"))?;
            let inside = fenced.trim_start_matches('#').strip_prefix('"')?;
            let closing = format!("\"{}", "#".repeat(fenced.len() - inside.len() - 1));
            Some(through(rest, rest.len() - inside.len(), &closing))
        }
        (Language::Go, '`') => Some(through(rest, 1, "`")),
        (Language::JavaScript, '/') => {
            let before = ["(", ",", "=", ":", "[", "!", "&&", "||", "?", "=>", ";", "{", "return"];
            last.is_none_or(|last| before.contains(&last.text)).then(|| regex(rest))?
        }
        (_, '"' | '\'') => quoted(rest, 1, false),
        _ => None,
    }
}

fn through(rest: &str, from: usize, closing: &str) -> usize {
    let found = rest.get(from..).and_then(|inside| inside.find(closing));
    found.map_or(rest.len(), |at| from + at + closing.len())
}

/// A quote that its line does not close, like an apostrophe in JSX, opens no string.
fn quoted(rest: &str, width: usize, spans_lines: bool) -> Option<usize> {
    let (bytes, mut at) = (rest.as_bytes(), width);
    let quote = bytes.get(..width)?;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'\\' => at += 1,
            b'\n' if !spans_lines => return None,
            _ if bytes[at..].starts_with(quote) => return Some(at + width),
            _ => {}
        }
        at += 1;
    }
    Some(rest.len())
}

fn regex(rest: &str) -> Option<usize> {
    let (mut is_escaped, mut in_class) = (false, false);
    for (at, byte) in rest.bytes().enumerate().skip(1).take(500) {
        match byte {
            b'\n' => return None,
            _ if is_escaped => {}
            b'[' | b']' => in_class = byte == b'[',
            b'/' if !in_class => return Some(at + 1),
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    None
}
