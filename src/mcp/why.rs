//! The tool `why`.

use std::num::NonZeroUsize;

use backtrail_checkpoint::record::LineTurn;
use backtrail_recorder::{Author, Cause, Doubt, Error, Remark};
use bstr::ByteSlice as _;
use serde_json::json;

use super::reply::name;
use super::{Call, Reply, Tool};
use crate::error::{CommandError, CommandResult};
use crate::render::authors::patch_line;
use crate::ui::words;

/// How many calls are named, where any of them may have made the line.
const CALLS_NAMED: usize = 8;
const CODE_WIDTH: usize = 1000;

pub(super) const TOOL: Tool = Tool {
    name: "why",
    description: "Explain one line of code: who wrote it and in which commit and, if an agent did, \
        the prompt, what the agent said before and after, and the edit. The line need not be \
        committed.",
    arguments: || {
        json!({
            "file": {"type": "string", "description": "The file, given from the top of the repository."},
            "line": {"type": "integer", "minimum": 1, "description": "The number of the line."},
            "rev": {"type": "string", "description": "Take the file from this git revision, not from the work tree."},
        })
    },
    required: &["file", "line"],
    run,
};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    file: String,
    line: NonZeroUsize,
    rev: Option<String>,
}

fn run(call: &Call, reply: &mut Reply) -> CommandResult {
    let (Arguments { file, line, rev }, recorder) = (call.arguments()?, &call.recorder);
    let resolve = |name: String| {
        recorder.repo().resolve_commit(&name)?.ok_or(Error::UnknownRevisions { revisions: name })
    };
    let (commit, path) = (rev.map(resolve).transpose()?, call.path(&file)?);
    if path.is_empty() {
        return Err(CommandError::new("the path names no file", "Name a file in the repository."));
    }
    let why = match recorder.redacted_why(commit, &path, line.get()) {
        Err(error @ Error::NoSuchFile { .. }) => {
            return Err(CommandError::new(
                error.to_string(),
                "Give its path from the top of the repository.",
            ));
        }
        why => why?,
    };
    reply.say(match &why.line.author {
        Author::Agent(_) => "An agent wrote this line.",
        Author::Human => "A person wrote this line, while Backtrail was recording.",
        Author::Unknown(Doubt::NoRecord) => "There is no record of who wrote this line.",
        Author::Unknown(Doubt::MissingCheckpoint(_)) => {
            "The checkpoint that says who wrote this line is not in this clone. `backtrail fetch` may get it."
        }
        Author::Unknown(Doubt::NoLineRecord(_)) => {
            "Its commit's checkpoint does not say who wrote which line. Call `show` with the \
             commit as \"ref\" for the conversation behind it."
        }
        Author::Unknown(Doubt::Unsettled) => "The records do not settle who wrote this line.",
    });
    match &why.line.source {
        Some(source) => {
            reply.source_commit(source.commit, source.time);
            reply.quote("Subject", &source.subject.to_str_lossy());
        }
        None => reply.source("the work tree, not yet committed"),
    }
    reply.quote_some(format_args!("Line {line}"), &why.line.text.to_str_lossy(), 1, CODE_WIDTH);
    if let Some((turn, cause)) = why.line.author.turn().zip(why.cause.as_ref()) {
        introduce(call, reply, turn)?;
        write_cause(reply, cause);
    }
    Ok(())
}

fn introduce(call: &Call, reply: &mut Reply, writer: &LineTurn) -> CommandResult {
    let id = writer.session_id.as_str();
    let found = call.with_index(reply, |index| {
        let session = index.find_sessions(id)?.into_iter().find(|session| session.id == id);
        session.map(|session| Ok((index.outline(&session)?, session))).transpose()
    })?;
    let Some((outline, session)) = found else {
        let (id, agent) = (name(id), name(&writer.agent));
        reply.source(format_args!("session {id}, agent {agent}, known only from a line record"));
        return Ok(());
    };
    let turn = outline.turn_of(writer);
    let time = turn.and_then(|turn| turn.timestamp).unwrap_or(session.started_at);
    reply.source_session(&session, turn.map(|turn| turn.number), time);
    reply.say("To read on, call `show` with this session as \"ref\", and its \"turn\".");
    Ok(())
}

fn write_cause(reply: &mut Reply, cause: &Cause) {
    let remark = |reply: &mut Reply, when: &str, remark: &Option<Remark>| {
        if let Some(Remark { text, reasoning }) = remark {
            reply.quote(format_args!("Reasoning {when}"), reasoning);
            reply.quote(format_args!("Said {when}"), text);
        }
    };
    reply.quote("Prompt", cause.turn.prompt.as_deref().unwrap_or_default());
    remark(reply, "before", &cause.before);
    let label = if cause.is_certain { "Made by the call" } else { "Perhaps made by the call" };
    for call in cause.calls.iter().take(CALLS_NAMED) {
        let text = format!("{} {}", call.tool, call.command.as_deref().unwrap_or_default());
        let whose = if call.subagent.is_some() { " of a subagent" } else { "" };
        reply.quote(format_args!("{label}{whose}"), &text);
    }
    if cause.calls.len() > CALLS_NAMED {
        let rest = words::count(cause.calls.len() - CALLS_NAMED, "more call");
        reply.say(format_args!("({rest} left out.)"));
    }
    if let Some(edit) = &cause.edit {
        let lines: Vec<_> = edit.hunk.lines.iter().map(patch_line).collect();
        reply.quote_some("The change around it", &lines.join("\n"), usize::MAX, CODE_WIDTH);
    }
    remark(reply, "after", &cause.after);
}
