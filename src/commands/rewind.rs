use std::path::PathBuf;

use backtrail_recorder::Recorder;
use backtrail_steps::{Error, SavedStep, Scope};

use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::render::plan::{self, Flags};
use crate::render::steps::Labeller;
use crate::ui::{Ui, words};

/// Put the files back as they were at a step
///
/// Changes files in the work tree only: never HEAD, a branch or the index. The present state is
/// saved first, so `backtrail redo` takes the rewind back.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A step's id, or the start of one. On a terminal, leave it out to pick one
    step: Option<String>,
    /// Restore only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write the step's files into this new or empty folder, and leave the work tree alone
    #[arg(long, value_name = "DIR", conflicts_with = "dry_run")]
    to: Option<PathBuf>,
    /// Also start a new session that holds the conversation up to that step
    #[arg(long, conflicts_with_all = ["to", "resume"])]
    fork: bool,
    /// Finish a rewind, undo or redo that was cut off
    #[arg(long = "continue", conflicts_with_all = ["step", "paths", "to"])]
    resume: bool,
    #[command(flatten)]
    flags: Flags,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = if args.fork { context.caught_up(ui)? } else { context.recorder()? };
    let labeller = Labeller::new(context);
    if args.resume {
        let nothing =
            || CommandError::new("no rewind was cut off", "`backtrail steps` lists the steps.");
        let plan = recorder.steps().plan_finish()?.ok_or_else(nothing)?;
        let title = format!("Finish {}", labeller.what_followed(&plan.source));
        return plan::carry_out(ui, context, &recorder, &args.flags, &title, &plan, None);
    }
    let saved = match &args.step {
        Some(id) => recorder.steps().find(id)?,
        None => pick(&recorder, &labeller, ui)?,
    };
    let paths = context.repo_paths(&recorder, &args.paths)?;
    if let Some(dir) = &args.to {
        let written = match recorder.steps().export(&saved, &context.dir.join(dir), &paths) {
            Err(Error::Fs(error)) => {
                let hint = Some("Name a new or empty folder that you can write to.".to_owned());
                return Err(CommandError::Failure { error: error.into(), hint });
            }
            written => written?,
        };
        return plan::report_export(ui, &args.flags, dir, &written);
    }
    let plan = recorder.steps().plan_rewind(&saved, &paths)?;
    let title = format!("Rewind to step {:.8}, {}", saved.step.id, labeller.label(&saved.step));
    let fork = args.fork.then(|| recorder.fork_at_step(&context.dir, &saved)).transpose();
    let fork = fork.map_err(|error| CommandError::Failure {
        error: error.into(),
        hint: Some("Nothing was changed. Leave out `--fork` to rewind the files alone.".into()),
    })?;
    plan::carry_out(ui, context, &recorder, &args.flags, &title, &plan, fork)
}

fn pick(recorder: &Recorder, labeller: &Labeller, ui: &mut Ui) -> CommandResult<SavedStep> {
    let mut steps = recorder.steps().history(Scope::ThisWorkTree)?;
    if steps.is_empty() {
        return Err(CommandError::new(
            "there are no steps yet",
            "`backtrail status` says whether they are being taken.",
        ));
    }
    if !ui.can_ask() {
        return Err(CommandError::usage("no step was named", "`backtrail steps` lists them."));
    }
    let describe = |SavedStep { step, .. }: &SavedStep| {
        let label = words::one_line(&labeller.label(step), ui.width().saturating_sub(30));
        format!("{:.8}  {:<14}  {label}", step.id, words::ago(step.created_at))
    };
    let options: Vec<_> = steps.iter().map(describe).collect();
    Ok(steps.swap_remove(ui.pick("Rewind to which step?", &options)?))
}
