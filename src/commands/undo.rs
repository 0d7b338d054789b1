use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::render::plan::{self, Flags};
use crate::render::steps::Labeller;
use crate::ui::Ui;

/// Take out one turn's changes, and keep later work
///
/// That includes what the turn's shell commands did to files. If later work conflicts with it,
/// nothing is changed. `backtrail redo` takes the undo back.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Any step of the turn. By default, the last turn that changed a file
    step: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.recorder()?;
    let steps = recorder.steps();
    let turn = match &args.step {
        Some(id) => steps.turn_of(&steps.find(id)?.step)?,
        None => steps.last_turn()?.ok_or_else(|| {
            CommandError::new(
                "there is no turn to undo",
                "`backtrail steps` lists what you can rewind to.",
            )
        })?,
    };
    let title = format!("Undo the turn {}", Labeller::new(context).prompt(&turn.first.step));
    plan::carry_out(ui, &recorder, &args.flags, &title, &recorder.plan_undo(turn)?)
}
