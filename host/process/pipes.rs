//! Feeding a child and reading it on one thread, so that neither side can block the other.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};

const READ_BYTES: usize = 64 << 10;
/// A child that lets this much input pile up has stopped reading.
const MAX_UNWRITTEN_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Stdout,
    Stderr,
    /// The file that a supervised command's `follow` names.
    Followed,
}

pub type Sink<'a> = dyn FnMut(Source, &[u8]) + 'a;

/// Held from making a child's descriptors until it has started. Only Linux can make a pipe that
/// is close-on-exec from its first instant; elsewhere another thread's child could inherit it.
pub fn exclude_other_launches() -> Option<MutexGuard<'static, ()>> {
    static LAUNCHING: Mutex<()> = Mutex::new(());
    let needed = cfg!(not(target_os = "linux"));
    needed.then(|| LAUNCHING.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Waits until a descriptor is ready, a signal comes or the deadline passes.
pub fn wait_for(descriptors: &mut [PollFd], deadline: Option<Instant>) -> io::Result<()> {
    // Some systems refuse a wait of more than a few weeks.
    const MAX_WAIT: Duration = Duration::from_secs(3600);
    let left = deadline.map(|at| at.saturating_duration_since(Instant::now()).min(MAX_WAIT));
    let left = left.and_then(|left| Timespec::try_from(left).ok());
    match poll(descriptors, left.as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The instant that comes `limit` after `start`. `None` if it is too far off to represent.
pub fn deadline(start: Instant, limit: Option<Duration>) -> Option<Instant> {
    start.checked_add(limit?)
}

/// Our ends of a child's three standard streams.
pub struct Pipes {
    input: Option<PipeWriter>,
    unwritten: VecDeque<u8>,
    /// More input may be queued, so the pipe stays open when all is written.
    pub expects_more_input: bool,
    outputs: Vec<(Source, PipeReader)>,
    buffer: Vec<u8>,
}

impl Pipes {
    /// Also returns the child's ends.
    pub fn open(input: Option<&[u8]>) -> io::Result<(Self, [OwnedFd; 3])> {
        let (stdin, writer) = match input {
            None => (std::fs::File::open("/dev/null")?.into(), None),
            Some(_) => {
                let (reader, writer) = io::pipe()?;
                ioctl_fionbio(&writer, true)?;
                (reader.into(), Some(writer))
            }
        };
        let (from_stdout, stdout) = io::pipe()?;
        let (from_stderr, stderr) = io::pipe()?;
        let pipes = Self {
            input: writer,
            unwritten: input.unwrap_or_default().to_vec().into(),
            expects_more_input: false,
            outputs: vec![(Source::Stdout, from_stdout), (Source::Stderr, from_stderr)],
            buffer: vec![0; READ_BYTES],
        };
        Ok((pipes, [stdin, stdout.into(), stderr.into()]))
    }

    /// Adds to the child's input. What it can no longer receive is dropped.
    pub fn queue(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() && self.unwritten.len() > MAX_UNWRITTEN_BYTES {
            self.close_input();
        }
        if self.input.is_some() {
            self.unwritten.extend(bytes);
        }
    }

    pub fn are_closed(&self) -> bool {
        self.outputs.is_empty() && self.input.is_none()
    }

    /// Waits for anything to happen and moves the bytes that can be moved. Says which of `others`
    /// can be read.
    pub fn pump<const N: usize>(
        &mut self,
        others: [BorrowedFd; N],
        deadline: Option<Instant>,
        sink: &mut Sink,
    ) -> io::Result<[bool; N]> {
        self.feed();
        let readers = others.into_iter().chain(self.outputs.iter().map(|(_, pipe)| pipe.as_fd()));
        let writer = self.input.as_ref().filter(|_| !self.unwritten.is_empty());
        let mut watched: Vec<_> = readers
            .map(|reader| PollFd::from_borrowed_fd(reader, PollFlags::IN))
            .chain(writer.map(|input| PollFd::new(input, PollFlags::OUT)))
            .collect();
        if !watched.is_empty() {
            wait_for(&mut watched, deadline)?;
        }
        let ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        for index in (0..self.outputs.len()).rev() {
            if ready[N + index] && self.read(index, sink)? == 0 {
                self.outputs.remove(index);
            }
        }
        Ok(std::array::from_fn(|index| ready[index]))
    }

    /// Delivers what the pipes hold now, without waiting for whoever may still have them open.
    pub fn drain(mut self, sink: &mut Sink) -> io::Result<()> {
        for index in 0..self.outputs.len() {
            let mut left = ioctl_fionread(&self.outputs[index].1)?;
            while left > 0 {
                left = left.saturating_sub(self.read(index, sink)?.max(1) as u64);
            }
        }
        Ok(())
    }

    fn feed(&mut self) {
        let Some(input) = &mut self.input else { return };
        match input.write(self.unwritten.as_slices().0) {
            Ok(written) => _ = self.unwritten.drain(..written),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            // The child need not read its input.
            Err(_) => self.close_input(),
        }
        if self.unwritten.is_empty() && !self.expects_more_input {
            self.close_input();
        }
    }

    fn close_input(&mut self) {
        self.input = None;
        self.unwritten = VecDeque::new();
    }

    /// Only for a pipe that is known to be ready. Zero means that it is closed.
    fn read(&mut self, index: usize, sink: &mut Sink) -> io::Result<usize> {
        let (source, pipe) = &mut self.outputs[index];
        let length = pipe.read(&mut self.buffer)?;
        if length > 0 {
            sink(*source, &self.buffer[..length]);
        }
        Ok(length)
    }
}
