//! Copies a loaded conversation into a new session, which stays hidden until it is whole.

use std::io::Write as _;

use backtrail_fs::Dir;
use serde_json::Value;

use crate::blobs::Blobs;
use crate::encode::{Encoder, dated};
use crate::files::Thread;
use crate::inventory::{Claim, Partition};
use crate::load::{Loaded, load};
use crate::record::line::Position;
use crate::record::note::Noted;
use crate::{Note, Options, Result, SessionId};

/// Makes the fork, and returns it as a resume would find it.
pub(crate) fn fork(
    partition: &Partition,
    id: &SessionId,
    (dir, source): (&Dir, &Loaded),
    options: &Options,
) -> Result<(Claim, Loaded)> {
    let encoder = Encoder::new(id, partition.workspace(), options);
    let lines = encode(source, &encoder, options)?;
    let claim = partition.create_fork(id)?;
    let copy = || {
        Blobs(dir).copy(&source.conversation, Blobs(claim.dir()), &encoder)?;
        Thread::Main
            .publish(claim.dir(), |mut file| lines.iter().try_for_each(|it| file.write_all(it)))?;
        let loaded = load(claim.dir(), &Thread::Main, options)?;
        claim.finish_fork().map(|()| loaded)
    };
    match copy() {
        Ok(loaded) => Ok((claim, loaded)),
        Err(error) => {
            // If this fails too, the marker keeps the fork hidden.
            claim.discard().ok();
            Err(error)
        }
    }
}

/// Encodes the new transcript, in pieces of whole lines.
fn encode(source: &Loaded, encoder: &Encoder, options: &Options) -> Result<Vec<Vec<u8>>> {
    const PIECE: usize = 1 << 20;
    let now = options.clock.now();
    let mut pieces = vec![encoder.header(now)?];
    let mut add = |line: Vec<u8>| match pieces.last_mut() {
        Some(piece) if piece.len() + line.len() < PIECE => piece.extend(line),
        _ => pieces.push(line),
    };
    for message in &source.conversation {
        let settled = message.is_boundary().then(|| message.without_segment());
        let (message, text) =
            (settled.as_ref().unwrap_or(message), |key| message.json()[key].as_str());
        let time = text("timestamp").and_then(|time| time.parse().ok()).unwrap_or_default();
        let parents = (text("parentUuid"), text("logicalParentUuid"));
        add(encoder.message(message, Position::new(parents, time, None))?);
    }
    for record in notes(source)? {
        add(encoder.note(&dated(record, now, None))?);
    }
    Ok(pieces)
}

/// The metadata that goes along. The work tree stays the source's, and so does what it has spent.
fn notes(source: &Loaded) -> Result<Vec<Value>> {
    let metadata = &source.rest.metadata;
    let replacements: Vec<_> = metadata.session_replacements.values().flatten().cloned().collect();
    let replacements =
        (!replacements.is_empty()).then(|| Note::Replacements(replacements).into_record());
    let mut notes = Vec::from_iter(replacements.transpose()?);
    for (attachment_id, digest) in &metadata.quarantined {
        notes.push(Noted::AttachmentQuarantine { attachment_id, digest }.into());
    }
    let kept = source.tail.records().filter(|record| record["type"] != "worktree-state");
    notes.extend(kept.chain(&source.generated_title).cloned());
    Ok(notes)
}
