//! Tells the records that a journal's file has twice, so that they count once.
//!
//! Its responses need no id of their own, and its `usage` records have none. Between the parts of
//! a file only a [`Frontier`] is kept, which is enough since no message is dated before a stored one.

use std::collections::HashSet;

use backtrail_fs::schema::Time;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::field::fingerprint;

/// These two bound the memory, and the size of a frontier.
const MAX_REMEMBERED: usize = 200_000;
const MAX_TIED: usize = 64;

/// How far in time the records so far have got.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Frontier {
    /// The latest time of a message.
    #[schemars(with = "Option<Time>")]
    message_time: Option<Timestamp>,
    /// The messages with that time.
    tied: Vec<u64>,
    /// The latest time of a `usage` record.
    #[schemars(with = "Option<Time>")]
    usage_time: Option<Timestamp>,
}

pub(super) struct Repeats {
    /// The messages that are known, by their id and time.
    seen: HashSet<u64>,
    /// A message from before this time belongs to an earlier part.
    since: Option<Timestamp>,
    /// Whether the last message was a repeat.
    is_repeating: bool,
    pub frontier: Frontier,
}

impl Repeats {
    pub(super) fn after(earlier: Option<&Frontier>) -> Self {
        let frontier = earlier.cloned().unwrap_or_default();
        let seen = frontier.tied.iter().copied().collect();
        Self { seen, since: frontier.message_time, is_repeating: false, frontier }
    }

    /// Notes the next record, and says whether it has been there before.
    pub(super) fn is_repeat(&mut self, record: &Record) -> bool {
        let (time, frontier) = (record.timestamp.time(), &mut self.frontier);
        if time.is_none() {
            return false;
        } else if record.kind.word() == "usage" {
            // Two calls may cost the same at the same time, so it goes with the message before it.
            let is_repeat = self.is_repeating && time <= frontier.usage_time;
            frontier.usage_time = frontier.usage_time.max(time);
            return is_repeat;
        }
        let Some(id) = record.uuid.key() else { return false };
        let key = id ^ fingerprint(record.timestamp.word());
        if self.seen.len() == MAX_REMEMBERED {
            self.seen.clear();
            self.seen.extend(&frontier.tied);
            self.since = frontier.message_time;
        }
        self.is_repeating = time < self.since || !self.seen.insert(key);
        if time > frontier.message_time {
            frontier.message_time = time;
            frontier.tied.clear();
        }
        if !self.is_repeating && time == frontier.message_time && frontier.tied.len() < MAX_TIED {
            frontier.tied.push(key);
        }
        self.is_repeating
    }
}
