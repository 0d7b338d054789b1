//! The verbs of the corpus.

mod discard;
mod drain;
mod forget;
mod list;
mod mark;
mod staged;

use super::{Consent, Json};
use crate::context::Context;
use crate::error::CommandResult;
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
