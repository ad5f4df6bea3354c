//! What the dashboard holds, and what each key does to it.

use std::collections::VecDeque;

use jiff::Timestamp;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::error::Result;
use crate::record::{Decision, Event, Handover, Listed, Record, Request, Status, WorkSpec};
use crate::text::printable;
use crate::ui::feed::{Life, RunStatus};
use crate::ui::line::{Line, Tone};
use crate::ui::narrator::Narrator;

const MAX_LINES: usize = 5000;
const PAGE: usize = 10;

#[derive(Default)]
pub struct Board {
    pub items: Vec<Listed>,
    pub selected: usize,
    /// The first item in view.
    pub top: usize,
    /// Whether the log shows the selected item alone.
    pub is_focused: bool,
    /// How many of the log's newest lines are scrolled out of view.
    pub scrolled: usize,
    pub mode: Mode,
    /// The answer to the last key.
    pub notice: Option<(Tone, String)>,
    log: VecDeque<Line>,
    narrator: Narrator,
    /// Until a person chooses, the selection follows the work.
    has_chosen: bool,
    is_listing_stale: bool,
}

#[derive(Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Watching,
    Writing(Purpose, String),
    Asking(Listed, StoryAction),
    Deciding(Listed, Decision),
    Cancelling,
}

/// What the text that is being typed is for.
#[derive(Debug, PartialEq)]
pub enum Purpose {
    /// For the story in focus, if one is.
    Hint(Option<Listed>),
    Redo(Listed),
}

/// What takes a look at the repository before it can be requested.
#[derive(Debug, PartialEq)]
pub enum StoryAction {
    Verify,
    ReopenWithWork,
    Redo(String),
    Revert,
}

/// What a person chose for a story after its run had ended, for `ralph story` to do.
pub struct Chosen {
    pub run: u32,
    pub id: String,
    pub action: StoryAction,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Quit,
    Post(Request),
    Story(Listed, StoryAction),
}

impl Board {
    pub fn apply(&mut self, record: &Record) {
        self.is_listing_stale |= !matches!(record.event, Event::Activity { .. });
        if let Event::Steered { .. } | Event::RunEnded(_) = record.event {
            self.notice = None;
        }
        let lines = self.narrator.tell(record);
        self.append(lines);
    }

    pub fn refresh(&mut self, status: &RunStatus, now: Timestamp) {
        let lines = self.narrator.overdue(now);
        self.append(lines);
        if std::mem::take(&mut self.is_listing_stale) {
            self.items = status.listing();
        }
        if status.life != Life::Running
            && matches!(self.mode, Mode::Cancelling | Mode::Deciding(..))
        {
            self.mode = Mode::Watching;
        }
        let busy = self.items.iter().position(|item| status.pulse.is_busy_with(&item.id));
        let selected = busy.filter(|_| !self.has_chosen).unwrap_or(self.selected);
        self.selected = selected.min(self.items.len().saturating_sub(1));
    }

    /// The lines that the log shows, oldest first.
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &Line> {
        self.log.iter().filter(|line| self.shows(line))
    }

    pub fn focus(&self) -> Option<&Listed> {
        self.items.get(self.selected).filter(|_| self.is_focused)
    }

    fn shows(&self, line: &Line) -> bool {
        self.focus().is_none_or(|item| item.id == line.item)
    }

    fn append(&mut self, lines: Vec<Line>) {
        if self.scrolled > 0 {
            self.scrolled += lines.iter().filter(|line| self.shows(line)).count();
        }
        self.log.extend(lines);
        self.log.drain(..self.log.len().saturating_sub(MAX_LINES));
    }

