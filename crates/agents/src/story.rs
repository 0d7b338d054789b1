//! A conversation in a form that any agent can take over.

use std::io;

use backtrail_transcript::{Message, MessageKind, Reopen, ToolCall, ToolKind};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::tools::path_of;
use crate::{Agent, Effect, Extent, Replacement};

/// The result of a call for which none was recorded. No outcome is made up.
const UNKNOWN_OUTCOME: &str = "The outcome of this call was not recorded.";
const NO_OUTPUT: &str = "(no output)";
const SUMMARY: &str = "A summary of the conversation so far:";
const NO_PROMPT: &str = "(The start of this conversation was not recorded.)";
/// The longest name of a tool that every vendor accepts.
const MAX_NAME_LENGTH: usize = 64;

/// What the model of one agent would remember, for a new session of another.
///
/// It begins with a prompt, every call has one result, and it holds no reasoning.
pub struct Story {
    /// The new session's id.
    pub(crate) session_id: String,
    /// The folder in which that session will be started.
    pub(crate) dir: String,
    pub(crate) passages: Vec<Passage>,
    /// What did not carry over.
    pub losses: Losses,
}

/// What a [`Story`] lacks of its source, besides reasoning and images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// How many messages were the agent's own, such as reminders, errors and commands.
    pub agent_messages: usize,
    /// How many messages a compaction or a rewind had taken out.
    pub forgotten: usize,
    /// How many calls were of tools that no other agent has. They keep their names.
    pub foreign_calls: usize,
}

pub(crate) struct Passage {
    /// Later than the one before, by at least a millisecond.
    pub(crate) time: Timestamp,
    pub(crate) is_prompt: bool,
    /// Empty only in a reply with calls.
    pub(crate) text: String,
    pub(crate) calls: Vec<Call>,
}

pub(crate) struct Call {
    /// Unique in the story, and of a form that every vendor accepts.
    pub(crate) id: String,
    pub(crate) action: Action,
    /// Never empty.
    pub(crate) result: String,
    pub(crate) is_error: bool,
}

pub(crate) enum Action {
    Shell(String),
    Read(String),
    Write {
        path: String,
        content: String,
    },
    Edit {
        path: String,
        old: String,
        new: String,
    },
    /// A tool's name, and an object of arguments.
    Other(String, Value),
}

