//! Lays the dashboard out for whatever size the terminal has.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text;
use unicode_width::UnicodeWidthStr;

use super::board::{Board, Mode, Purpose, StoryAction};
use super::measures::{Measure, measures};
use crate::record::{RunInfo, WorkSpec, span, word};
use crate::text::one_line;
use crate::ui::feed::{CUT_OFF, Life, RunStatus};
use crate::ui::line::{Line, Span, Tone, column_for, padded};
use crate::ui::wording::{self, Tally, item_name};
use crate::ui::{evidence, jobs};

/// From this width on, the list stands beside the log rather than above it.
const SIDE_BY_SIDE_COLUMNS: u16 = 110;

pub fn draw(frame: &mut Frame, board: &mut Board, status: &RunStatus, now: Timestamp) {
    let Some(info) = &status.state.info else { return };
    let area = frame.area();
    let present = present(status, now, area.width.into());
    // As many rows as there are jobs, so that the log does not jump as they come and go.
    let present_rows = present.len().max(info.jobs).min(usize::from(area.height / 4)) as u16;
    let workload = workload(status, info, now, area);
    let workload_rows = if workload.is_empty() { 0 } else { workload.len() as u16 + 1 };
    let heights =
        [Length(2), Length(2), Fill(1), Length(workload_rows), Length(present_rows + 1), Length(1)];
    let [head, gauges, body, jobs, foot, keys] = Layout::vertical(heights).areas(area);

    draw_head(frame, head, status, info);
    draw_gauges(frame, gauges, &measures(&board.items, status, info, now));
    let [list, log] = if board.items.is_empty() {
        [Rect::ZERO, body]
    } else if area.width >= SIDE_BY_SIDE_COLUMNS {
        Layout::horizontal([Length((area.width / 3).min(60)), Fill(1)]).spacing(2).areas(body)
    } else {
        let rows = board.items.len().min(usize::from(body.height / 3)) as u16;
        Layout::vertical([Length(rows + 1), Fill(1)]).areas(body)
    };
    draw_list(frame, list, board, status, info);
    draw_log(frame, log, board);
    let jobs = titled(frame, jobs, &format!("Jobs  {}", jobs::legend()));
    put(frame, jobs, &workload);
    let foot = titled(frame, foot, "Now");
    put(frame, foot, &present);
    draw_keys(frame, keys, board, status);
}

fn draw_head(frame: &mut Frame, area: Rect, status: &RunStatus, info: &RunInfo) {
    let (tone, headline) = status.headline();
    let room = usize::from(area.width).saturating_sub(headline.len() + 3);
    let title = padded(&format!("Run {}: {}", info.run, wording::job(&info.job)), room);
    let title = Line::of(Tone::Strong, &title).and(tone, &format!(" ● {headline}"));
    let workplace = one_line(&wording::workplace(info), area.width.into());
    put(frame, area, &[title, Line::of(Tone::Faint, &workplace)]);
}

fn draw_gauges(frame: &mut Frame, area: Rect, measures: &[Measure]) {
    let cells = Layout::horizontal(measures.iter().map(|_| Fill(1))).spacing(1).split(area);
    for (measure, &cell) in measures.iter().zip(cells.iter()) {
        let mut name = Line::of(Tone::Faint, measure.name);
        if let Some((tone, fill)) = measure.fill {
            let length = usize::from(cell.width).saturating_sub(measure.name.len() + 2);
            let full = ((fill * length as f64).round() as usize).min(length);
            name = name
                .and(tone, &format!(" {}", "━".repeat(full)))
                .and(Tone::Faint, &"─".repeat(length - full));
        }
        put(
            frame,
            cell,
            &[name, Line::of(Tone::Plain, &one_line(&measure.text, cell.width.into()))],
        );
    }
}

