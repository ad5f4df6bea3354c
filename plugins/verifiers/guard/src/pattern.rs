//! Runners select files by globs, regular expressions and plain prefixes. This reads all three
//! loosely, as the plain pieces that a path must hold in order.

const MAX_VARIANTS: usize = 256;

pub struct Pattern(Vec<Vec<String>>);

impl Pattern {
    pub fn new(pattern: &str) -> Self {
        let pattern: String =
            pattern.replace("<rootDir>", "").replace("...", "*").chars().take(500).collect();
        let (mut open, mut variants) = (vec![pattern], Vec::new());
        while let Some(variant) = open.pop().filter(|_| variants.len() < MAX_VARIANTS) {
            match alternatives(&variant) {
                Some(more) => open.extend(more),
                None => variants.extend(variant.split('|').map(pieces)),
            }
        }
        Self(variants)
    }

    pub fn matches(&self, path: &str) -> bool {
        let path = format!("/{path}/");
        self.0.iter().any(|pieces| {
            let mut rest = path.as_str();
            pieces.iter().all(|piece| {
                rest.split_once(piece.as_str()).map(|halves| rest = halves.1).is_some()
            })
        })
    }
}

/// The patterns that result from choosing within the first `(a|b)` or `{a,b}`.
fn alternatives(pattern: &str) -> Option<Vec<String>> {
    let (before, after) = pattern.split_once([')', '}'])?;
    let (before, choices) = before.rsplit_once(['(', '{'])?;
    let is_optional = before.ends_with('?') || after.starts_with('?');
    let (before, after) = (before.trim_end_matches(['?', '+', '@']), after.trim_start_matches('?'));
    let choices =
        choices.trim_start_matches("?:").split(['|', ',']).chain(is_optional.then_some(""));
    Some(choices.map(|choice| format!("{before}{choice}{after}")).collect())
}

fn pieces(pattern: &str) -> Vec<String> {
    let pattern =
        pattern.trim_start_matches("./").replace("**/", "*").replace(".*", "*").replace(".+", "*");
    let (mut plain, mut in_class) = (String::new(), false);
    for letter in pattern.chars() {
        match letter {
            '[' | ']' => (in_class, plain) = (letter == '[', plain + "*"),
            _ if in_class => {}
            '?' => {
                plain.pop();
                plain.push('*');
            }
            '\\' | '^' | '$' => {}
            _ => plain.push(letter),
        }
    }
    // A bare name such as `lib` is a whole folder's, and no part of `library.test.js`.
    if plain.chars().all(char::is_alphanumeric) && !plain.is_empty() {
        plain = format!("/{plain}/");
    } else if plain.starts_with(char::is_alphanumeric) && plain.contains('/') {
        plain.insert(0, '/');
    }
    plain.split('*').filter(|piece| !matches!(*piece, "" | ".")).map(str::to_owned).collect()
}

/// The first of `files` that `old` took and `new` does not. No patterns take all.
pub fn first_lost<'a>(files: &'a [String], old: &[String], new: &[String]) -> Option<&'a String> {
    let read =
        |all: &[String]| all.iter().take(100).map(|text| Pattern::new(text)).collect::<Vec<_>>();
    let (old, new) = (read(old), read(new));
    let takes = |all: &[Pattern], path: &str| {
        all.is_empty() || all.iter().any(|pattern| pattern.matches(path))
    };
    files.iter().find(|path| {
        // A first selection that leaves these out is no loss: they have runs of their own.
        let is_aside = ["example", "doc", "e2e", "bench", "script"]
            .iter()
            .any(|prefix| path.split('/').rev().skip(1).any(|part| part.starts_with(prefix)));
        takes(&old, path) && !takes(&new, path) && !(old.is_empty() && is_aside)
    })
}
