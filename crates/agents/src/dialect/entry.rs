//! What a record says, in no agent's terms.

use backtrail_transcript::{MessageKind, ToolCall};
use jiff::Timestamp;

use crate::TitleSource;
use crate::tally::Tokens;

/// One record, or one message of a document.
#[derive(Clone, Default)]
pub(crate) struct Entry {
    pub(crate) line: u64,
    /// The offset after its line, unless that has no LF yet.
    pub(crate) end: Option<u64>,
    /// What other records call it.
    pub(crate) id: Option<String>,
    pub(crate) link: Link,
    pub(crate) time: Option<Timestamp>,
    /// Whether it was rescued from a damaged line, so that the agent skips it.
    pub(crate) is_salvaged: bool,
    /// Whether it came from another session, and is counted there.
    pub(crate) is_inherited: bool,
    /// Whether it repeats earlier talk, so that the model still has it after a compaction.
    pub(crate) is_copy: bool,
    /// Whether its tokens are those of a whole turn.
    pub(crate) is_sum: bool,
    /// Whether it is a subagent's, in its parent's file.
    pub(crate) is_aside: bool,
    /// Which subagent that is.
    pub(crate) agent_id: Option<String>,
    pub(crate) facts: Vec<Fact>,
}

/// What an entry follows in the conversation.
#[derive(Clone, Default)]
pub(crate) enum Link {
    /// Whatever was last.
    #[default]
    Previous,
    Root,
    Parent(String),
}

#[derive(Clone)]
pub(crate) enum Fact {
    Opening(Opening),
    /// The folder in which the agent works.
    Folder(String),
    Branch(String),
    Title(String, TitleSource),
    /// The model of the replies from here on.
    Model(String),
    /// A message that is not the model's.
    Say(MessageKind, String),
    Reply(Reply),
    Result {
        call_id: String,
        text: String,
        is_error: bool,
    },
    /// What a response cost. It counts once for each id.
    Tokens(Option<String>, Tokens),
    /// The subagent that a call started.
    Subagent {
        call_id: String,
        agent_id: String,
    },
    /// The word by which a hook names this record as the end of a turn.
    End(String),
    /// The model forgets what came before, except from the entry with this id on.
    Compaction {
        keeps_from: Option<String>,
    },
    Undo(Undo),
    /// The record was not stored.
    Gap(Gap),
}

/// Why a record was not stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gap {
    Paused,
    Restated,
    Omitted,
}

/// The start of a file.
#[derive(Clone, Default)]
pub(crate) struct Opening {
    /// For a subagent's file, that is the session which it works for, if the file says so.
    pub(crate) session_id: Option<String>,
    pub(crate) subagent_id: Option<String>,
    /// The session that it was forked from.
    pub(crate) parent_id: Option<String>,
    /// The session whose file holds the conversation up to here.
    pub(crate) base_id: Option<String>,
}

/// A response, or a piece of one.
#[derive(Clone, Default)]
pub(crate) struct Reply {
    /// Pieces in a row that have the same id are one response.
    pub(crate) id: Option<String>,
    pub(crate) text: String,
    pub(crate) reasoning: String,
    pub(crate) calls: Vec<ToolCall>,
    /// Whether it is the whole response, and takes the place of the pieces before.
    pub(crate) is_whole: bool,
}

/// Takes part of the conversation back.
#[derive(Clone)]
pub(crate) enum Undo {
    Turns(u64),
    /// The first entry with this id, and all after it.
    From(String),
    /// All after the last entry with this id.
    After(String),
    /// The entries with these ids, which a summary may have replaced.
    These {
        ids: Vec<String>,
        are_summarized: bool,
    },
    /// The entries with these ids, until another such list takes its place.
    ForNow(Vec<String>),
}

impl Entry {
    /// Adds a message, unless it is blank.
    pub(crate) fn say(&mut self, kind: MessageKind, text: String) {
        self.facts.extend((!text.trim().is_empty()).then_some(Fact::Say(kind, text)));
    }

    pub(crate) fn add_result(&mut self, call_id: &str, text: String, is_error: bool) {
        self.facts.push(Fact::Result { call_id: call_id.to_owned(), text, is_error });
    }

    pub(crate) fn opening(&self) -> Option<&Opening> {
        self.facts
            .iter()
            .find_map(|fact| if let Fact::Opening(it) = fact { Some(it) } else { None })
    }

    pub(crate) fn is_prompt(&self) -> bool {
        !self.is_aside && self.has(|fact| matches!(fact, Fact::Say(MessageKind::Prompt, _)))
    }

    /// Whether the user or the model says anything in it.
    pub(crate) fn is_talk(&self) -> bool {
        self.is_prompt() || self.has(|fact| matches!(fact, Fact::Reply(_) | Fact::Result { .. }))
    }

    pub(crate) fn has(&self, is_wanted: impl Fn(&Fact) -> bool) -> bool {
        self.facts.iter().any(is_wanted)
    }
}
