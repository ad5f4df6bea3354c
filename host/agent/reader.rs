//! The way of an agent's output: masked, logged, split into lines, parsed and passed on.

use std::path::Path;

use super::lines::Lines;
use super::logs::Log;
use super::relay::{Relay, Tally};
use super::secrets::{Masker, Secrets};
use crate::error::{Error, Result};
use crate::plugin::Parser;
use crate::plugin::contract::{Channel, Conclusion, Event, Exit};
use crate::process::{Flow, Source};

pub struct Reader<'a> {
    stdout: Stream<'a>,
    stderr: Stream<'a>,
    parsing: Parsing<'a>,
    /// The first failure to write a log.
    trouble: Option<Error>,
}

struct Stream<'a> {
    channel: Channel,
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
        secrets: &'a Secrets,
        logs: Option<&Path>,
        on_event: &'a mut dyn FnMut(Event),
    ) -> Result<Self> {
        let stream = |channel, name| {
            let log = logs.map(|folder| Log::create(folder, name)).transpose()?;
            Result::<_>::Ok(Stream {
                channel,
                masker: Masker::new(secrets),
                log,
                lines: Lines::default(),
            })
        };
        Ok(Self {
            stdout: stream(Channel::Stdout, "stdout.log")?,
            stderr: stream(Channel::Stderr, "stderr.log")?,
            parsing: Parsing { parser, relay: Relay::new(secrets, on_event), has_faulted: false },
            trouble: None,
        })
    }

    pub fn read(&mut self, source: Source, bytes: &[u8]) -> Flow {
        let stream = match source {
            Source::Stdout => &mut self.stdout,
            Source::Stderr => &mut self.stderr,
        };
        // Before the adapter sees it, since a secret that it has cut short cannot be recognised.
        let masked = stream.masker.push(bytes);
        if let Err(error) = stream.take(&masked, &mut self.parsing) {
            self.trouble.get_or_insert(error);
        }
        if self.trouble.is_some() || self.parsing.has_faulted {
            Flow::Abandon
        } else if self.parsing.relay.tally.has_ended {
            Flow::Finished
        } else {
            Flow::Continue
        }
    }

    /// The outer error is the host's own trouble, and the inner one the adapter's fault.
    pub fn finish(self, exit: &Exit) -> Result<(Result<Conclusion>, Tally)> {
        let Self { stdout, stderr, mut parsing, trouble } = self;
        let closed = [stdout, stderr].map(|stream| stream.close(&mut parsing));
        let Parsing { mut parser, mut relay, .. } = parsing;
        let mut conclusion = parser.finish(exit);
        if let Ok(conclusion) = &mut conclusion {
            relay.pass(std::mem::take(&mut conclusion.events));
        }
        relay.pass(notices(&mut parser));
        let tally = relay.close();
        match trouble.or(closed.into_iter().find_map(Result::err)) {
            Some(trouble) => Err(trouble),
            None => Ok((conclusion, tally)),
        }
    }
}

impl Stream<'_> {
    fn take(&mut self, masked: &[u8], parsing: &mut Parsing) -> Result<()> {
        let logged = self.log.as_mut().map_or(Ok(()), |log| log.push(masked));
        self.lines.push(masked, &mut |lines| parsing.feed(self.channel, lines));
        logged
    }

    fn close(mut self, parsing: &mut Parsing) -> Result<()> {
        let rest = self.masker.flush();
        let logged = self.take(&rest, parsing);
        self.lines.close(&mut |lines| parsing.feed(self.channel, lines));
        logged.and(self.log.map_or(Ok(()), Log::close))
    }
}

impl Parsing<'_> {
    fn feed(&mut self, channel: Channel, lines: &[&str]) {
        // The parser gives its fault again when it is asked to finish.
        let events = self.parser.feed(channel, lines).inspect_err(|_| self.has_faulted = true);
        self.relay.pass(events.into_iter().flatten().chain(notices(&mut self.parser)));
    }
}

fn notices(parser: &mut Parser) -> impl Iterator<Item = Event> {
    parser.take_log().into_iter().map(|(_, message)| Event::Notice(message))
}
