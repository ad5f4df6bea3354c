//! Reading when a rate limit ends from the words of its error.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

use crate::adapter::Exit;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// No limit lasts longer, so a date that is further off is not about one.
const MAX_WAIT: i64 = 62 * DAY;

/// What comes just before the time. A bar comes before a Unix time.
const CUES: &[&str] = &["try again", "retry", "reset", "reached|"];
const FILLERS: &[&str] = &["s", "at", "in", "on", "after", "delay", "seconds", ":"];

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// When a limit ends, as its error states it.
pub enum Reset<'a> {
    UnixTime(i64),
    AfterSeconds(i64),
    Clock(Clock<'a>),
}

/// A time on a clock, which is the machine's unless the error says otherwise.
pub struct Clock<'a> {
    month_and_day: Option<(i8, i8)>,
    time: Time,
    is_utc: bool,
    /// Such as `Asia/Tokyo`.
    zone: Option<&'a str>,
}

impl<'a> Reset<'a> {
    pub fn read(message: &'a str) -> Option<Self> {
        let words = message.to_ascii_lowercase();
        let mut cues = CUES.iter().flat_map(|cue| words.match_indices(cue));
        cues.find_map(|(at, cue)| {
            let start = at + cue.len();
            let tokens = tokens(&words[start..]);
            let fillers = tokens.iter().take_while(|token| FILLERS.contains(token)).count();
            let (lead, tokens) = tokens.split_at(fillers);
            let instant = unix_time(tokens).or_else(|| timestamp(tokens));
            instant
                .map(Self::UnixTime)
                .or_else(|| Clock::read(tokens, named_zone(&message[start..])).map(Self::Clock))
                .or_else(|| delay(lead, tokens).map(Self::AfterSeconds))
        })
    }

    /// Takes a named zone for the machine's, since a plugin has no database of zones.
    pub fn unix_time(&self, exit: &Exit) -> Option<u64> {
        let seconds = match self {
            Self::UnixTime(seconds) => *seconds,
            Self::AfterSeconds(seconds) => i64::try_from(exit.now).ok()?.checked_add(*seconds)?,
            Self::Clock(clock) => {
                clock.offset(exit)?.to_timestamp(clock.next(exit)?).ok()?.as_second()
            }
        };
        seconds.try_into().ok()
    }

    /// The value of a conclusion's `reset` extra, which the host looks up in its database.
    pub fn in_named_zone(&self, exit: &Exit) -> Option<String> {
        let Self::Clock(clock) = self else { return None };
        let zone = clock.zone?;
        Some(match clock.month_and_day {
            Some(_) => format!("{}[{zone}]", clock.next(exit)?),
            None => format!("{}[{zone}]", clock.time),
        })
    }
}

impl<'a> Clock<'a> {
    /// `3pm`, `10:57 am`, `dec 26 at 3pm` or `dec 26th, 2026 15:05`.
    fn read(tokens: &[&str], zone: Option<&'a str>) -> Option<Self> {
        let is_utc = tokens.contains(&"utc");
        let first = tokens.first()?;
        let Some((month, _)) = (1..).zip(MONTHS).find(|(_, name)| first.starts_with(name)) else {
            return Some(Self { month_and_day: None, time: time_of_day(tokens)?, is_utc, zone });
        };
        let day = tokens.get(1)?.parse().ok()?;
        let time = (2..tokens.len().min(6)).find_map(|at| time_of_day(&tokens[at..]));
        let time = time.unwrap_or(Time::midnight());
        Some(Self { month_and_day: Some((month, day)), time, is_utc, zone })
    }

    fn offset(&self, exit: &Exit) -> Option<Offset> {
        Offset::from_seconds(if self.is_utc { 0 } else { exit.utc_offset_seconds }).ok()
    }

