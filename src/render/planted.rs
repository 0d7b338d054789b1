//! A session that is ready for its agent.

use std::io;

use backtrail_recorder::{Planted, Provenance};

use crate::context::Context;
use crate::output;
use crate::ui::{Ui, style, words};

/// Prints the result, which for people is the command alone, so that a shell can run it.
pub(crate) fn write(
    ui: &mut Ui,
    context: &Context,
    planted: &Planted,
    as_json: bool,
) -> io::Result<()> {
    if as_json {
        return ui.json(&<output::planted::Planted>::new(planted));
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
