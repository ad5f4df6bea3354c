//! Reads Claude Code's `stream-json` output.

use ralph_adapter_common::{Failure, Field, Tokens, Turn};
use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Outcome};

const SIGNS: &[(&str, Outcome)] = &[
    ("No conversation found", Outcome::SessionLost),
    ("cannot be used with root", Outcome::Misconfigured),
];

const REQUEST_TOKENS: [&str; 4] =
    ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
const MODEL_TOKENS: [&str; 4] =
    ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens"];

#[derive(Default)]
pub struct Stream {
    turn: Turn,
    /// The sum over the model's responses, which stands in until a result gives exact figures.
    streamed: Tokens,
    last_response: String,
    /// The sum over results. A sub-agent that ends late adds one more.
    billed: Tokens,
    model: String,
    /// When a subscription's limit, now reached, ends.
    limit_resets: Option<u64>,
}

impl Stream {
    pub fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        if let Some(event) = self.turn.event(channel, line) {
            match event.get("type").name() {
                "system" => self.system(event),
                "assistant" => self.assistant(event),
                "user" => self.tool_results(event.get("message").get("content")),
                "rate_limit_event" => {
                    let [status, resets] =
                        event.get("rate_limit_info").pick(["status", "resetsAt"]);
                    self.limit_resets = resets.count().filter(|_| status.name() == "rejected");
                }
                "result" => self.result(event),
                _ => {}
            }
        }
        self.turn.flush(events);
    }

    pub fn finish(self, exit: &Exit) -> Conclusion {
        let mut conclusion = self.turn.conclude(exit, SIGNS);
        if let Outcome::RateLimited(reset) = &mut conclusion.outcome {
            *reset = self.limit_resets.or(*reset);
        }
        conclusion
    }

    fn system(&mut self, event: Field) {
        match event.get("subtype").name() {
            "init" => {
                let [session, model] = event.pick(["session_id", "model"]);
                self.turn.session(session);
                self.model = model.name().into();
            }
            "api_retry" => {
                let [delay, status, error] =
                    event.pick(["retry_delay_ms", "error_status", "error"]);
                let cause =
                    status.count().map_or("no answer".into(), |code| format!("HTTP {code}"));
                let message = format!("the request failed: {} ({cause})", error.name());
                let failure = match status.count() {
                    Some(_) => Failure::classify(status.count(), &message),
                    None => Failure::new(Outcome::Transient, &message),
                };
                self.turn.retry(failure.wait(delay.count().map(|delay| delay.div_ceil(1000))));
            }
            _ => {}
        }
    }

    fn assistant(&mut self, event: Field) {
        let [message, parent, error] = event.pick(["message", "parent_tool_use_id", "error"]);
        let [id, content, usage] = message.pick(["id", "content", "usage"]);
        let is_main = !parent.is_present();
        if error.is_present() {
            // The CLI's words, dressed as the model's. The main agent hears of a sub-agent's.
            if is_main {
                let words = content.items().next().unwrap_or_default().get("text").text();
                self.turn.fail(api_error(error.name(), event.get("api_error_status"), &words));
            }
            return;
        }
        for block in content.items() {
            match block.get("type").name() {
                "text" if is_main => self.turn.say(&block.get("text").text()),
                "thinking" => self.turn.reason(&block.get("thinking").text()),
                "tool_use" => {
                    let [id, name, input] = block.pick(["id", "name", "input"]);
                    self.turn.tool_call(id, name.name(), input.summary());
                }
                _ => {}
            }
        }
        // Each block of a response comes on its own, and repeats the response's usage.
        if usage.is_present() && id.name() != self.last_response {
            self.last_response = id.name().into();
            let tokens = Tokens::read(usage, REQUEST_TOKENS);
            self.streamed += tokens;
            if is_main && tokens.total() > 0 {
                self.turn.usage.context_tokens = Some(tokens.total());
            }
            self.turn.report(self.streamed);
        }
    }

    fn tool_results(&mut self, content: Field) {
        for block in content.items().filter(|block| block.get("type").name() == "tool_result") {
            let [id, output, failed] = block.pick(["tool_use_id", "content", "is_error"]);
            self.turn.tool_result(id, failed.flag() == Some(true), output);
        }
    }

    fn result(&mut self, event: Field) {
        self.account(event);
        let [failed, words, errors, status] =
            event.pick(["is_error", "result", "errors", "api_error_status"]);
        if failed.flag() == Some(false) && event.get("subtype").name() == "success" {
            self.turn.restate(&words.text());
            self.turn.complete();
        } else if !self.turn.has_given_up() {
            let first_error = errors.items().next().unwrap_or(event.get("subtype"));
            let words = if words.is_present() { words } else { first_error };
            self.turn.fail(Failure::classify(status.count(), &words.text()));
        }
        self.turn.end();
    }

    fn account(&mut self, result: Field) {
        let [recent, models, usage, cost] =
            result.pick(["model_usage_since_last_result", "modelUsage", "usage", "total_cost_usd"]);
        let known = &mut self.turn.usage;
        if recent.is_present() {
            // Unlike `usage` this counts sub-agents, and unlike the total cost no earlier turn.
            let mut micros = known.cost_micros.unwrap_or(0);
            for model in recent.items() {
                self.billed += Tokens::read(model, MODEL_TOKENS);
                micros = micros.saturating_add(model.get("costUSD").micros().unwrap_or(0));
            }
            known.cost_micros = Some(micros);
        } else {
            self.billed += Tokens::read(usage, REQUEST_TOKENS);
            known.cost_micros = cost.micros();
        }
        let window = |model: Field| model.get("contextWindow").count();
        known.context_window =
            window(models.get(&self.model)).or_else(|| models.items().filter_map(window).max());
        self.turn.report(self.billed);
    }
}

/// The words say most, since "invalid_request" and "rate_limit" each stand for several things.
fn api_error(kind: &str, status: Field, words: &str) -> Failure {
    let failure = Failure::classify(status.count(), words);
    let outcome = match (failure.outcome, kind) {
        (_, "authentication_failed" | "billing_error") => Outcome::Unauthorized,
        (_, "model_not_found") => Outcome::Misconfigured,
        (Outcome::Failed, "rate_limit") => Outcome::RateLimited(None),
        (Outcome::Failed, "server_error") => Outcome::Transient,
        _ => return failure,
    };
    Failure::new(outcome, words)
}
