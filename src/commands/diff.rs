use anstyle::Style;
use backtrail_recorder::Recorder;
use backtrail_steps::{Binary, Options, Scope, Snapshot, Turn};

use super::Json;
use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::output::steps::Diff;
use crate::render::steps::{Labeller, warn_of_uncovered};
use crate::ui::{Ui, style};

/// Show what a turn changed, as a patch
///
/// With no step, that is the last turn that changed a file and has not been undone. With one, it is
/// the turn that the step belongs to; a step outside any turn is compared with the work tree as it
/// is now. With two, it is the difference from the first to the second.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A step's id, or the start of one
    step: Option<String>,
    /// The step to compare it with
    #[arg(value_name = "STEP")]
    other: Option<String>,
    /// Include the content of binary files, for `git apply`
    #[arg(long)]
    binary: bool,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.recorder()?;
    let (from, to) = ends(args, context, &recorder, ui)?;
    let patch = recorder.steps().patch(
        from,
        to,
        if args.binary { Binary::Included } else { Binary::Named },
    )?;
    warn_of_uncovered(ui, "Not compared", &patch.uncovered);
    if args.json.wanted {
        let files: Vec<_> = recorder
            .steps()
            .changes(from, to)?
            .iter()
            .map(|change| change.path.to_string())
            .collect();
        return Ok(ui.json(&Diff { files, patch: String::from_utf8_lossy(&patch.bytes) })?);
    }
    if patch.bytes.is_empty() {
        ui.note("No file differs.");
    }
    ui.page();
    let mut in_header = false;
    for line in patch.bytes.split_inclusive(|byte| *byte == b'\n') {
        in_header = line.starts_with(b"diff ") || (in_header && !line.starts_with(b"@@"));
        ui.raw(if in_header { style::STRONG } else { line_style(line) }, line)?;
    }
    Ok(())
}

fn ends(
    args: &Args,
    context: &Context,
    recorder: &Recorder,
    ui: &mut Ui,
) -> CommandResult<(Snapshot, Snapshot)> {
    let steps = recorder.steps();
    let mut whole = |turn: Turn| {
        ui.note(format_args!("The turn {}:", Labeller::new(context).prompt(&turn.first.step)));
        Ok((turn.first.snapshot, steps.end_of(&turn)?))
    };
    let Some(first) = args.step.as_deref().map(|id| steps.find(id)).transpose()? else {
        if let Some(turn) = steps.last_turn()? {
            return whole(turn);
        }
        let history = steps.history(Scope::ThisWorkTree)?;
        let message = match history.iter().any(|saved| saved.step.context.turn_id.is_some()) {
            true => "no turn has changes that are still in place",
            false => "there are no turns in this work tree",
        };
        return Err(CommandError::new(message, "`backtrail steps` lists the steps."));
    };
    match &args.other {
        Some(other) => Ok((first.snapshot, steps.find(other)?.snapshot)),
        None if first.step.context.turn_id.is_some() => whole(steps.turn_of(&first.step)?),
        None => Ok((first.snapshot, steps.snapshot(Options::default())?.snapshot)),
    }
}

fn line_style(line: &[u8]) -> Style {
    match line.first() {
        Some(b'+') => style::GOOD,
        Some(b'-') => style::BAD,
        Some(b'@') => style::HINT,
        _ => style::PLAIN,
    }
}
