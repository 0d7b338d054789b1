use backtrail_agents::Weight;
use backtrail_recorder::{AgentStatus, Problem, describe};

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
        let agents = global.agents().unwrap_or_default();
        let checked = match need_permission(&agents) {
            true => "To check the stores, run this in a repository.",
            false => "The hooks will run. To check the stores, run this in a repository.",
        };
        return report(args, ui, &global.current_problems(), &agents, checked);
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
    // Whatever stops these from being read is among the problems.
    let agents = recorder.agents().unwrap_or_default();
    let is_paused = recorder.paused_since().unwrap_or_default().is_some();
    let checked = match recorder.is_enabled() {
        false => "Recording is off. The stores are whole.",
        true if is_paused => "Recording is paused. The stores are whole.",
        true if need_permission(&agents) => "The stores are whole.",
        true => "The hooks will run, and the stores are whole.",
    };
    report(args, ui, &problems, &agents, checked)
}

/// Whether an agent skips its hooks until the user allows them.
fn need_permission(agents: &[AgentStatus]) -> bool {
    let mut notes = agents.iter().flat_map(|status| &status.hooks.notes);
    notes.any(|note| note.weight == Weight::Permission)
}

/// Lists the problems, or with none says what has been `checked`.
fn report(
    args: &Args,
    ui: &mut Ui,
    problems: &[Problem],
    agents: &[AgentStatus],
    checked: &str,
) -> CommandResult {
    if args.json.wanted {
        ui.json(&Doctor { problems })?;
    } else if problems.is_empty() {
        ui.line(&[(style::GOOD, &"No problems."), (style::PLAIN, &format_args!(" {checked}"))])?;
    } else {
        render::problems(ui, problems, false)?;
    }
    render::agent_notes(ui, agents, false);
    if problems.is_empty() { Ok(()) } else { Err(CommandError::Finding) }
}
