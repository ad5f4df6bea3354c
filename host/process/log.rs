//! The debug log's lines about processes.

use rustix::process::Pid;

use super::spec::{Ending, Spec};
use crate::secrets::Secrets;
use crate::text::{one_line, shell_word};

/// An argument may be a whole prompt.
const MAX_COLUMNS: usize = 500;

/// For a supervised command, `pid` is its supervisor's.
pub fn started(pid: Pid, spec: &Spec) {
    tracing::debug!(
        target: "ralph::process",
        "{pid} started in {}: {}",
        spec.directory.display(),
        command_line(spec)
    );
}

pub fn ended(pid: Pid, ending: Ending) {
    tracing::debug!(target: "ralph::process", "{pid} {ending}");
}

/// Masks first, since a secret that has been quoted or cut can no longer be found.
fn command_line(spec: &Spec) -> String {
    let variables = spec.env.iter().filter_map(|(name, value)| {
        Some((name.to_str()?.into(), value.as_ref()?.to_str()?.into()))
    });
    let secrets = Secrets::with(&variables.collect::<Vec<_>>());
    let words = spec.argv().map(|word| shell_word(&secrets.mask(&word.to_string_lossy())));
    one_line(&words.collect::<Vec<_>>().join(" "), MAX_COLUMNS)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn a_secret_that_only_the_command_is_given_is_masked() {
        let secret = "it's \"very\" secret";
        let spec = Spec::new("tool", Path::new("/")).args(["--key", secret]).env("A_KEY", secret);
        assert_eq!(command_line(&spec), "tool --key '[masked]'");
    }
}
