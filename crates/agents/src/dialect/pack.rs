//! From a log to the one document that its agent exports.

use std::collections::HashSet;
use std::io::{self, Read};

use serde_json::Value;

use super::values::{list, word};
use super::{Dialect, records};

/// See [`Transcripts::pack`](crate::Transcripts::pack).
pub(super) fn read(
    dialect: &dyn Dialect,
    transcript: &mut dyn Read,
    lines: u64,
) -> io::Result<Option<(Value, u64)>> {
    let Some(replay) = dialect.replay() else { return Ok(None) };
    let (mut all, mut earlier) = (Vec::new(), 0);
    records(dialect, transcript, 1, &mut |record, entry| {
        earlier += usize::from(entry.line <= lines);
        all.push(record);
        Ok(true)
    })?;
    // A lone record may be an indented document, whose lines say nothing of its messages.
    let before = replay(all[..if all.len() > 1 { earlier } else { 0 }].into());
    let (known, document) = (ids(&before).collect::<HashSet<_>>(), replay(all));
    let count = ids(&document).take_while(|id| known.contains(id)).count();
    Ok(Some((document, count as u64)))
}

fn ids(document: &Value) -> impl Iterator<Item = &str> {
    list(&document["messages"]).iter().map(|it| word(&it.get("info").unwrap_or(it)["id"]))
}
