//! Which messages one file has, and where the next one hangs.
//!
//! Whatever a load would not give back as the caller means it is refused here.

mod add;
mod graph;

use backtrail_transcript::field::fingerprint;
use backtrail_transcript::recovery::SightedMessage;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

pub(crate) use self::add::{Added, Batch};
pub(crate) use self::graph::Link;
use self::graph::{Graph, Kind, Segment};
use crate::{Error, Message, Result};

#[derive(Clone, Copy, Default)]
struct End {
    /// The message that the next one follows.
    cursor: Option<u64>,
    /// The number of the last boundary. What comes before it is dropped, unless `segment` has it.
    start: u64,
    segment: Option<Segment>,
    /// The latest time in the file. A load picks the latest leaf, so no new one may be earlier.
    latest: Timestamp,
}

#[derive(Default)]
pub(crate) struct Chain {
    graph: Graph,
    end: End,
    /// Those whose removal failed, and which may or may not be in the file.
    doubtful: HashMap<u64, Link>,
}

impl Chain {
    /// Takes in the next message of the file that is being loaded.
    pub(crate) fn see(&mut self, kind: &str, message: &SightedMessage) {
        let kind = match kind {
            "assistant" => Kind::Reply(message.response),
            "user" if message.is_result => Kind::Result,
            "user" => Kind::Prompt,
            _ if message.is_boundary => Kind::Boundary,
            _ => Kind::Other,
        };
        if message.is_boundary {
            self.end.start = self.graph.count;
        }
        let time = message.time.and_then(|time| Timestamp::from_millisecond(time).ok());
        self.end.latest = self.end.latest.max(time.unwrap_or_default());
        self.graph.insert(message.id, message.uuid, message.parent, kind);
    }

    /// Goes on from the conversation that was loaded.
    pub(crate) fn resume(&mut self, conversation: &[Message], leaf: Option<&str>) {
        self.end.segment = conversation.first().and_then(Segment::of);
        let (leaf, kept) = (leaf.map(fingerprint), self.kept());
        self.end.cursor = leaf.and_then(|leaf| self.way_after(leaf, &kept)).or(leaf);
    }

    pub(crate) fn has(&self, message: &Message) -> bool {
        self.graph.links.contains_key(&message.key())
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = u64> {
        self.graph.links.keys().copied()
    }

    /// The message that the next one follows.
    pub(crate) fn cursor(&self) -> Option<&str> {
        self.graph.uuid(self.end.cursor)
    }

    /// Whether nothing but system messages has come after `last`.
    pub(crate) fn ends_with(&self, last: Option<&Message>) -> bool {
        let way = last.and_then(|last| self.way_after(last.key(), &self.kept()));
        let is_other = |id| self.graph.links[&id].kind == Kind::Other;
        let end = self.graph.ancestry(self.end.cursor).find(|&id| Some(id) == way || !is_other(id));
        way.is_some() == last.is_some() && (end == way || self.graph.share_run(end, way))
    }

    pub(crate) fn rewind(&mut self, to: Option<&Message>) -> Result<()> {
        let after = |message: &Message| {
            let way = self.way_after(message.key(), &self.kept());
            let way = way
                .ok_or_else(|| message.invalid("is not stored, or was dropped by a compaction"))?;
            let number = self.graph.links[&message.key()].number;
            self.check_cut(message, |_, link| link.number <= number).map(|()| way)
        };
        self.end.cursor = to.map(after).transpose()?;
        Ok(())
    }

    /// Refuses to cut the history after `last` where a load would put back more than `stays`.
    fn check_cut(&self, last: &Message, stays: impl Fn(u64, &Link) -> bool) -> Result<()> {
        let is_cut_off = |(id, link): (_, &Link)| link.kind == Kind::Result && !stays(id, link);
        if self.end.segment.is_some_and(|segment| segment.anchor == last.key()) {
            Err(last.invalid("is a summary, which the kept messages follow until they are snipped"))
        } else if self.graph.run_of(last.key()).any(is_cut_off) {
            Err(last.invalid("cannot be followed without the results of its response: snip them"))
        } else {
            Ok(())
        }
    }

    /// The messages that the last compaction has kept.
    fn kept(&self) -> HashSet<u64> {
        self.end.segment.and_then(|segment| self.graph.members(segment)).unwrap_or_default()
    }

    /// The parent that puts a new message after `id`. There is none if a compaction has dropped it.
    fn way_after(&self, id: u64, kept: &HashSet<u64>) -> Option<u64> {
        let anchor = self.end.segment.filter(|it| it.tail == id).map(|it| it.anchor);
        let is_live = self.graph.links.get(&id)?.number >= self.end.start || kept.contains(&id);
        anchor.filter(|anchor| self.graph.links.contains_key(anchor)).or(is_live.then_some(id))
    }

    /// Whether each of `messages` is stored, and is the parent of the next.
    pub(crate) fn is_segment(&self, messages: &[Message]) -> bool {
        let ids = || messages.iter().rev().map(Message::key);
        self.graph.ancestry(ids().next()).take(messages.len()).eq(ids())
    }

    /// Forgets a message that nothing hangs under, or returns `None` if it is not here.
    pub(crate) fn remove(&mut self, message: &Message) -> Result<Option<Link>> {
        let id = message.key();
        let Some(link) = self.graph.links.get(&id) else { return Ok(self.doubtful.remove(&id)) };
        // What a compaction keeps hangs under its summary by no parent link.
        let is_summary = self.graph.get(link.parent).is_some_and(|it| it.kind == Kind::Boundary);
        if link.kind == Kind::Boundary || is_summary || link.number < self.end.start {
            return Err(message.invalid("is part of a compaction, or from before one"));
        } else if self.graph.links.values().any(|link| link.parent == Some(id)) {
            return Err(Error::HasChildren { uuid: message.uuid().into() });
        }
        if self.end.cursor == Some(id) {
            self.end.cursor = link.parent;
        }
        Ok(self.graph.links.remove(&id))
    }

    /// Takes back a message whose removal did not succeed. Only one that `is_there` can be followed.
    pub(crate) fn restore(&mut self, link: Link, is_there: bool) {
        let links = if is_there { &mut self.graph.links } else { &mut self.doubtful };
        links.entry(fingerprint(&link.uuid)).or_insert(link);
    }
}
