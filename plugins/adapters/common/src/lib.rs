//! What the built-in adapters share. It uses nothing but the SDK, as any other adapter would.

mod failure;
pub mod json;
mod reset;
pub mod text;
mod turn;
mod vendor;

pub use failure::Failure;
pub use turn::{Tokens, Turn, micros};
pub use vendor::{Settings, manifest};
