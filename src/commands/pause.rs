use crate::context::Context;
use crate::error::CommandResult;
use crate::ui::Ui;

/// Stop recording in this clone for a while
///
/// No steps are taken and no commits are linked. What is said meanwhile is never stored, even if
/// the session goes on after `unpause`.
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) fn run(context: &Context, ui: &mut Ui) -> CommandResult {
    let was_running = context.recorder()?.pause()?;
    // A job from before would take a record that has no time for one from before.
    context.caught_up(ui)?;
    ui.say(if was_running { "Recording is paused." } else { "Recording was already paused." })?;
    ui.hint("Run `backtrail unpause` to record again.");
    Ok(())
}
