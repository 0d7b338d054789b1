//! The shared words, and those that only the terminal has.

pub(crate) use backtrail_words::*;
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// "512 B", "1.50 MiB".
pub(crate) fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

/// "just now", "5 minutes ago", or the date once it is a month old.
pub(crate) fn ago(time: Timestamp) -> String {
    ago_at(time, Timestamp::now(), &TimeZone::system())
}

/// Has the time zone looked up meanwhile, which takes a tenth as long as a search.
pub(crate) fn prepare_dates() {
    std::thread::Builder::new().spawn(TimeZone::system).ok();
}
