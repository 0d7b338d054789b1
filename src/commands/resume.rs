use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::render;
use crate::ui::Ui;

/// Go on with a conversation here, even if the agent has lost it
///
/// Puts the latest state of the session where its agent will find it from this folder, and prints
/// the agent's command. If the agent still has the session, that is used. No file of the agent's is
/// ever overwritten. To go on from an earlier point, see `backtrail fork`.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A commit, a branch, or the start of the id of a session, a checkpoint or a step. By default,
    /// this work tree's latest session
    #[arg(value_name = "REF")]
    name: Option<String>,
    /// Which of a checkpoint's sessions to resume, counted from 0. By default, the latest
    #[arg(long, value_name = "N", requires = "name")]
    slot: Option<u32>,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let planted = recorder.resume(&context.dir, args.name.as_deref(), args.slot)?;
    render::planted::write(ui, context, &planted, args.json.wanted)?;
    if !recorder.is_enabled() {
        ui.hint("It will not be recorded here until you run `backtrail enable`.");
    }
    Ok(())
}
