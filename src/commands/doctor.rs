use backtrail_recorder::{Problem, describe};

use super::Json;
use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::output::health::Doctor;
use crate::render;
use crate::ui::{Ui, style};

/// Check the hooks, the stores and their hashes
///
/// Exits 1 if a problem remains.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Reinstall hooks, mend the steps, and clear failures that are over
    #[arg(long)]
    fix: bool,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    if let Some(global) = context.global_alone() {
        if args.fix {
            global.mend(&context::program()?)?.iter().for_each(|done| ui.note(done));
        }
        let checked = "The hooks will run. To check the stores, run this in a repository.";
        return report(args, ui, &global.current_problems(), checked);
    }
    let recorder = context.recorder()?;
    if args.fix {
        recorder.mend(&context::program()?)?.iter().for_each(|done| ui.note(done));
    }
    // A job that still fails reports itself anew.
    let mut problems = Vec::from_iter(recorder.catch_up_or_explain(context::PATIENCE));
    problems.extend(recorder.current_problems()?);
    problems.extend(recorder.verify_stores());
    let remarks = recorder.verify_entire().unwrap_or_else(|error| {
        vec![format!("Entire's checkpoints cannot be read: {}.", describe(&error))]
    });
    remarks.iter().for_each(|remark| ui.warn(remark));
    let checked = match recorder.is_enabled() {
        true => "The hooks will run, and the stores are whole.",
        false => "Recording is off. The stores are whole.",
    };
    report(args, ui, &problems, checked)
}

/// Lists the problems, or with none says what has been `checked`.
fn report(args: &Args, ui: &mut Ui, problems: &[Problem], checked: &str) -> CommandResult {
    if args.json.wanted {
        ui.json(&Doctor { problems })?;
    } else if problems.is_empty() {
        ui.line(&[(style::GOOD, &"No problems."), (style::PLAIN, &format_args!(" {checked}"))])?;
    } else {
        render::problems(ui, problems, false)?;
    }
    if problems.is_empty() { Ok(()) } else { Err(CommandError::Finding) }
}
