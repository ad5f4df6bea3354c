//! Splits shell text into commands and words.

use crate::collections::Map;
use crate::words::is_among;

pub struct Command {
    pub words: Vec<String>,
    pub line: u32,
    /// The operator after it. A newline is `;`.
    pub separator: &'static str,
    /// Which of the script's outermost subshells it is in, counted from 1. Outside them, 0.
    pub subshell: usize,
}

const MAX_COMMANDS: usize = 5_000;
const SEPARATORS: [&str; 7] = ["&&", "||", ";", "|", "&", "(", ")"];

impl Command {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }
}

pub fn split(script: &str) -> Vec<Command> {
    let (mut splitter, mut rest, mut line) = (Splitter::default(), script, 1);
    while let Some(letter) = rest.chars().next()
        && splitter.commands.len() < MAX_COMMANDS
    {
        if splitter.words.is_empty() && splitter.word.is_none() {
            splitter.first_line = line;
        }
        let (read, later) = rest.split_at(splitter.take(letter, rest));
        (line, rest) = (line + read.matches('\n').count() as u32, later);
    }
    splitter.end_command(";");
    splitter.commands
}

#[derive(Default)]
struct Splitter<'a> {
    commands: Vec<Command>,
    /// Of the command that is being read.
    first_line: u32,
    words: Vec<String>,
    word: Option<String>,
    quote: Option<char>,
    open_substitutions: i32,
    open_subshells: usize,
    last_subshell: usize,
    /// The delimiter of a here-document that begins on the next line.
    document: Option<&'a str>,
}

impl<'a> Splitter<'a> {
    /// Reads `letter`, which `rest` begins with, and what belongs to it. Returns their length.
    fn take(&mut self, letter: char, rest: &'a str) -> usize {
        let follows = |sign| self.word.as_ref().is_some_and(|text| text.ends_with(sign));
        let is_redirection = follows('>') || rest.starts_with("&>");
        match letter {
            '\\' if self.quote != Some('\'') => {
                let Some(escaped) = rest.chars().nth(1) else { return 1 };
                if escaped != '\n' {
                    self.push(escaped);
                }
                return 1 + escaped.len_utf8();
            }
            _ if self.quote == Some(letter) => self.quote = None,
            _ if self.quote.is_some() => self.push(letter),
            _ if self.open_substitutions > 0 || (letter == '(' && follows('$')) => {
                self.open_substitutions += i32::from(letter == '(') - i32::from(letter == ')');
                self.push(letter);
            }
            '"' | '\'' => {
                self.quote = Some(letter);
                self.word.get_or_insert_default();
            }
            '#' if self.word.is_none() => return rest.find('\n').unwrap_or(rest.len()),
            '\n' => {
                self.end_command(";");
                return 1 + self.document.take().map_or(0, |end| through(&rest[1..], end));
            }
            '<' => {
                // A here-document is only text, unless a shell is given it.
                let is_for_shell = self.words.iter().take(10).any(|text| is_among(text, "sh bash"));
                if !follows('<') && !is_for_shell {
                    self.document = delimiter(rest).or(self.document);
                }
                self.push(letter);
            }
            _ if letter.is_whitespace() => self.words.extend(self.word.take()),
            _ => {
                match SEPARATORS.into_iter().find(|sign| rest.starts_with(sign) && !is_redirection)
                {
                    Some(separator) => {
                        self.end_command(separator);
                        return separator.len();
                    }
                    None => self.push(letter),
                }
            }
        }
        letter.len_utf8()
    }

    fn push(&mut self, letter: char) {
        self.word.get_or_insert_default().push(letter);
    }

    fn end_command(&mut self, separator: &'static str) {
        self.words.extend(self.word.take());
        if !self.words.is_empty() {
            let words = std::mem::take(&mut self.words);
            let subshell = if self.open_subshells > 0 { self.last_subshell } else { 0 };
            self.commands.push(Command { words, line: self.first_line, separator, subshell });
        } else if let Some(last) =
            self.commands.last_mut().filter(|command| command.separator == ")")
        {
            last.separator = separator;
        }
        if separator == "(" {
            self.last_subshell += usize::from(self.open_subshells == 0);
            self.open_subshells += 1;
        } else if separator == ")" {
            self.open_subshells = self.open_subshells.saturating_sub(1);
        }
    }
}

/// The word that ends the here-document which `redirection` opens.
fn delimiter(redirection: &str) -> Option<&str> {
    let rest = redirection.strip_prefix("<<")?.trim_start_matches(['-', ' ', '\\', '"', '\'']);
    rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .next()
        .filter(|letter| !letter.is_empty())
}

/// The length of `text` up to the end of the line that is `delimiter`, or 0 if there is none.
fn through(text: &str, delimiter: &str) -> usize {
    let mut length = 0;
    let mut lines = text.split_inclusive('\n').inspect(|line| length += line.len());
    if lines.any(|line| line.trim() == delimiter) { length } else { 0 }
}

/// The words of a variable or a setting that holds arguments.
pub fn words(text: &str) -> Vec<String> {
    split(text).into_iter().flat_map(|command| command.words).collect()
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
                    part.find(|letter: char| !letter.is_alphanumeric() && letter != '_')
                        .unwrap_or(part.len()),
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
