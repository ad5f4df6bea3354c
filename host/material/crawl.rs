//! Which pages of a site are read, and in what order.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use url::Url;

use super::fetch::{Fetcher, Page, Redirects, is_same_host};
use super::{Document, MAX_TOTAL_BYTES, Notice, without_password};

const MAX_HOPS: usize = 2;
const MAX_PAGES: usize = 100;
const MAX_TIME: Duration = Duration::from_secs(120);
/// How many folders below a site's root an llms.txt is looked for.
const MAX_INDEX_DEPTH: usize = 3;
const NOT_TEXT: &str =
    "png jpg jpeg gif svg ico webp css js map woff woff2 zip gz tgz mp3 mp4 dmg exe";

struct Visit {
    address: Url,
    /// How many links away from a given address it is.
    hops: usize,
}

struct Crawler<'a> {
    fetcher: Fetcher,
    notify: &'a mut dyn FnMut(Notice),
    /// The given addresses, after their redirects.
    starts: Vec<Url>,
    /// The given addresses and the pages under them. They go before all `others`.
    preferred: VecDeque<Visit>,
    others: VecDeque<Visit>,
    seen: HashSet<Url>,
    /// For a page, the Markdown version of it that an llms.txt lists.
    markdown_versions: HashMap<Url, Url>,
    pages_requested: usize,
    documents: Vec<Document>,
}

/// Reads the `given` pages, and what they link to on their own hosts.
pub fn crawl(given: Vec<Url>, notify: &mut dyn FnMut(Notice)) -> Vec<Document> {
    let mut crawler = Crawler {
        fetcher: Fetcher::new(),
        notify,
        starts: Vec::new(),
        preferred: VecDeque::new(),
        others: VecDeque::new(),
        seen: HashSet::new(),
        markdown_versions: HashMap::new(),
        pages_requested: 0,
        documents: Vec::new(),
    };
    given.into_iter().for_each(|address| crawler.enqueue(address, 0));
    let began = Instant::now();
    while let Some(visit) = crawler.preferred.pop_front().or_else(|| crawler.others.pop_front()) {
        let left = 1 + crawler.preferred.len() + crawler.others.len();
        if let Some(limit) = crawler.limit_reached(began.elapsed()) {
            let message = format!("{left} more pages are not read: the limit is {limit}");
            (crawler.notify)(Notice::Skipped(message));
            break;
        }
        let address = without_password(&visit.address);
        let done = crawler.pages_requested;
        (crawler.notify)(Notice::Reading(format!("{address} ({} of {})", done + 1, done + left)));
        crawler.visit(&visit);
    }
    crawler.documents
}

impl Crawler<'_> {
    fn limit_reached(&self, elapsed: Duration) -> Option<String> {
        if self.pages_requested >= MAX_PAGES {
            Some(format!("{MAX_PAGES} pages"))
        } else if self.fetcher.bytes_read > MAX_TOTAL_BYTES {
            Some(format!("{} MiB", MAX_TOTAL_BYTES >> 20))
        } else {
            (elapsed > MAX_TIME).then(|| humantime::format_duration(MAX_TIME).to_string())
        }
    }

    fn visit(&mut self, &Visit { ref address, hops }: &Visit) {
        let is_given = hops == 0;
        let redirects = if is_given { Redirects::AnyHost } else { Redirects::SameHost };
        self.pages_requested += 1;
        let page = match self.fetcher.page(address, redirects) {
            Ok(page) => page,
            Err(failure) => {
                let message = format!("cannot read {}: {failure}", without_password(address));
                return (self.notify)(Notice::Skipped(message));
            }
        };
        self.seen.insert(page.address.clone());
        let mut index = None;
        if is_given {
            self.starts.push(page.address.clone());
            index = self.read_index(&page.address);
        }
        for page in [page].into_iter().chain(index) {
            self.keep(page, hops);
        }
    }

    /// The llms.txt nearest to `start`: a list of the site's pages that is meant for agents.
    fn read_index(&mut self, start: &Url) -> Option<Page> {
        let path = format!("{}/", section(start));
        let folders = path.match_indices('/').take(MAX_INDEX_DEPTH + 1);
        let folders: Vec<&str> = folders.map(|(end, _)| &path[..end]).collect();
        let index = folders.iter().rev().find_map(|folder| {
            let mut address = start.join("/").ok()?;
            address.set_path(&format!("{folder}/llms.txt"));
            self.seen.insert(address.clone()).then_some(())?;
            self.pages_requested += 1;
            // Some servers answer every address with their home page.
            self.fetcher.page(&address, Redirects::SameHost).ok().filter(|page| !page.is_html)
        })?;
        (self.notify)(Notice::Reading(without_password(&index.address)));
        for link in &index.links {
            if let Some(Ok(page)) = link.as_str().strip_suffix(".md").map(Url::parse) {
                self.markdown_versions.insert(page, link.clone());
            }
        }
        Some(index)
    }

    fn keep(&mut self, Page { address, text, links, .. }: Page, hops: usize) {
        let is_wanted =
            |link: &Url| hops < MAX_HOPS && is_same_host(link, &address) && may_be_text(link);
        links.into_iter().filter(is_wanted).for_each(|link| self.enqueue(link, hops + 1));
        if self.documents.iter().all(|earlier| earlier.text != text) {
            self.documents.push(Document { origin: without_password(&address), text });
        }
    }

    fn enqueue(&mut self, mut address: Url, hops: usize) {
        address.set_fragment(None);
        let address = self.markdown_versions.get(&address).cloned().unwrap_or(address);
        if !self.seen.insert(address.clone()) {
            return;
        }
        let is_preferred = hops == 0 || self.starts.iter().any(|start| is_under(&address, start));
        let queue = if is_preferred { &mut self.preferred } else { &mut self.others };
        queue.push_back(Visit { address, hops });
    }
}

/// `/docs/tags` for each of `/docs/tags/`, `/docs/tags.html` and `/docs/tags/index.html`.
fn section(address: &Url) -> &str {
    let endings = [".md", ".html", ".htm", "/index", "/"];
    endings.iter().fold(address.path(), |path, ending| path.strip_suffix(ending).unwrap_or(path))
}

fn is_under(link: &Url, start: &Url) -> bool {
    let rest = section(link).strip_prefix(section(start));
    is_same_host(link, start) && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn may_be_text(link: &Url) -> bool {
    let extension = link.path().rsplit_once('.').unwrap_or_default().1;
    !NOT_TEXT.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_under_a_path_however_that_is_spelled() {
        let url = |path: &str| Url::parse("http://site.test").unwrap().join(path).unwrap();
        for start in ["/docs/tags", "/docs/tags/", "/docs/tags.html", "/docs/tags/index.html"] {
            assert!(is_under(&url("/docs/tags/adding"), &url(start)), "{start}");
            assert!(is_under(&url("/docs/tags.md"), &url(start)), "{start}");
            assert!(!is_under(&url("/docs/tagsets/"), &url(start)), "{start}");
        }
    }
}
