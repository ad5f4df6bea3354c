//! Appends a run's records, and keeps its logs within bounds.

use std::collections::VecDeque;
use std::path::PathBuf;

use super::RunFolder;
use super::lines::Appender;
use crate::error::Result;
use crate::files;
use crate::record::{Event, Record};

/// The activity file starts again at this size.
const ACTIVITY_BYTES: u64 = 4 << 20;
/// A run's oldest turns lose their prompts and output past this size.
const TURN_LOG_BYTES: u64 = 200 << 20;

pub struct Journal {
    folder: RunFolder,
    records: Appender,
    activity: Appender,
    /// The folders of the turns that have ended, oldest first, with their sizes.
    turn_logs: VecDeque<(PathBuf, u64)>,
}

impl Journal {
    /// `turns` is how many the run has had.
    pub fn open(folder: &RunFolder, turns: u32) -> Result<Self> {
        let mut journal = Self {
            records: Appender::open(&folder.journal())?,
            activity: Appender::open(&folder.activity())?,
            folder: folder.clone(),
            turn_logs: VecDeque::new(),
        };
        (1..=turns).try_for_each(|turn| journal.bound_logs(turn))?;
        Ok(journal)
    }

    pub fn append(&mut self, record: &Record) -> Result<()> {
        if let Event::Activity { .. } = record.event {
            if self.activity.length() > ACTIVITY_BYTES {
                self.activity.clear()?;
            }
            return self.activity.append(record);
        }
        self.records.append(record)?;
        match record.event {
            // These come before what cannot be taken back, and carry all earlier lines with them.
            Event::TurnStarted { .. } | Event::Committing { .. } | Event::RunEnded(_) => {
                self.records.sync()
            }
            Event::TurnEnded { turn, .. } => self.bound_logs(turn),
            _ => Ok(()),
        }
    }

    /// Counts a finished turn's logs, and removes the oldest ones that no longer fit.
    fn bound_logs(&mut self, turn: u32) -> Result<()> {
        let folder = self.folder.turn(turn);
        let Ok(entries) = std::fs::read_dir(&folder) else { return Ok(()) };
        let files = entries.flatten().filter_map(|entry| entry.metadata().ok());
        // A small file still takes a block of the disk.
        self.turn_logs.push_back((folder, files.map(|file| file.len().max(4096)).sum()));
        while self.turn_logs.iter().map(|(_, size)| size).sum::<u64>() > TURN_LOG_BYTES
            && let Some((oldest, _)) = self.turn_logs.pop_front()
        {
            files::remove(&oldest)?;
        }
        Ok(())
    }
}
