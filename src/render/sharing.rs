//! What the commands say about destinations, and about checkpoints that are not here.

use std::time::Duration;

use backtrail_checkpoint::CheckpointId;
use backtrail_git::Attendance;
use backtrail_recorder::{Absence, Destination, Recorder, Sharing, Skipped, Target};

use crate::error::{CommandError, CommandResult};
use crate::ui::{Ui, words};

/// Lets git ask for a password if somebody is there to answer.
pub(crate) fn attendance(ui: &Ui) -> Attendance {
    match ui.has_audience() {
        true => Attendance::Attended,
        false => Attendance::Unattended(Duration::from_secs(60 * 60)),
    }
}

/// A destination's name, with its URL if that is another.
pub(crate) fn place(destination: &Destination) -> String {
    match (destination.name(), destination.location()) {
        (name, location) if name == location => location,
        (name, location) => format!("{name} ({location})"),
    }
}

/// What a shared checkpoint holds.
pub(crate) fn content(with_transcripts: bool) -> &'static str {
    if with_transcripts { "with transcripts" } else { "without transcripts" }
}

/// Where checkpoints go, and with what.
pub(crate) fn arrangement(sharing: &Sharing) -> String {
    let (place, content) = (place(&sharing.destination), content(sharing.with_transcripts));
    format!("the checkpoints of pushed commits go to {place}, {content}")
}

/// How many checkpoints have not gone, and why.
pub(crate) fn backlog(sharing: &Sharing) -> String {
    let due = match sharing.due {
        0 => "none waits to be sent".to_owned(),
        due if sharing.is_busy => format!("sending {due} now"),
        1 => "1 waits to be sent".to_owned(),
        due => format!("{due} wait to be sent"),
    };
    match sharing.held {
        0 => due,
        1 => format!("{due}, and 1 is kept back"),
        held => format!("{due}, and {held} are kept back"),
    }
}

/// Tells of the purges that have just been honoured.
pub(crate) fn pass_on_news(ui: &mut Ui, recorder: &Recorder) {
    recorder.take_news().into_iter().for_each(|news| ui.note(news));
}

/// Names each checkpoint that was not `done`, and fails if there is any.
pub(crate) fn require_none_skipped(
    ui: &mut Ui,
    skipped: &[Skipped],
    done: &str,
    hint: &str,
) -> CommandResult {
    for Skipped { id, reason } in skipped {
        ui.warn(format_args!("Checkpoint {id} was not {done}: {reason}."));
    }
    if skipped.is_empty() {
        return Ok(());
    }
    ui.hint(hint);
    Err(CommandError::Finding)
}

/// What follows the name of a checkpoint that is not here.
pub(crate) fn absence(absence: &Absence) -> String {
    match absence {
        Absence::Missing => "is missing from this clone".to_owned(),
        Absence::NotFetched => "is not in this clone yet; run `backtrail fetch`".to_owned(),
        Absence::NotShared(place, at) => {
            format!("is missing: {place} did not have it {}", words::ago(*at))
        }
    }
}

/// Fails if a commit names checkpoints that are not here.
pub(crate) fn require_stored(
    recorder: &Recorder,
    target: &Target,
    missing: &[CheckpointId],
) -> CommandResult {
    let (Target::Commit(commit), [first, ..]) = (target, missing) else { return Ok(()) };
    let ids = words::some_of(missing, 5);
    Err(match recorder.absences().of(commit, first) {
        Absence::NotFetched => CommandError::new(
            format!("checkpoint {ids} is not in this clone yet"),
            "Run `backtrail fetch`, with the remote or URL if your team shares checkpoints elsewhere.",
        ),
        why => CommandError::new(
            format!("checkpoint {ids} {}", absence(&why)),
            "If its commit was made here, see `backtrail status`. Otherwise its author must run `backtrail push`, and you `backtrail fetch`.",
        ),
    })
}
