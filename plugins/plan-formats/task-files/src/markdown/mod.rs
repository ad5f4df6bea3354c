//! A Markdown file as lines, since tasks are marked and their text is quoted line by line.

pub mod outline;
pub mod status;
pub mod unit;

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use ralph_plugin_sdk::plan_format::{Note, Warning};

use crate::source::note;

pub struct Document<'a> {
    pub path: &'a str,
    pub text: &'a str,
    /// Without those in comments.
    pub lines: Vec<Line<'a>>,
}

pub struct Line<'a> {
    pub number: usize,
    /// Where `text` begins.
    pub at: usize,
    pub indent: usize,
    margin: &'a str,
    pub text: &'a str,
    pub is_code: bool,
    /// The position of the nearest heading above it.
    pub heading_above: Option<usize>,
}

pub struct Checkbox<'a> {
    /// What is between the brackets, and where.
    pub tick: &'a str,
    pub span: Range<usize>,
    /// Kiro writes `[ ]*` for an optional task.
    pub is_starred: bool,
    pub text: &'a str,
}

/// A heading, and the lines up to the next one that is no deeper.
pub struct Section<'a> {
    pub level: usize,
    pub name: &'a str,
    pub heading: usize,
    pub body: Range<usize>,
}

impl<'a> Document<'a> {
    pub fn parse(path: &'a str, text: &'a str) -> Self {
        let fenced = |(event, span)| {
            matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))).then_some(span)
        };
        let mut code = Parser::new(text).into_offset_iter().filter_map(fenced).peekable();
        let last_comment_end = text.rfind("-->").unwrap_or_default();
        let mut lines = Vec::new();
        let mut start = 0;
        let mut is_comment = false;
        let mut heading_above = None;
        for (index, whole) in text.split_inclusive('\n').enumerate() {
            let content = without_margin(whole.trim_end());
            let margin = &whole[..whole.trim_end().len() - content.len()];
            let at = start + margin.len();
            start += whole.len();
            while code.next_if(|block| block.end <= at).is_some() {}
            let is_code = code.peek().is_some_and(|block| block.start <= at);
            is_comment |= !is_code && content.starts_with("<!--") && at < last_comment_end;
            if is_comment {
                is_comment = !content.contains("-->");
                continue;
            }
            let indent =
                margin.matches(char::is_whitespace).map(|c| if c == "\t" { 4 } else { 1 }).sum();
            let line = Line {
                number: index + 1,
                at,
                indent,
                margin,
                text: content,
                is_code,
                heading_above,
            };
            heading_above = line.heading().map(|_| lines.len()).or(heading_above);
            lines.push(line);
        }
        Self { path, text, lines }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.lines.len()
    }

    pub fn title(&self) -> Option<&'a str> {
        self.lines
            .iter()
            .filter_map(Line::heading)
            .find_map(|(level, name)| (level == 1).then_some(name))
    }

    pub fn sections(&self) -> Vec<Section<'a>> {
        let mut sections: Vec<Section> = Vec::new();
        let mut open: Vec<usize> = Vec::new();
        for (heading, line) in self.lines.iter().enumerate() {
            let Some((level, name)) = line.heading() else { continue };
            while let Some(ended) = open.pop_if(|&mut last| sections[last].level >= level) {
                sections[ended].body.end = heading;
            }
            open.push(sections.len());
            sections.push(Section { level, name, heading, body: heading + 1..self.lines.len() });
        }
        sections
    }

    /// The checkboxes among `lines`, each with the position of its line.
    pub fn checkboxes(&self, lines: Range<usize>) -> impl Iterator<Item = (usize, Checkbox<'a>)> {
        lines.filter_map(|position| Some((position, self.lines[position].checkbox()?)))
    }

    /// The lines as they are written, without their common indent. Checkboxes become plain
    /// bullets, so that marking a story changes no story's text.
    pub fn quote(&self, positions: impl IntoIterator<Item = usize>) -> String {
        let lines: Vec<&Line> = positions.into_iter().map(|at| &self.lines[at]).collect();
        let filled = lines.iter().filter(|line| !line.text.is_empty());
        let margin = filled.map(|line| line.margin).min_by_key(|margin| margin.len());
        let mut quoted = String::new();
        for line in lines {
            let is_blank = line.text.is_empty() || line.is_rule();
            if !is_blank {
                quoted.push_str(line.margin.strip_prefix(margin.unwrap_or_default()).unwrap_or(""));
                match line.checkbox() {
                    Some(checkbox) => quoted.extend(["- ", checkbox.text]),
                    None => quoted.push_str(line.text),
                }
            }
            if !is_blank || line.is_code || !quoted.ends_with("\n\n") {
                quoted.push('\n');
            }
        }
        quoted.trim_matches('\n').to_owned()
    }

    /// A note for each second-level section that is `wanted`.
    pub fn notes(&self, wanted: impl Fn(&Section) -> bool) -> Vec<Note> {
        let sections = self.sections().into_iter();
        let sections = sections.filter(|section| section.level == 2 && wanted(section));
        sections.filter_map(|section| note(section.name, &self.quote(section.body))).collect()
    }

    /// Notes for the text under the title, and for each second-level section up to its first story.
    pub fn notes_around(&self, stories: &[&Section]) -> Vec<Note> {
        let sections = self.sections();
        let title = sections.iter().position(|section| section.level == 1);
        let introduction = title.map(|title| {
            let end = sections.get(title + 1).map_or(self.lines.len(), |next| next.heading);
            ("Introduction", sections[title].body.start..end)
        });
        let others = sections.iter().filter(|section| section.level == 2).map(|section| {
            let next = stories.partition_point(|story| story.body.end <= section.heading);
            let end = stories.get(next).map_or(usize::MAX, |story| story.heading);
            (section.name, section.body.start..section.body.end.min(end))
        });
        let all = introduction.into_iter().chain(others);
        all.filter_map(|(label, lines)| note(label, &self.quote(lines))).collect()
    }

    /// A warning that quotes the line at `position`, and then says `what`.
    pub fn warning(&self, position: usize, what: &str) -> Warning {
        let line = &self.lines[position];
        let shown: String = line.text.chars().take(60).collect();
        Warning::new(format!("`{shown}` {what}"), self.path, line.number)
    }

    pub fn not_run(&self, position: usize, why: &str) -> Warning {
        self.warning(position, &format!("is not run: {why}"))
    }

    /// The line at `position`, and those that are indented under it.
    pub fn item(&self, position: usize) -> Range<usize> {
        let is_inside =
            |line: &&Line| line.text.is_empty() || line.indent > self.lines[position].indent;
        position..position + 1 + self.lines[position + 1..].iter().take_while(is_inside).count()
    }
}

