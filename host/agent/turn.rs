//! Running a turn, and saying how it ended.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::Mutex;
use std::time::Duration;

use super::command::{Invocation, exit_status};
use super::logs::Log;
use super::reader::Reader;
use super::relay::Tally;
use super::reset;
use super::scratch::Scratch;
use super::{Agent, Confinement, Ended, Turn};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::plugin::conformance::LoggedTurn;
use crate::plugin::contract::{Access, Conclusion, Event, Exit, Outcome};
use crate::process::{self, CancelToken, Ending, Spec};
use crate::sandbox::{Area, Guest, Needs, Ran};
use crate::secrets::Secrets;
use crate::text::without_middle;

/// How much is kept of an adapter's account of a failure.
const MAX_CAUSE_BYTES: usize = 4000;
/// An agent that updates itself is missing or broken for a moment. These are the waits for it.
const RESTART_DELAY_SECONDS: [u64; 4] = [2, 4, 8, 16];

/// The agents that have finished a turn since ralph started.
static HAVE_WORKED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

impl Agent {
    /// An adapter's refusal or fault, a denied command and a program that cannot start are all
    /// `Misconfigured`. An error is the host's own trouble, such as a full disk.
    pub fn run(
        &self,
        turn: &Turn,
        cancel: &CancelToken,
        on_event: &mut dyn FnMut(Event),
    ) -> Result<Ended> {
        let mut ended = self.run_once(turn, cancel, on_event)?;
        let has_worked = HAVE_WORKED.lock().unwrap().contains(&self.name);
        for seconds in RESTART_DELAY_SECONDS {
            if !has_worked || !failed_to_start(&ended) {
                break;
            }
            on_event(Event::Notice(format!("the agent did not start; trying again in {seconds}s")));
            cancel.sleep(Duration::from_secs(seconds));
            ended = self.run_once(turn, cancel, on_event)?;
        }
        if ended.outcome == Outcome::Finished {
            HAVE_WORKED.lock().unwrap().insert(self.name.clone());
        }
        Ok(ended)
    }

    fn run_once(
        &self,
        turn: &Turn,
        cancel: &CancelToken,
        on_event: &mut dyn FnMut(Event),
    ) -> Result<Ended> {
        let secrets = Secrets::with(&self.env);
        let (conclusion, ending, tally) = self.attempt(turn, cancel, &secrets, on_event)?;
        let (outcome, message, hints, memo) = match conclusion {
            Ok(conclusion) => {
                let (outcome, message) = judge(&conclusion, ending, turn);
                let message = secrets.mask(&message).into_owned();
                let is_cause = outcome != Outcome::Finished;
                let message =
                    if is_cause { without_middle(&message, MAX_CAUSE_BYTES) } else { message };
                (outcome, message, Vec::new(), conclusion.memo)
            }
            Err(Error { message, hints, .. }) => {
                let hints = hints.iter().map(|hint| secrets.mask(hint).into_owned()).collect();
                (Outcome::Misconfigured, secrets.mask(&message).into(), hints, None)
            }
        };
        let Tally { session, usage, output_bytes, .. } = tally;
        Ok(Ended { outcome, message, hints, ending, session, memo, usage, output_bytes })
    }

    fn attempt(
        &self,
        turn: &Turn,
        cancel: &CancelToken,
        secrets: &Secrets,
        on_event: &mut dyn FnMut(Event),
    ) -> Result<(Result<Conclusion>, Ending, Tally)> {
        let not_started = |why| Ok((Err(why), Ending::Abandoned, Tally::default()));
        let scratch = Scratch::new(turn.prompt)?;
        let logs = turn.logs.as_deref();
        if let Some(folder) = logs {
            files::create_private_folder(folder)?;
            Log::write_whole(folder, "prompt.md", &secrets.mask(turn.prompt))?;
        }
        let prepared = self.invocation(turn, &scratch.places).and_then(|invocation| {
            self.plugin.parser(&invocation.request).map(|parser| (invocation, parser))
        });
        let (invocation, parser) = match prepared {
            Ok(prepared) => prepared,
            Err(refusal) => return not_started(refusal),
        };
        if let Some(folder) = logs {
            Log::write_whole(folder, "command.txt", &(invocation.shell_line(secrets) + "\n"))?;
        }
        let Invocation { request, command, spec } = invocation;
        scratch.write(&command.files)?;

        let mut reader = Reader::new(
            parser,
            self.plugin.has("dialogue"),
            secrets,
            logs,
            command.followed(),
            on_event,
        )?;
        let start = |spec: &Spec| process::converse(spec, cancel, &mut reader);
        let Ran { value: ending, rejection } = match self.confine(turn, &scratch, &spec, start) {
            Err(cause) if is_fault_of_command(&cause) => {
                return not_started(self.unusable(&spec, &cause));
            }
            other => other.context(|| format!("cannot run the agent `{}`", self.name))?,
        };
        let now = jiff::ZonedDateTime::now();
        let exit = Exit {
            status: exit_status(ending),
            now: now.timestamp().as_second().unsigned_abs(),
            utc_offset_seconds: now.offset().seconds(),
            files: scratch.collect(&command.collect),
        };
        if let Some(folder) = logs {
            let adapter = &self.plugin.manifest().name;
            let json = LoggedTurn::to_json(adapter, &request, &exit, command.followed());
            Log::write_whole(folder, LoggedTurn::FILE_NAME, &secrets.mask(&json))?;
        }
        let (conclusion, tally) = reader.finish(&exit)?;
        let judged = |conclusion: Conclusion| match rejection {
            Some(message) if conclusion.outcome == Outcome::Finished => {
                Conclusion { outcome: Outcome::Failed, message, ..conclusion }
            }
            _ => conclusion,
        };
        Ok((conclusion.map(judged), ending, tally))
    }

