//! Keeps what was said during a pause out of the stored transcript.

use std::ops::Range;

use backtrail_transcript::MessageKind;
use jiff::Timestamp;

use super::{Dialect, Entry, Fact, Link, scan};
use crate::Withholding;
use crate::event::is_safe_id;
use crate::placeholder::{leaves_text_unread, placeholder, times_in};

pub(super) fn withhold(
    dialect: &dyn Dialect,
    line: &[u8],
    pauses: &[Range<Timestamp>],
    Withholding { tainted, in_copy }: Withholding,
) -> Option<Vec<u8>> {
    if pauses.is_empty() && !*tainted {
        return None;
    }
    let (mut translator, mut entries, mut restates) = (dialect.translator(), Vec::new(), false);
    // Not line 1, where the parser would look for the signs of another file format.
    let findings = scan::records(dialect, &mut &*line, 2, &mut |record, entry| {
        restates |= dialect.is_disguised_copy(&record, in_copy);
        scan::translate(&mut *translator, &record, entry, &mut entries);
        Ok(true)
    });
    translator.finish(&mut entries);
    restates |= entries.iter().any(may_restate)
        || leaves_text_unread(&findings.expect("memory can be read"));

    let mut times = entries.iter().filter_map(|entry| entry.time).chain(times_in(line));
    let paused_at = times.find(|time| pauses.iter().any(|pause| pause.contains(time)));
    *tainted |= paused_at.is_some();
    let is_placeholder = entries.iter().any(|entry| entry.has(|it| matches!(it, Fact::Gap(_))));
    if is_placeholder || !(paused_at.is_some() || *tainted && restates) {
        return None;
    }
    let last = entries.pop().unwrap_or_default();
    let parent = if let Link::Parent(id) = last.link { Some(id) } else { None };
    let links = [("id", last.id), ("parentId", parent)].into_iter();
    let links = links.filter_map(|(key, id)| Some((key, id.filter(|id| is_safe_id(id))?.into())));
    Some(placeholder(paused_at.is_some(), links, paused_at.or(last.time)))
}

/// Nothing is known about what a record holds if the dialect takes nothing from it.
fn may_restate(entry: &Entry) -> bool {
    use MessageKind::{Compaction, Context};
    let is_talk =
        entry.has(|it| matches!(it, Fact::Say(..) | Fact::Reply(_) | Fact::Result { .. }));
    entry.facts.is_empty()
        || entry.is_copy
        || is_talk && entry.time.is_none()
        || entry.has(|fact| matches!(fact, Fact::Title(..) | Fact::Say(Compaction | Context, _)))
}
