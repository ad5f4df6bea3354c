//! Lines to and from the process that holds a library. Nothing here waits for longer than a tick.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;

use super::helper::ARGUMENT;
use crate::error::{Context, Result};
use crate::plugin::budget::{Budget, Clock, TICK};
use crate::plugin::instance::crash;
use crate::plugin::log::Log;
use crate::process::{Coprocess, Spec, own_executable};

pub struct Wire {
    child: Coprocess,
    /// The library's standard output and error, until they are closed.
    printed: Option<PipeReader>,
    log: Log,
    unsent: VecDeque<u8>,
    received: Vec<u8>,
    buffer: Vec<u8>,
}

impl Wire {
    pub fn start(log: Log) -> Result<Self> {
        let start = || -> io::Result<_> {
            let spec = Spec::new(own_executable()?, Path::new("")).args([ARGUMENT]);
            let (child, printed) = Coprocess::start_with_stderr(&spec)?;
            ioctl_fionbio(&child.input, true)?;
            ioctl_fionbio(child.output.get_ref(), true)?;
            ioctl_fionbio(&printed, true)?;
            Ok((child, Some(printed)))
        };
        let (child, printed) = start().context(|| "cannot be started")?;
        let unsent = VecDeque::new();
        let received = Vec::new();
        let buffer = vec![0; 64 * 1024];
        Ok(Self { child, printed, log, unsent, received, buffer })
    }

    /// The line leaves during the next `receive`.
    pub fn send(&mut self, line: &[u8]) {
        self.unsent.extend(line);
        self.unsent.push_back(b'\n');
    }

    pub fn receive(&mut self, budget: Budget, clock: &mut Clock) -> Result<Vec<u8>> {
        let mut searched = 0;
        loop {
            let end = memchr::memchr(b'\n', &self.received[searched..]).map(|at| searched + at);
            searched = self.received.len();
            if end.unwrap_or(searched) > budget.bytes {
                return Err(budget.too_large());
            }
            if let Some(end) = end {
                let rest = self.received.split_off(end + 1);
                self.received.pop();
                return Ok(std::mem::replace(&mut self.received, rest));
            }
            if !clock.charge(|| self.exchange())?? {
                let ending = self.child.end().map_or("is gone".into(), |ending| ending.to_string());
                self.read_printed()?;
                return Err(crash(
                    &format!("crashed (its process {ending})"),
                    &self.log.last_output(),
                ));
            }
        }
    }

    /// Moves what can be moved. False once the child has closed its end.
    fn exchange(&mut self) -> Result<bool> {
        let mut watched = vec![PollFd::new(self.child.output.get_ref(), PollFlags::IN)];
        watched.extend(self.printed.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        if !self.unsent.is_empty() {
            watched.push(PollFd::new(&self.child.input, PollFlags::OUT));
        }
        // An interrupted wait is only a shorter slice.
        let _ = poll(&mut watched, Timespec::try_from(TICK).ok().as_ref());

        match self.child.input.write(self.unsent.as_slices().0) {
            Ok(written) => _ = self.unsent.drain(..written),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            // It has died, which reading shows.
            Err(_) => self.unsent.clear(),
        }
        let length = read(self.child.output.get_mut(), &mut self.buffer);
        self.received.extend_from_slice(&self.buffer[..length.unwrap_or(0)]);
        self.read_printed()?;
        Ok(length.is_some())
    }

    fn read_printed(&mut self) -> Result<()> {
        match self.printed.as_mut().and_then(|pipe| read(pipe, &mut self.buffer)) {
            None => self.printed = None,
            Some(0) => {}
            Some(length) => self.log.print(&self.buffer[..length])?,
        }
        Ok(())
    }
}

/// How many bytes were waiting. `None` if the pipe is closed.
fn read(pipe: &mut PipeReader, buffer: &mut [u8]) -> Option<usize> {
    match pipe.read(buffer) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Some(0),
        Ok(0) | Err(_) => None,
        Ok(length) => Some(length),
    }
}
