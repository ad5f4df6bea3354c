//! What a run records, and the state that follows from those records. No I/O.
//!
//! These types are a stored format, and what `--json` prints. A release may add an event, or a
//! field that has a default, and may change nothing else. A new case of any other enum here would
//! make an older ralph call the journal damaged.

mod event;
mod handover;
mod ids;
mod item;
mod measures;
mod run;
mod state;
mod turn;
mod verdict;

pub use self::event::*;
pub use self::handover::*;
pub use self::ids::{CommitId, Head, TreeId};
pub use self::item::*;
pub use self::measures::{span, word};
pub use self::run::*;
pub use self::state::{ItemState, PendingCommit, Phase, State};
pub use self::turn::*;
pub use self::verdict::*;
