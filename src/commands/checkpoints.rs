use backtrail_checkpoint::PersistentStore as _;
use backtrail_recorder::{describe, sentence};

use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::output::checkpoints::Overview;
use crate::render;
use crate::ui::{Ui, style, words};

/// How many checkpoints that cannot be read are named. The others are counted.
const UNREADABLE_NAMED: usize = 10;

/// List the stored checkpoints, newest first
///
/// A checkpoint is the lasting record of a commit: the redacted conversations behind it.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let listing = recorder.checkpoints().list()?;
    recorder.unreadable_entire_branches()?.iter().for_each(|remark| ui.warn(remark));
    for unreadable in listing.unreadable.iter().take(UNREADABLE_NAMED) {
        ui.warn(sentence(&describe(&unreadable.error)));
    }
    if let more @ 1.. = listing.unreadable.len().saturating_sub(UNREADABLE_NAMED) {
        ui.warn(format_args!("{} cannot be read.", words::count(more, "more checkpoint")));
        ui.hint("If this is a partial clone, `backtrail fetch` brings what it lacks.");
    }
    if args.json.wanted {
        return Ok(ui.json(&listing.checkpoints.iter().map(Overview::new).collect::<Vec<_>>())?);
    }
    if listing.checkpoints.is_empty() && listing.unreadable.is_empty() {
        ui.note(
            "There are no checkpoints yet. One is made for each commit that holds an agent's work.",
        );
        ui.hint("`backtrail fetch` gets those that your team has shared.");
        return Ok(());
    }
    ui.page();
    for checkpoint in &listing.checkpoints {
        let forgotten = checkpoint.root.forgotten.iter().map(|_| render::FORGOTTEN.to_owned());
        let sessions: Vec<_> =
            checkpoint.sessions.iter().map(render::session_name).chain(forgotten).collect();
        ui.line(&[
            (style::ID, &format_args!("{}  ", checkpoint.id)),
            (style::FAINT, &format_args!("{:<14}  ", words::ago(checkpoint.created_at))),
            (style::PLAIN, &format_args!("{}  ", sessions.join(", "))),
            (style::FAINT, &words::some_of(&checkpoint.root.files_touched, 3)),
        ])?;
    }
    Ok(())
}
