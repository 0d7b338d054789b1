//! One pass that notes each record's links and part in the conversation, and none of its content.

use std::collections::HashSet;
use std::io;

use backtrail_transcript::recovery::{Dialect, NIL_UUID, Place, Preserved, parser};
use backtrail_transcript::{FindingCode, Findings, Line, LineReader, MessageKind, Reopen};
use memchr::memmem;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::claude_code::record::{ApiMessage, Block, Content, Record, Texts as _, text_of};
use crate::claude_code::speech::{Speech, is_interruption};
use crate::claude_code::withhold::is_placeholder;
use crate::field::{Field, fingerprint};

/// A record that is a link in the chain, or may be named as one. Ids are fingerprints.
pub(in crate::claude_code) struct Entry {
    pub place: Place,
    pub id: Option<u64>,
    pub parent: Option<u64>,
    pub role: Role,
    /// In milliseconds.
    pub time: Option<i64>,
    /// Of what it says.
    pub hash: u64,
    pub images: usize,
    /// Whether the user chose its place in the graph, by a rewind or by clearing the history.
    pub is_deliberate: bool,
    /// The leaf that an order to the agent named, between the entry before and this one.
    pub follows_note: Option<u64>,
}

pub(in crate::claude_code) enum Role {
    Prompt,
    Results(Box<[Answer]>),
    /// One record of a response. Reasoning and blank text have no substance.
    Reply {
        group: Option<u64>,
        calls: Box<[u64]>,
        has_reasoning: bool,
        has_substance: bool,
    },
    /// A reply that the agent wrote in the model's name.
    Filler,
    Summary,
    /// With the record that it follows in time.
    Boundary(Option<u64>, Option<Box<Preserved>>),
    /// An attachment, a command, or text that was added for the model. It may precede a prompt.
    Preamble,
    /// Any other record that the agent keeps in the chain.
    Link,
    /// A record that the agent routes the chain around.
    Bypassed {
        is_preamble: bool,
    },
    /// A record at which the agent's chain breaks.
    Foreign,
    /// One of Backtrail's own, for a record that it did not store.
    Placeholder,
    /// The start of a record whose rest is lost.
    Torn {
        is_prompt: bool,
    },
}

/// A tool's result.
pub(in crate::claude_code) struct Answer {
    pub call: u64,
    /// Whether the agent wrote it for a call whose end it had not seen.
    pub is_guess: bool,
}

impl Role {
    /// Whether the conversation would be poorer without it.
    pub(in crate::claude_code) fn has_value(&self) -> bool {
        match self {
            Self::Prompt | Self::Results(_) | Self::Summary => true,
            Self::Reply { has_substance, .. } => *has_substance,
            _ => false,
        }
    }

    /// Whether it has a place in a sound chain.
    pub(in crate::claude_code) fn is_chained(&self) -> bool {
        !matches!(
            self,
            Self::Bypassed { .. } | Self::Foreign | Self::Placeholder | Self::Torn { .. }
        )
    }
}

/// An order to the agent to resume from a record, or with no history.
#[derive(Clone, Copy)]
pub(super) struct Note {
    pub leaf: Option<u64>,
    /// How many entries come before it.
    pub after: usize,
}

/// All that the pass finds.
#[derive(Default)]
pub(in crate::claude_code) struct Entries {
    /// Those of the main line, in file order.
    pub all: Vec<Entry>,
    /// The ids of subagents' records.
    pub(super) side_ids: HashSet<u64>,
    /// The last one.
    pub(super) note: Option<Note>,
    /// Whether it is a subagent's own file, which has no other main line.
    pub is_subagent: bool,
    pub has_placeholders: bool,
    /// How many bytes were read.
    pub length: u64,
    pub findings: Findings,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Details<'a> {
    turn_index: Field<'a>,
    removed_uuids: Field<'a>,
}

