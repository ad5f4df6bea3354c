//! An agent's output is masked, logged, split into lines, parsed and passed on.

use std::path::Path;

use super::lines::Lines;
use super::logs::Log;
use super::relay::{Relay, Tally};
use crate::error::{Error, Result};
use crate::plugin::Parser;
use crate::plugin::contract::{Channel, Conclusion, Event, Exit};
use crate::process::{Flow, Peer, Source};
use crate::secrets::{Masker, Secrets};

pub struct Reader<'a> {
    stdout: Stream<'a>,
    stderr: Stream<'a>,
    followed: Option<Stream<'a>>,
    parsing: Parsing<'a>,
    /// The adapter answers its agent.
    is_dialogue: bool,
    /// The first failure to write a log.
    log_error: Option<Error>,
}

struct Stream<'a> {
    channel: Channel,
    /// Goes before each line, for a stream that has no channel of its own.
    label: Option<String>,
    masker: Masker<'a>,
    log: Option<Log>,
    lines: Lines,
}

struct Parsing<'a> {
    parser: Parser,
    relay: Relay<'a>,
    has_faulted: bool,
}

impl<'a> Reader<'a> {
    pub fn new(
        parser: Parser,
        is_dialogue: bool,
        secrets: &'a Secrets,
        logs: Option<&Path>,
        followed: Option<&str>,
        on_event: &'a mut dyn FnMut(Event),
    ) -> Result<Self> {
        let stream = |channel, name, label| {
            let log = logs.map(|folder| Log::create(folder, name)).transpose()?;
            Result::<_>::Ok(Stream {
                channel,
                label,
                masker: Masker::new(secrets),
                log,
                lines: Lines::default(),
            })
        };
        let mut stdout = stream(Channel::Stdout, "stdout.log", None)?;
        if is_dialogue {
            stdout.lines = Lines::for_dialogue();
        }
        Ok(Self {
            stdout,
            stderr: stream(Channel::Stderr, "stderr.log", None)?,
            followed: followed
                .map(|name| stream(Channel::Stderr, "followed.log", Some(format!("{name}: "))))
                .transpose()?,
            parsing: Parsing { parser, relay: Relay::new(secrets, on_event), has_faulted: false },
            is_dialogue,
            log_error: None,
        })
    }

    /// The outer error is the host's own trouble, and the inner one the adapter's fault.
    pub fn finish(self, exit: &Exit) -> Result<(Result<Conclusion>, Tally)> {
        let Self { stdout, stderr, followed, mut parsing, log_error, .. } = self;
        let streams = [stdout, stderr].into_iter().chain(followed);
        let closed = Vec::from_iter(streams.map(|stream| stream.close(&mut parsing)));
        let Parsing { mut parser, mut relay, .. } = parsing;
        let mut conclusion = parser.finish(exit);
        if let Ok(conclusion) = &mut conclusion {
            relay.pass(std::mem::take(&mut conclusion.events));
        }
        relay.pass(notices(&mut parser));
        let tally = relay.close();
        match log_error.or(closed.into_iter().find_map(Result::err)) {
            Some(error) => Err(error),
            None => Ok((conclusion, tally)),
        }
    }
}

impl Peer for Reader<'_> {
    fn read(&mut self, source: Source, bytes: &[u8]) -> Flow {
        let stream = match (source, &mut self.followed) {
            (Source::Stdout, _) => &mut self.stdout,
            (Source::Followed, Some(followed)) => followed,
            _ => &mut self.stderr,
        };
        // Before the adapter sees it, since a secret that it has cut short cannot be recognised.
        let masked = stream.masker.push(bytes);
        if let Err(error) = stream.take(&masked, &mut self.parsing) {
            self.log_error.get_or_insert(error);
        }
        if self.log_error.is_some() || self.parsing.has_faulted {
            Flow::Abandon
        } else if self.parsing.relay.tally.has_ended {
            Flow::Finished
        } else {
            Flow::Continue
        }
    }

    fn take_input(&mut self) -> Option<String> {
        let lines = self.parsing.parser.take_lines();
        let is_open = self.is_dialogue && !self.parsing.relay.tally.has_ended;
        // The adapter may have its last word along with the `ended` event.
        (is_open || !lines.is_empty()).then(|| lines.into_iter().map(|line| line + "\n").collect())
    }

    fn stop_request(&mut self) -> Option<String> {
        let line = self.parsing.parser.stop_line()?;
        (!self.parsing.relay.tally.has_ended).then(|| line + "\n")
    }
}

impl Stream<'_> {
    fn take(&mut self, masked: &[u8], parsing: &mut Parsing) -> Result<()> {
        let logged = self.log.as_mut().map_or(Ok(()), |log| log.push(masked));
        self.lines.push(masked, &mut |lines| parsing.feed(self.channel, &self.label, lines));
        logged
    }

    fn close(mut self, parsing: &mut Parsing) -> Result<()> {
        let rest = self.masker.flush();
        let logged = self.take(&rest, parsing);
        self.lines.close(&mut |lines| parsing.feed(self.channel, &self.label, lines));
        logged.and(self.log.map_or(Ok(()), Log::close))
    }
}

impl Parsing<'_> {
    fn feed(&mut self, channel: Channel, label: &Option<String>, lines: &[&str]) {
        if let Some(label) = label {
            let labelled = Vec::from_iter(lines.iter().map(|line| [label, *line].concat()));
            return self.feed(channel, &None, &Vec::from_iter(labelled.iter().map(String::as_str)));
        }
        // The parser gives its fault again when it is asked to finish.
        let events = self.parser.feed(channel, lines).inspect_err(|_| self.has_faulted = true);
        self.relay.pass(events.into_iter().flatten().chain(notices(&mut self.parser)));
    }
}

fn notices(parser: &mut Parser) -> impl Iterator<Item = Event> {
    parser.take_log().into_iter().map(|(_, message)| Event::Notice(message))
}
