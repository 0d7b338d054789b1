//! Keeps up the few facts that a list of sessions shows.

use std::cmp::Reverse;
use std::io::Read as _;

use backtrail_agents::{Agent, Digest, Title, TitleSource};
use backtrail_corpus::{Lane, Record, RecordFile, Summary};
use backtrail_fs::Context as _;
use backtrail_redact::Redactor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, Cursors, sum_usage};
use crate::Result;

/// In characters, for text that no agent gives a title.
const TITLE_LENGTH: usize = 80;

/// How much of a session its summary covers.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Covered {
    body: Cursor,
    side_files: Cursors,
    title_source: Option<TitleSource>,
}

/// Adds what `record` has gained since the last call.
pub(super) fn update_summary(
    agent: &dyn Agent,
    redactor: &Redactor,
    record: &Record,
    summary: &mut Summary,
) -> Result<()> {
    let mut covered = Covered::deserialize(&summary.progress).unwrap_or_else(|_| {
        summary.token_usage = Default::default();
        Covered::default()
    });
    let digest = covered.body.advance(agent, record.body(), record.body().end())?;
    let grown = covered.side_files.advance(agent, record, None)?;

    let earlier = covered.title_source.map(|source| Title { text: String::new(), source });
    if let Some(title) =
        digest.title.filter(|title| earlier.is_none_or(|earlier| title.replaces(&earlier)))
    {
        summary.title = Some(redactor.text(&title.text)?);
        covered.title_source = Some(title.source);
    }
    summary.token_usage += sum_usage(agent, record, digest.usage, &grown);
    summary.model = digest.model.or(summary.model.take());
    let parent = digest.parent_session_id.filter(|parent| parent != record.session_id());
    summary.parent_session_id = parent.or(summary.parent_session_id.take());
    summary.started_at =
        digest.first_timestamp.map_or(summary.started_at, |at| at.min(summary.started_at));
    summary.updated_at = digest.last_timestamp.unwrap_or(summary.updated_at);
    summary.progress = serde_json::to_value(covered).expect("every map has string keys");
    Ok(())
}

/// Like [`update_summary`], for a record that may hold several copies, or no known agent's text.
pub(crate) fn summarize_import(
    agent: Option<&dyn Agent>,
    redactor: &Redactor,
    lane: &Lane,
    record: &Record,
    summary: &mut Summary,
) -> Result<()> {
    let Some(agent) = agent else {
        summary.title = first_words(record.body())?.map(|text| redactor.text(&text)).transpose()?;
        return Ok(());
    };
    let is_anew = summary.progress.is_null();
    update_summary(agent, redactor, record, summary)?;
    if is_anew && (record.generation() > 1 || record.other_copies().next().is_some()) {
        let earlier = lane.generations(record.agent(), record.session_id())?.items;
        let copies = record.other_copies().filter(|copy| copy.name().is_none());
        // An earlier generation may be damaged, and the reason for this one.
        let bodies = earlier.iter().map(Record::body).filter(|body| body.read_all().is_ok());
        add_pieces(agent, redactor, record, bodies.chain(copies), summary)?;
    }
    Ok(())
}

/// Adds the copies that are pieces of the conversation, from times that no other one covers.
fn add_pieces<'a>(
    agent: &dyn Agent,
    redactor: &Redactor,
    record: &Record,
    copies: impl Iterator<Item = RecordFile<'a>>,
    summary: &mut Summary,
) -> Result<()> {
    let read = |file: RecordFile| Cursor::default().advance(agent, file, file.end());
    let mut copies: Vec<_> = copies.collect();
    copies.sort_by_key(|copy| Reverse(copy.lines()));
    let mut pieces = vec![read(record.body())?];
    for copy in copies {
        let digest = read(copy)?;
        let Some((first, last)) = digest.first_timestamp.zip(digest.last_timestamp) else {
            continue;
        };
        summary.started_at = summary.started_at.min(first);
        summary.updated_at = summary.updated_at.max(last);
        let overlaps = |piece: &Digest| {
            piece.first_timestamp <= Some(last) && Some(first) <= piece.last_timestamp
        };
        if !pieces.iter().any(overlaps) {
            summary.token_usage += sum_usage(agent, record, digest.usage.clone(), &[]);
            pieces.push(digest);
        }
    }
    pieces.sort_by_key(|piece| piece.first_timestamp);
    let titles = pieces.into_iter().filter_map(|piece| piece.title);
    if let Some(title) = titles.reduce(|old, new| if new.replaces(&old) { new } else { old }) {
        summary.title = Some(redactor.text(&title.text)?);
    }
    Ok(())
}

/// The start of the first line of a text that says anything.
fn first_words(file: RecordFile) -> Result<Option<String>> {
    let mut start = Vec::new();
    file.read_all()?.take(4 << 10).read_to_end(&mut start).context("read", &file.path())?;
    let start = String::from_utf8_lossy(&start);
    let mut lines = start.lines().map(|line| line.trim_start_matches('#').trim());
    let line = lines.find(|line| !line.is_empty() && !line.starts_with("<!--"));
    Ok(line.map(|line| line.chars().take(TITLE_LENGTH).collect()))
}
