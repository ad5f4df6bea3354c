//! Everything that a person or a script sees. Every view of a run reads the journal's events.

mod advice;
pub mod ask;
mod chatter;
mod evidence;
mod feed;
mod jobs;
mod line;
mod live;
mod narrator;
mod pulse;
pub mod replay;
pub mod report;
pub mod say;
pub mod status;
mod summary;
pub mod watch;
mod wording;

pub use self::advice::Advice;
pub use self::evidence::grounds_of;
pub use live::Live;
pub use wording::{item_name, recovery};

pub fn print_summary(ending: &crate::record::RunEnding) {
    live::print(&summary::summary(ending));
}
