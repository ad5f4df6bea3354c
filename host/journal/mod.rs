//! The append-only record of a run. Its state is a fold over that record.

pub mod event;
mod inbox;
mod lines;
mod lock;
mod measures;
mod recorder;
mod state;
mod store;

pub use inbox::Letter;
pub use lines::Follower;
pub use lock::refuse_worker;
pub use measures::{span, word};
pub use recorder::{Display, Recorder};
pub use state::{Commit, Phase, Progress, Started, State};
pub use store::{RunFolder, Store};

#[cfg(test)]
mod tests;
