//! From a turn to the process that runs it.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::scratch::Places;
use super::{Agent, Turn};
use crate::error::{self, Error, Result};
use crate::plugin::contract::{Access, Command, ExitStatus, Request};
use crate::process::{Ending, Spec};
use crate::secrets::Secrets;
use crate::text::shell_word;

/// What the adapter made of a turn.
pub struct Invocation {
    pub request: Request,
    pub command: Command,
    pub spec: Spec,
}

impl Agent {
    /// The command of a turn, as a line for a shell. Starts nothing.
    pub fn preview(&self, turn: &Turn) -> Result<String> {
        Ok(self.invocation(turn, &Places::example())?.shell_line(&Secrets::with(&self.env)))
    }

    /// Fails unless the adapter accepts the settings and the program exists. Starts nothing.
    pub fn ensure_usable(&self, directory: &Path, access: Access) -> Result<()> {
        let turn = Turn::new("Say hello.", directory, access);
        let Invocation { spec, .. } = self.invocation(&turn, &Places::example())?;
        spec.locate().map(drop).map_err(|error| self.unusable(&spec, &error))
    }

    pub(super) fn invocation(&self, turn: &Turn, places: &Places) -> Result<Invocation> {
        let request = Request {
            prompt: turn.prompt.into(),
            prompt_file: places.prompt_file.to_string_lossy().into(),
            workspace: turn.directory.to_string_lossy().into(),
            scratch: places.files.to_string_lossy().into(),
            model: self.model.clone(),
            resume: turn.resume.clone().filter(|_| self.plugin.has("resume")),
            access: if self.plugin.has("read-only") { turn.access } else { Access::Full },
            args: self.args.clone(),
            settings: serde_json::Value::from(self.settings.clone()).to_string(),
            extras: turn.sandbox.iter().map(|_| ("sandboxed".into(), String::new())).collect(),
        };
        let look_in_table = |error: Error| {
            if error.hints.is_empty() {
                error.hint(format!("its settings go under [agents.{}]", self.name))
            } else {
                error
            }
        };
        let command = self.plugin.build_command(&request).map_err(look_in_table)?;
        self.plugin.permit(&command, &self.settings)?;

        let mut spec = Spec {
            timeout: turn.timeout,
            idle_timeout: turn.idle_timeout,
            follow: command.followed().map(|name| places.files.join(name)),
            on_orphan: turn.on_orphan.clone(),
            scratch: Some(places.root.clone()),
            ..spec_for(&command, turn.directory)
        };
        if self.plugin.has("dialogue") {
            spec.stdin.get_or_insert_default();
        }
        // The user's variables win, except over those that may be what denies writes.
        let place = if request.access == Access::ReadOnly { 0 } else { spec.env.len() };
        let chosen = self.env.iter().map(|(name, value)| (name.into(), Some(value.into())));
        spec.env.splice(place..place, chosen);
        spec.env.extend(turn.env.iter().map(|(name, value)| (name.into(), value.clone())));
        Ok(Invocation { request, command, spec })
    }

    /// Why `spec` did not start, and how to fix that.
    pub(super) fn unusable(&self, spec: &Spec, cause: &io::Error) -> Error {
        let name = &self.name;
        let program = spec.program.display();
        let error = |why: String| {
            Error::new(format!("cannot start the agent `{name}`: {why}"))
                .with_kind(error::ErrorKind::AgentUnusable)
        };
        if let Err(missing) = spec.locate() {
            let known = self.plugin.manifest().agent.as_ref();
            let hint = match known.filter(|agent| spec.program == *agent.program) {
                Some(agent) => format!("to install it: {}", agent.install_hint),
                None => format!("install it, or correct [agents.{name}] in ralph.toml"),
            };
            return error(missing.to_string()).hint(hint);
        }
        let through_a_file = "its adapter must pass the prompt in a file or on standard input";
        if spec.args.iter().any(|arg| arg.as_encoded_bytes().contains(&0)) {
            return error("an argument holds a NUL character".into()).hint(through_a_file);
        }
        match cause.kind() {
            ErrorKind::ArgumentListTooLong => {
                let values = spec.env.iter().filter_map(|(_, value)| value.as_ref());
                let bytes: usize = spec.args.iter().chain(values).map(|word| word.len()).sum();
                error(format!("its command, of {bytes} bytes, is too long for the system")).hint(
                    format!("shorten the prompt or [agents.{name}], or else {through_a_file}"),
                )
            }
            ErrorKind::NotFound => error(format!("the interpreter of `{program}` is missing"))
                .hint("install the program that its first line names"),
            _ => error(format!("`{program}`: {cause}")).hint("check that it runs from a shell"),
        }
    }
}

impl Invocation {
    pub fn shell_line(&self, secrets: &Secrets) -> String {
        let word = |text: &OsStr| shell_word(&secrets.mask(&text.to_string_lossy()));
        let Spec { program, args, env, .. } = &self.spec;
        let is_overridden =
            |at: usize, name: &OsString| env[at + 1..].iter().any(|(later, _)| later == name);
        let mut removed = Vec::new();
        let mut set = Vec::new();
        for (at, (name, value)) in env.iter().enumerate() {
            match value {
                _ if is_overridden(at, name) => {}
                Some(value) => set.push(format!("{}={}", word(name), word(value))),
                None if std::env::var_os(name).is_some() => {
                    removed.push(format!("-u {}", word(name)))
                }
                None => {}
            }
        }
        let mut words = Vec::from_iter((!removed.is_empty()).then(|| "env".to_owned()));
        words.extend(removed.into_iter().chain(set));
        words.extend([program].into_iter().chain(args).map(|text| word(text)));
        let line = words.join(" ");
        match &self.command.stdin {
            None => line,
            Some(input) if *input == self.request.prompt => {
                format!("{line} < {}", word(self.request.prompt_file.as_ref()))
            }
            Some(input) => format!("printf %s {} | {line}", word(input.as_ref())),
        }
    }
}

/// The process that a plugin asked for, with no limits yet.
pub fn spec_for(command: &Command, directory: &Path) -> Spec {
    let env = command.env.iter().map(|(name, value)| (name.into(), value.as_ref().map(Into::into)));
    Spec {
        env: env.collect(),
        stdin: command.stdin.clone().map(String::into_bytes),
        ..Spec::new(&command.program, directory).args(&command.args)
    }
}

/// An ending as plugins know it.
pub fn exit_status(ending: Ending) -> ExitStatus {
    match ending {
        Ending::Exited(code) => ExitStatus::Code(code),
        Ending::Signalled(signal) => ExitStatus::Signal(signal),
        Ending::TimedOut
        | Ending::Idle
        | Ending::Lingered
        | Ending::Abandoned
        | Ending::Stopped => ExitStatus::TimedOut,
    }
}
