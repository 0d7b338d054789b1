//! What `audit` and `purge` print. Nothing here has the value itself.

use std::collections::BTreeMap;

use backtrail_checkpoint::CheckpointId;
use backtrail_fs::schema::Time;
use backtrail_recorder::{Holder, Purging};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Audit<'a> {
    findings: Vec<Finding<'a>>,
    unchecked: Vec<Unreached<'a>>,
}

impl<'a> Audit<'a> {
    pub(crate) fn new(audit: &'a backtrail_recorder::Audit) -> Self {
        let findings = audit.findings.iter().map(Finding::new).collect();
        Self { findings, unchecked: Unreached::all(&audit.unchecked) }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Purge<'a> {
    #[serde(flatten)]
    plan: Audit<'a>,
    remotes: &'a [String],
    failed: Vec<Unreached<'a>>,
    remaining: &'a [&'a str],
}

impl<'a> Purge<'a> {
    pub(crate) fn new(
        plan: &'a backtrail_recorder::Audit,
        purging: &'a Purging,
        remaining: &'a [&'a str],
    ) -> Self {
        let failed = Unreached::all(&purging.unreached);
        Self { plan: Audit::new(plan), remotes: &purging.reached, failed, remaining }
    }
}

#[derive(Serialize, JsonSchema)]
struct Finding<'a> {
    store: Store,
    remote: Option<&'a str>,
    checkpoint_id: Option<&'a CheckpointId>,
    session_id: Option<&'a str>,
    path: &'a str,
    kinds: &'a BTreeMap<String, u64>,
    author: Option<&'a str>,
    #[schemars(with = "Option<Time>")]
    since: Option<Timestamp>,
    current: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Store {
    Corpus,
    Index,
    Checkpoints,
    Entire,
    Remote,
}

impl<'a> Finding<'a> {
    fn new(finding: &'a backtrail_recorder::Finding) -> Self {
        let (store, remote) = match &finding.holder {
            Holder::Corpus => (Store::Corpus, None),
            Holder::Index => (Store::Index, None),
            Holder::Checkpoints => (Store::Checkpoints, None),
            Holder::Entire => (Store::Entire, None),
            Holder::Destination(name) => (Store::Remote, Some(name.as_str())),
        };
        Self {
            store,
            remote,
            checkpoint_id: finding.checkpoint.as_ref(),
            session_id: finding.session_id.as_deref(),
            path: &finding.path,
            kinds: &finding.counts.layers,
            author: finding.author.as_deref(),
            since: finding.since,
            current: finding.is_current,
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Unreached<'a> {
    place: &'a str,
    reason: &'a str,
}

impl<'a> Unreached<'a> {
    fn all(places: &'a [backtrail_recorder::Unreached]) -> Vec<Self> {
        places.iter().map(|one| Self { place: &one.place, reason: &one.reason }).collect()
    }
}
