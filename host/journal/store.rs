//! The folder in the git directory that holds a checkout's runs, out of reach of `git clean`.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::lines::Follower;
use crate::error::{Context, Result};
use crate::files;
use crate::git::Checkout;
use crate::record::{Event, Record, RunInfo, State};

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
    /// The store of the runs in place, or of those that were given the same branch as `git`.
    pub fn of(git: &Checkout) -> Self {
        Self { folder: git.state_folder() }
    }

    /// Oldest first. A run that died before its first record does not count.
    pub fn runs(&self) -> Vec<RunFolder> {
        let runs = self.numbers().into_iter().map(|number| self.run(number));
        runs.filter(|run| run.first_line().is_some()).collect()
    }

    fn numbers(&self) -> Vec<u32> {
        let entries = fs::read_dir(self.folder.join("runs")).into_iter().flatten().flatten();
        let mut numbers: Vec<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }

    pub fn newest_run(&self) -> Option<RunFolder> {
        self.runs().pop()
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
    /// No other run of the checkout has its number.
    pub fn new_run(&self, git: &Checkout) -> Result<RunFolder> {
        let stores: Vec<Self> = git.with_each_given_branch().iter().map(Self::of).collect();
        let path = stores[0].folder.join("numbering");
        let numbering = fs::File::create(&path).and_then(|file| file.lock().map(|()| file));
        let _numbering = numbering.context(|| format!("cannot lock {}", path.display()))?;
        let others = stores.iter().filter(|store| store.folder != self.folder);
        let taken = others.flat_map(Self::numbers);

        let runs = self.runs();
        for old in runs.iter().rev().skip(RUNS_WITH_LOGS - 1) {
            [old.turns(), old.activity()].iter().try_for_each(|path| files::remove(path))?;
        }
        let last = taken.chain(runs.iter().map(|run| run.number)).max();
        let run = self.run(last.unwrap_or(0) + 1);
        files::remove(&run.path)?;
        files::create_private_folder(&run.path)?;
        Ok(run)
    }

    /// A folder for a run that is not listed, such as the planner's. Its logs last until the next.
    pub fn new_side_run(&self) -> Result<RunFolder> {
        let run = self.side_run();
        files::remove(&run.path)?;
        files::create_private_folder(&run.path)?;
        Ok(run)
    }

    pub fn side_run(&self) -> RunFolder {
        RunFolder::temporary(&self.folder.join("side-run"))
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

    /// For a `--worktree` run: the checkout's managed files, when their edits were last taken in.
    pub fn users_copies(&self) -> PathBuf {
        self.path.join("seen")
    }

    /// The managed files as they were when ralph died in a turn.
    pub fn crash_copies(&self) -> PathBuf {
        self.path.join("remains")
    }

    /// The user's files that were in the way, and that no ref could keep.
    pub fn displaced(&self) -> PathBuf {
        self.path.join("displaced")
    }

    /// Its time is when the run was last known to be alive.
    pub fn heartbeat(&self) -> PathBuf {
        self.path.join("alive")
    }

    pub fn write_heartbeat(&self) -> Result<()> {
        files::write_atomically(&self.heartbeat(), b"")
    }

    fn first_line(&self) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        BufReader::new(fs::File::open(self.journal()).ok()?).read_until(b'\n', &mut line).ok()?;
        line.ends_with(b"\n").then_some(line)
    }

    /// How the run began, without reading its whole journal.
    pub fn first_info(&self) -> Option<RunInfo> {
        match serde_json::from_slice::<Record>(&self.first_line()?).ok()?.event {
            Event::RunStarted(info) => Some(*info),
            _ => None,
        }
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
