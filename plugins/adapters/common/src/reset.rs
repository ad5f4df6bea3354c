//! Reading when a rate limit ends from the words of its error.

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// What comes just before the time. A bar comes before a Unix time.
const CUES: &[&str] = &["try again", "retry", "reset", "reached|"];

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// The Unix time that lower-case `words` name: after a delay, at a time of the local day, on a
/// date, or outright.
pub fn stated(words: &str, now: u64, utc_offset_seconds: i32) -> Option<u64> {
    let now = i64::from(u32::try_from(now).ok()?);
    let mut cues = CUES.iter().flat_map(|cue| words.match_indices(cue));
    let instant = cues.find_map(|(at, cue)| {
        let rest = &words[at + cue.len()..];
        let tokens = tokens(rest);
        let filler = |token: &&&str| {
            ["s", "at", "in", "on", "after", "delay", "seconds", ":"].contains(token)
        };
        let (lead, tokens) = tokens.split_at(tokens.iter().take_while(filler).count());
        let offset = if tokens.contains(&"utc") { 0 } else { utc_offset_seconds.into() };
        unix_time(tokens)
            .or_else(|| timestamp(tokens))
            .or_else(|| Some(local_time(tokens, now + offset)? - offset))
            .or_else(|| Some(now + delay(lead, tokens)?))
    });
    instant?.try_into().ok()
}

/// The first numbers, words and colons of `text`.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while tokens.len() < 20 {
        text = text.trim_start_matches(|c: char| !c.is_ascii_alphanumeric() && c != ':');
        let rest = match text.bytes().next() {
            None => break,
            Some(b':') => &text[1..],
            Some(b'0'..=b'9') => text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.'),
            Some(_) => text.trim_start_matches(|c: char| c.is_ascii_alphabetic()),
        };
        tokens.push(text[..text.len() - rest.len()].trim_end_matches('.'));
        text = rest;
    }
    tokens
}

/// A number small enough for any arithmetic here.
fn number(token: &str) -> Option<i64> {
    token.split('.').next()?.parse::<u32>().ok().map(i64::from)
}

fn unix_time(tokens: &[&str]) -> Option<i64> {
    number(tokens.first()?).filter(|seconds| *seconds > 1_000_000_000)
}

/// `2026-12-25t18:00:00z`. Without the `z` the zone is the provider's, and unknown.
fn timestamp(tokens: &[&str]) -> Option<i64> {
    let [year, month, day, "t", hour, ":", minute, ":", second, "z", ..] = tokens else {
        return None;
    };
    let date = days_since_epoch(number(year)?, number(month)?, number(day)?);
    Some(date * DAY + number(hour)? * HOUR + number(minute)? * 60 + number(second)?)
}

/// `2 days 3 hours`, `1h2m3s`, `31.2s`, or the bare seconds of a `retry-after`.
fn delay(lead: &[&str], tokens: &[&str]) -> Option<i64> {
    let tokens: Vec<_> = tokens.iter().copied().filter(|token| *token != "and").collect();
    let parts = tokens.chunks_exact(2).map_while(|pair| {
        let unit = match pair[1].trim_end_matches('s') {
            "d" | "day" => DAY,
            "h" | "hr" | "hour" => HOUR,
            "m" if pair[1] == "ms" => return Some(number(pair[0])? / 1000 + 1),
            "m" | "min" | "minute" => 60,
            "" | "sec" | "second" => 1,
            _ => return None,
        };
        let fraction = pair[0].split_once('.').and_then(|(_, digits)| number(digits.get(..1)?));
        Some(number(pair[0])? * unit + fraction.map_or(0, |tenths| ((tenths + 1) * unit + 9) / 10))
    });
    let bare =
        || number(tokens.first()?).filter(|_| lead.ends_with(&[":"]) && !lead.contains(&"at"));
    parts.reduce(|sum, part| sum + part).or_else(bare)
}

