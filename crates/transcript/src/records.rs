use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;

use crate::salvage::salvage;
use crate::{FindingCode, Findings, Line, json};

/// Turns the lines of one JSON Lines file into records, getting past what damage it can.
///
/// ```
/// # use backtrail_transcript::{FindingCode, Line, RecordParser};
/// let mut parser = RecordParser::new();
/// let line = Line::new(br#"{"text":"cut sh{"text":"whole"}"#, 1);
/// let records: Vec<serde_json::Value> = parser.parse(&line);
/// assert_eq!(records, [serde_json::json!({"text": "whole"})]);
/// assert_eq!(parser.findings().kept()[0].code, FindingCode::TornRecord);
/// ```
#[derive(Default)]
pub struct RecordParser {
    envelope: &'static [&'static str],
    /// The copy of a line that had to be repaired, for its records to borrow from.
    repaired: String,
    is_utf16: bool,
    findings: Findings,
}

impl RecordParser {
    /// Makes a parser that has found nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names keys that, taken together, only a whole record has.
    ///
    /// If a record is torn just where a value is due, the record glued to it looks
    /// like that value. It is salvaged only if it has all of these keys.
    pub fn with_envelope(mut self, keys: &'static [&'static str]) -> Self {
        self.envelope = keys;
        self
    }

    /// Parses the objects on a line: one if it is sound, none if it is blank.
    ///
    /// The records may borrow from the line, which is copied only to repair it.
    pub fn parse<'a, T: Deserialize<'a>>(&'a mut self, line: &Line<'a>) -> Vec<T> {
        self.parse_with_lead(line).0
    }

    /// Also says whether the first record opens the line, so that a reader which salvages nothing
    /// gets it too.
    #[doc(hidden)]
    pub fn parse_with_lead<'a, T: Deserialize<'a>>(
        &'a mut self,
        line: &Line<'a>,
    ) -> (Vec<T>, bool) {
        let (slots, leads) = self.parse_slots(line);
        let leads = leads && slots.first().is_some_and(Option::is_some);
        (slots.into_iter().flatten().collect(), leads)
    }

    /// Leaves a gap for each record that is no `T`, so that passes which want different types
    /// count the records of a line alike.
    pub(crate) fn parse_slots<'a, T: Deserialize<'a>>(
        &'a mut self,
        line: &Line<'a>,
    ) -> (Vec<Option<T>>, bool) {
        let Self { envelope, repaired, is_utf16, findings } = self;
        let mut found = |code| findings.push(code, line.number);
        if line.too_long {
            found(FindingCode::LineTooLong);
        } else if !*is_utf16 && line.number == 1 && looks_like_utf16(line.bytes) {
            *is_utf16 = true;
            found(FindingCode::Utf16);
        }
        if *is_utf16 {
            return (Vec::new(), false);
        }
        let text = match json::repair(line.bytes, &mut found) {
            Cow::Borrowed(text) => text,
            Cow::Owned(text) => {
                *repaired = text;
                repaired
            }
        };
        let has_stray_mark = line.number > 1 && text.starts_with('\u{feff}');
        let text = json::trim(text);
        if text.starts_with('{')
            && let Ok(record) = json::parse(text)
        {
            return (vec![Some(record)], !has_stray_mark);
        }
        if line.number == 1 && line.terminated && matches!(text, "{" | "[") {
            found(FindingCode::PrettyPrinted);
            return (Vec::new(), false);
        }
        parse_damaged(text, envelope, |code| match code {
            FindingCode::TornRecord if !line.terminated => found(FindingCode::UnfinishedLine),
            code => found(code),
        })
    }

    /// What was wrong with the lines so far.
    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    /// What was wrong with all the lines.
    pub fn into_findings(self) -> Findings {
        self.findings
    }
}

impl fmt::Debug for RecordParser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordParser").field("findings", &self.findings).finish_non_exhaustive()
    }
}

fn parse_damaged<'a, T: Deserialize<'a>>(
    text: &'a str,
    envelope: &[&str],
    mut found: impl FnMut(FindingCode),
) -> (Vec<Option<T>>, bool) {
    if text.contains('\0') {
        found(FindingCode::NulBytes);
    }
    let (mut records, mut leads) = (Vec::new(), false);
    for piece in text.split('\0').filter(|piece| !piece.is_empty()) {
        let (whole, damage) = salvage(piece, envelope);
        if let Some(code) = damage {
            found(code);
        }
        if whole.len() > 1 {
            found(FindingCode::JoinedRecords);
        }
        for record in whole {
            let parsed = json::parse(record).inspect_err(|&code| found(code));
            // No type can be had of one that is too deep.
            if !matches!(parsed, Err(FindingCode::TooDeep)) {
                leads |= record.as_ptr() == text.as_ptr();
                records.push(parsed.ok());
            }
        }
    }
    (records, leads)
}

fn looks_like_utf16(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, b'"', 0, ..] | [0, b'{', 0, b'"', ..]
    )
}
