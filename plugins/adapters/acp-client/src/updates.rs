//! Reading `session/update`: the agent's words, its tool calls and how full its context is.

use ralph_adapter_common::{Json, Turn, Value, text};

const MAX_OPEN_CALLS: usize = 64;

#[derive(Default)]
pub struct Updates {
    /// The session was loaded, and some agents replay it only after they have said so.
    pub may_replay: bool,
    message_id: String,
    open_calls: Vec<Call>,
}

/// A call is often announced before its arguments are known, and is shown once they are.
struct Call {
    id: String,
    kind: String,
    title: String,
    is_shown: bool,
}

impl Updates {
    pub fn read(&mut self, turn: &mut Turn, update: &Value) {
        let words = update["content"]["text"].text();
        match update["sessionUpdate"].text() {
            "agent_message_chunk" if !words.is_empty() => {
                let id = update["messageId"].text();
                if !id.is_empty() && id != self.message_id {
                    self.message_id = id.into();
                    turn.begin_message();
                }
                let follows_claim =
                    turn.message().ends_with("</promise>") && !words.trim().is_empty();
                if self.may_replay && follows_claim {
                    turn.begin_message();
                }
                turn.say_more(words);
            }
            "agent_thought_chunk" => turn.reason(words),
            "user_message_chunk" => turn.begin_message(),
            "tool_call" => self.open_call(turn, update),
            "tool_call_update" => self.update_call(turn, update),
            "usage_update" => {
                turn.usage.context_tokens = update["used"].as_u64().filter(|used| *used > 0);
                turn.usage.context_window = update["size"].as_u64();
                turn.report_again();
            }
            _ => {}
        }
    }

    pub fn open_call(&mut self, turn: &mut Turn, update: &Value) {
        let id = text::summary(update["toolCallId"].text());
        if self.open_calls.iter().all(|call| call.id != id) {
            turn.begin_tool();
            if self.open_calls.len() == MAX_OPEN_CALLS {
                self.open_calls.remove(0);
            }
            let kind = text::summary(update["kind"].as_str().unwrap_or("tool"));
            self.open_calls.push(Call { id, kind, title: String::new(), is_shown: false });
        }
        self.update_call(turn, update);
    }

    fn update_call(&mut self, turn: &mut Turn, update: &Value) {
        let id = text::summary(update["toolCallId"].text());
        let Some(at) = self.open_calls.iter().position(|call| call.id == id) else { return };
        let call = &mut self.open_calls[at];
        if let Some(title) = update["title"].as_str() {
            call.title = text::summary(title);
        }
        let status = update["status"].text();
        let input = update["rawInput"].summary();
        if !call.is_shown && (!input.is_empty() || !["", "pending"].contains(&status)) {
            call.is_shown = true;
            let summary = if input.is_empty() { call.title.clone() } else { input };
            turn.show_tool(&id, &call.kind, summary);
        }
        if ["completed", "failed"].contains(&status) {
            self.open_calls.remove(at);
            turn.tool_result(&id, status == "failed", &update["content"]);
        }
    }
}