fn draw_list(frame: &mut Frame, area: Rect, board: &mut Board, status: &RunStatus, info: &RunInfo) {
    let name = if let WorkSpec::Stories { .. } = info.job { "Stories" } else { "Work" };
    let rows = usize::from(area.height.saturating_sub(1));
    let lowest = (board.selected + 1).saturating_sub(rows.max(1));
    board.top = board.top.clamp(lowest, board.selected).min(board.items.len().saturating_sub(rows));
    let hidden = [("↑", board.top), ("↓", board.items.len().saturating_sub(board.top + rows))];
    let hidden = hidden.iter().filter(|(_, number)| *number > 0);
    let hidden: String = hidden.map(|(arrow, number)| format!(" {arrow}{number}")).collect();
    let area = titled(frame, area, &format!("{name}: {}{hidden}", Tally::listed(&board.items)));

    let shown = || board.items.iter().enumerate().skip(board.top).take(rows);
    let names: Vec<String> = shown().map(|(_, item)| item_name(&item.id)).collect();
    let columns = column_for(names.iter().map(String::as_str));
    for (((place, item), name), row) in shown().zip(&names).zip(area.rows()) {
        let is_busy = status.life == Life::Running && status.pulse.is_busy_with(&item.id);
        let (tone, mark) =
            if is_busy { wording::WORKING_MARK } else { wording::status_mark(item.state) };
        let known = status.state.items.get(&item.id).filter(|known| known.verified);
        let brief = known.and_then(|known| Some(evidence::brief(known.evidence?, &known.caveats)));
        let (brief_tone, brief) =
            brief.map_or((Tone::Plain, String::new()), |(tone, text)| (tone, format!("  {text}")));
        let room = usize::from(area.width).saturating_sub(columns + 5 + brief.len());
        let title = one_line(&item.title, room);
        let line = Line::of(tone, &format!(" {mark} ")).and(Tone::Strong, &padded(name, columns));
        put(frame, row, &[line.and(brief_tone, &brief).and(Tone::Plain, &format!("  {title}"))]);
        if place == board.selected {
            frame.buffer_mut().set_style(row, Style::new().reversed());
        }
    }
}

fn draw_log(frame: &mut Frame, area: Rect, board: &mut Board) {
    let height = usize::from(area.height.saturating_sub(1));
    let columns = usize::from(area.width);
    let mut filled = 0;
    let fills_first_page = |line: &&Line| {
        filled += line.wrapped(columns).len();
        filled <= height
    };
    let first_page = board.lines().take_while(fills_first_page).count();
    let most_scrolled = board.lines().count().saturating_sub(first_page.max(1));
    board.scrolled = board.scrolled.min(most_scrolled);

    let of = board.focus().map(|item| format!(" of {}", item_name(&item.id))).unwrap_or_default();
    let rest = match board.scrolled {
        0 if most_scrolled == 0 => String::new(),
        0 => " (older lines: PgUp)".into(),
        lines => format!(" ({lines} newer lines: End)"),
    };
    let area = titled(frame, area, &format!("Log{of}{rest}"));
    let lines = board.lines().rev().skip(board.scrolled);
    let mut rows: Vec<Line> =
        lines.flat_map(|line| line.wrapped(columns).into_iter().rev()).take(height).collect();
    rows.reverse();
    put(frame, area, &rows);
}

/// The queue, each agent's spending and each job's timeline, where there is more than one of them.
fn workload(status: &RunStatus, info: &RunInfo, now: Timestamp, area: Rect) -> Vec<Line> {
    let (jobs, columns) = (&status.jobs, usize::from(area.width));
    if info.jobs == 1 && jobs.agents.len() < 2 {
        return Vec::new();
    }
    let queue: Vec<String> = jobs.queue.iter().map(|item| item_name(item)).collect();
    let queue = if queue.is_empty() { "empty".into() } else { queue.join(" ← ") };
    let agents = jobs.agents.iter().map(|(name, used)| {
        wording::dotted([format!("{name}: {}", span(used.seconds)), wording::spent(used.usage)])
    });
    let facts = [("Queue  ", queue), ("Agents ", agents.collect::<Vec<_>>().join("; "))];
    let facts = facts.map(|(name, text)| {
        Line::of(Tone::Faint, name).and(Tone::Plain, &one_line(&text, columns))
    });
    let timeline = jobs.timeline(status.seconds(now), columns.saturating_sub(3));
    facts.into_iter().chain(timeline).take(usize::from(area.height / 4)).collect()
}

/// What each agent is doing, or why none is.
fn present(status: &RunStatus, now: Timestamp, columns: usize) -> Vec<Line> {
    let (tone, _) = status.headline();
    match (&status.state.ending, status.life) {
        (Some(ending), _) => vec![Line::of(tone, &one_line(&ending.reason, columns))],
        (None, Life::CutOff) => vec![Line::of(tone, CUT_OFF)],
        (None, _) => {
            let phrases = status.pulse.phrases(&status.state, now).into_iter();
            phrases.map(|phrase| Line::of(Tone::Accent, &phrase.text).aside(&phrase.step)).collect()
        }
    }
}

