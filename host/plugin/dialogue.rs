//! The lines that an adapter has queued for its agent.

use super::budget::MEBIBYTE;
use crate::error::{Error, Result};

const MAX_QUEUED_BYTES: usize = 32 * MEBIBYTE;

#[derive(Default)]
pub struct Dialogue {
    /// Only for the parser of an adapter that has the feature.
    pub is_open: bool,
    lines: Vec<String>,
    queued_bytes: usize,
    stop_line: Option<String>,
}

impl Dialogue {
    pub fn send(&mut self, line: String) -> Result<()> {
        self.allow(&line)?;
        // An empty line takes memory too.
        self.queued_bytes += line.len() + size_of::<String>();
        if self.queued_bytes > MAX_QUEUED_BYTES {
            let limit = MAX_QUEUED_BYTES / MEBIBYTE;
            return Err(fault(&format!("queued more than {limit} MiB for its agent")));
        }
        self.lines.push(line);
        Ok(())
    }

    pub fn on_stop(&mut self, line: String) -> Result<()> {
        self.allow(&line)?;
        self.stop_line = Some(line);
        Ok(())
    }

    pub fn take_lines(&mut self) -> Vec<String> {
        self.queued_bytes = 0;
        std::mem::take(&mut self.lines)
    }

    pub fn stop_line(&self) -> Option<&str> {
        self.stop_line.as_deref()
    }

    fn allow(&self, line: &str) -> Result<()> {
        if !self.is_open {
            return Err(fault(
                "wrote to its agent outside a parser, or without the feature `dialogue`",
            ));
        }
        if line.contains('\n') {
            return Err(fault("gave its agent a line that holds a line feed"));
        }
        Ok(())
    }
}

fn fault(what: &str) -> Error {
    super::instance::crash(what, "")
}
