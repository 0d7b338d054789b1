//! Reads the start of a period as people type it.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::{Error, Result};

/// Reads `2026-12-01`, a date with a time, `today`, `yesterday`, or an age such as `2 weeks`.
///
/// A day begins at midnight in `zone`.
pub fn parse_since(text: &str, now: Timestamp, zone: &TimeZone) -> Result<Timestamp> {
    let now = now.to_zoned_datetime(zone.clone());
    let age = |text: &str| now.checked_sub(text.parse::<Span>()?.abs());
    let start = match text.trim() {
        "today" => now.start_of_day(),
        "yesterday" => age("1 day").and_then(|then| then.start_of_day()),
        text => match (text.parse(), text.parse::<DateTime>()) {
            (Ok(exact), _) => return Ok(exact),
            (_, Ok(local)) => local.to_zoned_datetime(zone.clone()),
            _ => age(text),
        },
    };
    start.map(|start| start.timestamp()).map_err(|_| Error::NoTime { text: text.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_and_ages_are_read_in_the_users_zone() {
        let (now, zone) = ("2027-01-10T03:00:00Z", TimeZone::fixed(jiff::tz::offset(-5)));
        let since = |text| parse_since(text, now.parse().unwrap(), &zone).map(|it| it.to_string());
        for (text, expected) in [
            ("2027-01-02", "2027-01-02T05:00:00Z"),
            ("2027-01-02 12:30", "2027-01-02T17:30:00Z"),
            ("2027-01-02T12:30:00Z", "2027-01-02T12:30:00Z"),
            ("today", "2027-01-09T05:00:00Z"),
            ("yesterday", "2027-01-08T05:00:00Z"),
            ("7d", "2027-01-03T03:00:00Z"),
            ("1 month ago", "2026-12-10T03:00:00Z"),
        ] {
            assert_eq!(since(text).unwrap(), expected, "{text}");
        }
        assert_eq!(since("soon").unwrap_err().to_string(), "`soon` is no date, time or age");
    }
}
