//! The conversation that took place, which after damage is more than the agent would rebuild.
//!
//! The recovery engine follows links as the agent does. This follows the user: a broken link is
//! mended by the order of lines, and a branch is left out only if it was left on purpose.

mod branches;
mod entry;
mod newest;
mod sequence;
mod tree;

use std::collections::HashSet;
use std::io;

use backtrail_transcript::recovery::{Dialect, Loader, Outline, Place, parser};
use backtrail_transcript::{FindingCode, Findings, LineReader, Reopen};

pub(super) use self::entry::{Entries, Entry, Role};
pub(super) use self::sequence::Sequence;
use super::record::Record;
use crate::placeholder::PLACEHOLDER;

/// Reads a transcript as the agent would, if it knew Backtrail's placeholders for what they are.
pub(super) fn loader(dialect: Dialect, source: &dyn Reopen) -> io::Result<Loader> {
    let loader = Loader::new(dialect).with_stand_in(PLACEHOLDER);
    if dialect != Dialect::Journal {
        return Ok(loader);
    }
    // A journal's sidechain is loaded by the id of its agent.
    let (mut lines, mut parser) = (LineReader::new(source.reopen()?), parser());
    while let Some(line) = lines.next_line()? {
        if let Some(first) =
            parser.parse::<Record>(&line).iter().find(|it| it.message.get().is_some())
        {
            return Ok(match first.agent_id.id().filter(|_| first.is_sidechain.is_true()) {
                Some(agent_id) => loader.agent(agent_id),
                None => loader,
            });
        }
    }
    Ok(loader)
}

/// A transcript's records, and the conversation among them.
pub(super) struct Lineage {
    pub entries: Entries,
    pub sequence: Sequence,
}

impl Lineage {
    pub(super) fn read(dialect: Dialect, source: &dyn Reopen) -> io::Result<Self> {
        Self::since(dialect, source, 0)
    }

    /// Leaves out what comes before the last compaction before a line, and so needs less memory.
    pub(super) fn since(dialect: Dialect, source: &dyn Reopen, line: u64) -> io::Result<Self> {
        let entries = Entries::read(dialect, source, line)?;
        Ok(Self { sequence: Sequence::of(dialect, &entries), entries })
    }

    /// Where the records are that a rewind took back, or a retry replaced.
    pub(super) fn abandoned(&self) -> HashSet<Place> {
        self.sequence.abandoned.iter().map(|&at| self.entries.all[at].place).collect()
    }

    /// Where the records are that the agent would load. Of exact copies, one stands for all.
    pub(super) fn loaded(&self, outline: &Outline) -> HashSet<Place> {
        let mut places: HashSet<Place> = outline.places().iter().copied().collect();
        let whole = |entry: &Entry| Some((entry.id?, entry.parent, entry.hash));
        let entries = || self.entries.all.iter();
        let wholes: HashSet<_> =
            entries().filter(|entry| places.contains(&entry.place)).filter_map(whole).collect();
        let copies = entries().filter(|entry| whole(entry).is_some_and(|it| wholes.contains(&it)));
        places.extend(copies.map(|entry| entry.place));
        places
    }

    /// Names the damage to lines and links, given the records that the agent would load.
    pub(super) fn findings(&self, loaded: &HashSet<Place>) -> Findings {
        let (entries, sequence) = (&self.entries.all, &self.sequence);
        let mut findings = Findings::default();
        for &(at, code) in &sequence.faults {
            findings.push(code, entries[at].place.line);
        }
        findings.merge(self.entries.findings.clone());
        // What lies before a break is lost to that break.
        let last_break =
            sequence.faults.iter().filter(|(_, code)| is_break(*code)).map(|f| f.0).max();
        let is_explained = |at: usize| match sequence.is_off_path(at) {
            true => Some(at) < last_break,
            false => !findings.is_empty(),
        };
        let (mut lost, mut is_in_run) = (Findings::default(), false);
        for &at in sequence.order.iter().filter(|&&at| entries[at].role.has_value()) {
            let is_lost = !loaded.contains(&entries[at].place) && !is_explained(at);
            if is_lost && !is_in_run {
                lost.push(FindingCode::WrongBranch, entries[at].place.line);
            }
            is_in_run = is_lost;
        }
        findings.merge(lost);
        findings
    }
}

fn is_break(code: FindingCode) -> bool {
    code != FindingCode::DuplicateRecord
}
