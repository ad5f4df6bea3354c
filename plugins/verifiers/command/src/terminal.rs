//! Turns what was printed for a terminal into plain text.

/// The lines of each stream in turn, as a terminal would leave them, without colour.
pub fn plain_lines(streams: &[&str]) -> Vec<String> {
    let lines = streams.iter().flat_map(|stream| stream.lines());
    lines.map(|line| plain(line.trim_end().rsplit('\r').next().unwrap_or_default())).collect()
}

fn plain(line: &str) -> String {
    let mut text = String::with_capacity(line.len());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\x1b' => match characters.next() {
                Some('[') => _ = characters.find(|next| ('@'..='~').contains(next)),
                // A link or a title ends with BEL, or with ESC and a backslash.
                Some(']') if characters.find(|next| "\x07\x1b".contains(*next)) == Some('\x1b') => {
                    characters.next();
                }
                Some('(' | ')') => _ = characters.next(),
                _ => {}
            },
            _ if character.is_control() && character != '\t' => {}
            _ => text.push(character),
        }
    }
    text
}
