//! What the built-in adapters share. It has no more access to ralph than any other adapter.

pub mod json;
#[cfg(any(test, feature = "properties"))]
pub mod properties;
pub mod sandbox;
pub mod text;
mod turn;
mod vendor;

pub use json::Json;
pub use serde_json::Value;
pub use turn::Turn;
pub use vendor::{Program, Settings, manifest, yielding_manifest};