/// How an agent names the tools that all have, each followed by its arguments.
pub(crate) struct Vocabulary {
    pub(crate) shell: [&'static str; 2],
    pub(crate) read: [&'static str; 2],
    pub(crate) write: [&'static str; 3],
    pub(crate) edit: [&'static str; 4],
}

impl Vocabulary {
    /// The tool's name and its input.
    pub(crate) fn spell(&self, action: &Action) -> (String, Value) {
        let (words, values): (&[_], &[_]) = match action {
            Action::Shell(command) => (&self.shell, &[command]),
            Action::Read(path) => (&self.read, &[path]),
            Action::Write { path, content } => (&self.write, &[path, content]),
            Action::Edit { path, old, new } => (&self.edit, &[path, old, new]),
            Action::Other(name, input) => return (name.clone(), input.clone()),
        };
        let input = words[1..].iter().zip(values).map(|(key, value)| (*key, value.as_str()));
        (words[0].to_owned(), input.collect())
    }
}

impl Story {
    /// What the new session's records name as their model. The agent then uses its own.
    pub(crate) const MODEL: &str = "unknown";

    /// Reads a transcript of `agent`, for the session `session_id` in `dir`.
    pub fn read(
        agent: &dyn Agent,
        transcript: &dyn Reopen,
        session_id: &str,
        dir: &str,
    ) -> io::Result<Self> {
        let (session_id, dir, losses) = (session_id.into(), dir.into(), Losses::default());
        let mut story = Self { session_id, dir, passages: Vec::new(), losses };
        agent.conversation(transcript, Extent::Remembered, &mut |message, is_within| {
            match is_within {
                true => story.add(agent, message),
                false => {
                    story.losses.forgotten += usize::from(message.kind != MessageKind::Context);
                }
            }
            Ok(())
        })?;
        if story.passages.first().is_some_and(|first| !first.is_prompt) {
            story.passages.insert(0, Passage::prompt(NO_PROMPT.into(), Timestamp::MIN));
        }
        story.settle();
        Ok(story)
    }

    /// Whether nothing is said in it.
    pub fn is_empty(&self) -> bool {
        self.passages.is_empty()
    }

    fn add(&mut self, agent: &dyn Agent, message: Message) {
        let time = message.timestamp.unwrap_or(Timestamp::MIN);
        let text = message.text.trim().to_owned();
        match message.kind {
            MessageKind::Reply if !text.is_empty() || !message.tool_calls.is_empty() => {
                let calls = message.tool_calls.iter().flat_map(|call| calls_of(agent, call));
                self.passages.push(Passage {
                    time,
                    is_prompt: false,
                    text,
                    calls: calls.collect(),
                });
            }
            _ if text.is_empty() => {}
            // It stands for what came before all that is kept, wherever the agent has written it.
            MessageKind::Compaction => {
                let summary = format!("{SUMMARY}\n\n{text}");
                self.passages.insert(0, Passage::prompt(summary, Timestamp::MIN));
            }
            MessageKind::Prompt | MessageKind::Notification | MessageKind::Withheld => {
                self.passages.push(Passage::prompt(text, time));
            }
            _ => self.losses.agent_messages += 1,
        }
    }

    /// Puts the times in order and in the past, and names the calls.
    fn settle(&mut self) {
        let (mut next, mut number) = (Timestamp::now(), 0);
        for passage in self.passages.iter_mut().rev() {
            let latest = next - SignedDuration::from_millis(1);
            next = if passage.time > Timestamp::UNIX_EPOCH {
                passage.time.min(latest)
            } else {
                latest
            };
            passage.time = next;
        }
        for call in self.passages.iter_mut().flat_map(|passage| &mut passage.calls) {
            number += 1;
            call.id = format!("call_handed_over_{number}");
            self.losses.foreign_calls += usize::from(matches!(call.action, Action::Other(..)));
        }
    }
}

/// Leaves out the text, which may hold secrets.
impl std::fmt::Debug for Story {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Story").field("losses", &self.losses).finish_non_exhaustive()
    }
}

impl Passage {
    /// Its text, if it has any.
    pub(crate) fn text(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|text| !text.is_empty())
    }

    fn prompt(text: String, time: Timestamp) -> Self {
        Self { time, is_prompt: true, text, calls: Vec::new() }
    }
}

/// Splits a call that makes several edits, since most agents' tools make one.
fn calls_of(agent: &dyn Agent, call: &ToolCall) -> Vec<Call> {
    let edit = |path: &str, Replacement { old, new }| match old {
        Some(old) => Action::Edit { path: path.into(), old: old.into(), new: new.into() },
        None => Action::Write { path: path.into(), content: new.into() },
    };
    let actions = match (agent.effect(call), path_of(call)) {
        (Effect::Command(command), _) => vec![Action::Shell(command.into())],
        (Effect::Edit { path, replacements }, _) if !replacements.is_empty() => {
            replacements.into_iter().map(|one| edit(path, one)).collect()
        }
        (_, Some(path)) if call.kind == ToolKind::Read => vec![Action::Read(path.into())],
        _ => {
            let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
            let name: String = call.name.chars().map(plain).take(MAX_NAME_LENGTH).collect();
            let input = match &call.input {
                object @ Value::Object(_) => object.clone(),
                other => json!({ "input": other }),
            };
            vec![Action::Other(if name.is_empty() { "tool".into() } else { name }, input)]
        }
    };
    let (result, is_error) = match call.result.as_deref() {
        None => (UNKNOWN_OUTCOME, true),
        Some(text) => (if text.trim().is_empty() { NO_OUTPUT } else { text }, call.is_error),
    };
    let with_result = |action| Call { id: String::new(), action, result: result.into(), is_error };
    actions.into_iter().map(with_result).collect()
}
