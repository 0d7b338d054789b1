//! Derives the root record from the slots.

use std::collections::BTreeSet;

use backtrail_redact::Counts;

use super::draft::Draft;
use super::inherit::replace;
use crate::record::{RedactionCounts, RootRecord, SessionPaths};
use crate::{Session, layout};

/// Brings `root` up to date with `sessions`, which are in slot order.
///
/// The result does not depend on which slot was written last, so repeating a request is harmless.
pub(super) fn rebuild(root: &mut RootRecord, sessions: &[Session], draft: &Draft, folder: &str) {
    let records = || sessions.iter().map(|session| &session.record);
    if let Some(latest) = records().max_by_key(|record| record.created_at) {
        root.cli_version.clone_from(&latest.cli_version);
        root.strategy.clone_from(&latest.strategy);
        root.branch.clone_from(&latest.branch);
    }
    root.commit_sha = root.commit_sha.take().or(records().find_map(|r| r.commit_sha.clone()));
    root.checkpoints_count = records().map(|r| r.checkpoints_count).fold(0, u64::saturating_add);
    let files: BTreeSet<&String> = records().flat_map(|record| &record.files_touched).collect();
    root.files_touched = files.into_iter().cloned().collect();

    let has_kind = |kind| records().any(|record| record.kind.as_deref() == Some(kind));
    root.has_review |= has_kind("agent_review");
    root.has_investigation |= has_kind("agent_investigate");
    root.imported |= has_kind("imported");

    let usage = records().filter_map(|record| record.token_usage.clone()).reduce(|a, b| a + b);
    replace(&mut root.token_usage, usage);
    replace(&mut root.redaction, total_redaction(sessions, draft));
    root.sessions = sessions.iter().map(|s| paths(s.slot, draft, folder, &root.sessions)).collect();
}

/// A total that left out a transcript would claim too little, so then there is none.
fn total_redaction(sessions: &[Session], draft: &Draft) -> Option<RedactionCounts> {
    let mut total: Option<Counts> = None;
    for Session { slot, record } in sessions {
        match &record.redaction {
            Some(counts) => *total.get_or_insert_default() += counts.to_counts(),
            None if transcript_path(*slot, draft).is_some() => return None,
            None => {}
        }
    }
    total.map(Into::into)
}

fn transcript_path(slot: u32, draft: &Draft) -> Option<String> {
    let paths = [layout::TRANSCRIPT, layout::OLD_TRANSCRIPT].map(|n| layout::in_slot(slot, n));
    paths.into_iter().find(|path| draft.contains(path))
}

fn paths(slot: u32, draft: &Draft, folder: &str, earlier: &[SessionPaths]) -> SessionPaths {
    let existing = |name| {
        let path = layout::in_slot(slot, name);
        draft.contains(&path).then(|| format!("/{folder}{path}"))
    };
    // Only the end of an earlier path can be relied on.
    let record = format!("/{}", layout::in_slot(slot, layout::RECORD));
    let earlier = earlier.iter().find(|paths| paths.metadata.ends_with(&record));
    SessionPaths {
        metadata: existing(layout::RECORD).unwrap_or_default(),
        transcript: transcript_path(slot, draft).map(|path| format!("/{folder}{path}")),
        compact_transcript: existing(layout::COMPACT_TRANSCRIPT),
        content_hash: existing(layout::HASH),
        prompt: existing(layout::PROMPTS).unwrap_or_default(),
        assets_manifest: existing(layout::ASSET_MANIFEST),
        unknown: earlier.map(|paths| paths.unknown.clone()).unwrap_or_default(),
    }
}
