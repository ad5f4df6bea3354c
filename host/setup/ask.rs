//! Questions at a terminal. Without one, each takes its suggested answer.

use std::io::{self, ErrorKind};

use crate::error::{self, Error, Result};
use crate::text::{one_line, printable};

#[derive(Clone, Copy, PartialEq)]
pub enum Ask {
    Person,
    Nobody,
}

impl Ask {
    /// The answer is blank only if the suggestion is.
    pub fn text(self, question: &str, suggested: &str) -> Result<String> {
        if self == Self::Nobody {
            return Ok(suggested.to_owned());
        }
        let mut input = cliclack::input(printable(question)).required(false);
        if !suggested.is_empty() {
            input = input.default_input(&printable(suggested));
        }
        let answer: String = input.interact().map_err(unanswered)?;
        let accepted = answer.trim().is_empty() || answer == printable(suggested);
        Ok(if accepted { suggested } else { answer.trim() }.to_owned())
    }

    pub fn yes_or_no(self, question: &str, suggested: bool) -> Result<bool> {
        if self == Self::Nobody {
            return Ok(suggested);
        }
        let mut confirm = cliclack::confirm(printable(question)).initial_value(suggested);
        confirm.interact().map_err(unanswered)
    }
}

/// Asks for one of the names. Each comes with a description, and the first is suggested.
pub fn one_of(question: &str, choices: &[(String, String)]) -> Result<String> {
    let widest = choices.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let mut select = cliclack::select(question).max_rows(16);
    for (name, description) in choices {
        let label = format!("{:widest$}  {}", one_line(name, 40), one_line(description, 56));
        select = select.item(name.clone(), label, "");
    }
    select.interact().map_err(unanswered)
}

/// Shows why an answer was refused, before the question is asked again.
pub fn show_refusal(error: &Error) -> Result<()> {
    cliclack::log::error(printable(&error.message)).map_err(unanswered)
}

fn unanswered(error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::Interrupted => Error::new("cancelled, and nothing was written")
            .with_kind(error::ErrorKind::Interrupted),
        _ => Error::new(format!("cannot ask at this terminal: {error}"))
            .hint("give the answers as flags, with --yes"),
    }
}
