//! Looking up the end of a rate limit in the time zone that its error names.

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// The Unix time of `2026-12-26T19:00:00[Asia/Tokyo]`, or of the next `19:00:00[Asia/Tokyo]`.
/// `None` if the machine does not know the zone.
pub fn look_up(clock: &str, now: Timestamp) -> Option<u64> {
    let (local, zone) = clock.strip_suffix(']')?.split_once('[')?;
    let zone = TimeZone::get(zone).ok()?;
    let reset = if let Ok(local) = local.parse::<DateTime>() {
        zone.to_timestamp(local).ok()?
    } else {
        let time: Time = local.parse().ok()?;
        // A time just gone was rounded down, or the clocks differ. It does not mean tomorrow.
        let earliest = now - SignedDuration::from_hours(1);
        let day = zone.to_datetime(earliest).date();
        let days = [day, day.tomorrow().ok()?].into_iter();
        let mut times = days.filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok());
        times.find(|time| *time > earliest)?
    };
    reset.as_second().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_is_read_in_its_own_zone() {
        let now: Timestamp = "2026-10-31T09:00:00Z".parse().unwrap();
        let wait = |clock| Some((look_up(clock, now)? as i64 - now.as_second()) / 60);
        assert_eq!(wait("19:00:00[Asia/Tokyo]"), Some(60));
        assert_eq!(wait("09:00:00[Asia/Tokyo]"), Some(15 * 60));
        assert_eq!(wait("17:50:00[Asia/Tokyo]"), Some(-10));
        // Summer time ends in between.
        assert_eq!(wait("2026-11-01T05:00:00[America/New_York]"), Some(25 * 60));
        assert_eq!(wait("19:00:00[No/Such_Zone]"), None);
    }
}
