//! Conversations as Markdown, with all recorded text in code spans and fences.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;

use backtrail_agents::Image;
use backtrail_recorder::{
    ChangedFile, Changes, Recorder, SessionSubagents, SessionTurn, TurnImages,
};
use backtrail_search::Turn;
use backtrail_transcript::{Message, MessageKind, ToolCall, ToolKind};
use backtrail_words::markdown::{fence, prose, span, tagged_span};
use backtrail_words::{count, cut, one_line};
use jiff::Timestamp;
use serde_json::Value;

use super::{Export, Part};
use crate::{Error, Result};

/// How much of a tool's input or output is quoted.
const QUOTED_LINES: usize = 100;
const QUOTED_WIDTH: usize = 500;
const SUBJECT_WIDTH: usize = 100;
/// Subagents of subagents are followed this deep.
const MAX_DEPTH: usize = 4;

/// Writes an export as it is read, one message at a time.
pub fn write_markdown(recorder: &Recorder, export: &Export, out: &mut dyn Write) -> Result<()> {
    let mut page = Page { out, failure: None };
    let title = export.title().map(|title| format!(": {}", span(title))).unwrap_or_default();
    page.line(format_args!("# {}{title}", export.name()));
    for id in &export.missing {
        page.block(format_args!("**Checkpoint {id} is not in this clone, and is left out.**"));
    }
    for part in &export.parts {
        page.introduce(part);
        let mut changes = recorder.turn_changes(&part.session, &part.outline)?;
        let mut subagents = recorder.subagents_of(&part.session, &part.outline);
        for at in part.turns() {
            page.turn(recorder, at, &mut subagents)?;
            page.changes(&changes.of(at.turn)?);
            page.check()?;
        }
    }
    page.block("---\n\nExported by Backtrail. The secrets that it recognised read `REDACTED`.");
    page.check()
}

/// The output. After a failure it takes nothing more, and [`Page::check`] reports that.
struct Page<'a> {
    out: &'a mut dyn Write,
    failure: Option<io::Error>,
}

/// What a message is read with.
struct Setting<'a, 'b> {
    turn: &'a Turn,
    images: &'a TurnImages,
    subagents: &'a mut SessionSubagents<'b>,
    depth: usize,
}

