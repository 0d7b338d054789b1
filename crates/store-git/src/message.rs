//! The messages of storage commits. They are Entire's, and only people read them.

use backtrail_checkpoint::{CheckpointId, SessionId, WriteRequest};

pub(crate) fn describe(request: &WriteRequest) -> String {
    let id = request.checkpoint_id();
    match request {
        WriteRequest::WriteSession(request) => {
            let record = &request.record;
            let mut message = format!("Checkpoint: {id}\n\n");
            for (key, value) in [
                ("Entire-Session", record.session_id.as_str()),
                ("Entire-Strategy", &record.strategy),
                ("Entire-Agent", record.agent.as_deref().unwrap_or_default()),
            ] {
                if !value.is_empty() {
                    message += &format!("{key}: {}\n", value.replace(char::is_control, " "));
                }
            }
            message
        }
        WriteRequest::BackfillTranscript(_) => {
            format!("Finalize transcript for Checkpoint: {id}\n")
        }
        WriteRequest::BackfillSummary(request) => {
            format!("Update summary for checkpoint {id} (session: {})\n", request.session_id)
        }
        WriteRequest::Copy(_) => format!("Checkpoint: {id}\n"),
        _ => root_update(id),
    }
}

pub(crate) fn root_update(id: &CheckpointId) -> String {
    format!("Update checkpoint summary for {id}\n")
}

/// The same message without the name of a session.
pub(crate) fn without(session: &SessionId, message: &[u8]) -> Vec<u8> {
    let Ok(text) = str::from_utf8(message) else { return message.into() };
    let text = text.replace(&format!("Entire-Session: {session}\n"), "");
    text.replace(&format!(" (session: {session})"), "").into()
}
