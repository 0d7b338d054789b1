//! What the commands that name the authors of lines share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anstyle::Style;
use backtrail_checkpoint::record::LineTurn;
use backtrail_git::ObjectId;
use backtrail_recorder::{Author, BlamedLine, DiffLine, Doubt, Recorder, Share, Sign};
use bstr::BString;

use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::ui::{Ui, style, words};

/// Resolves a file that is named on the command line, and the revision to take it from.
pub(crate) fn locate(
    context: &Context,
    recorder: &Recorder,
    file: &Path,
    revision: Option<&str>,
) -> CommandResult<(Option<ObjectId>, BString)> {
    let resolve = |name: &str| -> CommandResult<ObjectId> {
        let hint = "`--rev` takes one commit, such as `HEAD~2` or a branch.";
        let found = recorder.repo().resolve_commit(name)?;
        found.ok_or_else(|| CommandError::new(format!("git knows no commit `{name}`"), hint))
    };
    let commit = revision.map(resolve).transpose()?;
    let path = context.repo_paths(recorder, &[PathBuf::from(file)])?.remove(0);
    let is_folder = context.dir.join(file).symlink_metadata().is_ok_and(|found| found.is_dir());
    if path.is_empty() || (is_folder && commit.is_none()) {
        let message = format!("the path {} is a folder", file.display());
        return Err(CommandError::new(message, "Name a file in it."));
    }
    Ok((commit, path))
}

/// "75% agent, 25% human", if there is any line.
pub(crate) fn brief_share(share: &Share) -> Option<String> {
    let parts = share.parts().into_iter().map(|(kind, _, percent)| format!("{percent}% {kind}"));
    (share.total() > 0).then(|| parts.collect::<Vec<_>>().join(", "))
}

/// "4 lines added: 3 agent (75%), 1 human (25%)".
pub(crate) fn whole_share(share: &Share) -> String {
    let part = |(kind, lines, percent)| format!("{lines} {kind} ({percent}%)");
    match share.parts().into_iter().map(part).collect::<Vec<_>>() {
        parts if parts.is_empty() => "No lines added".into(),
        parts => format!("{} added: {}", words::count(share.total(), "line"), parts.join(", ")),
    }
}

/// Says that a turn could not be read.
pub(crate) fn why_unread(turn: &LineTurn) -> String {
    match &turn.checkpoint_id {
        Some(id) => format!("This clone has no transcript of that turn. Its checkpoint is {id}."),
        None => "No transcript of that turn is stored.".into(),
    }
}

/// A line as a patch has it.
pub(crate) fn patch_line(line: &DiffLine) -> String {
    format!("{}{}", line.sign.mark(), line.text)
}

pub(crate) fn style_of_sign(sign: Sign) -> Style {
    match sign {
        Sign::Kept => style::PLAIN,
        Sign::Removed => style::BAD,
        Sign::Added | Sign::Respaced => style::GOOD,
    }
}

/// A line's author, for people.
pub(crate) fn name(line: &BlamedLine) -> String {
    match &line.author {
        Author::Agent(turn) => words::one_line(super::agent_name(&turn.agent), usize::MAX),
        Author::Human => "human".into(),
        Author::Unknown(_) => "unknown".into(),
    }
}

pub(crate) fn style_of(author: &Author) -> Style {
    match author {
        Author::Agent(_) => style::ACTION,
        Author::Human => style::GOOD,
        Author::Unknown(_) => style::FAINT,
    }
}

/// Says why the authors of some lines are unknown.
pub(crate) fn explain_doubts<'a>(ui: &mut Ui, authors: impl Iterator<Item = &'a Author>) {
    let (mut doubts, mut all) = (BTreeMap::<_, usize>::new(), 0);
    let mut first_of_entire = None;
    for author in authors {
        all += 1;
        if let Author::Unknown(doubt) = author {
            // Most commits may have such a checkpoint, and one note does for them all.
            let doubt = match doubt {
                Doubt::NoLineRecord(_) => *first_of_entire.get_or_insert(doubt),
                _ => doubt,
            };
            *doubts.entry(doubt).or_default() += 1;
        }
    }
    for (doubt, lines) in doubts {
        let some = if lines == all && all > 1 {
            "any of these lines".into()
        } else {
            words::count(lines, "line")
        };
        match doubt {
            Doubt::NoRecord => ui.note(format_args!(
                "There is no record of who wrote {some}: it was done elsewhere, or while Backtrail was not recording."
            )),
            Doubt::MissingCheckpoint(id) => ui.warn(format_args!(
                "Checkpoint {id} is not in this clone; try `backtrail fetch`. It would say who wrote {}.",
                words::count(lines, "line")
            )),
            Doubt::NoLineRecord(_) => ui.note(format_args!(
                "Entire's checkpoints do not say who wrote {some}. `backtrail show COMMIT` has the conversation."
            )),
            Doubt::Unsettled => {
                ui.note(format_args!("The records do not settle who wrote {some}."));
            }
        }
    }
}
