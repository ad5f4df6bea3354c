//! `ralph worker`.

use std::io::IsTerminal;

use crate::error::{Error, Exit, Result};

pub fn run() -> Result<Exit> {
    if std::io::stdin().is_terminal() {
        return Err(Error::new(
            "`ralph worker` is started by another ralph, and takes no terminal",
        )
        .hint("name it in `command` under [[workers]], with no -t for ssh or a container"));
    }
    crate::worker::serve().map(|()| Exit::Done)
}
