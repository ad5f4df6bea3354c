//! Runs a build tool in front of the user.

use std::io::Write;

use crate::error::{Context, Error, ErrorKind, Result};
use crate::process::{self, CancelToken, Flow, Source, Spec};

/// Shows the tool's messages as they come.
pub fn run(name: &str, spec: &Spec) -> Result<()> {
    run_with_output(name, spec, show)
}

/// As `run`, but standard output goes to `take`.
pub fn run_with_output(name: &str, spec: &Spec, mut take: impl FnMut(&[u8])) -> Result<()> {
    let ending = process::stream(spec, &CancelToken::default(), &mut |source, bytes| {
        if matches!(source, Source::Stdout) {
            take(bytes)
        } else {
            show(bytes)
        }
        Flow::Continue
    });
    let ending = ending.context(|| format!("cannot start `{name}`"))?;
    if ending.success() {
        return Ok(());
    }
    Err(Error::new(format!("the plugin did not build: {name} {ending}"))
        .hint(format!("fix what {name} reports above, then build again"))
        .with_kind(ErrorKind::Failed))
}

/// ralph's own standard output is kept for the path of the built file.
fn show(bytes: &[u8]) {
    let _ = std::io::stderr().write_all(bytes);
}
