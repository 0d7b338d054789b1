//! One turn, for a model to read.

use std::ops::ControlFlow;

use backtrail_recorder::{Changes, CommitLink, Recorder, Result, SessionSubagents, SessionTurn};
use backtrail_search::Turn;
use backtrail_transcript::{Message, MessageKind, ToolCall, ToolKind};

use super::Reply;
use crate::error::CommandResult;
use crate::ui::words;

/// How much of a call and of its result is quoted, unless everything is wanted.
const QUOTED_LINES: usize = 5;
const QUOTED_WIDTH: usize = 200;
/// Subagents of subagents are followed this deep.
const MAX_DEPTH: usize = 4;

/// Says that what follows is from a turn.
pub(super) fn introduce(reply: &mut Reply, SessionTurn { session, turn, .. }: SessionTurn) {
    reply.source_session(session, Some(turn.number), turn.timestamp.unwrap_or(session.started_at));
}

/// Writes a turn's messages, and then its diff.
pub(super) fn write(
    reply: &mut Reply,
    recorder: &Recorder,
    at: SessionTurn,
    full: bool,
) -> CommandResult {
    let turns = at.session.turn_count;
    reply.say(format_args!("Turn {} of {turns}.", at.turn.number));
    if at.turn.place.is_none() {
        reply.say("Only the start of its prompt is stored.");
    } else if !full {
        reply.say("Tools' input and output are cut short. \"full\": true gives all of it.");
    }
    introduce(reply, at);
    let subagents = recorder.subagents_of(at.session, at.outline);
    let mut writer = Writer { reply, turn: at.turn, subagents, full };
    recorder.read_session_turn(at, &mut |message| {
        writer.message(&message, 0)?;
        Ok(if writer.reply.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    if !reply.is_full() {
        changes(reply, &recorder.turn_changes(at.session, at.outline)?.of(at.turn)?, true);
    }
    Ok(())
}

struct Writer<'a, 'b> {
    reply: &'a mut Reply,
    turn: &'a Turn,
    subagents: SessionSubagents<'b>,
    full: bool,
}

impl Writer<'_, '_> {
    fn message(&mut self, message: &Message, depth: usize) -> Result<()> {
        let whose = "Subagent > ".repeat(depth);
        if self.full {
            self.reply.quote(format_args!("{whose}Reasoning"), &message.reasoning);
        }
        let label = match message.kind {
            MessageKind::Prompt => "Prompt",
            MessageKind::Command => "Command",
            MessageKind::Reply => "Reply",
            MessageKind::Context if !self.full => return Ok(()),
            MessageKind::Compaction => "Summary of the conversation so far",
            MessageKind::Error => "Error",
            _ => "From the agent's program",
        };
        self.reply.quote(format_args!("{whose}{label}"), &message.text);
        message.tool_calls.iter().try_for_each(|call| self.call(call, depth))
    }

    fn call(&mut self, call: &ToolCall, depth: usize) -> Result<()> {
        let whose = "Subagent > ".repeat(depth);
        let (most, width) =
            if self.full { (usize::MAX, usize::MAX) } else { (QUOTED_LINES, QUOTED_WIDTH) };
        let input = if self.full { call.input.to_string() } else { call.subject.clone() };
        let text = format!("{} {input}", call.name);
        self.reply.quote_some(format_args!("{whose}Tool call"), &text, most, width);
        if self.full && call.kind == ToolKind::Task && depth < MAX_DEPTH {
            let mut messages = Vec::new();
            self.subagents.read(self.turn, &call.id, &mut |message| {
                messages.push(message);
                Ok(ControlFlow::Continue(()))
            })?;
            messages.iter().try_for_each(|message| self.message(message, depth + 1))?;
        }
        // The diff says what an edit did, and a file that was read can be read again.
        if self.full || call.is_error || !matches!(call.kind, ToolKind::Edit | ToolKind::Read) {
            let label = if call.is_error { "Failed" } else { "Result" };
            let result = call.result.as_deref().unwrap_or_default();
            self.reply.quote_some(format_args!("{whose}{label}"), result, most, width);
        }
        Ok(())
    }
}

/// Writes what a turn changed: the files, and `with_lines` their hunks.
pub(super) fn changes(reply: &mut Reply, changes: &Changes, with_lines: bool) {
    let mut lines = Vec::new();
    for file in &changes.files {
        let from = file.previous_path.as_ref().map(|old| format!("{old} → ")).unwrap_or_default();
        lines.push(format!("{from}{} ({})", file.path, file.facts()));
        lines.extend(file.patch().filter(|_| with_lines));
    }
    if let Some(source) = changes.source {
        reply.quote(source.label(), &lines.join("\n"));
    }
    let unseen = changes.files.iter().filter(|_| with_lines).map(|file| file.lines_left_out).sum();
    for (number, noun) in [(changes.files_left_out, "more file"), (unseen, "more changed line")] {
        if number > 0 {
            let rest = words::count(number, noun);
            reply.say(format_args!("({rest} left out. `git show` or `backtrail diff` has all.)"));
        }
    }
    if changes.is_partial {
        reply.say("The record of this turn's changes is incomplete.");
    }
    changes.commits.iter().for_each(|link| commit(reply, link));
    if let Some(number) = changes.shown_with {
        reply.say(format_args!("The diff is with turn {number}."));
    }
}

/// Names a commit that a turn led to.
pub(super) fn commit(reply: &mut Reply, link: &CommitLink) {
    reply.quote(format_args!("Led to commit {:.12}", link.id), &link.subject);
}