    /// Calls `start` with `spec`, or with the command that runs it in the turn's sandbox.
    fn confine(
        &self,
        turn: &Turn,
        scratch: &Scratch,
        spec: &Spec,
        start: impl FnOnce(&Spec) -> io::Result<Ending>,
    ) -> io::Result<Ran<Ending>> {
        let Some(Confinement { sandbox, area, is_worker }) = &turn.sandbox else {
            return start(spec).map(|value| Ran { value, rejection: None });
        };
        let mut area = Area { is_read_only: turn.access == Access::ReadOnly, ..area.clone() };
        area.read_only.push(scratch.places.root.clone());
        area.writable.push(scratch.places.files.clone());
        let needs = Needs::from_extras(&self.plugin.manifest().extras);
        let guest = Guest { name: &self.name, needs, is_worker: *is_worker };
        sandbox.run(&area, Some(&guest), spec, start)
    }
}

fn failed_to_start(ended: &Ended) -> bool {
    let did_nothing = ended.session.is_none() && ended.output_bytes == 0;
    ended.outcome == Outcome::Misconfigured && did_nothing
}

/// As opposed to the machine, which may be out of memory, processes or descriptors.
fn is_fault_of_command(cause: &io::Error) -> bool {
    use ErrorKind::{ArgumentListTooLong, InvalidInput, NotFound, PermissionDenied};
    matches!(cause.kind(), NotFound | PermissionDenied | ArgumentListTooLong | InvalidInput)
        || cause.raw_os_error() == Some(libc::ENOEXEC)
}

/// An adapter is not told why the host ended its agent. A turn that was cut short has failed,
/// unless the adapter knows what it was waiting for.
fn judge(conclusion: &Conclusion, ending: Ending, turn: &Turn) -> (Outcome, String) {
    let shown = |limit: Option<_>| humantime::format_duration(limit.unwrap_or_default());
    let extra = |name: &str| conclusion.extras.iter().find(|(key, _)| key == name);
    let only_waited = conclusion.outcome == Outcome::Finished && extra("waiting").is_some();
    let cut_short = match ending {
        Ending::TimedOut | Ending::Idle if only_waited => None,
        Ending::TimedOut => Some(format!("timed out after {} (turn_timeout)", shown(turn.timeout))),
        Ending::Idle => {
            Some(format!("timed out after {} of silence (idle_timeout)", shown(turn.idle_timeout)))
        }
        Ending::Stopped => Some(ending.to_string()),
        _ => None,
    };
    let message = conclusion.message.clone();
    match (conclusion.outcome, cut_short) {
        (Outcome::Finished | Outcome::Failed, Some(how)) => {
            (Outcome::Failed, format!("the agent {how}"))
        }
        (Outcome::Transient, Some(how)) => (Outcome::Failed, format!("the agent {how}: {message}")),
        (Outcome::RateLimited(stated), _) => {
            let now = jiff::Timestamp::now();
            let looked_up = extra("reset").and_then(|(_, clock)| reset::look_up(clock, now));
            (Outcome::RateLimited(looked_up.or(stated)), message)
        }
        (outcome, _) => (outcome, message),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn said(outcome: Outcome) -> Conclusion {
        let message = "said".into();
        Conclusion { outcome, message, events: Vec::new(), memo: None, extras: Vec::new() }
    }

    #[test]
    fn a_time_limit_ends_the_wait_for_background_work_but_a_stop_still_fails_the_turn() {
        let turn = Turn::new("", Path::new("/"), Access::Full);
        let extras = vec![("waiting".into(), String::new())];
        let waiting = Conclusion { extras, ..said(Outcome::Finished) };
        assert_eq!(judge(&waiting, Ending::Idle, &turn), (Outcome::Finished, "said".into()));
        assert_eq!(judge(&waiting, Ending::Stopped, &turn).0, Outcome::Failed);
    }

    #[test]
    fn a_turn_that_was_cut_short_has_failed_unless_the_adapter_knows_why() {
        use Outcome::{Failed, Finished, RateLimited, Transient, Unauthorized};
        let turn = Turn {
            timeout: Some(Duration::from_secs(3600)),
            idle_timeout: Some(Duration::from_secs(90)),
            ..Turn::new("", Path::new("/"), Access::Full)
        };
        let silent = "the agent timed out after 1m 30s of silence (idle_timeout): said";
        for (given, ending, outcome, message) in [
            (Finished, Ending::TimedOut, Failed, "the agent timed out after 1h (turn_timeout)"),
            (Transient, Ending::Idle, Failed, silent),
            (Finished, Ending::Stopped, Failed, "the agent was stopped"),
            (Finished, Ending::Lingered, Finished, "said"),
            (RateLimited(Some(7)), Ending::Idle, RateLimited(Some(7)), "said"),
            (Unauthorized, Ending::TimedOut, Unauthorized, "said"),
        ] {
            assert_eq!(judge(&said(given), ending, &turn), (outcome, message.into()));
        }
    }
}
