//! Reads pages and what they link to on their own host, within fixed bounds.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::Read;
use std::time::{Duration, Instant};

use texting_robots::Robot;
use url::Url;

use super::{Document, page};
use crate::ui::say;

const HOPS: usize = 2;
const MOST_PAGES: usize = 100;
const MOST_REDIRECTS: usize = 5;
const PAGE_BYTES: usize = 2 << 20;
const ALL_BYTES: usize = 20 << 20;
const PAGE_TIME: Duration = Duration::from_secs(20);
const ALL_TIME: Duration = Duration::from_secs(120);
const NO_TEXT: &str =
    "png jpg jpeg gif svg ico webp css js map woff woff2 zip gz tgz mp3 mp4 dmg exe";

#[derive(Default)]
pub struct Crawled {
    pub documents: Vec<Document>,
    /// What could not be read, and why.
    pub unread: Vec<String>,
}

struct Response {
    address: Url,
    status: u16,
    content_type: String,
    body: Vec<u8>,
}

struct Crawler {
    http: ureq::Agent,
    /// By origin. An error is why nothing there may be read.
    robots: HashMap<String, Result<Option<Robot>, String>>,
    seen: HashSet<Url>,
    bytes: usize,
}

pub fn crawl(mut starts: Vec<Url>) -> Crawled {
    let http = ureq::Agent::config_builder()
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(PAGE_TIME))
        .user_agent(concat!("ralph/", env!("CARGO_PKG_VERSION")));
    let mut crawler = Crawler {
        http: http.build().into(),
        robots: HashMap::new(),
        seen: HashSet::new(),
        bytes: 0,
    };
    starts.iter_mut().for_each(|start| start.set_fragment(None));
    starts.retain(|start| crawler.seen.insert(start.clone()));
    let mut waiting: VecDeque<(Url, usize)> = starts.into_iter().map(|start| (start, 0)).collect();
    let (mut crawled, began) = (Crawled::default(), Instant::now());
    for number in 1.. {
        let limits = [
            (number > MOST_PAGES, format!("{MOST_PAGES} pages")),
            (crawler.bytes > ALL_BYTES, format!("{} MiB", ALL_BYTES >> 20)),
            (began.elapsed() > ALL_TIME, humantime::format_duration(ALL_TIME).to_string()),
        ];
        if let Some((_, limit)) = limits.iter().find(|(reached, _)| *reached && !waiting.is_empty())
        {
            crawled
                .unread
                .push(format!("{} more pages are not read: the limit is {limit}", waiting.len()));
            break;
        }
        let Some((address, hops)) = waiting.pop_front() else { break };
        say::note(&format!("Reading {} ({number} of {})", shown(&address), number + waiting.len()));
        match crawler.read(&address) {
            Ok((document, links)) => {
                let is_wanted =
                    |link: &Url| hops < HOPS && is_same_host(link, &address) && may_be_text(link);
                let links =
                    links.into_iter().filter(|it| is_wanted(it) && crawler.seen.insert(it.clone()));
                waiting.extend(links.map(|link| (link, hops + 1)));
                if crawled.documents.iter().all(|earlier| earlier.text != document.text) {
                    crawled.documents.push(document);
                }
            }
            Err(why) => crawled.unread.push(format!("cannot read {}: {why}", shown(&address))),
        }
    }
    crawled
}

/// Without a password, which must reach neither a prompt nor a file.
pub fn shown(address: &Url) -> String {
    let mut address = address.clone();
    let _ = (address.set_username(""), address.set_password(None));
    address.into()
}

/// Another port is another server. Only the step from http to https is no change.
fn is_same_host(one: &Url, other: &Url) -> bool {
    matches!(one.scheme(), "http" | "https")
        && (one.host(), one.port()) == (other.host(), other.port())
}

fn may_be_text(link: &Url) -> bool {
    let extension = link.path().rsplit_once('.').unwrap_or_default().1;
    !NO_TEXT.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
}

impl Crawler {
    fn read(&mut self, address: &Url) -> Result<(Document, Vec<Url>), String> {
        let Response { address, status, content_type, body } = self.get(address, true)?;
        if !(200..300).contains(&status) {
            return Err(format!("the server answers {status}"));
        }
        let is_text = ["text/", "json", "xml", "yaml"].iter().any(|it| content_type.contains(it));
        if !is_text && (!content_type.is_empty() || body.contains(&0)) {
            return Err(format!("it is not text but {content_type}"));
        }
        let source = page::decode(&body, &content_type);
        let is_html =
            content_type.contains("html") || (!is_text && source.trim_start().starts_with('<'));
        let links = page::links(&source, &address, is_html);
        let text = if is_html {
            page::text_of_html(&source).map_err(|error| error.message)?
        } else {
            source
        };
        Ok((Document { origin: shown(&address), text }, links))
    }

    fn get(&mut self, start: &Url, asks_robots: bool) -> Result<Response, String> {
        let mut address = start.clone();
        for _ in 0..=MOST_REDIRECTS {
            if asks_robots {
                self.ask_robots(&address)?;
            }
            let mut response =
                self.http.get(address.as_str()).call().map_err(|error| error.to_string())?;
            let header = |name| {
                response.headers().get(name).map(|it| String::from_utf8_lossy(it.as_bytes()))
            };
            if let Some(location) =
                header("location").filter(|_| response.status().is_redirection())
            {
                address =
                    address.join(&location).map_err(|_| "it redirects to no valid address")?;
                if !is_same_host(&address, start) {
                    return Err(format!("it redirects to another host, {}", shown(&address)));
                }
                continue;
            }
            let content_type = header("content-type").unwrap_or_default().to_lowercase();
            let mut body = Vec::new();
            let mut reader = response.body_mut().as_reader().take(PAGE_BYTES as u64 + 1);
            reader.read_to_end(&mut body).map_err(|error| error.to_string())?;
            drop(reader);
            self.bytes += body.len();
            if body.len() > PAGE_BYTES {
                return Err(format!("it is larger than the limit of {} MiB", PAGE_BYTES >> 20));
            }
            return Ok(Response {
                address,
                status: response.status().as_u16(),
                content_type,
                body,
            });
        }
        Err(format!("it redirects more than {MOST_REDIRECTS} times"))
    }

    /// As RFC 9309 has it: no file allows everything, and a server that fails allows nothing.
    fn ask_robots(&mut self, address: &Url) -> Result<(), String> {
        let origin = address.origin().ascii_serialization();
        if !self.robots.contains_key(&origin) {
            let file = address.join("/robots.txt").map_err(|error| error.to_string())?;
            let robot = match self.get(&file, false) {
                Ok(Response { status: 200..300, body, .. }) => Ok(Robot::new("ralph", &body).ok()),
                Ok(Response { status: status @ 500.., .. }) => {
                    Err(format!("its robots.txt answers {status}"))
                }
                Err(why) if !why.starts_with("it redirects") => Err(why),
                _ => Ok(None),
            };
            self.robots.insert(origin.clone(), robot);
        }
        match &self.robots[&origin] {
            Ok(Some(robot)) if !robot.allowed(address.as_str()) => {
                Err("robots.txt forbids it".into())
            }
            Ok(_) => Ok(()),
            Err(why) => Err(why.clone()),
        }
    }
}
