//! Ctrl-C and the like.

use crate::error::{Context, Error, ErrorKind, Result};
use crate::process::{self, CancelToken};

/// The first signal is passed to `notify`, and then cancels `cancel`. A second one kills at once.
pub fn listen(cancel: &CancelToken, notify: impl Fn(Error) + Send + 'static) -> Result<()> {
    let cancel = cancel.clone();
    let on_signal = move |signal| {
        let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
        let kind =
            if signal == libc::SIGINT { ErrorKind::Interrupted } else { ErrorKind::Terminated };
        // Asked first, since `notify` leads to a cancel too.
        let is_second = cancel.is_requested();
        notify(Error::new(format!("stopped by {name}")).with_kind(kind));
        if is_second { cancel.kill() } else { cancel.request() }
    };
    process::on_signal(on_signal).context(|| "cannot listen for signals")
}
