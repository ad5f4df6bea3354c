//! Writes each event to the journal, folds it into the state and shows it, in that order.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Mutex;

use super::event::{Event, Record};
use super::lines::Appender;
use super::{RunFolder, State};
use crate::error::Result;
use crate::files;

/// The activity file starts again at this size.
const ACTIVITY_BYTES: u64 = 4 << 20;
/// A run's oldest turns lose their prompts and output past this size.
const TURN_LOG_BYTES: u64 = 200 << 20;

/// Something that shows a run as it goes.
pub trait Display: Send + Sync {
    fn show(&self, record: &Record);

    /// Called several times a second, for clocks and countdowns.
    fn tick(&self, _: &State) {}

    /// Leaves the terminal to a question, or takes it back.
    fn hold(&self, _held: bool) {}
}

pub struct Recorder<'a> {
    pub folder: RunFolder,
    pub display: &'a dyn Display,
    inner: Mutex<Inner>,
}

struct Inner {
    journal: Appender,
    activity: Appender,
    state: State,
    turn_logs: VecDeque<(PathBuf, u64)>,
    turn_log_bytes: u64,
}

impl<'a> Recorder<'a> {
    pub fn open(folder: RunFolder, state: State, display: &'a dyn Display) -> Result<Self> {
        let (journal, activity) =
            (Appender::open(&folder.journal())?, Appender::open(&folder.activity())?);
        let turns = state.turns;
        let inner =
            Inner { journal, activity, state, turn_logs: VecDeque::new(), turn_log_bytes: 0 };
        let recorder = Self { folder, display, inner: Mutex::new(inner) };
        (1..=turns).try_for_each(|turn| recorder.bound_logs(turn))?;
        Ok(recorder)
    }

    pub fn state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.inner.lock().unwrap().state)
    }

    pub fn record(&self, event: Event) -> Result<()> {
        self.record_from(|_| (event, ()))
    }

    /// Records an event that depends on the state, with no other event in between.
    pub fn record_from<T>(&self, make: impl FnOnce(&State) -> (Event, T)) -> Result<T> {
        let mut inner = self.inner.lock().unwrap();
        let (event, value) = make(&inner.state);
        let record = Record::now(event);
        if let Event::Activity { .. } = record.event {
            if inner.activity.length() > ACTIVITY_BYTES {
                inner.activity.clear()?;
            }
            inner.activity.append(&record)?;
        } else {
            inner.journal.append(&record)?;
            // These come before what cannot be taken back, and carry all earlier lines with them.
            if let Event::TurnStarted { .. } | Event::Committing { .. } | Event::RunEnded(_) =
                record.event
            {
                inner.journal.sync()?;
            }
            inner.state.apply(&record);
        }
        self.display.show(&record);
        Ok(value)
    }

    pub fn notice(&self, message: impl Into<String>) -> Result<()> {
        self.record(Event::Notice { message: message.into() })
    }

    pub fn warn(&self, item: Option<&str>, message: impl Into<String>) -> Result<()> {
        self.record(Event::Warning { item: item.map(str::to_owned), message: message.into() })
    }

    /// Counts a finished turn's logs, and removes the oldest ones that no longer fit.
    pub fn bound_logs(&self, turn: u32) -> Result<()> {
        let folder = self.folder.turn(turn);
        let Ok(entries) = std::fs::read_dir(&folder) else { return Ok(()) };
        let size = entries.flatten().filter_map(|entry| entry.metadata().ok());
        // A small file still takes a block of the disk.
        let size = size.map(|metadata| metadata.len().max(4096)).sum();
        let mut inner = self.inner.lock().unwrap();
        inner.turn_logs.push_back((folder, size));
        inner.turn_log_bytes += size;
        while inner.turn_log_bytes > TURN_LOG_BYTES
            && let Some((oldest, size)) = inner.turn_logs.pop_front()
        {
            inner.turn_log_bytes -= size;
            files::remove(&oldest)?;
        }
        Ok(())
    }
}
