//! Tests a plugin with plain `cargo test`: no WASM target, no ralph and no agent.
//!
//! Give a verifier a [`FakeHost`] and a [`claim`]. Give an adapter a [`request`], then look at its
//! [`command`] and [`replay`] what the agent printed. Each of these holds the plugin to its
//! manifest, so a setting, a command or a variable that it forgot to declare fails the test.
//!
//! The inputs are plain records, so any field can be set with Rust's update syntax:
//!
//! ```
//! use ralph_plugin_sdk::adapter::{Access, Request};
//! use ralph_plugin_sdk::testing::request;
//!
//! let review = Request { access: Access::ReadOnly, ..request("Review this.") };
//! assert_eq!(review.prompt, "Review this.");
//! ```

mod declared;
mod host;
mod inputs;
#[cfg(feature = "contract-1.1")]
mod project;
#[cfg(feature = "contract-1.1")]
mod remote;
#[cfg(feature = "contract-1.1")]
mod trial;
mod turn;

pub use host::FakeHost;
pub use inputs::{claim, exit, output, request};
#[cfg(feature = "contract-1.1")]
pub use project::FakeProject;
#[cfg(feature = "contract-1.1")]
pub use remote::{FakeCommands, context, proposal};
#[cfg(feature = "contract-1.1")]
pub use trial::Trial;
pub use turn::{Replay, command, replay};
