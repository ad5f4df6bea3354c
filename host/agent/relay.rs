//! Passing an adapter's events on, masked, and keeping what the loop needs of them.
//!
//! The adapter reads output that is masked already, but it can put a secret together again: from
//! pieces of streamed text, or by undoing an encoding.

use std::borrow::Cow;

use crate::plugin::contract::{Event, Usage};
use crate::secrets::{Masker, Secrets, into_text};

#[derive(Default)]
pub struct Tally {
    pub session: Option<String>,
    pub usage: Option<Usage>,
    pub output_bytes: u64,
    /// The adapter knows the outcome.
    pub has_ended: bool,
}

pub struct Relay<'a> {
    pub tally: Tally,
    secrets: &'a Secrets,
    on_event: &'a mut dyn FnMut(Event),
    /// Text or reasoning that is yet to be passed on, as one event.
    words: Vec<u8>,
    holds_reasoning: bool,
    masker: Masker<'a>,
}

impl<'a> Relay<'a> {
    pub fn new(secrets: &'a Secrets, on_event: &'a mut dyn FnMut(Event)) -> Self {
        let tally = Tally::default();
        let masker = Masker::new(secrets);
        Self { tally, secrets, on_event, words: Vec::new(), holds_reasoning: false, masker }
    }

    pub fn pass(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.count(&event);
            match event {
                Event::Text(text) => self.gather(&text, false),
                Event::Reasoning(text) => self.gather(&text, true),
                event => {
                    // Anything else may come in the middle of a word.
                    let interrupts = matches!(event, Event::ToolCall(_) | Event::Ended);
                    self.pass_words(interrupts);
                    let event = self.masked(event);
                    (self.on_event)(event);
                }
            }
        }
        self.pass_words(false);
    }

    pub fn close(mut self) -> Tally {
        self.pass_words(true);
        self.tally
    }

    fn count(&mut self, event: &Event) {
        let tally = &mut self.tally;
        match event {
            Event::Session(id) => tally.session = Some(id.clone()),
            Event::Usage(usage) => tally.usage = Some(usage.clone()),
            Event::Text(text) => tally.output_bytes += text.len() as u64,
            Event::ToolResult(result) => tally.output_bytes += result.summary.len() as u64,
            Event::Ended => tally.has_ended = true,
            _ => {}
        }
    }

    fn gather(&mut self, text: &str, is_reasoning: bool) {
        if is_reasoning != self.holds_reasoning {
            self.pass_words(true);
            self.holds_reasoning = is_reasoning;
        }
        self.words.extend_from_slice(text.as_bytes());
    }

    fn pass_words(&mut self, are_complete: bool) {
        let mut masked = self.masker.push(&std::mem::take(&mut self.words)).into_owned();
        if are_complete {
            masked.extend(self.masker.flush());
        }
        if !masked.is_empty() {
            let event = if self.holds_reasoning { Event::Reasoning } else { Event::Text };
            (self.on_event)(event(into_text(masked)));
        }
    }

    fn masked(&self, mut event: Event) -> Event {
        let texts = match &mut event {
            Event::Session(text) | Event::Notice(text) => vec![text],
            Event::Text(text) | Event::Reasoning(text) => vec![text],
            Event::ToolCall(call) => vec![&mut call.id, &mut call.name, &mut call.summary],
            Event::ToolResult(result) => vec![&mut result.id, &mut result.summary],
            Event::Other((kind, payload)) => vec![kind, payload],
            Event::Usage(usage) => usage.extras.iter_mut().map(|(_, value)| value).collect(),
            Event::Ended => Vec::new(),
        };
        for text in texts {
            if let Cow::Owned(masked) = self.secrets.mask(text) {
                *text = masked;
            }
        }
        event
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relayed(batches: &[&[Event]]) -> Vec<Event> {
        let secrets = Secrets::with(&[("A_KEY".into(), "§hush-hush".into())]);
        let mut passed = Vec::new();
        let mut on_event = |event| passed.push(event);
        let mut relay = Relay::new(&secrets, &mut on_event);
        batches.iter().for_each(|batch| relay.pass(batch.to_vec()));
        relay.close();
        passed
    }

    fn text(text: &str) -> Event {
        Event::Text(text.into())
    }

    #[test]
    fn a_secret_in_pieces_is_masked() {
        let notice = |text: &str| Event::Notice(text.into());
        assert_eq!(
            relayed(&[&[text("a §hu")], &[notice("§hush-hush"), text("sh-")], &[text("hush §")]]),
            [text("a "), notice("[masked]"), text("[masked] "), text("§")]
        );
    }

    #[test]
    fn pieces_are_joined_and_keep_their_order() {
        let thought = Event::Reasoning("c §".into());
        assert_eq!(
            relayed(&[&[text("a"), text("b §"), thought.clone(), Event::Ended]]),
            [text("ab §"), thought, Event::Ended]
        );
    }
}