impl Page<'_> {
    fn line(&mut self, text: impl Display) {
        if self.failure.is_none() {
            self.failure = writeln!(self.out, "{text}").err();
        }
    }

    fn block(&mut self, text: impl Display) {
        self.line(format_args!("\n{text}"));
    }

    fn check(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), |error| Err(Error::Write(error)))
    }

    fn introduce(&mut self, Part { session, outline, numbers }: &Part) {
        let agent = backtrail_agents::by_name(&session.agent).map(|agent| agent.display_name());
        self.block(format_args!("## {} session {}", agent.unwrap_or("Agent"), span(&session.id)));
        let mut facts = vec![format!("Began {}", time(session.started_at))];
        let named =
            [("model", &session.model), ("branch", &session.branch), ("from", &session.origin)];
        for (name, value) in named {
            facts.extend(value.as_ref().map(|value| format!("{name} {}", span(value))));
        }
        let turns = count(session.turn_count, "turn");
        let is_whole = numbers.len() == outline.turns.len();
        facts.push(if is_whole { turns } else { format!("{} of {turns}", numbers.len()) });
        self.block(facts.join(" · "));
    }

    fn turn(
        &mut self,
        recorder: &Recorder,
        at: SessionTurn,
        subagents: &mut SessionSubagents,
    ) -> Result<()> {
        let (turn, images) = (at.turn, &recorder.turn_images(at)?);
        let when = turn.timestamp.map(|began| format!(" · {}", time(began))).unwrap_or_default();
        match turn.number {
            0 => self.block("### Before the first prompt"),
            number => self.block(format_args!("### Turn {number}{when}")),
        }
        let mut setting = Setting { turn, images, subagents, depth: 0 };
        recorder.read_session_turn(at, &mut |message| {
            self.message(&message, &mut setting)?;
            Ok(if self.failure.is_none() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
        })?;
        if turn.place.is_none() {
            self.block("*Only the start of the prompt is stored.*");
        }
        Ok(())
    }

    fn message(
        &mut self,
        message: &Message,
        setting: &mut Setting,
    ) -> backtrail_recorder::Result<()> {
        if !message.reasoning.trim().is_empty() {
            self.folded("Reasoning", &message.reasoning);
        }
        let mut say = |who: &str, language: &str| {
            self.block(format_args!("**{who}**\n{}", prose(language, &message.text)));
        };
        match message.kind {
            _ if message.text.trim().is_empty() => {}
            // A subagent's task is its call's input, and the rest was not said by anybody.
            MessageKind::Prompt if setting.depth > 0 => {}
            MessageKind::Context => {}
            MessageKind::Prompt => say("Prompt", "text"),
            MessageKind::Command => say("Command", "text"),
            MessageKind::Reply => say("Reply", "markdown"),
            MessageKind::Error => say("Error", "text"),
            MessageKind::Interruption => self.block("*Interrupted.*"),
            MessageKind::Withheld => self.block("*Recording was paused here.*"),
            MessageKind::Compaction => {
                self.folded("Summary of the conversation so far", &message.text);
            }
            MessageKind::Notification => self.folded("Notification", &message.text),
            _ => self.folded("Output", &message.text),
        }
        if message.is_prompt() && setting.depth == 0 {
            setting.images.of(None).for_each(|(_, image)| self.image(image));
        }
        message.tool_calls.iter().try_for_each(|call| self.call(call, setting))
    }

    fn folded(&mut self, summary: &str, text: &str) {
        let text = prose("text", text);
        self.block(format_args!("<details><summary>{summary}</summary>\n{text}\n\n</details>"));
    }

    /// GitHub shows no image that is within the file, so this only names it.
    fn image(&mut self, Image { media_type, width, height, .. }: &Image) {
        self.block(format_args!("*An image ({media_type}, {width} × {height}) is left out.*"));
    }

    fn call(&mut self, call: &ToolCall, setting: &mut Setting) -> backtrail_recorder::Result<()> {
        let heading = one_line(&format!("{} {}", call.name, call.subject), SUBJECT_WIDTH);
        let failed = if call.is_error { " <b>failed</b>" } else { "" };
        self.block(format_args!("<details><summary>{}{failed}</summary>", tagged_span(&heading)));
        match &call.input {
            Value::Object(arguments) => {
                // What the heading says in full is not said again.
                let is_new = |value: &Value| *value != *call.subject || heading.ends_with('…');
                for (name, value) in arguments.iter().filter(|(_, value)| is_new(value)) {
                    self.argument(name, value);
                }
            }
            Value::Null => {}
            other => self.argument("input", other),
        }
        if call.kind == ToolKind::Task && setting.depth < MAX_DEPTH {
            let mut messages = Vec::new();
            setting.subagents.read(setting.turn, &call.id, &mut |message| {
                messages.push(message);
                Ok(ControlFlow::Continue(()))
            })?;
            // Its last words are the call's result.
            let result = call.result.as_deref().unwrap_or_default();
            messages.pop_if(|last| last.tool_calls.is_empty() && result.contains(&last.text));
            setting.depth += 1;
            messages.iter().try_for_each(|message| self.message(message, setting))?;
            setting.depth -= 1;
        }
        match call.result.as_deref().map(str::trim_end) {
            None => self.block("*No result is on record.*"),
            Some("") => {}
            Some(result) => self.quote("Result", result),
        }
        setting.images.of(Some(&call.id)).for_each(|(_, image)| self.image(image));
        self.block("</details>");
        Ok(())
    }

    fn argument(&mut self, name: &str, value: &Value) {
        let text = value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
        match text.contains('\n') || text.len() > SUBJECT_WIDTH {
            true => self.quote(&span(name), &text),
            false => self.block(format_args!("{}: {}", span(name), span(&text))),
        }
    }

    fn quote(&mut self, label: &str, text: &str) {
        let mut lines = text.lines();
        let shown =
            fence("text", lines.by_ref().take(QUOTED_LINES).map(|it| cut(it, QUOTED_WIDTH)));
        self.block(format_args!("{label}:\n{shown}"));
        self.left_out(lines.count(), "more line");
    }

    fn left_out(&mut self, number: usize, noun: &str) {
        if number > 0 {
            self.block(format_args!("*Left out: {}.*", count(number, noun)));
        }
    }

    fn changes(&mut self, changes: &Changes) {
        if let Some(source) = changes.source.filter(|_| !changes.files.is_empty()) {
            self.block(format_args!("#### {}", source.label()));
        }
        changes.files.iter().for_each(|file| self.file(file));
        self.left_out(changes.files_left_out, "more file");
        if changes.is_partial {
            self.block("*The record of this turn's changes is incomplete.*");
        }
        for commit in &changes.commits {
            let (id, subject) = (commit.id, span(&commit.subject));
            // The turn that has the diff names it too.
            if changes.shown_with.is_none() || changes.source.is_some() {
                self.block(format_args!("**Led to commit {id:.7}** {subject}"));
            }
        }
        if let Some(number) = changes.shown_with {
            self.block(format_args!("*Its commit is with turn {number}.*"));
        }
    }

    fn file(&mut self, file: &ChangedFile) {
        let from = file.previous_path.as_ref().map(|old| format!("{} → ", span(old)));
        self.block(format_args!(
            "{}{} ({})",
            from.unwrap_or_default(),
            span(&file.path),
            file.facts()
        ));
        if !file.hunks.is_empty() {
            self.line(fence("diff", file.patch()));
        }
        self.left_out(file.lines_left_out, "more changed line");
    }
}

fn time(time: Timestamp) -> impl Display {
    time.strftime("%Y-%m-%d %H:%M UTC")
}