    pub fn press(&mut self, key: KeyEvent, status: &RunStatus) -> Option<Action> {
        self.notice = None;
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            match (key.code, &mut self.mode) {
                (KeyCode::Char('c'), Mode::Watching) => return Some(Action::Quit),
                (KeyCode::Char('c'), mode) => *mode = Mode::Watching,
                (KeyCode::Char('u'), Mode::Writing(_, text)) => text.clear(),
                _ => {}
            }
            return None;
        }
        let request = match (std::mem::take(&mut self.mode), key.code) {
            (Mode::Watching, code) => return self.command(code, status),
            (Mode::Writing(purpose, text), code) => return self.edit(purpose, text, code),
            (Mode::Asking(story, action), KeyCode::Char('y')) => {
                return Some(Action::Story(story, action));
            }
            (Mode::Deciding(Listed { id, title, .. }, decision), KeyCode::Char('y')) => {
                Some(Request::Decide { item: id, title, decision, handover: Handover::default() })
            }
            (Mode::Cancelling, KeyCode::Char(choice @ ('y' | 'a'))) => {
                Some(Request::Cancel { after_iteration: choice == 'a' })
            }
            _ => None,
        };
        request.map(Action::Post)
    }

    pub fn paste(&mut self, pasted: &str) {
        if let Mode::Writing(_, text) = &mut self.mode {
            text.push_str(&printable(&pasted.replace(['\r', '\n', '\t'], " ")));
        }
    }

    /// `Ok` may hold a warning.
    pub fn posted(&mut self, result: Result<Option<String>>) {
        self.notice = Some(match result {
            Ok(None) => (Tone::Good, "sent".into()),
            Ok(Some(warning)) => (Tone::Caution, format!("sent; {warning}")),
            Err(error) => (Tone::Bad, error.message),
        });
    }

    fn command(&mut self, code: KeyCode, status: &RunStatus) -> Option<Action> {
        match code {
            KeyCode::Char('q') => return Some(Action::Quit),
            KeyCode::Up | KeyCode::Char('k') => self.select(self.selected.saturating_sub(1)),
            KeyCode::Down | KeyCode::Char('j') => self.select(self.selected + 1),
            KeyCode::Enter => (self.is_focused, self.scrolled) = (!self.is_focused, 0),
            KeyCode::Esc => (self.is_focused, self.has_chosen, self.scrolled) = (false, false, 0),
            KeyCode::PageUp => self.scrolled += PAGE,
            KeyCode::PageDown => self.scrolled = self.scrolled.saturating_sub(PAGE),
            KeyCode::End => self.scrolled = 0,
            KeyCode::Char('s' | 'r' | 'p' | 'c') if status.life != Life::Running => {
                self.refuse("the run is not going: use `ralph story` or `ralph resume`");
            }
            KeyCode::Char('h') => {
                let story = self.focus().filter(|item| item.state != Status::Done).cloned();
                self.mode = Mode::Writing(Purpose::Hint(story), String::new());
            }
            KeyCode::Char('d') => self.ask(StoryAction::Verify),
            KeyCode::Char('w') => self.ask(StoryAction::ReopenWithWork),
            KeyCode::Char('v') => self.ask(StoryAction::Revert),
            KeyCode::Char('f') => match self.items.get(self.selected) {
                Some(story) if story.state == Status::Done => {
                    self.mode = Mode::Writing(Purpose::Redo(story.clone()), String::new());
                }
                _ => self.refuse("only a done story can be redone"),
            },
            KeyCode::Char('s') => self.propose(Decision::Skip, status),
            KeyCode::Char('r') => self.propose(Decision::Reopen, status),
            KeyCode::Char('c') => self.mode = Mode::Cancelling,
            KeyCode::Char('p') if status.state.paused => {
                return Some(Action::Post(Request::Continue));
            }
            KeyCode::Char('p') => return Some(Action::Post(Request::Pause)),
            _ => {}
        }
        None
    }

    fn select(&mut self, place: usize) {
        self.selected = place.min(self.items.len().saturating_sub(1));
        self.has_chosen = true;
        if self.is_focused {
            self.scrolled = 0;
        }
    }

    /// The item is fixed now, so that a selection that moves on cannot change what "yes" means.
    fn propose(&mut self, decision: Decision, status: &RunStatus) {
        let job = status.state.info.as_ref().map(|info| &info.job);
        let can_decide = matches!(job, Some(WorkSpec::Stories { .. } | WorkSpec::Task { .. }));
        let Some(item) = self.items.get(self.selected).filter(|_| can_decide) else {
            return self.refuse("only a story or a todo can be skipped or reopened");
        };
        match (decision, item.state) {
            (Decision::Skip, Status::Done | Status::Skipped) => {
                self.refuse("nothing is left of it to skip")
            }
            (Decision::Reopen, Status::Open) => self.refuse("it is open already"),
            _ => self.mode = Mode::Deciding(item.clone(), decision),
        }
    }

    fn ask(&mut self, action: StoryAction) {
        if let Some(story) = self.items.get(self.selected) {
            self.mode = Mode::Asking(story.clone(), action);
        }
    }

    fn refuse(&mut self, why: &str) {
        self.notice = Some((Tone::Caution, why.into()));
    }

    fn edit(&mut self, purpose: Purpose, mut text: String, code: KeyCode) -> Option<Action> {
        match code {
            KeyCode::Esc => return None,
            KeyCode::Enter => {
                let text = text.trim().to_owned();
                return (!text.is_empty()).then(|| match purpose {
                    Purpose::Hint(story) => {
                        Action::Post(Request::Hint { text, story: story.map(|story| story.item()) })
                    }
                    Purpose::Redo(story) => Action::Story(story, StoryAction::Redo(text)),
                });
            }
            KeyCode::Backspace => _ = text.pop(),
            KeyCode::Char(c) => text.push(c),
            _ => {}
        }
        self.mode = Mode::Writing(purpose, text);
        None
    }
}
