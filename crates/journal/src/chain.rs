//! Which messages one file has, and where the next one hangs. Ids that are numbers are fingerprints.

use backtrail_transcript::field::fingerprint;
use backtrail_transcript::recovery::SightedMessage;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde_json::Value;

use crate::encode::{Encoder, Position};
use crate::{Error, Message, Result};

/// A message that is in the file, or queued for it.
#[derive(Clone)]
pub(crate) struct Link {
    uuid: Box<str>,
    parent: Option<u64>,
    /// The response that it is part of, or a result for.
    response: Option<u64>,
    /// How many compactions came before it.
    epoch: u32,
    is_boundary: bool,
}

/// The messages from `head` to `tail`, which a load moves from before a boundary to under `anchor`.
#[derive(Clone, Copy)]
struct Segment {
    head: u64,
    anchor: u64,
    tail: u64,
}

impl Segment {
    fn of(boundary: &Message) -> Option<Self> {
        let segment = boundary.json()["compactMetadata"].get("preservedSegment")?.as_object()?;
        let id = |name| segment.get(name).and_then(key).unwrap_or(0);
        Some(Self { head: id("headUuid"), anchor: id("anchorUuid"), tail: id("tailUuid") })
    }
}

fn key(uuid: &Value) -> Option<u64> {
    uuid.as_str().map(fingerprint)
}

#[derive(Clone, Copy, Default)]
struct End {
    /// That of the last compaction.
    segment: Option<Segment>,
    cursor: Option<u64>,
    epoch: u32,
    /// The latest time in the file. A load picks the latest leaf, so no new one may be earlier.
    latest: Timestamp,
}

#[derive(Default)]
pub(crate) struct Chain {
    links: HashMap<u64, Link>,
    end: End,
}

/// A new message with its line.
pub(crate) struct Added<'m> {
    pub message: &'m Message,
    pub line: Vec<u8>,
}

/// How a batch is added.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub encoder: &'a Encoder,
    pub agent: Option<&'a str>,
    pub now: Timestamp,
    /// Whether it is the caller's history, whose known start says where the rest belongs.
    pub is_history: bool,
}

impl Chain {
    /// Takes in the next message of the file that is being loaded.
    pub(crate) fn see(&mut self, message: &SightedMessage) {
        let of_parent = || self.links.get(&message.parent?)?.response;
        let response = if message.is_result { of_parent() } else { message.response };
        self.end.epoch += u32::from(message.is_boundary);
        let time = message.time.and_then(|time| Timestamp::from_millisecond(time).ok());
        self.end.latest = self.end.latest.max(time.unwrap_or_default());
        let link = Link {
            uuid: message.uuid.into(),
            parent: message.parent,
            response,
            epoch: self.end.epoch,
            is_boundary: message.is_boundary,
        };
        self.links.insert(message.id, link);
    }

    /// Goes on from the conversation that was loaded.
    pub(crate) fn resume(&mut self, conversation: &[Message], leaf: Option<&str>) {
        self.end.segment = conversation.first().filter(|it| it.is_boundary()).and_then(Segment::of);
        let (leaf, kept) = (leaf.map(fingerprint), self.kept());
        self.end.cursor = leaf.and_then(|leaf| self.way_after(leaf, &kept)).or(leaf);
    }

