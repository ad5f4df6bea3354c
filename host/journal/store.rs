//! The folder in the git directory that holds a checkout's runs, out of reach of `git clean`.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::lines::Follower;
use crate::error::{Error, Result};
use crate::files;
use crate::record::{Event, Record, State};

/// How many runs keep their turns' prompts and output. Journals are never removed.
const RUNS_WITH_LOGS: usize = 5;

#[derive(Clone)]
pub struct Store {
    pub folder: PathBuf,
}

/// The folder of one run.
#[derive(Clone)]
pub struct RunFolder {
    pub number: u32,
    pub path: PathBuf,
}

impl Store {
    /// The store of the checkout that has this git directory.
    pub fn new(git_directory: &Path) -> Self {
        Self { folder: git_directory.join("ralph") }
    }

    /// Oldest first. A run that died before its first record does not count.
    pub fn runs(&self) -> Vec<RunFolder> {
        let entries = fs::read_dir(self.folder.join("runs")).into_iter().flatten().flatten();
        let mut numbers: Vec<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        numbers.sort_unstable();
        let has_a_record = |run: &RunFolder| {
            let journal = fs::File::open(run.journal()).map(std::io::BufReader::new);
            let mut line = Vec::new();
            let read = journal
                .and_then(|mut file| std::io::BufRead::read_until(&mut file, b'\n', &mut line));
            read.is_ok() && line.ends_with(b"\n")
        };
        numbers.into_iter().map(|number| self.run(number)).filter(has_a_record).collect()
    }

    pub fn newest_run(&self) -> Option<RunFolder> {
        self.runs().pop()
    }

    /// The run with this number, or else the newest.
    pub fn find_run(&self, number: Option<u32>) -> Result<RunFolder> {
        let mut runs = self.runs();
        let Some(newest) = runs.pop() else {
            return Err(Error::new("nothing has run in this checkout yet")
                .hint("start with `ralph run` or `ralph loop`"));
        };
        let Some(number) = number.filter(|&number| number != newest.number) else {
            return Ok(newest);
        };
        runs.into_iter().find(|run| run.number == number).ok_or_else(|| {
            Error::new(format!("there is no run {number}"))
                .hint(format!("the newest is run {}", newest.number))
        })
    }

    /// The ids and titles of the stories that were verified when they were last done.
    pub fn verified(&self) -> HashSet<(String, String)> {
        let mut stories = HashSet::new();
        for run in self.runs() {
            // A damaged old journal only costs what it would have told.
            let _ = run.each_record(|record| match record.event {
                Event::Done { item, title, verified: true, .. } => {
                    _ = stories.insert((item, title))
                }
                Event::Done { item, title, .. } => _ = stories.remove(&(item, title)),
                _ => {}
            });
        }
        stories
    }

    /// Makes the next run's folder, and removes the logs of old runs. The caller holds the lock.
    pub fn new_run(&self) -> Result<RunFolder> {
        let runs = self.runs();
        for old in runs.iter().rev().skip(RUNS_WITH_LOGS - 1) {
            [old.turns(), old.activity()].iter().try_for_each(|path| files::remove(path))?;
        }
        let run = self.run(runs.last().map_or(1, |newest| newest.number + 1));
        files::remove(&run.path)?;
        files::create_private_folder(&run.path)?;
        Ok(run)
    }

    fn run(&self, number: u32) -> RunFolder {
        RunFolder { number, path: self.folder.join(format!("runs/{number}")) }
    }
}

impl RunFolder {
    /// A run outside any store, for a command that must leave no trace.
    pub fn temporary(path: &Path) -> Self {
        Self { number: 0, path: path.to_owned() }
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    /// What the agents did most recently.
    pub fn activity(&self) -> PathBuf {
        self.path.join("activity.jsonl")
    }

    pub fn turns(&self) -> PathBuf {
        self.path.join("turns")
    }

    pub fn turn(&self, number: u32) -> PathBuf {
        self.turns().join(number.to_string())
    }

    pub fn is_temporary(&self) -> bool {
        self.number == 0
    }

    /// The managed files as they should be.
    pub fn backups(&self) -> PathBuf {
        self.path.join("kept")
    }

    /// The managed files as they were when ralph died in a turn.
    pub fn crash_copies(&self) -> PathBuf {
        self.path.join("remains")
    }

    /// Its time is when the run was last known to be alive.
    pub fn heartbeat(&self) -> PathBuf {
        self.path.join("alive")
    }

    pub fn beat(&self) -> Result<()> {
        files::write_atomically(&self.heartbeat(), b"")
    }

    pub fn each_record(&self, mut take: impl FnMut(Record)) -> Result<()> {
        Follower::new(self.journal(), 0).read(|record, _| take(record))
    }

    pub fn state(&self) -> Result<State> {
        let mut state = State::default();
        self.each_record(|record| state.apply(&record))?;
        Ok(state)
    }
}
