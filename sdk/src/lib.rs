//! Write an agent adapter or a verifier for ralph.
//!
//! A plugin implements one trait, [`Adapter`] or [`Verifier`], and names its type in one macro,
//! [`export_adapter!`] or [`export_verifier!`]. Built for `wasm32-wasip2`, it is a component that
//! `ralph plugin add` installs.

#![warn(missing_docs)]

pub mod adapter;
#[doc(hidden)]
pub mod bindings;
#[doc(hidden)]
pub mod component;
mod types;
pub mod verifier;

pub use adapter::Adapter;
pub use types::{
    AgentInfo, Command, Error, ExitStatus, Extras, HostError, Level, Manifest, NoSettings, Result,
    ScratchFile, Setting, SettingKind, feature, log,
};
pub use verifier::Verifier;