/// Text that is pasted from a terminal may have colour escapes there too.
fn without_margin(line: &str) -> &str {
    let line = line.trim_start();
    let colours = line.starts_with('\x1b').then(|| regex!(r"^(\x1b\[[0-9;]*m\s*)+").find(line));
    &line[colours.flatten().map_or(0, |found| found.end())..]
}

impl<'a> Line<'a> {
    pub fn heading(&self) -> Option<(usize, &'a str)> {
        let name = self.text.trim_start_matches('#');
        let level = self.text.len() - name.len();
        let is_heading = !self.is_code && (1..=6).contains(&level);
        (is_heading && name.starts_with(char::is_whitespace)).then(|| (level, name.trim()))
    }

    pub fn is_rule(&self) -> bool {
        !self.is_code && self.text.len() > 2 && self.text.chars().all(|c| "-*_".contains(c))
    }

    fn after_bullet(&self) -> Option<&'a str> {
        let after_number = self.text.trim_start_matches(|c: char| c.is_ascii_digit());
        if after_number.len() < self.text.len() {
            after_number.strip_prefix(['.', ')'])
        } else {
            self.text.strip_prefix(['-', '*', '+', '•'])
        }
    }

    /// The text of a list item, after its checkbox if it has one.
    pub fn item_text(&self) -> Option<&'a str> {
        let plain = self.after_bullet().filter(|text| text.starts_with(char::is_whitespace));
        let text = self.checkbox().map(|checkbox| checkbox.text).or(plain);
        text.filter(|_| !self.is_code).map(str::trim)
    }

    pub fn checkbox(&self) -> Option<Checkbox<'a>> {
        // ralphex has agents put ➕ or ⚠️ in front of a step.
        let is_sign = |c: char| c.is_whitespace() || "➕⚠\u{fe0f}".contains(c);
        let after_bullet = self.after_bullet().filter(|_| !self.is_code)?;
        let inside = after_bullet.trim_start_matches(is_sign).strip_prefix('[')?;
        let (tick, after) = inside.split_once(']')?;
        let ticks = ["", "x", "X", "✓", "✔", "✅", "-", "~", "/", ">", "?", "!"];
        if !ticks.contains(&tick.trim()) || after.starts_with('(') {
            return None;
        }
        let start = self.at + self.text.len() - inside.len();
        let starred = after.strip_prefix("\\*").or(after.strip_prefix('*'));
        let starred = starred.filter(|text| !text.starts_with('*'));
        Some(Checkbox {
            tick: tick.trim(),
            span: start..start + tick.len(),
            is_starred: starred.is_some(),
            text: starred.unwrap_or(after).trim(),
        })
    }

    /// Whether a reader would see an open checkbox, be it in code, a quote, a heading or a table.
    pub fn shows_open_box(&self) -> bool {
        let bare =
            regex!(r"^(([-*+•>#_.)0-9\s]|\x1b\[[0-9;]*m)*|\|(.*\|)?[-\s]*)\[[ ~/>?!]\]|^#.*\[ \]");
        // An unknown mark, or a box after a sign or an id. spec-kit's notes speak of "[P] tasks".
        let unusual =
            regex!(r"^[-*+] (\[[^\]\d\sxX✓✔✅P-]\x{fe0f}?\] |\[P\] T?\d|\S{1,12} \[ \] )");
        match self.checkbox() {
            Some(checkbox) => !checkbox.is_ticked(),
            None if !self.text.contains('[') => false,
            None => bare.is_match(self.text) || unusual.is_match(self.text),
        }
    }
}

impl Checkbox<'_> {
    pub fn is_ticked(&self) -> bool {
        ["x", "X", "✓", "✔", "✅"].contains(&self.tick)
    }
}
