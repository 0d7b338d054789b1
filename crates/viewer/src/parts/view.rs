//! What the parts of one page share.

use backtrail_words as words;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::html::{Ink, Link};

/// How much a page shows, and whether it can lead to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// The start of each long text, with a link to the rest.
    Excerpts,
    /// The page that such a link leads to.
    Whole,
    /// An exported file, which has everything and no links but to itself.
    File,
}

pub(crate) struct View {
    pub(crate) reach: Reach,
    pub(crate) zone: TimeZone,
    pub(crate) now: Timestamp,
    pub(crate) ink: Ink,
}

impl View {
    pub(crate) fn new(reach: Reach, zone: &TimeZone) -> Self {
        let ink = Ink::new(if reach == Reach::File { 4 << 20 } else { 256 << 10 });
        Self { reach, zone: zone.clone(), now: Timestamp::now(), ink }
    }

    /// The link, unless there is no viewer to follow it in.
    pub(crate) fn link(&self, link: Link) -> Link {
        if self.reach == Reach::File { Link::default() } else { link }
    }

    /// `most`, unless everything is wanted.
    pub(crate) fn limit(&self, most: usize) -> usize {
        if self.reach == Reach::Excerpts { most } else { usize::MAX }
    }

    /// "Today", or "Mon 4 Jan 2027".
    pub(crate) fn day(&self, time: Timestamp) -> String {
        let [day, today] = [time, self.now].map(|time| self.zone.to_datetime(time).date());
        match self.reach != Reach::File {
            true if day == today => "Today".into(),
            true if today.yesterday().is_ok_and(|before| before == day) => "Yesterday".into(),
            _ => day.strftime("%a %-d %b %Y").to_string(),
        }
    }

    pub(crate) fn clock(&self, time: Timestamp) -> String {
        self.zone.to_datetime(time).strftime("%H:%M").to_string()
    }

    /// The day and the time. A file may be read elsewhere, so there it has the zone too.
    pub(crate) fn moment(&self, time: Timestamp) -> String {
        let zone = time.to_zoned_datetime(self.zone.clone()).strftime(" %Z").to_string();
        let zone = if self.reach == Reach::File { &*zone } else { "" };
        format!("{}, {}{zone}", self.day(time), self.clock(time))
    }

    pub(crate) fn ago(&self, time: Timestamp) -> String {
        words::ago_at(time, self.now, &self.zone)
    }
}

/// A time as git gives it.
pub(crate) fn git_time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}

/// "42s", "5m 3s" or "2h 10m", if it is a second or more.
pub(crate) fn duration(start: Option<Timestamp>, end: Option<Timestamp>) -> Option<String> {
    match end?.duration_since(start?).as_secs() {
        ..1 => None,
        seconds @ 1..60 => Some(format!("{seconds}s")),
        seconds @ 60..3600 => Some(format!("{}m {}s", seconds / 60, seconds % 60)),
        seconds => Some(format!("{}h {}m", seconds / 3600, seconds / 60 % 60)),
    }
}
