//! Lets an adapter answer its agent. Needs [`feature::DIALOGUE`](crate::feature::DIALOGUE).
//!
//! Call these from [`start`](crate::Adapter::start) or [`line`](crate::Adapter::line). They only
//! queue text, which ralph writes to the agent afterwards. The agent's input stays open until
//! [`Event::Ended`](crate::adapter::Event::Ended). In a test, [`replay`](crate::testing::replay)
//! collects the lines.

#[cfg(target_family = "wasm")]
use crate::bindings::adapter::ralph::plugin::dialogue as imports;

/// Queues one line for the agent. It must hold no line feed: ralph adds the ending.
pub fn send(line: &str) {
    #[cfg(target_family = "wasm")]
    imports::send(line);
    #[cfg(not(target_family = "wasm"))]
    if !crate::native::notify("send", [line]) {
        SAID.with_borrow_mut(|said| said.sent.push(line.into()));
    }
}

/// Sets the line that ralph writes to ask the agent to stop. Each call replaces the last.
pub fn on_stop(line: &str) {
    #[cfg(target_family = "wasm")]
    imports::on_stop(line);
    #[cfg(not(target_family = "wasm"))]
    if !crate::native::notify("on-stop", [line]) {
        SAID.with_borrow_mut(|said| said.on_stop = Some(line.into()));
    }
}

/// What an adapter said in a test, where no ralph listens.
#[cfg(not(target_family = "wasm"))]
#[derive(Default)]
pub(crate) struct Said {
    pub sent: Vec<String>,
    pub on_stop: Option<String>,
}

#[cfg(not(target_family = "wasm"))]
thread_local! {
    pub(crate) static SAID: std::cell::RefCell<Said> = Default::default();
}
