//! The dashboard. It only reads a run's files and posts requests, so closing it changes nothing.

mod board;
mod draw;
mod measures;

use std::io::stdout;
use std::mem::ManuallyDrop;
use std::time::Duration;

use jiff::Timestamp;
use ratatui::DefaultTerminal;
use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::execute;

use self::board::{Action, Board};
pub use self::board::{Chosen, StoryAction};
use super::feed::{Feed, Life};
use crate::error::{Context, Result};
use crate::journal::{RunFolder, Store};
use crate::process;

const BETWEEN_FRAMES: Duration = Duration::from_millis(150);
/// Not zero, with which crossterm reads nothing.
const BETWEEN_KEYS: Duration = Duration::from_millis(1);

/// Posts the request for an action on the story of this run and id. It may return a warning.
pub type Act = fn(u32, &str, StoryAction) -> Result<Option<String>>;

pub fn watch(store: &Store, run: RunFolder, act: Act) -> Result<Option<Chosen>> {
    // The main thread cannot be asked to leave: it may be stuck in a read from the terminal.
    let leave_at_once = |signal| {
        let _no_more_frames = stdout().lock();
        give_terminal_back();
        std::process::exit(128 + signal);
    };
    process::on_signal(leave_at_once).context(trouble)?;
    let watched = ratatui::try_init().context(trouble).and_then(|terminal| {
        // Dropping it would only show the cursor, and panics if the terminal has closed.
        let mut terminal = ManuallyDrop::new(terminal);
        // Without this, the second line of a pasted hint would be taken as commands.
        execute!(stdout(), EnableBracketedPaste).context(trouble)?;
        attend(&mut terminal, store, run, act)
    });
    give_terminal_back();
    watched
}

fn attend(
    terminal: &mut DefaultTerminal,
    store: &Store,
    run: RunFolder,
    act: Act,
) -> Result<Option<Chosen>> {
    let (mut feed, mut board) = (Feed::new(store, run), Board::default());
    loop {
        if feed.status.life != Life::Running
            && let Some(newer) = store.newest_run().filter(|run| run.number > feed.run.number)
        {
            (feed, board) = (Feed::new(store, newer), Board::default());
        }
        feed.poll(|record, _| board.apply(record))?;
        let now = Timestamp::now();
        board.refresh(&feed.status, now);
        terminal.draw(|frame| draw::draw(frame, &mut board, &feed.status, now)).context(trouble)?;

        let mut patience = BETWEEN_FRAMES;
        while event::poll(patience).context(trouble)? {
            patience = BETWEEN_KEYS;
            let action = match event::read().context(trouble)? {
                Event::Key(key) if !key.is_release() => board.press(key, &feed.status),
                Event::Paste(text) => {
                    board.paste(&text);
                    None
                }
                _ => None,
            };
            match action {
                Some(Action::Quit) => return Ok(None),
                Some(Action::Story(story, action)) if feed.status.life != Life::Running => {
                    return Ok(Some(Chosen { run: feed.run.number, id: story.id, action }));
                }
                Some(Action::Post(request)) => board.posted(store.post(request).map(|_| None)),
                Some(Action::Story(story, action)) => {
                    board.posted(act(feed.run.number, &story.id, action))
                }
                None => {}
            }
        }
    }
}

fn give_terminal_back() {
    let _ = execute!(stdout(), DisableBracketedPaste, Show);
    let _ = ratatui::try_restore();
}

fn trouble() -> &'static str {
    "cannot use the terminal"
}