    pub(crate) fn has(&self, uuid: &str) -> bool {
        self.links.contains_key(&fingerprint(uuid))
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = u64> {
        self.links.keys().copied()
    }

    /// The message that the next one follows.
    pub(crate) fn cursor(&self) -> Option<&str> {
        self.uuid(self.end.cursor)
    }

    fn uuid(&self, id: Option<u64>) -> Option<&str> {
        Some(&self.links.get(&id?)?.uuid)
    }

    pub(crate) fn rewind(&mut self, to: Option<&Message>) -> Result<()> {
        let after = |message: &Message| {
            let id = fingerprint(message.uuid());
            if self.end.segment.is_some_and(|segment| segment.anchor == id) {
                return Err(message.invalid("is a summary, which the kept messages must follow"));
            }
            let way = self.way_after(id, &self.kept());
            way.ok_or_else(|| message.invalid("is not stored, or was dropped by a compaction"))
        };
        self.end.cursor = to.map(after).transpose()?;
        Ok(())
    }

    /// The messages that the last compaction has kept.
    fn kept(&self) -> HashSet<u64> {
        self.end.segment.and_then(|segment| self.members(segment)).unwrap_or_default()
    }

    fn members(&self, segment: Segment) -> Option<HashSet<u64>> {
        let mut members = HashSet::default();
        let mut climb = self.ancestry(Some(segment.tail)).inspect(|id| _ = members.insert(*id));
        climb.any(|id| id == segment.head).then_some(())?;
        drop(climb);
        Some(members)
    }

    /// The parent that puts a new message after `id`. There is none if a compaction has dropped it.
    fn way_after(&self, id: u64, kept: &HashSet<u64>) -> Option<u64> {
        match self.end.segment {
            Some(Segment { anchor, tail, .. })
                if id == tail && self.links.contains_key(&anchor) =>
            {
                Some(anchor)
            }
            _ => (self.links.get(&id)?.epoch == self.end.epoch || kept.contains(&id)).then_some(id),
        }
    }

    /// Links and encodes the new ones among `messages`, each of which `admit` must accept. If any
    /// fails, the chain is as it was.
    pub(crate) fn add<'m>(
        &mut self,
        messages: &'m [Message],
        batch: Batch,
        admit: impl Fn(&Message) -> Result<()>,
    ) -> Result<Vec<Added<'m>>> {
        let (before, mut added) = (self.end, Vec::new());
        let kept = if batch.is_history { self.kept() } else { HashSet::default() };
        for message in messages.iter().filter(|message| message.kind() != "progress") {
            let id = fingerprint(message.uuid());
            if self.links.contains_key(&id) {
                if batch.is_history && added.is_empty() {
                    self.end.cursor = self.way_after(id, &kept).or(self.end.cursor);
                }
                continue;
            }
            match self.link(message, batch).and_then(|line| admit(message).map(|()| line)) {
                Ok(line) => added.push(Added { message, line }),
                Err(error) => {
                    let undone = added.iter().map(|added| fingerprint(added.message.uuid()));
                    undone.chain([id]).for_each(|id| _ = self.links.remove(&id));
                    self.end = before;
                    return Err(error);
                }
            }
        }
        Ok(added)
    }

    fn link(&mut self, message: &Message, batch: Batch) -> Result<Vec<u8>> {
        let (record, is_boundary) = (message.json(), message.is_boundary());
        let response_of = |id: Option<u64>| self.links.get(&id?)?.response;
        let (cursor, source) = (self.end.cursor, key(&record["sourceToolAssistantUUID"]));
        // Under a call of an earlier response, a result would cut off all that came since.
        let is_parallel = message.is_result()
            && response_of(source).is_some_and(|response| Some(response) == response_of(cursor));
        let (parent, response) = match message.kind() {
            _ if is_boundary => (None, None),
            _ if is_parallel => (source, response_of(source)),
            "assistant" => (cursor, key(&record["message"]["id"])),
            _ if message.is_result() => (cursor, response_of(cursor)),
            _ => (cursor, None),
        };
        let own_time = record["timestamp"].as_str().and_then(|time| time.parse().ok());
        let time = own_time.unwrap_or(batch.now).max(self.end.latest);
        let logical_parent = self.uuid(cursor).filter(|_| is_boundary);
        let position =
            Position { parent: self.uuid(parent), logical_parent, time, agent: batch.agent };
        // The validator comes first, so that no other error can name a secret.
        let line = batch.encoder.message(message, position)?;
        message.check()?;
        let segment = if is_boundary { Segment::of(message) } else { self.end.segment };
        if is_boundary && segment.is_some_and(|segment| self.members(segment).is_none()) {
            return Err(message.invalid("preserves messages that are not one stored chain"));
        }

        let (id, epoch) = (fingerprint(message.uuid()), self.end.epoch + u32::from(is_boundary));
        self.links
            .insert(id, Link { uuid: message.uuid().into(), parent, response, epoch, is_boundary });
        self.end = End { segment, cursor: Some(id), epoch, latest: time };
        Ok(line)
    }

    /// A stored message and its ancestors. In a loop they repeat, but not for ever.
    fn ancestry(&self, start: Option<u64>) -> impl Iterator<Item = u64> {
        let climb = std::iter::successors(start, |id| self.links.get(id)?.parent);
        climb.take_while(|id| self.links.contains_key(id)).take(self.links.len())
    }

    /// Whether each of `messages` is stored, and is the parent of the next.
    pub(crate) fn is_segment(&self, messages: &[Message]) -> bool {
        let ids = || messages.iter().rev().map(|message| fingerprint(message.uuid()));
        self.ancestry(ids().next()).take(messages.len()).eq(ids())
    }

    /// Forgets a message that nothing hangs under, or returns `None` if it is not here.
    pub(crate) fn remove(&mut self, message: &Message) -> Result<Option<Link>> {
        let id = fingerprint(message.uuid());
        let Some(link) = self.links.get(&id) else { return Ok(None) };
        // What a compaction keeps hangs under its summary by no parent link.
        let is_summary =
            link.parent.and_then(|id| self.links.get(&id)).is_some_and(|it| it.is_boundary);
        if link.is_boundary || is_summary || link.epoch != self.end.epoch {
            return Err(message.invalid("is part of a compaction, or from before one"));
        } else if self.links.values().any(|link| link.parent == Some(id)) {
            return Err(Error::HasChildren { uuid: message.uuid().into() });
        }
        if self.end.cursor == Some(id) {
            self.end.cursor = link.parent;
        }
        Ok(self.links.remove(&id))
    }

    /// Takes back a message that could not be removed from the file.
    pub(crate) fn restore(&mut self, link: Link) {
        self.links.entry(fingerprint(&link.uuid)).or_insert(link);
    }
}