fn draw_keys(frame: &mut Frame, area: Rect, board: &Board, status: &RunStatus) {
    let offer = |line: Line, keys: &[(&str, &str)]| {
        let add = |line: Line, (key, does): &(&str, &str)| {
            line.and(Tone::Strong, key).and(Tone::Faint, &format!(" {does}  "))
        };
        keys.iter().fold(line, add)
    };
    let looking = [("↑↓", "select"), ("Enter", "focus"), ("q", "quit")];
    let line = match (&board.mode, &board.notice) {
        (Mode::Writing(purpose, text), _) => {
            let what = match purpose {
                Purpose::Hint(None) => "Hint".into(),
                Purpose::Hint(Some(story)) => format!("Hint for {}", item_name(&story.id)),
                Purpose::Redo(story) => format!("What is wrong with {}", item_name(&story.id)),
            };
            let label = format!("{what} (Enter sends, Esc drops): ");
            let room = usize::from(area.width).saturating_sub(label.width() + 1);
            let starts = text.char_indices().rev().map(|(start, _)| &text[start..]);
            let tail = starts.take_while(|tail| tail.width() <= room).last().unwrap_or_default();
            frame.set_cursor_position((area.x + (label.width() + tail.width()) as u16, area.y));
            Line::of(Tone::Accent, &label).and(Tone::Plain, tail)
        }
        (Mode::Deciding(item, decision), _) => {
            let question = format!("{} {}?  ", word(decision), item_name(&item.id));
            offer(Line::of(Tone::Caution, &question), &[("y", "yes"), ("n", "no")])
        }
        (Mode::Asking(story, action), _) => {
            let name = item_name(&story.id);
            let question = match action {
                StoryAction::Verify => format!("verify and commit your changes as {name}?  "),
                StoryAction::ReopenWithWork => format!("reopen {name} with its saved work?  "),
                StoryAction::Redo(_) => format!("redo {name}?  "),
                StoryAction::Revert => format!("revert {name}?  "),
            };
            offer(Line::of(Tone::Caution, &question), &[("y", "yes"), ("n", "no")])
        }
        (Mode::Cancelling, _) => {
            let choices = [("y", "now"), ("a", "after this iteration"), ("n", "no")];
            offer(Line::of(Tone::Caution, "cancel the run?  "), &choices)
        }
        (Mode::Watching, Some((tone, notice))) => Line::of(*tone, notice),
        (Mode::Watching, None) if board.is_focused => {
            let keys = [
                ("h", "hint"),
                ("d", "verify my fix"),
                ("w", "reopen with work"),
                ("f", "redo"),
                ("v", "revert"),
                ("Esc", "back"),
                ("q", "quit"),
            ];
            offer(Line::default(), &keys)
        }
        (Mode::Watching, None) if status.life == Life::Running => {
            let pause = if status.state.paused { "go on" } else { "pause" };
            let steering =
                [("h", "hint"), ("s", "skip"), ("r", "reopen"), ("p", pause), ("c", "cancel")];
            offer(offer(Line::default(), &steering), &looking)
        }
        (Mode::Watching, None) => {
            offer(offer(Line::default(), &[("PgUp/PgDn", "scroll")]), &looking)
        }
    };
    put(frame, area, &[line]);
}

/// Draws a rule with a title, and returns the room below it.
fn titled(frame: &mut Frame, area: Rect, title: &str) -> Rect {
    let [rule, rest] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    let line = Line::of(Tone::Faint, "─ ").and(Tone::Strong, title);
    put(frame, rule, &[line.and(Tone::Faint, &format!(" {}", "─".repeat(area.width.into())))]);
    rest
}

fn put(frame: &mut Frame, area: Rect, lines: &[Line]) {
    for (line, row) in lines.iter().zip(area.rows()) {
        frame.render_widget(line.spans().map(styled).collect::<text::Line>(), row);
    }
}

fn styled(span: &Span) -> text::Span<'_> {
    let style = match span.tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Faint => Style::new().dim(),
        Tone::Accent => Style::new().cyan(),
        Tone::Good => Style::new().green(),
        Tone::Bad => Style::new().red(),
        Tone::Caution => Style::new().yellow(),
    };
    text::Span::styled(&span.text, style)
}
