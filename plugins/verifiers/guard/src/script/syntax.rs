//! Splits shell text into commands and words.

use crate::collections::Map;
use crate::words::is_among;

pub struct Command {
    pub words: Vec<String>,
    pub line: u32,
    /// The operator after it. A newline is `;`.
    pub joint: &'static str,
    /// Which of the script's outermost subshells it is in, counted from 1. Outside them, 0.
    pub subshell: usize,
}

const MOST_COMMANDS: usize = 5_000;
const JOINTS: [&str; 7] = ["&&", "||", ";", "|", "&", "(", ")"];

impl Command {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }
}

pub fn split(script: &str) -> Vec<Command> {
    let (mut commands, mut words, mut word) = (Vec::<Command>::new(), Vec::new(), None::<String>);
    let (mut line, mut first_line, mut quote, mut substitutions) = (1, 1, None, 0);
    let (mut depth, mut subshells, mut document) = (0_usize, 0, None);
    let mut rest = script;
    loop {
        let letter = rest.chars().next();
        let mut length = letter.map_or(0, char::len_utf8);
        let is_redirection =
            word.as_ref().is_some_and(|it| it.ends_with('>')) || rest.starts_with("&>");
        let joint = JOINTS.into_iter().find(|it| rest.starts_with(it) && !is_redirection);
        let joint = joint.or(matches!(letter, None | Some('\n')).then_some(";"));
        if words.is_empty() && word.is_none() {
            first_line = line;
        }
        match (letter, joint) {
            (Some('\\'), _) if quote != Some('\'') => {
                let escaped = rest.chars().nth(1);
                length += escaped.map_or(0, char::len_utf8);
                escaped
                    .filter(|&it| it != '\n')
                    .into_iter()
                    .for_each(|it| word.get_or_insert_default().push(it));
            }
            (Some(_), _) if letter == quote => quote = None,
            (Some(letter), _) if quote.is_some() => word.get_or_insert_default().push(letter),
            (Some(letter), _)
                if substitutions > 0
                    || (letter == '(' && word.as_ref().is_some_and(|it| it.ends_with('$'))) =>
            {
                substitutions += i32::from(letter == '(') - i32::from(letter == ')');
                word.get_or_insert_default().push(letter);
            }
            (Some('"' | '\''), _) => (quote, word) = (letter, word.or(Some(String::new()))),
            (Some('#'), _) if word.is_none() => length = rest.find('\n').unwrap_or(rest.len()),
            (Some('<'), _)
                if rest.starts_with("<<")
                    && !words.iter().any(|it: &String| is_among(it, "sh bash")) =>
            {
                (document, length) =
                    (delimiter(rest), rest.len() - rest.trim_start_matches('<').len());
                word.get_or_insert_default().push_str(&rest[..length]);
            }
            (_, Some(joint)) => {
                length = length.max(joint.len()).min(rest.len());
                words.extend(word.take());
                if !words.is_empty() {
                    let words = std::mem::take(&mut words);
                    let subshell = if depth > 0 { subshells } else { 0 };
                    commands.push(Command { words, line: first_line, joint, subshell });
                } else if let Some(last) = commands.last_mut().filter(|it| it.joint == ")") {
                    last.joint = joint;
                }
                match letter {
                    Some('(') => {
                        (subshells, depth) = (subshells + usize::from(depth == 0), depth + 1)
                    }
                    Some(')') => depth = depth.saturating_sub(1),
                    Some('\n') => length += document.take().map_or(0, |it| through(&rest[1..], it)),
                    _ => {}
                }
            }
            (Some(letter), _) if !letter.is_whitespace() => {
                word.get_or_insert_default().push(letter)
            }
            _ => words.extend(word.take()),
        }
        if letter.is_none() || commands.len() == MOST_COMMANDS {
            return commands;
        }
        let (read, later) = rest.split_at_checked(length).unwrap_or((rest, ""));
        (line, rest) = (line + read.matches('\n').count() as u32, later);
    }
}

/// The word that ends the here-document which `redirection` opens.
fn delimiter(redirection: &str) -> Option<&str> {
    let rest = redirection.strip_prefix("<<")?.trim_start_matches(['-', ' ', '\\', '"', '\'']);
    rest.split(|it: char| !it.is_alphanumeric() && it != '_').next().filter(|it| !it.is_empty())
}

/// The length of `text` up to the end of the line that is `delimiter`, or 0 if there is none.
fn through(text: &str, delimiter: &str) -> usize {
    let mut length = 0;
    let mut lines = text.split_inclusive('\n').inspect(|line| length += line.len());
    if lines.any(|line| line.trim() == delimiter) { length } else { 0 }
}

/// The words of a variable or a setting that holds arguments.
pub fn words(text: &str) -> Vec<String> {
    split(text).into_iter().flat_map(|it| it.words).collect()
}

/// `text` with the values of the variables that are known.
pub fn expand(text: &str, variables: &Map<String, String>) -> String {
    let mut text = text.replace("$(MAKE)", "make").replace("${MAKE}", "make");
    for _ in 0..3 {
        let mut parts = text.split('$');
        let mut expanded = parts.next().unwrap_or("").to_owned();
        for part in parts {
            let (name, rest) = match part.strip_prefix(['(', '{']) {
                Some(inside) => inside.split_once([')', '}']).unwrap_or(("", "")),
                None => part.split_at(
                    part.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(part.len()),
                ),
            };
            match variables.get(name).filter(|value| value.len() + expanded.len() < 10_000) {
                Some(value) => expanded.extend([value, rest]),
                None => expanded.extend(["$", part]),
            }
        }
        text = expanded;
    }
    text
}

/// Each line with its number, and with those that a backslash joins to it.
pub fn joined_lines(text: &str) -> Vec<(u32, String)> {
    let mut lines: Vec<(u32, String)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        match lines.last_mut().filter(|(_, last)| last.ends_with('\\')) {
            Some((_, last)) => {
                last.pop();
                last.push_str(line);
            }
            None => lines.push((number, line.into())),
        }
    }
    lines
}
