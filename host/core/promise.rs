//! Reads a promise out of an agent's final message. A tag that is only mentioned is no promise.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

#[derive(Debug, PartialEq)]
pub enum Promise {
    Done,
    /// With the reason that the agent gave.
    Blocked(String),
}

/// Words that turn a closing tag into talk about the tag: "I cannot yet say ...".
const HEDGES: &str = "not cannot never unable without until unless before when once if will would \
    should shall output print emit reply respond write say";

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)<promise>\s*(?:done|complete|(blocked)([:\s][^<]*)?)\s*</promise>")
        .expect("the pattern is valid")
});

/// The last promise that stands on a line of its own or ends the message, outside a code fence.
pub fn read(message: &str) -> Option<Promise> {
    let prose = without_fenced_code(message.trim_end());
    let lines: Vec<&str> = prose.split('\n').collect();
    let mut blocked = None;
    for (index, line) in lines.iter().enumerate() {
        if line.trim_start().starts_with('>') {
            continue;
        }
        let Some(tag) = TAG.captures_iter(line).last() else { continue };
        let (whole, gives_up) = (tag.get_match(), tag.get(1).is_some());
        let (before, after) = (&line[..whole.start()], &line[whole.end()..]);
        let alone = is_decoration(before) && (gives_up || is_decoration(after));
        if alone || (index + 1 == lines.len() && are_last_words(before, after)) {
            blocked = Some(gives_up);
        }
    }
    blocked.map(|blocked| if blocked { Promise::Blocked(reason(message)) } else { Promise::Done })
}

fn without_fenced_code(message: &str) -> String {
    // Markdown sees no fences inside HTML, and a promise looks like HTML.
    let markdown = message.replace('<', "x");
    let mut prose = String::new();
    let mut copied = 0;
    for (event, range) in Parser::new(&markdown).into_offset_iter() {
        let is_fenced = match event {
            Event::Start(Tag::CodeBlock(kind)) => kind.is_fenced(),
            Event::Code(_) => markdown[range.clone()].starts_with("```"),
            _ => false,
        };
        if is_fenced {
            prose += &message[copied..range.start];
            prose += "[code]\n";
            copied = range.end;
        }
    }
    prose + &message[copied..]
}

fn is_decoration(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || "*_`.!。".contains(c))
}

fn are_last_words(before: &str, after: &str) -> bool {
    let quoted = after.contains('`') || before.trim_end().ends_with(['"', '\'', '“', '「', '`']);
    let sentence =
        before.rsplit(['.', '!', '?', ';', '。']).next().unwrap_or(before).to_lowercase();
    let mut words = sentence.split(|c: char| !c.is_alphabetic() && !"'’".contains(c));
    let hedges = |word: &str| {
        ["n't", "n’t", "'ll", "’ll"].iter().any(|ending| word.ends_with(ending))
            || HEDGES.split_whitespace().any(|hedge| hedge == word)
    };
    is_decoration(after) && !quoted && !words.any(hedges)
}

/// The words in and after the last tag come first, since a short view shows only the start.
fn reason(message: &str) -> String {
    let (earlier, last) =
        message.split_at(TAG.find_iter(message).last().map_or(0, |it| it.start()));
    let words = |text| TAG.replace_all(text, "$2").trim().trim_start_matches([':', ' ']).to_owned();
    let last = Some(words(last)).filter(|last| !is_decoration(last)).unwrap_or_default();
    format!("{last}\n\n{}", words(earlier)).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn read(message: &str) -> Option<Promise> {
        super::read(&message.replace("TAG", "<promise>DONE</promise>"))
    }

    #[test]
    fn a_tag_on_its_own_line_or_as_the_last_words_is_a_claim() {
        for message in [
            "TAG",
            "Added it.\r\n\r\n  TAG\r\nThanks.",
            "**TAG**\n",
            "`TAG`",
            "It did not pass at first. Now it does: TAG.",
            "完了しました。TAG",
            "```\ncode\n```\n<Promise> complete </Promise>",
        ] {
            assert_eq!(read(message), Some(Promise::Done), "{message}");
        }
    }

    #[test]
    fn a_tag_that_is_only_mentioned_is_no_claim() {
        for message in [
            "I will print TAG when the tests pass.",
            "The tests fail, so I can't claim TAG",
            "When it works I'll send TAG.",
            "You asked for \"TAG\"",
            "The marker is `TAG`",
            "Done: TAG\nBut two tests still fail.",
            "```\nTAG\n```",
            "~~~text\nTAG",
            "````\n```\nTAG\n```\n````",
            "```TAG```",
            "> TAG",
            "<promise>DONE soon</promise>",
            "Shall I send TAG?",
        ] {
            assert_eq!(read(message), None, "{message}");
        }
    }

    #[test]
    fn the_reason_for_a_block_is_found_wherever_it_stands() {
        for message in [
            "No API key.\n<promise>BLOCKED</promise>",
            "<promise>BLOCKED</promise>: No API key.",
            "<promise>BLOCKED: No API key.</promise>",
            "TAG\nNo API key. <promise>BLOCKED</promise>",
        ] {
            assert_eq!(read(message), Some(Promise::Blocked("No API key.".into())), "{message}");
        }
        let cause_first = Promise::Blocked("No API key.\n\nI looked.".into());
        assert_eq!(read("I looked.\n<promise>BLOCKED</promise> No API key."), Some(cause_first));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn only_the_place_of_the_tag_matters(prose in "[^`~]{0,200}", word in "[a-z]{1,9}") {
            prop_assert_eq!(read(&format!("{prose}\nTAG\n")), Some(Promise::Done));
            prop_assert_eq!(read(&format!("{prose}\n```\nTAG\n```")), None);
            prop_assert_eq!(read(&format!("{prose}\n{word} TAG {word}")), None);
        }
    }
}
