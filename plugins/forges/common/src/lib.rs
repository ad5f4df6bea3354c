//! What the built-in forges share: a REST API behind a command, and who may write.

mod api;

use std::cell::RefCell;
use std::collections::BTreeMap;

pub use api::{Api, Response, run};
use ralph_plugin_sdk::remote::{Result, Trouble};
use serde_json::Value;

/// How much of the end of a job's log is kept.
const LOG_BYTES: usize = 16 * 1024;

/// A string of a reply. Empty if it is null or missing.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A line of a file. Some forges give 0 for none.
pub fn line(value: &Value) -> Option<u32> {
    value.as_u64().and_then(|line| line.try_into().ok()).filter(|&line| line > 0)
}

pub fn end_of(log: &str) -> String {
    log[log.ceil_char_boundary(log.len().saturating_sub(LOG_BYTES))..].into()
}

/// For one part of a path or a query.
pub fn encode(text: &str) -> String {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte);
    let encoded =
        |byte| if is_safe(byte) { char::from(byte).into() } else { format!("%{byte:02X}") };
    text.bytes().map(encoded).collect()
}

/// One line for a POSIX shell.
pub fn shell_line(words: &[String]) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_./:".contains(c);
    let quoted = |word: &String| {
        if !word.is_empty() && word.chars().all(is_safe) {
            return word.clone();
        }
        format!("'{}'", word.replace('\'', "'\\''"))
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

/// An issue or a pull request.
#[derive(Debug, PartialEq)]
pub struct Address {
    pub host: String,
    pub project: String,
    pub number: u64,
}

impl Address {
    /// Reads `https://HOST/PROJECT/KIND/NUMBER`, where `kind` is such as `/issues/`.
    pub fn parse(url: &str, kind: &str) -> Result<Self> {
        let parse = || {
            let (host, path) = url.split_once("://")?.1.split_once('/')?;
            let (project, rest) = path.rsplit_once(kind)?;
            let number = rest.split(['/', '#', '?']).next()?.parse().ok()?;
            let project = project.trim_end_matches("/-").into();
            Some(Self { host: host.into(), project, number })
        };
        parse().ok_or_else(|| Trouble::Failed(format!("{url} does not end in {kind}NUMBER")))
    }
}

/// What a user asks a tracker for.
#[derive(Debug, PartialEq)]
pub enum Query<'a> {
    /// In the named project, or else in this one.
    Issue(Option<String>, u64),
    Label(&'a str),
}

impl<'a> Query<'a> {
    /// An address must be on `host`, since the user's login is for that one.
    pub fn parse(query: &'a str, host: &str) -> Result<Self> {
        if query.contains("://") {
            let address =
                Address::parse(&query.replace("/-/work_items/", "/-/issues/"), "/issues/")?;
            if !address.host.eq_ignore_ascii_case(host) {
                return Err(Trouble::Failed(format!(
                    "{query} is not on this project's host, {host}"
                )));
            }
            return Ok(Self::Issue(Some(address.project), address.number));
        }
        let (project, number) = query.split_once('#').unwrap_or(("", query));
        Ok(match number.parse() {
            Ok(number) if project.is_empty() => Self::Issue(None, number),
            Ok(number) if project.contains('/') => Self::Issue(Some(project.into()), number),
            _ => Self::Label(query.strip_prefix("label:").unwrap_or(query)),
        })
    }

    /// The project and the number of a task's id.
    pub fn issue(id: &str, host: &str, own_project: &str) -> Result<(String, u64)> {
        match Query::parse(id, host)? {
            Query::Issue(project, number) => Ok((project.unwrap_or(own_project.into()), number)),
            Query::Label(_) => Err(Trouble::Failed(format!("`{id}` is no issue's number"))),
        }
    }
}

/// How a pull request in `own_project` refers to an issue.
pub fn issue_id(project: &str, own_project: &str, number: &Value) -> String {
    let project = if project.eq_ignore_ascii_case(own_project) { "" } else { project };
    format!("{project}#{number}")
}

/// Asks once for each person whether they may write.
#[derive(Default)]
pub struct Writers(RefCell<BTreeMap<String, bool>>);

impl Writers {
    pub fn include(&self, login: &str, ask: impl FnOnce() -> Result<bool>) -> Result<bool> {
        // A deleted account has no name.
        if login.is_empty() {
            return Ok(false);
        }
        if let Some(&known) = self.0.borrow().get(login) {
            return Ok(known);
        }
        let answer = ask()?;
        self.0.borrow_mut().insert(login.into(), answer);
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_a_number_an_address_or_a_label() {
        let other = || Some("a/b".to_owned());
        for (typed, meant) in [
            ("12", Query::Issue(None, 12)),
            ("#12", Query::Issue(None, 12)),
            ("a/b#12", Query::Issue(other(), 12)),
            ("https://Host/a/b/issues/12#issuecomment-3", Query::Issue(other(), 12)),
            ("https://host/a/b/-/work_items/12", Query::Issue(other(), 12)),
            ("good first issue", Query::Label("good first issue")),
            ("c#9", Query::Label("c#9")),
            ("label:2026", Query::Label("2026")),
        ] {
            assert_eq!(Query::parse(typed, "host"), Ok(meant));
        }
        assert!(Query::parse("https://elsewhere/a/b/issues/12", "host").is_err());
        assert!(Query::parse("https://host/a/b/pull/12", "host").is_err());
    }
}
