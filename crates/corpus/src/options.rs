//! What a caller decides about a capture.

use backtrail_redact::{Places, Redactor};

use crate::{LineFilter, Record, Summary};

/// Brings a summary up to date with a record that has grown.
///
/// It runs under the session's lock, after the new bytes are stored and before the header is, so it
/// may read the record but must not capture. A capture that ends one generation and starts another
/// calls it for each.
pub type Digest<'a> = dyn FnMut(&Record, &mut Summary) + 'a;

/// How to capture one session.
pub struct CaptureOptions<'a> {
    /// Cleans everything that is stored.
    pub redactor: &'a Redactor,
    /// The places in the agent's JSON that the redactor spares.
    pub places: &'a Places,
    /// Sees each line before the redactor does.
    pub filter: Option<&'a mut LineFilter<'a>>,
    /// Maintains the summary, within the capture's one write of the header.
    pub digest: Option<&'a mut Digest<'a>>,
    /// Whether the agent has stopped writing, so that a torn last line is kept as it is.
    pub session_over: bool,
    /// Whether the transcript was written to take the place of the stored one, and so is no stub.
    pub is_planted: bool,
}

impl<'a> CaptureOptions<'a> {
    /// Options for a running session, with no filter and no digest.
    pub fn new(redactor: &'a Redactor, places: &'a Places) -> Self {
        Self {
            redactor,
            places,
            filter: None,
            digest: None,
            session_over: false,
            is_planted: false,
        }
    }
}
