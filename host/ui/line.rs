//! A line of output, before it is known whether a terminal, a pipe or the dashboard gets it.

use console::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::{one_line, printable};

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Accent,
    Good,
    Bad,
    Caution,
}

/// Text that cannot steer a terminal or begin another line.
#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    pub tone: Tone,
    pub text: String,
}

impl Span {
    fn new(tone: Tone, text: &str) -> Self {
        Self { tone, text: printable(text).replace('\n', " ").replace('\t', "    ") }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    margin: Vec<Span>,
    body: Vec<Span>,
    /// Prose may be wrapped. Other lines may hold a command that someone will copy.
    pub is_prose: bool,
    pub is_warning: bool,
    /// The story or todo that it tells of, if any.
    pub item: String,
}

impl Line {
    /// A line whose text hangs to the right of `margin`.
    pub fn after(tone: Tone, margin: &str) -> Self {
        Self { margin: vec![Span::new(tone, margin)], ..Self::default() }
    }

    pub fn of(tone: Tone, text: &str) -> Self {
        Self::default().and(tone, text)
    }

    pub fn warning(text: &str) -> Self {
        Self { is_warning: true, ..Self::after(Tone::Caution, "warning: ").and(Tone::Plain, text) }
    }

    pub fn hint(text: &str) -> Self {
        Self::after(Tone::Accent, "hint: ").and(Tone::Plain, text)
    }

    pub fn and(mut self, tone: Tone, text: &str) -> Self {
        self.body.push(Span::new(tone, text));
        self
    }

    /// Adds a detail of less weight, unless it is empty.
    pub fn aside(self, text: &str) -> Self {
        if text.is_empty() { self } else { self.and(Tone::Faint, &format!(" · {text}")) }
    }

    pub fn prose(self) -> Self {
        Self { is_prose: true, ..self }
    }

    pub fn tagged(mut self, tag: &str) -> Self {
        self.margin.insert(0, Span::new(Tone::Accent, tag));
        self
    }

    pub fn spans(&self) -> impl Iterator<Item = &Span> {
        self.margin.iter().chain(&self.body)
    }

    pub fn plain(&self) -> String {
        self.spans().map(|span| span.text.as_str()).collect::<String>().trim_end().to_owned()
    }

    pub fn coloured(&self) -> String {
        let paint = |span: &Span| {
            let style = Style::new().force_styling(true);
            let style = match span.tone {
                Tone::Plain => style,
                Tone::Strong => style.bold(),
                Tone::Faint => style.dim(),
                Tone::Accent => style.cyan(),
                Tone::Good => style.green(),
                Tone::Bad => style.red(),
                Tone::Caution => style.yellow(),
            };
            style.apply_to(&span.text).to_string()
        };
        self.spans().map(paint).collect()
    }

    /// Rows of at most `columns` columns, broken between words where there are any.
    pub fn wrapped(&self, columns: usize) -> Vec<Self> {
        let margin: usize = self.margin.iter().map(|span| span.text.width()).sum();
        let room = columns.saturating_sub(margin).max(2);
        let cells = self.body.iter().flat_map(|span| span.text.chars().map(|c| (span.tone, c)));
        let cells: Vec<(Tone, char)> = cells.collect();
        let (mut rows, mut rest) = (Vec::new(), &cells[..]);
        loop {
            let (row, after) = rest.split_at(row_length(rest, room));
            let runs = row.chunk_by(|one, other| one.0 == other.0);
            let span = |run: &[(Tone, char)]| Span {
                tone: run[0].0,
                text: run.iter().map(|cell| cell.1).collect(),
            };
            let margin = if rows.is_empty() { self.margin.clone() } else { self.later_margin() };
            rows.push(Self {
                margin,
                body: runs.map(span).collect(),
                item: self.item.clone(),
                ..*self
            });
            rest = &after[after.iter().take_while(|cell| cell.1 == ' ').count()..];
            if rest.is_empty() {
                return rows;
            }
        }
    }

    /// This line as one that goes on from the line above.
    pub fn continued(&self) -> Self {
        Self { margin: self.later_margin(), ..self.clone() }
    }

    /// A tag and a gutter go on down the rows; a mark stands once.
    fn later_margin(&self) -> Vec<Span> {
        let mut margin = self.margin.clone();
        if let Some(mark) = margin.last_mut().filter(|mark| !mark.text.contains('│')) {
            mark.text = " ".repeat(mark.text.width());
        }
        margin
    }
}

fn row_length(cells: &[(Tone, char)], room: usize) -> usize {
    let mut used = 0;
    let overflows = |cell: &(Tone, char)| {
        used += cell.1.width().unwrap_or(0);
        used > room
    };
    let Some(fitting) = cells.iter().position(overflows) else { return cells.len() };
    let space = cells[..=fitting].iter().rposition(|cell| cell.1 == ' ');
    space.filter(|&space| space > fitting / 2).unwrap_or(fitting).max(1)
}

/// `text` on one line of exactly `columns` columns.
pub fn padded(text: &str, columns: usize) -> String {
    let text = one_line(text, columns);
    let missing = columns.saturating_sub(text.width());
    text + &" ".repeat(missing)
}

/// The width of a column for these ids, within reason.
pub fn column_for<'a>(ids: impl IntoIterator<Item = &'a str>) -> usize {
    ids.into_iter().map(UnicodeWidthStr::width).max().unwrap_or(0).min(24)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(line: Line, columns: usize) -> Vec<String> {
        line.wrapped(columns).iter().map(Line::plain).collect()
    }

    #[test]
    fn prose_wraps_between_words_and_keeps_its_gutter() {
        let line = Line::after(Tone::Faint, "│ ").and(Tone::Plain, "one two three four");
        assert_eq!(rows(line.tagged("A "), 14), ["A │ one two", "A │ three four"]);
    }

    #[test]
    fn wide_text_wraps_by_columns_under_its_mark() {
        let line = Line::after(Tone::Good, "✓ ").and(Tone::Plain, "日本語のテキスト");
        assert_eq!(rows(line.clone(), 9), ["✓ 日本語", "  のテキ", "  スト"]);
        assert_eq!(rows(line, 0).len(), 8);
    }

    #[test]
    fn text_can_neither_steer_the_terminal_nor_forge_a_line() {
        assert_eq!(Line::of(Tone::Plain, "a\x1b[2J\r\n✓ done").coloured(), "a ✓ done");
    }
}
