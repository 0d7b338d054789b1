//! UUIDs, as agents name sessions and records.

use backtrail_fs::random_bytes;
use jiff::Timestamp;

/// Makes up a random UUID.
pub(crate) fn new_uuid() -> String {
    spell(random_bytes(), 4)
}

/// Makes up a UUID that begins with the time.
pub(crate) fn new_dated_uuid() -> String {
    let mut bytes = random_bytes::<16>();
    bytes[..6].copy_from_slice(&Timestamp::now().as_millisecond().to_be_bytes()[2..]);
    spell(bytes, 7)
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

fn spell(mut bytes: [u8; 16], version: u8) -> String {
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | version << 4, bytes[8] & 0x3f | 0x80);
    let hex = hex::encode(bytes);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
