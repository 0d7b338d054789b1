//! What `import` prints.

use std::borrow::Cow;

use backtrail_recorder::{ImportNote, ImportReport, SessionKey};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Import<'a> {
    imported: Vec<Session<'a>>,
    unchanged: Vec<Session<'a>>,
    failed: Vec<Note<'a>>,
    skipped: Vec<Note<'a>>,
    warnings: Vec<Note<'a>>,
    elsewhere: Vec<Elsewhere<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Session<'a> {
    session_id: &'a str,
    agent: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct Note<'a> {
    path: Cow<'a, str>,
    code: &'static str,
    message: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct Elsewhere<'a> {
    dir: Cow<'a, str>,
    sessions: usize,
}

impl<'a> Import<'a> {
    pub(crate) fn new(report: &'a ImportReport) -> Self {
        let session =
            |key: &'a SessionKey| Session { session_id: &key.session_id, agent: &key.agent };
        let note = |note: &'a ImportNote| Note {
            path: note.path.to_string_lossy(),
            code: note.code,
            message: &note.message,
        };
        let elsewhere = report
            .elsewhere
            .iter()
            .map(|each| Elsewhere { dir: each.dir.to_string_lossy(), sessions: each.sessions });
        Self {
            imported: report.imported.iter().map(session).collect(),
            unchanged: report.unchanged.iter().map(session).collect(),
            failed: report.failed.iter().map(note).collect(),
            skipped: report.skipped.iter().map(note).collect(),
            warnings: report.warnings.iter().map(note).collect(),
            elsewhere: elsewhere.collect(),
        }
    }
}
