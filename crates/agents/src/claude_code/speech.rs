//! Tells what the user said from all else that Claude Code presents as the user's.

use std::collections::VecDeque;

use backtrail_transcript::{Message, MessageKind};

use super::record::{Origin, Record, Texts as _, text_of};
use crate::text::{inside, opening_tag};

/// Tags of text that is added before or after the user's own.
const CONTEXT_TAGS: [&str; 6] = [
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "local-command-caveat",
    "user-prompt-submit-hook",
];
/// Commands that come with Claude Code and prompt the model. They are not skills.
const BUILT_IN_PROMPTS: [&str; 6] =
    ["init", "insights", "pr-comments", "review", "security-review", "statusline"];
/// How a compaction's summary and a skill's text begin. In a transcript, fields say what they are.
const ADDED_OPENINGS: [&str; 2] = [
    "This session is being continued from a previous conversation",
    "Base directory for this skill:",
];
/// More than a person types ahead. The rest is forgotten, to bound the memory.
const MAX_QUEUED: usize = 64;
const MAX_QUEUED_LENGTH: usize = 256 << 10;

/// A message that is not the model's.
pub(super) struct Said {
    pub message: Message,
    /// The skill that it invokes as a slash command.
    pub skill: Option<String>,
}

/// Reads the messages that are not the model's, and follows the queue of typed-ahead prompts.
///
/// A prompt that is handed to the model in mid-turn leaves the queue by a `remove`
/// operation. Newer versions also write it as an attachment, just before or after;
/// in older ones the queue is its only trace.
#[derive(Default)]
pub(super) struct Speech {
    /// The waiting prompts. One is emptied once its attachment has been read.
    queued: VecDeque<String>,
    /// The prompts that left the queue, until it is clear that no attachment follows.
    removed: Vec<Message>,
}

impl Speech {
    pub(super) fn read(&mut self, record: &Record, line: u64) -> Vec<Said> {
        let (mut said, texts, kind) = match (record.kind.word(), record.attachment.get()) {
            ("user", _) => {
                let texts = record.message.get().map(|m| m.content.texts()).unwrap_or_default();
                let kind = match record.is_compact_summary.is_true() {
                    true => Some(MessageKind::Compaction),
                    false => flagged(record.origin.get(), record.is_meta.is_true()),
                };
                (if texts.is_empty() { Vec::new() } else { self.finish() }, texts, kind)
            }
            ("attachment", Some(queued)) if queued.kind.word() == "queued_command" => {
                let texts = queued.prompt.texts();
                self.forget(&texts.join("\n"));
                let kind = match queued.command_mode.word() {
                    "task-notification" => Some(MessageKind::Notification),
                    _ => flagged(queued.origin.get(), queued.is_meta.is_true()),
                };
                (Vec::new(), texts, kind)
            }
            ("system", _) if record.subtype.word() == "local_command" => {
                let text = text_of(record.content);
                let kind = (kind_of(&text) == MessageKind::Prompt).then_some(MessageKind::Command);
                (Vec::new(), vec![text], kind)
            }
            ("queue-operation", _) => {
                self.operate(record, line);
                return Vec::new();
            }
            ("assistant", _) => return self.finish(),
            _ => return Vec::new(),
        };
        let mut new = interpret(texts, kind, line);
        new.iter_mut().for_each(|said| said.message.timestamp = record.timestamp.time());
        said.append(&mut new);
        said
    }

    /// Returns the prompts that left the queue with no other trace.
    pub(super) fn finish(&mut self) -> Vec<Said> {
        let mut said = Vec::new();
        for removed in self.removed.drain(..) {
            // A command that prompts the model gets a turn and a record of its own.
            let kind = is_slash_command(&removed.text).then_some(MessageKind::Command);
            for mut one in interpret(vec![removed.text], kind, removed.line) {
                one.message.timestamp = removed.timestamp;
                said.push(one);
            }
        }
        said
    }

    fn operate(&mut self, record: &Record, line: u64) {
        let text = text_of(record.content);
        match record.operation.word() {
            "enqueue" if self.queued.len() < MAX_QUEUED => {
                self.queued.push_back(if text.len() > MAX_QUEUED_LENGTH {
                    String::new()
                } else {
                    text
                });
            }
            "dequeue" => drop(self.queued.pop_front()),
            "popAll" => self.queued.clear(),
            // The versions that name what they remove also write the attachment, if it was sent.
            "remove" if !text.is_empty() => {
                let position = self.queued.iter().position(|queued| *queued == text);
                self.queued.remove(position.unwrap_or(0));
            }
            "remove" => {
                if let Some(text) = self.queued.pop_front()
                    && self.removed.len() < MAX_QUEUED
                {
                    let mut message = Message::new(MessageKind::Prompt, text, line);
                    message.timestamp = record.timestamp.time();
                    self.removed.push(message);
                }
            }
            _ => {}
        }
    }

