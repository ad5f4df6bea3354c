//! Says what is missing from the Rust toolchain before cargo fails in its own words.

use std::path::Path;

use crate::error::{Context, Error, Result};
use crate::process::{self, Spec, find_program};

pub const COMPONENT_TARGET: &str = "wasm32-wasip2";

/// `folder` is the crate's, where rustup looks for an override. `oldest` is its `rust-version`.
pub fn require(folder: &Path, oldest: Option<&str>, target: Option<&str>) -> Result<()> {
    let compiler = std::env::var("RUSTC").unwrap_or_else(|_| "rustc".into());
    if let Some(tool) =
        ["cargo", &compiler].iter().find(|tool| find_program(tool, folder).is_none())
    {
        let error =
            Error::new(format!("building a plugin needs Rust, and `{tool}` is not on PATH"))
                .hint("install Rust from https://rustup.rs");
        return Err(target.into_iter().fold(error, |error, target| {
            error.hint(format!("then run `rustup target add {target}`"))
        }));
    }
    let ask = |arguments: &[&str]| {
        let ran = process::output(&Spec::new(&compiler, folder).args(arguments))
            .context(|| format!("cannot start `{compiler}`"))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if !ran.ending.success() {
            return Err(Error::new(format!("`{compiler}` {}: {}", ran.ending, text(&ran.stderr))));
        }
        Ok(text(&ran.stdout))
    };
    let fix = |with_rustup: String, without: String| match find_program("rustup", folder) {
        Some(_) => format!("run `rustup {with_rustup}`"),
        None => format!("install {without} from your system's packages, or use https://rustup.rs"),
    };

    let version = ask(&["--version"])?;
    let version = version.split_whitespace().nth(1).unwrap_or_default();
    if let Some(oldest) = oldest.filter(|oldest| is_older(version, oldest)) {
        return Err(Error::new(format!("this plugin needs Rust {oldest}, and yours is {version}"))
            .hint(fix("update".into(), "a newer Rust".into())));
    }
    if let Some(target) = target
        && !Path::new(&ask(&["--print", "target-libdir", "--target", target])?).is_dir()
    {
        return Err(Error::new(format!("your Rust lacks the target {target}"))
            .hint(fix(format!("target add {target}"), format!("Rust's library for {target}"))));
    }
    Ok(())
}

/// A version that cannot be read is left for cargo to judge.
fn is_older(version: &str, than: &str) -> bool {
    let numbers = |text: &str| -> Option<Vec<u32>> {
        text.split('-').next()?.split('.').map(|part| part.parse().ok()).collect()
    };
    numbers(version).zip(numbers(than)).is_some_and(|(version, than)| version < than)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        for older in ["1.94.1", "1.9.0", "1.94.0-nightly"] {
            assert!(is_older(older, "1.95"), "{older}");
        }
        for enough in ["1.95.0", "1.100.0", "1.95.0-beta.2", "2.0.0", "unknown", ""] {
            assert!(!is_older(enough, "1.95"), "{enough}");
        }
    }
}
