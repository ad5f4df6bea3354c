//! The only place that starts, watches and stops processes.
//!
//! Agents and checks run under a supervisor, a second copy of this program that owns their whole
//! tree of descendants and ends it even when ralph is killed. Trusted commands run directly.
//! Either way a child gets a session of its own, so it has no terminal to take or to wait for.

mod cancel;
mod detached;
mod direct;
mod excerpt;
mod follow;
mod launch;
mod log;
mod pipes;
mod protocol;
mod signals;
mod spec;
mod supervised;
mod supervisor;
mod table;
mod tree;

pub use cancel::CancelToken;
pub use detached::{Detached, report_begun, start_detached};
pub use direct::{Coprocess, Piped, output};
pub use excerpt::Excerpt;
pub use launch::{exec_ignoring_sigterm, run_attached};
pub use pipes::Source;
pub use signals::on_signal;
pub use spec::{Captured, Ending, Spec, find_program, own_executable};
pub use supervised::{Flow, Peer, capture, converse, share_with_supervisors, stream};
pub use supervisor::serve_if_helper;
pub use table::is_git_running_in;
pub use tree::is_ancestor;
