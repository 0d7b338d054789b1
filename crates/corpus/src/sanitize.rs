//! The gate between a source's lines and a record: the caller's filter, then the redactor.

use std::borrow::Cow;
use std::fmt;

use backtrail_redact::{Counts, Places, Redactor, Stream, StreamState};
use backtrail_transcript::Line;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::{Format, Omission};

/// A line of a source, before redaction.
#[derive(Clone, Copy)]
pub struct SourceLine<'a> {
    /// The side file's name, or `None` for the main transcript.
    pub name: Option<&'a str>,
    /// What the file holds.
    pub format: Format,
    /// Where in the source the line starts.
    pub offset: u64,
    /// The line without its LF.
    pub bytes: &'a [u8],
}

/// Leaves out the bytes, which may hold secrets.
impl fmt::Debug for SourceLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SourceLine at {}", self.offset)
    }
}

/// Returns what to store in the place of a line, or `None` to store the line.
///
/// The flag starts false at the top of each file and is handed from line to line, across
/// captures. While it is set, a line that is too long to be shown to the filter is not
/// quarantined either. A replacement is redacted like any line, and its LFs become spaces. A last
/// line that has no LF is shown again when it grows, with the flag that it first had.
pub type LineFilter<'a> = dyn FnMut(SourceLine<'_>, &mut bool) -> Option<Vec<u8>> + 'a;

/// What becomes of a line.
pub(crate) enum Verdict<'l> {
    Keep(Cow<'l, [u8]>),
    /// Stores a placeholder. A refused line comes with the bytes to quarantine.
    Omit(Omission, Cow<'l, [u8]>),
}

/// Sanitises consecutive lines of one file.
pub(crate) struct Sanitizer<'a, 'f> {
    name: Option<&'a str>,
    format: Format,
    filter: Option<&'a mut LineFilter<'f>>,
    stream: Stream<'a>,
    /// The remaining lines of a document that was redacted whole, and what was masked in it.
    document: Option<(std::vec::IntoIter<Vec<u8>>, Counts)>,
    pub(crate) withholding: bool,
}

impl<'a, 'f> Sanitizer<'a, 'f> {
    pub(crate) fn new(
        name: Option<&'a str>,
        format: Format,
        redactor: &'a Redactor,
        places: &'a Places,
        state: &StreamState,
        filter: Option<&'a mut LineFilter<'f>>,
    ) -> Self {
        let stream = redactor.stream(match format {
            Format::JsonLines | Format::Json => backtrail_redact::Format::JsonLines(places),
            Format::Text => backtrail_redact::Format::Text,
        });
        let stream = stream.resume(state);
        Self { name, format, filter, stream, document: None, withholding: false }
    }

    /// The redactor's state after the lines that were fed.
    pub(crate) fn state(&self) -> StreamState {
        self.stream.state()
    }

    /// Redacts a JSON document whole, before its lines are fed: alone they are not JSON.
    ///
    /// After a refusal they are redacted one by one, so that only those at fault are left out.
    pub(crate) fn prepare_document(&mut self, bytes: &[u8], redactor: &Redactor, places: &Places) {
        let mut counts = Counts::default();
        if let Ok(redacted) = redactor.line(bytes, places, &mut counts) {
            let lines: Vec<_> = redacted.split(|&byte| byte == b'\n').map(Vec::from).collect();
            if lines.len() == memchr::memchr_iter(b'\n', bytes).count() + 1 {
                self.document = Some((lines.into_iter(), counts));
            }
        }
    }

    pub(crate) fn line<'l>(&mut self, line: &Line<'l>) -> Verdict<'l> {
        if line.too_long {
            return Verdict::Omit(Omission::TooLong, Cow::default());
        }
        let prepared = self.document.as_mut().and_then(|(lines, _)| lines.next());
        let Self { name, format, .. } = *self;
        let shown = SourceLine { name, format, offset: line.offset, bytes: line.bytes };
        let replacement = self.filter.as_mut().and_then(|keep| keep(shown, &mut self.withholding));
        let refused = |refusal: backtrail_redact::Refusal| Omission::Refused {
            rule: refusal.rule().to_owned(),
        };
        match (replacement, prepared) {
            (Some(mut bytes), _) => {
                bytes.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
                match self.stream.line(&bytes) {
                    Ok(clean) => Verdict::Keep(clean.into_owned().into_inner().into()),
                    Err(refusal) => Verdict::Omit(refused(refusal), bytes.into()),
                }
            }
            (None, Some(clean)) => Verdict::Keep(clean.into()),
            (None, None) => match self.stream.line(line.bytes) {
                Ok(clean) => Verdict::Keep(clean.into_inner()),
                Err(refusal) => Verdict::Omit(refused(refusal), line.bytes.into()),
            },
        }
    }

    /// What has been masked in the lines that were fed.
    pub(crate) fn counts(&self) -> Counts {
        let mut counts = self.stream.counts().clone();
        if let Some((_, in_document)) = &self.document {
            counts += in_document;
        }
        counts
    }
}

const OMITTED: &str = "backtrail-omitted";

/// A [`placeholder`] in JSON.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Omitted {
    #[serde(rename = "type")]
    #[schemars(extend("const" = OMITTED))]
    kind: &'static str,
    reason: &'static str,
}

/// The line that stands for one that was left out.
pub(crate) fn placeholder(format: Format, why: &Omission) -> Vec<u8> {
    let code = why.code();
    match format {
        Format::Text => format!("[omitted by Backtrail: {code}]"),
        _ => json!(Omitted { kind: OMITTED, reason: code }).to_string(),
    }
    .into_bytes()
}

/// Whether `bytes` are a JSON object or array to its end. A bare number might still grow.
pub(crate) fn is_whole_json(bytes: &[u8]) -> bool {
    matches!(bytes.trim_ascii_end().last(), Some(b'}' | b']'))
        && serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_ok()
}
