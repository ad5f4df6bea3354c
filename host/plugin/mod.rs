//! Finds, loads and calls plugins. The only module that knows wasmtime and libloading.
//!
//! Whatever a plugin does, a call returns within its budget, and a fault is an error that names
//! the plugin. A built-in is loaded and called exactly as an installed component is.

mod budget;
mod catalog;
pub mod contract;
mod instance;
mod loaded;
mod log;
mod manifest;
mod services;
pub mod store;
mod wasm;

pub use catalog::{Pin, Plugins};
pub use contract::Kind;
pub use loaded::{Parser, Plugin};
pub use services::Services;

pub fn serve_if_helper() {}
