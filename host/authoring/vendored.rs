//! The SDK and the contract, as a crate that stands alone.
//!
//! `cargo package` leaves out a folder that has a `Cargo.toml`, but it follows links. So the SDK is
//! reached through the links in the `sdk` folder beside this file, and has only one copy.

use toml_edit::{DocumentMut, value};

use crate::error::{Error, Result};
use crate::plugin::contract::VERSION;
use crate::text::one_line;

const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk_sources.rs"));
const CONTRACTS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/contracts.rs"));

/// The oldest Rust that builds the SDK.
pub const RUST_VERSION: &str = env!("CARGO_PKG_RUST_VERSION");

/// Each file's path in the crate, and its text.
pub fn files() -> Vec<(String, String)> {
    let mut files = vec![("Cargo.toml".to_owned(), manifest())];
    for (folder, texts) in [("src", SOURCES), ("wit", CONTRACTS)] {
        files.extend(texts.iter().map(|&(path, text)| (format!("{folder}/{path}"), text.into())));
    }
    files
}

/// The text of one release of the contract, such as `1.0`.
pub fn contract(version: &str) -> Result<&'static str> {
    let newest = format!("{}.{}", VERSION.major, VERSION.minor);
    let version_of =
        |path: &'static str| path.split_once('/').map_or(&*newest, |(folder, _)| folder);
    let found = CONTRACTS.iter().find(|(path, _)| version_of(path) == version);
    found.map(|&(_, text)| text).ok_or_else(|| {
        let known: Vec<&str> = CONTRACTS.iter().map(|(path, _)| version_of(path)).collect();
        Error::new(format!("this ralph has no contract `{}`", one_line(version, 40)))
            .hint(format!("set `contract` to {}, or upgrade ralph", known.join(" or ")))
    })
}

/// The SDK's manifest, with values in place of what it inherits from ralph's workspace.
fn manifest() -> String {
    let mut manifest: DocumentMut =
        include_str!("sdk/manifest.toml").parse().expect("cargo has read this manifest");
    manifest.remove("lints");
    for (key, text) in [
        ("version", env!("CARGO_PKG_VERSION")),
        ("edition", "2024"),
        ("rust-version", RUST_VERSION),
        ("license", env!("CARGO_PKG_LICENSE")),
    ] {
        manifest["package"][key] = value(text);
    }
    manifest.to_string()
}
