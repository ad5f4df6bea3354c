//! Hiding the values of environment variables that look like secrets.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memchr_iter;
use memchr::memmem::Finder;

const MASK: &[u8] = b"[masked]";
/// A shorter value would be found in ordinary text.
const MIN_LENGTH: usize = 8;

/// A name is a secret's if one of its words ends in one of these,
const ENDINGS: &str = "KEY KEYS TOKEN SECRET SECRETS PASSWORD PASSWD PASSPHRASE CREDENTIAL \
    CREDENTIALS COOKIE AUTHORIZATION WEBHOOK";
/// or its last word is one of these,
const LAST_WORDS: &str = "AUTH DSN HEADERS JWT PASS PAT PWD TOKENS";
/// unless its last word says that it only describes one.
const DESCRIPTIONS: &str = "DIR FILE METHOD MODE NAME PATH TTL TYPE";

static VARIABLES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    variables.collect()
});
static INHERITED: LazyLock<Secrets> = LazyLock::new(|| Secrets::default().and(&VARIABLES));

/// The names of the secrets of ralph's own environment whose values are in `bytes`.
pub fn variables_in(bytes: &[u8]) -> impl Iterator<Item = &'static str> {
    // Of several lines only the longest counts, since the others may be any key's header.
    static NAMED: LazyLock<Vec<(&str, Secrets)>> = LazyLock::new(|| {
        let named = |(name, value): &'static (String, String)| {
            let longest = value.lines().rev().max_by_key(|line| line.len())?;
            let secrets = Secrets::default().and(&[(name.clone(), longest.to_owned())]);
            (!secrets.0.is_empty()).then_some((name.as_str(), secrets))
        };
        VARIABLES.iter().filter_map(named).collect()
    });
    let is_there = move |secrets: &Secrets| secrets.0.iter().any(|form| form.find(bytes).is_some());
    NAMED.iter().filter(move |(_, secrets)| is_there(secrets)).map(|(name, _)| *name)
}

/// `text` without the secrets of ralph's own environment.
pub fn mask(text: &str) -> Cow<'_, str> {
    INHERITED.mask(text)
}

#[derive(Clone, Default)]
pub struct Secrets(Vec<Finder<'static>>);

impl Secrets {
    /// Those of ralph's own environment and of `variables`.
    pub fn with(variables: &[(String, String)]) -> Self {
        INHERITED.clone().and(variables)
    }

    fn and(mut self, variables: &[(String, String)]) -> Self {
        let values = variables.iter().flat_map(|(name, value)| secret_parts(name, value));
        for value in values {
            let quoted = serde_json::Value::from(value).to_string();
            for form in [value, &quoted[1..quoted.len() - 1]] {
                if self.0.iter().all(|known| known.needle() != form.as_bytes()) {
                    self.0.push(Finder::new(form).into_owned());
                }
            }
        }
        self
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match self.hide(text.as_bytes(), text.len()).0 {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(masked) => into_text(masked).into(),
        }
    }

    /// The start of `bytes`, masked, and how much of them that is: `end`, or more to finish a secret.
    fn hide<'t>(&self, bytes: &'t [u8], end: usize) -> (Cow<'t, [u8]>, usize) {
        let mut found: Vec<Range<usize>> = Vec::new();
        for secret in &self.0 {
            let starts = secret.find_iter(bytes).take_while(|&start| start < end);
            found.extend(starts.map(|start| start..start + secret.needle().len()));
        }
        if found.is_empty() {
            return (bytes[..end].into(), end);
        }
        found.sort_unstable_by_key(|range| (range.start, Reverse(range.end)));
        let mut masked = Vec::with_capacity(end);
        let mut done = 0;
        for range in found {
            if range.start >= done {
                masked.extend_from_slice(&bytes[done..range.start]);
                masked.extend_from_slice(MASK);
            }
            done = done.max(range.end);
        }
        masked.extend_from_slice(&bytes[done.min(end)..end]);
        (masked.into(), done.max(end))
    }

    /// Where the tail of `bytes` begins that could be the start of a secret.
    fn undecided_from(&self, bytes: &[u8]) -> usize {
        let starts = self.0.iter().map(Finder::needle).filter_map(|secret| {
            let from = bytes.len().saturating_sub(secret.len() - 1);
            let mut starts = memchr_iter(secret[0], &bytes[from..]).map(|at| from + at);
            starts.find(|&start| secret.starts_with(&bytes[start..]))
        });
        starts.min().unwrap_or(bytes.len())
    }
}

/// Masks a stream that may be broken anywhere, by holding back what may be the start of a secret.
pub struct Masker<'a> {
    secrets: &'a Secrets,
    held: Vec<u8>,
}

impl<'a> Masker<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, held: Vec::new() }
    }

    pub fn push<'t>(&mut self, bytes: &'t [u8]) -> Cow<'t, [u8]> {
        if self.held.is_empty() {
            return self.pass(bytes);
        }
        let joined = [&self.held, bytes].concat();
        self.pass(&joined).into_owned().into()
    }

    /// Returns what was held back.
    pub fn flush(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        self.secrets.hide(&held, held.len()).0.into_owned()
    }

    fn pass<'t>(&mut self, bytes: &'t [u8]) -> Cow<'t, [u8]> {
        let (masked, used) = self.secrets.hide(bytes, self.secrets.undecided_from(bytes));
        self.held = bytes[used..].to_vec();
        masked
    }
}

