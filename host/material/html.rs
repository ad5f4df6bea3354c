//! An HTML page's text, links and charset.

use std::cell::RefCell;

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
};
use url::Url;

use super::nesting;
use crate::error::{Context, Error, Result};

/// Converting recurses once for each level, and building a deep tree takes quadratic time.
const MAX_NESTING: usize = 500;
const STACK_BYTES: usize = 64 << 20;
/// How far into a page its charset is looked for.
const HEAD_BYTES: usize = 2048;

/// As Markdown, without scripts, styles and menus.
pub fn to_markdown(html: &str) -> Result<String> {
    if nesting::exceeds(html, MAX_NESTING) {
        let message = format!("its elements nest deeper than the limit of {MAX_NESTING}");
        return Err(Error::new(message));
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

/// Where the page at `address` links to. The links in its menus come last.
pub fn links(html: &str, address: &Url) -> Vec<Url> {
    let mut base = address.clone();
    let mut in_text = Vec::new();
    let mut in_menus = Vec::new();
    let mut open_menus = 0_usize;
    for tag in tags(html) {
        let href = attribute(&tag, "href").and_then(|href| base.join(href).ok());
        match (tag.kind, &*tag.name) {
            (TagKind::StartTag, "nav" | "aside") => open_menus += 1,
            (TagKind::EndTag, "nav" | "aside") => open_menus = open_menus.saturating_sub(1),
            (_, "base") => base = href.unwrap_or(base),
            (_, "a") if open_menus > 0 => in_menus.extend(href),
            (_, "a") => in_text.extend(href),
            (_, "meta") => {
                let target = header_parameter(&tag, "refresh", "url");
                in_text.extend(target.and_then(|target| base.join(target).ok()));
            }
            _ => {}
        }
    }
    [in_text, in_menus].concat()
}

/// The charset that a `<meta>` declares.
pub fn charset(page: &[u8]) -> Option<String> {
    let head = String::from_utf8_lossy(&page[..page.len().min(HEAD_BYTES)]);
    let declared = |tag: &Tag| {
        let name = attribute(tag, "charset");
        name.or_else(|| header_parameter(tag, "content-type", "charset")).map(str::to_owned)
    };
    tags(&head).iter().filter(|tag| &*tag.name == "meta").find_map(declared)
}

fn attribute<'a>(tag: &'a Tag, name: &str) -> Option<&'a str> {
    let found = tag.attrs.iter().find(|attribute| &*attribute.name.local == name)?;
    Some(&found.value)
}

/// VALUE in `<meta http-equiv="HEADER" content="...; NAME=VALUE">`.
fn header_parameter<'a>(tag: &'a Tag, header: &str, name: &str) -> Option<&'a str> {
    attribute(tag, "http-equiv").filter(|found| found.eq_ignore_ascii_case(header))?;
    let (key, value) = attribute(tag, "content")?.split_once(';')?.1.split_once('=')?;
    key.trim().eq_ignore_ascii_case(name).then(|| value.trim_matches([' ', '\'', '"']))
}

fn tags(html: &str) -> Vec<Tag> {
    let input = BufferQueue::default();
    input.push_back(html.into());
    let tokenizer = Tokenizer::new(TagCollector::default(), TokenizerOpts::default());
    // It pauses only when the sink asks it to, and this one never does.
    let _ = tokenizer.feed(&input);
    tokenizer.end();
    tokenizer.sink.0.take()
}

#[derive(Default)]
struct TagCollector(RefCell<Vec<Tag>>);

impl TokenSink for TagCollector {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let Token::TagToken(tag) = token else { return TokenSinkResult::Continue };
        let next = match (tag.kind, &*tag.name) {
            (TagKind::StartTag, "script") => TokenSinkResult::RawData(RawKind::ScriptData),
            (TagKind::StartTag, "style" | "textarea") => TokenSinkResult::RawData(RawKind::Rawtext),
            _ => TokenSinkResult::Continue,
        };
        self.0.borrow_mut().push(tag);
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_those_that_a_browser_would_follow_with_menus_last() {
        let html = r#"<meta http-equiv=Refresh content="0; URL='moved?a=b'"><base href="/docs/">
            <nav><a href=menu>m</a></nav><!-- <a href=comment> --><script>"<a href=script>"</script>
            <A title="a > b" data-href=no HREF='x?a=1&amp;b=&#50;'>x</A><a name=top>"#;
        let found = links(html, &"http://site.test/".parse().unwrap());
        let found: Vec<&str> =
            found.iter().map(|link| &link[url::Position::BeforePath..]).collect();
        assert_eq!(found, ["/moved?a=b", "/docs/x?a=1&b=2", "/docs/menu"]);
    }

    #[test]
    fn only_a_meta_tag_declares_a_charset() {
        let old_form = br#"<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=EUC-KR">"#;
        assert_eq!(charset(old_form).as_deref(), Some("EUC-KR"));
        assert_eq!(charset(b"<meta charset=koi8-r>").as_deref(), Some("koi8-r"));
        assert_eq!(charset(b"<script charset=big5></script><p>Set charset=latin1"), None);
    }

    #[test]
    fn nesting_is_what_a_browser_would_build() {
        for deep in ["<div>", "<span/>", "<span></b>", "<span><div></span>", "<dd><li>"] {
            assert!(to_markdown(&deep.repeat(MAX_NESTING + 1)).is_err(), "{deep}");
        }
        for flat in ["<p>a", "<li>a", "<a name=a />", "<svg><path/></svg>", "<p><span>a</p>"] {
            assert!(to_markdown(&flat.repeat(MAX_NESTING + 1)).is_ok(), "{flat}");
        }
    }

    #[test]
    fn formatting_that_is_opened_again_without_end_is_refused() {
        let open: String = (0..100).map(|id| format!("<b id={id}>")).collect();
        assert!(to_markdown(&format!("<p>{open}{}", "<p>a".repeat(100))).is_err());
    }

    #[test]
    fn markup_in_a_script_is_not_nesting() {
        let html = format!("<script>'{}'</script>Text", "<div>".repeat(MAX_NESTING + 1));
        assert_eq!(to_markdown(&html).unwrap(), "Text");
    }
}
