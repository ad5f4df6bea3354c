//! Reading what model providers report: errors, the end of a rate limit, and counts of tokens.
//!
//! The built-in adapters use nothing else for this.
//!
//! ```
//! use ralph_plugin_sdk::adapter::Outcome;
//! use ralph_plugin_sdk::provider::Failure;
//! use ralph_plugin_sdk::testing::exit;
//!
//! let exit = exit(1);
//! let limit = Failure::classify(Some(429), "Slow down. Try again in 2 minutes.");
//! assert_eq!(limit.conclude(&exit).outcome, Outcome::RateLimited(Some(exit.now + 120)));
//!
//! let empty = Failure::classify(Some(429), "insufficient_quota");
//! assert_eq!(empty.conclude(&exit).outcome, Outcome::Unauthorized);
//! ```

mod failure;
mod reset;
mod tokens;

pub use failure::Failure;
pub use tokens::{RunningTotals, Tokens};
