//! The inventory of the sessions that agents keep with `backtrail-journal`.

mod delete;
mod list;

use std::path::PathBuf;

use backtrail_corpus::Home;
use backtrail_journal::Partition;
use backtrail_recorder::{describe, sentence};

use super::Json;
use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::ui::{Ui, words};

/// List or delete the sessions of agents that are built on Backtrail's journal
///
/// These are the agents' own conversations, which they resume, and not the redacted copies that
/// `backtrail sessions` lists. No conversation is opened, and no repository is needed.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    /// The folder in which the agent worked, which need not exist [default: the current one]
    #[arg(long, global = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    workspace: Option<PathBuf>,
    #[command(flatten)]
    json: Json,
}

#[derive(clap::Subcommand)]
enum Action {
    List(list::Args),
    Delete(delete::Args),
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let home = Home::locate(&context.env)?;
    for note in home.notes() {
        ui.note(sentence(&note.to_string()));
    }
    let path = context.dir.join(args.workspace.clone().unwrap_or_default());
    let workspace = Workspace {
        partition: Partition::new(home.path(), &path)?,
        is_elsewhere: context.is_elsewhere || args.workspace.is_some(),
    };
    match &args.action {
        Action::List(list) => list::run(list, args.json.wanted, &workspace, ui),
        Action::Delete(delete) => delete::run(delete, args.json.wanted, &workspace, ui),
    }
}

/// The workspace that a command is about.
struct Workspace {
    partition: Partition,
    is_elsewhere: bool,
}

impl Workspace {
    /// Spells `backtrail journal VERB ARGS` for this workspace, as it is offered to the user.
    fn command(&self, verb: &str, args: &[&str]) -> String {
        let path = self.partition.workspace().to_string_lossy();
        let flag: &[&str] = if self.is_elsewhere { &["--workspace", &path] } else { &[] };
        let all = [&["backtrail", "journal", verb], flag, args].concat();
        format!("`{}`", words::command_line(&all.into_iter().map(Into::into).collect::<Vec<_>>()))
    }
}

/// Fails with the explanation that came beside a status.
fn failure(ui: &Ui, explanation: &backtrail_journal::Error, hint: String) -> CommandResult {
    Err(CommandError::new(ui.with_tilde(&describe(explanation)), hint))
}

/// What to do about a store that is unsafe.
fn remedy(explanation: &backtrail_journal::Error) -> String {
    use backtrail_journal::Error;
    match explanation {
        Error::NewerFormat { .. } => "Upgrade Backtrail.",
        Error::Full { .. } => "Finish any interrupted deletions, or move something out of it.",
        Error::Unsafe { .. } => "Look at that item, and put it right or move it out of the store.",
        _ => "Remove the cause, and try again.",
    }
    .into()
}
