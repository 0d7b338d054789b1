use std::path::PathBuf;

use backtrail_recorder::{Planter, Remedy, discover_if_any};

use super::Json;
use crate::context::{Context, normalize, require_free};
use crate::error::{CommandError, CommandResult};
use crate::output::planted::Repair;
use crate::render;
use crate::ui::Ui;

/// Find what keeps an agent from resuming a session whole, and mend it in a copy
///
/// Names each kind of damage, and says how many turns the agent would lose. The mended copy is a
/// new session, and the original stays as it is. A rewind is no damage, and is not undone.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A commit, a branch, the start of the id of a session, a checkpoint or a step, or an agent's
    /// file
    #[arg(value_name = "REF|FILE")]
    name: String,
    /// Which of a checkpoint's sessions to repair, counted from 0. By default, the latest
    #[arg(long, value_name = "N")]
    slot: Option<u32>,
    /// Only report, and exit with 1 if there is damage
    #[arg(long, conflicts_with = "output")]
    check: bool,
    /// Write the copy to this new file, and not where the agent looks for sessions
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let output = args.output.as_ref().map(|path| normalize(&context.dir.join(path)));
    let remedy = match &output {
        _ if args.check => Remedy::None,
        Some(path) => Remedy::File(require_free(path, "Repair")?),
        None => Remedy::Session,
    };
    let mut home = None;
    let repair = match context.transcript_file(&args.name)? {
        None => context.caught_up(ui)?.repair(&context.dir, &args.name, args.slot, remedy)?,
        Some(_) if args.slot.is_some() => {
            return Err(CommandError::usage("a file has no slots", "Leave out `--slot`."));
        }
        Some(file) if args.check => {
            Planter::new(&context.env, &context.dir, None).repair(&file, remedy)?
        }
        Some(file) => {
            // The copy of a session that the agent can find belongs beside it.
            home = Planter::home_of(&context.env, &file)?
                .filter(|dir| !context.is_elsewhere && *dir != context.dir)
                .map(|dir| Context { env: context.env.clone(), dir, is_elsewhere: true });
            let context = home.as_ref().unwrap_or(context);
            let repo = discover_if_any(&context.env, &context.dir)?;
            let recorder = repo.map(|_| context.recorder()).transpose()?;
            Planter::new(&context.env, &context.dir, recorder.as_ref()).repair(&file, remedy)?
        }
    };
    match args.json.wanted {
        true => ui.json(&Repair::new(&repair))?,
        false => render::repair::write(ui, home.as_ref().unwrap_or(context), &repair)?,
    }
    if !args.check || repair.is_sound() {
        return Ok(());
    }
    if !args.json.wanted && !repair.diagnosis.findings.is_empty() {
        ui.hint(match repair.diagnosis.is_subagent {
            true => "With `--output FILE` in place of `--check`, this writes a mended copy.",
            false => "Without `--check`, this writes a mended copy as a new session.",
        });
    }
    Err(CommandError::Finding)
}