impl Entries {
    /// Keeps those from the last compaction before line `since` on.
    pub(super) fn read(dialect: Dialect, source: &dyn Reopen, since: u64) -> io::Result<Self> {
        let main = Self::of_thread(dialect, source, false, since)?;
        let has_only_side =
            !main.side_ids.is_empty() && !main.all.iter().any(|e| e.role.has_value());
        if has_only_side { Self::of_thread(dialect, source, true, since) } else { Ok(main) }
    }

    fn of_thread(
        dialect: Dialect,
        source: &dyn Reopen,
        is_subagent: bool,
        since: u64,
    ) -> io::Result<Self> {
        let (mut lines, mut parser) = (LineReader::new(source.reopen()?), parser());
        let (mut entries, mut snipped) = (Self { is_subagent, ..Self::default() }, HashSet::new());
        while let Some(line) = lines.next_line()? {
            entries.length = line.end;
            let (records, leads) = parser.parse_with_lead::<&RawValue>(&line);
            if !leads && line.bytes.starts_with("\u{feff}".as_bytes()) && !records.is_empty() {
                entries.findings.push(FindingCode::StrayByteOrderMark, line.number);
            } else if !leads {
                entries.all.extend(torn(&line, is_subagent));
            }
            for (place, json) in Place::number(line.number, records) {
                match serde_json::from_str::<Record>(json.get()) {
                    Ok(record) => {
                        let snip = record.snip_metadata.parse::<Details>().unwrap_or_default();
                        snipped.extend(snip.removed_uuids.keys());
                        if place.line < since && record.subtype.word() == "compact_boundary" {
                            entries.forget_before(&record);
                        }
                        entries.add(dialect, place, &record);
                    }
                    Err(_) => entries.findings.push(FindingCode::UnexpectedShape, place.line),
                }
            }
        }
        for entry in entries.all.iter_mut().filter(|e| e.id.is_some_and(|id| snipped.contains(&id)))
        {
            entry.role = Role::Bypassed { is_preamble: false };
        }
        entries.findings.merge(parser.into_findings());
        Ok(entries)
    }

    fn forget_before(&mut self, boundary: &Record) {
        if self.is_subagent || !boundary.is_sidechain.is_true() {
            self.all.clear();
            self.note = None;
        }
    }

    fn add(&mut self, dialect: Dialect, place: Place, record: &Record) {
        let (kind, id) = (record.kind.word(), record.uuid.key());
        let is_placeholder = is_placeholder(record);
        self.has_placeholders |= is_placeholder;
        if dialect == Dialect::ClaudeCode && kind == "last-prompt" && record.explicit.is_true() {
            return self.take_note(record.leaf_uuid);
        } else if record.is_sidechain.is_true() && !self.is_subagent {
            return self.side_ids.extend(id);
        } else if id.is_none()
            && record.message_of("user").or(record.message_of("assistant")).is_none()
        {
            return;
        }
        let note = self.note.filter(|note| note.after == self.all.len());
        let position = record.turn_position.parse::<Details>().unwrap_or_default();
        let is_cleared =
            record.data.get().is_some_and(|d| d.hook_name.word() == "SessionStart:clear");
        let role = if is_placeholder { Role::Placeholder } else { role_of(dialect, record) };
        // A journal's caller may begin anew, and leaves no note of that.
        let may_open = matches!(role, Role::Prompt | Role::Preamble | Role::Link);
        let starts_over = dialect == Dialect::Journal && may_open
            || position.turn_index.count() == Some(1)
            || record.plan_content.is_present()
            || is_cleared
            || note.is_some_and(|note| note.leaf.is_none());
        let content = record.message.get().map(|message| &message.content);
        self.all.push(Entry {
            place,
            id,
            parent: record.parent_uuid.key(),
            role,
            time: record.timestamp.time().map(|time| time.as_millisecond()),
            hash: content.map_or(0, hash_of),
            images: content.map_or(0, images_in),
            is_deliberate: starts_over && !record.parent_uuid.is_present(),
            follows_note: note.and_then(|note| note.leaf),
        });
    }

    fn take_note(&mut self, leaf: Field) {
        if leaf.word() != NIL_UUID {
            self.note = Some(Note { leaf: leaf.key(), after: self.all.len() });
        } else if let Some(prompt) = self.all.iter_mut().rfind(|entry| entry.role.has_value()) {
            prompt.is_deliberate |= matches!(prompt.role, Role::Prompt);
        }
    }
}

