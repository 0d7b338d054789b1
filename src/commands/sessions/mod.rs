//! The verbs of the corpus.

mod discard;
mod drain;
mod forget;
mod list;
mod mark;
mod staged;

use super::Json;
use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::ui::Ui;

/// List, mark, tidy or forget the recorded conversations of this repository
///
/// They are kept, redacted, in your own private store, which outlives the agent's files and this
/// clone.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    json: Json,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the sessions, most recently active first (the default)
    List,
    Mark(mark::Args),
    Staged(staged::Args),
    /// Redact and store everything that is staged
    ///
    /// Hooks and reading commands do this by themselves. The exit code is 1 if a file stays staged,
    /// or if part of one goes into the quarantine.
    Drain,
    Discard(discard::Args),
    Forget(forget::Args),
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let json = args.json.wanted;
    match &args.action {
        None | Some(Action::List) => list::run(json, context, ui),
        Some(Action::Mark(args)) => mark::run(args, json, context, ui),
        Some(Action::Staged(args)) => staged::run(args, json, context, ui),
        Some(Action::Drain) => drain::run(json, context, ui),
        Some(Action::Discard(args)) => discard::run(args, json, context, ui),
        Some(Action::Forget(args)) => forget::run(args, json, context, ui),
    }
}

/// The flag of the verbs that destroy something.
#[derive(clap::Args)]
struct Consent {
    /// Go ahead without asking. Needed when there is no terminal
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Says what is at stake and asks, unless the user has agreed already.
    fn obtain(&self, ui: &mut Ui, stakes: impl FnOnce(&mut Ui) -> CommandResult) -> CommandResult {
        if self.yes {
            return Ok(());
        }
        stakes(ui)?;
        if !ui.can_ask() {
            return Err(CommandError::new(
                "nothing was deleted, since there is no terminal to ask on",
                "Add `--yes` to go ahead.",
            ));
        }
        if !ui.confirm("This cannot be undone. Go ahead?")? {
            ui.note("Nothing was deleted.");
            return Err(CommandError::Finding);
        }
        Ok(())
    }
}
