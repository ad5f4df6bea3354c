//! Runs a plan's turns and checks in other processes, usually on other machines.
//!
//! The coordinator is the ralph that the user started. A worker is `ralph worker`: the executors of
//! `attempt`, with stdin and stdout in place of their channels. Each request is whole in itself, so
//! any worker can take it, and a lost worker takes nothing with it but the request that it had.
//!
//! ```text
//! dispatcher - job - pool - connection = channel = serve - executors
//! ```

mod channel;
mod connection;
mod job;
mod kubernetes;
mod objects;
mod pool;
mod protocol;
mod serve;
mod start;

pub use self::connection::probe;
pub use self::job::run_jobs;
pub use self::serve::serve;
pub use self::start::ensure_code_can_travel;

#[cfg(test)]
mod tests;