fn role_of(dialect: Dialect, record: &Record) -> Role {
    let says =
        |kind| Speech::default().read(record, 0).iter().any(|said| said.message.kind == kind);
    match (record.kind.word(), record.subtype.word(), record.message.get()) {
        ("user", ..) if record.is_compact_summary.is_true() => Role::Summary,
        ("user", _, Some(message)) if message.blocks("tool_result").next().is_some() => {
            Role::Results(message.blocks("tool_result").map(|b| answer(b, record)).collect())
        }
        ("user" | "attachment", ..) if says(MessageKind::Prompt) => Role::Prompt,
        ("user" | "attachment", ..) | ("system", "local_command", _) => Role::Preamble,
        ("assistant", ..) if record.is_api_error_message.is_true() => Role::Link,
        ("assistant", _, Some(message)) if message.is_synthetic() => Role::Filler,
        ("assistant", _, Some(message)) => reply(message),
        ("system", "compact_boundary", _) => Role::Boundary(
            record.logical_parent_uuid.key(),
            Preserved::of(record.compact_metadata, dialect).map(Box::new),
        ),
        ("assistant" | "system", ..) => Role::Link,
        ("progress", ..) => Role::Bypassed {
            is_preamble: record
                .data
                .get()
                .is_some_and(|d| d.hook_name.word().starts_with("SessionStart")),
        },
        _ => Role::Foreign,
    }
}

fn reply(message: &ApiMessage) -> Role {
    let calls: Box<[u64]> = message.blocks("tool_use").map(|b| b.id.key().unwrap_or(0)).collect();
    let has_text = message.content.texts().iter().any(|text| !text.trim().is_empty());
    Role::Reply {
        group: message.id.key(),
        has_reasoning: message.blocks("thinking").next().is_some(),
        has_substance: has_text || !calls.is_empty(),
        calls,
    }
}

fn answer(block: &Block, record: &Record) -> Answer {
    let is_guess = record.tool_call_ended.word() == "end_unknown"
        || block.is_error.is_true() && is_interruption(&text_of(block.content));
    Answer { call: block.tool_use_id.key().unwrap_or(0), is_guess }
}

fn hash_of(content: &Content) -> u64 {
    let of_block = |block: &Block| {
        let fields = [block.text, block.thinking, block.id, block.tool_use_id, block.content];
        fields
            .into_iter()
            .fold(0, |hash: u64, field| hash.rotate_left(7) ^ fingerprint(field.json()))
    };
    match content {
        Content::Text(text) => fingerprint(text),
        _ => content.all().iter().fold(0, |hash, block| hash.rotate_left(1) ^ of_block(block)),
    }
}

fn images_in(content: &Content) -> usize {
    let in_block = |block: &Block| match block.kind.word() {
        "image" => 1,
        "tool_result" if block.content.json().starts_with('[') => {
            let inner = block.content.parse::<Content>().unwrap_or_default();
            inner.all().iter().filter(|block| block.kind.word() == "image").count()
        }
        _ => 0,
    };
    content.all().iter().map(in_block).sum()
}

/// Reads what is left of a record. The agent writes the parent first, and the record's own id late.
fn torn(line: &Line, is_subagent: bool) -> Option<Entry> {
    let has = |text: &str| memmem::find(line.bytes, text.as_bytes()).is_some();
    let parent = line.bytes.strip_prefix(br#"{"parentUuid":""#)?.split(|&b| b == b'"').next()?;
    (has(r#""isSidechain":true"#) == is_subagent).then(|| Entry {
        place: Place { line: line.number, part: u32::MAX },
        id: None,
        parent: str::from_utf8(parent).ok().map(fingerprint),
        role: Role::Torn { is_prompt: has(r#""role":"user""#) && !has(r#""tool_use_id""#) },
        time: None,
        hash: 0,
        images: 0,
        is_deliberate: false,
        follows_note: None,
    })
}
