use backtrail_recorder::Mark;

use crate::context::Context;
use crate::error::CommandResult;
use crate::output::sessions::Marked;
use crate::render;
use crate::ui::{Ui, words};

/// Mark a session as a review or an investigation
///
/// The mark goes into the session's checkpoints, and into those that it makes later in this clone.
/// It replaces any earlier one, and its text is redacted.
#[derive(clap::Args)]
pub(super) struct Args {
    /// The session's id, or the start of it
    session: String,
    #[command(subcommand)]
    kind: Kind,
}

#[derive(Clone, clap::Subcommand)]
enum Kind {
    /// It reviews code
    Review {
        /// A skill that it runs. May be given more than once
        #[arg(long = "skill", value_name = "NAME")]
        skills: Vec<String>,
        /// Its instructions
        #[arg(long, value_name = "TEXT")]
        prompt: Option<String>,
    },
    /// It looks into a question
    Investigation {
        /// The question
        #[arg(long, value_name = "TEXT")]
        topic: Option<String>,
        /// Join the investigation of another session, by its run's id
        #[arg(long = "run", value_name = "ID", value_parser = parse_run_id)]
        run_id: Option<String>,
    },
    /// It is ordinary work: remove the mark
    None,
}

fn parse_run_id(text: &str) -> Result<String, &'static str> {
    let is_valid = text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_valid.then(|| text.to_ascii_lowercase()).ok_or("a run's id has 12 hex digits")
}

pub(super) fn run(args: &Args, json: bool, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let id = recorder.find_session_id(&args.session)?;
    let wanted = match args.kind.clone() {
        Kind::Review { skills, prompt } => Some(Mark::Review { skills, prompt }),
        Kind::Investigation { topic, run_id } => Some(Mark::Investigation { run_id, topic }),
        Kind::None => None,
    };
    let marked = recorder.mark(&id, wanted)?;
    if json {
        let (mark, checkpoints) = (marked.mark, marked.checkpoints);
        return Ok(ui.json(&Marked { session_id: id, mark, checkpoints })?);
    }
    let (name, count) = (words::session(&id), words::count(marked.checkpoints.len(), "checkpoint"));
    let Some(mark) = &marked.mark else {
        return Ok(ui.say(format_args!("Session {name} has no mark now."))?);
    };
    ui.say(format_args!("Marked session {name}, in {count} and in any later one."))?;
    Ok(render::summary::write_mark(ui, mark)?)
}
