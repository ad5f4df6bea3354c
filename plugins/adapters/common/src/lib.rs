//! What the built-in adapters share. It uses nothing but the SDK, as any other adapter would.

mod failure;
mod json;
#[cfg(any(test, feature = "properties"))]
pub mod properties;
mod reset;
pub mod text;
mod tokens;
mod turn;
mod vendor;

pub use failure::Failure;
pub use json::Field;
pub use tokens::Tokens;
pub use turn::Turn;
pub use vendor::{Program, Settings, manifest};
