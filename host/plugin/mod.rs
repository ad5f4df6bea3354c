//! Finds, loads and calls plugins. The only module that knows wasmtime and libloading.
//!
//! Whatever a plugin does, a call returns within its budget, and a fault is an error that names
//! the plugin. A built-in is loaded and called exactly as an installed component is.

mod budget;
mod catalog;
pub mod conformance;
pub mod contract;
mod dialogue;
pub mod install;
mod instance;
mod kind;
mod loaded;
mod log;
mod manifest;
mod native;
mod permission;
mod pin;
mod plan_format;
pub mod project;
mod remote;
mod services;
pub mod settings;
mod source;
mod store;
pub mod update;
mod wasm;

pub use catalog::{Listed, Origin, Plugins};
pub use contract::Kind;
pub use loaded::{Parser, Plugin};
pub use manifest::{NAME_RULE, is_name};
pub use native::serve_if_helper;
pub use permission::Permission;
pub use pin::Pin;
pub use plan_format::ReadPlan;
pub use remote::RemoteCalls;
pub use services::{Granted, Services};
pub use source::{Source, parse_sha256};
