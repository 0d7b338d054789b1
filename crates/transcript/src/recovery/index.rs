//! The first pass: the shape of the graph, with none of its content.

use std::io::{self, Read as _};

use serde::Deserialize;

use super::compaction::{Boundary, Preserved};
use super::leaf::Bookmark;
use super::metadata::is_folded;
use super::{End, Loader, Place, parser};
use crate::field::{Field, Nested};
use crate::{Findings, Line, LineReader, Reopen};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Head<'a> {
    #[serde(rename = "type")]
    kind: Field<'a>,
    subtype: Field<'a>,
    uuid: Field<'a>,
    parent_uuid: Field<'a>,
    timestamp: Field<'a>,
    is_sidechain: Field<'a>,
    agent_id: Field<'a>,
    message: Nested<'a, Message<'a>>,
    compact_metadata: Field<'a>,
    snip_metadata: Nested<'a, Snip<'a>>,
    message_count: Field<'a>,
    leaf_uuid: Field<'a>,
    explicit: Field<'a>,
    session_id: Field<'a>,
    provider: Field<'a>,
    record_version: Field<'a>,
    usage: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    id: Field<'a>,
    content: Nested<'a, Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: Field<'a>,
    id: Field<'a>,
    tool_use_id: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Snip<'a> {
    removed_uuids: Field<'a>,
}

/// A record with an id. Ids are fingerprints.
pub(super) struct Node {
    pub id: u64,
    pub parent: Option<u64>,
    pub place: Place,
    pub kind: Kind,
    /// In milliseconds.
    pub time: Option<i64>,
    pub is_sidechain: bool,
    /// Whether it is of the subagent that was asked for.
    pub is_wanted_agent: bool,
}

pub(super) enum Kind {
    /// With the ids of the calls that it answers.
    User(Box<[u64]>),
    /// With the id of its response, and those of its calls.
    Assistant(Option<u64>, Box<[u64]>),
    Boundary,
    /// With the ids that it removes.
    Snip(Box<[u64]>),
    /// With the number of messages that the agent held before it.
    Count(u64),
    /// Any other system record, or an attachment.
    Link,
    Progress,
}

impl Node {
    /// Whether it can end a conversation.
    pub(super) fn is_talk(&self) -> bool {
        matches!(self.kind, Kind::User(_) | Kind::Assistant(..))
    }

    pub(super) fn is_boundary(&self) -> bool {
        matches!(self.kind, Kind::Boundary)
    }

    fn sighted<'a>(&self, head: &Head<'a>) -> SightedMessage<'a> {
        let mut blocks = head.message.get().into_iter().flat_map(|message| message.content.all());
        SightedMessage {
            uuid: head.uuid.word(),
            may_attach: head.record_version.is_present()
                || blocks.any(|block| block.kind.word() == "attachment"),
            id: self.id,
            parent: self.parent,
            response: if let Kind::Assistant(response, _) = self.kind { response } else { None },
            is_result: matches!(&self.kind, Kind::User(calls) if !calls.is_empty()),
            is_boundary: self.is_boundary(),
            time: self.time,
        }
    }
}

/// A record as the first pass meets it, whether or not it survives.
#[doc(hidden)]
#[allow(missing_docs, missing_debug_implementations)]
pub struct Sighting<'a> {
    pub line: &'a Line<'a>,
    pub kind: &'a str,
    pub session_id: Field<'a>,
    pub provider: Field<'a>,
    pub usage: Field<'a>,
    /// Present if it is a link of the chain.
    pub message: Option<SightedMessage<'a>>,
}

/// Where a message hangs. Ids that are numbers are fingerprints.
#[doc(hidden)]
#[allow(missing_docs, missing_debug_implementations)]
pub struct SightedMessage<'a> {
    pub uuid: &'a str,
    pub id: u64,
    pub parent: Option<u64>,
    /// The response that an assistant's record is part of.
    pub response: Option<u64>,
    pub is_result: bool,
    pub is_boundary: bool,
    /// Whether it has a `recordVersion` or an `attachment` block.
    pub may_attach: bool,
    /// In milliseconds.
    pub time: Option<i64>,
}

/// A set of line numbers, at one bit for each line of the file.
#[derive(Clone, Debug, Default)]
pub(super) struct LineSet(Vec<u64>);

impl LineSet {
    pub(super) fn insert(&mut self, line: u64) {
        let word = (line / 64) as usize;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (line % 64);
    }

    pub(super) fn contains(&self, line: u64) -> bool {
        self.0.get((line / 64) as usize).is_some_and(|word| word >> (line % 64) & 1 == 1)
    }
}

