//! The names of a session's files and records, for Backtrail's own crates, which read and mend them.
#![allow(missing_docs, reason = "it is no part of the API")]

pub const SESSIONS: &str = "sessions";
pub const TRANSCRIPT: &str = "transcript.jsonl";
pub const LOCK: &str = ".lock";
pub const FORKING: &str = ".forking";
pub const SIDECHAINS: &str = "sidechains";
pub const ATTACHMENTS: &str = "attachments";
pub const BLOBS: &str = "blobs";
pub const MANIFESTS: &str = "manifests";
pub const UPLOADS: &str = "uploads";

/// The `type` of the first record of each file.
pub const HEADER: &str = "journal";
/// The `format` of that record. A file with a higher one is refused.
pub const FORMAT: u32 = 1;

/// Whether a boundary counts only once a message follows it.
pub fn awaits_summary(boundary: &serde_json::Value) -> bool {
    boundary["compactMetadata"].get("summaryUuid").is_some()
}
