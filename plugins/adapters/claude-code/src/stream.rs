//! Reads Claude Code's `stream-json` output.

use ralph_adapter_common::{Json, Turn, Value};
use ralph_plugin_sdk::adapter::{Channel, Conclusion, Event, Exit, Outcome, Request};
use ralph_plugin_sdk::provider::{Failure, Tokens};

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
    /// The sum over results. Each background task that ends late adds one more.
    billed: Tokens,
    model: String,
    /// When a subscription's limit, now reached, ends.
    limit_resets: Option<u64>,
    /// The CLI wakes the model when a background task ends, so a result may not be the last.
    used_background_tasks: bool,
    /// The answer that the agent had given when a Stop hook made it go on.
    before_hook: String,
}

impl Stream {
    pub fn new(request: &Request) -> Self {
        Self { turn: Turn::new(request), ..Self::default() }
    }

    pub fn line(&mut self, channel: Channel, line: &str, events: &mut Vec<Event>) {
        if let Some(event) = self.turn.event(channel, line) {
            match event["type"].text() {
                "system" => self.system(&event),
                "assistant" => self.assistant(&event),
                "user" => self.user(&event),
                "rate_limit_event" => {
                    let limit = &event["rate_limit_info"];
                    let is_reached = limit["status"] == "rejected";
                    self.limit_resets = limit["resetsAt"].as_u64().filter(|_| is_reached);
                }
                "result" => self.result(&event),
                _ => {}
            }
        }
        self.turn.flush(events);
    }

    pub fn finish(self, exit: &Exit) -> Conclusion {
        let was_waiting = !self.turn.has_ended();
        let mut conclusion = self.turn.conclude(exit, SIGNS);
        match conclusion.outcome {
            Outcome::RateLimited(_) if self.limit_resets.is_some() => {
                conclusion.outcome = Outcome::RateLimited(self.limit_resets);
                conclusion.extras.clear();
            }
            // A task such as a server never ends, and ralph's time limits end the wait for it.
            Outcome::Finished if was_waiting => {
                conclusion.extras.push(("waiting".into(), "".into()))
            }
            _ => {}
        }
        conclusion
    }

    fn system(&mut self, event: &Value) {
        match event["subtype"].text() {
            "init" => {
                self.turn.session(event["session_id"].text());
                self.model = event["model"].text().into();
            }
            "background_tasks_changed" => {
                self.used_background_tasks |= event["tasks"].items().next().is_some();
            }
            "api_retry" => {
                let status = event["error_status"].as_u64();
                let cause = status.map_or("no answer".into(), |code| format!("HTTP {code}"));
                let message = format!("the request failed: {} ({cause})", event["error"].text());
                let failure = match status {
                    Some(_) => Failure::classify(status, &message),
                    None => Failure::new(Outcome::Transient, &message),
                };
                let wait = event["retry_delay_ms"].as_u64().map(|delay| delay.div_ceil(1000));
                self.turn.retry(failure.wait(wait));
            }
            _ => {}
        }
    }

    fn assistant(&mut self, event: &Value) {
        let message = &event["message"];
        let is_main = event["parent_tool_use_id"].is_null();
        if !event["error"].is_null() {
            // These are the CLI's words, not the model's. A sub-agent's error goes to its parent.
            if is_main {
                self.turn.fail(self.api_error(event));
            }
            return;
        }
        for block in message["content"].items() {
            match block["type"].text() {
                "text" if is_main => self.turn.say(block["text"].text()),
                "thinking" => self.turn.reason(block["thinking"].text()),
                "tool_use" => {
                    let summary = block["input"].summary();
                    self.turn.tool_call(block["id"].text(), block["name"].text(), summary);
                }
                _ => {}
            }
        }
        // Each block of a response comes on its own, and repeats the response's usage.
        if !message["usage"].is_null() && message["id"].text() != self.last_response {
            self.last_response = message["id"].text().into();
            let tokens = Tokens::read(&message["usage"], REQUEST_TOKENS);
            self.streamed += tokens;
            if is_main && tokens.total() > 0 {
                self.turn.usage.context_tokens = Some(tokens.total());
            }
            self.turn.report(self.streamed);
        }
    }

