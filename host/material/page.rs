//! From a page's bytes to its text and its links.

use std::path::Path;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::Regex;
use url::Url;

use crate::error::{Context, Error, Result};

/// Converting recurses once for each level.
const MOST_NESTING: usize = 500;
const STACK_BYTES: usize = 64 << 20;
/// Elements that have no end tag, or often go without.
const UNCLOSED: &str = "area base br col dd dt embed hr img input li link meta option p param source td th tr track wbr";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// By its byte-order mark, else its header, else its `<meta>`, else as UTF-8.
pub fn decode(bytes: &[u8], content_type: &str) -> String {
    static CHARSET: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)charset\s*=\s*["']?([\w-]+)"#));
    let named = |text: &str| Encoding::for_label(CHARSET.captures(text)?[1].as_bytes());
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(2048)]);
    let meta =
        || named(&head).filter(|_| content_type.contains("html")).map(Encoding::output_encoding);
    named(content_type).or_else(meta).unwrap_or(UTF_8).decode(bytes).0.into_owned()
}

pub fn text_of_file(path: &Path, text: &str) -> Result<String> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension != "html" && extension != "htm" {
        return Ok(text.to_owned());
    }
    text_of_html(text).map_err(|error| Error::new(format!("{}: {error}", path.display())))
}

/// As Markdown, without scripts, styles and menus.
pub fn text_of_html(html: &str) -> Result<String> {
    if nesting(html) > MOST_NESTING {
        return Err(Error::new(format!(
            "its elements nest deeper than the limit of {MOST_NESTING}"
        )));
    }
    let skipped = ["script", "style", "noscript", "template", "svg", "nav", "iframe", "img"];
    let convert =
        || htmd::HtmlToMarkdown::builder().skip_tags(skipped.into()).build().convert(html);
    let converted = std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, convert)?;
        thread.join().unwrap_or_else(|_| Err(std::io::ErrorKind::InvalidData.into()))
    });
    converted.context(|| "its HTML cannot be read")
}

fn nesting(html: &str) -> usize {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(/?)([A-Za-z][\w-]*)[^<>]*?(/?)>"));
    let (mut depth, mut deepest) = (0_usize, 0);
    for tag in TAG.captures_iter(html).filter(|tag| tag[3].is_empty()) {
        if !UNCLOSED.split(' ').any(|name| name.eq_ignore_ascii_case(&tag[2])) {
            depth = if tag[1].is_empty() { depth + 1 } else { depth.saturating_sub(1) };
            deepest = deepest.max(depth);
        }
    }
    deepest
}

/// Where an HTML or Markdown page at `address` links to, without fragments.
pub fn links(page: &str, address: &Url, is_html: bool) -> Vec<Url> {
    static HIDDEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?is)<!--.*?-->|<script.*?</script>"));
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?i)<(a|base)\s(?:[^<>]*?\s)?href\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))"#)
    });
    static MARKDOWN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\])\(([^\s)]+)"));
    let (page, mut base, mut links) = (HIDDEN.replace_all(page, ""), address.clone(), Vec::new());
    for found in if is_html { &LINK } else { &MARKDOWN }.captures_iter(&page) {
        let target = found.iter().skip(2).flatten().next().map_or("", |it| it.as_str());
        let Ok(mut target) = base.join(&target.replace("&amp;", "&")) else { continue };
        target.set_fragment(None);
        if found[1].eq_ignore_ascii_case("base") { base = target } else { links.push(target) }
    }
    links
}
