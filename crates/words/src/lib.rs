//! Numbers, times and long texts, as people say them.
//!
//! This crate is internal to Backtrail and makes no promise of stability.

mod escape;
pub mod markdown;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_width::UnicodeWidthChar as _;

pub use self::escape::{inert, inert_json};

/// "1 file", "2 files". The noun must take a plain "s".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// "870", "12.3k", "4.5M", "2.0B".
pub fn rounded(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1}M", number as f64 / 1e6),
        _ => format!("{:.1}B", number as f64 / 1e9),
    }
}

/// "$1,234.50", or "<$0.01".
pub fn dollars(amount: f64) -> String {
    let cents = (amount * 100.0).round() as u64;
    if cents == 0 && amount > 0.0 {
        return "<$0.01".into();
    }
    let mut whole = (cents / 100).to_string();
    (1..whole.len()).rev().skip(2).step_by(3).for_each(|at| whole.insert(at, ','));
    format!("${whole}.{:02}", cents % 100)
}

/// An amount to which some more must be added if `is_partial`: ">$3.00".
pub fn cost(amount: f64, is_partial: bool) -> String {
    match is_partial {
        true if amount < 0.005 => "unknown".into(),
        true => format!(">{}", dollars((amount * 100.0).round() / 100.0)),
        false => dollars(amount),
    }
}

/// "just now", "5 minutes ago", or the date in `zone` once it is a month old.
pub fn ago_at(time: Timestamp, now: Timestamp, zone: &TimeZone) -> String {
    const HOUR: i64 = 3600;
    const DAY: i64 = 24 * HOUR;
    const MONTH: i64 = 30 * DAY;
    match now.as_second() - time.as_second() {
        -60..60 => "just now".to_owned(),
        seconds @ 60..HOUR => format!("{} ago", count(seconds / 60, "minute")),
        seconds @ HOUR..DAY => format!("{} ago", count(seconds / HOUR, "hour")),
        seconds @ DAY..MONTH => format!("{} ago", count(seconds / DAY, "day")),
        _ => time.to_zoned_datetime(zone.clone()).date().to_string(),
    }
}

/// Folds a text into one line of at most `width` columns.
pub fn one_line(text: &str, width: usize) -> String {
    cut(&text.split_whitespace().collect::<Vec<_>>().join(" "), width)
}

/// Shortens a line to at most `width` columns.
pub fn cut(line: &str, width: usize) -> String {
    if fitting(line, width) == line.len() {
        return line.to_owned();
    }
    format!("{}…", line[..fitting(line, width.saturating_sub(1))].trim_end())
}

/// Breaks a line at spaces into pieces of at most `width` columns. A longer word stays whole.
pub fn wrap(line: &str, width: usize) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let line = rest.take()?;
        let end = fitting(line, width);
        let (before, after) = line.split_at(end);
        let space = match after.find(' ') {
            _ if after.is_empty() => None,
            Some(0) => Some(end),
            later => before.rfind(' ').filter(|space| *space > 0).or(later.map(|n| end + n)),
        };
        rest = space.map(|space| &line[space + 1..]);
        Some(&line[..space.unwrap_or(line.len())])
    })
}

/// The length in bytes of the longest start of `line` that fits into `width` columns.
fn fitting(line: &str, width: usize) -> usize {
    let mut used = 0;
    let too_wide = line.char_indices().find(|(_, c)| {
        used += c.width().unwrap_or(1);
        used > width
    });
    too_wide.map_or(line.len(), |(position, _)| position)
}

/// "a, b, c and 4 more".
pub fn some_of(names: &[impl ToString], most: usize) -> String {
    let shown: Vec<_> = names.iter().take(most).map(ToString::to_string).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// "a, b and c", with `word` in the place of "and".
pub fn listed(names: impl IntoIterator<Item: ToString>, word: &str) -> String {
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} {word} {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// Puts a script on one line, and shows where its lines ended.
pub fn folded(script: &str) -> String {
    script.trim().replace('\n', " ↵ ")
}

/// Joins the words of a command so that a shell reads them back.
pub fn command_line(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// The start of a session's id, enough to tell it from others that began at about the same time.
pub fn session(id: &str) -> String {
    let checked = id.parse::<backtrail_checkpoint::SessionId>();
    let id = checked.as_ref().map_or(id, |id| id.without_date());
    // These begin with the time, whose first eight characters last for a minute or more.
    let is_dated = id.starts_with("ses_") || id.len() == 36 && id.as_bytes()[13..15] == *b"-7";
    id.chars().take(if is_dated { 13 } else { 8 }).collect()
}

/// An agent's name for people, from its name on the command line.
pub fn agent_name(name: &str) -> &str {
    backtrail_agents::by_name(name).map_or(name, |agent| agent.display_name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_relative() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let before =
            |seconds| ago_at(now - jiff::SignedDuration::from_secs(seconds), now, &TimeZone::UTC);
        assert_eq!(
            [59, 60, 7300, 86_400].map(before),
            ["just now", "1 minute ago", "2 hours ago", "1 day ago"]
        );
    }

    #[test]
    fn long_texts_are_cut_by_columns() {
        assert_eq!(one_line(" fix\n\n the  bug ", 11), "fix the bug");
        assert_eq!(one_line("fix the bugs", 11), "fix the bu…");
        assert_eq!(one_line("修正してください", 8), "修正し…");
    }

    #[test]
    fn lines_are_broken_at_spaces() {
        let pieces = |line| wrap(line, 7).collect::<Vec<_>>();
        assert_eq!(pieces("one two three unbreakable x"), ["one two", "three", "unbreakable", "x"]);
        assert_eq!(pieces(""), [""]);
    }

    #[test]
    fn an_id_that_begins_with_the_time_is_cut_later() {
        let ids = ["4", "7"].map(|version| format!("01a2ac68-82ac-{version}402-8cdd-d02e5870fdef"));
        assert_eq!(ids.map(|id| session(&id)), ["01a2ac68", "01a2ac68-82ac"]);
    }

    #[test]
    fn dollars_have_cents_and_thousands() {
        let spelled = [0.0, 0.001, 999.994, 1_234_567.5].map(dollars);
        assert_eq!(spelled, ["$0.00", "<$0.01", "$999.99", "$1,234,567.50"]);
        assert_eq!([0.001, 3.0].map(|amount| cost(amount, true)), ["unknown", ">$3.00"]);
    }

    #[test]
    fn large_numbers_are_rounded() {
        assert_eq!([999, 1_250, 999_960].map(rounded), ["999", "1.2k", "1.0M"]);
        assert_eq!(rounded(999_960_000), "1.0B");
    }
}
