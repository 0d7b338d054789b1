//! The links of one file, and what a load will make of them. Ids that are numbers are fingerprints.

use backtrail_transcript::field::fingerprint;
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::Message;

pub(super) fn key(uuid: &Value) -> Option<u64> {
    uuid.as_str().map(fingerprint)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Prompt,
    /// With the id of its response.
    Reply(Option<u64>),
    Result,
    Boundary,
    Other,
}

impl Kind {
    pub(super) fn of(message: &Message) -> Self {
        match message.kind() {
            "assistant" => Self::Reply(key(&message.json()["message"]["id"])),
            "user" if message.is_result() => Self::Result,
            "user" => Self::Prompt,
            _ if message.is_boundary() => Self::Boundary,
            _ => Self::Other,
        }
    }
}

/// The messages of one response and the results under them, with nothing else in between.
///
/// A load that reaches any of them brings back all, so only here may the chain branch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Run {
    response: u64,
    first: u64,
}

/// A message that is in the file, or queued for it.
pub(crate) struct Link {
    pub(super) uuid: Box<str>,
    pub(super) parent: Option<u64>,
    pub(super) kind: Kind,
    pub(super) run: Option<Run>,
    /// Its place in the file's order.
    pub(super) number: u64,
}

/// The messages from `head` to `tail`, which a load moves from before a boundary to under `anchor`.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub head: u64,
    pub anchor: u64,
    pub tail: u64,
}

impl Segment {
    pub(super) fn of(message: &Message) -> Option<Self> {
        let metadata = message.is_boundary().then(|| &message.json()["compactMetadata"])?;
        let segment = metadata.get("preservedSegment")?.as_object()?;
        let id = |name| segment.get(name).and_then(key).unwrap_or(0);
        Some(Self { head: id("headUuid"), anchor: id("anchorUuid"), tail: id("tailUuid") })
    }
}

#[derive(Default)]
pub(super) struct Graph {
    pub links: HashMap<u64, Link>,
    /// The number of the next link.
    pub count: u64,
}

impl Graph {
    pub(super) fn insert(&mut self, id: u64, uuid: &str, parent: Option<u64>, kind: Kind) {
        let run = match (kind, self.get(parent)) {
            (Kind::Reply(Some(response)), above) => {
                let same = above.and_then(|it| it.run).filter(|run| run.response == response);
                same.or(Some(Run { response, first: id }))
            }
            (Kind::Result, Some(Link { kind: Kind::Reply(_), run, .. })) => *run,
            _ => None,
        };
        self.links.insert(id, Link { uuid: uuid.into(), parent, kind, run, number: self.count });
        self.count += 1;
    }

    pub(super) fn get(&self, id: Option<u64>) -> Option<&Link> {
        self.links.get(&id?)
    }

    pub(super) fn uuid(&self, id: Option<u64>) -> Option<&str> {
        Some(&self.get(id)?.uuid)
    }

    pub(super) fn share_run(&self, one: Option<u64>, other: Option<u64>) -> bool {
        let run = |id| self.get(id)?.run;
        run(one).is_some() && run(one) == run(other)
    }

    /// All of the run that `id` is in.
    pub(super) fn run_of(&self, id: u64) -> impl Iterator<Item = (u64, &Link)> {
        let run = self.get(Some(id)).and_then(|link| link.run);
        let members = move |run| self.links.iter().filter(move |(_, link)| link.run == Some(run));
        run.into_iter().flat_map(members).map(|(id, link)| (*id, link))
    }

    /// A stored message and its ancestors. In a loop they repeat, but not for ever.
    pub(super) fn ancestry(&self, start: Option<u64>) -> impl Iterator<Item = u64> {
        let climb = std::iter::successors(start, |id| self.links.get(id)?.parent);
        climb.take_while(|id| self.links.contains_key(id)).take(self.links.len())
    }

    /// The messages of a segment, if it is one stored chain.
    pub(super) fn members(&self, segment: Segment) -> Option<HashSet<u64>> {
        let mut members = HashSet::default();
        for id in self.ancestry(Some(segment.tail)) {
            members.insert(id);
            if id == segment.head {
                return Some(members);
            }
        }
        None
    }
}
