//! Tells a conversation, briefly or in full.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use anstyle::Style;
use backtrail_checkpoint::Redacted;
use backtrail_recorder::{Conversation, Selection};
use backtrail_transcript::{Message, MessageKind, ToolCall, ToolKind};

use crate::error::{CommandError, CommandResult};
use crate::ui::{Ui, style, words};

/// How much to tell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detail {
    /// What was asked, one line for each thing that was done, and the answer.
    Story,
    /// Every message, and the start of each tool's output.
    Transcript,
    /// Reasoning and tools' inputs too, with nothing cut short.
    Everything,
}

/// How many lines of one message a story quotes.
const STORY_LINES: usize = 15;
/// How many lines of a tool's output a transcript quotes.
const OUTPUT_LINES: usize = 6;
/// How many kinds of damage are named.
const FINDINGS_NAMED: usize = 5;

/// Writes messages as they stream past.
pub(crate) struct Narrator<'a> {
    ui: &'a mut Ui,
    detail: Detail,
    width: usize,
    /// The spellings of the work tree, which are dropped from the paths in it.
    prefixes: Vec<String>,
    /// In a story, like deeds in a row become one line.
    run: Option<(ToolKind, Vec<String>)>,
    /// In a story, a reply is held back until it is clear whether it was the turn's last.
    reply: Option<String>,
    in_deeds: bool,
    /// The prompts that a story has quoted.
    prompts: HashSet<String>,
}

impl<'a> Narrator<'a> {
    pub(crate) fn new(ui: &'a mut Ui, detail: Detail, work_tree: Option<&Path>) -> Self {
        let spellings =
            work_tree.into_iter().flat_map(|path| [path.display().to_string(), ui.path(path)]);
        let prefixes = spellings.map(|path| path + "/").collect();
        Self {
            width: ui.width(),
            ui,
            detail,
            prefixes,
            run: None,
            reply: None,
            in_deeds: false,
            prompts: HashSet::new(),
        }
    }

    pub(crate) fn tell(
        &mut self,
        conversation: Conversation,
        selection: Selection,
    ) -> CommandResult {
        let reading =
            conversation.read::<CommandError>(selection, &mut |message| self.message(&message))?;
        self.end_turn()?;
        if reading.hidden > 0 && self.detail > Detail::Story {
            let hidden = words::count(reading.hidden, "compacted or abandoned message");
            self.paragraph(style::FAINT, &format!("Left out: {hidden}. `--all` shows them."))?;
        }
        for finding in reading.findings.kept().iter().take(FINDINGS_NAMED) {
            self.ui.warn(format_args!(
                "Line {} of the transcript: {}.",
                finding.line,
                finding.code.message()
            ));
        }
        let unnamed = reading.findings.kept().len().saturating_sub(FINDINGS_NAMED) as u64
            + reading.findings.omitted();
        if unnamed > 0 {
            self.ui.warn(format_args!(
                "The transcript is damaged in {}.",
                words::count(unnamed, "more place")
            ));
        }
        Ok(())
    }

    /// Adds those of a checkpoint's prompts that its transcript has not shown.
    pub(crate) fn other_prompts(&mut self, prompts: &[Redacted]) -> io::Result<()> {
        let untold: Vec<_> =
            prompts.iter().filter(|prompt| !self.prompts.contains(prompt.as_str())).collect();
        if !untold.is_empty() && !self.prompts.is_empty() {
            self.paragraph(style::FAINT, "Also asked, but no longer part of the conversation:")?;
        }
        untold.iter().try_for_each(|prompt| self.prompt(prompt))
    }

    fn prompt(&mut self, text: &str) -> io::Result<()> {
        self.end_turn()?;
        if self.detail == Detail::Story {
            self.prompts.insert(text.to_owned());
        }
        self.block(style::PROMPT, "> ", text)
    }

    pub(crate) fn paragraph(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.block(style, "  ", text)
    }

    fn message(&mut self, message: &Message) -> io::Result<()> {
        let story = self.detail == Detail::Story;
        let remark = match message.kind {
            MessageKind::Prompt => return self.prompt(&message.text),
            MessageKind::Reply => return self.reply(message),
            MessageKind::Interruption => "(interrupted by the user)",
            MessageKind::Withheld => "(recording was paused)",
            MessageKind::Compaction if story => "(the conversation was compacted)",
            MessageKind::Error => &message.text,
            _ if story => return Ok(()),
            MessageKind::Command => return self.block(style::HINT, "> ", &message.text),
            _ => &message.text,
        };
        self.end_turn()?;
        self.paragraph(style::FAINT, remark)
    }

    fn reply(&mut self, message: &Message) -> io::Result<()> {
        if self.detail == Detail::Everything && !message.reasoning.trim().is_empty() {
            self.block(style::FAINT, "  ~ ", &message.reasoning)?;
        }
        if !message.text.trim().is_empty() {
            match self.detail {
                Detail::Story => {
                    self.flush_aside()?;
                    self.reply = Some(message.text.clone());
                }
                _ => self.paragraph(style::PLAIN, &message.text)?,
            }
        }
        for call in &message.tool_calls {
            self.flush_aside()?;
            self.call(call)?;
        }
        Ok(())
    }

