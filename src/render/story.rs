//! Tells a conversation briefly: what was asked, what was done, and what the agent made of it.

use std::collections::HashSet;
use std::io;

use backtrail_checkpoint::Redacted;
use backtrail_recorder::{Conversation, Reading, Selection, describe, sentence};
use backtrail_transcript::{Message, MessageKind, ToolCall, ToolKind};

use super::page::Page;
use crate::error::{CommandError, CommandResult};
use crate::ui::{style, words};

/// How many lines of a prompt, and of the story's last reply, are quoted.
const FULL_LINES: usize = 12;
/// How many lines of an earlier turn's reply are quoted.
const BRIEF_LINES: usize = 4;
/// A turn with more lines of deeds than this is summed up.
const DEEDS_LISTED: usize = 8;

/// Tells the turns that explain a checkpoint, or all of a session's.
///
/// `prompts` are the stored ones. Any that the transcript does not show are added.
pub(crate) fn tell(page: Page, conversation: Conversation, prompts: &[Redacted]) -> CommandResult {
    let mut story = Story { page, deeds: Vec::new(), reply: None, prompts: HashSet::new() };
    let selection = Selection { part: true, all: false };
    // A checkpoint may have come without its transcript, and still has its prompts.
    let absence = conversation.require_transcript().err();
    let reading = match absence {
        Some(_) if matches!(conversation, Conversation::Slot(..)) => Reading::default(),
        _ => conversation.read::<CommandError>(selection, &mut |message| story.hear(message))?,
    };
    story.end_turn(FULL_LINES)?;

    let untold: Vec<_> =
        prompts.iter().filter(|prompt| !story.prompts.contains(prompt.as_str())).collect();
    if !untold.is_empty() && !story.prompts.is_empty() {
        story.remark("Also asked, but no longer part of the conversation:")?;
    }
    for prompt in untold {
        story.page.paragraph(style::PROMPT, "> ", prompt, FULL_LINES)?;
    }
    if let Some(absence) = absence {
        story.page.ui.warn(sentence(&describe(&absence)));
    }
    story.page.warn_of_damage(&reading.findings);
    Ok(())
}

struct Story<'a> {
    page: Page<'a>,
    /// What the present turn has done.
    deeds: Vec<Deed>,
    /// The last thing that the agent has said in it.
    reply: Option<String>,
    prompts: HashSet<String>,
}

struct Deed {
    kind: ToolKind,
    verb: String,
    subject: String,
    failed: bool,
}

impl Story<'_> {
    fn hear(&mut self, message: Message) -> io::Result<()> {
        match message.kind {
            MessageKind::Prompt => {
                self.end_turn(BRIEF_LINES)?;
                self.page.paragraph(style::PROMPT, "> ", &message.text, FULL_LINES)?;
                self.prompts.insert(message.text);
            }
            MessageKind::Reply => {
                let deeds: Vec<_> =
                    message.tool_calls.iter().filter_map(|call| self.deed(call)).collect();
                self.deeds.extend(deeds);
                self.reply =
                    Some(message.text).filter(|text| !text.trim().is_empty()).or(self.reply.take());
            }
            MessageKind::Interruption => self.remark("(interrupted by the user)")?,
            MessageKind::Withheld => self.remark("(recording was paused)")?,
            MessageKind::Error => self.remark(&message.text)?,
            _ => {}
        }
        Ok(())
    }

    /// Describes a call, unless it is the agent's own bookkeeping and so is about nothing.
    fn deed(&self, call: &ToolCall) -> Option<Deed> {
        let verb = match call.kind {
            ToolKind::Shell => "Ran",
            ToolKind::Edit => "Edited",
            ToolKind::Read => "Read",
            ToolKind::Search => "Searched for",
            ToolKind::Task => "Delegated:",
            _ => &call.name,
        };
        let subject = Some(self.page.subject(call)).filter(|subject| !subject.is_empty())?;
        Some(Deed { kind: call.kind, verb: verb.to_owned(), subject, failed: call.is_error })
    }

    fn remark(&mut self, text: &str) -> io::Result<()> {
        self.end_turn(BRIEF_LINES)?;
        self.page.paragraph(style::FAINT, "  ", text, BRIEF_LINES)
    }

    fn end_turn(&mut self, reply_lines: usize) -> io::Result<()> {
        let deeds = std::mem::take(&mut self.deeds);
        let merges = |a: &Deed, b: &Deed| {
            a.verb == b.verb && a.kind != ToolKind::Shell && !a.failed && !b.failed
        };
        let runs: Vec<_> = deeds.chunk_by(merges).collect();
        if runs.len() <= DEEDS_LISTED {
            for run in runs {
                self.page.deed(
                    &run[0].verb,
                    &subjects(run.iter()),
                    run[0].failed,
                    self.page.width,
                )?;
            }
        } else {
            self.sum_up(&deeds)?;
        }
        self.reply
            .take()
            .map_or(Ok(()), |text| self.page.paragraph(style::PLAIN, "  ", &text, reply_lines))
    }

    /// Writes one line for each kind of deed, in the order in which the kinds first occur.
    fn sum_up(&mut self, deeds: &[Deed]) -> io::Result<()> {
        let mut seen = HashSet::new();
        for Deed { verb, kind, .. } in deeds.iter().filter(|deed| seen.insert(&deed.verb)) {
            let alike: Vec<_> = deeds.iter().filter(|deed| deed.verb == *verb).collect();
            let last = alike.last().expect("it holds the deed itself");
            let (summary, failed) = match (kind, alike.iter().all(|deed| deed.failed)) {
                (ToolKind::Shell, _) if alike.len() > 1 => {
                    (format!("{} commands, the last: {}", alike.len(), last.subject), last.failed)
                }
                (_, all_failed) => (
                    subjects(alike.iter().copied().filter(|deed| all_failed || !deed.failed)),
                    all_failed,
                ),
            };
            self.page.deed(verb, &summary, failed, self.page.width)?;
        }
        Ok(())
    }
}

/// Names what some deeds were about, each thing once. Paths are shortened to their last part
/// if they are many, or lie outside the work tree.
fn subjects<'a>(deeds: impl Iterator<Item = &'a Deed>) -> String {
    let mut seen = HashSet::new();
    let distinct: Vec<_> = deeds.filter(|deed| seen.insert(&deed.subject)).collect();
    let name = |deed: &&'a Deed| match deed.kind {
        ToolKind::Read | ToolKind::Edit
            if distinct.len() > 2 || deed.subject.starts_with(['/', '~']) =>
        {
            deed.subject.rsplit('/').next().unwrap_or_default().to_owned()
        }
        _ if distinct.len() > 2 => words::one_line(&deed.subject, 24),
        _ => deed.subject.clone(),
    };
    words::some_of(&distinct.iter().map(name).collect::<Vec<_>>(), 3)
}
