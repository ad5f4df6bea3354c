//! The SDK and the contract, as a crate that stands alone.
//!
//! `cargo package` leaves out a folder that has a `Cargo.toml`, but it follows links. So the SDK is
//! reached through the links in the `sdk` folder beside this file, and has only one copy.

use toml_edit::{DocumentMut, value};

macro_rules! sources {
    ($($path:literal,)*) => { [$(($path, include_str!(concat!("sdk/", $path))),)*] };
}

const SOURCES: &[(&str, &str)] = &sources![
    "src/adapter.rs",
    "src/bindings.rs",
    "src/component.rs",
    "src/diff.rs",
    "src/lib.rs",
    "src/native.rs",
    "src/testing/declared.rs",
    "src/testing/host.rs",
    "src/testing/inputs.rs",
    "src/testing/mod.rs",
    "src/testing/turn.rs",
    "src/types.rs",
    "src/verifier.rs",
];

/// The oldest Rust that builds the SDK.
pub const RUST_VERSION: &str = env!("CARGO_PKG_RUST_VERSION");

/// Each file's path in the crate, and its text.
pub fn files() -> impl Iterator<Item = (&'static str, String)> {
    let contract = ("wit/plugin.wit", include_str!("../../wit/plugin.wit"));
    let verbatim = SOURCES.iter().copied().chain([contract]);
    verbatim.map(|(path, text)| (path, text.to_owned())).chain([("Cargo.toml", manifest())])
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
