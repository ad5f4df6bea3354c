//! Starts and builds the folder of a plugin, in Rust, Python or JavaScript.

mod build;
mod rust;
mod scaffold;
mod script;
mod tool;
mod toolchain;
mod vendored;

pub use build::{Form, build, is_plugin_folder};
pub use rust::refresh_sdk;
pub use scaffold::{Language, scaffold};
