//! Writes out every message of a conversation.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use backtrail_recorder::{Conversation, Place, Recorder, Selection, SessionTurn};
use backtrail_transcript::{Message, MessageKind, ToolCall, ToolKind};
use serde_json::Value;

use super::page::Page;
use crate::error::{CommandError, CommandResult};
use crate::ui::{style, words};

/// How many lines of a tool's input or output are quoted, unless everything is wanted.
const QUOTED_LINES: usize = 6;

pub(crate) fn write(page: Page, conversation: Conversation, selection: Selection) -> CommandResult {
    let mut writer = Writer { page, all: selection.all };
    let reading =
        conversation.read::<CommandError>(selection, &mut |message| writer.message(&message))?;
    if reading.hidden > 0 {
        let hidden = words::count(reading.hidden, "compacted or abandoned message");
        writer.page.paragraph(
            style::FAINT,
            "",
            &format!("Left out: {hidden}. `--all` shows them."),
            usize::MAX,
        )?;
    }
    writer.page.warn_of_damage(&reading.findings);
    Ok(())
}

/// Writes one turn of a session.
pub(crate) fn write_turn(
    page: Page,
    recorder: &Recorder,
    at: SessionTurn,
    all: bool,
) -> CommandResult {
    let (mut writer, mut written) = (Writer { page, all }, Ok(()));
    recorder.read_session_turn(at, &mut |message| {
        if all || message.kind != MessageKind::Context {
            written = writer.message(&message);
        }
        Ok(if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    if at.turn.place.is_none() {
        writer.page.paragraph(style::FAINT, "", "It was shared without its transcript.", 1)?;
    }
    Ok(written?)
}

/// The words of the command that prints a conversation. `dir` is where it must be told to run.
pub(crate) fn command(dir: Option<&Path>, place: &Place, flag: Option<&str>) -> Vec<String> {
    let mut words = vec!["backtrail".to_owned()];
    words.extend(dir.into_iter().flat_map(|dir| ["-C".into(), dir.display().to_string()]));
    words.push("transcript".into());
    match place {
        Place::Checkpoint { id, slot } => {
            words.push(id.to_string());
            words.extend(slot.iter().flat_map(|slot| ["--slot".into(), slot.to_string()]));
        }
        Place::Session(id) => words.push(id.clone()),
        Place::File(path) => words.push(path.display().to_string()),
    }
    words.extend(flag.map(str::to_owned));
    words
}

struct Writer<'a> {
    page: Page<'a>,
    /// Whether reasoning and all inputs are wanted too, with nothing cut short.
    all: bool,
}

impl Writer<'_> {
    fn message(&mut self, message: &Message) -> io::Result<()> {
        if self.all && !message.reasoning.trim().is_empty() {
            self.page.paragraph(style::FAINT, "  ~ ", &message.reasoning, usize::MAX)?;
        }
        let (style, margin, text) = match message.kind {
            MessageKind::Prompt => (style::PROMPT, "> ", &*message.text),
            MessageKind::Command => (style::HINT, "> ", &*message.text),
            MessageKind::Reply => (style::PLAIN, "  ", &*message.text),
            MessageKind::Withheld => (style::FAINT, "  ", "(recording was paused)"),
            _ => (style::FAINT, "  ", &*message.text),
        };
        if !text.trim().is_empty() {
            self.page.paragraph(style, margin, text, usize::MAX)?;
        }
        message.tool_calls.iter().try_for_each(|call| self.call(call))
    }

    fn call(&mut self, call: &ToolCall) -> io::Result<()> {
        self.page.deed(&call.name, &self.page.subject(call), call.is_error, usize::MAX)?;
        // An edit's input is its substance, and its result only says that it worked.
        let is_edit = call.kind == ToolKind::Edit;
        let edits = call.input["edits"].as_array().filter(|_| !self.all).into_iter().flatten();
        let inputs = ([&call.input].into_iter().chain(edits))
            .filter_map(Value::as_object)
            .flatten()
            .filter(|(_, value)| **value != *call.subject);
        for (name, value) in inputs
            .filter(|(_, value)| self.all || (is_edit && value.is_string()))
            .collect::<Vec<_>>()
        {
            self.page.ui.line(&[(style::FAINT, &format_args!("    {name}:"))])?;
            match value {
                Value::String(text) => self.quote("      ", text)?,
                other => self.quote("      ", &format!("{other:#}"))?,
            }
        }
        if is_edit && !call.is_error && !self.all {
            return Ok(());
        }
        self.quote("    | ", call.result.as_deref().unwrap_or("(no result)"))
    }

    fn quote(&mut self, margin: &str, text: &str) -> io::Result<()> {
        let (most, room) = if self.all {
            (usize::MAX, usize::MAX)
        } else {
            (QUOTED_LINES, self.page.width - margin.len())
        };
        self.page.lines(
            style::FAINT,
            margin,
            text.trim_end().lines().map(|line| words::cut(line, room)),
            most,
        )
    }
}
