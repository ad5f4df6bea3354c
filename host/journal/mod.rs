//! The files in which a checkout's runs are stored: journals, the inbox and the lock.

mod find;
mod inbox;
mod lines;
mod lock;
mod store;
mod writer;

pub use find::{
    Found, Wanted, all_runs, find, newest_of_each, newest_on_own_branch, newest_state_of,
};
pub use inbox::InboxEntry;
pub use lines::Follower;
pub use lock::Lock;
pub use store::{RunFolder, Store};
pub use writer::Journal;

#[cfg(test)]
pub mod tests;
