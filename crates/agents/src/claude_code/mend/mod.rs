//! Finds what keeps the agent from resuming a session whole, and writes a copy without it.

mod blocks;
mod images;
mod pairing;
mod write;

use std::io::{self, Read as _, Write};

use backtrail_journal::layout::awaits_summary;
use backtrail_transcript::recovery::Dialect;
use backtrail_transcript::{LineReader, Reopen, parse_document};
use serde_json::Value;

use self::pairing::Pairing;
use super::lineage::{self, Lineage, Role};
use crate::Diagnosis;

pub(crate) fn mend(
    dialect: Dialect,
    source: &dyn Reopen,
    is_redacted: bool,
    out: Option<&mut dyn Write>,
) -> io::Result<Diagnosis> {
    let lineage = Lineage::read(dialect, source)?;
    let (entries, length) = (&lineage.entries.all, lineage.entries.length);
    let loader = lineage::loader(dialect, source)?;
    // A journal reads its file with the recovery engine itself.
    let loader = if dialect == Dialect::Journal { loader } else { loader.without_salvage() };
    let end = match dialect {
        Dialect::Journal => unfinished_compaction(&lineage, source)?.unwrap_or(length),
        _ => length,
    };
    let loaded = lineage.loaded(&loader.outline(&Start(source, end))?);
    let pairing = Pairing::of(dialect, entries, &lineage.sequence.order);
    let outcome = write::write(dialect, source, &lineage, &pairing, is_redacted, &mut io::sink())?;

    let mut findings = lineage.findings(&loaded);
    findings.merge(pairing.findings.clone());
    findings.merge(outcome.findings);
    let has_traces = lineage.entries.has_placeholders || outcome.is_spoiled;
    match out {
        None => {}
        Some(out) if findings.is_empty() && !has_traces => {
            io::copy(&mut source.reopen()?.take(length), out)?;
        }
        Some(out) => drop(write::write(dialect, source, &lineage, &pairing, is_redacted, out)?),
    }
    let prompts = pairing
        .order
        .iter()
        .map(|&at| &entries[at])
        .filter(|entry| matches!(entry.role, Role::Prompt));
    Ok(Diagnosis {
        findings,
        turns: prompts.clone().count(),
        turns_lost: prompts.filter(|prompt| !loaded.contains(&prompt.place)).count(),
        every_turn_fails: !outcome.fatal.is_disjoint(&loaded),
        is_compacted: pairing.order.iter().any(|&at| matches!(entries[at].role, Role::Summary)),
        is_subagent: lineage.entries.is_subagent,
    })
}

/// Finds the offset of a last boundary that still awaits its summary. A journal loads only so far.
fn unfinished_compaction(lineage: &Lineage, source: &dyn Reopen) -> io::Result<Option<u64>> {
    let last = lineage.entries.all.iter().rfind(|entry| entry.role.is_chained());
    let Some(boundary) = last.filter(|it| matches!(it.role, Role::Boundary(..))) else {
        return Ok(None);
    };
    let mut lines = LineReader::new(source.reopen()?);
    while let Some(line) = lines.next_line()? {
        if line.number == boundary.place.line {
            let record = parse_document::<Value>(line.bytes).unwrap_or_default();
            return Ok(awaits_summary(&record).then_some(line.offset));
        }
    }
    Ok(None)
}

/// So many bytes of a file that may be growing.
struct Start<'a>(&'a dyn Reopen, u64);

impl Reopen for Start<'_> {
    fn reopen(&self) -> io::Result<Box<dyn io::Read + '_>> {
        Ok(Box::new(self.0.reopen()?.take(self.1)))
    }
}