/// Secrets are text, so masking text only ever cuts it between characters.
pub fn into_text(masked: Vec<u8>) -> String {
    String::from_utf8(masked).unwrap_or_default()
}

pub fn is_secret(name: &str, value: &str) -> bool {
    !secret_parts(name, value).is_empty()
}

/// What to hide of one variable. Output is read line by line, so a value is hidden line by line.
fn secret_parts<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let name = name.to_ascii_uppercase();
    let is_path = || value.starts_with('/') && Path::new(value).exists();
    let whole = (is_secret_name(&name) && !is_path()).then_some(value);
    let parts = whole.into_iter().chain(password_in_url(value)).flat_map(str::lines).map(str::trim);
    // DB_PASSWORD=password hides nothing, and masking it would garble every use of the word.
    let is_placeholder = |part: &str| {
        name.contains(&part.to_ascii_uppercase()) || part.eq_ignore_ascii_case("password")
    };
    parts.filter(|part| part.len() >= MIN_LENGTH && !is_placeholder(part)).collect()
}

fn is_secret_name(name: &str) -> bool {
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let ends_in = |list: &str| list.split(' ').any(|word| words.last() == Some(&word));
    let is_secret_word = |word: &&str| ENDINGS.split(' ').any(|ending| word.ends_with(ending));
    (words.iter().any(is_secret_word) && !ends_in(DESCRIPTIONS))
        || (ends_in(LAST_WORDS) && name != "PWD")
}

fn password_in_url(value: &str) -> Option<&str> {
    let (scheme, rest) = value.split_once("://")?;
    let (user, password) = rest.split('/').next()?.rsplit_once('@')?.0.split_once(':')?;
    (password != user && password != scheme).then_some(password)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(variables: &[(&str, &str)]) -> Secrets {
        let owned = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        Secrets::default().and(&owned.collect::<Vec<_>>())
    }

    #[test]
    fn a_secret_is_known_by_its_name() {
        let is_hidden = |name| secrets(&[(name, "a1b2c3d4")]).mask("a1b2c3d4") == "[masked]";
        for name in "API_KEY api_key_2 GH_PAT PGPASSWORD npm_config__authToken MYSQL_PWD".split(' ')
        {
            assert!(is_hidden(name), "{name}");
        }
        for name in "PATH PWD GIT_AUTHOR_NAME SSH_AUTH_SOCK KEYMAP TOKEN_FILE AUTH_TYPE".split(' ')
        {
            assert!(!is_hidden(name), "{name}");
        }
    }

    #[test]
    fn what_is_short_a_placeholder_or_a_path_is_left() {
        for (name, value) in [
            ("API_KEY", "1234567"),
            ("API_KEY", ""),
            ("POSTGRES_PASSWORD", "postgres"),
            ("DB_PASS", "password"),
            ("DATABASE_URL", "postgres://postgres:postgres@localhost/db"),
            ("CLOUD_CREDENTIALS", "/dev/null"),
        ] {
            assert_eq!(secrets(&[(name, value)]).mask(value), value);
        }
    }

    #[test]
    fn a_secret_is_hidden_in_json_in_lines_and_in_a_url() {
        let secrets = secrets(&[
            ("A_TOKEN", r#"say "a\b""#),
            ("A_KEY", "first-line\r\nsecond-line\n"),
            ("DATABASE_URL", "db://me:p@ssw0rd!@host/a@b"),
        ]);
        let text = r#"{"a":"say \"a\\b\""} second-line, first-line\r\n me:p@ssw0rd!@host"#;
        assert_eq!(
            secrets.mask(text),
            r#"{"a":"[masked]"} [masked], [masked]\r\n me:[masked]@host"#
        );
    }

    #[test]
    fn a_stream_is_masked_wherever_it_is_broken() {
        let secrets =
            secrets(&[("A_KEY", "abababab"), ("B_KEY", "abababab-more"), ("C_KEY", "秘密の鍵")]);
        let stream = "aabababab-more abababab-秘密の鍵秘密の鍵 abababab 秘密 abababab-mo";
        let masked = "a[masked] [masked]-[masked][masked] [masked] 秘密 [masked]-mo";
        assert_eq!(secrets.mask(stream), masked);
        for size in 1..=stream.len() {
            let mut masker = Masker::new(&secrets);
            let pieces = stream.as_bytes().chunks(size);
            let mut passed: Vec<u8> =
                pieces.flat_map(|piece| masker.push(piece).into_owned()).collect();
            passed.extend(masker.flush());
            assert_eq!(into_text(passed), masked, "in pieces of {size}");
        }
    }

    #[test]
    fn less_than_one_secret_is_ever_held_back() {
        let secrets = secrets(&[("A_KEY", "aaaaaaaa")]);
        let mut masker = Masker::new(&secrets);
        for _ in 0..100 {
            masker.push(b"aaaaa");
            assert!(masker.held.len() < 8);
        }
    }
}
