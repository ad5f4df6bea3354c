//! Frames over a pair of streams. Both sides use it, and neither ever waits for a peer that is gone.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::protocol::Frame;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::paths::Bytes;
use crate::record::span;
use crate::text::one_line;

const HEARTBEAT: Duration = Duration::from_millis(500);
/// How often a waiting thread looks at the peer's health and at its own cancel token.
pub const POLL: Duration = Duration::from_millis(50);
const MAX_LINE_BYTES: u64 = 256 << 20;
const MAX_QUEUED_LINES: usize = 64;

pub fn closed() -> Error {
    Error::new("the connection was closed").with_kind(ErrorKind::Closed)
}

/// Whether the peer can still be counted on.
#[derive(Clone)]
pub struct Health(Arc<Mutex<Signs>>);

struct Signs {
    heard: Instant,
    timeout: Duration,
    fault: Option<Error>,
}

impl Health {
    /// The first cause stands.
    pub fn fail(&self, cause: Error) {
        self.signs().fault.get_or_insert(cause);
    }

    pub fn set_timeout(&self, timeout: Duration) {
        self.signs().timeout = timeout;
    }

    pub fn check(&self) -> Result<()> {
        let mut signs = self.signs();
        if signs.heard.elapsed() > signs.timeout {
            let cause = format!("nothing was heard for {}", span(signs.timeout.as_secs_f64()));
            signs.fault.get_or_insert(Error::new(cause));
        }
        signs.fault.clone().map_or(Ok(()), Err)
    }

    fn signs(&self) -> MutexGuard<'_, Signs> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The stream is closed once every clone is dropped.
#[derive(Clone)]
pub struct Outbox {
    lines: SyncSender<Vec<u8>>,
    pub health: Health,
}

pub struct Inbox {
    lines: Receiver<Vec<u8>>,
    pack: Option<NamedTempFile>,
    pub health: Health,
}

/// The peer counts as gone when not a byte has come from it for `timeout`.
pub fn open(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    timeout: Duration,
) -> (Inbox, Outbox) {
    let signs = Signs { heard: Instant::now(), timeout, fault: None };
    let health = Health(Arc::new(Mutex::new(signs)));
    let (to_inbox, incoming) = mpsc::sync_channel(MAX_QUEUED_LINES);
    let (outgoing, from_outbox) = mpsc::sync_channel(MAX_QUEUED_LINES);
    let listener = Listener { input, health: health.clone() };
    thread::spawn(move || listener.read_lines(&to_inbox));
    thread::spawn(move || write_lines(output, &from_outbox));
    let inbox = Inbox { lines: incoming, pack: None, health: health.clone() };
    (inbox, Outbox { lines: outgoing, health })
}

/// Counts every byte as a sign of life, since one line may take long on a slow link.
struct Listener<R> {
    input: R,
    health: Health,
}

impl<R: Read> Read for Listener<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|_| self.health.signs().heard = Instant::now())
    }
}

impl<R: Read> Listener<R> {
    fn read_lines(self, lines: &SyncSender<Vec<u8>>) {
        let health = self.health.clone();
        let mut reader = BufReader::new(self);
        health.fail(loop {
            let mut line = Vec::new();
            match (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                Ok(0) | Err(_) => break closed(),
                Ok(length) if length as u64 == MAX_LINE_BYTES => {
                    break Error::new(format!("a line of over {} MiB came", MAX_LINE_BYTES >> 20));
                }
                Ok(_) if !line.ends_with(b"\n") => {
                    let message = format!("{} in mid-message", closed());
                    break Error::new(message).with_kind(ErrorKind::CutShort);
                }
                Ok(_) if line.trim_ascii().is_empty() => {}
                Ok(_) if lines.send(line).is_err() => return,
                Ok(_) => {}
            }
        });
    }
}

fn write_lines(mut output: impl Write, lines: &Receiver<Vec<u8>>) -> io::Result<()> {
    loop {
        let mut line = match lines.recv_timeout(HEARTBEAT) {
            Ok(line) => line,
            Err(RecvTimeoutError::Timeout) => Vec::new(),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        line.push(b'\n');
        output.write_all(&line)?;
        output.flush()?;
    }
}

impl Outbox {
    pub fn send(&self, message: &impl Serialize) -> Result<()> {
        self.send_frame(&Frame::Message(message))
    }

    pub fn send_pack(&self, part: &[u8]) -> Result<()> {
        self.send_frame(&Frame::<()>::Pack(Bytes(part.to_vec())))
    }

    fn send_frame(&self, frame: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(frame).context(|| "cannot write a message")?;
        loop {
            self.health.check()?;
            match self.lines.try_send(line) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Full(unsent)) => line = unsent,
                Err(TrySendError::Disconnected(_)) => return Err(closed()),
            }
            thread::sleep(POLL / 10);
        }
    }
}

impl Inbox {
    /// `None` if none has come for a moment. What the peer said before it went is still delivered.
    pub fn line(&self) -> Result<Option<Vec<u8>>> {
        match self.lines.recv_timeout(POLL) {
            Ok(line) => Ok(Some(line)),
            Err(_) => self.health.check().map(|()| None),
        }
    }

    /// `None` if there is no message yet. A pack that comes first is kept in `folder`.
    pub fn receive<T: DeserializeOwned>(&mut self, folder: &Path) -> Result<Option<T>> {
        let Some(line) = self.line()? else { return Ok(None) };
        match parse(&line)? {
            Frame::Message(message) => Ok(Some(message)),
            Frame::Pack(part) => {
                let unwritable = || format!("cannot write to {}", folder.display());
                let pack = match &mut self.pack {
                    Some(pack) => pack,
                    None => self.pack.insert(NamedTempFile::new_in(folder).context(unwritable)?),
                };
                pack.write_all(&part.0).context(unwritable).map(|()| None)
            }
        }
    }

    /// The pack that came before the last message.
    pub fn take_pack(&mut self) -> Option<NamedTempFile> {
        self.pack.take()
    }
}

pub fn parse<T: DeserializeOwned>(line: &[u8]) -> Result<Frame<T>> {
    serde_json::from_slice(line).map_err(|error| {
        let start = String::from_utf8_lossy(&line[..line.len().min(400)]);
        let why = one_line(&error.to_string(), 120);
        Error::new(format!("a line is no message of ralph's ({why}): {}", one_line(&start, 80)))
    })
}
