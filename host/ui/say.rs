//! Data for standard output and messages for standard error. A closed pipe is never an error.

use std::io::{IsTerminal, Write};

use console::style;

use crate::error::Error;
use crate::text::printable;

/// Prints text for a person or a script to read, and a newline.
pub fn data(text: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{}", printable(text));
}

/// Prints a unified diff, in colour at a terminal. Elsewhere it is exact, so that it can be applied.
pub fn patch(patch: &str) {
    let mut out = std::io::stdout().lock();
    if !out.is_terminal() {
        let _ = out.write_all(patch.as_bytes());
        return;
    }
    for line in printable(patch).lines() {
        let styled = match line.bytes().next() {
            Some(b'+') => style(line).green(),
            Some(b'-') => style(line).red(),
            Some(b'@') => style(line).cyan(),
            Some(b'd') => style(line).bold(),
            _ => style(line),
        };
        let _ = writeln!(out, "{styled}");
    }
}

/// Prints one value as one line of JSON.
pub fn json(value: &impl serde::Serialize) {
    if let Ok(line) = serde_json::to_string(value) {
        // serde_json leaves the controls above ASCII as they are, and terminals obey them.
        let escape = |c: char| format!("\\u{:04x}", u32::from(c));
        let safe = |c: char| if c.is_control() { escape(c) } else { c.to_string() };
        let line =
            if line.contains(char::is_control) { line.chars().map(safe).collect() } else { line };
        let _ = writeln!(std::io::stdout().lock(), "{line}");
    }
}

pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr().lock(), "{}", printable(text));
}

pub fn warning(text: &str) {
    labelled(style("warning:").yellow(), text);
}

pub fn hint(text: &str) {
    labelled(style("hint:").cyan(), text);
}

pub fn error(error: &Error) {
    labelled(style("error:").red(), &error.message);
    error.hints.iter().for_each(|text| hint(text));
}

/// An error that does not end the command.
pub fn setback(error: &Error) {
    warning(&error.message);
    error.hints.iter().for_each(|text| hint(text));
}

fn labelled(label: console::StyledObject<&str>, text: &str) {
    let _ = writeln!(std::io::stderr().lock(), "{} {}", label.bold().for_stderr(), printable(text));
}

/// Whether a person is there to answer a question.
pub fn interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}
