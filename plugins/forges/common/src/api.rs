//! A REST API that is called through a command which prints the whole HTTP response.

use ralph_plugin_sdk::remote::{Commands, Result, Trouble};
use ralph_plugin_sdk::verifier::Output;
use ralph_plugin_sdk::{Command, HostError};
use serde_json::Value;

const MAX_PAGES: u32 = 50;

/// Runs a tool, and says how to install it if it is missing.
pub fn run(commands: &dyn Commands, command: &Command, install: &str) -> Result<Output> {
    commands.run(command).map_err(|error| match error {
        HostError::NotFound(_) => {
            Trouble::Failed(format!("`{}` is not on PATH: {install}", command.program))
        }
        other => other.into(),
    })
}

pub struct Response {
    pub status: u16,
    /// In lower case, a line each.
    headers: String,
    pub body: String,
}

impl Response {
    /// `None` if no server answered.
    pub fn parse(mut printed: &str) -> Option<Self> {
        loop {
            let mut lines = printed.split_inclusive('\n');
            let status = lines.next()?.strip_prefix("HTTP/")?.split_whitespace().nth(1)?;
            let status = status.parse().ok()?;
            let headers: String =
                lines.by_ref().take_while(|line| !line.trim().is_empty()).collect();
            printed = &printed[printed.len() - lines.map(str::len).sum::<usize>()..];
            // A proxy's answer, or a "100 Continue", comes before the real one.
            if !printed.starts_with("HTTP/") {
                return Some(Self {
                    status,
                    headers: headers.to_lowercase(),
                    body: printed.into(),
                });
            }
        }
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.body).map_err(|error| match error.is_eof() {
            true => Trouble::Transient("the answer was cut off".into()),
            false => error.into(),
        })
    }

    fn header(&self, name: &str) -> &str {
        let value =
            self.headers.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap_or_default().trim()
    }

    fn is_rate_limit(&self) -> bool {
        let says_so = self.header("x-ratelimit-remaining") == "0"
            || !self.header("retry-after").is_empty()
            || self.body.contains("rate limit");
        self.status == 429 || (self.status == 403 && says_so)
    }

    fn has_more_than(&self, count: usize) -> bool {
        self.header("link").contains("rel=\"next\"")
            || !self.header("x-next-page").is_empty()
            || self.header("x-total-count").parse().is_ok_and(|total: usize| total > count)
    }
}

pub trait Api {
    /// How to log in, to follow a colon.
    const LOG_IN: &str;
    /// The query that asks for the largest page.
    const PAGE_SIZE: &str;

    /// Runs the tool once. `path` is below the API's root.
    fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Output>;

    /// Whether the tool gave up before it asked, for want of a login.
    fn lacks_login(_: &Output) -> bool {
        false
    }

    /// Any answer that is about this request, and not about the login or the server.
    fn respond(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        let output = self.send(method, path, body)?;
        let unauthorized = || Trouble::Unauthorized(Self::LOG_IN.into());
        let Some(response) = Response::parse(&output.stdout) else {
            let said = format!("{method} {path} got no answer: {}", output.stderr.trim());
            return Err(if Self::lacks_login(&output) {
                unauthorized()
            } else {
                Trouble::Transient(said)
            });
        };
        match response.status {
            401 => Err(unauthorized()),
            _ if response.is_rate_limit() => {
                Err(Trouble::RateLimited(response.header("retry-after").parse().ok()))
            }
            500.. => Err(Trouble::Transient(format!("{method} {path} gave {}", response.status))),
            _ => Ok(response),
        }
    }

    fn succeed(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        let response = self.respond(method, path, body)?;
        if response.status < 300 {
            return Ok(response);
        }
        let said: String = response.body.trim().chars().take(500).collect();
        Err(Trouble::Failed(format!("{method} {path} gave {}: {said}", response.status)))
    }

    fn get(&self, path: &str) -> Result<Value> {
        self.succeed("GET", path, None)?.json()
    }

    /// `None` if it is gone, or not for this user to see.
    fn get_text(&self, path: &str) -> Result<Option<String>> {
        let response = self.respond("GET", path, None)?;
        Ok((response.status < 300).then_some(response.body))
    }

    /// Null if it is gone, or not for this user to see.
    fn get_optional(&self, path: &str) -> Result<Value> {
        let response = self.respond("GET", path, None)?;
        if response.status < 300 { response.json() } else { Ok(Value::Null) }
    }

    fn write(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        self.succeed(method, path, Some(body))?.json()
    }

    fn list(&self, path: &str) -> Result<Vec<Value>> {
        self.list_at(path, "")
    }

    /// Every page of a list that is at `pointer` in each reply.
    fn list_at(&self, path: &str, pointer: &str) -> Result<Vec<Value>> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let paged = format!("{path}{joint}{}&page={page}", Self::PAGE_SIZE);
            let response = self.succeed("GET", &paged, None)?;
            let reply = response.json()?;
            let found = reply.pointer(pointer).map_or(&[][..], crate::items);
            all.extend_from_slice(found);
            if found.is_empty() || !response.has_more_than(all.len()) {
                return Ok(all);
            }
        }
        // A part of the list could lack an answer that was posted already.
        Err(Trouble::Failed(format!("{path} has more than {MAX_PAGES} pages")))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_body_is_the_end_of_whatever_was_printed(printed in "(HTTP/2 |[0-9]{3}|\r?\n|: | |.){0,30}") {
            let printed = format!("HTTP/1.1 200 {printed}");
            prop_assert!(Response::parse(&printed).is_none_or(|it| printed.ends_with(&it.body)));
        }
    }

    #[test]
    fn the_last_response_counts() {
        let printed =
            "HTTP/1.1 200 Connection established\r\n\r\nHTTP/2 403\nRetry-After: 7\r\n\r\n{}\n\nx";
        let response = Response::parse(printed).unwrap();
        assert_eq!((response.status, &*response.body), (403, "{}\n\nx"));
        assert!(response.is_rate_limit());
        assert!(Response::parse("").is_none());
    }
}
