use crate::context::Context;
use crate::error::CommandResult;
use crate::ui::Ui;

/// Record again after a pause
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) fn run(context: &Context, ui: &mut Ui) -> CommandResult {
    let was_paused = context.recorder()?.unpause()?;
    Ok(ui.say(if was_paused { "Recording again." } else { "Recording was not paused." })?)
}
