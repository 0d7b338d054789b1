//! Keeps another writer's keys when an object is replaced by a newer version of itself.

use crate::Usage;
use crate::record::{RedactionCounts, SessionMetrics, SessionRecord, TaskRecord, Unknown};

pub(super) trait Inherit {
    /// Takes over the unknown keys of `earlier` that this lacks, at every level.
    fn inherit(&mut self, earlier: &Self);
}

/// Replaces a value, but for its unknown keys.
pub(super) fn replace<T: Inherit>(place: &mut T, mut value: T) {
    value.inherit(place);
    *place = value;
}

impl Inherit for Unknown {
    fn inherit(&mut self, earlier: &Self) {
        for (key, value) in earlier {
            self.entry(key).or_insert_with(|| value.clone());
        }
    }
}

impl<T: Inherit> Inherit for Option<T> {
    fn inherit(&mut self, earlier: &Self) {
        if let (Some(value), Some(earlier)) = (self, earlier) {
            value.inherit(earlier);
        }
    }
}

impl Inherit for Usage {
    fn inherit(&mut self, earlier: &Self) {
        self.unknown.inherit(&earlier.unknown);
        if let (Some(ours), Some(theirs)) = (&mut self.subagent_tokens, &earlier.subagent_tokens) {
            ours.inherit(theirs);
        }
        for ours in &mut self.by_model {
            if let Some(theirs) = earlier.by_model.iter().find(|share| share.model == ours.model) {
                ours.inherit(theirs);
            }
        }
    }
}

impl Inherit for RedactionCounts {
    fn inherit(&mut self, earlier: &Self) {
        self.unknown.inherit(&earlier.unknown);
    }
}

impl Inherit for SessionMetrics {
    fn inherit(&mut self, earlier: &Self) {
        self.unknown.inherit(&earlier.unknown);
    }
}

impl Inherit for SessionRecord {
    fn inherit(&mut self, earlier: &Self) {
        self.unknown.inherit(&earlier.unknown);
        self.token_usage.inherit(&earlier.token_usage);
        self.redaction.inherit(&earlier.redaction);
        self.session_metrics.inherit(&earlier.session_metrics);
    }
}

impl Inherit for TaskRecord {
    fn inherit(&mut self, earlier: &Self) {
        self.unknown.inherit(&earlier.unknown);
        self.token_usage.inherit(&earlier.token_usage);
    }
}
