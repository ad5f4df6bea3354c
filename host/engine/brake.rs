//! Why a run ends before its work does, and the switch that ends it.

use std::sync::{Arc, Mutex};

use super::rules::Reached;
use crate::error::{Context, Error, Exit, Result};
use crate::journal::event::Outcome;
use crate::process::{self, Stop};

#[derive(Clone)]
pub struct Halt {
    pub outcome: Outcome,
    pub cause: Error,
}

impl Halt {
    pub fn new(outcome: Outcome, cause: Error) -> Self {
        let exit = match outcome {
            Outcome::Complete => Exit::Done,
            Outcome::Limit => Exit::Incomplete,
            Outcome::Blocked | Outcome::Stopped | Outcome::Error => Exit::NeedsPerson,
            Outcome::AgentUnusable => Exit::AgentUnusable,
            Outcome::Cancelled => Exit::Interrupted,
        };
        Self { outcome, cause: cause.exit(exit) }
    }

    pub fn limit(Reached { what, flag }: Reached) -> Self {
        let go_on = match flag {
            "--max-iterations" | "--max-time" => "`ralph resume` goes on for as long again".into(),
            _ => format!("to go on, give `ralph resume` a higher {flag}"),
        };
        Self::new(Outcome::Limit, Error::new(format!("{what} used, with work left")).hint(go_on))
    }
}

/// Clones are the same brake.
#[derive(Clone, Default)]
pub struct Brake {
    pub stop: Stop,
    halt: Arc<Mutex<Option<Halt>>>,
}

impl Brake {
    /// Lets the iterations under way finish, and starts no more.
    pub fn slow(&self, halt: Halt) {
        self.halt.lock().unwrap().get_or_insert(halt);
    }

    /// Ends what is running. The first reason stands: later ones are mostly its effects.
    pub fn abort(&self, halt: Halt) {
        let mut standing = self.halt.lock().unwrap();
        if !self.stop.is_requested() {
            *standing = Some(halt);
            self.stop.request();
        }
    }

    pub fn fail(&self, cause: Error) {
        self.abort(Halt::new(Outcome::Error, cause));
    }

    pub fn halt(&self) -> Option<Halt> {
        self.halt.lock().unwrap().clone()
    }

    /// The first signal aborts, and a second one kills.
    pub fn obey_signals(&self) -> Result<()> {
        let brake = self.clone();
        let obey = move |signal| {
            if brake.stop.is_requested() {
                return brake.stop.kill();
            }
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            let mut halt = Halt::new(Outcome::Cancelled, Error::new(format!("stopped by {name}")));
            if signal != libc::SIGINT {
                halt.cause.exit = Exit::Terminated;
            }
            brake.abort(halt);
        };
        process::on_signal(obey).context(|| "cannot listen for signals")
    }
}
