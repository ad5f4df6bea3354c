//! Text on the command line, which may be the text itself or say where it is.

use std::io::IsTerminal;
use std::path::Path;

use super::read_text;
use crate::error::{Error, Result};

/// The file that an argument names. A mistyped name counts too, or it would become the text.
pub fn named_file(given: &str) -> Option<&Path> {
    let path = Path::new(given.strip_prefix('@').unwrap_or(given));
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_document = ["md", "markdown", "txt", "html"].iter().any(|known| extension == *known);
    let looks_like_file =
        (given.starts_with('@') || is_document) && !given.contains(char::is_whitespace);
    (looks_like_file || path.is_file()).then_some(path)
}

/// The `what` that was given as words, as a file, as `@file` or on standard input.
pub fn given_text(words: &[String], what: &str) -> Result<String> {
    let given = words.join(" ");
    let text = match named_file(&given) {
        Some(path) => read_text(path)?,
        None if given == "-" || (words.is_empty() && !std::io::stdin().is_terminal()) => {
            super::decode(
                &super::read_all(Ok(std::io::stdin()), "standard input")?,
                "standard input",
            )?
        }
        None => given,
    };
    if text.trim().is_empty() {
        return Err(Error::new(format!("the {what} is empty"))
            .hint("give it as text, as a file, or on standard input"));
    }
    Ok(text.trim().to_owned())
}