    /// Goes by the error's type, unless that stands for several things.
    fn api_error(&self, event: &Value) -> Failure {
        let words = event["message"]["content"][0]["text"].text();
        let by_words = Failure::classify(event["api_error_status"].as_u64(), words).outcome;
        let outcome = match (event["error"].text(), by_words) {
            (
                "account_on_hold"
                | "authentication_failed"
                | "billing_error"
                | "cloud_credential_error"
                | "oauth_org_not_allowed"
                | "verification_required",
                _,
            ) => Outcome::Unauthorized,
            ("model_not_found", _) => Outcome::Misconfigured,
            ("overloaded", _) | ("server_error", Outcome::Failed) => Outcome::Transient,
            ("rate_limit", Outcome::Failed) => Outcome::RateLimited(None),
            // An account with no extra usage left works again when its own limit ends.
            (_, Outcome::Unauthorized) if self.limit_resets.is_some() => Outcome::RateLimited(None),
            _ => by_words,
        };
        Failure::new(outcome, words)
    }

    fn user(&mut self, event: &Value) {
        for block in event["message"]["content"].items() {
            if block["type"] == "tool_result" {
                let id = block["tool_use_id"].text();
                self.turn.tool_result(id, block["is_error"] == true, &block["content"]);
            } else if block["text"].text().starts_with("Stop hook feedback")
                && event["parent_tool_use_id"].is_null()
            {
                self.turn.restate(&self.after_hook(self.turn.message()));
                self.before_hook = self.turn.message().into();
                self.turn.begin_message();
            }
        }
    }

    fn after_hook(&self, words: &str) -> String {
        format!("{}\n\n{words}", self.before_hook)
    }

    fn result(&mut self, event: &Value) {
        self.account(event);
        if event["is_error"] == false && event["subtype"] == "success" {
            self.turn.restate(event["result"].text());
            self.turn.restate(&self.after_hook(self.turn.message()));
            self.turn.complete();
            // An agent that has made its promise waits for nothing, whatever it left running.
            if self.used_background_tasks && !self.turn.message().contains("<promise>") {
                return;
            }
        } else if !self.turn.has_given_up() {
            let causes = [&event["result"], &event["errors"][0], &event["subtype"]];
            let words = causes.into_iter().find_map(Value::as_str).unwrap_or_default();
            self.turn.fail(Failure::classify(event["api_error_status"].as_u64(), words));
        }
        self.turn.end();
    }

    fn account(&mut self, result: &Value) {
        let models = &result["modelUsage"];
        let recent = &result["model_usage_since_last_result"];
        let total_cost = result["total_cost_usd"].micros();
        let own_cost = total_cost.map(|total| self.turn.totals.cost_micros(total));
        let all: Tokens = models.items().map(|model| Tokens::read(model, MODEL_TOKENS)).sum();
        let own = self.turn.totals.tokens(all);
        if recent.is_null() {
            self.billed += Tokens::read(&result["usage"], REQUEST_TOKENS);
            // Older versions start their totals afresh when they resume a conversation. Such
            // totals have grown by less than this turn used.
            let is_afresh = own_cost == Some(0)
                || all.total() > 0 && (own == all || own.total() < self.billed.total());
            self.turn.usage.cost_micros = if is_afresh { total_cost } else { own_cost };
        } else {
            // Unlike `usage` this counts sub-agents, but it is not in the CLI's public types.
            self.turn.add_cost(Some(0));
            for model in recent.items() {
                self.billed += Tokens::read(model, MODEL_TOKENS);
                self.turn.add_cost(model["costUSD"].micros());
            }
        }
        let window = |model: &Value| model["contextWindow"].as_u64();
        self.turn.usage.context_window =
            window(&models[&self.model]).or_else(|| models.items().filter_map(window).max());
        self.turn.report(self.billed);
    }
}
