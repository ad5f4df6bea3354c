//! The output of a run as it goes, for a person.

use std::io::{IsTerminal, Write};

use console::Term;
use jiff::Timestamp;

use super::line::{Line, Tone};
use super::narrator::Narrator;
use super::pulse::{Pulse, clock};
use super::wording::{dotted, spent};
use crate::record::{Event, Record, State};
use crate::text::one_line;

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const ERASE_LINE: &str = "\r\x1b[K";

#[derive(Default)]
pub struct Live {
    narrator: Narrator,
    pulse: Pulse,
    /// The status line, if it is on the terminal.
    status: Option<String>,
    frame: usize,
}

impl Live {
    pub fn show(&mut self, record: &Record) {
        if let Event::RunEnded(_) = record.event {
            self.clear_status();
        }
        self.pulse.apply(record);
        let lines = self.narrator.tell(record);
        self.print(&lines);
    }

    pub fn tick(&mut self, state: &State) {
        let now = Timestamp::now();
        let lines = self.narrator.overdue(now);
        self.print(&lines);
        let is_going = state.info.is_some() && state.ending.is_none();
        if is_going && let Some(columns) = terminal_columns().filter(|_| console::colors_enabled())
        {
            let status = self.status_line(state, now, columns);
            self.set_status(Some(status));
        }
    }

    /// Leaves the terminal to something else, until the next `tick`.
    pub fn clear_status(&mut self) {
        self.set_status(None);
    }

    fn print(&mut self, lines: &[Line]) {
        if !lines.is_empty() {
            let status = self.status.clone();
            self.clear_status();
            print(lines);
            self.set_status(status);
        }
    }

    fn set_status(&mut self, status: Option<String>) {
        if status != self.status {
            write_out(&format!("{ERASE_LINE}{}", status.as_deref().unwrap_or_default()));
            self.status = status;
        }
    }

    /// It stops short of the last column, since a line that wrapped could not be erased.
    fn status_line(&mut self, state: &State, now: Timestamp, columns: usize) -> String {
        self.frame = (self.frame + 1) % SPINNER.len();
        let progress = self.narrator.tally().progress();
        let figures = dotted([progress, clock(state.seconds_at(now)), spent(state.usage())]);
        let room = columns.saturating_sub(5);
        let doing = self.pulse.phrases(state, now).into_iter().map(|phrase| phrase.text);
        let doing = doing.collect::<Vec<_>>().join(", ");
        let doing = one_line(&doing, room.saturating_sub(figures.len() + 3).max(room / 2));
        let line = Line::after(Tone::Accent, &format!("{} ", SPINNER[self.frame]));
        line.and(Tone::Faint, &one_line(&dotted([doing, figures]), room)).coloured()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.set_status(None);
        print(&self.narrator.flush());
    }
}

/// Warnings go to standard error. Prose is wrapped on a terminal, and left whole for a pipe.
pub fn print(lines: &[Line]) {
    let columns = terminal_columns();
    for run in lines.chunk_by(|one, other| one.is_warning == other.is_warning) {
        let is_warning = run[0].is_warning;
        let colours =
            if is_warning { console::colors_enabled_stderr() } else { console::colors_enabled() };
        let rows = run.iter().flat_map(|line| match columns {
            Some(columns) if line.is_prose => line.wrapped(columns),
            _ => vec![line.clone()],
        });
        let text: String =
            rows.map(|row| if colours { row.coloured() } else { row.plain() } + "\n").collect();
        if is_warning {
            let _ = std::io::stderr().write_all(text.as_bytes());
        } else {
            write_out(&text);
        }
    }
}

fn terminal_columns() -> Option<usize> {
    std::io::stdout().is_terminal().then(|| Term::stdout().size().1.into())
}

/// A closed pipe or a terminal that has gone must not end a run.
fn write_out(text: &str) {
    let mut stdout = std::io::stdout().lock();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}
