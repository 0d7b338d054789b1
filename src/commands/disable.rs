use backtrail_recorder::sentence;

use crate::context::Context;
use crate::error::CommandResult;
use crate::render;
use crate::ui::Ui;

/// Stop recording, and remove the hooks
///
/// Takes back exactly what `enable` added. What has been recorded stays, and can still be read.
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) fn run(context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.recorder()?;
    let was_enabled = recorder.is_enabled();
    for leftover in recorder.disable()? {
        ui.warn(sentence(&leftover.to_string()));
    }
    if !was_enabled {
        return Ok(ui.say("Backtrail was not enabled in this repository.")?);
    }
    // No hook will start a worker for the last jobs.
    let recorder = context.caught_up(ui)?;
    ui.say("Recording is off, and the hooks are removed. The data is kept:")?;
    render::field(
        ui,
        "Steps",
        render::place(ui, &recorder, &recorder.state().path().join("steps.git")),
    )?;
    render::field(
        ui,
        "Checkpoints",
        render::place(ui, &recorder, recorder.checkpoints().repo().dir()),
    )?;
    if let Ok(lane) = recorder.lane() {
        render::field(ui, "Sessions", ui.path(lane.path()))?;
    }
    Ok(())
}
