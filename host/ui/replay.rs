//! A recorded run, shown as it was shown live.

use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::feed::{CUT_OFF, Feed, Life, is_newest};
use super::summary::RESUME;
use super::{Live, say};
use crate::error::Result;
use crate::journal::{RunFolder, Store};

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// With `follow`, goes on until the run ends or nobody reads any longer.
pub fn replay(store: &Store, run: RunFolder, follow: bool, json: bool) -> Result<()> {
    let mut feed = Feed::new(store, run);
    let mut live = Live::default();
    loop {
        feed.poll(|record, _| if json { say::json(record) } else { live.show(record) })?;
        if !follow || feed.status.life != Life::Running {
            break;
        }
        if !json {
            live.tick(&feed.status.state);
        }
        if !wait_for_more() {
            break;
        }
    }
    drop(live);
    if feed.status.life == Life::CutOff {
        say::warning(CUT_OFF);
        if is_newest(store, &feed.run) {
            say::hint(RESUME);
        }
    }
    Ok(())
}

/// Sleeps a moment. False if the reader of standard output has gone, as `head` does.
fn wait_for_more() -> bool {
    std::thread::sleep(BETWEEN_LOOKS);
    let stdout = rustix::stdio::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
    let _ = poll(&mut watched, Some(&Timespec::default()));
    !watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}
