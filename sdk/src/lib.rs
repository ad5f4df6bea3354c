//! Write an agent adapter or a verifier for ralph.
//!
//! A plugin implements one trait, [`Adapter`] or [`Verifier`], and names its type in one macro,
//! [`export_adapter!`] or [`export_verifier!`]. Built for `wasm32-wasip2`, it is a component that
//! `ralph plugin add` installs. `ralph plugin new` starts a crate with all of that in place, and
//! [`testing`] tries it under plain `cargo test`.
//!
//! ```
//! use ralph_plugin_sdk::testing::{FakeHost, claim};
//! use ralph_plugin_sdk::verifier::{Claim, Host, Report, Verdict};
//! use ralph_plugin_sdk::{Manifest, NoSettings, Result, Verifier, export_verifier};
//!
//! struct Changelog;
//!
//! impl Verifier for Changelog {
//!     type Settings = NoSettings;
//!
//!     fn manifest() -> Manifest {
//!         Manifest::new("changelog", "1.0.0", "Wants every change in the changelog")
//!     }
//!
//!     fn check(host: &mut dyn Host, _: &Claim, _: NoSettings) -> Result<Report> {
//!         Ok(match host.added_lines("CHANGELOG.md")?.first() {
//!             Some(line) => Report::pass(format!("the changelog says: {}", line.text)),
//!             None => Report::fail("Describe the change in CHANGELOG.md."),
//!         })
//!     }
//! }
//!
//! export_verifier!(Changelog);
//!
//! # fn main() -> Result<()> {
//! let mut host = FakeHost::new().write("src/login.rs", "fn login() {}\n");
//! assert_eq!(host.check::<Changelog>(&claim("Add login"))?.verdict, Verdict::Fail);
//!
//! let mut host = host.write("CHANGELOG.md", "- Login\n");
//! assert_eq!(host.check::<Changelog>(&claim("Add login"))?.verdict, Verdict::Pass);
//! # Ok(())
//! # }
//! ```
//!
//! # Contract versions
//!
//! A plugin is built against contract 1.0, so that every release of ralph loads it. The Cargo
//! feature `contract-1.1` adds the modules `dialogue`, `plan_format` and `remote`,
//! `DetailedSetting`, and the `scratch_` and `trial_` methods of [`verifier::Host`].
//! The plugin then needs a ralph that has contract 1.1.
//!
//! # Settings
//!
//! Declare each key in the [`Manifest`], and receive them as any type that serde can read. ralph
//! refuses an unknown key, a missing one and a value of the wrong kind before it calls the plugin.
//!
//! ```
//! use ralph_plugin_sdk::testing::{FakeHost, claim};
//! use ralph_plugin_sdk::verifier::{Claim, Host, Report, Verdict};
//! use ralph_plugin_sdk::{Manifest, Result, Setting, SettingKind, Verifier};
//!
//! #[derive(serde::Deserialize)]
//! struct Settings {
//!     max_files: usize,
//! }
//!
//! struct SmallSteps;
//!
//! impl Verifier for SmallSteps {
//!     type Settings = Settings;
//!
//!     fn manifest() -> Manifest {
//!         Manifest::new("small-steps", "1.0.0", "Rejects a change that touches too many files")
//!             .setting(Setting::required("max_files", SettingKind::Integer, "How many may change"))
//!     }
//!
//!     fn check(host: &mut dyn Host, _: &Claim, settings: Settings) -> Result<Report> {
//!         let changed = host.changes()?.len();
//!         let verdict = if changed > settings.max_files { Verdict::Fail } else { Verdict::Pass };
//!         Ok(Report::new(verdict, format!("{changed} of {} files changed", settings.max_files)))
//!     }
//! }
//!
//! let mut host = FakeHost::new().write("a", "").write("b", "");
//! let report = host.check::<SmallSteps>(&claim("Tidy").with_settings(r#"{"max_files": 1}"#))?;
//! assert_eq!(report.verdict, Verdict::Fail);
//!
//! let typo = host.check::<SmallSteps>(&claim("Tidy").with_settings(r#"{"max_file": 1}"#));
//! assert_eq!(typo.unwrap_err().to_string(), "the manifest declares no setting `max_file`");
//! # Ok::<(), ralph_plugin_sdk::Error>(())
//! ```

#![warn(missing_docs)]

pub mod adapter;
#[doc(hidden)]
pub mod bindings;
#[doc(hidden)]
pub mod component;
#[cfg(feature = "contract-1.1")]
pub mod dialogue;
mod diff;
#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
pub mod native;
#[cfg(feature = "contract-1.1")]
pub mod plan_format;
pub mod provider;
#[cfg(feature = "contract-1.1")]
pub mod remote;
#[cfg(feature = "contract-1.1")]
mod settings;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
#[cfg(feature = "contract-1.1")]
mod trial;
mod types;
pub mod verifier;

pub use adapter::Adapter;
#[cfg(feature = "contract-1.1")]
pub use plan_format::PlanFormat;
#[cfg(feature = "contract-1.1")]
pub use remote::{Forge, Tracker};
#[cfg(feature = "contract-1.1")]
pub use settings::DetailedSetting;
pub use types::{
    AgentInfo, Command, Error, ExitStatus, Extras, HostError, Level, Manifest, NoSettings, Result,
    ScratchFile, Setting, SettingKind, feature, log,
};
pub use verifier::Verifier;
