//! Tells a change to code from a change to its comments and layout.

use ralph_verifier_common::discovery::{self, Language};
use ralph_verifier_common::paths;
use ralph_verifier_common::source::tokens;
use ralph_verifier_common::words::is_among;

const HASH_COMMENTS: &str = "sh bash rb pl pm r ex exs jl nim ps1 toml yaml yml cfg ini";
const SLASH_COMMENTS: &str = "java kt kts scala groovy cs fs php swift m mm c h cc cpp cxx hpp dart \
    zig vue svelte";

/// False wherever there is doubt, since a claim with no real change is never accepted.
pub fn differ_only_in_comments(path: &str, old: &str, new: &str) -> bool {
    if let Some(language) = discovery::language(path) {
        let [old, new] = [old, new].map(expose_directives);
        return code_tokens(&old, language) == code_tokens(&new, language);
    }
    let is_comment: fn(&str) -> bool = match paths::extension(path) {
        extension if is_among(extension, HASH_COMMENTS) => {
            |line| line.starts_with('#') && !line.starts_with("#!")
        }
        extension if is_among(extension, SLASH_COMMENTS) => |line| {
            ["//", "* ", "*/"].iter().any(|mark| line.starts_with(mark))
                || line == "*"
                || (line.starts_with("/*")
                    && line.split_once("*/").is_none_or(|(_, rest)| rest.is_empty()))
        },
        _ => return false,
    };
    let is_code = |line: &&str| !line.trim().is_empty() && !is_comment(line.trim());
    old.lines().filter(is_code).eq(new.lines().filter(is_code))
}

/// These look like the start of a comment, but matter: a URL in JSX, a Go directive, a shebang.
fn expose_directives(text: &str) -> String {
    text.replace("://", ":").replace("//go:", "go:").replace("#!", "!")
}

/// Without Python's docstrings.
fn code_tokens(text: &str, language: Language) -> Vec<&str> {
    let mut kept = Vec::new();
    let mut tokens = tokens::split(text, language).into_iter().map(|token| token.text).peekable();
    while let Some(token) = tokens.next() {
        let is_docstring = language == Language::Python
            && (token.starts_with("\"\"\"") || token.starts_with("'''"))
            && matches!(kept.last(), None | Some(&(";" | "{" | "}")))
            && tokens.next_if_eq(&";").is_some();
        if !is_docstring {
            kept.push(token);
        }
    }
    kept
}
