//! Finding `$PROMPT_FILE` in the user's shell command.

/// The length of the expansion of `PROMPT_FILE` that `text` begins with, if it does.
fn expansion(text: &str) -> Option<usize> {
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let bare = || text.strip_prefix("$PROMPT_FILE").filter(|rest| !rest.starts_with(in_name));
    text.strip_prefix("${PROMPT_FILE}").or_else(bare).map(|rest| text.len() - rest.len())
}

pub fn uses_prompt_file(command: &str) -> bool {
    command.contains("${PROMPT_FILE:")
        || command.match_indices('$').any(|(at, _)| expansion(&command[at..]).is_some())
}

/// Puts double quotes around each `$PROMPT_FILE` that has none, since the path may hold spaces.
pub fn quote_prompt_file(command: &str) -> String {
    let mut quoted = String::new();
    // The characters that will close what is open, innermost last.
    let mut open = Vec::new();
    let mut rest = command;
    while let Some(next) = rest.chars().next() {
        let inside = open.last().copied();
        let mut length = next.len_utf8();
        match (inside, next) {
            (Some(closer), _) if closer == next => _ = open.pop(),
            (Some('\''), _) => {}
            (_, '\\') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            (_, '`') => open.push('`'),
            (_, '$') if rest.starts_with("$(") => {
                open.push(')');
                length = 2;
            }
            (Some('"'), _) => {}
            (_, '"' | '\'') => open.push(next),
            (_, '(') => open.push(')'),
            // In a here-document, quotes would be taken as text.
            (_, '<') if rest.starts_with("<<") => length = rest.len(),
            _ => {
                if let Some(length) = expansion(rest) {
                    quoted.extend(["\"", &rest[..length], "\""]);
                    rest = &rest[length..];
                    continue;
                }
            }
        }
        quoted.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_variable_itself_counts() {
        assert!(uses_prompt_file("a ${PROMPT_FILE}") && uses_prompt_file("a <$PROMPT_FILE"));
        assert!(!uses_prompt_file("a $PROMPT_FILES PROMPT_FILE"));
    }

    #[test]
    fn quotes_are_added_where_they_are_missing() {
        for (command, quoted) in [
            ("a --file=$PROMPT_FILE $MODEL", r#"a --file="$PROMPT_FILE" $MODEL"#),
            (r#"a "$(cat ${PROMPT_FILE})""#, r#"a "$(cat "${PROMPT_FILE}")""#),
            (r#"a "it's" `cat $PROMPT_FILE`"#, r#"a "it's" `cat "$PROMPT_FILE"`"#),
        ] {
            assert_eq!(quote_prompt_file(command), quoted);
        }
    }

    #[test]
    fn anything_else_is_left_alone() {
        for command in [
            r#"a "$PROMPT_FILE" "語 \" $PROMPT_FILE" "$(cat "$PROMPT_FILE")""#,
            r#"sh -c 'a "$PROMPT_FILE"' \$PROMPT_FILE \"#,
            "a <<END\nRead $PROMPT_FILE\nEND",
        ] {
            assert_eq!(quote_prompt_file(command), command);
        }
    }
}