    fn call(&mut self, call: &ToolCall) -> io::Result<()> {
        let subject = self
            .prefixes
            .iter()
            .fold(call.subject.clone(), |subject, prefix| subject.replace(prefix, ""));
        let groups = self.detail == Detail::Story
            && !call.is_error
            && matches!(call.kind, ToolKind::Read | ToolKind::Edit);
        match &mut self.run {
            Some((kind, subjects)) if groups && *kind == call.kind => {
                if !subjects.contains(&subject) {
                    subjects.push(subject);
                }
                return Ok(());
            }
            _ => self.flush_run()?,
        }
        if groups {
            self.run = Some((call.kind, vec![subject]));
            return Ok(());
        }
        self.deed(self.verb(call), &subject, call.is_error)?;
        if self.detail == Detail::Everything {
            self.quote("      ", &call.input.to_string(), usize::MAX)?;
        }
        match self.detail {
            Detail::Story => Ok(()),
            Detail::Transcript => {
                self.quote("    | ", call.result.as_deref().unwrap_or("(no result)"), OUTPUT_LINES)
            }
            Detail::Everything => {
                self.quote("    | ", call.result.as_deref().unwrap_or("(no result)"), usize::MAX)
            }
        }
    }

    fn verb<'c>(&self, call: &'c ToolCall) -> &'c str {
        story_verb(call.kind).filter(|_| self.detail == Detail::Story).unwrap_or(&call.name)
    }

    fn deed(&mut self, verb: &str, subject: &str, failed: bool) -> io::Result<()> {
        self.enter_deeds()?;
        let outcome = if failed { " (failed)" } else { "" };
        let room = match self.detail {
            Detail::Story => self.width.saturating_sub(verb.len() + outcome.len() + 3),
            _ => usize::MAX,
        };
        self.ui.line(&[
            (style::ACTION, &format_args!("  {verb} ")),
            (style::PLAIN, &words::one_line(subject, room)),
            (style::BAD, &outcome),
        ])
    }

    fn enter_deeds(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.in_deeds, true) { Ok(()) } else { self.ui.say("") }
    }

    fn flush_run(&mut self) -> io::Result<()> {
        let Some((kind, subjects)) = self.run.take() else { return Ok(()) };
        self.deed(story_verb(kind).unwrap_or_default(), &words::some_of(&subjects, 4), false)
    }

    /// Writes the held reply as one line, since more of the turn has followed it.
    fn flush_aside(&mut self) -> io::Result<()> {
        let Some(text) = self.reply.take() else { return Ok(()) };
        self.flush_run()?;
        self.enter_deeds()?;
        self.ui
            .line(&[(style::FAINT, &format_args!("  {}", words::one_line(&text, self.width - 2)))])
    }

    fn end_turn(&mut self) -> io::Result<()> {
        self.flush_run()?;
        self.reply.take().map_or(Ok(()), |text| self.paragraph(style::PLAIN, &text))
    }

    /// Writes a text after a blank line, wrapped, with `margin` before each of its lines.
    fn block(&mut self, style: Style, margin: &str, text: &str) -> io::Result<()> {
        self.in_deeds = false;
        self.ui.say("")?;
        let most = if self.detail == Detail::Story { STORY_LINES } else { usize::MAX };
        let room = self.width - margin.len();
        let mut lines = text.trim().lines().flat_map(|line| words::wrap(line, room));
        for line in lines.by_ref().take(most) {
            self.ui.line(&[(style, &format!("{margin}{line}").trim_end())])?;
        }
        self.note_rest(margin, lines.count())
    }

    /// Quotes the start of a tool's input or output.
    fn quote(&mut self, margin: &str, text: &str, most: usize) -> io::Result<()> {
        let room =
            if self.detail == Detail::Everything { usize::MAX } else { self.width - margin.len() };
        let mut lines = text.trim_end().lines();
        for line in lines.by_ref().take(most) {
            self.ui.line(&[(
                style::FAINT,
                &format!("{margin}{}", words::cut(line, room)).trim_end(),
            )])?;
        }
        self.note_rest(margin, lines.count())
    }

    fn note_rest(&mut self, margin: &str, lines: usize) -> io::Result<()> {
        if lines == 0 {
            return Ok(());
        }
        self.ui.line(&[(
            style::FAINT,
            &format_args!("{margin}… {}", words::count(lines, "more line")),
        )])
    }
}

fn story_verb(kind: ToolKind) -> Option<&'static str> {
    match kind {
        ToolKind::Shell => Some("Ran"),
        ToolKind::Edit => Some("Edited"),
        ToolKind::Read => Some("Read"),
        ToolKind::Task => Some("Delegated"),
        _ => None,
    }
}
