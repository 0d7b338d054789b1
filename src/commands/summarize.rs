use backtrail_checkpoint::{Checkpoint, Session};
use backtrail_recorder::{Error, Recorder, SummaryError, Target, describe, sentence};

use super::Json;
use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::output::checkpoints::{Outcome, Summaries, Summarized};
use crate::render;
use crate::ui::{Ui, style, words};

/// Have your agent write a summary of the conversation behind a commit
///
/// The session's own agent reads the redacted turns, with no tools, and reports intent, outcome,
/// learnings, friction and open items. That is stored in the checkpoint, in the place of any
/// earlier summary. The setting `summarize.command` names another program to ask, and
/// `summarize.after_commit` has this done in the background after each commit.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A git revision, or the start of the id of a checkpoint, or of a session for its latest one
    #[arg(value_name = "REF", default_value = "HEAD")]
    name: String,
    /// Print what the model would be sent, and ask none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    json: Json,
}

pub(super) fn run(args: &Args, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.caught_up(ui)?;
    let target = recorder.resolve(&args.name)?;
    let (checkpoints, missing) = recorder.checkpoints_of(&target)?;
    let slots = slots_of(&target, &checkpoints);
    if slots.is_empty() {
        render::sharing::require_stored(&recorder, &target, &missing)?;
        let message = match target {
            Target::Commit(_) => Error::NoConversation { name: args.name.clone() }.to_string(),
            _ => format!("no checkpoint holds a conversation for {}", args.name),
        };
        return Err(CommandError::new(
            message,
            "A summary is stored with a commit. `backtrail log` shows which have a conversation.",
        ));
    }

    let (mut rows, mut failures) = (Vec::new(), Vec::new());
    for (position, (checkpoint, session)) in slots.into_iter().enumerate() {
        if position > 0 && !args.json.wanted {
            ui.say("")?;
        }
        let slot = if args.dry_run { preview } else { summarize };
        match slot(args, ui, &recorder, checkpoint, session)? {
            Ok(outcome) => rows.push(Summarized::new(checkpoint, session, outcome)),
            Err(error) => failures.push(error),
        }
    }
    if args.json.wanted {
        ui.json(&Summaries { summaries: rows })?;
    }
    let last = failures.pop();
    failures.iter().for_each(|error| ui.warn(sentence(&describe(error))));
    last.map_or_else(
        || render::sharing::require_stored(&recorder, &target, &missing),
        |error| Err(error.into()),
    )
}

fn slots_of<'a>(
    target: &Target,
    checkpoints: &'a [Checkpoint],
) -> Vec<(&'a Checkpoint, &'a Session)> {
    let mut slots =
        checkpoints.iter().flat_map(|each| each.sessions().iter().map(move |slot| (each, slot)));
    match target {
        Target::Session(wanted) => Vec::from_iter(
            slots.rfind(|(_, slot)| slot.record.session_id.as_str() == wanted.session_id()),
        ),
        _ => slots.collect(),
    }
}

/// One slot's outcome, or a failure that need not keep the other slots from their summaries.
type Row = Result<Outcome, Error>;

fn preview(
    args: &Args,
    ui: &mut Ui,
    recorder: &Recorder,
    checkpoint: &Checkpoint,
    session: &Session,
) -> CommandResult<Row> {
    let prompt = recorder.summary_prompt(checkpoint, session);
    if let (Ok(prompt), false) = (&prompt, args.json.wanted) {
        prompt.lines().try_for_each(|line| ui.say(line))?;
    }
    Ok(prompt.map(Outcome::Prompt))
}

fn summarize(
    args: &Args,
    ui: &mut Ui,
    recorder: &Recorder,
    checkpoint: &Checkpoint,
    session: &Session,
) -> CommandResult<Row> {
    let name = words::session(session.record.session_id.as_str());
    if ui.has_audience() {
        ui.note(format_args!("Waiting for a summary of session {name}…"));
    }
    let summary = recorder.summarize(checkpoint, session);
    match &summary {
        Ok(summary) if !args.json.wanted => {
            ui.line(&[
                (style::ID, &format_args!("checkpoint {}", checkpoint.id())),
                (style::FAINT, &format_args!("  session {name}")),
            ])?;
            render::summary::write(ui, summary)?;
        }
        Err(Error::Summary(SummaryError::Failed { program, said, .. })) => {
            for line in said.lines() {
                ui.note(format_args!("{program}: {}", words::cut(line, 400)));
            }
        }
        _ => {}
    }
    Ok(summary.map(|summary| Outcome::Summary(summary.into())))
}
