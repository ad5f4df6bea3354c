//! What every adapter should do.

use super::turn::{Turn, exit, request};
use super::{Check, Checked, Remark, Subject, expect, require};
use crate::plugin::contract::{Access, Command, ExitStatus, Outcome, Request, Session};
use crate::plugin::log::Log;

pub const CHECKS: &[Check] = &[
    ("hands the prompt to a command that it declared", passes_prompt),
    ("keeps a 300 KB prompt off the command line", passes_long_prompt),
    ("passes on the model", passes_model),
    ("passes on the user's arguments", passes_arguments),
    ("resumes the session that it is given", resumes),
    ("asks for read-only access when told to", restricts),
    ("reads any lines, however they are grouped", reads_anything),
    ("does not call a crashed or timed-out turn finished", notices_crashes),
];

const PROMPT: &str = "- Fix \"it\": don't run `this` or $(that).\n日本語 \\ %s\n";
/// Linux's limit on one argument or variable.
const LONGEST_ARGUMENT: usize = 128 * 1024;

impl Subject<'_> {
    fn request(&self) -> Request {
        request(PROMPT, &self.settings)
    }

    /// The inner error is the adapter's own refusal.
    fn try_command(&self, request: &Request) -> Result<Result<Command, String>, Remark> {
        let built = self.plugin.instance(Log::default())?.build_command(request)?;
        if let Ok(command) = &built {
            self.plugin.permit(command, &self.settings)?;
        }
        Ok(built)
    }

    fn command(&self, request: &Request) -> Result<Command, Remark> {
        self.try_command(request)?.map_err(|why| self.refused(&why))
    }

    /// What an adapter sends in a dialogue depends on its agent's answers, which are unknown here.
    fn unless_sent_later(&self, checked: Checked) -> Checked {
        if checked.is_err() && self.plugin.has("dialogue") {
            let why = "it may send this in its dialogue: check that with a recording";
            return Err(Remark::Skipped(why.into()));
        }
        checked
    }

    /// A choice of the user's may be refused, but should not be dropped in silence.
    fn passes_or_refuses(&self, request: &Request, choice: &str, warning: &str) -> Checked {
        self.command(&self.request())?;
        let arrives =
            self.try_command(request)?.ok().is_none_or(|command| carries(&command, choice));
        self.unless_sent_later(expect(arrives, warning))
    }
}

fn arguments_and_variables(command: &Command) -> impl Iterator<Item = &String> {
    command.args.iter().chain(command.env.iter().filter_map(|(_, value)| value.as_ref()))
}

/// Whether `text` is anywhere that the agent can see, as it is or within a JSON string.
fn carries(command: &Command, text: &str) -> bool {
    let quoted = serde_json::Value::from(text).to_string();
    let files = command.files.iter().map(|file| &file.contents);
    let mut parts = arguments_and_variables(command).chain(&command.stdin).chain(files);
    parts.any(|part| part.contains(text) || part.contains(&quoted[1..quoted.len() - 1]))
}

fn command_with_prompt(subject: &Subject, prompt: &str) -> Result<Command, Remark> {
    let request = request(prompt, &subject.settings);
    let command = subject.command(&request)?;
    let arrives = carries(&command, prompt.trim()) || carries(&command, &request.prompt_file);
    subject.unless_sent_later(require(
        arrives,
        "the command holds neither the whole prompt nor the path of its file",
    ))?;
    Ok(command)
}

fn passes_prompt(subject: &Subject) -> Checked {
    command_with_prompt(subject, PROMPT).map(drop)
}

fn passes_long_prompt(subject: &Subject) -> Checked {
    let command = command_with_prompt(subject, &PROMPT.repeat(300_000 / PROMPT.len()))?;
    require(
        arguments_and_variables(&command).all(|word| word.len() < LONGEST_ARGUMENT),
        "the system refuses an argument so long: use standard input or the prompt's file",
    )
}

fn passes_model(subject: &Subject) -> Checked {
    let model = "maker/model-7";
    let request = Request { model: Some(model.into()), ..subject.request() };
    subject.passes_or_refuses(&request, model, "`model` is neither used nor refused")
}

fn passes_arguments(subject: &Subject) -> Checked {
    let argument = "--from-the-user";
    let request = Request { args: vec![argument.into()], ..subject.request() };
    subject.passes_or_refuses(&request, argument, "`args` are neither used nor refused")
}

fn resumes(subject: &Subject) -> Checked {
    subject.needs("resume")?;
    let id = "0b5c7f1e-3d2a-4c69-8e47-91a6d0f2b834";
    let resume = Some(Session { id: id.into(), memo: None });
    let command = subject.command(&Request { resume, ..subject.request() })?;
    subject.unless_sent_later(require(
        carries(&command, id),
        "the command does not hold the session's id",
    ))
}

fn restricts(subject: &Subject) -> Checked {
    subject.needs("read-only")?;
    let read_only = subject.command(&Request { access: Access::ReadOnly, ..subject.request() })?;
    let differs = read_only != subject.command(&subject.request())?;
    subject.unless_sent_later(require(differs, "the command is that for full access"))
}

fn reads_anything(subject: &Subject) -> Checked {
    let json =
        r#"null 7 "text" [] {} {"type":null} {"type":"never-seen","message":[1]} {"type": 1e999"#;
    let text = ["", " ", "plain words", "\u{1b}[31m\0\r\u{fffd}\u{feff}", "Error: ", "{{{"];
    let long = ["[".repeat(100_000), "語".repeat(100_000)];
    let lines = json.split(' ').chain(text).chain(long.iter().map(String::as_str));
    let output = lines.collect::<Vec<_>>().join("\n");
    for code in [0, 1] {
        let request = subject.request();
        let exit = exit(ExitStatus::Code(code));
        Turn { request, stdout: &output, stderr: &output, exit }.read(subject.plugin)?;
    }
    Ok(())
}

fn notices_crashes(subject: &Subject) -> Checked {
    for (status, ending) in [
        (ExitStatus::Code(1), "exit code 1"),
        (ExitStatus::Signal(9), "SIGKILL"),
        (ExitStatus::TimedOut, "a timeout"),
    ] {
        let conclusion = subject.plugin.parser(&subject.request())?.finish(&exit(status))?;
        let fault = format!("no output and {ending} gave `finished`");
        require(conclusion.outcome != Outcome::Finished, fault)?;
    }
    Ok(())
}
