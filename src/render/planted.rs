//! A session that is ready for its agent.

use std::io;

use backtrail_recorder::{Notice, Planted, Provenance};
use serde_json::{Value, json};

use crate::context::Context;
use crate::ui::{Ui, style, words};

/// The keys that `resume`, `fork` and `repair` share.
pub(crate) fn json(planted: &Planted) -> Value {
    json!({
        "agent": planted.agent.name(),
        "session_id": planted.session_id,
        "transcript_path": planted.transcript_path.to_string_lossy(),
        "command": Some(&planted.command).filter(|words| !words.is_empty()),
        "source_session_id": planted.source_id,
        "source": source(&planted.provenance),
        "notices": notices(&planted.notices),
    })
}

/// The value of the key `notices`.
pub(super) fn notices<'a>(all: impl IntoIterator<Item = &'a Notice>) -> Value {
    all.into_iter().map(|one| json!({"code": one.code(), "message": one.to_string()})).collect()
}

/// The value of the key `source`.
pub(super) fn source(provenance: &Provenance) -> &'static str {
    match provenance {
        Provenance::InPlace => "in-place",
        Provenance::File(_) => "file",
        Provenance::Corpus => "corpus",
        Provenance::Checkpoint(_) => "checkpoint",
    }
}

/// Prints the result, which for people is the command alone, so that a shell can run it.
pub(crate) fn write(
    ui: &mut Ui,
    context: &Context,
    planted: &Planted,
    as_json: bool,
) -> io::Result<()> {
    if as_json {
        return ui.json(&json(planted));
    }
    planted.notices.iter().for_each(|notice| ui.note(notice));
    let (agent, id) = (planted.agent.display_name(), words::session(&planted.source_id));
    let source = match &planted.provenance {
        Provenance::InPlace => None,
        Provenance::File(path) => Some(ui.path(path)),
        Provenance::Corpus => Some("Backtrail's copy".to_owned()),
        Provenance::Checkpoint(id) => Some(format!("checkpoint {id}")),
    };
    let done = match source {
        None => format!("{agent} still has session {id}."),
        Some(source) if planted.session_id == planted.source_id => {
            format!("Restored session {id} from {source}.")
        }
        Some(source) => {
            format!(
                "Made session {} out of {id}, from {source}.",
                words::session(&planted.session_id)
            )
        }
    };
    if planted.command.is_empty() {
        ui.note(format_args!("{done} To go on with it, have your agent resume this id:"));
        return ui.line(&[(style::STRONG, &planted.session_id)]);
    }
    ui.note(format_args!("{done} To go on with it, run:"));
    // The agent looks for the session by the folder that it is started in.
    let enter = context.flag().map(|dir| {
        format!("{} && ", words::command_line(&["cd".into(), dir.to_string_lossy().into_owned()]))
    });
    let command = format!("{}{}", enter.unwrap_or_default(), words::command_line(&planted.command));
    ui.line(&[(style::STRONG, &command)])
}
