//! The SDK and the contract, as a crate that stands alone.
//!
//! `cargo package` leaves out a folder that has a `Cargo.toml`, but it follows links. So the SDK is
//! reached through the links in the `sdk` folder beside this file, and has only one copy.

use toml_edit::{DocumentMut, value};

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
