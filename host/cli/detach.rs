//! `--detach`: a run that outlives the terminal.

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::config::project_root;
use crate::error::{Context, Exit, Result};
use crate::git::Checkout;
use crate::process::{self, Detached, Ending};
use crate::record::Event;
use crate::text::shown_path;
use crate::ui::say;
use crate::{files, input};

/// This process is the detached one, and the one that started it still waits.
static IS_AWAITED: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct DetachFlags {
    /// Go on in the background, whatever becomes of this terminal. Returns once the run has begun
    #[arg(long)]
    detach: bool,
    #[arg(long, hide = true)]
    detached: bool,
}

impl DetachFlags {
    /// With `--detach`, runs this same command in the background and returns how to exit. `task`
    /// is its standard input.
    pub fn hand_off(&self, task: &str, json: bool) -> Result<Option<Exit>> {
        IS_AWAITED.store(self.detached, Ordering::Relaxed);
        if !self.detach || self.detached {
            return Ok(None);
        }
        let git = Checkout::open(&project_root()?)?;
        crate::runner::refuse_worker(&git)?;
        let folder = git.state_folder();
        // A start that is refused must leave the log of a running loop alone.
        let new_log = || {
            files::create_private_folder(&folder)?;
            let log = tempfile::NamedTempFile::new_in(&folder);
            log.context(|| format!("cannot write in {}", folder.display()))
        };
        let log = new_log().map_err(|error| {
            error.hint("if this command runs in an agent's sandbox, run it outside")
        })?;
        let mut args: Vec<OsString> = std::env::args_os().skip(1).collect();
        args.insert(1, "--detached".into());
        let output = log.as_file().try_clone();
        let started =
            output.and_then(|output| process::start_detached(&args, task.as_bytes(), output));
        match started.context(|| "cannot start the run")? {
            Detached::Begun(pid) => {
                let path = folder.join("detached.log");
                log.persist(&path).context(|| format!("cannot write {}", path.display()))?;
                if json {
                    let (pid, log) = (pid.as_raw_pid(), path.to_string_lossy());
                    say::json(&serde_json::json!({"type": "detached", "pid": pid, "log": log}));
                    return Ok(Some(Exit::Done));
                }
                say::note(input::read_text(&path).unwrap_or_default().trim_end());
                say::note(&format!(
                    "The run has begun as process {}. Its output goes to {}",
                    pid.as_raw_pid(),
                    shown_path(&path)
                ));
                say::hint("`ralph status` or `ralph watch` follows it, and `ralph cancel` ends it");
                Ok(Some(Exit::Done))
            }
            Detached::Ended(ending) => {
                say::note(input::read_text(log.path())?.trim_end());
                Ok(Some(match ending {
                    Ending::Exited(code) => Exit::from_code(code as u8),
                    _ => Exit::Terminated,
                }))
            }
        }
    }
}

/// A run has begun once it is past all that can refuse it, and starts a check or an agent.
pub fn on_event(event: &Event) {
    let has_begun = matches!(event, Event::Verifying { .. } | Event::IterationStarted { .. });
    if has_begun && IS_AWAITED.swap(false, Ordering::Relaxed) {
        process::report_begun();
    }
}
