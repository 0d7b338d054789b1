//! Turns one transcript into batches for the writer. It runs beside others, and has no database.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;

use backtrail_agents::{Agent, Charge, Digest, Heard, headline, path_of};
use backtrail_transcript::{LineReader, Message, MessageKind, ToolKind};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::index::{key_of, millis};
use crate::pages::{pack, page_length};
use crate::passage::{self, Role};
use crate::words::Words;

/// A batch is handed over once it stands for so much text.
const BATCH_LENGTH: usize = 1 << 20;
/// How many characters of a prompt an outline has, and how many of those identify it.
const EXCERPT_LENGTH: usize = 300;
const KEY_LENGTH: usize = 40;
const MAX_PATH_LENGTH: usize = 1024;
/// The last turn is read again with what follows it, unless it has more lines than this.
const MAX_REREAD: u64 = 400;

/// Where a reading begins, and what it must know of the lines before.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Bookmark {
    /// How many lines precede it.
    pub(crate) lines: u64,
    turn: Option<i64>,
    position: i64,
    model: Option<String>,
}

/// A turn's start.
#[derive(Debug)]
pub(crate) struct Opening {
    pub(crate) key: i64,
    pub(crate) likeness: i64,
    pub(crate) position: i64,
    pub(crate) time: Option<i64>,
    /// The start of its prompt. What precedes the first prompt has none.
    pub(crate) prompt: Option<String>,
    pub(crate) line: u64,
}

/// Which turn something belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Within {
    Key(i64),
    /// Whichever was running then.
    Time(Option<i64>),
}

#[derive(Debug)]
pub(crate) struct Passage {
    pub(crate) key: i64,
    pub(crate) role: Role,
    pub(crate) range: Range<usize>,
    pub(crate) tokens: String,
    pub(crate) turn: Within,
    pub(crate) time: Option<i64>,
}

#[derive(Debug, Default)]
pub(crate) struct Page {
    pub(crate) bytes: Vec<u8>,
    pub(crate) passages: Vec<Passage>,
}

/// Part of a transcript. Its turns are in this batch or in earlier ones.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub(crate) turns: Vec<Opening>,
    pub(crate) pages: Vec<Page>,
    pub(crate) touches: Vec<(Within, String)>,
    pub(crate) charges: HashMap<String, Charge>,
}