    /// Drops the queue's copy of a prompt that has been read from its attachment.
    fn forget(&mut self, text: &str) {
        if !self.removed.is_empty() {
            // A version that writes one attachment writes them all.
            self.removed.clear();
        } else if let Some(queued) = self.queued.iter_mut().find(|queued| *queued == text) {
            queued.clear();
        }
    }
}

/// The kind that a record's own fields give to its text, if they say that no person wrote it.
fn flagged(origin: Option<&Origin>, is_meta: bool) -> Option<MessageKind> {
    match origin.map_or("", |origin| origin.kind.word()) {
        "" | "human" => is_meta.then_some(MessageKind::Context),
        _ => Some(MessageKind::Notification),
    }
}

/// Makes messages of a record's texts: first what was added to them, then the rest.
fn interpret(texts: Vec<String>, kind: Option<MessageKind>, line: u64) -> Vec<Said> {
    let (mut context, mut own) = (Vec::new(), Vec::new());
    for text in &texts {
        let rest = if kind.is_some() { text.trim() } else { peel_context(text, &mut context) };
        own.extend(Some(rest).filter(|rest| !rest.is_empty()));
    }
    let mut said = Vec::new();
    if !context.is_empty() {
        let message = Message::new(MessageKind::Context, context.join("\n"), line);
        said.push(Said { message, skill: None });
    }
    // An interruption's mark can share a record with what the user then said.
    let (marks, own): (Vec<_>, Vec<_>) =
        own.into_iter().partition(|text| kind.is_none() && is_interruption(text));
    for text in [marks, own].map(|texts| texts.join("\n")) {
        if !text.is_empty() {
            said.push(untag(kind.unwrap_or_else(|| kind_of(&text)), text, line));
        }
    }
    said
}

fn peel_context<'a>(text: &'a str, context: &mut Vec<&'a str>) -> &'a str {
    let mut text = text.trim();
    while let Some(tag) = opening_tag(text).filter(|tag| CONTEXT_TAGS.contains(tag))
        && let Some(end) = text.find(&format!("</{tag}>"))
    {
        let (added, rest) = text.split_at(end + tag.len() + "</>".len());
        context.push(added);
        text = rest.trim_start();
    }
    while text.ends_with("</system-reminder>")
        && let Some(start) = text.rfind("\n<system-reminder>")
    {
        context.push(&text[start + 1..]);
        text = text[..start].trim_end();
    }
    text
}

fn is_slash_command(text: &str) -> bool {
    let name = text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
    name.is_some_and(|name| !name.is_empty() && !name.contains(['/', '.']))
}

pub(super) fn is_interruption(text: &str) -> bool {
    text.starts_with("[Request interrupted by user") && text.ends_with(']')
}

/// Tells from its text alone what a user message is.
pub(super) fn kind_of(text: &str) -> MessageKind {
    match opening_tag(text).unwrap_or_default() {
        "task-notification" | "bash-notification" | "agent-notification" | "teammate-message" => {
            MessageKind::Notification
        }
        "local-command-stdout" | "local-command-stderr" | "bash-stdout" | "bash-stderr" => {
            MessageKind::CommandOutput
        }
        // A command that prompts the model opens with `command-message` instead.
        "command-name" | "bash-input" | "user-memory-input" => MessageKind::Command,
        _ if is_interruption(text) => MessageKind::Interruption,
        _ if text.starts_with("Operation stopped by hook:") => MessageKind::Notification,
        _ => MessageKind::Prompt,
    }
}

/// Whether a text can be a prompt, where the record that it comes from is not at hand.
pub(super) fn is_users(text: &str) -> bool {
    let text = peel_context(text, &mut Vec::new());
    let is_added = ADDED_OPENINGS.iter().any(|opening| text.starts_with(opening));
    !text.is_empty() && !is_added && kind_of(text) == MessageKind::Prompt
}

/// Turns tagged commands and their output back into what the user typed and saw.
fn untag(kind: MessageKind, text: String, line: u64) -> Said {
    let mut skill = None;
    let plain = match (kind, opening_tag(&text).unwrap_or_default()) {
        (MessageKind::Prompt | MessageKind::Command, "command-name" | "command-message") => {
            inside(&text, "command-name").map(|name| {
                let name = name.trim_start_matches('/');
                if kind == MessageKind::Prompt && !BUILT_IN_PROMPTS.contains(&name) {
                    skill = Some(name.to_owned());
                }
                let arguments = inside(&text, "command-args").unwrap_or_default();
                format!("/{name} {arguments}").trim_end().to_owned()
            })
        }
        (MessageKind::Command, tag @ "bash-input") => inside(&text, tag).map(|c| format!("!{c}")),
        (MessageKind::Command, tag @ "user-memory-input") => {
            inside(&text, tag).map(|note| format!("# {note}"))
        }
        (MessageKind::CommandOutput, _) => {
            let tags =
                ["local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr"];
            let outputs: Vec<_> = tags.iter().filter_map(|tag| inside(&text, tag)).collect();
            (!outputs.is_empty()).then(|| outputs.join("\n").trim().to_owned())
        }
        _ => None,
    };
    Said { message: Message::new(kind, plain.unwrap_or(text), line), skill }
}
