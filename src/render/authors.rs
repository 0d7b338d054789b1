//! What the commands that name the authors of lines share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anstyle::Style;
use backtrail_checkpoint::record::LineAuthor;
use backtrail_git::ObjectId;
use backtrail_recorder::{Author, Blame, BlamedLine, Doubt, Error, Recorder};
use serde::Serialize;

use crate::context::Context;
use crate::error::{CommandError, CommandResult};
use crate::ui::{Ui, style, words};

/// One line in JSON.
#[derive(Serialize)]
pub(crate) struct Row<'a> {
    line: usize,
    commit: Option<ObjectId>,
    author: LineAuthor,
    agent: Option<&'a str>,
    session_id: Option<&'a str>,
    checkpoint_id: Option<&'a str>,
    prompt: Option<&'a str>,
    /// Why the author is unknown.
    reason: Option<&'static str>,
}

pub(crate) fn row(number: usize, line: &BlamedLine) -> Row<'_> {
    let turn = line.author.turn();
    let (reason, missing) = match &line.author {
        Author::Unknown(Doubt::NoRecord) => (Some("no-record"), None),
        Author::Unknown(Doubt::MissingCheckpoint(id)) => (Some("missing-checkpoint"), Some(id)),
        Author::Unknown(Doubt::Unsettled) => (Some("in-doubt"), None),
        Author::Agent(_) | Author::Human => (None, None),
    };
    Row {
        line: number,
        commit: line.source.as_ref().map(|source| source.commit),
        author: line.author.kind(),
        agent: turn.map(|turn| &*turn.agent),
        session_id: turn.map(|turn| turn.session_id.as_str()),
        checkpoint_id: turn
            .and_then(|turn| turn.checkpoint_id.as_ref())
            .or(missing)
            .map(|id| id.as_str()),
        prompt: turn.and_then(|turn| turn.prompt.as_ref()).map(|prompt| prompt.as_str()),
        reason,
    }
}

/// Finds the authors of a file that is named on the command line, in a revision or the work tree.
pub(crate) fn blame(
    context: &Context,
    recorder: &Recorder,
    file: &Path,
    revision: Option<&str>,
) -> CommandResult<Blame> {
    let resolve = |name: &str| {
        let found = recorder.repo().resolve_commit(name).map_err(Error::from)?;
        found.ok_or_else(|| Error::UnknownRevisions { revisions: name.into() })
    };
    let commit = revision.map(resolve).transpose()?;
    let paths = context.repo_paths(recorder, &[PathBuf::from(file)])?;
    Ok(recorder.blame(commit, &paths[0])?)
}

pub(crate) fn beyond_the_end(file: &Path, blame: &Blame) -> CommandError {
    let lines = words::count(blame.lines.len(), "line");
    CommandError::new(
        format!("the file {} has only {lines}", file.display()),
        "`backtrail blame` lists them.",
    )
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
    for author in authors {
        all += 1;
        if let Author::Unknown(doubt) = author {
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
                "Checkpoint {id} is missing from this clone. It would say who wrote {}.",
                words::count(lines, "line")
            )),
            Doubt::Unsettled => {
                ui.note(format_args!("The records do not settle who wrote {some}."));
            }
        }
    }
}
