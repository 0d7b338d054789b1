use backtrail_recorder::{Global, describe, sentence};

use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::render;
use crate::ui::Ui;

/// Stop recording, and remove the hooks
///
/// Takes back exactly what `enable` added. What has been recorded stays, and can still be read.
/// Under `enable --global`, it leaves this clone out until you run `enable` in it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Take back `enable --global`. Clones that were enabled one by one go on recording
    #[arg(long)]
    global: bool,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    if args.global {
        return run_globally(context, ui);
    }
    if context.global_alone().is_some() {
        return Err(CommandError::new(
            "this folder is in no repository",
            "Run `backtrail disable --global` to stop recording in every repository.",
        ));
    }
    let recorder = context.recorder()?;
    let (was_enabled, had_hooks) = (recorder.is_enabled(), recorder.has_git_hooks());
    for leftover in recorder.disable()? {
        ui.warn(sentence(&leftover.to_string()));
    }
    let is_global = recorder.global().is_some();
    if !was_enabled {
        return Ok(ui.say(match is_global {
            true => "Recording was already off in this clone.",
            false => "Backtrail was not enabled in this repository.",
        })?);
    }
    // No hook will start a worker for the last jobs.
    let recorder = context.caught_up(ui)?;
    let place = if is_global { " in this clone until you run `backtrail enable`" } else { "" };
    let hooks = if had_hooks { ", and the hooks are removed" } else { "" };
    ui.say(format_args!("Recording is off{place}{hooks}. The data is kept:"))?;
    render::field(
        ui,
        "Steps",
        render::place(ui, &recorder, &recorder.state().path().join("steps.git")),
    )?;
    render::field(
        ui,
        "Checkpoints",
        render::place(ui, &recorder, recorder.checkpoints().own().repo().dir()),
    )?;
    if let Ok(lane) = recorder.lane() {
        render::field(ui, "Sessions", ui.path(lane.path()))?;
    }
    if is_global {
        ui.hint("Other repositories are still recorded. `backtrail disable --global` ends that.");
    }
    Ok(())
}

fn run_globally(context: &Context, ui: &mut Ui) -> CommandResult {
    let global = Global::locate(&context.env)?;
    let disabled = global.disable(context::PATIENCE)?;
    for (work_tree, error) in &disabled.unfinished {
        let place = ui.path(work_tree);
        ui.warn(format_args!("The last turns in {place} may be missing: {}.", describe(error)));
    }
    if !disabled.was_enabled {
        return Ok(ui.say("Backtrail was not enabled for every repository.")?);
    }
    ui.say("Recording in every repository is off, and the hooks are removed. The data is kept:")?;
    render::field(ui, "Steps", ".git/backtrail/steps.git in each clone")?;
    render::field(ui, "Checkpoints", ".git/backtrail/checkpoints.git in each clone")?;
    render::field(ui, "Sessions", ui.path(global.home().path()))?;
    ui.hint("A clone in which you ran `backtrail enable` is recorded until you run `backtrail disable` there.");
    Ok(())
}
