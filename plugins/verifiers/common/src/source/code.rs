//! Finding one's way among tokens. Every index is allowed: beyond the end there is "".

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::tokens::{self, Kind, Token};
use crate::discovery::Language;

pub type Span = Range<usize>;

/// How far any search looks ahead, so that no input takes quadratic time.
const MAX_LOOKAHEAD: usize = 300;

pub struct Code<'a> {
    pub language: Language,
    tokens: Vec<Token<'a>>,
    /// For an opening bracket its closing one, and for any other token itself.
    partners: Vec<usize>,
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<'a> Code<'a> {
    pub fn new(text: &'a str, language: Language) -> Self {
        let tokens = tokens::split(text, language);
        let (mut partners, mut open): (Vec<_>, Vec<usize>) = ((0..tokens.len()).collect(), vec![]);
        for (at, token) in tokens.iter().enumerate() {
            let opening = match token.text {
                "(" | "[" | "{" => {
                    open.push(at);
                    continue;
                }
                ")" => "(",
                "]" => "[",
                "}" => "{",
                _ => continue,
            };
            // A stray bracket must not upset the pairs around it.
            if let Some(back) =
                open.iter().rev().take(3).position(|&index| tokens[index].text == opening)
            {
                open.truncate(open.len() - back);
                open.pop().into_iter().for_each(|start| partners[start] = at);
            }
        }
        Self { language, tokens, partners }
    }

    pub fn all(&self) -> Span {
        0..self.tokens.len()
    }

    pub fn at(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| token.text)
    }

    pub fn before(&self, at: usize) -> &'a str {
        self.at(at.wrapping_sub(1))
    }

    /// What stands before the dot, if this token follows one.
    pub fn receiver(&self, at: usize) -> Option<&'a str> {
        (self.before(at) == ".").then(|| self.at(at.wrapping_sub(2)))
    }

    pub fn kind(&self, at: usize) -> Kind {
        self.tokens.get(at).map_or(Kind::Sign, |token| token.kind)
    }

    pub fn line(&self, at: usize) -> u32 {
        self.tokens.get(at).map_or(1, |token| token.line)
    }

    /// The token without its quotes, so that a formatter's choice of them changes nothing.
    pub fn plain(&self, at: usize) -> &'a str {
        self.at(at).trim_matches(['"', '\'', '`'])
    }

    /// Whether the tokens from `at` are those of `phrase`, in which spaces separate them.
    pub fn reads(&self, at: usize, phrase: &str) -> bool {
        phrase.split(' ').zip(at..).all(|(word, at)| self.at(at) == word)
    }

    pub fn holds(&self, mut span: Span, words: &[&str]) -> bool {
        span.any(|at| words.contains(&self.at(at)))
    }

    /// The index after this token, or after the whole group that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.partners.get(at).map_or(at, |&partner| partner) + 1
    }

    pub fn inside(&self, bracket: usize) -> Span {
        bracket + 1..(self.after(bracket) - 1).max(bracket + 1)
    }

    /// The indexes in `span` that are not within its brackets.
    pub fn outermost(&self, span: Span) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(span.start), |&at| Some(self.after(at)))
            .take_while(move |&at| at < span.end)
    }

    fn ahead(&self, from: usize) -> impl Iterator<Item = usize> {
        self.outermost(from..self.tokens.len()).take(MAX_LOOKAHEAD)
    }

    pub fn split(&self, span: Span, separators: &[&str]) -> Vec<Span> {
        let (mut parts, mut start) = (Vec::new(), span.start);
        for at in self.outermost(span.clone()).filter(|&at| separators.contains(&self.at(at))) {
            parts.push(start..at);
            start = at + 1;
        }
        parts.extend((start < span.end).then_some(start..span.end));
        parts
    }

    pub fn opens_statement(&self, at: usize) -> bool {
        let follows_end =
            self.kind(at.wrapping_sub(1)) != Kind::Sign || matches!(self.before(at), ")" | "]");
        let opens_line =
            self.tokens.get(at).is_some_and(|token| token.opens_line && token.kind == Kind::Word);
        matches!(self.before(at), "" | ";" | "{" | "}") || (opens_line && follows_end)
    }

    pub fn statement_end(&self, from: usize) -> usize {
        let ends = |&at: &usize| {
            matches!(self.at(at), ";" | ")" | "]" | "}") || (at > from && self.opens_statement(at))
        };
        self.ahead(from).find(ends).unwrap_or(self.tokens.len().min(from + MAX_LOOKAHEAD))
    }

    /// The block that belongs to the header that begins at `from`.
    pub fn block(&self, from: usize) -> Option<Span> {
        if self.language == Language::Python {
            let colon = self.ahead(from).find(|&at| matches!(self.at(at), ":" | ";"))?;
            return (self.at(colon) == ":").then(|| self.block_or_statement(colon + 1));
        }
        // Go's `if` may hold a statement.
        let may_pause = self.language == Language::Go && self.at(from) == "if";
        let stop = self.ahead(from).find(|&at| match self.at(at) {
            ";" => !may_pause,
            text => matches!(text, "{" | "}" | ")"),
        })?;
        (self.at(stop) == "{").then(|| self.inside(stop))
    }

    pub fn block_or_statement(&self, at: usize) -> Span {
        if self.at(at) == "{" { self.inside(at) } else { at..self.statement_end(at) }
    }

    /// The condition of the `if` at `at`, and what depends on it.
    pub fn branch(&self, at: usize) -> Option<(Span, Span)> {
        if self.language == Language::JavaScript {
            return Some((self.inside(at + 1), self.block_or_statement(self.after(at + 1))));
        }
        let block = self.block(at)?;
        let end =
            self.ahead(at).find(|&index| index + 1 >= block.start || self.at(index) == ":")?;
        Some((self.split(at + 1..end, &[";"]).pop()?, block))
    }

    /// What a condition always is, where that is plain to see.
    pub fn constant(&self, mut condition: Span) -> Option<bool> {
        while self.at(condition.start) == "(" && self.after(condition.start) == condition.end {
            condition = self.inside(condition.start);
        }
        let plain = |span: Span| {
            let is_negated = matches!(self.at(span.start), "!" | "not");
            match self.at(span.start + usize::from(is_negated)) {
                _ if span.len() != 1 + usize::from(is_negated) => self.compares_with_itself(span),
                "true" | "True" | "1" => Some(!is_negated),
                "false" | "False" | "0" | "None" | "null" => Some(is_negated),
                _ => None,
            }
        };
        let conjunction = |span| {
            let terms: Vec<_> = self.split(span, &["&&", "and"]).into_iter().map(plain).collect();
            let all_hold = terms.iter().all(|term| *term == Some(true));
            if terms.contains(&Some(false)) { Some(false) } else { all_hold.then_some(true) }
        };
        let terms: Vec<_> =
            self.split(condition, &["||", "or"]).into_iter().map(conjunction).collect();
        let none_holds = !terms.is_empty() && terms.iter().all(|term| *term == Some(false));
        if terms.contains(&Some(true)) { Some(true) } else { none_holds.then_some(false) }
    }

    fn compares_with_itself(&self, span: Span) -> Option<bool> {
        let sides = self.split(span, &["==", "===", "is", "!=", "!=="]);
        let [left, right] = &sides[..] else { return None };
        self.same(left, right).then(|| !self.at(left.end).starts_with('!'))
    }

    pub fn same(&self, left: &Span, right: &Span) -> bool {
        left.clone().map(|at| self.at(at)).eq(right.clone().map(|at| self.at(at)))
    }

    /// Equal for spans that differ only in layout.
    pub fn digest(&self, span: Span) -> u64 {
        let relevant = span.filter(|&at| !matches!(self.at(at), "," | ";" | "(" | ")"));
        relevant.fold(0, |sum, at| digest((sum, self.plain(at))))
    }

    /// The start of a span, for a message.
    pub fn quote(&self, span: Span) -> String {
        let mut text = String::new();
        for at in span.take(24) {
            let spaced = |at| self.kind(at) != Kind::Sign || matches!(self.at(at), "=" | "==");
            if !text.is_empty() && (self.before(at) == "," || (spaced(at) && spaced(at - 1))) {
                text.push(' ');
            }
            text.extend(self.at(at).chars().take(60));
        }
        text
    }
}