    /// When the clock next shows this time.
    fn next(&self, exit: &Exit) -> Option<DateTime> {
        let now = Timestamp::from_second(exit.now.try_into().ok()?).ok()?;
        let now = self.offset(exit)?.to_datetime(now);
        let dates = match self.month_and_day {
            Some((month, day)) => {
                [0, 1].map(|years| Date::new(now.year() + years, month, day)).into()
            }
            None => vec![now.date().yesterday(), Ok(now.date()), now.date().tomorrow()],
        };
        let wait = |time: &DateTime| time.duration_since(now).as_secs();
        // A time just gone was rounded down, or the clocks differ. It does not mean tomorrow.
        let mut times = dates.into_iter().flatten().map(|date| date.to_datetime(self.time));
        times.find(|time| wait(time) > -HOUR).filter(|time| (1..MAX_WAIT).contains(&wait(time)))
    }
}

/// `Asia/Tokyo` from ` 7pm (Asia/Tokyo)`.
fn named_zone(text: &str) -> Option<&str> {
    let (name, _) = text.split_once('(')?.1.split_once(')')?;
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "/_+-".contains(c));
    (is_plain && name.contains('/')).then_some(name)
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

fn small_number(token: &str) -> Option<i8> {
    number(token)?.try_into().ok()
}

/// `2026-12-25t18:00:00z`. Without the `z` the zone is the provider's, and unknown.
fn timestamp(tokens: &[&str]) -> Option<i64> {
    let [year, month, day, "t", hour, ":", minute, ":", second, "z", ..] = tokens else {
        return None;
    };
    let date = Date::new(year.parse().ok()?, small_number(month)?, small_number(day)?).ok()?;
    let time = Time::new(small_number(hour)?, small_number(minute)?, small_number(second)?, 0);
    Some(Offset::UTC.to_timestamp(date.to_datetime(time.ok()?)).ok()?.as_second())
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

fn time_of_day(tokens: &[&str]) -> Option<Time> {
    let (hour, minute, rest) = match tokens {
        [hour, ":", minute, ":", _, rest @ ..] | [hour, ":", minute, rest @ ..] => {
            (small_number(hour)?, small_number(minute)?, rest)
        }
        [hour, "am" | "pm", ..] => (small_number(hour)?, 0, &tokens[1..]),
        _ => return None,
    };
    let hour = match rest.first() {
        Some(&"am") => hour % 12,
        Some(&"pm") => hour % 12 + 12,
        _ => hour,
    };
    Time::new(hour, minute, 0, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::exit;

    /// 2026-12-25 09:00 UTC.
    const NOW: u64 = 1_798_189_200;

    fn wait(words: &str, utc_offset_hours: i32) -> Option<i64> {
        let exit = Exit { now: NOW, utc_offset_seconds: utc_offset_hours * 3600, ..exit(1) };
        Some(Reset::read(words)?.unix_time(&exit)? as i64 - NOW as i64)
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
    fn a_clock_time_in_a_named_zone_is_left_for_the_host_to_look_up() {
        let exit = Exit { now: NOW, ..exit(1) };
        let in_zone = |words| Reset::read(words).unwrap().in_named_zone(&exit);
        assert_eq!(in_zone("resets 7pm (Asia/Tokyo)").unwrap(), "19:00:00[Asia/Tokyo]");
        assert_eq!(
            in_zone("resets Jan 1 at 9:30am (America/New_York) · see (a/b)").unwrap(),
            "2027-01-01T09:30:00[America/New_York]"
        );
        assert_eq!(in_zone("resets 7pm (UTC)"), None);
        assert_eq!(in_zone("retry in 5s (Asia/Tokyo)"), None);
    }

    #[test]
    fn nothing_is_made_up() {
        for words in [
            "try again later",
            "exceeded retry limit, last status: 429",
            "connection reset by peer",
            "try again at 8:59 am",
            "reset at 2026-12-25 18:00:00",
            "resets feb 30 at 9am",
            "retry in 99999999999999999999 days",
        ] {
            assert_eq!(wait(words, 0), None, "{words}");
        }
    }
}
