//! UUIDs, as agents name sessions and records.

pub(crate) use backtrail_fs::random_uuid as new_uuid;
use backtrail_fs::{random_bytes, spell_uuid};
use jiff::Timestamp;

/// Makes up a UUID that begins with the time.
pub(crate) fn new_dated_uuid() -> String {
    let mut bytes = random_bytes::<16>();
    bytes[..6].copy_from_slice(&Timestamp::now().as_millisecond().to_be_bytes()[2..]);
    spell_uuid(bytes, 7)
}

/// The time with which a UUID begins, or else the epoch.
pub(crate) fn time_in_uuid(id: &str) -> Timestamp {
    let digits = (is_uuid(id) && &id[14..15] == "7").then(|| id[..13].replace('-', ""));
    let millis = digits.and_then(|digits| i64::from_str_radix(&digits, 16).ok());
    millis.and_then(|millis| Timestamp::from_millisecond(millis).ok()).unwrap_or_default()
}

pub(crate) fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
