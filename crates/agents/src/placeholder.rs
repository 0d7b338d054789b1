//! The records that stand for ones which were not stored.

use backtrail_transcript::{FindingCode, Findings};
use jiff::Timestamp;
use memchr::memmem;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::dialect::values::date;

/// The `type` of the record that stands for a withheld one.
pub(crate) const PLACEHOLDER: &str = "backtrail-withheld";
/// The `type` of the record that the corpus keeps in the place of a quarantined line.
pub(crate) const OMITTED: &str = "backtrail-omitted";
/// The `reason` for a record from a pause.
pub(crate) const PAUSED: &str = "paused";
const RESTATED: &str = "restated";
const FORMAT: u32 = 1;

/// The members that every placeholder has. The others are in its agent's own dialect.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Placeholder {
    #[serde(rename = "type")]
    #[schemars(extend("const" = PLACEHOLDER))]
    kind: &'static str,
    #[schemars(extend("const" = FORMAT))]
    format: u32,
    #[schemars(extend("enum" = [PAUSED, RESTATED]))]
    reason: &'static str,
}

/// Makes the placeholder for a record from a pause, or else for one that may restate it.
///
/// `links` are the members by which other records refer to it, and it to them.
pub(crate) fn placeholder<'a>(
    is_paused: bool,
    links: impl IntoIterator<Item = (&'a str, Value)>,
    time: Option<Timestamp>,
) -> Vec<u8> {
    let reason = if is_paused { PAUSED } else { RESTATED };
    let mut placeholder = json!(Placeholder { kind: PLACEHOLDER, format: FORMAT, reason });
    let time = time.map(|time| ("timestamp", date(time).into()));
    links.into_iter().chain(time).for_each(|(key, value)| placeholder[key] = value);
    placeholder.to_string().into_bytes()
}

/// Whether some of a line was skipped, so that nothing is known of what it says.
pub(crate) fn leaves_text_unread(findings: &Findings) -> bool {
    use FindingCode::{InvalidUtf8, JoinedRecords, LoneSurrogate, NulBytes};
    let mut codes = findings.kept().iter().map(|finding| finding.code);
    codes.any(|code| !matches!(code, InvalidUtf8 | JoinedRecords | LoneSurrogate | NulBytes))
}

/// The timestamps at any depth of a line, which need not be sound.
pub(crate) fn times_in(text: &[u8]) -> impl Iterator<Item = Timestamp> {
    const KEY: &str = r#""timestamp":""#;
    memmem::find_iter(text, KEY).filter_map(|at| {
        let value = text[at + KEY.len()..].split(|&byte| byte == b'"').next()?;
        str::from_utf8(value).ok()?.parse().ok()
    })
}
