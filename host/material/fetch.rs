//! Reading one web page: robots.txt, redirects, and the limits of size and time.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use pulldown_cmark::{Event, Parser, Tag};
use texting_robots::Robot;
use url::Url;

use super::{html, without_password};
use crate::http;

const MAX_REDIRECTS: usize = 5;
const MAX_PAGE_BYTES: usize = 2 << 20;
const PAGE_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Page {
    /// Where it was found, after any redirects.
    pub address: Url,
    pub is_html: bool,
    pub text: String,
    pub links: Vec<Url>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Redirects {
    SameHost,
    AnyHost,
}

/// Why a page was not read.
#[derive(Clone)]
pub enum Failure {
    Redirect(String),
    Other(String),
}

impl Failure {
    fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Redirect(how) => write!(formatter, "it redirects {how}"),
            Self::Other(cause) => formatter.write_str(cause),
        }
    }
}

struct Response {
    address: Url,
    status: u16,
    media_type: String,
    charset: Option<String>,
    body: Vec<u8>,
}

pub struct Fetcher {
    http: ureq::Agent,
    /// By origin. A failure means that nothing there may be read.
    robots: HashMap<String, Result<Option<Robot>, Failure>>,
    pub bytes_read: usize,
}

impl Fetcher {
    pub fn new() -> Self {
        let config = http::config()
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(PAGE_TIMEOUT));
        Self { http: config.build().into(), robots: HashMap::new(), bytes_read: 0 }
    }

    pub fn page(&mut self, address: &Url, redirects: Redirects) -> Result<Page, Failure> {
        self.get(address, redirects, Self::check_robots)?.into_page()
    }

    /// `allow` is asked before each request.
    fn get(
        &mut self,
        start: &Url,
        redirects: Redirects,
        allow: fn(&mut Self, &Url) -> Result<(), Failure>,
    ) -> Result<Response, Failure> {
        let mut address = start.clone();
        for _ in 0..=MAX_REDIRECTS {
            allow(self, &address)?;
            let response = self.http.get(address.as_str()).call().map_err(Failure::other)?;
            let location = response.headers().get("location");
            match location.filter(|_| response.status().is_redirection()) {
                Some(location) => address = redirected(&address, location.as_bytes(), redirects)?,
                None => {
                    return self.read(address, response.status().as_u16(), response.into_body());
                }
            }
        }
        Err(Failure::Redirect(format!("more than {MAX_REDIRECTS} times")))
    }

    fn read(&mut self, address: Url, status: u16, source: ureq::Body) -> Result<Response, Failure> {
        let media_type = source.mime_type().unwrap_or_default().to_lowercase();
        let charset = source.charset().map(|name| name.trim_matches('"').to_owned());
        let mut body = Vec::new();
        let mut reader = source.into_reader().take(MAX_PAGE_BYTES as u64 + 1);
        reader.read_to_end(&mut body).map_err(Failure::other)?;
        self.bytes_read += body.len();
        if body.len() > MAX_PAGE_BYTES {
            let limit = MAX_PAGE_BYTES >> 20;
            return Err(Failure::Other(format!("it is larger than the limit of {limit} MiB")));
        }
        Ok(Response { address, status, media_type, charset, body })
    }

    fn check_robots(&mut self, address: &Url) -> Result<(), Failure> {
        let origin = address.origin().ascii_serialization();
        if !self.robots.contains_key(&origin) {
            let rules = self.read_robots(address);
            self.robots.insert(origin.clone(), rules);
        }
        match &self.robots[&origin] {
            Ok(Some(rules)) if !rules.allowed(address.as_str()) => {
                Err(Failure::other("robots.txt forbids it"))
            }
            Ok(_) => Ok(()),
            Err(failure) => Err(failure.clone()),
        }
    }

    /// As in RFC 9309: a missing file allows everything, and a failing server allows nothing.
    fn read_robots(&mut self, address: &Url) -> Result<Option<Robot>, Failure> {
        let file = address.join("/robots.txt").map_err(Failure::other)?;
        match self.get(&file, Redirects::AnyHost, |_, _| Ok(())) {
            Ok(Response { status: 200..300, body, .. }) => Ok(Robot::new("ralph", &body).ok()),
            Ok(Response { status: status @ 500.., .. }) => {
                Err(Failure::Other(format!("its robots.txt answers {status}")))
            }
            Ok(_) | Err(Failure::Redirect(_)) => Ok(None),
            Err(failure) => Err(failure),
        }
    }
}

impl Response {
    fn into_page(self) -> Result<Page, Failure> {
        let Self { address, status, media_type, charset, body } = self;
        if !(200..300).contains(&status) {
            return Err(Failure::Other(format!("the server answers {status}")));
        }
        let is_text = ["text/", "json", "xml", "yaml"].iter().any(|kind| media_type.contains(kind));
        if !is_text && (!media_type.is_empty() || body.contains(&0)) {
            return Err(Failure::Other(format!("it is not text but {media_type}")));
        }
        let is_html =
            media_type.contains("html") || (!is_text && body.trim_ascii_start().starts_with(b"<"));
        let charset = charset.or_else(|| html::charset(&body).filter(|_| is_html));
        let declared = charset.and_then(|name| Encoding::for_label(name.as_bytes()));
        // A page in UTF-16 has a byte-order mark, which `decode` puts above any declaration.
        let (source, ..) = declared.map_or(UTF_8, Encoding::output_encoding).decode(&body);
        let (text, links) = if is_html {
            (html::to_markdown(&source).map_err(Failure::other)?, html::links(&source, &address))
        } else {
            (source.to_string(), markdown_links(&source, &address))
        };
        Ok(Page { address, is_html, text, links })
    }
}

fn markdown_links(markdown: &str, address: &Url) -> Vec<Url> {
    let target = |event| match event {
        Event::Start(Tag::Link { dest_url, .. }) => address.join(&dest_url).ok(),
        _ => None,
    };
    Parser::new(markdown).filter_map(target).collect()
}

fn redirected(from: &Url, location: &[u8], redirects: Redirects) -> Result<Url, Failure> {
    let to = from.join(&String::from_utf8_lossy(location)).ok().filter(is_http);
    let to = to.ok_or_else(|| Failure::Redirect("to no valid address".into()))?;
    // A site on the internet has no reason to send us to this machine or to a bare IP address.
    let has_name = |address: &Url| address.domain().is_some_and(|name| name != "localhost");
    let may_leave = redirects == Redirects::AnyHost && (has_name(&to) || !has_name(from));
    if may_leave || is_same_host(&to, from) {
        return Ok(to);
    }
    Err(Failure::Redirect(format!("to another host, {}", without_password(&to))))
}

pub fn is_http(address: &Url) -> bool {
    matches!(address.scheme(), "http" | "https")
}

/// Another port is another server, except for the step between http and https.
pub fn is_same_host(one: &Url, other: &Url) -> bool {
    is_http(one) && (one.host(), one.port()) == (other.host(), other.port())
}