#[derive(Default)]
pub(super) struct Index {
    /// In file order.
    pub nodes: Vec<Node>,
    /// The last one.
    pub boundary: Option<Boundary>,
    /// Whether any boundary preserves messages.
    pub has_preserved: bool,
    pub bookmark: Bookmark,
    /// The lines with metadata, which the second pass must read whatever survives.
    pub metadata: LineSet,
    /// Whether nodes were dropped to save memory.
    pub is_partial: bool,
    /// How many bytes were read. Later passes stop there, whatever has been appended.
    pub length: u64,
    pub findings: Findings,
}

impl Index {
    pub(super) fn read(
        loader: &Loader,
        source: &dyn Reopen,
        length: u64,
        shortcuts: bool,
        watch: &mut dyn FnMut(Sighting),
    ) -> io::Result<Self> {
        let (mut lines, mut parser) = (LineReader::new(source.reopen()?.take(length)), parser());
        let mut index = Self::default();
        while let Some(line) = lines.next_line()? {
            index.length = line.end;
            let (heads, leads) = parser.parse_slots::<Head>(&line);
            let wanted = if loader.salvages { usize::MAX } else { leads.into() };
            for (place, head) in Place::number(line.number, heads) {
                let Some(head) = head else { continue };
                let kind = head.kind.word();
                if is_folded(kind) {
                    index.metadata.insert(line.number);
                }
                if (place.part as usize) < wanted {
                    index.add(loader, place, &head, shortcuts);
                }
                let node = index.nodes.last().filter(|node| node.place == place);
                let message = node.map(|node| node.sighted(&head));
                let Head { session_id, provider, usage, .. } = head;
                watch(Sighting { line: &line, kind, session_id, provider, usage, message });
            }
        }
        Ok(Self { findings: parser.into_findings(), ..index })
    }

    fn add(&mut self, loader: &Loader, place: Place, head: &Head, shortcuts: bool) {
        let is_stand_in = loader.stand_in == Some(head.kind.word());
        if head.kind.word() == "last-prompt" {
            return self.bookmark.note(head.leaf_uuid.key(), head.explicit.is_true());
        } else if is_stand_in {
            // It may have been a note that replaced the last one.
            self.bookmark.forget_note();
        }
        let kind = if is_stand_in { Some(Kind::Link) } else { kind_of(head) };
        let (Some(kind), Some(id)) = (kind, head.uuid.key()) else { return };
        let node = Node {
            id,
            parent: head.parent_uuid.key(),
            place,
            kind,
            time: head.timestamp.time().map(|time| time.as_millisecond()),
            is_sidechain: head.is_sidechain.is_true(),
            is_wanted_agent: matches!(loader.end, End::Agent(id) if head.agent_id.key() == Some(id)),
        };
        if !node.is_sidechain && !matches!(node.kind, Kind::Progress) {
            self.bookmark.pass(id);
        }
        if node.is_boundary() {
            let preserved = Preserved::of(head.compact_metadata, loader.dialect);
            self.bookmark.forget_note();
            self.has_preserved |= preserved.is_some();
            // What a boundary preserves is nearly always from after the one before.
            let needed = match preserved.is_some() {
                true => self.boundary.as_ref().map(|previous| previous.place).unwrap_or_default(),
                false => place,
            };
            if shortcuts {
                let unneeded = self.nodes.partition_point(|node| node.place < needed);
                self.is_partial |= unneeded > 0;
                self.nodes.drain(..unneeded);
            }
            self.boundary = Some(Boundary { place, preserved });
        }
        self.nodes.push(node);
    }
}

fn kind_of(head: &Head) -> Option<Kind> {
    let message = head.message.get();
    let ids = |kind: &str, id: fn(&Block) -> Option<u64>| {
        let blocks = message.into_iter().flat_map(|message| message.content.all());
        blocks.filter(|block| block.kind.word() == kind).map(|b| id(b).unwrap_or(0)).collect()
    };
    Some(match (head.kind.word(), head.subtype.word()) {
        ("user", _) => Kind::User(ids("tool_result", |block| block.tool_use_id.key())),
        ("assistant", _) => Kind::Assistant(
            message.and_then(|message| message.id.key()),
            ids("tool_use", |block| block.id.key()),
        ),
        ("system", "compact_boundary") => Kind::Boundary,
        ("system", "turn_duration") => head.message_count.count().map_or(Kind::Link, Kind::Count),
        ("system", _) => (head.snip_metadata.get())
            .map_or(Kind::Link, |snip| Kind::Snip(snip.removed_uuids.keys().into())),
        ("attachment", _) => Kind::Link,
        ("progress", _) => Kind::Progress,
        _ => return None,
    })
}
