//! Gives new messages their parents and their lines.

use foldhash::HashSet;
use jiff::Timestamp;

use super::graph::{Kind, Segment, key};
use super::{Chain, End};
use crate::encode::Encoder;
use crate::record::line::Position;
use crate::{Message, Result};

/// A new message with its line.
pub(crate) struct Added<'m> {
    pub message: &'m Message,
    pub line: Vec<u8>,
}

/// How messages are added.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub encoder: &'a Encoder,
    pub agent: Option<&'a str>,
    pub now: Timestamp,
    /// Whether they are the caller's history, whose known start says where the rest belongs.
    pub is_history: bool,
    /// Must accept each new one.
    pub admit: &'a dyn Fn(&Message) -> Result<()>,
}

impl Chain {
    /// Links and encodes the new ones among `messages`. If any fails, the chain is as it was.
    pub(crate) fn add<'m>(
        &mut self,
        messages: &'m [Message],
        batch: Batch,
    ) -> Result<Vec<Added<'m>>> {
        let (end, count) = (self.end, self.graph.count);
        self.try_add(messages, batch).inspect_err(|_| {
            self.graph.links.retain(|_, link| link.number < count);
            self.end = end;
        })
    }

    fn try_add<'m>(&mut self, messages: &'m [Message], batch: Batch) -> Result<Vec<Added<'m>>> {
        let is_new = |chain: &Self, it: &Message| it.kind() != "progress" && !chain.has(it);
        let first_new = messages.iter().position(|it| is_new(self, it)).unwrap_or(messages.len());
        let kept = if batch.is_history { self.kept() } else { HashSet::default() };
        if batch.is_history {
            self.follow(messages, first_new, &kept)?;
        }
        let (first_number, mut added) = (self.graph.count, Vec::new());
        for message in &messages[first_new..] {
            if is_new(self, message) {
                let plain = self.is_inherited(message, messages).then(|| message.without_segment());
                added.push(Added {
                    message,
                    line: self.link(plain.as_ref().unwrap_or(message), batch)?,
                });
            } else if batch.is_history && self.end.start < first_number {
                // Results may come in another order, and a compaction ends what it keeps.
                let id = Some(message.key());
                let is_old = self.graph.get(id).is_some_and(|link| link.number < first_number);
                let is_live = is_old && self.way_after(message.key(), &kept).is_some();
                if is_live && !self.graph.share_run(id, self.end.cursor) {
                    return Err(message.invalid("is stored, so nothing new can come before it"));
                }
            }
        }
        Ok(added)
    }

    /// Moves the cursor to the end of the known start of a history.
    fn follow(&mut self, history: &[Message], first_new: usize, kept: &HashSet<u64>) -> Result<()> {
        let mut known = history[..first_new].iter().rev();
        let last = known.find_map(|it| Some((it, self.way_after(it.key(), kept)?)));
        let Some((last, way)) = last else { return Ok(()) };
        let is_newest = self.graph.links[&last.key()].number + 1 == self.graph.count;
        let may_cut = !is_newest || self.end.segment.is_some_and(|it| it.anchor == last.key());
        if may_cut && history.get(first_new).is_some_and(|next| !next.is_snip()) {
            self.check_cut(last, |id, _| history.iter().rev().any(|it| it.key() == id))?;
        }
        self.end.cursor = Some(way);
        Ok(())
    }

    /// Whether it is another file's boundary, whose kept messages simply follow it in this one.
    fn is_inherited(&self, message: &Message, batch: &[Message]) -> bool {
        let is_new =
            |id| !self.graph.links.contains_key(&id) && batch.iter().any(|it| it.key() == id);
        Segment::of(message).is_some_and(|segment| is_new(segment.head))
    }

    fn link(&mut self, message: &Message, batch: Batch) -> Result<Vec<u8>> {
        let (record, kind, End { cursor, start, .. }) =
            (message.json(), Kind::of(message), self.end);
        let source = key(&record["sourceToolAssistantUUID"]);
        let is_open_call = self.graph.get(source).is_some_and(|call| call.number >= start);
        let (parent, logical_parent) = match kind {
            Kind::Boundary => (None, cursor),
            // Under any other call, a result would cut off what has come since.
            Kind::Result if is_open_call && self.graph.share_run(source, cursor) => (source, None),
            _ => (cursor, None),
        };
        let own_time = record["timestamp"].as_str().and_then(|time| time.parse().ok());
        let time = own_time.unwrap_or(batch.now).max(self.end.latest);
        let parents = (self.graph.uuid(parent), self.graph.uuid(logical_parent));
        let position = Position::new(parents, time, batch.agent);
        // The validator comes first, so that no other error can name a secret.
        let line = batch.encoder.message(message, position)?;
        message.check()?;
        (batch.admit)(message)?;
        self.check_snip(message)?;
        if kind == Kind::Boundary {
            (self.end.segment, self.end.start) = (Segment::of(message), self.graph.count);
            if self.end.segment.is_some_and(|segment| self.graph.members(segment).is_none()) {
                return Err(message.invalid("preserves messages that are not one stored chain"));
            }
        }
        self.graph.insert(message.key(), message.uuid(), parent, kind);
        (self.end.cursor, self.end.latest) = (Some(message.key()), time);
        Ok(line)
    }

    /// A response's other calls and results may hang on the very message that is snipped.
    fn check_snip(&self, snip: &Message) -> Result<()> {
        if !snip.is_snip() {
            return Ok(());
        }
        let listed = snip.json()["snipMetadata"]["removedUuids"].as_array().into_iter().flatten();
        let removed: HashSet<u64> = listed.filter_map(key).collect();
        let is_reply = |kind| matches!(kind, Kind::Reply(_));
        let replies = removed.iter().filter_map(|id| self.graph.links.get(id));
        let runs: HashSet<_> =
            replies.filter(|it| is_reply(it.kind)).filter_map(|it| it.run).collect();
        let mut members =
            self.graph.links.iter().filter(|(_, it)| it.run.is_some_and(|run| runs.contains(&run)));
        match members.any(|(id, link)| is_reply(link.kind) && !removed.contains(id)) {
            true => Err(snip.invalid("snips only some of the messages of a response")),
            false => Ok(()),
        }
    }
}
