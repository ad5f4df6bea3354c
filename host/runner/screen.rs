//! Shows a run and asks its questions on a thread of their own, so that a reader who stalls, or a
//! person who is away, holds up nothing else.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::config::Config;
use crate::process::CancelToken;
use crate::record::{Choice, Event, Record, State};

const TICK: Duration = Duration::from_millis(100);
/// With this much waiting to be shown, the agents' activity is left out. It is in the turns' logs.
const MAX_WAITING: usize = 1000;
/// How long a cancelled run waits for its output to be read.
const PATIENCE: Duration = Duration::from_secs(2);

/// The person's side of a run.
pub trait Frontend: Send {
    fn show(&mut self, record: &Record);

    /// Called several times a second, for clocks and countdowns.
    fn tick(&mut self, state: &State);

    /// For what happens before there is a journal.
    fn note(&mut self, text: &str);

    fn warn(&mut self, text: &str);

    fn can_ask(&self) -> bool;

    fn wants_to_resume(&mut self, unfinished: &State) -> bool;

    fn ask_when_stuck(
        &mut self,
        config: &Config,
        what: &str,
        reason: &str,
        cancel: &CancelToken,
    ) -> Choice;

    /// One answer for each question, if it got one.
    fn ask_questions(&mut self, questions: &[String], cancel: &CancelToken) -> Vec<Option<String>>;
}

type Call = Box<dyn FnOnce(&mut dyn Frontend, &mut State) + Send>;

pub struct Screen {
    calls: Option<Sender<Call>>,
    waiting: Arc<AtomicUsize>,
    closed: mpsc::Receiver<()>,
    pub can_ask: bool,
    /// Once this is requested, output that nobody reads is given up.
    pub give_up: CancelToken,
}

impl Screen {
    pub fn open(mut frontend: Box<dyn Frontend>) -> Self {
        let (calls, queue) = mpsc::channel::<Call>();
        let (is_open, closed) = mpsc::channel();
        let waiting = Arc::new(AtomicUsize::new(0));
        let screen = Self {
            calls: Some(calls),
            waiting: waiting.clone(),
            closed,
            can_ask: frontend.can_ask(),
            give_up: CancelToken::default(),
        };
        std::thread::spawn(move || {
            let mut state = State::default();
            let mut ticked = Instant::now();
            loop {
                match queue.recv_timeout(TICK) {
                    Ok(call) => {
                        call(&mut *frontend, &mut state);
                        waiting.fetch_sub(1, Ordering::Relaxed);
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                if ticked.elapsed() >= TICK {
                    frontend.tick(&state);
                    ticked = Instant::now();
                }
            }
            drop((frontend, is_open));
        });
        screen
    }

    /// The state that the records from now on add to.
    pub fn begin(&self, initial: State) {
        self.send(Box::new(move |_, state| *state = initial));
    }

    pub fn show(&self, record: Record) {
        let is_activity = matches!(record.event, Event::Activity { .. });
        if !is_activity || self.waiting.load(Ordering::Relaxed) < MAX_WAITING {
            self.send(Box::new(move |frontend, state| {
                state.apply(&record);
                frontend.show(&record);
            }));
        }
    }

    pub fn note(&self, text: String) {
        self.later(move |frontend| frontend.note(&text));
    }

    pub fn warn(&self, text: String) {
        self.later(move |frontend| frontend.warn(&text));
    }

    /// Calls the frontend once all that came before is shown.
    pub fn later(&self, call: impl FnOnce(&mut dyn Frontend) + Send + 'static) {
        self.send(Box::new(move |frontend, _| call(frontend)));
    }

    /// The same, and waits for the result.
    pub fn now<T: Default + Send + 'static>(
        &self,
        call: impl FnOnce(&mut dyn Frontend) -> T + Send + 'static,
    ) -> T {
        let (sender, result) = mpsc::channel();
        self.later(move |frontend| _ = sender.send(call(frontend)));
        result.recv().unwrap_or_default()
    }

    fn send(&self, call: Call) {
        self.waiting.fetch_add(1, Ordering::Relaxed);
        self.calls.iter().zip([call]).for_each(|(calls, call)| _ = calls.send(call));
    }
}

impl Drop for Screen {
    /// Waits until all is shown.
    fn drop(&mut self) {
        self.calls = None;
        while self.closed.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            if self.give_up.is_requested() {
                break;
            }
        }
    }
}
