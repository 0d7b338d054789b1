//! The shared words, and those that only the terminal has.

use std::env;
use std::path::Path;
use std::sync::LazyLock;

pub(crate) use backtrail_words::*;
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// "512 B", "1.50 MiB".
pub(crate) fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

/// "just now", "5 minutes ago", or the date once it is a month old.
pub(crate) fn ago(time: Timestamp) -> String {
    static ZONE: LazyLock<TimeZone> =
        LazyLock::new(|| zone_from_its_file().unwrap_or_else(TimeZone::system));
    ago_at(time, Timestamp::now(), &ZONE)
}

/// Reads the user's zone in the usual cases. Jiff first lists all zones, a tenth of a search's time.
fn zone_from_its_file() -> Option<TimeZone> {
    let path = match env::var_os("TZ") {
        None => "/etc/localtime".into(),
        Some(_) if env::var_os("TZDIR").is_some() => return None,
        Some(name) => Path::new("/usr/share/zoneinfo").join(name),
    };
    let bytes = backtrail_fs::read_capped(&path.canonicalize().ok()?, 1 << 20).ok()??;
    TimeZone::tzif("Local", &bytes).ok()
}
