use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::output::steps::Step;
use crate::render;
use crate::render::steps::{Labeller, unexpected_gaps, warn_of_gaps};
use crate::ui::{Ui, style};

/// Save the work tree now, as a step
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to call it in `backtrail steps`
    message: Option<String>,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.recorder()?;
    let bar = ui.progress("Saving the work tree");
    let saved = recorder.save(args.message.clone(), &|progress| render::advance(&bar, progress))?;
    drop(bar);
    if args.json.wanted {
        let changes = recorder.steps().changes_of(std::slice::from_ref(&saved))?.concat();
        let gaps = unexpected_gaps(&recorder, &saved)?;
        return Ok(ui.json(&Step::new(&Labeller::new(context), &saved, &changes, &gaps))?);
    }
    ui.line(&[
        (style::PLAIN, &"Saved as step "),
        (style::ID, &format_args!("{:.8}", saved.step.id)),
        (style::PLAIN, &"."),
    ])?;
    warn_of_gaps(ui, &recorder, saved.snapshot);
    Ok(())
}