pub(crate) struct Reader<'a> {
    send: &'a mut dyn FnMut(Batch) -> io::Result<()>,
    session_id: &'a str,
    /// Whether it is a subagent's file, which has no turns of its own.
    is_aside: bool,
    /// The state after the last message, and the same at the last prompt and at the last reply.
    now: Bookmark,
    at_prompt: Bookmark,
    at_reply: Bookmark,
    time: Option<Timestamp>,
    batch: Batch,
    length: usize,
    /// The page that is being filled for each role, so that a search opens only those it needs.
    open: [(String, Vec<Passage>); Role::ALL.len()],
    words: Words,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        session_id: &'a str,
        is_aside: bool,
        from: Bookmark,
        send: &'a mut dyn FnMut(Batch) -> io::Result<()>,
    ) -> Self {
        let (at_prompt, at_reply, now) = (from.clone(), from.clone(), from);
        let (time, batch, length, open, words) = Default::default();
        Self {
            send,
            session_id,
            is_aside,
            now,
            at_prompt,
            at_reply,
            time,
            batch,
            length,
            open,
            words,
        }
    }

    /// Reads a transcript from the bookmark on, and says where the next reading must begin.
    ///
    /// That is before the end: the last response may gain more, and reading twice is harmless.
    pub(crate) fn read(
        mut self,
        agent: &dyn Agent,
        part: &mut dyn Read,
    ) -> io::Result<(Bookmark, Digest)> {
        let digest = agent.hear(part, self.now.lines + 1, &mut |heard| {
            match heard {
                Heard::Message(message) => self.add_message(&message),
                Heard::Charge(charge) => self.add_charge(charge),
            }
            self.send_if_full()
        })?;
        self.flush()?;
        let is_long = self.at_reply.lines > self.at_prompt.lines + MAX_REREAD;
        let next = if is_long { self.at_reply } else { self.at_prompt };
        // An agent may name the model only before the prompt.
        Ok((Bookmark { model: digest.model.clone().or(next.model), ..next }, digest))
    }

    /// Reads a text that is no known agent's, as if it were one long reply.
    pub(crate) fn read_text(mut self, text: &mut dyn Read) -> io::Result<(Bookmark, Digest)> {
        let (mut lines, mut message) =
            (LineReader::new(text), Message::new(MessageKind::Reply, "", 1));
        while let Some(line) = lines.next_line()? {
            message.text.extend([&String::from_utf8_lossy(line.bytes), "\n"]);
            if message.text.len() > page_length(Role::Tool) && line.bytes.is_empty()
                || message.text.len() > BATCH_LENGTH
            {
                self.add_message(&message);
                message.text.clear();
                self.send_if_full()?;
            }
        }
        self.add_message(&message);
        self.flush().map(|()| Default::default())
    }

    /// Takes a prompt that was shared without its transcript. No other has the same `name`.
    pub(crate) fn read_prompt(
        mut self,
        prompt: &str,
        time: Timestamp,
        line: u64,
        name: &str,
    ) -> io::Result<()> {
        let mut message = Message::new(MessageKind::Prompt, prompt, line);
        (message.timestamp, self.now.position) = (Some(time), millis(time));
        let key = key_of(&[self.session_id.as_bytes(), name.as_bytes()]);
        self.open_turn_as(key, Some(headline(prompt, EXCERPT_LENGTH)), &message);
        passage::cut(prompt, &mut |text| {
            self.add_passage(Role::User, text, Within::Key(key), Some(millis(time)));
        });
        self.flush()
    }

    fn add_message(&mut self, message: &Message) {
        self.time = message.timestamp.or(self.time);
        let time = self.time.map(millis);
        self.now.position = self.now.position.max(time.unwrap_or(0));
        self.now.lines = self.now.lines.max(message.line.saturating_sub(1));
        if !self.is_aside && (message.is_prompt() || self.now.turn.is_none()) {
            self.open_turn(message);
        }
        match message.kind {
            MessageKind::Prompt => self.at_prompt = self.now.clone(),
            MessageKind::Reply => self.at_reply = self.now.clone(),
            _ => {}
        }
        let turn = self.now.turn.map_or(Within::Time(time), Within::Key);
        passage::of_message(message, &mut |role, text| {
            self.add_passage(if self.is_aside { Role::Tool } else { role }, text, turn, time);
        });
        let calls = message.tool_calls.iter();
        let paths = calls.filter(|it| matches!(it.kind, ToolKind::Edit | ToolKind::Read));
        for path in paths.filter_map(path_of).filter(|path| path.len() <= MAX_PATH_LENGTH) {
            self.batch.touches.push((turn, path.to_owned()));
        }
    }

    fn open_turn(&mut self, first: &Message) {
        let prompt = first.is_prompt().then(|| headline(&first.text, EXCERPT_LENGTH));
        let (time, session) = (first.timestamp.map(millis), self.session_id.as_bytes());
        let key = match (prompt.as_deref().map(prompt_key), time) {
            (Some(prompt), Some(time)) => key_of(&[&prompt.to_le_bytes(), &time.to_le_bytes()]),
            (Some(prompt), None) => {
                key_of(&[&prompt.to_le_bytes(), session, &first.line.to_le_bytes()])
            }
            (None, _) => key_of(&[session]),
        };
        self.open_turn_as(key, prompt, first);
    }

    fn open_turn_as(&mut self, key: i64, prompt: Option<String>, first: &Message) {
        let (time, likeness) =
            (first.timestamp.map(millis), key_of(&[&key.to_le_bytes(), first.text.as_bytes()]));
        self.now.turn = Some(key);
        let (position, line) = (self.now.position, first.line);
        self.batch.turns.push(Opening { key, likeness, position, time, prompt, line });
    }

    fn add_passage(&mut self, role: Role, text: &str, turn: Within, time: Option<i64>) {
        self.words.read(text);
        let (page, passages) = &mut self.open[role as usize];
        let (key, start) = (key_of(&[&[role as u8], text.as_bytes()]), page.len());
        let (range, tokens) = (start..start + text.len(), self.words.tokens());
        passages.push(Passage { key, role, range, tokens, turn, time });
        page.extend([text, "\0"]);
        self.length += text.len();
        if page.len() >= page_length(role) {
            self.close_page(role);
        }
    }

    fn add_charge(&mut self, mut charge: Charge) {
        charge.time = charge.time.or(self.time);
        charge.is_subagent |= self.is_aside;
        charge.model = charge.model.or_else(|| self.now.model.clone());
        self.length += charge.key.len();
        match self.batch.charges.get_mut(&charge.key) {
            Some(known) if known.tokens[3] > charge.tokens[3] => {}
            Some(known) => (known.tokens, known.hour_cache) = (charge.tokens, charge.hour_cache),
            None => drop(self.batch.charges.insert(charge.key.clone(), charge)),
        }
    }

    fn close_page(&mut self, role: Role) {
        let (text, passages) = &mut self.open[role as usize];
        if !passages.is_empty() {
            self.batch
                .pages
                .push(Page { bytes: pack(text, role), passages: std::mem::take(passages) });
            text.clear();
        }
    }

    fn send_if_full(&mut self) -> io::Result<()> {
        if self.length < BATCH_LENGTH {
            return Ok(());
        }
        self.length = 0;
        (self.send)(std::mem::take(&mut self.batch))
    }

    fn flush(&mut self) -> io::Result<()> {
        Role::ALL.into_iter().for_each(|role| self.close_page(role));
        (self.send)(std::mem::take(&mut self.batch))
    }
}

/// Stands for a prompt, in a transcript or in a checkpoint's list.
pub(crate) fn prompt_key(prompt: &str) -> i64 {
    key_of(&[headline(prompt, KEY_LENGTH).as_bytes()])
}
