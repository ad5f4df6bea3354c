//! The user of an installation: their flags, and their answers where there is a terminal.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, Result};
use crate::plugin::install::{Step, User};
use crate::plugin::{Listed, Permission};
use crate::text::one_line;
use crate::ui::say;

#[derive(Default, clap::Args)]
pub struct Consent {
    /// Accept a shared library. It runs at once, unsandboxed, with all your rights
    #[arg(long)]
    pub native: bool,
    /// Let it take the place of the built-in plugin of the same name
    #[arg(long)]
    pub replace: bool,
    /// Accept an update, or an upgrade that asks for more than the version before it
    #[arg(long, short)]
    pub yes: bool,
}

impl User for Consent {
    fn allows_native(&self) -> bool {
        self.native
    }

    fn wait<T>(&self, doing: &str, work: impl FnOnce() -> T) -> T {
        if !std::io::stderr().is_terminal() {
            say::note(doing);
            return work();
        }
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
        let spinner = ProgressBar::new_spinner().with_message(one_line(doing, 200));
        spinner.set_style(style.expect("the template is valid"));
        spinner.enable_steady_tick(Duration::from_millis(100));
        let result = work();
        spinner.finish_and_clear();
        result
    }

    fn consent(&self, plugin: &Listed, step: Step) -> Result<()> {
        let (given, flag, what, permissions) = match step {
            Step::ReplaceBuiltIn => {
                let what = "would replace the built-in plugin of that name".to_owned();
                (self.replace, "--replace", what, plugin.permissions())
            }
            Step::Update { source } => {
                let what =
                    format!("is a new build from {source}, with the sha256 {}", plugin.sha256);
                (self.yes, "--yes", what, plugin.permissions())
            }
            Step::AllowMore { before, more } => {
                (self.yes, "--yes", format!("asks for more than {before} did"), more)
            }
        };
        if given {
            return Ok(());
        }
        let name = &plugin.manifest.name;
        let version = &plugin.manifest.version;
        let mut message = format!("plugin `{name}` {version} {what}. {}", it_may(&permissions));
        if say::interactive() {
            say::note(&message);
            if cliclack::confirm("Install it?").initial_value(false).interact().unwrap_or(false) {
                return Ok(());
            }
            message = format!("plugin `{name}` was not approved");
        }
        Err(Error::new(message).hint(format!("nothing was installed: to agree, pass {flag}")))
    }
}

pub fn it_may(permissions: &[Permission]) -> String {
    permissions
        .iter()
        .fold("It may:".into(), |text, permission| format!("{text}\n  - {permission}"))
}
