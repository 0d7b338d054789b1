use backtrail_journal::{Cancel, DeleteStatus, Error, Revision, SessionId};

use super::{Workspace, failure, remedy};
use crate::error::CommandResult;
use crate::ui::{Ui, style};

/// Delete one session, if it is still as it was listed and no agent has it open
///
/// Its transcript, sidechains and attachments go. Its forks, and what Backtrail has recorded of it,
/// stay. If a deletion is interrupted, the same command finishes it. The exit code is 1 unless the
/// session is deleted.
#[derive(clap::Args)]
pub(super) struct Args {
    /// The session's whole id
    id: SessionId,
    /// The revision that `backtrail journal list` gave
    #[arg(long, value_name = "R")]
    revision: Revision,
}

pub(super) fn run(args: &Args, json: bool, workspace: &Workspace, ui: &mut Ui) -> CommandResult {
    let deletion = workspace.partition.delete(&args.id, &args.revision, &Cancel::new());
    if json {
        ui.json(&deletion)?;
    }
    match &deletion.explanation {
        Some(explanation) => {
            failure(ui, explanation, hint(deletion.status, explanation, workspace))
        }
        None if json => Ok(()),
        None => Ok(ui.line(&[
            (style::GOOD, &"Deleted"),
            (style::PLAIN, &" session "),
            (style::ID, &args.id),
            (style::PLAIN, &"."),
        ])?),
    }
}

fn hint(status: DeleteStatus, explanation: &Error, workspace: &Workspace) -> String {
    let list = workspace.command("list", &[]);
    match explanation {
        Error::NotFound(_) => format!("{list} shows the sessions."),
        Error::Changed(_) => format!("{list} shows its present revision."),
        Error::Deleting { id, revision, .. } => {
            let args = ["--revision", &revision.to_string(), "--", id.as_str()];
            format!("Finish it with {}.", workspace.command("delete", &args))
        }
        Error::Locked(_) => "Quit the agent that has it open, and list the sessions again.".into(),
        Error::DeletionRunning => "Try again in a moment.".into(),
        _ if status == DeleteStatus::DeleteIncomplete => {
            "The session is hidden, but not yet gone. The same command finishes the deletion."
                .into()
        }
        _ => remedy(explanation),
    }
}
