//! Shaping text that came from an agent or a user.

use std::sync::LazyLock;

use anstream::adapter::strip_str;
use regex::Regex;
use unicode_width::UnicodeWidthChar;

/// Text that is safe to print: no escape sequence, control or direction override is left, except
/// newlines and tabs.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    // Line by line, so that a sequence that is never closed cannot hide all that follows it.
    let clean = |line| strip_str(line).flat_map(str::chars).filter(|&c| !is_unsafe(c)).collect();
    text.split('\n').map(clean).collect::<Vec<String>>().join("\n")
}

/// Printable text on one line of at most `columns` columns.
pub fn one_line(text: &str, columns: usize) -> String {
    // No character is wider in bytes than this, so the rest could never be shown.
    let enough = columns.saturating_mul(16).saturating_add(256);
    let text = printable(&text[..text.floor_char_boundary(enough)]);
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let width = |c: char| c.width().unwrap_or(0);
    if line.chars().map(width).sum::<usize>() <= columns {
        return line;
    }
    let mut used = 0;
    let fits = |&c: &char| {
        used += width(c);
        used < columns
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

/// The start and the end of `text`, about `bytes` in all, with a note of what was left out.
pub fn without_middle(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(bytes / 3);
    let tail = text.ceil_char_boundary(text.len() - (bytes - bytes / 3));
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}

/// An agent's last message for others to read: without its promise, and within `bytes`.
pub fn closing_words(message: &str, bytes: usize) -> String {
    static PROMISE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)[*`]*<promise>[^<]*</promise>[*`]*").expect("it is valid")
    });
    without_middle(printable(&PROMISE.replace_all(message, "")).trim(), bytes)
}

/// "1 story", "2 stories".
pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// The first few names, and how many more there are.
pub fn some_of<S: AsRef<str>>(names: &[S]) -> String {
    const MAX_SHOWN: usize = 10;
    let shown: Vec<&str> = names.iter().take(MAX_SHOWN).map(AsRef::as_ref).collect();
    match names.len().saturating_sub(MAX_SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// One word for a POSIX shell.
pub fn shell_word(text: &str) -> String {
    let text = text.replace('\0', "");
    shlex::try_quote(&text).map(Into::into).unwrap_or_default()
}

/// A path as a message names it: from the current folder, if it is below that.
pub fn shown_path(path: &std::path::Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}

/// A count in a few characters.
pub fn roughly(count: u64) -> String {
    match count {
        ..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.2}M", count as f64 / 1e6),
    }
}

/// One shell command that passes if each of `commands` does.
pub fn all_of<'a>(commands: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let commands: Vec<&String> = commands.into_iter().collect();
    let in_a_shell = commands.iter().map(|command| format!("sh -c {}", shell_word(command)));
    match commands[..] {
        [] => None,
        [only] => Some(only.clone()),
        _ => Some(in_a_shell.collect::<Vec<_>>().join(" && ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_controls_are_removed() {
        let hostile =
            "a\x1b[2J\x1b]0;title\x07b\x1b]52;c;eA==\x1b\\c\r\x08\u{9b}d\u{202e}\n\te\x1b";
        assert_eq!(printable(hostile), "abcd\n\te");
    }

    #[test]
    fn an_unclosed_sequence_hides_only_the_rest_of_its_line() {
        assert_eq!(printable("a\x1b]0;title\n優先\x1b[1m度\x1b\nb"), "a\n優先度\nb");
    }

    #[test]
    fn a_line_is_cut_by_columns() {
        assert_eq!(one_line("日本語の\nテキスト", 8), "日本語…");
        assert_eq!(one_line("a\n  b", 3), "a b");
    }

    #[test]
    fn the_middle_is_cut_between_characters() {
        assert_eq!(without_middle("あいうえおかきく", 10), "あ\n[15 bytes left out]\nきく");
    }
}
