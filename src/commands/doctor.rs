use serde_json::json;

use super::Json;
use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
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
    let recorder = context.recorder()?;
    if args.fix {
        for done in recorder.mend(&context::program()?)? {
            ui.note(done);
        }
    }
    // A job that still fails reports itself anew.
    let mut problems = Vec::from_iter(recorder.catch_up_or_explain(context::PATIENCE));
    problems.extend(recorder.current_problems()?);
    problems.extend(recorder.verify_stores());

    if args.json.wanted {
        ui.json(&json!({"problems": problems}))?;
    } else if problems.is_empty() {
        let checked = if recorder.is_enabled() {
            "The hooks will run, and the"
        } else {
            "Recording is off. The"
        };
        ui.line(&[
            (style::GOOD, &"No problems."),
            (style::PLAIN, &format_args!(" {checked} stores are whole.")),
        ])?;
    } else {
        render::problems(ui, &problems, false)?;
    }
    if problems.is_empty() { Ok(()) } else { Err(CommandError::Finding) }
}
