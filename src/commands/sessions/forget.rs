use backtrail_recorder::{Footprint, Recorder};

use super::Consent;
use crate::context::Context;
use crate::error::CommandResult;
use crate::output::sessions::Forgotten;
use crate::ui::{Ui, words};

/// Remove a conversation from everything that Backtrail keeps, and never record it again
///
/// It goes from the corpus, and from this clone's steps and checkpoints, their history included.
/// The steps keep their files, so `rewind`, `undo` and `redo` work as before. The checkpoints keep
/// their ids and their other sessions, and `blame` still tells the agent's lines. The agent's own
/// file is left alone.
#[derive(clap::Args)]
pub(super) struct Args {
    /// The session's id, or the start of it
    session: String,
    #[command(flatten)]
    consent: Consent,
}

pub(super) fn run(args: &Args, json: bool, context: &Context, ui: &mut Ui) -> CommandResult {
    // The queue is left alone: finishing it would only store more of the session.
    let recorder = context.recorder()?;
    let id = recorder.find_session_id(&args.session)?;
    args.consent.obtain(ui, |ui| write_stakes(ui, &recorder, &id))?;
    let gone = recorder.forget(&id)?;
    if json {
        return Ok(ui.json(&Forgotten::new(&id, &gone))?);
    }
    ui.say(format_args!("Forgot session {id}: {}.", extent(&gone)))?;
    ui.say(match gone.is_live {
        true => "It has not ended. Its turns still get steps, without their words.",
        false => "It will not be recorded or imported again.",
    })?;
    write_remains(ui, &gone)
}

fn write_stakes(ui: &mut Ui, recorder: &Recorder, id: &str) -> CommandResult {
    let record = recorder.lane()?.find(id)?.items.into_iter().find(|one| one.session_id() == id);
    let title = record.and_then(|record| record.summary().title.clone());
    let title = title.map(|title| format!(" (\"{}\")", words::one_line(&title, 60)));
    let (title, extent) = (title.unwrap_or_default(), extent(&recorder.footprint(id)?));
    ui.note(format_args!("This forgets session {id}{title}: {extent}."));
    Ok(())
}

fn extent(session: &Footprint) -> String {
    let counts = [
        (session.corpus.generations, "transcript"),
        (session.corpus.raw_files, "unredacted file"),
        (session.steps, "step"),
        (session.checkpoints.len(), "checkpoint"),
    ];
    let [transcripts, raw_files, steps, checkpoints] =
        counts.map(|(n, noun)| words::count(n, noun));
    format!("{transcripts}, {raw_files}, and its words in {steps} and {checkpoints}")
}

fn write_remains(ui: &mut Ui, gone: &Footprint) -> CommandResult {
    ui.say("\nWhat remains:")?;
    match gone.agent_file.as_ref().map(|path| ui.path(path)) {
        Some(path) => ui.say(format_args!("  The agent's own file, {path}"))?,
        None => ui.say("  The agent's own file, if it still has one")?,
    }
    ui.say("  The files that it wrote, in your work tree, commits and steps")?;
    ui.say("  Any fork of it, and the steps and checkpoints of other clones")?;
    ui.say(format_args!(
        "  Whatever of it has been shared, which `backtrail purge {}` removes",
        gone.session_id
    ))?;
    for path in &gone.unidentified {
        ui.say(format_args!("  Perhaps {}, whose session is unknown", ui.path(path)))?;
    }
    Ok(())
}
