//! Keeping text as text in a Markdown report, which may be pasted into any forge.

/// Ends a mention or a reference before it begins. A backslash would not: a forge looks for those
/// in the rendered page.
const WORD_JOINER: &str = "&#8288;";

/// One line of text, for any place in a line or a table.
pub fn text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (place, c) in text.char_indices() {
        let (before, after) = (&text[..place], &text[place + c.len_utf8()..]);
        let follows_word = before.ends_with(char::is_alphanumeric);
        let precedes_word = after.starts_with(char::is_alphanumeric);
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '#' | '$' => true,
            '_' => !(follows_word && precedes_word),
            '-' | '+' | '=' => before.is_empty(),
            ':' => after.starts_with("//"),
            '.' if before.ends_with("www") => true,
            '.' | ')' => !before.is_empty() && before.bytes().all(|byte| byte.is_ascii_digit()),
            _ => false,
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
        let is_reference = match c {
            '@' => precedes_word,
            '#' => after.starts_with(|c: char| c.is_ascii_digit()),
            '-' => before.ends_with("GH") || before.ends_with("gh"),
            _ => false,
        };
        if is_reference {
            escaped.push_str(WORD_JOINER);
        }
    }
    escaped
}

/// One line of code, outside a table.
pub fn code(code: &str) -> String {
    let ticks = ticks_around(code, 1);
    let gap = if code.contains('`') { " " } else { "" };
    format!("{ticks}{gap}{code}{gap}{ticks}")
}

pub fn fenced(lines: &str) -> String {
    let fence = ticks_around(lines, 3);
    format!("{fence}text\n{lines}\n{fence}")
}

/// ralph's own advice, whose commands stand between backticks.
pub fn advice(advice: &str) -> String {
    let part = |(place, part): (usize, &str)| {
        if place % 2 == 1 && !part.is_empty() { code(part) } else { text(part) }
    };
    advice.split('`').enumerate().map(part).collect()
}

fn ticks_around(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_plain_words_are_not() {
        let cases = [
            (
                "Add max_cost to v1.2 (fast), re-run: ok!",
                "Add max_cost to v1.2 (fast), re-run: ok!",
            ),
            (
                "![x](http://a) <b> *c* _d_ `e` a|b",
                r"!\[x\](http\://a) \<b\> \*c\* \_d\_ \`e\` a\|b",
            ),
            ("- item", r"\- item"),
            ("12. item", r"12\. item"),
            ("www.example.com &lt; $x$", r"www\.example.com \&lt; \$x\$"),
            ("fixes #1, GH-2, @team", r"fixes \#&#8288;1, GH-&#8288;2, @&#8288;team"),
        ];
        for (given, expected) in cases {
            assert_eq!(text(given), expected);
        }
    }

    #[test]
    fn code_cannot_close_its_own_fence() {
        assert_eq!(code("echo `id`"), "`` echo `id` ``");
        assert_eq!(fenced("a\n````\n# b"), "`````text\na\n````\n# b\n`````");
    }
}
