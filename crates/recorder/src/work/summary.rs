//! Keeps up the few facts that a list of sessions shows.

use backtrail_agents::{Agent, Title, TitleSource};
use backtrail_corpus::{Record, Summary};
use backtrail_redact::Redactor;
use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, Cursors, sum_usage};
use crate::Result;

/// How much of a session its summary covers.
#[derive(Default, Serialize, Deserialize)]
struct Covered {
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
    summary.started_at =
        digest.first_timestamp.map_or(summary.started_at, |at| at.min(summary.started_at));
    summary.updated_at = digest.last_timestamp.unwrap_or(summary.updated_at);
    summary.progress = serde_json::to_value(covered).expect("every map has string keys");
    Ok(())
}
