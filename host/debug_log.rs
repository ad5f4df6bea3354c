//! The debug log, which `RALPH_LOG` turns on. Write to it with `tracing::debug!`.

use std::env;
use std::io::{self, Write};

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::secrets::mask;
use crate::text::printable;

pub fn init() {
    let setting = env::var("RALPH_LOG").unwrap_or_default();
    if matches!(setting.to_lowercase().as_str(), "" | "0" | "off" | "false") {
        return;
    }
    let lines = tracing_subscriber::fmt::layer().with_writer(|| MaskedStderr);
    // Libraries are left out: they log what plugins read and write.
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::DEBUG);
    tracing_subscriber::registry().with(lines).with(own_events).init();
}

/// Each write is one whole event, so no secret is split between two of them.
struct MaskedStderr;

impl Write for MaskedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = printable(&mask(&String::from_utf8_lossy(event)));
        // A closed standard error must not end the run.
        let _ = io::stderr().write_all(text.as_bytes());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
