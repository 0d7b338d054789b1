use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::render::plan::{self, Flags};
use crate::render::steps::Labeller;
use crate::ui::Ui;

/// Take back the last rewind or undo
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    flags: Flags,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.recorder()?;
    let plan = recorder.steps().plan_redo()?.ok_or_else(|| {
        CommandError::new(
            "there is no rewind or undo to take back",
            "`backtrail steps` lists what you can rewind to.",
        )
    })?;
    let title = format!("Take back {}", Labeller::new(context).what_followed(&plan.source));
    plan::carry_out(ui, context, &recorder, &args.flags, &title, &plan, None)
}
