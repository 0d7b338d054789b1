use super::staged::write_file;
use crate::context::{self, Context};
use crate::error::{CommandError, CommandResult};
use crate::output::sessions::{Drained, RawFile};
use crate::ui::{Ui, words};

pub(super) fn run(json: bool, context: &Context, ui: &mut Ui) -> CommandResult {
    let recorder = context.recorder()?;
    let drained = recorder.drain()?;
    // Jobs that had failed for the same reason can be done now. Those that cannot are problems.
    recorder.catch_up(context::PATIENCE)?;
    let stuck: Vec<_> = drained.failed.iter().chain(&drained.quarantined).collect();
    if json {
        ui.json(&Drained {
            stored: RawFile::all(&drained.stored),
            quarantined: RawFile::all(&drained.quarantined),
            failed: RawFile::all(&drained.failed),
        })?;
    } else if drained.stored.is_empty() && stuck.is_empty() {
        ui.note("Nothing is staged.");
    } else {
        ui.say(format_args!("Drained {}.", words::count(drained.stored.len(), "staged file")))?;
        if !stuck.is_empty() {
            ui.say("These could not be stored:")?;
        }
        stuck.iter().try_for_each(|file| write_file(ui, file))?;
    }
    if !drained.failed.is_empty() {
        ui.hint("Mend the cause and run `backtrail sessions drain` again.");
    }
    if stuck.is_empty() {
        return Ok(());
    }
    ui.hint("`backtrail sessions discard NAME` deletes a file that you can do without.");
    Err(CommandError::Finding)
}
