//! Starts and builds the crate of a plugin.

mod build;
mod scaffold;
mod toolchain;
mod vendored;

pub use build::{Form, build};
pub use scaffold::scaffold;
