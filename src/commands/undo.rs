use backtrail_recorder::{Error, Recorder};
use backtrail_steps::SavedStep;
use bstr::BString;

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
    /// Any step of the turn. By default, the last turn that changed a file and has not been undone
    step: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.recorder()?;
    let steps = recorder.steps();
    steps.require_finished()?;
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
    let first = turn.first.clone();
    let plan = match recorder.plan_undo(turn) {
        Err(Error::Steps(ref error @ backtrail_steps::Error::Conflict { ref paths })) => {
            let hint = conflict_hint(context, &recorder, &first, paths)?;
            return Err(CommandError::new(error.to_string(), hint));
        }
        plan => plan?,
    };
    plan::carry_out(ui, context, &recorder, &args.flags, &title, &plan, None)?;
    if plan.is_empty() && args.step.is_none() && !args.flags.dry_run {
        ui.note("The next `backtrail undo` goes on to the turn before.");
    }
    Ok(())
}

fn conflict_hint(
    context: &Context,
    recorder: &Recorder,
    first: &SavedStep,
    paths: &[BString],
) -> CommandResult<String> {
    let last = recorder.steps().last_turn()?;
    let later = if last.is_some_and(|last| last.first.step.created_at > first.step.created_at) {
        " If that work is a later turn's, undo that turn first."
    } else {
        ""
    };
    let command = plan::rewind_command(context, recorder, first, paths);
    Ok(format!("Nothing was changed.{later} To drop the later work too, run `{command}`."))
}