/// `3pm`, `10:57 am`, `dec 26 at 3pm` or `dec 26th, 2026 15:05`, in local seconds.
fn local_time(tokens: &[&str], now: i64) -> Option<i64> {
    let month =
        MONTHS.iter().position(|month| tokens.first().is_some_and(|t| t.starts_with(month)));
    let Some(month) = month else {
        let today = now - now.rem_euclid(DAY) + time_of_day(tokens)?;
        // A time just gone was rounded down, or the clocks differ. It does not mean tomorrow.
        let mut candidates = [today - DAY, today, today + DAY].into_iter();
        return candidates.find(|time| *time > now - HOUR).filter(|time| *time > now);
    };
    let day = number(tokens.get(1)?)?;
    let time = (2..tokens.len().min(6)).find_map(|at| time_of_day(&tokens[at..])).unwrap_or(0);
    let last_year = 1969 + now / (365 * DAY);
    (last_year..last_year + 3)
        .map(|year| days_since_epoch(year, month as i64 + 1, day) * DAY + time)
        .find(|time| (now..now + 62 * DAY).contains(time))
}

fn time_of_day(tokens: &[&str]) -> Option<i64> {
    let (hour, minute, rest) = match tokens {
        [hour, ":", minute, ":", _, rest @ ..] | [hour, ":", minute, rest @ ..] => {
            (number(hour)?, number(minute)?, rest)
        }
        [hour, "am" | "pm", ..] => (number(hour)?, 0, &tokens[1..]),
        _ => return None,
    };
    let hour = match rest.first() {
        Some(&"am") => hour % 12,
        Some(&"pm") => hour % 12 + 12,
        _ => hour,
    };
    (hour < 24 && minute < 60).then_some(hour * HOUR + minute * 60)
}

fn days_since_epoch(year: i64, month: i64, day: i64) -> i64 {
    // Years are counted from March, which puts the leap day last.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 719_469
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-12-25 09:00 UTC.
    const NOW: u64 = 1_798_189_200;

    fn wait(words: &str, utc_offset_hours: i32) -> Option<i64> {
        stated(words, NOW, utc_offset_hours * 3600).map(|time| time as i64 - NOW as i64)
    }

    #[test]
    fn stated_times_are_read() {
        for (words, seconds) in [
            ("suggested retry after 3s.. retrying after 5870ms...", 3),
            ("please retry in 31.2s.", 32),
            ("try again in 250ms", 1),
            ("try again in 1.5 hours", 5760),
            ("quota will reset after 1h2m3s.", 3723),
            ("try again in 2 days 3 hours and 4 minutes.", 2 * DAY + 3 * HOUR + 240),
            ("retry-after: 120", 120),
            (r#"{"resets_in_seconds":90}"#, 90),
            (r#"{"resets_at":1798196400}"#, 2 * HOUR),
            ("usage limit reached|1798196400", 2 * HOUR),
            ("resets at 2026-12-25t18:00:00.000z", 9 * HOUR),
            ("or try again at 10:57 am.", HOUR + 57 * 60),
            ("limit reached · resets 3pm (europe/london)", 6 * HOUR),
            ("resets 12am", 15 * HOUR),
            ("resets 7:30am", 22 * HOUR + 1800),
            ("try again at dec 26th, 2026 3:05 pm.", DAY + 6 * HOUR + 300),
            ("resets jan 1 at 9am", 7 * DAY),
        ] {
            assert_eq!(wait(words, 0), Some(seconds), "{words}");
        }
    }

    #[test]
    fn a_time_of_day_is_local_unless_it_says_otherwise() {
        assert_eq!(wait("resets 7pm (asia/tokyo)", 9), Some(HOUR));
        assert_eq!(wait("resets 7pm (utc)", 9), Some(10 * HOUR));
    }

    #[test]
    fn nothing_is_made_up() {
        for words in [
            "try again later",
            "exceeded retry limit, last status: 429",
            "connection reset by peer",
            "try again at 8:59 am",
            "reset at 2026-12-25 18:00:00",
            "retry in 99999999999999999999 days",
        ] {
            assert_eq!(wait(words, 0), None, "{words}");
        }
    }
}
