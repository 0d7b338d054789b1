use clap::builder::PossibleValuesParser;

use super::Json;
use crate::context::Context;
use crate::error::CommandResult;
use crate::render;
use crate::ui::Ui;

/// Start a new session from an earlier point of a conversation
///
/// The new session holds the conversation up to that step or checkpoint, and the old one stays as
/// it is. So do your files: `backtrail rewind --fork` takes them back too. With `--agent`, the
/// conversation goes on in another agent.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A commit, a branch, or the start of the id of a step, a checkpoint or a session
    #[arg(value_name = "REF")]
    name: String,
    /// Which of a checkpoint's sessions to fork, counted from 0. By default, the latest
    #[arg(long, value_name = "N")]
    slot: Option<u32>,
    /// The agent that the new session is for. By default, the same
    #[arg(long, value_parser = agent_names())]
    agent: Option<String>,
    #[command(flatten)]
    json: Json,
}

fn agent_names() -> PossibleValuesParser {
    PossibleValuesParser::new(backtrail_agents::resumable().map(|agent| agent.name()))
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let agent = args.agent.as_deref().and_then(backtrail_agents::by_name);
    let planted = recorder.fork(&context.dir, &args.name, args.slot, agent)?.publish()?;
    Ok(render::planted::write(ui, context, &planted, args.json.wanted)?)
}
