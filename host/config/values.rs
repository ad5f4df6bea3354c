//! Values that are typed the same way in a file and after a flag. Each error says what to write.

use std::time::Duration;

use crate::files::sha256;

/// "90s", "1h30m", "2 days". Zero and "off" are both `Duration::ZERO`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // Keeps every deadline far from what an `Instant` can hold.
    const MAX_SPAN: Duration = Duration::from_hours(24 * 366 * 10);
    // In lower case, since "60M" would be sixty months.
    let text = text.trim().to_lowercase();
    if ["0", "off", "none", "false"].contains(&text.as_str()) {
        return Ok(Duration::ZERO);
    }
    match humantime::parse_duration(&text) {
        Ok(span) if span <= MAX_SPAN => Ok(span),
        Ok(_) => Err("write ten years or less, or \"off\"".into()),
        Err(_) if text.parse::<u32>().is_ok() => {
            Err(format!("add a unit: \"{text}s\", \"{text}m\" or \"{text}h\""))
        }
        Err(_) => Err("write a number and a unit, such as \"90s\", \"15m\" or \"1h30m\"".into()),
    }
}

/// US dollars: "20", "2.50", "$20".
pub fn parse_cost(text: &str) -> Result<f64, String> {
    let text = text.trim().to_lowercase();
    let digits = text.trim_start_matches('$').trim_end_matches("usd").trim();
    let cost = digits.parse().ok().filter(|cost: &f64| cost.is_finite() && *cost > 0.0);
    cost.ok_or_else(|| "write US dollars above zero, such as 20 or 2.50".into())
}

/// A short name in kebab case that is valid in a branch and a file name. Letters of every script
/// are kept, and a slug stays unchanged.
pub fn slug(text: &str) -> String {
    const MAX_CHARACTERS: usize = 48;
    // Accents and voicing marks come apart from their letters in file names from macOS.
    let in_word = |c: char| {
        c.is_alphanumeric() || matches!(c, '\u{300}'..='\u{36f}' | '\u{3099}' | '\u{309a}')
    };
    let lower = text.to_lowercase().replace(['\'', '’'], "");
    let mut words = lower.split(|c| !in_word(c)).filter(|word| !word.is_empty());
    let mut slug: String = match words.next() {
        Some(first) => first.chars().take(MAX_CHARACTERS).collect(),
        None if text.trim().is_empty() => return "loop".into(),
        None => return format!("loop-{}", &sha256(text.as_bytes())[..6]),
    };
    for word in words {
        if slug.chars().count() + 1 + word.chars().count() > MAX_CHARACTERS {
            break;
        }
        slug.extend(["-", word]);
    }
    slug
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn lengths_of_time() {
        for (text, seconds) in [("90s", 90), ("1h 30m", 5400), ("60M", 3600), (" Off", 0), ("0", 0)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        assert!(parse_duration("60").unwrap_err().contains("\"60m\""));
        for text in ["", "-5m", "soon", "1:30", "99999999999y", "500y"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn costs() {
        for text in ["2.5", "$2.50", " 2.5 USD"] {
            assert_eq!(parse_cost(text), Ok(2.5), "{text}");
        }
        for text in ["", "0", "-1", "nan", "inf", "2,50", "€2"] {
            assert!(parse_cost(text).is_err(), "{text}");
        }
    }

    #[test]
    fn slugs() {
        assert_eq!(slug("Add the user's Task Priorities!"), "add-the-users-task-priorities");
        assert_eq!(
            slug("タスクに優先度レベル(高/中/低)を追加"),
            "タスクに優先度レベル-高-中-低-を追加"
        );
        assert_eq!(slug("작업 우선순위 추가"), "작업-우선순위-추가");
        assert_eq!(slug("../$(rm -rf ~).lock"), "rm-rf-lock");
        assert_eq!(slug(&"word ".repeat(40)), ["word"; 9].join("-"));
        assert_ne!(slug("🚀"), slug("🎉"));
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn any_text_has_a_safe_slug(text in prop::collection::vec(any::<char>(), 0..120)) {
            let name = slug(&String::from_iter(text));
            prop_assert!((1..200).contains(&name.len()) && !name.starts_with('-'));
            prop_assert!(name.chars().all(|c| !c.is_ascii() || c.is_alphanumeric() || c == '-'));
            prop_assert_eq!(slug(&name), name);
        }
    }
}
